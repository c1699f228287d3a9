"""Connect the stages in a task graph and run analyses on it."""

from ids_core.workflow.analyses import (
    compute_candidate_study,
    compute_external_validation,
    compute_findings,
    compute_recommendation,
    compute_stability,
    compute_study,
    forecast_detector,
    plan_candidate_trials,
    plan_screening_trials,
    select_best_result,
    try_external_validation,
)
from ids_core.workflow.experiment import RunProgressCallback, run_comparison, run_experiment
from ids_core.workflow.experiment_inputs import ExperimentInput, adapt_scenarios, build_inputs
from ids_core.workflow.graph import TaskGraph, TrialTask, train_detector, validate_choice
from ids_core.workflow.job_runner_factory import create_job_runner
from ids_core.workflow.job_runners import Outcome, OutcomeCallback, run_jobs_in_order
from ids_core.workflow.jobs import Job
from ids_core.workflow.presets import SCENARIO_PRESETS, build_preset_scenarios
from ids_core.workflow.reconcile import (
    carry_over_settings,
    drop_ignored_names,
    reconcile_settings,
    validate_names,
)
from ids_core.workflow.report_data import (
    ReportData,
    compute_report_data,
    select_scenarios,
)
from ids_core.workflow.retraining import Retraining
from ids_core.workflow.runner import Workflow
from ids_core.workflow.scenarios import (
    append_current_settings,
    compute_traffic_matrix,
    evaluate_unseen_families,
    run_scenarios,
)
from ids_core.workflow.stored_detector import attach_detector, load_detector
from ids_core.workflow.tasks import PROGRESS, Executor, LocalExecutor, Task, TaskInput
from ids_core.workflow.tuning import plan_tuning, plan_tuning_rankings, tune_settings

__all__ = [
    "PROGRESS", "SCENARIO_PRESETS", "Executor", "ExperimentInput", "Job", "LocalExecutor", "Outcome", "OutcomeCallback",
    "ReportData", "Retraining", "RunProgressCallback", "Task", "TaskGraph", "TaskInput", "TrialTask", "Workflow",
    "adapt_scenarios", "append_current_settings", "attach_detector", "build_inputs", "build_preset_scenarios",
    "carry_over_settings", "compute_candidate_study", "compute_external_validation", "compute_findings",
    "compute_recommendation", "compute_report_data", "compute_stability", "compute_study", "compute_traffic_matrix",
    "create_job_runner", "drop_ignored_names", "evaluate_unseen_families", "forecast_detector", "load_detector",
    "plan_candidate_trials", "plan_screening_trials", "plan_tuning", "plan_tuning_rankings", "reconcile_settings",
    "run_comparison", "run_experiment", "run_jobs_in_order", "run_scenarios", "select_best_result", "select_scenarios",
    "train_detector", "try_external_validation", "tune_settings", "validate_choice", "validate_names",
]  # fmt: skip
