"""Select a feature subset by greedy forward search, scored by a decision tree on a sample of the training rows."""

from typing import TYPE_CHECKING

import numpy as np

from ids_core.datasets import merge_benign_classes
from ids_core.exceptions import InputError
from ids_core.preprocessing import FeatureIndices, Split, get_training_bins, select_holdout_rows
from ids_core.utils import BoolArray, FloatArray, IntArray, check_cancelled, compute_contingency_table

if TYPE_CHECKING:
    from sklearn.tree import DecisionTreeClassifier

_MAX_SEARCH_STEPS = 20
_WIDE_SEARCH_STEPS = 8
"""This many initial steps evaluate more candidates, because these steps matter most and cost least."""
_MAX_TRAIN_ROWS_PER_CLASS = 500
_MAX_VALIDATION_ROWS_PER_CLASS = 1000
_MIN_ROWS_FOR_FULL_WEIGHT = 20
"""A class with fewer validation rows has less weight, so that a single row cannot select a feature."""
_COARSE_BIN_COUNT = 12
_MIN_LEAF_SIZE = 40
_PRIOR_WEIGHT = 2
"""The class distribution of a leaf smooths each of its bins with this many pseudo-rows."""
_PROBABILITY_OFFSET = 0.02
"""This offset is added to a probability to bound the log loss of one error."""


def rank_by_forward_search(split: Split, candidates: FeatureIndices, seed: int) -> dict[int, float]:
    """Return the features in order of selection, each with the macro recall of the subset that ends with it."""
    scorer = _SubsetScorer(split, candidates, seed)
    scores: dict[int, float] = {}
    latest_gains: dict[int, float] = {}
    current_recall = scorer.compute_macro_recall(())
    for step in range(min(_MAX_SEARCH_STEPS, len(candidates))):
        selected = tuple(scores)
        remaining = tuple(index for index in candidates if index not in scores)
        # The shortlist has the features with the highest estimated gain, then those with the highest measured gain.
        estimated_count, measured_count = (6, 2) if step < _WIDE_SEARCH_STEPS else (2, 1)
        order = np.argsort(-scorer.estimate_gains(selected, remaining), kind="stable")
        shortlist = [remaining[index] for index in order[:estimated_count]]
        measured = [index for index in latest_gains if index not in (*selected, *shortlist)]
        shortlist += sorted(measured, key=lambda index: -latest_gains[index])[:measured_count]

        recalls = {index: scorer.compute_macro_recall((*selected, index)) for index in shortlist}
        latest_gains |= {index: recall - current_recall for index, recall in recalls.items()}
        best_index = max(recalls, key=recalls.__getitem__)
        scores[best_index] = current_recall = recalls[best_index]
    return scores


def compute_marginal_gains(split: Split, feature_indices: FeatureIndices, seed: int) -> FloatArray:
    """Return the macro recall that each feature of `feature_indices` adds to the features before it."""
    scorer = _SubsetScorer(split, feature_indices, seed)
    return np.diff([scorer.compute_macro_recall(feature_indices[:count]) for count in range(len(feature_indices) + 1)])


class _BinnedSample:
    """A binned sample holds the labels and the bin indices, by candidate feature, of some of the training rows."""

    def __init__(self, split: Split, y_train: IntArray, row_indices: IntArray, candidates: FeatureIndices) -> None:
        self.y = y_train[row_indices]
        self.bins: dict[int, IntArray] = {}
        self.coarse_bins: dict[int, IntArray] = {}
        for index in candidates:
            edges, bins = get_training_bins(split, index)
            self.bins[index] = bins[row_indices]
            self.coarse_bins[index] = self.bins[index].astype(int) * _COARSE_BIN_COUNT // (len(edges) + 1)

    def stack_bins(self, feature_indices: FeatureIndices) -> FloatArray:
        return np.column_stack([self.bins[index] for index in feature_indices]).astype(np.float32)


class _SubsetScorer:
    """The scorer tests subsets on a holdout set. Duplicate rows stay on one side, so memorization gains nothing."""

    def __init__(self, split: Split, candidates: FeatureIndices, seed: int) -> None:
        rng = np.random.default_rng(seed)
        real_indices = np.flatnonzero(~split.train.is_synthetic)
        y_train = merge_benign_classes(split.dataset.is_benign)[split.train.y]
        y = y_train[real_indices]
        if len(np.unique(y)) < min(2, len(np.unique(y_train))):
            raise InputError("Forward search requires original rows of two classes, but the resampler replaced them.")
        _, group_ids = np.unique(split.dataset.duplicate_group_ids[split.train.real_row_indices], return_inverse=True)
        is_validation = select_holdout_rows(y, group_ids, 0.5, rng.random(group_ids.max() + 1))
        is_train = ~is_validation
        if not is_validation.any():  # Each class has only one unique flow.
            is_validation = is_train

        def draw_sample(row_mask: BoolArray, max_class_size: int) -> _BinnedSample:
            by_class = [rng.permutation(real_indices[row_mask & (y == label)]) for label in np.unique(y)]
            row_indices = np.concatenate([indices[:max_class_size] for indices in by_class])
            return _BinnedSample(split, y_train, row_indices, candidates)

        self._seed = seed
        self._class_count = len(split.class_plans)
        self._train = draw_sample(is_train, _MAX_TRAIN_ROWS_PER_CLASS)
        self._validation = draw_sample(is_validation, _MAX_VALIDATION_ROWS_PER_CLASS)
        # The classes have the same relative weights as in the resampled training set.
        weights = np.bincount(y_train)[self._train.y] / np.bincount(self._train.y)[self._train.y]
        self._train_weights = weights / weights.mean()
        weights = 1 / np.maximum(np.bincount(self._validation.y), _MIN_ROWS_FOR_FULL_WEIGHT)[self._validation.y]
        self._validation_weights = weights / weights.sum()

    def compute_macro_recall(self, feature_indices: FeatureIndices) -> float:
        """Return the macro recall of a tree on `feature_indices`, or of the best constant prediction if it is empty."""
        if not feature_indices:
            return float(np.bincount(self._validation.y, self._validation_weights).max())
        tree = self._fit_tree(feature_indices)
        y_pred = tree.predict(self._validation.stack_bins(feature_indices), check_input=False)
        return float(self._validation_weights @ (y_pred == self._validation.y))

    def estimate_gains(self, selected: FeatureIndices, candidates: FeatureIndices) -> FloatArray:
        """Estimate what each of `candidates` would add to `selected`, at about 1% of the cost of fitting a tree.

        A small tree on `selected` partitions the rows into leaves, and the candidate's coarse bins partition each
        leaf into cells. The estimate is the mean log probability of the true class in a validation row's cell.
        """
        train, validation, weights = self._train, self._validation, self._train_weights
        train_leaves, validation_leaves = np.zeros(len(train.y), int), np.zeros(len(validation.y), int)
        if selected:
            tree = self._fit_tree(selected, _MIN_LEAF_SIZE)
            leaf_ids, train_leaves = np.unique(tree.apply(train.stack_bins(selected)), return_inverse=True)
            validation_leaves = np.searchsorted(leaf_ids, tree.apply(validation.stack_bins(selected)))
        counts = compute_contingency_table(train_leaves, train.y, (train_leaves.max() + 1, self._class_count), weights)
        priors = (counts / counts.sum(axis=1, keepdims=True))[validation_leaves, validation.y]
        cell_count = len(counts) * _COARSE_BIN_COUNT
        estimates = []
        for index in candidates:
            train_cells = train_leaves * _COARSE_BIN_COUNT + train.coarse_bins[index]
            cells = validation_leaves * _COARSE_BIN_COUNT + validation.coarse_bins[index]
            counts = compute_contingency_table(train_cells, train.y, (cell_count, self._class_count), weights)
            totals = np.bincount(train_cells, weights, cell_count)
            probabilities = (counts[cells, validation.y] + _PRIOR_WEIGHT * priors) / (totals[cells] + _PRIOR_WEIGHT)
            estimates.append(self._validation_weights @ np.log(probabilities + _PROBABILITY_OFFSET))
        return np.array(estimates)

    def _fit_tree(self, feature_indices: FeatureIndices, min_samples_leaf: int = 1) -> "DecisionTreeClassifier":
        import sklearn
        from sklearn.tree import DecisionTreeClassifier

        check_cancelled()
        tree = DecisionTreeClassifier(min_samples_leaf=min_samples_leaf, random_state=self._seed)
        X = self._train.stack_bins(feature_indices)
        with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
            return tree.fit(X, self._train.y, self._train_weights, check_input=False)
