"""Test the registered rankers."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, entropy, spearmanr
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import chi2, f_classif, mutual_info_classif

from ids_core import api
from ids_core.exceptions import IncompatibleSettingsError
from ids_core.feature_selection import RANKERS, compute_marginal_gains
from tests.core.feature_selection.helpers import TREE_SETTINGS, select_top_features
from tests.helpers.flows import load_dataset, make_flows, make_redundant_flows


@pytest.mark.parametrize("ranker", RANKERS)
def test_ranker_depends_on_training_rows_only(ranker):
    settings, rng = TREE_SETTINGS.but(ranker=ranker, cap=250, floor=320), np.random.default_rng(0)
    split = api.balance(load_dataset(make_redundant_flows()), settings)
    ranking = api.rank(split, settings)

    # Randomizing the values and labels of all other rows has no effect.
    holdout_indices = np.setdiff1d(np.arange(len(split.dataset.y)), split.train.row_indices)
    x, y = split.dataset.x.copy(), split.dataset.y.copy()
    x[holdout_indices] = rng.normal(size=x[holdout_indices].shape)
    y[holdout_indices] = rng.permutation(y[holdout_indices])
    dataset = replace(split.dataset, x=x, y=y)
    randomized_split = replace(split, dataset=dataset, test=None, extra_holdout=None, rare_train_mask=None)
    pd.testing.assert_frame_equal(api.rank(randomized_split, settings).table(), ranking.table())
    expected_gains = compute_marginal_gains(split, ranking.get_top_indices(5), 0)
    assert compute_marginal_gains(randomized_split, ranking.get_top_indices(5), 0).tolist() == expected_gains.tolist()

    # Permuting the training labels changes the ranking.
    relabeled_split = replace(split, train=replace(split.train, y=rng.permutation(split.train.y)))
    assert api.rank(relabeled_split, settings).get_top_indices() != ranking.get_top_indices()


@given(st.sampled_from(list(RANKERS)), st.integers(0, 3), st.sampled_from([2, 5, 38]), st.integers(4, 14))
def test_ranker_returns_valid_ranking_for_tiny_classes(ranker, seed, class_count, class_size):
    class_sizes = {"BENIGN": class_size} | {f"attack {index}": class_size for index in range(1, class_count)}
    settings = TREE_SETTINGS.but(ranker=ranker, seed=seed, without=["f1"])
    ranking = api.rank(api.balance(load_dataset(make_flows(class_sizes, seed)), settings), settings)
    assert sorted(ranking.ranked_indices) == [0, 1, 2, 3]
    assert ranking.get_top_unique_indices(2) == ranking.get_top_indices()[:2]
    assert "f1" not in ranking.get_feature_names(ranking.get_top_indices())


def test_mutual_information_matches_analytical_values():
    frame = make_redundant_flows()
    frame["separable"] = frame["a0"].gt(4.5) * 9 + frame["noise1"] / 10
    split = api.balance(load_dataset(frame), TREE_SETTINGS)
    separable_index, noise_index = map(split.dataset.feature_names.index, ["separable", "noise0"])
    scores = api.rank(split, TREE_SETTINGS.but(ranker="mi")).scores
    expected = entropy(np.bincount(split.train.x[:, separable_index] > 0.5), base=2)
    assert scores[separable_index] == pytest.approx(expected)
    assert scores[noise_index] == 0


def test_forest_importance_approximates_scikit_learn():
    frame = make_flows({"BENIGN": 900, "DoS": 700, "Bot": 500}, class_separation=1, feature_count=10)
    split = api.balance(load_dataset(frame), TREE_SETTINGS)
    expected = RandomForestClassifier(random_state=0).fit(split.train.x, split.train.y).feature_importances_
    scores = api.rank(split, TREE_SETTINGS.but(ranker="forest")).scores
    assert spearmanr(scores, expected).statistic > 0.9
    np.testing.assert_allclose(scores, expected, atol=0.02)


def test_backward_elimination_ranks_attack_indicator_first():
    frame = make_redundant_flows()
    # With these classes relabeled, only feature `b` separates attacks from benign flows.
    frame["Label"] = frame["Label"].replace({f"attack {index}": "BENIGN" for index in (1, 4, 5)})
    assert select_top_features(load_dataset(frame), 1, "alarm") == ("b",)


def test_backward_elimination_rejects_split_without_benign_class():
    with pytest.raises(IncompatibleSettingsError, match="both benign flows and attacks"):
        select_top_features(load_dataset(make_flows({"DoS": 60, "Bot": 60})), 1, "alarm")


@pytest.mark.parametrize(
    ("ranker", "compute_expected"),
    [
        ("chi2", lambda X, y: chi2(X, y)[0]),
        (f_classif, lambda X, y: f_classif(X, y)[0]),
        (mutual_info_classif, partial(mutual_info_classif, random_state=4)),
        (lambda X, y: [-1, np.nan, np.inf, 2], lambda X, y: np.array([-1, np.nan, np.inf, 2])),
    ],
)
def test_ranker_matches_scoring_function(ranker, compute_expected):
    settings = api.Settings(ranker=ranker, seed=4)
    split = api.balance(load_dataset(make_flows()), settings)
    ranking, expected = api.rank(split, settings), compute_expected(split.train.x, split.train.y)
    np.testing.assert_allclose(ranking.scores, expected)
    np.testing.assert_array_equal(ranking.ranked_indices, np.argsort(-expected))


def test_chi_squared_accepts_categories_and_missing_values():
    flows = make_flows().assign(proto=["tcp", "udp", "icmp"] * 240, zero=0)
    flows.loc[::5, "f0"] = np.nan
    split = api.balance(load_dataset(flows), api.Settings(resampler="none"))
    scores, custom_scores = (api.rank(split, api.Settings(ranker=ranker)).scores for ranker in ("chi2", chi2))
    assert scores[4] == pytest.approx(chi2_contingency(pd.crosstab(split.train.x[:, 4], split.train.y)).statistic)
    np.testing.assert_allclose(custom_scores[:4], scores[:4])
