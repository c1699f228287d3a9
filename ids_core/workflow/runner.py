"""A workflow runs a task graph, and derives the current detector from the settings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ids_core.config import FeatureSelection
from ids_core.detection import Choice, Detector
from ids_core.evaluation import Result
from ids_core.exceptions import InputError
from ids_core.feature_selection import Ranking, drop_constant_features
from ids_core.io import Flows
from ids_core.preprocessing import Fold
from ids_core.settings import Settings, TrainingConfig
from ids_core.workflow.graph import TaskGraph, TrialTask
from ids_core.workflow.reconcile import validate_names
from ids_core.workflow.tasks import Executor, Task

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Workflow:
    """A workflow runs a task graph on an executor.

    The features of a trial depend on a ranking, so a `plan_*` method may compute rankings before it returns tasks.
    """

    graph: TaskGraph
    executor: Executor

    @property
    def settings(self) -> Settings:
        """Return the settings of the graph."""
        return self.graph.settings

    def with_settings(self, settings: Settings) -> "Workflow":
        """Return a workflow for the same input and executor under `settings`."""
        return replace(self, graph=replace(self.graph, settings=settings))

    def with_local_flows(self, local_flows: Flows | None) -> "Workflow":
        """Return a workflow whose detectors also learn from `local_flows`."""
        return replace(self, graph=replace(self.graph, local_flows=local_flows))

    def with_fold(self, fold: Fold | None) -> "Workflow":
        """Return a workflow that tests on `fold`, or on a plain holdout if it is None."""
        return replace(self, graph=replace(self.graph, fold=fold))

    def with_holdout_protocol(self) -> "Workflow":
        """Return a workflow whose test rows are free of leakage, whatever the `protocol` setting is."""
        return self.with_settings(self.settings.but(protocol="holdout"))

    def run_task(self, task: Task[T]) -> T:
        """Return the result of `task`."""
        return self.executor([task])[0]

    def validate_settings(self) -> None:
        """Raise `InputError` if the settings name a class, a column or a host that does not fit the flows."""
        validate_names(self.settings, self.run_task(self.graph.dataset), self.graph.local_flows)

    def run_trials(self, trial_tasks: Sequence[TrialTask]) -> list[Result]:
        """Return the result of each trial, in order."""
        trials = self.executor([trial_task.task for trial_task in trial_tasks])
        return [trial_task.to_result(trial) for trial_task, trial in zip(trial_tasks, trials, strict=True)]

    def plan_trials(self, selections: Iterable[FeatureSelection], classifiers: Sequence[str]) -> list[TrialTask]:
        """Return a task for each classifier on each selection. An unusable selection raises `InputError`."""
        trial_tasks, training_config = [], self.settings.get_stage_config(TrainingConfig)
        for selection, ranking in self._attach_rankings(selections):
            ranking.validate_selection(selection)
            selected = ranking.select_features(selection)
            features, nonconstant = (
                ranking.get_feature_names(selected),
                drop_constant_features(selected, ranking.is_constant),
            )
            for classifier in classifiers:
                task = self.graph.plan_trial(nonconstant, classifier)
                trial_tasks.append(TrialTask(selection, features, classifier, task, training_config))
        return trial_tasks

    def filter_usable(self, selections: Iterable[FeatureSelection]) -> list[FeatureSelection]:
        """Return the selections that contain a feature to train on."""
        return [selection for selection, ranking in self._attach_rankings(selections) if ranking.is_usable(selection)]

    def require_usable(self, selections: Sequence[FeatureSelection]) -> list[FeatureSelection]:
        """Return the usable selections, or raise `InputError` if there are none."""
        if usable := self.filter_usable(selections):
            return usable
        widest = min(selections, key=lambda selection: selection.threshold or 0)
        raise InputError(self.run_task(self.graph.ranking).format_selection_error(widest))

    def _attach_rankings(self, selections: Iterable[FeatureSelection]) -> list[tuple[FeatureSelection, Ranking]]:
        selections = list(selections)
        rankers = dict.fromkeys(selection.effective_ranker for selection in selections)
        rankings = dict(zip(rankers, self.executor(list(map(self.graph.plan_ranking, rankers))), strict=True))
        return [(selection, rankings[selection.effective_ranker]) for selection in selections]

    def plan_current_fit(self) -> TrialTask:
        """Return the trial of the current detector before its cutoff is applied."""
        return self.plan_trials(
            [self.settings.get_stage_config(FeatureSelection)], [self.settings.effective_classifier]
        )[0]

    def plan_current_trial(self) -> TrialTask:
        """Return the trial of the current detector with its cutoff."""
        return self.graph.plan_cutoff(self.plan_current_fit())

    def evaluate_detector(self) -> Result:
        """Return the test result of the current detector."""
        return self.run_trials([self.plan_current_trial()])[0]

    def resolve_choice(self) -> Choice:
        """Return the specification of the current detector, which is the stored one while the settings select it."""
        stored, flows, local_flows = self.graph.stored_detector, self.graph.source, self.graph.local_flows
        if stored and isinstance(flows, Flows) and stored.is_current(flows, self.settings, local_flows):
            return replace(stored.choice, settings=self.settings, own=local_flows, stored=stored)
        return self.compute_choice()

    def compute_choice(self) -> Choice:
        """Return the features and cutoff that the settings give now. It trains only if the cutoff must be tuned."""
        trial_task, setting = self.plan_current_trial(), self.settings.cutoff
        cutoff = None
        if setting == "aim":
            cutoff = self.run_task(trial_task.task).cutoff
        elif setting != "own" and self.run_task(self.graph.split).benign_class_indices:
            cutoff = float(setting)
        return Choice(self.settings, trial_task.features, cutoff, self.graph.local_flows)

    def plan_detector(self) -> Task[Detector]:
        """Return the task that builds the current detector for scoring new flows."""
        return self.graph.plan_detector(self.resolve_choice())
