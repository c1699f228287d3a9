"""Test a study and its results."""

import numpy as np
import pytest

from ids_core.api import Settings, current_detector, mix_study, rank, run_study
from ids_core.evaluation import find_best_result, find_knee
from ids_core.exceptions import InputError
from ids_core.metrics import METRICS
from tests.helpers.flows import SMALL_SETTINGS, load_dataset, make_flows, make_redundant_flows

TREE_SETTINGS = Settings(classifiers=["dt"], floor=0)


def concatenate_attack_probabilities(study):
    return np.concatenate([result.trial.predictions.attack_probability for result in study.results])


def test_study_is_reproducible_with_same_seed(small_dataset, small_study):
    study = mix_study(small_dataset, SMALL_SETTINGS)
    assert np.array_equal(concatenate_attack_probabilities(study), concatenate_attack_probabilities(small_study))


def test_study_changes_with_seed(small_dataset, small_study):
    study = mix_study(small_dataset, SMALL_SETTINGS.but(seed=1))
    assert not np.array_equal(concatenate_attack_probabilities(study), concatenate_attack_probabilities(small_study))


@pytest.fixture(scope="module")
def threshold_results():
    """Return the results of four thresholds on three informative features, a noise feature and a constant."""
    frame = make_flows(class_separation=9, feature_count=3).round(0).assign(noise=np.arange(720) % 2, zero=0)
    return run_study(load_dataset(frame), Settings(thresholds=[0.05, 1e-9, 0, None], classifiers=["dt"])).results


def test_thresholds_with_same_nonconstant_features_reuse_trial(threshold_results):
    assert [result.feature_count for result in threshold_results] == [3, 4, 5]
    assert threshold_results[1].trial is threshold_results[2].trial


def test_find_knee_returns_smallest_subset_near_best_recall(threshold_results):
    assert find_knee(threshold_results) is threshold_results[0]


@pytest.fixture(scope="module")
def search_study():
    return run_study(load_dataset(make_redundant_flows()), TREE_SETTINGS.but(ranker="search", sizes=[1, 3, None]))


def test_result_title_names_ranker_unless_all_features_are_selected(search_study):
    assert [result.title for result in search_study.results] == [
        "Decision tree on 1 feature by forward search",
        "Decision tree on 3 features by forward search",
        "Decision tree on 12 features",
    ]


def test_result_selected_by_size_has_no_threshold(search_study):
    assert [result.threshold for result in search_study.results] == [None] * 3


def test_settings_changes_reproduce_result(search_study):
    expected = search_study.results[1]
    _, result = current_detector(search_study.split.dataset, TREE_SETTINGS.but(**expected.to_settings_changes()))
    assert result.trial.scores.macro_recall == expected.trial.scores.macro_recall


def test_threshold_sets_feature_count_for_non_igr_ranker(search_study):
    igr_ranking = rank(search_study.split, TREE_SETTINGS)
    threshold = np.sort(igr_ranking.gain_ratios)[-4]
    selected = search_study.ranking.select_by_threshold(threshold)
    assert selected == search_study.ranking.get_top_indices(3)
    assert selected != igr_ranking.select_by_threshold(threshold)


@pytest.fixture(scope="module")
def demo_scores(small_dataset):
    """Return the scores of a random forest on the demo flows, with a feature subset and with all features."""
    study = run_study(small_dataset, SMALL_SETTINGS.but(thresholds=[0.5, None], classifiers=["rf"]))
    return [result.trial.scores for result in study.results]


def test_demo_accuracy_increases_with_feature_count_without_saturating(demo_scores):
    subset_scores, full_scores = demo_scores
    assert subset_scores.accuracy < full_scores.accuracy < 0.995


def test_demo_web_attacks_have_lowest_recall(demo_scores):
    _, scores = demo_scores
    assert set(np.array(scores.classes)[np.argsort(scores.recall)[:2]]) == {"Web Attack XSS", "Web Attack Brute Force"}


def test_decision_tree_reaches_reference_macro_recall_on_cicids_sample(cicids_sample):
    (result,) = run_study(cicids_sample, Settings(classifiers=["dt"], thresholds=[None])).results
    assert result.trial.scores.macro_recall == pytest.approx(0.93, abs=0.012)


def test_study_table_has_every_metric_and_the_requested_class_metric(small_study):
    row, scores = small_study.table("f1").iloc[0], small_study.results[0].trial.scores
    assert row[list(METRICS)].tolist() == [spec.compute(scores) for spec in METRICS.values()]
    assert row[[f"f1: {name}" for name in scores.classes]].tolist() == scores.f1.tolist()


def test_study_table_rejects_unknown_class_metric(small_study):
    with pytest.raises(InputError, match="precision, recall, f1, but is 'auc'"):
        small_study.table("auc")


@pytest.mark.parametrize(("metric", "select"), [("false_positive_rate", min), ("roc_auc", max)])
def test_find_best_result_follows_the_direction_of_the_metric(small_study, metric, select):
    values = small_study.table()[metric]
    assert values.nunique() > 1
    assert find_best_result(small_study.results, metric).to_summary_dict()[metric] == select(values)
