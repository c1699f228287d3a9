"""Test that the Python API, the export and the dashboard use the fitted detector that a project stores."""

import joblib
import pandas as pd
import pytest

from ids_core import api
from ids_core.workflow import LocalExecutor, Workflow
from ids_ui.cli.main import main
from ids_ui.inputs import load_input
from ids_ui.state.workspace import Workspace
from tests.core.persistence.helpers import PROJECTS_DIRECTORY
from tests.core.persistence.test_detector_format import FOREST_PATH, INPUT_PATH, change_training, read_expected


def test_every_interface_uses_stored_detector(tmp_path, monkeypatch):
    change_training(monkeypatch)
    project, loaded = api.open_project(FOREST_PATH), load_input([FOREST_PATH])
    split, _ = api.current_detector(api.interpret(project.flows, project.settings), project.settings)
    workflow = Workflow(Workspace.from_input(loaded).create_graph(loaded.settings.but(rounds=7)), LocalExecutor())
    assert main(["export", str(FOREST_PATH), "--out", str(tmp_path / "a.joblib")]) == 0
    for detector in (
        api.load_detector(FOREST_PATH),
        api.build_detector(split, project.detector),
        api.FlowClassifier(workflow.run_task(workflow.plan_detector())),
        joblib.load(tmp_path / "a.joblib"),
    ):
        assert detector.verdicts(pd.read_csv(INPUT_PATH)).tolist() == read_expected("rf")["verdict"].tolist()


def test_save_project_stores_detector_of_older_project(tmp_path):
    old_path = PROJECTS_DIRECTORY / "zeek-v2.flowgain"
    with pytest.warns(UserWarning, match="saved with|stores no fitted detector") as records:
        api.load_detector(old_path)
    assert "stores no fitted detector" in str(records[-1].message)
    api.save_project(api.open_project(old_path), tmp_path / "a.flowgain")
    project = api.open_project(tmp_path / "a.flowgain")
    assert project.detector.stored
    assert project.notes == []
