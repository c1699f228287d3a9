"""Test that a project stores its fitted detector, and that an invalid one is refused.

The version 3 files in tests/data/projects/fitted-v3 hold simulated flows. Never regenerate them or their verdicts.
"""

import io
import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from ids_core import api, persistence
from ids_core.config import TreeParams
from ids_core.detection import training
from ids_core.estimators import CLASSIFIERS
from ids_core.estimators.registry import EstimatorSpec
from ids_core.evaluation import FittedModel
from ids_core.persistence import project as project_module
from ids_core.workflow import LocalExecutor, attach_detector, load_detector
from ids_ui.cli.main import main
from tests.core.persistence.helpers import PROJECTS_DIRECTORY, make_project_upload, read_members
from tests.helpers.browser import REPOSITORY_ROOT
from tests.helpers.flows import make_flows

DIRECTORY = PROJECTS_DIRECTORY / "fitted-v3"
INPUT_PATH, FOREST_PATH = DIRECTORY / "input.csv", DIRECTORY / "rf.flowgain"
STORED_CLASSIFIERS = ["knn", "dt", "rf", "et", "gbt", "two", "lr", "nb", "mlp"]
SETTINGS = api.Settings(trees=4, rounds=4, floor=150, cap=200, threshold=None, cutoff=0.4)


def make_irregular_flows(seed, class_sizes=None):
    """Return flows with a categorical feature, and with blank and infinite values."""
    flows = make_flows(class_sizes or {"BENIGN": 240, "DoS": 130, "Bot": 110}, seed, 1.0, 3).round(2)
    flows.loc[::11, "f1"], flows.loc[::13, "f2"] = np.nan, np.inf
    return flows.assign(service=np.random.default_rng(seed).choice(["dns", "http", "ssh"], len(flows)))


def build_project(settings, frame):
    flows = api.read_flows(frame)
    split, result = api.current_detector(api.interpret(flows, settings), settings)
    return split, api.Project(flows, settings, api.Choice.of(split, result, settings))


def save_with_detector(project, path):
    persistence.save_project(attach_detector(project, LocalExecutor()), path)


def load_classifier(file):
    return api.FlowClassifier(load_detector(file).detector)


def score_project(project_path, directory):
    assert main(["score", str(project_path), str(INPUT_PATH), "--out", str(directory / "out.csv")]) == 0
    return pd.read_csv(directory / "out.csv")[["verdict", "confidence"]]


def change_training(monkeypatch):
    """Make training give other models, as an upgrade might, by fitting them on reversed labels."""
    fit_model = training.fit_model

    def fit_reversed(split, *arguments):
        return fit_model(replace(split, train=replace(split.train, y=split.train.y[::-1])), *arguments)

    monkeypatch.setattr(training, "fit_model", fit_reversed)


def read_expected(classifier):
    table = pd.read_csv(DIRECTORY / "verdicts.csv").query("classifier == @classifier")
    return table.drop(columns="classifier").reset_index(drop=True)


@pytest.mark.parametrize(
    ("changes", "class_sizes"),
    [({}, None), ({"protocol": "paper"}, None), ({"resampler": "weights"}, {"BENIGN": 200, "DoS": 110})],
    ids=["holdout", "paper", "two weighted classes"],
)
@pytest.mark.parametrize("classifier", list(CLASSIFIERS))
def test_loaded_detector_predicts_as_library_model(classifier, changes, class_sizes, tmp_path, monkeypatch):
    split, project = build_project(SETTINGS.but(classifier=classifier, **changes), make_irregular_flows(0, class_sizes))
    save_with_detector(project, tmp_path / "a.flowgain")
    assert api.open_project(tmp_path / "a.flowgain").detector.stored
    loaded, flows = load_classifier(tmp_path / "a.flowgain"), pd.read_csv(INPUT_PATH)
    monkeypatch.setattr(FittedModel, "to_portable", lambda model: model)
    expected = api.build_detector(split, project.detector)
    assert not expected.detector.is_portable
    np.testing.assert_allclose(loaded.predict_proba(flows), expected.predict_proba(flows), rtol=0, atol=1e-12)
    assert loaded.verdicts(flows).tolist() == expected.verdicts(flows).tolist()
    assert (loaded.title, loaded.notes(flows)) == (expected.title, expected.notes(flows))


@pytest.mark.parametrize("classifier", STORED_CLASSIFIERS)
def test_score_reproduces_stored_verdicts_when_training_changes(classifier, tmp_path, monkeypatch):
    change_training(monkeypatch)
    pd.testing.assert_frame_equal(
        score_project(DIRECTORY / f"{classifier}.flowgain", tmp_path), read_expected(classifier)
    )


def test_project_without_fitted_detector_is_retrained_with_note(tmp_path, monkeypatch, capsys):
    change_training(monkeypatch)
    metadata, members = read_members(FOREST_PATH)
    del members["detector.json"], members["detector.bin"]
    (path := tmp_path / "a.flowgain").write_bytes(make_project_upload(metadata, members).read_bytes())
    assert not score_project(path, tmp_path).equals(read_expected("rf"))
    assert "stores no fitted detector" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    "command", [None, ["study", "--classifiers", "dt"], ["compare", "--vary", "trees=2,3"]], ids=str
)
def test_saving_again_keeps_stored_detector(command, tmp_path, monkeypatch):
    change_training(monkeypatch)
    path = tmp_path / "a.flowgain"
    if command:
        assert main([command[0], str(FOREST_PATH), *command[1:], "--save", str(path)]) == 0
    else:
        save_with_detector(api.open_project(FOREST_PATH), path)
    assert read_members(path)[1]["detector.bin"] == read_members(FOREST_PATH)[1]["detector.bin"]


@pytest.mark.parametrize(
    "changes", [{"trees": 2}, {"seed": 5}, {"unfamiliar": 0.2}, {"classifier": "et"}, {"without": ["f0"]}], ids=str
)
def test_changed_settings_discard_stored_detector(changes):
    project = api.open_project(FOREST_PATH)
    choice = project.detector
    assert replace(choice, settings=choice.settings.but(neighbours=9, budget=7)).get_stored_detector(project.flows)
    assert not replace(choice, settings=choice.settings.but(**changes)).get_stored_detector(project.flows)


def test_changed_cutoff_features_or_flows_discard_stored_detector():
    project, other_flows = api.open_project(FOREST_PATH), api.read_flows(make_irregular_flows(5))
    for changes in ({"cutoff": 0.9}, {"features": ("f0",)}, {"own": other_flows}):
        assert not replace(project.detector, **changes).get_stored_detector(project.flows)
    assert not project.detector.get_stored_detector(other_flows)


def test_edited_project_json_discards_stored_detector():
    metadata, members = read_members(FOREST_PATH)
    metadata["detector"]["settings"]["trees"] = 2
    assert api.open_project(make_project_upload(metadata, members)).detector.stored is None


def test_added_classifier_without_portable_form_saves_and_scores(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(
        CLASSIFIERS, "added", EstimatorSpec("Added", TreeParams, lambda _: LogisticRegression(tol=1), 1)
    )
    _, project = build_project(SETTINGS.but(classifier="added"), make_irregular_flows(0))
    save_with_detector(project, tmp_path / "a.flowgain")
    assert len(score_project(tmp_path / "a.flowgain", tmp_path)) == len(pd.read_csv(INPUT_PATH))
    assert "stores no fitted detector" in "".join(capsys.readouterr())


def test_score_needs_neither_flows_nor_training_libraries(tmp_path):
    metadata, members = read_members(FOREST_PATH)
    (path := tmp_path / "a.flowgain").write_bytes(
        make_project_upload(metadata, members | {"flows.parquet": b""}).read_bytes()
    )
    arguments = ["score", str(path), str(INPUT_PATH), "--out", str(tmp_path / "out.csv")]
    code = (
        f"import sys; from ids_ui.cli.main import main; assert main({arguments}) == 0;"
        "assert not {'sklearn', 'scipy', 'lightgbm', 'joblib'} & sys.modules.keys()"
    )
    process = subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_detector_over_size_limit_is_refused_and_not_saved(tmp_path, monkeypatch):
    project = api.open_project(FOREST_PATH)
    monkeypatch.setattr(project_module, "_MAX_ARRAYS_BYTES", 100)
    with pytest.raises(api.InputError, match=r"detector\.bin has .* the limit is 100"):
        load_classifier(FOREST_PATH)
    save_with_detector(project, tmp_path / "a.flowgain")
    assert "not-stored" in [note.code for note in api.open_project(tmp_path / "a.flowgain").notes]


def iter_slots(value):
    """Yield the container and the key of every value nested in the JSON `value`."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from iter_slots(value[key])


@pytest.mark.parametrize("classifier", ["knn", "rf", "two", "mlp", "nb"])
def test_corrupted_detector_is_refused_or_scores(classifier):
    metadata, members = read_members(DIRECTORY / f"{classifier}.flowgain")
    rng, flows = np.random.default_rng(0), pd.read_csv(INPUT_PATH)[:20]
    replacements = [None, -1, 0, 2, 10**12, 0.5, "os.system", [], {}, True]
    for trial in range(40):
        content, arrays = json.loads(members["detector.json"]), bytearray(members["detector.bin"])
        slots = list(iter_slots(content["detector"]))
        if trial % 2:
            container, key = slots[rng.integers(len(slots))]
            container[key] = replacements[rng.integers(len(replacements))]
        else:
            offset = rng.choice([container[key] for container, key in slots if key == "offset"]) + rng.integers(8)
            arrays[min(offset, len(arrays) - 1)] = rng.choice([0, 1, 127, 255])
        edited = {"detector.json": json.dumps(content), "detector.bin": bytes(arrays)}
        with suppress(api.InputError), np.errstate(all="ignore"):
            detector = load_classifier(make_project_upload(metadata, edited))
            api.score_files(detector, [api.Upload("a.csv", flows.to_csv(index=False).encode())], io.BytesIO())
