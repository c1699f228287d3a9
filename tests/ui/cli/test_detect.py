import gzip
import io
import json
import os
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest

from ids_core import api
from ids_core.monitoring import IncidentKind
from ids_core.monitoring.simulation import SIMULATED_ATTACKERS, simulate_conn_log
from tests.helpers.browser import REPOSITORY_ROOT
from tests.helpers.cli import run_command, run_failing_command, run_json_command
from tests.helpers.flows import make_flows

SCANNER = SIMULATED_ATTACKERS[IncidentKind.PORT_SCAN]
MANUAL = (REPOSITORY_ROOT / "docs/alerts.md").read_text(encoding="utf-8")
DETECT = ("detect", "conn.log", "--baseline", "baseline.json", "--out", "alerts.jsonl")


@pytest.fixture(scope="module")
def log_contents():
    return {"conn.log": simulate_conn_log(), "quiet-day/conn.log": simulate_conn_log(with_attacks=False)}


@pytest.fixture(autouse=True)
def log_files(tmp_path, monkeypatch, log_contents):
    """Change to a directory that has conn.log, quiet-day/conn.log and the baseline of the quiet day."""
    monkeypatch.chdir(tmp_path)
    Path("quiet-day").mkdir()
    for name, content in log_contents.items():
        Path(name).write_bytes(content)
    run_command("baseline", "quiet-day", "--out", "baseline.json")


def read_alerts(path="alerts.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def read_log_frame(path):
    names = re.search(r"#fields\t(.*)", Path(path).read_text())[1].split("\t")
    return pd.read_csv(path, sep="\t", comment="#", names=names, na_values="-")


def test_detect_writes_one_alert_for_each_attack():
    stdout = run_command(*DETECT)
    alerts = read_alerts()
    attacks = [(alert["rule"]["id"], alert["source"]["ip"]) for alert in alerts]
    assert sorted(attacks) == sorted(SIMULATED_ATTACKERS.items())
    scores = [alert["event"]["risk_score"] for alert in alerts]
    assert scores == sorted(scores, reverse=True)
    assert re.search(rf"Port scan +{SCANNER}", stdout)


def test_detect_empties_output_for_quiet_log():
    Path("alerts.jsonl").write_text("old")
    assert run_json_command("detect", "quiet-day", *DETECT[2:])["incidents"] == read_alerts() == []


@pytest.mark.parametrize("has_header", [True, False])
def test_log_without_any_flow_gives_empty_output_and_note(log_contents, has_header):
    Path("conn.log").write_bytes(b"".join(re.findall(rb"(?m)^#.*\n", log_contents["conn.log"])) * has_header)
    Path("alerts.jsonl").write_text("old")
    result = run_json_command(*DETECT)
    assert (result["flows"], read_alerts()) == (0, [])
    assert "no-flows" in [note["code"] for note in result["notes"]]


def test_alerts_do_not_depend_on_row_order_or_file_split(log_contents):
    run_command(*DETECT)
    lines = log_contents["conn.log"].splitlines(keepends=True)
    header = [line for line in lines if line.startswith(b"#") and not line.startswith(b"#close")]
    rows = [line for line in lines if not line.startswith(b"#")]
    random.Random(0).shuffle(rows)
    for index in range(2):
        Path(f"{index}.log").write_bytes(b"".join(header + rows[index::2]))
    run_command("detect", "1.log", "0.log", "--baseline", "baseline.json", "--out", "shuffled.jsonl")
    assert read_alerts("shuffled.jsonl") == read_alerts()


def test_allowlist_removes_and_counts_only_its_incident():
    alerts = run_json_command(*DETECT)["incidents"]
    Path("allow.csv").write_text(f"source,reason\n{SCANNER},ours\n")
    (suppressed,) = run_json_command(*DETECT, "--allowlist", "allow.csv")["suppressed"]
    assert (suppressed["reason"], suppressed["incidents"]) == ("ours", 1)
    assert read_alerts() == [alert for alert in alerts if alert["source"]["ip"] != SCANNER]


@pytest.mark.parametrize("path", ["conn.log", "baseline.json", "allow.csv"])
def test_detect_does_not_overwrite_input(path):
    Path("allow.csv").write_text("source,reason\n")
    assert "among the inputs" in run_failing_command(*DETECT, "--allowlist", "allow.csv", "--out", path)


@pytest.mark.parametrize("option", ["--baseline", "--allowlist", "--project"])
@pytest.mark.parametrize("path", ["missing", "conn.log"])
def test_invalid_option_file_keeps_previous_alerts(option, path):
    Path("alerts.jsonl").write_text("old")
    assert path in run_failing_command(*DETECT, option, path)
    assert Path("alerts.jsonl").read_text() == "old"


def test_detector_of_other_exporter_is_refused_with_cure():
    make_flows().to_csv("flows.csv", index=False)
    run_command("study", "flows.csv", "--classifiers", "dt", "--sizes", "all", "--save", "x.flowgain")
    assert "feature_set=common" in run_failing_command(*DETECT, "--project", "x.flowgain")


def test_api_gives_same_alerts_for_dataframes():
    run_command(*DETECT)
    detection = api.detect_incidents(read_log_frame("conn.log"), api.fit_baseline(read_log_frame("quiet-day/conn.log")))
    assert detection.to_alerts() == read_alerts() == api.detect_incidents("conn.log", "baseline.json").to_alerts()


def test_detect_without_project_imports_no_training_code():
    modules = ["sklearn", "scipy", "lightgbm", "streamlit", "plotly", "ids_core.estimators", "ids_core.workflow"]
    code = f"import sys; from ids_ui.cli.main import main; main({list(DETECT)}); print(sys.modules.keys() & {modules})"
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)}
    process = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert process.stdout.endswith("alerts.jsonl.\nset()\n")


def test_commands_of_manual_run():
    flows = read_log_frame("conn.log").drop(columns="flowgain_simulated")
    Path("labelled").mkdir()
    labels = flows["id.orig_h"].eq(SCANNER).map({True: "PortScan", False: "BENIGN"})
    flows.assign(label=labels).to_csv("labelled/flows.csv", index=False)
    Path("allowlist.csv").write_text(re.search(r"```csv\n(.*?)```", MANUAL, re.DOTALL)[1])
    for command in re.findall(r"(?m)^flowgain (.*)", MANUAL):
        run_command(*shlex.split(command))
    names = {alert["event"]["id"]: alert["flowgain"].get("attack_name") for alert in read_alerts("named.jsonl")}
    assert [names[alert["event"]["id"]] for alert in read_alerts() if alert["source"]["ip"] == SCANNER] == ["PortScan"]
    assert len(read_alerts("remaining.jsonl")) == len(read_alerts()) - 2


def test_hourly_script_of_manual_processes_each_log_once(log_contents):
    Path("hourly.sh").write_text(re.search(r"```sh\n(#!.*?)```", MANUAL, re.DOTALL)[1])
    Path("allowlist.csv").write_text("source,reason\n")
    Path("logs/2024-03-05").mkdir(parents=True)
    Path("logs/2024-03-05/conn.09:00:00-10:00:00.log.gz").write_bytes(gzip.compress(log_contents["conn.log"], 1))
    Path("flowgain").write_text(f'#!/bin/sh\necho >> calls\nexec {shlex.quote(sys.executable)} -m ids_ui "$@"\n')
    Path("flowgain").chmod(0o755)
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT), "PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    subprocess.run("sh hourly.sh logs && sh hourly.sh logs", shell=True, env=environment, check=True)
    assert len(read_alerts("alerts/2024-03-05-conn.09:00:00-10:00:00.jsonl")) == len(SIMULATED_ATTACKERS)
    assert Path("calls").read_text() == "\n"


def test_demo_detector_is_applied_with_warning():
    options = ["--classifiers", "dt", "--sizes", "all", "--set", "feature_set=common", "--set", "cap=300"]
    run_command("study", *options, "--set", "floor=100", "--save", "demo.flowgain")
    read_log_frame("conn.log").drop(columns="flowgain_simulated").to_csv("real.csv", index=False)
    output = run_json_command("detect", "real.csv", "--project", "demo.flowgain", "--out", "alerts.jsonl")
    assert output["notes"][0]["code"] == "simulated-detector"
    assert {tag for alert in read_alerts() for tag in alert["tags"]} == {"simulated-detector"}
    notes = run_json_command("score", "demo.flowgain", "real.csv", "--out", "verdicts.csv")["notes"]
    assert "simulated-detector" in [note["code"] for note in notes]

    run_command("export", "demo.flowgain", "--out", "demo.joblib")
    detector, flows = joblib.load("demo.joblib"), pd.read_csv("real.csv")
    for apply_detector in (
        lambda: detector.predict(flows),
        lambda: api.score_files(detector, ["real.csv"], io.BytesIO()),
        lambda: api.detect_incidents(flows, detector=detector),
    ):
        with pytest.warns(UserWarning, match="trained on the simulated demo"):
            apply_detector()
