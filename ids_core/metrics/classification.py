"""Compute classification metrics from a confusion matrix."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ids_core.datasets import merge_benign_classes
from ids_core.metrics.intervals import compute_mover_interval, compute_wilson_interval
from ids_core.utils import BoolArray, FloatArray, IntArray


def align_benign_predictions(y_true: IntArray, y_pred: IntArray, is_benign: BoolArray) -> IntArray:
    """Return `y_pred` with the true class wherever both are benign, since confusing benign classes is no error."""
    merged = merge_benign_classes(is_benign)
    return np.where(merged[y_true] == merged[y_pred], y_true, y_pred)


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores measure a classifier on a test set. A rate over zero rows is NaN."""

    classes: tuple[str, ...]
    confusion: IntArray
    """The confusion matrix has a row per true class and a column per prediction of `align_benign_predictions`."""
    effective_counts: FloatArray
    """Each entry is the effective sample size of a class, which discounts duplicate rows."""
    is_benign: BoolArray
    excludes_tuning_rows: bool = False
    """If true, the classifier's cutoff was tuned on holdout rows, and the scores count none of those rows."""
    benign_effective_count: float | None = None
    """This is the effective sample size of all benign rows together, or None without several benign classes."""
    roc_auc: float = math.nan
    """This area and `average_precision` are for attack against benign. Both are NaN unless both labels have rows."""
    average_precision: float = math.nan

    @property
    def merged(self) -> "Scores":
        """Return the scores with all benign rows and predictions counted under the first benign class."""
        if self.is_benign.sum() < 2:
            return self
        indices, confusion = merge_benign_classes(self.is_benign), np.zeros_like(self.confusion)
        np.add.at(confusion, np.ix_(indices, indices), self.confusion)
        counts = self.effective_counts
        if self.benign_effective_count is not None:
            counts = np.where(self.is_benign, self.benign_effective_count, counts)
        return replace(self, confusion=confusion, effective_counts=counts)

    def compute_macro_average(self, rates: FloatArray) -> float:
        """Return the mean of the `merged` classes' `rates` over the classes with test rows. A NaN counts as 0."""
        return float(np.nan_to_num(rates)[self.merged.support > 0].mean())

    def compute_weighted_average(self, rates: FloatArray) -> float:
        """Return the mean of the `merged` classes' `rates`, weighted by their test rows. A NaN counts as 0."""
        return float(np.average(np.nan_to_num(rates), weights=self.merged.support))

    @cached_property
    def support(self) -> IntArray:
        """Return the number of test rows in each class."""
        return np.asarray(self.confusion.sum(axis=1))

    @cached_property
    def accuracy(self) -> float:
        """Return the fraction of test rows that are classified correctly."""
        return float(self.confusion.trace() / self.support.sum())

    @cached_property
    def recall(self) -> FloatArray:
        """Return the fraction of each class's rows that are classified correctly."""
        return _divide_counts(self.confusion.diagonal(), self.support)

    @cached_property
    def recall_interval(self) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper 95% confidence limits of each class's recall."""
        return compute_wilson_interval(self.recall, self.effective_counts)

    @cached_property
    def macro_recall(self) -> float:
        """Return the unweighted mean recall of the classes that have test rows, with all benign classes as one."""
        return self.compute_macro_average(self.merged.recall)

    @cached_property
    def macro_recall_interval(self) -> tuple[float, float]:
        """Return the lower and upper 95% confidence limits of the macro recall."""
        merged = self.merged
        has_rows = merged.support > 0
        equal_weights = np.full(has_rows.sum(), 1 / has_rows.sum())
        _, low, high = compute_mover_interval(merged.recall[has_rows], merged.effective_counts[has_rows], equal_weights)
        return low, high

    @cached_property
    def precision(self) -> FloatArray:
        """Return the fraction of the predictions of each class that are correct."""
        return _divide_counts(self.confusion.diagonal(), self.confusion.sum(axis=0))

    @property
    def f1(self) -> FloatArray:
        """Return the harmonic mean of each class's precision and recall."""
        return _divide_counts(2 * self.confusion.diagonal(), self.support + self.confusion.sum(axis=0))

    @property
    def mcc(self) -> float:
        """Return Matthews' correlation coefficient of the `merged` classes, or 0 if either side has only one class."""
        confusion = self.merged.confusion.astype(float)
        true_counts, predicted_counts = confusion.sum(axis=1), confusion.sum(axis=0)
        covariance = confusion.trace() * confusion.sum() - true_counts @ predicted_counts
        variances = [counts @ (counts.sum() - counts) for counts in (true_counts, predicted_counts)]
        return float(covariance / math.sqrt(math.prod(variances))) if all(variances) else 0.0

    @cached_property
    def alert_rates(self) -> FloatArray:
        """Return the fraction of each class's rows that are predicted as any attack, or NaN without a benign class."""
        if not self.is_benign.any():
            return np.full(len(self.classes), np.nan)
        return _divide_counts(self.confusion[:, ~self.is_benign].sum(axis=1), self.support)

    @property
    def false_positive_rate(self) -> float | None:
        """Return the fraction of benign rows that are predicted as an attack, or `None` without benign rows."""
        return self._compute_alert_rate(self.is_benign)

    @property
    def detection_rate(self) -> float | None:
        """Return the fraction of attack rows predicted as any attack, or `None` without them or a benign class."""
        return self._compute_alert_rate(~self.is_benign)

    def _compute_alert_rate(self, class_mask: BoolArray) -> float | None:
        counts = self.confusion[class_mask]
        return float(counts[:, ~self.is_benign].sum() / counts.sum()) if counts.any() and self.is_benign.any() else None

    def table(self) -> pd.DataFrame:
        """Return a table of the per-class metrics, with a row per class."""
        low, high = self.recall_interval
        recall_columns = {"recall": self.recall, "recall low": low, "recall high": high}
        other_columns = {"precision": self.precision, "f1": self.f1, "flagged as attack": self.alert_rates}
        return pd.DataFrame({"class": self.classes, **recall_columns, **other_columns, "support": self.support})


def _divide_counts(counts: IntArray, totals: IntArray) -> FloatArray:
    return np.asarray(np.divide(counts, totals, out=np.full(len(counts), np.nan), where=totals > 0))
