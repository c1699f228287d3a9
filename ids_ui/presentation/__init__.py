"""Build the text, tables and provenance labels that the dashboard, the report and the command line share."""

from ids_ui.presentation.provenance import NO_CAVEATS, Provenance
from ids_ui.presentation.published import format_count_agreement, format_igr_agreement, format_recall_agreement
from ids_ui.presentation.tables import (
    CLASS_PERCENT_COLUMNS,
    EXTERNAL_PERCENT_COLUMNS,
    build_candidate_table,
    build_class_metrics_table,
    build_incident_table,
    build_metrics_table,
    build_scenario_table,
    choose_column_decimals,
    convert_to_percent,
    format_table,
    list_ranking_percent_columns,
    list_scenario_metrics,
)
from ids_ui.presentation.text import (
    CANDIDATES_HELP,
    MACRO_RECALL_HELP,
    SCENARIOS_HELP,
    TRAFFIC_MATRIX_HELP,
    describe_exporter,
    format_all_features_comparison,
    format_detector_summary,
    format_evaluation_rows,
    format_local_traffic_summary,
)

__all__ = [
    "CANDIDATES_HELP", "CLASS_PERCENT_COLUMNS", "EXTERNAL_PERCENT_COLUMNS", "MACRO_RECALL_HELP", "NO_CAVEATS",
    "SCENARIOS_HELP", "TRAFFIC_MATRIX_HELP", "Provenance", "build_candidate_table", "build_class_metrics_table",
    "build_incident_table", "build_metrics_table", "build_scenario_table", "choose_column_decimals",
    "convert_to_percent", "describe_exporter", "format_all_features_comparison", "format_count_agreement",
    "format_detector_summary", "format_evaluation_rows", "format_igr_agreement", "format_local_traffic_summary",
    "format_recall_agreement", "format_table", "list_ranking_percent_columns", "list_scenario_metrics",
]  # fmt: skip
