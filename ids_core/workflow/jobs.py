"""Divide an experiment into jobs, and plan the runs of one job on the task graph."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ids_core.exceptions import InputError
from ids_core.experiments import ComparisonConfig, RunRecord, ScenarioRun, annotate_record
from ids_core.preprocessing import Fold
from ids_core.settings import Settings, format_setting
from ids_core.utils import compute_digest
from ids_core.workflow.experiment_inputs import ExperimentInput
from ids_core.workflow.runner import Workflow
from ids_core.workflow.tasks import Task
from ids_core.workflow.tuning import plan_tuning, plan_tuning_rankings, tune_settings

T = TypeVar("T")
U = TypeVar("U")

_MAX_SPLITS_PER_JOB = 4
"""A job keeps all of its splits in memory."""


@dataclass(frozen=True, eq=False)
class Job:
    """A job runs some scenarios of `source` on one seed and fold. It depends on the results of no other job."""

    source: ExperimentInput
    config: ComparisonConfig
    scenario_names: tuple[str, ...]
    seed_offset: int = 0
    fold: Fold | None = None
    scenario_keys: dict[str, str] = field(default_factory=dict)
    """The jobs of one source share this cache of the part of a run's key that no seed or fold changes."""

    @property
    def run_index(self) -> int:
        """Return the index of this job's run among all runs of a scenario."""
        return self.seed_offset * self.fold.count + self.fold.index if self.fold else self.seed_offset

    def compute_run_key(self, name: str) -> str:
        """Return a digest of everything on which the run of the scenario `name` depends."""
        if name not in self.scenario_keys:
            job, config = Job(self.source, self.config, (name,)), self.config
            workflow = job.get_workflow(name)
            count_keys = list(dict.fromkeys(source.graph.ranking.key for source in job.list_count_sources(name)))
            tuning = (config.tuning, config.metric) if config.tuning else None
            self.scenario_keys[name] = compute_digest(workflow.graph.split.key, workflow.settings, count_keys, tuning)
        return compute_digest(self.scenario_keys[name], self.seed_offset, self.fold)

    def get_workflow(self, name: str) -> Workflow:
        """Return the workflow of the scenario `name` on the seed and fold of this job."""
        settings = self.source.scenarios[name].with_seed_offset(self.seed_offset)
        return self.source.workflow.with_fold(self.fold).with_settings(settings)

    def list_count_sources(self, name: str) -> list[Workflow]:
        """Return the workflows of which the first that selects any feature fixes the feature count of `name`.

        One threshold selects a different number of features as soon as a setting before the ranking differs, so
        scenarios that share a threshold use as many features as the first of them. A holdout takes that number from
        the first seed. A fold takes it from its own training rows.
        """
        scenarios, settings = self.source.scenarios, self.source.scenarios[name]
        is_selection_tuned = bool({"size", "threshold", "ranker"} & dict(self.config.tuning).keys())
        if not self.config.fix_feature_count or is_selection_tuned or not is_threshold_selection(settings):
            return []
        workflow, seed_offset = self.source.workflow.with_fold(self.fold), self.seed_offset if self.fold else 0
        return [
            workflow.with_settings(other.with_seed_offset(seed_offset))
            for other in list(scenarios.values())[: list(scenarios).index(name) + 1]
            if is_threshold_selection(other) and other.threshold == settings.threshold
        ]


def is_threshold_selection(settings: Settings) -> bool:
    """Return whether `settings` select the features by an IGR threshold."""
    return settings.selection_mode == "threshold" and not settings.has_all_features


def iter_jobs(source: ExperimentInput, config: ComparisonConfig) -> Iterator[Job]:
    """Yield the jobs of `source` by seed and then by fold. Scenarios that share a split belong to the same job."""
    names_by_split: dict[str, list[str]] = {}
    for name, settings in source.scenarios.items():
        names_by_split.setdefault(source.workflow.with_settings(settings).graph.split.key, []).append(name)
    groups = list(names_by_split.values())
    folds = [Fold(index, config.fold_count) for index in range(config.fold_count)] if config.fold_count else [None]
    scenario_keys: dict[str, str] = {}
    for seed_offset in range(config.seed_count):
        for fold in folds:
            for start in range(0, len(groups), _MAX_SPLITS_PER_JOB):
                names = tuple(name for group in groups[start : start + _MAX_SPLITS_PER_JOB] for name in group)
                yield Job(source, config, names, seed_offset, fold, scenario_keys)


def map_isolated(function: Callable[[T], U], items: Mapping[str, T], failures: dict[str, str]) -> dict[str, U]:
    """Apply `function` to each item. An `InputError` is recorded in `failures` and does not affect other items."""
    results = {}
    for name, item in items.items():
        try:
            results[name] = function(item)
        except InputError as error:
            failures.setdefault(name, str(error))
    return results


def run_isolated(workflow: Workflow, tasks: Mapping[str, Task[T]], failures: dict[str, str]) -> dict[str, T]:
    """Run `tasks` concurrently, and record those that fail in `failures`."""
    with suppress(InputError):  # The second pass reads the cache, and attributes each error to its task.
        workflow.executor(list(tasks.values()))
    return map_isolated(workflow.run_task, tasks, failures)


class RunTasks(NamedTuple):
    """These tasks compute one run, and the small record of it that an experiment keeps."""

    run: Task[ScenarioRun]
    record: Task[RunRecord]
    cost: float


def plan_runs(job: Job, failures: dict[str, str]) -> dict[str, RunTasks]:
    """Rank the features and tune the settings of each scenario of `job`, and return the tasks that remain."""
    config, executor = job.config, job.source.workflow.executor
    workflows = {name: job.get_workflow(name) for name in job.scenario_names}
    ranking_tasks = {name: workflow.graph.ranking for name, workflow in workflows.items()}
    original_counts = {}
    for name, ranking in run_isolated(job.source.workflow, ranking_tasks, failures).items():
        settings, fixed_count = workflows[name].settings, find_fixed_count(job, name)
        feature_count = len(ranking.select_features(settings))
        if fixed_count and fixed_count != feature_count:
            original_counts[name] = feature_count
            features = ranking.get_feature_names(ranking.get_top_indices(fixed_count))
            workflows[name] = workflows[name].with_settings(settings.but(features=features))

    def get_remaining_names() -> dict[str, str]:
        return {name: name for name in workflows if name not in failures}

    def run_together(plan_tasks: Callable[[Workflow], Sequence[Task[object]]]) -> None:
        task_lists = map_isolated(lambda name: plan_tasks(workflows[name]), get_remaining_names(), failures)
        with suppress(InputError):  # Tuning skips a candidate that fails.
            executor([task for tasks in task_lists.values() for task in tasks])

    def plan_run(name: str) -> RunTasks:
        workflow = workflows[name]
        tuned_values = tune_settings(workflow, config.tuning, config.metric) if config.tuning else {}
        workflow = workflow.with_settings(workflow.settings.but(**tuned_values))
        fit = workflow.plan_current_fit()
        run_task = workflow.graph.plan_scenario_run(workflow.graph.plan_cutoff(fit))
        texts = tuple((setting, format_setting(setting, value)) for setting, value in tuned_values.items())
        record_task = Task("Training", annotate_record, run_task, original_counts.get(name), texts)
        return RunTasks(run_task, record_task, fit.task.cost)

    if config.tuning:
        run_together(lambda workflow: plan_tuning_rankings(workflow, config.tuning))
        run_together(lambda workflow: plan_tuning(workflow, config.tuning, config.metric))
    return map_isolated(plan_run, get_remaining_names(), failures)


def find_fixed_count(job: Job, name: str) -> int | None:
    """Return the number of features to which the scenario `name` is held in `job`, or None if it is not held."""
    for workflow in job.list_count_sources(name):
        with suppress(InputError):
            if count := len(workflow.run_task(workflow.graph.ranking).select_features(workflow.settings)):
                return count
    return None
