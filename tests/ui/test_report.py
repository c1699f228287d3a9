"""Test the HTML report."""

import hashlib
import re
import shlex
from contextlib import chdir

import pytest
import sklearn

from ids_core.adaptation import load_local_flows
from ids_core.experiments import ComparisonConfig
from ids_core.io import Upload, load_flow_files
from ids_core.metrics import METRICS
from ids_core.settings import Settings
from ids_core.workflow import LocalExecutor, TaskGraph, Workflow, compute_report_data
from ids_ui.cli.main import main
from ids_ui.report import ReproductionInfo, render_report
from tests.helpers.cli import run_command
from tests.helpers.flows import INJECTION_STRINGS, make_flows
from tests.helpers.reports import get_report_body, parse_checksums, parse_command, run_report_command

INPUT_PATHS = ["lab days/a.csv", "lab days/b.csv.gz", "own $HOME's.csv", "<i>test & more.csv"]
FAST_OPTIONS = [
    "--classifiers",
    "dt",
    "--thresholds",
    "all",
    "--set",
    "threshold=all",
    "--set",
    "trees=3",
    "--set",
    "rounds=3",
]
FAST_SETTINGS = Settings(classifiers=["dt"], thresholds=[None], threshold=None, trees=3, rounds=3)


@pytest.fixture(scope="module")
def report_path(tmp_path_factory):
    """Return the path of a report on flows whose class names contain markup and whose file name contains a space."""
    directory = tmp_path_factory.mktemp("report")
    frame = make_flows(dict.fromkeys(["BENIGN", "</script><i>", *INJECTION_STRINGS], 60))
    frame.to_csv(directory / "odd name.csv", index=False)
    options = ["--seed", "4", "--out", "first.html", "--set", "trees=5", "--set", "rounds=5"]
    with chdir(directory):
        assert main(["report", "odd name.csv", *options]) == 0
    return directory / "first.html"


def read_report_body(path):
    return get_report_body(path.read_bytes())


def test_report_has_every_metric_of_detector_and_trials(report_path):
    body = read_report_body(report_path)
    for spec in METRICS.values():
        assert f"<td>{spec.title}</td>" in body
        assert f"<th>{spec.title}{' (%)' if spec.is_percentage else ''}</th>" in body


def test_report_escapes_markup_in_class_names(report_path):
    body = read_report_body(report_path)
    assert "<b>x" not in body
    assert "<i>" not in body


def test_report_command_line_reproduces_report(report_path):
    body = read_report_body(report_path)
    command = re.search("flowgain (report .*)</pre>", body)[1].replace("&#39;", "'")
    with chdir(report_path.parent):
        assert main(shlex.split(command)) == 0
    reproduced_body = read_report_body(report_path.with_name("report.html"))
    assert reproduced_body.split("Results by")[0] == body.split("Results by")[0]


def compute_checksums(directory, paths):
    return {path: hashlib.sha256((directory / path).read_bytes()).hexdigest() for path in paths}


def get_figures(body):
    """Return the sections that hold no times."""
    return body.split("Results by")[0]


@pytest.fixture
def input_directory(tmp_path):
    (tmp_path / "lab days").mkdir()
    for seed, path in enumerate(INPUT_PATHS):
        class_sizes = {"BENIGN": 120} if "own" in path else {"BENIGN": 60, "Bot": 60}
        make_flows(class_sizes, seed=seed).to_csv(tmp_path / path, index=False)
    return tmp_path


def test_report_has_checksums_and_command_for_directory_local_and_test_files(input_directory):
    arguments = ["report", "lab days", "--own", INPUT_PATHS[2], "--test", INPUT_PATHS[3], *FAST_OPTIONS]
    with chdir(input_directory):
        run_command(*arguments, "--out=first.html")
    body = read_report_body(input_directory / "first.html")

    run_report_command(body, input_directory)

    assert parse_command(body) == [*arguments, "--out=report.html"]
    assert parse_checksums(body) == compute_checksums(input_directory, INPUT_PATHS)
    assert f"scikit-learn {sklearn.__version__}" in body
    assert "<i>" not in body
    assert get_figures(read_report_body(input_directory / "report.html")) == get_figures(body)


def test_report_on_project_has_its_checksum(input_directory):
    with chdir(input_directory):
        run_command("study", "lab days", *FAST_OPTIONS, "--save", "lab.flowgain")
        run_command("report", "lab.flowgain", "--out", "report.html")

    checksums = parse_checksums(read_report_body(input_directory / "report.html"))

    assert checksums == compute_checksums(input_directory, ["lab.flowgain"])


def test_report_on_uploads_has_equivalent_command(input_directory):
    (input_directory / "-a.csv").write_bytes((input_directory / INPUT_PATHS[0]).read_bytes())
    paths = ["-a.csv", *INPUT_PATHS[2:]]
    upload, local_upload, test_upload = ([Upload(path, (input_directory / path).read_bytes())] for path in paths)
    graph = TaskGraph(load_flow_files(upload), FAST_SETTINGS.but(seed=3), load_local_flows(local_upload))
    config = ComparisonConfig(preset="protocols", seed_count=2, reference_name="paper")
    report = compute_report_data(Workflow(graph, LocalExecutor()), {}, config, load_flow_files(test_upload))
    body = get_report_body(render_report(report))

    run_report_command(body, input_directory)

    assert parse_checksums(body) == compute_checksums(input_directory, paths)
    reproduced_body = read_report_body(input_directory / "report.html")
    assert get_figures(reproduced_body).split("<h2>Pins")[0] == get_figures(body).split("<h2>Pins")[0]
    assert re.findall("<p><b>.*", reproduced_body) == re.findall("<p><b>.*", body)


def test_report_with_pins_has_command_on_project(input_directory):
    workflow = Workflow(TaskGraph(load_flow_files([input_directory / "lab days"]), FAST_SETTINGS), LocalExecutor())

    report = compute_report_data(workflow, {"shallow": FAST_SETTINGS.but(depth=1)})

    assert ReproductionInfo.from_report_data(report).command == "flowgain report project.flowgain --out report.html"
