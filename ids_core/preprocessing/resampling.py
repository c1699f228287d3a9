"""Apply a resampler to a set of rows, and keep track of the real rows that it retains and removes."""

import numpy as np
import pandas as pd

from ids_core.config import CustomMethod, SamplingConfig
from ids_core.estimators import NeighborSearch
from ids_core.exceptions import InputError
from ids_core.preprocessing.oversampling import RESAMPLERS, OversamplingReport, oversample_classes, restore_categories
from ids_core.preprocessing.split import SYNTHETIC_ROW_INDEX, RowSubset
from ids_core.preprocessing.transforms import compute_one_hot_widths, one_hot_encode
from ids_core.utils import BoolArray, FloatArray, IntArray, hash_rows, reserve_memory


def resample_rows(
    real: RowSubset, is_categorical: BoolArray, requested_counts: IntArray, config: SamplingConfig
) -> tuple[RowSubset, tuple[OversamplingReport, ...]]:
    """Return the retained rows of `real`, then the synthetic rows. A user's sampler ignores `requested_counts`."""
    reports: tuple[OversamplingReport, ...] = ()
    if isinstance(config.resampler, CustomMethod):
        is_retained, x, y = _apply_custom_sampler(config.resampler, real, is_categorical, config.seed)
    else:
        positive_counts = {index: count for index, count in enumerate(requested_counts.tolist()) if count > 0}
        x, y, reports = oversample_classes(real.x, real.y, is_categorical, positive_counts, config)
        is_retained = np.ones(len(real.y), bool)
    row_indices = np.append(real.row_indices, np.full(len(y), SYNTHETIC_ROW_INDEX))
    is_retained = np.append(is_retained, np.ones(len(y), bool))
    x, y = np.vstack([real.x, x]), np.append(real.y, y)
    if RESAMPLERS[config.resampler].removes_tomek_links:
        is_retained = ~find_tomek_links(_encode_rows(x, is_categorical)[0], y)
        is_retained |= ~np.isin(y, real.y[is_retained[: len(real.y)]])  # No class loses all of its real rows.
    removed_row_indices = real.row_indices[~is_retained[: len(real.y)]]
    if not is_retained.all():
        x, y, row_indices = x[is_retained], y[is_retained], row_indices[is_retained]
    return RowSubset(np.asfortranarray(x), y, row_indices, removed_row_indices), reports


def find_tomek_links(points: FloatArray, y: IntArray) -> BoolArray:
    """Return the mask of the rows that form a pair of mutual nearest neighbors with a row of another class."""
    search = NeighborSearch(points)

    def find_nearest_other(rows: IntArray) -> IntArray:
        first, second = search.find_nearest(points[rows], 2).T
        return np.asarray(np.where(first == rows, second, first))

    rows = np.flatnonzero(y != np.bincount(y).argmax())  # Each link has a row outside the largest class.
    is_link = np.zeros(len(y), bool)
    if len(rows):
        neighbors = find_nearest_other(rows)
        rows, neighbors = rows[y[rows] != y[neighbors]], neighbors[y[rows] != y[neighbors]]
        is_mutual = find_nearest_other(neighbors) == rows
        is_link[rows[is_mutual]] = is_link[neighbors[is_mutual]] = True
    return is_link


def _encode_rows(x: FloatArray, is_categorical: BoolArray) -> tuple[FloatArray, IntArray]:
    """Return `x` with one-hot categories, and the one-hot width of each feature."""
    widths = compute_one_hot_widths(x, is_categorical)
    dimension_count = len(widths) + widths.sum()
    reserve_memory(5 * 8 * dimension_count * len(x), f"Resampling {len(x):,} rows in {dimension_count:,} dimensions")
    return one_hot_encode(x, widths), widths


def _apply_custom_sampler(
    method: CustomMethod, real: RowSubset, is_categorical: BoolArray, seed: int
) -> tuple[BoolArray, FloatArray, IntArray]:
    """Return the mask of the rows of `real` that the sampler retains, and the features and classes of its new rows.

    Rows are matched by content, because a sampler may reorder them and need not report their indices.
    """
    points, widths = _encode_rows(real.x, is_categorical)
    with method.guard_call():
        new_points, y = method.instantiate(seed).fit_resample(points.copy(), real.y.copy())
        new_points, y = np.asarray(new_points, float), np.asarray(y)
        if y.ndim != 1 or new_points.shape != (len(y), points.shape[1]) or not np.isfinite(new_points).all():
            raise InputError(f"fit_resample must return finite rows of {points.shape[1]} columns, each with a class.")
        if not np.isin(y, real.y).all() or len(np.unique(y)) < 2:
            raise InputError("fit_resample must return at least two classes, and only classes that it received.")
    y = y.astype(real.y.dtype)
    real_keys, new_keys = _compute_row_keys(points, real.y), _compute_row_keys(new_points, y)
    is_synthetic = ~np.isin(new_keys, real_keys)
    x, y = new_points[is_synthetic], y[is_synthetic]
    if widths.any():
        synthetic_points, x = x, np.empty((len(y), len(widths)))
        for class_index in np.unique(y):
            mask, real_mask = y == class_index, real.y == class_index
            x[mask] = restore_categories(synthetic_points[mask], real.x[real_mask], points[real_mask], widths == 0)
    return np.isin(real_keys, new_keys), x, y


def _compute_row_keys(points: FloatArray, y: IntArray) -> IntArray:
    """Return a hash of each row, its class, and the number of earlier rows that are identical to it."""
    hashes = hash_rows(np.column_stack([points, y]))
    return np.asarray(hashes + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64))
