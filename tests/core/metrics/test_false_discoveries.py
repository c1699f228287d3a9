"""Test by simulation that equal classifiers rarely differ significantly, and that unequal ones usually do."""

import numpy as np
import pytest

from benchmarks.significance import METRIC_NAMES, simulate_rejection_rates
from ids_core.metrics import MetricSample, adjust_differences, compute_paired_difference


def test_fitted_trees_differ_significantly_only_if_unequal():
    rates = simulate_rejection_rates(10, True, (2,)).droplevel(["folds", "seeds"])
    assert rates.loc["equal", list(METRIC_NAMES)].mean() <= 0.15  # This is 5% plus three standard errors of 40 tests.
    assert rates.loc["worse", list(METRIC_NAMES)].mean() >= 0.5


@pytest.mark.parametrize("fold_count", [1, 5])
def test_holm_correction_limits_false_discoveries_among_many_scenarios(fold_count):
    rng, y, outcomes = np.random.default_rng(0), np.arange(200) % 2, []

    def measure_folds(recall):
        return [
            MetricSample.from_indicators(y, 200 * index + np.arange(200), rng.random(200) < recall, np.full(2, 0.5))
            for index in range(fold_count)
        ]

    for _ in range(150):
        reference = measure_folds(0.7)
        differences = adjust_differences([
            compute_paired_difference(measure_folds(recall), reference, 0.2, fold_count=fold_count)
            for recall in [0.7] * 8 + [0.2]
        ])  # fmt: skip
        *equal, worse = differences
        outcomes.append([
            any(item.is_significant for item in equal), any(item.excludes_zero for item in equal), worse.is_significant
        ])  # fmt: skip
    adjusted_rate, unadjusted_rate, power = np.mean(outcomes, axis=0)
    assert adjusted_rate <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 150)
    assert unadjusted_rate > 2 * adjusted_rate
    assert power > 0.9
