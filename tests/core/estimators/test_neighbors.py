"""Test the nearest-neighbor search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from ids_core.estimators import NeighborSearch


@given(st.integers(0, 999), st.integers(1, 12), st.booleans(), st.sampled_from([1, 1e-9, 1e8]))
def test_find_nearest_matches_stable_sort_by_distance(seed, k, is_brute_force, scale):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, (200, 4)) * [1, 1, scale, scale]
    expected = np.argsort(np.sqrt(((x[:50, None] - x) ** 2).sum(axis=2)), axis=1, kind="stable")[:, :k]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NeighborSearch, "_is_tree_search_slow", lambda *_: is_brute_force)
        np.testing.assert_array_equal(NeighborSearch(x).find_nearest(x[:50], k), expected)


@pytest.mark.parametrize("order", ["C", "F"])
def test_find_nearest_returns_row_indices_after_reordering_wide_points(order):
    rng = np.random.default_rng(0)
    unique_rows = np.hstack([rng.random((1500, 3)), np.eye(40)[rng.integers(40, size=1500)]])
    x = np.array(unique_rows[rng.integers(1500, size=3000)], order=order)
    expected = np.argsort(cdist(x[:200], x), axis=1, kind="stable")[:, :6]
    np.testing.assert_array_equal(NeighborSearch(x).find_nearest(x[:200], 6), expected)
