"""No score of a detector with a tuned cutoff comes from the rows that tuned it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix

from ids_core import api
from ids_core.config import TrafficConfig
from ids_core.diagnostics import evaluate_unseen_attacks, get_confusion_cell_flows
from ids_core.recommendation import VALIDATION_FOLD, apply_cutoff_rule, get_tuning_split
from ids_ui.presentation import format_detector_summary
from tests.helpers.flows import MIXED_SETTINGS, make_mixed_flows

SETTINGS = MIXED_SETTINGS.but(classifier="et", classifiers=["et"], cutoff="aim", targets={"SQL": 0})


@pytest.fixture(scope="module")
def dataset():
    return api.interpret(api.read_flows(make_mixed_flows(seed=0)))


@pytest.fixture(scope="module")
def current(dataset):
    return api.current_detector(dataset, SETTINGS)


def get_untuned_labels(split, trial):
    """Return the true and predicted classes of the test rows outside the validation fold."""
    is_untuned = get_tuning_split(split).fold_indices[: len(split.test.y)] != VALIDATION_FOLD
    return split.test.y[is_untuned], trial.y_pred_test[is_untuned]


@pytest.mark.parametrize("protocol", ["holdout", "paper"])
def test_scores_exclude_validation_fold(dataset, protocol):
    split, result = api.current_detector(dataset, SETTINGS.but(protocol=protocol))
    y_true, y_pred = get_untuned_labels(split, result.trial)
    np.testing.assert_array_equal(result.trial.scores.confusion, confusion_matrix(y_true, y_pred))
    assert f"the {len(y_true)} test flows that did not tune" in format_detector_summary(result)


@pytest.mark.parametrize("changes", [{"cutoff": 0.7}, {"cutoff": "own"}, {"aim": "naming"}])
def test_untuned_cutoff_is_scored_on_all_test_rows(dataset, changes):
    split, result = api.current_detector(dataset, SETTINGS.but(**changes))
    assert result.trial.scores.support.sum() == len(split.test.y)


def test_confusion_cell_flows_match_confusion_matrix(current):
    split, result = current
    classes = result.trial.scores.classes
    counts = [
        [len(get_confusion_cell_flows(split, result.trial, true_class, predicted_class)) for predicted_class in classes]
        for true_class in classes
    ]
    assert counts == result.trial.scores.confusion.tolist()


def test_unseen_attacks_exclude_validation_fold(current):
    split, result = current
    assert evaluate_unseen_attacks(split, result.trial).set_index("class")["flows"]["SQL"] == 130 // 2


def test_external_validation_excludes_validation_fold(current):
    split, result = current
    choice = api.Choice.of(split, result, SETTINGS)
    table = api.try_elsewhere(split, choice, result.trial.scores, split.dataset.flows).table.dropna()
    assert table["flows"].sum() == result.trial.scores.support.sum()
    assert table["recall"].tolist() == pytest.approx(table["held-out recall"].tolist())


def test_scenario_macro_recall_excludes_validation_fold(dataset, current):
    split, result = current
    run = api.compare(dataset, {"tuned": SETTINGS})["tuned"]
    expected = balanced_accuracy_score(*get_untuned_labels(split, result.trial))
    assert run.record.metrics["macro_recall"] == pytest.approx(expected)


def test_choice_of_recommendation_reproduces_its_scores(dataset):
    study = api.mix_study(dataset, SETTINGS)
    chosen = api.recommend(study.split, study.results, SETTINGS.but(detect=0.6)).chosen
    choice = api.Choice.of(study.split, chosen.result, SETTINGS, chosen.cutoff)
    trial = api.current_detector(dataset, choice.settings)[1].trial
    assert trial.cutoff == choice.cutoff
    np.testing.assert_array_equal(trial.scores.confusion, chosen.result.trial.scores.confusion)
    np.testing.assert_array_equal(trial.scores.confusion, confusion_matrix(*get_untuned_labels(study.split, trial)))


def test_tuned_scores_are_unbiased_for_random_probabilities(current):
    """With uniform probabilities, every class's true alert rate is one minus the cutoff."""
    split, result = current
    predictions, rng, errors = result.trial.predictions, np.random.default_rng(0), []
    for _ in range(300):
        probabilities = rng.random(len(predictions.top_class))
        top_class = np.where(probabilities > 0.5, predictions.top_attack_class, predictions.top_benign_class)
        random_predictions = replace(predictions, top_class=top_class, attack_probability=probabilities)
        trial = apply_cutoff_rule(
            split, replace(result.trial, predictions=random_predictions), TrafficConfig(budget=50_000, aim="budget")
        )
        errors.append(trial.scores.false_positive_rate - (1 - (trial.cutoff or 0.5)))
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(len(errors))
