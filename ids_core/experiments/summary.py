"""Format the results of an experiment as the tables that the terminal, the page, the report and LaTeX all show."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ids_core.experiments.comparison import Comparison
from ids_core.experiments.experiment import Experiment
from ids_core.experiments.messages import format_design, format_leakage_warning
from ids_core.io import format_latex_table
from ids_core.metrics import CLASS_METRICS, METRICS, Difference, MetricSpec
from ids_core.utils import capitalize_first, choose_decimal_places

_SUMMARY_METRICS = ("accuracy", "macro_recall", "macro_f1", "mcc", "false_positive_rate", "roc_auc")
_MIN_P_VALUE = 0.0001


@dataclass(frozen=True, eq=False)
class SummaryTable:
    """A summary table has text in every cell. Its first column names the rows."""

    key: str
    """The key is "datasets", "metrics", "differences", "classes" or "tuning"."""
    dataset_name: str | None
    title: str
    caption: str
    frame: pd.DataFrame
    is_best: pd.DataFrame | None = None
    """The mask marks the cells with the best mean."""

    def to_latex(self, label: str = "") -> str:
        """Return the table in LaTeX, with the best means in bold."""
        caption = f"{self.title}. {self.caption}"
        if self.is_best is not None and self.is_best.any(axis=None):
            caption += " The best mean is in bold, whether or not its lead is significant."
        return format_latex_table(self.frame, caption=caption, label=label, bold=self.is_best)


def build_summary_tables(experiment: Experiment, class_metric: str = "recall") -> list[SummaryTable]:
    """Return the table across datasets if there are several, followed by the tables of each dataset."""
    tables = [_summarize_datasets(experiment)] if len(experiment.comparisons) > 1 else []
    for name, comparison in experiment.comparisons.items():
        if comparison.rows:
            tables += [_summarize_metrics(experiment, name)]
            tables += [_summarize_differences(experiment, name)] if len(comparison.rows) > 1 else []
            tables += [_summarize_tuning(experiment, name)] if experiment.config.tuning else []
            tables += [_summarize_classes(experiment, name, class_metric)]
    return tables


def format_latex_summary(experiment: Experiment) -> str:
    """Format the summary tables of an experiment for LaTeX.

    Parameters
    ----------
    experiment : Experiment
        The result of `compare_datasets`.

    Returns
    -------
    str
        The content of summary.tex, which needs only the package booktabs.
    """
    numbers = {name: f"-{number}" for number, name in enumerate(experiment.comparisons, 1)}
    return "\n".join(
        table.to_latex(f"tab:{table.key}{numbers.get(table.dataset_name or '', '')}")
        for table in build_summary_tables(experiment)
    )


def _summarize_datasets(experiment: Experiment) -> SummaryTable:
    metric, names = experiment.config.metric, list(experiment.design.varied_settings)
    spec = METRICS[metric]
    columns = [_Column("scenario", names)]
    for dataset_name, comparison in experiment.comparisons.items():
        rows = {row.name: (row.compute_mean(metric), row.compute_std(metric)) for row in comparison.rows}
        columns.append(_format_means(dataset_name, (rows.get(name, (np.nan, np.nan)) for name in names), spec))
    caption = _describe_means(experiment, experiment.comparisons)
    if ranks := experiment.ranks:
        mean_ranks = ranks.mean_ranks.reindex(names)
        columns.append(_Column("mean rank", ["" if np.isnan(rank) else f"{rank:.2f}" for rank in mean_ranks]))
        caption += f" {ranks.sentence}"
    return _join_columns("datasets", None, f"{_capitalize(_get_label(spec))} on each dataset", caption, columns)


def _summarize_metrics(experiment: Experiment, dataset_name: str) -> SummaryTable:
    rows = experiment.comparisons[dataset_name].rows
    columns = [
        _Column("scenario", [row.name for row in rows]),
        _Column("features", [f"{row.mean_feature_count:g}" for row in rows]),
    ]
    for metric in dict.fromkeys([experiment.config.metric, *_SUMMARY_METRICS]):
        statistics = [(row.compute_mean(metric), row.compute_std(metric)) for row in rows]
        columns.append(_format_means(_get_label(METRICS[metric]), statistics, METRICS[metric]))
    caption = _describe_means(experiment, [dataset_name])
    return _join_columns("metrics", dataset_name, f"Metrics on {dataset_name}", caption, columns)


def _summarize_differences(experiment: Experiment, dataset_name: str) -> SummaryTable:
    comparison, metric = experiment.comparisons[dataset_name], experiment.config.metric
    reference, spec = comparison.reference, METRICS[metric]
    assert reference
    records = [
        [row.name, *_format_test(row.compute_difference(reference, metric), spec)]
        for row in comparison.rows
        if row is not reference
    ]
    labels = ["scenario", "difference", "95% confidence interval", "p", "Holm's p", "significant"]
    caption = (
        f"Each row is a scenario minus “{reference.name}”{', in percentage points' if spec.is_percentage else ''}. "
        "A difference is significant if Holm's p, which allows for the number of rows, is below 0.05."
    )
    title = f"Differences in {spec.title} on {dataset_name}"
    caption += _describe_caveats(experiment, [dataset_name])
    return SummaryTable("differences", dataset_name, title, caption, pd.DataFrame(records, columns=labels))


def _summarize_tuning(experiment: Experiment, dataset_name: str) -> SummaryTable:
    names = [name for name, _ in experiment.config.tuning]
    records = [
        [row.name, str(run.seed), str(run.fold_number), *(run.tuned_settings.get(name, "") for name in names)]
        for row in experiment.comparisons[dataset_name].rows
        for run in row.runs
        if run.tuned_settings
    ]
    caption = (
        f"In each run, these values had the best {METRICS[experiment.config.metric].title} on an inner split of the "
        "training rows. A setting that the detector does not read is left empty."
    )
    frame = pd.DataFrame(records, columns=["scenario", "seed", "fold", *names])
    return SummaryTable("tuning", dataset_name, f"Tuned values on {dataset_name}", caption, frame)


def _summarize_classes(experiment: Experiment, dataset_name: str, metric: str) -> SummaryTable:
    tables = {row.name: row.tabulate_class_metric(metric) for row in experiment.comparisons[dataset_name].rows}
    class_names = list(dict.fromkeys(name for table in tables.values() for name in table))
    columns = [_Column("class", class_names)]
    for name, table in tables.items():
        table = table.reindex(columns=class_names)
        texts = _format_means(name, zip(table.mean(), table.std(), strict=True), METRICS["macro_recall"]).texts
        columns.append(_Column(name, texts))
    caption = _describe_means(experiment, [dataset_name])
    title = f"{capitalize_first(CLASS_METRICS[metric].title)} (%) of each class on {dataset_name}"
    return _join_columns("classes", dataset_name, title, caption, columns)


@dataclass(frozen=True)
class _Column:
    label: str
    texts: list[str]
    best_indices: tuple[int, ...] = ()


def _join_columns(key: str, dataset_name: str | None, title: str, caption: str, columns: list[_Column]) -> SummaryTable:
    """Return the table of those `columns` that have any text. Users' names may repeat a label."""
    columns = [column for column in columns if any(column.texts)]
    labels, row_indices = [column.label for column in columns], range(len(columns[0].texts))
    frame = pd.DataFrame([[column.texts[index] for column in columns] for index in row_indices], columns=labels)
    is_best = pd.DataFrame(
        [[index in column.best_indices for column in columns] for index in row_indices], None, labels
    )
    return SummaryTable(key, dataset_name, title, caption, frame, is_best)


def _format_means(label: str, statistics: Iterable[tuple[float, float]], spec: MetricSpec) -> _Column:
    """Return the column of each mean ± its standard deviation. Means that are printed alike are equally good."""
    means, stds = np.array(list(statistics)).T * (100 if spec.is_percentage else 1)
    full_scale, min_decimals = (100.0, 2) if spec.is_percentage else (1.0, 4)
    required = (choose_decimal_places(abs(mean), full_scale, min_decimals) for mean in means[~np.isnan(means)])
    decimals = min(max(required, default=min_decimals), min_decimals + 2)
    texts = [
        " ± ".join(f"{value:.{decimals}f}" for value in pair if not np.isnan(value))
        for pair in zip(means, stds, strict=True)
    ]
    scores = pd.Series(means).round(decimals) * (1 if spec.is_higher_better else -1)
    return _Column(label, texts, tuple(np.flatnonzero(scores == scores.max())) if scores.nunique() > 1 else ())


def _format_test(difference: Difference | None, spec: MetricSpec) -> list[str]:
    """Return the difference, its interval, both p-values and the conclusion."""
    if difference is None:
        return ["", "", "", "", "not measured"]
    scaled, decimals = (difference.scale_by(100), 2) if spec.is_percentage else (difference, 4)
    value, low, high = (f"{scaled.value + sign * scaled.margin:+z.{decimals}f}" for sign in (0, -1, 1))
    if np.isnan(difference.p_value):
        return [f"{scaled.value:+z.{decimals}f}", "", "", "", "not tested"]
    p_values = (difference.p_value, difference.adjusted_p_value)
    conclusion = "better" if (difference.value > 0) == spec.is_higher_better else "worse"
    return [
        value,
        f"{low} to {high}",
        *(f"{p_value:.4f}" if p_value >= _MIN_P_VALUE else f"< {_MIN_P_VALUE}" for p_value in p_values),
        f"yes, {conclusion}" if difference.is_significant else "no",
    ]


def _get_label(spec: MetricSpec) -> str:
    return f"{spec.title} (%)" if spec.is_percentage else spec.title


def _capitalize(text: str) -> str:
    return text[0].upper() + text[1:]


def _describe_means(experiment: Experiment, dataset_names: Iterable[str]) -> str:
    config, text = experiment.config, "Each figure is from one holdout."
    if config.run_count > 1:
        text = f"Each figure is the mean ± the standard deviation over {format_design(config)}."
    return text + _describe_caveats(experiment, dataset_names)


def _describe_caveats(experiment: Experiment, dataset_names: Iterable[str]) -> str:
    """Return the sentences that a table must carry when it is copied, each with a leading space."""
    names = list(dataset_names)
    comparisons: list[Comparison] = [experiment.comparisons[name] for name in names]
    leaky_names = [row.name for comparison in comparisons for row in comparison.rows if row.first_run.is_leaky]
    text = f" {format_leakage_warning(list(dict.fromkeys(leaky_names)))}" if leaky_names else ""
    is_simulated = any(experiment.design.datasets[name].flows.is_simulated for name in names)
    return text + (" Simulated data was used." if is_simulated else "")
