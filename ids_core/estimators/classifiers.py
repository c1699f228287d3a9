"""Define the classifier base class, the KNN and two-stage classifiers, and the adapter for other estimators."""

from contextlib import AbstractContextManager, nullcontext
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from ids_core.config import CustomMethod
from ids_core.estimators.neighbors import NeighborSearch
from ids_core.estimators.portable import MAX_SCALED_VALUE, TwoStageModel
from ids_core.exceptions import InputError
from ids_core.utils import FloatArray, IntArray

SampleWeight = FloatArray | IntArray


class ProbabilisticClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The base class derives `predict` from the `predict_proba` and `classes_` of a subclass."""

    def predict(self, X: FloatArray) -> IntArray:
        """Return the most probable class of each row of `X`."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])


def validate_sample_weight(sample_weight: SampleWeight | None, row_count: int) -> SampleWeight:
    """Return `sample_weight` as an array of `row_count` weights; `None` gives every row a weight of 1."""
    weights = np.ones(row_count, int) if sample_weight is None else np.asarray(sample_weight)
    if weights.shape != (row_count,):
        raise ValueError(f"sample_weight must have shape ({row_count},), not {weights.shape}.")
    return np.asarray(weights)


def validate_repeat_counts(sample_weight: SampleWeight, row_count: int) -> IntArray:
    """Return `sample_weight` as integers, for an estimator that treats a weight of n as n copies of the row."""
    weights = validate_sample_weight(sample_weight, row_count)
    is_invalid = (weights < 0) | (weights % 1 != 0)
    if is_invalid.any():
        raise ValueError(f"sample_weight must contain non-negative integers, not {weights[is_invalid][0]}.")
    return weights.astype(int, copy=False)


class TieAwareKNNClassifier(ProbabilisticClassifier):
    """The KNN classifier splits the k-th neighbor's vote among the rows tied with it, so row order has no effect."""

    def __init__(self, n_neighbors: int = 5, class_weight: dict[int, float] | None = None) -> None:
        self.n_neighbors = n_neighbors
        self.class_weight = class_weight

    def fit(self, X: FloatArray, y: IntArray, sample_weight: SampleWeight | None = None) -> Self:
        """Index the rows of `X`. A row with a `sample_weight` of n counts as n neighbors."""
        X, y = validate_data(self, X, y)
        if sample_weight is not None:
            repeat_counts = validate_repeat_counts(sample_weight, len(y))
            X, y = X.repeat(repeat_counts, axis=0), y.repeat(repeat_counts)
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        self.index_ = NeighborSearch(X)
        self.class_counts_ = self.index_.count_classes(class_indices, len(self.classes_))
        return self

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return each class's fraction of the votes, with a column for each of `classes_`."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return self.index_.compute_vote_fractions(X, self.n_neighbors, self.class_counts_, self.get_class_weights())

    def get_class_weights(self) -> FloatArray:
        """Return the factor that multiplies the votes for each of `classes_`."""
        return np.array([self.class_weight[label] if self.class_weight else 1 for label in self.classes_], float)


class TwoStageClassifier(ProbabilisticClassifier):
    """The classifier multiplies the probability of a group (benign or attack) by that of a class in the group.

    `binary_estimator` predicts the group, and a clone of `multiclass_estimator` for each group predicts the class.
    Every label that is not in `benign_classes` is an attack.
    """

    def __init__(
        self,
        binary_estimator: BaseEstimator,
        multiclass_estimator: BaseEstimator,
        benign_classes: tuple[int, ...] = (0,),
        class_weight: dict[int, float] | None = None,
    ) -> None:
        self.binary_estimator = binary_estimator
        self.multiclass_estimator = multiclass_estimator
        self.benign_classes = benign_classes
        self.class_weight = class_weight

    def fit(
        self,
        X: FloatArray,
        y: IntArray,
        sample_weight: SampleWeight | None = None,
        binary_sample_weight: SampleWeight | None = None,
    ) -> Self:
        """Fit each stage on its rows of positive weight. The binary stage uses `binary_sample_weight` if given."""
        X, y = validate_data(self, X, y)
        is_attack = ~np.isin(y, self.benign_classes)
        if is_attack.all() or not is_attack.any():
            raise ValueError(f"y must contain labels both in and outside benign_classes={self.benign_classes}.")
        weights = validate_sample_weight(sample_weight, len(y))

        binary_weights = weights if binary_sample_weight is None else np.asarray(binary_sample_weight)
        if self.class_weight:
            binary_weights = binary_weights * [self.class_weight.get(label, 1) for label in y.tolist()]
        mask = binary_weights > 0
        self.binary_estimator_ = clone(self.binary_estimator)
        self.binary_estimator_.fit(X[mask], is_attack[mask], sample_weight=binary_weights[mask])

        self.classes_ = np.unique(y[weights > 0])
        self.multiclass_estimators_ = []
        for is_in_group in (~is_attack, is_attack):
            mask = is_in_group & (weights > 0)
            estimator = clone(self.multiclass_estimator).set_params(class_weight=self.class_weight)
            self.multiclass_estimators_.append(estimator.fit(X[mask], y[mask], sample_weight=weights[mask]))
        return self

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return the class probabilities, with a column for each of `classes_`."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return TwoStageModel(self.classes_, self.binary_estimator_, tuple(self.multiclass_estimators_)).predict_proba(X)


class EstimatorAdapter(ProbabilisticClassifier):
    """The adapter adds `class_weight`, `predict_proba` and optional standardization to a clone of `estimator`.

    The clone receives the labels 0 to n - 1, as XGBoost requires. `method` is set if `estimator` is the user's own.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        standardize: bool = False,
        class_weight: dict[int, float] | None = None,
        method: CustomMethod | None = None,
    ) -> None:
        self.estimator = estimator
        self.standardize = standardize
        self.class_weight = class_weight
        self.method = method

    def fit(self, X: FloatArray, y: IntArray, sample_weight: SampleWeight | None = None) -> Self:
        """Fit the clone, weighting each row by the product of `sample_weight` and `class_weight`.

        If `estimator` accepts no weights, `class_weight` multiplies its probabilities instead, as it does KNN's votes.
        """
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        class_weights = np.array([self.class_weight[label] if self.class_weight else 1 for label in self.classes_])
        self.probability_weights_ = np.ones(len(self.classes_))
        with self._guard_call():
            fit_params = {}
            if self.class_weight or sample_weight is not None:
                if name := _find_weight_parameter(self.estimator):
                    fit_params[name] = validate_sample_weight(sample_weight, len(y)) * class_weights[class_indices]
                elif sample_weight is None and hasattr(self.estimator, "predict_proba"):
                    self.probability_weights_ = class_weights
                else:
                    raise InputError(
                        "It has no sample_weight parameter and no predict_proba, so it cannot use class weights. "
                        "Set 'resampler' to a value other than 'weights'."
                    )
            self.scaler_ = StandardScaler(with_mean=self.standardize, with_std=self.standardize)
            self.scaler_.fit(X, sample_weight=sample_weight)
            self.estimator_ = clone(self.estimator)
            self.estimator_.fit(self.scaler_.transform(X), class_indices, **fit_params)
        return self

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return the class probabilities, with a column for each of `classes_`."""
        check_is_fitted(self)
        X = self.scaler_.transform(np.clip(X, -MAX_SCALED_VALUE, MAX_SCALED_VALUE))
        with self._guard_call():
            # A sampler in a pipeline may have removed a class.
            class_indices = getattr(self.estimator_, "classes_", np.arange(len(self.classes_)))
            probabilities = np.zeros((len(X), len(self.classes_)))
            probabilities[:, class_indices] = _predict_class_scores(self.estimator_, X, np.asarray(class_indices))
            probabilities *= self.probability_weights_
            # For a row far from every class, rounding errors keep the probabilities from summing to 1.
            totals = probabilities.sum(axis=1, keepdims=True)
            if self.method and not (np.isfinite(totals) & (totals > 0)).all():
                raise InputError("Its class probabilities for a row are NaN, infinite or all zero.")
        return np.asarray(probabilities / totals)

    def _guard_call(self) -> AbstractContextManager[None]:
        return self.method.guard_call() if self.method else nullcontext()


def _find_weight_parameter(estimator: BaseEstimator) -> str | None:
    """Return the name of the parameter of `fit` that passes sample weights to the final classifier, if it has one."""
    if isinstance(estimator, Pipeline):
        step_name, classifier = estimator.steps[-1]
        name = _find_weight_parameter(classifier)
        has_sampler = any(hasattr(step, "fit_resample") for _, step in estimator.steps)  # It changes the row count.
        return f"{step_name}__{name}" if name and not has_sampler else None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _predict_class_scores(estimator: BaseEstimator, X: FloatArray, labels: IntArray) -> FloatArray:
    """Return a non-negative score for each row and each of `labels`.

    Without `predict_proba`, the predicted label scores 1. The softmax of any `decision_function` is added, which
    orders the rows for a ROC curve and cannot change the prediction.
    """
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X))
    scores = (np.reshape(estimator.predict(X), (-1, 1)) == labels).astype(float)
    has_pairwise_margins = any(isinstance(value, str) and value == "ovo" for value in estimator.get_params().values())
    if hasattr(estimator, "decision_function") and (len(labels) == 2 or not has_pairwise_margins):
        margins = estimator.decision_function(X)
        margins = np.column_stack([np.zeros(len(X)), margins]) if margins.ndim == 1 else margins
        if margins.shape == scores.shape:
            scores += 0.5 * softmax(margins, axis=1)
    return np.asarray(scores)
