"""Convert fitted library classifiers to portable models.

Types are matched exactly, because a subclass may predict differently.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ids_core.estimators.portable import (
    BoostingModel,
    ForestModel,
    GaussianModel,
    NeighborModel,
    NetworkModel,
    PortableModel,
    TwoStageModel,
)
from ids_core.estimators.trees import TreeEnsemble
from ids_core.utils import FloatArray

_UNSUPPORTED_DECISION_BITS = 0b101
"""These bits of LightGBM's `decision_type` mark a categorical split, and zero as a missing value."""


def _get_type_name(estimator: object) -> str:
    """Return the top-level package and the name of the type of `estimator`, which needs no import to compare."""
    return f"{type(estimator).__module__.partition('.')[0]}.{type(estimator).__qualname__}"


def convert_binned_estimator(estimator: Any, levels: Sequence[FloatArray]) -> PortableModel | None:
    """Return the portable form of an `estimator` of trees, or None if it has none.

    `levels` has the sorted values that each feature can take. The result receives indices into them instead.
    """
    from scipy import sparse

    classes = np.asarray(estimator.classes_, np.int32)
    match _get_type_name(estimator):
        case "sklearn.DecisionTreeClassifier" | "sklearn.ExtraTreeClassifier":
            tree = estimator.tree_
            probabilities = sparse.csr_array(tree.value[:, 0] * (tree.children_left < 0)[:, None])
            return _convert_forest(classes, [tree], probabilities, levels)
        case "ids_core.RandomForest" | "ids_core.ExtraTrees":
            return _convert_forest(classes, estimator.trees_, estimator.leaf_probabilities_, levels)
        case "ids_core.BoostingClassifier" | "lightgbm.LGBMClassifier":
            return _convert_booster(classes, estimator.booster_.model_to_string(), levels)
        case "ids_core.TwoStageClassifier":
            stages = estimator.binary_estimator_, *estimator.multiclass_estimators_
            models = [model for stage in stages if (model := convert_binned_estimator(stage, levels))]
            return TwoStageModel(classes, models[0], tuple(models[1:])) if len(models) == len(stages) else None
    return None


def convert_continuous_estimator(estimator: Any) -> PortableModel | None:
    """Return the portable form of an `estimator` that receives scaled values, or None if it has none."""
    classes = np.asarray(estimator.classes_, np.int32)
    if _get_type_name(estimator) == "ids_core.TieAwareKNNClassifier":
        counts = estimator.class_counts_
        point_indices, columns = np.nonzero(counts)
        repeat_counts = counts[point_indices, columns]
        rows = estimator.index_.points[point_indices.repeat(repeat_counts)]
        weights = estimator.get_class_weights()
        return NeighborModel(classes, rows, columns.repeat(repeat_counts), estimator.n_neighbors, weights)
    if _get_type_name(estimator) != "ids_core.EstimatorAdapter":
        return None
    if estimator.method or (estimator.probability_weights_ != 1).any():
        return None
    inner, scaler, feature_count = estimator.estimator_, estimator.scaler_, estimator.scaler_.n_features_in_
    identity = np.zeros(feature_count), np.ones(feature_count)
    mean, scale = (scaler.mean_, scaler.scale_) if estimator.standardize else identity
    match _get_type_name(inner):
        case "sklearn.LogisticRegression":
            return NetworkModel(classes, mean, scale, (np.ascontiguousarray(inner.coef_.T),), (inner.intercept_,))
        case "ids_core.CancellableMLPClassifier" | "sklearn.MLPClassifier" if inner.activation == "relu":
            return NetworkModel(classes, mean, scale, tuple(inner.coefs_), tuple(inner.intercepts_))
        case "sklearn.GaussianNB" if not estimator.standardize:
            return GaussianModel(classes, np.log(inner.class_prior_), inner.theta_, inner.var_)
    return None


def _build_ensemble(trees: Sequence[tuple[Any, ...]], levels: Sequence[FloatArray]) -> TreeEnsemble:
    """Concatenate `trees`, each of which is the features, thresholds, left children and right children of its nodes."""
    node_counts = np.array([len(tree[0]) for tree in trees], np.int32)
    features, thresholds, left, right = (np.concatenate(arrays) for arrays in zip(*trees, strict=True))
    is_split, node_indices = left >= 0, np.concatenate([np.arange(count) for count in node_counts])
    features, level_indices = np.where(is_split, features, -1).astype(np.int16), np.zeros(len(features), np.int16)
    for feature, values in enumerate(levels):
        nodes = np.flatnonzero(features == feature)
        level_indices[nodes] = np.searchsorted(values.astype(float), thresholds[nodes], "right") - 1
    offsets = (np.where(is_split, children - node_indices, 0).astype(np.int32) for children in (left, right))
    return TreeEnsemble(node_counts, features, level_indices, *offsets)


def _convert_forest(
    classes: Any, trees: Sequence[Any], probabilities: Any, levels: Sequence[FloatArray]
) -> ForestModel:
    arrays = [(tree.feature, tree.threshold, tree.children_left, tree.children_right) for tree in trees]
    entries = np.diff(probabilities.indptr).astype(np.uint8), probabilities.indices.astype(np.uint8), probabilities.data
    return ForestModel(classes, _build_ensemble(arrays, levels), *entries)


def _convert_booster(classes: Any, model_text: str, levels: Sequence[FloatArray]) -> BoostingModel | None:
    """Convert the text of a LightGBM model, in which the child -n is leaf n - 1. The leaves follow the splits."""
    sections = model_text.partition("end of trees")[0].split("\nTree=")
    header, *blocks = (dict(line.partition("=")[::2] for line in section.splitlines()) for section in sections)
    objective = "binary sigmoid:1" if len(classes) == 2 else f"multiclass num_class:{len(classes)}"
    if header.get("objective") != objective or "average_output" in header:
        return None
    trees, scores = [], []
    for block in blocks:
        decision_types = np.array(block["decision_type"].split(), int)
        if block["is_linear"] != "0" or (decision_types & _UNSUPPORTED_DECISION_BITS).any():
            return None
        names = "split_feature", "threshold", "left_child", "right_child", "leaf_value"
        features, thresholds, left, right, leaf_scores = (np.array(block[name].split(), float) for name in names)
        left, right = (np.where(children < 0, len(features) - children - 1, children) for children in (left, right))
        padding = np.full(len(leaf_scores), -1)
        trees.append(tuple(np.concatenate([array, padding]) for array in (features, thresholds, left, right)))
        scores += [np.zeros(len(features)), leaf_scores]
    return BoostingModel(classes, _build_ensemble(trees, levels), np.concatenate(scores))
