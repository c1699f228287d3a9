"""Convert the batches of one table to compact records, parsing only the columns that those need."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.datasets import SCTP, TCP, UDP, Endpoints, FlowMeterProfile, find_endpoints, matches_name, read_records
from ids_core.exceptions import InputError
from ids_core.io import (
    EXPORTERS,
    Exporter,
    Meaning,
    RowBatch,
    TableReader,
    find_column,
    identify_exporter,
    is_label_column_name,
    parse_port_numbers,
    to_float_array,
)
from ids_core.monitoring.log_columns import Columns
from ids_core.monitoring.log_times import Notation, parse_times
from ids_core.monitoring.tcp_flags import SENT, find_flag_columns, flag_reset_sizes, read_flags
from ids_core.utils import FloatArray, format_list

UNKNOWN_EXPORTER = "an unknown exporter"
_REQUIRED_MEANINGS: dict[Meaning, str] = {
    "start": "start time", "source_address": "source address", "destination_address": "destination address",
}  # fmt: skip
_HEADER_LENGTH_COLUMNS = ("Fwd Header Length", "Bwd Header Length")
_FORWARD, _BACKWARD = "s|src|orig|fwd|forward|sent|client", "d|r|dst|resp|bwd|backward|rcvd|received|server"
_PACKETS, _BYTES = "(pkt|packet)s?(count)?", "(ip)?(byte|octet)s?(count)?"
_NFDUMP_NAME_PATTERNS = {
    "pr": "(ip|l4)?proto(col)?(identifier|number|name)?|transport",
    "td": "(flow)?dur(ation)?(s|sec|seconds)?",
    "flg": "(tcp)?flags?|tcpcontrolbits",
    "ipkt": f"(total|tot)?({_FORWARD})?{_PACKETS}({_FORWARD})?",
    "ibyt": f"(total|tot)?({_FORWARD})?{_BYTES}({_FORWARD})?",
    "opkt": f"(total|tot)?(({_BACKWARD}){_PACKETS}|{_PACKETS}({_BACKWARD}))",
    "obyt": f"(total|tot)?(({_BACKWARD}){_BYTES}|{_BYTES}({_BACKWARD}))",
}
"""An unknown exporter's table is read as nfdump's, whose columns have the meanings of the names that match these."""


@dataclass(frozen=True, eq=False)
class RecordBatch:
    """A batch holds the usable rows of some `RowBatch`es. Its sources and destinations are indices into `addresses`."""

    columns: Columns
    addresses: pa.Array
    notation: Notation
    row_count: int
    """This includes the rows that are malformed or lack a time or an address."""
    malformed_count: int
    size_bytes: float


class LogTable:
    """A log table knows which columns of `table` give the records, from the `sample` of its first rows."""

    def __init__(self, table: TableReader, sample: pa.Table) -> None:
        self.table = table
        self._known_exporter = identify_exporter(table.columns)
        self._exporter = self._known_exporter or EXPORTERS["nfdump"]
        self._profile = FlowMeterProfile.from_table(sample, table.decimal_separator)
        self._endpoint_columns = find_endpoints(sample, table.decimal_separator).columns
        if missing_names := [
            name for meaning, name in _REQUIRED_MEANINGS.items() if not self._endpoint_columns[meaning]
        ]:
            advice = f"Its columns are {format_list(table.columns)}." if table.has_header else "Add a header line."
            raise InputError(
                f"{table.name} has no column for the {' or the '.join(missing_names)} of its flows, which incidents "
                f"are found from. {advice}"
            )
        self._input_names = _select_columns(self._known_exporter, table.columns)
        self._flag_columns = find_flag_columns(self._exporter.name, list(self._input_names))
        endpoint_names = [name for names in self._endpoint_columns.values() for name in names]
        self.required_columns = list(dict.fromkeys([*self._input_names.values(), *endpoint_names]))
        empty_records = read_records(
            self._convert_rows(sample[:0], np.zeros(0), np.zeros((2, 0))), profile=self._profile
        )
        self.has_backward_counts = "backward_packets" in empty_records or "backward_bytes" in empty_records
        self.is_joinable = "connection" in empty_records
        if not self._known_exporter:
            self.has_backward_counts = "opkt" in self._input_names or "obyt" in self._input_names
            # Without both ports, every connection between two hosts would look like the same one.
            has_both_ports = self.has_ports and bool(self._endpoint_columns["source_port"])
            self.is_joinable = has_both_ports and not self.has_backward_counts

    @property
    def exporter_name(self) -> str:
        """Return the name of the table's exporter, or `UNKNOWN_EXPORTER`."""
        return self._known_exporter.name if self._known_exporter else UNKNOWN_EXPORTER

    @property
    def has_ports(self) -> bool:
        """Return whether the table has destination ports."""
        return bool(self._endpoint_columns["destination_port"])

    def read_batches(self, batches: Sequence[RowBatch], extra_columns: Columns) -> RecordBatch:
        """Return the records of `batches`, with the `extra_columns`, which have an entry for each of their rows."""
        rows = pa.concat_tables(batch.requested_columns.select(self.required_columns) for batch in batches)
        is_malformed = np.concatenate([batch.is_malformed for batch in batches])
        separator = self.table.decimal_separator
        endpoints = Endpoints(rows, self._endpoint_columns, separator)
        start, notation = parse_times(endpoints.get_start_column(), separator)
        if self._profile.has_uptime_clock and find_column("FIRST_SWITCHED", self._endpoint_columns["start"]):
            start, notation = to_float_array(endpoints.get_start_column(), separator) / 1000, Notation.UPTIME
        ports = np.array([self._read_ports(rows, meaning) for meaning in ("source_port", "destination_port")])
        converted_rows = self._convert_rows(rows, start, ports)
        records = read_records(converted_rows, separator, self._profile)

        def get_values(name: str, default: float = np.nan) -> FloatArray:
            return records[name].to_numpy() if name in records else np.full(len(rows), default)

        has_ports = np.isin(protocol := get_values("protocol", TCP), [TCP, UDP, SCTP]) | np.isnan(protocol)
        protocol, ports = _replace_invalid(protocol, 255), _replace_invalid(ports, 65535) * has_ports
        forward_flags, backward_flags = read_flags(self._exporter.name, converted_rows, self._flag_columns)
        has_reply = (get_values("backward_packets") > 0) | (get_values("backward_bytes") > 0)
        addresses = [endpoints.get_addresses("source_address"), endpoints.get_addresses("destination_address")]
        encoded = pa.chunked_array([*addresses[0].chunks, *addresses[1].chunks], pa.string())
        encoded = encoded.combine_chunks().dictionary_encode()
        source, destination = encoded.indices.to_numpy().reshape(2, -1)
        columns: Columns = extra_columns | {
            "start": start,
            "duration": _replace_invalid(get_values("duration_ms") / 1000, 2**31),
            "source": source,
            "destination": destination,
            "source_port": ports[0],
            "port": ports[1],
            "protocol": protocol,
            "forward_flags": forward_flags | SENT,
            "backward_flags": backward_flags | has_reply * np.uint8(SENT),
        }
        for noun in ("packets", "bytes"):
            total = get_values(f"total_{noun}")
            columns[noun] = np.clip(np.where(np.isnan(total), get_values(f"forward_{noun}"), total), 0, 2**63)
            columns[f"backward_{noun}"] = np.clip(get_values(f"backward_{noun}"), 0, 2**63)
        is_ipv6 = np.asarray(pc.match_substring_regex(encoded.dictionary, ":[^.]*$"), bool)[source]
        columns["backward_flags"] |= flag_reset_sizes(
            columns["packets"], columns["backward_packets"], columns["backward_bytes"], is_ipv6
        )
        if self.is_joinable:
            # Multiplying by an odd number keeps NO_CONNECTION, and separates the connections of different exporters.
            columns["connection"] = get_values("connection") * np.uint64(zlib.crc32(self.exporter_name.encode()) | 1)
            columns |= {name: get_values(name) for name in ("side", "is_start_exact")} | {"is_ipv6": is_ipv6}
            columns["span"] = _replace_invalid(get_values("end") - get_values("start"), 2**31)
        is_blank = np.asarray(pc.equal(encoded.dictionary, ""), bool)
        is_usable = ~(is_malformed | np.isnan(start) | is_blank[source] | is_blank[destination])
        dictionary = encoded.dictionary
        if not is_usable.all():
            columns = {name: values[is_usable] for name, values in columns.items()}
            used_indices, indices = np.unique([columns["source"], columns["destination"]], return_inverse=True)
            dictionary, (columns["source"], columns["destination"]) = dictionary.take(used_indices), indices
        size_bytes = sum(batch.size_bytes for batch in batches)
        return RecordBatch(columns, dictionary, notation, len(rows), int(is_malformed.sum()), size_bytes)

    def _read_ports(self, rows: pa.Table, meaning: Meaning) -> FloatArray:
        ports = [
            parse_port_numbers(rows[name], self.table.decimal_separator) for name in self._endpoint_columns[meaning]
        ]
        return np.asarray(np.fmax.reduce([np.zeros(len(rows)), *ports]))

    def _convert_rows(self, rows: pa.Table, start: FloatArray, ports: FloatArray) -> pa.Table:
        """Return the columns that `read_records` needs, with the times parsed, since it would parse them by batch."""
        separator = self.table.decimal_separator
        columns = {name: rows[input_name] for name, input_name in self._input_names.items()}
        if not self._known_exporter:
            endpoints = Endpoints(rows, self._endpoint_columns, separator)
            columns |= {"sa": endpoints.get_addresses("source_address"), "sp": ports[0], "dp": ports[1], "ts": start}
            columns |= {"da": endpoints.get_addresses("destination_address")}
            return pa.table(dict.fromkeys(["ipkt", "ibyt"], np.full(len(rows), np.nan)) | columns)
        for name in columns:
            declaration = self._exporter.get_column(name)
            if declaration and declaration.meaning in ("start", "end", "window_end") and declaration.unit != "uptime":
                is_start = [name] == self._endpoint_columns["start"]
                columns[name] = start if is_start else parse_times(rows[name], separator)[0]
        return pa.table(columns)


def _select_columns(exporter: Exporter | None, columns: list[str]) -> dict[str, str]:
    """Return the name of each needed one of `columns`, by the name under which it is passed to `read_records`."""
    if not exporter:
        candidates = [name for name in columns if not is_label_column_name(name)]
        return {
            nfdump_name: name
            for nfdump_name, pattern in _NFDUMP_NAME_PATTERNS.items()
            for name in reversed(candidates)
            if matches_name(f"^({pattern})$", name)
        }
    names = [name for name in columns if (declaration := exporter.get_column(name)) and declaration.meaning]
    names += find_flag_columns(exporter.name, columns).values()
    signatures = ([find_column(name, columns) for name in signature] for signature in exporter.signatures)
    other_names = [*next(filter(all, signatures)), *(find_column(name, columns) for name in _HEADER_LENGTH_COLUMNS)]
    return {name: name for name in [*names, *other_names] if name}


def _replace_invalid(values: FloatArray, maximum: float) -> FloatArray:
    """Return `values` with 0 in place of NaN and of the numbers below 0 or above `maximum`."""
    return np.where((values >= 0) & (values <= maximum), values, 0)
