"""Read every flow of unlabeled logs, from any exporter and in any format, into a `FlowLog`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, repeat
from typing import TYPE_CHECKING, get_args

import numpy as np
import pyarrow as pa

from ids_core.config import ClockFormat
from ids_core.datasets import format_join_summary
from ids_core.exceptions import InputError, Note, SizeLimitError
from ids_core.io import InputFile, RowBatch, TableReader, find_column, open_tables
from ids_core.monitoring.direction import orient_flows
from ids_core.monitoring.flow_log import FLOW_DTYPES, VERDICT_DTYPES, FlowLog, infer_time_resolution
from ids_core.monitoring.log_addresses import find_group_addresses, merge_addresses
from ids_core.monitoring.log_columns import ColumnBuffer, Columns
from ids_core.monitoring.log_records import JOIN_DTYPES, join_records, sort_records
from ids_core.monitoring.log_table import LogTable, RecordBatch
from ids_core.monitoring.log_times import Notation, TableTimes, resolve_times
from ids_core.monitoring.simulation import SIMULATED_COLUMN
from ids_core.monitoring.tcp_flags import SENT, TCP_FLAGS
from ids_core.utils import (
    ProgressCallback,
    format_list,
    ignore_progress,
    limit_threads,
    map_ordered,
    pluralize,
    reserve_memory,
)

if TYPE_CHECKING:
    from ids_core.detection import Detector, JoinedBatch
    from ids_core.monitoring.log_classifier import LogClassifier

MAX_RECORD_COUNT = 16_000_000
_PEAK_BYTES_PER_RECORD = 90
_MAX_BATCHES_PER_JOB = 4
_BatchInput = tuple[Callable[[], RowBatch], "JoinedBatch | None"]
_RECORD_DTYPES = {
    **{name: dtype for name, dtype in FLOW_DTYPES.items() if name != "is_answered"},
    "forward_flags": np.uint8, "backward_flags": np.uint8,
    "table": np.uint16,
}  # fmt: skip


@dataclass
class _TableState:
    """The state accumulates what the batches of `log_table` have shown."""

    log_table: LogTable
    notation: Notation
    row_count: int = 0
    malformed_count: int = 0
    record_count: int = 0


def read_flow_log(
    files: Iterable[InputFile],
    clock: ClockFormat = "unknown",
    progress: ProgressCallback = ignore_progress,
    detector: "Detector | None" = None,
) -> FlowLog:
    """Return the flows of `files`, with the verdicts of any `detector`. Labels are not read.

    `clock` says how to take times without AM or PM. It is inferred from all files together if it is "unknown".
    """
    if clock not in get_args(ClockFormat):
        raise InputError(f"Setting 'clock' must be one of {format_list(get_args(ClockFormat))}, not {clock!r}.")
    with open_tables(files, are_logs=True) as (tables, file_notes):
        states = _plan_tables(tables)
        if detector:
            from ids_core.monitoring.log_classifier import LogClassifier

            with limit_threads("blas", import_sklearn=False):
                classifier = LogClassifier(detector, tables, progress)
                records, addresses = _read_records(states, classifier, progress)
        else:
            records, addresses = _read_records(states, None, progress)
    progress(1, "Sorting the flows")
    log = _assemble_log(states, records, addresses, clock)
    verdicts = classifier.extract_verdicts(records) if detector else None
    return replace(log, notes=(*log.notes, *file_notes), verdicts=verdicts)


def _plan_tables(tables: list[TableReader]) -> list[_TableState]:
    """Find the columns of `tables` in their first batches, and refuse them if they are far above the size limit."""

    def plan_table(table: TableReader) -> tuple[_TableState, float]:
        batch = next(table.iter_batch_parsers(table.columns))()
        row_count = len(batch.requested_columns) * table.size_bytes / max(batch.size_bytes, 1)
        return _TableState(LogTable(table, batch.requested_columns), Notation(0)), row_count

    plans = list(map_ordered(partial(plan_table, table) for table in tables))
    _check_record_count(sum(row_count for _, row_count in plans) / 1.25)  # The estimate may be too high.
    return [state for state, _ in plans]


def _check_record_count(record_count: float) -> None:
    if record_count > MAX_RECORD_COUNT:
        raise SizeLimitError(
            f"The logs exceed the limit of {MAX_RECORD_COUNT:,} records in one run. Give a shorter period at a time."
        )


def _read_records(
    states: list[_TableState], classifier: "LogClassifier | None", progress: ProgressCallback
) -> tuple[Columns, pa.Array]:
    """Return the records of all tables in their order, and the addresses that they refer to."""

    def read_batches(index: int, inputs: list[_BatchInput]) -> tuple[int, RecordBatch]:
        batches = [parse_batch() for parse_batch, _ in inputs]
        columns = classifier.classify_batch(index, batches[0], inputs[0][1]) if classifier else {}
        columns["table"] = np.full(sum(len(batch.is_malformed) for batch in batches), index, np.uint16)
        return index, states[index].log_table.read_batches(batches, columns)

    def iter_jobs() -> Iterator[Callable[[], tuple[int, RecordBatch]]]:
        for index, log_table in enumerate(state.log_table for state in states):
            table = log_table.table
            names = table.columns if classifier else log_table.required_columns
            joined_batches = classifier.iter_joined_batches(index) if classifier else repeat(None)
            inputs = zip(table.iter_batch_parsers(names), joined_batches, strict=False)
            # A batch of a wide table has so few rows that the fixed cost of converting it would dominate.
            batch_count = min(len(table.columns) // len(names), _MAX_BATCHES_PER_JOB)
            while job_inputs := list(islice(inputs, batch_count)):
                yield partial(read_batches, index, job_inputs)

    is_joinable = any(state.log_table.is_joinable for state in states)
    buffer = ColumnBuffer(
        _RECORD_DTYPES | (JOIN_DTYPES if is_joinable else {}) | (VERDICT_DTYPES if classifier else {})
    )
    dictionaries: list[pa.Array] = []
    address_count, processed_bytes, total_bytes = 0, 0.0, sum(state.log_table.table.size_bytes for state in states)
    for index, batch in map_ordered(iter_jobs()):
        state = states[index]
        buffer.append(batch.columns | {name: batch.columns[name] + address_count for name in ("source", "destination")})
        dictionaries.append(batch.addresses)
        address_count += len(batch.addresses)
        state.notation |= batch.notation
        state.row_count += batch.row_count
        state.malformed_count += batch.malformed_count
        state.record_count += len(batch.columns["start"])
        _check_record_count(buffer.row_count)
        reserve_memory(_PEAK_BYTES_PER_RECORD * buffer.row_count, f"Reading {buffer.row_count:,} records")
        processed_bytes += batch.size_bytes
        progress(min(1, processed_bytes / total_bytes), f"Reading {state.log_table.table.name}")
    records = buffer.release()
    pa.default_memory_pool().release_unused()
    addresses, address_indices = merge_addresses(dictionaries)
    for name in ("source", "destination"):
        records[name][:] = address_indices[records[name]]
    pa.default_memory_pool().release_unused()
    return records, addresses


def _assemble_log(states: list[_TableState], records: Columns, addresses: pa.Array, clock: ClockFormat) -> FlowLog:
    """Turn `records` into flows in place, and return them as a log."""
    notes = _build_row_notes(states)
    time_notes, time_resolution = _resolve_times(states, records, clock)
    notes += _assume_replies(states, records)
    if repeated_count := sort_records(records):
        text = f"Files overlap, so {pluralize(repeated_count, 'record')} that an earlier file also has went uncounted."
        notes.append(Note("repeated", text))
    record_count = len(records["start"])
    if "connection" in records and (joined_count := join_records(records)):
        notes.append(Note("joined", format_join_summary(record_count, joined_count)))
    orient_flows(records, find_group_addresses(addresses))
    return FlowLog(
        **{name: records[name] for name in FLOW_DTYPES},
        addresses=addresses,
        verdicts=None,
        time_resolution=time_resolution,
        exporters=tuple(sorted({state.log_table.exporter_name for state in states})),
        notes=(*notes, *time_notes),
        is_simulated=any(find_column(SIMULATED_COLUMN, state.log_table.table.columns) for state in states),
    )


def _iter_table_rows(states: list[_TableState]) -> Iterator[tuple[_TableState, slice]]:
    offset = 0
    for state in states:
        yield state, slice(offset, offset + state.record_count)
        offset += state.record_count


def _resolve_times(states: list[_TableState], records: Columns, clock: ClockFormat) -> tuple[list[Note], float]:
    """Return the notes of `resolve_times`, and the time resolution of the exporter that has the coarsest."""
    tables = [
        TableTimes(state.log_table.table.name, state.log_table.exporter_name, state.notation, records["start"][rows])
        for state, rows in _iter_table_rows(states)
        if state.record_count
    ]
    resolutions: dict[str, float] = {}
    for table in tables:
        resolutions[table.exporter] = min(resolutions.get(table.exporter, np.inf), infer_time_resolution(table.start))
    return resolve_times(tables, clock), max(resolutions.values(), default=0.001)


def _assume_replies(states: list[_TableState], records: Columns) -> list[Note]:
    """Mark the records as answered in the tables that cannot show a reply, and return a note if there are any."""
    names = []
    for state, rows in _iter_table_rows(states):
        flags = records["backward_flags"][rows]
        if (
            state.log_table.has_backward_counts
            or (flags & SENT).any()
            or (records["forward_flags"][rows] & TCP_FLAGS).any()
        ):
            continue
        if not state.log_table.is_joinable or not _has_both_directions(records, rows):
            flags |= SENT
            names.append(state.log_table.table.name)
    text = (
        f"No column of {format_list(names, 3)} shows whether a flow was answered, so scans and repeated failures "
        "cannot be found there. Export the packet counts of both directions."
    )
    return [Note("no-replies", text)] if names else []


def _has_both_directions(records: Columns, rows: slice) -> bool:
    connections, side = records["connection"][rows], records["side"][rows]
    return bool(np.isin(connections[side], connections[~side]).any())


def _build_row_notes(states: list[_TableState]) -> list[Note]:
    """Return notes about the rows that were left out. Raise `InputError` if no table has a usable row."""
    notes = []
    defects: dict[str, tuple[str, Callable[[_TableState], int]]] = {
        "unreadable": ("with too few or too many fields", lambda state: state.malformed_count),
        "incomplete": (
            "without a readable time or without an address",
            lambda state: state.row_count - state.malformed_count - state.record_count,
        ),
    }
    for code, (description, count_rows) in defects.items():
        if row_count := sum(map(count_rows, states)):
            names = format_list((state.log_table.table.name for state in states if count_rows(state)), 3)
            verb = "was" if row_count == 1 else "were"
            notes.append(Note(code, f"In {names}, {pluralize(row_count, 'row')} {description} {verb} left out."))
    if notes and not any(state.record_count for state in states):
        raise InputError(" ".join(["The logs have no usable row.", *(note.text for note in notes)]))
    if names := format_list((state.log_table.table.name for state in states if not state.log_table.has_ports), 3):
        notes.append(Note("no-ports", f"No column of {names} is named as a port, so services are not told apart."))
    return notes
