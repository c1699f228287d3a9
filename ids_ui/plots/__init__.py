"""Build each Plotly chart from the table that it shows, without Streamlit."""

from ids_ui.plots.base import BLUE, GRAY, GREEN, ORANGE, PINK, Chart, compute_chart_height
from ids_ui.plots.comparison import plot_class_differences, plot_scenario_metrics, plot_temporal_validation
from ids_ui.plots.data import plot_class_sizes, plot_feature_distribution, plot_resampled_classes
from ids_ui.plots.evaluation import (
    HEATMAP_METRICS,
    MAX_LABELED_CLASS_COUNT,
    METRIC_BY_MEASURE,
    plot_class_recall,
    plot_confusion_matrix,
    plot_metric_curve,
    plot_recall_heatmap,
    plot_subset_heatmap,
    plot_trial_times,
)
from ids_ui.plots.features import (
    MARGINAL_GAIN_COLUMN,
    TOP_FEATURE_COUNT,
    build_feature_table,
    plot_feature_ranking,
    plot_marginal_gains,
)
from ids_ui.plots.incidents import plot_incident_timeline
from ids_ui.plots.lessons import (
    plot_base_rate_curve,
    plot_grouped_bars,
    plot_labeled_bars,
    plot_published_class_sizes,
    plot_published_igr,
    plot_published_recall,
    plot_reproduction_parity,
    plot_smote_comparison,
)
from ids_ui.plots.ranks import plot_critical_difference
from ids_ui.plots.recommendation import THRESHOLD_CURVE_AXES, plot_missed_attacks, plot_threshold_curve

__all__ = [
    "BLUE", "GRAY", "GREEN", "HEATMAP_METRICS", "MARGINAL_GAIN_COLUMN", "MAX_LABELED_CLASS_COUNT", "METRIC_BY_MEASURE",
    "ORANGE", "PINK", "THRESHOLD_CURVE_AXES", "TOP_FEATURE_COUNT", "Chart", "build_feature_table",
    "compute_chart_height", "plot_base_rate_curve", "plot_class_differences", "plot_class_recall", "plot_class_sizes",
    "plot_confusion_matrix", "plot_critical_difference", "plot_feature_distribution", "plot_feature_ranking",
    "plot_grouped_bars", "plot_incident_timeline", "plot_labeled_bars", "plot_marginal_gains", "plot_metric_curve",
    "plot_missed_attacks", "plot_published_class_sizes", "plot_published_igr", "plot_published_recall",
    "plot_recall_heatmap", "plot_reproduction_parity", "plot_resampled_classes", "plot_scenario_metrics",
    "plot_smote_comparison", "plot_subset_heatmap", "plot_temporal_validation", "plot_threshold_curve",
    "plot_trial_times",
]  # fmt: skip
