"""Read the marks back from a Plotly figure, and compare them with the chart's table.

The expected columns follow from what a reader sees: the axis titles, the tick labels and the legend. The mappings here
are independent of the plotting code, so a new chart or axis title fails until it is added to them.
"""

import html
import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from plotly import graph_objects

from ids_core.estimators import CLASSIFIERS

# This maps each axis or color bar title to its column. A nested dict selects the column by the trace's legend name.
COLUMN_BY_TITLE = {
    "Accuracy": "accuracy",
    "Alerts that are real": "alerts that are real",
    "Average precision": "average precision",
    "Attacks detected": "detected",
    "Attacks misnamed a day": "misnamed a day",
    "Attacks missed a day": "missed a day",
    "Attacks' share of the traffic": "attack share",
    "Benign flows flagged": "benign flows flagged",
    "Bits": "bits",
    "Detected, or passed if benign (%)": "detected, or passed if benign",
    "Detection": "detection",
    "Detection rate": "detection rate",
    "False positive rate": "false positive rate",
    "F1 (%)": "F1",
    "False alerts a day": "false alerts a day",
    "Features kept": "features",
    "IGR": "igr",
    "IGR in the paper": "igr in the paper",
    "Information gain ratio (IGR)": {"Kept": "igr", "Not kept": "igr", "By chance": "igr by chance"},
    "MCC": "MCC",
    "Macro F1": "macro F1",
    "Macro precision": "macro precision",
    "Macro recall": "macro recall",
    "Macro recall (inflated)": "macro recall",
    "Macro recall added": "macro recall added",
    "Macro recall in the paper": "macro recall in the paper",
    "Macro recall reached": "macro recall reached",
    "Macro recall, with its 95% interval": "macro recall",
    "Mean rank (1 is best)": "mean rank",
    "Mutual information in bits": "mutual information in bits",
    "Points": "points of recall gained",
    "Processor seconds on one core": {"Fitting": "seconds to fit", "Predicting the test flows": "seconds to predict"},
    "Precision (%)": "precision",
    "ROC AUC": "ROC AUC",
    "Recall": {
        "Recall when split first": "recall when split first",
        "Recall when oversampled first (inflated)": "recall when oversampled first (inflated)",
    },
    "Recall (%)": "recall",
    "Recall, with its 95% interval": "recall",
    "Rows": {"Captured": "original", "After resampling": "resampled"},
    "Rows after balancing": {
        "Training, original": "training, original",
        "Training, synthetic": "training, synthetic",
        "Test, original": "test, original",
        "Test, synthetic": "test, synthetic",
    },
    "Rows in the paper": "rows in the paper",
    "Share of the class": "share of class",
    "Share of the forest's importance": "share of the forest's importance",
    "Share of the last alarm's splits": "share of the last alarm's splits",
    "Usable flows": "usable flows",
    "Weighted F1": "weighted F1",
    "Weighted precision": "weighted precision",
    "Weighted recall": "weighted recall",
}


class Encoding(NamedTuple):
    """An encoding maps a chart's table to its marks, where `COLUMN_BY_TITLE` does not determine the mapping.

    `x`, `y` and `z` are given for an axis of names, or one whose title names no column. Each is a column label, or a
    function from the table to each row's value. `legend` maps the table and a legend name to a row mask.
    """

    x: str | Callable | None = None
    y: str | Callable | None = None
    z: str | None = None
    legend: Callable = lambda table, name: True


def _format_trial_labels(table):
    return table["classifier"].str.upper() + ", " + table["features"].astype(str)


def _format_class_size_labels(table):
    return table["class"] + table["usable"].map(" ({:,})".format)


def _select_by_classifier(table, name):
    return name == "Knee" or table["classifier"].map(lambda key: CLASSIFIERS[key].title) == name


def _select_by_kind(table, name):
    return table["kind"].str.casefold() == name.casefold()


def _select_by_kept_flag(table, name):
    return name == "By chance" or table["kept"] == (name == "Kept")


def _select_by_point_category(table, name):
    category = name.rsplit(" (", 1)[0].lower()
    return table["point"].str.startswith("made by" if category == "new" else category)


# The first pattern that matches the whole of a chart's name applies.
ENCODINGS = {
    "class sizes": Encoding(y="class", legend=lambda table, name: table["benign"] == (name == "Benign")),
    "balanced classes": Encoding(y=_format_class_size_labels),
    "feature ranking|what each feature adds": Encoding(y="feature", legend=_select_by_kept_flag),
    ".* against features|recall of .*|paper table 5": Encoding(legend=_select_by_classifier),
    "training and prediction times": Encoding(y=_format_trial_labels),
    "(recall|detection rate|precision|F1) by class": Encoding(
        x=lambda table: table["classifier"].str.upper(), y="class"
    ),
    "(recall|detection rate|precision|F1) by class in every group": Encoding(x="class", y=_format_trial_labels),
    "recall by class against .*": Encoding(x="pin", y="class"),
    "confusion matrix": Encoding(x="called", y="class", z="flows", legend=_select_by_kind),
    "confusion matrix in shares": Encoding(x="called", y="class", z="share of class", legend=_select_by_kind),
    "later flows against random ones": Encoding(y="tested on"),
    "critical difference": Encoding(y="scenario"),
    "incident timeline": Encoding(x="start", y="kind", legend=lambda table, name: table["severity"] == name.lower()),
    "pins side by side": Encoding(y="pin"),
    "detection against false alerts|ROC|Precision and recall": Encoding(
        legend=lambda table, name: table["detector"] == name
    ),
    "attacks (missed|misnamed) a day": Encoding(y="attack"),
    "SMOTE beside Borderline-SMOTE": Encoding(x="feature 1", y="feature 2", legend=_select_by_point_category),
    "gain ratio of .*": Encoding(y="step", legend=_select_by_kind),
    "single features and sets": Encoding(y="feature added", legend=_select_by_kind),
    "another network": Encoding(y="what differs", legend=_select_by_kind),
    "the leak": Encoding(x="class"),
    "the base rate": Encoding(),
    "paper table 2": Encoding(x=lambda table: table["class"].str.removeprefix("Web Attack ")),
    "paper table 3": Encoding(x=lambda table: table["igr"].rank(method="first", ascending=False) - 1),
    "paper table 2 beside our run": Encoding(y="rows in our run"),
    "paper table 3 beside our run": Encoding(y="igr in our run"),
    "paper table 5 beside our run": Encoding(y="macro recall in our run"),
    ".* by class": Encoding(x="values", y="class"),
}


def _get_encoding(chart_name):
    matches = [encoding for pattern, encoding in ENCODINGS.items() if re.fullmatch(pattern, chart_name, re.DOTALL)]
    assert matches, f"{chart_name}: no pattern in ENCODINGS matches this name"
    return matches[0]


def _get_axis(layout, trace, channel):
    """Return the axis of `channel`. For `z` it is the color bar, or else the x axis, whose title names the values."""
    if channel == "z":
        return {"title": trace.get("colorbar", layout["xaxis"])["title"]}
    number = trace.get(f"{channel}axis", channel)[1:]
    return layout[f"{channel}axis{'' if number == '1' else number}"]


def _get_titled_column(axis, legend_name):
    title = axis["title"]["text"].removesuffix(" (logarithmic)")
    assert title in COLUMN_BY_TITLE, f"COLUMN_BY_TITLE lacks the title {title!r}"
    column = COLUMN_BY_TITLE[title]
    return column[legend_name] if isinstance(column, dict) else column


def _read_marks(trace):
    """Return the coordinates of each visible mark, as a dict from channel to value."""
    if trace["type"] == "heatmap":
        marks = [{"x": x, "y": y, "z": z} for y, row in enumerate(trace["z"]) for x, z in enumerate(row)]
    else:
        indices = range(len(trace.get("x", trace.get("y"))))
        marks = [{"x": x, "y": y} for x, y in zip(trace.get("x", indices), trace.get("y", indices), strict=True)]
    return [mark for mark in marks if None not in mark.values()]


def _is_tick_label(tick_text, name):
    """Return whether `tick_text` is `name`, possibly wrapped or shortened with an ellipsis."""
    parts = "".join(html.unescape(tick_text.replace("<br>", "")).split()).split("…")
    return re.fullmatch(".*".join(map(re.escape, parts)), "".join(name.split())) is not None


def _match_coordinate(axis, coordinate, values):
    """Return a mask of the `values` that belong at `coordinate` on `axis`."""
    if "none seen" in axis.get("ticktext", ()) and axis.get("type") == "log":
        return values == (0 if coordinate == axis["tickvals"][0] else coordinate)
    if "ticktext" in axis:
        tick_text = axis["ticktext"][axis["tickvals"].index(coordinate)]
        return np.isin(values, [name for name in set(values) if _is_tick_label(tick_text, name)])
    return values == coordinate


def assert_chart_matches_table(chart):
    """Assert that each mark is a row's values in the columns that its axes name, and that each such row is drawn."""
    figure, table, encoding = json.loads(chart.to_json()), chart.table, _get_encoding(chart.name)
    graph_objects.Figure(figure)
    drawn_by_columns = defaultdict(lambda: np.zeros(len(table), bool))
    for trace in figure["data"]:
        marks, legend_name = _read_marks(trace), trace.get("name")
        if not marks:
            continue
        axes = {channel: _get_axis(figure["layout"], trace, channel) for channel in marks[0]}
        columns = {
            channel: getattr(encoding, channel) or _get_titled_column(axis, legend_name)
            for channel, axis in axes.items()
        }
        values = {
            channel: np.asarray(column(table) if callable(column) else table[column])
            for channel, column in columns.items()
        }
        is_in_series = np.asarray(encoding.legend(table, legend_name))
        for mark in marks:
            masks = [_match_coordinate(axes[channel], mark[channel], values[channel]) for channel in mark]
            is_match = is_in_series & np.all(masks, axis=0)
            assert is_match.any(), f"{chart.name}: no row has the mark {mark} of {legend_name!r} in {columns}"
            drawn_by_columns[tuple(columns.values())] |= is_match
    has_missing_value = table.isna().any(axis=1).to_numpy()
    assert drawn_by_columns or has_missing_value.all(), f"{chart.name} leaves out every row"
    for columns, is_drawn in drawn_by_columns.items():
        is_drawable = table[[column for column in columns if not callable(column)]].notna().all(axis=1)
        assert is_drawn[is_drawable].all(), f"{chart.name} leaves out\n{table[is_drawable & ~is_drawn]}"
