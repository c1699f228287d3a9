"""Test every registered metric against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from ids_core import api
from ids_core.metrics import (
    CLASS_METRICS,
    METRICS,
    Scores,
    align_benign_predictions,
    compute_attack_log_odds,
    compute_curve_areas,
    compute_metrics,
)
from tests.helpers.flows import load_dataset, make_flows

pytestmark = pytest.mark.filterwarnings("ignore:A single label was found")


def compute_expected_metrics(y_true, y_pred, is_benign, attack_probability):
    """Return scikit-learn's value of each metric, with all benign classes relabeled as -1."""
    is_attack, is_alert = ~is_benign[y_true], ~is_benign[y_pred]
    y_true, y_pred = np.where(is_attack, y_true, -1), np.where(is_alert, y_pred.astype(int), -1)
    expected = dict.fromkeys(["false_positive_rate", "detection_rate", "roc_auc", "average_precision"], np.nan)
    expected |= {"accuracy": metrics.accuracy_score(y_true, y_pred), "mcc": metrics.matthews_corrcoef(y_true, y_pred)}
    for average in ("macro", "weighted"):
        options = {"labels": np.unique(y_true), "average": average, "zero_division": 0}
        values = metrics.precision_recall_fscore_support(y_true, y_pred, **options)[:3]
        expected |= zip([f"{average}_precision", f"{average}_recall", f"{average}_f1"], values, strict=True)
    if not is_attack.all():
        expected["false_positive_rate"] = 1 - metrics.recall_score(~is_attack, ~is_alert)
    if is_benign.any() and is_attack.any():
        expected["detection_rate"] = metrics.recall_score(is_attack, is_alert)
    if is_attack.any() and not is_attack.all():
        expected["roc_auc"] = metrics.roc_auc_score(is_attack, attack_probability)
        expected["average_precision"] = metrics.average_precision_score(is_attack, attack_probability)
    return pytest.approx(expected, nan_ok=True)


def build_scores(y_true, y_pred, is_benign):
    labels = np.arange(len(is_benign))
    confusion = metrics.confusion_matrix(y_true, align_benign_predictions(y_true, y_pred, is_benign), labels=labels)
    return Scores(tuple(map(str, labels)), confusion, confusion.sum(axis=1), is_benign)


def draw_predictions(rng, class_count):
    """Return true classes and tied probabilities, with a random subset of the classes absent from each."""
    true_classes, predicted_classes = (np.unique(rng.integers(class_count, size=class_count + 1)) for _ in range(2))
    y_true = rng.choice(true_classes, 60)
    votes = rng.integers(1, 4, (60, class_count)) + 2 * np.eye(class_count)[y_true]
    votes *= np.isin(np.arange(class_count), predicted_classes)
    return y_true, votes


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("class_count", "benign_count"), [(2, 0), (2, 1), (6, 0), (6, 1), (6, 3)])
def test_metrics_match_scikit_learn_on_random_predictions(class_count, benign_count, seed):
    rng = np.random.default_rng(seed)
    is_benign = rng.permutation(class_count) < benign_count
    y_true, votes = draw_predictions(rng, class_count)
    y_pred, totals = votes.argmax(axis=1), votes.sum(axis=1)
    areas = compute_curve_areas(compute_attack_log_odds(votes / totals[:, None], is_benign), ~is_benign[y_true])
    scores = replace(build_scores(y_true, y_pred, is_benign), roc_auc=areas[0], average_precision=areas[1])
    attack_probability = votes[:, ~is_benign].sum(axis=1) / totals
    assert compute_metrics(scores) == compute_expected_metrics(y_true, y_pred, is_benign, attack_probability)


@pytest.mark.parametrize("seed", range(4))
def test_class_metrics_match_scikit_learn_on_random_predictions(seed):
    y_true, votes = draw_predictions(np.random.default_rng(seed), 6)
    scores = build_scores(y_true, votes.argmax(axis=1), np.arange(6) == 0)
    values = metrics.precision_recall_fscore_support(
        y_true, votes.argmax(axis=1), labels=range(6), zero_division=np.nan
    )
    for name, expected in zip(["precision", "recall", "f1"], values[:3], strict=True):
        np.testing.assert_allclose(CLASS_METRICS[name].compute(scores), expected)


def test_macro_precision_counts_unpredicted_class_as_zero_and_omits_untested_class():
    scores = build_scores(np.array([0, 0, 1, 1]), np.array([0, 0, 0, 2]), np.arange(3) == 0)
    assert compute_metrics(scores)["macro_precision"] == pytest.approx((2 / 3 + 0) / 2)


def test_count_based_metrics_accept_float_counts_of_any_scale():
    y_true, y_pred = np.random.default_rng(0).integers(4, size=(2, 50))
    scores = build_scores(y_true, y_pred, np.arange(4) < 2)
    for factor in (0.013, 10**9):
        scaled = replace(scores, confusion=scores.confusion * factor)
        for spec in METRICS.values():
            if spec.is_count_based:
                assert spec.compute(scaled) == pytest.approx(spec.compute(scores))


def test_requires_benign_class_marks_exactly_the_metrics_undefined_without_one():
    values = compute_metrics(build_scores(np.array([0, 1]), np.array([0, 1]), np.zeros(2, bool)))
    assert {name: np.isnan(value) for name, value in values.items()} == {
        name: spec.requires_benign_class for name, spec in METRICS.items()
    }


def test_curve_areas_rank_probabilities_that_round_to_zero_or_one():
    tails = np.array([0, 1e-300, 1e-60, 1e-20, 1e-9])
    attack, benign = np.append(tails, 1 - tails[::-1]), np.append(1 - tails, tails[::-1])
    is_attack = np.array([0, 0, 1, 0, 1, 0, 0, 1, 1, 1], bool)
    log_odds = compute_attack_log_odds(np.c_[benign, attack], np.array([True, False]))
    expected = metrics.roc_auc_score(is_attack, range(10)), metrics.average_precision_score(is_attack, range(10))
    assert compute_curve_areas(log_odds, is_attack) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "value", "expected"),
    [("macro_f1", 0.5, "50.00%"), ("mcc", -0.25, "-0.2500"), ("roc_auc", 0.999991, "0.99999"), ("mcc", np.nan, "")],
)
def test_format_value_uses_the_unit_of_the_metric(metric, value, expected):
    assert METRICS[metric].format_value(value) == expected


@pytest.mark.parametrize("cutoff", ["own", 0.2, "aim"])
def test_trial_metrics_match_scikit_learn_on_its_evaluation_rows(cutoff):
    class_sizes = {"Normal a": 500, "Normal b": 200, "DoS": 300, "Bot": 150, "Rare": 3}
    dataset = load_dataset(make_flows(class_sizes, class_separation=1))
    settings = api.Settings(classifier="knn", threshold=None, cutoff=cutoff, cap=400, floor=0)
    split, result = api.current_detector(dataset, settings)
    trial, mask = result.trial, result.trial.evaluation_rows.test_mask
    assert mask.all() == (cutoff != "aim")
    probability = trial.predictions.attack_probability[: len(mask)][mask].round(6)
    expected = compute_expected_metrics(split.test.y[mask], trial.y_pred_test[mask], dataset.is_benign, probability)
    assert compute_metrics(trial.scores) == expected
