"""Hold the records of logs as named arrays, in little more memory than the arrays need."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ids_core.utils import IntArray

Columns = dict[str, NDArray[Any]]
"""All arrays have one entry per record."""
_CHUNK_ROW_COUNT = 1 << 16
_HASH_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)


class ColumnBuffer:
    """The buffer grows in place, whereas concatenating the batches would need twice the memory."""

    def __init__(self, dtypes: dict[str, Any]) -> None:
        self.row_count = 0
        self._dtypes = dtypes
        self._buffers = {name: bytearray() for name in dtypes}

    def append(self, columns: Columns) -> None:
        """Append `columns`, with zeros for each absent one."""
        row_count = len(columns["start"])
        for name, dtype in self._dtypes.items():
            values = columns[name] if name in columns else np.zeros(row_count, dtype)
            self._buffers[name] += np.ascontiguousarray(values, dtype).data
        self.row_count += row_count

    def release(self) -> Columns:
        """Return the columns, and leave the buffer without a reference to them."""
        return {name: np.frombuffer(self._buffers.pop(name), dtype) for name, dtype in self._dtypes.items()}


def select_rows(columns: Columns, rows: NDArray[Any]) -> None:
    """Replace each of `columns` by its `rows`, in the same memory, since new arrays would fragment the heap."""
    for name, column in columns.items():
        values = column[rows]
        columns[name] = column[: len(values)]
        columns[name][:] = values


def iter_chunks(row_count: int) -> Iterator[slice]:
    """Yield slices that cover `row_count` rows, and are short enough for temporary arrays to stay in the cache."""
    return (slice(start, start + _CHUNK_ROW_COUNT) for start in range(0, row_count, _CHUNK_ROW_COUNT))


def hash_columns(*columns: NDArray[Any]) -> IntArray:
    """Return a 64-bit hash of the bits of each row. Unlike `hash_rows`, this needs no matrix of one type."""
    hashes = np.ones(len(columns[0]), np.uint64)
    for rows in iter_chunks(len(hashes)):
        chunk = hashes[rows]
        for column in columns:
            chunk ^= column[rows].view(f"u{column.itemsize}")
            chunk *= _HASH_MULTIPLIER
            chunk ^= chunk >> np.uint64(32)
        chunk *= _HASH_MULTIPLIER
    return hashes


def number_groups(keys: IntArray) -> IntArray:
    """Return the rank of each key among the distinct `keys`."""
    order = np.argsort(keys)
    is_first = np.zeros(len(keys), bool)
    for rows in iter_chunks(len(keys)):
        is_first[1:][rows] = keys[order[1:][rows]] != keys[order[:-1][rows]]
    ranks = np.empty(len(keys), np.int32)
    ranks[order] = np.cumsum(is_first, dtype=np.int32)
    return ranks
