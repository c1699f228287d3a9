"""Represent decision trees on binned features as plain arrays, and find the leaf that each row reaches."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from ids_core.exceptions import InputError, SizeLimitError
from ids_core.utils import FloatArray, IntArray, check_cancelled

MAX_TREE_COUNT, MAX_TREE_DEPTH = 200_000, 4096
_MAX_BATCH_LEAVES = 1 << 22
_MIN_COMPILED_LEAVES = 100_000
"""Fewer pairs of a row and a tree are traversed in NumPy, which takes less time than importing scikit-learn."""
_MASK_BITS = 32
_MAX_MASK_TABLE_BYTES, _MASK_BATCH_BYTES = 1 << 27, 1 << 18


def require_valid(is_valid: object, requirement: str) -> None:
    """Raise `InputError` with the message `requirement` unless `is_valid` is true."""
    if not is_valid:
        raise InputError(f"{requirement}.")


def is_index_array(indices: Any, count: int) -> bool:
    """Return whether all `indices` are from 0 to `count` - 1."""
    return bool(not len(indices) or (np.min(indices) >= 0 and np.max(indices) < count))


@dataclass(frozen=True, eq=False)
class PlainData:
    """The base class leaves cached properties out of a pickle, because they can hold a library's private state."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class TreeEnsemble(PlainData):
    """The nodes of all trees are concatenated. A row goes left if its bin value is at most the node's threshold."""

    node_counts: IntArray
    features: IntArray
    """Each entry is the index of a node's feature, or -1 for a leaf."""
    thresholds: IntArray
    left_offsets: IntArray
    """Each entry is the index of a node's left child minus its own index, which is 0 for a leaf."""
    right_offsets: IntArray

    @cached_property
    def roots(self) -> IntArray:
        """Return the node index of each tree's root."""
        return np.asarray(np.cumsum(self.node_counts) - self.node_counts)

    def validate(self, feature_count: int) -> None:
        """Raise `InputError` unless the arrays form binary trees. Compiled code does not check their indices."""
        node_count, counts = len(self.features), self.node_counts
        require_valid(0 < len(counts) <= MAX_TREE_COUNT, f"node_counts must have 1 to {MAX_TREE_COUNT:,} items")
        require_valid(counts.min() > 0 and counts.sum() == node_count, "node_counts must add up to the nodes")
        lengths = {len(self.thresholds), len(self.left_offsets), len(self.right_offsets)}
        require_valid(lengths == {node_count}, "thresholds and the child offsets must have one item for each node")
        require_valid(is_index_array(self.features + 1, feature_count + 1), f"features must be below {feature_count}")
        require_valid(is_index_array(self.thresholds, 256), "thresholds must be from 0 to 255")
        splits = np.flatnonzero(self.features >= 0)
        tree_ends = np.repeat(self.roots + counts, counts)[splits]
        has_parent = np.zeros(node_count, bool)
        for offsets in (self.left_offsets, self.right_offsets):
            children = splits + offsets[splits]
            require_valid(((children > splits) & (children < tree_ends)).all(), "A child must follow its parent")
            require_valid(np.count_nonzero(offsets) == len(splits), "A leaf must have child offsets of 0")
            has_parent[children] = True
        is_tree = 2 * len(splits) == has_parent.sum() == node_count - len(counts)
        require_valid(is_tree, "Each node except a root must have exactly one parent")
        for depth, _ in enumerate(self._iter_split_levels(), 1):
            if depth > MAX_TREE_DEPTH:
                raise SizeLimitError(f"A tree is deeper than the limit of {MAX_TREE_DEPTH:,} levels.")

    def _iter_split_levels(self) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
        """Yield the indices of the internal nodes at each depth, with those of their left and right children."""
        nodes = self.roots
        while len(nodes := nodes[self.features[nodes] >= 0]):
            left, right = nodes + self.left_offsets[nodes], nodes + self.right_offsets[nodes]
            yield nodes, left, right
            nodes = np.concatenate([left, right])

    def iter_leaf_batches(self, X: FloatArray) -> Iterator[tuple[slice, IntArray]]:
        """Yield slices of the rows of `X`, each with the node indices of its leaves, of shape (trees, rows)."""
        tree_count = len(self.roots)
        if len(X) * tree_count < _MIN_COMPILED_LEAVES:
            find_leaves = self._find_leaves_by_level
        else:
            find_leaves = self._find_leaves_by_mask if self._mask_tables else self._find_leaves_compiled
        batch_size = _MAX_BATCH_LEAVES // tree_count
        for start in range(0, len(X), batch_size):
            rows = slice(start, start + batch_size)
            yield rows, find_leaves(np.ascontiguousarray(X[rows], np.float32))

    def _find_leaves_by_level(self, X: FloatArray) -> IntArray:
        leaves = self.roots.repeat(len(X))
        pending = np.flatnonzero(self.features[leaves] >= 0)
        nodes, row_starts = leaves[pending], pending % len(X) * X.shape[1]
        while len(pending):
            goes_left = X.take(row_starts + self.features[nodes]) <= self.thresholds[nodes]
            nodes += np.where(goes_left, self.left_offsets[nodes], self.right_offsets[nodes])
            leaves[pending] = nodes
            remaining = np.flatnonzero(self.features[nodes] >= 0)
            pending, nodes, row_starts = pending[remaining], nodes[remaining], row_starts[remaining]
        return leaves.reshape(-1, len(X))

    @cached_property
    def _mask_tables(self) -> tuple[dict[int, IntArray], IntArray] | None:
        """Return the tables of `_find_leaves_by_mask`, or None if a tree or the tables are too large for it.

        A feature's table has a bit mask for each bin value and tree, of the leaves that the value does not rule out.
        The second item has the node indices of each tree's leaves, from left to right.
        """
        tree_count, used_features = len(self.roots), np.unique(self.features[self.features >= 0])
        value_count = int(self.thresholds.max()) + 2
        table_bytes = 4 * len(used_features) * value_count * tree_count
        if self.node_counts.max() >= 2 * _MASK_BITS or table_bytes > _MAX_MASK_TABLE_BYTES:
            return None
        levels = list(self._iter_split_levels())
        leaf_counts, first_leaves = np.ones(len(self.features), int), np.zeros(len(self.features), int)
        for nodes, left, right in reversed(levels):
            leaf_counts[nodes] = leaf_counts[left] + leaf_counts[right]
        tree_indices = np.arange(tree_count).repeat(self.node_counts)
        tables = np.full((len(used_features), value_count, tree_count), 2**_MASK_BITS - 1, np.uint32)
        for nodes, left, right in levels:
            first_leaves[left], first_leaves[right] = first_leaves[nodes], first_leaves[nodes] + leaf_counts[left]
            left_masks = (((1 << leaf_counts[left]) - 1) << first_leaves[left]).astype(np.uint32)
            table_indices = np.searchsorted(used_features, self.features[nodes])
            np.bitwise_and.at(tables, (table_indices, self.thresholds[nodes] + 1, tree_indices[nodes]), ~left_masks)
        np.bitwise_and.accumulate(tables, axis=1, out=tables)
        leaves, leaf_nodes = np.flatnonzero(self.features < 0), np.zeros((tree_count, _MASK_BITS), np.int32)
        leaf_nodes[tree_indices[leaves], first_leaves[leaves]] = leaves
        return dict(zip(used_features.tolist(), tables, strict=True)), leaf_nodes

    def _find_leaves_by_mask(self, X: FloatArray) -> IntArray:
        """Return the leftmost leaf of each tree that no feature rules out, without a branch for each node."""
        assert self._mask_tables
        (tables, leaf_nodes), tree_count = self._mask_tables, len(self.roots)
        columns, leaves = X.T.astype(np.intp, order="C"), np.empty((len(X), tree_count), np.int32)
        batch_size = 1 + _MASK_BATCH_BYTES // (4 * tree_count)
        for start in range(0, len(X), batch_size):
            check_cancelled()
            rows = slice(start, start + batch_size)
            masks = np.full(leaves[rows].shape, 2**_MASK_BITS - 1, np.uint32)
            for feature, table in tables.items():
                masks &= table.take(columns[feature, rows], axis=0, mode="clip")
            trailing_zeros = np.bitwise_count(~masks & (masks - 1))
            leaves[rows] = leaf_nodes.take(trailing_zeros + _MASK_BITS * np.arange(tree_count))
        return leaves.T

    @cached_property
    def _compiled_trees(self) -> list[Any]:
        """Return a scikit-learn `Tree` for each tree. Only its `apply` is used, so it holds no class probabilities."""
        from sklearn.tree._tree import NODE_DTYPE, Tree

        trees = []
        for root, count in zip(self.roots.tolist(), self.node_counts.tolist(), strict=True):
            span, nodes = slice(root, root + count), np.zeros(count, NODE_DTYPE)
            nodes["feature"], nodes["threshold"] = self.features[span], self.thresholds[span]
            for name, offsets in (("left_child", self.left_offsets[span]), ("right_child", self.right_offsets[span])):
                nodes[name] = np.where(offsets, np.arange(count) + offsets, -1)
            trees.append(Tree(1, np.ones(1, np.intp), 1))
            state = {"node_count": count, "nodes": nodes, "values": np.zeros((count, 1, 1))}
            trees[-1].__setstate__(trees[-1].__getstate__() | state)
        return trees

    def _find_leaves_compiled(self, X: FloatArray) -> IntArray:
        if X.shape[1] <= self.features.max():
            raise ValueError(f"X has {X.shape[1]} columns, but a tree reads feature {self.features.max()}.")
        leaves = np.empty((len(self.roots), len(X)), np.int32)
        for index, tree in enumerate(self._compiled_trees):
            check_cancelled()
            leaves[index] = self.roots[index] + tree.apply(X)
        return leaves
