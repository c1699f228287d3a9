"""Task keys change with exactly the settings that a stage reads."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from ids_core import api
from ids_core.config import FeatureSelection
from ids_core.workflow import LocalExecutor, TaskGraph, Workflow, compute_report_data
from tests.helpers.flows import MIXED_SETTINGS, make_flows, make_mixed_flows, make_upload
from tests.helpers.records import convert_to_zeek, make_labeled_flows

ALTERNATIVE_VALUES = {
    "test_fraction": 0.2,
    "label": "site",
    "benign": "DoS",
    "rename": {"XSS": "SQL"},
    "without_classes": ["SQL"],
    "leave_out": ["f3"],
    "feature_set": "common",
    "total": 100,
    "put_back": ["Timestamp"],
    "protocol": "paper",
    "hold_out": "random",
    "clock": "24h",
    "seed": 1,
    "cap": 500,
    "floor": 600,
    "targets": {"Rare": 50},
    "resampler": "smote",
    "m": 4,
    "k": 2,
    "binning": "mdl",
    "without": ["f2"],
    "threshold": 0.12,
    "features": ["f1", "f3"],
    "thresholds": [0.12],
    "classifiers": ["dt"],
    "classifier": "knn",
    "cutoff": 0.5,
    "neighbours": 1,
    "criterion": "entropy",
    "depth": 2,
    "leaf": 30,
    "trees": 2,
    "rounds": 2,
    "flows_per_day": 5000,
    "attack_share": 0.01,
    "weights": {"XSS": 1},
    "aim": "budget",
    "detect": 0.5,
    "budget": 90_000,
    "unfamiliar": 0.2,
    "without_hosts": ["192.0.2.1"],
    "ranker": "search",
    "size": 2,
    "sizes": [1, 3],
    "most_features": 2,
}


UNCOVERED_SETTINGS = ("suspects", "same_as", "candidate_ranker", "before_merge")
"""The first three need a large dataset, a second input or a saved project, and have own tests. None reads the last."""
PREREQUISITES = {
    "clock": {"hold_out": "later", "clock": "daytime"},
    "hold_out": {"hold_out": "later", "clock": "daytime"},
    "budget": {"aim": "budget"},
    "ranker": {"size": 4},
}
"""Some settings have an effect only in combination with others."""


@pytest.fixture(scope="module")
def flows():
    """Return flows on which every setting has an effect."""
    frame = make_mixed_flows(seed=0)
    times = pd.Timestamp("2020-01-01 09:00") + pd.to_timedelta(np.arange(len(frame)) * 16, "s")
    sites = np.random.default_rng(0).choice(["north", "south"], len(frame))
    return api.read_flows([make_upload(frame.assign(Timestamp=times.strftime("%Y-%m-%d %I:%M:%S"), site=sites))])


@pytest.fixture(scope="module")
def shared_executor():
    """Return an executor whose cache outlives a test, as the dashboard's does."""
    return LocalExecutor()


def compute_all_outputs(graph, executor):
    workflow, rows = Workflow(graph, executor), graph.source.rows
    report_data, detector = compute_report_data(workflow, {}), workflow.run_task(workflow.plan_detector())
    results = [report_data.result, *report_data.study.results]
    scenario_run = workflow.run_task(graph.plan_scenario_run(workflow.plan_current_trial()))
    return (
        [(result.title, result.features, result.trial.predictions.attack_probability.tolist()) for result in results],
        [candidate.summary() for candidate in report_data.recommendation.candidates],
        report_data.findings,
        report_data.feature_diagnostics.permutation_baseline.tolist(),
        (scenario_run.record.test_predictions, scenario_run.record.forecast),
        detector.classify_flows(detector.align_columns("", rows).transform(rows)).verdicts.tolist(),
    )


@pytest.mark.parametrize("name", [field.name for field in fields(api.Settings) if field.name not in UNCOVERED_SETTINGS])
def test_changing_any_setting_invalidates_cached_results(flows, shared_executor, name):
    settings = MIXED_SETTINGS.but(cutoff="aim", trees=3, rounds=3, thresholds=[None], floor=300)
    settings = settings.but(**PREREQUISITES.get(name, {}))
    local_flows = None
    if name == "feature_set":
        flows = api.read_flows(convert_to_zeek(make_labeled_flows(900)))
    if name == "without_hosts":
        hosts = {"Src IP": ["192.0.2.1", "192.0.2.2"] * 100}
        local_flows = api.read_own(make_flows({"BENIGN": 200}, 3, 1.2, 5).assign(**hosts))
    changed_graph = TaskGraph(flows, settings.but(**{name: ALTERNATIVE_VALUES[name]}), local_flows)
    original_outputs = compute_all_outputs(TaskGraph(flows, settings, local_flows), shared_executor)
    changed_outputs = compute_all_outputs(changed_graph, shared_executor)
    assert original_outputs != changed_outputs == compute_all_outputs(changed_graph, LocalExecutor())


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"trees": 2}, {"rf"}),
        ({"binning": "mdl"}, {"ranking"}),
        ({"threshold": 0.1, "cutoff": "aim", "flows_per_day": 5}, set()),
    ],
)
def test_task_key_ignores_unread_settings(flows, shared_executor, changes, expected):
    def get_task_keys(settings):
        graph = TaskGraph(flows, settings)
        knn, forest = Workflow(graph, shared_executor).plan_trials([FeatureSelection(threshold=None)], ["knn", "rf"])
        tasks = {"dataset": graph.dataset, "split": graph.split, "ranking": graph.ranking}
        return {name: task.key for name, task in (tasks | {"knn": knn.task, "rf": forest.task}).items()}

    original_keys, changed_keys = get_task_keys(MIXED_SETTINGS), get_task_keys(MIXED_SETTINGS.but(**changes))
    assert {name for name in original_keys if original_keys[name] != changed_keys[name]} == expected
