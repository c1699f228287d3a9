"""Build a detector, apply it to new flows and aggregate its alerts into incidents."""

from typing import TYPE_CHECKING

from ids_core.detection.batch import VERDICT_COLUMNS, ScoringSummary, align_table, classify_files, read_file_columns
from ids_core.detection.detector import (
    Choice,
    Detector,
    FlowPredictions,
    HoldoutCounts,
    Proportion,
    StoredDetector,
    align_flows,
)
from ids_core.detection.explanation import build_domain_shift_notes, build_drift_notes
from ids_core.detection.incidents import IncidentReport, aggregate_incidents, build_incident_report
from ids_core.detection.joined_input import JoinedBatch, join_tables
from ids_core.detection.novelty import (
    BenignProfile,
    NoveltyDetector,
    NoveltyTransformer,
    TrainingRange,
    compute_p_values,
    predict_attack_probability,
)
from ids_core.detection.training import ATTACK_MODEL_CONFIG, calibrate_detector, fit_detector, sample_benign_holdout

if TYPE_CHECKING:
    from ids_core.detection.estimator import FlowClassifier

__all__ = [
    "ATTACK_MODEL_CONFIG", "VERDICT_COLUMNS", "BenignProfile", "Choice", "Detector", "FlowClassifier",
    "FlowPredictions", "HoldoutCounts", "IncidentReport", "JoinedBatch", "NoveltyDetector", "NoveltyTransformer",
    "Proportion", "ScoringSummary", "StoredDetector", "TrainingRange", "aggregate_incidents", "align_flows",
    "align_table", "build_domain_shift_notes", "build_drift_notes", "build_incident_report", "calibrate_detector",
    "classify_files", "compute_p_values", "fit_detector", "join_tables", "predict_attack_probability",
    "read_file_columns", "sample_benign_holdout",
]  # fmt: skip


def __getattr__(name: str) -> object:
    """Import the names that need scikit-learn on first use, because it is slow to load."""
    if name == "FlowClassifier":
        from ids_core.detection.estimator import FlowClassifier

        return FlowClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
