"""Test that beacons are found in real logs, among few other incidents."""

import numpy as np
import pandas as pd
import pytest

from ids_core.monitoring import FlowLog, IncidentKind, detect_incidents, fit_baseline
from ids_core.monitoring.log_reader import read_flow_log

BOT_SERVER, BEACON_SERVER = "205.174.165.73", "203.0.113.77"


def find_beacons_to(server, frames, baseline):
    incidents = detect_incidents(FlowLog.from_frame(pd.concat(frames)), baseline).incidents
    return [item for item in incidents if item.kind is IncidentKind.BEACON and item.destinations == (server,)]


@pytest.fixture(scope="module", params=["zeek.log", "suricata.json"])
def one_host_log(request, real_data_directory):
    return read_flow_log([real_data_directory / f"sensors/one-host-{request.param}.gz"])


@pytest.fixture(scope="module", params=["by time", "by flows"])
def halves(request, one_host_log):
    """Return the baseline of the first half of the one-host log, and the second half."""
    start = one_host_log.start
    is_first = start < (np.median(start) if request.param == "by flows" else start[[0, -1]].mean())
    return fit_baseline(one_host_log.select(is_first)), one_host_log.select(~is_first)


@pytest.fixture(scope="module")
def bot_flows(real_data_directory):
    return read_flow_log([real_data_directory / "cicids2017-corrected/botnet-with-times.csv.gz"]).to_frame()


def test_ordinary_host_has_few_incidents_and_no_ntp(halves):
    baseline, log = halves
    ports = [incident.port for incident in detect_incidents(log, baseline).incidents]
    assert len(ports) <= 3
    assert 123 not in ports


@pytest.mark.parametrize("is_shifted", [False, True])
def test_bots_merged_into_an_ordinary_log_are_one_beacon(halves, bot_flows, is_shifted):
    baseline, log = halves
    bots = bot_flows.assign(start=bot_flows["start"] + is_shifted * (log.start[0] - bot_flows["start"].min()))
    (beacon,) = find_beacons_to(BOT_SERVER, [log.to_frame(), bots], baseline)
    assert beacon.source_count == 5
    assert beacon.evidence[0].value == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("resolution", [0.001, 60])
def test_jittered_beacon_on_a_common_port_is_found(halves, resolution):
    baseline, log = halves
    start = log.start[0] + np.cumsum(np.random.default_rng(0).uniform(48, 72, 180))
    beacon = pd.DataFrame({"start": start, "source": "192.168.1.109", "destination": BEACON_SERVER, "port": 443})
    frames = [log.to_frame(), FlowLog.from_frame(beacon.assign(bytes=1500)).to_frame()]
    frames = [frame.assign(start=frame["start"] // resolution * resolution) for frame in frames]
    assert len(find_beacons_to(BEACON_SERVER, frames, baseline)) == 1


def test_command_traffic_of_an_infected_device_has_a_period(real_data_directory):
    baseline = fit_baseline(read_flow_log(sorted(real_data_directory.glob("sensors/iot23-benign-*"))))
    log = read_flow_log([real_data_directory / "sensors/iot23-malware-34.log.gz"])
    incidents = detect_incidents(log, baseline).incidents
    (command_traffic,) = (incident for incident in incidents if incident.port == 6667)
    assert "period" in [item.measure.key for item in command_traffic.evidence]
    assert len(incidents) <= 10
