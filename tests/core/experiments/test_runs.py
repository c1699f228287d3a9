"""Test the standard variants and the differences between their runs."""

import numpy as np
import pytest

from ids_core import api
from tests.helpers.flows import load_dataset, make_flows, make_xor_flows

UNSAMPLED_SETTINGS = api.Settings(classifiers=["dt"], thresholds=[None], threshold=None, floor=0)
OVERSAMPLED_SETTINGS = UNSAMPLED_SETTINGS.but(floor=5000, depth=3)


def compute_difference(run, reference):
    """Return the macro recall of `run` minus that of `reference`, on one seed."""
    return api.difference_over_seeds({"A": run, "B": reference})


@pytest.mark.parametrize(("changes", "is_significant"), [({"without": ["a"]}, True), ({"criterion": "entropy"}, False)])
def test_difference_over_seeds_is_significant_only_for_true_effect(changes, is_significant):
    variants = api.seed_variants(UNSAMPLED_SETTINGS, UNSAMPLED_SETTINGS.but(**changes))
    runs = api.compare(load_dataset(make_xor_flows()), variants)
    assert api.difference_over_seeds(runs).is_significant == is_significant


def test_seeds_with_shared_test_set_do_not_narrow_interval():
    flows = make_flows(class_separation=1).assign(Timestamp=1_600_000_000 + np.arange(720))
    settings = UNSAMPLED_SETTINGS.but(classifiers=["knn"], hold_out="later")
    runs = api.compare(load_dataset(flows), api.seed_variants(settings, settings.but(neighbours=7)))
    single_seed_difference = compute_difference(*list(runs.values())[:2])
    difference = api.difference_over_seeds(runs)
    assert difference.margin == pytest.approx(single_seed_difference.margin)
    assert difference.value != 0
    assert not difference.is_significant


@pytest.fixture(scope="module")
def resampling_runs():
    dataset = load_dataset(make_flows({"BENIGN": 3000, "Bot": 320}, class_separation=0.5))
    return api.compare(dataset, api.resampling_variants(OVERSAMPLED_SETTINGS))


@pytest.fixture(scope="module")
def resampling_table(resampling_runs):
    return api.comparison_table(resampling_runs, baseline=True).set_index("variant")


def test_resampling_variants_share_test_rows(resampling_runs):
    assert len({run.record.test_set_digest for run in resampling_runs.values()}) == 1


def test_comparison_table_reports_gain_from_class_weights(resampling_table):
    assert resampling_table.loc["Class weights", "against the first"].endswith("better")


def test_comparison_table_includes_always_benign_baseline(resampling_table):
    baseline_scores = resampling_table.loc["Always benign", ["accuracy", "macro recall"]]
    assert baseline_scores.tolist() == pytest.approx([900 / 996, 0.5])


def test_resampling_variants_do_not_differ_on_separable_classes():
    dataset = load_dataset(make_xor_flows())
    reference, *runs = api.compare(dataset, api.resampling_variants(OVERSAMPLED_SETTINGS)).values()
    assert not any(compute_difference(run, reference).is_significant for run in runs)


def compute_exclusion_effect(feature):
    """Return the change in macro recall from excluding `feature`, on flows whose column `leak` reveals the label."""
    flows = make_flows({"BENIGN": 900, "Bot": 900}, class_separation=0.4)
    dataset = load_dataset(flows.assign(leak=(flows["Label"] == "Bot") + np.random.default_rng(5).random(1800) / 2))
    included, excluded = api.compare(dataset, api.without_variants(UNSAMPLED_SETTINGS, [feature])).values()
    return compute_difference(excluded, included)


def test_without_variants_show_loss_from_excluding_leaky_feature():
    difference = compute_exclusion_effect("leak")
    assert difference.is_significant
    assert difference.value < -0.1


def test_without_variants_show_no_loss_from_excluding_redundant_feature():
    assert not compute_exclusion_effect("f0").is_significant


def test_later_variants_are_named_after_the_test_fraction():
    assert list(api.later_variants(api.Settings())) == ["Random 30%", "Latest 30%"]
    assert list(api.later_variants(api.Settings(test_fraction=0.125))) == ["Random 12.5%", "Latest 12.5%"]


@pytest.mark.parametrize("has_drift", [False, True])
def test_later_variants_detect_temporal_drift(has_drift):
    flows = make_xor_flows().assign(Timestamp=1_600_000_000 + np.arange(3000))
    flows.loc[2300:, "a"] *= -1.01 if has_drift else 1
    random_run, later_run = api.compare(load_dataset(flows), api.later_variants(UNSAMPLED_SETTINGS)).values()
    assert compute_difference(later_run, random_run).is_significant == has_drift
