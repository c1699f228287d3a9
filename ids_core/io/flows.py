"""Define the result of reading: a sample of the rows with all their columns, and exact counts of all rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa

from ids_core.exceptions import InputError, Note
from ids_core.io.checksums import FileChecksum
from ids_core.io.class_names import get_file_class_names, parse_class_name
from ids_core.io.column_types import factorize_column
from ids_core.io.exporter_types import Exporter
from ids_core.io.label_columns import FILE_NAME_LABEL, check_class_count
from ids_core.io.limits import check_name_lengths
from ids_core.utils import FloatArray, IntArray, compute_digest

RowStatus = Literal["used", "infinite value", "missing number", "no label", "incomplete row", "joined"]
"""Project files store a row's status as one of these values. Only the version 1 reader assigned the second to
the fourth. A "joined" row is part of another row's flow, after conversion to the common schema."""
ROW_STATUSES: tuple[RowStatus, ...] = get_args(RowStatus)


class RowCount(NamedTuple):
    """A row count records how many rows have one combination of file, stratum and status."""

    file_index: int
    stratum_index: int
    status: RowStatus
    row_count: int


@dataclass(frozen=True, eq=False)
class Flows:
    """The flows are a stratified sample. A stratum is one combination of values in the candidate label columns.

    Counting and sampling by stratum allows changing the label and merging classes without rereading the files.
    """

    file_names: tuple[str, ...]
    rows: pa.Table
    stratum_indices: IntArray
    """Each entry is a row's index into `strata`."""
    sample_keys: FloatArray
    """Each entry is the uniform random number by which a row was sampled."""
    file_indices: IntArray
    """Each entry is a row's index into `file_names`."""
    label_columns: tuple[str, ...]
    strata: tuple[tuple[str, ...], ...]
    row_counts: tuple[RowCount, ...]
    missing_columns: dict[str, str]
    """Each column that cannot be a feature, because a file lacks it or it encodes the label, maps to the reason."""
    nonfinite_counts: tuple[int, ...]
    """Each entry counts a stratum's used rows that have a non-finite rate."""
    requested_label_column: str | None
    """The user specified this label column when the files were read."""
    notes: tuple[Note, ...] = ()
    is_simulated: bool = False
    exporter: Exporter | None = None
    """The exporter is identified when the files are read, so that a project keeps the encoding of its columns."""
    allows_duplicates: bool = False
    """Duplicate rows may count toward the minimum size of this local traffic, which a version 2 project stored."""
    keeps_unknown_class: bool = False
    """If true, `unknown` is a class in any column that becomes the label, as in projects before version 3."""
    checksums: tuple[FileChecksum, ...] = ()
    """Each file that the flows were read from has a checksum. Neither `digest` nor a project includes them."""

    @cached_property
    def digest(self) -> str:
        """Return a digest of all rows and metadata."""
        column_digests = [
            compute_digest(*factorize_column(column))
            if pa.types.is_string(column.type)
            else compute_digest(column.to_numpy())
            for column in self.rows.columns
        ]
        metadata = (
            self.file_names,
            self.label_columns,
            self.strata,
            self.row_counts,
            self.missing_columns,
            self.nonfinite_counts,
            self.requested_label_column,
            self.allows_duplicates,
            self.keeps_unknown_class,
            self.exporter and self.exporter.name,
        )
        arrays = self.stratum_indices, self.sample_keys, self.file_indices
        return compute_digest(self.rows.column_names, column_digests, *arrays, metadata, self.notes, self.is_simulated)

    @property
    def common_columns(self) -> list[str]:
        """Return the names of the columns that are present in every file."""
        return [name for name in self.rows.column_names if name not in self.missing_columns]

    @property
    def has_all_rows(self) -> bool:
        """Return whether the sample contains every used row of the files."""
        return bool(len(self.rows) == self.count_rows("used").sum())

    def count_rows(self, status: RowStatus | None = None) -> IntArray:
        """Return the number of rows in the files for each stratum, counting only rows with `status` if it is given."""
        counts = np.zeros(len(self.strata), np.int64)
        for entry in self.row_counts:
            if status is None or entry.status == status:
                counts[entry.stratum_index] += entry.row_count
        return counts

    def is_usable_as_label(self, column: str) -> bool:
        """Return whether exact class counts are available if `column` is the label."""
        return column in self.label_columns or self.has_all_rows

    def with_label_column(self, column: str) -> "Flows":
        """Return these flows stratified by `column` too, or raise `InputError` if it is not usable as the label."""
        if column in self.label_columns:
            return self
        if not self.is_usable_as_label(column):
            raise InputError(
                f"Setting 'label' cannot be '{column}': only a sample of the flows is loaded, stratified by "
                f"'{self.label_columns[0]}'. To use that column as the label, name it when the files are read."
            )
        if column == FILE_NAME_LABEL:
            codes, values = self.file_indices, get_file_class_names(self.file_names)
        else:
            codes, values = factorize_column(self.rows[column])
        check_class_count(column, len(values))
        check_name_lengths(f"The label column '{column}'", "class name", values)
        # The previous label columns remain in the strata, which marks them as labels and excludes them as features.
        label_columns = (column, *self.label_columns)
        pairs, stratum_indices = np.unique(np.column_stack([codes, self.stratum_indices]), axis=0, return_inverse=True)
        names = [parse_class_name(value, keep_unknown=self.keeps_unknown_class) for value in values]
        strata = [(names[code], *self.strata[previous_index]) for code, previous_index in pairs]
        pairs, counts = np.unique(np.column_stack([self.file_indices, stratum_indices]), axis=0, return_counts=True)
        row_counts = [
            RowCount(file_index, stratum_index, "used", count)
            for (file_index, stratum_index), count in zip(pairs.tolist(), counts.tolist(), strict=True)
        ]
        # Unused rows are not stored, so their class is unknown. They are assigned to a final, empty stratum.
        row_counts += [entry._replace(stratum_index=len(strata)) for entry in self.row_counts if entry.status != "used"]
        strata.append(("",) * len(label_columns))
        return replace(
            self,
            stratum_indices=stratum_indices,
            label_columns=label_columns,
            strata=tuple(strata),
            row_counts=tuple(row_counts),
            nonfinite_counts=(0,) * len(strata),  # These counts are not needed when every row is stored.
        )
