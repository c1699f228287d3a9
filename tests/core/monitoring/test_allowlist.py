from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from ids_core.exceptions import InputError
from ids_core.monitoring import (
    Allowlist,
    Detection,
    IncidentKind,
    apply_allowlist,
    parse_allowlist,
    rule_for_incident,
    serialize_allowlist,
)
from tests.helpers.incidents import make_finding, make_log

HEADER = "source,destination,host,port,kind,expires,reason\n"
SCAN = [("10.0.0.5", f"10.0.1.{number}", 22) for number in range(1, 100)]


def apply_rules(log, lines, today=None):
    detection = Detection((make_finding(log),), len(log.start))
    return apply_allowlist(log, detection, parse_allowlist(HEADER + lines), today)


@pytest.mark.parametrize(
    ("conditions", "is_suppressed"),
    [
        ("10.0.0.5,,,,", True),
        (",10.0.0.5,,,", False),
        (",,10.0.0.5,,", True),
        (",,10.0.1.0/24,22,port_scan", True),
        (",10.0.1.0/26,,,", False),
        ("10.0.0.5,,,23,", False),
        ("10.0.0.5,,,,beacon", False),
        ("::ffff:10.0.0.5,,,,", True),
        ("::/64,,,,", False),
    ],
)
def test_rule_requires_all_of_its_conditions(conditions, is_suppressed):
    detection = apply_rules(make_log(SCAN), f"{conditions},,ours")
    assert (len(detection.suppressed), len(detection.incidents)) == (is_suppressed, not is_suppressed)


def test_rule_matches_ipv6_in_any_spelling():
    assert apply_rules(
        make_log([("2001:db8::5", "2001:db8:1::1", 22)]), "2001:0DB8:0::5,2001:db8:1::/48,,,,,x"
    ).suppressed


@pytest.mark.parametrize("other_flow", [("10.0.0.6", "10.0.1.1", 22), ("10.0.0.5", "10.0.1.1", 3389)])
def test_rule_does_not_suppress_incident_with_one_other_flow(other_flow):
    assert not apply_rules(make_log([*SCAN, other_flow]), "10.0.0.5,,,22,,,ours").suppressed


def test_port_rule_does_not_match_icmp_type():
    log = replace(make_log(SCAN), protocol=np.ones(len(SCAN), np.uint8))
    assert not apply_rules(log, ",,,22,,,ours").suppressed


def test_rules_that_share_an_incident_count_it_once():
    detection = apply_rules(make_log([*SCAN, ("10.0.0.6", "10.0.1.1", 22)]), "10.0.0.6,,,,,,few\n10.0.0.5,,,,,,most")
    assert detection.count_suppressed()[["reason", "incidents", "flows"]].to_numpy().tolist() == [["most", 1, 100]]


@pytest.mark.parametrize(("day", "is_expired"), [(30, False), (31, True)])
def test_rule_expires_after_its_last_day_even_for_older_flows(day, is_expired):
    detection = apply_rules(make_log(SCAN), "10.0.0.5,,,,,2030-01-30,ours", date(2030, 1, day))
    assert len(detection.incidents) == is_expired
    assert [note.code for note in detection.notes] == ["allowlist-expired"] * is_expired


@pytest.mark.parametrize(
    ("flows", "expected"),
    [
        (SCAN, "10.0.0.5,10.0.1.0/25,,22"),
        ([*SCAN, ("10.0.0.9", "8.8.8.8", 23)], "10.0.0.5 10.0.0.9,,,"),
        ([("00:11:22:33:44:55", "2001:db8::1", 22)], "name:00:11:22:33:44:55,2001:db8::1,,22"),
    ],
)
def test_rule_for_incident_is_narrow_and_suppresses_it(flows, expected):
    log = make_log(flows)
    content = serialize_allowlist(Allowlist().with_rule(rule_for_incident(log, make_finding(log), "ours"))).decode()
    assert content == f"{HEADER}{expected},port_scan,,ours\n"
    assert apply_rules(log, content.removeprefix(HEADER)).suppressed


def test_rule_for_incident_rejects_incident_without_common_hosts():
    log = make_log([(f"{number}.0.0.1", f"{number}.0.0.2", 22) for number in range(1, 9)])
    with pytest.raises(InputError, match="too many sources and destinations"):
        rule_for_incident(log, make_finding(log), "ours")


def test_suppressed_beacon_makes_room_for_next_weak_one():
    log = make_log(SCAN)
    beacons = tuple(make_finding(log, [index], IncidentKind.BEACON, 20) for index in range(12))
    detection = apply_allowlist(log, Detection(beacons, 12), parse_allowlist("host,reason\n10.0.1.1,ours"))
    assert detection.incidents == beacons[1:11]
    assert [note.code for note in detection.notes] == ["unlisted-beacons"]
