"""Define the frozen configuration of each stage, and the field types that validate it."""

from ids_core.config.fields import (
    FRACTION,
    MAX_FEATURE_COUNT,
    NAME_SET,
    STRING,
    SUBSET_SIZE,
    THRESHOLD,
    FieldType,
    allow_none,
    define_choice,
    define_list,
    define_method,
    define_number,
)
from ids_core.config.methods import CustomMethod, MethodRegistry
from ids_core.config.stages import (
    ATTACK_WEIGHT,
    IGR_RANKER,
    TARGET_COUNT,
    BinningConfig,
    BinningMethod,
    BoostingParams,
    ClassMapping,
    ClockFormat,
    ConfigT,
    DatasetConfig,
    EvaluationProtocol,
    FeatureSelection,
    FeatureSubsetSize,
    ForestParams,
    KnnParams,
    LocalTrafficFilter,
    NoveltyConfig,
    Objective,
    RankingConfig,
    SamplingConfig,
    SeedConfig,
    StageConfig,
    TrafficConfig,
    TreeParams,
    TwoStageParams,
)

__all__ = [
    "ATTACK_WEIGHT", "FRACTION", "IGR_RANKER", "MAX_FEATURE_COUNT", "NAME_SET", "STRING", "SUBSET_SIZE", "TARGET_COUNT",
    "THRESHOLD", "BinningConfig", "BinningMethod", "BoostingParams", "ClassMapping", "ClockFormat", "ConfigT",
    "CustomMethod", "DatasetConfig", "EvaluationProtocol", "FeatureSelection", "FeatureSubsetSize", "FieldType",
    "ForestParams", "KnnParams", "LocalTrafficFilter", "MethodRegistry", "NoveltyConfig", "Objective", "RankingConfig",
    "SamplingConfig", "SeedConfig", "StageConfig", "TrafficConfig", "TreeParams", "TwoStageParams", "allow_none",
    "define_choice", "define_list", "define_method", "define_number",
]  # fmt: skip
