"""Test ADASYN, SMOTE-Tomek and a user's sampler against imbalanced-learn."""

import numpy as np
import pytest
from imblearn import FunctionSampler
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
from imblearn.under_sampling import ClusterCentroids, EditedNearestNeighbours, NearMiss, RandomUnderSampler
from sklearn.base import clone

from ids_core.api import InputError, Settings, balance, balanced_frames, rank
from ids_core.preprocessing import RowSubset, build_validation_split
from ids_core.preprocessing.resampling import find_tomek_links, resample_rows
from tests.helpers.flows import load_dataset, make_flows

SAMPLERS = [
    SMOTE(),
    RandomOverSampler(),
    RandomUnderSampler(replacement=True),
    NearMiss(),
    SMOTEENN(),
    ClusterCentroids(),
]


def sort_rows(x, y):
    return sorted(np.column_stack([x, y]).tolist())


@pytest.fixture(scope="module")
def dataset():
    return load_dataset(make_flows(class_separation=0.7))


@pytest.mark.parametrize(
    ("resampler", "reference"),
    [
        ("adasyn", ADASYN(sampling_strategy={1: 280}, random_state=3, n_neighbors=4)),
        ("smotetomek", SMOTETomek(smote=SMOTE(sampling_strategy={1: 280}, random_state=3, k_neighbors=4))),
    ],
)
def test_resampler_matches_imbalanced_learn(resampler, reference):
    frame = make_flows({"a": 400, "b": 80, "c": 200}, class_separation=0.7)
    x, y = frame.iloc[:, :4].to_numpy(), np.unique(frame["Label"], return_inverse=True)[1]
    settings = Settings(resampler=resampler, seed=3, k=4)
    rows, _ = resample_rows(RowSubset(x, y, np.arange(680)), np.zeros(4, bool), np.array([0, 200, 0]), settings)
    np.testing.assert_array_equal(np.column_stack([rows.x, rows.y]), np.column_stack(reference.fit_resample(x, y)))
    np.testing.assert_array_equal(rows.x[~rows.is_synthetic], x[rows.real_row_indices])


def test_tomek_links_of_duplicate_rows():
    points = np.array([[0], [0], [5], [5], [5.1], [9], [9.1]])
    assert np.flatnonzero(find_tomek_links(points, np.array([0, 1, 0, 0, 1, 1, 1]))).tolist() == [0, 1]


def test_adasyn_falls_back_without_neighbors_of_other_classes():
    flows = make_flows({"a": 300, "far": 120, "few": 40, "tiny": 5}, class_separation=50)
    split = balance(load_dataset(flows), Settings(resampler="adasyn"))
    assert {report.method for report in split.oversampling_reports} == {"SMOTE"}
    assert all(report.synthetic_count == report.requested_count for report in split.oversampling_reports)


@pytest.mark.parametrize("resampler", ["adasyn", "smotetomek"])
@pytest.mark.parametrize("protocol", ["holdout", "paper"])
def test_resampler_keeps_every_tiny_class(resampler, protocol):
    for seed in range(5):
        flows = make_flows({"BENIGN": 6, "DoS": 4, "Bot": 4}, seed, 0).assign(proto=["tcp", "udp"] * 7)
        split = balance(load_dataset(flows), Settings(resampler=resampler, protocol=protocol, floor=seed * 2))
        assert {*split.train.y, *split.test.y[: 99 * split.is_leaky]} == {0, 1, 2}


@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda sampler: type(sampler).__name__)
def test_custom_sampler_resamples_training_rows_only(dataset, sampler):
    plain, split = (balance(dataset, Settings(resampler=item, seed=2)) for item in ("none", sampler))
    reference = clone(sampler).set_params(**{"random_state": 2} if "random_state" in sampler.get_params() else {})
    expected = sort_rows(*reference.fit_resample(plain.train.x, plain.train.y))
    np.testing.assert_allclose(sort_rows(split.train.x, split.train.y), expected, atol=1e-9)
    np.testing.assert_array_equal(split.test.x, plain.test.x)
    real_x = split.scaler.transform(dataset.x[split.train.real_row_indices])
    np.testing.assert_array_equal(split.train.x[~split.train.is_synthetic], real_x)
    assert sorted([*split.train.real_row_indices, *split.train.removed_row_indices]) == plain.train.row_indices.tolist()


@pytest.mark.parametrize("resampler", ["smotetomek", "adasyn", SMOTEENN()], ids=str)
@pytest.mark.parametrize("protocol", ["holdout", "paper"])
def test_resampler_does_not_interpolate_categories(resampler, protocol):
    frame = make_flows(class_separation=1)
    frame["proto"] = np.where(frame["Label"] == "Bot", ["arp", "udp"] * 360, ["gre", "tcp"] * 360)
    train, _ = balanced_frames(balance(load_dataset(frame), Settings(protocol=protocol, resampler=resampler)))
    assert set(train.query("synthetic and Label == 'Bot'")["proto"]) == {"arp", "udp"}


@pytest.mark.parametrize("resampler", ["smotetomek", EditedNearestNeighbours()], ids=str)
def test_removed_rows_are_reported_and_return_in_validation_split(dataset, resampler):
    plain, split = (balance(dataset, Settings(resampler=item)) for item in ("none", resampler))
    removed_count = len(plain.train.y) - len(split.train.real_row_indices)
    assert any(f"removed {removed_count} original rows" in note.text for note in split.notes)
    expected = build_validation_split(plain).test.row_indices
    np.testing.assert_array_equal(build_validation_split(split).test.row_indices, expected)


def test_duplicates_of_removed_rows_stay_out_of_extra_holdout():
    dataset = load_dataset(make_flows({"BENIGN": 900, "DoS": 100}, feature_count=2).round(1))
    plain, split = (balance(dataset, Settings(resampler=item, cap=300)) for item in ("none", RandomUnderSampler()))
    np.testing.assert_array_equal(split.extra_holdout.row_indices, plain.extra_holdout.row_indices)


@pytest.mark.parametrize("ranker", ["igr", "search", "alarm"])
def test_ranking_without_real_rows_raises_no_internal_error(dataset, ranker):
    settings = Settings(resampler=FunctionSampler(func=lambda X, y: (X + 1e-3, y)), ranker=ranker)
    split = balance(dataset, settings)
    if ranker == "igr":
        assert len(rank(split, settings).ranked_indices) == 4
    else:
        with pytest.raises(InputError, match="requires"):
            rank(split, settings)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda X, y: (X[:, :2], y), "4 columns"),
        (lambda X, y: (X * np.nan, y), "finite"),
        (lambda X, y: (X, y + 1), "only classes that it received"),
        (lambda X, y: (X[y == 0], y[y == 0]), "at least two classes"),
    ],
)
def test_invalid_sampler_output_is_rejected(dataset, function, cause):
    with pytest.raises(InputError, match=f"FunctionSampler.* failed.*{cause}"):
        balance(dataset, Settings(resampler=FunctionSampler(func=function)))
