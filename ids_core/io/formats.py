"""Pass each input file to the reader for its format, and select the tables that contain flows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from ids_core.exceptions import EmptyTableError, InputError, NotATableError, Note
from ids_core.io.arrow_reader import open_parquet
from ids_core.io.column_names import canonicalize_column_name
from ids_core.io.column_types import TableReader
from ids_core.io.errors import translate_io_errors
from ids_core.io.exporters import identify_exporter
from ids_core.io.non_flow_records import skip_non_flow_records
from ids_core.io.sources import (
    FileSource,
    InputFile,
    SourceCollector,
)
from ids_core.io.text_reader import open_text
from ids_core.io.text_stream import read_head
from ids_core.io.workbook_reader import open_sheets
from ids_core.io.zeek_reader import identify_zeek_log
from ids_core.utils import format_list


class _CandidateTable(NamedTuple):
    table: TableReader
    is_discovered: bool
    """If true, the table was found in a directory, an archive or a workbook, rather than named by the user."""


@contextmanager
def open_tables(
    files: Iterable[InputFile], *, are_logs: bool = False
) -> Iterator[tuple[list[TableReader], list[Note]]]:
    """Yield the tables in `files`, in order and with unique names, and a list of notes that is complete after exit.

    If `are_logs`, files may be empty, and no table of a known exporter is skipped for differing from the others.
    On exit, `InputError` is raised if a file has changed in any way other than by appending.
    """
    with ExitStack() as exit_stack:
        collector = SourceCollector(exit_stack)
        notes: list[Note] = []
        try:
            yield _open_flow_tables(collector.collect_sources(files), collector.skipped_inputs, are_logs), notes
        except InputError:
            collector.check_for_changes()  # A file that changes also looks corrupt, so report the actual cause.
            raise
        if collector.skipped_inputs:
            notes.append(Note("skipped", f"Some of the input was not read: {format_list(collector.skipped_inputs)}."))
        if grown_names := collector.check_for_changes():
            text = f"{format_list(grown_names)} grew while being read. What was added after reading began is left out."
            notes.append(Note("growing", text))


def _open_flow_tables(sources: list[FileSource], skipped_inputs: list[str], are_logs: bool) -> list[TableReader]:
    candidates: list[_CandidateTable] = []
    error_messages = []
    has_empty_log = False
    for source in _drop_other_zeek_logs(sources, skipped_inputs, are_logs):
        try:
            with translate_io_errors(source.name):
                candidates += _open_source(source, skipped_inputs)
        except NotATableError as error:
            if are_logs and isinstance(error, EmptyTableError):
                skipped_inputs.append(f"{source.name} (no flows)")
                has_empty_log = True
                continue
            if not source.is_discovered:
                raise
            error_messages.append(str(error))
            skipped_inputs.append(f"{source.name} (not a table of flows)")
    if not candidates and has_empty_log:
        return []
    if not candidates:
        raise InputError(" ".join(["The input contains no table of flows.", *error_messages[:2]]))
    tables = _drop_auxiliary_tables(candidates, skipped_inputs, are_logs)
    return _deduplicate_table_names(list(map(skip_non_flow_records, tables)))


def _drop_other_zeek_logs(sources: list[FileSource], skipped_inputs: list[str], are_logs: bool) -> list[FileSource]:
    """Return `sources` without the logs that Zeek writes beside a conn log, if one of them is a conn log."""
    if len(sources) == 1:
        return sources
    log_kinds = [identify_zeek_log(source) if source.file_format == "text" else None for source in sources]
    if "conn" not in log_kinds:
        return sources
    pairs = [
        (source, None if are_logs and kind == "other" and _has_other_exporter(source) else kind)
        for source, kind in zip(sources, log_kinds, strict=True)
    ]
    skipped_inputs += [f"{source.name} (not a conn log)" for source, kind in pairs if kind == "other"]
    return [source for source, kind in pairs if kind != "other"]


def _has_other_exporter(source: FileSource) -> bool:
    """Return whether `source`, which is named like one of Zeek's logs, holds the flows of another known exporter."""
    with suppress(InputError), translate_io_errors(source.name):
        if not read_head(source).startswith(("#separator", '{"ts"')):
            exporter = identify_exporter(open_text(source, [])[0].columns)
            return exporter is not None and exporter.name != "Zeek"
    return False


def _open_source(source: FileSource, skipped_inputs: list[str]) -> list[_CandidateTable]:
    if source.file_format == "capture":
        raise NotATableError(
            f"{source.name} is a packet capture. Convert it to flows with a flow meter such as CICFlowMeter, "
            "Zeek or Argus."
        )
    if source.file_format == "workbook":
        tables, is_discovered = list(open_sheets(source, skipped_inputs)), True
    else:
        tables = [open_parquet(source)] if source.file_format == "parquet" else open_text(source, skipped_inputs)
        is_discovered = source.is_discovered
    return [_CandidateTable(replace(table, checksum=source.checksum), is_discovered) for table in tables]


def has_similar_columns(first: TableReader, second: TableReader) -> bool:
    """Return whether `first` and `second` have more than half of the wider table's columns in common."""
    common_keys = set(map(canonicalize_column_name, first.columns)) & set(map(canonicalize_column_name, second.columns))
    return len(common_keys) > max(len(first.columns), len(second.columns)) / 2


def _drop_auxiliary_tables(
    candidates: list[_CandidateTable], skipped_inputs: list[str], are_logs: bool
) -> list[TableReader]:
    """Return the flow tables, omitting a README or a list of checksums or features that also parses as a table."""
    largest = max((candidate.table for candidate in candidates), key=lambda table: table.size_bytes)
    tables = []
    for table, is_discovered in candidates:
        is_small = table.size_bytes < largest.size_bytes / 4 or len(table.columns) <= len(largest.columns) / 2
        is_log = are_logs and identify_exporter(table.columns)
        if is_discovered and is_small and not is_log and not has_similar_columns(table, largest):
            skipped_inputs.append(f"{table.name} (a table with other columns)")
        else:
            tables.append(table)
    return tables


def _deduplicate_table_names(tables: list[TableReader]) -> list[TableReader]:
    name_counts: Counter[str] = Counter()
    for index, table in enumerate(tables):
        name_counts[table.name] += 1
        if name_counts[table.name] > 1:
            tables[index] = replace(table, name=f"{table.name} ({name_counts[table.name]})")
    return tables
