"""Find exact nearest neighbors for Borderline-SMOTE and KNN.

A search only proposes candidates. Their distances are then computed directly, and every tied point is included,
so the result depends neither on the search algorithm nor on its rounding errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ids_core.utils import (
    FloatArray,
    IntArray,
    check_cancelled,
    compute_contingency_table,
    find_unique_rows,
    limit_threads,
)

TIE_TOLERANCE = 1e-9
"""Distances whose relative difference is below this value are equal."""
_ROUNDING_ERROR = 1e-13
"""The relative error of a dot product is at most this value."""
_MAX_BATCH_ELEMENTS = 1_000_000
_PCA_SAMPLE_SIZE = 5_000
_ROTATION_BATCH_SIZE = 1024
_LEAF_SIZE = 48
_SORT_AXIS_COUNT = 32
_PROBE_COUNT = 32
_LEADING_AXIS_COUNT = 8
_MAX_VISITED_FRACTION = 0.2
"""Brute force is faster than a k-d tree that visits more than this fraction of the points."""


class NeighborBatch(NamedTuple):
    """A batch holds the unique points nearest to its queries, with a row per query in order of increasing distance."""

    query_indices: IntArray
    distances: FloatArray
    point_indices: IntArray
    radius: FloatArray
    """The radius is the distance to the k-th nearest row. Every point within it is in `point_indices`."""


def _argsort_by_proximity(points: FloatArray) -> IntArray:
    """Return the indices of `points` in the order of a k-d tree's leaves.

    In this order, the points of a leaf are adjacent in memory, and consecutive queries find them in the CPU cache.
    """
    from scipy.spatial import cKDTree

    return np.asarray(cKDTree(points, leafsize=_LEAF_SIZE, balanced_tree=False).indices)


class NeighborSearch:
    """The search indexes the unique rows ("points") of a matrix.

    Flows lie close to a few principal axes, so a k-d tree is fast once the points are rotated onto those axes.
    """

    def __init__(self, rows: FloatArray) -> None:
        from scipy.spatial import cKDTree

        unique_indices, inverse = find_unique_rows(rows)
        sample = rows[unique_indices[:: 1 + len(unique_indices) // _PCA_SAMPLE_SIZE]]
        self._mean = sample.mean(axis=0)
        sample = sample - self._mean
        self._axes = np.fliplr(np.linalg.eigh(sample.T @ sample).eigenvectors).copy()  # Largest variance first.
        order = _argsort_by_proximity((rows @ self._axes[:, :_SORT_AXIS_COUNT])[unique_indices])
        self.point_indices = np.argsort(order)[inverse]
        self.multiplicity = np.bincount(self.point_indices)
        self.points = rows.take(unique_indices[order], axis=0)
        self._tree = cKDTree(self._rotate_points(self.points), leafsize=_LEAF_SIZE, balanced_tree=False)

    def _rotate_points(self, points: FloatArray) -> FloatArray:
        """Return `points` centered and rotated onto the principal axes, without a temporary copy of all of them."""
        rotated = np.empty(points.shape)
        for start in range(0, len(points), _ROTATION_BATCH_SIZE):
            batch = slice(start, start + _ROTATION_BATCH_SIZE)
            np.matmul(points[batch] - self._mean, self._axes, out=rotated[batch])
        return rotated

    def find_nearest(self, queries: FloatArray, k: int) -> IntArray:
        """Return the indices of each query's `k` nearest rows. Of tied rows, the lowest index comes first."""
        rows_by_point = np.argsort(self.point_indices, kind="stable")
        starts = np.cumsum(self.multiplicity) - self.multiplicity
        offsets = np.arange(k)
        padding_index = len(self.point_indices)
        unique_indices, inverse = find_unique_rows(queries)
        neighbor_indices = np.empty((len(unique_indices), k), np.int64)
        for batch in self.iter_neighbor_batches(queries[unique_indices], k):
            exists = offsets < self.multiplicity[batch.point_indices][..., None]
            rows = rows_by_point.take(starts[batch.point_indices][..., None] + offsets, mode="clip")
            rows = np.where(exists, rows, padding_index).reshape(len(rows), -1)
            distances = np.where(exists, batch.distances[..., None], np.inf).reshape(len(rows), -1)
            order = np.lexsort((rows, distances))
            neighbor_indices[batch.query_indices] = np.take_along_axis(rows, order[:, :k], axis=1)
        return neighbor_indices[inverse]

    def count_classes(self, class_indices: IntArray, class_count: int) -> IntArray:
        """Return the number of rows at each point in each class, given the `class_indices` of the indexed rows."""
        return compute_contingency_table(self.point_indices, class_indices, (len(self.points), class_count))

    def compute_vote_fractions(
        self, queries: FloatArray, k: int, class_counts: IntArray, class_weights: FloatArray
    ) -> FloatArray:
        """Return each class's fraction of the votes of the `k` nearest rows. Rows tied for the last vote share it."""
        unique_indices, inverse = find_unique_rows(queries)
        votes = np.zeros((len(unique_indices), len(class_weights)))
        for batch in self.iter_neighbor_batches(queries[unique_indices], k):
            vote_weights = self._compute_vote_weights(batch, k)
            for point_indices, weights in zip(batch.point_indices.T, vote_weights.T, strict=True):
                votes[batch.query_indices] += weights[:, None] * class_counts[point_indices]
        votes *= class_weights
        return np.asarray((votes / votes.sum(axis=1, keepdims=True)).round(12)[inverse])

    def _compute_vote_weights(self, batch: NeighborBatch, k: int) -> FloatArray:
        """Return the vote of one indexed row at each of `batch.point_indices`."""
        multiplicity = self.multiplicity[batch.point_indices]
        radius = batch.radius[:, None]
        is_tied = np.isclose(batch.distances, radius, rtol=TIE_TOLERANCE, atol=0)
        is_closer = (batch.distances < radius) & ~is_tied
        remaining_votes = k - (multiplicity * is_closer).sum(axis=1)
        tied_weight = remaining_votes / (multiplicity * is_tied).sum(axis=1)
        return np.select([is_closer, is_tied], [1.0, np.minimum(tied_weight, 1)[:, None]], 0.0)

    def iter_neighbor_batches(self, queries: FloatArray, k: int) -> Iterator[NeighborBatch]:
        """Yield the points that hold each query's `k` nearest rows and their ties. Each query is in one batch."""
        queries = np.ascontiguousarray(queries)
        rotated = self._rotate_points(queries)
        search = self._search_brute_force if self._is_tree_search_slow(rotated, k) else self._search_tree
        pending = _argsort_by_proximity(rotated[:, :_SORT_AXIS_COUNT])
        candidate_count = k + 1
        while len(pending):
            candidate_count = min(candidate_count, len(self.points))
            incomplete = []
            element_count = len(pending) * candidate_count * (k + queries.shape[1])
            batch_count = min(len(pending), 1 + element_count // _MAX_BATCH_ELEMENTS)
            for query_indices in np.array_split(pending, batch_count):
                check_cancelled()
                point_indices, lower_bound = search(rotated[query_indices], candidate_count)
                batch = self._sort_candidates(queries, query_indices, point_indices, k)
                includes_all_ties = lower_bound > batch.radius * (1 + 2 * TIE_TOLERANCE)
                is_complete = includes_all_ties | (candidate_count == len(self.points))
                if is_complete.any():
                    yield NeighborBatch._make(array[is_complete] for array in batch)
                incomplete.append(query_indices[~is_complete])
            pending = np.concatenate(incomplete)
            candidate_count *= 4

    def _sort_candidates(
        self, queries: FloatArray, query_indices: IntArray, point_indices: IntArray, k: int
    ) -> NeighborBatch:
        """Return the candidates in `point_indices`, sorted by their directly computed distances."""
        differences = self.points[point_indices]
        differences -= queries[query_indices, None]
        distances = np.sqrt(np.square(differences, out=differences).sum(axis=2))
        order = np.argsort(distances, axis=1, kind="stable")
        distances = np.take_along_axis(distances, order, 1)
        point_indices = np.take_along_axis(point_indices, order, 1)
        cumulative_row_counts = self.multiplicity[point_indices].cumsum(axis=1)
        kth_index = np.minimum((cumulative_row_counts < k).sum(axis=1), point_indices.shape[1] - 1)
        radius = distances[np.arange(len(query_indices)), kth_index]
        return NeighborBatch(query_indices, distances, point_indices, radius)

    def _is_tree_search_slow(self, rotated: FloatArray, k: int) -> bool:
        """Return whether brute force is expected to be faster than the k-d tree.

        The tree splits on the leading axes, so it visits every point that is near on those axes alone.
        """
        if len(rotated) < 8 * _PROBE_COUNT or rotated.shape[1] <= _LEADING_AXIS_COUNT:
            return False
        probes = rotated[:: len(rotated) // _PROBE_COUNT]
        radius = self._tree.query(probes, [min(k + 1, self._tree.n)])[0]
        sample = self._tree.data[:: 1 + self._tree.n // 1000, :_LEADING_AXIS_COUNT]
        distances = np.linalg.norm(probes[:, None, :_LEADING_AXIS_COUNT] - sample, axis=2)
        return bool(np.mean(distances < radius) > _MAX_VISITED_FRACTION)

    def _search_tree(self, rotated: FloatArray, candidate_count: int) -> tuple[IntArray, FloatArray]:
        """Return the indices of the nearest points, and a lower bound on the distance to every other point."""
        distances, point_indices = self._tree.query(rotated, list(range(1, candidate_count + 1)))
        return point_indices, distances[:, -1] - _ROUNDING_ERROR * np.linalg.norm(rotated, axis=1)

    def _search_brute_force(self, rotated: FloatArray, candidate_count: int) -> tuple[IntArray, FloatArray]:
        """Return the same result as `_search_tree` by comparing each query with every point."""
        from sklearn.neighbors import NearestNeighbors

        with limit_threads("openmp"):
            search = NearestNeighbors(algorithm="brute").fit(self._tree.data)
            distances, point_indices = search.kneighbors(rotated, candidate_count)
        # scikit-learn expands the square, so its rounding error is in the squared distance.
        squared_bound = distances[:, -1] ** 2 - _ROUNDING_ERROR * np.square(rotated).sum(axis=1)
        return point_indices, np.sqrt(np.maximum(squared_bound, 0))
