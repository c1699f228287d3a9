"""Test which end of a flow is the client, and whether the server accepted."""

import json

import pandas as pd
import pytest

from ids_core.io import Upload
from ids_core.monitoring import read_flow_log
from tests.helpers.log_files import CIC_HEADER, NFDUMP_HEADER, START, ZEEK_HEADER, read_rows

ARGUS_HEADER = "StartTime,SrcAddr,Sport,DstAddr,Dport,Proto,State,SrcPkts,DstPkts"
NFSTREAM_HEADER = (
    "bidirectional_first_seen_ms,src_ip,src_port,dst_ip,dst_port,protocol,src2dst_packets,dst2src_packets,"
    "src2dst_bytes,dst2src_bytes"
)
NPROBE_HEADER = (
    "FLOW_START_SEC,IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,L4_DST_PORT,PROTOCOL,IN_PKTS,IN_BYTES,OUT_PKTS,OUT_BYTES,"
    "CLIENT_TCP_FLAGS,SERVER_TCP_FLAGS"
)
REQUEST, REPLY = "10.0.0.1,50000,10.0.0.2,80", "10.0.0.2,80,10.0.0.1,50000"


@pytest.mark.parametrize(
    ("header", "fields", "expected"),
    [
        (ZEEK_HEADER, "tcp,REJ,Sr,1,1", False),
        (ZEEK_HEADER, "tcp,REJ,-,1,1", False),
        (ZEEK_HEADER, "tcp,S0,S,3,0", False),
        (ZEEK_HEADER, "tcp,RSTR,ShAr,2,2", True),
        (ZEEK_HEADER, "udp,S0,D,1,0", False),
        (ZEEK_HEADER, "udp,SF,Dd,1,1", True),
        (ARGUS_HEADER, "tcp,S_RA,1,1", False),
        (ARGUS_HEADER, "tcp,SR_SA,2,1", True),
        (ARGUS_HEADER, "tcp,REQ,1,0", False),
        (ARGUS_HEADER, "tcp,sSEfF,5,5", True),
        (NPROBE_HEADER, "6,1,60,1,68,2,20", False),
        (NPROBE_HEADER, "6,1,60,1,44,2,18", True),
        (NFSTREAM_HEADER, "6,1,1,74,60", False),
        (NFSTREAM_HEADER, "6,3,3,222,162", False),
        (NFSTREAM_HEADER, "6,2,1,112,58", True),
        (CIC_HEADER, "6,50,1,1,2,6,0,0,1,0", False),
        (CIC_HEADER, "6,50,2,1,8,2,0,0,1,0", True),
        (CIC_HEADER, "6,50,1,1,0,0,1,1,0,1", False),
        (CIC_HEADER, "6,50,5,5,90,900,2,0,2,9", True),
    ],
)
def test_flow_is_answered_only_if_server_accepted(header, fields, expected):
    assert read_rows(header, [f"{REQUEST},{fields}"])["is_answered"].tolist() == [expected]


@pytest.mark.parametrize(("server_flags", "expected"), [("14", False), ("12", True)])
def test_suricata_flags_are_hexadecimal(server_flags, expected):
    event = {
        "event_type": "flow", "src_ip": "10.0.0.1", "src_port": 50000, "dest_ip": "10.0.0.2", "dest_port": 80,
        "proto": "TCP", "flow": {"pkts_toserver": 1, "pkts_toclient": 1, "start": "2024-03-05T14:00:00.5+0100"},
        "tcp": {"tcp_flags_ts": "02", "tcp_flags_tc": server_flags},
    }  # fmt: skip
    assert read_flow_log([Upload("eve.json", json.dumps(event).encode() + b"\n")]).is_answered.tolist() == [expected]


@pytest.mark.parametrize(("server_flags", "expected"), [("...A.R..", False), ("...AP.SF", True)])
def test_one_way_records_are_joined_with_their_flags(server_flags, expected):
    flows = read_rows(NFDUMP_HEADER, [f"0,{REQUEST},TCP,......S.,1,60", f"0,{REPLY},TCP,{server_flags},2,300"])
    assert flows[["port", "is_answered", "packets", "bytes"]].to_numpy().tolist() == [[80, expected, 3, 360]]


def test_remainders_of_connections_are_answered_and_start_at_client():
    rows = []
    for port in range(50000, 50050):
        request, reply = (text.replace("50000", str(port)) for text in (REQUEST, REPLY))
        rows += [f"{request},6,9,5,5,90,900,0,0,1,0", f"{reply},6,9,2,0,0,0,0,0,0,1", f"{request},6,9,2,0,0,0,0,0,0,1"]
    flows = read_rows(CIC_HEADER, rows)
    assert set(zip(flows["source"], flows["port"], flows["is_answered"], strict=True)) == {("10.0.0.1", 80, True)}


def test_remainder_of_connection_from_before_log_is_reversed():
    flows = read_rows(CIC_HEADER, ["10.0.0.2,8080,10.0.0.1,50000,6,9,2,0,0,0,0,0,0,1"])
    assert flows[["source", "port", "is_answered"]].to_numpy().tolist() == [["10.0.0.1", 8080, True]]


def test_ports_decide_if_both_ends_seem_to_open():
    flows = read_rows(CIC_HEADER, [f"{sockets},6,9,5,5,90,900,0,0,1,0" for sockets in (REQUEST, REPLY)])
    assert flows["port"].tolist() == [80, 80]


def test_handshake_overrides_ports():
    flows = read_rows(ZEEK_HEADER, ["10.0.0.2,20,10.0.0.1,50000,tcp,SF,ShAdDFf,5,5"])
    assert flows["port"].tolist() == [50000]


@pytest.mark.parametrize("source_port", [53, 80, 40000])
@pytest.mark.parametrize(
    ("header", "fields"),
    [
        (ZEEK_HEADER, "tcp,REJ,Sr,1,1"),
        (ZEEK_HEADER, "tcp,OTH,A,1,0"),
        (ZEEK_HEADER, "udp,S0,D,1,0"),
        (CIC_HEADER, "6,50,1,1,2,6,0,0,1,0"),
        (NFSTREAM_HEADER, "6,1,1,60,60"),
    ],
)
def test_scan_of_high_ports_is_not_reversed(source_port, header, fields):
    flows = read_rows(header, [f"10.0.0.9,{source_port},10.0.0.2,{port},{fields}" for port in range(50000, 50030)])
    assert set(flows["source"]) == {"10.0.0.9"}
    assert not flows["is_answered"].any()


def test_late_udp_reply_and_reply_to_multicast_are_reversed():
    rows = [
        "10.0.0.1,50000,10.0.0.2,53,udp,SF,Dd,1,1",
        "10.0.0.2,53,10.0.0.1,50001,udp,S0,D,1,0",
        "10.0.0.1,50002,239.255.255.250,1900,udp,S0,D,1,0",
        "10.0.0.3,1900,10.0.0.1,50002,udp,S0,D,1,0",
        "10.0.0.1,138,10.0.0.255,5000,udp,S0,D,1,0",
    ]
    flows = read_rows(ZEEK_HEADER, rows)
    assert set(flows["source"]) == {"10.0.0.1"}
    assert flows["is_answered"].tolist() == [True, True, False, True, False]


def test_icmp_has_no_ports():
    flows = read_rows(ZEEK_HEADER, ["10.0.0.1,8,10.0.0.2,3000,icmp,OTH,-,1,1"])
    assert flows.iloc[0][["start", "source", "source_port", "port", "protocol"]].tolist() == [
        START + 0.5, "10.0.0.1", 0, 0, 1
    ]  # fmt: skip


def test_zeek_and_suricata_agree_on_same_traffic(real_data_directory):
    zeek, suricata = (
        read_flow_log([real_data_directory / "sensors" / name]).to_frame()
        for name in ("one-host-zeek.log.gz", "one-host-suricata.json.gz")
    )
    keys = ["source", "destination", "source_port", "port", "protocol"]
    pairs = pd.merge_asof(zeek, suricata, on="start", by=keys, tolerance=1.0, direction="nearest").dropna()
    assert len(pairs) > 0.85 * len(zeek)
    assert (pairs["is_answered_x"] == pairs["is_answered_y"]).mean() > 0.99


@pytest.mark.parametrize(
    ("prefix", "reply_bytes", "is_answered"),
    [("10.0.0.", 40, False), ("10.0.0.", 60, True), ("2001:db8::", 60, False), ("2001:db8::", 80, True)],
)
def test_reset_without_flags_is_recognized_by_size_of_its_ip_version(tmp_path, prefix, reply_bytes, is_answered):
    path = tmp_path / "vpc.log"
    path.write_text(
        "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action "
        "log-status\n"
        f"2 123456789012 eni-1 {prefix}1 {prefix}2 50000 22 6 1 80 1700000000 1700000001 ACCEPT OK\n"
        f"2 123456789012 eni-1 {prefix}2 {prefix}1 22 50000 6 1 {reply_bytes} 1700000000 1700000001 ACCEPT OK\n"
    )
    assert read_flow_log([path]).is_answered.tolist() == [is_answered]
