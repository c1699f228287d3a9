"""Flagged flows are grouped into incidents."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ids_core.datasets import find_endpoints
from ids_core.detection import FlowPredictions, aggregate_incidents, build_incident_report
from ids_core.io import arrow_reader
from tests.core.detection.helpers import score_files
from tests.helpers.flows import make_capture, make_upload


@pytest.fixture(scope="module")
def capture():
    return make_capture()


@pytest.fixture(scope="module")
def incident_table(tree_classifier, capture):
    summary, _ = score_files(tree_classifier, make_upload(capture, "a.csv"))
    return summary.incidents.table


def test_incidents_group_alerts_by_endpoints(incident_table):
    assert incident_table[:3].to_numpy().tolist() == [
        ["DoS", 100, "192.0.2.1", "198.51.100.1", "80", "13/01/2024 01:33:20 PM", "13/01/2024 01:49:50 PM", "a.csv"],
        ["Bot", 60, "192.0.2.9", "198.51.100.1", "many", "13/01/2024 01:23:20 PM", "13/01/2024 01:33:10 PM", "a.csv"],
        ["DoS", 30, "192.0.2.2", "198.51.100.1", "80", "13/01/2024 01:50:00 PM", "13/01/2024 01:54:50 PM", "a.csv"],
    ]
    assert set(incident_table["verdict"][3:]) <= {"unfamiliar"}


def test_incidents_merge_across_batches_of_multiple_files(tree_classifier, capture, incident_table, monkeypatch):
    monkeypatch.setattr(arrow_reader, "MAX_BATCH_VALUES", 200)
    files = make_upload(capture[:99], "a.csv"), make_upload(capture[99:].to_parquet(), "b.parquet")
    summary, _ = score_files(tree_classifier, *files)
    table = summary.incidents.table
    assert table.drop(columns="file")[:3].equals(incident_table.drop(columns="file")[:3])
    assert table["file"][0] == "a.csv and others"


def test_incidents_truncate_long_addresses(tree_classifier, capture):
    summary, _ = score_files(tree_classifier, make_upload(capture.assign(**{"Src IP": "x" * 300})))
    assert {*summary.incidents.table["source"], *summary.alerts_by_source["source address"]} == {"x" * 255}


def aggregate_alerts(flows):
    """Aggregate `flows`, which have their verdict and probability, with the row label as the only feature."""
    schema = pa.schema(dict.fromkeys(["Src IP", "Dst IP", "Dst Port", "Timestamp"], pa.string()))
    endpoints = find_endpoints(pa.Table.from_pandas(flows, schema, preserve_index=False))
    is_alert, zeros = np.ones(len(flows), bool), np.zeros(len(flows), int)
    verdicts, probabilities = flows["verdict"].to_numpy(object), flows["probability"].to_numpy()
    predictions = FlowPredictions(zeros, verdicts, is_alert, ~is_alert, probabilities, probabilities, zeros)
    return aggregate_incidents(endpoints, flows.index.to_numpy(float)[:, None], predictions, is_alert, zeros)


@pytest.mark.parametrize("batch_count", [1, 2, 9])
def test_incidents_match_pandas_groups(batch_count):
    rng, row_count = np.random.default_rng(batch_count), 400
    flows = pd.DataFrame(
        {
            "Src IP": rng.choice(["192.0.2.1", "192.0.2.2"], row_count),
            "Dst IP": rng.choice(["198.51.100.1", "198.51.100.2"], row_count, p=[0.8, 0.2]),
            "Dst Port": rng.integers(1, 31, row_count).astype(str),
            "Timestamp": pd.to_datetime(1.7e9 + rng.permutation(row_count), unit="s").astype(str),
            "verdict": rng.choice(["DoS", "Bot"], row_count),
            "probability": rng.random(row_count),
        }
    )
    flows.loc[::7, "Timestamp"] = None
    batches = [aggregate_alerts(flows[start::batch_count]) for start in range(batch_count)]
    report = build_incident_report([aggregate_alerts(flows[:0]), *batches], ["a.csv"], None)

    key = ["verdict", "Src IP", "Dst IP"]
    flows.loc[flows.groupby(key)["Dst Port"].transform("nunique") > 20, "Dst Port"] = "many"
    expected = flows.groupby([*key, "Dst Port"], as_index=False).agg(
        flows=("probability", "size"),
        first=("Timestamp", "min"),
        last=("Timestamp", "max"),
        strength=("probability", "sum"),
        strongest=("probability", "idxmax"),
    )
    expected = expected.sort_values("strength", ascending=False).fillna("")
    columns = ["verdict", "source", "destination", "port", "flows", "first", "last"]
    assert 0 < (expected["Dst Port"] == "many").sum() < len(expected)
    assert report.table[columns].to_numpy().tolist() == expected.iloc[:, :7].to_numpy().tolist()
    assert report.representative_flows[:, 0].tolist() == expected["strongest"].tolist()
