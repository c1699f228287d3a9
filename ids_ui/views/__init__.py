"""The pages are composed of the views in this package."""

from ids_ui.views.balance import render_oversampling_report, render_sampling_plan_editor, render_split_downloads
from ids_ui.views.checks import DIAGNOSTIC_VIEWS
from ids_ui.views.compare import (
    render_comparison_charts,
    render_scenario_cards,
    render_traffic_matrix,
)
from ids_ui.views.compare_controls import render_run_controls, render_scenario_controls, render_scenario_selection
from ids_ui.views.compare_datasets import render_dataset_panel
from ids_ui.views.compare_results import (
    render_experiment_downloads,
    render_experiment_progress,
    render_experiment_tables,
)
from ids_ui.views.data import DATA_TABS, render_dataset_summary
from ids_ui.views.explore import (
    EXPLORE_INTRODUCTION,
    create_trial_click_handler,
    render_classifier_cards,
    render_explore_progress,
    render_knee_caption,
    render_selected_features,
    submit_explore_trials,
)
from ids_ui.views.explore_metrics import (
    format_metric_caption,
    render_confusion_matrix,
    render_confusion_unit_selector,
    render_curve_selector,
    render_heatmap_selector,
)
from ids_ui.views.feature_controls import (
    CLASSIFIER_TITLES,
    get_visible_classifiers,
    render_classifier_controls,
    render_feature_controls,
)
from ids_ui.views.features import render_feature_ranking, render_feature_subsets, render_subset_controls
from ids_ui.views.incident_allowlist import render_allowlist_controls, render_allowlist_rules
from ids_ui.views.incident_inputs import (
    render_baseline_controls,
    render_clock_selector,
    render_log_uploader,
    render_simulated_examples,
)
from ids_ui.views.local_traffic import render_local_traffic_panel, render_local_traffic_summary
from ids_ui.views.mix import (
    render_attack_weight_editor,
    render_candidate_screening,
    render_candidate_table,
    render_current_forecast,
    render_cutoff_controls,
    render_recommendation,
    render_threshold_curve,
    render_traffic_controls,
)
from ids_ui.views.score import render_scoring_results
from ids_ui.views.upload import render_label_prompt, render_upload_controls

__all__ = [
    "CLASSIFIER_TITLES", "DATA_TABS", "DIAGNOSTIC_VIEWS", "EXPLORE_INTRODUCTION", "create_trial_click_handler",
    "format_metric_caption", "get_visible_classifiers", "render_allowlist_controls", "render_allowlist_rules",
    "render_attack_weight_editor", "render_baseline_controls", "render_candidate_screening", "render_candidate_table",
    "render_classifier_cards", "render_classifier_controls", "render_clock_selector", "render_comparison_charts",
    "render_confusion_matrix", "render_confusion_unit_selector", "render_current_forecast", "render_curve_selector",
    "render_cutoff_controls", "render_dataset_panel", "render_dataset_summary", "render_experiment_downloads",
    "render_experiment_progress", "render_experiment_tables", "render_explore_progress", "render_feature_controls",
    "render_feature_ranking", "render_feature_subsets", "render_heatmap_selector", "render_knee_caption",
    "render_label_prompt", "render_local_traffic_panel", "render_local_traffic_summary", "render_log_uploader",
    "render_oversampling_report", "render_recommendation", "render_run_controls", "render_sampling_plan_editor",
    "render_scenario_cards", "render_scenario_controls", "render_scenario_selection", "render_scoring_results",
    "render_selected_features", "render_simulated_examples", "render_split_downloads", "render_subset_controls",
    "render_threshold_curve", "render_traffic_controls", "render_traffic_matrix", "render_upload_controls",
    "submit_explore_trials",
]  # fmt: skip
