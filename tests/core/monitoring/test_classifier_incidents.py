from dataclasses import replace

import numpy as np

from ids_core.monitoring import Detection, FlowVerdicts, IncidentKind, apply_allowlist, compute_incident_id
from ids_core.monitoring.classifier_incidents import add_classifier_alerts
from ids_core.monitoring.merge import sort_incidents
from tests.helpers.incidents import make_finding, make_log

CLASS_NAMES = ("BENIGN", "PortScan", "DDoS", "Bot")


def add_alerts(rows, finding_indices=(), kind=IncidentKind.PORT_SCAN):
    """Return the detection for (source, destination, port, class name) rows, with one finding if it has indices."""
    log = make_log([row[:3] for row in rows])
    class_indices = np.array([CLASS_NAMES.index(row[3]) for row in rows])
    is_alert = class_indices > 0
    verdicts = FlowVerdicts(
        class_indices=class_indices,
        is_alert=is_alert,
        is_novel=~is_alert,
        attack_probability=is_alert.astype(np.float32),
        class_names=CLASS_NAMES,
    )
    findings = [make_finding(log, finding_indices, kind)] if finding_indices else []
    incidents, unlisted_count = add_classifier_alerts(log, verdicts, findings)
    assert set(map(compute_incident_id, findings)) <= set(map(compute_incident_id, incidents))
    detection = Detection(tuple(sort_incidents(incidents)), len(rows))
    return apply_allowlist(log, replace(detection, unlisted_alert_count=unlisted_count))


def summarize_incidents(detection):
    return [(incident.kind, incident.attack_name, incident.flow_count) for incident in detection.incidents]


def test_classifier_names_incident_and_adds_no_duplicate():
    rows = [("10.0.0.5", "10.0.0.6", port, "PortScan") for port in range(1, 101)]
    assert summarize_incidents(add_alerts(rows, range(90))) == [("port_scan", "PortScan", 90)]


def test_alerts_outside_incident_do_not_name_it():
    rows = [("10.0.0.5", "10.0.0.6", 80, "BENIGN")] * 30 + [("10.0.0.5", "10.0.0.6", 80, "Bot")] * 50
    expected = [("flood", None, 40), ("classifier", "Bot", 40)]
    assert summarize_incidents(add_alerts(rows, range(40), IncidentKind.FLOOD)) == expected


def test_later_attack_between_same_hosts_stays_separate():
    rows = [("10.0.0.5", "10.0.0.6", 80, name) for name in ["PortScan"] * 50 + ["DDoS"] * 20]
    assert summarize_incidents(add_alerts(rows, range(50)))[1:] == [("classifier", "DDoS", 20)]


def test_each_attack_is_one_incident():
    rows = [("10.0.0.5", f"10.0.1.{port % 200}", port, "PortScan") for port in range(1, 1001)]
    rows += [(f"172.16.{number // 200}.{number % 200}", "10.0.1.1", 80, "DDoS") for number in range(600)]
    assert summarize_incidents(add_alerts(rows)) == [("classifier", "PortScan", 1000), ("classifier", "DDoS", 600)]


def test_scattered_false_positives_rank_last_and_are_counted():
    rows = [("10.0.0.5", "198.51.100.1", 8080, "Bot")] * 15
    for number in range(30):
        rows += [(f"10.0.1.{number}", f"10.0.2.{number}", 443, name) for name in ["Bot"] * 20 + ["BENIGN"] * 80]
    detection = add_alerts(rows)
    assert (detection.incidents[0].sources, len(detection.incidents)) == (("10.0.0.5",), 10)
    assert detection.unlisted_alert_count == 21 * 20
    assert [note.code for note in detection.notes] == ["unlisted-alerts"]


def test_other_attack_during_scan_stays_separate():
    rows = [("10.0.0.5", "10.0.0.6", port, "Bot" if port == 50 else "PortScan") for port in range(100)]
    assert summarize_incidents(add_alerts(rows, [*range(50), *range(51, 100)]))[1:] == [("classifier", "Bot", 1)]


def test_attack_inside_unnamed_beacon_is_own_incident():
    rows = [("10.0.0.4", "10.0.0.6", 80, "BENIGN")] * 200 + [("10.0.0.5", "10.0.0.6", 80, "DDoS")] * 130
    expected = {("beacon", None, 330), ("classifier", "DDoS", 130)}
    assert set(summarize_incidents(add_alerts(rows, range(330), IncidentKind.BEACON))) == expected
