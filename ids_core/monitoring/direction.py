"""Decide which end of each flow is the client, and whether the server accepted. docs/exporters.md gives the rules."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.datasets import TCP, UDP
from ids_core.monitoring.log_columns import Columns, hash_columns, number_groups
from ids_core.monitoring.tcp_flags import ACK, FIN, PSH, RESET_SIZE, RST, SENT, SYN, TCP_FLAGS
from ids_core.utils import BoolArray, IntArray

MIN_PROBE_COUNT = 20
"""This many one-sided flows of unknown connections in an hour, from one socket or between two hosts, are probes."""
_REGISTERED_PORT_START, _EPHEMERAL_PORT_START = 1024, 32768


def orient_flows(flows: Columns, is_group_address: BoolArray) -> None:
    """Put the client first in `flows`, and replace the columns of flags by `is_answered`."""
    forward, backward = flows.pop("forward_flags"), flows.pop("backward_flags")
    is_tcp = flows["protocol"] == TCP
    has_reply = _find_replies(forward, backward, is_tcp)
    is_opening = is_tcp & _has_any(forward, SYN) & (~_has_any(forward, ACK) | _has_any(backward, SYN))
    has_flags, has_syn = (_has_any(forward, bits) | _has_any(backward, bits) for bits in (TCP_FLAGS, SYN))
    is_midstream = is_tcp & has_flags & ~has_syn
    source, destination, source_port, port = (flows[name] for name in ("source", "destination", "source_port", "port"))
    is_from_service = _crosses_boundary(source_port, port, _REGISTERED_PORT_START)
    is_from_service |= is_midstream & _crosses_boundary(source_port, port, _EPHEMERAL_PORT_START)

    connections = _Connections(flows)
    is_known_server = connections.has_opposite_direction(is_opening)
    # CICFlowMeter gives a new connection the direction of the last flow on its ports, so both ends may seem to open.
    is_known_client = connections.has_same_direction(is_opening) & ~(is_known_server & is_from_service)
    is_known_server |= is_from_service & connections.has_opposite_direction(np.ones_like(is_tcp))
    is_accepted = connections.has_same_direction(has_reply) | connections.has_opposite_direction(has_reply)
    del connections
    is_unmatched = ~is_known_client & ~is_known_server
    is_stray = is_tcp & is_unmatched & ~has_reply & (is_midstream | is_from_service)
    is_stray |= _find_late_replies(flows, ~is_tcp & is_unmatched & ~has_reply & is_from_service, has_reply)
    is_stray &= ~_find_probes(flows, is_stray)

    is_reversed = is_known_server | (is_from_service & (has_reply | is_stray))
    is_reversed |= _find_group_replies(flows, has_reply, is_group_address)
    is_reversed &= ~is_known_client
    is_late_reset = _is_reset(forward) & ~is_unmatched & ~is_accepted
    is_remainder = is_tcp & ~is_opening & (is_accepted | is_stray)
    flows["is_answered"] = np.where(is_reversed & ~is_opening, ~is_late_reset, has_reply | is_remainder)
    for first, second in ((source, destination), (source_port, port)):
        first[is_reversed], second[is_reversed] = second[is_reversed], first[is_reversed]


class _Connections:
    """A connection is the set of flows that have the same protocol and the same two sockets, in either direction."""

    def __init__(self, flows: Columns) -> None:
        keys = hash_columns(flows["source"], flows["source_port"], flows["protocol"])
        other_keys = hash_columns(flows["destination"], flows["port"], flows["protocol"])
        side = keys < other_keys
        keys += other_keys
        del other_keys
        self._direction_ids = 2 * number_groups(keys) + side

    def has_same_direction(self, mask: BoolArray) -> BoolArray:
        """Return for each flow whether `mask` selects a flow of its connection that has the same source."""
        return np.asarray(self._mark_directions(mask)[self._direction_ids])

    def has_opposite_direction(self, mask: BoolArray) -> BoolArray:
        """Return for each flow whether `mask` selects a flow of its connection that has the other source."""
        return np.asarray(self._mark_directions(mask)[self._direction_ids ^ 1])

    def _mark_directions(self, mask: BoolArray) -> BoolArray:
        is_marked = np.zeros(2 * len(mask), bool)
        is_marked[self._direction_ids[mask]] = True
        return is_marked


def _has_any(flags: IntArray, bits: int) -> BoolArray:
    return np.asarray(flags & bits != 0)


def _is_reset(flags: IntArray) -> BoolArray:
    return np.asarray(flags & (RST | SYN | PSH | FIN) == RST)


def _crosses_boundary(source_port: IntArray, port: IntArray, boundary: int) -> BoolArray:
    return (source_port > 0) & (source_port < boundary) & (port >= boundary)


def _find_replies(forward: IntArray, backward: IntArray, is_tcp: BoolArray) -> BoolArray:
    """Return the mask of the flows whose destination sent more than resets, judged by sizes if there are no flags."""
    has_data = _has_any(forward, PSH | FIN)
    has_reset_size = _has_any(backward, RESET_SIZE) & ~(has_data & _has_any(forward, ACK))
    is_reset = is_tcp & np.where(_has_any(backward, TCP_FLAGS), _is_reset(backward), has_reset_size)
    is_established = is_tcp & has_data & (forward & (SYN | ACK) == SYN | ACK)  # A sensor may see only one direction.
    return np.asarray(_has_any(backward, SENT) & ~is_reset | is_established)


def _find_late_replies(flows: Columns, is_candidate: BoolArray, has_reply: BoolArray) -> BoolArray:
    """Return the mask of the candidates whose source socket answered another flow of their destination."""
    replies = hash_columns(*(flows[name][is_candidate] for name in ("destination", "source", "source_port")))
    is_request = has_reply & np.isin(flows["port"], np.unique(flows["source_port"][is_candidate]), kind="table")
    requests = hash_columns(*(flows[name][is_request] for name in ("source", "destination", "port")))
    return _select_members(is_candidate, replies, requests)


def _select_members(mask: BoolArray, keys: IntArray, members: IntArray) -> BoolArray:
    """Return `mask` without the rows whose entry in `keys`, which has one per selected row, is not in `members`."""
    is_member = np.zeros_like(mask)
    is_member[mask] = pc.is_in(keys, pa.array(members).unique())
    return is_member


def _find_probes(flows: Columns, is_candidate: BoolArray) -> BoolArray:
    """Return the mask of the candidates that are too many to be remainders of connections from before the log."""
    is_probe = np.zeros_like(is_candidate)
    hours = (flows["start"][is_candidate] / 3600).astype(np.int32)
    for name in ("source_port", "destination"):
        groups = number_groups(hash_columns(flows["source"][is_candidate], flows[name][is_candidate], hours))
        is_probe[is_candidate] |= (np.bincount(groups) >= MIN_PROBE_COUNT)[groups]
    return is_probe


def _find_group_replies(flows: Columns, has_reply: BoolArray, is_group_address: BoolArray) -> BoolArray:
    """Return the mask of the UDP flows to a client's socket that sent a multicast or broadcast, as in SSDP or LLMNR."""
    is_group_reply: BoolArray = (flows["protocol"] == UDP) & ~has_reply & (flows["source_port"] != flows["port"])
    is_request = is_group_reply & is_group_address[flows["destination"]]
    is_group_reply &= ~is_request
    requests = hash_columns(flows["source"][is_request], flows["source_port"][is_request])
    sockets = hash_columns(flows["destination"][is_group_reply], flows["port"][is_group_reply])
    return _select_members(is_group_reply, sockets, requests)
