"""Collect the results that the HTML report presents, including the comparison that a config specifies."""

from contextlib import suppress
from dataclasses import dataclass

from ids_core.datasets import Dataset
from ids_core.detection import Detector
from ids_core.diagnostics import ExternalValidation, FeatureDiagnostics, Finding
from ids_core.evaluation import Result, Study
from ids_core.exceptions import Note, NothingToCompareError
from ids_core.experiments import Comparison, ComparisonConfig, Scenarios, TrafficMatrix
from ids_core.io import Flows
from ids_core.preprocessing import Split
from ids_core.recommendation import Forecast, Recommendation
from ids_core.settings import Settings
from ids_core.workflow.analyses import (
    compute_findings,
    compute_recommendation,
    compute_study,
    forecast_detector,
    plan_candidate_trials,
    plan_screening_trials,
    plan_study,
    try_external_validation,
)
from ids_core.workflow.experiment import run_experiment
from ids_core.workflow.experiment_inputs import ExperimentInput
from ids_core.workflow.job_runners import JobRunner, run_jobs_in_order
from ids_core.workflow.presets import build_preset_scenarios
from ids_core.workflow.runner import Workflow
from ids_core.workflow.scenarios import append_current_settings, compute_traffic_matrix


@dataclass(frozen=True, eq=False)
class ReportData:
    """One report presents these results. `comparison` has no rows if there are no scenarios."""

    settings: Settings
    result: Result
    forecast: Forecast | None
    findings: list[Finding]
    feature_diagnostics: FeatureDiagnostics
    local_detector: Detector | None
    """The current detector is built only if there is local traffic to report on."""
    flows: Flows | None
    """The flows are None if the input is a dataset. The cached `dataset` may refer to equal flows of other files."""
    local_flows: Flows | None
    test_flows: Flows | None
    external_validation: ExternalValidation | None
    external_notes: list[Note]
    """These are the notes of the test on other files, or the reason why it failed."""
    dataset: Dataset
    holdout_split: Split
    recommendation: Recommendation
    study: Study
    comparison: Comparison
    comparison_config: ComparisonConfig
    omitted_scenario_names: list[str]
    """These saved scenarios are not among the rows that `comparison_config` selects."""
    traffic_matrix: TrafficMatrix | None

    @property
    def is_leaky(self) -> bool:
        """Return whether any score in the report comes from the paper's protocol."""
        return self.study.split.is_leaky or self.comparison.is_leaky


def select_scenarios(workflow: Workflow, saved_scenarios: Scenarios, config: ComparisonConfig) -> Scenarios:
    """Return the rows that `config` selects, in order, or raise `NothingToCompareError` if its preset has none."""
    if config.preset:
        return build_preset_scenarios(workflow, config.preset)
    scenarios = append_current_settings(saved_scenarios, workflow.settings)
    return {name: settings for name, settings in scenarios.items() if name not in config.excluded_names}


def compute_report_data(
    workflow: Workflow,
    saved_scenarios: Scenarios,
    config: ComparisonConfig | None = None,
    test_flows: Flows | None = None,
    job_runner: JobRunner = run_jobs_in_order,
) -> ReportData:
    """Compute everything that the report shows for the current detector, the comparison `config` and `test_flows`."""
    graph, settings, config = workflow.graph, workflow.settings, config or ComparisonConfig()
    # Submitting the expensive tasks in these two batches keeps every core busy.
    screening_tasks = [trial_task.task for trial_task in plan_screening_trials(workflow)]
    workflow.executor([*screening_tasks, graph.feature_diagnostics])
    workflow.run_trials([*plan_study(workflow), *plan_candidate_trials(workflow)])
    scenarios: Scenarios = {}
    if (
        saved_scenarios or config.preset or config.run_count > 1 or config.tuning
    ):  # Otherwise, the only row would repeat `result`.
        with suppress(NothingToCompareError):
            scenarios = select_scenarios(workflow, saved_scenarios, config)
    experiment = run_experiment([ExperimentInput("", workflow, scenarios)], config, job_runner=job_runner)
    comparison = experiment.comparisons[""]
    external_validation, external_notes = try_external_validation(workflow, test_flows)
    return ReportData(
        settings=settings,
        result=workflow.evaluate_detector(),
        forecast=forecast_detector(workflow),
        findings=compute_findings(workflow),
        feature_diagnostics=workflow.run_task(graph.feature_diagnostics),
        local_detector=workflow.run_task(workflow.plan_detector()) if graph.local_flows else None,
        flows=graph.source if isinstance(graph.source, Flows) else None,
        local_flows=graph.local_flows,
        test_flows=test_flows,
        external_validation=external_validation,
        external_notes=external_notes,
        dataset=workflow.run_task(graph.dataset),
        holdout_split=workflow.run_task(workflow.with_holdout_protocol().graph.split),
        recommendation=compute_recommendation(workflow),
        study=compute_study(workflow),
        comparison=comparison,
        comparison_config=config,
        omitted_scenario_names=[name for name, saved in saved_scenarios.items() if scenarios.get(name) != saved],
        traffic_matrix=compute_traffic_matrix(workflow, comparison.rows),
    )
