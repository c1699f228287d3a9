"""Measure a cross-validated grid of `flowgain compare` against imbalanced-learn's `Pipeline` and `cross_validate`."""

import json
import sys

import pandas as pd

from benchmarks.experiment_baseline import FOLD_COUNT, SAMPLER_CLASSES
from benchmarks.measure import DATA_DIRECTORY, SAMPLE_PATH, format_speedup, measure_command
from ids_core import api
from ids_core.config import SamplingConfig
from ids_core.preprocessing import plan_sampling
from tests.helpers.browser import FLOWGAIN_COMMAND

DATASETS = {
    "sample": (SAMPLE_PATH, "Label", []),
    "UNSW-NB15": (DATA_DIRECTORY / "unsw-nb15/UNSW_NB15_training-set.zip", "attack_cat", ["id", "label"]),
    "NSL-KDD": (DATA_DIRECTORY / "nsl-kdd/KDDTrain+_20Percent.txt", 41, [42]),
}
"""Each entry holds the path, and the label column and the other non-feature columns that the baseline is told."""
CLASSIFIER_NAMES = ["knn", "dt", "rf"]


def _measure_compare(output_directory, dataset_names, *options):
    """Return the `ResourceUsage` and the runs of a cross-validated `flowgain compare`."""
    options = *(f"--dataset={name}={DATASETS[name][0]}" for name in dataset_names), f"--folds={FOLD_COUNT}", *options
    usage = measure_command(*FLOWGAIN_COMMAND, "compare", *options, "--out", output_directory)
    return usage, pd.read_csv(output_directory / "runs.csv")


def _measure_baseline(output_directory, feature_counts):
    """Return the `ResourceUsage` and the runs of the baseline, given Flowgain's class targets and `feature_counts`."""
    datasets = {}
    for name, (path, label, drop) in DATASETS.items():
        plans = plan_sampling(api.interpret(api.read_flows([path])), SamplingConfig())
        targets = {plan.name: plan.target_count for plan in plans if plan.target_count}
        counts = None if feature_counts is None else feature_counts[name].to_dict()
        datasets[name] = {"path": str(path), "label": label, "drop": drop, "targets": targets, "feature_counts": counts}
    datasets_path, runs_path = output_directory / "baseline.json", output_directory / "baseline.csv"
    datasets_path.write_text(json.dumps(datasets))
    usage = measure_command(sys.executable, "-m", "benchmarks.experiment_baseline", datasets_path, runs_path)
    return usage, pd.read_csv(runs_path)


def _measure_grid(inputs, threshold):
    """Yield the time, the memory and the mean macro recalls of both sides, on the features that `threshold` selects."""
    output_directory = inputs.temp_directory / f"grid-{threshold}"
    grid_options = f"--vary=resampler={','.join(SAMPLER_CLASSES)}", f"--vary=classifier={','.join(CLASSIFIER_NAMES)}"
    usage, runs = _measure_compare(output_directory, DATASETS, *grid_options, f"--set=threshold={threshold}")
    feature_counts = runs.groupby(["dataset", "resampler"])["n_features"].mean().round().astype(int)
    baseline_usage, baseline_runs = _measure_baseline(output_directory, None if threshold == "all" else feature_counts)
    assert len(runs) == len(baseline_runs), f"Flowgain has {len(runs)} runs, and the baseline {len(baseline_runs)}."
    speedup = format_speedup(baseline_usage.seconds, usage.seconds)
    yield f"{len(runs)} runs at threshold {threshold}", baseline_usage, usage, f"{speedup} faster"
    baseline_recalls, recalls = (
        frame.groupby(["dataset", "classifier"], sort=False)["macro_recall"].mean() for frame in (baseline_runs, runs)
    )
    for (dataset, classifier), expected in baseline_recalls.items():
        recall = recalls[dataset, classifier]
        yield f"Macro recall, {dataset}, {classifier}", f"{expected:.4f}", f"{recall:.4f}", f"{recall - expected:+.4f}"


def benchmark_experiment(inputs):
    """Measure three datasets by three resamplers by three classifiers by five folds, at the default threshold."""
    yield "measurement", "baseline", "flowgain compare", "difference"
    yield from _measure_grid(inputs, api.Settings().threshold)


def benchmark_experiment_on_all_features(inputs):
    """Measure the grid of `benchmark_experiment` without feature selection."""
    yield "measurement", "baseline", "flowgain compare", "difference"
    yield from _measure_grid(inputs, "all")


def benchmark_experiment_memory(inputs):
    """Measure the peak memory of one comparison on the sample, with few runs and with ten times as many."""
    yield "runs", "flowgain compare"
    for seed_count in (1, 10):
        options = "--vary=resampler=none,smote", "--set=classifier=dt", f"--seeds={seed_count}"
        usage, runs = _measure_compare(inputs.temp_directory / f"seeds-{seed_count}", ["sample"], *options)
        yield len(runs), usage
