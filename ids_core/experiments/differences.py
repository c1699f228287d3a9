"""Estimate the difference in a metric between the runs of two scenarios."""

from functools import lru_cache
from itertools import repeat

import numpy as np
import pandas as pd

from ids_core.experiments.records import FORECAST_DETECTION, FORECAST_FALSE_POSITIVES, ForecastRecord, RunRecord
from ids_core.metrics import METRICS, Difference, MetricSample, compute_paired_difference
from ids_core.utils import FloatArray

Runs = tuple[RunRecord, ...]


@lru_cache(maxsize=1024)  # A page repeats every test whenever it runs, and Holm's correction needs those of all rows.
def compute_difference(runs: Runs, reference_runs: Runs, metric: str) -> Difference | None:
    """Return the mean of `metric` in `runs` minus that in `reference_runs`, or None if they cannot be compared.

    The difference in false positives is a rate, so that the volume of traffic does not affect it.
    """
    pairs = list(zip(runs, reference_runs, strict=True))
    if any(np.isnan(run.metrics[metric]) for run in (*runs, *reference_runs)):
        return None
    if metric == FORECAST_DETECTION:
        weights = [_compute_common_weights(*pair) for pair in pairs]
        if any(class_weights is None for class_weights in weights):
            return None
        samples, reference_samples = (map(_sample_detection, side, weights) for side in (runs, reference_runs))
    elif _is_untestable(metric, *pairs[0]):
        value = np.mean([run.metrics[metric] - reference.metrics[metric] for run, reference in pairs])
        return Difference(float(value), np.nan, np.nan, np.nan)
    else:
        samples, reference_samples = (map(_sample_metric, side, repeat(metric)) for side in (runs, reference_runs))
    test_fraction = max(runs[0].test_fraction, reference_runs[0].test_fraction)
    return compute_paired_difference(samples, reference_samples, test_fraction, fold_count=runs[-1].fold_number)


def _is_untestable(metric: str, *runs: RunRecord) -> bool:
    """Return whether `metric` can be tested only by its variance over runs, whose test rows hardly vary."""
    is_count_based = metric not in METRICS or METRICS[metric].is_count_based
    return not is_count_based and not all(run.has_random_test_rows for run in runs)


def _sample_metric(run: RunRecord, metric: str) -> MetricSample:
    if metric == FORECAST_FALSE_POSITIVES:
        assert run.forecast
        return _sample_alert_rate(run.forecast, np.array(run.forecast.benign_weights))
    if not METRICS[metric].is_count_based:
        return MetricSample.from_value(run.metrics[metric])
    return MetricSample.from_predictions(METRICS[metric], *run.test_predictions.to_arrays(), np.array(run.is_benign))


def _sample_detection(run: RunRecord, weights: pd.Series) -> MetricSample:
    assert run.forecast
    if weights.empty:
        return _sample_alert_rate(run.forecast, np.array(run.forecast.attack_weights))
    return _sample_alert_rate(run.forecast, weights.reindex(run.classes, fill_value=0).to_numpy())


def _sample_alert_rate(forecast: ForecastRecord, class_weights: FloatArray) -> MetricSample:
    y_true, is_alert, group_ids = forecast.alerts.to_arrays()
    return MetricSample.from_indicators(y_true, group_ids, is_alert.astype(bool), class_weights)


def _compute_common_weights(run: RunRecord, reference: RunRecord) -> pd.Series | None:
    """Return the attack weights of `reference` on the classes that `run` has tested, or None if they are all zero.

    The result is empty if both runs have the same setting, so that each keeps its own weights.
    """
    assert run.forecast
    assert reference.forecast
    if run.forecast.weights_setting == reference.forecast.weights_setting:
        return pd.Series(dtype=float)
    tested_classes = [run.classes[class_index] for class_index in np.unique(run.forecast.alerts.to_arrays()[0])]
    weights = pd.Series(reference.forecast.attack_weights, reference.classes).filter(tested_classes)
    return weights / weights.sum() if weights.any() else None
