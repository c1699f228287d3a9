"""Test the incidents, the baseline and the allowlist of the Score page."""

import json
import re
from datetime import date
from functools import partial

import pytest

from ids_core.datasets import simulate_unlabeled_flows
from ids_core.exceptions import InputError
from ids_core.io import Upload
from ids_core.monitoring import SIMULATED_ATTACKERS, SIMULATED_COLUMN, IncidentKind, simulate_conn_log
from ids_ui import state
from ids_ui.cli.main import main
from ids_ui.inputs import LoadedInput
from ids_ui.scheduler import get_scheduler
from ids_ui.shell import ResultPendingError
from ids_ui.views import incident_inputs
from tests.helpers.app import click_button, get_page_text, strip_markdown, wait_for_text, wait_until_idle
from tests.helpers.flows import make_capture, make_flows, make_upload
from tests.ui.pages.helpers import SINGLE_TRIAL_SETTINGS, load_flows

SETTINGS = SINGLE_TRIAL_SETTINGS.but(classifier="dt")
SCANNER = SIMULATED_ATTACKERS[IncidentKind.PORT_SCAN]
LOG, QUIET_LOG = (
    Upload(name, simulate_conn_log(with_attacks).replace(SIMULATED_COLUMN.encode(), b"local_orig"))
    for name, with_attacks in (("conn.log", True), ("quiet.log", False))
)
ALLOWLIST = Upload("allow.csv", f"source,reason\n{SCANNER},**our** [scanner](x)\n".encode())


@pytest.fixture
def downloads(monkeypatch):
    """Return a dict that maps the file name of each rendered download to the function that builds it."""
    builders = {}
    monkeypatch.setattr("streamlit.download_button", lambda _, build, name, *__, **___: builders.update({name: build}))
    return builders


@pytest.fixture
def app(launch_app):
    return launch_app("score", settings=SETTINGS)


def upload_files(app, action, *files):
    """Pass the session and `files` to `action`, as an uploader does, and return the idle app."""
    action(app.session_state["session"], files=list(files))
    return wait_until_idle(app)


upload_baseline = partial(state.upload_baseline, clock="unknown")


def open_logs(app, *files):
    return upload_files(app, incident_inputs._store_logs, *files)


def list_incident_titles(app):
    return re.findall(r"\b\d+\. ([A-Z][\w :]+?) :\w+-badge", get_page_text(app))


def join_text(elements):
    return strip_markdown(" ".join(element.value for element in elements))


def test_simulated_log_lists_each_attack_and_names_downloads_simulated(app, downloads, rendered_charts):
    click_button(app, "Try it on a simulated log")
    assert sorted(list_incident_titles(app)) == ["Beacon", "Brute force", "Flood", "Host scan", "Port scan"]
    assert "Simulated log" in get_page_text(app)
    assert all("simulated" in name for name in downloads)
    alerts = list(map(json.loads, downloads["alerts-simulated.jsonl"]().splitlines()))
    assert {alert["rule"]["id"]: alert["source"]["ip"] for alert in alerts} == SIMULATED_ATTACKERS
    assert rendered_charts
    assert not app.error


def test_simulated_baseline_neither_replaces_uploaded_one_nor_applies_to_other_logs(app):
    upload_files(app, upload_baseline, QUIET_LOG)
    assert "the simulated day before" in join_text(click_button(app, "Try it on a simulated log").caption)
    assert "The baseline from quiet.log" in join_text(open_logs(app, LOG).caption)
    assert "hosts are compared with each other" in join_text(click_button(app, "remove-baseline").caption)
    assert "The baseline from quiet.log" in join_text(click_button(app, "Undo").caption)


def test_baseline_notes_name_attacks_in_its_own_logs(app):
    assert SCANNER in join_text(upload_files(app, upload_baseline, LOG).sidebar.caption)


def test_downloads_equal_command_line_output(app, downloads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    upload_files(app, upload_baseline, QUIET_LOG)
    upload_files(app, state.upload_allowlist, ALLOWLIST)
    open_logs(app, LOG)
    for upload in (LOG, QUIET_LOG, Upload("allowlist.csv", downloads["allowlist.csv"]())):
        (tmp_path / upload.name).write_bytes(upload.content)
    assert main(["baseline", "quiet.log", "--out", "baseline.json"]) == 0
    options = ["--baseline", "baseline.json", "--allowlist", "allowlist.csv", "--out", "alerts.jsonl"]
    assert main(["detect", "conn.log", *options]) == 0
    for name in ("baseline.json", "alerts.jsonl"):
        assert downloads[name]() == (tmp_path / name).read_bytes()
    assert len(downloads["alerts.jsonl"]().splitlines()) == 4


def test_incidents_appear_while_detector_is_pending(launch_app, monkeypatch):
    app = launch_app("score", load_flows(make_flows(class_separation=30)), SETTINGS)

    def suspend_training(workflow):
        raise ResultPendingError(workflow.graph.dataset)

    monkeypatch.setattr("ids_core.workflow.Workflow.plan_detector", suspend_training)
    state.store_uploads(app.session_state["session"], "score", [make_upload(make_capture())])
    wait_for_text(app, "flows of")
    assert "will join the list" in join_text(app.caption)


def test_allow_button_needs_reason_and_its_rule_can_be_removed(app):
    titles = list_incident_titles(open_logs(app, LOG))

    def submit_rule(reason):
        app.text_input[0].set_value(reason)
        app.date_input[0].set_value(date(2999, 1, 1))
        next(button for button in app.button if button.label == "Add the rule").click().run()

    submit_rule(" ")
    assert "no reason" in join_text(app.error)
    submit_rule("A load test")
    assert list_incident_titles(wait_until_idle(app)) == titles[1:]
    assert "until 2999-01-01" in get_page_text(app)
    assert "It suppresses 1 incident" in join_text(app.caption)
    assert list_incident_titles(click_button(app, "Remove")) == titles
    assert list_incident_titles(click_button(app, "Undo")) == titles[1:]


def test_uploaded_allowlist_adds_to_rules_and_keeps_reason_literal(app):
    upload_files(app, state.upload_allowlist, Upload("a.csv", b"port,reason\n123,NTP\n"))
    upload_files(app, state.upload_allowlist, ALLOWLIST, ALLOWLIST)
    rules = state.get_allowlist(app.session_state["session"]).rules
    assert [rule.reason for rule in rules] == ["NTP", "**our** [scanner](x)"]
    assert any(r"\*\*our\*\* \[scanner\]" in markdown.value for markdown in app.markdown)


def test_invalid_uploads_change_nothing(app):
    upload_files(open_logs(app, LOG), upload_baseline, QUIET_LOG)
    session = upload_files(app, state.upload_allowlist, ALLOWLIST).session_state["session"]
    text, baseline = get_page_text(app), session.workspace.baseline
    baseline_file = Upload("baseline.json", baseline.content)
    for action, files, message in [
        (upload_baseline, [Upload("cut.json", baseline.content[:200])], "damaged baseline"),
        (upload_baseline, [baseline_file, QUIET_LOG], "Upload it alone"),
        (state.upload_allowlist, [Upload("b.csv", b"port,reason\n1,a\nhttp,b\n")], "line 3"),
        (state.upload_allowlist, [Upload("empty.csv", b"")], "no rule"),
        (incident_inputs._store_logs, [ALLOWLIST], "none of its features"),
        (incident_inputs._store_logs, [baseline_file], "is a baseline"),
        (incident_inputs._store_logs, [Upload("empty.log", b"")], "empty.log"),
    ]:
        with pytest.raises(InputError, match=message):
            action(session, files=files)
    assert "Nothing was changed" in join_text(upload_files(app, upload_baseline, ALLOWLIST).error)
    assert (get_page_text(app), session.workspace.baseline) == (text, baseline)


def test_baseline_and_allowlist_are_measured_and_outlast_new_training_flows(app):
    store = get_scheduler().user_data
    size_before = store.size_bytes
    upload_files(app, upload_baseline, QUIET_LOG)
    session = upload_files(app, state.upload_allowlist, ALLOWLIST).session_state["session"]
    baseline, allowlist_file = session.workspace.baseline, session.workspace.allowlist_file
    assert store.size_bytes - size_before == len(baseline.content) + len(allowlist_file)
    state.replace_workspace(session, LoadedInput(load_flows(make_flows()), SETTINGS))
    assert (session.workspace.baseline, session.workspace.allowlist_file) == (baseline, allowlist_file)


def test_demo_detector_scores_real_flows_only_on_request_and_with_warning(app, downloads):
    open_logs(app, make_upload(simulate_unlabeled_flows()[:200]))
    assert not any(name.startswith("verdicts") for name in downloads)
    app.toggle[0].set_value(True)
    assert "trained on simulated flows" in join_text(wait_until_idle(app).warning[:1])
    assert "verdicts-demo-detector.csv" in downloads


def test_flows_without_addresses_get_verdicts_and_reason_for_no_other_incidents(launch_app):
    app = launch_app("score", load_flows(make_flows(class_separation=30)), SETTINGS)
    open_logs(app, make_upload(make_capture().drop(columns=["Src IP", "Dst IP", "Timestamp"])))
    assert "cannot be looked for" in join_text(app.info)
    assert "190 alerts" in get_page_text(app)
    assert set(app.dataframe[0].value["verdict"]) == {"DoS", "Bot"}
    assert not app.error
