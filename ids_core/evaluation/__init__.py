"""Fit classifiers on feature subsets, and evaluate them on the test set."""

from ids_core.evaluation.model import FeatureEncoder, FittedModel, fit_encoder, fit_model
from ids_core.evaluation.study import (
    Result,
    Study,
    build_summary_table,
    deduplicate_curve_points,
    find_best_result,
    find_knee,
    format_detector_title,
)
from ids_core.evaluation.trial import EvaluationRows, Predictions, Trial, compute_scores, estimate_trial_cost, run_trial

__all__ = [
    "EvaluationRows", "FeatureEncoder", "FittedModel", "Predictions", "Result", "Study", "Trial", "build_summary_table",
    "compute_scores", "deduplicate_curve_points", "estimate_trial_cost", "find_best_result", "find_knee", "fit_encoder",
    "fit_model", "format_detector_title", "run_trial",
]  # fmt: skip
