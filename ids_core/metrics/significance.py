"""Test paired differences of a metric, and adjust their p-values for multiple comparisons."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ids_core.metrics.samples import MetricSample

SIGNIFICANCE_LEVEL = 0.05
ROUNDING_TOLERANCE = 1e-12
"""Values of a metric that differ by no more than this are equal."""


@dataclass(frozen=True)
class Difference:
    """A difference compares two values of a metric. All fields but `value` are NaN if no test is possible."""

    value: float
    margin: float
    """This is the half-width of the 95% confidence interval."""
    p_value: float
    """The two-sided p-value is below 0.05 exactly when the confidence interval excludes zero."""
    adjusted_p_value: float
    """This equals `p_value` until `adjust_differences` corrects it for a family of tests."""

    @property
    def excludes_zero(self) -> bool:
        """Return whether the confidence interval excludes zero."""
        return abs(self.value) > self.margin

    @property
    def is_significant(self) -> bool:
        """Return whether the adjusted p-value is below 0.05."""
        return self.adjusted_p_value < SIGNIFICANCE_LEVEL

    def scale_by(self, factor: float) -> "Difference":
        """Return this difference multiplied by `factor`."""
        return replace(self, value=self.value * factor, margin=self.margin * abs(factor))

    def __str__(self) -> str:
        if np.isnan(self.margin):
            return "not available" if np.isnan(self.value) else f"{self.value:+.4f}, not tested"
        conclusion = "within noise"
        if self.is_significant:
            conclusion = "better" if self.value > 0 else "worse"
        return f"{self.value:+.4f} ± {self.margin:.4f}, {conclusion}"


def compute_paired_difference(
    samples: Iterable[MetricSample],
    baselines: Iterable[MetricSample],
    test_fraction: float | None = None,
    *,
    fold_count: int | None = None,
) -> Difference:
    """Return the mean of `samples` minus `baselines`, each of which yields one measurement per run and is read once.

    The training sets overlap, so the t test over runs has Nadeau and Bengio's correction, for which several runs need
    `test_fraction`. That test misses the sampling error of test flows that the runs have in common, so a z test of
    that error must agree. Under cross-validation, `fold_count` is the number of disjoint test sets per seed.
    """
    from scipy.special import ndtr, ndtri, stdtr, stdtrit

    differences, sampling_error = _accumulate_samples(samples, baselines, fold_count or 1)
    run_count, quantile = len(differences), 1 - SIGNIFICANCE_LEVEL / 2
    value = float(np.mean(differences)) if differences else np.nan
    if np.isnan(value):
        return Difference(np.nan, np.nan, np.nan, np.nan)
    tests = []
    if sampling_error > 0:
        tests.append((ndtri(quantile) * sampling_error, 2 * ndtr(-abs(value) / sampling_error)))
    if run_count > 1:
        if test_fraction is None or not 0 < test_fraction < 1:
            raise ValueError(f"test_fraction must be between 0 and 1 for {run_count} runs, but is {test_fraction}.")
        if np.ptp(differences) > ROUNDING_TOLERANCE:
            error = np.sqrt(np.var(differences, ddof=1) * (1 / run_count + test_fraction / (1 - test_fraction)))
            tests.append((stdtrit(run_count - 1, quantile) * error, 2 * stdtr(run_count - 1, -abs(value) / error)))
        elif not tests and abs(value) <= ROUNDING_TOLERANCE:
            return Difference(0.0, 0.0, 1.0, 1.0)
    margin, p_value = np.max(tests, axis=0).tolist() if tests else (np.nan, np.nan)
    return Difference(value, margin, p_value, p_value)


def _accumulate_samples(
    samples: Iterable[MetricSample], baselines: Iterable[MetricSample], fold_count: int
) -> tuple[list[float], float]:
    """Return each run's difference, and the sampling error of their mean.

    Influences are summed by duplicate group, which pairs the flows and counts duplicates and repeated tests once.
    """
    differences, group_influences, correction_sum = [], np.zeros(0), 0.0
    for sample, baseline in zip(samples, baselines, strict=True):
        differences.append(sample.value - baseline.value)
        for sign, measurement in ((1, sample), (-1, baseline)):
            if (missing_count := int(measurement.group_ids.max(initial=0)) + 1 - len(group_influences)) > 0:
                group_influences = np.pad(group_influences, (0, missing_count))
            np.add.at(group_influences, measurement.group_ids, sign * measurement.influence)
            correction_sum += measurement.variance_correction / 2
    run_count = max(len(differences), 1)
    # Folds test different flows, so their mean has a fraction of one fold's variance. Further seeds add no flows.
    correction = correction_sum / run_count / min(fold_count, run_count)
    return differences, float(np.sqrt(group_influences @ group_influences / run_count**2 + correction))


def adjust_differences(differences: Sequence[Difference]) -> list[Difference]:
    """Return `differences` with Holm's adjusted p-values. Those without a p-value are not part of the family."""
    p_values = np.array([difference.p_value for difference in differences])
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    p_values[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return [
        replace(difference, adjusted_p_value=p_value)
        for difference, p_value in zip(differences, p_values.tolist(), strict=True)
    ]


def format_p_value(p_value: float) -> str:
    """Return `p_value` as in a paper, such as "p = 0.031". Rounding never makes a significant value reach 0.05."""
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {min(p_value, SIGNIFICANCE_LEVEL - 0.001) if p_value < SIGNIFICANCE_LEVEL else p_value:.3f}"
