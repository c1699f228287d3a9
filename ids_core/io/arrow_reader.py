"""Open Arrow tables, DataFrames and Parquet files as tables."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate, chain, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ids_core.exceptions import EmptyTableError, InputError, SizeLimitError
from ids_core.io.column_names import make_unique_column_names
from ids_core.io.column_types import RowBatch, TableReader, to_string_column
from ids_core.io.csv_layout import check_column_count
from ids_core.io.errors import translate_io_errors
from ids_core.io.limits import check_name_lengths, check_text_size, get_text_limit
from ids_core.io.parquet_decoder import MAX_BATCH_BYTES, ParquetDecoder, decode_dictionary, measure_rows
from ids_core.io.sources import (
    MAX_LINE_BYTES,
    FileSource,
    make_size_limit_error,
)
from ids_core.utils import IntArray

MAX_BATCH_VALUES = 2_000_000
_MAX_PREVIEW_ROW_COUNT, _MAX_PREVIEW_BYTES = 100, 1 << 18
_MeasuredBatches = Iterator[tuple[pa.RecordBatch, IntArray]]


def open_arrow_table(name: str, rows: pa.Table) -> TableReader:
    """Return a reader called `name` for the in-memory table `rows`."""

    def iter_batches(max_row_count: int) -> _MeasuredBatches:
        return ((batch, measure_rows(batch)) for batch in rows.to_batches(min(max_row_count, 50_000)))

    return _open_record_batches(name, rows.nbytes, len(rows), rows.num_columns, iter_batches)


def convert_frame_to_arrow(frame: pd.DataFrame, name: str = "The DataFrame") -> pa.Table:
    """Convert `frame`, called `name` in errors, to the numeric and string columns that a file would give."""
    column_names = list(map(str, frame.columns))
    check_name_lengths(name, "column name", column_names)
    columns = [_convert_categorical(column) for _, column in frame.items()]
    _check_frame_text_size(name, columns, frame.size)
    arrays = [
        pa.array(
            column if column.dtype.kind in "iuf" or _is_dictionary(column) else column.astype("str"), from_pandas=True
        )
        for column in columns
    ]
    return _normalize_table(pa.table(arrays, column_names))


def _convert_categorical(column: pd.Series) -> pd.Series:
    """Return a categorical `column` as an Arrow dictionary of strings, and any other unchanged."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    codes, categories = column.cat.codes.to_numpy(), pa.array(column.cat.categories.astype("str").tolist(), pa.string())
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays(codes, categories, mask=codes < 0)))


def _is_dictionary(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(column.dtype.pyarrow_dtype)


def _check_frame_text_size(name: str, columns: list[pd.Series], cell_count: int) -> None:
    """Raise `SizeLimitError` if `columns` would be too large with a copy of each shared value in every row."""
    arrow_arrays, object_arrays = [], []
    for column in columns:
        if isinstance(column.array, pd.arrays.ArrowExtensionArray):
            arrow_arrays.append(pa.array(column))
        elif column.dtype.kind not in "iufbMm":
            object_arrays.append(column.to_numpy(object))
    arrow_rows = pa.table(arrow_arrays, [""] * len(arrow_arrays))
    max_bytes = get_text_limit(cell_count, arrow_rows.get_total_buffer_size())
    lengths = map(len, map(str, chain.from_iterable(object_arrays)))
    totals = accumulate(lengths, initial=int(measure_rows(arrow_rows).sum()))
    check_text_size(name, next(filter(max_bytes.__lt__, totals), 0), max_bytes)  # This stops at the first excess.


def _normalize_table(rows: pa.Table) -> pa.Table:
    """Return `rows` with clean, unique column names and only numeric or string columns."""
    rows = rows.flatten()
    return pa.table(list(map(_normalize_column, rows.columns)), make_unique_column_names(rows.column_names))


def _normalize_column(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if pa.types.is_dictionary(column.type):
        column = pa.chunked_array(map(decode_dictionary, column.chunks), column.type.value_type)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return column.cast(pa.string())
    return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())


def open_parquet(source: FileSource) -> TableReader:
    """Return a reader for the Parquet file `source`."""
    with source.open() as stream:
        metadata = pyarrow.parquet.read_metadata(stream)
        check_column_count(source.name, metadata.num_columns)
        if metadata.num_rows * metadata.num_columns * 2 > source.max_bytes:  # As text, a value takes two bytes or more.
            raise make_size_limit_error(source.name, source.max_bytes)
        decoder = ParquetDecoder(source.name, stream, metadata, source.stored_bytes)

    def iter_batches(max_row_count: int) -> _MeasuredBatches:
        with translate_io_errors(source.name), source.open() as stream:
            yield from decoder.iter_batches(stream, max_row_count)

    return _open_record_batches(source.name, source.size_bytes, metadata.num_rows, metadata.num_columns, iter_batches)


def _open_record_batches(
    name: str, size_bytes: int, row_count: int, column_count: int, iter_batches: Callable[[int], _MeasuredBatches]
) -> TableReader:
    """Return a reader for the batches of `iter_batches`, whose argument is their maximum row count."""
    if not row_count or not column_count:
        raise EmptyTableError(f"{name} contains no flows: it has {row_count:,} rows and {column_count} columns.")

    def iter_slices(max_row_count: int, max_bytes: int) -> Iterator[pa.RecordBatch]:
        for batch, row_sizes in iter_batches(max_row_count):
            if row_sizes.max(initial=0) > MAX_LINE_BYTES:
                raise SizeLimitError(f"{name} has a row longer than the limit of {MAX_LINE_BYTES:,} bytes.")
            slice_indices = (np.cumsum(row_sizes) - row_sizes) // max_bytes
            for start, end in pairwise([*np.flatnonzero(np.diff(slice_indices, prepend=-1)), len(batch)]):
                yield batch[start:end]

    def convert_batch(batch: pa.RecordBatch, columns: list[str]) -> RowBatch:
        with translate_io_errors(name):
            rows = _normalize_table(pa.table(batch))
        return RowBatch(rows.select(columns), rows, np.zeros(len(rows), bool), size_bytes * len(rows) / row_count)

    def iter_batch_parsers(columns: list[str]) -> Iterator[Callable[[], RowBatch]]:
        batches = iter_slices(MAX_BATCH_VALUES // column_count, MAX_BATCH_BYTES)
        return (partial(convert_batch, batch, columns) for batch in batches)

    preview_rows: list[list[str]] = []
    preview_bytes = 0
    for batch in iter_slices(_MAX_PREVIEW_ROW_COUNT, _MAX_PREVIEW_BYTES):
        preview = _normalize_table(pa.table(batch[: _MAX_PREVIEW_ROW_COUNT - len(preview_rows)]))
        preview_rows += map(
            list, zip(*(to_string_column(column).to_pylist() for column in preview.columns), strict=True)
        )
        preview_bytes += preview.nbytes
        if len(preview_rows) == _MAX_PREVIEW_ROW_COUNT or preview_bytes > _MAX_PREVIEW_BYTES:
            break
    if not preview_rows:
        raise InputError(f"{name} is corrupt: it declares {row_count:,} rows, but contains none.")
    return TableReader(name, size_bytes, preview.column_names, preview_rows, iter_batch_parsers)
