"""Convert incidents to alerts in the Elastic Common Schema (ECS)."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from numbers import Real
from typing import Any

from ids_core.monitoring.allowlist import parse_ip_address
from ids_core.monitoring.incident import Incident, Severity
from ids_core.monitoring.merge import compute_incident_id
from ids_core.monitoring.messages import KIND_TITLES, TRANSPORT_NAMES, convert_to_datetime, format_incident

ECS_VERSION = "8.11.0"
_SEVERITY_NUMBERS = {Severity.LOW: 21, Severity.MEDIUM: 47, Severity.HIGH: 73, Severity.CRITICAL: 99}


def build_alert(incident: Incident, tags: Sequence[str] = ()) -> dict[str, Any]:
    """Return the nested ECS document of `incident`. Fields that ECS lacks are under `flowgain`."""
    start, end = convert_to_datetime(incident.start), convert_to_datetime(incident.end)
    addresses = filter(None, map(parse_ip_address, (*incident.sources, *incident.destinations)))
    protocol = incident.protocol
    alert = {
        "@timestamp": _format_time(start),
        "message": format_incident(incident),
        "tags": list(tags),
        "ecs": {"version": ECS_VERSION},
        "event": {
            "id": compute_incident_id(incident),
            "kind": "alert",
            "category": ["intrusion_detection", "network"],
            "type": ["info"],
            "module": "flowgain",
            "dataset": "flowgain.alerts",
            "severity": _SEVERITY_NUMBERS[incident.severity],
            "risk_score": round(float(incident.score), 1),
            "start": _format_time(start),
            "end": _format_time(end),
            "duration": (end - start) // timedelta(microseconds=1) * 1000,
        },
        "rule": {"id": incident.kind.value, "name": KIND_TITLES[incident.kind]},
        "source": _build_endpoint(incident.sources),
        "destination": _build_endpoint(incident.destinations) | {"port": incident.port},
        "network": None
        if protocol is None
        else {"iana_number": str(protocol), "transport": TRANSPORT_NAMES.get(protocol)},
        "related": {"ip": list(dict.fromkeys(map(str, addresses)))},
        "flowgain": {
            "kind": incident.kind.value,
            "severity": incident.severity.value,
            "attack_name": incident.attack_name,
            "flow_count": incident.flow_count,
            "source_count": incident.source_count,
            "destination_count": incident.destination_count,
            "sources": list(incident.sources),
            "destinations": list(incident.destinations),
            "evidence": [
                {
                    "measure": item.measure.key,
                    "title": item.measure.title,
                    "unit": item.measure.unit,
                    "value": _round_value(item.value),
                    "baseline_value": _round_value(item.baseline_value),
                    "typical_value": _round_value(item.typical_value),
                }
                for item in incident.evidence
            ],
        },
    }
    return dict(_drop_empty_fields(alert))


def _build_endpoint(hosts: Sequence[str]) -> dict[str, Any]:
    """Return the fields of the host with the most flows. Elasticsearch rejects an `ip` that is not an IP address."""
    host = hosts[0] if hosts else ""
    address = parse_ip_address(host)
    return {"address": host, "ip": address and str(address)}


def _format_time(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _round_value(value: float | None) -> float | None:
    """Return a float even for a count, because dynamic mapping takes a field's type from its first value."""
    return round(float(value), 3) if value is not None and math.isfinite(value) else None


def _drop_empty_fields(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_drop_empty_fields, value))
    if isinstance(value, dict):
        fields = {name: _drop_empty_fields(item) for name, item in value.items()}
        return {name: item for name, item in fields.items() if item or isinstance(item, Real)}
    return value
