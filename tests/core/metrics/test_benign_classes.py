"""Test that several benign classes are scored as one, against scikit-learn on merged labels."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from ids_core import api
from ids_core.config import FeatureSelection
from ids_core.experiments import build_scenario_run
from ids_core.feature_selection import compute_marginal_gains
from ids_core.metrics import METRICS, MetricSample, Scores, compute_effective_counts
from tests.helpers.flows import load_dataset, make_flows

SETTINGS = api.Settings(resampler="none")


@pytest.fixture(scope="module")
def split():
    """Return a split with three benign classes that have the same distribution and share duplicate rows."""
    frame = make_flows({"BENIGN": 450, "DoS": 200, "Bot": 150}, class_separation=1)
    frame = pd.concat([frame, frame[frame["Label"] == "BENIGN"][:200]], ignore_index=True)
    names = np.random.default_rng(0).choice(["Normal a", "Normal b", "Normal c"], len(frame), p=[0.6, 0.3, 0.1])
    return api.balance(
        load_dataset(frame.assign(Label=frame["Label"].mask(frame["Label"] == "BENIGN", names))), SETTINGS
    )


@pytest.fixture(scope="module")
def trial(split):
    return api.train(split, range(4), "dt", SETTINGS)


def merge_labels(split, y):
    return np.array([{"DoS": 1, "Bot": 2}.get(name, 0) for name in split.dataset.classes])[y]


@pytest.mark.parametrize("cutoff", [None, 0.2])
def test_scores_match_scikit_learn_on_merged_labels(split, trial, cutoff):
    trial = trial.with_cutoff(split, cutoff)
    y_true, y_pred, scores = merge_labels(split, split.test.y), merge_labels(split, trial.y_pred_test), trial.scores
    assert scores.macro_recall == pytest.approx(metrics.balanced_accuracy_score(y_true, y_pred))
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(y_true, y_pred))
    np.testing.assert_allclose(scores.recall[scores.is_benign], 1 - scores.alert_rates[scores.is_benign])


def test_macro_recall_interval_equals_that_of_merged_labels(split, trial):
    y_true, y_pred = merge_labels(split, split.test.y), merge_labels(split, trial.y_pred_test)
    counts = compute_effective_counts(y_true, split.test_group_ids, 3)
    expected = Scores(("a", "b", "c"), metrics.confusion_matrix(y_true, y_pred), counts, np.arange(3) == 0)
    assert trial.scores.macro_recall_interval == pytest.approx(expected.macro_recall_interval)


def test_scenario_sample_equals_that_of_merged_labels(split, trial):
    y_true, y_pred = merge_labels(split, split.test.y), merge_labels(split, trial.y_pred_test)
    expected = MetricSample.from_indicators(y_true, split.test_group_ids, y_true == y_pred, np.full(3, 1 / 3))
    record = build_scenario_run(split, trial, FeatureSelection(), (), SETTINGS).record
    arrays = record.test_predictions.to_arrays()
    sample = MetricSample.from_predictions(METRICS["macro_recall"], *arrays, split.dataset.is_benign)
    assert sample.value == pytest.approx(trial.scores.macro_recall)
    influences = [np.bincount(item.group_ids, item.influence) for item in (sample, expected)]
    np.testing.assert_allclose(*influences, atol=1e-8)


def test_feature_search_gains_nothing_from_separating_benign_classes():
    frame = make_flows({"Normal a": 100, "Normal b": 100, "Normal c": 100, "DoS": 100}, class_separation=0)
    frame["f0"] = 50 * (frame["Label"] == "DoS")
    frame["f1"] = 50 * frame["Label"].map({"Normal a": 0, "Normal b": 1}).fillna(2)
    gains = compute_marginal_gains(api.balance(load_dataset(frame, put_back=["f0", "f1"]), SETTINGS), (0, 1), 0)
    assert gains == pytest.approx([0.5, 0])


def test_duplicates_in_two_benign_classes_are_no_conflict(split):
    assert not split.dataset.summarize_duplicates()["rows also labelled otherwise"].any()
