"""Test the Explore page."""

import re

import pytest

from ids_core.api import current_detector, interpret
from ids_core.utils import format_percent
from tests.helpers.app import (
    TINY_SETTINGS,
    click_button,
    get_detector_title,
    get_page_text,
    open_shared_page,
    set_settings,
    switch_page,
    wait_for_text,
    wait_until_idle,
)
from tests.helpers.flows import make_flows
from tests.ui.pages.helpers import ALL_FEATURES_SETTINGS, find_widget, load_flows


@pytest.fixture(scope="module")
def shared_app():
    with open_shared_page("explore") as app:
        yield app


@pytest.fixture
def app(shared_app):
    shared_app.session_state["session"].update_settings(**TINY_SETTINGS.to_dict())
    return switch_page(shared_app, "explore")


def test_threshold_slider_updates_metrics(app):
    initial_metrics = [metric.value for metric in app.metric]
    find_widget(app.slider, "IGR threshold").set_value(0.55)
    assert [metric.value for metric in wait_until_idle(app).metric] != initial_metrics


def test_threshold_persists_across_pages(app):
    find_widget(app.slider, "IGR threshold").set_value(0.55)
    assert switch_page(wait_until_idle(app), "features").slider("features-threshold").value == 0.55
    assert app.query_params["threshold"] in ("0.55", ["0.55"])


def test_classifier_card_sets_detector(launch_app):
    app = launch_app("explore", threshold="all", **TINY_SETTINGS.serialize_overrides())
    assert get_detector_title(app) == "Random forest on 78 features"
    assert get_detector_title(click_button(app, "use-dt")) == "Decision tree on 78 features"


def test_classifier_card_clears_cutoff(app):
    assert "alerting" in get_detector_title(set_settings(app, TINY_SETTINGS.but(cutoff=0.3)))
    assert "alerting" not in get_detector_title(click_button(app, "use-knn"))


def test_url_of_missing_upload_does_not_fall_back_to_demo(launch_app):
    app = launch_app("explore", data="upload", **TINY_SETTINGS.serialize_overrides())
    assert not app.metric
    assert click_button(app, "Use the simulated demo instead").metric


def test_curve_table_includes_threshold_between_slider_values(launch_app, rendered_charts):
    launch_app("explore", settings=TINY_SETTINGS.but(thresholds=[0.465], classifiers=["dt"]))
    assert 0.465 in rendered_charts["macro recall against features"].table["threshold"].tolist()


def test_detector_with_fewer_features_is_compared_with_all_features(launch_app):
    flows, settings = load_flows(make_flows()), TINY_SETTINGS.but(size=2)
    _, result = current_detector(interpret(flows), settings)
    _, baseline = current_detector(interpret(flows), ALL_FEATURES_SETTINGS)
    recall, baseline_recall = result.trial.scores.macro_recall, baseline.trial.scores.macro_recall
    page_text = wait_for_text(launch_app("explore", flows, settings), "Compared with")
    assert recall != baseline_recall
    assert (
        f"Compared with Random forest on 4 features, the detector's macro recall is {format_percent(recall)} against "
        f"{format_percent(baseline_recall)} ({100 * (recall - baseline_recall):+.2f} points)."
    ) in page_text
    assert "being compared" not in page_text


def test_detector_with_all_features_is_not_compared(launch_app):
    page_text = get_page_text(launch_app("explore", load_flows(make_flows()), TINY_SETTINGS.but(threshold=0.01)))
    assert "Compared with" not in page_text
    assert "being compared" not in page_text


@pytest.mark.parametrize(
    ("measure", "title"),
    [("mcc", "MCC"), ("false alerts", "false positive rate"), ("detected", "detection rate"), ("?", "macro recall")],
)
def test_link_selects_curve_metric(launch_app, rendered_charts, measure, title):
    launch_app("explore", load_flows(make_flows()), measure=measure, heatmap="f1")
    assert {f"{title} against features", "F1 by class"} <= rendered_charts.keys()


def test_curve_metric_is_stored_in_url(app):
    find_widget(app.selectbox, "What the curve shows").set_value("roc_auc")
    assert wait_until_idle(app).query_params["measure"] in ("roc_auc", ["roc_auc"])
    assert any(re.search(r"best on the curve is [01]\.\d{4,}: ", caption.value) for caption in app.caption)


def test_confusion_toggle_shows_matrix_of_detector_at_its_cutoff(launch_app, rendered_charts):
    flows, settings = load_flows(make_flows()), ALL_FEATURES_SETTINGS.but(cutoff=0.01)
    _, result = current_detector(interpret(flows), settings)
    app = launch_app("explore", flows, settings)
    find_widget(app.toggle, "Confusion matrix").set_value(True)
    wait_until_idle(app)
    counts = rendered_charts["confusion matrix"].table["flows"]
    assert sorted(counts) == sorted(count for count in result.trial.scores.confusion.flat if count)
