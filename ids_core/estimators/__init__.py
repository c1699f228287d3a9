"""Provide the classifier registry, its estimators and the nearest-neighbor search."""

from ids_core.estimators.conversion import convert_binned_estimator, convert_continuous_estimator
from ids_core.estimators.neighbors import NeighborSearch
from ids_core.estimators.portable import (
    BoostingModel,
    ForestModel,
    GaussianModel,
    NeighborModel,
    NetworkModel,
    PortableModel,
    TwoStageModel,
)
from ids_core.estimators.registry import (
    CLASSIFIERS,
    EstimatorConfig,
    build_boosted_trees,
    build_random_forest,
    is_classifier_instance,
)
from ids_core.estimators.trees import TreeEnsemble, is_index_array, require_valid

__all__ = [
    "CLASSIFIERS", "BoostingModel", "EstimatorConfig", "ForestModel", "GaussianModel", "NeighborModel",
    "NeighborSearch", "NetworkModel", "PortableModel", "TreeEnsemble", "TwoStageModel", "build_boosted_trees",
    "build_random_forest", "convert_binned_estimator", "convert_continuous_estimator", "is_classifier_instance",
    "is_index_array", "require_valid",
]  # fmt: skip
