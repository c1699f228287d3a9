"""Classify the rows of logs while they are read, as `classify_files` does."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from ids_core.detection import (
    Detector,
    JoinedBatch,
    align_table,
    build_domain_shift_notes,
    build_drift_notes,
    join_tables,
)
from ids_core.io import RowBatch, TableReader
from ids_core.monitoring.flow_log import VERDICT_DTYPES, FlowVerdicts
from ids_core.monitoring.log_columns import Columns
from ids_core.utils import IntArray, ProgressCallback, format_list, get_top_level_names


class LogClassifier:
    """The classifier applies `detector` to the batches of `tables`, on any thread."""

    def __init__(self, detector: Detector, tables: Sequence[TableReader], progress: ProgressCallback) -> None:
        self._detector, self._tables = detector, tables
        self._alignments = [align_table(detector, table) for table in tables]
        self._joined_tables = join_tables(tables, self._alignments, progress)
        self._batch_counts: list[list[tuple[IntArray, int]]] = [[] for _ in tables]

    def iter_joined_batches(self, table_index: int) -> Iterator[JoinedBatch | None]:
        """Yield the `joined` argument of `classify_batch` for each batch of a table."""
        return iter(self._joined_tables.get(table_index) or repeat(None))

    def classify_batch(self, table_index: int, batch: RowBatch, joined: JoinedBatch | None) -> Columns:
        """Return the `VERDICT_DTYPES` columns for the rows of `batch`."""
        alignment = self._alignments[table_index]
        x = joined.flow_x[joined.flow_indices] if joined else alignment.transform(batch.requested_columns)
        x[batch.is_malformed] = self._detector.scaler.data_min  # These values do not count as drift.
        predictions = self._detector.classify_flows(x)
        self._batch_counts[table_index].append((predictions.out_of_range_counts, len(x)))
        return {name: getattr(predictions, name) for name in VERDICT_DTYPES}

    def extract_verdicts(self, flows: Columns) -> FlowVerdicts:
        """Remove the `VERDICT_DTYPES` columns from `flows`, and return them with the caveats about them."""
        arrays = {name: flows.pop(name) for name in VERDICT_DTYPES}
        source_name = format_list(get_top_level_names(table.name for table in self._tables), 3)
        novel_count, no_alert_count = int(arrays["is_novel"].sum()), int((~arrays["is_alert"]).sum())
        notes = [note for alignment in self._alignments for note in alignment.notes]
        notes += build_domain_shift_notes(self._detector, source_name, novel_count, no_alert_count)
        for table, batch_counts in zip(self._tables, self._batch_counts, strict=True):
            out_of_range_counts, row_counts = zip(*batch_counts, strict=True)
            notes += build_drift_notes(self._detector, table.name, np.sum(out_of_range_counts, axis=0), sum(row_counts))
        return FlowVerdicts(**arrays, class_names=self._detector.classes, notes=tuple(notes))
