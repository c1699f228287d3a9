"""Test the Score page, and the `score` command on the same input."""

import json
import re

import pytest

from ids_core import api
from ids_ui.cli.main import main
from ids_ui.state import store_uploads
from tests.helpers.app import click_button, get_detector_title, get_page_text, wait_until_idle
from tests.helpers.flows import make_capture, make_flows, make_upload
from tests.helpers.records import convert_to_zeek, make_two_way_flows
from tests.ui.pages.helpers import ALL_FEATURES_SETTINGS

RETRAINED_TITLE = "Decision tree on 3 features"
TOP_SOURCE_ADDRESS = "192.0.2.1"


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """Write training flows, a project that is trained on them, and a capture without the feature `f1`."""
    directory = tmp_path_factory.mktemp("missing-feature")
    make_flows(class_separation=30).to_csv(directory / "flows.csv", index=False)
    make_capture().drop(columns="f1").to_csv(directory / "new.csv", index=False)
    options = ["--thresholds", "all", "--classifiers", "dt", "--save", str(directory / "a.flowgain")]
    assert main(["study", str(directory / "flows.csv"), *options]) == 0
    return directory


@pytest.fixture
def score_arguments(input_directory, monkeypatch):
    monkeypatch.chdir(input_directory)
    return ["score", "a.flowgain", "new.csv", "--out", "v.csv", "--json"]


def list_incident_sources(app):
    return re.findall(r"UTC\]\] (\S+)", get_page_text(app))


def test_score_command_suggests_retrain_for_missing_feature(score_arguments, capsys):
    assert main(score_arguments) == 2
    assert "--retrain" in capsys.readouterr().err


def test_score_command_retrains_without_missing_feature(score_arguments, capsys):
    assert main([*score_arguments, "--retrain"]) == 0
    output = json.loads(capsys.readouterr().out)
    assert (output["detector"], output["incidents"][0]["source"]) == (RETRAINED_TITLE, TOP_SOURCE_ADDRESS)


def test_score_page_retrains_without_missing_feature(launch_app, input_directory):
    app = launch_app("score", api.read_flows(input_directory / "flows.csv"), ALL_FEATURES_SETTINGS.but(classifier="dt"))
    capture = make_capture().drop(columns="f1").assign(**{"Src Port": lambda flows: 40_000 + flows.index})
    capture["Timestamp"] = "2024-01-13 12:50:00"  # One flow every 10 s would be a beacon, which outranks the alerts.
    store_uploads(app.session_state["session"], "score", [make_upload(capture)])
    click_button(wait_until_idle(app), "Train on the features that they have")
    assert get_detector_title(app) == RETRAINED_TITLE
    assert list_incident_sources(app)[0] == TOP_SOURCE_ADDRESS


def test_simulated_capture_ranks_attacker_incidents_first(launch_app):
    app = click_button(launch_app("score", settings=ALL_FEATURES_SETTINGS), "Try it on a simulated capture")
    assert "simulated" in app.subheader[0].value
    assert [source.rpartition(".")[0] for source in list_incident_sources(app)[:3]] == ["203.0.113"] * 3


def test_score_page_switches_to_common_features_for_other_exporter(launch_app):
    app = launch_app("score", settings=ALL_FEATURES_SETTINGS.but(classifier="dt", features=["Flow Duration"]))
    store_uploads(app.session_state["session"], "score", [make_upload(convert_to_zeek(make_two_way_flows(60)))])
    assert "a change of sensor, not of network" in get_page_text(wait_until_idle(app))
    click_button(app, "Train on the common features")
    assert get_detector_title(app) == "Decision tree on 7 features"
    app.toggle[0].set_value(True)
    assert "unfamiliar in 60 flows" in get_page_text(wait_until_idle(app))
