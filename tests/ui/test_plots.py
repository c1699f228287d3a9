"""Test the plots, the notebook charts and `assert_chart_matches_table`.

The `rendered_charts` fixture applies that assertion to every chart that a page draws.
"""

import inspect
import re
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ids_core import api
from ids_core.metrics import METRICS, MetricSpec, Scores
from ids_ui import charts, plots
from ids_ui.plots import base
from tests.helpers.flows import SMALL_SETTINGS, load_dataset, make_flows
from tests.helpers.plots import assert_chart_matches_table

CLASSIFIER_KEYS = ["two", "knn", "dt", "rf", "et", "gbt"]
CONFUSION = np.array([[9999, 1, 0], [1, 90, 362], [0, 1, 195]])
SCORES = Scores(("BENIGN", "Brute Force", "XSS"), CONFUSION, CONFUSION.sum(axis=1), np.array([True, False, False]))


@pytest.mark.parametrize(
    "corrupt_table",
    [
        lambda table: table.assign(**{"usable flows": table["usable flows"] + 1}),
        lambda table: table[1:],
        lambda table: pd.concat([table, table[:1].assign(**{"class": "new", "usable flows": 123456})]),
        lambda table: table.assign(**{"class": table["class"][::-1].to_numpy()}),
    ],
    ids=["changed values", "missing row", "extra row", "reversed labels"],
)
def test_mark_check_rejects_corrupted_table(small_dataset, corrupt_table):
    chart = plots.plot_class_sizes(small_dataset)
    corrupted_chart = replace(chart, table=corrupt_table(chart.table))
    with pytest.raises(AssertionError):
        assert_chart_matches_table(corrupted_chart)


@pytest.fixture
def curve_chart(small_study):
    """Return a correct macro recall curve, whose figure a test may modify."""
    chart = plots.plot_metric_curve(small_study.results, CLASSIFIER_KEYS, 78)
    assert_chart_matches_table(chart)
    return deepcopy(chart)


@pytest.mark.parametrize("wrong_column", ["seconds to fit", "accuracy", "recall: Bot"])
def test_mark_check_rejects_wrong_column_drawn_as_macro_recall(curve_chart, wrong_column):
    values = curve_chart.table.set_index("detector")[wrong_column]
    for trace in curve_chart.figure["data"]:
        trace["y"] = values[trace["customdata"]].tolist()
    with pytest.raises(AssertionError, match="no row has the mark"):
        assert_chart_matches_table(curve_chart)


def test_mark_check_rejects_wrong_axis_title(curve_chart):
    curve_chart.figure["layout"]["yaxis"]["title"]["text"] = "Accuracy"
    with pytest.raises(AssertionError, match="no row has the mark"):
        assert_chart_matches_table(curve_chart)


def test_mark_check_rejects_swapped_axes(curve_chart):
    for trace in curve_chart.figure["data"]:
        trace["x"], trace["y"] = trace["y"], trace["x"]
    with pytest.raises(AssertionError, match="no row has the mark"):
        assert_chart_matches_table(curve_chart)


def test_mark_check_rejects_swapped_classifier_lines(curve_chart):
    first_trace, second_trace, *_ = (trace for trace in curve_chart.figure["data"] if trace["x"])
    first_trace["name"], second_trace["name"] = second_trace["name"], first_trace["name"]
    with pytest.raises(AssertionError, match="no row has the mark"):
        assert_chart_matches_table(curve_chart)


def test_mark_check_rejects_missing_line(curve_chart):
    curve_chart.figure["data"] = [trace for trace in curve_chart.figure["data"] if trace["legendgroup"] != "dt"]
    with pytest.raises(AssertionError, match="leaves out"):
        assert_chart_matches_table(curve_chart)


def test_mark_check_rejects_swapped_bar_series(small_study):
    chart = plots.plot_trial_times(small_study.results)
    assert_chart_matches_table(chart)
    fit_trace, predict_trace = chart.figure["data"]
    fit_trace["x"], predict_trace["x"] = predict_trace["x"], fit_trace["x"]
    with pytest.raises(AssertionError, match="no row has the mark"):
        assert_chart_matches_table(chart)


def test_mark_check_rejects_swapped_rows_with_common_prefix():
    chart = plots.plot_class_sizes(load_dataset(make_flows({"DoS": 90, "DoS Hulk": 60})))
    assert_chart_matches_table(chart)
    chart.figure["data"][0]["x"].reverse()
    with pytest.raises(AssertionError, match="no row has the mark"):
        assert_chart_matches_table(chart)


def test_mark_check_rejects_transposed_heatmap():
    chart = plots.plot_confusion_matrix(SCORES)
    assert_chart_matches_table(chart)
    for trace in chart.figure["data"]:
        trace["z"] = list(zip(*trace["z"], strict=True))
    with pytest.raises(AssertionError, match="no row has the mark"):
        assert_chart_matches_table(chart)


def assert_bins_partition_flows(dataset, feature_index):
    """Assert that the distribution chart counts each flow once, in distinctly labeled bins, and return its table."""
    chart, values = plots.plot_feature_distribution(dataset, feature_index), dataset.x[:, feature_index]
    assert_chart_matches_table(chart)
    by_class = chart.table.groupby("class")
    assert by_class["flows"].sum().to_dict() == pd.Series(np.array(dataset.classes)[dataset.y]).value_counts().to_dict()
    np.testing.assert_allclose(by_class["share of class"].sum(), 1)
    labels = chart.figure["layout"]["xaxis"]["ticktext"]
    finite_labels = [label for label in labels if label not in ("blank", "infinite")]
    assert len(set(labels)) == len(labels)
    assert len(finite_labels) == min(12, len(np.unique(values[np.isfinite(values)])))
    return chart.table


@pytest.mark.parametrize("path", ["cicids2017/sample.parquet", "unsw-nb15"])
def test_feature_distribution_partitions_real_flows(real_data_directory, path):
    dataset = api.interpret(api.read_flows([real_data_directory / path]))
    for feature_index in range(len(dataset.feature_names)):
        assert_bins_partition_flows(dataset, feature_index)


@pytest.fixture(scope="module")
def skewed_dataset():
    """Return a dataset in which f0 is zero except for 11 nearly equal values, and f1 has non-finite values."""
    frame = make_flows({"BENIGN": 989, "Bot": 11})
    frame["f0"] = np.where(frame["Label"] == "Bot", 1e9 + (frame["Label"] == "Bot").cumsum() / 8, 0)
    frame.loc[frame.index[frame["Label"] == "BENIGN"][:2], "f1"] = [np.inf, np.nan]
    return load_dataset(frame, put_back=["f0"])


def test_feature_distribution_isolates_dominant_value(skewed_dataset):
    assert assert_bins_partition_flows(skewed_dataset, 0)["flows"].tolist() == [989] + [1] * 11


def test_feature_distribution_labels_close_values_distinctly(skewed_dataset):
    labels = assert_bins_partition_flows(skewed_dataset, 0)["values"].tolist()
    assert labels[:3] == ["0", "1,000,000,000.1", "1,000,000,000.2"]


def test_feature_distribution_bins_non_finite_values_separately(skewed_dataset):
    assert {"blank", "infinite"} < set(assert_bins_partition_flows(skewed_dataset, 1)["values"])


@pytest.fixture(scope="module")
def redundant_ranking():
    """Return a ranking in which f4 duplicates f0, f1 is excluded and f2 is constant."""
    frame = make_flows().assign(f2=1.0, f4=lambda frame: frame["f0"])
    settings = api.Settings(floor=0, without=["f1"])
    return api.rank(api.balance(load_dataset(frame), settings), settings)


def test_feature_ranking_labels_non_candidate_features(redundant_ranking):
    settings = api.Settings(threshold=None)
    table = plots.build_feature_table(redundant_ranking, settings)
    selected_trace, other_trace = plots.plot_feature_ranking(table, redundant_ranking, settings).figure["data"]
    labels = np.char.strip(np.char.add(selected_trace["text"], other_trace["text"]))
    expected = {"f0": "", "f1": "left out", "f2": "constant", "f3": "", "f4": "copy"}
    assert dict(zip(table["feature"], labels, strict=True)) == expected


def test_marginal_gains_omit_excluded_features(redundant_ranking):
    table = plots.build_feature_table(redundant_ranking, api.Settings(), marginal_gains=np.array([0.4, 0.3, 0.2, 0.1]))
    chart = plots.plot_marginal_gains(table, redundant_ranking)
    assert set(chart.table["feature"]) == {"f0", "f2", "f3", "f4"}
    assert chart.table[plots.MARGINAL_GAIN_COLUMN].tolist() == [0.4, 0.3, 0.2, 0.1]


@pytest.mark.parametrize("metric", METRICS)
def test_metric_curve_plots_requested_metric(small_study, metric):
    chart = plots.plot_metric_curve(small_study.results, CLASSIFIER_KEYS, 78, 5, metric)
    assert_chart_matches_table(chart)
    trace = chart.figure["data"][CLASSIFIER_KEYS.index("dt")]
    (scores,) = (result.trial.scores for result in small_study.results if result.trial.classifier == "dt")
    assert trace["y"] == [METRICS[metric].compute(scores)]
    is_percentage = metric not in ("mcc", "roc_auc", "average_precision")
    assert chart.figure["layout"]["yaxis"]["tickformat"].endswith("%") == is_percentage
    assert trace["hovertemplate"].endswith("%}") == is_percentage
    assert (METRICS[metric].title in chart.percent_columns) == is_percentage


@pytest.mark.parametrize(
    ("measure", "expected_title"),
    [
        ("macro recall", "Macro recall"),
        ("false alerts", "False positive rate"),
        ("detected", "Detection rate"),
        ("macro_f1", "Macro F1"),
        ("ROC AUC", "ROC AUC"),
    ],
)
def test_quality_curve_accepts_keys_titles_and_documented_measures(small_study, measure, expected_title):
    assert charts.quality_curve(small_study, measure=measure).layout.yaxis.title.text == expected_title


def test_registry_entry_reaches_curve_and_study_table(small_study, monkeypatch):
    monkeypatch.setitem(METRICS, "error_rate", MetricSpec("error rate", "", lambda scores: 1 - scores.accuracy, False))
    table = small_study.table()
    np.testing.assert_allclose(table["error_rate"], 1 - table["accuracy"])
    figure = charts.quality_curve(small_study, measure="error_rate")
    assert {value for trace in figure.data for value in trace.y} == set(table["error_rate"])


@pytest.mark.parametrize(("metric", "expected"), [("accuracy", (0.85, 1.012)), ("false_positive_rate", (-0.012, 0.15))])
def test_metric_curve_clips_only_the_poor_end(small_study, metric, expected):
    confusions = np.eye(3, dtype=int), np.eye(3, dtype=int)[[1, 2, 0]]
    results = [
        replace(result, trial=replace(result.trial, scores=replace(SCORES, confusion=confusion)))
        for result, confusion in zip(small_study.results[:2], confusions, strict=True)
    ]
    chart = plots.plot_metric_curve(results, CLASSIFIER_KEYS, 78, metric=metric)
    limits = chart.figure["layout"]["yaxis"]["autorangeoptions"]
    assert (limits["clipmin"], limits["clipmax"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "expected_labels"),
    [
        ("recall", [["99.99"], ["19.9"], ["99.5"]]),
        ("detected", [["99.99"], ["99.8"], ["100"]]),
        ("precision", [["99.99"], ["97.8"], ["35"]]),
        ("f1", [["99.99"], ["33"], ["51.8"]]),
    ],
)
def test_recall_heatmap_shows_requested_metric(small_study, metric, expected_labels):
    result = replace(small_study.best, trial=replace(small_study.best.trial, scores=SCORES))
    chart = plots.plot_recall_heatmap([result], SCORES.classes, metric)
    assert chart.figure["data"][0]["text"] == expected_labels
    assert_chart_matches_table(chart)


def compute_opacity(trace, value):
    stops, colors = zip(*trace["colorscale"], strict=True)
    alphas = [float(color.rstrip(")").split(",")[-1]) for color in colors]
    return np.interp((value - trace["zmin"]) / (trace["zmax"] - trace["zmin"]), stops, alphas)


@pytest.fixture
def misclassification_trace():
    traces = plots.plot_confusion_matrix(SCORES).figure["data"]
    return next(trace for trace in traces if trace["name"] == "Misnamed attack")


def test_confusion_matrix_leaves_cells_without_errors_blank(misclassification_trace):
    assert misclassification_trace["z"] == [[None] * 3, [None, None, 362], [None, 1, None]]


def test_confusion_matrix_shows_row_shares():
    chart = plots.plot_confusion_matrix(SCORES, shows_shares=True)
    assert_chart_matches_table(chart)
    trace = next(trace for trace in chart.figure["data"] if trace["name"] == "Misnamed attack")
    assert trace["text"] == [[""] * 3, ["", "", "79.9"], ["", "0.5", ""]]


def test_confusion_matrix_keeps_classes_of_largest_errors():
    confusion = 50 * np.eye(60, dtype=int)
    confusion[59, 7], confusion[3, 40], confusion[0, 1] = 9, 8, 1
    scores = Scores(tuple(map(str, range(60))), confusion, confusion.sum(axis=1), np.arange(60) == 0)
    chart = plots.plot_confusion_matrix(scores, max_class_count=4)
    assert_chart_matches_table(chart)
    assert chart.figure["layout"]["xaxis"]["ticktext"] == ["3", "7", "40", "59"]


def test_confusion_matrix_opacity_increases_with_error_count(misclassification_trace):
    low, medium, high = (compute_opacity(misclassification_trace, count) for count in (1, 30, 362))
    assert 0 < 3 * low < medium < high / 1.3


def test_feature_distribution_opacity_increases_with_class_fraction(small_dataset):
    trace = plots.plot_feature_distribution(small_dataset, 1).figure["data"][0]
    assert compute_opacity(trace, 0) < 0.1 < compute_opacity(trace, 0.5) < compute_opacity(trace, 1)


def compute_luminance(rgb):
    channels = np.array(rgb) / 255
    linear_channels = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear_channels @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("color", [base.BLUE, base.SKY_BLUE, base.RED, base.PINK, base.GRAY])
@pytest.mark.parametrize(
    ("background_rgb", "text_rgb"), [((255, 255, 255), (14, 17, 23)), ((28, 27, 25), (240, 240, 240))]
)
def test_to_rgba_keeps_wcag_text_contrast_at_full_intensity(color, background_rgb, text_rgb):
    *rgb, alpha = map(float, re.findall(r"[\d.]+", base.to_rgba(color, 1)))
    cell_rgb = alpha * np.array(rgb) + (1 - alpha) * np.array(background_rgb)
    darker, lighter = sorted([compute_luminance(cell_rgb), compute_luminance(text_rgb)])
    assert (lighter + 0.05) / (darker + 0.05) >= 4.5


@pytest.fixture(scope="module")
def chart_arguments(small_dataset, small_study):
    """Return the positional arguments for each function of `ids_ui.charts`, by function name."""
    split, ranking = small_study.split, small_study.ranking
    recommendation = api.recommend(split, small_study.results)
    comparison = api.compare_pins(small_dataset, {"a": SMALL_SETTINGS, "b": SMALL_SETTINGS.but(depth=3)}, seeds=2)
    search_study = api.run_study(small_dataset, SMALL_SETTINGS.but(ranker="search", sizes=[2, 4], classifiers=["dt"]))
    return {
        "class_sizes": [small_dataset],
        "distribution": [small_dataset, "flow duration"],
        "balance": [split],
        "ranking": [ranking],
        "additions": [split, ranking],
        "quality_curve": [small_study, search_study],
        "recall_heatmap": [small_study],
        "class_curve": [small_study, "Bot"],
        "times": [small_study],
        "confusion_matrix": [small_study.best.trial],
        "trade_off": [split, recommendation, "roc"],
        "missed_attacks": [split, recommendation],
        "pins": [comparison],
        "class_differences": [comparison],
    }


PUBLIC_CHART_NAMES = [
    name
    for name, function in inspect.getmembers(charts, inspect.isfunction)
    if function.__module__ == charts.__name__ and not name.startswith("_")
]


def test_charts_module_exposes_exactly_the_tested_functions(chart_arguments):
    assert set(PUBLIC_CHART_NAMES) == chart_arguments.keys()


@pytest.mark.parametrize("name", PUBLIC_CHART_NAMES)
def test_public_chart_matches_table(name, chart_arguments, monkeypatch):
    recorded_charts, to_figure = [], charts._to_figure
    monkeypatch.setattr(charts, "_to_figure", lambda chart: recorded_charts.append(chart) or to_figure(chart))
    getattr(charts, name)(*chart_arguments[name])
    (chart,) = recorded_charts
    assert_chart_matches_table(chart)


def test_class_sizes_plots_class_counts(small_dataset):
    bar_lengths = np.nansum([trace.x for trace in charts.class_sizes(small_dataset).data], axis=0)
    assert bar_lengths.tolist() == small_dataset.class_counts.tolist()


def test_quality_curve_includes_additional_study(chart_arguments):
    figure = charts.quality_curve(*chart_arguments["quality_curve"])
    assert [2, 4] in [list(trace.x) for trace in figure.data]


def test_scenario_rate_axes_are_clipped_to_unit_interval(chart_arguments):
    figure = charts.pins(*chart_arguments["pins"])
    options = [axis.autorangeoptions for axis in figure.select_xaxes() if "%" in axis.tickformat]
    assert {(option.clipmin, option.clipmax) for option in options} == {(0, 1)}


def test_recall_heatmap_rejects_unknown_verdict(small_study):
    message = "'verdict' must be one of named, recall, detected, precision, f1, but is 'missed'"
    with pytest.raises(api.InputError, match=message):
        charts.recall_heatmap(small_study, "missed")
