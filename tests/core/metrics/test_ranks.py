"""Test the comparison of ranks against SciPy, Demšar's worked example and cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ids_core.metrics import compare_ranks

DEMSAR_AUC = pd.DataFrame({
    "C4.5": [0.763, 0.599, 0.954, 0.628, 0.882, 0.936, 0.661, 0.583, 0.775, 1, 0.94, 0.619, 0.972, 0.957],
    "m": [0.768, 0.591, 0.971, 0.661, 0.888, 0.931, 0.668, 0.583, 0.838, 1, 0.962, 0.666, 0.981, 0.978],
    "cf": [0.771, 0.59, 0.968, 0.654, 0.886, 0.916, 0.609, 0.563, 0.866, 1, 0.965, 0.614, 0.9751, 0.946],
    "m+cf": [0.798, 0.569, 0.967, 0.657, 0.898, 0.931, 0.685, 0.625, 0.875, 1, 0.962, 0.669, 0.975, 0.97],
})  # fmt: skip
"""These values are from Demšar (2006), as SciPy's tests quote them, with a statistic of 9.28 before tie correction."""


def make_table(rows):
    return pd.DataFrame(rows).rename(index=lambda index: f"d{index}", columns=lambda index: f"s{index}")


def make_unanimous_table(dataset_count, scenario_count):
    return make_table(np.tile(-np.arange(scenario_count, dtype=float), (dataset_count, 1)))


def test_demsar_example_matches_published_statistic():
    ranks = compare_ranks(DEMSAR_AUC)
    assert 12 * 14 / (4 * 5) * ((ranks.mean_ranks - 2.5) ** 2).sum() == pytest.approx(9.28, abs=0.005)
    expected = stats.friedmanchisquare(*DEMSAR_AUC.to_numpy().T)
    assert ranks.statistic == pytest.approx(expected.statistic)
    assert ranks.p_value == pytest.approx(expected.pvalue, abs=0.005)
    assert ranks.groups == (("m+cf", "m", "cf", "C4.5"),)
    assert ranks.sentence.endswith("but no two are further apart than the critical difference of 1.25.")


@pytest.mark.parametrize(("scenario_count", "quantile"), [(2, 1.960), (3, 2.343), (4, 2.569), (5, 2.728), (10, 3.164)])
def test_critical_difference_matches_demsar_table(scenario_count, quantile):
    expected = quantile * np.sqrt(scenario_count * (scenario_count + 1) / (6 * 7))
    ranks = compare_ranks(make_unanimous_table(7, scenario_count))
    assert ranks.critical_difference == pytest.approx(expected, rel=5e-4)


@pytest.mark.parametrize("is_higher_better", [True, False])
def test_mean_ranks_with_ties_match_pandas(is_higher_better):
    values = make_table(np.random.default_rng(0).integers(0, 4, (5, 6)))
    expected = values.rank(axis=1, ascending=not is_higher_better).mean().sort_values(kind="stable")
    pd.testing.assert_series_equal(compare_ranks(values, is_higher_better).mean_ranks, expected)


def test_rounding_error_does_not_break_tie():
    assert compare_ranks(make_table([[0.1 + 0.2, 0.3, 0.2]])).mean_ranks.tolist() == [1.5, 1.5, 3]


@pytest.mark.parametrize("rows", [[[3, 2, 1], [3, 1, 2], [2, 2, 1]], [[3, 2, 1], [3, 2, 1], [3, 2, 1]]])
def test_exact_p_value_matches_scipy_permutation_test(rows):
    expected = stats.permutation_test(
        np.transpose(rows),
        lambda *columns: stats.friedmanchisquare(*columns).statistic,
        permutation_type="samples",
        alternative="greater",
    )
    assert compare_ranks(make_table(rows)).p_value == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(("win_count", "dataset_count", "tolerance"), [(6, 6, 1e-12), (8, 10, 1e-12), (20, 30, 0.01)])
def test_p_value_of_two_scenarios_matches_sign_test(win_count, dataset_count, tolerance):
    values = make_table([[1, 0]] * win_count + [[0, 1]] * (dataset_count - win_count))
    expected = stats.binomtest(win_count, dataset_count).pvalue
    assert compare_ranks(values).p_value == pytest.approx(expected, abs=tolerance)


def test_random_p_value_does_not_depend_on_order():
    values = make_table(np.random.default_rng(0).integers(0, 5, (4, 7)))
    assert compare_ranks(values).p_value == compare_ranks(values.iloc[::-1, ::-1]).p_value


def test_equal_scenarios_rarely_differ():
    rng = np.random.default_rng(0)
    p_values = np.array([compare_ranks(make_table(rng.random((3, 4)))).p_value for _ in range(300)])
    assert 0.01 < np.mean(p_values < 0.05) < 0.07


@pytest.mark.parametrize(("scenario_count", "min_dataset_count"), [(2, 6), (3, 3), (4, 3), (9, 3), (24, 3)])
def test_stated_dataset_count_is_fewest_that_can_separate_scenarios(scenario_count, min_dataset_count):
    for dataset_count in range(1, min_dataset_count):
        ranks = compare_ranks(make_unanimous_table(dataset_count, scenario_count))
        assert not ranks.has_enough_datasets
        assert len(ranks.groups) == 1
        assert f"too few to tell {scenario_count} scenarios apart" in ranks.sentence
        assert f"at least {min_dataset_count} datasets" in ranks.sentence
    ranks = compare_ranks(make_unanimous_table(min_dataset_count, scenario_count))
    assert ranks.has_enough_datasets
    assert len(ranks.groups) > 1


def test_groups_overlap_where_neighbors_do_not_differ():
    ranks = compare_ranks(make_unanimous_table(6, 4))  # The critical difference is 1.91.
    assert ranks.groups == (("s0", "s1"), ("s1", "s2"), ("s2", "s3"))
    assert ranks.sentence == (
        "Over 6 datasets, the ranks of the 4 scenarios differ significantly (Friedman's test, p < 0.001). “s0” has the "
        "best mean rank, 1.00, which is ahead of the last 2 scenarios by more than the critical difference of 1.91."
    )


def test_no_pair_differs_unless_friedman_test_is_significant():
    ranks = compare_ranks(make_table([[1, 0]] * 7 + [[0, 1]]))
    assert ranks.mean_ranks.diff().iloc[1] > ranks.critical_difference
    assert ranks.groups == (("s0", "s1"),)
    assert "do not differ significantly (Friedman's test, p = 0.070)" in ranks.sentence


def test_sentence_explains_significant_friedman_test_on_too_few_datasets():
    sentence = compare_ranks(make_unanimous_table(2, 4)).sentence
    assert sentence.endswith("Friedman's test (p = 0.042) shows only that they are not all equal.")


def test_tied_scenarios_do_not_differ():
    ranks = compare_ranks(make_table(np.ones((4, 3))))
    assert (ranks.statistic, ranks.p_value, ranks.mean_ranks.tolist()) == (0, 1, [2, 2, 2])
    assert ranks.sentence.startswith("All 3 scenarios are tied on every dataset")


@pytest.mark.parametrize(
    ("shape", "expected_shape", "omission"),
    [((3, 9), (3, 8), "scenario “s1”"), ((9, 3), (8, 3), "dataset “d0”"), ((2, 2), (1, 2), "dataset “d0”")],
)
def test_missing_value_excludes_fewest_other_values(shape, expected_shape, omission):
    values = make_unanimous_table(*shape)
    values.loc["d0", "s1"] = np.nan
    ranks = compare_ranks(values)
    assert (ranks.dataset_count, len(ranks.mean_ranks)) == expected_shape
    assert ranks.sentence.endswith(f"the ranks leave out the {omission}.")


def test_ranks_exist_whenever_some_dataset_has_two_values():
    rng = np.random.default_rng(0)
    for _ in range(100):
        values = make_table(np.where(rng.random((4, 5)) < 0.25, 1, np.nan))
        assert compare_ranks(values).mean_ranks.empty == (values.count(axis=1) < 2).all()


@pytest.mark.parametrize("rows", [[], [[1], [2]], [[np.nan] * 3] * 2, [[1, None], [None, 1]]])
def test_table_without_pair_of_values_has_no_ranks(rows):
    ranks = compare_ranks(make_table(rows))
    assert ranks.mean_ranks.empty
    assert not ranks.has_enough_datasets
    assert ranks.sentence.startswith("There is nothing to rank")
