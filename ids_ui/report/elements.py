"""Render the templates, and the tables and charts that both reports contain.

A template gets only strings, numbers and containers of them, so that mypy checks every use of the core's objects.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from ids_core.experiments import (
    Comparison,
    Experiment,
    ScenarioResult,
    TrafficMatrix,
    build_summary_tables,
    format_design,
)
from ids_core.metrics import CLASS_METRICS, METRICS
from ids_core.workflow import SCENARIO_PRESETS
from ids_ui import plots
from ids_ui.presentation import SCENARIOS_HELP, TRAFFIC_MATRIX_HELP, Provenance, build_scenario_table, format_table
from ids_ui.report.reproduction import ReproductionInfo


def render_template(name: str, reproduction: ReproductionInfo, **variables: object) -> bytes:
    """Return the template `name` as UTF-8 HTML, with Plotly's script embedded."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    html = environment.get_template(name).render(
        variables, plotly_script=get_plotlyjs(), reproduction=vars(reproduction)
    )
    return html.encode(errors="replace")  # An argument that is not valid UTF-8 has lone surrogates.


def render_table(table: pd.DataFrame, percent_columns: Sequence[str] = ()) -> str:
    """Return an HTML table in which pandas has escaped every label and value."""
    html = format_table(table, percent_columns).to_html(index=False, border=0, na_rep="", justify="left")
    return f'<div class="table">{html}</div>'


def serialize_chart(chart: plots.Chart, provenance: Provenance) -> dict[str, str]:
    """Return the figure as JSON that is safe inside a script element, and its table as HTML."""
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
        "toImageButtonOptions": {"format": "svg", "filename": provenance.format_file_stem(chart.name)},
    }
    layout = chart.figure["layout"] | {"title": provenance.watermark}
    figure_json = replace(chart, figure=chart.figure | {"layout": layout, "config": config}).to_json()
    return {"json": figure_json.replace("<", "\\u003c"), "table": render_table(chart.table, chart.percent_columns)}


def build_comparison_context(
    comparison: Comparison, traffic_matrix: TrafficMatrix | None, *, is_simulated: bool
) -> dict[str, object] | None:
    """Return the variables of the macro `render_comparison`, or None if `comparison` has no rows."""
    config, reference = comparison.config, comparison.reference
    if reference is None:
        return None
    other_scenarios = [row for row in comparison.rows if row is not reference]
    context: dict[str, object] = {
        "preset": config.preset and SCENARIO_PRESETS[config.preset][0],
        "runs": config.run_count > 1 and format_design(config),
        "fix_feature_count": config.fix_feature_count,
        "table": render_table(build_scenario_table(comparison)),
        "caption": SCENARIOS_HELP,
        "reference": reference.name,
        "reference_title": reference.first_run.title,
        "differences": [(row.name, row.first_run.title, row.verdict(reference)) for row in other_scenarios],
        "traffic_matrix_caption": TRAFFIC_MATRIX_HELP,
        "traffic_matrix": traffic_matrix
        and render_table(traffic_matrix.to_frame().reset_index(names="", allow_duplicates=True)),
    }
    if other_scenarios:
        charts = plots.plot_scenario_metrics(comparison), plots.plot_class_differences(comparison, reference)
        context["charts"] = [serialize_chart(chart, Provenance(comparison.is_leaky, is_simulated)) for chart in charts]
    return context


def build_summary_contexts(experiment: Experiment) -> dict[str | None, list[dict[str, object]]]:
    """Return the variables of the macro `render_summaries` by dataset name. None has the table across datasets."""
    contexts: dict[str | None, list[dict[str, object]]] = {name: [] for name in (None, *experiment.comparisons)}
    for table in build_summary_tables(experiment):
        rows = experiment.comparisons[table.dataset_name].rows if table.dataset_name is not None else ()
        details = {"Every metric": _tabulate_all_metrics(rows)} if table.key == "metrics" else {}
        if table.key == "classes":
            metrics = {key: spec.title for key, spec in CLASS_METRICS.items() if key != "recall"}
            details = {f"Each class's {title} (%)": _tabulate_classes(rows, key) for key, title in metrics.items()}
        contexts[table.dataset_name].append(
            {
                "title": table.title,
                "caption": table.caption,
                "table": render_table(table.frame) if len(table.frame) else "",
                "details": [(title, render_table(frame)) for title, frame in details.items()],
            }
        )
    return contexts


def _tabulate_all_metrics(rows: Sequence[ScenarioResult]) -> pd.DataFrame:
    records = [
        [
            f"{spec.title} (%)" if spec.is_percentage else spec.title,
            *(_format_mean(row.compute_mean(key), row.compute_std(key), spec.is_percentage) for row in rows),
        ]
        for key, spec in METRICS.items()
    ]
    return pd.DataFrame(records, columns=["metric", *(row.name for row in rows)])


def _tabulate_classes(rows: Sequence[ScenarioResult], metric: str) -> pd.DataFrame:
    columns = {
        row.name: {name: _format_mean(values.mean(), values.std(), True) for name, values in table.items()}
        for row, table in ((row, row.tabulate_class_metric(metric)) for row in rows)
    }
    return pd.DataFrame(columns).reset_index(names="class", allow_duplicates=True)


def _format_mean(mean: float, std: float, is_percentage: bool) -> str:
    values = (value for value in (mean, std) if not np.isnan(value))
    return " ± ".join(f"{100 * value:.3f}" if is_percentage else f"{value:.5f}" for value in values)
