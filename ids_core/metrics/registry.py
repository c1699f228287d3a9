"""Define the metrics that charts, tables, comparisons and the JSON output offer, by JSON key."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from ids_core.metrics.classification import Scores
from ids_core.utils import FloatArray, choose_decimal_places, format_percent


@dataclass(frozen=True)
class MetricSpec:
    """A specification names a metric and computes its value from `Scores`, or NaN if it is undefined."""

    title: str
    description: str
    compute: Callable[[Scores], float]
    is_higher_better: bool = True
    is_percentage: bool = True
    is_count_based: bool = True
    """If true, the metric depends on `Scores.confusion` alone, whose counts may be floats."""
    requires_benign_class: bool = False
    """If true, the metric is NaN for every trial on a dataset without a benign class."""

    def format_value(self, value: float) -> str:
        """Format `value` in the metric's unit, never rounded to 0 or 1, or return an empty string for NaN."""
        if math.isnan(value):
            return ""
        if self.is_percentage:
            return format_percent(value, keep_zeros=True)
        return f"{value:.{choose_decimal_places(abs(value), 1, 4)}f}"


@dataclass(frozen=True)
class ClassMetricSpec:
    """A specification names a per-class metric and computes a fraction per class, or NaN where it is undefined."""

    title: str
    description: str
    compute: Callable[[Scores], FloatArray]


def _replace_none_with_nan(value: float | None) -> float:
    return math.nan if value is None else value


METRICS = {
    "accuracy": MetricSpec(
        "accuracy",
        "The share of test flows that are given the right class. Large classes dominate it.",
        lambda scores: scores.accuracy,
    ),
    "macro_recall": MetricSpec(
        "macro recall",
        "The share of a class's test flows that are given the right class, averaged with every class counting equally.",
        lambda scores: scores.macro_recall,
    ),
    "macro_precision": MetricSpec(
        "macro precision",
        "The share of the predictions of a class that are right, averaged with every class counting equally.",
        lambda scores: scores.compute_macro_average(scores.merged.precision),
    ),
    "macro_f1": MetricSpec(
        "macro F1",
        "The harmonic mean of a class's precision and recall, averaged with every class counting equally.",
        lambda scores: scores.compute_macro_average(scores.merged.f1),
    ),
    "weighted_recall": MetricSpec(
        "weighted recall",
        "The recall of each class, weighted by its number of test flows. It always equals accuracy.",
        lambda scores: scores.compute_weighted_average(scores.merged.recall),
    ),
    "weighted_precision": MetricSpec(
        "weighted precision",
        "The precision of each class, weighted by its number of test flows.",
        lambda scores: scores.compute_weighted_average(scores.merged.precision),
    ),
    "weighted_f1": MetricSpec(
        "weighted F1",
        "The F1 of each class, weighted by its number of test flows.",
        lambda scores: scores.compute_weighted_average(scores.merged.f1),
    ),
    "mcc": MetricSpec(
        "MCC",
        "Matthews' correlation between the true and the predicted classes: 1 is perfect, and 0 is chance.",
        lambda scores: scores.mcc,
        is_percentage=False,
    ),
    "false_positive_rate": MetricSpec(
        "false positive rate",
        "The share of benign test flows that raise an alert. Lower is better.",
        lambda scores: _replace_none_with_nan(scores.false_positive_rate),
        is_higher_better=False,
        requires_benign_class=True,
    ),
    "detection_rate": MetricSpec(
        "detection rate",
        "The share of attack test flows that raise an alert, under any attack's name.",
        lambda scores: _replace_none_with_nan(scores.detection_rate),
        requires_benign_class=True,
    ),
    "roc_auc": MetricSpec(
        "ROC AUC",
        "The chance that an attack flow gets a higher attack probability than a benign flow: 1 is perfect, and 0.5 is "
        "chance. The cut-off plays no part.",
        lambda scores: scores.roc_auc,
        is_percentage=False,
        is_count_based=False,
        requires_benign_class=True,
    ),
    "average_precision": MetricSpec(
        "average precision",
        "The precision of the alerts, averaged over all cut-offs: 1 is perfect, and chance is the share of attacks "
        "among the test flows.",
        lambda scores: scores.average_precision,
        is_percentage=False,
        is_count_based=False,
        requires_benign_class=True,
    ),
}

CLASS_METRICS = {
    "precision": ClassMetricSpec(
        "precision",
        "The share of the predictions of a class that are right. It is blank if the class is never predicted.",
        lambda scores: scores.precision,
    ),
    "recall": ClassMetricSpec(
        "recall", "The share of a class's test flows that are given the right class.", lambda scores: scores.recall
    ),
    "f1": ClassMetricSpec("F1", "The harmonic mean of a class's precision and recall.", lambda scores: scores.f1),
}


# A curve has hundreds of trials and is drawn again at every slider move, so the values are cached.
_value_cache: WeakKeyDictionary[Scores, dict[str, float]] = WeakKeyDictionary()


def compute_metrics(scores: Scores) -> dict[str, float]:
    """Return the value of each of `METRICS` for `scores`, or NaN where it is undefined."""
    values = _value_cache.setdefault(scores, {})
    values |= {name: metric.compute(scores) for name, metric in METRICS.items() if name not in values}
    return {name: values[name] for name in METRICS}
