"""Define `Split`, which holds the training and test rows, and its binned and tabular views."""

import threading
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ids_core.config import SamplingConfig
from ids_core.datasets import Dataset
from ids_core.exceptions import Note
from ids_core.io import Flows
from ids_core.metrics import compute_effective_counts
from ids_core.preprocessing.folds import Fold, get_test_fraction
from ids_core.preprocessing.oversampling import OversamplingReport
from ids_core.preprocessing.sampling_plan import ClassPlan
from ids_core.preprocessing.transforms import (
    MAX_BIN_COUNT,
    PAPER_MAX_BIN_COUNT,
    FeatureScaler,
    assign_bins,
    compute_bin_edges,
)
from ids_core.utils import BoolArray, FloatArray, IntArray, compute_digest, find_unique_rows, make_unique_name

FeatureIndices = tuple[int, ...]
"""The tuple holds indices into `Dataset.features`."""
SYNTHETIC_ROW_INDEX = -1


@dataclass(frozen=True, eq=False)
class RowSubset:
    """A subset holds scaled features `x`, class indices `y`, and each row's dataset index or `SYNTHETIC_ROW_INDEX`."""

    x: FloatArray
    y: IntArray
    row_indices: IntArray
    removed_row_indices: IntArray = field(default_factory=lambda: np.empty(0, int))
    """The resampler received the real rows with these dataset indices, and removed them."""

    @property
    def is_synthetic(self) -> BoolArray:
        """Return the mask of the rows that oversampling generated."""
        return np.asarray(self.row_indices == SYNTHETIC_ROW_INDEX)

    @property
    def real_row_indices(self) -> IntArray:
        """Return the dataset indices of the rows that are not synthetic."""
        return self.row_indices[~self.is_synthetic]

    @property
    def source_row_indices(self) -> IntArray:
        """Return the dataset indices of the real rows before resampling. Even a removed row is unfit for testing."""
        if not len(self.removed_row_indices):
            return self.real_row_indices
        return np.union1d(self.real_row_indices, self.removed_row_indices)


@dataclass(frozen=True, eq=False)
class LocalTrafficInfo:
    """The metadata describes the local flows that are appended to a split's training and extra holdout rows."""

    flows: Flows
    first_row_index: int
    """The first local flow has this dataset index. All later rows are local too."""
    missing_feature_mask: BoolArray
    """The mask selects the features that are absent from the local flows."""
    benign_count: int
    """This many benign flows are used. They are a sample of those in the files unless `flows.has_all_rows`."""
    notes: tuple[Note, ...]


class _BinCache:
    """The cache holds the bin edges and training bins by feature index, with the lock that guards them."""

    def __init__(self) -> None:
        self.entries: dict[int, tuple[FloatArray, IntArray]] = {}
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[type["_BinCache"], tuple[()]]:
        return _BinCache, ()  # A lock cannot be pickled, so a pickled or deep-copied split has an empty cache.


@dataclass(frozen=True, eq=False)
class Split:
    """A split holds the resampled and scaled training and test rows of a dataset."""

    dataset: Dataset
    config: SamplingConfig
    class_plans: tuple[ClassPlan, ...]
    scaler: FeatureScaler
    train: RowSubset
    test: RowSubset
    extra_holdout: RowSubset
    """These are the real rows of excluded classes and benign rows above the cap, minus duplicates of training rows."""
    rare_train_mask: BoolArray
    """The mask selects the `extra_holdout` rows that a binary estimator may train on: half of each too rare attack."""
    oversampling_reports: tuple[OversamplingReport, ...]
    class_weight: dict[int, float] | None
    notes: tuple[Note, ...]
    fold: Fold | None = None
    local_traffic: LocalTrafficInfo | None = None
    # With `init=False`, `dataclasses.replace` creates an empty cache, since the copy may have other training rows.
    _bin_cache: _BinCache = field(default_factory=_BinCache, init=False, repr=False)

    @property
    def local_traffic_notes(self) -> tuple[Note, ...]:
        """Return the notes on the local traffic, if there is any."""
        return self.local_traffic.notes if self.local_traffic else ()

    @property
    def local_holdout_mask(self) -> BoolArray:
        """Return the mask of the local flows among the `test` rows followed by the `extra_holdout` rows."""
        first_local_index = self.local_traffic.first_row_index if self.local_traffic else len(self.dataset.y)
        return np.append(self.test.row_indices, self.extra_holdout.row_indices) >= first_local_index

    @property
    def test_fraction(self) -> float:
        """Return the nominal fraction of the sampled rows that are test rows."""
        return get_test_fraction(self.config, self.fold)

    @property
    def is_leaky(self) -> bool:
        """Return whether the split was resampled before the test rows were held out."""
        return self.config.protocol == "paper"

    @cached_property
    def digest(self) -> str:
        """Return a digest that is equal for splits that were built from the same data, settings and fold."""
        dataset, holdout = self.dataset, (self.test.x, self.test.y, self.extra_holdout.x, self.extra_holdout.y)
        schema = dataset.feature_names, dataset.classes, dataset.benign_classes
        return compute_digest(self.config, self.fold, schema, self.train.row_indices, *holdout)

    @cached_property
    def trained_class_indices(self) -> IntArray:
        """Return the indices in `dataset.classes` of the classes with a nonzero target count."""
        return np.flatnonzero([plan.target_count for plan in self.class_plans])

    @cached_property
    def trained_classes(self) -> tuple[str, ...]:
        """Return the names of the classes with a nonzero target count."""
        return tuple(self.dataset.classes[index] for index in self.trained_class_indices)

    @cached_property
    def benign_class_indices(self) -> tuple[int, ...]:
        """Return the indices in `dataset.classes` of the trained benign classes."""
        return tuple(self.trained_class_indices[self.dataset.is_benign[self.trained_class_indices]].tolist())

    @cached_property
    def constant_feature_mask(self) -> BoolArray:
        """Return the mask of the features that are constant in the training rows."""
        return np.asarray(self.train.x.min(axis=0) == self.train.x.max(axis=0))

    @cached_property
    def test_group_ids(self) -> IntArray:
        """Return the duplicate group ID of each test row. A real row has the same ID in every split of the dataset."""
        group_ids = self.dataset.duplicate_group_ids[self.test.row_indices]
        is_synthetic = self.test.is_synthetic
        group_ids[is_synthetic] = len(self.dataset.y) + find_unique_rows(self.test.x[is_synthetic])[1]
        return group_ids

    @cached_property
    def effective_test_counts(self) -> FloatArray:
        """Return the effective test sample size of each trained class, which discounts duplicate rows."""
        counts = compute_effective_counts(self.test.y, self.test_group_ids, len(self.class_plans))
        return counts[self.trained_class_indices]

    def table(self) -> pd.DataFrame:
        """Return the row counts by class, as in the paper's Table 2. `train` and `test` include synthetic rows."""

        def count_classes(y: IntArray) -> IntArray:
            return np.bincount(y, minlength=len(self.class_plans))

        synthetic_test_counts = count_classes(self.test.y[self.test.is_synthetic])
        columns = {
            "class": self.dataset.classes,
            "usable": [plan.usable_count for plan in self.class_plans],
            "train": count_classes(self.train.y),
            "test": count_classes(self.test.y),
            "synthetic": count_classes(self.train.y[self.train.is_synthetic]) + synthetic_test_counts,
            "synthetic in test": synthetic_test_counts,
        }
        return pd.DataFrame(columns)


def get_training_bins(split: Split, feature_index: int) -> tuple[FloatArray, IntArray]:
    """Return a feature's bin edges and the bin of each training row, computed once for all trials on `split`."""
    cache = split._bin_cache
    with cache.lock:
        if feature_index not in cache.entries:
            values = split.train.x[:, feature_index]
            edges = compute_bin_edges(values, split.train.y, PAPER_MAX_BIN_COUNT if split.is_leaky else MAX_BIN_COUNT)
            cache.entries[feature_index] = edges, assign_bins(values, edges)
        return cache.entries[feature_index]


def stack_training_bins(split: Split, feature_indices: FeatureIndices) -> IntArray:
    """Return the binned training rows, with shape (n_rows, len(feature_indices))."""
    return np.column_stack([get_training_bins(split, index)[1] for index in feature_indices])


def balanced_frames(split: Split) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training and test rows of a split as DataFrames in the units of the input files.

    Parameters
    ----------
    split : Split
        The split, as returned by `balance`.

    Returns
    -------
    train, test : pandas.DataFrame
        The features, the label column, and a boolean column `synthetic` that marks the oversampled rows.
    """
    return _build_frame(split, split.train), _build_frame(split, split.test)


def _build_frame(split: Split, subset: RowSubset) -> pd.DataFrame:
    dataset = split.dataset
    x = dataset.x[subset.row_indices]
    x[subset.is_synthetic] = split.scaler.inverse_transform(subset.x[subset.is_synthetic])
    columns = {feature.name: feature.decode_values(x[:, index]) for index, feature in enumerate(dataset.features)}
    columns[dataset.label_column] = np.array(dataset.classes, object)[subset.y]
    return pd.DataFrame(columns | {make_unique_name("synthetic", columns): subset.is_synthetic})
