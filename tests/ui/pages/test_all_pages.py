"""Test behavior that spans all pages."""

import random

import pytest

from ids_core.api import read_flows
from ids_core.workflow import SCENARIO_PRESETS
from ids_ui.lessons import LESSONS
from ids_ui.shell.navigation import PAGE_TITLES
from ids_ui.views import DIAGNOSTIC_VIEWS
from tests.helpers.app import (
    TINY_SETTINGS,
    click_button,
    edit_table,
    get_page_text,
    get_settings,
    set_column_role,
    switch_page,
    wait_until_idle,
)
from tests.helpers.flows import INJECTION_STRINGS, make_flows
from tests.ui.pages.helpers import (
    ALL_FEATURES_SETTINGS,
    SINGLE_TRIAL_SETTINGS,
    load_five_class_flows,
    load_flows,
    record_download_stems,
)


@pytest.mark.parametrize("page", PAGE_TITLES)
def test_page_renders_demo_data_on_cold_start(launch_app, rendered_charts, page):
    app = launch_app(page)
    assert not app.error
    assert "Simulated data" in get_page_text(app)
    assert rendered_charts or page in ("compare", "checks", "score")


def visit_all_pages(app):
    """Render every page, scenario preset, check and lesson, and return the error messages that they show."""
    errors = []
    preset_names = [name for name in SCENARIO_PRESETS if name != "resamplers"]  # test_compare.py covers that one.
    radios = {
        "checks": ("checks-check", DIAGNOSTIC_VIEWS),
        "learn": ("learn-lesson", LESSONS),
        "compare": ("compare-pin-set", preset_names),
    }
    app.session_state["session"].view_state["every-group"] = "on"
    for page in PAGE_TITLES:
        errors += switch_page(app, page).error
        key, options = radios.get(page, (None, ()))
        for option in options:
            app.radio(key).set_value(option)
            errors += wait_until_idle(app).error
            if page == "learn":
                errors += wait_until_idle(app.toggle(f"learn-{option}-answer").set_value(True).run()).error
    return [error.value for error in errors]


@pytest.mark.parametrize(
    "class_sizes",
    [
        {"0": 40, "1": 9},
        dict.fromkeys(INJECTION_STRINGS, 30),
        {"BENIGN": 99} | {f"attack {size}": size for size in range(1, 38)},
    ],
    ids=["two-classes", "markup-names-without-benign", "38-classes"],
)
def test_all_pages_render_edge_case_classes(launch_app, rendered_charts, class_sizes):
    app = launch_app("explore", load_flows(make_flows(class_sizes)), ALL_FEATURES_SETTINGS)
    assert visit_all_pages(app) == []
    assert not any("<b>x" in chart.to_json() for chart in rendered_charts.values())


@pytest.mark.parametrize(
    "path",
    [
        "more-layouts/argus.binetflow.gz",
        "cicids2017/traffic-labelling.csv",
        "cicids2017-corrected/per-class.zip",
        "cse-cic-ids2018/per-class.zip",
        "unsw-nb15",
        "nsl-kdd/KDDTrain+_20Percent.txt",
    ],
)
def test_all_pages_render_real_data(launch_app, rendered_charts, real_data_directory, path):
    assert visit_all_pages(launch_app("explore", read_flows([real_data_directory / path]))) == []
    assert len(rendered_charts) > 15


def test_download_names_mark_only_leaky_results_as_inflated(launch_app, monkeypatch):
    download_stems = record_download_stems(monkeypatch)
    app = launch_app("explore", settings=TINY_SETTINGS.but(protocol="paper", threshold=None))
    switch_page(app, "mix")
    click_button(switch_page(app, "score"), "Try it on a simulated capture")
    assert {"recall-by-class-simulated-inflated", "verdicts-simulated", "candidates-simulated"} < download_stems


CLASS_SETTINGS = {"benign", "targets", "weights", "before_merge"}


def apply_random_edit(app, rng):
    """Apply a random table edit, and return the names of the settings that it is allowed to change."""
    column = rng.choice(["name", "used", "benign", "role", "target", "weight"])
    if column == "role":
        role = rng.choice(["label", "feature", "left out"])
        set_column_role(app, rng.choice(["Label", "site", "f0", "f1", "Src IP"]), role)
        return {"put_back", "leave_out"} if role != "label" else {"label", *CLASS_SETTINGS}
    page, table_name, values, affected_settings = {
        "name": ("data", "classes", ["Web", "DoS", "BENIGN", "x", None], {"rename", *CLASS_SETTINGS}),
        "used": ("data", "classes", [True, False], {"without_classes"}),
        # A benign class has no attack weight, so its weight is saved until it is an attack again.
        "benign": ("data", "classes", [True, False], {"benign", "weights", "before_merge"}),
        "target": ("balance", "plan", ["0", "0", "200", "many", None], {"targets"}),
        "weight": ("mix", "weights", ["0", "5", "-1"], {"weights"}),
    }[column]
    if switch_page(app, page).button_group and page == "data":
        app.button_group[0].set_value("classes")
    row_count = len(next(table.value for table in wait_until_idle(app).dataframe if column in table.value))
    row_indices = rng.sample(range(row_count), min(row_count, 2))
    edit_table(app, table_name, {row_index: {column: rng.choice(values)} for row_index in row_indices})
    return affected_settings


@pytest.mark.parametrize("seed", range(3))
def test_random_table_edits_have_no_side_effects(launch_app, seed):
    rng = random.Random(seed)
    settings = SINGLE_TRIAL_SETTINGS.but(
        targets={"DoS": 200, "Bot": 0},
        weights={"DoS": 1, "Web XSS": 2, "Web SQL": 3},
        seed=9,
        depth=4,
        flows_per_day=77,
    )
    app = launch_app("data", load_five_class_flows(), settings)
    for _ in range(10):
        before = get_settings(app).to_dict()
        affected_settings = apply_random_edit(app, rng)
        after = get_settings(app).to_dict()
        assert {name for name in before if before[name] != after[name]} <= affected_settings
        for page in PAGE_TITLES:
            assert switch_page(app, page).title
        assert switch_page(app, "balance").dataframe
