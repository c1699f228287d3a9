"""Test that invalid content is rejected when a project is opened, and before one is saved."""

import copy
import io
import json
import math
import random
import re
from dataclasses import replace
from functools import reduce
from operator import getitem

import pytest

from ids_core import api
from ids_core.experiments import PRESET_NAMES, ComparisonConfig
from ids_core.persistence import ProjectDataset, write_project
from ids_core.workflow import SCENARIO_PRESETS, LocalExecutor, TaskGraph, Workflow
from tests.core.persistence.helpers import PROJECTS_DIRECTORY, make_project_upload, read_members
from tests.helpers.flows import make_flows, make_upload

SETTINGS = api.Settings(classifier="dt", size=2, cutoff=0.25, floor=0)
COMPARISON = ComparisonConfig(
    excluded_names=("b",),
    seed_count=3,
    fold_count=4,
    tuning=(("size", (1, "all")),),
    metric="mcc",
    reference_name="a",
    fix_feature_count=False,
)
DELETED = object()
MUTATIONS = [DELETED, None, True, -1, 0, 1, 7, 0.5, 10**30, math.nan, math.inf, "", "x", "\ud800", [], ["x"], [[]], {}]


@pytest.fixture(scope="module")
def project():
    flows = api.read_flows([make_upload(make_flows({"BENIGN": 60, "DoS": 40}))])
    choice = api.Choice(SETTINGS, ("f0", "f1"), 0.25)
    scenarios = {"a": SETTINGS, "b": SETTINGS.but(depth=1)}
    datasets = [
        ProjectDataset(
            name, api.read_flows([make_upload(make_flows({name: 30, "Bot": 20}))]), api.Settings(benign=name)
        )
        for name in ("quiet", "calm")
    ]
    return api.Project(flows, SETTINGS, choice, scenarios, comparison=COMPARISON, datasets=datasets)


@pytest.fixture(scope="module")
def contents_by_version(project):
    write_project(project, stream := io.BytesIO())
    return {
        1: read_members(PROJECTS_DIRECTORY / "zeek-unset-many-v1.flowgain"),
        2: read_members(PROJECTS_DIRECTORY / "renamed-classes-v2.flowgain"),
        3: read_members(stream),
    }


def open_mutated_project(contents, path, value):
    metadata, members = copy.deepcopy(contents[0]), contents[1]
    parent = reduce(getitem, path[:-1], metadata)
    if value is DELETED:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return api.open_project(make_project_upload(metadata, members))


def list_paths(value, prefix=()):
    """Return the path of every key, and of the first item of every list, in the JSON `value`."""
    items = value.items() if isinstance(value, dict) else enumerate(value[:1] if isinstance(value, list) else [])
    return [path for key, item in items for path in [(*prefix, key), *list_paths(item, (*prefix, key))]]


def check_mutation(contents, path, value):
    """Require an `InputError`, or else a project whose detector can be built and that can be saved and reopened."""
    try:
        project = open_mutated_project(contents, path, value)
        workflow = Workflow(TaskGraph(project.flows, project.effective_settings), LocalExecutor())
        workflow.run_task(workflow.graph.plan_detector(project.detector))
        write_project(project, stream := io.BytesIO())
    except api.InputError as error:
        str(error).encode()
        return
    assert api.open_project(make_upload(stream.getvalue(), "a.flowgain")).pins == project.pins


def test_project_round_trip_preserves_comparison(contents_by_version):
    expected = {"preset": None, "excluded": ["b"], "seeds": 3, "reference": "a", "hold": False}
    expected |= {"folds": 4, "tuning": {"size": ["1", "all"]}, "metric": "mcc"}
    assert contents_by_version[3][0]["comparison"] == expected
    assert api.open_project(make_project_upload(*contents_by_version[3])).comparison == COMPARISON


def test_project_round_trip_preserves_datasets(project, contents_by_version):
    reopened = api.open_project(make_project_upload(*contents_by_version[3]))
    assert [(dataset.name, dataset.flows.digest, dataset.settings) for dataset in reopened.datasets] == [
        (dataset.name, dataset.flows.digest, dataset.settings) for dataset in project.datasets
    ]


def test_write_project_rejects_repeated_dataset_name(project):
    with pytest.raises(api.InputError, match="datasets must be distinct and not blank, but one is 'quiet'"):
        write_project(replace(project, datasets=project.datasets * 2), io.BytesIO())


def test_stored_preset_names_match_presets():
    assert tuple(SCENARIO_PRESETS) == PRESET_NAMES


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("cutoff", [math.nan, math.inf, 7, -0.1, True, "0.5", "aim"])
def test_open_project_rejects_invalid_cutoff(contents_by_version, version, cutoff):
    with pytest.raises(
        api.InputError, match=re.escape(f"detector.cutoff must be a number from 0 to 1, not {cutoff!r}")
    ):
        open_mutated_project(contents_by_version[version], ["detector", "cutoff"], cutoff)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("version", 2.5, "version must be an integer from 1 to 1,000,000, not 2.5"),
        ("detector.cutoff", 0.75, "detector.cutoff is 0.75, but detector.settings.cutoff is 0.25"),
        ("detector.cutoff", None, "detector.cutoff is None, but detector.settings.cutoff is 0.25"),
        ("detector.features", "f0", "detector.features must be a list, not 'f0'"),
        ("detector.features", [], "detector.features must contain at least one feature"),
        ("detector.features", ["f0", "f0"], "detector.features contains 'f0' more than once"),
        ("detector.features", ["nope"], "detector.features contains 'nope' although the flows have no such feature"),
        ("detector.settings.size", 1, "detector.features has 2 items, but detector.settings.size is 1"),
        ("detector.settings.features", ["f0"], "contains 'f1' although detector.settings.features does not"),
        ("pins.a.depth", math.nan, "pins['a'].depth must be an integer from 0 to 200, not nan"),
        ("pins.a.dept", 1, "pins['a'] contains the unknown setting 'dept'"),
        ("pins", {" ": {}}, "A name in pins must have 1 to 10,000 characters: ' '"),
        ("pins", {str(index): {} for index in range(101)}, "pins must have at most 100 entries, not 101"),
        ("comparison.seeds", 21, "comparison.seeds must be an integer from 1 to 20, not 21"),
        ("comparison.folds", 1, "comparison.folds must be an integer from 2 to 20, not 1"),
        ("comparison.metric", "f2", "comparison.metric must be one of accuracy"),
        ("comparison.tuning", {"seed": ["1"]}, "comparison.tuning[0] must be one of"),
        ("comparison.tuning", {"depth": ["deep"]}, "comparison.tuning is invalid: depth must be an integer"),
        ("comparison.hold", "no", "comparison.hold must be true or false, not 'no'"),
        ("comparison.reference", "c", "comparison.reference must refer to pins of the project, not 'c'"),
        ("comparison.preset", "x", "comparison.preset must be one of classifiers"),
        ("flows.simulated", "false", "flows.simulated must be true or false, not 'false'"),
        ("flows.infinite", [0, 10**6], "flows.infinite is inconsistent with the stored flows"),
        ("flows.tallies", [[0, -1, "used", 60]], "flows.tallies[0][1] must be an integer from 0"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_open_project_error_names_key_and_value(contents_by_version, key, value, message):
    with pytest.raises(api.InputError, match=re.escape(message)):
        open_mutated_project(contents_by_version[3], key.split("."), value)


def test_open_project_rejects_repeated_scenario_name(contents_by_version):
    metadata, members = contents_by_version[3]
    with pytest.raises(api.InputError, match="repeats the key 'a'"):
        api.open_project(make_project_upload(json.dumps(metadata).replace('"b": {', '"a": {').encode(), members))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_mutated_project_works_or_raises_input_error(contents_by_version, version):
    contents = contents_by_version[version]
    cases = [(path, value) for path in list_paths(contents[0]) for value in MUTATIONS]
    for path, value in random.Random(0).sample(cases, 40):
        check_mutation(contents, path, value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"detector": api.Choice(SETTINGS, ("f0",), math.nan)}, "detector.cutoff must be a number"),
        ({"detector": api.Choice(SETTINGS.but(leave_out=["f0"]), ("f0",), 0.25)}, "detector.features contains 'f0'"),
        ({"pins": {"": SETTINGS}}, "A name in pins"),
        ({"comparison": ComparisonConfig(seed_count=0)}, "comparison.seeds"),
    ],
)
def test_save_project_rejects_project_that_would_not_reopen(project, changes, message, tmp_path):
    (path := tmp_path / "a.flowgain").write_bytes(b"old")
    with pytest.raises(api.InputError, match=f"cannot be saved. {message}"):
        api.save_project(replace(project, **changes), path)
    assert path.read_bytes() == b"old"


def test_cutoff_setting_without_benign_class_is_valid(project, tmp_path):
    settings = SETTINGS.but(benign=[])
    choice = Workflow(TaskGraph(project.flows, settings), LocalExecutor()).resolve_choice()
    api.save_project(api.Project(project.flows, settings, choice), tmp_path / "a.flowgain")
    assert api.open_project(tmp_path / "a.flowgain").detector.cutoff is None


def test_effective_settings_keep_what_the_detector_was_tuned_for(project):
    settings = SETTINGS.but(cutoff="aim", detect=0.7, unfamiliar=0.2)
    project = replace(project, detector=replace(project.detector, settings=settings))
    assert (project.effective_settings, project.has_training_mismatch) == (settings, True)
