"""Detect the delimiter, the header and the first flow in the first lines of a text file."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import chain
from operator import eq
from statistics import median_low, multimode

from ids_core.exceptions import EmptyTableError, InputError, NotATableError
from ids_core.io.column_names import (
    canonicalize_column_name,
    generate_column_names,
    is_aws_record,
    make_unique_column_names,
)
from ids_core.io.column_types import (
    MISSING_VALUE_TOKENS,
    DecimalSeparator,
    detect_decimal_separator,
    is_non_numeric,
    parse_number,
)
from ids_core.io.sources import MAX_COLUMN_COUNT
from ids_core.io.summary_rows import is_summary_row

_DELIMITERS = "\t;|, "  # Earlier ones win ties, because a table with semicolons may have a comma in every number.
PREVIEW_ROW_COUNT = 100
_MAX_PREAMBLE_ROW_COUNT = 30
NFDUMP_SUMMARY_HEADER = ["flows", "bytes", "packets", "avg_bps"]
"""A second table with these columns and one row ends nfdump's CSV."""


@dataclass(frozen=True)
class CsvLayout:
    """A layout describes a delimited text file. `header` is as written, and `columns` has the unique, clean names."""

    columns: list[str]
    header: list[str]
    skipped_line_count: int
    delimiter: str
    preview_rows: list[list[str]]
    numeric_column_indices: list[int]
    """The columns at these indices contain numbers in a typical row."""
    text_column_indices: list[int]
    """The columns at these indices contain text in a typical row."""
    decimal_separator: DecimalSeparator
    preamble_keys: set[tuple[str, ...]]
    """Each entry is the key of a row above the first flow, which joined files repeat."""

    def split_fields(self, line: str) -> list[str]:
        """Return the unquoted fields of `line`."""
        return next(csv.reader(io.StringIO(line, newline=""), delimiter=self.delimiter), [])

    def repeats_preamble(self, fields: list[str]) -> bool:
        """Return whether the nonempty `fields` are those of a row above the first flow, in any spelling."""
        keys = (key for key in self.preamble_keys if len(key) == len(fields))
        return any(all(map(eq, key, map(canonicalize_column_name, fields))) for key in keys)


def _make_row_key(row: list[str]) -> tuple[str, ...]:
    """Return a key that is equal for all spellings of the header `row`."""
    return tuple(canonicalize_column_name(field) for field in row if field)


def check_column_count(file_name: str, column_count: int) -> None:
    """Raise `InputError` if `column_count` exceeds `MAX_COLUMN_COUNT`."""
    if column_count > MAX_COLUMN_COUNT:
        raise InputError(f"{file_name} has {column_count:,} columns, which exceeds the limit of {MAX_COLUMN_COUNT:,}.")


def detect_delimiter(file_name: str, head: str) -> str:
    """Return the delimiter that yields the most numbers, among those that give most lines of `head` the same width."""
    scores = {}
    for delimiter in _DELIMITERS:
        if delimiter not in head:
            continue
        try:
            rows = list(_parse_preview_rows(head, delimiter).values())
        except csv.Error:  # A field is too long, so this is not the delimiter.
            continue
        width = _find_modal_width(rows)
        complete_rows = [row for row in rows if len(row) == width]
        if width > 1 and len(complete_rows) >= len(_drop_comments(rows)) / 2:
            middle_row = complete_rows[len(complete_rows) // 2]
            scores[delimiter] = len(_find_numeric_indices(middle_row[:MAX_COLUMN_COUNT]))
    is_prose = scores == {" ": 0}
    if not scores or is_prose:
        raise NotATableError(f"{file_name} is not a table: no delimiter splits its lines into consistent columns.")
    return max(scores, key=scores.__getitem__)


def detect_csv_layout(file_name: str, head: str, delimiter: str) -> CsvLayout:
    """Return the layout of the file that starts with the text `head`."""
    rows_by_line = _parse_preview_rows(head, delimiter)
    width = _find_modal_width(list(rows_by_line.values()))
    check_column_count(file_name, width)
    samples = _sample_rows([row for row in rows_by_line.values() if len(row) == width])
    text_indices = _find_text_indices(samples)
    rows_by_line = _drop_summary_rows(rows_by_line, text_indices)
    rows = list(rows_by_line.values())
    numeric_indices = sorted(map(_find_numeric_indices, samples), key=len)
    median_numeric_count = median_low([len(indices) for indices in numeric_indices if indices] or [0])
    first_index = _find_first_flow_index(rows, median_numeric_count)
    flows = _select_complete_rows(file_name, rows[first_index:], width)
    header = _select_header(rows[:first_index], width)
    nonempty_column_count = sum(any(column) for column in zip(*flows, strict=True))
    if _count_unique_fields(header) <= nonempty_column_count / 2 or is_aws_record(header):
        header, names = [], generate_column_names(flows[0])
    elif len(header) == width - 1 and any(row[-1] for row in flows):
        names = header = ["", *header]  # R omits the column of row names from the header.
    else:
        names = header + [""] * (width - len(header))
    flows = [(row + [""] * len(names))[: len(names)] for row in flows]
    return CsvLayout(
        columns=make_unique_column_names(names),
        header=header,
        skipped_line_count=list(rows_by_line)[first_index],
        delimiter=delimiter,
        preview_rows=flows,
        numeric_column_indices=numeric_indices[-1],
        text_column_indices=text_indices,
        decimal_separator=detect_decimal_separator(file_name, chain.from_iterable(flows)),
        preamble_keys=set(map(_make_row_key, [header, *rows[:first_index]])),
    )


def make_declared_layout(file_name: str, names: list[str], head: str, delimiter: str) -> CsvLayout:
    """Return the layout of text that has only flows, in a format that declares the column `names` elsewhere."""
    rows = list(_parse_preview_rows(head, delimiter).values())
    if any(len(row) == len(names) for row in rows):  # A trailing delimiter in the other rows is no column.
        rows = [row if any(row[len(names) :]) else row[: len(names)] for row in rows]
    names = names + [""] * (_find_modal_width(rows) - len(names))  # A script may append labels to the rows only.
    check_column_count(file_name, len(names))
    flows = _select_complete_rows(file_name, rows, len(names))
    return CsvLayout(
        columns=make_unique_column_names(names),
        header=names,
        skipped_line_count=0,
        delimiter=delimiter,
        preview_rows=flows,
        numeric_column_indices=max(map(_find_numeric_indices, _sample_rows(flows)), key=len),
        text_column_indices=_find_text_indices(_sample_rows(flows)),
        decimal_separator=".",
        preamble_keys={_make_row_key(names)},
    )


def _select_complete_rows(file_name: str, rows: list[list[str]], width: int) -> list[list[str]]:
    if complete_rows := [row for row in rows if len(row) == width]:
        return complete_rows
    error_type = NotATableError if rows else EmptyTableError
    raise error_type(f"{file_name} contains no flows: no complete row of {width} fields follows its header.")


def _drop_summary_rows(rows_by_line: dict[int, list[str]], text_indices: list[int]) -> dict[int, list[str]]:
    rows = list(rows_by_line.values())

    def count_rows_with(text: str) -> int:
        return sum(text in row for row in rows)

    def is_summary(row: list[str]) -> bool:  # A header such as min,max,count has no numbers.
        return is_summary_row(row, rows, text_indices, count_rows_with) and bool(_find_numeric_indices(row))

    return {line_index: row for line_index, row in rows_by_line.items() if not is_summary(row)}


def _parse_preview_rows(head: str, delimiter: str) -> dict[int, list[str]]:
    """Return the first nonempty rows of `head` by their zero-based line index."""
    lines = (match[0].strip(" \n") + "\n" for match in re.finditer(r".*\n|.+", head))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: dict[int, list[str]] = {}
    line_index = 0
    for row in reader:
        fields = list(map(str.strip, row))
        if rows and fields[: len(NFDUMP_SUMMARY_HEADER)] == NFDUMP_SUMMARY_HEADER:
            break
        if not MISSING_VALUE_TOKENS.issuperset(map(str.lower, fields)):
            rows[line_index] = fields
        line_index = reader.line_num
        if len(rows) == PREVIEW_ROW_COUNT:
            break
    return rows


def _drop_comments(rows: list[list[str]]) -> list[list[str]]:
    return [row for row in rows if not row[0].startswith("#")]


def _find_modal_width(rows: list[list[str]]) -> int:
    return max(multimode(map(len, _drop_comments(rows) or rows)), default=0)


def _find_numeric_indices(row: list[str]) -> list[int]:
    numbers = {value for value in set(row) if parse_number(value) is not None}
    return [index for index, value in enumerate(row) if value in numbers]


def _sample_rows(rows: list[list[str]]) -> list[list[str]]:
    """Return a few evenly spaced `rows`, including the last."""
    return rows[:: -max(1, len(rows) // 5)]


def _find_text_indices(rows: list[list[str]]) -> list[int]:
    texts = set(filter(is_non_numeric, set(chain.from_iterable(rows))))
    columns = enumerate(zip(*rows, strict=True))
    return [index for index, values in columns if sum(map(texts.__contains__, values)) > len(values) / 2]


def _count_unique_fields(row: list[str]) -> int:
    return len(set(row) - {""})


def _select_header(preamble: list[list[str]], width: int) -> list[str]:
    """Return the row of `preamble` with the most unique fields; the others are titles, group names or units."""
    candidates = (row[1:] if row[0] == "#fields" else row for row in preamble)
    header = max(candidates, key=_count_unique_fields, default=[])
    while len(header) > width and not header[-1]:
        header = header[:-1]
    return header


def _find_first_flow_index(rows: list[list[str]], median_numeric_count: int) -> int:
    """Return the index of the first flow. The header is the row with the most text above the first numeric row."""

    def is_numeric_row(index: int) -> bool:
        is_pandas_header = index == 0 and rows[0][:3] == ["0", "1", "2"]
        return not is_pandas_header and len(_find_numeric_indices(rows[index])) > median_numeric_count / 2

    if not median_numeric_count:
        nonempty_counts = [sum(map(bool, row)) for row in rows]
        return nonempty_counts.index(max(nonempty_counts)) + 1 if rows else 0
    first_index = next(filter(is_numeric_row, range(len(rows))), len(rows))
    text_counts = [sum(map(is_non_numeric, row)) for row in rows[: min(first_index, _MAX_PREAMBLE_ROW_COUNT)]]
    if not text_counts or first_index == len(rows):
        return first_index
    header_index, flows = text_counts.index(max(text_counts)), rows[first_index:]
    # Flows whose numbers are mostly missing can lie between the header and the first numeric row.
    while first_index > header_index + 1 and _is_sparse_flow(rows[first_index - 1], flows):
        first_index -= 1
    return first_index


def _is_sparse_flow(row: list[str], flows: list[list[str]]) -> bool:
    """Return whether `row` is a flow rather than units: it has a digit, or a text that one of `flows` has too."""
    if len(row) != len(flows[0]) or any(is_non_numeric(row[index]) for index in _find_numeric_indices(flows[0])):
        return False
    texts = set(filter(is_non_numeric, row))
    return any(map(str.isdigit, "".join(row))) or any(texts.intersection(flow) for flow in flows if flow != row)
