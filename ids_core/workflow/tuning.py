"""Choose the values of settings on a validation split of the training rows. The test rows take no part."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from ids_core.config import IGR_RANKER
from ids_core.estimators import EstimatorConfig
from ids_core.exceptions import InputError, ResourceError
from ids_core.experiments import HYPERPARAMETER_NAMES, TuningGrid
from ids_core.feature_selection import Ranking, drop_constant_features
from ids_core.metrics import METRICS, MetricSpec, Scores
from ids_core.settings import Settings
from ids_core.workflow.runner import Workflow
from ids_core.workflow.tasks import Task


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A candidate holds one combination of the grid's values, and the task that scores it."""

    values: dict[str, Any]
    feature_count: int
    task: Task[Scores]


def plan_tuning_rankings(workflow: Workflow, grid: TuningGrid) -> list[Task[Ranking]]:
    """Return the rankings that `plan_tuning` computes, so that those of several scenarios can run together."""
    return list(map(workflow.graph.plan_validation_ranking, _list_rankers(workflow.settings, grid)))


def plan_tuning(workflow: Workflow, grid: TuningGrid, metric: str) -> list[Task[Scores]]:
    """Return the distinct tasks whose results `tune_settings` reads."""
    _get_metric(metric)
    return list({candidate.task.key: candidate.task for candidate in _plan_candidates(workflow, grid)[0]}.values())


def tune_settings(workflow: Workflow, grid: TuningGrid, metric: str) -> dict[str, Any]:
    """Return the values of `grid` with the best validation `metric`, without settings that the detector ignores.

    A tie goes to the candidate with fewer features, and then to the first in the grid. A candidate that cannot be
    scored is skipped, and `InputError` is raised if none remains.
    """
    spec, combinations = _get_metric(metric), _list_combinations(workflow.settings, grid)
    if len(combinations) == 1:
        return combinations[0]
    candidates, errors = _plan_candidates(workflow, grid)
    with suppress(InputError):  # The loop reads the cache, and attributes each error to its candidate.
        workflow.executor([candidate.task for candidate in candidates])
    losses = {}
    for candidate in candidates:
        try:
            value = spec.compute(workflow.run_task(candidate.task))
        except ResourceError:  # Skipping the candidate would make the choice depend on the machine's load.
            raise
        except InputError as error:
            errors.append(str(error))
            continue
        if math.isnan(value):
            errors.append(f"Metric {metric!r} is undefined on those rows, since they lack benign flows or attacks.")
        else:
            losses[candidate] = -value if spec.is_higher_better else value
    if not losses:
        raise InputError(f"Tuning could not score any candidate on a split of the training rows. {errors[-1]}")
    return min(losses, key=lambda candidate: (losses[candidate], candidate.feature_count)).values


def _get_metric(metric: str) -> MetricSpec:
    if metric not in METRICS:
        raise InputError(f"Parameter 'metric' must be one of {', '.join(METRICS)}, not {metric!r}.")
    return METRICS[metric]


def _list_combinations(settings: Settings, grid: TuningGrid) -> list[dict[str, Any]]:
    """Return the distinct combinations of `grid` in order, each without the settings that its detector ignores."""
    combinations = []
    for entries in product(*([(name, value) for value in values] for name, values in grid)):
        changed = settings.but(**dict(entries))
        params = EstimatorConfig.from_name(changed.effective_classifier, changed).params
        ignored_names = set(HYPERPARAMETER_NAMES) - set(params.to_dict())
        if changed.features or changed.has_all_features:
            ignored_names.add("ranker")
        if (values := {name: value for name, value in entries if name not in ignored_names}) not in combinations:
            combinations.append(values)
    return combinations


def _list_rankers(settings: Settings, grid: TuningGrid) -> list[str]:
    """Return the distinct rankers of the candidates, or none if there is nothing to choose between."""
    combinations = _list_combinations(settings, grid)
    rankers = dict.fromkeys(settings.but(**values).effective_ranker for values in combinations)
    return list(rankers) if len(combinations) > 1 else []


def _plan_candidates(workflow: Workflow, grid: TuningGrid) -> tuple[list[_Candidate], list[str]]:
    """Return the candidates that select a feature, and the error message of each of the others."""
    if not (rankers := _list_rankers(workflow.settings, grid)):
        return [], []
    tasks = list(map(workflow.graph.plan_validation_ranking, rankers))
    if "threshold" in dict(grid):  # The chosen threshold must select a feature on all the training rows too.
        tasks.append(workflow.graph.plan_ranking(IGR_RANKER))
    rankings = workflow.executor(tasks)
    candidates, errors = [], []
    for values in _list_combinations(workflow.settings, grid):
        settings = workflow.settings.but(**values)
        ranking = rankings[rankers.index(settings.effective_ranker)]
        try:
            for checked_ranking in (ranking, *rankings[len(rankers) :]):
                checked_ranking.validate_selection(settings)
        except InputError as error:
            errors.append(str(error))
            continue
        indices = drop_constant_features(ranking.select_features(settings), ranking.is_constant)
        cutoff = None if isinstance(settings.cutoff, str) else settings.cutoff
        task = workflow.with_settings(settings).graph.plan_validation_trial(
            indices, settings.effective_classifier, cutoff
        )
        candidates.append(_Candidate(values, len(indices), task))
    return candidates, errors
