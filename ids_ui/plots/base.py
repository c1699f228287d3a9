"""Define the `Chart` type, and the colors, axes and traces that all charts share."""

import html
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import pandas as pd
from plotly.utils import PlotlyJSONEncoder

from ids_core.estimators import CLASSIFIERS
from ids_core.utils import compute_digest

PlotlySpec = dict[str, Any]
"""A spec represents any part of a Plotly figure as a dictionary."""

# The palette is Okabe and Ito's, which is safe for color-blind readers, with Tol's olive replacing its faint yellow.
# Violet extends it for the ninth classifier.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
SKY_BLUE, RED, OLIVE, VIOLET = "#56b4e9", "#d55e00", "#999933", "#8c5fd8"
GRAY, GRID_COLOR, TRANSPARENT = "#8b919a", "rgba(139,145,154,0.22)", "rgba(0,0,0,0)"
TEXT_COLOR = "#0e1117"
"""Text has this color on a white background. The dashboard replaces it with the theme's text color."""
_CLASSIFIER_PALETTE = BLUE, ORANGE, GREEN, PINK, SKY_BLUE, RED, OLIVE, GRAY, VIOLET
CLASSIFIER_COLORS = defaultdict(lambda: GRAY, zip(CLASSIFIERS, cycle(_CLASSIFIER_PALETTE), strict=False))
"""A user's own classifier is gray."""
CHART_MARGIN = {"l": 8, "r": 28, "t": 8, "b": 8}
"""Labels and the legend extend these minimum margins, which are in pixels. The right margin holds the mode bar."""

_MAX_OPACITY = {BLUE: 0.7, SKY_BLUE: 0.56, RED: 0.7, PINK: 0.66, GRAY: 0.66}
"""Each value is the highest opacity at which text on that color keeps a contrast ratio of 4.5 in both themes."""
_MAX_TICK_LABEL_LENGTH = 36
_LEGEND_LAYOUT = {"orientation": "h", "x": 0, "y": 1, "xref": "container", "yref": "container", "yanchor": "top"}


@dataclass(frozen=True, eq=False)
class Chart:
    """A chart pairs a Plotly figure with the table from which it is drawn."""

    name: str
    """The file names of downloads are derived from this name."""
    table: pd.DataFrame
    """The table holds the plotted data. Every mark comes from one row, and every row is drawn."""
    figure: PlotlySpec
    percent_columns: Sequence[str] = ()
    """These columns of `table` hold fractions, which are displayed as percentages."""

    def to_json(self) -> str:
        """Serialize the figure as compact JSON."""
        return json.dumps(self.figure, cls=PlotlyJSONEncoder, separators=(",", ":"))


def make_chart(
    name: str,
    table: pd.DataFrame,
    traces: list[PlotlySpec],
    x_axis: PlotlySpec,
    y_axis: PlotlySpec,
    height: int,
    view_key: str = "",
    *,
    percent_columns: Sequence[str] = (),
    **layout: object,
) -> Chart:
    """Return a chart in the shared style. Zoom and legend state persist while `name` and `view_key` are unchanged."""
    default_layout = {
        "xaxis": x_axis,
        "yaxis": y_axis,
        "height": height,
        "uirevision": compute_digest(name, view_key),
        "font": {"size": 13, "color": TEXT_COLOR},
        "margin": CHART_MARGIN,
        "paper_bgcolor": TRANSPARENT,
        "plot_bgcolor": TRANSPARENT,
        "legend": _LEGEND_LAYOUT | {"traceorder": "normal"},
        "hovermode": "closest",
        "modebar": {"orientation": "v", "bgcolor": TRANSPARENT, "color": GRAY, "activecolor": BLUE},
    }
    return Chart(name, table, {"data": traces, "layout": default_layout | layout}, percent_columns)


def compute_chart_height(row_count: int, row_height: int) -> int:
    """Return the height in pixels of a chart with `row_count` rows of `row_height` pixels."""
    return max(260, 120 + row_height * row_count)


def to_rgba(color: str, intensity: float) -> str:
    """Return `color` at an `intensity` from 0 to 1. At 0 it is transparent, and so shows either theme's background."""
    red, green, blue = bytes.fromhex(color.removeprefix("#"))
    return f"rgba({red},{green},{blue},{intensity * _MAX_OPACITY[color]:.3f})"


def escape_html(text: str) -> str:
    """Escape user-supplied `text`, because Plotly renders a subset of HTML."""
    return html.escape(text, quote=False)


def make_axis(title: str, **options: object) -> PlotlySpec:
    """Return a numeric axis in the shared style, with Plotly's axis `options` applied."""
    style = {"automargin": True, "gridcolor": GRID_COLOR, "zeroline": False}
    return {"title": {"text": title, "standoff": 8}, **style, **options}


def make_category_axis(title: str, labels: Iterable[str], **options: object) -> PlotlySpec:
    """Return an axis with `labels` at 0, 1, 2..., so that Plotly does not parse a label as a number or a date."""
    truncated = [label if len(label) <= _MAX_TICK_LABEL_LENGTH else f"{label[:20]}…{label[-14:]}" for label in labels]
    ticks = {"tickvals": list(range(len(truncated))), "ticktext": [escape_html(label) for label in truncated]}
    return make_axis(title, **ticks, showgrid=False, ticks="", ticklabelstandoff=5, **options)


def make_row_axis(labels: Sequence[str], title: str = "") -> PlotlySpec:
    """Return a vertical category axis that lists `labels` from top to bottom."""
    return make_category_axis(title, labels, range=[len(labels) - 0.5, -0.5])


def make_vertical_line(x: float, name: str, color: str = GRAY) -> PlotlySpec:
    """Return a dashed reference line at `x` that spans the height of the plot."""
    return _make_reference_line(name, color) | {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}


def make_horizontal_line(y: float, name: str) -> PlotlySpec:
    """Return a dashed reference line at `y` that spans the width of the plot."""
    return _make_reference_line(name, GRAY) | {"y0": y, "y1": y, "xref": "paper", "x0": 0, "x1": 1}


def _make_reference_line(name: str, color: str) -> PlotlySpec:
    # The name goes in the legend, since a label on the line could overlap the data.
    return {"type": "line", "line": {"color": color, "width": 2, "dash": "dash"}, "name": name, "showlegend": True}


def make_bar_trace(
    name: str, values: Iterable[float], color: str | list[str], hover_labels: Iterable[str], **options: object
) -> PlotlySpec:
    """Return a trace with one horizontal bar per value, for an axis from `make_row_axis`."""
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "x": list(values),
        "marker": {"color": color},
        "hovertext": [escape_html(label) for label in hover_labels],
        "hovertemplate": "%{hovertext}: %{x:,.4~g}",
        **options,
    }


def make_bar_labels(labels: Iterable[str]) -> PlotlySpec:
    """Return the trace options that write `labels` past the ends of the bars."""
    return {"text": list(labels), "textposition": "outside", "constraintext": "none", "cliponaxis": False}


def make_error_bars(values: pd.Series, low: pd.Series, high: pd.Series) -> PlotlySpec:
    """Return asymmetric error bars that extend from `values` down to `low` and up to `high`."""
    return {"array": (high - values).tolist(), "arrayminus": (values - low).tolist()}


def make_heatmap_trace(
    y: Iterable[int], x: Iterable[int], shape: tuple[int, int], style: PlotlySpec, **attributes: Iterable[object]
) -> PlotlySpec:
    """Return a heatmap of `shape` whose cells are blank except at the row indices `y` and column indices `x`.

    Each of the `attributes`, such as `z`, `text` or `hovertext`, has one value per pair of indices.
    """
    cells = list(zip(y, x, strict=True))
    trace: PlotlySpec = {"type": "heatmap", "xgap": 2, "ygap": 2, "hoverinfo": "text", "hoverongaps": False}
    for name, values in attributes.items():
        fill_value = None if name == "z" else ""
        trace[name] = [[fill_value] * shape[1] for _ in range(shape[0])]
        for (row_index, column_index), value in zip(cells, values, strict=True):
            trace[name][row_index][column_index] = value
    if "text" in attributes:
        trace |= {"texttemplate": "%{text}", "textfont": {"color": TEXT_COLOR}}
    return trace | style


def make_colorbar(title: str, tickformat: str = ".0%") -> PlotlySpec:
    """Return a narrow color bar with `title` on its right."""
    return {"title": {"text": title, "side": "right"}, "thickness": 9, "outlinewidth": 0, "tickformat": tickformat}
