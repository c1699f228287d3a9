"""Collect the results of several classifiers and feature subsets on one split into a study."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import pandas as pd

from ids_core.config import IGR_RANKER, FeatureSelection, StageConfig
from ids_core.estimators import CLASSIFIERS
from ids_core.evaluation.trial import Trial
from ids_core.exceptions import InputError, Note
from ids_core.feature_selection import RANKERS, Ranking
from ids_core.metrics import CLASS_METRICS, METRICS, compute_metrics
from ids_core.preprocessing import Split
from ids_core.utils import format_list, pluralize


@dataclass(frozen=True, eq=False)
class Result:
    """A result is an evaluated detector: a trial together with the selection that produced its features."""

    selection: FeatureSelection
    features: tuple[str, ...]
    """The feature names are in rank order and include constant features, which no classifier uses."""
    trial: Trial
    training_config: StageConfig = field(default_factory=StageConfig)
    """These are the reading, balancing, ranking and classifier settings under which the trial ran."""

    @property
    def threshold(self) -> float | None:
        """Return the IGR threshold, or `None` if the features were not selected by one."""
        return self.selection.threshold if self.selection.selection_mode == "threshold" else None

    @property
    def feature_count(self) -> int:
        """Return the number of selected features."""
        return len(self.features)

    @property
    def title(self) -> str:
        """Return the display name of the detector, including its cutoff."""
        ranker = self.selection.effective_ranker
        return format_detector_title(self.trial.classifier, self.feature_count, ranker, self.trial.cutoff)

    @property
    def model_title(self) -> str:
        """Return the display name of the detector without its cutoff."""
        return format_detector_title(self.trial.classifier, self.feature_count, self.selection.effective_ranker, None)

    @property
    def curve_key(self) -> tuple[str, str]:
        """Return the classifier and ranker that identify the result's curve. The ranker is empty for named features."""
        return self.trial.classifier, "" if self.selection.features else self.selection.effective_ranker

    def at(self, split: Split, cutoff: float | None) -> "Result":
        """Return this result at the fixed `cutoff` on all test rows of `split`, or unchanged at its own cutoff."""
        self.trial.check_split(split)
        return replace(self, trial=self.trial.with_cutoff(split, cutoff))

    def to_settings_changes(self) -> dict[str, Any]:
        """Return the changes to the settings that make this result the current detector."""
        cutoff = "own" if self.trial.cutoff is None else self.trial.cutoff
        return self.selection.to_dict() | {"classifier": self.trial.classifier, "cutoff": cutoff}

    def to_detector_dict(self) -> dict[str, object]:
        """Return the classifier, selection, title, features and cutoff, by JSON key."""
        return self._get_common_fields() | {"name": self.title, "features": self.features, "cutoff": self.trial.cutoff}

    def to_summary_dict(self) -> dict[str, object]:
        """Return the classifier, selection, metrics and CPU times, by JSON key."""
        times = {"fit_seconds": self.trial.fit_seconds, "predict_seconds": self.trial.predict_seconds}
        return self._get_common_fields() | compute_metrics(self.trial.scores) | times

    def _get_common_fields(self) -> dict[str, object]:
        return {
            "classifier": self.trial.classifier,
            "threshold": self.threshold,
            "n_features": self.feature_count,
            "ranker": self.selection.effective_ranker,
        }


@dataclass(frozen=True, eq=False)
class Study:
    """A study holds the results of each classifier on each usable feature selection, with their split and ranking."""

    split: Split
    ranking: Ranking
    feature_selections: tuple[FeatureSelection, ...]
    results: tuple[Result, ...]

    @property
    def notes(self) -> tuple[Note, ...]:
        """Return the notes on the dataset, the split and the feature selections."""
        notes = [*self.split.dataset.notes, *self.split.notes]
        for selection in self.feature_selections:
            notes += self.ranking.build_selection_notes(selection)
        return tuple(notes)

    @property
    def best(self) -> Result:
        """Return the result with the highest macro recall, and the fewest features in case of a tie."""
        return _select_best_result(self.results)

    def table(self, class_metric: str = "recall") -> pd.DataFrame:
        """Return the paper's Table 5: a row per result, with every metric and each class's `class_metric`."""
        if class_metric not in CLASS_METRICS:
            raise InputError(
                f"Parameter 'class_metric' must be one of {format_list(CLASS_METRICS)}, but is {class_metric!r}."
            )
        rows = []
        for result in self.results:
            scores = result.trial.scores
            class_values = zip(scores.classes, CLASS_METRICS[class_metric].compute(scores), strict=True)
            rows.append(result.to_summary_dict() | {f"{class_metric}: {name}": value for name, value in class_values})
        return pd.DataFrame(rows)


def build_summary_table(
    results: Iterable[Result], metrics: Collection[str] = ("accuracy", "macro_recall")
) -> pd.DataFrame:
    """Return a table with the summary of each of `results` as a row, and only `metrics` among the metrics."""
    table = pd.DataFrame(result.to_summary_dict() for result in results)
    return table.drop(columns=[name for name in METRICS if name not in metrics])


def deduplicate_curve_points(results: Iterable[Result]) -> list[Result]:
    """Sort `results` by curve and feature count, keeping the last of those that are equal in both."""
    result_by_point = {(*result.curve_key, result.feature_count): result for result in results}
    return [result_by_point[point] for point in sorted(result_by_point)]


def find_knee(results: Iterable[Result]) -> Result | None:
    """Return the smallest subset's result within the 95% interval of the best, or `None` below three subset sizes."""
    curve = [result for result in results if not result.selection.features]
    if len({result.feature_count for result in curve}) < 3:
        return None
    min_recall, _ = _select_best_result(curve).trial.scores.macro_recall_interval
    candidates = [result for result in curve if result.trial.scores.macro_recall >= min_recall]
    return min(candidates, key=lambda result: (result.feature_count, -result.trial.scores.macro_recall))


def find_best_result(results: Iterable[Result], metric: str) -> Result | None:
    """Return the best of `results` by `metric`, with the fewest features in a tie, or None if every value is NaN."""
    candidates = [result for result in results if not math.isnan(compute_metrics(result.trial.scores)[metric])]
    return _select_best_result(candidates, metric) if candidates else None


def _select_best_result(results: Iterable[Result], metric: str = "macro_recall") -> Result:
    sign = 1 if METRICS[metric].is_higher_better else -1
    return max(results, key=lambda result: (sign * compute_metrics(result.trial.scores)[metric], -result.feature_count))


def format_detector_title(classifier: str, feature_count: int, ranker: str, cutoff: float | None) -> str:
    """Return the display name of a detector, such as "KNN on 8 features by forward search, alerting above 0.9"."""
    title = f"{CLASSIFIERS[classifier].title} on {pluralize(feature_count, 'feature')}"
    if ranker != IGR_RANKER:
        title += f" by {RANKERS[ranker].title}"
    if cutoff is None:
        return title
    return f"{title}, alerting above {_format_cutoff(cutoff)}" if cutoff < 1 else f"{title}, never alerting"


def _format_cutoff(cutoff: float) -> str:
    """Format a `cutoff` below 1 with four significant digits, or with as many as distinguish it from 1."""
    candidates = (f"{cutoff:.{digit_count}g}" for digit_count in count(4))
    return next(text for text in candidates if text != "1")
