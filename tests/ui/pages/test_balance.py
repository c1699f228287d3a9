"""Test the Balance page."""

import pytest

from tests.helpers.app import edit_table, get_settings, open_shared_page, strip_markdown, switch_page
from tests.ui.pages.helpers import SINGLE_TRIAL_SETTINGS, load_five_class_flows

DOS_ROW, BOT_ROW = 1, 2


@pytest.fixture(scope="module")
def app_from_url():
    with open_shared_page("balance", protocol="paper", floor="200", seed="x") as app:
        yield app


def test_url_parameters_set_settings(app_from_url):
    assert get_settings(app_from_url).protocol == "paper"
    assert app_from_url.number_input("balance-floor").value == 200
    assert "Inflated" in app_from_url.warning[0].value


def test_invalid_url_parameter_is_reported(app_from_url):
    assert "seed must be an integer" in app_from_url.error[0].value


@pytest.fixture(scope="module")
def shared_app():
    with open_shared_page("balance", load_five_class_flows(), SINGLE_TRIAL_SETTINGS) as app:
        yield app


@pytest.fixture
def app(shared_app):
    shared_app.session_state["session"].update_settings(**SINGLE_TRIAL_SETTINGS.to_dict())
    return switch_page(shared_app, "balance")


def test_target_editor_stays_usable_when_split_fails(app):
    edit_table(app, "plan", {row_index: {"target": "0"} for row_index in range(4)})
    assert "Fewer than two classes" in app.error[0].value
    assert not edit_table(app, "plan", {0: {"target": None}}).error


def test_test_fraction_input_sets_the_setting_without_rounding_error(app):
    assert not app.number_input("balance-test_fraction").set_value(0.1 + 0.05).run().exception
    assert get_settings(app).test_fraction == 0.15


def test_target_editor_parses_thousands_separator(app):
    edit_table(app, "plan", {DOS_ROW: {"target": "2,700"}, BOT_ROW: {"target": "130"}})
    assert get_settings(app).targets == (("Bot", 130), ("DoS", 2700))


def test_target_editor_rejects_out_of_range_value(app):
    edit_table(app, "plan", {DOS_ROW: {"target": "2,700"}, BOT_ROW: {"target": "130"}})
    edit_table(app, "plan", {DOS_ROW: {"target": "250000"}})
    assert "from 0 to 100,000, not 250000" in strip_markdown(app.error[0].value)
    assert get_settings(app).targets == (("Bot", 130), ("DoS", 2700))
    assert not switch_page(app, "features").error
