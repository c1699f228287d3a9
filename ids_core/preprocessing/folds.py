"""Assign rows to stratified cross-validation folds that keep duplicate rows together."""

from dataclasses import dataclass

import numpy as np

from ids_core.config import SamplingConfig, define_number
from ids_core.exceptions import InputError
from ids_core.utils import IntArray

FOLD_COUNT_TYPE = define_number(2, 20)


@dataclass(frozen=True)
class Fold:
    """A fold is the part of a `count`-fold cross-validation whose zero-based number is `index`."""

    index: int
    count: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", FOLD_COUNT_TYPE.validate("folds", self.count))
        object.__setattr__(self, "index", define_number(0, self.count - 1).validate("fold index", self.index))


def get_test_fraction(config: SamplingConfig, fold: Fold | None) -> float:
    """Return the nominal fraction of the rows that are tested. Under cross-validation, the setting is ignored."""
    return 1 / fold.count if fold else config.test_fraction


def assign_folds(y: IntArray, group_ids: IntArray, fold_count: int, seed: int) -> IntArray:
    """Return the fold index of each row. A group, which can span classes, is in one fold, and no fold is empty.

    As in scikit-learn's `StratifiedGroupKFold`, the heaviest groups come first, and each joins the fold that keeps the
    classes most even. Groups with equal class counts are assigned in one step, so the loop is short.
    """
    from scipy.sparse import csr_array

    group_ids, y = np.unique(group_ids, return_inverse=True)[1], np.unique(y, return_inverse=True)[1]
    counts = csr_array((np.ones(len(y)), (group_ids, y)))
    group_count, class_count = counts.shape
    if group_count < fold_count:
        raise InputError(
            f"{fold_count} folds require at least {fold_count} distinct flows, but there are {group_count}."
        )
    rng, class_weights = np.random.default_rng(seed), 1 / np.bincount(y) ** 2
    group_weights = counts.power(2) @ class_weights  # This is the sum of the squared fractions of each class.
    signatures = counts @ rng.random(class_count)  # Groups with equal class counts have equal signatures.
    order = np.lexsort((rng.random(group_count), signatures, -group_weights))
    fold_counts, group_folds = np.zeros((fold_count, class_count)), np.empty(group_count, int)
    starts = np.append(0, np.flatnonzero(np.diff(signatures[order])) + 1)
    for groups, class_counts in zip(np.split(order, starts[1:]), counts[order[starts]].toarray(), strict=True):
        folds = np.lexsort((rng.random(fold_count), fold_counts.sum(axis=1)))  # The smallest fold wins a tie.
        # `costs[i, j]` ranks the growth of the squared class fractions when fold `folds[j]` takes its i-th group.
        costs = (fold_counts[folds] * class_counts * class_weights).sum(axis=1)
        costs = costs + np.arange(len(groups))[:, None] * group_weights[groups[0]]
        group_folds[groups] = folds[np.argsort(costs, axis=None, kind="stable")[: len(groups)] % fold_count]
        fold_counts += np.outer(np.bincount(group_folds[groups], minlength=fold_count), class_counts)
    return group_folds[group_ids]
