import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from ids_core.exceptions import InputError
from ids_core.preprocessing import RESAMPLERS, Fold, build_split
from ids_core.preprocessing.folds import assign_folds
from ids_core.settings import Settings
from tests.helpers.flows import load_dataset, make_capture, make_flows

SETTINGS = Settings(cap=500, floor=400)


@pytest.fixture(scope="module")
def dataset():
    """Return flows with duplicates, some under another label, a class above the cap and a class that is too rare."""
    frame = make_flows({"BENIGN": 700, "DoS": 200, "Bot": 110, "Rare": 8})
    copies = frame.iloc[:150]
    return load_dataset(pd.concat([frame, copies, copies[copies["Label"] == "BENIGN"][:20].assign(Label="DoS")]))


def build_fold_splits(dataset, settings, count=3):
    return [build_split(dataset, settings, Fold(index, count)) for index in range(count)]


def list_test_rows(dataset, settings):
    return [split.test.row_indices.tolist() for split in build_fold_splits(dataset, settings)]


@pytest.mark.parametrize("layout", ["unique", "heavy-tailed", "mixed"])
def test_assign_folds_is_as_stratified_as_scikit_learn(layout):
    imbalances = []
    for seed in range(8):  # Both methods are greedy, so either can be ahead on one sample.
        rng = np.random.default_rng(seed)
        y, rows = rng.choice(4, 600, p=[0.6, 0.25, 0.1, 0.05]), np.arange(600)
        group_ids = {"unique": rows, "heavy-tailed": rng.zipf(1.3, 600) % 999 * 4 + y, "mixed": rows // 3}[layout]
        folds, expected = assign_folds(y, group_ids, 5, seed), np.empty(600, int)
        for index, (_, test) in enumerate(StratifiedGroupKFold(5).split(y, y, group_ids)):
            expected[test] = index
        assert (pd.Series(folds).groupby(group_ids).nunique() == 1).all()
        counts = [np.bincount(4 * indices + y, minlength=20).reshape(5, 4) for indices in (folds, expected)]
        imbalances.append((counts / np.bincount(y)).std(axis=1).mean(axis=1))
    imbalance, expected_imbalance = np.mean(imbalances, axis=0)
    assert imbalance <= 1.1 * expected_imbalance


@pytest.mark.parametrize("seed", range(20))
def test_assign_folds_fills_every_fold_and_spreads_small_classes(seed):
    rng = np.random.default_rng(seed)
    group_ids = np.repeat(np.arange(7), rng.integers(1, 50, 7))
    y = np.array([0, 0, 1, 1, 1, 2, 3])[group_ids]
    folds = assign_folds(y, group_ids, 6, seed)
    assert set(folds) == set(range(6))
    assert pd.Series(folds).groupby(y).nunique().tolist() == [2, 3, 1, 1]


def test_assign_folds_balances_the_other_folds_around_a_giant_group():
    group_ids = np.append(np.zeros(900, int), np.arange(1, 101))
    assert sorted(np.bincount(assign_folds(np.zeros(1000, int), group_ids, 5, 0))) == [25, 25, 25, 25, 900]


def test_assign_folds_rejects_more_folds_than_groups():
    with pytest.raises(InputError, match="5 folds require at least 5 distinct flows, but there are 4"):
        assign_folds(np.arange(40) % 2, np.arange(40) % 4, 5, 0)


@pytest.mark.parametrize(("index", "count"), [(0, 1), (0, 21), (3, 3), (-1, 3), (0, 2.5)])
def test_fold_rejects_invalid_numbers(index, count):
    with pytest.raises(InputError, match="must be an integer from"):
        Fold(index, count)


def test_folds_partition_the_sampled_rows_without_sharing_duplicates(dataset):
    splits, holdout = build_fold_splits(dataset, SETTINGS), build_split(dataset, SETTINGS)
    sampled_rows = sorted([*holdout.train.real_row_indices, *holdout.test.row_indices])
    assert sorted(np.concatenate([split.test.row_indices for split in splits])) == sampled_rows
    assert len({split.digest for split in [*splits, holdout]}) == 4
    for split in splits:
        extra_rows, is_rare_train = split.extra_holdout.row_indices, split.rare_train_mask
        train_rows = [*split.train.real_row_indices, *extra_rows[is_rare_train]]
        holdout_rows = [*split.test.row_indices, *extra_rows[~is_rare_train]]
        assert is_rare_train.any()
        assert sorted([*split.train.real_row_indices, *split.test.row_indices]) == sampled_rows
        assert not set(map(bytes, dataset.x[train_rows])) & set(map(bytes, dataset.x[holdout_rows]))


def test_folds_depend_on_the_seed_but_not_on_the_resampler_or_test_fraction(dataset):
    settings = SETTINGS.but(cap=5000)
    expected = list_test_rows(dataset, settings)
    for resampler in RESAMPLERS:
        assert list_test_rows(dataset, settings.but(resampler=resampler, test_fraction=0.5)) == expected
    for rows in list_test_rows(dataset, settings.but(seed=1)):
        assert len(set(rows) & set(expected[0])) < 0.5 * len(rows)


def test_fold_is_scaled_and_oversampled_on_its_training_rows(dataset):
    for split in build_fold_splits(dataset, SETTINGS, 4):
        train_x = dataset.x[split.train.real_row_indices]
        expected = (dataset.x[split.test.row_indices] - train_x.min(axis=0)) / np.ptp(train_x, axis=0)
        np.testing.assert_allclose(split.test.x, expected, atol=1e-6)
        assert split.test_fraction == 0.25
        assert split.table().set_index("class").loc["Bot", "train"] == 0.75 * SETTINGS.floor


def test_paper_folds_partition_the_resampled_rows_and_are_leaky(dataset):
    splits = build_fold_splits(dataset, SETTINGS.but(protocol="paper"))
    assert all(split.is_leaky and split.test.is_synthetic.any() for split in splits)
    assert sum(split.table()["test"] for split in splits).tolist() == [
        plan.target_count for plan in splits[0].class_plans
    ]


def test_class_of_one_distinct_flow_is_tested_once_with_notes():
    frame = make_flows({"BENIGN": 200, "DoS": 150})
    flood = pd.DataFrame(9.0, range(120), frame.columns[:-1]).assign(Label="Flood")
    splits = build_fold_splits(load_dataset(pd.concat([frame, flood])), SETTINGS)
    texts = [note.text for split in splits for note in split.notes if note.code == "one-sided"]
    assert sorted(text.split()[-2] for text in texts) == ["test", "test", "training"]


def test_folds_reject_a_temporal_holdout():
    with pytest.raises(InputError, match="'hold_out' is 'later', but cross-validation tests every flow"):
        build_split(load_dataset(make_capture()), Settings(hold_out="later", clock="24h"), Fold(0, 3))


@pytest.mark.parametrize("protocol", ["holdout", "paper"])
@pytest.mark.parametrize("test_fraction", [0.05, 0.5, 0.95])
def test_holdout_has_the_test_fraction_of_the_settings(protocol, test_fraction):
    dataset = load_dataset(make_flows({"BENIGN": 1000, "DoS": 200}))
    split = build_split(dataset, Settings(protocol=protocol, test_fraction=test_fraction, floor=1000))
    assert split.test_fraction == test_fraction
    assert len(split.train.y) == pytest.approx(2000 * (1 - test_fraction), abs=1)
    assert len(split.test.y) == pytest.approx((2000 if protocol == "paper" else 1200) * test_fraction, abs=1)


def test_paper_protocol_rejects_a_test_fraction_that_leaves_no_training_rows():
    dataset = load_dataset(make_flows({"BENIGN": 6, "DoS": 4}))
    with pytest.raises(InputError, match=r"'test_fraction' is 0\.95, which leaves none of the 10 rows"):
        build_split(dataset, Settings(protocol="paper", resampler="none", test_fraction=0.95))
