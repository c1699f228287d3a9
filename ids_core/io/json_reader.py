"""Read JSON lines in two passes. The first finds the columns and their types, which any line can change."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.exceptions import EmptyTableError, InputError, NotATableError
from ids_core.io.column_names import make_unique_column_names
from ids_core.io.column_types import RowBatch, TableReader, to_string_column
from ids_core.io.csv_layout import PREVIEW_ROW_COUNT, check_column_count
from ids_core.io.errors import translate_io_errors
from ids_core.io.json_parser import JsonParser, parse_record
from ids_core.io.sources import MAX_MALFORMED_ROW_COUNT, FileSource
from ids_core.io.text_stream import Chunks, convert_source, iter_line_blocks, split_at_line_feeds
from ids_core.utils import BoolArray, pluralize

BLOCK_BYTES = 1 << 22
_MAX_BATCH_LINE_COUNT = 10_000
_SAMPLE_LINE_COUNT = 20
_EVENT_TYPE_PATTERN = r'"%s"\s*:\s*" *(?i:%s) *"'
_OPTIONAL_CONN_FIELDS = ("service", "duration", "orig_bytes", "resp_bytes", "history")
"""Zeek omits an unset field from its JSON, so a short conn log may have none of these."""


class _EventType(NamedTuple):
    """A line is a flow unless its `field` has a value other than `name`."""

    field: str
    name: str


def is_json_lines(head: str) -> bool:
    """Return whether the first line of the text `head`, or half of its first lines, are JSON objects."""
    is_object = list(map(bool, _parse_first_records(head)))
    return any(is_object) and (is_object[0] or 2 * sum(is_object) >= len(is_object))


def _parse_first_records(head: str) -> list[dict[str, object]]:
    return list(map(parse_record, islice(filter(str.strip, head.split("\n")), _SAMPLE_LINE_COUNT)))


def is_multiline_json(head: str) -> bool:
    """Return whether `head` starts objects whose braces have lines of their own, as from `nfdump -o json` or `jq`."""
    return re.match(r'\s*(\[\n)?\{\n\s*"', head) is not None


def join_multiline_json(source: FileSource) -> FileSource:
    """Return `source`, for which `is_multiline_json` holds, with one object on each line."""

    def iter_chunks() -> Chunks:
        for block in iter_line_blocks(source):
            text = re.sub(rb"\n(?:(\})|[\[\]])[,\]]*", rb"\1\r", b"\n" + block)
            yield text.translate(bytes.maketrans(b"\r", b"\n"), b"\n")

    return convert_source(source, iter_chunks)


def open_json_lines(source: FileSource, head: str, skipped_inputs: list[str]) -> TableReader:
    """Return a reader for the objects in `source`. Events that are not flows are added to `skipped_inputs`."""
    event_type = _select_event_type(source, head)
    parser, event_counts = JsonParser(source.name), Counter[str]()
    column_types: dict[str, set[pa.DataType]] = {}
    preview_runs: list[tuple[int, dict[str, pa.Array]]] = []
    for lines, _ in _iter_flow_lines(source, event_type, event_counts):
        for row_count, columns in parser.parse_lines(lines):
            for name, column in columns.items():
                column_types.setdefault(name, set()).update([column.type] if column.null_count < row_count else [])
            check_column_count(source.name, len(column_types))
            if columns and sum(count for count, _ in preview_runs) < PREVIEW_ROW_COUNT:
                preview_runs.append((row_count, columns))
    skipped_inputs += [f"{source.name} ({pluralize(count, f'{name} event')})" for name, count in event_counts.items()]
    if not any(column_types.values()):
        raise (EmptyTableError if event_counts else NotATableError)(f"{source.name} contains no flow events.")
    if {"id.orig_h", "missed_bytes"} <= column_types.keys():
        column_types |= {name: set() for name in _OPTIONAL_CONN_FIELDS if name not in column_types}
    schema = pa.schema({name: _unify_types(types) for name, types in column_types.items()})
    names = make_unique_column_names(schema.names)

    def parse_batch(lines: pa.Array, size_bytes: float, requested_names: list[str]) -> RowBatch:
        with translate_io_errors(source.name):
            rows = _build_table(JsonParser(source.name, parser.schema).parse_lines(lines), schema, names)
        is_damaged = _find_null_rows(rows)
        if is_damaged.sum() > MAX_MALFORMED_ROW_COUNT:
            raise InputError(
                f"{source.name} exceeds the limit of {MAX_MALFORMED_ROW_COUNT:,} nearby lines without a JSON object."
            )
        return RowBatch(rows.select(requested_names), rows, is_damaged, size_bytes)

    def iter_batch_parsers(requested_names: list[str]) -> Iterator[Callable[[], RowBatch]]:
        return (partial(parse_batch, *batch, requested_names) for batch in _iter_flow_lines(source, event_type, None))

    preview = _build_table(preview_runs, schema, names)
    preview = preview.filter(~_find_null_rows(preview))[:PREVIEW_ROW_COUNT]
    preview_rows = zip(*(to_string_column(column).to_pylist() for column in preview.columns), strict=True)
    return TableReader(source.name, source.size_bytes, names, list(map(list, preview_rows)), iter_batch_parsers)


def _select_event_type(source: FileSource, head: str) -> _EventType | None:
    """Return the type of the flows in a log of Suricata's events or of Zeek's merged logs, or else None."""

    def has_event(event_type: _EventType) -> bool:
        return any(map(re.compile((_EVENT_TYPE_PATTERN % event_type).encode()).search, iter_line_blocks(source)))

    fields = set[str]().union(*_parse_first_records(head))
    if "event_type" in fields:  # Beside `flow` events, `netflow` events describe the same traffic again.
        return flow if has_event(flow := _EventType("event_type", "flow")) else _EventType("event_type", "netflow")
    return conn if "_path" in fields and has_event(conn := _EventType("_path", "conn")) else None


def _iter_flow_lines(
    source: FileSource, event_type: _EventType | None, event_counts: Counter[str] | None
) -> Iterator[tuple[pa.Array, float]]:
    """Yield batches of lines with the bytes that they cover, and add other types of events to `event_counts`."""
    with translate_io_errors(source.name):
        for block in iter_line_blocks(source, BLOCK_BYTES):
            lines = split_at_line_feeds(source.name, block)
            if event_type:
                lines = _drop_other_events(lines, event_type, event_counts)
            if not pc.all(pc.starts_with(lines, "{")).as_py():
                lines = pc.utf8_ltrim_whitespace(lines)
                lines = lines.filter(pc.not_equal(lines, ""))
            for start in range(0, len(lines), _MAX_BATCH_LINE_COUNT):
                batch = lines[start : start + _MAX_BATCH_LINE_COUNT]
                yield batch, len(block) * len(batch) / len(lines)


def _drop_other_events(lines: pa.Array, event_type: _EventType, event_counts: Counter[str] | None) -> pa.Array:
    is_selected = pc.match_substring_regex(lines, _EVENT_TYPE_PATTERN % event_type)
    if not is_selected.false_count:
        return lines
    is_other = pc.and_not(
        pc.match_substring_regex(lines, _EVENT_TYPE_PATTERN % (event_type.field, '[^"]*')), is_selected
    )
    if event_counts is not None:
        matches = pc.extract_regex(lines.filter(is_other), _EVENT_TYPE_PATTERN % (event_type.field, '(?P<name>[^"]*)'))
        event_counts.update(matches.field("name").to_pylist())
    return lines.filter(pc.invert(is_other))


def _unify_types(types: set[pa.DataType]) -> pa.DataType:
    if not types or pa.string() in types:
        return pa.string()
    return pa.float64() if pa.float64() in types else pa.int64()


def _build_table(runs: Iterable[tuple[int, dict[str, pa.Array]]], schema: pa.Schema, names: list[str]) -> pa.Table:
    chunks: list[list[pa.Array]] = [[] for _ in names]
    for row_count, columns in runs:
        for field, column_chunks in zip(schema, chunks, strict=True):
            column = columns.get(field.name)
            column_chunks.append(
                pa.nulls(row_count, field.type) if column is None else column.cast(field.type, safe=False)
            )
    return pa.table([pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0] for arrays in chunks], names)


def _find_null_rows(rows: pa.Table) -> BoolArray:
    is_null = np.ones(len(rows), bool)
    for column in rows.columns:
        if is_null.any():
            is_null &= column.is_null().to_numpy()
    return is_null
