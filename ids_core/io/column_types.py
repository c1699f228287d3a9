"""Define the table reader interface, and convert columns to numbers or text by their inferred type."""

import re
import socket
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.exceptions import InputError
from ids_core.io.checksums import FileChecksum
from ids_core.io.column_names import canonicalize_column_name, tokenize_name
from ids_core.io.exporter_types import Role
from ids_core.io.exporters import identify_exporter
from ids_core.io.limits import cache_short_text
from ids_core.utils import BoolArray, FloatArray, IntArray, map_ordered

DecimalSeparator = Literal[".", ","]
_ColumnChunk = tuple[pa.ChunkedArray, DecimalSeparator]

MISSING_VALUE_TOKENS = frozenset(
    ["", "-", "--", "---", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "(empty)"]
)
NUMERIC_PLACEHOLDERS = ("0", "0.0", "0,0", "-1")
"""Exporters write these numbers in a field that a packet or flow does not have."""
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_PADDED_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]\d\d)"
_IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}|(?:{_PADDED_OCTET}\.){{3}}(?:25[0-5]|2[0-4]\d|1\d\d|0[1-9]\d|00[1-9])"
_IPV6 = r"(?:[\da-f]{1,4}:){7}[\da-f]{1,4}|(?:[\da-f]{1,4}(?::[\da-f]{1,4})*)?::[\da-f:]*"
_MAC = r"(?:[\da-f]{1,2}[:-]){5}[\da-f]{1,2}|(?:[\da-f]{4}\.){2}[\da-f]{4}"
ADDRESS_PATTERN = rf"(?i)^\[?(?:(?:[a-z]+[-:/_ ]+)?(?:{_IPV4})|{_IPV6}|{_MAC})(?:$|[-.:/_%# \]]|[,;].*[.:])"
"""This matches an address and any protocol, port, prefix length or further addresses, but not `1.000.000.000`."""
_ADDRESS_REGEX = re.compile(ADDRESS_PATTERN)
_TIME_OF_DAY_PATTERN = r"(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)"
_GROUPED_NUMBER_PATTERNS = {
    decimal: re.compile(rf"(\d+|[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+")
    for decimal, thousands in ((".", ","), (",", "."))
}
_PLAIN_NUMBER_PATTERNS = {decimal: re.compile(rf"^-?[0-9]+([{decimal}][0-9]+)?$") for decimal in ".,"}
_NUMBER_WITH_UNIT_PATTERN = re.compile(r"[-+]?\d[\d.,]* (?:[^\W\d]|[%/]){1,8}")
_SI_EXPONENTS = {"k": "e3", "m": "e6", "g": "e9", "t": "e12"}
_INFERENCE_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class RowBatch:
    """A batch holds consecutive flows, without blank lines, comments or repeated headers."""

    requested_columns: pa.Table
    """The columns that the caller requested contain text or numbers."""
    raw_rows: pa.Table
    """The complete rows may be unparsed, because most rows of a large file are only counted."""
    is_malformed: BoolArray
    """The mask selects the rows that have too few or too many fields."""
    size_bytes: float
    """The batch covers this many bytes of the file."""
    is_unterminated: bool = False
    """If true, the file ends in the last field of this batch, without a line terminator."""


@dataclass(frozen=True)
class TableReader:
    """A reader provides the rows of an open table of any file format in batches."""

    name: str
    size_bytes: int
    columns: list[str]
    preview_rows: list[list[str]]
    """The preview holds the first flows of the table, as text."""
    iter_batch_parsers: Callable[[list[str]], Iterator[Callable[[], RowBatch]]]
    """This function takes the requested column names and yields one parsing job per batch."""
    parse_rows: Callable[[pa.Table], pa.Table] = lambda raw_rows: raw_rows
    """This function parses all columns of a selection of `RowBatch.raw_rows`."""
    decimal_separator: DecimalSeparator = "."
    has_header: bool = True
    """If false, the file does not name its columns, so `columns` are generated names."""
    checksum: FileChecksum | None = None
    """The checksum is that of the file that holds the table, if there is one."""

    def get_preview_values(self, column: str) -> list[str]:
        """Return the values of `column`, which may be in any spelling, in the preview rows."""
        index = list(map(canonicalize_column_name, self.columns)).index(canonicalize_column_name(column))
        return [row[index] for row in self.preview_rows]


@cache_short_text
def parse_number(value: str, decimal_separator: DecimalSeparator = ".") -> float | None:
    """Return the number in `value`, or None. `decimal_separator` resolves text such as `1,234` or `1.200.100.100`."""
    if _PLAIN_NUMBER_PATTERNS[decimal_separator].match(value):
        return float(value.replace(",", "."))
    if decimal_separator == "." and _ADDRESS_REGEX.match(value.strip()):
        return None
    text = unicodedata.normalize("NFKC", value).strip().replace("\u2212", "-").replace("∞", "inf")
    text = re.sub(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", text)  # Accounting formats write -12 as (12) or 12-.
    if re.fullmatch(r"(?i)[-+]?inf(inity)?", text):
        return float(text)
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text):
        return float(int(text, 16))
    if match := re.fullmatch(_TIME_OF_DAY_PATTERN, text):
        hours, minutes, seconds = match.groups()
        return 3600 * float(hours) + 60 * float(minutes) + float(seconds.replace(",", "."))
    if match := re.fullmatch(r"([-+]?)([\d.,' ]*[\d.,])(?:([eE][-+]?\d+)| ?([kKMGT]))?", text):
        sign, digits, exponent, si_prefix = match.groups("")
        for decimal in (decimal_separator, "," if decimal_separator == "." else "."):
            if _GROUPED_NUMBER_PATTERNS[decimal].fullmatch(digits):
                mantissa = re.sub(rf"[^\d{decimal}]", "", digits).replace(",", ".")
                return float(sign + mantissa + exponent + _SI_EXPONENTS.get(si_prefix.lower(), ""))
    return None


def is_non_numeric(value: str) -> bool:
    """Return whether `value` is neither a number nor a missing value."""
    return value.strip().lower() not in MISSING_VALUE_TOKENS and parse_number(value) is None


def detect_decimal_separator(file_name: str, values: Iterable[str]) -> DecimalSeparator:
    """Return the decimal separator that `values` use, or raise `InputError` if their commas are ambiguous."""
    unique_values = set(values)
    distinctive_values = {value for value in unique_values if "," in value or value.count(".") > 1}
    addresses = set(filter(_ADDRESS_REGEX.match, distinctive_values))
    if distinctive_values == addresses:
        return "."
    unique_values -= addresses
    point_numbers, comma_numbers = (
        {value for value in unique_values if _GROUPED_NUMBER_PATTERNS[decimal].fullmatch(value.lstrip("+-"))}
        for decimal in ".,"
    )
    ambiguous_values = [value for value in point_numbers if "," in value]
    if point_numbers == comma_numbers and ambiguous_values:
        raise InputError(
            f"{file_name} has ambiguous numbers: the comma in {min(ambiguous_values)} may be a decimal or a thousands "
            "separator. Save the file with decimal points and no thousands separators."
        )
    if not any("," in value for value in unique_values):  # Only a number such as 1.234.567 can show the convention.
        return "," if comma_numbers > point_numbers else "."
    return "," if len(comma_numbers) > len(point_numbers) else "."


def to_float_array(column: pa.ChunkedArray, decimal_separator: DecimalSeparator = ".") -> FloatArray:
    """Convert `column` to float64, with NaN for non-numbers. Only values that Arrow cannot cast use `parse_number`."""
    if not pa.types.is_string(column.type):
        return _cast_to_float(column)
    if decimal_separator == ".":
        with suppress(pa.ArrowInvalid):
            return _cast_to_float(column)
    is_plain = pc.match_substring_regex(column, _PLAIN_NUMBER_PATTERNS[decimal_separator].pattern).fill_null(False)
    numbers = _cast_to_float(pc.if_else(is_plain, pc.replace_substring(column, ",", "."), None)).copy()
    codes, texts = factorize_column(column.filter(pc.invert(is_plain)))
    numbers[~is_plain.to_numpy()] = np.array([parse_number(text, decimal_separator) for text in texts], float)[codes]
    return numbers


def parse_port_numbers(column: pa.ChunkedArray, decimal_separator: DecimalSeparator = ".") -> FloatArray:
    """Convert `column` as `to_float_array` does, and also service names such as `http`, which Argus writes."""
    ports = to_float_array(column, decimal_separator).copy()
    is_missing = np.isnan(ports)
    codes, texts = factorize_column(column.filter(is_missing))
    ports[is_missing] = np.array(list(map(_get_service_port, texts)), float)[codes]
    return ports


def _get_service_port(name: str) -> int | None:
    with suppress(OSError, ValueError):
        return socket.getservbyname(name)
    return None


def _cast_to_float(column: pa.ChunkedArray) -> FloatArray:
    return np.asarray(pc.cast(column, pa.float64(), safe=False).to_numpy())


def to_string_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert `column` to strings without surrounding whitespace, with "" for nulls."""
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def factorize_column(column: pa.ChunkedArray) -> tuple[IntArray, list[str]]:
    """Return a code for each value of `column`, and the text of each code. Several codes may have the same text."""
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64), to_string_column(encoded.dictionary).to_pylist()


def merge_tables(tables: Sequence[TableReader], raw_rows: list[pa.Table], label_columns: Collection[str]) -> pa.Table:
    """Parse and concatenate the `raw_rows` of each of `tables`, emptying that list to release memory.

    Each column is float64 or string, and has its name from the first file that contains it.
    """
    groups = _parse_table_groups(tables, raw_rows)
    group_names = [{canonicalize_column_name(name): name for name in rows.column_names} for rows, _ in groups]
    merged_names: dict[str, str] = {}
    for names in group_names:
        merged_names |= {key: name for key, name in names.items() if key not in merged_names}
    column_chunks = [
        [
            (_get_column_or_nulls(rows, names.get(key)), separator)
            for (rows, separator), names in zip(groups, group_names, strict=True)
        ]
        for key in merged_names
    ]
    del groups  # The text of each column can now be freed as soon as it is converted.
    exporter = identify_exporter(merged_names.values())

    def plan_merge(name: str) -> Callable[[], pa.Array]:
        chunks, declaration = column_chunks.pop(0), exporter.get_column(name) if exporter else None
        if name in label_columns or (declaration and declaration.is_text):
            return partial(_concatenate_chunks, chunks, pa.string())
        if declaration and declaration.role is Role.PORT:
            return lambda: pa.array(np.concatenate([parse_port_numbers(*chunk) for chunk in chunks]))
        return partial(_merge_column, tables[0].name, name, chunks)

    return pa.table(list(map_ordered(map(plan_merge, merged_names.values()))), list(merged_names.values()))


def _parse_table_groups(
    tables: Sequence[TableReader], raw_rows: list[pa.Table]
) -> list[tuple[pa.Table, DecimalSeparator]]:
    """Parse `raw_rows`, and join adjacent tables with equal schema and decimal separator to convert them faster."""
    parsed_tables = map_ordered(partial(table.parse_rows, raw_rows.pop(0)) for table in tables)
    pairs = zip(parsed_tables, (table.decimal_separator for table in tables), strict=True)
    groups = groupby(pairs, lambda pair: (pair[0].schema, pair[1]))
    return [(pa.concat_tables(rows for rows, _ in group), separator) for (_, separator), group in groups]


def _get_column_or_nulls(rows: pa.Table, name: str | None) -> pa.ChunkedArray:
    return pa.chunked_array([pa.nulls(len(rows), pa.string())]) if name is None else rows[name]


def _merge_column(file_name: str, name: str, chunks: list[_ColumnChunk]) -> pa.Array:
    has_text = any(values.type == pa.string() for values, _ in chunks)
    if has_text and _is_numeric_column(file_name, name, chunks):
        return pa.array(np.concatenate([to_float_array(*chunk) for chunk in chunks]))
    return _concatenate_chunks(chunks, pa.string() if has_text else pa.float64())


def _concatenate_chunks(chunks: list[_ColumnChunk], data_type: pa.DataType) -> pa.Array:
    arrays = [array for values, _ in chunks for array in values.cast(data_type, safe=False).chunks]
    return pa.chunked_array(arrays, data_type).combine_chunks()


def _is_numeric_column(file_name: str, name: str, chunks: list[_ColumnChunk]) -> bool:
    """Return whether numbers outnumber non-numeric values in a sample of `chunks`, unless it holds addresses."""
    column = pa.chunked_array([array for values, _ in chunks for array in to_string_column(values).chunks], pa.string())
    present = column.filter(pc.invert(pc.is_in(pc.utf8_lower(column), pa.array(sorted(MISSING_VALUE_TOKENS)))))
    informative = _sample_values(present.filter(pc.invert(pc.is_in(present, pa.array(NUMERIC_PLACEHOLDERS)))))
    if pc.sum(pc.match_substring_regex(informative, ADDRESS_PATTERN), min_count=0).as_py() > len(informative) / 2:
        return False
    sample = Counter(_sample_values(present).to_pylist())
    texts = Counter({value: count for value, count in sample.items() if is_non_numeric(value)})
    numbers = Counter({value: count for value, count in sample.items() if parse_number(value) is not None})
    values_with_unit = [value for value in texts.elements() if _NUMBER_WITH_UNIT_PATTERN.fullmatch(value)]
    if len(values_with_unit) > sample.total() / 2:
        raise InputError(
            f"{file_name} has numbers with units in column '{name}', such as '{values_with_unit[0]}'. "
            "Remove the units, so that the column can be parsed as numbers."
        )
    time_of_day_count = sum(count for value, count in numbers.items() if _is_time_of_day(value))
    if time_of_day_count > numbers.total() / 2 and not {"dur", "duration"} & set(tokenize_name(name)):
        return False
    return numbers.total() > texts.total() or not texts


def _sample_values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.take(np.arange(0, len(column), 1 + len(column) // _INFERENCE_SAMPLE_SIZE))


def _is_time_of_day(value: str) -> bool:
    """Return whether `value` is `H:MM:SS` with a nonzero hour. With a zero hour it is more likely a duration."""
    match = re.fullmatch(_TIME_OF_DAY_PATTERN, value)
    return match is not None and int(match[1]) > 0
