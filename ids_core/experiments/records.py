"""Define the small, serializable record that an experiment keeps of each run."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ids_core.exceptions import Note
from ids_core.utils import IntArray

FORECAST_DETECTION = "detection"
FORECAST_FALSE_POSITIVES = "false_alerts_per_day"
"""These two keys of `RunRecord.metrics` are forecasts for the scenario's traffic. The others are those of `METRICS`."""


@dataclass(frozen=True)
class RowPredictions:
    """The true class, prediction and duplicate group of each row are compressed to under two bytes per row."""

    compressed: bytes

    @staticmethod
    def from_arrays(y_true: IntArray, y_pred: IntArray, group_ids: IntArray) -> "RowPredictions":
        """Compress the arrays. The rows are sorted, so that they form runs of equal classes and increasing groups."""
        order = np.lexsort((group_ids, y_pred, y_true))
        columns = np.array([y_true[order], y_pred[order], np.diff(group_ids[order], prepend=0)], "<i4")
        return RowPredictions(zlib.compress(columns.tobytes()))

    def to_arrays(self) -> tuple[IntArray, IntArray, IntArray]:
        """Return the true class, the prediction and the group of each row, in sorted order."""
        y_true, y_pred, group_steps = np.frombuffer(zlib.decompress(self.compressed), "<i4").reshape(3, -1)
        return y_true, y_pred, np.cumsum(group_steps)


@dataclass(frozen=True)
class ForecastRecord:
    """A forecast record holds the alerts on the rows that did not tune the cutoff, and the weight of each class."""

    alerts: RowPredictions
    """A prediction is 1 for an alert and otherwise 0."""
    attack_weights: tuple[float, ...]
    benign_weights: tuple[float, ...]
    weights_setting: tuple[tuple[str, float], ...]
    daily_benign_count: float
    false_positive_rate: float


@dataclass(frozen=True, eq=False)
class RunRecord:
    """A record holds the measurements of one scenario on one seed and fold, without its split or its model."""

    seed: int
    fold_number: int
    """Folds are numbered from 1. A plain holdout is fold 1."""
    test_fraction: float
    title: str
    features: tuple[str, ...]
    detector_fields: dict[str, Any]
    """This is the result of `Result.to_detector_dict`."""
    metrics: dict[str, float]
    class_metrics: dict[str, dict[str, float]]
    """Each key of `CLASS_METRICS` maps to the metric's value by class name."""
    fit_seconds: float
    predict_seconds: float
    train_row_count: int
    test_row_count: int
    classes: tuple[str, ...]
    is_benign: tuple[bool, ...]
    test_predictions: RowPredictions
    test_set_digest: str
    """The digest identifies the test rows, so it is equal for runs that were tested on the same rows."""
    has_random_test_rows: bool
    forecast: ForecastRecord | None
    """The forecast is None if too few attack flows or no benign flows were held out."""
    is_leaky: bool
    split_notes: tuple[Note, ...]
    original_feature_count: int
    """The scenario itself selects this number of features. It differs from `feature_count` if the count was fixed."""
    tuned_settings: dict[str, str]
    """Each tuned setting that the detector reads maps to the text of its chosen value."""

    @property
    def feature_count(self) -> int:
        """Return the number of features that the detector uses."""
        return len(self.features)
