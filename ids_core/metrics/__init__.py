"""Compute classification scores, confidence intervals and paired differences."""

from ids_core.metrics.classification import Scores, align_benign_predictions
from ids_core.metrics.curves import compute_attack_log_odds, compute_curve_areas
from ids_core.metrics.intervals import compute_effective_counts, compute_mover_interval, compute_wilson_interval
from ids_core.metrics.ranks import RankComparison, compare_ranks
from ids_core.metrics.registry import CLASS_METRICS, METRICS, ClassMetricSpec, MetricSpec, compute_metrics
from ids_core.metrics.samples import MetricSample
from ids_core.metrics.significance import Difference, adjust_differences, compute_paired_difference, format_p_value

__all__ = [
    "CLASS_METRICS", "METRICS", "ClassMetricSpec", "Difference", "MetricSample", "MetricSpec", "RankComparison",
    "Scores", "adjust_differences", "align_benign_predictions", "compare_ranks", "compute_attack_log_odds",
    "compute_curve_areas", "compute_effective_counts", "compute_metrics", "compute_mover_interval",
    "compute_paired_difference", "compute_wilson_interval", "format_p_value",
]  # fmt: skip
