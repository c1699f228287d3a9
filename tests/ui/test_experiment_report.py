"""Test the HTML report of an experiment, and that its command gives the same figures again."""

import hashlib
import html
import re
from contextlib import chdir

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from ids_core.adaptation import load_local_flows
from ids_core.experiments import ComparisonConfig
from ids_core.io import Upload, load_flow_files, load_flow_frames
from ids_core.metrics import METRICS
from ids_core.settings import Settings
from ids_core.workflow import (
    ExperimentInput,
    LocalExecutor,
    TaskGraph,
    Workflow,
    adapt_scenarios,
    run_experiment,
    select_scenarios,
)
from ids_ui.report import ReproductionInfo, render_experiment_report
from tests.helpers.cli import run_command
from tests.helpers.flows import INJECTION_STRINGS, make_flows
from tests.helpers.reports import get_report_body, parse_checksums, parse_command, run_report_command

PATHS = ["first's.csv", "<i>second.csv.gz", "own.csv"]
SETTINGS = Settings(classifier="dt", threshold=None, floor=0)
GRID = {
    f"{criterion} {cap}": SETTINGS.but(criterion=criterion, leaf=3, cap=cap)
    for criterion in ("gini", "entropy")
    for cap in (100, 40)
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("experiment")
    for seed, path in enumerate(PATHS):
        classes = ["BENIGN"] if path == "own.csv" else ["BENIGN", "</script><i>", INJECTION_STRINGS[0]]
        frame = make_flows(dict.fromkeys(classes, 120), seed=seed)
        if path != "own.csv":  # Label noise makes the figures depend on every setting.
            frame.loc[::4, "Label"] = frame["Label"][::4].sample(frac=1, random_state=0).to_numpy()
        frame.to_csv(directory / path, index=False)
    return directory


@pytest.fixture(scope="module")
def body(directory):
    datasets = ["--dataset", f"<i>A={PATHS[0]}", "--dataset", f"B={PATHS[1]}"]
    options = ["--vary", "classifier=dt,nb", "--folds", 3, "--tune", "depth=1,4", "--set", "threshold=all"]
    with chdir(directory):
        run_command("compare", *datasets, *options, "--metric", "macro_f1", "--out", "first")
    return get_report_body((directory / "first/report.html").read_bytes())


def read_runs(path):
    return pd.read_csv(path / "runs.csv")[["seed", "fold", *METRICS]]


def create_workflow(directory, path, settings=SETTINGS, local_flows=None):
    flows = load_flow_files([Upload(path, (directory / path).read_bytes())])
    return Workflow(TaskGraph(flows, settings, local_flows), LocalExecutor())


def test_report_has_each_section_and_escapes_names(body):
    text = html.unescape(body)

    assert "<i>" not in body
    assert "12 runs: 2 scenarios on 2 datasets, with 3 folds" in text
    for expected in ["Differences in macro F1 on B", "Holm's p", "Tuned values on <i>A", "too few to tell", "Friedman"]:
        assert expected in text


def test_report_has_mean_and_standard_deviation_of_every_metric(body, directory):
    runs = pd.read_csv(directory / "first/runs.csv").query("dataset == 'B' and classifier == 'dt'")
    table = body.split("<h2>Results on B")[1].split("Every metric")[1].split("</table>")[0]

    for key, spec in METRICS.items():
        cell = re.search(rf"<td>{spec.title}(?: \(%\))?</td>\s*<td>(.*?) ± (.*?)</td>", table)
        expected = runs[key].agg(["mean", "std"]) * (100 if spec.is_percentage else 1)
        assert list(map(float, cell.groups())) == pytest.approx(expected.tolist(), abs=0.001)


def test_report_command_gives_the_same_runs_from_the_hashed_files(body, directory, tmp_path):
    for path, sha256 in parse_checksums(body).items():
        content = (directory / path).read_bytes()
        assert hashlib.sha256(content).hexdigest() == sha256
        (tmp_path / path).write_bytes(content)

    run_report_command(body, tmp_path)

    pd.testing.assert_frame_equal(read_runs(tmp_path / "first"), read_runs(directory / "first"))


@pytest.mark.parametrize("case", ["grid", "preset", "single"])
def test_equivalent_command_gives_the_same_runs(directory, case):
    local_flows = load_local_flows([directory / PATHS[2]]) if case == "single" else None
    workflow = create_workflow(directory, PATHS[0], SETTINGS.but(seed=5) if case != "grid" else SETTINGS, local_flows)
    config = {
        "grid": ComparisonConfig(fold_count=2, tuning=(("depth", (1, 4)),), metric="mcc", reference_name="gini 40"),
        "preset": ComparisonConfig(preset="protocols", seed_count=2),
        "single": ComparisonConfig(),
    }[case]
    scenarios = GRID if case == "grid" else select_scenarios(workflow, {}, config)
    inputs = [ExperimentInput("A", workflow, scenarios)]
    if case == "grid":
        other_workflow = create_workflow(directory, PATHS[1], SETTINGS.but(without_classes=["</script><i>"]))
        inputs.append(adapt_scenarios("-B=1", other_workflow, scenarios, SETTINGS))
    experiment = run_experiment(inputs, config)
    body = get_report_body(
        render_experiment_report(experiment, ReproductionInfo.from_experiment_inputs(inputs, config))
    )

    run_report_command(body, directory)

    expected = experiment.runs_table()[["seed", "fold", *METRICS]]
    pd.testing.assert_frame_equal(read_runs(directory / "results"), expected, check_dtype=False)
    assert case != "grid" or "criterion=gini, cap=40" in parse_command(body)


def test_equivalent_command_names_a_project_for_scenarios_that_are_no_grid(directory):
    scenarios = dict(list(GRID.items())[:3])
    inputs = [ExperimentInput(path[-6:], create_workflow(directory, path), scenarios) for path in PATHS[:2]]

    info = ReproductionInfo.from_experiment_inputs(inputs, ComparisonConfig())

    assert info.command == "flowgain compare project.flowgain --dataset 'csv.gz=<i>second.csv.gz' --out results"
    assert "save the project" in info.instruction


def test_equivalent_command_names_a_project_for_a_dataset_without_files(directory):
    flows = load_flow_frames([make_flows({"BENIGN": 40, "Bot": 40})])
    workflows = [create_workflow(directory, PATHS[0]), Workflow(TaskGraph(flows, SETTINGS), LocalExecutor())]
    inputs = [ExperimentInput(name, workflow, GRID) for name, workflow in zip("AB", workflows, strict=True)]

    assert (
        ReproductionInfo.from_experiment_inputs(inputs, ComparisonConfig()).command
        == "flowgain compare project.flowgain --out results"
    )


def test_custom_method_has_checksums_but_no_command(directory):
    scenarios = {"tree": SETTINGS, "own": SETTINGS.but(classifier=LogisticRegression())}
    inputs = [ExperimentInput("A", create_workflow(directory, PATHS[0]), scenarios)]

    info = ReproductionInfo.from_experiment_inputs(inputs, ComparisonConfig())

    assert (info.command, [path for path, _ in info.files]) == ("", PATHS[:1])
