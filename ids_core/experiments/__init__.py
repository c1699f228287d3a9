"""Define scenarios and compare their results."""

from ids_core.experiments.comparison import Comparison, ScenarioResult, get_metric_labels
from ids_core.experiments.comparison_config import (
    CURRENT_SCENARIO_NAME,
    PRESET_NAMES,
    SEED_COUNT_TYPE,
    ComparisonConfig,
)
from ids_core.experiments.experiment import Experiment, ExperimentDesign
from ids_core.experiments.messages import build_design_notes, format_design
from ids_core.experiments.records import FORECAST_DETECTION, FORECAST_FALSE_POSITIVES, RunRecord
from ids_core.experiments.runs import (
    ScenarioRun,
    annotate_record,
    build_scenario_run,
    compare_macro_recall,
    comparison_table,
    difference_over_seeds,
)
from ids_core.experiments.scenarios import (
    Scenarios,
    expand_parameter_grid,
    find_differing_settings,
    find_varied_settings,
    get_effective_settings,
    grid_variants,
    later_variants,
    merge_scenarios,
    protocol_variants,
    resampling_variants,
    seed_variants,
    suggest_scenario_name,
    validate_scenario_name,
    validate_tuning,
    without_variants,
)
from ids_core.experiments.summary import SummaryTable, build_summary_tables, format_latex_summary
from ids_core.experiments.traffic_matrix import (
    TrafficMatrix,
    TrafficMatrixCell,
    format_advantage_note,
    format_recommendation_text,
)
from ids_core.experiments.tuning_grid import HYPERPARAMETER_NAMES, TUNABLE_SETTING_NAMES, TuningGrid, build_tuning_grid

__all__ = [
    "CURRENT_SCENARIO_NAME",
    "FORECAST_DETECTION",
    "FORECAST_FALSE_POSITIVES",
    "HYPERPARAMETER_NAMES",
    "PRESET_NAMES",
    "SEED_COUNT_TYPE",
    "TUNABLE_SETTING_NAMES",
    "Comparison",
    "ComparisonConfig",
    "Experiment",
    "ExperimentDesign",
    "RunRecord",
    "ScenarioResult",
    "ScenarioRun",
    "Scenarios",
    "SummaryTable",
    "TrafficMatrix",
    "TrafficMatrixCell",
    "TuningGrid",
    "annotate_record",
    "build_design_notes",
    "build_scenario_run",
    "build_summary_tables",
    "build_tuning_grid",
    "compare_macro_recall",
    "comparison_table",
    "difference_over_seeds",
    "expand_parameter_grid",
    "find_differing_settings",
    "find_varied_settings",
    "format_advantage_note",
    "format_design",
    "format_latex_summary",
    "format_recommendation_text",
    "get_effective_settings",
    "get_metric_labels",
    "grid_variants",
    "later_variants",
    "merge_scenarios",
    "protocol_variants",
    "resampling_variants",
    "seed_variants",
    "suggest_scenario_name",
    "validate_scenario_name",
    "validate_tuning",
    "without_variants",
]  # fmt: skip
