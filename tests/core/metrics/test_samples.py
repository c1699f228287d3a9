"""Test the row influences and the variance correction of count-based metrics."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef, precision_score

from ids_core.metrics import METRICS, MetricSample, compute_paired_difference

COUNT_BASED_METRICS = [name for name, metric in METRICS.items() if metric.is_count_based]
SKLEARN_METRICS = {
    "accuracy": accuracy_score,
    "macro_precision": lambda *labels, **options: precision_score(*labels, average="macro", **options),
    "macro_f1": lambda *labels, **options: f1_score(*labels, average="macro", **options),
    "weighted_f1": lambda *labels, **options: f1_score(*labels, average="weighted", **options),
    "mcc": matthews_corrcoef,
}


def draw_predictions(class_sizes, rng, accuracy=0.8):
    """Return the true class, the predicted class and the duplicate group of each row."""
    y_true = np.repeat(np.arange(len(class_sizes)), class_sizes)
    y_pred = np.where(rng.random(len(y_true)) < accuracy, y_true, rng.integers(0, len(class_sizes), len(y_true)))
    group_ids = np.repeat(np.arange(len(y_true)), np.minimum(rng.zipf(2, len(y_true)), 20))
    return y_true[group_ids], y_pred[group_ids], group_ids


@pytest.mark.parametrize("name", SKLEARN_METRICS)
def test_influence_matches_derivative_of_sklearn_metric_by_sample_weight(name):
    y_true, y_pred, group_ids = draw_predictions([60, 30, 10], np.random.default_rng(0))
    sample = MetricSample.from_predictions(METRICS[name], y_true, y_pred, group_ids, np.arange(3) == 0)
    assert sample.value == pytest.approx(SKLEARN_METRICS[name](y_true, y_pred))
    for row_index in np.unique(3 * y_true + y_pred, return_index=True)[1]:
        weights = 1 + 1e-5 * (np.arange(len(y_true)) == row_index)
        expected = (SKLEARN_METRICS[name](y_true, y_pred, sample_weight=weights) - sample.value) / 1e-5
        assert sample.influence[row_index] == pytest.approx(expected, rel=1e-4, abs=1e-9)


@pytest.mark.parametrize("benign_count", [0, 1, 2])
def test_macro_recall_from_predictions_equals_closed_form(benign_count):
    y_true, y_pred, group_ids = draw_predictions([200, 50, 0, 30, 3, 1], np.random.default_rng(0))
    is_benign = np.arange(6) < benign_count
    sample = MetricSample.from_predictions(METRICS["macro_recall"], y_true, y_pred, group_ids, is_benign)
    y_true, y_pred = (np.where(is_benign[y], 0, y) for y in (y_true, y_pred))
    is_tested = np.isin(np.arange(6), y_true)
    expected = MetricSample.from_indicators(y_true, group_ids, y_true == y_pred, is_tested / is_tested.sum())
    assert (sample.value, sample.variance_correction) == pytest.approx((expected.value, expected.variance_correction))
    np.testing.assert_allclose(sample.influence, expected.influence, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("name", COUNT_BASED_METRICS)
def test_one_differing_flow_is_never_significant(name):
    rng, is_benign = np.random.default_rng(0), np.arange(5) == 0
    for _ in range(25):
        class_sizes = [300, *rng.choice([0, 1, 2, 40], 3), 1]
        y_true, y_pred, group_ids = draw_predictions(class_sizes, rng, rng.choice([0.9, 1, 1]))
        if rng.random() < 0.5:
            y_pred[y_pred == rng.integers(1, 5)] = 0
        is_changed = group_ids == rng.choice(group_ids[y_true == rng.choice(np.unique(y_true))])
        samples = [
            MetricSample.from_predictions(METRICS[name], y_true, predictions, group_ids, is_benign)
            for predictions in (y_pred, np.where(is_changed, (y_pred + rng.integers(1, 5)) % 5, y_pred))
        ]
        assert not compute_paired_difference(samples[:1], samples[1:]).excludes_zero


def test_duplicates_that_alone_define_precision_are_not_significant():
    y_true, group_ids = np.repeat([0, 1], 2000), np.maximum(np.arange(4000) - 19, 0)
    predictions = np.zeros(4000, int), np.where(np.arange(4000) >= 3980, 1, 0)
    samples = [
        MetricSample.from_predictions(METRICS["macro_precision"], y_true, y_pred, group_ids[::-1], np.arange(2) == 0)
        for y_pred in predictions
    ]
    assert not compute_paired_difference(samples[:1], samples[1:]).excludes_zero


@pytest.mark.parametrize(("name", "row_count"), [("false_positive_rate", 4), ("accuracy", 0)])
def test_undefined_metric_gives_nan(name, row_count):
    y = np.arange(row_count) % 2
    assert np.isnan(MetricSample.from_predictions(METRICS[name], y, y, np.arange(row_count), np.zeros(2, bool)).value)


def test_from_predictions_rejects_metric_that_needs_probabilities():
    y = np.arange(2)
    with pytest.raises(ValueError, match="not a function of the confusion matrix"):
        MetricSample.from_predictions(METRICS["roc_auc"], y, y, y, y == 0)
