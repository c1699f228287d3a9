"""Test the reading of logs into a `FlowLog`."""

import io

import numpy as np
import pandas as pd
import pytest

from ids_core import api
from ids_core.detection import classify_files
from ids_core.exceptions import InputError, SizeLimitError
from ids_core.io import Upload, csv_reader
from ids_core.monitoring import log_reader, log_records, read_flow_log
from tests.core.detection.helpers import NO_OVERSAMPLING_SETTINGS, train_classifier
from tests.helpers.log_files import (
    CIC_HEADER,
    NFDUMP_HEADER,
    START,
    ZEEK_HEADER,
    get_note_codes,
    make_log,
    make_timed_log,
    read_rows,
)

ZEEK_ROWS = [f"10.0.0.1,{port},10.0.0.2,80,tcp,SF,ShADadFf,5,4" for port in range(50000, 50010)]


def make_one_way_rows(connection_count):
    generator, rows = np.random.default_rng(0), []
    for index in range(connection_count):
        time, port = START + generator.integers(100), generator.choice([22, 80, 8080])
        client, server = f"10.0.1.{generator.integers(9)},{33000 + index}", f"10.0.0.2,{port}"
        rows += [f"{time},0,{client},{server},TCP,......S.,1,60"]
        rows += [f"{time},0,{server},{client},TCP,{generator.choice(['...A.R..', '...A..S.'])},1,60"] * (index % 3 > 0)
    return rows


def test_result_does_not_depend_on_order_files_or_partitions(monkeypatch):
    rows = make_one_way_rows(300)
    expected = read_flow_log([make_log(NFDUMP_HEADER, rows)]).to_frame()
    np.random.default_rng(1).shuffle(rows)
    monkeypatch.setattr(log_records, "_PARTITION_RECORD_COUNT", 100)
    log = read_flow_log([make_log(NFDUMP_HEADER, rows[index::3], f"{index}.csv") for index in range(3)])
    assert len(expected) == 300
    pd.testing.assert_frame_equal(log.to_frame(), expected)


def test_result_does_not_depend_on_batches(monkeypatch):
    rows = [f"7/7/2017 {hour}:00,10.0.0.1,{port},10.0.0.2,80,6,9,5,5,90,900,0,0,1,0" for hour in (9, 12, 1, 5)
            for port in range(40000, 40300)]  # fmt: skip
    expected = read_flow_log([make_log(CIC_HEADER, rows)]).to_frame()
    monkeypatch.setattr(csv_reader, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(csv_reader, "MAX_LINE_BYTES", 2500)
    pd.testing.assert_frame_equal(read_flow_log([make_log(CIC_HEADER, rows)]).to_frame(), expected)


def test_exporters_may_be_mixed():
    files = [make_timed_log(ZEEK_HEADER, ZEEK_ROWS, "zeek"), make_log(NFDUMP_HEADER, make_one_way_rows(30), "nfdump")]
    log = read_flow_log(files)
    assert (len(log.start), log.exporters) == (40, ("Zeek", "nfdump"))
    assert (np.diff(log.start) >= 0).all()


@pytest.mark.parametrize(
    "content",
    [
        "",
        f"{NFDUMP_HEADER}\n",
        f"{NFDUMP_HEADER}\nNo matching flows\n",
        "#separator \\x09\n#fields\tts\tid.orig_h\n#close\n",
        '{"event_type": "stats"}\n',
    ],
)
def test_empty_log_has_no_flows(content):
    empty_log = Upload("quiet.log", content.encode())
    assert len(read_flow_log([empty_log]).start) == 0
    assert len(read_flow_log([empty_log, make_timed_log(ZEEK_HEADER, ZEEK_ROWS)]).start) == 10


def test_directory_may_mix_exporters(tmp_path):
    (tmp_path / "conn.log").write_bytes(make_timed_log(ZEEK_HEADER, ZEEK_ROWS).content)
    (tmp_path / "router.log").write_bytes(make_log(NFDUMP_HEADER, make_one_way_rows(300)).content)
    assert len(read_flow_log([tmp_path]).start) == 310


def test_overlapping_files_are_counted_once():
    log = read_flow_log([make_timed_log(ZEEK_HEADER, ZEEK_ROWS[:count], f"{count}") for count in (7, 10, 3)])
    assert (len(log.start), get_note_codes(log)) == (10, ["repeated"])


def test_equal_rows_with_rounded_times_are_dropped_only_from_copy():
    rows = [f"{START},{row}" for row in ZEEK_ROWS]
    files = [make_log(ZEEK_HEADER, [*rows[:5], rows[0]], "a"), make_log(ZEEK_HEADER, [*rows[5:], rows[0]], "b")]
    assert len(read_flow_log(files).start) == 12
    assert len(read_flow_log([*files, Upload("copy", files[0].content)]).start) == 12


def test_unusable_rows_are_counted_in_notes():
    rows = [f"{START},{row}" for row in ZEEK_ROWS]
    rows[3:3] = [f"{START},10.0.0.7,5", f"-,{ZEEK_ROWS[0]}", rows[0].replace("10.0.0.2", "-")]
    log = read_flow_log([make_log(ZEEK_HEADER, rows)])
    assert (len(log.start), log.addresses.to_pylist()) == (10, ["10.0.0.1", "10.0.0.2"])
    assert [note.text for note in log.notes] == [
        "In log.csv, 1 row with too few or too many fields was left out.",
        "In log.csv, 2 rows without a readable time or without an address were left out.",
    ]


def test_spellings_of_address_are_merged():
    spellings = ["2001:0DB8:0:0:0:0:0:1", "2001:db8::1", "[2001:db8::1%eth0]", "::ffff:10.0.0.1", "010.000.000.001"]
    flows = read_rows(ZEEK_HEADER, [f"{address},50000,10.0.0.2,80,tcp,S0,S,1,0" for address in spellings])
    assert flows["source"].tolist() == ["2001:db8::1"] * 3 + ["10.0.0.1"] * 2


def test_unknown_exporter_is_read_by_column_names():
    header = "time,src_ip,src_port,dst_ip,dst_port,protocol,packets_sent,packets_received,label,class"
    flows = read_rows(header, ["10.0.0.1,50000,10.0.0.2,53,udp,2,1,a,b", "10.0.0.1,50001,10.0.0.2,22,tcp,1,0,,"])
    assert flows[["port", "protocol", "is_answered", "packets"]].to_numpy().tolist() == [
        [53, 17, True, 3], [22, 6, False, 1]
    ]  # fmt: skip


def test_flows_count_as_answered_if_table_cannot_show_replies():
    log = read_flow_log([make_timed_log("time,src_ip,src_port,dst_ip,dst_port", ["10.0.0.1,50000,10.0.0.2,22"])])
    assert (log.is_answered.tolist(), get_note_codes(log)) == ([True], ["no-replies"])


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("src_ip,dst_ip,dst_port", "10.0.0.1,10.0.0.2,80", "no column for the start time of"),
        ("time,dst_port,packets", f"{START},80,3", "no column for the source address or the destination address"),
        (ZEEK_HEADER, f"never,{ZEEK_ROWS[0]}", "no usable row"),
    ],
)
def test_error_names_what_is_missing(header, row, expected):
    with pytest.raises(InputError, match=expected):
        read_flow_log([make_log(header, [row] * 5)])


def test_logs_above_limit_are_refused(monkeypatch):
    monkeypatch.setattr(log_reader, "MAX_RECORD_COUNT", 9)
    with pytest.raises(SizeLimitError, match="limit of 9 records"):
        read_rows(ZEEK_HEADER, ZEEK_ROWS)


@pytest.mark.parametrize("feature_set", ["all", "common"])
def test_verdicts_equal_those_of_classify_files(feature_set, tmp_path):
    generator = np.random.default_rng(0)
    rows = []
    for index, packet_count in enumerate(generator.integers(1, 40, 300)):
        client, label = f"10.0.0.1,{40000 + index}", "Flood" if packet_count > 25 else "Benign"
        rows += [f"{START + index}.5,1,{client},10.0.0.2,80,TCP,...AP.SF,{packet_count},{90 * packet_count},{label}"]
        rows += [f"{START + index}.6,1,10.0.0.2,80,{client},TCP,...AP.SF,2,200,{label}"]
    (path := tmp_path / "flows.csv").write_bytes(make_log(f"{NFDUMP_HEADER},label", rows).content)
    settings = NO_OVERSAMPLING_SETTINGS.but(feature_set=feature_set)
    detector = train_classifier(api.build_dataset(api.read_flows(path), settings), settings).detector
    classify_files(detector, [path], output := io.BytesIO())
    expected = pd.read_csv(io.BytesIO(output.getvalue()))["verdict"][::2]
    verdicts = read_flow_log([path], detector=detector).verdicts
    names = np.where(verdicts.is_novel, "unfamiliar", np.array(verdicts.class_names)[verdicts.class_indices])
    assert names.tolist() == expected.tolist()
    assert verdicts.is_alert.tolist() == (expected == "Flood").tolist()
    assert verdicts.is_alert.any()


def test_rows_without_source_port_are_not_joined():
    log = read_flow_log([make_timed_log("time,src_ip,dst_ip,dst_port", ["10.0.0.1,10.0.0.2,22"] * 5)])
    assert len(log.start) == 5


def test_spreadsheet_day_numbers_are_refused():
    content = b"ts,sa,da,sp,dp,pr,ipkt,ibyt\n46096.5486,10.0.0.1,10.0.0.2,50000,22,TCP,1,60\n"
    with pytest.raises(InputError, match="spreadsheet's day numbers"):
        read_flow_log([Upload("a.csv", content)])


def test_row_without_protocol_keeps_its_ports():
    header = "time,src_ip,src_port,dst_ip,dst_port,protocol,packets_sent,packets_received"
    flows = read_rows(header, ["10.0.0.1,50000,10.0.0.2,22,,1,0", "10.0.0.1,8,10.0.0.2,771,icmp,1,0"])
    assert flows["port"].tolist() == [22, 0]


@pytest.mark.parametrize("time", ["20260315", "202603151310", "20260315131000", "20260315131000123"])
def test_dates_without_separators_are_refused(time):
    content = f"ts,sa,da,sp,dp,pr,ipkt,ibyt\n{time},10.0.0.1,10.0.0.2,50000,22,TCP,1,60\n".encode()
    with pytest.raises(InputError, match="dates without separators"):
        read_flow_log([Upload("a.csv", content)])
