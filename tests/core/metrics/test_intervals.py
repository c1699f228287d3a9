"""Test that each confidence interval contains the true value in about 95% of simulated test sets."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import binomtest

from ids_core.metrics import (
    MetricSample,
    Scores,
    compute_effective_counts,
    compute_paired_difference,
    compute_wilson_interval,
)
from ids_core.utils import compute_contingency_table

RUN_COUNT = 1000
MIN_COVERAGE = 0.92
"""A valid 95% interval of a discrete count covers about 93% at some sizes, and the simulation adds 1% of error."""

POPULATIONS = {
    "long-tailed": ([900, 600, 200, 150, 60, 50, 10, 6, 3, 2, 2, 1], [0.99] * 6 + [0.85] * 6, 1),
    "high-recall": ([500, 300, 300, 40, 11, 6], [0.999, 0.999, 0.99, 0.98, 0.9, 0.9], 1),
    "balanced": ([200, 200, 200], [0.9, 0.7, 0.5], 1),
    "duplicates": ([200, 60, 30], [0.95, 0.8, 0.7], 20),
}
"""Each simulated population has class sizes, true recalls and a maximum duplicate group size."""


class Simulation:
    """A simulation has unique test flows with known recalls; `group_ids` maps each test row to its flow."""

    def __init__(self, population):
        class_sizes, recalls, max_group_size = POPULATIONS[population]
        self.rng = np.random.default_rng(0)
        self.recalls = np.array(recalls)
        self.class_count = len(class_sizes)
        self.y = np.repeat(np.arange(self.class_count), class_sizes)
        group_sizes = np.minimum(self.rng.zipf(2, len(self.y)), max_group_size)
        self.group_ids = np.repeat(np.arange(len(self.y)), group_sizes)

    def draw_uniform(self):
        return self.rng.random(len(self.y))

    def draw_scores(self):
        is_correct = (self.draw_uniform() < self.recalls[self.y])[self.group_ids]
        y, class_count = self.y[self.group_ids], self.class_count
        y_pred = np.where(is_correct, y, (y + 1) % class_count)
        confusion = compute_contingency_table(y, y_pred, (class_count, class_count))
        effective_counts = compute_effective_counts(y, self.group_ids, class_count)
        return Scores(tuple(map(str, range(class_count))), confusion, effective_counts, np.zeros(class_count, bool))

    def measure_macro_recall(self, is_correct, test_set_index=0):
        """Return a `MetricSample`. Samples with different `test_set_index` have no flow in common."""
        weights = np.full(self.class_count, 1 / self.class_count)
        group_ids = self.group_ids + test_set_index * len(self.y)
        return MetricSample.from_indicators(self.y[self.group_ids], group_ids, is_correct[self.group_ids], weights)


@pytest.fixture(params=POPULATIONS)
def population(request):
    return request.param


@cache
def simulate_scores(population):
    """Return the true recalls and the scores of each run."""
    simulation = Simulation(population)
    return simulation.recalls, [simulation.draw_scores() for _ in range(RUN_COUNT)]


@cache
def simulate_differences(population, is_paired):
    """Return the true difference in macro recall between two classifiers, and its estimate in each run."""
    simulation = Simulation(population)
    baseline_recalls, differences = simulation.recalls * 0.97, []
    for _ in range(RUN_COUNT):
        draws = simulation.draw_uniform()
        baseline_draws = np.where(simulation.draw_uniform() < 0.8 * is_paired, draws, simulation.draw_uniform())
        sample = simulation.measure_macro_recall(draws < simulation.recalls[simulation.y])
        baseline = simulation.measure_macro_recall(baseline_draws < baseline_recalls[simulation.y], int(not is_paired))
        differences.append(compute_paired_difference([sample], [baseline]))
    return (simulation.recalls - baseline_recalls).mean(), differences


def test_wilson_interval_matches_scipy():
    expected = binomtest(3, 40).proportion_ci(method="wilson")
    np.testing.assert_allclose(compute_wilson_interval(np.array(3 / 40), np.array(40)), expected, atol=1e-6)


def test_effective_counts_discount_duplicate_rows():
    y, group_ids = np.repeat([0, 1, 2], 6), np.array([0, 1, 2, 3, 4, 5, *[6] * 6, 7, 7, 7, 8, 8, 8])
    assert compute_effective_counts(y, group_ids, 3).tolist() == [6, 1, 2]


def test_recall_interval_has_nominal_coverage(population):
    recalls, runs = simulate_scores(population)
    low, high = np.array([scores.recall_interval for scores in runs]).transpose(1, 0, 2)
    assert np.mean((low <= recalls) & (recalls <= high)) >= MIN_COVERAGE


def test_macro_recall_interval_has_nominal_coverage(population):
    recalls, runs = simulate_scores(population)
    low, high = np.array([scores.macro_recall_interval for scores in runs]).T
    assert np.mean((low <= recalls.mean()) & (recalls.mean() <= high)) >= MIN_COVERAGE


def test_macro_recall_interval_is_within_three_times_empirical_width(population):
    _, runs = simulate_scores(population)
    low, high = np.array([scores.macro_recall_interval for scores in runs]).T
    assert np.mean(high - low) < 3 * 2 * 1.96 * np.std([scores.macro_recall for scores in runs])


@pytest.mark.parametrize("is_paired", [True, False])
def test_difference_interval_has_nominal_coverage(population, is_paired):
    expected, differences = simulate_differences(population, is_paired)
    is_covered = [abs(difference.value - expected) <= difference.margin for difference in differences]
    assert np.mean(is_covered) >= MIN_COVERAGE


@pytest.mark.parametrize("is_paired", [True, False])
def test_difference_margin_is_within_three_times_empirical_margin(population, is_paired):
    _, differences = simulate_differences(population, is_paired)
    empirical_margin = 1.96 * np.std([difference.value for difference in differences])
    assert np.mean([difference.margin for difference in differences]) < 3 * empirical_margin


@pytest.mark.parametrize("redrawn_fraction", [0, 0.05, 1])
def test_difference_over_seeds_has_nominal_coverage_at_any_test_set_overlap(population, redrawn_fraction):
    simulation, is_covered = Simulation(population), []
    for _ in range(RUN_COUNT):
        initial_draws, samples = [simulation.draw_uniform(), simulation.draw_uniform()], []
        for seed in range(5):
            test_set_index = seed if redrawn_fraction == 1 else 0
            for draws in initial_draws:
                seed_draws = np.where(simulation.draw_uniform() < redrawn_fraction, simulation.draw_uniform(), draws)
                is_correct = seed_draws < simulation.recalls[simulation.y]
                samples.append(simulation.measure_macro_recall(is_correct, test_set_index))
        is_covered.append(not compute_paired_difference(samples[::2], samples[1::2], 0.3).is_significant)
    assert np.mean(is_covered) >= MIN_COVERAGE
