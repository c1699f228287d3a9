"""Compute the variables of `templates/experiment.html`, and render it."""

import pandas as pd

from ids_core.datasets import Dataset
from ids_core.experiments import Comparison, ComparisonConfig, Experiment, TrafficMatrix, format_design
from ids_core.metrics import METRICS, format_p_value
from ids_core.preprocessing import LEAKY_PROTOCOL_NOTE
from ids_core.settings import format_setting
from ids_core.utils import format_list, pluralize
from ids_ui.plots import plot_critical_difference
from ids_ui.presentation import Provenance
from ids_ui.report.elements import (
    build_comparison_context,
    build_summary_contexts,
    render_table,
    render_template,
    serialize_chart,
)
from ids_ui.report.reproduction import ReproductionInfo

_STUDY_SETTINGS = ("classifiers", "thresholds", "sizes", "candidate_ranker", "before_merge")
"""No run of an experiment reads these settings."""


def render_experiment_report(
    experiment: Experiment, reproduction: ReproductionInfo, traffic_matrix: TrafficMatrix | None = None
) -> bytes:
    """Return the report as UTF-8 HTML. A `traffic_matrix` belongs to the first dataset."""
    design, summaries = experiment.design, build_summary_contexts(experiment)
    scenarios = pd.DataFrame(design.varied_settings.values(), list(design.varied_settings))
    datasets = [
        {
            "name": name,
            "summaries": summaries[name],
            "comparison": build_comparison_context(
                comparison, None if index else traffic_matrix, is_simulated=design.datasets[name].flows.is_simulated
            ),
            "settings": render_table(_tabulate_shared_settings(comparison)),
        }
        for index, (name, comparison) in enumerate(experiment.comparisons.items())
    ]
    warnings = ["Simulated data was used, so these results may not hold on a network."] * experiment.is_simulated
    warnings += [LEAKY_PROTOCOL_NOTE.text] * experiment.is_leaky
    return render_template(
        "experiment.html",
        reproduction,
        warnings=warnings + [note.text for note in experiment.notes if note.code == "failed"],
        design=_describe_design(experiment),
        dataset_table=render_table(pd.DataFrame([_describe_dataset(*item) for item in design.datasets.items()])),
        scenario_table=render_table(scenarios.reset_index(names="scenario")),
        overall_summaries=summaries[None],
        ranks=_build_ranks_context(experiment),
        datasets=datasets,
        notes=[note.text for note in experiment.notes if note.code != "failed"],
        metrics=[(spec.title, spec.description) for spec in METRICS.values()],
    )


def _describe_design(experiment: Experiment) -> list[str]:
    design, config = experiment.design, experiment.config
    scenarios, datasets = pluralize(len(design.varied_settings), "scenario"), pluralize(len(design.datasets), "dataset")
    sentences = [
        f"The experiment has {pluralize(design.run_count, 'run')}: {scenarios} on {datasets}, with "
        f"{format_design(config)}{'' if config.fold_count else ' and one holdout for each seed'}."
    ]
    if not all(row.first_run.is_leaky for _, row in experiment.iter_rows()):
        sentences.append(
            f"{'Except under the protocol of the paper, identical' if experiment.is_leaky else 'Identical'} flows stay "
            "on one side of each split, and scaling, resampling and ranking are fitted on the training rows alone."
        )
    return [*sentences, *_describe_tuning(config), f"Scenarios are compared by {METRICS[config.metric].title}."]


def _describe_tuning(config: ComparisonConfig) -> list[str]:
    return [
        f"Tuning chooses {name} ({' or '.join(format_setting(name, value) for value in values)}) on an inner split of "
        "each run's training rows."
        for name, values in config.tuning
    ]


def _describe_dataset(name: str, dataset: Dataset) -> dict[str, object]:
    return {
        "dataset": name,
        "files": format_list(dataset.flows.file_names),
        "rows read": f"{dataset.total_row_count:,}",
        "rows held": f"{len(dataset.y):,}",
        "features": len(dataset.features),
        "classes": len(dataset.classes),
        "label column": dataset.label_column,
        "benign": format_list(dataset.benign_classes) if dataset.benign_classes else "none",
    }


def _tabulate_shared_settings(comparison: Comparison) -> pd.DataFrame:
    """Return the settings that are equal in all rows and are not tuned."""
    records = [row.scenario.serialize_fields() for row in comparison.rows]
    omitted_names = {*_STUDY_SETTINGS, *dict(comparison.config.tuning)}
    shared_items = [
        (name, text)
        for name, text in next(iter(records), {}).items()
        if name not in omitted_names and all(record.get(name) == text for record in records)
    ]
    return pd.DataFrame(shared_items, columns=["setting", "value"])


def _build_ranks_context(experiment: Experiment) -> dict[str, object] | None:
    if not (ranks := experiment.ranks) or not ranks.dataset_count:
        return None
    provenance = Provenance(experiment.is_leaky, experiment.is_simulated)
    return {
        "chart": serialize_chart(plot_critical_difference(ranks), provenance),
        "test": f"Friedman's statistic is {ranks.statistic:.2f} ({format_p_value(ranks.p_value)}), and Nemenyi's "
        f"critical difference is {ranks.critical_difference:.2f} ranks.",
    }
