"""Write CSV output in which a spreadsheet cannot interpret text as a formula."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ids_core.io.text_stream import get_first_bytes

_IS_FORMULA_PREFIX = np.isin(np.arange(256), list(b"=+-@\t\r"))
_NUMBER_PATTERN = r"(?i)^[-+]?([\d.,]*(e[-+]?\d+)?|inf|infinity)$"


def to_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as UTF-8 CSV with a header, escaped formulas and no index."""
    names = [str(name) for name in table.columns]
    columns = [pa.array(column, from_pandas=True).cast(pa.string()) for _, column in table.items()]
    return encode_csv_header(names) + encode_csv_rows(pa.table(columns, names))


def encode_csv_header(names: list[str]) -> bytes:
    """Return the column `names` as one line of UTF-8 CSV with escaped formulas."""
    return encode_csv_rows(pa.table([[name] for name in names], names))


def encode_csv_rows(rows: pa.Table) -> bytes:
    """Return `rows` as UTF-8 CSV with escaped formulas and no header."""
    escaped_rows = pa.table([_escape_formulas(column) for column in rows.columns], rows.column_names)
    try:
        return _encode_table(escaped_rows, "none")
    except pa.ArrowInvalid:  # A value contains a comma, a quote or a line terminator.
        return _encode_table(escaped_rows, "needed")


def _encode_table(rows: pa.Table, quoting_style: str) -> bytes:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(rows, sink, pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting_style))
    return bytes(sink.getvalue())


def _escape_formulas(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Prefix an apostrophe to each value of `column` that a spreadsheet would evaluate as a formula."""
    if not pa.types.is_string(column.type):
        return column
    return pa.chunked_array(list(map(_escape_chunk, column.chunks)), column.type)


def _escape_chunk(values: pa.Array) -> pa.Array:
    # Negative numbers are common, so only the distinct values with a suspicious first byte are matched.
    is_suspect = _IS_FORMULA_PREFIX.take(get_first_bytes(values))
    if not is_suspect.any() or not _match_formulas(values.filter(is_suspect).unique()).true_count:
        return values
    return pc.if_else(_match_formulas(values), pc.binary_join_element_wise("'", values, ""), values)


def _match_formulas(values: pa.Array) -> pa.Array:
    has_formula_prefix = pc.match_substring_regex(values, r"^[-=+@\t\r]")
    return pc.and_not(has_formula_prefix, pc.match_substring_regex(values, _NUMBER_PATTERN))
