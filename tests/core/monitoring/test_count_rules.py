from dataclasses import replace

import numpy as np
import pytest

from ids_core.monitoring import IncidentKind, Severity, compute_score, count_rules, find_count_incidents, fit_baseline
from tests.helpers.flow_logs import (
    ATTACKER,
    DAY,
    HOUR,
    SERVER,
    make_addresses,
    make_background,
    make_log,
    make_traffic,
)

PORT_SCAN, HOST_SCAN, FLOOD, BRUTE_FORCE, FAILURES = list(IncidentKind)[:5]
PORTS = np.arange(1, 1001)
MANY = make_addresses(9001)
ATTACKS = {
    "port scan": (PORT_SCAN, make_traffic(1000, port=PORTS, is_answered=PORTS % 80 == 0)),
    "repeated port scan": (PORT_SCAN, make_traffic(60_000, seconds=2400, port=np.arange(1, 101))),
    "slow port scan": (PORT_SCAN, make_traffic(140, 0, 3 * HOUR, port=PORTS)),
    "host scan": (HOST_SCAN, make_traffic(254, destination=MANY, port=445, is_answered=[False, False, True])),
    "slow host scan": (HOST_SCAN, make_traffic(140, 0, 3 * HOUR, destination=MANY, port=23)),
    "ping sweep": (HOST_SCAN, make_traffic(254, destination=MANY, port=0, protocol=1)),
    "ports of many hosts": (PORT_SCAN, make_traffic(3000, destination=np.repeat(MANY[:30], 100), port=PORTS[:100])),
    "hosts on a few ports": (HOST_SCAN, make_traffic(1255, destination=MANY[:251], port=[21, 22, 23, 80, 445])),
    "distributed port scan": (PORT_SCAN, make_traffic(9000, source=MANY, port=PORTS)),
    "distributed host scan": (HOST_SCAN, make_traffic(9000, source=MANY, destination=make_addresses(900, 172))),
    "distributed random scan": (
        HOST_SCAN,
        make_traffic(9000, source=MANY, destination=make_addresses(997, 172), port=PORTS),
    ),
    "SYN flood": (FLOOD, make_traffic(9000, seconds=1500)),
    "SYN flood on SSH": (FLOOD, make_traffic(9000, port=22)),
    "distributed flood": (FLOOD, make_traffic(9000, source=MANY, is_answered=[True, False])),
    "flood on two ports": (FLOOD, make_traffic(9000, port=[80, 443])),
    "HTTP flood": (FLOOD, make_traffic(9000, is_answered=True, bytes=12_000)),
    "ICMP flood": (FLOOD, make_traffic(2, protocol=1, port=0, packets=1e6, bytes=1e9, is_answered=True, duration=60)),
    "UDP flood on random ports": (FLOOD, make_traffic(300, protocol=17, port=PORTS, packets=5000)),
    "brute force": (BRUTE_FORCE, make_traffic(2000, seconds=1800, port=22, is_answered=True)),
    "slow brute force": (BRUTE_FORCE, make_traffic(360, 0, 3 * HOUR, port=22, is_answered=True)),
    "password spraying": (BRUTE_FORCE, make_traffic(90, destination=MANY, port=3389, is_answered=True)),
    "distributed brute force": (BRUTE_FORCE, make_traffic(900, source=MANY, port=22, is_answered=True)),
    "retries": (FAILURES, make_traffic(3000, 0, 3 * HOUR, port=6667)),
}
BACKGROUND = make_background()
BASELINE = fit_baseline(make_log(make_background(DAY, 24_000)))


def find_incidents(*frames, baseline=BASELINE):
    return find_count_incidents(make_log(*frames), baseline).incidents


def list_kinds(*frames, baseline=BASELINE):
    return sorted(incident.kind for incident in find_incidents(*frames, baseline=baseline))


@pytest.mark.parametrize("baseline", [BASELINE, None], ids=["baseline", "no baseline"])
@pytest.mark.parametrize("name", ATTACKS)
def test_one_attack_is_one_incident(name, baseline):
    kind, attack = ATTACKS[name]
    (incident,) = find_incidents(BACKGROUND, attack, baseline=baseline)
    assert incident.kind is kind
    assert incident.flow_count == pytest.approx(len(attack), rel=0.03)
    assert incident.source_count == pytest.approx(attack["source"].nunique(), rel=0.03)


@pytest.mark.parametrize("name", ["port scan", "host scan", "SYN flood", "HTTP flood", "ICMP flood", "brute force"])
def test_log_of_only_an_attack_is_reported_without_baseline(name):
    kind, attack = ATTACKS[name]
    assert list_kinds(attack, baseline=None) == [kind]


@pytest.mark.parametrize("baseline", [BASELINE, None], ids=["baseline", "no baseline"])
def test_normal_and_empty_logs_have_no_incident(baseline):
    assert list_kinds(BACKGROUND, baseline=baseline) == list_kinds(BACKGROUND[:0], baseline=baseline) == []


@pytest.mark.parametrize("delay", [0, 1800])
def test_different_attacks_by_one_host_stay_separate(delay):
    scan = make_traffic(1000, port=PORTS)
    flood = make_traffic(9000, HOUR + delay)
    logins = make_traffic(200, HOUR + delay, port=22, is_answered=True)
    assert list_kinds(BACKGROUND, scan, flood, logins) == [BRUTE_FORCE, FLOOD, PORT_SCAN]


def test_unrelated_attacks_of_one_kind_stay_separate():
    scan = make_traffic(1000, port=PORTS)
    other_scan = scan.assign(source="203.0.113.77", destination="10.0.0.201")
    assert list_kinds(scan, other_scan, make_traffic(1000, DAY, port=PORTS)) == [PORT_SCAN] * 3


def test_flood_is_scored_by_its_highest_measure():
    (incident,) = find_incidents(make_traffic(600, protocol=17, packets=1e5))
    assert [evidence.measure.key for evidence in incident.evidence] == ["packets", "connections"]
    assert (incident.severity, incident.flow_count) == (Severity.CRITICAL, 600)


def test_failures_after_flood_are_not_another_incident():
    assert list_kinds(make_traffic(9000), make_traffic(600, HOUR + 60, 1800, source=MANY[:30])) == [FLOOD]


@pytest.mark.parametrize("flow_count", [2, 2000])
def test_echo_replies_are_not_another_flood(flow_count):
    flood = make_traffic(flow_count, protocol=1, port=0, packets=1e6 / flow_count)
    assert list_kinds(flood, flood[::5].assign(source=SERVER, destination=ATTACKER)) == [FLOOD]


def test_icmp_errors_to_many_clients_are_not_a_scan():
    requests = make_traffic(45, source=MANY, protocol=17)
    assert list_kinds(requests, make_traffic(80, source=SERVER, destination=MANY, protocol=1, port=0)) == []


def test_connections_without_login_attempt_are_not_brute_force():
    assert list_kinds(make_traffic(100, port=22, is_answered=True, packets=3)) == []


def test_resets_and_retries_around_port_scan_are_not_other_incidents():
    resets = make_traffic(200, source=SERVER, destination=ATTACKER, port=PORTS + 40_000)
    (incident,) = find_incidents(make_traffic(1000, port=PORTS), resets, make_traffic(99, HOUR - 1800, port=443))
    assert (incident.kind, incident.sources) == (PORT_SCAN, (ATTACKER,))


def test_icmp_errors_from_victim_are_not_another_incident():
    replies = make_traffic(1000, source=SERVER, destination=ATTACKER, protocol=1, port=0)
    assert list_kinds(make_traffic(1000, port=PORTS, protocol=17), replies) == [PORT_SCAN]


@pytest.mark.parametrize("offset", range(0, 600, 100))
@pytest.mark.parametrize("resolution", [1, 60])
def test_evidence_does_not_depend_on_window_alignment(offset, resolution):
    scan = make_traffic(30, HOUR + offset, 480, port=PORTS)
    (incident,) = find_incidents(BACKGROUND, scan.assign(start=scan["start"] // resolution * resolution))
    assert (incident.evidence[0].value, incident.evidence[0].measure.unit) == (30, "ports in 10 minutes")


def test_flood_reports_baseline_peak_and_omits_ordinary_clients():
    clients = make_traffic(3600, 0, 3 * HOUR, source=MANY[:50], is_answered=True)
    (incident,) = find_incidents(clients, make_traffic(9000), baseline=fit_baseline(make_log(clients)))
    assert (incident.sources, incident.destinations, incident.port) == ((ATTACKER,), (SERVER,), 80)
    assert (incident.evidence[0].value, incident.evidence[0].baseline_value) == (9200, 200)


def test_flood_keeps_minor_source_that_exceeds_threshold_itself():
    (incident,) = find_incidents(make_traffic(70_000, source="10.0.0.1"), make_traffic(600))
    assert incident.sources == ("10.0.0.1", ATTACKER)


def test_attacks_outrank_outage_of_equal_excess():
    outage = make_traffic(450, source="10.0.0.1", destination="10.0.0.9", port=8080)
    incidents = find_incidents(outage, make_traffic(100, port=PORTS))
    assert [incident.kind for incident in incidents] == [PORT_SCAN, FAILURES]


def test_score_and_severity_follow_excess_ratio():
    assert [compute_score(ratio) for ratio in (1, 10, 100)] == pytest.approx([20, 60, 80])
    (incident,) = find_incidents(make_traffic(1000, port=PORTS))
    assert [replace(incident, score=score).severity for score in (39, 40, 60, 80)] == list(Severity)


@pytest.mark.parametrize(
    "traffic",
    [
        make_traffic(5, is_answered=True, packets=1e7, bytes=1e10),
        make_traffic(300, destination=["224.0.0.251", "10.0.0.255", "ff02::fb"], protocol=17, port=5353),
        make_traffic(3000, destination=MANY, protocol=17, port=53, is_answered=np.arange(30) > 0),
        make_traffic(100, port=22, is_answered=True, bytes=5e6),
        make_traffic(40_000, 0, 3 * HOUR, is_answered=True),
    ],
    ids=["download", "multicast", "resolver", "file copies", "busy server"],
)
def test_ordinary_heavy_traffic_is_not_reported_without_baseline(traffic):
    assert list_kinds(BACKGROUND, traffic, baseline=None) == []


def test_busy_server_with_many_clients_is_normal_in_short_log():
    assert list_kinds(make_traffic(9000, 0, 300, source=MANY[:99], is_answered=True), baseline=None) == []


def test_peers_raise_threshold_without_baseline():
    peers = make_traffic(20 * 60, source=np.repeat(MANY[:20], 60), destination=MANY[100:160], port=6881)
    assert list_kinds(peers, baseline=None) == []
    (incident,) = find_incidents(peers, make_traffic(400, destination=MANY[200:], port=6881), baseline=None)
    evidence = incident.evidence[0]
    assert (incident.sources, evidence.baseline_value, evidence.typical_value) == ((ATTACKER,), None, 60)


@pytest.mark.parametrize("baseline", [BASELINE, None], ids=["baseline", "no baseline"])
def test_dns_burst_is_flood_only_beyond_lookups_of_its_client(baseline):
    queries = make_traffic(1500, protocol=17, port=53, is_answered=True)
    browsing = make_traffic(500, destination=MANY, port=443, is_answered=True)
    assert list_kinds(BACKGROUND, queries, browsing, baseline=baseline) == []
    for unrelated in (
        browsing[:50],
        browsing.assign(source="10.0.0.1"),
        browsing.assign(start=browsing["start"] + HOUR),
    ):
        assert list_kinds(BACKGROUND, queries, unrelated, baseline=baseline) == [FLOOD]
    assert list_kinds(BACKGROUND, queries.assign(is_answered=False), browsing, baseline=baseline) == [FLOOD]


@pytest.mark.parametrize("baseline", [BASELINE, None], ids=["baseline", "no baseline"])
def test_outage_of_servers_that_answer_at_other_times_is_not_host_scan(baseline):
    earlier = make_traffic(200, 0, destination=MANY, port=443, is_answered=True)
    outage = make_traffic(200, destination=MANY, port=443)
    assert list_kinds(BACKGROUND, earlier, outage, baseline=baseline) == []
    scan = make_traffic(200, destination=MANY[200:], port=443)
    assert list_kinds(BACKGROUND, earlier, scan, baseline=baseline) == [HOST_SCAN]
    assert list_kinds(BACKGROUND, earlier.assign(source="10.0.0.1"), outage, baseline=baseline) == [HOST_SCAN]


@pytest.mark.parametrize(
    ("destination", "expected_kinds"),
    [("ff:ff:ff:ff:ff:ff", []), ("01:00:5E:00:00:FB", []), ("224.0.0.251", []), ("b8:27:eb:15:88:9c", [FAILURES])],
)
def test_group_address_is_not_expected_to_answer(destination, expected_kinds):
    assert list_kinds(make_traffic(300, destination=destination)) == expected_kinds


def test_tcp_scan_of_address_ending_in_255_is_reported():
    assert list_kinds(make_traffic(1000, destination="10.4.1.255", port=PORTS)) == [PORT_SCAN]


@pytest.mark.parametrize(("source_port", "expected_port"), [(0, None), (50_000, 0)])
def test_incident_has_port_zero_only_if_its_flows_have_ports(source_port, expected_port):
    (incident,) = find_incidents(make_traffic(9000, source_port=source_port, port=0))
    assert incident.port == expected_port


def test_incidents_beyond_limit_are_counted(monkeypatch):
    monkeypatch.setattr(count_rules, "MAX_INCIDENTS", 2)
    scans = [make_traffic(100 * size, port=PORTS, source=MANY[size], destination=MANY[-size]) for size in range(1, 6)]
    result = find_count_incidents(make_log(*scans), BASELINE)
    assert ([incident.flow_count for incident in result.incidents], result.omitted_count) == ([500, 400], 3)


def test_result_does_not_depend_on_row_order_or_partitions(monkeypatch):
    frames = [BACKGROUND, *(attack for _, attack in ATTACKS.values())]
    frames = [frame.assign(start=frame["start"] // 60 * 60) for frame in frames]
    expected = find_incidents(*frames)
    monkeypatch.setattr("ids_core.monitoring.flow_counter.PARTITION_SIZE", 5000)
    monkeypatch.setattr("ids_core.monitoring.window_counts._CHUNK_SIZE", 1000)
    assert find_incidents(*(frame[::-1] for frame in frames[::-1])) == expected
