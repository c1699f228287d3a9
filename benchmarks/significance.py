"""Simulate comparisons of fitted classifiers, and print how often their difference is significant.

Run `python -m benchmarks.significance [DATASET_COUNT]`.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.tree import DecisionTreeClassifier

from ids_core.metrics import METRICS, MetricSample, adjust_differences, compute_paired_difference
from ids_core.utils import BoolArray, IntArray

CLASS_SIZES = (600, 250, 100, 40, 10, 4)
"""These count the unique flows of each class. The first class is benign."""
Y = np.repeat(np.arange(len(CLASS_SIZES)), CLASS_SIZES)
NOISE_LEVELS = {"reference": 1.0, "equal": 1.0, "worse": 1.5}
"""Each decision tree reads its own noisy measurement of the features, so equal noise makes two trees equally good."""
METRIC_NAMES = ("macro_recall", "macro_f1", "mcc", "roc_auc")
FOLD_COUNT, TEST_FRACTION = 5, 0.3


def generate_test_masks(has_folds: bool, seed_count: int, rng: np.random.Generator) -> Iterator[BoolArray]:
    """Yield a mask of each run's test flows, stratified by class."""
    for _ in range(seed_count):
        if has_folds:
            fold_indices = np.argsort(np.lexsort((rng.random(len(Y)), Y))) % FOLD_COUNT
            yield from (fold_indices == index for index in range(FOLD_COUNT))
        else:
            splitter = StratifiedShuffleSplit(1, test_size=TEST_FRACTION, random_state=rng.integers(2**31))
            yield np.isin(np.arange(len(Y)), next(splitter.split(Y, Y))[1])


def measure_tree(x: np.ndarray, is_test: BoolArray, group_ids: IntArray) -> dict[str, MetricSample]:
    """Fit a tree to the flows outside `is_test`, and measure it on the test rows, which `group_ids` maps to flows."""
    train_ids, test_ids = group_ids[~is_test[group_ids]], group_ids[is_test[group_ids]]
    tree = DecisionTreeClassifier(max_depth=6, random_state=0).fit(x[train_ids], Y[train_ids])
    probabilities, is_benign = tree.predict_proba(x[test_ids]), np.arange(len(CLASS_SIZES)) == 0
    y_true, y_pred = Y[test_ids], probabilities.argmax(axis=1)
    return {
        name: MetricSample.from_predictions(METRICS[name], y_true, y_pred, test_ids, is_benign)
        if METRICS[name].is_count_based
        else MetricSample.from_value(roc_auc_score(y_true == 0, probabilities[:, 0]))
        for name in METRIC_NAMES
    }


def simulate_dataset(seed: int, has_folds: bool, seed_counts: tuple[int, ...]) -> Iterator[dict[str, object]]:
    """Yield a record per seed count and rival of the reference, which tells whether each test is significant."""
    rng = np.random.default_rng(seed)
    group_ids = np.repeat(np.arange(len(Y)), np.minimum(rng.zipf(2.5, len(Y)), 20))
    centers = 3.5 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])[Y]
    test_masks = list(generate_test_masks(has_folds, max(seed_counts), rng))
    runs = {}
    for tree_name, noise_level in NOISE_LEVELS.items():
        x = rng.normal(centers, noise_level)
        runs[tree_name] = pd.DataFrame(measure_tree(x, is_test, group_ids) for is_test in test_masks)
    reference = runs.pop("reference")
    fold_count, test_fraction = (FOLD_COUNT, 1 / FOLD_COUNT) if has_folds else (1, TEST_FRACTION)
    for seed_count in seed_counts:
        for tree_name, rival in runs.items():
            pairs = [[tree[name][: seed_count * fold_count] for tree in (rival, reference)] for name in METRIC_NAMES]
            differences = [compute_paired_difference(*pair, test_fraction, fold_count=fold_count) for pair in pairs]
            values = [[sample.value for sample in samples] for samples in pairs[0]]
            yield {
                "tree": tree_name,
                "folds": fold_count,
                "seeds": seed_count,
                **{name: item.is_significant for name, item in zip(METRIC_NAMES, differences, strict=True)},
                "any_after_holm": any(item.is_significant for item in adjust_differences(differences)),
                "plain_t_test": len(values[0]) > 1 and ttest_rel(*values).pvalue < 0.05,
            }


def simulate_rejection_rates(dataset_count: int, has_folds: bool, seed_counts: tuple[int, ...]) -> pd.DataFrame:
    """Return the fraction of `dataset_count` simulated datasets on which each test is significant."""
    records = [record for seed in range(dataset_count) for record in simulate_dataset(seed, has_folds, seed_counts)]
    return pd.DataFrame(records).groupby(["tree", "folds", "seeds"]).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    rates = pd.concat([simulate_rejection_rates(count, False, (1, 5)), simulate_rejection_rates(count, True, (1, 3))])
    print(rates.sort_index().to_string(float_format="{:.1%}".format))
