"""Encode a split's features for an estimator, and fit the model."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ids_core.config import TreeParams
from ids_core.estimators import EstimatorConfig, convert_binned_estimator, convert_continuous_estimator
from ids_core.exceptions import InputError
from ids_core.feature_selection import drop_constant_features
from ids_core.preprocessing import (
    FeatureIndices,
    Split,
    assign_bins,
    compute_one_hot_widths,
    find_unique_binned_rows,
    get_training_bins,
    one_hot_encode,
    stack_training_bins,
)
from ids_core.utils import (
    FloatArray,
    IntArray,
    check_cancelled,
    compute_digest,
    find_unique_rows,
    pluralize,
    reserve_memory,
)

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_PREDICTION_BATCH_SIZE = 8192
_RARE_ATTACK_WEIGHT = 5
"""A flow of a rare attack class has this sample weight in the binary stage of a two-stage classifier."""


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """The encoder converts scaled features to bins for trees, or to values with one-hot categories otherwise."""

    feature_indices: FeatureIndices
    """The indices select the input features, without constant ones and, for trees, without duplicates."""
    bin_edges: tuple[FloatArray, ...] = ()
    bin_values: tuple[FloatArray | IntArray, ...] = ()
    """A tree receives one of these values for each bin of each feature."""
    one_hot_widths: IntArray | None = None
    """Each entry is a feature's one-hot width (0 for a numeric one). The field is `None` if the features are binned."""

    def assign_bins(self, X: FloatArray) -> IntArray:
        """Return the bin index of each scaled value in `X`."""
        return np.array([assign_bins(values, edges) for values, edges in zip(X.T, self.bin_edges, strict=True)]).T

    def get_bin_values(self, bins: IntArray) -> FloatArray:
        """Return the float32 value that a tree receives for each bin index in `bins`."""
        columns = [values[indices] for indices, values in zip(bins.T, self.bin_values, strict=True)]
        return np.array(columns, np.float32).T


class ProbabilityAverager:
    """The averager keeps a running mean of estimators' probabilities for `X`, the scaled inputs of `encoder`."""

    def __init__(
        self, encoder: FeatureEncoder, X: FloatArray, class_count: int, predict_params: Mapping[str, Any]
    ) -> None:
        if encoder.one_hot_widths is not None:
            self._inputs = one_hot_encode(X, encoder.one_hot_widths)
            self._inverse: IntArray = np.arange(len(X))
        else:
            bins = encoder.assign_bins(X)
            unique_indices, self._inverse = find_unique_rows(bins)
            self._inputs = np.ascontiguousarray(encoder.get_bin_values(bins[unique_indices]))
        self._class_count = class_count
        self._predict_params = predict_params
        self._estimator_count = 0

    def add_estimator(self, estimator: "BaseEstimator") -> None:
        """Add the probabilities of `estimator`, whose `classes_` must equal those of the earlier estimators."""
        if not self._estimator_count:
            self._class_indices = estimator.classes_
            self._total = np.zeros((len(self._inputs), len(self._class_indices)))
        for start in range(0, len(self._inputs), _PREDICTION_BATCH_SIZE):
            check_cancelled()
            batch = slice(start, start + _PREDICTION_BATCH_SIZE)
            self._total[batch] += estimator.predict_proba(self._inputs[batch], **self._predict_params)
        self._estimator_count += 1

    def compute_mean(self) -> FloatArray:
        """Return the mean probabilities, of shape (rows, class_count). A class without training rows gets 0."""
        probabilities = np.zeros((len(self._inverse), self._class_count))
        probabilities[:, self._class_indices] = (self._total / self._estimator_count)[self._inverse]
        return probabilities


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model pairs a fitted classifier with the encoder of its input."""

    encoder: FeatureEncoder
    estimator: Any
    """This is a scikit-learn classifier or a `PortableModel`."""
    class_count: int
    predict_params: Mapping[str, Any]

    @cached_property
    def nbytes(self) -> int:
        """Return the approximate size of the estimator in bytes, without copying its arrays."""
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(self.estimator, protocol=5, buffer_callback=buffers.append)
        return len(pickled) + sum(memoryview(buffer).nbytes for buffer in buffers)

    def predict_proba(self, x: FloatArray) -> FloatArray:
        """Return probabilities of shape (rows, class_count) for `x`, the scaled input features of `encoder`."""
        averager = ProbabilityAverager(self.encoder, x, self.class_count, self.predict_params)
        averager.add_estimator(self.estimator)
        return averager.compute_mean()

    def to_portable(self) -> "FittedModel":
        """Return the same model with a `PortableModel` as its estimator, or this model if it has no such form."""
        encoder = self.encoder
        if encoder.one_hot_widths is None:
            pairs = [np.unique(values.astype(np.float32), return_inverse=True) for values in encoder.bin_values]
            estimator = convert_binned_estimator(self.estimator, [levels for levels, _ in pairs])
            encoder = replace(encoder, bin_values=tuple(level_indices for _, level_indices in pairs))
        else:
            estimator = convert_continuous_estimator(self.estimator)
        return FittedModel(encoder, estimator, self.class_count, {}) if estimator else self


def fit_encoder(split: Split, feature_indices: FeatureIndices, config: EstimatorConfig) -> FeatureEncoder:
    """Return the encoder of `feature_indices`, or raise `InputError` if `config` cannot be trained on `split`."""
    indices = drop_constant_features(feature_indices, split.constant_feature_mask)
    if not indices:
        raise InputError("Training requires a non-constant feature, but the selected features include none.")
    if split.train.y.min() == split.train.y.max():
        raise InputError("Only one class has training rows, because the other classes have too few unique flows.")
    if config.spec.is_two_stage and len(np.unique(split.dataset.is_benign[split.train.y])) < 2:
        raise InputError(f"Classifier {config.name!r} requires both benign flows and attacks in the training set.")
    if config.spec.has_continuous_input:
        widths = compute_one_hot_widths(split.train.x[:, indices], split.scaler.is_categorical[list(indices)])
        return FeatureEncoder(indices, one_hot_widths=widths)
    index_by_digest: dict[str, int] = {}
    for index in indices:
        index_by_digest.setdefault(compute_digest(get_training_bins(split, index)[1]), index)
    unique_indices = tuple(index_by_digest.values())
    bin_edges = tuple(get_training_bins(split, index)[0] for index in unique_indices)
    # scikit-learn's trees cannot separate scaled values less than 1e-7 apart, such as microseconds in a range
    # of minutes. Bin indices remove that limit; the paper's protocol keeps it, because the paper's trees had it.
    bin_values = tuple(np.append(0, edges) if split.is_leaky else np.arange(len(edges) + 1) for edges in bin_edges)
    return FeatureEncoder(unique_indices, bin_edges, bin_values)


def reserve_training_memory(
    split: Split, encoder: FeatureEncoder, config: EstimatorConfig, prediction_row_count: int = 0
) -> None:
    """Reserve the memory to fit one estimator or tree, and to predict `prediction_row_count` rows with it."""
    row_count, feature_count, class_count = len(split.train.y), len(encoder.feature_indices), len(split.class_plans)
    if encoder.one_hot_widths is None:  # A tree has about one node per row.
        bytes_per_row = 8 * feature_count + 64
    else:  # KNN keeps copies of its rows.
        bytes_per_row = 32 * (feature_count + encoder.one_hot_widths.sum())
    training_bytes = row_count * (bytes_per_row + 8 * class_count)
    prediction_bytes = prediction_row_count * (3 * 8 * class_count + 16 * feature_count)
    data_size = f"{row_count:,} rows of {pluralize(feature_count, 'feature')} and {class_count} classes"
    reserve_memory(training_bytes + prediction_bytes, f"{config.spec.title} on {data_size}")


def build_estimator(split: Split, config: EstimatorConfig) -> "BaseEstimator":
    """Return the unfitted estimator of `config`, with the parameters that depend on `split`."""
    estimator = config.spec.build_estimator(config.params).set_params(class_weight=split.class_weight)
    if config.spec.is_two_stage:
        estimator.set_params(benign_classes=tuple(np.flatnonzero(split.dataset.is_benign).tolist()))
    return estimator


def prepare_training_data(
    split: Split, encoder: FeatureEncoder, config: EstimatorConfig
) -> tuple[FloatArray, IntArray, Mapping[str, FloatArray | IntArray]]:
    """Return `X`, `y` and the keyword arguments for `fit`. Duplicate binned rows become one weighted row."""
    y = split.train.y
    if encoder.one_hot_widths is not None:
        return one_hot_encode(split.train.x[:, encoder.feature_indices], encoder.one_hot_widths), y, {}
    bins = stack_training_bins(split, encoder.feature_indices)
    if config.spec.is_two_stage:
        rare_x = split.extra_holdout.x[split.rare_train_mask][:, encoder.feature_indices]
        bins = np.vstack([bins, encoder.assign_bins(rare_x)])
        y = np.append(y, split.extra_holdout.y[split.rare_train_mask])
    if not isinstance(config.params, TreeParams) or config.params.leaf == 1:
        unique_indices, inverse = find_unique_binned_rows(bins, y)
    else:
        unique_indices = inverse = np.arange(len(y))  # `min_samples_leaf` counts rows and ignores their weights.
    fit_params = {"sample_weight": np.bincount(inverse[: len(split.train.y)], minlength=len(unique_indices))}
    if config.spec.is_two_stage:
        # The binary stage is more accurate on real rows only, but a user's sampler may have replaced a whole class.
        has_real_rows = np.isin(split.train.y, split.train.y[~split.train.is_synthetic])
        train_weights = np.where(split.train.is_synthetic & has_real_rows, 0, 1)
        rare_weights = np.full(split.rare_train_mask.sum(), _RARE_ATTACK_WEIGHT)
        fit_params["binary_sample_weight"] = np.bincount(inverse, np.append(train_weights, rare_weights))
    return encoder.get_bin_values(bins[unique_indices]), y[unique_indices], fit_params


def fit_model(split: Split, feature_indices: FeatureIndices, config: EstimatorConfig) -> FittedModel:
    """Fit a model on the training rows of `split`. Unlike a trial, it is not timed, so a forest uses all cores."""
    encoder = fit_encoder(split, feature_indices, config)
    reserve_training_memory(split, encoder, config)
    estimator = build_estimator(split, config)
    X, y, fit_params = prepare_training_data(split, encoder, config)
    predict_params = config.spec.predict_params
    if config.spec.is_forest:
        estimator.set_params(parallel=True)
        predict_params = {}  # Those of the registry are for a single tree.
    estimator.fit(X, y, **fit_params)
    check_cancelled()
    return FittedModel(encoder, estimator, len(split.class_plans), predict_params)
