"""Group flows into series from one client to one server and service, and find the series that are regular."""

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ids_core.monitoring.beacon_regularity import MIN_CONTACT_COUNT, IndexArray, find_run_starts, measure_regularity
from ids_core.monitoring.flow_log import FlowLog
from ids_core.utils import BoolArray, FloatArray, IntArray

BATCH_SIZE = 200_000
"""About this many flows are tested at a time, which bounds memory and does not affect results."""
MAX_TESTED_FLOW_COUNT = 100_000
"""Only the first so many flows of a series are tested, to bound memory. At a period of 10 s, they span 11 days."""
MAX_PERIOD = 12 * 3600
"""A period of this many seconds or more is not reported, since people's daily routines are regular too."""
MAX_SERIES_COUNT = 20_000
"""At most this many regular series are kept, which bounds time and memory on a log that has millions."""
NTP_PACKET_SIZES = tuple(payload + headers for payload in (48, 68, 72) for headers in (28, 32, 48, 52))
"""An NTP message has 48 bytes, or 68 or 72 if authenticated. UDP adds 28 over IPv4, 48 over IPv6; a VLAN tag 4."""

_UDP = 17
_NOT_IP_SERVICE = 0
_NTP_SERVICE = _UDP << 16 | 123
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class RegularSeries:
    """A regular series consists of the flows at `flow_indices`, from `client` to `server`.

    `destination` is the index of `server`, `service` is as in `get_services`, `flow_bytes` is a median, and the other
    fields are as in `Regularity`.
    """

    client: str
    server: str
    destination: int
    service: int
    flow_indices: IntArray
    flow_bytes: float
    significance: float
    period: float
    jitter: float
    cycle_length: float


def get_services(log: FlowLog, rows: IntArray | slice) -> IntArray:
    """Return `protocol << 16 | port` for the flows at `rows`."""
    return log.protocol[rows].astype(np.int32) << 16 | log.port[rows]


def find_regular_series(log: FlowLog) -> list[RegularSeries]:
    """Return the regular series in `log`, except time synchronization and traffic that has no single server."""
    if not len(log.start):
        return []
    flows, counts, statistics = map(
        np.concatenate, zip(*map(partial(_test_batch, log), _sort_into_batches(log)), strict=True)
    )
    firsts = np.cumsum(counts) - counts
    selected = _select_strongest(log.destination[flows[firsts]], statistics[:, 0])
    heads = flows[firsts[selected]]
    clients, servers = (log.addresses.take(column[heads]).to_pylist() for column in (log.source, log.destination))
    found = []
    for index, client, server, service in zip(
        selected, clients, servers, get_services(log, heads).tolist(), strict=True
    ):
        rows = flows[firsts[index] : firsts[index] + counts[index]].copy()
        may_be_broadcast = service >> 16 == _UDP and not log.is_answered[rows].any()
        if (
            _is_server(server, client, may_be_broadcast)
            and service != _NOT_IP_SERVICE
            and not _is_ntp(log, rows, service)
        ):
            flow_bytes = float(np.nan_to_num(np.sort(log.bytes[rows])[len(rows) // 2]))
            destination = int(log.destination[rows[0]])
            found.append(
                RegularSeries(client, server, destination, service, rows, flow_bytes, *statistics[index].tolist())
            )
    return found


def _test_batch(log: FlowLog, flows: IntArray) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the flows of the regular series among `flows`, their flow counts, and a row of `Regularity` for each."""
    firsts = find_run_starts(log.source[flows], log.destination[flows], get_services(log, flows))
    counts = np.diff(firsts, append=len(flows))
    series = np.repeat(np.arange(len(firsts)), counts)
    is_tested = ~_find_continuations(log, flows, series)
    result = measure_regularity(series[is_tested], log.start[flows[is_tested]], len(firsts), log.time_resolution)
    is_regular = (result.significance > 0) & (result.period < MAX_PERIOD)
    statistics = np.column_stack([result.significance, result.period, result.jitter, result.cycle_length])
    return flows[is_regular[series]], counts[is_regular], statistics[is_regular]


def _select_strongest(destinations: IntArray, significance: FloatArray) -> IndexArray:
    """Return the indices of `MAX_SERIES_COUNT` series: each server's most significant one, then its next, and so on."""
    order = np.lexsort((-significance, destinations))
    firsts = find_run_starts(destinations[order])
    ranks = np.arange(len(order)) - np.repeat(firsts, np.diff(firsts, append=len(order)))
    return order[np.lexsort((-significance[order], ranks))[:MAX_SERIES_COUNT]]


def _sort_into_batches(log: FlowLog) -> Iterator[IntArray]:
    """Yield the indices of the flows of each series that is long enough, in order of time and in whole series.

    One in-place sort of keys that hold a hash of the series above the flow's index replaces a sort by three columns.
    """
    flow_count = len(log.start)
    index_mask = np.uint64((1 << flow_count.bit_length()) - 1)
    keys = np.empty(flow_count, np.uint64)
    for first in range(0, flow_count, BATCH_SIZE):
        rows = slice(first, min(first + BATCH_SIZE, flow_count))
        hashes = (log.source[rows].astype(np.uint64) << 32 | log.destination[rows].astype(np.uint64)) * _HASH_MULTIPLIER
        hashes = ((hashes ^ hashes >> 32) + get_services(log, rows).astype(np.uint64)) * _HASH_MULTIPLIER
        keys[rows] = hashes & ~index_mask | np.arange(rows.start, rows.stop, dtype=np.uint64)
    keys.sort()
    first = 0
    while first < flow_count:
        last_key = keys[min(first + BATCH_SIZE, flow_count) - 1]
        batch = keys[first : np.searchsorted(keys, last_key | index_mask, "right")]
        first += len(batch)
        batch = batch[: BATCH_SIZE + MAX_TESTED_FLOW_COUNT]
        firsts = find_run_starts(batch & ~index_mask)
        counts = np.diff(firsts, append=len(batch))
        is_kept = np.repeat(counts >= MIN_CONTACT_COUNT, counts)
        is_kept &= np.arange(len(batch)) - np.repeat(firsts, counts) < MAX_TESTED_FLOW_COUNT
        yield (batch[is_kept] & index_mask).astype(np.int32)


def _find_continuations(log: FlowLog, flows: IntArray, series: IndexArray) -> BoolArray:
    """Return a mask of the flows that continue a connection, which an exporter's active timeout cuts at regular times.

    A continuation has the source port of an earlier flow, and follows its end by less than its duration.
    """
    keys = np.sort((series << 16 | log.source_port[flows]) << 24 | np.arange(len(flows)))
    repeats = np.flatnonzero(keys[1:] >> 24 == keys[:-1] >> 24)
    earlier, later = keys[repeats] & 0xFFFFFF, keys[repeats + 1] & 0xFFFFFF
    is_continuation = np.zeros(len(flows), bool)
    is_continuation[later] = log.is_answered[flows[earlier]] & (
        log.start[flows[later]] - log.start[flows[earlier]] < 2 * log.duration[flows[earlier]]
    )
    return is_continuation


def _is_ntp(log: FlowLog, rows: IntArray, service: int) -> bool:
    """Return whether most flows at `rows` have NTP's port and packet size, or that port and no known size."""
    if service != _NTP_SERVICE:
        return False
    sizes = log.bytes[rows] / np.maximum(log.packets[rows], 1)
    return bool(np.mean(np.isin(sizes, NTP_PACKET_SIZES) | ~(sizes > 0)) > 0.5)


def _is_server(destination: str, source: str, may_be_broadcast: bool) -> bool:
    """Return False for a multicast, broadcast, link-local or link-layer `destination`."""
    try:
        address, client = ipaddress.ip_address(destination), ipaddress.ip_address(source)
    except ValueError:
        return destination.count(":") != 5  # Other text is a host name or a pseudonym.
    host_mask = (int(address) ^ int(address) + 1) >> 1
    # A broadcast address is the client's own with all host bits set. The smallest LAN has 3 host bits.
    is_broadcast = may_be_broadcast and host_mask >= 0b111 and int(client) | host_mask == int(address)
    return not (is_broadcast or address.is_multicast or address.is_link_local or address.is_unspecified)
