import copy
import json
from pathlib import Path

import numpy as np
import pytest

from ids_core.exceptions import InputError
from ids_core.monitoring import find_count_incidents, fit_baseline, parse_baseline, serialize_baseline
from tests.helpers.flow_logs import DAY, HOUR, SERVER, make_background, make_log, make_traffic

VERSION_1_PATH = Path(__file__).parents[2] / "data/baselines/version-1.json"
BUSY_SERVER = make_traffic(18_000, 0, 5 * HOUR, source="10.0.0.1", is_answered=True)
SCAN = make_traffic(1000, 9 * HOUR, port=np.arange(1000))
LOG = make_log(make_background(DAY), BUSY_SERVER, SCAN)


def list_paths(value, path=()):
    """Yield the path of each field of a JSON document, and of the first entry of each list."""
    for key in value if isinstance(value, dict) else range(len(value[:1])) if isinstance(value, list) else ():
        yield (*path, key)
        yield from list_paths(value[key], (*path, key))


def test_round_trip_preserves_baseline():
    baseline = fit_baseline(LOG)
    assert parse_baseline(serialize_baseline(baseline)) == baseline
    assert parse_baseline(serialize_baseline(baseline).decode().encode("utf-8-sig")) == baseline


def test_version_1_file_keeps_its_meaning():
    baseline = parse_baseline(VERSION_1_PATH.read_bytes())
    assert baseline.peaks["connections"].hosts == {(SERVER, (6, 80)): 600}
    assert [incident.kind for incident in find_count_incidents(LOG, baseline).incidents] == ["port_scan"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2, and this Flowgain reads up to version 1"),
        ('"flowgain-baseline"', '"other"', "not a Flowgain baseline"),
        ("\n}\n", "", "JSON is incomplete"),
        ('"connections"', '"other"', "'connections' is missing"),
        ('"6/80":600', '"6/80":-1', "'6/80' must be a whole number"),
        ('"6/80":600', '"6/80":NaN', "'6/80' must be a whole number"),
        ('"6/80":600', '"6/70000":600', "'6/70000' is not a protocol number and a port"),
    ],
)
def test_invalid_file_is_refused_with_its_cause(old, new, message):
    with pytest.raises(InputError, match=f"^office.json .*{message}"):
        parse_baseline(VERSION_1_PATH.read_text().replace(old, new), "office.json")


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe\x00", b"a,b\n1,2", b"[" * 100_000], ids=range(5))
def test_other_content_is_not_a_baseline(content):
    with pytest.raises(InputError, match="not a Flowgain baseline"):
        parse_baseline(content)


def test_null_in_any_field_is_refused():
    document = json.loads(VERSION_1_PATH.read_bytes())
    for *parent_path, key in list_paths(document):
        damaged = parent = copy.deepcopy(document)
        for parent_key in parent_path:
            parent = parent[parent_key]
        parent[key] = None
        with pytest.raises(InputError):
            parse_baseline(json.dumps(damaged))
