"""Compute confidence intervals of rates."""

import numpy as np

from ids_core.utils import FloatArray, IntArray

Z_SCORE_95 = 1.959964


def compute_effective_counts(y: IntArray, group_ids: IntArray, class_count: int) -> FloatArray:
    """Return Kish's effective sample size of each class, n² / Σ size², where duplicate rows form one group."""
    class_group_codes, group_sizes = np.unique(group_ids.astype(np.int64) * class_count + y, return_counts=True)
    squared_sizes = np.bincount(class_group_codes % class_count, group_sizes.astype(float) ** 2, class_count)
    return np.asarray(np.bincount(y, minlength=class_count) ** 2 / np.maximum(squared_sizes, 1))


def compute_wilson_interval(rates: FloatArray, counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return Wilson's 95% limits of `rates` measured on `counts` rows. A rate of 0 has a positive upper limit."""
    center = (rates * counts + Z_SCORE_95**2 / 2) / (counts + Z_SCORE_95**2)
    margin = Z_SCORE_95 * np.sqrt(counts * rates * (1 - rates) + Z_SCORE_95**2 / 4) / (counts + Z_SCORE_95**2)
    return np.minimum(np.maximum(center - margin, 0), rates), np.minimum(np.maximum(center + margin, rates), 1)


def compute_mover_interval(rates: FloatArray, counts: FloatArray, weights: FloatArray) -> tuple[float, float, float]:
    """Return the weighted sum of independent `rates` and its lower and upper 95% limits (Zou and Donner's MOVER)."""
    # An upper limit is the complement of the lower limit of the complementary rate.
    both_rates = np.array([rates, 1 - rates])
    margins = weights * (both_rates - _compute_lower_limits(both_rates, np.array([counts, counts])))
    lower_margin, upper_margin = np.sqrt((margins**2).sum(axis=1)).tolist()
    total = float(weights @ rates)
    return total, total - lower_margin, total + upper_margin


def _compute_lower_limits(rates: FloatArray, counts: FloatArray) -> FloatArray:
    """Return Wilson's lower limits, or Poisson's for one to three events, as Brown, Cai and DasGupta advise.

    Wilson's limit is too high for so few events, and a sum over several small classes compounds the error.
    """
    from scipy.special import gammaincinv

    low, _ = compute_wilson_interval(rates, counts)
    event_counts = rates * counts
    is_rare = (event_counts > 0) & (event_counts < 3.5)
    low[is_rare] = np.minimum(low[is_rare], gammaincinv(event_counts[is_rare], 0.05) / counts[is_rare])
    return low
