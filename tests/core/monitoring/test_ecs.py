"""Check alerts against facts from github.com/elastic/ecs.

The types are from generated/csv/fields.csv and generated/elasticsearch/composable/component/. The allowed values are
from the reference pages of event.kind and event.category.
"""

import ipaddress
import json
import math
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from ids_core.monitoring import Detection, Evidence, Incident, IncidentKind, Measure, compute_incident_id, to_ecs_lines

FIELDS_BY_TYPE = {
    "date": "@timestamp event.start event.end",
    "ip": "source.ip destination.ip related.ip",
    "long": "destination.port event.duration event.severity",
    "float": "event.risk_score",
    "match_only_text": "message",
    "keyword": "tags ecs.version event.id event.kind event.category event.type event.module event.dataset rule.id "
    "rule.name source.address destination.address network.iana_number network.transport",
}
FIELD_TYPES = {field: field_type for field_type, fields in FIELDS_BY_TYPE.items() for field in fields.split()}
ARRAY_FIELDS = {"tags", "event.category", "event.type", "related.ip"}
TYPE_CHECKS = {
    "date": lambda value: datetime.fromisoformat(value).tzinfo,
    "ip": lambda value: isinstance(value, str) and "%" not in value and ipaddress.ip_address(value),
    "long": lambda value: type(value) is int and 0 <= value < 2**63,
    "float": lambda value: type(value) is float,
    "match_only_text": lambda value: isinstance(value, str),
    "keyword": lambda value: isinstance(value, str) and len(value) <= 1024,
}
PORTS = Measure("unanswered_ports", "Unanswered ports", "ports")
INCIDENT = Incident(
    kind=IncidentKind.PORT_SCAN,
    sources=("203.0.113.7",),
    destinations=("10.0.0.4", "10.0.0.5"),
    source_count=1,
    destination_count=2,
    port=None,
    protocol=6,
    start=1_709_542_800.25,
    end=1_709_542_860.25,
    flow_count=2000,
    score=61.0,
    evidence=(Evidence(PORTS, 1000, 3),),
)


def convert_to_alert(incident):
    (line,) = to_ecs_lines(Detection((incident,), 1, tags=("simulated",))).splitlines()
    return json.loads(line)


def flatten_fields(document, prefix=""):
    for name, value in document.items():
        assert "." not in name
        yield from flatten_fields(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


@pytest.mark.parametrize(
    "changes",
    [
        *({"kind": kind} for kind in IncidentKind),
        {"port": 0, "protocol": 253, "attack_name": 'Web "XSS"\n\u2028é'},
        {"port": np.uint16(443), "protocol": None, "flow_count": np.int64(3), "score": np.float32(20)},
        {"sources": ("00:11:22:33:44:55",), "destinations": ("fe80::1%eth0", "")},
        {"end": 1e30, "evidence": (Evidence(PORTS, math.inf, math.nan),)},
    ],
)
def test_alert_fields_have_ecs_names_and_types(changes):
    alert = convert_to_alert(replace(INCIDENT, **changes))
    del alert["flowgain"]
    for field, value in flatten_fields(alert):
        assert isinstance(value, list) == (field in ARRAY_FIELDS), field
        assert all(map(TYPE_CHECKS[FIELD_TYPES[field]], value if field in ARRAY_FIELDS else [value])), field
    assert alert["event"]["kind"] == "alert"
    assert set(alert["event"]["category"]) <= {"intrusion_detection", "network"}
    assert set(alert["event"]["type"]) <= {"allowed", "denied", "info"}


def test_alert_has_times_message_and_evidence():
    alert = convert_to_alert(INCIDENT)
    assert alert["@timestamp"] == alert["event"]["start"] == "2024-03-04T09:00:00.250Z"
    assert (alert["event"]["end"], alert["event"]["duration"]) == ("2024-03-04T09:01:00.250Z", 60 * 10**9)
    assert (alert["event"]["severity"], alert["flowgain"]["severity"]) == (73, "high")
    assert alert["message"] == (
        "203.0.113.7 scanned the ports of 10.0.0.4 and 1 other over tcp in 2,000 flows "
        "(unanswered ports: 1,000, baseline 3)."
    )
    assert alert["related"]["ip"] == ["203.0.113.7", "10.0.0.4", "10.0.0.5"]
    (evidence,) = alert["flowgain"]["evidence"]
    assert (evidence["measure"], evidence["value"], evidence["baseline_value"]) == ("unanswered_ports", 1000, 3)


@pytest.mark.parametrize(
    ("evidence", "expected_text"),
    [
        (Evidence(Measure("key", "ICMP packets", "packets"), 9), "(ICMP packets: 9)."),
        (Evidence(Measure("key", "Flagged", "flows"), 1), "(flagged: 1 flow)."),
        (Evidence(Measure("key", "Ports", "ports"), 90, typical_value=4), "(ports: 90, typically 4 in these logs)."),
    ],
)
def test_message_ends_with_decisive_evidence(evidence, expected_text):
    alert = convert_to_alert(replace(INCIDENT, evidence=(evidence,)))
    assert alert["message"].endswith(expected_text)
    assert alert["flowgain"]["evidence"][0].get("typical_value") == evidence.typical_value


def test_incident_id_ignores_score_evidence_and_classifier_name():
    changed = replace(INCIDENT, score=1, evidence=(), attack_name="PortScan")
    assert compute_incident_id(changed) == compute_incident_id(INCIDENT) == "cde04db1df6c77a93589928650e7146b"


def test_incident_ids_differ_between_incidents():
    changes = [
        {}, {"kind": IncidentKind.FLOOD}, {"port": 80}, {"protocol": 17}, {"start": 0}, {"sources": ("10.0.0.1",)},
        {"destinations": ("10.0.0.1",)}, *({"kind": IncidentKind.CLASSIFIER, "attack_name": name} for name in "AB"),
    ]  # fmt: skip
    assert len({compute_incident_id(replace(INCIDENT, **change)) for change in changes}) == len(changes)
