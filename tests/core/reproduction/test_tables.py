"""Test that the paper's published tables are reproduced."""

from dataclasses import replace

import pandas as pd
import pytest

from ids_core.api import Settings, balance, interpret, rank, read_flows, run_study
from ids_core.reproduction import (
    compare_published_counts,
    compare_published_igr,
    compare_published_recall,
    compare_with_paper,
    compute_igr_agreement,
    is_cicids2017,
)
from ids_ui.plots import plot_reproduction_parity
from tests.helpers.browser import REPOSITORY_ROOT
from tests.helpers.plots import assert_chart_matches_table


@pytest.fixture(scope="module")
def full_size_dataset(full_size_directory):
    return interpret(read_flows([full_size_directory]))


@pytest.fixture(scope="module", params=range(4))
def full_size_split(request, full_size_dataset):
    return balance(full_size_dataset, Settings(protocol="paper", seed=request.param))


def test_is_cicids2017_accepts_full_size_dataset(full_size_dataset):
    assert is_cicids2017(full_size_dataset)


def test_full_size_dataset_has_published_row_count(full_size_dataset):
    assert full_size_dataset.total_row_count == full_size_dataset.class_counts.sum() == 2_830_743


def test_class_sizes_reproduce_table_2(full_size_split):
    published_table = pd.read_csv(REPOSITORY_ROOT / "ids_core/reproduction/data/table2.csv")
    assert full_size_split.table()["usable"].tolist() == published_table["original"].tolist()
    assert (compare_published_counts(full_size_split)["difference"] == 0).all()
    assert (len(full_size_split.train.y), len(full_size_split.test.y)) == (91_294, 39_126)


def test_gain_ratios_reproduce_table_3(full_size_split):
    table = compare_published_igr(rank(full_size_split))
    rank_correlation, mean_absolute_error = compute_igr_agreement(table)
    assert rank_correlation >= 0.99
    assert mean_absolute_error <= 0.015
    assert table["ours"].nlargest(3).index.tolist() == [0, 1, 2]
    assert 8 <= (table["ours"] == 0).sum() <= 10


def test_macro_recalls_reproduce_table_5(full_size_dataset):
    table = compare_published_recall(run_study(full_size_dataset, Settings(protocol="paper")).results)
    assert (table["difference"] >= -0.01).sum() == 18
    assert (table.query("classifier != 'knn'")["difference"] <= 0.015).all()


def test_comparison_on_full_size_dataset_with_paper_settings_has_no_notes(full_size_dataset):
    settings = Settings(protocol="paper", thresholds=[0.5], classifiers=["dt"], seed=1, label="Label")
    comparison = compare_with_paper(run_study(full_size_dataset, settings), settings)
    assert (comparison.is_full_dataset, comparison.differing_settings, comparison.notes) == (True, {}, [])


@pytest.mark.parametrize("changes", [{"sizes": [4]}, {"thresholds": [0.5], "ranker": "search"}, {"thresholds": [0.45]}])
def test_recall_comparison_omits_feature_subsets_that_the_paper_lacks(sample_study, changes):
    (selection,) = Settings().but(**{"sizes": None} | changes).feature_selections
    assert compare_published_recall([replace(sample_study.results[0], selection=selection)])["ours"].isna().all()


@pytest.fixture(scope="module")
def sample_study(cicids_sample):
    return run_study(cicids_sample, Settings(protocol="paper", thresholds=[0.5, 0.4], classifiers=["dt"]))


def test_recall_comparison_includes_both_feature_counts(sample_study):
    table = compare_published_recall(sample_study.results).dropna()
    expected = [(sample_study.ranking.gain_ratios > threshold).sum() for threshold in (0.5, 0.4)]
    assert table["our features"].tolist() == expected
    assert table["features in the paper"].tolist() == [4, 22]


def test_recall_parity_chart_matches_its_table(sample_study):
    table = compare_published_recall(sample_study.results).dropna()
    assert_chart_matches_table(plot_reproduction_parity(5, table, table["classifier"], "Macro recall", is_percent=True))
