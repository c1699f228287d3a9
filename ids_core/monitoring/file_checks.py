"""Tell from the start of a file whether it is a baseline, a usable log or a simulated one."""

from collections.abc import Iterable

from ids_core.io import InputFile, Upload, find_column, open_tables
from ids_core.monitoring.baseline_file import FORMAT_NAME
from ids_core.monitoring.log_table import LogTable
from ids_core.monitoring.simulation import SIMULATED_COLUMN

_PROBE_BYTES = 1 << 18
"""This exceeds the largest baseline, so its format field is found even if another program has sorted the keys."""


def is_baseline_file(file: Upload) -> bool:
    """Return whether `file` claims to be a baseline. It may still be damaged."""
    with file.open() as stream:
        content = stream.read(_PROBE_BYTES)
    return b'"format":"%s"' % FORMAT_NAME.encode() in b"".join(content.split())


def validate_log_columns(files: Iterable[InputFile]) -> None:
    """Raise the `InputError` of `read_flow_log` if a table of `files` lacks the addresses or the times."""
    with open_tables(files) as (tables, _):
        for table in tables:
            LogTable(table, next(table.iter_batch_parsers(table.columns))().requested_columns)


def list_simulated_flags(files: Iterable[InputFile]) -> list[bool]:
    """Return whether each table of `files` is marked as simulated."""
    with open_tables(files) as (tables, _):
        return [bool(find_column(SIMULATED_COLUMN, table.columns)) for table in tables]
