"""Plot the incidents of a log on a timeline."""

from collections.abc import Sequence

import pandas as pd

from ids_core.monitoring import KIND_TITLES, Incident, IncidentKind, Severity, convert_to_datetime, format_hosts
from ids_ui.plots.base import BLUE, GRAY, ORANGE, RED, Chart, escape_html, make_axis, make_chart, make_row_axis

_SEVERITY_STYLES = {
    Severity.CRITICAL: (RED, "diamond"),
    Severity.HIGH: (ORANGE, "square"),
    Severity.MEDIUM: (BLUE, "circle"),
    Severity.LOW: (GRAY, "circle-open"),
}
_COLUMNS = ["rank", "kind", "severity", "source", "destination", "start", "end", "seconds"]


def _format_time(seconds: float) -> str:
    return f"{convert_to_datetime(seconds):%Y-%m-%d %H:%M:%S}"


def plot_incident_timeline(incidents: Sequence[Incident], start: float, end: float) -> Chart:
    """Plot a row for each kind of incident, over the log's period from `start` to `end` (Unix seconds)."""
    rows = [
        (
            rank, KIND_TITLES[incident.kind], incident.severity.value,
            format_hosts(incident.sources, incident.source_count),
            format_hosts(incident.destinations, incident.destination_count),
            _format_time(incident.start), _format_time(incident.end), round(incident.end - incident.start),
        )
        for rank, incident in enumerate(incidents, 1)
    ]  # fmt: skip
    table = pd.DataFrame(rows, columns=_COLUMNS)
    kinds = [KIND_TITLES[kind] for kind in IncidentKind if KIND_TITLES[kind] in set(table["kind"])]
    traces = []
    for severity, (color, symbol) in reversed(_SEVERITY_STYLES.items()):  # The most severe incidents are drawn on top.
        if not len(group := table[table["severity"] == severity.value]):
            continue
        durations = {"array": (1000 * group["seconds"]).tolist(), "arrayminus": [0] * len(group)}
        hover_texts = [
            escape_html(f"{row.rank}. {row.source} to {row.destination}") + f"<br>{row.start} to {row.end}"
            for row in group.itertuples()
        ]
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": severity.value.capitalize(),
                "x": group["start"].tolist(),
                "y": [kinds.index(kind) for kind in group["kind"]],
                "marker": {"color": color, "symbol": symbol, "size": 10},
                "error_x": durations | {"color": color, "thickness": 4, "width": 0},
                "hovertext": hover_texts,
                "hoverinfo": "text",
            }
        )
    margin = max(60, (end - start) / 50)
    x_axis = make_axis("", type="date", range=[_format_time(start - margin), _format_time(end + margin)])
    legend = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "traceorder": "reversed"}
    height = 80 + 19 * len(kinds)
    return make_chart(
        "incident timeline", table, traces, x_axis, make_row_axis(kinds), height, f"{start} {end}",
        legend=legend, showlegend=True,
    )  # fmt: skip
