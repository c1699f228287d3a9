"""Define the portable models: fitted classifiers as plain arrays, which predict without the library that fitted them.

A project stores their fields, so a change to what a field means needs a new format version.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ids_core.estimators.neighbors import NeighborSearch
from ids_core.estimators.trees import PlainData, TreeEnsemble, is_index_array, require_valid
from ids_core.utils import FloatArray, IntArray, compute_contingency_table

MAX_SCALED_VALUE = 1e9
"""Inputs are limited to this multiple of the training range. Many classifiers overflow on a flow's largest values."""
_MIN_SPARSE_LEAVES = 100_000
"""Fewer leaves are summed in NumPy, which takes less time than importing SciPy."""
_MAX_NEIGHBOR_COUNT, _MAX_CLASS_COUNT_CELLS, _MAX_ROW_MAGNITUDE = 100, 1 << 28, 1e150
_MAX_LAYER_WIDTH = 4096


def _compute_softmax(scores: FloatArray) -> FloatArray:
    """Return the softmax of each row of `scores`. A single column is the log-odds of the second of two classes."""
    with np.errstate(over="ignore"):
        scores = np.nan_to_num(scores)
        if scores.shape[1] == 1:
            probabilities = 1 / (1 + np.exp(-scores))
            return np.hstack([1 - probabilities, probabilities])
        exponentials = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class PortableModel(PlainData):
    """The base class holds the sorted indices of the classes that the model was fitted on."""

    has_binned_input: ClassVar[bool] = False
    classes: IntArray

    @property
    def classes_(self) -> IntArray:
        """Return `classes`, under the name that scikit-learn's classifiers use."""
        return self.classes

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return the probabilities for the encoded rows `X`, with a column for each of `classes`."""
        raise NotImplementedError

    def validate(self, feature_count: int, class_count: int) -> None:
        """Raise `InputError` unless the fields agree with each other and with `feature_count` input columns."""
        is_valid = len(self.classes) and is_index_array(self.classes, class_count) and (np.diff(self.classes) > 0).all()
        require_valid(is_valid, f"classes must be increasing indices below {class_count}")


@dataclass(frozen=True, eq=False)
class ForestModel(PortableModel):
    """The model averages the class probabilities in the leaves of one or more trees."""

    has_binned_input = True
    trees: TreeEnsemble
    entry_counts: IntArray
    """Each node owns this many consecutive items of `entry_columns` and `entry_probabilities`."""
    entry_columns: IntArray
    entry_probabilities: FloatArray

    @cached_property
    def _entry_offsets(self) -> IntArray:
        return np.append(0, np.cumsum(self.entry_counts, dtype=np.int64)).astype(np.int32)

    @cached_property
    def _probability_matrix(self) -> object:
        from scipy import sparse

        arrays = self.entry_probabilities, self.entry_columns, self._entry_offsets
        return sparse.csr_array(arrays, shape=(len(self.entry_counts), len(self.classes)))

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return the mean of the trees' probabilities."""
        totals = np.empty((len(X), len(self.classes)))
        for rows, leaves in self.trees.iter_leaf_batches(X):
            totals[rows] = self.sum_leaf_probabilities(leaves)
        return totals / len(self.trees.roots)

    def sum_leaf_probabilities(self, leaves: IntArray) -> FloatArray:
        """Return the probabilities of the node indices `leaves`, of shape (trees, rows), summed in tree order."""
        (tree_count, row_count), nodes = leaves.shape, leaves.T.ravel()
        if leaves.size >= _MIN_SPARSE_LEAVES:
            from scipy import sparse

            arrays = np.ones(len(nodes)), nodes, np.arange(0, len(nodes) + 1, tree_count, dtype=np.int32)
            indicator = sparse.csr_array(arrays, shape=(row_count, len(self.entry_counts)))
            return np.asarray((indicator @ self._probability_matrix).toarray())
        counts = self.entry_counts[nodes].astype(np.intp)
        entries = (self._entry_offsets[nodes] - np.cumsum(counts) + counts).repeat(counts) + np.arange(counts.sum())
        rows = np.arange(row_count).repeat(tree_count).repeat(counts)
        shape = row_count, len(self.classes)
        return compute_contingency_table(rows, self.entry_columns[entries], shape, self.entry_probabilities[entries])

    def validate(self, feature_count: int, class_count: int) -> None:
        """Validate the trees, and that each leaf has a probability distribution."""
        super().validate(feature_count, class_count)
        self.trees.validate(feature_count)
        counts, probabilities, is_leaf = self.entry_counts, self.entry_probabilities, self.trees.features < 0
        is_valid = np.array_equal(counts > 0, is_leaf) and counts.max() <= len(self.classes)
        require_valid(is_valid, "entry_counts must be 0 for each split, and at most the classes for each leaf")
        is_valid = counts.sum() == len(self.entry_columns) == len(probabilities)
        require_valid(is_valid, "entry_counts must add up to the lengths of entry_columns and entry_probabilities")
        require_valid(is_index_array(self.entry_columns, len(self.classes)), "entry_columns must index classes")
        require_valid(probabilities.min() >= 0 and probabilities.max() < 2, "entry_probabilities must be from 0 to 1")
        totals = np.add.reduceat(probabilities, self._entry_offsets[:-1][is_leaf])
        require_valid(np.allclose(totals, 1), "The entry_probabilities of each leaf must add up to 1")


@dataclass(frozen=True, eq=False)
class BoostingModel(PortableModel):
    """The model adds up the leaves' scores. A round has one tree for each class, or one tree for two classes."""

    has_binned_input = True
    trees: TreeEnsemble
    node_scores: FloatArray

    @property
    def _trees_per_round(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return the softmax of the total scores."""
        scores = np.zeros((self._trees_per_round, len(X)))
        for rows, leaves in self.trees.iter_leaf_batches(X):
            for round_leaves in np.split(leaves, len(leaves) // self._trees_per_round):
                scores[:, rows] += self.node_scores[round_leaves]
        return _compute_softmax(scores.T)

    def validate(self, feature_count: int, class_count: int) -> None:
        """Validate the trees, and that they form whole rounds."""
        super().validate(feature_count, class_count)
        self.trees.validate(feature_count)
        is_valid = len(self.node_scores) == len(self.trees.features) and np.abs(self.node_scores).max() < 1e100
        require_valid(is_valid, "node_scores must have one item for each node, of a magnitude below 1e100")
        is_valid = len(self.classes) > 1 and len(self.trees.roots) % self._trees_per_round == 0
        require_valid(is_valid, "The trees must form whole rounds for two or more classes")


@dataclass(frozen=True, eq=False)
class TwoStageModel(PortableModel):
    """The model multiplies the probability of a group (benign or attack) by that of a class in the group."""

    has_binned_input = True
    binary_model: PortableModel
    group_models: tuple[PortableModel, ...]

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return the products of the two stages' probabilities."""
        probabilities = np.zeros((len(X), len(self.classes)))
        group_probabilities = self.binary_model.predict_proba(X)
        for group_index, model in enumerate(self.group_models):
            columns = np.searchsorted(self.classes, model.classes_)
            probabilities[:, columns] = group_probabilities[:, [group_index]] * model.predict_proba(X)
        return probabilities

    def validate(self, feature_count: int, class_count: int) -> None:
        """Validate each stage, and that the groups partition the classes."""
        super().validate(feature_count, class_count)
        require_valid(len(self.group_models) == len(self.binary_model.classes) == 2, "There must be two groups")
        for model in (self.binary_model, *self.group_models):
            model.validate(feature_count, class_count)
        classes = np.sort(np.concatenate([model.classes for model in self.group_models]))
        require_valid(np.array_equal(classes, self.classes), "group_models must partition classes")


@dataclass(frozen=True, eq=False)
class NeighborModel(PortableModel):
    """The model holds the training rows of KNN. Each of `row_columns` is the index of a row's class in `classes`."""

    rows: FloatArray
    row_columns: IntArray
    neighbor_count: int
    class_weights: FloatArray

    @cached_property
    def _index(self) -> tuple[NeighborSearch, IntArray]:
        search = NeighborSearch(self.rows)
        return search, search.count_classes(self.row_columns, len(self.classes))

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return each class's fraction of the votes."""
        search, class_counts = self._index
        return search.compute_vote_fractions(X, self.neighbor_count, class_counts, self.class_weights)

    def validate(self, feature_count: int, class_count: int) -> None:
        """Validate the shapes, and that distances between the rows cannot overflow."""
        super().validate(feature_count, class_count)
        max_row_count = _MAX_CLASS_COUNT_CELLS // len(self.classes)
        require_valid(0 < len(self.rows) <= max_row_count, f"rows must have 1 to {max_row_count:,} items")
        shape = len(self.row_columns), feature_count
        require_valid(self.rows.shape == shape, f"rows must have shape {shape}")
        is_valid = max(self.rows.max(), -self.rows.min()) < _MAX_ROW_MAGNITUDE
        require_valid(is_valid, f"rows must have magnitudes below {_MAX_ROW_MAGNITUDE}")
        require_valid(is_index_array(self.row_columns, len(self.classes)), "row_columns must index classes")
        is_valid = 0 < self.neighbor_count <= _MAX_NEIGHBOR_COUNT
        require_valid(is_valid, f"neighbor_count must be from 1 to {_MAX_NEIGHBOR_COUNT}")
        weights = self.class_weights
        is_valid = len(weights) == len(self.classes) and weights.min() > 1e-100 and weights.max() < 1e100
        require_valid(is_valid, "class_weights must have a positive item for each class")


@dataclass(frozen=True, eq=False)
class NetworkModel(PortableModel):
    """The model standardizes a row and applies dense layers with ReLU between them. One layer is a linear model."""

    input_mean: FloatArray
    input_scale: FloatArray
    weights: tuple[FloatArray, ...]
    biases: tuple[FloatArray, ...]

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return the softmax of the last layer."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = (X.clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE) - self.input_mean) / self.input_scale
            for index, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
                values = (np.maximum(values, 0) if index else values) @ weights + biases
        return _compute_softmax(values)

    def validate(self, feature_count: int, class_count: int) -> None:
        """Validate that the shapes of the layers lead from the features to the classes."""
        super().validate(feature_count, class_count)
        is_valid = len(self.input_mean) == len(self.input_scale) == feature_count and self.input_scale.min() > 0
        require_valid(is_valid, f"input_mean and the positive input_scale must have {feature_count} items")
        widths = [len(biases) for biases in self.biases]
        is_valid = widths and min(widths) > 0 and max(widths) <= _MAX_LAYER_WIDTH
        require_valid(is_valid, f"biases must have 1 to {_MAX_LAYER_WIDTH:,} items for each layer")
        shapes = list(zip([feature_count, *widths], widths, strict=False))
        require_valid([weights.shape for weights in self.weights] == shapes, "weights must connect consecutive layers")
        require_valid(max(widths[-1], 2) == len(self.classes), "The last layer must have one output for each class")


@dataclass(frozen=True, eq=False)
class GaussianModel(PortableModel):
    """The naive Bayes model has a normal distribution for each class and feature."""

    log_priors: FloatArray
    means: FloatArray
    variances: FloatArray

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return the softmax of the joint log-likelihoods."""
        X, scores = X.clip(-MAX_SCALED_VALUE, MAX_SCALED_VALUE), np.empty((len(X), len(self.classes)))
        with np.errstate(over="ignore", invalid="ignore"):
            for index, (means, variances) in enumerate(zip(self.means, self.variances, strict=True)):
                distances = ((X - means) ** 2 / variances).sum(axis=1)
                scores[:, index] = -0.5 * np.log(2 * np.pi * variances).sum() - 0.5 * distances
            return _compute_softmax(self.log_priors + scores)

    def validate(self, feature_count: int, class_count: int) -> None:
        """Validate the shapes, and that the variances are positive."""
        super().validate(feature_count, class_count)
        require_valid(len(self.log_priors) == len(self.classes) > 1, "log_priors must have one item for each class")
        shape = len(self.classes), feature_count
        is_valid = self.means.shape == self.variances.shape == shape and self.variances.min() > 0
        require_valid(is_valid, f"means and the positive variances must have shape {shape}")
