"""Define a detector's specification, the fitted detector, and its input and output."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ids_core.config import (
    DatasetConfig,
    FeatureSelection,
    LocalTrafficFilter,
    RankingConfig,
    SamplingConfig,
    StageConfig,
    TrafficConfig,
)
from ids_core.datasets import Alignment, Feature, FlowMeterProfile, align_columns, check_columns
from ids_core.detection.novelty import BenignProfile, NoveltyDetector, TrainingRange
from ids_core.estimators import EstimatorConfig, PortableModel
from ids_core.evaluation import FittedModel, Predictions, Result, format_detector_title
from ids_core.exceptions import Note
from ids_core.io import DecimalSeparator, Flows
from ids_core.preprocessing import FeatureScaler, Split
from ids_core.settings import Settings
from ids_core.utils import BoolArray, FloatArray, IntArray, StrArray

NOVEL_VERDICT = "unfamiliar"
MAX_BATCH_VALUES = 4_000_000
"""Flows are classified in batches of this many class probabilities and one-hot encoded feature values."""


@dataclass(frozen=True)
class Choice:
    """A detector is built from this specification, which a project stores.

    Parameters
    ----------
    settings : Settings
        The settings under which this is the current detector.
    features : tuple of str
        The feature names that `settings` resolved to.
    cutoff : float, optional
        The cutoff on the attack probability that `settings` resolved to. None predicts the most probable class.
    own : Flows, optional
        The local traffic that the detector is also trained on.
    stored : StoredDetector, optional
        The fitted detector, which `open_project` sets. It is ignored once the other parameters specify another one.
    """

    settings: Settings
    features: tuple[str, ...]
    cutoff: float | None = None
    own: Flows | None = None
    stored: "StoredDetector | None" = field(default=None, compare=False, repr=False)

    @staticmethod
    def of(split: Split, result: Result, settings: Settings, cutoff: float | None = None) -> "Choice":
        """Create the specification of the detector that `result` evaluates.

        Parameters
        ----------
        split : Split
            The split that `result` was trained on. It supplies any local traffic.
        result : Result
            The evaluated classifier and feature subset.
        settings : Settings
            The remaining settings, such as the traffic. Those that `result` was trained with are taken from it.
        cutoff : float, optional
            The cutoff to use instead of that of `result`.

        Returns
        -------
        Choice
            The specification, with `settings` changed so that they select this detector.
        """
        result.trial.check_split(split)
        if cutoff is not None:
            result = result.at(split, cutoff)
        training_settings = split.dataset.config.to_dict() | split.config.to_dict() | result.training_config.to_dict()
        settings = settings.but(**training_settings, **result.to_settings_changes())
        if tuned_for := result.trial.tuned_for:  # As a number, the cutoff would be scored on the rows that tuned it.
            settings = settings.but(cutoff="aim", **tuned_for.to_dict())
        local_flows = split.local_traffic.flows if split.local_traffic else None
        return Choice(settings, result.features, result.trial.cutoff, local_flows)

    @property
    def classifier(self) -> str:
        """Return the registry name of the detector's classifier."""
        return self.settings.effective_classifier

    @property
    def estimator_config(self) -> EstimatorConfig:
        """Return the detector's classifier with its hyperparameters."""
        return EstimatorConfig.from_name(self.classifier, self.settings)

    @property
    def title(self) -> str:
        """Return the display name of the detector."""
        return format_detector_title(self.classifier, len(self.features), self.settings.effective_ranker, self.cutoff)

    def with_detector(self, detector: "Detector", flows: Flows) -> "Choice":
        """Attach the fitted detector.

        Parameters
        ----------
        detector : Detector
            The detector that was built from this specification.
        flows : Flows
            The flows that it was trained on.

        Returns
        -------
        Choice
            A copy whose `stored` holds `detector`.
        """
        return replace(self, stored=StoredDetector(detector, replace(self, stored=None), flows))

    def get_stored_detector(self, flows: Flows) -> "Detector | None":
        """Look up the fitted detector.

        Parameters
        ----------
        flows : Flows
            The flows that the detector must have been trained on.

        Returns
        -------
        Detector or None
            The detector in `stored`, if it is the one that this specification gives on `flows`.
        """
        stored = self.stored
        if stored is None or (self.features, self.cutoff) != (stored.choice.features, stored.choice.cutoff):
            return None
        return stored.detector if stored.is_current(flows, self.settings, self.own) else None


@dataclass(frozen=True, eq=False)
class StoredDetector:
    """A project stores this fitted `detector`, which `choice` gave on `flows`."""

    detector: "Detector"
    choice: Choice
    flows: Flows
    key: str = field(default_factory=secrets.token_hex)
    """The key identifies the detector as a task input. It is random, because equal settings can have other models."""

    def is_current(self, flows: Flows, settings: Settings, local_flows: Flows | None) -> bool:
        """Return whether `settings` select this detector on `flows` and `local_flows`."""
        return (
            _are_same_flows(local_flows, self.choice.own)
            and self._select_relevant(settings) == self._select_relevant(self.choice.settings)
            and _are_same_flows(flows, self.flows)
        )

    def _select_relevant(self, settings: Settings) -> list[object]:
        """Return the parts of `settings` that can change this detector's features, models or thresholds."""
        config_classes: list[type[StageConfig]] = [DatasetConfig, SamplingConfig, RankingConfig, FeatureSelection]
        if self.choice.own:
            config_classes += [LocalTrafficFilter, TrafficConfig]
        elif settings.cutoff == "aim":
            config_classes += [TrafficConfig]
        estimator_config = EstimatorConfig.from_name(settings.effective_classifier, settings)
        return [*map(settings.get_stage_config, config_classes), estimator_config, settings.cutoff, settings.unfamiliar]


def _are_same_flows(first: Flows | None, second: Flows | None) -> bool:
    return first is second or (first is not None and second is not None and first.digest == second.digest)


@dataclass(frozen=True)
class Proportion:
    """A proportion pairs a count with the total that it is part of."""

    count: int
    total_count: int

    @property
    def value(self) -> float:
        """Return the count as a fraction of the total."""
        return self.count / self.total_count


@dataclass(frozen=True)
class HoldoutCounts:
    """These proportions measure how many flows of a holdout sample raise an alert, and how many are novel."""

    alert_rate: Proportion
    novelty_rate: Proportion


@dataclass(frozen=True, eq=False)
class HoldoutScores:
    """A sample of holdout flows is scored with these predictions and novelty scores."""

    predictions: Predictions
    novelty_scores: FloatArray


@dataclass(frozen=True, eq=False)
class CalibrationData:
    """Calibration needs these holdout scores. If there is local traffic, the benign flows come from it."""

    benign: HoldoutScores
    local_attacks: HoldoutScores | None


@dataclass(frozen=True, eq=False)
class FlowPredictions:
    """A detector returns these predictions for a batch of flows."""

    class_indices: IntArray
    class_names: StrArray
    is_alert: BoolArray
    is_novel: BoolArray
    """The mask selects the flows that raise no alert but are unlike the benign training flows."""
    attack_probability: FloatArray
    confidence: FloatArray
    """Each entry is the probability of a flow's predicted class."""
    out_of_range_counts: IntArray
    """Each entry counts the flows that lie far outside the training range of one feature."""

    @property
    def verdicts(self) -> StrArray:
        """Return the predicted class name of each flow, or `NOVEL_VERDICT` for a novel flow."""
        return np.where(self.is_novel, NOVEL_VERDICT, self.class_names)


@dataclass(frozen=True, eq=False)
class Detector:
    """A detector combines a fitted classifier with its preprocessing, its cutoff and its novelty detector."""

    feature_names: tuple[str, ...]
    features: tuple[Feature, ...]
    """The model reads this subset of `feature_names`, so new flows must have these features."""
    scaler: FeatureScaler
    model: FittedModel
    classes: tuple[str, ...]
    """The dataset has these class names. The model is trained on those at `trained_class_indices`."""
    trained_class_indices: IntArray
    benign_class_indices: tuple[int, ...]
    meter_profile: FlowMeterProfile
    training_columns: tuple[str, ...]
    """The training files have these columns, which identify their exporter."""
    is_trained_on_rare: bool
    training_range: TrainingRange
    is_simulated: bool = False
    """This is true if the training flows are simulated."""
    title: str = ""
    cutoff: float | None = None
    novelty_detector: NoveltyDetector | None = None
    """This and `benign_profile` are None unless there are benign flows both to train on and to hold out."""
    benign_profile: BenignProfile | None = None
    novelty_threshold: float = np.inf
    """A flow is novel if its novelty score is above this value."""
    benign_holdout_counts: HoldoutCounts | None = None
    """The counts cover the benign flows of the test fold, which are local flows if there are any."""
    local_attack_counts: HoldoutCounts | None = None
    calibration_data: CalibrationData | None = None
    """This is present only between fitting and calibration."""

    def __repr__(self) -> str:
        return f"<{self.title}>"

    @property
    def is_portable(self) -> bool:
        """Return whether a project can store the detector, which requires a portable form of its classifier."""
        return isinstance(self.model.estimator, PortableModel)

    @property
    def benign_classes(self) -> list[str]:
        """Return the names of the benign classes."""
        return [self.classes[class_index] for class_index in self.benign_class_indices]

    def align_columns(self, source_name: str, sample: pa.Table, separator: DecimalSeparator = ".") -> Alignment:
        """Match the columns and units of the `sample` rows to the detector's features, or raise `InputError`."""
        check_columns(self.features, self.training_columns, source_name, sample.column_names)
        return align_columns(self.features, self.meter_profile, source_name, sample, separator)

    def classify_flows(self, x: FloatArray, *, skip_novelty: bool = False) -> FlowPredictions:
        """Classify the aligned, unscaled flows `x`, of shape (flow_count, len(features)), in bounded memory."""
        values_per_flow = len(self.classes) + sum(1 + len(feature.categories) for feature in self.features)
        batch_count = 1 + len(x) * values_per_flow // MAX_BATCH_VALUES
        batches = [self._classify_batch(x_batch, skip_novelty) for x_batch in np.array_split(x, batch_count)]
        arrays = {name: [getattr(batch, name) for batch in batches] for name in vars(batches[0])}
        counts = np.sum(arrays.pop("out_of_range_counts"), axis=0)
        return FlowPredictions(
            **{name: np.concatenate(parts) for name, parts in arrays.items()}, out_of_range_counts=counts
        )

    def _classify_batch(self, x: FloatArray, skip_novelty: bool) -> FlowPredictions:
        x_scaled = self.scaler.transform(x)
        probabilities = self.model.predict_proba(x_scaled)
        predictions = Predictions.from_probabilities(probabilities, self.benign_class_indices)
        class_indices = predictions.predict_classes(self.cutoff)
        is_alert = ~np.isin(class_indices, self.benign_class_indices)
        is_novel = np.zeros(len(x), bool)
        if self.novelty_detector and self.novelty_threshold < np.inf and not skip_novelty and not is_alert.all():
            is_same_model = self.novelty_detector.attack_model is self.model
            reused = predictions.attack_probability[~is_alert] if is_same_model else None
            novelty_scores = self.novelty_detector.score_samples(x_scaled[~is_alert], self.novelty_threshold, reused)
            is_novel[~is_alert] = novelty_scores > self.novelty_threshold
        return FlowPredictions(
            class_indices=class_indices,
            class_names=np.array(self.classes, object)[class_indices],
            is_alert=is_alert,
            is_novel=is_novel,
            attack_probability=predictions.attack_probability,
            confidence=probabilities[np.arange(len(x)), class_indices],
            out_of_range_counts=self.training_range.is_out_of_range(x, x_scaled).sum(axis=0),
        )


def align_flows(
    features: Sequence[Feature], meter_profile: FlowMeterProfile, flows: Flows, row_indices: IntArray
) -> tuple[FloatArray, list[Note]]:
    """Return `features` at `row_indices`, converted file by file to the units of `meter_profile`, and any notes."""
    x = np.empty((len(row_indices), len(features)), order="F")
    notes: list[Note] = []
    file_indices = flows.file_indices[row_indices]
    for file_index in np.unique(file_indices):
        is_in_file = file_indices == file_index
        rows = flows.rows.take(row_indices[is_in_file])
        alignment = align_columns(features, meter_profile, flows.file_names[file_index], rows)
        x[is_in_file] = alignment.transform(rows)
        notes += alignment.notes
    return x, notes
