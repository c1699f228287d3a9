"""Test that a user's classifier, sampler and scoring function enter comparisons as the built-in ones do."""

import json
import sys
import zipfile

import numpy as np
import pytest
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import ClusterCentroids
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import f_classif
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from xgboost import XGBClassifier

from ids_core import api
from ids_ui import charts
from tests.helpers.flows import load_dataset, make_flows

SETTINGS = api.Settings(classifier="dt", threshold=None)
BOOSTER = XGBClassifier(n_estimators=5, subsample=0.5)


@pytest.fixture(scope="module")
def dataset():
    return load_dataset(make_flows(class_separation=0.7))


@pytest.mark.parametrize("seed", [0, 1])
def test_xgboost_matches_direct_fit_when_class_is_missing(dataset, seed):
    settings = SETTINGS.but(classifier=BOOSTER, targets={"DoS": 0}, seed=seed)
    split, result = api.current_detector(dataset, settings)
    assert set(split.train.y) == {0, 2}
    reference = XGBClassifier(n_estimators=5, subsample=0.5, random_state=seed, n_jobs=1)
    expected = 2 * reference.fit(split.train.x, split.train.y // 2).predict(split.test.x)
    np.testing.assert_array_equal(result.trial.y_pred_test, expected)
    assert (BOOSTER.random_state, BOOSTER.__sklearn_is_fitted__()) == (None, False)


def test_classifier_without_probabilities_has_auc_of_decision_function():
    split = api.balance(load_dataset(make_flows({"BENIGN": 300, "DoS": 200}, class_separation=0.5)))
    margins = SVC().fit(split.train.x, split.train.y).decision_function(split.test.x)
    assert api.train(split, range(4), SVC()).scores.roc_auc == pytest.approx(roc_auc_score(split.test.y, margins))


def test_minimal_user_defined_classifier_is_accepted(dataset):
    class LastClassClassifier(BaseEstimator, ClassifierMixin):
        def fit(self, X, y):
            self.label_ = y.max()

        def predict(self, X):
            return np.full(len(X), self.label_)

    (run,) = api.compare(dataset, {"mine": SETTINGS.but(classifier=LastClassClassifier())}).values()
    assert api.comparison_table({"mine": run})["macro recall"].tolist() == pytest.approx([1 / 3])


def test_comparison_separates_methods_and_isolates_failures(dataset):
    pins = {
        "stumps": SETTINGS.but(classifier=XGBClassifier(n_estimators=1, max_depth=1)),
        "deep": SETTINGS.but(classifier=XGBClassifier(n_estimators=5, max_depth=4)),
        "all three": SETTINGS.but(classifier=BOOSTER, resampler=SMOTEENN(), ranker=f_classif, size=2),
        "bad classifier": SETTINGS.but(classifier=SVC(C=-1)),
        "bad sampler": SETTINGS.but(resampler=SMOTE(k_neighbors=999)),
        "bad ranker": SETTINGS.but(ranker=lambda X, y: 1 / 0, size=2),
        "short scores": SETTINGS.but(ranker=lambda X, y: [1], size=2),
    }
    comparison = api.compare_pins(dataset, pins, seeds=2)
    assert comparison.table()["macro recall"].nunique() == 3
    assert "XGBClassifier(max_depth=4, n_estimators=5)" in comparison.table().to_csv()
    causes = "SVC(C=-1)", "'C' parameter", "SMOTE(k_neighbors=999)", "n_neighbors", "ZeroDivisionError", "shape (4,)"
    assert len(comparison.failures) == 4
    assert all(cause in " ".join(comparison.failures.values()) for cause in causes)
    assert charts.pins(comparison).data


def test_changed_method_never_resumes_stored_runs(dataset, tmp_path):
    def run_experiment(depth):
        variants = {"mine": SETTINGS.but(classifier=XGBClassifier(n_estimators=2, max_depth=depth))}
        return api.compare_datasets({"flows": dataset}, variants, folds=2, output_directory=tmp_path).runs_table()

    first = run_experiment(1)
    assert run_experiment(1).equals(first)  # Equal times show that the runs were resumed.
    assert not run_experiment(4)["macro_recall"].equals(first["macro_recall"])


def test_tuning_chooses_among_custom_classifiers(dataset):
    grid = {"classifier": [DummyClassifier(), BOOSTER]}
    variants = {"mine": SETTINGS.but(resampler=SMOTEENN(), ranker=f_classif, size=3)}
    text = api.compare_datasets({"flows": dataset}, variants, folds=2, tune=grid).runs_table().to_csv()
    assert ("XGBClassifier" in text, "DummyClassifier" in text) == (True, False)


def test_study_charts_show_custom_methods(dataset):
    study = api.run_study(dataset, api.Settings(classifiers=["dt", BOOSTER], ranker=f_classif, sizes=[1, 2]))
    for figure in (charts.quality_curve(study), charts.class_curve(study, "DoS"), charts.times(study)):
        assert "XGBClassifier" in figure.to_json()
    assert charts.recall_heatmap(study).data


def build_project(dataset, **pins):
    split, result = api.current_detector(dataset, SETTINGS)
    return api.Project(dataset.input_flows, SETTINGS, api.Choice.of(split, result, SETTINGS), pins)


@pytest.mark.parametrize("changes", [{"classifiers": ["dt", SVC()]}, {"resampler": SMOTE()}, {"ranker": f_classif}])
def test_project_with_custom_method_is_not_saved(dataset, tmp_path, changes):
    with pytest.raises(api.InputError, match=r"cannot be saved.*(SVC|SMOTE|f_classif) #.*holds no code"):
        api.save_project(build_project(dataset, mine=SETTINGS.but(**changes)), tmp_path / "work.flowgain")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("value", ["this.s", {"module": "this", "name": "s"}])
def test_project_cannot_name_module_to_import(dataset, tmp_path, value):
    api.save_project(build_project(dataset), tmp_path / "a.flowgain")
    with zipfile.ZipFile(tmp_path / "a.flowgain") as source, zipfile.ZipFile(tmp_path / "b.flowgain", "w") as target:
        metadata = json.loads(source.read("project.json"))
        metadata["settings"]["ranker"] = value
        for name in source.namelist():
            target.writestr(name, json.dumps(metadata) if name == "project.json" else source.read(name))
    with pytest.raises(api.InputError, match="ranker"):
        api.open_project(tmp_path / "b.flowgain")
    assert "this" not in sys.modules


def test_two_stage_detector_learns_from_sampler_that_replaces_benign_rows():
    settings = SETTINGS.but(classifier="two", resampler=ClusterCentroids())
    split, result = api.current_detector(load_dataset(make_flows()), settings)
    assert result.trial.scores.roc_auc > 0.8
    test_rows = api.balanced_frames(split)[1]
    detector = api.build_detector(split, api.Choice.of(split, result, settings))
    assert detector.score(test_rows, test_rows["Label"]) == result.trial.scores.accuracy
