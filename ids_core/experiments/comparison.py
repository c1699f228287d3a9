"""Aggregate each scenario's runs on one dataset, and compare the scenarios."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ids_core.exceptions import Note
from ids_core.experiments.comparison_config import ComparisonConfig
from ids_core.experiments.differences import Runs, compute_difference
from ids_core.experiments.messages import format_differences, format_fixed_feature_count, format_leakage_warning
from ids_core.experiments.records import FORECAST_DETECTION, FORECAST_FALSE_POSITIVES, RunRecord
from ids_core.experiments.scenarios import Scenarios, find_differing_settings
from ids_core.metrics import METRICS, Difference, adjust_differences
from ids_core.settings import Settings

_FORECAST_LABELS = {FORECAST_DETECTION: "detection", FORECAST_FALSE_POSITIVES: "false alerts a day"}


def get_metric_labels(metric: str) -> tuple[str, str]:
    """Return the labels of the columns of `Comparison.table` with the mean and the standard deviation of `metric`."""
    label = _FORECAST_LABELS.get(metric) or METRICS[metric].title
    return label, f"{label}, spread"


@dataclass(frozen=True, eq=False)
class ScenarioResult:
    """A result collects the runs of one scenario on one dataset."""

    name: str
    scenario: Settings
    config: ComparisonConfig
    runs_by_scenario: dict[str, Runs]
    """These are the runs of all rows of the comparison, since Holm's correction depends on every row's test."""

    @property
    def runs(self) -> Runs:
        """Return a run for each seed and fold, starting with the first fold of the seed of `scenario`."""
        return self.runs_by_scenario[self.name]

    @property
    def first_run(self) -> RunRecord:
        """Return the run with the seed of `scenario` and the first fold."""
        return self.runs[0]

    @property
    def fixed_count_run(self) -> RunRecord | None:
        """Return a run of the first seed whose feature count was changed to match another scenario, if there is one."""
        first_seed_runs = self.runs[: self.config.fold_count or 1]
        return next((run for run in first_seed_runs if run.original_feature_count != run.feature_count), None)

    @property
    def effective_settings(self) -> Settings:
        """Return `scenario` with its fixed feature count. A fold's own features must not be tested on other rows."""
        if not (run := self.fixed_count_run):
            return self.scenario
        if self.config.fold_count:
            return self.scenario.but(size=run.feature_count)
        return self.scenario.but(features=run.features)

    @property
    def feature_count_message(self) -> str:
        """Return the explanation of the fixed feature count, which is empty if the count is not fixed."""
        run = self.fixed_count_run
        return format_fixed_feature_count(run.feature_count, run.original_feature_count) if run else ""

    @property
    def mean_feature_count(self) -> float:
        """Return the mean number of features, which is an integer if every run uses as many."""
        return round(statistics.mean(run.feature_count for run in self.runs), 1)

    @property
    def false_positive_rate(self) -> float:
        """Return the mean false positive rate of the forecasts, or NaN if any run has none."""
        return _compute_mean([run.forecast.false_positive_rate if run.forecast else np.nan for run in self.runs])

    @property
    def fit_predict_seconds(self) -> tuple[float, float]:
        """Return the mean CPU seconds to fit the detector, and to predict the test rows."""
        fit_seconds = _compute_mean([run.fit_seconds for run in self.runs])
        return fit_seconds, _compute_mean([run.predict_seconds for run in self.runs])

    @property
    def daily_benign_count(self) -> float:
        """Return the number of benign flows a day in the scenario's traffic, or NaN without a forecast."""
        forecast = self.first_run.forecast
        return forecast.daily_benign_count if forecast else np.nan

    def tabulate_class_metric(self, metric: str) -> pd.DataFrame:
        """Return the `metric` of `CLASS_METRICS`, with a row per run and a column per class."""
        return pd.DataFrame([run.class_metrics[metric] for run in self.runs])

    def compute_mean(self, metric: str) -> float:
        """Return the mean of `metric` over the runs, or NaN if any run has none."""
        return _compute_mean([run.metrics[metric] for run in self.runs])

    def compute_std(self, metric: str) -> float:
        """Return the standard deviation of `metric` over the runs, or NaN with fewer than two."""
        return float(np.std([run.metrics[metric] for run in self.runs], ddof=1)) if len(self.runs) > 1 else np.nan

    def compute_difference(self, reference: "ScenarioResult", metric: str) -> Difference | None:
        """Return this row's `metric` minus that of `reference`, with Holm's correction for all rows that are tested."""
        other_runs = {name: runs for name, runs in self.runs_by_scenario.items() if runs is not reference.runs}
        differences = {
            name: difference
            for name, runs in other_runs.items()
            if (difference := compute_difference(runs, reference.runs, metric))
        }
        return dict(zip(differences, adjust_differences(list(differences.values())), strict=True)).get(self.name)

    def compute_differences(self, reference: "ScenarioResult") -> dict[str, Difference]:
        """Return the differences from `reference` in the comparison's metric, in macro recall and in the forecasts."""
        metrics = dict.fromkeys([self.config.metric, "macro_recall", FORECAST_DETECTION, FORECAST_FALSE_POSITIVES])
        return {metric: value for metric in metrics if (value := self.compute_difference(reference, metric))}

    def has_same_test_rows(self, other: "ScenarioResult") -> bool:
        """Return whether `other` was tested on the same rows in every run."""
        return [run.test_set_digest for run in self.runs] == [run.test_set_digest for run in other.runs]

    def verdict(self, reference: "ScenarioResult") -> str:
        """Describe how this result differs from `reference`, without naming either scenario."""
        return format_differences(
            self.compute_differences(reference),
            self.daily_benign_count if self.daily_benign_count == reference.daily_benign_count else None,
            has_same_weights=self.scenario.weights == reference.scenario.weights,
            has_same_test_rows=self.has_same_test_rows(reference),
        )


def _compute_mean(values: Sequence[float]) -> float:
    return float(np.mean(values))


@dataclass(frozen=True, eq=False)
class Comparison:
    """A comparison collects the results of several scenarios on one dataset."""

    rows: tuple[ScenarioResult, ...]
    failures: dict[str, str]
    """The name of each scenario that failed maps to its error message."""
    config: ComparisonConfig

    @staticmethod
    def from_runs(
        scenarios: Scenarios, runs: dict[str, Runs], failures: dict[str, str], config: ComparisonConfig
    ) -> "Comparison":
        """Collect the `runs` of the `scenarios` that did not fail."""
        return Comparison(tuple(ScenarioResult(name, scenarios[name], config, runs) for name in runs), failures, config)

    @property
    def reference(self) -> ScenarioResult | None:
        """Return the row that the config names as the reference, or the first row if it names none that has run."""
        return next((row for row in self.rows if row.name == self.config.reference_name), next(iter(self.rows), None))

    @property
    def table_metrics(self) -> list[str]:
        """Return the metrics that `table` shows, if the rows have them."""
        return list(dict.fromkeys([FORECAST_DETECTION, self.config.metric, "macro_recall", FORECAST_FALSE_POSITIVES]))

    @property
    def is_leaky(self) -> bool:
        """Return whether any scenario was evaluated under the leaky protocol."""
        return any(row.first_run.is_leaky for row in self.rows)

    @property
    def notes(self) -> list[Note]:
        """Return the notes about failed scenarios, fixed feature counts and leaky scores."""
        notes = [Note("failed", f"{name} could not be run. {message}") for name, message in self.failures.items()]
        notes += [Note("held", f"{row.name}: {row.feature_count_message}") for row in self.rows if row.fixed_count_run]
        if leaky_names := [row.name for row in self.rows if row.first_run.is_leaky]:
            notes.append(Note("inflated-pins", format_leakage_warning(leaky_names)))
        return notes

    def get_differing_settings(self, *, abbreviate: bool = False) -> list[dict[str, str]]:
        """Return each row's formatted values of the settings that differ between the scenarios."""
        return find_differing_settings([row.scenario for row in self.rows], abbreviate=abbreviate)

    def table(self, *, abbreviate: bool = False) -> pd.DataFrame:
        """Return each scenario's metrics, as mean and standard deviation over runs, and the settings that differ."""
        records = []
        for row, differing_settings in zip(self.rows, self.get_differing_settings(abbreviate=abbreviate), strict=True):
            record: dict[str, object] = {"pin": row.name, "features used": row.mean_feature_count}
            for metric in self.table_metrics:
                mean_label, std_label = get_metric_labels(metric)
                record |= {mean_label: row.compute_mean(metric), std_label: row.compute_std(metric)}
            records.append(record | {"seconds": sum(row.fit_predict_seconds), **differing_settings})
        return pd.DataFrame(records).dropna(axis=1, how="all")

    def by_class(self, reference: ScenarioResult) -> pd.DataFrame:
        """Return each other scenario's recall minus that of `reference` by class, or NaN where a class is missing."""
        reference_recall = reference.tabulate_class_metric("recall").mean()
        differences = {
            row.name: row.tabulate_class_metric("recall").mean().reindex(reference_recall.index) - reference_recall
            for row in self.rows
            if row is not reference
        }
        return pd.DataFrame(differences, reference_recall.index)

    def to_records(self, reference: ScenarioResult) -> list[dict[str, object]]:
        """Return a dictionary for each scenario's JSON output, including its differences from `reference`."""
        return [
            _build_record(row, differing_settings, reference)
            for row, differing_settings in zip(self.rows, self.get_differing_settings(), strict=True)
        ]


def _build_record(
    row: ScenarioResult, differing_settings: dict[str, str], reference: ScenarioResult
) -> dict[str, object]:
    run = row.first_run
    fit_seconds, predict_seconds = row.fit_predict_seconds

    def serialize_difference(metric: str, difference: Difference) -> dict[str, object]:
        scaled = difference.scale_by(reference.daily_benign_count if metric == FORECAST_FALSE_POSITIVES else 1)
        return vars(scaled) | {"is_real": difference.excludes_zero, "is_significant": difference.is_significant}

    return {
        **run.detector_fields,
        "name": row.name,
        "detector": run.title,
        "changed": differing_settings,
        "tuned": [run.tuned_settings for run in row.runs] if row.config.tuning else [],
        "held": row.fixed_count_run is not None,
        "inflated": run.is_leaky,
        **{metric: row.compute_mean(metric) for metric in run.metrics},
        "false_alerts_per_million": 1e6 * row.false_positive_rate,
        **{metric: row.tabulate_class_metric(metric).mean().to_dict() for metric in run.class_metrics},
        "fit_seconds": fit_seconds,
        "predict_seconds": predict_seconds,
        "spread": {metric: row.compute_std(metric) for metric in run.metrics},
        "difference": {
            metric: serialize_difference(metric, difference)
            for metric, difference in row.compute_differences(reference).items()
        },
        "same_test_rows": row.has_same_test_rows(reference),
        "sentence": "" if row is reference else row.verdict(reference),
    }
