"""Test that each way of traversing portable trees agrees with the library, and that invalid trees are refused."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier

from ids_core.estimators import TreeEnsemble, convert_binned_estimator, trees
from ids_core.estimators.forest import RandomForest
from ids_core.exceptions import InputError

X = np.random.default_rng(0).integers(0, 40, (6000, 5)).astype(np.float32)
Y = (X[:, 0] // 9 + X[:, 1] // 13 + np.random.default_rng(1).integers(0, 2, len(X))).astype(int) % 3
LEVELS = [np.arange(40.0)] * 5
STUMP = TreeEnsemble(*map(np.array, ([3], [0, -1, -1], [5, 0, 0], [1, 0, 0], [2, 0, 0])))


@pytest.mark.parametrize("row_count", [1, 200, 6000])
@pytest.mark.parametrize(
    "estimator",
    [
        RandomForest(20, random_state=0),
        RandomForest(20, max_depth=5, random_state=0),
        LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1),
        LGBMClassifier(n_estimators=8, num_leaves=50, min_child_samples=2, n_jobs=1, verbose=-1),
        LGBMClassifier(n_estimators=8, min_split_gain=1e9, n_jobs=1, verbose=-1),
    ],
    ids=["deep forest", "shallow forest", "boosting", "boosting with 50 leaves", "boosting without a split"],
)
def test_portable_trees_predict_as_library(estimator, row_count):
    if not hasattr(estimator, "classes_"):
        estimator.fit(X[:1500], Y[:1500])
    model = convert_binned_estimator(estimator, LEVELS)
    model.validate(5, 3)
    expected = estimator.predict_proba(X[:row_count])
    np.testing.assert_allclose(model.predict_proba(X[:row_count]), expected, rtol=0, atol=1e-14)
    assert b"sklearn" not in pickle.dumps(model)


def test_convert_binned_estimator_rejects_other_objective():
    estimator = LGBMClassifier(n_estimators=2, objective="multiclassova", n_jobs=1, verbose=-1).fit(X[:300], Y[:300])
    assert convert_binned_estimator(estimator, LEVELS) is None


@pytest.mark.parametrize(
    ("field", "values", "message"),
    [
        ("left_offsets", [0, 0, 0], "follow its parent"),
        ("left_offsets", [-1, 0, 0], "follow its parent"),
        ("right_offsets", [3, 0, 0], "follow its parent"),
        ("right_offsets", [1, 0, 0], "exactly one parent"),
        ("left_offsets", [1, -1, 0], "leaf must have"),
        ("features", [1, -1, -1], "features must be below 1"),
        ("features", [0, -2, -1], "features must be below 1"),
        ("thresholds", [256, 0, 0], "0 to 255"),
        ("thresholds", [5], "one item for each node"),
        ("node_counts", [2, 1], "follow its parent"),
        ("node_counts", [4, -1], "add up"),
    ],
)
def test_validate_rejects_invalid_tree(field, values, message):
    STUMP.validate(1)
    with pytest.raises(InputError, match=message):
        replace(STUMP, **{field: np.array(values)}).validate(1)


def test_validate_rejects_tree_deeper_than_limit():
    is_split = np.append(np.tile([1, 0], trees.MAX_TREE_DEPTH + 1), 0)
    with pytest.raises(InputError, match="deeper than the limit of 4,096"):
        TreeEnsemble(np.array([len(is_split)]), is_split - 1, is_split, is_split, 2 * is_split).validate(1)
