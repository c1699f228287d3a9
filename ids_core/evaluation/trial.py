"""Fit, evaluate and time one classifier on one feature subset."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ids_core.config import TrafficConfig
from ids_core.estimators import CLASSIFIERS, EstimatorConfig
from ids_core.evaluation.model import (
    FeatureEncoder,
    ProbabilityAverager,
    build_estimator,
    fit_encoder,
    prepare_training_data,
    reserve_training_memory,
)
from ids_core.exceptions import InputError
from ids_core.metrics import (
    Scores,
    align_benign_predictions,
    compute_attack_log_odds,
    compute_curve_areas,
    compute_effective_counts,
)
from ids_core.preprocessing import FeatureIndices, Split
from ids_core.utils import BoolArray, FloatArray, IntArray, compute_contingency_table

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


@dataclass(frozen=True, eq=False)
class EvaluationRows:
    """The masks select the test rows and the extra holdout rows of a split on which a trial may be scored."""

    test_mask: BoolArray
    extra_holdout_mask: BoolArray
    effective_counts: FloatArray
    """Each entry is the effective sample size of a trained class among the selected test rows."""

    @staticmethod
    def from_split(split: Split, mask: BoolArray | None = None) -> "EvaluationRows":
        """Select the rows in `mask`, which covers the test rows followed by the extra holdout rows, or all rows."""
        if mask is None:
            masks = np.ones(len(split.test.y), bool), np.ones(len(split.extra_holdout.y), bool)
            return EvaluationRows(*masks, split.effective_test_counts)
        test_mask, extra_holdout_mask = np.split(mask, [len(split.test.y)])
        y, group_ids = split.test.y[test_mask], split.test_group_ids[test_mask]
        effective_counts = compute_effective_counts(y, group_ids, len(split.class_plans))
        return EvaluationRows(test_mask, extra_holdout_mask, effective_counts[split.trained_class_indices])


def compute_scores(
    split: Split, y_pred: IntArray, rows: EvaluationRows | None = None, attack_log_odds: FloatArray | None = None
) -> Scores:
    """Return the scores of the trained classes on `rows`, by default all, given a predicted class per test row.

    The ROC AUC and the average precision are NaN without the `attack_log_odds` of each test row.
    """
    rows = rows or EvaluationRows.from_split(split)
    class_count, indices = len(split.class_plans), split.trained_class_indices
    y_true, y_pred = split.test.y[rows.test_mask], y_pred[rows.test_mask]
    is_benign, benign_count = split.dataset.is_benign, None
    if len(split.benign_class_indices) > 1:
        y_pred = align_benign_predictions(y_true, y_pred, is_benign)
        group_ids = split.test_group_ids[rows.test_mask]
        benign_count = float(compute_effective_counts(is_benign[y_true].astype(int), group_ids, 2)[1])
    confusion = compute_contingency_table(y_true, y_pred, (class_count, class_count))[np.ix_(indices, indices)]
    scores = Scores(
        split.trained_classes, confusion, rows.effective_counts, is_benign[indices], benign_effective_count=benign_count
    )
    if attack_log_odds is None:
        return scores
    roc_auc, average_precision = compute_curve_areas(attack_log_odds[rows.test_mask], ~is_benign[y_true])
    return replace(scores, roc_auc=roc_auc, average_precision=average_precision)


@dataclass(frozen=True, eq=False)
class Predictions:
    """Predictions summarize each row's class probabilities, and suffice to predict classes at any cutoff."""

    top_class: IntArray
    top_attack_class: IntArray
    """Each entry is the index of a row's most probable attack class."""
    top_benign_class: IntArray
    """Each entry is the index of a row's most probable benign class."""
    attack_probability: FloatArray
    """Each entry is the total probability of the attack classes for a row."""

    @staticmethod
    def from_probabilities(probabilities: FloatArray, benign_indices: tuple[int, ...]) -> "Predictions":
        """Summarize `probabilities` of shape (rows, classes), where `benign_indices` are the benign classes."""
        is_benign = np.isin(np.arange(probabilities.shape[1]), benign_indices)

        def find_top_class(class_mask: BoolArray) -> IntArray:
            class_indices = np.flatnonzero(class_mask).astype(np.uint8)
            return np.asarray(class_indices[probabilities[:, class_indices].argmax(axis=1)])

        top_class = probabilities.argmax(axis=1).astype(np.uint8)
        top_attack_class = top_class if is_benign.all() else find_top_class(~is_benign)
        top_benign_class = find_top_class(is_benign) if is_benign.any() else top_class
        attack_probability = 1 - probabilities[:, is_benign].sum(axis=1)
        return Predictions(top_class, top_attack_class, top_benign_class, attack_probability.astype(np.float32))

    def predict_classes(self, cutoff: float | None) -> IntArray:
        """Return a class index per row; `cutoff=None` selects the most probable class."""
        if cutoff is None:
            return self.top_class
        is_attack = self.attack_probability > np.float64(cutoff)
        return np.where(is_attack, self.top_attack_class, self.top_benign_class)


@dataclass(frozen=True, eq=False)
class Trial:
    """A trial holds the predictions, test scores and single-core CPU times of one classifier on one feature subset."""

    split_digest: str
    classifier: str
    feature_indices: FeatureIndices
    predictions: Predictions
    """The predictions cover the test rows, followed by the extra holdout rows if they were requested."""
    scores: Scores
    fit_seconds: float
    predict_seconds: float
    is_trained_on_rare: bool
    """If true, the classifier was also trained on the rows in the split's `rare_train_mask`."""
    evaluation_rows: EvaluationRows
    """`scores` and every other measurement of the trial use only these rows. None of them tuned the cutoff."""
    attack_log_odds: FloatArray
    """The entries sort the test rows by attack probability, even where `predictions` has rounded it to 0 or 1."""
    cutoff: float | None = None
    tuned_for: TrafficConfig | None = None
    """The cutoff was tuned for this traffic and objective. The field is None if the cutoff is fixed."""

    @property
    def y_pred_test(self) -> IntArray:
        """Return the predicted class index of each test row, including those outside `evaluation_rows`."""
        return self.predictions.predict_classes(self.cutoff)[: len(self.evaluation_rows.test_mask)]

    @property
    def y_pred_extra_holdout(self) -> IntArray:
        """Return the predicted class index of each extra holdout row, including those outside `evaluation_rows`."""
        return self.predictions.predict_classes(self.cutoff)[len(self.evaluation_rows.test_mask) :]

    def check_split(self, split: Split) -> None:
        """Raise `InputError` unless this trial was trained and tested on `split`."""
        if self.split_digest != split.digest:
            raise InputError(
                "Parameter 'split' is not the split on which the result was trained: their flows, or their reading or "
                "balancing settings, differ. Pass the split of the study or call that returned the result."
            )

    def with_cutoff(self, split: Split, cutoff: float | None) -> "Trial":
        """Return this trial at the fixed `cutoff`. It is unchanged at its current cutoff, or without a benign class."""
        if cutoff == self.cutoff or not split.benign_class_indices:
            return self
        return self._rescore(split, cutoff, None, EvaluationRows.from_split(split))

    def with_tuned_cutoff(
        self, split: Split, cutoff: float | None, tuned_for: TrafficConfig, rows: EvaluationRows
    ) -> "Trial":
        """Return this trial at a tuned `cutoff`, scored on `rows`, which must exclude the rows that tuned it."""
        if not rows.test_mask.any():
            raise InputError("Setting 'cutoff' cannot be 'aim', because tuning it would leave no test rows to score.")
        return self._rescore(split, cutoff, tuned_for, rows)

    def _rescore(
        self, split: Split, cutoff: float | None, tuned_for: TrafficConfig | None, rows: EvaluationRows
    ) -> "Trial":
        y_pred = self.predictions.predict_classes(cutoff)[: len(split.test.y)]
        scores = compute_scores(split, y_pred, rows, self.attack_log_odds)
        scores = replace(scores, excludes_tuning_rows=tuned_for is not None)
        return replace(self, scores=scores, evaluation_rows=rows, cutoff=cutoff, tuned_for=tuned_for)


def estimate_trial_cost(feature_indices: FeatureIndices, classifier: str) -> int:
    """Return the approximate duration of a trial, relative to a decision tree on one feature."""
    return CLASSIFIERS[classifier].relative_cost * len(feature_indices)


def run_trial(
    split: Split, feature_indices: FeatureIndices, config: EstimatorConfig, include_extra_holdout: bool
) -> Trial:
    """Fit a classifier and score it on the test rows. The model is discarded, since the same inputs reproduce it."""
    encoder = fit_encoder(split, feature_indices, config)
    class_count, predict_params = len(split.class_plans), config.spec.predict_params
    fit_timer, predict_timer = _CpuTimer(), _CpuTimer()
    with predict_timer:
        test_averager = ProbabilityAverager(
            encoder, split.test.x[:, encoder.feature_indices], class_count, predict_params
        )
    extra_x = split.extra_holdout.x if include_extra_holdout else split.extra_holdout.x[:0]
    extra_averager = ProbabilityAverager(encoder, extra_x[:, encoder.feature_indices], class_count, predict_params)
    reserve_training_memory(split, encoder, config, len(split.test.y) + len(extra_x))
    for estimator in _iter_fitted_estimators(split, encoder, config, fit_timer):
        with predict_timer:
            test_averager.add_estimator(estimator)
        extra_averager.add_estimator(estimator)
    probabilities = np.vstack([test_averager.compute_mean(), extra_averager.compute_mean()])
    predictions = Predictions.from_probabilities(probabilities, split.benign_class_indices)
    rows = EvaluationRows.from_split(split)
    log_odds = compute_attack_log_odds(probabilities[: len(split.test.y)], split.dataset.is_benign)
    scores = compute_scores(split, predictions.top_class[: len(split.test.y)], rows, log_odds)
    durations = fit_timer.seconds, predict_timer.seconds
    return Trial(
        split.digest,
        config.name,
        feature_indices,
        predictions,
        scores,
        *durations,
        config.spec.is_two_stage,
        rows,
        log_odds,
    )


class _CpuTimer:
    """The context manager accumulates the CPU time of the current thread, which excludes other load."""

    seconds = 0.0

    def __enter__(self) -> None:
        self.seconds -= time.thread_time()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.thread_time()


def _iter_fitted_estimators(
    split: Split, encoder: FeatureEncoder, config: EstimatorConfig, timer: _CpuTimer
) -> Iterator["BaseEstimator"]:
    """Yield the fitted estimator, or each tree of a forest in turn so that the forest is never in memory at once."""
    estimator = build_estimator(split, config)  # This is not timed, since it may import a library.
    with timer:
        X, y, fit_params = prepare_training_data(split, encoder, config)
        if config.spec.is_forest:
            fitted_estimators = estimator.iter_fitted_trees(X, y, **fit_params)
        else:
            fitted_estimators = iter([estimator.fit(X, y, **fit_params)])
    while True:
        with timer:
            fitted_estimator = next(fitted_estimators, None)
        if fitted_estimator is None:
            return
        yield fitted_estimator
