"""Select, group and count the flows of a log as a rule specifies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from ids_core.monitoring.flow_log import FlowLog
from ids_core.monitoring.log_addresses import find_group_addresses
from ids_core.monitoring.rule_table import WINDOW_MINUTES, CountRule, FlowFilter, GroupBy, Quantity
from ids_core.monitoring.window_counts import (
    LOW_BITS,
    WindowCounts,
    count_windows,
    encode_keys,
    find_intervals,
    mark_run_starts,
    pack,
)
from ids_core.utils import BoolArray, IntArray

TCP = 6
ICMP_PROTOCOLS = (1, 58)
LOGIN_PORTS = (21, 22, 23, 110, 143, 445, 587, 993, 995, 1433, 1521, 2222, 2323, 3306, 3389, 5432, 5900, 5985, 5986)
"""These TCP services ask for a password: FTP, SSH, Telnet, mail, SMB, databases, RDP, VNC and WinRM."""
MAX_PROBE_PACKETS = 20
"""A probe and its retransmissions are about ten packets at most. A flow with twice as many is a stream."""
MIN_LOGIN_PACKETS = 6
"""A login attempt needs the handshake, a greeting, the credentials and the refusal. A shorter flow is a probe."""
BULK_BYTES = 100_000
"""A failed login or a flood's request exchanges a few kilobytes. A flow with 100 kB has transferred content."""
PARTITION_SIZE = 2**20
"""Groups are counted in partitions of about this many flows, which bounds the temporary arrays."""


@dataclass(frozen=True)
class GroupedFlows:
    """Each of the flows at `indices` is in the group `group`, which is an index into the sorted `keys`."""

    indices: IntArray
    group: IntArray
    keys: IntArray


class FlowCounter:
    """A counter holds the columns that the rules derive from one `log`."""

    def __init__(self, log: FlowLog) -> None:
        self.log = log
        first_minute = log.start[0] // 60 if len(log.start) else 0
        self.minute = np.minimum(np.floor(log.start / 60) - first_minute, 2**30).astype(np.int32)

    @cached_property
    def observed_minutes(self) -> int:
        """Return the minutes that the log covers. A gap counts for one window at most."""
        minutes = self.minute[mark_run_starts(self.minute)]
        return int(np.minimum(np.diff(minutes), WINDOW_MINUTES).sum()) + 1

    @cached_property
    def is_icmp(self) -> BoolArray:
        """Return the mask of the ICMP flows."""
        return np.isin(np.arange(256), ICMP_PROTOCOLS)[self.log.protocol]

    @cached_property
    def is_failure(self) -> BoolArray:
        """Return the mask of the unanswered flows that expect a reply, unlike multicast and ICMP errors."""
        log = self.log
        # TCP has no broadcast, so a TCP destination that ends in .255 is a host.
        is_to_host = np.asarray(pc.ends_with(log.addresses, ".255"), bool)[log.destination] & (log.protocol == TCP)
        is_to_host |= ~find_group_addresses(log.addresses)[log.destination]
        is_failure: BoolArray = is_to_host & ~log.is_answered
        is_failure[self._find_icmp_errors()] = False
        return is_failure

    def _find_icmp_errors(self) -> IntArray:
        """Return the indices of the unanswered ICMP flows to a client, and all of a source that has mostly those.

        Exporters log "port unreachable" as a flow of its own, and the common schema has no ICMP type.
        """
        log = self.log
        indices = np.flatnonzero(self.is_icmp & ~log.is_answered)
        is_request = self.mark_addresses(log.source[indices])[log.destination] & ~self.is_icmp
        is_request &= self.mark_addresses(log.destination[indices])[log.source]
        requests = np.sort(pack(log.destination[is_request], log.source[is_request]))
        sources = log.source[indices]
        is_error = find_intervals(pack(sources, log.destination[indices]), requests, requests) >= 0
        is_error |= (2 * np.bincount(sources, is_error) > np.bincount(sources))[sources]
        return indices[is_error]

    def mark_addresses(self, address_indices: IntArray) -> BoolArray:
        """Return a mask over the log's addresses that is true at `address_indices`."""
        is_marked = np.zeros(len(self.log.addresses), bool)
        is_marked[address_indices] = True
        return is_marked

    def get_mask(self, flow_filter: FlowFilter) -> BoolArray:
        """Return the mask of the flows that pass `flow_filter`. A missing packet or byte count passes each limit."""
        log = self.log
        match flow_filter:
            case FlowFilter.ALL:
                return np.ones(len(log.start), bool)
            case FlowFilter.PROBES:
                return self.is_failure & ~(log.packets > MAX_PROBE_PACKETS)
            case FlowFilter.LOGINS:
                is_login_port: BoolArray = np.isin(np.arange(2**16), LOGIN_PORTS)[log.port]
                has_other_size = (log.packets < MIN_LOGIN_PACKETS) | (log.bytes >= BULK_BYTES)
                return is_login_port & log.is_answered & np.equal(log.protocol, TCP) & ~has_other_size
            case FlowFilter.ONE_WAY:
                return self.is_failure | self.is_icmp
            case FlowFilter.FAILURES:
                return self.is_failure

    def get_services(self, indices: IntArray) -> IntArray:
        """Return `protocol << 16 | port` for the flows at `indices`."""
        return self.log.protocol[indices].astype(np.int32) << 16 | self.log.port[indices]

    def compute_keys(self, rule: CountRule, indices: IntArray) -> IntArray:
        """Return the group key of the flows at `indices`, which `split_keys` decodes."""
        log, group_by = self.log, rule.group_by
        host: IntArray = np.zeros(len(indices), np.int32)
        if group_by & (GroupBy.SOURCE | GroupBy.DESTINATION):
            host = (log.source if GroupBy.SOURCE in group_by else log.destination)[indices]
        if GroupBy.SERVICE in group_by:
            return pack(host, self.get_services(indices))
        if GroupBy.PROTOCOL in group_by:
            return pack(host, log.protocol[indices].astype(np.int32) << 16)
        return pack(host, log.destination[indices] if GroupBy.SOURCE in group_by else 0)

    def group_flows(self, rule: CountRule, mask: BoolArray) -> GroupedFlows:
        """Return the groups of the flows in `mask`."""
        indices = np.flatnonzero(mask).astype(np.int32)
        keys, group = encode_keys(self.compute_keys(rule, indices))
        return GroupedFlows(indices, group, keys)

    def count_packets(self, indices: IntArray) -> IntArray:
        """Return the packets of the flows at `indices`, or those of one window at the mean rate if it lasts longer."""
        packets = self.log.packets[indices] / np.fmax(self.log.duration[indices] / (60 * WINDOW_MINUTES), 1)
        return np.asarray(np.fmin(np.fmax(packets, 1), 2**36), np.int64)

    def count(self, rule: CountRule, indices: IntArray, group: IntArray, slot_minutes: int = 0) -> WindowCounts:
        """Count the flows at `indices` in the rule's window, or in consecutive slots of `slot_minutes` if it is set."""
        if len(indices) <= PARTITION_SIZE or group.min() == group.max():
            return self._count_partition(rule, indices, group, slot_minutes)
        partition = (np.cumsum(np.bincount(group)) // PARTITION_SIZE).astype(np.int16)[group]
        masks = (partition == index for index in range(int(partition.max()) + 1))
        parts = [self._count_partition(rule, indices[mask], group[mask], slot_minutes) for mask in masks if mask.any()]
        columns = zip(*((part.group, part.minute, part.count) for part in parts), strict=True)
        return WindowCounts(*map(np.concatenate, columns))

    def _count_partition(self, rule: CountRule, indices: IntArray, group: IntArray, slot_minutes: int) -> WindowCounts:
        log, minute = self.log, self.minute[indices]
        minute, window = (minute // slot_minutes, 1) if slot_minutes else (minute, rule.window)
        match rule.quantity:
            case Quantity.FLOWS:
                return count_windows(group, minute, window)
            case Quantity.PACKETS:
                return count_windows(group, minute, window, weight=self.count_packets(indices))
            case Quantity.PORTS:
                return count_windows(group, minute, window, log.port[indices])
            case Quantity.HOSTS:
                return count_windows(group, minute, window, log.destination[indices])
            case Quantity.TARGETS:
                targets = log.destination[indices].astype(np.int64) << 16 | log.port[indices]
                return count_windows(group, minute, window, targets)


def split_keys(rule: CountRule, keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the host (the source, or else the destination) and the service of each key, with 0 for an absent one."""
    has_service = rule.group_by & (GroupBy.SERVICE | GroupBy.PROTOCOL)
    return (keys >> 32).astype(np.int32), (keys & (LOW_BITS if has_service else 0)).astype(np.int32)
