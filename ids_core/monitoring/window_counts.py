"""Count flows, distinct items or packets for each group in a sliding window of whole minutes."""

from dataclasses import dataclass

import numpy as np

from ids_core.utils import BoolArray, IntArray

LOW_BITS = 0xFFFF_FFFF
"""This mask selects the second of two values that `pack` combined."""
_CHUNK_SIZE = 2**18


@dataclass(frozen=True)
class WindowCounts:
    """Each entry is a `group`, a `minute` in which it has a flow, and its `count` in the window that ends then.

    The entries are sorted by group and then by minute. No other window can have a higher count.
    """

    group: IntArray
    minute: IntArray
    count: IntArray

    def compute_peaks(self) -> IntArray:
        """Return the highest count of each group, in ascending order of group."""
        return np.maximum.reduceat(self.count, np.flatnonzero(mark_run_starts(self.group)))


def pack(high: IntArray, low: IntArray | int) -> IntArray:
    """Return 64-bit keys that sort by `high` and then by `low`, which are non-negative 32-bit values."""
    keys = high.astype(np.int64)
    keys <<= 32
    keys |= low
    return keys


def mark_run_starts(values: IntArray) -> BoolArray:
    """Return the mask of the entries that differ from their predecessor."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start


def encode_keys(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the sorted unique keys and each key's index among them, in a quarter of the memory of `np.unique`."""
    unique_keys = np.sort(keys)
    unique_keys = unique_keys[mark_run_starts(unique_keys)]
    codes = np.empty(len(keys), np.int32)
    for start in range(0, len(keys), _CHUNK_SIZE):
        chunk = keys[start : start + _CHUNK_SIZE]
        # A search in a large array is several times faster in sorted order, which reuses the processor's cache.
        order = np.argsort(chunk) if len(unique_keys) > _CHUNK_SIZE // 4 else slice(None)
        codes[start : start + _CHUNK_SIZE][order] = np.searchsorted(unique_keys, chunk[order])
    return unique_keys, codes


def count_windows(
    group: IntArray, minute: IntArray, window: int, item: IntArray | None = None, weight: IntArray | None = None
) -> WindowCounts:
    """Count each group's flows in windows of `window` minutes, or its distinct `item`s, or the sum of `weight`.

    Each array has one non-negative entry per flow.
    """
    if item is not None:
        return _count_distinct_items(group, minute, window, item)
    if weight is None:
        cells, totals = _count_cumulatively(pack(group, minute))
    else:
        cells, codes = encode_keys(pack(group, minute))
        totals = np.zeros(len(cells), np.int64)
        np.add.at(totals, codes, weight)
        totals = np.cumsum(totals)
    # A minute is below 2**31, so subtracting the window from a key never reaches the previous group's keys.
    expired = np.concatenate(([0], totals))[np.searchsorted(cells, cells - window, "right")]
    return _make_counts(cells, (totals - expired).astype(np.int32 if weight is None else np.int64))


def _count_distinct_items(group: IntArray, minute: IntArray, window: int, item: IntArray) -> WindowCounts:
    """Count an occurrence of an item until its window ends or the item occurs again, so that none counts twice."""
    item_count = int(item.max(initial=0)) + 1
    pair_keys: IntArray = group.astype(np.int64)
    pair_keys *= item_count
    pair_keys += item
    pair_keys, pair = encode_keys(pair_keys)
    pair_keys //= item_count
    pair_group = pair_keys.astype(np.int32)
    del pair_keys
    starts = pack(pair, minute)
    del pair
    starts.sort()
    ends = starts + window
    np.minimum(ends[:-1], starts[1:], out=ends[:-1])
    for start in range(0, len(starts), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        pair = starts[chunk] >> 32
        shift = (pair_group[pair] - pair) << 32  # This replaces the pair by its group in the high bits.
        starts[chunk] += shift
        ends[chunk] += shift
    del pair_group
    ends.sort()
    cells, totals = _count_cumulatively(starts)
    return _make_counts(cells, (totals - np.searchsorted(ends, cells, "right")).astype(np.int32))


def _count_cumulatively(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Sort `keys` in place, and return the unique keys and the number of keys up to and including each."""
    keys.sort()
    is_last = np.roll(mark_run_starts(keys), -1)
    return keys[is_last], np.flatnonzero(is_last) + 1


def _make_counts(cells: IntArray, counts: IntArray) -> WindowCounts:
    return WindowCounts((cells >> 32).astype(np.int32), (cells & LOW_BITS).astype(np.int32), counts)


def select_ranked(group: IntArray, values: IntArray, rank: IntArray | int, group_count: int) -> IntArray:
    """Return each group's `rank`-th highest value, counted from 1, or 0 if the group has fewer values."""
    sizes = np.bincount(group, minlength=group_count)
    sorted_values = np.append(values[np.lexsort((values, group))], 0)
    return sorted_values[np.where(sizes >= rank, np.cumsum(sizes) - rank, -1)]


def compute_extremes(group: IntArray, values: IntArray, group_count: int) -> tuple[IntArray, IntArray]:
    """Return the lowest and the highest of the non-negative `values` in each group."""
    lowest = np.full(group_count, np.iinfo(values.dtype).max, values.dtype)
    highest = np.zeros(group_count, values.dtype)
    np.minimum.at(lowest, group, values)
    np.maximum.at(highest, group, values)
    return lowest, highest


def find_intervals(keys: IntArray, starts: IntArray, ends: IntArray) -> IntArray:
    """Return the index of the last closed interval that contains each key, or -1. `starts` and `ends` are sorted."""
    indices = np.full(len(keys), -1, np.int32)
    for start in range(0, len(keys) if len(starts) else 0, _CHUNK_SIZE):
        chunk = keys[start : start + _CHUNK_SIZE]
        index = np.searchsorted(starts, chunk, "right") - 1
        indices[start : start + _CHUNK_SIZE] = np.where(chunk <= ends[index], index, -1)
    return indices
