"""Test that format version 2 projects from release 0.2.0 open completely and reproduce their predictions.

The files contain only synthetic flows. Never regenerate them, their inputs or their expected predictions.
"""

import io
import json
import zipfile

import pandas as pd
import pytest

from ids_core import api
from ids_core.persistence import PROJECT_PRIVACY_NOTICE
from ids_core.persistence.migration import migrate_v2_suspects
from ids_ui.cli.main import main
from tests.core.adaptation.helpers import BUDGET_SETTINGS, TRAINING_FLOWS, make_local_flows
from tests.core.persistence.helpers import PROJECTS_DIRECTORY

MIGRATED_SUSPECTS = {"simulated-local-traffic": "out", "zeek": "auto", "renamed-classes": "auto"}
PROJECT_NAMES = ["simulated-local-traffic", "zeek", "renamed-classes"]
ADDED_SETTINGS = {"test_fraction": 0.3, "before_merge": [], "feature_set": "all", "candidate_ranker": "igr"}
"""These settings are newer than format version 2, and have these defaults."""
ADDED_FLOW_KEYS = {"exporter": None, "unknown_class": True}


def get_project_path(name):
    return PROJECTS_DIRECTORY / f"{name}-v2.flowgain"


def read_metadata(path):
    """Return the content of project.json without the library versions."""
    with zipfile.ZipFile(path) as archive:
        metadata = json.loads(archive.read("project.json"))
    del metadata["libraries"]
    return metadata


def read_tables(path):
    """Return each Parquet member of the project file as a DataFrame, by member name."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".parquet")]
        return {name: pd.read_parquet(io.BytesIO(archive.read(name))) for name in names}


@pytest.mark.parametrize("name", PROJECT_NAMES)
def test_stored_project_reproduces_released_predictions(name, tmp_path):
    (input_path,) = PROJECTS_DIRECTORY.glob(f"{name}-v2-input.*")
    output_path = tmp_path / "verdicts.csv"
    assert main(["score", str(get_project_path(name)), str(input_path), "--out", str(output_path)]) == 0
    expected = pd.read_csv(PROJECTS_DIRECTORY / f"{name}-v2-verdicts.csv")
    assert pd.read_csv(output_path)["verdict"].tolist() == expected["verdict"].tolist()


@pytest.mark.parametrize("name", PROJECT_NAMES)
def test_stored_project_restores_all_settings(name):
    expected = read_metadata(get_project_path(name))["settings"] | {"suspects": MIGRATED_SUSPECTS[name]}
    settings = api.open_project(get_project_path(name)).settings
    assert json.loads(json.dumps({key: getattr(settings, key) for key in expected})) == expected


@pytest.mark.parametrize(
    ("name", "expected_title", "expected_cutoff"),
    [
        ("simulated-local-traffic", "Random forest on 12 features, alerting above 0.45", 0.45000000298023224),
        ("zeek", "Decision tree on 6 features", None),
        ("renamed-classes", "KNN on 2 features, alerting above 0.4", 0.4),
    ],
)
def test_stored_project_restores_detector(name, expected_title, expected_cutoff):
    detector = api.open_project(get_project_path(name)).detector
    assert (detector.title, detector.cutoff) == (expected_title, expected_cutoff)


def test_stored_project_restores_scenarios():
    project = api.open_project(get_project_path("simulated-local-traffic"))
    assert project.pins == {
        "shallow tree": project.settings.but(classifier="dt", depth=3),
        "small budget": project.settings.but(aim="budget", budget=50),
    }


def test_stored_project_restores_local_traffic():
    project = api.open_project(get_project_path("simulated-local-traffic"))
    assert project.detector.own.rows["Destination Port"].to_pylist() == [8443] * 336


@pytest.mark.parametrize("name", PROJECT_NAMES)
def test_save_project_preserves_stored_metadata(name, tmp_path):
    saved_path = tmp_path / "saved.flowgain"
    api.save_project(api.open_project(get_project_path(name)), saved_path)
    expected = read_metadata(get_project_path(name)) | {"version": 3, "comparison": None, "test": None}
    expected["datasets"] = []
    expected["own_duplicates"] = expected["own"] is not None
    expected["notice"] = PROJECT_PRIVACY_NOTICE
    expected |= {key: expected[key] | ADDED_FLOW_KEYS for key in ("flows", "own") if expected[key]}
    for settings in (expected["settings"], expected["detector"]["settings"], *expected["pins"].values()):
        settings.update(ADDED_SETTINGS, suspects=MIGRATED_SUSPECTS[name])
    assert read_metadata(saved_path) == expected


@pytest.mark.parametrize("name", PROJECT_NAMES)
def test_save_project_preserves_stored_tables(name, tmp_path):
    saved_path = tmp_path / "saved.flowgain"
    api.save_project(api.open_project(get_project_path(name)), saved_path)
    saved_tables, expected_tables = read_tables(saved_path), read_tables(get_project_path(name))
    assert saved_tables.keys() == expected_tables.keys() >= {"flows.parquet", "sampling.parquet"}
    for member_name, expected in expected_tables.items():
        pd.testing.assert_frame_equal(saved_tables[member_name], expected, check_exact=True)


@pytest.mark.parametrize(("dos_shift", "expected"), [(-0.6, "out"), (0.6, "in")])
def test_migration_keeps_suspects_that_version_2_learned(dos_shift, expected):
    choice = api.Choice(BUDGET_SETTINGS, ("f0",), own=api.read_own(make_local_flows(100, 0, dos_shift)))
    assert migrate_v2_suspects(api.read_flows(TRAINING_FLOWS), choice) == expected


def test_stored_project_keeps_unknown_class_of_label_chosen_after_reading(tmp_path):
    api.save_project(api.open_project(get_project_path("unknown-class")), tmp_path / "saved.flowgain")
    project = api.open_project(tmp_path / "saved.flowgain")
    assert api.interpret(project.flows, project.settings).classes == ("normal", "scan", "unknown")
