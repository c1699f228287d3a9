"""Cross-validate a grid of resamplers and classifiers with imbalanced-learn's `Pipeline`, on all cores.

Usage: `python -m benchmarks.experiment_baseline DATASETS.json RUNS.csv`. The JSON file maps the name of each dataset
to the arguments of `cross_validate_grid`.
"""

import json
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, BorderlineSMOTE
from imblearn.pipeline import make_pipeline
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from benchmarks.baseline import compute_gain_ratios, make_estimators

FOLD_COUNT = 5
MAX_ONE_HOT_WIDTH = 65
"""Flowgain limits the one-hot columns of a feature to the same number."""
SAMPLER_CLASSES = {"none": None, "smote": SMOTE, "borderline1": BorderlineSMOTE}


def load_undersampled(path, label, drop, targets):
    """Return the features, the class indices and the categorical mask of at most `targets[name]` rows of each class."""
    header = None if isinstance(label, int) else 0
    flows = pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path, header=header)
    labels = flows.pop(label).str.replace("\ufffd ", "")
    rows = [labels[labels == name].sample(frac=1, random_state=0).index[:count] for name, count in targets.items()]
    flows = flows.loc[np.concatenate(rows)].drop(columns=drop).replace([np.inf, -np.inf], np.nan).fillna(0)
    categorical = flows.select_dtypes(exclude="number")
    for name in categorical:
        flows[name] = pd.factorize(flows[name])[0]
    y = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    return flows.to_numpy(float), y, flows.columns.isin(categorical.columns)


def build_folds(x, y):
    """Return the training and test indices of stratified folds that keep identical rows together.

    `StratifiedGroupKFold` would do this too, but it loops over the groups in Python.
    """
    row_hashes = pd.util.hash_pandas_object(pd.DataFrame(x), index=False)
    _, first_indices, group_ids = np.unique(row_hashes, return_index=True, return_inverse=True)
    group_folds = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0).split(first_indices, y[first_indices])
    return [[np.flatnonzero(np.isin(group_ids, groups)) for groups in fold] for fold in group_folds]


def build_pipelines(y, is_categorical, target_counts, feature_counts, folds):
    """Yield the resampler name, the classifier name and the pipeline of each scenario."""
    small_classes = np.flatnonzero(target_counts > np.bincount(y))
    strategy = {index: round(target_counts[index] * (1 - 1 / FOLD_COUNT)) for index in small_classes}
    min_train_count = min(np.bincount(y[train_indices]).min() for train_indices, _ in folds)
    sampler_params = {"sampling_strategy": strategy, "k_neighbors": min(5, min_train_count - 1), "random_state": 0}
    for resampler, (classifier, estimator) in product(SAMPLER_CLASSES, make_estimators(0).items()):
        # Trees fit faster on category codes than on one-hot columns, and a selector must rank whole features.
        transformer = MinMaxScaler()
        if classifier == "knn" and not feature_counts:
            encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=MAX_ONE_HOT_WIDTH)
            transformer = make_column_transformer((transformer, ~is_categorical), (encoder, is_categorical))
        sampler_class = SAMPLER_CLASSES[resampler]
        sampler = sampler_class(**sampler_params) if sampler_class else "passthrough"
        selector = SelectKBest(compute_gain_ratios, k=feature_counts[resampler]) if feature_counts else "passthrough"
        yield resampler, classifier, make_pipeline(transformer, sampler, selector, estimator)


def cross_validate_grid(path, label, drop, targets, feature_counts):
    """Yield the resampler, the classifier and the macro recall of each run.

    `label` and `drop` are column names, or column indices for a file without a header. `targets` maps each class to
    its row count after undersampling and oversampling, before the split. `feature_counts` maps each resampler to the
    number of features to select by gain ratio, and is `None` for all features.
    """
    x, y, is_categorical = load_undersampled(path, label, drop, targets)
    folds = build_folds(x, y)
    target_counts = np.array([*targets.values()])
    for resampler, classifier, pipeline in build_pipelines(y, is_categorical, target_counts, feature_counts, folds):
        scores = cross_validate(pipeline, x, y, cv=folds, scoring="balanced_accuracy", n_jobs=-1, error_score="raise")
        yield from ((resampler, classifier, macro_recall) for macro_recall in scores["test_score"])


if __name__ == "__main__":
    datasets_path, runs_path = map(Path, sys.argv[1:])
    datasets = json.loads(datasets_path.read_text())
    runs = [(name, *run) for name, arguments in datasets.items() for run in cross_validate_grid(**arguments)]
    pd.DataFrame(runs, columns=["dataset", "resampler", "classifier", "macro_recall"]).to_csv(runs_path, index=False)
