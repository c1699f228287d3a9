"""Test the Compare page."""

import pytest

from ids_core.exceptions import InputError
from ids_ui.state import create_scenario
from tests.helpers.app import (
    TINY_SETTINGS,
    click_button,
    get_detector_title,
    get_settings,
    open_shared_page,
    switch_page,
    wait_until_idle,
)
from tests.helpers.flows import make_flows
from tests.ui.pages.helpers import ALL_FEATURES_SETTINGS, find_widget, load_flows


@pytest.fixture(scope="module")
def shared_app():
    flows = load_flows(make_flows({"BENIGN": 1500, "DoS": 600, "Bot": 300}, class_separation=1.5))
    with open_shared_page("compare", flows, ALL_FEATURES_SETTINGS) as app:
        yield app


@pytest.fixture
def session(shared_app):
    """Reset the session to one saved scenario, "first", and current settings that differ from it."""
    session = shared_app.session_state["session"]
    session.workspace.scenarios = {}
    session.update_settings(**ALL_FEATURES_SETTINGS.to_dict())
    create_scenario(session, "first")
    session.update_settings(classifier="dt", depth=2)
    return session


@pytest.fixture
def app(shared_app, session):
    """Save the current settings as the scenario "second", and return the idle app."""
    create_scenario(session, "second")
    return wait_until_idle(shared_app)


def test_table_lists_current_settings_after_saved_scenarios(shared_app, session):
    table = wait_until_idle(shared_app).dataframe[0].value
    assert table[["pin", "depth"]].to_numpy().tolist() == [["first", "0"], ["Current settings", "2"]]


def test_create_scenario_rejects_duplicate_name(session):
    with pytest.raises(InputError, match="already"):
        create_scenario(session, " first ")


def test_rename_requires_unique_name(app, session):
    app.text_input[1].set_value("first")
    assert "already" in wait_until_idle(app).error[0].value
    assert list(session.workspace.scenarios) == ["first", "second"]
    app.text_input[1].set_value("shallow")
    assert not wait_until_idle(app).error
    assert list(session.workspace.scenarios) == ["first", "shallow"]


def test_scenario_removal_can_be_undone(app):
    assert list(click_button(app, "Remove").dataframe[0].value["pin"]) == ["second"]
    assert list(click_button(app, "Undo").dataframe[0].value["pin"]) == ["first", "second"]


def test_applying_scenario_can_be_undone(app):
    assert get_detector_title(click_button(app, "Make current")) == "Random forest on 4 features"
    assert get_settings(click_button(app, "Undo")).depth == 2


@pytest.fixture(scope="module")
def shared_preset_app():
    with open_shared_page("compare", settings=TINY_SETTINGS.but(classifier="dt")) as app:
        yield app


@pytest.fixture
def preset_app(shared_preset_app):
    """Select the preset that compares the resamplers, and return the idle app."""
    find_widget(switch_page(shared_preset_app, "compare").radio, "Compare").set_value("resamplers")
    return wait_until_idle(shared_preset_app)


def test_preset_starts_from_current_detector(preset_app):
    table = preset_app.dataframe[0].value
    assert (table["pin"][0], len(table), table["features used"].nunique()) == ("Borderline-SMOTE 1", 8, 1)
    assert get_detector_title(preset_app) == f"Decision tree on {table['features used'][0]} features"


def test_saving_preset_keeps_its_results(preset_app):
    table = preset_app.dataframe[0].value
    saved_table = click_button(preset_app, "Keep these as my pins").dataframe[0].value
    assert saved_table.drop(columns="seconds").equals(table.drop(columns="seconds"))


def test_preset_false_positives_match_mix_page(preset_app):
    expected = preset_app.dataframe[0].value["false alerts a day"][0]
    values = [metric.value for metric in switch_page(preset_app, "mix").metric if metric.label == "False alerts a day"]
    assert values[-1] == expected
