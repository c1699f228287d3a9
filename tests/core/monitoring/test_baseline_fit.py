import numpy as np
import pytest

from ids_core.exceptions import InputError
from ids_core.monitoring import check_baseline, find_count_incidents, fit_baseline, serialize_baseline
from tests.helpers.flow_logs import ATTACKER, DAY, HOUR, make_addresses, make_background, make_log, make_traffic

BACKGROUND = make_background(DAY)
CLIENTS = make_addresses(99)
BUSY_SERVER = make_traffic(40_000, 0, 5 * HOUR, source=CLIENTS, is_answered=True)


def list_kinds(baseline, *frames):
    return sorted(incident.kind for incident in find_count_incidents(make_log(*frames), baseline).incidents)


def list_codes(notes):
    return [note.code for note in notes]


def test_attacks_in_own_logs_are_left_out_and_found_again():
    attacks = [
        make_traffic(1000, port=np.arange(1000)),
        make_traffic(254, 3 * HOUR, destination=make_addresses(254), port=23),
        make_traffic(200, 5 * HOUR, port=22, is_answered=True),
        make_traffic(9000, 7 * HOUR, 1200, is_answered=True),
    ]
    baseline = fit_baseline(make_log(BACKGROUND, *attacks))
    assert list_kinds(baseline, BACKGROUND, *attacks) == ["brute_force", "flood", "host_scan", "port_scan"]
    assert list_codes(baseline.notes) == ["baseline_left_out"] * 4
    assert f"1,000 flows as a probable attack: port scan from {ATTACKER}" in baseline.notes[0].text


def test_busy_server_is_learned_without_hiding_flood_on_another_server():
    baseline = fit_baseline(make_log(BACKGROUND, BUSY_SERVER))
    assert [note.code for note in baseline.notes] == ["baseline_beacons"]  # The flows are evenly spaced.
    assert list_kinds(baseline, BACKGROUND, BUSY_SERVER) == []
    assert list_kinds(baseline, make_traffic(1000, destination="10.0.0.7", is_answered=True)) == ["flood"]


def test_flood_on_busy_server_is_not_learned():
    flood = make_traffic(20_000, is_answered=True)
    baseline = fit_baseline(make_log(BACKGROUND, BUSY_SERVER, flood))
    assert (list_kinds(baseline, BUSY_SERVER), list_kinds(baseline, BUSY_SERVER, flood)) == ([], ["flood"])


def test_nightly_job_is_learned():
    jobs = [make_traffic(3000, day * DAY + HOUR, 300, port=873, is_answered=True) for day in range(3)]
    assert list_kinds(fit_baseline(make_log(make_background(2 * DAY), *jobs[:2])), jobs[2]) == []


def test_single_bulk_backup_is_learned():
    backup = make_traffic(3000, seconds=300, port=873, is_answered=True, bytes=2e6)
    assert list_kinds(fit_baseline(make_log(BACKGROUND, backup)), backup) == []


def test_burst_across_midnight_does_not_count_as_recurring():
    flood = make_traffic(9000, DAY - 300, 600)
    assert list_kinds(fit_baseline(make_log(make_background(2 * DAY), flood)), flood) == ["flood"]


def test_continuous_monitor_is_learned_only_for_its_host():
    pings = make_traffic(100 * 288, 0, DAY, destination=make_addresses(100), protocol=1, port=0)
    baseline = fit_baseline(make_log(BACKGROUND, pings))
    assert list_kinds(baseline, pings) == []
    assert list_kinds(baseline, pings[:100].assign(source="10.0.0.3")) == ["host_scan"]


def test_baseline_shorter_than_window_is_extrapolated():
    assert list_kinds(fit_baseline(make_log(BUSY_SERVER[:400])), BUSY_SERVER) == []


def test_check_baseline_reports_short_and_foreign_baselines():
    log = make_log(BACKGROUND)
    assert check_baseline(log, fit_baseline(log)) == ()
    assert check_baseline(make_log(BACKGROUND, make_traffic(9000)), fit_baseline(log)) == ()
    assert list_codes(check_baseline(log, fit_baseline(make_log(make_background(HOUR))))) == ["baseline_short"]
    foreign_baseline = fit_baseline(make_log(make_background(DAY, first_octet=172)))
    assert list_codes(check_baseline(log, foreign_baseline)) == ["baseline_other_network"]


@pytest.mark.parametrize(("count", "message"), [(0, "no flows"), (5000, "look like attacks")])
def test_log_without_normal_flows_is_refused(count, message):
    with pytest.raises(InputError, match=message):
        fit_baseline(make_log(make_traffic(5000)[:count]))


def test_file_stays_small_for_many_hosts_and_services():
    random = np.random.default_rng(0)
    hosts = np.array([f"2001:db8:aaaa:bbbb:cccc:dddd:eeee:{index:x}" for index in range(5000)])
    source, destination, port = random.zipf(1.1, (3, 60_000)) % 5000
    traffic = make_traffic(60_000, 0, DAY, source=hosts[source], destination=hosts[destination], port=port + 10_000)
    assert len(serialize_baseline(fit_baseline(make_log(traffic)))) < 200_000
