"""Plot comparisons of scenarios."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ids_core.experiments import Comparison, ScenarioResult, ScenarioRun
from ids_core.utils import format_signed
from ids_ui.plots.base import (
    BLUE,
    GRAY,
    RED,
    Chart,
    PlotlySpec,
    compute_chart_height,
    escape_html,
    make_axis,
    make_category_axis,
    make_chart,
    make_colorbar,
    make_error_bars,
    make_heatmap_trace,
    make_row_axis,
    to_rgba,
)
from ids_ui.presentation import list_scenario_metrics

_DIVERGING_COLORSCALE = [
    [0, to_rgba(RED, 1)],
    [0.499, to_rgba(RED, 0.03)],
    [0.501, to_rgba(BLUE, 0.03)],
    [1, to_rgba(BLUE, 1)],
]


def plot_scenario_metrics(comparison: Comparison) -> Chart:
    """Plot one panel per metric, with error bars for the standard deviation over runs."""
    table = comparison.table()
    metrics = [metric for metric in list_scenario_metrics(comparison) if metric.mean_column in table]
    traces, x_axes, percent_columns = [], [], []
    for index, metric in enumerate(metrics):
        means = table[metric.mean_column]
        trace = {"type": "scatter", "mode": "markers+text", "x": means.tolist(), "y": list(range(len(table)))}
        trace |= {"marker": {"size": 11, "color": BLUE}, "xaxis": f"x{index + 1}", "cliponaxis": False}
        labels = ["" if np.isnan(mean) else metric.format_value(mean) for mean in means]
        trace |= {"text": labels, "textposition": "top center", "hoverinfo": "text"}
        if metric.std_column in table:
            trace["error_x"] = {"array": table[metric.std_column].tolist(), "color": GRAY}
        traces.append(trace)
        domain = [index / len(metrics) + 0.03, (index + 1) / len(metrics) - 0.03]
        tickformat, rangemode = (
            (".2~%", "normal") if metric.is_rate else (",.3~r", "tozero" if metric.is_count else "normal")
        )
        title = metric.mean_column[0].upper() + metric.mean_column[1:]
        x_axes.append(make_axis(title, tickformat=tickformat, domain=domain, nticks=3, rangemode=rangemode))
        if metric.is_rate:
            # Plotly pads the range of equal values by 1 on each side, which would end the axis near 200%.
            x_axes[-1]["autorangeoptions"] = {"clipmin": 0, "clipmax": 1}
            percent_columns += [column for column in (metric.mean_column, metric.std_column) if column in table]
    scenario_names = table["pin"].tolist()
    layout: PlotlySpec = {"showlegend": False} | {f"xaxis{number}": axis for number, axis in enumerate(x_axes[1:], 2)}
    y_axis = make_row_axis(scenario_names) | {"showgrid": True}
    name, height = "pins side by side", 80 + 44 * len(table)
    return make_chart(
        name, table, traces, x_axes[0], y_axis, height, str(scenario_names), percent_columns=percent_columns, **layout
    )


def plot_class_differences(comparison: Comparison, reference: ScenarioResult) -> Chart:
    """Plot a heatmap of each class's recall in each scenario minus that in `reference`, in percentage points."""
    matrix = 100 * comparison.by_class(reference).astype(float)
    y, x = np.nonzero(matrix.notna().to_numpy())
    differences = matrix.to_numpy()[y, x]
    table = pd.DataFrame({"class": matrix.index[y], "pin": matrix.columns[x], "points of recall gained": differences})
    limit, colorbar = np.abs(differences).max(initial=5), make_colorbar("Points", "~g")
    style = {"zmin": -limit, "zmax": limit, "colorscale": _DIVERGING_COLORSCALE, "colorbar": colorbar}
    labels = map(format_signed, differences.tolist())
    hover_texts = [
        f"{escape_html(class_name)}<br>{escape_html(scenario_name)}: {difference:+.2f} points"
        for class_name, scenario_name, difference in table.itertuples(index=False)
    ]
    trace = make_heatmap_trace(y, x, matrix.shape, style, z=differences.tolist(), text=labels, hovertext=hover_texts)
    x_axis, y_axis = make_category_axis("", matrix.columns, side="top"), make_row_axis(matrix.index.tolist())
    name, view_key = f"recall by class against {reference.name}", str([*matrix.columns, *matrix.index])
    return make_chart(name, table, [trace], x_axis, y_axis, compute_chart_height(len(matrix), 22), view_key)


def plot_temporal_validation(runs: Mapping[str, ScenarioRun]) -> Chart:
    """Plot the macro recall and its 95% confidence interval for `runs`, which are keyed by their test set's name."""
    scores_by_name = {name: run.scores for name, run in runs.items()}
    records = [
        (name, scores.macro_recall, *scores.macro_recall_interval, scores.detection_rate, scores.false_positive_rate)
        for name, scores in scores_by_name.items()
    ]
    rate_columns = ["macro recall", "macro recall low", "macro recall high", "detected", "false alerts"]
    table = pd.DataFrame(records, columns=["tested on", *rate_columns]).astype(dict.fromkeys(rate_columns, float))
    error_bars = make_error_bars(table["macro recall"], table["macro recall low"], table["macro recall high"])
    trace = {
        "type": "scatter",
        "mode": "markers",
        "x": table["macro recall"].tolist(),
        "y": list(range(len(table))),
        "error_x": error_bars | {"color": GRAY},
        "marker": {"size": 12, "color": BLUE},
        "hovertemplate": "%{x:.3~%}<extra></extra>",
    }
    x_axis = make_axis("Macro recall, with its 95% interval", tickformat=".2~%")
    name, height = "later flows against random ones", 110 + 28 * len(table)
    return make_chart(name, table, [trace], x_axis, make_row_axis(list(runs)), height, percent_columns=rate_columns)
