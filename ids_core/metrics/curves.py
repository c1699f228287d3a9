"""Compute the areas under the ROC curve and the precision-recall curve of attack against benign."""

import math

import numpy as np

from ids_core.utils import BoolArray, FloatArray


def compute_attack_log_odds(probabilities: FloatArray, is_benign: BoolArray) -> FloatArray:
    """Return a float32 per row of `probabilities` that sorts the rows by their total attack probability.

    In `1 - benign`, every probability below 1e-16 rounds to 0, and in float32 every one above 1 - 3e-8 rounds to 1.
    Log odds keep their order at both ends. They are rounded so that the summation order cannot break a tie.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        attack, benign = (np.log(probabilities[:, mask].sum(axis=1)) for mask in (~is_benign, is_benign))
        return np.asarray((attack - benign).round(9), np.float32)


def compute_curve_areas(attack_scores: FloatArray, is_attack: BoolArray) -> tuple[float, float]:
    """Return the ROC AUC and the average precision of `attack_scores`, or NaNs unless both labels have rows.

    They equal scikit-learn's `roc_auc_score` and `average_precision_score`, which reject infinite log odds.
    """
    benign_scores = np.sort(attack_scores[~is_attack])
    thresholds, attack_counts = np.unique(attack_scores[is_attack], return_counts=True)
    if not len(benign_scores) or not len(thresholds):
        return math.nan, math.nan
    below_counts, at_most_counts = (np.searchsorted(benign_scores, thresholds, side) for side in ("left", "right"))
    true_positives, false_positives = attack_counts[::-1].cumsum()[::-1], len(benign_scores) - below_counts
    roc_auc = np.average(below_counts + at_most_counts, weights=attack_counts) / (2 * len(benign_scores))
    average_precision = np.average(true_positives / (true_positives + false_positives), weights=attack_counts)
    return float(roc_auc), float(average_precision)
