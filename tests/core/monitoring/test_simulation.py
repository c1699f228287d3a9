"""Test the simulated office log, with pandas as the independent reader."""

import io
import ipaddress

import pandas as pd
import pytest

from ids_core.monitoring.incident import IncidentKind
from ids_core.monitoring.log_reader import read_flow_log
from ids_core.monitoring.simulation import SIMULATED_ATTACKERS, simulate_conn_log


def parse_log(content):
    names = next(line for line in content.decode().splitlines() if line.startswith("#fields")).split("\t")[1:]
    return pd.read_csv(io.BytesIO(content), sep="\t", comment="#", names=names)


@pytest.fixture(scope="module")
def attack_day():
    return parse_log(simulate_conn_log())


def test_simulation_depends_only_on_the_seed():
    assert simulate_conn_log(False) == simulate_conn_log(False) != simulate_conn_log(False, seed=1)


def test_simulation_uses_no_public_address(attack_day):
    addresses = {*attack_day["id.orig_h"], *attack_day["id.resp_h"]}
    assert not any(ipaddress.ip_address(address).is_global for address in addresses)


def test_quiet_day_is_earlier_and_has_no_attack(attack_day):
    quiet_day = parse_log(simulate_conn_log(with_attacks=False))
    assert quiet_day["ts"].max() < attack_day["ts"].min()
    assert not quiet_day[["id.orig_h", "id.resp_h"]].stack().str.startswith("203.0.113.").any()


def test_simulated_attacks_have_the_shape_of_their_kind(attack_day):
    flows = {kind: attack_day[attack_day["id.orig_h"] == source] for kind, source in SIMULATED_ATTACKERS.items()}
    assert flows[IncidentKind.PORT_SCAN]["id.resp_p"].nunique() == 1000
    assert (
        flows[IncidentKind.HOST_SCAN].query("conn_state == 'S0' and `id.resp_p` == 445")["id.resp_h"].nunique() == 508
    )
    assert set(flows[IncidentKind.BRUTE_FORCE]["id.resp_p"]) == {22}
    assert len(flows[IncidentKind.FLOOD]) == 6000
    intervals = flows[IncidentKind.BEACON].query("`id.resp_h` == '203.0.113.200'")["ts"].diff().dropna()
    assert len(intervals) > 100
    assert intervals.between(48, 72).all()


def test_simulated_log_is_marked_under_any_file_name(tmp_path):
    path = tmp_path / "conn.log"
    path.write_bytes(simulate_conn_log(with_attacks=False))
    assert read_flow_log([path]).is_simulated
