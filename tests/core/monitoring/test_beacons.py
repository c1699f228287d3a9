"""Test which regular series are reported as beacons, and what a baseline stores about them."""

import json

import numpy as np
import pandas as pd
import pytest

from ids_core.monitoring import IncidentKind, beacon_series, compute_score, detect_incidents
from ids_core.monitoring.beacons import find_beacons, learn_contacts, validate_contacts
from ids_core.monitoring.flow_log import FlowLog

CLIENT, SERVER = "10.0.0.5", "203.0.113.9"
NO_CONTACTS = {"servers": {}, "patterns": {}}


def make_series(period=60, count=100, jitter=0.0, **columns):
    intervals = period * np.random.default_rng(0).uniform(1 - jitter, 1 + jitter, count)
    defaults = {
        "source": CLIENT, "destination": SERVER, "source_port": 1024 + np.arange(count) % 60_000, "port": 443,
        "protocol": 6, "duration": 0.2, "is_answered": True, "packets": 10, "bytes": 1500,
    }  # fmt: skip
    return pd.DataFrame({"start": 1.7e9 + 0.5 + np.cumsum(intervals), **defaults, **columns})


def make_log(*frames):
    return FlowLog.from_frame(pd.concat(frames))


def make_browsing(clients):
    return pd.concat(
        make_series(count=5, source=client, destination=[f"198.51.100.{index}" for index in range(5)])
        for client in clients
    )


@pytest.mark.parametrize("is_answered", [True, False])
def test_beacon_has_evidence_in_real_units(is_answered):
    log = make_log(make_series(count=500, jitter=0.2, is_answered=is_answered), make_browsing([CLIENT]))
    (beacon,) = find_beacons(log, NO_CONTACTS)
    assert (beacon.kind, beacon.sources, beacon.destinations) == (IncidentKind.BEACON, (CLIENT,), (SERVER,))
    expected = {"period": 60, "jitter": 20, "contacts": 500, "contact_bytes": 1500}
    assert {item.measure.key: item.value for item in beacon.evidence} == pytest.approx(expected, rel=0.1)
    assert set(log.select(beacon.flow_indices).to_frame()["destination"]) == {SERVER}


def test_clients_of_one_server_are_one_incident():
    clients = [make_series(period=50 + 30 * index, source=f"10.0.0.{index}") for index in range(7)]
    assert [beacon.source_count for beacon in find_beacons(make_log(*clients), NO_CONTACTS)] == [7]


def test_pool_is_one_incident_apart_from_another_pattern():
    pool = [make_series(period=300, destination=f"192.0.2.{index}") for index in range(4)]
    assert [beacon.destination_count for beacon in find_beacons(make_log(*pool, make_series()), NO_CONTACTS)] == [4, 1]


@pytest.mark.parametrize(
    ("changes", "is_reported"),
    [
        ({"period": 10}, False),
        ({"destination": "192.0.2.1", "bytes": 1600}, False),
        ({"destination": "192.0.2.1", "bytes": 5000}, True),
        ({"destination": "192.0.2.1", "period": 10}, True),
        ({"port": 8443}, True),
    ],
)
def test_known_server_or_pattern_is_not_reported(changes, is_reported):
    contacts = validate_contacts(json.loads(json.dumps(learn_contacts(make_log(make_series()))[0])))
    assert len(find_beacons(make_log(make_series(**changes)), contacts)) == is_reported


@pytest.mark.parametrize("is_answered", [True, False])
def test_server_is_known_from_one_flow_only_if_it_answered(is_answered):
    contacts, _ = learn_contacts(make_log(make_series(count=1, is_answered=is_answered)))
    assert len(find_beacons(make_log(make_series()), contacts)) == (not is_answered)


def test_learned_beacon_is_named_in_a_note():
    (note,) = learn_contacts(make_log(make_series()))[1]
    assert f"{CLIENT} to {SERVER} on port 443, every 60 s" in note.text


def test_excluded_flows_are_not_learned():
    assert learn_contacts(make_log(make_series()), np.zeros(100, bool)) == (NO_CONTACTS, ())


@pytest.mark.parametrize(("protocol", "port", "size", "count"), [(17, 123, 76, 0), (17, 123, 90, 1), (17, 53, 76, 1)])
def test_ntp_is_recognized_by_port_and_packet_size(protocol, port, size, count):
    log = make_log(make_series(protocol=protocol, port=port, packets=2, bytes=2 * size))
    assert len(find_beacons(log, NO_CONTACTS)) == count


@pytest.mark.parametrize(
    ("destination", "count"),
    [
        ("224.0.0.251", 0), ("ff02::fb", 0), ("255.255.255.255", 0), ("10.0.0.255", 0), ("10.0.0.63", 0),
        ("fe80::1", 0), ("00:11:22:33:44:55", 0), ("203.0.113.255", 1), ("2001:db8::1", 1), ("pseudonym", 1),
    ],
)  # fmt: skip
def test_only_a_single_server_can_receive_a_beacon(destination, count):
    log = make_log(make_series(destination=destination, protocol=17, is_answered=False))
    assert len(find_beacons(log, NO_CONTACTS)) == count


@pytest.mark.parametrize(("duration", "count"), [(119, 0), (1, 1)])
def test_connection_cut_by_an_active_timeout_is_not_a_beacon(duration, count):
    connections = [make_series(period=120, source_port=port, duration=duration) for port in (50_000, 50_001)]
    assert len(find_beacons(make_log(*connections), NO_CONTACTS)) == count


def test_daily_routine_is_not_a_beacon():
    assert not find_beacons(make_log(make_series(period=86_400, count=30, jitter=0.01)), NO_CONTACTS)


@pytest.mark.parametrize(("caller_count", "count"), [(4, 1), (6, 0)])
def test_without_a_baseline_a_server_of_most_hosts_is_common(caller_count, count):
    clients = [f"10.0.0.{index}" for index in range(10)]
    callers = [make_series(source=client) for client in clients[:caller_count]]
    assert len(find_beacons(make_log(make_browsing(clients), *callers))) == count


def test_long_beacon_ranks_below_a_count_of_ten_times_its_threshold():
    (beacon,) = find_beacons(make_log(make_series(period=10, count=60_000)))
    assert compute_score(1) < beacon.score < compute_score(10)


def test_beacons_do_not_depend_on_row_order_or_batch_size(monkeypatch):
    frame = pd.concat(make_series(20 * 2**index, jitter=0.3, destination=f"192.0.2.{index}") for index in range(6))
    expected = find_beacons(make_log(frame))
    monkeypatch.setattr(beacon_series, "BATCH_SIZE", 130)
    assert find_beacons(make_log(frame.sample(frac=1, random_state=0))) == expected
    assert len(expected) == 6


def test_log_without_a_long_series_has_no_beacon():
    log = make_log(make_series(count=2))
    assert find_beacons(log) == find_beacons(log.select(slice(0))) == []


def test_known_contacts_stay_small_and_keep_the_regular_servers():
    indices = np.arange(30_000) // 6
    servers = [f"2001:db8:1111:2222:3333:4444:5555:{index:x}" for index in indices]
    log = make_log(make_series(count=30_000, jitter=1, destination=servers, port=indices), make_series())
    contacts, _ = learn_contacts(log)
    assert len(json.dumps(contacts, indent=2)) < 80_000
    assert SERVER in contacts["servers"]["6/443"].split()


@pytest.mark.parametrize(
    "value", [None, [], {}, {"servers": {"6/1": 1}, "patterns": {}}, {"servers": {}, "patterns": {"6/1": "1:2:3"}}]
)
def test_invalid_known_contacts_are_rejected(value):
    with pytest.raises(ValueError, match="known_contacts"):
        validate_contacts(value)


def test_weak_beacons_beyond_the_tenth_are_counted_in_a_note():
    detection = detect_incidents(make_log(*(make_series(count=12, port=8000 + index) for index in range(13))))
    assert len(detection.incidents) == 10
    assert any("3 weaker beacons" in note.text for note in detection.notes)
