"""Test the `compare` command."""

from types import SimpleNamespace

import pytest

from ids_core import api
from tests.helpers.browser import REPOSITORY_ROOT
from tests.helpers.cli import run_command, run_failing_command, run_json_command
from tests.helpers.flows import load_dataset, make_flows

FLOWS = make_flows({"BENIGN": 1500, "DoS": 600, "Bot": 300}, class_separation=1.5)


@pytest.fixture(scope="module")
def grid_run(tmp_path_factory):
    """Run a grid of two depths by two exclusion lists, with the input file after `--vary`, and save it."""
    directory = tmp_path_factory.mktemp("compare")
    flows_path, project_path = directory / "flows.csv", directory / "a.flowgain"
    FLOWS.to_csv(flows_path, index=False)
    grid = ["--vary", "depth=1,0", 'without=[],["f0","f1"]']
    payload = run_json_command(
        "compare", *grid, flows_path, "--classifiers", "dt", "--sizes", 2, "--save", project_path
    )
    return SimpleNamespace(rows=payload["rows"], flows_path=flows_path, project_path=project_path)


def test_compare_evaluates_every_combination(grid_run):
    expected = [{"depth": "1", "without": '["f0","f1"]'}, {"depth": "0", "without": "[]"}]
    assert [row["changed"] for row in grid_run.rows[1:3]] == expected


def test_compare_applies_single_value_lists_as_settings(grid_run):
    assert {(row["classifier"], row["n_features"]) for row in grid_run.rows} == {("dt", 2)}


def test_compare_metrics_match_python_api(grid_run):
    reference, _, row, _ = grid_run.rows
    _, expected = api.current_detector(load_dataset(FLOWS), api.Settings(classifier="dt", size=2))
    assert row["macro_recall"] == pytest.approx(expected.trial.scores.macro_recall)
    assert row["false_alerts_per_day"] == pytest.approx(row["false_alerts_per_million"] * 0.999)
    assert row["difference"]["macro_recall"]["value"] == pytest.approx(row["macro_recall"] - reference["macro_recall"])


def test_compare_saves_rows_as_scenarios(grid_run):
    reopened_rows = run_json_command("compare", grid_run.project_path)["rows"]
    expected = [(row["name"], row["detection"]) for row in grid_run.rows]
    assert [(row["name"], row["detection"]) for row in reopened_rows] == expected


def test_compare_prints_difference_from_reference(grid_run):
    output = run_command("compare", grid_run.flows_path, "--classifiers", "dt", "--sizes", "1,all", "--seeds", 2)
    assert "size=all, against size=1: It gains" in output


def test_compare_treats_version_1_mixes_as_scenarios():
    payload = run_json_command("compare", REPOSITORY_ROOT / "tests/data/projects/simulated-v1.flowgain")
    assert payload["rows"][0]["name"] == "web-heavy"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("flows.csv", "nothing to compare"),
        ("missing.csv --vary dept=1,2", "no setting dept"),
        ("missing.csv --vary depth=1,deep", "depth must be an integer"),
        ("flows.csv --vary without=[],[nope]", "must be JSON"),
        ('flows.csv --sizes 2 --vary without=[],["nope"]', "'without' cannot contain nope"),
        ("flows.csv --vary depth=1,2,3,4,5 leaf=1,2,3,4,5 k=1,2,3,4,5", "At most 100"),
        ("missing.csv --vary depth=1,2 --set depth=3", "'depth' is both set and varied"),
        ("missing.csv --vary depth=1,2 --pin-set rankers", "cannot be combined"),
        ("missing.csv --seed 1 --set seed=2", "'seed' is given as both 1 and 2"),
        ("flows.csv --sizes 1,2 --seeds 99", "from 1 to 20"),
        ("flows.csv --sizes 1,2 --reference x", "The rows are size=1, size=2"),
    ],
)
def test_compare_error_names_cause(flow_files, arguments, cause):
    assert cause in run_failing_command("compare", *arguments.split())
