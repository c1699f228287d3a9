"""Compute a workflow's analyses under one set of settings: the study, diagnostics and the recommendation."""

from collections.abc import Sequence

from ids_core.config import FeatureSelection, TrafficConfig
from ids_core.diagnostics import ExternalValidation, Finding, findings
from ids_core.evaluation import Result, Study
from ids_core.exceptions import InputError, Note
from ids_core.feature_selection import RANKERS, SelectionStability, compute_selection_stability
from ids_core.io import Flows
from ids_core.recommendation import (
    Forecast,
    Recommendation,
    ThresholdTuner,
    compute_forecast,
    recommend_detector,
    select_best_subset,
    validate_attack_weights,
)
from ids_core.settings import COMPACT_RANKERS
from ids_core.workflow.graph import TrialTask
from ids_core.workflow.runner import Workflow
from ids_core.workflow.tasks import TaskInput

EXTRA_CLASSIFIERS = ("et", "gbt")
"""These classifiers are candidates for a recommendation even if `classifiers` does not list them."""


def plan_study(workflow: Workflow) -> list[TrialTask]:
    """Return a trial for every classifier on every usable feature subset of the settings."""
    return workflow.plan_trials(
        workflow.require_usable(workflow.settings.feature_selections), workflow.settings.classifiers
    )


def compute_study(workflow: Workflow, trial_tasks: Sequence[TrialTask] = ()) -> Study:
    """Run `trial_tasks`, or by default the trials of `plan_study`."""
    results = tuple(workflow.run_trials(trial_tasks or plan_study(workflow)))
    split, ranking = workflow.run_task(workflow.graph.split), workflow.run_task(workflow.graph.ranking)
    return Study(split, ranking, workflow.settings.feature_selections, results)


def select_best_result(workflow: Workflow, results: Sequence[Result]) -> Result:
    """Return the result whose trial has the best macro recall on a holdout of the training rows.

    The test rows take no part in the selection, so the selected result's test scores are not biased by it.
    """
    if len(results) == 1:
        return results[0]
    trials = (result.trial for result in results)
    tasks = [workflow.graph.plan_validation_trial(trial.feature_indices, trial.classifier) for trial in trials]
    recalls = dict(zip(results, (scores.macro_recall for scores in workflow.executor(tasks)), strict=True))
    return max(results, key=lambda result: (recalls[result], -result.feature_count))


def compute_stability(workflow: Workflow, seed_count: int = 5) -> SelectionStability:
    """Measure how often the ranker selects the same features over `seed_count` seeds."""
    settings = workflow.settings
    tasks = [workflow.with_settings(settings.with_seed_offset(offset)).graph.ranking for offset in range(seed_count)]
    return compute_selection_stability(workflow.executor(tasks), settings.get_stage_config(FeatureSelection))


def compute_findings(workflow: Workflow) -> list[Finding]:
    """Return the diagnostic findings about the current detector, the most severe first."""
    graph, trial = workflow.graph, workflow.evaluate_detector().trial
    split, ranking = workflow.run_task(graph.split), workflow.run_task(graph.ranking)
    return findings(split, ranking, workflow.run_task(graph.feature_diagnostics), trial)


def compute_external_validation(workflow: Workflow, flows: Flows) -> ExternalValidation:
    """Test the current detector on other labeled `flows`."""
    scores = TaskInput(workflow.evaluate_detector().trial.scores, workflow.plan_current_trial().task.key)
    return workflow.run_task(workflow.graph.plan_external_validation(workflow.resolve_choice(), scores, flows))


def try_external_validation(workflow: Workflow, flows: Flows | None) -> tuple[ExternalValidation | None, list[Note]]:
    """Test the current detector on stored `flows`, if any. They may not suit it, so a failure is returned as a note."""
    try:
        validation = compute_external_validation(workflow, flows) if flows else None
    except InputError as error:
        return None, [Note("failed-test", f"The detector could not be tested on the other files. {error}")]
    return validation, list(validation.notes if validation else ())


def forecast_detector(workflow: Workflow, traffic: TrafficConfig | None = None) -> Forecast | None:
    """Forecast the current detector on `traffic`, by default that of the settings.

    The result is None under the paper's protocol, which leaves no leak-free rows to measure on.
    """
    split = workflow.run_task(workflow.graph.split)
    if split.is_leaky:
        return None
    return compute_forecast(
        workflow.evaluate_detector(),
        ThresholdTuner(split, traffic or workflow.settings.get_stage_config(TrafficConfig)),
    )


def plan_screening_trials(workflow: Workflow) -> list[TrialTask]:
    """Return the first stage of the candidate search: one fast classifier on every feature subset."""
    settings, holdout = workflow.settings, workflow.with_holdout_protocol()
    max_features = settings.most_features
    validate_attack_weights(
        workflow.run_task(workflow.graph.dataset), settings.get_stage_config(TrafficConfig)
    )  # An error must precede the training.
    split = holdout.run_task(holdout.graph.split)
    has_benign_and_attacks = len(set(split.dataset.is_benign[split.trained_class_indices])) > 1
    settings = settings.but(ranker=settings.effective_candidate_ranker)
    selections = list(settings.feature_selections)
    if max_features:
        for ranker in dict.fromkeys([settings.ranker, *COMPACT_RANKERS]):
            if has_benign_and_attacks or not RANKERS[ranker].is_benign_required:
                selections.append(FeatureSelection(ranker=ranker, size=max_features))
    trial_tasks = holdout.plan_trials(holdout.require_usable(selections), ["two" if has_benign_and_attacks else "dt"])
    return [trial_task for trial_task in trial_tasks if not max_features or len(trial_task.features) <= max_features]


def plan_candidate_trials(workflow: Workflow) -> list[TrialTask]:
    """Return the screening trials, followed by every other classifier on the best feature subset."""
    screening_trials, holdout = plan_screening_trials(workflow), workflow.with_holdout_protocol()
    best_result = select_best_subset(holdout.run_task(holdout.graph.split), holdout.run_trials(screening_trials))
    classifiers = dict.fromkeys([*workflow.settings.classifiers, *EXTRA_CLASSIFIERS])
    remaining = [classifier for classifier in classifiers if classifier != best_result.trial.classifier]
    return screening_trials + holdout.plan_trials([best_result.selection], remaining)


def compute_candidate_study(workflow: Workflow) -> Study:
    """Run the candidate trials, which always use the holdout protocol."""
    return compute_study(workflow.with_holdout_protocol(), plan_candidate_trials(workflow))


def compute_recommendation(workflow: Workflow, results: Sequence[Result] = ()) -> Recommendation:
    """Recommend one of all the candidates, or provisionally one of `results`."""
    results = results or workflow.run_trials(plan_candidate_trials(workflow))
    split = workflow.run_task(workflow.with_holdout_protocol().graph.split)
    return recommend_detector(split, results, workflow.settings.get_stage_config(TrafficConfig))
