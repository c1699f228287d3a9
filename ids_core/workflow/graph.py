"""The task graph declares the dependencies between stages. No other module connects stages."""

from dataclasses import dataclass, replace

import numpy as np

from ids_core.adaptation import (
    ContaminationReport,
    LocalTraffic,
    align_local_traffic,
    detect_contamination,
    merge_local_traffic,
)
from ids_core.config import (
    IGR_RANKER,
    ClassMapping,
    DatasetConfig,
    FeatureSelection,
    LocalTrafficFilter,
    NoveltyConfig,
    RankingConfig,
    SamplingConfig,
    TrafficConfig,
    TwoStageParams,
)
from ids_core.datasets import Dataset, build_dataset, build_test_dataset, rebuild_dataset
from ids_core.detection import Choice, Detector, StoredDetector, calibrate_detector, fit_detector
from ids_core.diagnostics import (
    ExternalValidation,
    FamilyResult,
    FeatureDiagnostics,
    diagnose_features,
    evaluate_family,
    validate_on_external_flows,
)
from ids_core.estimators import EstimatorConfig
from ids_core.evaluation import Result, Trial, estimate_trial_cost, run_trial
from ids_core.experiments import ScenarioRun, build_scenario_run
from ids_core.feature_selection import RANKERS, PermutationConfig, Ranking, compute_marginal_gains, rank_features
from ids_core.io import Flows
from ids_core.metrics import Scores
from ids_core.preprocessing import (
    ClassPlan,
    FeatureIndices,
    Fold,
    Split,
    build_split,
    build_validation_split,
    plan_sampling,
)
from ids_core.recommendation import apply_cutoff_rule
from ids_core.reproduction import simulate_domain_shift
from ids_core.settings import Settings, TrainingConfig
from ids_core.utils import FloatArray
from ids_core.workflow.tasks import Task, TaskInput

_MIN_SLOW_COST = 3
"""A classifier of this cost or more is a slow task."""
_VALIDATION_DESCRIPTION = "Choosing the best trial"


@dataclass(frozen=True, eq=False)
class TrialTask:
    """The task of a trial is paired with the feature selection that its `Result` will report."""

    selection: FeatureSelection
    features: tuple[str, ...]
    classifier: str
    task: Task[Trial]
    training_config: TrainingConfig

    def to_result(self, trial: Trial) -> Result:
        """Combine the computed `trial` with the feature selection."""
        return Result(self.selection, self.features, trial, self.training_config)


@dataclass(frozen=True, eq=False)
class TaskGraph:
    """A graph defines the tasks for one input under one set of settings. Its members build tasks and never run them.

    `predicts_extra_holdout` makes trials predict the extra holdout rows as well, which a recommendation needs.
    `fold` selects the test rows of a cross-validation in place of a plain holdout.
    `stored_detector` is that of an opened project, which replaces training for as long as the settings select it.
    """

    source: Flows | TaskInput[Dataset]
    settings: Settings
    local_flows: Flows | None = None
    predicts_extra_holdout: bool = True
    fold: Fold | None = None
    stored_detector: StoredDetector | None = None

    @property
    def dataset(self) -> Task[Dataset]:
        """Return the task that finds the classes and features of the input."""
        config = self.settings.get_stage_config(DatasetConfig)
        if isinstance(self.source, TaskInput):
            return Task("Finding the classes", rebuild_dataset, self.source, config, holds_flows=True)
        flows = TaskInput(self.source, self.source.digest)
        return Task("Finding the classes", build_dataset, flows, config, holds_flows=True)

    @property
    def sampling_plan(self) -> Task[tuple[ClassPlan, ...]]:
        """Return the task that sets the target row count of each class."""
        return Task("Planning the classes", plan_sampling, self.dataset, self.settings.get_stage_config(SamplingConfig))

    @property
    def split(self) -> Task[Split]:
        """Return the task that splits and resamples the dataset, and merges any local traffic into the result."""
        if self.local_flows is None:
            return self._base_split
        traffic, contamination = self._align_traffic(self.local_flows), self.plan_contamination(self.local_flows)
        config = self.settings.get_stage_config(LocalTrafficFilter)
        return Task(
            "Adding your flows", merge_local_traffic, self._base_split, traffic, contamination, config, holds_flows=True
        )

    @property
    def ranking(self) -> Task[Ranking]:
        """Return the task that ranks the features with the ranker of the settings."""
        return self.plan_ranking(self.settings.ranker)

    @property
    def feature_diagnostics(self) -> Task[FeatureDiagnostics]:
        """Return the task that finds shortcut features and the IGR of each feature under permuted labels."""
        return Task(
            "Screening the features", diagnose_features, self.split, self.settings.get_stage_config(PermutationConfig)
        )

    @property
    def _base_split(self) -> Task[Split]:
        return Task(
            "Balancing the classes",
            build_split,
            self.dataset,
            self.settings.get_stage_config(SamplingConfig),
            self.fold,
            holds_flows=True,
        )

    @property
    def _validation_split(self) -> Task[Split]:
        return Task(_VALIDATION_DESCRIPTION, build_validation_split, self.split, holds_flows=True)

    def _align_traffic(self, local_flows: Flows) -> Task[LocalTraffic]:
        flows = TaskInput(local_flows, local_flows.digest)
        return Task(
            "Lining up your flows", align_local_traffic, self.dataset, flows, self.settings.clock, holds_flows=True
        )

    def plan_contamination(self, local_flows: Flows) -> Task[ContaminationReport]:
        """Return the task that searches `local_flows` for attacks."""
        traffic = self._align_traffic(local_flows)
        return Task("Looking for attacks in your flows", _screen_traffic, self._base_split, traffic, is_slow=True)

    def plan_ranking(self, ranker: str) -> Task[Ranking]:
        """Return the task that ranks the features with `ranker`."""
        return self._plan_ranking(self.split, ranker)

    def plan_validation_ranking(self, ranker: str) -> Task[Ranking]:
        """Return the task that ranks the features on the rows that `plan_validation_trial` trains on."""
        return self._plan_ranking(self._validation_split, ranker)

    def _plan_ranking(self, split: Task[Split], ranker: str) -> Task[Ranking]:
        description = f"Ranking the features by {RANKERS[ranker].title}"
        config = self.settings.get_stage_config(RankingConfig)
        return Task(description, rank_features, split, config, ranker, is_slow=ranker != IGR_RANKER)

    def plan_marginal_gains(self, feature_indices: FeatureIndices) -> Task[FloatArray]:
        """Return the task that measures the macro recall that each feature adds to those before it."""
        return Task(
            "Trying the features in turn", compute_marginal_gains, self.split, feature_indices, self.settings.seed
        )

    def plan_trial(self, feature_indices: FeatureIndices, classifier: str) -> Task[Trial]:
        """Return the task that trains and evaluates `classifier` on those features."""
        estimator = EstimatorConfig.from_name(classifier, self.settings)
        cost, is_slow = estimate_trial_cost(feature_indices, classifier), estimator.spec.relative_cost >= _MIN_SLOW_COST
        arguments = self.split, feature_indices, estimator, self.predicts_extra_holdout
        return Task("Training", run_trial, *arguments, cost=cost, is_slow=is_slow)

    def plan_validation_trial(
        self, feature_indices: FeatureIndices, classifier: str, cutoff: float | None = None
    ) -> Task[Scores]:
        """Return the task that scores `classifier` on a holdout of the training rows, without the test rows."""
        estimator = EstimatorConfig.from_name(classifier, self.settings)
        arguments = self._validation_split, feature_indices, estimator, cutoff
        cost = estimate_trial_cost(feature_indices, classifier)
        return Task(_VALIDATION_DESCRIPTION, _score_trial, *arguments, cost=cost, is_slow=True)

    def plan_cutoff(self, trial: TrialTask) -> TrialTask:
        """Return `trial` followed by the task that applies the `cutoff` setting, if it needs one."""
        cutoff = self.settings.cutoff
        if cutoff == "own":
            return trial
        rule = self.settings.get_stage_config(TrafficConfig) if cutoff == "aim" else cutoff
        return replace(trial, task=Task("Setting the cut-off", apply_cutoff_rule, self.split, trial.task, rule))

    def plan_scenario_run(self, trial: TrialTask) -> Task[ScenarioRun]:
        """Return the task that computes the metrics by which scenarios are compared."""
        traffic = self.settings.get_stage_config(TrafficConfig)
        return Task("Training", build_scenario_run, self.split, trial.task, trial.selection, trial.features, traffic)

    def plan_detector(self, choice: Choice) -> Task[Detector]:
        """Return the task that gives the detector of `choice`: the one that it stores, or else a newly trained one."""
        if choice.stored and isinstance(self.source, Flows) and choice.get_stored_detector(self.source):
            return Task("Loading the detector", _get_detector, TaskInput(choice.stored.detector, choice.stored.key))
        return self._plan_training(choice)

    def _plan_training(self, choice: Choice) -> Task[Detector]:
        """Return the tasks of `train_detector`. They are separate, so that another cutoff reuses the fitted models."""
        split = replace(self, settings=choice.settings, local_flows=choice.own).split
        description, config = "Training the detector", choice.settings.get_stage_config(NoveltyConfig)
        detector = Task(description, fit_detector, split, choice.features, choice.estimator_config, is_slow=True)
        return Task(description, calibrate_detector, split, detector, choice.title, choice.cutoff, config)

    def plan_family_test(self, choice: Choice, class_names: tuple[str, ...]) -> Task[FamilyResult]:
        """Return the task that tests the detector on classes that the settings exclude from training."""
        choice_input = TaskInput(choice, self._plan_training(choice).key)
        return Task("Training without each family", _test_family, self.split, choice_input, class_names, is_slow=True)

    def plan_external_validation(
        self, choice: Choice, scores: TaskInput[Scores], flows: Flows
    ) -> Task[ExternalValidation]:
        """Return the task that tests the detector on other labeled `flows`, beside its holdout `scores`."""
        description, flows_input = "Testing on the other files", TaskInput(flows, flows.digest)
        dataset = Task(
            description,
            build_test_dataset,
            flows_input,
            self.settings.get_stage_config(DatasetConfig),
            holds_flows=True,
        )
        arguments = (
            self.split,
            self._plan_training(choice),  # The holdout scores are those of this fit, not of a stored one.
            scores,
            dataset,
            self.settings.get_stage_config(ClassMapping),
        )
        return Task(description, validate_on_external_flows, *arguments, is_slow=True)

    def plan_domain_shift(
        self, feature_indices: FeatureIndices, shifted_subsets: tuple[FeatureIndices, ...]
    ) -> Task[list[Scores]]:
        """Return the task that scores the classifier while each of `shifted_subsets` is permuted in turn."""
        estimator = EstimatorConfig.from_name(self.settings.effective_classifier, self.settings)
        arguments = self.split, feature_indices, estimator, shifted_subsets
        return Task("Simulating another network", simulate_domain_shift, *arguments, is_slow=True)


def train_detector(split: Split, choice: Choice) -> Detector:
    """Fit and calibrate the detector that `choice` specifies, on a split that is already computed."""
    detector = fit_detector(split, choice.features, choice.estimator_config)
    return calibrate_detector(
        split, detector, choice.title, choice.cutoff, choice.settings.get_stage_config(NoveltyConfig)
    )


def validate_choice(split: Split, choice: Choice, scores: Scores, flows: Flows) -> ExternalValidation:
    """Compute what `plan_external_validation` does, on a split that is already computed."""
    dataset = build_test_dataset(flows, choice.settings.get_stage_config(DatasetConfig))
    return validate_on_external_flows(
        split, train_detector(split, choice), scores, dataset, choice.settings.get_stage_config(ClassMapping)
    )


def _get_detector(detector: Detector) -> Detector:
    return detector


def _score_trial(
    split: Split, feature_indices: FeatureIndices, config: EstimatorConfig, cutoff: float | None
) -> Scores:
    """Train and score in one task, so that the predictions of each candidate do not stay in the cache."""
    return run_trial(split, feature_indices, config, False).with_cutoff(split, cutoff).scores


def _test_family(split: Split, choice: Choice, class_names: tuple[str, ...]) -> FamilyResult:
    """Train and test in one task, so that a detector for each family does not stay in the cache."""
    return evaluate_family(split, train_detector(split, choice), class_names)


def _screen_traffic(split: Split, traffic: LocalTraffic) -> ContaminationReport:
    """Search `traffic` with a default two-stage detector, trained on the features that it has."""
    features = tuple(split.dataset.feature_names[index] for index in np.flatnonzero(~traffic.missing_feature_mask))
    detector = fit_detector(split, features, EstimatorConfig.from_name("two", TwoStageParams()))
    return detect_contamination(split, calibrate_detector(split, detector, "", 0.5, NoveltyConfig()), traffic)
