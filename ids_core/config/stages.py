"""Define the stage configs that `Settings` combines. docs/settings.md describes each field.

A stage receives only its own config, which is part of its task key, so it is recomputed whenever a setting that it
reads changes. `Settings` validates each field against its `Literal` or the `FieldType` in its annotation.
"""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, TypeVar

from ids_core.config.fields import (
    FRACTION,
    MAX_FEATURE_COUNT,
    NAME_OR_NAME_SET,
    NAME_SET,
    STRING,
    STRIPPED_STRING,
    SUBSET_SIZE,
    THRESHOLD,
    allow_none,
    define_class_mapping,
    define_number,
)

EvaluationProtocol = Literal["holdout", "paper"]
ClockFormat = Literal["unknown", "24h", "daytime"]
BinningMethod = Literal["distinct", "mdl"]
Objective = Literal["detect", "budget", "naming"]
FeatureSubsetSize = int | Literal["all"]
NameSet = Annotated[tuple[str, ...], NAME_SET]

IGR_RANKER = "igr"
MAX_TARGET_COUNT = 100_000
"""A class can be oversampled to at most this many rows."""
TARGET_COUNT = define_number(0, MAX_TARGET_COUNT)
ATTACK_WEIGHT = define_number(0.0, 1e15)

ConfigT = TypeVar("ConfigT", bound="StageConfig")


@dataclass(frozen=True, kw_only=True)
class StageConfig:
    """A stage config is an immutable, hashable subset of the settings."""

    def to_dict(self) -> dict[str, Any]:
        """Return the value of each field by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def get_stage_config(self, config_class: type[ConfigT]) -> ConfigT:
        """Return an instance of `config_class` with its field values copied from this config."""
        return config_class(**{field.name: getattr(self, field.name) for field in fields(config_class)})


@dataclass(frozen=True, kw_only=True)
class SeedConfig(StageConfig):
    """A seed config holds the random seed of a stage."""

    seed: Annotated[int, define_number(0, 2**31 - 1)] = 0


@dataclass(frozen=True, kw_only=True)
class DatasetConfig(StageConfig):
    """These settings select the label column, the classes and the feature columns of a dataset."""

    label: Annotated[str | None, STRING] = None
    benign: Annotated[str | tuple[str, ...] | None, NAME_OR_NAME_SET] = None
    rename: Annotated[tuple[tuple[str, str], ...], define_class_mapping(STRIPPED_STRING)] = ()
    without_classes: NameSet = ()
    put_back: NameSet = ()
    leave_out: NameSet = ()
    feature_set: Literal["all", "common"] = "all"

    @property
    def benign_classes(self) -> tuple[str, ...]:
        """Return the class names in `benign` as a tuple, which is empty if it is unset."""
        if not self.benign:
            return ()
        return (self.benign,) if isinstance(self.benign, str) else tuple(self.benign)


@dataclass(frozen=True, kw_only=True)
class SamplingConfig(SeedConfig):
    """These settings control undersampling, the train/test split and oversampling."""

    protocol: EvaluationProtocol = "holdout"
    hold_out: Literal["random", "later"] = "random"
    test_fraction: Annotated[float, define_number(0.05, 0.95)] = 0.3
    clock: ClockFormat = "unknown"
    cap: Annotated[int, define_number(10, 1_000_000)] = 20_000
    floor: Annotated[int, TARGET_COUNT] = 5_000
    total: Annotated[int, define_number(0, 200 * MAX_TARGET_COUNT)] = 150_000
    targets: Annotated[tuple[tuple[str, int], ...], define_class_mapping(TARGET_COUNT)] = ()
    resampler: str = "borderline1"
    m: Annotated[int, define_number(2, 100)] = 10
    k: Annotated[int, define_number(1, 50)] = 5


@dataclass(frozen=True, kw_only=True)
class LocalTrafficFilter(StageConfig):
    """These settings select the local flows that are excluded from the benign training rows."""

    without_hosts: NameSet = ()
    suspects: Literal["auto", "out", "in"] = "auto"


@dataclass(frozen=True, kw_only=True)
class BinningConfig(StageConfig):
    """A binning config specifies how feature values are binned for the gain ratio."""

    binning: BinningMethod = "distinct"


@dataclass(frozen=True, kw_only=True)
class RankingConfig(BinningConfig, SeedConfig):
    """A ranking config holds the options of every ranker and the features that are excluded from ranking."""

    without: NameSet = ()


@dataclass(frozen=True, kw_only=True)
class FeatureSelection(StageConfig):
    """A selection is `features`, else the ranker's top `size`, else as many as have an IGR above `threshold`."""

    ranker: str = IGR_RANKER
    threshold: Annotated[float | None, THRESHOLD] = 0.3
    size: Annotated[FeatureSubsetSize | None, SUBSET_SIZE] = None
    features: NameSet = ()

    @property
    def selection_mode(self) -> Literal["threshold", "count", "name"]:
        """Return the selection mode that takes precedence."""
        if self.features:
            return "name"
        return "threshold" if self.size is None else "count"

    @property
    def has_all_features(self) -> bool:
        """Return whether the selection contains all features."""
        return not self.features and (self.size == "all" or (self.size is None and self.threshold is None))

    @property
    def effective_ranker(self) -> str:
        """Return `ranker`, or IGR, the fastest ranker, if the ranking does not affect the selection."""
        return IGR_RANKER if self.features or self.has_all_features else self.ranker


@dataclass(frozen=True, kw_only=True)
class KnnParams(StageConfig):
    """These hyperparameters configure the k-nearest neighbors classifier."""

    neighbours: Annotated[int, define_number(1, 100)] = 5


@dataclass(frozen=True, kw_only=True)
class TreeParams(SeedConfig):
    """These hyperparameters configure a decision tree. A `depth` of 0 means no limit."""

    criterion: Literal["gini", "entropy"] = "gini"
    depth: Annotated[int, define_number(0, 200)] = 0
    leaf: Annotated[int, define_number(1, 1000)] = 1


@dataclass(frozen=True, kw_only=True)
class ForestParams(TreeParams):
    """These hyperparameters configure a random forest or extra trees."""

    trees: Annotated[int, define_number(1, 1000)] = 100


@dataclass(frozen=True, kw_only=True)
class BoostingParams(SeedConfig):
    """These hyperparameters configure gradient-boosted trees."""

    rounds: Annotated[int, define_number(1, 1000)] = 40


@dataclass(frozen=True, kw_only=True)
class TwoStageParams(BoostingParams, TreeParams):
    """These hyperparameters configure both estimators of the two-stage classifier."""


@dataclass(frozen=True, kw_only=True)
class TrafficConfig(StageConfig):
    """These settings describe the user's traffic and the objective of the recommendation."""

    flows_per_day: Annotated[int, define_number(1, 10**13)] = 1_000_000
    attack_share: Annotated[float | None, allow_none(FRACTION, "files")] = 0.001
    weights: Annotated[tuple[tuple[str, float], ...], define_class_mapping(ATTACK_WEIGHT)] = ()
    aim: Objective = "detect"
    detect: Annotated[float | None, allow_none(FRACTION, "auto")] = None
    budget: Annotated[int, define_number(0, 10**13)] = 1_000
    most_features: Annotated[int | None, allow_none(define_number(1, MAX_FEATURE_COUNT), "all")] = None


@dataclass(frozen=True, kw_only=True)
class NoveltyConfig(TrafficConfig):
    """A novelty config adds to the traffic settings the fraction of benign flows that novelty detection may flag."""

    unfamiliar: Annotated[float, define_number(0.0, 0.5)] = 0.01


@dataclass(frozen=True, kw_only=True)
class ClassMapping(StageConfig):
    """A class mapping assigns the classes of an external test set to the detector's classes."""

    same_as: Annotated[tuple[tuple[str, str], ...], define_class_mapping(STRING)] = ()
