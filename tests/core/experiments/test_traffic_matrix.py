"""Test the forecasts of every detector on every traffic mix."""

import pytest

from ids_core.experiments import FORECAST_DETECTION
from ids_core.workflow import compute_traffic_matrix, run_comparison
from tests.core.experiments.helpers import ALL_FEATURES_SETTINGS, FLOWS, make_workflow
from tests.helpers.flows import load_dataset, make_flows


@pytest.fixture(scope="module")
def workflow():
    return make_workflow(load_dataset(FLOWS), ALL_FEATURES_SETTINGS)


@pytest.fixture(scope="module")
def comparison(workflow):
    settings = ALL_FEATURES_SETTINGS.but(classifier="two", cutoff="aim")
    scenarios = {
        "loose": settings.but(detect=0.6),
        "strict": settings.but(detect=0.97, weights={"Bot": 1}, flows_per_day=500),
    }
    return run_comparison(workflow, scenarios)


@pytest.fixture(scope="module")
def matrix(workflow, comparison):
    return compute_traffic_matrix(workflow, comparison.rows)


@pytest.fixture(scope="module")
def cells(matrix):
    """Return the cells by the first scenario name in the detector's title, and the traffic mix's scenario name."""
    return {
        (cell.detector_title.split("(")[1].split(";")[0].strip(")"), cell.scenario_name): cell for cell in matrix.cells
    }


def test_traffic_matrix_keeps_cutoff_across_traffic_mixes(cells):
    assert cells["loose", "loose"].forecast.cutoff == cells["loose", "strict"].forecast.cutoff


def test_traffic_matrix_diagonal_matches_comparison(cells, comparison):
    expected = comparison.rows[0].compute_mean(FORECAST_DETECTION)
    assert cells["loose", "loose"].forecast.detection_rate.value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("detector_name", "traffic_name", "expected_suffix"),
    [
        ("strict", "loose", "That meets the aim."),
        ("loose", "strict", "That misses the aim: it is short of 97% detection."),
    ],
)
def test_traffic_matrix_applies_objective_of_each_column(matrix, cells, detector_name, traffic_name, expected_suffix):
    detector_title = cells[detector_name, traffic_name].detector_title
    assert matrix.to_frame().loc[detector_title, traffic_name].endswith(expected_suffix)


def test_traffic_matrix_header_rows_describe_traffic_mix(matrix):
    assert matrix.to_frame()["strict"][:2].tolist() == [
        "Of 500 flows a day, 0.1% are attacks, and 100% of those are Bot.",
        "At least 97% of attacks detected",
    ]


def test_traffic_matrix_is_none_for_single_traffic_mix(workflow, comparison):
    assert compute_traffic_matrix(workflow, comparison.rows[:1]) is None


def test_traffic_matrix_explains_every_detector_that_beats_recommendation(workflow):
    settings = ALL_FEATURES_SETTINGS.but(aim="naming", classifier="rf")
    scenarios = {"all": settings, "few": settings.but(most_features=1), "reseeded": settings.but(seed=1, budget=1)}
    records = compute_traffic_matrix(workflow, run_comparison(workflow, scenarios).rows).to_records()
    for name in scenarios:
        column = [record for record in records if record["mix"] == name]
        (recommended,) = (record for record in column if f"recommended for {name}" in record["detector"])
        assert recommended["recommended"] == recommended["name"]
        assert not recommended["note"]
        assert all(record["note"] for record in column if record["naming"] > recommended["naming"])
    notes = " ".join(record["note"] for record in records)
    assert "this mix allows only 1 feature" in notes
    assert "trained or tested on other rows" in notes


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        ({"thresholds": [1.0]}, "No detector could be recommended. No feature"),
        ({}, "No detector is fit to use."),
    ],
)
def test_traffic_matrix_states_why_mix_has_no_recommendation(changes, expected_text):
    flows = make_flows({"BENIGN": 200, "DoS": 200}, class_separation=0)
    workflow = make_workflow(load_dataset(flows), ALL_FEATURES_SETTINGS)
    scenarios = {"a": ALL_FEATURES_SETTINGS, "b": ALL_FEATURES_SETTINGS.but(budget=1, **changes)}
    matrix = compute_traffic_matrix(workflow, run_comparison(workflow, scenarios).rows)
    assert matrix.to_frame().loc["Recommended", "b"].startswith(expected_text)
