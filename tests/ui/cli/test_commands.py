"""Test the output of each command."""

import html
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest

from ids_core.metrics import METRICS
from tests.core.adaptation.helpers import TRAINING_FLOWS, make_local_flows
from tests.core.datasets.helpers import SYNTHETIC_DIRECTORY
from tests.helpers.cli import run_command, run_json_command
from tests.helpers.flows import make_flows

FAST_OPTIONS = ["--set", "trees=5", "--set", "rounds=5"]
TREE_OPTIONS = ["--thresholds", "all", "--classifiers", "dt"]


def test_inspect_json_describes_the_dataset(flow_files):
    payload = run_json_command("inspect", "flows.csv")
    assert (payload["rows_read"], payload["rows_usable"], payload["label_column"]) == (720, 720, "Label")
    assert payload["features"] == ["f0", "f1", "f2", "f3"]
    assert payload["classes"] == {"BENIGN": 400, "DoS": 200, "Bot": 120}


def test_study_json_has_documented_keys(flow_files):
    study = run_json_command(
        "study", "flows.csv", "--thresholds", "0.1,all", "--classifiers", "dt", "--test", "other.csv"
    )
    assert study["data"].items() <= run_json_command("inspect", "flows.csv").items()
    expected_counts = {"class": "Bot", "usable": 120, "train": 280, "test": 36, "synthetic": 196}
    assert study["balance"][2].items() >= expected_counts.items()
    trials = [(result["classifier"], result["threshold"], result["n_features"]) for result in study["results"]]
    assert trials == [("dt", 0.1, 4), ("dt", None, 4)]
    assert study["results"][0].keys() >= {"accuracy", "macro_recall", "recall", "fit_seconds", "predict_seconds"}
    assert all(0.5 < study["results"][0][name] <= 1 for name in METRICS.keys() - {"false_positive_rate"})
    assert study["ranking"][0]["igr"] >= study["ranking"][-1]["igr"]
    assert sum(row["flows"] for row in study["test"]["classes"]) == 720


@pytest.fixture(scope="module")
def paper_demo_output():
    return run_command(
        "study", "--protocol", "paper", "--classifiers", "dt", "--thresholds", "0.4", "--set", "floor=500"
    )


def test_study_marks_demo_as_simulated(paper_demo_output):
    assert paper_demo_output.startswith("Simulated data")


def test_study_prints_every_metric(paper_demo_output):
    assert all(spec.title in paper_demo_output for spec in METRICS.values())


def test_study_marks_paper_protocol_as_inflated(paper_demo_output):
    assert "Inflated" in paper_demo_output


def test_study_reports_unseen_classes_of_kddtest(real_data_directory):
    directory = real_data_directory / "nsl-kdd"
    train_path, test_path = directory / "KDDTrain+_20Percent.txt", directory / "KDDTest+.txt"
    payload = run_json_command("study", train_path, "--test", test_path, *TREE_OPTIONS)
    rows = {row["class"]: row for row in payload["test"]["classes"]}
    assert (rows["mscan"]["trained_on"], rows["mscan"]["recall"]) == (False, None)
    assert rows["neptune"]["recall"] > 0.9


def test_mix_json_scales_rates_to_daily_traffic(flow_files):
    traffic_options = ["--flows-per-day", "1000", "--attack-share", "0.5", "--detect", "0.9"]
    payload = run_json_command("mix", "flows.csv", *traffic_options, *FAST_OPTIONS)
    recommended = payload["recommended"]
    assert recommended in payload["candidates"]
    assert recommended["missed_per_day"] == pytest.approx(500 * (1 - recommended["detection"]))
    assert recommended["false_alerts_per_day"] == pytest.approx(500e-6 * recommended["false_alerts_per_million"])


@pytest.mark.parametrize("path", ["cicids2017/traffic-labelling.csv", "nsl-kdd/KDDTrain+_20Percent.txt", "unsw-nb15"])
def test_mix_reaches_detection_target_on_real_data(real_data_directory, path):
    payload = run_json_command("mix", real_data_directory / path, *TREE_OPTIONS, "--detect", "0.9", *FAST_OPTIONS)
    assert payload["recommended"]["detection"] > 0.85
    assert (payload["recommended"]["false_alerts_per_million"] is None) == path.startswith("cic")


@pytest.mark.parametrize("objective", ["", "--detect 0.99", "--budget 20000", "--set aim=naming"])
def test_mix_recommends_nothing_for_random_labels(objective, tmp_path):
    path = tmp_path / "random.csv"
    make_flows({"BENIGN": 1500, "DoS": 700, "Bot": 700}, class_separation=0).to_csv(path, index=False)
    payload = run_json_command("mix", path, "--thresholds", "all", "--set", "trees=10", *objective.split())
    assert (payload["recommended"], payload["meets_aim"]) == (None, False)
    assert "No detector is fit to use" in payload["sentence"]


def test_exported_detector_reproduces_score_verdicts(flow_files):
    assert "Use " in run_command("mix", "flows.csv", "--detect", "0.9", "--save", "a.flowgain", *FAST_OPTIONS)
    assert "720 verdicts" in run_command("score", "a.flowgain", "other.csv", "--out", "verdicts.csv")
    run_command("export", "a.flowgain", "--out", "detector.joblib")
    scored = pd.read_csv("verdicts.csv")
    assert scored["verdict"].tolist() == joblib.load("detector.joblib").verdicts(pd.read_csv("other.csv")).tolist()
    assert (scored["verdict"] != "BENIGN")[scored["Label"] != "BENIGN"].mean() == pytest.approx(0.9, abs=0.08)


@pytest.fixture(scope="module")
def local_projects(tmp_path_factory):
    """Save base.flowgain without local traffic and local.flowgain with it, then delete the local capture."""
    directory = tmp_path_factory.mktemp("local-traffic")
    with chdir(directory):
        TRAINING_FLOWS.to_csv("flows.csv", index=False)
        make_local_flows(3000).to_csv("monday.csv", index=False, sep=";")
        make_local_flows(3000, seed=1).to_csv("tuesday.csv", index=False)
        model_options = ["--set", "trees=3", "--set", "rounds=20", "--set", "floor=0"]
        run_command("mix", "flows.csv", *TREE_OPTIONS, *model_options, "--save", "base.flowgain")
        local_options = ["--own", "monday.csv", "--budget", "10000"]
        payload = run_json_command("mix", "base.flowgain", *local_options, "--save", "local.flowgain")
        Path("monday.csv").unlink()
    return SimpleNamespace(directory=directory, mix_payload=payload)


@pytest.fixture
def local_mix_payload(local_projects, monkeypatch):
    """Change to the directory of `local_projects`, and return the output of the command that saved local.flowgain."""
    monkeypatch.chdir(local_projects.directory)
    return local_projects.mix_payload


def test_score_suggests_own_option_on_domain_shift(local_mix_payload):
    payload = run_json_command("score", "base.flowgain", "tuesday.csv", "--out", "verdicts.csv")
    assert "flowgain mix base.flowgain --own" in payload["notes"][0]["text"]


def test_mix_keeps_flagged_local_flows_within_budget(local_mix_payload):
    counts = local_mix_payload["own"]["benign"]
    assert 0 < counts["alerts"] + counts["unfamiliar"] <= 0.01 * counts["flows"] == 7.5


def test_score_uses_local_traffic_stored_in_project(local_mix_payload):
    payload = run_json_command("score", "local.flowgain", "tuesday.csv", "--out", "verdicts.csv")
    assert payload["detector"] == local_mix_payload["recommended"]["name"]
    assert payload["verdicts"]["BENIGN"] > 0.98 * 3000


def test_mix_repeats_recommendation_of_project_with_local_traffic(local_mix_payload):
    assert run_json_command("mix", "local.flowgain")["recommended"] == local_mix_payload["recommended"]


def test_report_names_local_traffic_files(local_mix_payload):
    run_command("report", "local.flowgain", "--out", "report.html")
    assert "Your own traffic is 3,000 flows from monday.csv" in html.unescape(Path("report.html").read_text("utf-8"))


def test_study_save_does_not_select_on_test_rows(tmp_path):
    payloads = []
    for seed in range(8):
        frame = make_flows({"BENIGN": 100, "DoS": 100}, seed, class_separation=0, feature_count=6)
        frame.to_csv(tmp_path / "random.csv", index=False)
        options = ["--classifiers", "dt,knn", "--sizes", "1,2,3,4,5,6", "--set", "floor=0"]
        payloads.append(run_json_command("study", tmp_path / "random.csv", *options, "--save", tmp_path / "a.flowgain"))
    saved = np.mean([payload["detector"]["macro_recall"] for payload in payloads])
    highest = np.mean([max(result["macro_recall"] for result in payload["results"]) for payload in payloads])
    assert abs(saved - 0.5) < 0.05 < highest - 0.5


@pytest.mark.parametrize(("file_name", "expected"), [("aws-vpc.log", "AWS VPC"), ("scenario-column.csv", None)])
def test_inspect_names_the_exporter(file_name, expected):
    assert run_json_command("inspect", SYNTHETIC_DIRECTORY / file_name)["exporter"] == expected
