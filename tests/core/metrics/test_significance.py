"""Test paired differences and Holm's correction against SciPy and cases worked by hand."""

import weakref

import numpy as np
import pytest
from scipy import stats

from ids_core.metrics import Difference, MetricSample, adjust_differences, compute_paired_difference, format_p_value


def measure_recall(is_correct, first_group_id=0):
    row_count = len(is_correct)
    group_ids = first_group_id + np.arange(row_count)
    return MetricSample.from_indicators(np.zeros(row_count, int), group_ids, is_correct, np.ones(1))


def compare_values(values, baseline_values, test_fraction=0.2):
    samples, baselines = map(MetricSample.from_value, values), map(MetricSample.from_value, baseline_values)
    return compute_paired_difference(samples, baselines, test_fraction)


def adjust_p_values(p_values):
    return adjust_differences([Difference(1, 0.5, p_value, p_value) for p_value in p_values])


def test_t_test_matches_scipy_with_nadeau_bengio_correction():
    values, baseline_values = np.random.default_rng(0).normal([[0.9], [0.85]], 0.02, (2, 10))
    difference, expected = compare_values(values, baseline_values), stats.ttest_rel(values, baseline_values)
    inflation = np.sqrt(1 + 10 * 0.2 / 0.8)
    assert difference.margin == pytest.approx(inflation * np.ptp(expected.confidence_interval()) / 2)
    assert difference.p_value == pytest.approx(2 * stats.t.sf(expected.statistic / inflation, 9))


def test_single_run_agrees_with_mcnemar_test():
    rows = np.arange(10_000)
    difference = compute_paired_difference([measure_recall(rows >= 100)], [measure_recall(rows < 9870)])
    assert difference.p_value == pytest.approx(stats.chisquare([100, 130]).pvalue, abs=0.002)


@pytest.mark.parametrize("run_count", [1, 2, 5, 20])
def test_p_value_is_significant_exactly_when_interval_excludes_zero(run_count):
    rng, outcomes = np.random.default_rng(0), set()
    for gap in np.linspace(0, 0.3, 100):
        samples = [measure_recall(rng.random(200) < 0.6 + gap) for _ in range(run_count)]
        baselines = [measure_recall(rng.random(200) < 0.6) for _ in range(run_count)]
        difference = compute_paired_difference(samples, baselines, 0.3)
        outcomes.add((difference.excludes_zero, difference.is_significant))
    assert outcomes == {(False, False), (True, True)}


def test_repeating_identical_runs_does_not_narrow_interval():
    sample, baseline = map(measure_recall, np.random.default_rng(0).random((2, 50)) < 0.8)
    expected = compute_paired_difference([sample], [baseline])
    difference = compute_paired_difference([sample] * 20, [baseline] * 20, 0.3)
    assert vars(difference) == pytest.approx(vars(expected))


@pytest.mark.parametrize("seed_count", [1, 4])
def test_margin_shrinks_with_folds_but_not_with_seeds(seed_count):
    folds = [measure_recall(np.ones(4, bool), 4 * index) for index in range(5)] * seed_count
    difference = compute_paired_difference(folds, folds, 0.2, fold_count=5)
    assert difference.margin == pytest.approx(1.959964 * np.sqrt(2 / (4 * 6) / 5))


def test_samples_are_released_as_they_are_read():
    live_samples = weakref.WeakSet()

    def generate_samples():
        for _ in range(50):
            live_samples.add(sample := measure_recall(np.ones(10, bool)))
            assert len(live_samples) <= 6
            yield sample

    assert compute_paired_difference(generate_samples(), generate_samples(), 0.3).p_value == 1


@pytest.mark.parametrize(
    ("values", "baseline_values", "text"),
    [
        ([0.9], [0.5], "+0.4000, not tested"),
        ([0.9, 0.7], [0.8, 0.6], "+0.1000, not tested"),
        ([0.9, np.nan, 0.8], [0.5] * 3, "not available"),
        ([], [], "not available"),
    ],
)
def test_difference_without_variance_estimate_is_not_tested(values, baseline_values, text):
    difference = compare_values(values, baseline_values)
    assert np.isnan([difference.margin, difference.p_value, difference.adjusted_p_value]).all()
    assert not difference.excludes_zero
    assert not difference.is_significant
    assert str(difference) == text


def test_equal_values_have_p_value_of_one():
    assert compare_values([0.9, 0.8], [0.9, 0.8]) == Difference(0, 0, 1, 1)


def test_several_runs_require_test_fraction():
    with pytest.raises(ValueError, match="test_fraction must be between 0 and 1 for 2 runs"):
        compare_values([0.9, 0.8], [0.5, 0.6], None)


def test_holm_adjustment_matches_case_worked_by_hand():
    adjusted = adjust_p_values([0.01, np.nan, 0.04, 0.03, 0.004, 0.6, 0.7])
    np.testing.assert_allclose([item.adjusted_p_value for item in adjusted], [0.05, np.nan, 0.12, 0.12, 0.024, 1, 1])
    assert [item.is_significant for item in adjusted] == [False] * 4 + [True] + [False] * 2
    assert all(item.excludes_zero for item in adjusted)
    assert adjust_differences([]) == []


@pytest.mark.parametrize(("p_value", "text"), [(0.0004, "p < 0.001"), (0.0499, "p = 0.049"), (0.05, "p = 0.050")])
def test_formatted_p_value_stays_on_its_side_of_significance_level(p_value, text):
    assert format_p_value(p_value) == text
