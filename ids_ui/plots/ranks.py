"""Plot the mean ranks of scenarios across datasets."""

import textwrap

import pandas as pd

from ids_core.metrics import RankComparison
from ids_ui.plots.base import BLUE, GRAY, ORANGE, Chart, PlotlySpec, escape_html, make_axis, make_chart

_LABEL_WIDTH = 44
"""A scenario's name wraps at this many characters. It is never shortened, since names may differ anywhere."""
_LINE_HEIGHT, _ROW_PADDING, _BAR_SPACING, _HEADER_HEIGHT, _RANK_LABEL_WIDTH = 17, 8, 9, 100, 50
"""These lengths are in pixels, which is also about the unit of the vertical axis."""


def plot_critical_difference(ranks: RankComparison) -> Chart:
    """Plot Demšar's diagram: a line from each scenario to its mean rank, and a bar across each group of scenarios."""
    mean_ranks, groups = ranks.mean_ranks, [group for group in ranks.groups if len(group) > 1]
    group_numbers = [
        ", ".join(str(number) for number, group in enumerate(ranks.groups, 1) if name in group)
        for name in mean_ranks.index
    ]
    table = pd.DataFrame({"scenario": mean_ranks.index, "mean rank": mean_ranks.to_numpy(), "groups": group_numbers})
    wrapped_names = [textwrap.wrap(str(name), _LABEL_WIDTH) for name in mean_ranks.index]
    labels = ["<br>".join(map(escape_html, lines)) for lines in wrapped_names]
    bottom, row_centers = float(_BAR_SPACING * (len(groups) + 3)), []
    for lines in wrapped_names:
        row_height = _LINE_HEIGHT * len(lines) + _ROW_PADDING
        row_centers.append(bottom + row_height / 2)
        bottom += row_height
    points = list(zip(mean_ranks, row_centers, strict=True))
    max_rank = max(2, len(mean_ranks), 1 + ranks.critical_difference)
    padding = 0.04 * (max_rank - 1)
    shapes = [
        {"type": "path", "path": f"M{1 - padding},{y}H{rank}V0", "line": {"color": GRAY, "width": 1}, "layer": "below"}
        for rank, y in points
    ]
    if len(mean_ranks):
        name = f"Critical difference ({ranks.critical_difference:.2f})"
        shapes.append(_make_bar(1, 1 + ranks.critical_difference, _BAR_SPACING, ORANGE, name))
    for index, group in enumerate(groups):
        start, stop = mean_ranks[group[0]], mean_ranks[group[-1]]
        if stop - start < padding / 2:  # The bar of tied scenarios would be invisible.
            start, stop = start - padding / 4, stop + padding / 4
        name = "No significant difference" if ranks.has_enough_datasets else "Too few datasets to tell"
        shapes.append(_make_bar(start, stop, _BAR_SPACING * (index + 2.5), BLUE, "" if index else name))
    trace = {
        "type": "scatter",
        "mode": "markers",
        "x": mean_ranks.tolist(),
        "y": row_centers,
        "marker": {"size": 9, "color": BLUE},
        "hovertext": labels,
        "hovertemplate": "%{hovertext}<br>Mean rank %{x:.2f}<extra></extra>",
        "showlegend": False,
    }
    rank_ticks = list(range(1, len(mean_ranks) + 1, 1 + len(mean_ranks) // 13))
    x_axis = make_axis("Mean rank (1 is best)", side="top", range=[1 - padding, max_rank + padding])
    x_axis |= {"tickvals": rank_ticks, "ticks": "outside", "showgrid": False, "showline": True, "linecolor": GRAY}
    y_axis = make_axis("", tickvals=row_centers, ticktext=labels, range=[bottom, 0], showgrid=False, fixedrange=True)
    height, y_axis["ticklabelstandoff"] = round(bottom) + _HEADER_HEIGHT, _RANK_LABEL_WIDTH
    # The mean ranks stand beside the names, since lines would cross them beside the markers.
    style = {"xref": "paper", "x": 0, "xanchor": "right", "xshift": -3, "showarrow": False}
    annotations = [style | {"y": y, "text": f"<b>{rank:.2f}</b>"} for rank, y in points]
    layout: PlotlySpec = {"shapes": shapes, "annotations": annotations, "showlegend": True}
    return make_chart("critical difference", table, [trace], x_axis, y_axis, height, str(labels), **layout)


def _make_bar(start: float, stop: float, y: float, color: str, legend_name: str) -> PlotlySpec:
    position = {"x0": start, "x1": stop, "y0": y, "y1": y}
    legend = {"name": legend_name, "showlegend": bool(legend_name)}
    return {"type": "line", "line": {"color": color, "width": 4}, **position, **legend}
