"""Define the ranker registry and the importance-based rankers. To add a ranker, extend `_BUILT_IN_RANKERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ids_core.config import BoostingParams, CustomMethod, ForestParams, MethodRegistry
from ids_core.estimators import build_boosted_trees, build_random_forest
from ids_core.exceptions import IncompatibleSettingsError, InputError
from ids_core.feature_selection.forward_search import rank_by_forward_search
from ids_core.feature_selection.gain_ratio import compute_feature_gains
from ids_core.preprocessing import (
    FeatureIndices,
    Split,
    compute_one_hot_widths,
    find_unique_binned_rows,
    one_hot_encode,
    stack_training_bins,
)
from ids_core.utils import FloatArray, IntArray, check_cancelled, reserve_memory

_MIN_SPLIT_GAIN = 5
"""A tree split needs this gain during elimination. A split on noise rarely reaches it, and so is not counted."""


@dataclass(frozen=True)
class RankerSpec:
    """A ranker spec describes one entry of the ranker registry."""

    title: str
    score_name: str
    score_features: Callable[[Split, FeatureIndices, int], dict[int, float]]
    """A scorer maps split, candidates and seed to scores by feature, best first. Unscored features follow by IGR."""
    is_benign_required: bool = False


def _rank_by_mutual_information(split: Split, candidates: FeatureIndices, seed: int) -> dict[int, float]:
    """Return the gain over MDL bins, as Weka's InfoGainAttributeEval does. Over unique values, noise would be first."""
    gains = compute_feature_gains(split.train.x, split.train.y, split.scaler.is_categorical, "mdl")
    return {index: gains[index].gain for index in sorted(candidates, key=lambda index: -gains[index].gain)}


def _rank_by_forest_importance(split: Split, candidates: FeatureIndices, seed: int) -> dict[int, float]:
    """Return each feature's mean decrease in impurity in a default random forest, in descending order."""
    bins = stack_training_bins(split, candidates)
    unique_indices, inverse = find_unique_binned_rows(bins, split.train.y)
    forest = build_random_forest(ForestParams(seed=seed)).set_params(class_weight=split.class_weight)
    total = np.zeros(len(candidates))
    for tree in forest.iter_fitted_trees(bins[unique_indices], split.train.y[unique_indices], np.bincount(inverse)):
        check_cancelled()
        total += tree.feature_importances_
    importances = total / (total.sum() or 1)
    return {candidates[index]: float(importances[index]) for index in np.argsort(-importances, kind="stable")}


def _rank_by_backward_elimination(split: Split, candidates: FeatureIndices, seed: int) -> dict[int, float]:
    """Rank features by recursive elimination with a boosted attack-or-benign classifier.

    A feature's score is its fraction of the splits in the last model that included it. Splits are counted because
    their gain is dominated by the many easy flows, whereas false positives come from the few hard ones.
    """
    is_real = ~split.train.is_synthetic
    bins = stack_training_bins(split, candidates)[is_real]
    is_attack = ~split.dataset.is_benign[split.train.y[is_real]]
    if is_attack.all() or not is_attack.any():
        raise IncompatibleSettingsError(
            "Setting 'ranker' is 'alarm', which requires both benign flows and attacks in the training set.",
            ranker="igr",
        )
    unique_indices, inverse = find_unique_binned_rows(bins, is_attack)
    bins, is_attack = bins[unique_indices], is_attack[unique_indices]
    repeat_counts = np.bincount(inverse)
    remaining = np.arange(len(candidates))
    ranked: list[tuple[int, float]] = []
    while len(remaining):
        estimator = build_boosted_trees(BoostingParams(seed=seed)).set_params(min_split_gain=_MIN_SPLIT_GAIN)
        estimator.fit(bins[:, remaining].astype(np.float32), is_attack, sample_weight=repeat_counts)
        importances = estimator.feature_importances_ / max(estimator.feature_importances_.sum(), 1)
        order = np.argsort(-importances, kind="stable")
        retained_count = _count_retained_features(len(remaining))
        eliminated = [(candidates[remaining[index]], float(importances[index])) for index in order[retained_count:]]
        ranked = eliminated + ranked
        remaining = remaining[order[:retained_count]]
    return dict(ranked)


def _count_retained_features(feature_count: int) -> int:
    """Return how many features the next iteration keeps. Steps shrink as each remaining feature matters more."""
    if feature_count > 20:
        return int(0.6 * feature_count)
    return int(0.8 * feature_count) if feature_count > 12 else feature_count - 1


def _encode_candidates(split: Split, candidates: FeatureIndices) -> tuple[FloatArray, IntArray]:
    """Return non-negative training values with a 0/1 column per category, and the feature index of each column."""
    indices = np.sort(candidates)
    x = split.train.x[:, indices]
    widths = compute_one_hot_widths(x, split.scaler.is_categorical[indices])
    reserve_memory(3 * 8 * len(x) * (len(indices) + widths.sum()), f"Scoring the features of {len(x):,} rows")
    x, numeric_count = one_hot_encode(x, widths), np.count_nonzero(widths == 0)
    x[:, numeric_count:] = x[:, numeric_count:] > 0
    x -= np.minimum(x.min(axis=0), 0)  # A missing value is scaled to below 0, which a chi-squared test rejects.
    return x, np.append(indices[widths == 0], indices.repeat(widths))


def _sort_scores(scores: FloatArray, candidates: FeatureIndices) -> dict[int, float]:
    """Return the scores of `candidates` that are not NaN, in descending order. `scores` is indexed by feature."""
    scored = [index for index in candidates if not np.isnan(scores[index])]
    return {index: float(scores[index]) for index in sorted(scored, key=lambda index: -scores[index])}


def _rank_by_chi_squared(split: Split, candidates: FeatureIndices, seed: int) -> dict[int, float]:
    """Return scikit-learn's statistic. Its sum over a feature's categories is Pearson's, of the contingency table."""
    from sklearn.feature_selection import chi2

    x, feature_indices = _encode_candidates(split, candidates)
    scores = np.bincount(feature_indices, np.nan_to_num(chi2(x, split.train.y)[0]))
    return _sort_scores(scores.astype(float), candidates)


def _rank_by_custom_function(
    method: CustomMethod, split: Split, candidates: FeatureIndices, seed: int
) -> dict[int, float]:
    """Return the scores of the user's function. A categorical feature has the highest score of its categories."""
    x, feature_indices = _encode_candidates(split, candidates)
    with method.guard_call():
        result = method.instantiate(seed)(x, split.train.y.copy())
        has_p_values = isinstance(result, tuple | list) and len(result) == 2 and np.ndim(result[0]) == 1
        column_scores = np.asarray(result[0] if has_p_values else result, float)
        if column_scores.shape != feature_indices.shape:
            raise InputError(f"It must return scores of shape {feature_indices.shape}, not {column_scores.shape}.")
        if np.isnan(column_scores).all():
            raise InputError("Every score that it returned is NaN.")
    scores = np.full(max(candidates) + 1, np.nan)
    np.fmax.at(scores, feature_indices, column_scores)
    return _sort_scores(scores, candidates)


def _build_custom_spec(method: CustomMethod) -> RankerSpec:
    return RankerSpec(str(method), "score", partial(_rank_by_custom_function, method))


_BUILT_IN_RANKERS = {
    "igr": RankerSpec("IGR", "IGR", lambda split, candidates, seed: {}),
    "search": RankerSpec("forward search", "macro recall reached", rank_by_forward_search),
    "mi": RankerSpec("mutual information", "mutual information in bits", _rank_by_mutual_information),
    "forest": RankerSpec("forest importance", "share of the forest's importance", _rank_by_forest_importance),
    "alarm": RankerSpec(
        "alarm elimination", "share of the last alarm's splits", _rank_by_backward_elimination, is_benign_required=True
    ),
    "chi2": RankerSpec("chi-squared", "chi-squared statistic", _rank_by_chi_squared),
}
RANKERS = MethodRegistry(_build_custom_spec, _BUILT_IN_RANKERS)
