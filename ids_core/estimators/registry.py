"""Define the classifier registry. To add a classifier, add an entry to `_BUILT_IN_CLASSIFIERS`.

Each factory imports its estimator when it is called, so that reading a file or rendering a page does not wait for
scikit-learn or LightGBM to load.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from ids_core.config import (
    BoostingParams,
    ConfigT,
    CustomMethod,
    ForestParams,
    KnnParams,
    MethodRegistry,
    SeedConfig,
    StageConfig,
    TreeParams,
    TwoStageParams,
)
from ids_core.exceptions import InputError

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


@dataclass(frozen=True)
class EstimatorSpec(Generic[ConfigT]):
    """A registry entry declares how an estimator is built and what the fitting code passes to it."""

    title: str
    params_type: type[ConfigT]
    """`build_estimator` receives settings of this type."""
    build_estimator: Callable[[ConfigT], "BaseEstimator"]
    """The factory builds a single-threaded scikit-learn classifier that accepts `class_weight` and `sample_weight`."""
    relative_cost: int
    """The cost estimates the time to fit and predict, relative to a decision tree. It orders tasks and breaks ties."""
    has_continuous_input: bool = False
    """If true, the estimator combines features and so receives scaled values, rather than the bins of a tree."""
    is_two_stage: bool = False
    """If true, the estimator is a `TwoStageClassifier`, which accepts `benign_classes` and `binary_sample_weight`."""
    is_forest: bool = False
    """If true, the estimator is a `BaseForest`, whose trees can be fitted and evaluated one at a time."""
    predict_params: Mapping[str, Any] = field(default_factory=dict)
    """These keyword arguments are passed to the `predict_proba` of the estimator, or of each tree of a forest."""


@dataclass(frozen=True)
class EstimatorConfig:
    """An estimator config pairs a registry entry with the values of its hyperparameters."""

    name: str
    params: StageConfig
    spec: EstimatorSpec[Any] = field(repr=False, compare=False)

    @staticmethod
    def from_name(name: str, settings: StageConfig) -> "EstimatorConfig":
        """Return the registered or custom classifier `name`, with its hyperparameters taken from `settings`."""
        if name not in CLASSIFIERS and not isinstance(name, CustomMethod):
            raise InputError(f"Parameter 'classifier' must be one of {', '.join(CLASSIFIERS)}, not {name!r}.")
        spec = CLASSIFIERS[name]
        return EstimatorConfig(name, settings.get_stage_config(spec.params_type), spec)


def is_classifier_instance(value: object) -> bool:
    """Return whether `value` is a scikit-learn classifier. Plain data is rejected without importing the library."""
    if not hasattr(value, "__sklearn_tags__"):
        return False
    from sklearn.base import ClassifierMixin, is_classifier

    # The tags do not show a classifier whose class lists `BaseEstimator` before the mixin.
    return isinstance(value, ClassifierMixin) or bool(is_classifier(value))


def _build_custom_spec(method: CustomMethod) -> EstimatorSpec[Any]:
    build_estimator = partial(_build_custom_classifier, method)
    return EstimatorSpec(str(method), SeedConfig, build_estimator, relative_cost=20, has_continuous_input=True)


def _build_custom_classifier(method: CustomMethod, params: SeedConfig) -> "BaseEstimator":
    from ids_core.estimators.classifiers import EstimatorAdapter

    return EstimatorAdapter(method.instantiate(params.seed), method=method)


def _build_knn(params: KnnParams) -> "BaseEstimator":
    from ids_core.estimators.classifiers import TieAwareKNNClassifier

    return TieAwareKNNClassifier(params.neighbours)


def _get_tree_parameters(params: TreeParams) -> dict[str, Any]:
    return {
        "criterion": params.criterion,
        "max_depth": params.depth or None,
        "min_samples_leaf": params.leaf,
        "random_state": params.seed,
    }


def _build_decision_tree(params: TreeParams) -> "BaseEstimator":
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(**_get_tree_parameters(params))


def build_random_forest(params: ForestParams) -> "BaseEstimator":
    """Return an unfitted random forest."""
    from ids_core.estimators.forest import RandomForest

    return RandomForest(params.trees, **_get_tree_parameters(params))


def _build_extra_trees(params: ForestParams) -> "BaseEstimator":
    from ids_core.estimators.forest import ExtraTrees

    return ExtraTrees(params.trees, **_get_tree_parameters(params))


def build_boosted_trees(params: BoostingParams) -> "BaseEstimator":
    """Return an unfitted, deterministic, single-threaded LightGBM classifier."""
    from ids_core.estimators.boosting import BoostingClassifier

    return BoostingClassifier(
        n_estimators=params.rounds,
        learning_rate=float(np.clip(10 / params.rounds, 0.1, 0.25)),  # Fewer rounds need larger steps.
        reg_lambda=1.0,  # Without regularization, boosting many nearly separable classes diverges.
        colsample_bytree=0.5,
        min_split_gain=0.1,  # Splits of negligible gain would take a fifth of the training time.
        # These two limits count rows, not weights, and one row may represent thousands of flows.
        min_child_samples=0,
        min_data_in_bin=1,
        random_state=params.seed,
        n_jobs=1,
        force_col_wise=True,
        deterministic=True,
        verbose=-1,
    )


def _build_two_stage_classifier(params: TwoStageParams) -> "BaseEstimator":
    from ids_core.estimators.classifiers import TwoStageClassifier

    return TwoStageClassifier(build_boosted_trees(params), _build_decision_tree(params))


def _build_logistic_regression(params: StageConfig) -> "BaseEstimator":
    from sklearn.linear_model import LogisticRegression

    return _adapt_estimator(LogisticRegression(tol=1e-3, max_iter=2000), standardize=True)


def _build_naive_bayes(params: StageConfig) -> "BaseEstimator":
    from sklearn.naive_bayes import GaussianNB

    return _adapt_estimator(GaussianNB())


def _build_perceptron(params: SeedConfig) -> "BaseEstimator":
    from ids_core.estimators.perceptron import CancellableMLPClassifier

    return _adapt_estimator(CancellableMLPClassifier(tol=1e-3, random_state=params.seed), standardize=True)


def _adapt_estimator(estimator: "BaseEstimator", *, standardize: bool = False) -> "BaseEstimator":
    from ids_core.estimators.classifiers import EstimatorAdapter

    return EstimatorAdapter(estimator, standardize)


_SKIP_VALIDATION = {"check_input": False}
"""Binned features are always finite and float32, so a tree need not validate them again."""

_BUILT_IN_CLASSIFIERS: dict[str, EstimatorSpec[Any]] = {
    "knn": EstimatorSpec("KNN", KnnParams, _build_knn, relative_cost=2, has_continuous_input=True),
    "dt": EstimatorSpec(
        "Decision tree", TreeParams, _build_decision_tree, relative_cost=1, predict_params=_SKIP_VALIDATION
    ),
    "rf": EstimatorSpec(
        "Random forest",
        ForestParams,
        build_random_forest,
        relative_cost=10,
        is_forest=True,
        predict_params=_SKIP_VALIDATION,
    ),
    "et": EstimatorSpec(
        "Extra trees",
        ForestParams,
        _build_extra_trees,
        relative_cost=8,
        is_forest=True,
        predict_params=_SKIP_VALIDATION,
    ),
    "gbt": EstimatorSpec("Boosted trees", BoostingParams, build_boosted_trees, relative_cost=12),
    "two": EstimatorSpec(
        "Two-step detector", TwoStageParams, _build_two_stage_classifier, relative_cost=2, is_two_stage=True
    ),
    "lr": EstimatorSpec(
        "Logistic regression", StageConfig, _build_logistic_regression, relative_cost=8, has_continuous_input=True
    ),
    "nb": EstimatorSpec("Naive Bayes", StageConfig, _build_naive_bayes, relative_cost=1, has_continuous_input=True),
    "mlp": EstimatorSpec("MLP", SeedConfig, _build_perceptron, relative_cost=30, has_continuous_input=True),
}
CLASSIFIERS = MethodRegistry(_build_custom_spec, _BUILT_IN_CLASSIFIERS)
