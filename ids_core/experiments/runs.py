"""Measure a scenario on one seed and fold, and compare such runs by macro recall."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ids_core.config import FeatureSelection, TrafficConfig
from ids_core.evaluation import Result, Trial, compute_scores
from ids_core.exceptions import InputError
from ids_core.experiments.differences import Runs, compute_difference
from ids_core.experiments.records import (
    FORECAST_DETECTION,
    FORECAST_FALSE_POSITIVES,
    ForecastRecord,
    RowPredictions,
    RunRecord,
)
from ids_core.metrics import CLASS_METRICS, Difference, Scores, compute_metrics
from ids_core.preprocessing import Split
from ids_core.recommendation import TEST_FOLD, ThresholdTuner, compute_forecast, validate_attack_weights
from ids_core.utils import compute_digest


@dataclass(frozen=True, eq=False)
class ScenarioRun:
    """A run holds the result of one scenario's detector on one split, with the record that an experiment keeps."""

    result: Result
    record: RunRecord
    baseline_scores: Scores | None
    """The baseline predicts every flow as benign. Its scores are None without a benign class."""
    split_table: pd.DataFrame

    @property
    def feature_count(self) -> int:
        """Return the number of features that the detector uses."""
        return self.result.feature_count

    @property
    def scores(self) -> Scores:
        """Return the detector's scores on the test rows."""
        return self.result.trial.scores


def build_scenario_run(
    split: Split, trial: Trial, selection: FeatureSelection, features: tuple[str, ...], traffic_config: TrafficConfig
) -> ScenarioRun:
    """Measure `trial` on the test rows of `split`, and forecast it for `traffic_config`."""
    result, test, is_scored = Result(selection, features, trial), split.test, trial.evaluation_rows.test_mask
    forecast, forecast_metrics = _record_forecast(split, result, traffic_config)
    real_row_indices = np.sort(split.dataset.row_indices[test.row_indices[is_scored & ~test.is_synthetic]])
    record = RunRecord(
        seed=split.config.seed,
        fold_number=split.fold.index + 1 if split.fold else 1,
        test_fraction=split.test_fraction,
        title=result.title,
        features=features,
        detector_fields=result.to_detector_dict(),
        metrics=compute_metrics(trial.scores) | forecast_metrics,
        class_metrics={
            name: dict(zip(trial.scores.classes, metric.compute(trial.scores).tolist(), strict=True))
            for name, metric in CLASS_METRICS.items()
        },
        fit_seconds=trial.fit_seconds,
        predict_seconds=trial.predict_seconds,
        train_row_count=len(split.train.y),
        test_row_count=int(is_scored.sum()),
        classes=split.dataset.classes,
        is_benign=tuple(split.dataset.is_benign.tolist()),
        test_predictions=RowPredictions.from_arrays(
            test.y[is_scored], trial.y_pred_test[is_scored], split.test_group_ids[is_scored]
        ),
        test_set_digest=compute_digest(real_row_indices, test.x[is_scored & test.is_synthetic].ravel()),
        has_random_test_rows=split.config.hold_out == "random",
        forecast=forecast,
        is_leaky=split.is_leaky,
        split_notes=split.notes,
        original_feature_count=len(features),
        tuned_settings={},
    )
    baseline_scores = None
    if split.benign_class_indices:
        y_pred = np.full(len(test.y), split.benign_class_indices[0])
        baseline_scores = compute_scores(split, y_pred, trial.evaluation_rows)
    return ScenarioRun(result, record, baseline_scores, split.table())


def _record_forecast(
    split: Split, result: Result, config: TrafficConfig
) -> tuple[ForecastRecord | None, dict[str, float]]:
    """Return the record and the metrics of the forecast. They are None and NaN if there is no forecast."""
    validate_attack_weights(split.dataset, config)
    forecast = None
    with suppress(InputError):  # The weights are valid, so the only possible cause is a lack of holdout rows.
        tuner = ThresholdTuner(split, config)
        forecast = compute_forecast(result, tuner)
    if not forecast or not forecast.false_positive_rate:
        return None, dict.fromkeys([FORECAST_DETECTION, FORECAST_FALSE_POSITIVES], np.nan)
    rows, traffic, trial = tuner.tuning_split, tuner.traffic, result.trial
    is_test = rows.fold_indices == TEST_FOLD
    is_alert = ~rows.is_benign[trial.predictions.predict_classes(trial.cutoff)[is_test]]
    record = ForecastRecord(
        alerts=RowPredictions.from_arrays(rows.y[is_test], is_alert.astype(int), rows.group_ids[is_test]),
        attack_weights=tuple(traffic.attack_weights.tolist()),
        benign_weights=tuple(traffic.benign_weights.tolist()),
        weights_setting=config.weights,
        daily_benign_count=traffic.benign_count,
        false_positive_rate=forecast.false_positive_rate.value,
    )
    daily_count = record.false_positive_rate * record.daily_benign_count
    return record, {FORECAST_DETECTION: forecast.detection_rate.value, FORECAST_FALSE_POSITIVES: daily_count}


def annotate_record(run: ScenarioRun, original_count: int | None, tuned: tuple[tuple[str, str], ...]) -> RunRecord:
    """Return the record of `run` with the `tuned` settings, and the `original_count` if the feature count was fixed."""
    count = run.feature_count if original_count is None else original_count
    return replace(run.record, original_feature_count=count, tuned_settings=dict(tuned))


def compare_macro_recall(runs: Runs, reference_runs: Runs) -> Difference:
    """Return the difference in macro recall, which every run has."""
    difference = compute_difference(runs, reference_runs, "macro_recall")
    assert difference
    return difference


def difference_over_seeds(outcomes: Mapping[str, ScenarioRun]) -> Difference:
    """Estimate the macro recall of detector A minus that of detector B, over several seeds.

    Parameters
    ----------
    outcomes : mapping of str to ScenarioRun
        The result of `compare` on `seed_variants`, in which runs of A and B alternate.

    Returns
    -------
    Difference
        The mean difference, with the half-width of its 95% confidence interval.
    """
    records = tuple(run.record for run in outcomes.values())
    return compare_macro_recall(records[::2], records[1::2])


def comparison_table(outcomes: Mapping[str, ScenarioRun], *, baseline: bool = False) -> pd.DataFrame:
    """Tabulate the scores of several variants on their test rows.

    Parameters
    ----------
    outcomes : mapping of str to ScenarioRun
        The result of `compare`. The first variant is the reference.
    baseline : bool, default=False
        Whether to append a row for a detector that predicts every flow as benign.

    Returns
    -------
    pandas.DataFrame
        A row for each variant, with its scores and its difference from the reference in macro recall.
    """

    def build_record(name: str, feature_count: int, scores: Scores, difference_text: str) -> dict[str, object]:
        low, high = scores.macro_recall_interval
        false_positive_rate = scores.false_positive_rate
        return {
            "variant": name,
            "features": feature_count,
            "accuracy": scores.accuracy,
            "macro recall": scores.macro_recall,
            "low": low,
            "high": high,
            "false alerts per million": None if false_positive_rate is None else round(1e6 * false_positive_rate, 0),
            "against the first": difference_text,
        }

    reference = next(iter(outcomes.values()))
    records: list[dict[str, object]] = []
    for name, run in outcomes.items():
        difference = compare_macro_recall((run.record,), (reference.record,))
        records.append(build_record(name, run.feature_count, run.scores, str(difference) if records else ""))
    if baseline and reference.baseline_scores:
        records.append(build_record("Always benign", 0, reference.baseline_scores, ""))
    return pd.DataFrame(records)
