"""Classify the rows of input files in batches, and stream the verdicts as CSV."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from ids_core.datasets import Alignment, Feature, find_endpoints, find_missing_features, format_join_summary
from ids_core.detection.detector import Detector
from ids_core.detection.explanation import build_domain_shift_notes, build_drift_notes
from ids_core.detection.incidents import (
    MAX_RETAINED_INCIDENTS,
    IncidentReport,
    aggregate_incidents,
    build_incident_report,
    merge_incidents,
)
from ids_core.detection.joined_input import JoinedBatch, join_tables
from ids_core.exceptions import InputError, Note
from ids_core.io import (
    InputFile,
    RowBatch,
    TableReader,
    canonicalize_column_name,
    encode_csv_header,
    encode_csv_rows,
    open_tables,
)
from ids_core.utils import (
    IntArray,
    ProgressCallback,
    format_list,
    get_top_level_names,
    ignore_progress,
    limit_threads,
    map_ordered,
    pluralize,
)

VERDICT_COLUMNS = ("verdict", "confidence", "remark", "file")
UNREADABLE_VERDICT = "unreadable"
"""A malformed row, which has too few or too many fields, receives this verdict."""
MAX_SOURCE_ADDRESS_COUNT = 100_000
"""Alerts are counted for this many pairs of source address and verdict. Further addresses are counted together."""
PREVIEW_ROW_COUNT = 200
_MALLOC_THRESHOLD_BYTES = 30 << 20
"""The dynamic M_MMAP_THRESHOLD of mallopt(3) rises to at most 32 MiB."""


@dataclass(frozen=True, eq=False)
class ScoringSummary:
    """The summary contains the totals, the incidents and the first output rows of a set of classified files."""

    notes: tuple[Note, ...]
    """These caveats should be read before the verdicts."""
    alert_count: int
    novel_count: int
    incidents: IncidentReport
    by_class: pd.DataFrame
    alerts_by_source: pd.DataFrame
    """Alerts are counted by source address and verdict. The table is empty if the files have no source addresses."""
    preview: pd.DataFrame

    @property
    def row_count(self) -> int:
        """Return the number of output rows, including malformed rows."""
        return int(self.by_class["flows"].sum())


@dataclass(frozen=True, eq=False)
class _BatchResult:
    csv_bytes: bytes
    preview: pa.Table
    verdict_counts: Counter[str]
    source_counts: Counter[tuple[str, str]]
    alert_count: int
    novel_count: int
    malformed_count: int
    incidents: pa.Table
    out_of_range_counts: IntArray
    input_size_bytes: float


def read_file_columns(features: Sequence[Feature], files: Iterable[InputFile]) -> list[list[str]]:
    """Return the column names of each table in `files`. Raise `InputError` if one needs a header to give `features`."""
    with open_tables(files) as (tables, _):
        for table in tables:
            _check_header(features, table)
        return [table.columns for table in tables]


def _check_header(features: Sequence[Feature], table: TableReader) -> None:
    if not table.has_header and len(find_missing_features(features, table.columns)) == len(features):
        raise InputError(
            f"{table.name} has no header, so its {pluralize(len(table.columns), 'column')} cannot be matched to the "
            "detector's features. Add a first line that names the columns."
        )


def classify_files(
    detector: Detector, files: Iterable[InputFile], output: IO[bytes], progress: ProgressCallback = ignore_progress
) -> ScoringSummary:
    """Write the rows of `files` to `output` as CSV, in order and with `VERDICT_COLUMNS` appended."""
    # After freeing a block of this size, glibc reuses the memory of a batch, instead of faulting it in for each one.
    np.empty(_MALLOC_THRESHOLD_BYTES, np.uint8)
    with open_tables(files) as (tables, notes), limit_threads("blas", import_sklearn=False):
        summary = _classify_tables(detector, tables, output, progress)
    return replace(summary, notes=(*summary.notes, *notes))


def _classify_tables(
    detector: Detector, tables: list[TableReader], output: IO[bytes], progress: ProgressCallback
) -> ScoringSummary:
    alignments = [align_table(detector, table) for table in tables]
    alignment_notes = [note for alignment in alignments for note in alignment.notes]
    notes: list[Note] = []
    joined_tables = join_tables(tables, alignments, progress)
    output_names: dict[str, str] = {}
    for name in (name for table in tables for name in table.columns):
        canonical_name = canonicalize_column_name(name)
        output_names.setdefault(canonical_name, f"{name} (input)" if canonical_name in VERDICT_COLUMNS else name)
    output.write(encode_csv_header([*output_names.values(), *VERDICT_COLUMNS]))

    verdict_counts: Counter[str] = Counter()
    source_counts: Counter[tuple[str, str]] = Counter()
    alert_count = novel_count = malformed_count = 0
    incident_batches: list[pa.Table] = []
    preview = None
    processed_bytes, total_bytes = 0.0, sum(table.size_bytes for table in tables)
    for file_index, (table, alignment) in enumerate(zip(tables, alignments, strict=True)):
        out_of_range_counts = np.zeros(len(detector.features), int)
        previous_row_count = verdict_counts.total()
        classify_batch = partial(_classify_batch, detector, file_index, table, alignment, output_names)
        joined_batches = joined_tables.get(file_index) or repeat(None)
        batches = zip(table.iter_batch_parsers(table.columns), joined_batches, strict=False)
        for result in map_ordered(partial(classify_batch, *batch) for batch in batches):
            output.write(result.csv_bytes)
            verdict_counts += result.verdict_counts
            _add_source_counts(source_counts, result.source_counts)
            alert_count += result.alert_count
            novel_count += result.novel_count
            malformed_count += result.malformed_count
            out_of_range_counts += result.out_of_range_counts
            incident_batches.append(result.incidents)
            if sum(map(len, incident_batches)) > 2 * MAX_RETAINED_INCIDENTS:
                incident_batches = [merge_incidents(incident_batches)]
            preview = preview or result.preview
            processed_bytes += result.input_size_bytes
            progress(min(1, processed_bytes / total_bytes), f"Scoring {table.name}")
        row_count = verdict_counts.total() - previous_row_count
        notes += build_drift_notes(detector, table.name, out_of_range_counts, row_count)

    if malformed_count:
        text = f"No verdict could be given on {pluralize(malformed_count, 'row')} with too few or too many fields."
        notes.append(Note("unreadable", text))
    if joined_count := sum(int((~batch.is_origin).sum()) for batches in joined_tables.values() for batch in batches):
        text = format_join_summary(verdict_counts.total() - malformed_count, joined_count)
        notes.append(Note("joined", f"{text} Each record has its flow's verdict, and incidents count each flow once."))
    file_names = [table.name for table in tables]
    source_name = format_list(get_top_level_names(file_names), 3)
    no_alert_count = verdict_counts.total() - malformed_count - alert_count
    source_rows = [(*key, count) for key, count in source_counts.most_common()]
    domain_shift_notes = build_domain_shift_notes(detector, source_name, novel_count, no_alert_count)
    return ScoringSummary(
        notes=(*alignment_notes, *domain_shift_notes, *notes),  # Another meter makes flows look unfamiliar too.
        alert_count=alert_count,
        novel_count=novel_count,
        incidents=build_incident_report(incident_batches, file_names, detector.benign_profile),
        by_class=pd.DataFrame(verdict_counts.most_common(), columns=["verdict", "flows"]),
        alerts_by_source=pd.DataFrame(source_rows, columns=["source address", "verdict", "flows"]),
        preview=preview.to_pandas() if preview else pd.DataFrame(),
    )


def align_table(detector: Detector, table: TableReader) -> Alignment:
    """Return the alignment of `table` with the features of `detector`, inferred from its first batch."""
    _check_header(detector.features, table)
    parse_first_batch = next(table.iter_batch_parsers(table.columns))
    return detector.align_columns(table.name, parse_first_batch().requested_columns, table.decimal_separator)


def _add_source_counts(totals: Counter[tuple[str, str]], counts: Counter[tuple[str, str]]) -> None:
    for (address, verdict), count in counts.items():
        is_tracked = (address, verdict) in totals or len(totals) < MAX_SOURCE_ADDRESS_COUNT
        totals[address if is_tracked else "(others)", verdict] += count


def _classify_batch(
    detector: Detector,
    file_index: int,
    table: TableReader,
    alignment: Alignment,
    output_names: dict[str, str],
    parse_batch: Callable[[], RowBatch],
    joined: JoinedBatch | None,
) -> _BatchResult:
    batch = parse_batch()
    rows, is_malformed = batch.requested_columns, batch.is_malformed
    x = joined.flow_x[joined.flow_indices] if joined else alignment.transform(rows)
    is_flow = ~is_malformed & (joined.is_origin if joined else True)
    x[is_malformed] = detector.scaler.data_min  # These values are in range, so malformed rows do not count as drift.
    predictions = detector.classify_flows(x)
    verdicts = np.where(is_malformed, UNREADABLE_VERDICT, predictions.verdicts)
    is_alert = predictions.is_alert & ~is_malformed

    input_columns = {canonicalize_column_name(name): rows[name] for name in table.columns}
    output_columns = [
        *(input_columns.get(name, pa.nulls(len(x), pa.string())) for name in output_names),
        pa.array(verdicts, pa.string()),
        pa.array(predictions.confidence.round(4), mask=is_malformed | predictions.is_novel),
        pa.array(np.where(is_malformed, "incomplete row", ""), pa.string()),
        pa.repeat(table.name, len(x)),
    ]
    output_rows = pa.table(output_columns, [*output_names.values(), *VERDICT_COLUMNS])
    source_counts: Counter[tuple[str, str]] = Counter()
    endpoints = find_endpoints(rows, table.decimal_separator)
    if endpoints.columns["source_address"]:
        addresses = endpoints.get_addresses("source_address").filter(is_alert & is_flow).to_pylist()
        source_counts.update(zip(addresses, predictions.class_names[is_alert & is_flow], strict=True))
    return _BatchResult(
        csv_bytes=encode_csv_rows(output_rows),
        preview=output_rows.take(np.arange(min(PREVIEW_ROW_COUNT, len(x)))),
        verdict_counts=Counter(verdicts),
        source_counts=source_counts,
        alert_count=int(is_alert.sum()),
        novel_count=int((predictions.is_novel & ~is_malformed).sum()),
        malformed_count=int(is_malformed.sum()),
        incidents=aggregate_incidents(endpoints, x, predictions, is_flow, np.full(len(x), file_index)),
        out_of_range_counts=predictions.out_of_range_counts,
        input_size_bytes=batch.size_bytes,
    )
