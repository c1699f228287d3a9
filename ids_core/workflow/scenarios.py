"""Run a workflow under several sets of settings, and analyze the results."""

from collections.abc import Iterable
from functools import partial

import pandas as pd

from ids_core.config import TrafficConfig
from ids_core.diagnostics import FamilyResult, build_family_table, group_attack_families
from ids_core.exceptions import InputError
from ids_core.experiments import (
    CURRENT_SCENARIO_NAME,
    ComparisonConfig,
    ScenarioResult,
    ScenarioRun,
    Scenarios,
    TrafficMatrix,
    TrafficMatrixCell,
    format_advantage_note,
    format_recommendation_text,
    get_effective_settings,
)
from ids_core.recommendation import Forecast, Recommendation, count_attacks, get_candidate_changes
from ids_core.settings import Settings
from ids_core.utils import make_unique_name
from ids_core.workflow.analyses import compute_recommendation, forecast_detector
from ids_core.workflow.experiment_inputs import ExperimentInput
from ids_core.workflow.jobs import Job, is_threshold_selection, map_isolated, plan_runs, run_isolated
from ids_core.workflow.runner import Workflow
from ids_core.workflow.tasks import Task


def run_scenarios(
    workflow: Workflow, scenarios: Scenarios, *, fix_feature_count: bool = True
) -> dict[str, ScenarioRun]:
    """Run each scenario once and keep its whole result, or raise `InputError` if any of them fails."""
    config = ComparisonConfig(fix_feature_count=fix_feature_count)
    failures: dict[str, str] = {}
    tasks = plan_runs(Job(ExperimentInput("", workflow, scenarios), config, tuple(scenarios)), failures)
    runs = run_isolated(workflow, {name: run_tasks.run for name, run_tasks in tasks.items()}, failures)
    for name, message in failures.items():
        raise InputError(f"{name}: {message}")
    return runs


def append_current_settings(scenarios: Scenarios, settings: Settings) -> Scenarios:
    """Return `scenarios` followed by `settings`, unless an equivalent scenario exists."""
    if any(get_effective_settings(scenario) == get_effective_settings(settings) for scenario in scenarios.values()):
        return dict(scenarios)
    return scenarios | {make_unique_name(CURRENT_SCENARIO_NAME, scenarios): settings}


def compute_traffic_matrix(workflow: Workflow, rows: Iterable[ScenarioResult]) -> TrafficMatrix | None:
    """Forecast each leak-free detector, and each traffic mix's recommendation, on every traffic mix.

    The result is None if all scenarios describe the same traffic.
    """
    rows = list(rows)
    row_by_traffic: dict[TrafficConfig, ScenarioResult] = {}
    for row in rows:
        row_by_traffic.setdefault(row.scenario.get_stage_config(TrafficConfig), row)
    if len(row_by_traffic) < 2:
        return None
    detectors = [(row.name, row.effective_settings) for row in rows if not row.first_run.is_leaky]
    workflows = {row.name: workflow.with_settings(row.scenario) for row in row_by_traffic.values()}
    failures: dict[str, str] = {}
    recommendations = map_isolated(compute_recommendation, workflows, failures)
    for name, recommendation in recommendations.items():
        if not recommendation.rejection_reason:
            changes = get_candidate_changes(recommendation.chosen.result)
            detectors.append((f"recommended for {name}", workflows[name].settings.but(**changes)))
    equal_detectors: dict[tuple[str, float | None], list[tuple[str, Workflow]]] = {}
    for name, settings in detectors:
        detector_workflow = workflow.with_settings(settings)
        key = detector_workflow.plan_current_fit().task.key, detector_workflow.evaluate_detector().trial.cutoff
        equal_detectors.setdefault(key, []).append((name, detector_workflow))
    traffic_by_name = {row.name: traffic for traffic, row in row_by_traffic.items()}
    cells = []
    for group in equal_detectors.values():
        _, detector_workflow = group[0]
        label = f"{detector_workflow.evaluate_detector().title} ({'; '.join(name for name, _ in group)})"
        forecasts = map_isolated(partial(forecast_detector, detector_workflow), traffic_by_name, {})
        for name in traffic_by_name:
            forecast, note = forecasts.get(name), ""
            if forecast and name in recommendations:
                note = _explain_advantage(detector_workflow, forecast, workflows[name], recommendations[name])
            cells.append(TrafficMatrixCell(label, name, forecast, note))
    texts = {name: f"No detector could be recommended. {message}" for name, message in failures.items()}
    texts |= {name: format_recommendation_text(recommendation) for name, recommendation in recommendations.items()}
    return TrafficMatrix(tuple(cells), {name: texts[name] for name in traffic_by_name})


def _explain_advantage(
    detector_workflow: Workflow, forecast: Forecast, mix_workflow: Workflow, recommendation: Recommendation
) -> str:
    """Return the note for `forecast` of the detector of `detector_workflow`, on the traffic of `mix_workflow`."""
    holdout, fit_key = mix_workflow.with_holdout_protocol(), detector_workflow.plan_current_fit().task.key

    def has_same_model(candidate: Forecast) -> bool:
        trial = candidate.result.trial
        return holdout.graph.plan_trial(trial.feature_indices, trial.classifier).key == fit_key

    return format_advantage_note(
        forecast,
        recommendation,
        has_same_split=detector_workflow.graph.split.key == holdout.graph.split.key,
        candidate=next(filter(has_same_model, recommendation.candidates), None),
    )


def evaluate_unseen_families(workflow: Workflow) -> tuple[pd.DataFrame, dict[str, str]]:
    """Rebuild the current detector without each attack family, from the ranking onwards, and test it on that family.

    Returns a table with a row for each family, and the error message of each family that failed.
    """
    holdout = workflow.with_holdout_protocol()
    settings = holdout.settings
    classes_by_family = group_attack_families(holdout.run_task(holdout.graph.split))
    if is_threshold_selection(settings):  # Without a family, the threshold might select no feature.
        settings = settings.but(size=len(workflow.plan_current_trial().features))
    workflows = {}
    for family, class_names in classes_by_family.items():
        targets = dict(settings.targets) | dict.fromkeys(class_names, 0)
        weights = _exclude_weights(workflow, class_names)
        workflows[family] = workflow.with_settings(settings.but(targets=targets, weights=weights))

    def plan_test(family: str) -> Task[FamilyResult]:
        choice = workflows[family].resolve_choice()
        return workflows[family].graph.plan_family_test(choice, tuple(classes_by_family[family]))

    failures: dict[str, str] = {}
    run_isolated(workflow, {family: workflows[family].graph.ranking for family in workflows}, failures)
    if settings.cutoff == "aim":
        trial_tasks = map_isolated(Workflow.plan_current_trial, workflows, failures)
        run_isolated(workflow, {family: trial_task.task for family, trial_task in trial_tasks.items()}, failures)
    tests = map_isolated(plan_test, {family: family for family in workflows}, failures)
    return build_family_table(run_isolated(workflow, tests, failures)), failures


def _exclude_weights(workflow: Workflow, class_names: list[str]) -> dict[str, float]:
    """Return attack weights without `class_names`, so that the cutoff is not tuned on those classes either."""
    dataset_weights = count_attacks(workflow.run_task(workflow.graph.dataset))
    for weights in (dict(workflow.settings.weights), dataset_weights):
        if remaining := {name: weight for name, weight in weights.items() if weight and name not in class_names}:
            return remaining
    return {}
