"""Stream tables into `Flows`, counting every row and keeping a sample."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import pyarrow as pa

from ids_core.exceptions import InputError
from ids_core.io.arrow_reader import convert_frame_to_arrow, open_arrow_table
from ids_core.io.class_names import get_file_class_names
from ids_core.io.column_names import canonicalize_column_name, find_column
from ids_core.io.column_types import (
    TableReader,
    merge_tables,
)
from ids_core.io.csv_layout import check_column_count
from ids_core.io.exporters import identify_exporter
from ids_core.io.flows import Flows, RowCount
from ids_core.io.formats import has_similar_columns, open_tables
from ids_core.io.label_columns import FILE_NAME_LABEL, select_label_columns
from ids_core.io.label_confirmation import confirm_label_columns
from ids_core.io.limits import check_name_lengths
from ids_core.io.non_flow_records import skip_non_flow_records
from ids_core.io.row_counter import RowCounter, parse_labeled_batch
from ids_core.io.sampler import StratifiedSampler, compute_row_budget, is_probably_sampled
from ids_core.io.sources import InputFile
from ids_core.utils import CPU_COUNT, ProgressCallback, ignore_progress, map_ordered

_RATE_COLUMNS = ("Flow Bytes/s", "Flow Packets/s")
"""These CICFlowMeter features can be infinite. Such rows are counted because the paper excluded them."""


def load_flow_files(
    files: Iterable[InputFile], label: str | None = None, progress: ProgressCallback = ignore_progress
) -> Flows:
    """Load labeled flows from files, directories and archives. The order of `files` does not affect the result."""
    with open_tables(files) as (tables, notes):
        flows = load_flow_tables(sorted(tables, key=lambda table: table.name), label, progress)
        checksums = dict.fromkeys(table.checksum.release_upload() for table in tables if table.checksum)
    return replace(flows, notes=(*notes, *flows.notes), checksums=tuple(checksums))


def load_flow_frames(
    frames: Sequence[pd.DataFrame], label: str | None = None, progress: ProgressCallback = ignore_progress
) -> Flows:
    """Load labeled flows from `frames`, ignoring their indexes."""
    names = [f"DataFrame {index + 1}" for index in range(len(frames))] if len(frames) > 1 else ["DataFrame"]
    for name, frame in zip(names, frames, strict=True):
        check_column_count(name, frame.shape[1])
    tables = [
        open_arrow_table(name, convert_frame_to_arrow(frame, name)) for name, frame in zip(names, frames, strict=True)
    ]
    return load_flow_tables(list(map(skip_non_flow_records, tables)), label, progress)


def load_flow_tables(
    tables: Sequence[TableReader], label: str | None = None, progress: ProgressCallback = ignore_progress
) -> Flows:
    """Count and sample the rows of `tables` in order, using the column `label` or else a detected label column."""
    # Hashing the endpoints is slow and serves only sampling, so input that probably fits is first read without it.
    is_large = is_probably_sampled(tables)
    flows = _sample_tables(tables, label, progress, by_connection=is_large)
    if (
        is_large
        or flows.has_all_rows
        or not (flows.exporter and flows.exporter.find_connection_columns(flows.common_columns))
    ):
        return flows
    del flows
    return _sample_tables(tables, label, progress, by_connection=True)


def _sample_tables(
    tables: Sequence[TableReader], label: str | None, progress: ProgressCallback, *, by_connection: bool
) -> Flows:
    file_names = tuple(table.name for table in tables)
    for table in tables:
        check_name_lengths(table.name, "column name", table.columns)
    missing_columns = _find_missing_columns(tables)
    selection = select_label_columns(tables, missing_columns, label)
    label_columns = selection.columns
    column_count = len(tables[0].columns) + len(missing_columns)
    counter = RowCounter(selection, StratifiedSampler(compute_row_budget(tables, column_count), column_count))
    bytes_read, total_bytes = 0.0, sum(table.size_bytes for table in tables)
    for file_index, (table, file_class) in enumerate(zip(tables, get_file_class_names(file_names), strict=True)):
        label_names = [find_column(name, table.columns) for name in label_columns]
        constants = [file_class if name == FILE_NAME_LABEL else "" for name in label_columns]
        rate_matches = (find_column(name, table.columns) for name in _RATE_COLUMNS)
        rate_names = [name for name in rate_matches if name and name not in label_names]
        exporter = identify_exporter(table.columns) if by_connection else None
        connection_names = exporter.find_connection_columns(table.columns) if exporter else []
        requested_names = dict.fromkeys([*filter(None, label_names), *rate_names, *connection_names])
        label_batch = partial(
            parse_labeled_batch, table, label_names, constants, rate_names, exporter if connection_names else None
        )
        jobs = (partial(label_batch, parser) for parser in table.iter_batch_parsers(list(requested_names)))
        for batch in map_ordered(jobs, 2 * CPU_COUNT):
            counter.add_batch(batch, file_index, is_label_last=label_names[0] == table.columns[-1])
            counter.sampler.check_size(table.name)
            bytes_read += batch.rows.size_bytes
            progress(min(1, bytes_read / total_bytes), f"Reading {table.name}")
    raw_rows, stratum_indices, sample_keys, file_indices = counter.sampler.pop_sample()
    rows = merge_tables(tables, raw_rows, label_columns)
    pa.default_memory_pool().release_unused()  # Later stages allocate through NumPy, which cannot reuse this pool.
    exclusion_reasons = {
        name: f"not in {missing_columns[canonicalize_column_name(name)]}"
        for name in rows.column_names
        if canonicalize_column_name(name) in missing_columns
    }
    flows = Flows(
        file_names=file_names,
        rows=rows,
        stratum_indices=stratum_indices,
        sample_keys=sample_keys,
        file_indices=file_indices,
        label_columns=label_columns,
        strata=tuple(counter.strata),
        row_counts=tuple(RowCount(*key, count) for key, count in sorted(counter.row_counts.items())),
        missing_columns=exclusion_reasons,
        nonfinite_counts=tuple(counter.nonfinite_counts[index] for index in range(len(counter.strata))),
        requested_label_column=selection.requested,
        exporter=identify_exporter(rows.column_names),
    )
    return confirm_label_columns(flows, selection)


def _find_missing_columns(tables: Sequence[TableReader]) -> dict[str, str]:
    """Map the canonical name of each column that a file lacks to the name of the first such file."""
    if mismatch := next((table for table in tables if not has_similar_columns(table, tables[0])), None):
        exporter, first_exporter = identify_exporter(mismatch.columns), identify_exporter(tables[0].columns)
        if exporter and first_exporter and exporter is not first_exporter:
            raise InputError(
                f"{mismatch.name} comes from {exporter.name} and {tables[0].name} from {first_exporter.name}. Files "
                "that are read together must come from one exporter. A detector that is trained on one with "
                "'feature_set' set to 'common' can score the other, be tested on it, or take it as your own flows."
            )
        raise InputError(
            f"{mismatch.name} and {tables[0].name} have incompatible columns and cannot be combined: they have "
            f"{len(mismatch.columns)} and {len(tables[0].columns)} columns, and must have more than half in common."
        )
    table_keys = [set(map(canonicalize_column_name, table.columns)) for table in tables]
    all_keys = set[str]().union(*table_keys)
    missing_columns: dict[str, str] = {}
    for table, keys in zip(tables, table_keys, strict=True):
        for key in all_keys - keys:
            missing_columns.setdefault(key, table.name)
    return missing_columns
