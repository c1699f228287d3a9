"""Run the baseline: pandas, imbalanced-learn and scikit-learn with their default parameters, on all cores."""

import argparse
import zipfile

import numpy as np
import pandas as pd
from imblearn.over_sampling import BorderlineSMOTE
from scipy.stats import entropy
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupShuffleSplit, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, minmax_scale
from sklearn.tree import DecisionTreeClassifier


def make_estimators(seed):
    """Return the paper's three classifiers by their Flowgain names."""
    return {
        "knn": KNeighborsClassifier(n_jobs=-1),
        "dt": DecisionTreeClassifier(random_state=seed),
        "rf": RandomForestClassifier(random_state=seed, n_jobs=-1),
    }


def read_frames(paths):
    """Yield a DataFrame for each CSV or Parquet file in `paths`, and for each member of a ZIP archive."""
    for path in paths:
        if path.endswith(".zip"):
            with zipfile.ZipFile(path) as archive:
                yield from (pd.read_csv(archive.open(name)) for name in archive.namelist())
        else:
            yield pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path)


def load_undersampled(options):
    """Return `x` and `y` with at most 20,000 rows of each class that has at least 100."""
    flows = pd.concat(read_frames(options.files), ignore_index=True)
    flows = flows.rename(columns=str.strip).drop(columns=options.drop)
    flows = flows.replace([np.inf, -np.inf], np.nan).dropna()
    class_frames = [frame for _, frame in flows.groupby(options.label) if len(frame) >= 100]
    flows = pd.concat(frame.sample(min(len(frame), 20_000), random_state=0) for frame in class_frames)
    flows = flows.sample(frac=1, random_state=0)
    y = pd.factorize(flows.pop(options.label))[0]
    categorical = flows.select_dtypes(exclude="number")
    return flows.assign(**{name: pd.factorize(categorical[name])[0] for name in categorical}).to_numpy(float), y


def oversample_classes(x, y, min_class_size):
    """Oversample each class to `min_class_size` rows with Borderline-SMOTE."""
    target_count = min(min_class_size, np.bincount(y).max())
    targets = {label: target_count for label, count in enumerate(np.bincount(y)) if 5 < count < target_count}
    return BorderlineSMOTE(sampling_strategy=targets, random_state=0).fit_resample(x, y) if targets else (x, y)


def compute_gain_ratios(x, y):
    """Return the gain ratio of each column of `x`, with each distinct value as one category."""
    gain_ratios = []
    for column in x.T:
        codes = pd.factorize(column)[0]
        split_entropy, joint_entropy = entropy(np.bincount(codes)), entropy(np.bincount(codes * (y.max() + 1) + y))
        gain_ratios.append(split_entropy and (entropy(np.bincount(y)) + split_entropy - joint_entropy) / split_entropy)
    return np.array(gain_ratios)


def run_study(options):
    """Rank the features by gain ratio, then fit and apply each classifier at each threshold."""
    x, y = load_undersampled(options)
    if options.protocol == "paper":
        x, y = oversample_classes(x, y, 5000)
        x_train, x_test, y, _ = train_test_split(minmax_scale(x), y, test_size=0.3, random_state=0)
    else:
        row_hashes = pd.util.hash_pandas_object(pd.DataFrame(x), index=False)
        train_indices, test_indices = next(GroupShuffleSplit(test_size=0.3, random_state=0).split(x, y, row_hashes))
        scaler = MinMaxScaler().fit(x[train_indices])
        x_train, y = oversample_classes(scaler.transform(x[train_indices]), y[train_indices], 3500)
        x_test = scaler.transform(x[test_indices])
    gain_ratios = compute_gain_ratios(x_train, y)
    for threshold in (0.5, 0.4, 0.3, 0.2, 0.1, -1):
        is_selected = gain_ratios > threshold
        for estimator in make_estimators(0).values() if is_selected.any() else ():
            estimator.fit(x_train[:, is_selected], y).predict(x_test[:, is_selected])


if __name__ == "__main__":
    jobs = {"study": run_study, "load": load_undersampled}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--drop", nargs="*", default=[])
    for name, default in {"label": "Label", "protocol": "holdout"}.items():
        parser.add_argument(f"--{name}", default=default)
    options = parser.parse_args()
    jobs[options.job](options)
