"""Judge the whole pipeline on real captures. Labels are read only here, to identify the attacks.

test_real_beacons.py has the targets for the one-host logs.
"""

import gzip
from functools import cache

import numpy as np
import pandas as pd
import pytest

from ids_core.monitoring import (
    FlowLog,
    IncidentKind,
    detect_incidents,
    find_count_incidents,
    fit_baseline,
    read_flow_log,
)
from tests.helpers.flow_logs import ATTACKER, HOUR, make_addresses, make_traffic


@pytest.fixture(scope="module")
def read_log(real_data_directory):
    return cache(lambda pattern: read_flow_log(sorted(real_data_directory.glob(pattern))))


@pytest.fixture(scope="module")
def friday(read_log):
    return read_log("cicids2017/friday/*")


@pytest.fixture(scope="module")
def friday_attacks(real_data_directory):
    """Return the kind, source, destination and flow count of the labeled scan and DDoS."""
    frame = pd.read_parquet(real_data_directory / "cicids2017/friday", columns=["Source IP", "Destination IP", "Label"])
    counts = {
        kind: frame[frame["Label"] == label].value_counts()
        for kind, label in [(IncidentKind.PORT_SCAN, "PortScan"), (IncidentKind.FLOOD, "DDoS")]
    }
    return [(kind, *count.index[0][:2], count.iloc[0]) for kind, count in counts.items()]


def get_malware_34_servers(directory, label):
    """Return the destinations of the flows with `label`, starting with the most frequent."""
    with gzip.open(directory / "sensors/iot23-malware-34.log.gz", "rt") as file:
        return pd.Series(line.split()[4] for line in file if line.split()[-1] == label).value_counts().index


def split_log(log, fraction):
    index = int(fraction * len(log.start))
    return log.select(slice(index)), log.select(slice(index, None))


def merge_traffic(log, traffic):
    """Return `log` with `traffic` moved to one minute after its start."""
    moved = traffic.assign(start=traffic["start"] - traffic["start"].min() + log.start[0] + 60)
    return FlowLog.from_frame(pd.concat([log.to_frame(), moved]))


def assert_attacks_lead(incidents, attacks):
    for kind, source, destination, flow_count in attacks:
        (match,) = (item for item in incidents if (item.kind, item.sources[0]) == (kind, source))
        assert match in incidents[:3]
        assert match.destinations[0] == destination
        assert match.flow_count >= 0.95 * flow_count


def test_friday_afternoon_against_morning(friday, friday_attacks):
    is_morning = friday.start % 86_400 < 13 * HOUR
    incidents = detect_incidents(friday.select(~is_morning), fit_baseline(friday.select(is_morning))).incidents
    assert_attacks_lead(incidents, friday_attacks)
    assert len(incidents) <= 15


def test_friday_without_baseline(friday, friday_attacks):
    incidents = detect_incidents(friday).incidents
    assert_attacks_lead(incidents, friday_attacks)
    assert len(incidents) <= 25


def test_friday_against_baseline_that_contains_its_attacks(friday, friday_attacks):
    assert_attacks_lead(find_count_incidents(friday, fit_baseline(friday)).incidents, friday_attacks)


def test_ctu13_bots_flood_is_first(read_log, real_data_directory):
    name = "sensors/ctu13-scenario-11.binetflow.gz"
    labeled = pd.read_csv(real_data_directory / name, usecols=["SrcAddr", "DstAddr", "Label"])
    bot_flows = labeled[labeled["Label"].str.contains("From-Botnet")]
    bots = set(bot_flows["SrcAddr"])
    first, rest = split_log(read_log(name), 0.4)
    has_bot = first.to_frame()[["source", "destination"]].isin(bots).any(axis=1).to_numpy()
    incidents = detect_incidents(rest, fit_baseline(first.select(~has_bot))).incidents
    assert (incidents[0].kind, incidents[0].destinations) == ("flood", (bot_flows["DstAddr"].mode()[0],))
    assert set(incidents[0].sources[:2]) <= bots
    assert len(incidents) <= 20


def test_malware_34_against_benign_devices(read_log, real_data_directory):
    baseline = fit_baseline(read_log("sensors/iot23-benign-*"))
    incidents = detect_incidents(read_log("sensors/iot23-malware-34.log.gz"), baseline).incidents
    victim = get_malware_34_servers(real_data_directory, "DDoS")[0]
    assert (incidents[0].kind, incidents[0].destinations) == ("flood", (victim,))
    assert any(get_malware_34_servers(real_data_directory, "C&C")[0] in item.destinations for item in incidents)
    assert len(incidents) <= 10


def test_malware_34_without_baseline(read_log, real_data_directory):
    incidents = detect_incidents(read_log("sensors/iot23-malware-34.log.gz")).incidents
    assert incidents[0].destinations == (get_malware_34_servers(real_data_directory, "DDoS")[0],)
    assert len(incidents) <= 25


@pytest.mark.parametrize(
    ("kind", "attack"),
    [
        ("port_scan", make_traffic(100, 0, 100 * 300, port=np.arange(1, 101))),
        ("host_scan", make_traffic(254, 0, 254 * 60, destination=make_addresses(254), port=445)),
        ("brute_force", make_traffic(300, 0, 300 * 60, port=22, is_answered=True, packets=25, bytes=4000)),
    ],
    ids=["a port every 5 minutes", "a host every minute", "a login every minute"],
)
def test_slow_attack_inside_ordinary_log_is_one_incident(read_log, kind, attack):
    first, second = split_log(read_log("sensors/one-host-zeek.log.gz"), 0.5)
    incidents = detect_incidents(merge_traffic(second, attack), fit_baseline(first)).incidents
    assert [incident.kind for incident in incidents if ATTACKER in incident.sources] == [kind]
