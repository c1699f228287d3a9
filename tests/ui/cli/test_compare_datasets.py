"""Test the options of the `compare` command for datasets, folds, tuning and the output directory."""

from pathlib import Path

import pandas as pd
import pytest

from tests.helpers.cli import run_command, run_failing_command, run_json_command
from tests.helpers.flows import make_flows

SMALL_OPTIONS = ["--classifiers", "dt", "--sizes", "all", "--set", "floor=0"]
DATASET_OPTIONS = ["--dataset", "a=a.csv", "--dataset", "b=b.csv"]


@pytest.fixture(autouse=True)
def _enter_directory_with_flows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_flows({"BENIGN": 300, "DoS": 100}).to_csv("a.csv", index=False)
    flows = make_flows({"normal": 200, "probe": 80}, 1, feature_count=3)
    flows.to_csv("b.csv", index=False)
    flows.assign(Label=flows["Label"].map({"normal": "x", "probe": "y"})).rename(columns={"Label": "kind"}).to_csv(
        "unnamed.csv", index=False
    )


def test_json_and_runs_file_agree():
    options = ["--vary", "depth=1,0", "--folds", 3, "--metric", "mcc", "--out", "out"]
    payload = run_json_command("compare", *DATASET_OPTIONS, *SMALL_OPTIONS, *options)
    expected = pd.read_csv("out/runs.csv").groupby(["dataset", "scenario"])["mcc"].mean().to_dict()
    assert {(row["dataset"], row["name"]): row["mcc"] for row in payload["rows"]} == pytest.approx(expected)
    assert (payload["folds"], payload["metric"], payload["ranks"]["has_enough_datasets"]) == (3, "mcc", False)
    assert "selection-bias" in [note["code"] for note in payload["notes"]]


def test_setting_with_one_varied_value_has_column():
    run_command("compare", "a.csv", *SMALL_OPTIONS, "--vary", "resampler=smote", "--out", "out")
    assert pd.read_csv("out/runs.csv")[["dataset", "resampler"]].to_numpy().tolist() == [["a.csv", "smote"]]


def test_folds_need_no_second_scenario():
    assert "over 2 folds" in run_command("compare", "a.csv", *SMALL_OPTIONS, "--folds", 2)


def test_further_paths_join_the_dataset_before_them():
    make_flows({"BENIGN": 300, "Bot": 100}, 5).to_csv("c=d.csv", index=False)
    (row,) = run_json_command("compare", "--dataset", "a=a.csv", "c=d.csv", *SMALL_OPTIONS)["rows"]
    assert set(row["recall"]) == {"BENIGN", "DoS", "Bot"}


@pytest.mark.parametrize("names", [("u", "a"), ("a", "u")])
def test_dataset_setting_applies_to_that_dataset_alone(names):
    options = [f"--dataset={name}={'a' if name == 'a' else 'unnamed'}.csv" for name in names]
    options += ["--set", "u:label=kind", "--set", "u:benign=y", "--set", 'u:without=["f0","f1"]']
    rows = {row["dataset"]: row for row in run_json_command("compare", *options, *SMALL_OPTIONS)["rows"]}
    assert (rows["a"]["n_features"], rows["u"]["n_features"]) == (4, 1)
    assert rows["u"]["false_positive_rate"] == pytest.approx(1 - rows["u"]["recall"]["y"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--dataset a.csv", "takes NAME=PATH"),
        ("--dataset a=", "takes NAME=PATH"),
        ("--dataset a=a.csv --dataset b=missing.csv", "Dataset b: missing.csv"),
        ("--dataset a=a.csv --dataset b=unnamed.csv", "--set 'b:label=COLUMN'"),
        ("--dataset a=a.csv --dataset b=b.csv --benign BENIGN", "Dataset b:"),
        ("--dataset a=a.csv --set c:depth=3", "DATASET is one of a"),
        ('--dataset a=a.csv --dataset b=b.csv --set without=["f7"]', "f7, which fits none"),
        ("--dataset a=a.csv --set a:depth=3 --vary depth=1,2", "both set and varied"),
        ("a.csv --vary depth=1,2 --tune depth=3,4", "both varied and tuned"),
        ("a.csv --tune depth", "takes SETTING=A,B"),
        ("a.csv --tune cap=10,20", "not 'cap'"),
        ("a.csv --tune depth=3,x", "depth must be"),
        ("a.csv --folds 1", "--folds must be"),
        ("a.csv --folds 2 --metric f3", "--metric must be one of"),
        ("a.csv --out a.csv", "is inside the input"),
        ("a.csv --out b.csv", "cannot be used as the output directory"),
        (". --out results", "is inside the input"),
        ("a.csv --vary depth=1,2 --reference depth=3", "must be the name of a row"),
    ],
)
def test_compare_error_names_cause(arguments, cause):
    assert cause in run_failing_command("compare", *arguments.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.csv --vary threshold=0.1,0.2 --tune size=1,2", "'threshold' is both varied and tuned"),
        ("a.csv --vary size=1,2 --tune threshold=0.1,0.2", "'size' is both varied and tuned"),
        ("a.csv --pin-set classifiers --tune classifier=dt,nb", "'classifier' is both varied and tuned"),
        ("a.csv --vary threshold=0.99,1", "--sizes 10"),
        ("--dataset a=a.csv --dataset b=b.csv --set a:depth=3 --save p.flowgain", "'depth' for the dataset a"),
        ("--dataset a=a.csv --dataset b=b.csv --set b:depth=3 --save p.flowgain", "'depth' for the dataset b"),
    ],
)
def test_setting_that_would_be_lost_is_refused(arguments, cause):
    assert cause in run_failing_command("compare", *arguments.split())


def test_folds_note_ignored_test_fraction():
    payload = run_json_command("compare", "a.csv", *SMALL_OPTIONS, "--folds", 2, "--vary", "test_fraction=0.2,0.4")
    assert "ignored" in [note["code"] for note in payload["notes"]]


def test_saved_project_reopens_every_dataset():
    def list_figures(payload):
        return [(row["dataset"], row["name"], row["recall"], row["false_positive_rate"]) for row in payload["rows"]]

    options = ["--dataset", "a=a.csv", "--dataset", "u=unnamed.csv", "--set", "u:label=kind", "--set", "u:benign=y"]
    saved = run_json_command("compare", *options, *SMALL_OPTIONS, "--vary", "depth=1,0", "--save", "p.flowgain")
    assert "dataset-name" in [note["code"] for note in saved["notes"]]
    assert list_figures(run_json_command("compare", "--dataset", "a=p.flowgain", "--out", "out")) == list_figures(saved)
    assert {row["dataset"] for row in run_json_command("compare", "p.flowgain")["rows"]} == {"a.csv", "u"}


def test_feature_set_of_first_dataset_is_not_inherited():
    path = Path(__file__).parents[3] / "tests/data/synthetic/zeek-train-complete.log"
    options = ["--dataset", f"a={path}", "--dataset", f"b={path}", *SMALL_OPTIONS]
    _, expected_row = run_json_command("compare", *options)["rows"]
    common_row, row = run_json_command("compare", *options, "--set", "a:feature_set=common")["rows"]
    assert row["features"] == expected_row["features"] != common_row["features"]
