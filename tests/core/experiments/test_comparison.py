"""Test the comparison of scenarios."""

import numpy as np
import pandas as pd
import pytest

from ids_core import api
from ids_core.workflow import LocalExecutor, TaskGraph, Workflow, forecast_detector, run_comparison
from tests.core.experiments.helpers import ALL_FEATURES_SETTINGS, FLOWS, TREE_SETTINGS, make_workflow
from tests.helpers.flows import load_dataset

# Only "a" and "b" have the same threshold.
THRESHOLD_SCENARIOS = {
    "a": TREE_SETTINGS,
    "b": TREE_SETTINGS.but(resampler="none", binning="mdl"),
    "c": TREE_SETTINGS.but(threshold=0.2),
    "d": ALL_FEATURES_SETTINGS.but(without=["Flow Duration"]),
}


@pytest.fixture(scope="module")
def original_counts(small_dataset):
    """Return the number of features that each of `THRESHOLD_SCENARIOS` selects on its own."""
    results = {name: api.current_detector(small_dataset, settings)[1] for name, settings in THRESHOLD_SCENARIOS.items()}
    return {name: len(result.features) for name, result in results.items()}


@pytest.fixture(scope="module")
def fixed_count_comparison(small_dataset):
    return api.compare_pins(small_dataset, THRESHOLD_SCENARIOS, seeds=2, hold=True)


def test_scenarios_with_same_threshold_use_same_feature_count(fixed_count_comparison, original_counts):
    assert original_counts["a"] != original_counts["b"]
    feature_counts = [{run.feature_count for run in row.runs} for row in fixed_count_comparison.rows]
    assert feature_counts == [{original_counts["a"]}, {original_counts["a"]}, {original_counts["c"]}, {77}]


def test_notes_name_scenario_with_fixed_feature_count(fixed_count_comparison):
    assert [note.text.split(":")[0] for note in fixed_count_comparison.notes] == ["b"]


def test_fixed_feature_count_selects_top_of_scenario_ranking(small_dataset, fixed_count_comparison, original_counts):
    settings = THRESHOLD_SCENARIOS["b"]
    ranked_features = api.rank(api.balance(small_dataset, settings), settings).table()["feature"]
    assert fixed_count_comparison.rows[1].first_run.features == tuple(ranked_features[: original_counts["a"]])


def test_compare_pins_keeps_original_feature_counts_without_hold(small_dataset, original_counts):
    comparison = api.compare_pins(small_dataset, THRESHOLD_SCENARIOS, seeds=2, hold=False)
    assert [row.first_run.feature_count for row in comparison.rows] == list(original_counts.values())


def test_compare_fixes_feature_count_by_default(small_dataset, original_counts):
    runs = api.compare(small_dataset, THRESHOLD_SCENARIOS)
    assert [run.feature_count for run in runs.values()][:2] == [original_counts["a"]] * 2


@pytest.fixture(scope="module")
def comparison(small_dataset):
    tuned = TREE_SETTINGS.but(resampler="none", binning="mdl", classifier="two", cutoff="aim", flows_per_day=5000)
    return api.compare_pins(small_dataset, {"a": TREE_SETTINGS, "b": tuned})


def test_table_matches_metrics_of_standalone_detector(small_dataset, comparison):
    for row, record in zip(comparison.rows, comparison.table().to_dict("records"), strict=True):
        workflow = make_workflow(small_dataset, row.effective_settings)
        forecast = forecast_detector(workflow)
        assert record["macro recall"] == pytest.approx(workflow.evaluate_detector().trial.scores.macro_recall)
        assert record["detection"] == pytest.approx(forecast.detection_rate.value)
        assert record["false alerts a day"] == pytest.approx(forecast.false_positives_per_day.value)


def test_by_class_subtracts_reference_recall(small_dataset, comparison):
    reference = comparison.rows[1]
    results = [make_workflow(small_dataset, row.effective_settings).evaluate_detector() for row in comparison.rows]
    expected = results[0].trial.scores.recall - results[1].trial.scores.recall
    assert comparison.by_class(reference)["a"].tolist() == expected.tolist()


def test_table_aggregates_runs_of_consecutive_seeds():
    dataset = load_dataset(FLOWS)
    results = [api.current_detector(dataset, ALL_FEATURES_SETTINGS.but(seed=seed))[1] for seed in (4, 5, 6)]
    recalls = [result.trial.scores.macro_recall for result in results]
    table = api.compare_pins(dataset, {"a": ALL_FEATURES_SETTINGS.but(seed=4)}, seeds=3).table()
    expected = [np.mean(recalls), np.std(recalls, ddof=1)]
    assert table.loc[0, ["macro recall", "macro recall, spread"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "expected_text", "has_different_rows"),
    [
        ({"criterion": "entropy"}, "no significant difference in macro recall, detection or false alerts", False),
        ({"depth": 1}, "points of macro recall", False),
        ({"cutoff": 1.0}, "fewer false alerts a day, which is significant", False),
        ({"resampler": "weights", "floor": 900}, "no significant difference", False),
        ({"seed": 1}, "no significant difference", True),
        ({"protocol": "paper"}, "no significant difference", True),
        ({"without_classes": ["Bot"]}, "significant", True),
    ],
)
def test_verdict_describes_difference_from_reference(changes, expected_text, has_different_rows):
    workflow = Workflow(TaskGraph(api.read_flows(FLOWS), ALL_FEATURES_SETTINGS), LocalExecutor())
    scenarios = {"a": ALL_FEATURES_SETTINGS, "b": ALL_FEATURES_SETTINGS.but(**changes)}
    reference, row = run_comparison(workflow, scenarios).rows
    assert expected_text in row.verdict(reference)
    assert ("different rows" in row.verdict(reference)) == has_different_rows


def test_compare_pins_isolates_failed_scenarios():
    scenarios = {
        "unknown class": ALL_FEATURES_SETTINGS.but(targets={"Worms": 9}),
        "a": ALL_FEATURES_SETTINGS,
        "no features": ALL_FEATURES_SETTINGS.but(threshold=1.0),
        "b": ALL_FEATURES_SETTINGS.but(depth=2),
    }
    comparison = api.compare_pins(load_dataset(FLOWS), scenarios)
    assert [row.name for row in comparison.rows] == ["a", "b"]
    assert "Worms" in comparison.failures["unknown class"]
    assert "IGR above 1" in comparison.failures["no features"]


def compare_with_reference(reference_settings, settings):
    """Return the JSON record of `settings` against `reference_settings`."""
    comparison = api.compare_pins(load_dataset(FLOWS), {"reference": reference_settings, "other": settings})
    return comparison.to_records(comparison.rows[0])[1]


TRAFFIC_CHANGES = [{"flows_per_day": 70_000}, {"flows_per_day": 14_000_000}, {"attack_share": 0.9}, {"attack_share": 1}]


@pytest.mark.parametrize("changes", [*TRAFFIC_CHANGES, {"weights": {"Bot": 1}}])
def test_same_detector_does_not_differ_under_other_traffic(changes):
    record = compare_with_reference(ALL_FEATURES_SETTINGS, ALL_FEATURES_SETTINGS.but(**changes))
    assert [(entry["value"], entry["is_real"]) for entry in record["difference"].values()] == [(0, False)] * 3


@pytest.mark.parametrize("changes", [*TRAFFIC_CHANGES, {"weights": {"Bot": 1}}])
def test_difference_between_detectors_is_independent_of_scenario_traffic(changes):
    settings = ALL_FEATURES_SETTINGS.but(depth=1)
    expected = compare_with_reference(ALL_FEATURES_SETTINGS, settings)["difference"]
    differences = compare_with_reference(ALL_FEATURES_SETTINGS, settings.but(**changes))["difference"]
    assert differences == {key: pytest.approx(entry) for key, entry in expected.items()}


def test_verdict_reports_rate_difference_when_daily_counts_are_equal():
    lenient = ALL_FEATURES_SETTINGS.but(classifier="two", cutoff=0.02, attack_share=0)
    strict = lenient.but(cutoff=0.5)
    lenient_rate, strict_rate = (
        compare_with_reference(strict, settings)["false_alerts_per_million"] for settings in (lenient, strict)
    )
    record = compare_with_reference(strict, lenient.but(flows_per_day=round(1e6 * strict_rate / lenient_rate)))
    assert record["false_alerts_per_day"] == pytest.approx(strict_rate, rel=1e-3)
    assert record["difference"]["false_alerts_per_day"]["is_real"]
    assert f"raises {lenient_rate - strict_rate:,.0f} ±" in record["sentence"]
    assert "more false alerts per million benign flows" in record["sentence"]


def test_detection_is_not_compared_without_common_weighted_class():
    reference = ALL_FEATURES_SETTINGS.but(weights={"Bot": 1})
    workflow = Workflow(TaskGraph(api.read_flows(FLOWS), reference), LocalExecutor())
    comparison = run_comparison(workflow, {"a": reference, "b": reference.but(weights={}, without_classes=["Bot"])})
    assert list(comparison.to_records(comparison.rows[0])[1]["difference"]) == ["macro_recall", "false_alerts_per_day"]


def test_roc_auc_is_not_tested_over_seeds_that_share_the_latest_flows():
    times = pd.date_range("2024-01-01", periods=len(FLOWS), freq="s").astype(str)
    variants = api.grid_variants(ALL_FEATURES_SETTINGS.but(hold_out="later"), depth=[0, 1])
    datasets = {"a": load_dataset(FLOWS.assign(Timestamp=times))}
    summary = api.compare_datasets(datasets, variants, seeds=2, metric="roc_auc").summary_table()
    assert summary["difference"][1] == pytest.approx(summary["roc_auc"].diff()[1])
    assert np.isnan(summary["p_value"][1])
