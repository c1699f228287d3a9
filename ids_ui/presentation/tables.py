"""Build result tables, and define the units in which their columns are displayed.

A DataFrame holds rates as fractions. The code that builds or shows one declares them in `percent_columns`, and they are
shown and downloaded as percentages. A unit is never inferred from a label, which may be a name that the user chose.
"""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from ids_core.detection import IncidentReport
from ids_core.evaluation import Result
from ids_core.experiments import FORECAST_FALSE_POSITIVES, Comparison, get_metric_labels
from ids_core.feature_selection import RANKERS
from ids_core.metrics import METRICS
from ids_core.recommendation import (
    IntervalEstimate,
    Recommendation,
    Shortfall,
    format_detection_rate,
    format_precision,
    format_shortfall,
)
from ids_core.utils import choose_decimal_places, format_count, format_percent

_MAX_DECIMAL_PLACES = 6
_SHORTFALL_STATUSES = {Shortfall.NONE: "met", Shortfall.UNVERIFIABLE_BUDGET: "unconfirmed"}

CLASS_PERCENT_COLUMNS = ("recall", "recall low", "recall high", "precision", "f1", "flagged as attack")
"""These columns of `build_class_metrics_table` and `Scores.table` hold fractions."""
EXTERNAL_PERCENT_COLUMNS = ("recall", "recall low", "recall high", "flagged as attack", "unfamiliar", "held-out recall")
"""These columns of `ExternalValidation.table` hold fractions."""


class ScenarioMetric(NamedTuple):
    """A scenario metric names the columns of `Comparison.table` with its mean and standard deviation over runs."""

    key: str
    mean_column: str
    std_column: str

    @property
    def is_count(self) -> bool:
        """Return whether the metric is a number of flows."""
        return self.key == FORECAST_FALSE_POSITIVES

    @property
    def is_rate(self) -> bool:
        """Return whether the metric is shown as a percentage."""
        return METRICS[self.key].is_percentage if self.key in METRICS else not self.is_count

    def format_value(self, value: float) -> str:
        """Format `value` as a percentage, a count or a coefficient."""
        if self.is_rate:
            return format_percent(value, keep_zeros=True)
        return format_count(value) if self.is_count else f"{value:.4f}"


def list_scenario_metrics(comparison: Comparison) -> list[ScenarioMetric]:
    """Return the metrics that the table of `comparison` may have."""
    return [ScenarioMetric(key, *get_metric_labels(key)) for key in comparison.table_metrics]


def list_ranking_percent_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns of a `Ranking.table` that hold fractions. Only the forward search has one."""
    column = RANKERS["search"].score_name
    return [column] if column in table else []


def convert_to_percent(table: pd.DataFrame, percent_columns: Sequence[str]) -> pd.DataFrame:
    """Return `table` with the float columns among `percent_columns` multiplied by 100 and labeled with "(%)".

    A label in `percent_columns` that `table` lacks raises `KeyError`.
    """
    fractions = table[list(percent_columns)].select_dtypes("float")
    table = table.assign(**{label: (100 * column).round(10) for label, column in fractions.items()})
    return table.rename(columns={label: f"{label} (%)" for label in fractions})


def choose_column_decimals(column: pd.Series, *, is_percent: bool) -> int:
    """Return the number of decimal places for a float `column`, so that no rate is rounded to 0% or to 100%."""
    values = column.dropna().abs()
    if is_percent:
        full_scale, min_decimals = 100.0, 2
    elif values.le(1).all():
        full_scale, min_decimals = 1.0, 4
    else:
        return 0 if values.mod(1).eq(0).all() else 2
    required = max((choose_decimal_places(value, full_scale, min_decimals) for value in values), default=min_decimals)
    return min(required, _MAX_DECIMAL_PLACES)


def format_table(table: pd.DataFrame, percent_columns: Sequence[str] = ()) -> pd.DataFrame:
    """Return `table` with `percent_columns` as percentages and every float formatted as text."""
    formatted = convert_to_percent(table, percent_columns)
    for index, label in enumerate(table.columns):  # Select by index, since a scenario's name can duplicate a label.
        column = formatted.iloc[:, index]
        if pd.api.types.is_float_dtype(column):
            decimals = choose_column_decimals(column, is_percent=label in percent_columns)
            formatted.isetitem(index, ["" if pd.isna(value) else f"{value:,.{decimals}f}" for value in column])
    return formatted


def build_class_metrics_table(result: Result) -> pd.DataFrame:
    """Return the per-class test metrics of `result`, with the support column labeled for display."""
    return result.trial.scores.table().rename(columns={"support": "test flows"})


def build_metrics_table(result: Result) -> pd.DataFrame:
    """Return a row of text for each metric that is defined for `result`, with its value and its meaning."""
    scores = result.trial.scores
    rows = [(spec.title, spec.format_value(spec.compute(scores)), spec.description) for spec in METRICS.values()]
    return pd.DataFrame([row for row in rows if row[1]], columns=["metric", "value", "meaning"])


def _format_interval_estimate(estimate: IntervalEstimate) -> str:
    return f"{format_count(estimate.value)} ({format_count(estimate.low)} to {format_count(estimate.high)})"


def build_candidate_table(recommendation: Recommendation, *, is_compact: bool = False) -> pd.DataFrame:
    """Return a row of text per candidate, best first. Counts are per day, with 95% confidence intervals.

    A compact table has only the metrics by which candidates are ranked, and no cutoff, so that it fits a page.
    """
    records = []
    for candidate in recommendation.candidates:
        record = {"detector": candidate.result.model_title if is_compact else candidate.result.title}
        if candidate.objective == "naming":
            record["named correctly"] = format_percent(candidate.class_accuracy.value, keep_zeros=True)
        if false_positives := candidate.false_positives_per_day:
            record["detected"] = format_detection_rate(candidate, keep_zeros=True)
            record["false alerts a day"] = _format_interval_estimate(false_positives)
            if candidate.objective != "naming":
                status = _SHORTFALL_STATUSES.get(candidate.shortfall, "not met")
                record["aim"] = (
                    status if is_compact else format_shortfall(candidate.limits, candidate.shortfall) or status
                )
            if not is_compact:
                record["missed a day"] = _format_interval_estimate(candidate.false_negatives_per_day)
                record["alerts that are real"] = format_precision(candidate, keep_zeros=True)
        if not (is_compact and false_positives):
            record["misnamed a day"] = _format_interval_estimate(candidate.misclassified_per_day)
        records.append(record)
    return pd.DataFrame(records)


def build_scenario_table(comparison: Comparison) -> pd.DataFrame:
    """Return a row per scenario. With several runs, each metric is formatted as mean ± standard deviation."""
    table = comparison.table(abbreviate=True)
    for metric in list_scenario_metrics(comparison):
        if metric.mean_column not in table:
            continue
        means = table[metric.mean_column]
        statistics = [means, table.pop(metric.std_column)] if metric.std_column in table else [means]
        table[metric.mean_column] = [
            " ± ".join(metric.format_value(value) for value in values if pd.notna(value))
            for values in zip(*statistics, strict=True)
        ]
        if metric.is_count:
            table.loc[means == 0, metric.mean_column] = "none seen"
    table["seconds"] = table["seconds"].map(format_count)
    return table


def build_incident_table(incidents: IncidentReport, max_count: int) -> pd.DataFrame:
    """Return the first `max_count` incidents, each with the largest deviations of its highest-scoring flow."""

    def format_deviations(incident_index: int) -> str:
        deviations = incidents.find_deviations(incident_index).head(3).itertuples(index=False)
        return "; ".join(f"{name} {value} (usually {benign_value})" for name, value, benign_value in deviations)

    table = incidents.table.head(max_count)
    return table.assign(**{"stands out in": list(map(format_deviations, range(len(table))))})
