"""Build an incident from the flows that it consists of."""

from collections.abc import Sequence

import numpy as np

from ids_core.monitoring.flow_log import FlowLog
from ids_core.monitoring.incident import MAX_LISTED_ADDRESSES, Evidence, Incident, IncidentKind
from ids_core.utils import IntArray

PROTOCOLS_WITH_PORTS = (6, 17, 132)
"""These are the IANA numbers of TCP, UDP and SCTP. For other protocols, exporters reuse or omit the port columns."""
DOMINANT_FRACTION = 0.9
"""An incident names a port or a protocol if at least this fraction of its flows has it."""


def build_incident(
    log: FlowLog, kind: IncidentKind, flow_indices: IntArray, score: float, evidence: Sequence[Evidence]
) -> Incident:
    """Return the incident whose addresses, service and times describe the flows at `flow_indices` (ascending)."""
    sources, source_count = find_top_addresses(log, log.source[flow_indices], MAX_LISTED_ADDRESSES)
    destinations, destination_count = find_top_addresses(log, log.destination[flow_indices], MAX_LISTED_ADDRESSES)
    protocol = _find_dominant_value(log.protocol[flow_indices])
    port = _find_dominant_value(log.port[flow_indices]) if protocol in (None, *PROTOCOLS_WITH_PORTS) else None
    if port == 0 and not log.source_port[flow_indices].any():  # The log has no ports for these flows.
        port = None
    start = log.start[flow_indices]
    return Incident(
        kind=kind,
        sources=sources,
        destinations=destinations,
        source_count=source_count,
        destination_count=destination_count,
        port=port,
        protocol=protocol,
        start=float(start.min()),
        end=float((start + log.duration[flow_indices]).max()),
        flow_count=len(flow_indices),
        score=score,
        evidence=tuple(evidence),
        flow_indices=flow_indices,
    )


def _find_dominant_value(values: IntArray) -> int | None:
    counts = np.bincount(values)
    return int(counts.argmax()) if counts.max() >= DOMINANT_FRACTION * len(values) else None


def find_top_addresses(log: FlowLog, address_indices: IntArray, max_count: int) -> tuple[tuple[str, ...], int]:
    """Return the addresses with the most flows, with ties in text order, and the number of distinct addresses."""
    unique_indices, counts = np.unique(address_indices, return_counts=True)
    top_indices = unique_indices[np.argsort(-counts, kind="stable")[:max_count]]
    return tuple(log.addresses.take(top_indices).to_pylist()), len(unique_indices)
