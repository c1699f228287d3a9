"""Test the preset groups of scenarios."""

import pytest

from ids_core import api
from ids_core.workflow import LocalExecutor, TaskGraph, TaskInput, Workflow, build_preset_scenarios
from tests.helpers.flows import SMALL_SETTINGS


def test_shortcut_preset_restores_shortcuts_that_settings_exclude(small_dataset):
    settings = SMALL_SETTINGS.but(classifiers=["dt"], threshold=0.35)
    workflow = Workflow(TaskGraph(TaskInput.with_unique_key(small_dataset), settings), LocalExecutor())
    without_shortcuts = build_preset_scenarios(workflow, "shortcuts")["Without shortcuts"]
    scenarios = build_preset_scenarios(workflow.with_settings(without_shortcuts), "shortcuts")
    assert list(scenarios.items()) == [("Without shortcuts", without_shortcuts), ("With shortcuts", settings)]
    first, second = (row.first_run.features for row in api.compare_pins(small_dataset, scenarios).rows)
    assert len(first) == len(second)
    assert "Destination Port" in set(second) - set(first)


@pytest.mark.parametrize("other_names", [[], ["Flow Duration"]])
def test_shortcut_preset_compares_detector_with_named_features(small_dataset, other_names):
    settings = SMALL_SETTINGS.but(classifiers=["dt"], features=["Destination Port", *other_names])
    workflow = Workflow(TaskGraph(TaskInput.with_unique_key(small_dataset), settings), LocalExecutor())
    comparison = api.compare_pins(small_dataset, build_preset_scenarios(workflow, "shortcuts"))
    first, second = (set(row.first_run.features) for row in comparison.rows)
    assert (first - second, len(second)) == ({"Destination Port"}, 1)
