"""Plot trial metrics by feature count and by class, and the confusion matrix."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd

from ids_core.config import IGR_RANKER
from ids_core.diagnostics import (
    FALSE_NEGATIVE,
    FALSE_POSITIVE,
    MISCLASSIFIED_ATTACK,
    build_error_table,
)
from ids_core.estimators import CLASSIFIERS
from ids_core.evaluation import Result, find_knee
from ids_core.feature_selection import RANKERS
from ids_core.metrics import CLASS_METRICS, METRICS, ClassMetricSpec, MetricSpec, Scores, compute_metrics
from ids_core.utils import capitalize_first, format_percent
from ids_ui.plots.base import (
    CHART_MARGIN,
    CLASSIFIER_COLORS,
    GRAY,
    PINK,
    RED,
    SKY_BLUE,
    Chart,
    PlotlySpec,
    compute_chart_height,
    escape_html,
    make_axis,
    make_bar_trace,
    make_category_axis,
    make_chart,
    make_error_bars,
    make_heatmap_trace,
    make_row_axis,
    make_vertical_line,
    to_rgba,
)

METRIC_BY_MEASURE = {"detected": "detection_rate", "false alerts": "false_positive_rate"}
"""These documented values of `measure`, in links and in `charts.quality_curve`, are not keys of `METRICS`."""
_FIT_TIME_COLUMN, _PREDICT_TIME_COLUMN = "seconds to fit", "seconds to predict"
_LOG_TICKS = [1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000]
_METRIC_AXIS_SPAN = 0.15

_BINARY_RECALL = ClassMetricSpec(
    "detection rate",
    "The share of an attack's test flows that raise any alert, and of a benign class's that raise none.",
    lambda scores: np.where(scores.is_benign, 1 - scores.alert_rates, scores.alert_rates),
)
HEATMAP_METRICS = {"recall": CLASS_METRICS["recall"], "detected": _BINARY_RECALL} | CLASS_METRICS
_BINARY_RECALL_COLUMN = "detected, or passed if benign"
_HEATMAP_COLORSCALE = [
    [0, to_rgba(RED, 1)],
    [0.5, to_rgba(RED, 0.65)],
    [0.9, to_rgba(RED, 0.06)],
    [0.95, to_rgba(SKY_BLUE, 0.3)],
    [1, to_rgba(SKY_BLUE, 1)],
]

MAX_LABELED_CLASS_COUNT = 20
"""The cells of a confusion matrix with more classes are too narrow for their numbers."""
_CORRECT_PREDICTION = "named rightly"
_OUTCOME_COLORS = {
    _CORRECT_PREDICTION: GRAY,
    FALSE_NEGATIVE: RED,
    FALSE_POSITIVE: PINK,
    MISCLASSIFIED_ATTACK: SKY_BLUE,
}


def plot_metric_curve(
    results: Sequence[Result],
    classifiers: Sequence[str],
    max_feature_count: int,
    current_feature_count: int | None = None,
    metric: str = "macro_recall",
    height: int = 400,
) -> Chart:
    """Plot `metric` against the feature count, by classifier and ranker. Pass `deduplicate_curve_points` results."""
    table, rate_columns = _build_trial_table(results)
    spec = METRICS[metric]
    make_trace = partial(_make_classifier_trace, column=spec.title, is_percentage=spec.is_percentage)
    is_named = np.array([bool(result.selection.features) for result in results], bool)
    rankers = sorted(set(table["ranker"][~is_named]), key=lambda key: (key != IGR_RANKER, key)) or [IGR_RANKER]
    other_rankers = [ranker for ranker in rankers if ranker != IGR_RANKER]
    dash_styles = {IGR_RANKER: "solid"} | dict(zip(other_rankers, cycle(["dash", "dot"])))
    traces = []
    for classifier, ranker in product(classifiers, rankers):
        points = table[(table["classifier"] == classifier) & (table["ranker"] == ranker)]
        line = {"color": CLASSIFIER_COLORS[classifier], "dash": dash_styles[ranker]}
        style = {"line": line, "uid": classifier + ranker, "showlegend": ranker == rankers[0]}
        traces.append(make_trace(classifier, points) | style)
    # A subset that was selected by feature name is already the current one, so it has no `customdata` to click on.
    for classifier, points in table[is_named].groupby("classifier"):
        marker: PlotlySpec = {"symbol": "star", "size": 12, "color": CLASSIFIER_COLORS[classifier]}
        style = {"mode": "markers", "marker": marker, "customdata": None, "showlegend": False}
        traces.append(make_trace(classifier, points) | style | {"uid": f"{classifier}-named"})
    if knee := find_knee(results):
        classifier = knee.trial.classifier
        marker = {"symbol": "diamond-open", "size": 15, "line": {"width": 2}, "color": CLASSIFIER_COLORS[classifier]}
        style = {"mode": "markers", "marker": marker, "name": "Knee", "showlegend": False, "uid": "knee"}
        traces.append(make_trace(classifier, table.iloc[[results.index(knee)]]) | style)

    x_axis = make_axis("Features kept", range=[0, max_feature_count * 1.03 + 0.5])
    if other_rankers:  # Rankers differ in the first few features, which a logarithmic axis spreads out.
        x_range = [-0.05, np.log10(max_feature_count) + 0.05]
        x_axis = make_axis("Features kept (logarithmic)", type="log", tickvals=_LOG_TICKS, range=x_range)
        for ranker in rankers:
            legend_entry = {"type": "scatter", "mode": "lines", "x": [None], "y": [None], "uid": f"key-{ranker}"}
            line = {"color": GRAY, "dash": dash_styles[ranker]}
            title = RANKERS[ranker].title if ranker in RANKERS else ranker  # A user's method is its own title.
            traces.append(legend_entry | {"name": f"by {title}", "line": line})
    y_axis, shapes = _make_metric_axis(table, spec, current_feature_count), _make_count_marker(current_feature_count)
    name, view_key = f"{spec.title} against features", str(not other_rankers)
    return make_chart(
        name, table, traces, x_axis, y_axis, height, view_key, percent_columns=rate_columns, shapes=shapes
    )


def plot_trial_times(results: Sequence[Result]) -> Chart:
    """Plot the CPU seconds that each trial took to fit and to predict."""
    table, _ = _build_trial_table(results)
    table = table[["detector", "classifier", "features", _FIT_TIME_COLUMN, _PREDICT_TIME_COLUMN]]
    colors = [CLASSIFIER_COLORS[classifier] for classifier in table["classifier"]]
    traces = []
    for uid, name, column, pattern in (
        ("Fit", "Fitting", _FIT_TIME_COLUMN, ""),
        ("Pre", "Predicting the test flows", _PREDICT_TIME_COLUMN, "/"),
    ):
        options = {
            "uid": uid,
            "customdata": table["detector"].tolist(),
            "marker": {"color": colors, "pattern": {"shape": pattern}, "line": {"color": GRAY, "width": 0.5}},
            "texttemplate": "%{x:.2~r} s",
            "textposition": "outside",
            "cliponaxis": False,
            "hovertemplate": "%{hovertext}: %{x:.3f} s",
        }
        traces.append(make_bar_trace(name, table[column], colors, table["detector"], **options))
    x_axis, y_axis = make_axis("Processor seconds on one core", rangemode="tozero"), _make_trial_axis(results)
    name, height = "training and prediction times", max(300, compute_chart_height(len(table), 36))
    return make_chart(name, table, traces, x_axis, y_axis, height, str(len(table)), margin=CHART_MARGIN | {"r": 60})


def plot_recall_heatmap(
    results: Sequence[Result], classes: Sequence[str], metric: str = "recall", min_height: int = 0
) -> Chart:
    """Plot a heatmap of `metric` with a row per class and a column per classifier."""
    table = _build_class_table(results)
    x, y = np.divmod(np.arange(len(table)), len(classes))
    trace = _make_recall_trace(y, x, (len(classes), len(results)), table, metric, decimal_places=1)
    x_axis = make_category_axis(_format_heatmap_title(metric), (result.trial.classifier.upper() for result in results))
    y_axis, height = make_row_axis(classes), max(min_height, 18 * len(classes) + 60)
    name, view_key = f"{HEATMAP_METRICS[metric].title} by class", f"{len(results)} {classes}"
    return make_chart(
        name, table, [trace], x_axis, y_axis, height, view_key, percent_columns=_list_class_rate_columns()
    )


def plot_subset_heatmap(results: Sequence[Result], classes: Sequence[str], metric: str = "recall") -> Chart:
    """Plot a heatmap of `metric` with a row per trial and a column per class."""
    results = _deduplicate_results(results)
    table = _build_class_table(results)
    y, x = np.divmod(np.arange(len(table)), len(classes))
    trace = _make_recall_trace(y, x, (len(results), len(classes)), table, metric, decimal_places=0)
    x_axis = make_category_axis(_format_heatmap_title(metric), classes, tickangle=-60)
    y_axis, height = _make_trial_axis(results), 190 + 22 * len(results)
    name, view_key = f"{HEATMAP_METRICS[metric].title} by class in every group", f"{len(results)} {classes}"
    return make_chart(
        name, table, [trace], x_axis, y_axis, height, view_key, percent_columns=_list_class_rate_columns()
    )


def plot_class_recall(
    results: Sequence[Result], classifiers: Sequence[str], class_name: str, current_feature_count: int | None = None
) -> Chart:
    """Plot the recall of `class_name` against the feature count, with 95% confidence intervals."""
    table = _build_class_table(_deduplicate_results(results))
    table = table[table["class"] == class_name].sort_values(["classifier", "features"], ignore_index=True)
    traces = []
    for classifier in classifiers:
        points = table[table["classifier"] == classifier]
        error_bars = make_error_bars(points["recall"], points["recall low"], points["recall high"])
        error_bars |= {"thickness": 1, "color": CLASSIFIER_COLORS[classifier]}
        traces.append(_make_classifier_trace(classifier, points, "recall") | {"error_y": error_bars})
    x_axis = make_axis("Features kept", rangemode="tozero")
    y_axis = make_axis("Recall, with its 95% interval", tickformat=".2~%")
    name, shapes = f"recall of {class_name}", _make_count_marker(current_feature_count)
    return make_chart(
        name, table, traces, x_axis, y_axis, 300, percent_columns=_list_class_rate_columns(), shapes=shapes
    )


def plot_confusion_matrix(scores: Scores, *, shows_shares: bool = False, max_class_count: int | None = None) -> Chart:
    """Plot the confusion matrix, colored by error type. A cell's `customdata` is its row index in the full table.

    The cells show counts, or with `shows_shares` percentages of the true class. `max_class_count` keeps only the
    classes of the largest errors, by the same quantity.
    """
    table, column = _build_confusion_table(scores), "share of class" if shows_shares else "flows"
    errors = table[table["kind"] != _CORRECT_PREDICTION].sort_values(column, ascending=False, kind="stable")
    ranked_classes = list(dict.fromkeys([*errors[["class", "called"]].to_numpy().ravel(), *scores.classes]))
    classes = sorted(ranked_classes[:max_class_count], key=scores.classes.index)
    table = table[table["class"].isin(classes) & table["called"].isin(classes)]
    # The opacity is logarithmic over counts, or over shares from 0.1% to 100%.
    min_value, max_value = (0.001, 1) if shows_shares else (1, max([10, *errors["flows"]]))
    is_labeled = len(classes) <= MAX_LABELED_CLASS_COUNT
    traces = []
    for outcome, color in _OUTCOME_COLORS.items():
        cells = table[table["kind"] == outcome]
        if cells.empty:
            continue
        style = {"name": outcome.capitalize(), "showlegend": True, "showscale": False}
        style |= {"zmin": min_value, "zmax": max_value}
        constant_scale = [(0, to_rgba(color, 0.25)), (1, to_rgba(color, 0.25))]
        log_scale = _make_log_scale(color, max_value / min_value)
        style["colorscale"] = constant_scale if outcome == _CORRECT_PREDICTION else log_scale
        hover_texts = [
            escape_html(f"{count:,} of {true_class} ({format_percent(fraction)}) called {predicted_class}")
            for true_class, predicted_class, _, count, fraction in cells.itertuples(index=False)
        ]
        y, x = cells["class"].map(classes.index), cells["called"].map(classes.index)
        attributes = {"z": cells[column], "hovertext": hover_texts, "customdata": cells.index}
        if is_labeled:
            attributes["text"] = map(_format_cell_share if shows_shares else _format_cell_count, cells[column])
        traces.append(make_heatmap_trace(y, x, (len(classes), len(classes)), style, **attributes))
    font, row_height = ({}, 24) if is_labeled else ({"tickfont": {"size": 10}}, 13)
    x_options = {"range": [-0.5, len(classes) - 0.5], "side": "top", "tickangle": 45 if is_labeled else -90}
    grid = {"showgrid": not is_labeled}  # Without it, a cell cannot be traced to its distant labels.
    x_axis = make_category_axis("Predicted class", classes, **x_options) | font | grid
    y_axis = make_row_axis(classes, "True class") | font | grid
    height = 110 + compute_chart_height(len(classes), row_height)
    name = "confusion matrix in shares" if shows_shares else "confusion matrix"
    return make_chart(name, table, traces, x_axis, y_axis, height, str(classes), percent_columns=["share of class"])


def _format_cell_count(count: int) -> str:
    return str(count) if count < 10_000 else f"{count / 1000:.0f}k"


def _format_cell_share(share: float) -> str:
    return format_percent(share, decimal_places=1).rstrip("%")


def _build_trial_table(results: Sequence[Result]) -> tuple[pd.DataFrame, list[str]]:
    """Return the paper's Table 5 with every metric, and the labels of its rate columns."""
    all_scores = [result.trial.scores for result in results]
    all_values = list(map(compute_metrics, all_scores))
    recall_columns = {
        f"recall: {class_name}": [scores.recall[class_index] for scores in all_scores]
        for class_index, class_name in enumerate(all_scores[0].classes if results else ())
    }
    columns = {
        "detector": [result.title for result in results],
        "classifier": [result.trial.classifier for result in results],
        "ranker": [result.curve_key[1] for result in results],
        "threshold": np.array([result.threshold for result in results], float),
        "features": [result.feature_count for result in results],
        **{spec.title: np.array([values[name] for values in all_values]) for name, spec in METRICS.items()},
        _FIT_TIME_COLUMN: [result.trial.fit_seconds for result in results],
        _PREDICT_TIME_COLUMN: [result.trial.predict_seconds for result in results],
    }
    percent_columns = [spec.title for spec in METRICS.values() if spec.is_percentage]
    return pd.DataFrame(columns | recall_columns), [*percent_columns, *recall_columns]


def _get_heatmap_column(metric: str) -> str:
    return _BINARY_RECALL_COLUMN if metric == "detected" else CLASS_METRICS[metric].title


def _format_heatmap_title(metric: str) -> str:
    return f"{capitalize_first(_get_heatmap_column(metric))} (%)"


def _list_class_rate_columns() -> list[str]:
    return [*map(_get_heatmap_column, HEATMAP_METRICS), "recall low", "recall high"]


def _build_class_table(results: Sequence[Result]) -> pd.DataFrame:
    """Return the test metrics with one row per result and class."""
    records = []
    for result in results:
        trial_fields, scores = (result.title, result.trial.classifier, result.feature_count), result.trial.scores
        rates = [spec.compute(scores) for spec in HEATMAP_METRICS.values()]
        metrics = scores.support, *rates, *scores.recall_interval
        records += [(*trial_fields, *row) for row in zip(scores.classes, scores.is_benign, *metrics, strict=True)]
    columns = ["detector", "classifier", "features", "class", "benign", "test flows", *_list_class_rate_columns()]
    return pd.DataFrame(records, columns=columns)


def _build_confusion_table(scores: Scores) -> pd.DataFrame:
    """Return the rows of `build_error_table`, followed by the nonzero cells of the diagonal."""
    diagonal = pd.DataFrame({"class": scores.classes, "called": scores.classes, "kind": _CORRECT_PREDICTION})
    diagonal["flows"], diagonal["share of class"] = scores.confusion.diagonal(), scores.recall
    table = pd.concat([build_error_table(scores), diagonal[diagonal["flows"] > 0]], ignore_index=True)
    return table.astype({"flows": int, "share of class": float})


def _deduplicate_results(results: Sequence[Result]) -> list[Result]:
    """Return one result per detector, since several selections can resolve to the same features."""
    return list({result.title: result for result in results}.values())


def _make_classifier_trace(
    classifier: str, points: pd.DataFrame, column: str, *, is_percentage: bool = True
) -> PlotlySpec:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": CLASSIFIERS[classifier].title if classifier in CLASSIFIERS else classifier,
        "uid": classifier,
        "legendgroup": classifier,
        "x": points["features"].tolist(),
        "y": points[column].tolist(),
        "customdata": points["detector"].tolist(),
        "line": {"color": CLASSIFIER_COLORS[classifier]},
        "marker": {"size": 6},
        "hovertemplate": "%{x} features: " + ("%{y:.3~%}" if is_percentage else "%{y:.5~f}"),
    }


def _make_count_marker(feature_count: int | None) -> list[PlotlySpec]:
    return [make_vertical_line(feature_count, "In use") | {"showlegend": False}] if feature_count else []


def _make_trial_axis(results: Sequence[Result]) -> PlotlySpec:
    labels = [f"{result.trial.classifier.upper()}, {result.feature_count}" for result in results]
    return make_row_axis(labels, "Classifier, features")


def _make_metric_axis(table: pd.DataFrame, metric: MetricSpec, current_feature_count: int | None) -> PlotlySpec:
    """Return an axis that clips the poor scores of tiny subsets, which would flatten the curve, unless current."""
    values = table[metric.title].dropna()
    current_values = values[table["features"] == current_feature_count]
    limits: dict[str, float] = {}
    if not values.empty:
        sign = 1 if metric.is_higher_better else -1
        best = (sign * values).max()
        worst = min([best - _METRIC_AXIS_SPAN, *(sign * current_values - 0.02)])
        if (sign * values).min() < worst:  # Plotly would pad the best end in proportion to the clipped points.
            limits["clipmin"], limits["clipmax"] = sorted([sign * worst, sign * (best + 0.08 * (best - worst))])
        if not metric.is_higher_better:
            limits["include"] = 0
    tickformat = ".3~%" if metric.is_percentage else ".5~f"
    return make_axis(capitalize_first(metric.title), tickformat=tickformat, autorangeoptions=limits)


def _make_recall_trace(
    y: Iterable[int], x: Iterable[int], shape: tuple[int, int], table: pd.DataFrame, metric: str, decimal_places: int
) -> PlotlySpec:
    """Return a heatmap of `metric` with each row of a class `table` in the cell at `y` and `x`."""
    rates = table[_get_heatmap_column(metric)]
    labels = [
        "" if np.isnan(rate) else format_percent(rate, decimal_places=decimal_places).rstrip("%") for rate in rates
    ]
    hover_texts = map(_format_class_hover, table.to_dict("records"))
    style = {"zmin": 0, "zmax": 1, "colorscale": _HEATMAP_COLORSCALE, "showscale": False}
    attributes = {"z": rates, "text": labels, "hovertext": hover_texts, "customdata": table["detector"]}
    return make_heatmap_trace(y, x, shape, style, **attributes)


def _format_class_hover(record: dict[str, Any]) -> str:
    lines = [escape_html(record["class"]), record["detector"]]
    if record["test flows"]:
        recall, low, high = (format_percent(record[column]) for column in ("recall", "recall low", "recall high"))
        lines.append(f"recall {recall} (95% interval {low} to {high})")
    if not np.isnan(binary_recall := record[_BINARY_RECALL_COLUMN]):
        label = "false positive rate" if record["benign"] else "detection rate"
        lines.append(f"{label} {format_percent(1 - binary_recall if record['benign'] else binary_recall)}")
    for name, spec in CLASS_METRICS.items():
        if name != "recall" and not np.isnan(record[spec.title]):
            lines.append(f"{spec.title} {format_percent(record[spec.title])}")
    return "<br>".join(lines)


def _make_log_scale(color: str, ratio: float) -> list[tuple[float, str]]:
    """Return a color scale whose opacity grows with the logarithm of a value, up to `ratio` times the least."""
    levels = np.linspace(0, 1, 9)
    return [(float((ratio**level - 1) / (ratio - 1)), to_rgba(color, 0.15 + 0.85 * level)) for level in levels]
