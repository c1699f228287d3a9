"""Render the progress, the tables and the downloads of the Compare page's experiment."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from ids_core.experiments import (
    ComparisonConfig,
    Experiment,
    Scenarios,
    SummaryTable,
    build_summary_tables,
    format_design,
    format_latex_summary,
)
from ids_core.io import to_csv
from ids_core.metrics import CLASS_METRICS
from ids_core.utils import capitalize_first, compute_digest, make_unique_name, pluralize
from ids_core.workflow import ExperimentInput, Workflow, compute_traffic_matrix
from ids_ui.plots import plot_critical_difference
from ids_ui.presentation import SCENARIOS_HELP, Provenance, build_scenario_table
from ids_ui.report import ReproductionInfo, render_experiment_report
from ids_ui.shell import RunsPendingError, build_experiment_inputs, run_scheduled_experiment
from ids_ui.state import RunTimer, Session
from ids_ui.widgets import (
    escape_markdown,
    render_chart,
    render_csv_download,
    render_download_button,
    render_lazy_expander,
    render_notes,
    render_selectbox,
    render_table,
    render_tabs,
    render_warnings,
)

_TABLE_TITLES = {"differences": "Differences", "metrics": "Metrics", "classes": "By class", "tuning": "Tuned values"}
_CLASS_METRIC_TITLES = {key: capitalize_first(CLASS_METRICS[key].title) for key in ("recall", *CLASS_METRICS)}
_MAX_VISIBLE_ROWS, _SCROLLING_TABLE_PIXELS = 16, 480


def render_experiment_progress(
    session: Session, workflow: Workflow, scenarios: Scenarios, config: ComparisonConfig
) -> Experiment | None:
    """Return the experiment if it has finished, or else render its progress and the time left."""
    inputs = build_experiment_inputs(session, workflow, scenarios)
    try:
        experiment = run_scheduled_experiment(inputs, config)
    except RunsPendingError as pending:
        finished_count, run_count = pending.completed_count, pending.task_count
    else:
        session.run_timer = None
        return experiment
    dataset_keys = [source.workflow.graph.dataset.key for source in inputs]
    key = compute_digest(dataset_keys, list(scenarios.values()), replace(config, reference_name=None))
    if not session.run_timer or session.run_timer.key != key:
        session.run_timer = RunTimer(key, time.monotonic(), finished_count)
    text = f"{finished_count:,} of {pluralize(run_count, 'run')} done"
    if (seconds := session.run_timer.estimate_seconds_left(finished_count, run_count)) is not None:
        text += f", about {_format_duration(seconds)} left"
    with st.container(height=130 + 33 * len(scenarios), border=False):  # The cards below keep their position.
        st.progress(finished_count / run_count, text)
        if config.run_count > 1 or len(inputs) > 1:
            st.caption("The runs pause while you are on another page, and those that have finished are kept.")
    return None


def _format_duration(seconds: float) -> str:
    return pluralize(round(seconds / 60), "minute") if seconds > 90 else f"{5 * math.ceil(seconds / 5) or 5} seconds"


def render_experiment_tables(experiment: Experiment) -> str:
    """Render the summary across any datasets, and then the tables of one dataset, whose name is returned."""
    tables, names = build_summary_tables(experiment), list(experiment.comparisons)
    dataset_name = names[0]
    with st.container():
        if len(names) > 1:
            _render_dataset_summary(experiment, tables[0])
            st.subheader("Dataset by dataset", anchor=False)
            dataset_name = render_selectbox("dataset", "Dataset", names)
    comparison, config = experiment.comparisons[dataset_name], experiment.config
    provenance = Provenance(comparison.is_leaky, experiment.design.datasets[dataset_name].flows.is_simulated)
    if comparison.rows:
        caption = SCENARIOS_HELP
        if config.run_count > 1:
            caption += f" Each figure is the mean of {format_design(config)} ± its standard deviation."
        name, latex_caption = "pins", f"Scenarios on {dataset_name}. {caption}"
        name += f" on {dataset_name}" if len(names) > 1 else ""
        render_table(name, build_scenario_table(comparison), provenance, latex_caption=latex_caption)
        st.caption(caption)
        render_warnings(note.text for note in comparison.notes if note.code == "inflated-pins")
        tables_by_key = {table.key: table for table in tables if table.dataset_name == dataset_name}
        titles = {key: title for key, title in _TABLE_TITLES.items() if key in tables_by_key}
        with st.container(horizontal=True):
            key = render_tabs("figures", "Which figures to show", titles)
            if key == "classes":
                metric = render_tabs("class-figures", "Which metric to show", _CLASS_METRIC_TITLES)
                tables = build_summary_tables(experiment, metric)
                tables_by_key = {table.key: table for table in tables if table.dataset_name == dataset_name}
        _render_summary_table(tables_by_key[key], provenance)
    return dataset_name


def _render_dataset_summary(experiment: Experiment, table: SummaryTable) -> None:
    provenance = Provenance(experiment.is_leaky, experiment.is_simulated)
    _render_summary_table(table, provenance)
    render_warnings(note.text for note in experiment.notes if note.code == "failed")
    if experiment.ranks and experiment.ranks.dataset_count:
        render_chart("critical-difference", plot_critical_difference(experiment.ranks), provenance)


def _render_summary_table(table: SummaryTable, provenance: Provenance) -> None:
    """Render `table` with its best means in bold, as its LaTeX has them."""
    if table.frame.empty:
        st.info("No scenario reads the tuned settings, so nothing was tuned.")
        return
    st.markdown(f"**{escape_markdown(table.title)}**")
    cells, labels = table.frame.map(escape_markdown).map(lambda text: text.replace(" ± ", "\xa0±\xa0")), list[str]()
    if table.is_best is not None:
        cells = cells.mask(table.is_best.to_numpy(), ("**" + cells + "**").to_numpy())
    for label in table.frame.columns:  # A user's name may repeat a label.
        labels.append(make_unique_name(label, labels))
    cells.columns = list(map(escape_markdown, labels))
    height = _SCROLLING_TABLE_PIXELS if len(cells) > _MAX_VISIBLE_ROWS else None
    st.table(cells, hide_index=True, border="horizontal", height=height or "content")
    stem = provenance.format_file_stem(table.title)
    with st.container(horizontal=True):
        render_csv_download(table.title, table.frame, provenance)
        options = {"key": f"download-latex-{stem}", "type": "tertiary"}
        render_download_button(
            "Download LaTeX", lambda: table.to_latex(f"tab:{stem}").encode(), f"{stem}.tex", None, **options
        )
    st.caption(escape_markdown(table.caption))


def render_experiment_downloads(session: Session, experiment: Experiment, scenarios: Scenarios) -> None:
    """Render the buttons that download every run, every table and the report, and the notes on the datasets."""
    config, provenance = experiment.config, Provenance(experiment.is_leaky, experiment.is_simulated)

    def render_button(label: str, stem: str, suffix: str, build: _ContentBuilder) -> None:
        def build_content() -> bytes:  # The callback finds the experiment again, since it must not retain any flows.
            inputs = build_experiment_inputs(session, session.create_blocking_workflow(), scenarios)
            return build(run_scheduled_experiment(inputs, config), inputs)

        render_download_button(label, build_content, f"{provenance.format_file_stem(stem)}.{suffix}")

    with st.container(horizontal=True):
        render_button("Every run (CSV)", "runs", "csv", lambda result, _: to_csv(result.runs_table()))
        render_button("Summary (CSV)", "summary", "csv", lambda result, _: to_csv(result.summary_table()))
        render_button("All tables (LaTeX)", "summary", "tex", lambda result, _: format_latex_summary(result).encode())
        render_button("Report of this comparison", "comparison", "html", _build_report)
    render_notes(experiment.design.notes)
    if len(experiment.comparisons) > 1 and (expander := render_lazy_expander("notes", "Notes on the datasets")):
        with expander:
            render_notes(note for note in experiment.notes if note not in experiment.design.notes)


_ContentBuilder = Callable[[Experiment, list[ExperimentInput]], bytes]


def _build_report(experiment: Experiment, inputs: list[ExperimentInput]) -> bytes:
    first = inputs[0]
    matrix = compute_traffic_matrix(first.workflow, experiment.comparisons[first.name].rows)
    reproduction = ReproductionInfo.from_experiment_inputs(inputs, experiment.config)
    return render_experiment_report(experiment, reproduction, matrix)
