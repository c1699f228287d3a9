"""Explain a detector's predictions in text: reliability notes, deviating features and decision rules."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ids_core.detection.detector import Detector
from ids_core.detection.novelty import BenignProfile
from ids_core.estimators import ForestModel
from ids_core.evaluation import Predictions
from ids_core.exceptions import InputError, Note
from ids_core.utils import FloatArray, IntArray, format_list, format_percent

DOMAIN_SHIFT_MIN_FRACTION, DOMAIN_SHIFT_MIN_COUNT = 0.1, 5
"""A domain shift is reported only if this fraction and this number of the flows without an alert are novel."""
DRIFT_MIN_FRACTION = 0.05
"""A feature is reported as drifting if it is out of range in more than this fraction of the flows."""
MAX_DEVIATION_COUNT = 5


def build_domain_shift_notes(detector: Detector, source_name: str, novel_count: int, no_alert_count: int) -> list[Note]:
    """Return a note if the novelty rate of the flows without an alert is far above that of the holdout flows."""
    expected_rate = detector.benign_holdout_counts.novelty_rate.value if detector.benign_holdout_counts else 0
    if novel_count < max(max(DOMAIN_SHIFT_MIN_FRACTION, 3 * expected_rate) * no_alert_count, DOMAIN_SHIFT_MIN_COUNT):
        return []
    text = (
        "This is not the network that the detector knows, or it holds an attack that the detector never learned. "
        f"Of the flows in {source_name} that raise no alert, {format_percent(novel_count / no_alert_count)} are "
        f"unfamiliar, against {format_percent(expected_rate)} of the benign flows that it was tested on. "
        "Add captures of your ordinary traffic, so that it learns what is normal on your network."
    )
    return [Note("other-network", text)]


def build_drift_notes(
    detector: Detector, source_name: str, out_of_range_counts: IntArray, flow_count: int
) -> list[Note]:
    """Return a note that lists the features that are often outside the training range, if there are any."""
    descriptions = [
        f"{detector.features[index].name} ({format_percent(out_of_range_counts[index] / flow_count)} of flows)"
        for index in np.argsort(-out_of_range_counts)
        if out_of_range_counts[index] > DRIFT_MIN_FRACTION * flow_count
    ]
    text = (
        f"Flows in {source_name} lie far outside the training data in {format_list(descriptions)}. "
        "The detector has seen no such values, so its verdicts on those flows are unreliable."
    )
    return [Note("drift", text)] if descriptions else []


def build_deviation_table(profile: BenignProfile, flow: FloatArray) -> pd.DataFrame:
    """Return the features in which `flow` is outside the typical range, the largest deviation first."""
    deviations = profile.compute_deviations(flow)
    deviating_indices = np.argsort(-deviations, kind="stable")[: np.count_nonzero(deviations)]
    # A feature with the same value and range as an earlier feature is a duplicate of it, and is skipped.
    feature_names: dict[tuple[str, str], str] = {}
    for index in deviating_indices[: 4 * MAX_DEVIATION_COUNT].tolist():
        feature_names.setdefault(_format_value_and_range(profile, index, flow[index]), profile.features[index].name)
    rows = [(name, *texts) for texts, name in feature_names.items()]
    return pd.DataFrame(rows[:MAX_DEVIATION_COUNT], columns=["feature", "in this flow", "in most benign flows"])


def _format_value_and_range(profile: BenignProfile, index: int, value: float) -> tuple[str, str]:
    if index in profile.frequent_categories:
        feature = profile.features[index]
        categories = feature.decode_values(profile.frequent_categories[index].astype(float))
        return str(feature.decode_values(np.array([value]))[0]), format_list(categories)
    lower, upper = _format_value(profile.lower_bounds[index]), _format_value(profile.upper_bounds[index])
    return _format_value(value), lower if lower == upper else f"{lower} to {upper}"


def _format_value(value: float) -> str:
    if not np.isfinite(value):
        return "blank" if np.isnan(value) else "infinite"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def format_tree_rules(detector: Detector, depth: int) -> str:
    """Format the tree down to `depth` like scikit-learn's `export_text`, with the cutoff applied to each leaf."""
    model = detector.model.estimator
    if not isinstance(model, ForestModel) or len(model.trees.roots) > 1:
        raise InputError(f"Rules require a decision tree (classifier 'dt'), but the detector is: {detector.title}.")
    tree = model.trees
    probabilities = np.zeros((len(tree.features), len(detector.classes)))
    probabilities[:, model.classes] = model.sum_leaf_probabilities(np.arange(len(tree.features))[None])
    predictions = Predictions.from_probabilities(probabilities, detector.benign_class_indices)
    predicted_classes = predictions.predict_classes(detector.cutoff)

    def format_subtree(node: int, node_depth: int) -> Iterator[str]:
        indent = "|   " * node_depth + "|--- "
        if tree.features[node] < 0:
            yield f"{indent}class: {detector.classes[predicted_classes[node]]}"
        elif node_depth > depth:
            yield f"{indent}(more splits)"
        else:
            children = node + tree.left_offsets[node], node + tree.right_offsets[node]
            conditions = _format_conditions(detector, tree.features[node], tree.thresholds[node])
            for condition, child in zip(conditions, children, strict=True):
                yield indent + condition
                yield from format_subtree(child, node_depth + 1)

    return "".join(f"{line}\n" for line in format_subtree(0, 0))


def _format_conditions(detector: Detector, index: int, threshold: float) -> tuple[str, str]:
    """Return the conditions for the left child and the right child of a split on the feature at `index`."""
    feature, scaler, encoder = detector.features[index], detector.scaler, detector.model.encoder
    edge = encoder.bin_edges[index][np.searchsorted(encoder.bin_values[index], threshold, "right") - 1]
    if (ranks := scaler.category_ranks[index]) is not None:
        categories = format_list(feature.decode_values(np.flatnonzero(ranks <= edge).astype(float)), len(ranks))
        return f"{feature.name} in ({categories})", f"{feature.name} not in ({categories})"
    if edge < 0 and scaler.missing_fill_values[index]:
        return f"{feature.name} is blank", f"{feature.name} is not blank"
    if edge > 1 and scaler.infinity_fill_values[index] > 1:
        return f"{feature.name} is finite or blank", f"{feature.name} is infinite"
    value = edge * scaler.data_range[index] + scaler.data_min[index]
    formatted_value = np.format_float_positional(value, precision=12, fractional=False, trim="-")
    missing_suffix = " or blank" if scaler.missing_fill_values[index] else ""
    return f"{feature.name} <= {formatted_value}{missing_suffix}", f"{feature.name} >  {formatted_value}"
