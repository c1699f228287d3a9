"""Find the start time, the addresses and the ports of the flows in a table."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.config import ClockFormat
from ids_core.datasets.features import count_categories
from ids_core.datasets.name_rules import ExclusionReason, infer_exclusion_from_name, matches_name
from ids_core.datasets.ports import parse_ports
from ids_core.datasets.timestamps import (
    has_date,
    has_time_of_day,
    has_uptime_clock,
    join_date_and_time,
    parse_sortable_timestamps,
)
from ids_core.datasets.value_rules import has_unix_times, infer_exclusion_from_text
from ids_core.io import (
    MISSING_VALUE_TOKENS,
    DecimalSeparator,
    Meaning,
    find_column,
    identify_exporter,
    to_float_array,
    to_string_column,
)
from ids_core.utils import FloatArray

MAX_ENDPOINT_LENGTH = 255
"""Addresses and times are truncated to the length of a host name, because scoring retains many of them."""

_SAMPLE_SIZE = 100
_UNSPECIFIED_ADDRESSES = pa.array(["0.0.0.0", "::"])
"""nProbe writes one of these in the columns of the IP version that a flow does not use."""
_NAME_RULES: dict[Meaning, tuple[ExclusionReason | None, str]] = {
    "source_address": (ExclusionReason.ADDRESS, "src|orig|client|^s"),
    "destination_address": (ExclusionReason.ADDRESS, "dst|resp|server|^[dr]"),
    "source_port": (ExclusionReason.SOURCE_PORT, ""),
    "destination_port": (None, r"^(l4|tcp|udp|id|th)?(dst|resp|respon|server|ds?)(port|prt|pt|p)$|^(tp|l4)dst$"),
}
"""An undeclared column has a meaning if its name gives this exclusion reason and contains this pattern."""


@dataclass(frozen=True, eq=False)
class Endpoints:
    """The endpoints say when each flow of `table` started, and between which hosts and ports."""

    table: pa.Table
    columns: dict[Meaning, list[str]]
    """Each meaning maps to its columns, if any. A date and a time of day, or IPv4 and IPv6 addresses, take two."""
    decimal_separator: DecimalSeparator = "."

    @property
    def start_name(self) -> str | None:
        """Return the name of the start time's column or columns, or None if the table has no times."""
        return " and ".join(self.columns["start"]) or None

    def get_start_texts(self) -> pa.ChunkedArray:
        """Return each flow's start time as it is written, or "" if the table has no times."""
        return pc.utf8_slice_codeunits(to_string_column(self.get_start_column()), 0, MAX_ENDPOINT_LENGTH)

    def parse_start_times(self, clock: ClockFormat) -> FloatArray:
        """Return each flow's start in Unix seconds or NaN. Raise `InputError` if the order of times is ambiguous."""
        name = self.start_name or ""
        times = parse_sortable_timestamps(name, self.get_start_column(), clock, self.decimal_separator)
        return times / 1000 if find_column("FIRST_SWITCHED", [name]) and has_uptime_clock(self.table) else times

    def get_addresses(self, meaning: Meaning) -> pa.ChunkedArray:
        """Return each flow's "source_address" or "destination_address", or "" if it has none."""
        addresses = self._make_empty_column()
        for name in self.columns[meaning]:
            texts = to_string_column(self.table[name])
            is_filler = pc.and_(pc.is_in(texts, _UNSPECIFIED_ADDRESSES), pc.not_equal(addresses, ""))
            is_missing = pc.is_in(texts, pa.array(sorted(MISSING_VALUE_TOKENS)))
            addresses = pc.if_else(pc.or_(is_missing, is_filler), addresses, texts)
        return pc.utf8_slice_codeunits(addresses, 0, MAX_ENDPOINT_LENGTH)

    def list_hosts(self) -> set[str]:
        """Return every source and destination address."""
        sources, destinations = self.get_addresses("source_address"), self.get_addresses("destination_address")
        return {*sources.unique().to_pylist(), *destinations.unique().to_pylist()} - {""}

    def parse_ports(self, meaning: Meaning) -> FloatArray:
        """Return each flow's "source_port" or "destination_port", which is 0 for ICMP and NaN if it has none."""
        ports = (parse_ports(self.table, name, self.decimal_separator) for name in self.columns[meaning])
        return reduce(np.fmax, ports, np.full(len(self.table), np.nan))

    def get_start_column(self) -> pa.ChunkedArray:
        """Return the unparsed start times, with a date and a time of day joined."""
        columns = [self.table[name] for name in self.columns["start"]] or [self._make_empty_column()]
        return join_date_and_time(*columns) if len(columns) == 2 else columns[0]

    def _make_empty_column(self) -> pa.ChunkedArray:
        return pa.chunked_array([pa.repeat("", len(self.table))])


def find_endpoints(table: pa.Table, decimal_separator: DecimalSeparator = ".") -> Endpoints:
    """Return the endpoints of `table`, from its exporter's declared columns or else from the other columns."""
    exporter = identify_exporter(table.column_names)
    undeclared_names = [name for name in table.column_names if not (exporter and exporter.get_column(name))]
    reasons = {name: infer_exclusion_from_name(name) for name in undeclared_names}

    def find_declared_columns(meaning: Meaning) -> list[str]:
        return exporter.find_columns(meaning, table.column_names) if exporter else []

    columns: dict[Meaning, list[str]] = {}
    for meaning, (reason, pattern) in _NAME_RULES.items():
        matches = [name for name in reasons if reasons[name] is reason and matches_name(pattern, name)]
        matches.sort(key=lambda name: matches_name("mac|eth", name))
        columns[meaning] = find_declared_columns(meaning) or matches[:1]
    is_complete = find_declared_columns("start") and columns["source_address"]
    value_reasons = {} if is_complete else {name: _infer_reason_from_sample(name, table[name]) for name in reasons}
    address_names = [name for name, reason in value_reasons.items() if reason is ExclusionReason.ADDRESS]
    if columns["source_address"] and not columns["destination_address"]:
        pattern = _NAME_RULES["destination_address"][1]
        other_names = [name for name in address_names if name not in columns["source_address"]]
        columns["destination_address"] = [name for name in other_names if matches_name(pattern, name)][:1]
    if not (columns["source_address"] or columns["destination_address"]) and len(address_names) == 2:
        # Exporters write the source first.
        columns["source_address"], columns["destination_address"] = address_names[:1], address_names[1:]
    time_names = [name for name in reasons if ExclusionReason.TIMESTAMP in (reasons[name], value_reasons.get(name))]
    time_names.sort(key=_rank_time_name)
    columns["start"] = _select_start_columns(table, find_declared_columns("start")[:1] + time_names)
    return Endpoints(table, columns, decimal_separator)


def _rank_time_name(name: str) -> tuple[bool, bool, bool]:
    """Return a sort key that puts an end last, and prefers a column that is named as a time, and then as a start."""
    is_named_as_time = infer_exclusion_from_name(name) is ExclusionReason.TIMESTAMP
    is_start = matches_name("start|strt|first|begin|^st", name)
    return matches_name("end|stop|last|^lt", name), not is_named_as_time, not is_start


def _infer_reason_from_sample(name: str, column: pa.ChunkedArray) -> ExclusionReason | None:
    """Apply the rules for times and addresses to evenly spaced values of `column`, which may be unparsed numbers."""
    sample = column.take(np.arange(0, len(column), 1 + len(column) // _SAMPLE_SIZE))
    numbers = to_float_array(sample)
    if np.isfinite(numbers).sum() > len(numbers) / 2 and has_unix_times(name, numbers):
        return ExclusionReason.TIMESTAMP
    if not pa.types.is_string(column.type) or (np.isfinite(numbers).all() and (numbers < 3600).all()):
        return None  # The reader takes times of day with a zero hour for durations.
    return infer_exclusion_from_text(*count_categories(sample))


def _select_start_columns(table: pa.Table, names: list[str]) -> list[str]:
    """Return the first of the time columns `names`, or a date and a time of day if the first is only one of those."""
    dates = [name for name in names if has_date(table[name])]
    times = [name for name in names if has_time_of_day(table[name])]
    pair = [name for name in dates if name not in times][:1] + [name for name in times if name not in dates][:1]
    return pair if len(pair) == 2 and names[0] in pair else names[:1]
