"""Measure a metric on one test set, with the influence of each row that its sampling error is computed from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ids_core.datasets import merge_benign_classes
from ids_core.metrics.classification import Scores
from ids_core.metrics.intervals import compute_effective_counts
from ids_core.metrics.registry import MetricSpec
from ids_core.utils import BoolArray, FloatArray, IntArray

_RELATIVE_STEP = 1e-6
"""A confusion cell grows by this fraction of its count in a finite difference."""


@dataclass(frozen=True, eq=False)
class MetricSample:
    """A sample is one measurement of a metric, with the influence of each row on it."""

    value: float
    group_ids: IntArray
    """Each entry identifies the duplicate group of a row."""
    influence: FloatArray
    """Each entry is the derivative of `value` with respect to a row's weight. The entries sum to zero."""
    variance_correction: float
    """Bonett and Price's two pseudo-observations per class add this variance, since a small class can hide errors."""

    @staticmethod
    def from_value(value: float) -> "MetricSample":
        """Return a sample without row influences, which can be tested only by its variance between runs."""
        return MetricSample(float(value), np.empty(0, np.int64), np.empty(0), 0.0)

    @staticmethod
    def from_indicators(y: IntArray, group_ids: IntArray, indicators: BoolArray, weights: FloatArray) -> "MetricSample":
        """Return the sum of the per-class means of `indicators`, with one of `weights` per class."""
        has_weight = weights[y] > 0
        y, group_ids, indicators = y[has_weight], group_ids[has_weight], indicators[has_weight]
        row_counts = np.maximum(np.bincount(y, minlength=len(weights)), 1)
        rates = np.bincount(y, indicators, len(weights)) / row_counts
        influence = (indicators - rates[y]) * (weights / row_counts)[y]
        variance_correction = _compute_variance_correction(weights, y, group_ids)
        return MetricSample(float(weights @ rates), group_ids, influence, variance_correction)

    @staticmethod
    def from_predictions(
        metric: MetricSpec, y_true: IntArray, y_pred: IntArray, group_ids: IntArray, is_benign: BoolArray
    ) -> "MetricSample":
        """Return a count-based `metric` of the class indices `y_pred`, with row influences by the delta method."""
        if not metric.is_count_based:
            raise ValueError(f"{metric.title} is not a function of the confusion matrix. Use MetricSample.from_value.")
        if not len(y_true):
            return MetricSample.from_value(np.nan)
        class_count, merged = len(is_benign), merge_benign_classes(is_benign)
        is_benign = is_benign & (merged == np.arange(class_count))  # Every metric counts the benign classes as one.
        row_cells = merged[y_true] * class_count + merged[y_pred]
        counts = np.bincount(row_cells, minlength=class_count**2).astype(float)
        classes, confusion = tuple(map(str, range(class_count))), counts.reshape(class_count, class_count)
        support = confusion.sum(axis=1)

        def evaluate(changes: dict[int, float]) -> float:
            """Return the metric with `changes` added to the cells of the flattened confusion matrix."""
            original_counts = {cell: counts[cell] for cell in changes}
            for cell, change in changes.items():
                counts[cell] += change
            value = metric.compute(Scores(classes, confusion, support, is_benign))
            for cell, count in original_counts.items():
                counts[cell] = count
            return value

        if np.isnan(value := evaluate({})):
            return MetricSample.from_value(np.nan)
        gradient = np.zeros(len(counts))
        for cell in np.flatnonzero(counts).tolist():
            step = _RELATIVE_STEP * counts[cell]
            gradient[cell] = (evaluate({cell: step}) - value) / step
        correction = _probe_variance_correction(
            lambda changes: evaluate(changes) - value, row_cells, group_ids, is_benign
        )
        return MetricSample(value, group_ids, gradient[row_cells], correction)


def _compute_variance_correction(weights: FloatArray, y: IntArray, group_ids: IntArray) -> float:
    """Return the variance of two pseudo-observations per class, where `weights` multiply the rates of the classes."""
    effective_counts = np.maximum(compute_effective_counts(y, group_ids, len(weights)), 1)
    return float(weights**2 @ (2 / (effective_counts * (effective_counts + 2))))


def _probe_variance_correction(
    compute_change: Callable[[dict[int, float]], float], row_cells: IntArray, group_ids: IntArray, is_benign: BoolArray
) -> float:
    """Return the variance correction of any metric, from its change when one prediction is made right or wrong.

    These changes are finite because a gradient misses jumps, such as that of precision at a class's first prediction.
    A class is weighted by the largest change that one of its rows causes, which is exact for a weighted sum of recalls.
    """
    class_count = len(is_benign)
    y = row_cells // class_count
    support = np.bincount(y, minlength=class_count)
    cell_groups, group_sizes = np.unique(group_ids.astype(np.int64) * class_count**2 + row_cells, return_counts=True)
    max_group_sizes = np.zeros(class_count**2, np.int64)
    np.maximum.at(max_group_sizes, cell_groups % class_count**2, group_sizes)
    row_effects, max_nonlinear_effect = np.zeros(class_count), 0.0
    for cell in np.flatnonzero(max_group_sizes).tolist():
        true_class, predicted_class = divmod(cell, class_count)
        new_class, group_size = true_class, max_group_sizes[cell]
        if predicted_class == true_class:
            # The error goes to the largest other class, across the benign boundary if possible, so that alerts change.
            is_other = np.arange(class_count) != true_class
            new_class = int(np.lexsort((support, is_benign != is_benign[true_class], is_other))[-1])
        if (new_cell := true_class * class_count + new_class) == cell:
            continue
        row_effect = compute_change({cell: -1, new_cell: 1})
        row_effects[true_class] = np.fmax(row_effects[true_class], abs(row_effect))
        if group_size > 1:  # Duplicates change together, and the jump may come only with the last of them.
            group_effect = compute_change({cell: -group_size, new_cell: group_size})
            max_nonlinear_effect = np.fmax(max_nonlinear_effect, abs(group_effect) - group_size * abs(row_effect))
    return _compute_variance_correction(row_effects * support, y, group_ids) + float(max_nonlinear_effect) ** 2
