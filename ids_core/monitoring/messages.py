"""Describe incidents and their evidence in words."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from ids_core.monitoring.incident import Evidence, Incident, IncidentKind
from ids_core.utils import format_count, pluralize

KIND_TITLES = {
    IncidentKind.PORT_SCAN: "Port scan",
    IncidentKind.HOST_SCAN: "Host scan",
    IncidentKind.FLOOD: "Flood",
    IncidentKind.BRUTE_FORCE: "Brute force",
    IncidentKind.REPEATED_FAILURES: "Repeated failures",
    IncidentKind.BEACON: "Beacon",
    IncidentKind.CLASSIFIER: "Classifier alert",
}
TRANSPORT_NAMES = {1: "icmp", 2: "igmp", 6: "tcp", 17: "udp", 47: "gre", 50: "esp", 58: "ipv6-icmp", 132: "sctp"}
_PREDICATES = {
    IncidentKind.PORT_SCAN: "scanned the ports of",
    IncidentKind.HOST_SCAN: "scanned",
    IncidentKind.FLOOD: "flooded",
    IncidentKind.BRUTE_FORCE: "made rapid, repeated connections to",
    IncidentKind.REPEATED_FAILURES: "repeatedly failed to reach",
    IncidentKind.BEACON: "made regular contact with",
    IncidentKind.CLASSIFIER: "sent suspicious traffic to",
}
_MAX_SECONDS = 9e9
"""A corrupt duration is clipped here, in the year 2255, where nanoseconds still fit a 64-bit integer."""


def format_incident(incident: Incident) -> str:
    """Return one sentence that gives the hosts, the service and the decisive evidence of `incident`."""
    sources = format_hosts(incident.sources, incident.source_count)
    destinations = format_hosts(incident.destinations, incident.destination_count)
    text = f"{sources} {_PREDICATES[incident.kind]} {destinations}"
    if service := format_service(incident):
        text += f" {'over' if incident.port is None else 'on port'} {service}"
    text += f" in {pluralize(incident.flow_count, 'flow')}"
    if incident.attack_name:
        text += f", classified as {incident.attack_name}"
    if incident.evidence:
        evidence = format_evidence(incident.evidence[0])
        is_acronym = evidence[:2].isupper()
        text += f" ({evidence if is_acronym else evidence[:1].lower() + evidence[1:]})"
    return f"{text}."


def format_evidence(evidence: Evidence) -> str:
    """Return the measure's title and value, beside the baseline's or the typical value if there is one."""
    title, unit = evidence.measure.title, evidence.measure.unit
    noun, _, period = unit.partition(" ")
    unit = period if noun in title.lower().split() else unit  # This avoids "Unanswered ports: 994 ports".
    unit = unit.removesuffix("s") if evidence.value == 1 and unit == noun else unit
    text = f"{title}: {format_count(evidence.value)}{'' if unit in ('', '%') else ' '}{unit}"
    if evidence.baseline_value is not None:
        return f"{text}, baseline {format_count(evidence.baseline_value)}"
    if evidence.typical_value is not None:
        return f"{text}, typically {format_count(evidence.typical_value)} in these logs"
    return text


def format_hosts(addresses: Sequence[str], host_count: int) -> str:
    """Return the first of `addresses`, followed by the number of other hosts."""
    first_address = addresses[0] if addresses and addresses[0] else "an unknown host"
    return first_address if host_count <= 1 else f"{first_address} and {pluralize(host_count - 1, 'other')}"


def format_service(incident: Incident) -> str:
    """Return the incident's port and protocol, such as "443/tcp", or as much of them as it has."""
    transport = None if incident.protocol is None else TRANSPORT_NAMES.get(incident.protocol)
    return "/".join(str(part) for part in (incident.port, transport) if part is not None)


def convert_to_datetime(seconds: float) -> datetime:
    """Return the UTC time at `seconds` after the Unix epoch, rounded to milliseconds."""
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=round(min(max(seconds, 0), _MAX_SECONDS) * 1000))
