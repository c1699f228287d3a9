from itertools import permutations

from ids_core.monitoring import IncidentKind
from ids_core.monitoring.merge import merge_findings
from tests.helpers.incidents import make_finding, make_log

LOG = make_log([("10.0.0.5", "198.51.100.1", 6667)] * 100)


def test_findings_on_same_flows_merge_in_any_order():
    findings = [
        make_finding(LOG, range(50), IncidentKind.REPEATED_FAILURES, 30),
        make_finding(LOG, range(10, 55), IncidentKind.BEACON, 70),
        make_finding(LOG, range(50, 100), IncidentKind.FLOOD, 40),
    ]
    for ordered_findings in permutations(findings):
        beacon, flood = merge_findings(LOG, ordered_findings)
        assert (beacon.kind, beacon.score, beacon.flow_count, flood) == ("beacon", 70, 55, findings[2])
        assert [item.measure.key for item in beacon.evidence] == ["beacon", "repeated_failures"]


def test_small_finding_does_not_rename_large_one():
    findings = [make_finding(LOG, None, IncidentKind.FLOOD, 30), make_finding(LOG, range(9), IncidentKind.BEACON, 70)]
    assert [(incident.kind, incident.score) for incident in merge_findings(LOG, findings)] == [("flood", 70)]


def test_beacon_does_not_absorb_attacks_that_it_spans():
    attacks = [make_finding(LOG, rows, IncidentKind.BRUTE_FORCE, 30) for rows in (range(45), range(45, 90))]
    incidents = merge_findings(LOG, [make_finding(LOG, None, IncidentKind.BEACON, 50), *attacks])
    assert [(incident.kind, incident.flow_count) for incident in incidents] == [("brute_force", 45)] * 2


def test_attack_during_longer_beacon_is_its_own_incident():
    findings = [make_finding(LOG, None, IncidentKind.BEACON, 50), make_finding(LOG, range(30), IncidentKind.FLOOD, 30)]
    assert merge_findings(LOG, findings) == findings
