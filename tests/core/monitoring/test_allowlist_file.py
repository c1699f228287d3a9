from datetime import date
from ipaddress import ip_network

import pytest

from ids_core.exceptions import InputError
from ids_core.monitoring import Allowlist, AllowlistRule, IncidentKind, parse_allowlist, serialize_allowlist

TEXT = "source,port,kind,expires,reason\n10.0.0.5,22,host_scan,2030-12-31,René's scanner\n"
RULE = AllowlistRule(
    "René's scanner", (ip_network("10.0.0.5"),), port=22, kind=IncidentKind.HOST_SCAN, expires=date(2030, 12, 31)
)


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.encode("utf-8-sig"),
        TEXT.encode("cp1252"),
        TEXT.replace(",", "\t").encode("utf-16"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(",", " , "),
        TEXT.replace("\n", ",,\n") + ",,,,,,\n",
        "sep=;\n" + TEXT.replace(",", ";").replace("2030-12-31", "31.12.2030"),
        TEXT.replace("2030-12-31", "12/31/2030").replace("22", "22.0"),
        TEXT.replace("source", "Source").replace("host_scan", "Host scan"),
        '# Ask Ann; she keeps "this; file\n\n' + TEXT + "  # 10.0.0.6,,,,old\n",
    ],
)
def test_parse_allowlist_reads_editor_and_spreadsheet_formats(content):
    assert parse_allowlist(content) == Allowlist((RULE,))


@pytest.mark.parametrize("content", [b"", b"# Nothing yet.\n", b"source,reason\n"])
def test_parse_allowlist_accepts_file_without_rules(content):
    assert parse_allowlist(content) == Allowlist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sorce,port,reason\n10.0.0.5,22,x", "line 1: .*unknown columns: 'sorce'"),
        ('[{"source": "10.0.0.5"}]', "An allowlist is a CSV file"),
        ("source,source,reason", "more than once"),
        ("source\n10.0.0.5", "lacks the column 'reason'"),
        ("source,reason\n\n10.0.0.5, ", "line 3: The rule has no reason"),
        ("source,reason\n,x", "match every incident"),
        ("source,expires,reason\n0.0.0.0/0,2030-01-01,x", "match every incident"),
        ("host,reason\n10.0.0.5 ::/0,x", "match every incident"),
        ("source,reason\n10.0.0.5/8,x", "10.0.0.5 for the host, or 10.0.0.0/8"),
        ("source,reason\n10.0.0.256,x", "not an IP address"),
        ("source,reason\n*,x", "not an IP address"),
        ("source,reason\n10.0.0.5,x,443", "'443' is in no column"),
        ('source,reason\n10.0.0.5,"x\n10.0.0.6,y\n', "not valid CSV"),
        ("port,reason\n65536,x", "from 0 to 65535"),
        ("kind,reason\nscan,x", "not one of port_scan, host_scan"),
        ("port,expires,reason\n22,03/04/2030,x", "ambiguous"),
        ("port,expires,reason\n22,2030-02-30,x", "not a date"),
    ],
)
def test_parse_allowlist_rejects_invalid_content(content, message):
    with pytest.raises(InputError, match=message) as error:
        parse_allowlist(content, "allow.csv")
    assert str(error.value).startswith("allow.csv, line ")


@pytest.mark.parametrize("reason", ["=1+1", "'=1+1", "'tis fine", 'a, "b"; #c'])
def test_serialize_allowlist_round_trips_without_formulas(reason):
    hosts = (ip_network("2001:db8::/32"), ip_network("10.0.0.1"), "00:11:22:33:44:55", "two words", "")
    allowlist = Allowlist((RULE, AllowlistRule(reason, host=hosts), AllowlistRule(reason, port=0)))
    content = serialize_allowlist(allowlist)
    assert parse_allowlist(content) == allowlist
    assert b",=" not in content
