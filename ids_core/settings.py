"""Define the flat, validated `Settings`, and its text form for URLs and the command line."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic_core import core_schema

from ids_core.config import (
    ATTACK_WEIGHT,
    IGR_RANKER,
    SUBSET_SIZE,
    THRESHOLD,
    BoostingParams,
    ClassMapping,
    CustomMethod,
    DatasetConfig,
    FeatureSelection,
    FeatureSubsetSize,
    FieldType,
    ForestParams,
    KnnParams,
    LocalTrafficFilter,
    NoveltyConfig,
    RankingConfig,
    SamplingConfig,
    define_choice,
    define_list,
    define_method,
    define_number,
)
from ids_core.estimators import CLASSIFIERS, is_classifier_instance
from ids_core.exceptions import InputError
from ids_core.feature_selection import RANKERS
from ids_core.io import find_column
from ids_core.preprocessing import RESAMPLERS

DEFAULT_CLASSIFIER = "rf"
COMPACT_RANKERS = ("search", "alarm")
"""Under `most_features`, these rankers also select features: one for classification and one for detection."""

_CUTOFF_TITLES = {"own": "its own", "aim": "tuned"}
_CUTOFF = replace(define_number(0.0, 1.0, _CUTOFF_TITLES), summarize=lambda key: _CUTOFF_TITLES.get(key, str(key)))
_CLASSIFIER = define_method(
    CLASSIFIERS, lambda key: CLASSIFIERS[key].title, "a scikit-learn classifier", is_classifier_instance
)
_RESAMPLER = define_method(
    RESAMPLERS,
    lambda key: RESAMPLERS[key].title,
    "an imbalanced-learn sampler",
    lambda value: hasattr(value, "fit_resample"),
)
_SCORING_FUNCTION = "a scoring function f(X, y)"
_RANKER = define_method(RANKERS, lambda key: RANKERS[key].title, _SCORING_FUNCTION, callable)
_CANDIDATE_RANKER = define_method(
    [name for name in RANKERS if name not in COMPACT_RANKERS], None, _SCORING_FUNCTION, callable
)

SavedClassSetting = tuple[str, tuple[str, ...], float | None]
"""An entry holds a setting's name, the labels in the files that made up a class, and the class's value."""
_SAVED_CLASS_SETTING = core_schema.tuple_schema(
    [
        core_schema.literal_schema(["benign", "targets", "weights"]),
        core_schema.tuple_variable_schema(core_schema.str_schema()),
        core_schema.nullable_schema(ATTACK_WEIGHT.schema),
    ]
)
_SAVED_CLASS_SETTINGS = FieldType(
    core_schema.custom_error_schema(
        core_schema.tuple_variable_schema(_SAVED_CLASS_SETTING),
        "setting",
        custom_error_message='a list of entries such as ["targets", ["Bot"], 500]',
    ),
    json.loads,
    lambda entries: json.dumps(entries, ensure_ascii=False, separators=(",", ":")),
)


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(
    BoostingParams, ForestParams, KnnParams, RankingConfig, LocalTrafficFilter, SamplingConfig, DatasetConfig
):
    """All trials of a study share these settings."""

    resampler: Annotated[str, _RESAMPLER] = SamplingConfig.resampler


@dataclass(frozen=True, kw_only=True)
class DetectorConfig(FeatureSelection, TrainingConfig):
    """A detector config extends the training settings with a feature selection, a classifier and a cutoff."""

    ranker: Annotated[str, _RANKER] = IGR_RANKER
    classifier: Annotated[str | None, _CLASSIFIER] = None
    cutoff: Annotated[float | Literal["own", "aim"], _CUTOFF] = "own"


@dataclass(frozen=True, kw_only=True)
class Settings(ClassMapping, NoveltyConfig, DetectorConfig):
    """The settings of all stages are combined in one immutable, validated object.

    All parameters are optional keywords, whose defaults and ranges are in docs/settings.md. Lists and dicts are
    stored as tuples, and an invalid value raises `InputError`. `classifier`, `resampler` and `ranker` also accept a
    scikit-learn classifier, an imbalanced-learn sampler and a scoring function, which are copied.

    Parameters
    ----------
    label, benign, rename, without_classes, put_back, leave_out, feature_set
        The label column, the classes and the feature columns of the dataset.
    protocol, hold_out, test_fraction, clock, seed, cap, floor, total, targets, resampler, m, k
        The train/test split and the resampling.
    binning, without, ranker, threshold, size, features
        The feature ranking and the feature subset of the current detector.
    classifier, cutoff
        The classifier and the cutoff of the current detector.
    thresholds, sizes, classifiers
        The feature subsets and the classifiers of a study.
    neighbours, criterion, depth, leaf, trees, rounds
        The hyperparameters of the classifiers.
    flows_per_day, attack_share, weights, aim, detect, budget, most_features, unfamiliar
        The expected traffic, the objective of the recommendation and the novelty detection rate.
    without_hosts, suspects, same_as
        The filter on local traffic and the class mapping of an external test set.
    candidate_ranker
        The ranker of the candidates' subsets under `most_features`, while `ranker` is "search" or "alarm".
    before_merge
        The values that the dashboard restores when merged classes are separated. No stage reads them.
    """

    thresholds: Annotated[tuple[float | None, ...], define_list(THRESHOLD)] = (0.5, 0.4, 0.3, 0.2, 0.1, None)
    sizes: Annotated[tuple[FeatureSubsetSize, ...] | None, define_list(SUBSET_SIZE)] = None
    classifiers: Annotated[tuple[str, ...], define_list(_CLASSIFIER)] = ("knn", "dt", "rf")
    candidate_ranker: Annotated[str, _CANDIDATE_RANKER] = IGR_RANKER
    before_merge: Annotated[tuple[SavedClassSetting, ...], _SAVED_CLASS_SETTINGS] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not field.default:  # A default of None means unset, and need not match the field type.
                object.__setattr__(self, field.name, validate_setting(field.name, value))
        if self.protocol == "paper" and self.hold_out == "later":
            raise InputError("hold_out must be 'random', not 'later', when protocol is 'paper', which splits randomly.")

    @property
    def effective_classifier(self) -> str:
        """Return `classifier` if set, else the default classifier if the study has it, else the study's first."""
        if self.classifier:
            return self.classifier
        return DEFAULT_CLASSIFIER if DEFAULT_CLASSIFIER in self.classifiers else self.classifiers[0]

    @property
    def effective_candidate_ranker(self) -> str:
        """Return the ranker of the candidates' feature subsets, which adopting a candidate does not change."""
        return self.candidate_ranker if self.most_features and self.ranker in COMPACT_RANKERS else self.ranker

    @property
    def feature_selections(self) -> tuple[FeatureSelection, ...]:
        """Return the study's feature selections, from `sizes` if it is set and otherwise from `thresholds`."""
        if self.sizes:
            return tuple(FeatureSelection(ranker=self.ranker, size=size) for size in self.sizes)
        return tuple(FeatureSelection(ranker=self.ranker, threshold=threshold) for threshold in self.thresholds)

    @property
    def custom_methods(self) -> list[CustomMethod]:
        """Return the user's own classifiers, sampler and scoring functions among the settings."""
        values = self.classifier, *self.classifiers, self.resampler, self.ranker, self.candidate_ranker
        return [value for value in values if isinstance(value, CustomMethod)]

    def but(self, **changes: Any) -> "Settings":
        """Return a copy with `changes` applied, resetting any other setting that would override one of them."""
        if "threshold" in changes:
            changes.setdefault("size", None)
        elif "feature_set" in changes and self.threshold == _get_default_threshold(self.feature_set):
            changes["threshold"] = _get_default_threshold(changes["feature_set"])
        if "size" in changes:
            changes.setdefault("features", ())
        if "thresholds" in changes:
            changes.setdefault("sizes", None)
        if "ranker" in changes:
            changes["ranker"] = validate_setting("ranker", changes["ranker"])
        if changes.get("ranker", self.ranker) != self.ranker:
            is_compact = self.most_features and changes["ranker"] in COMPACT_RANKERS
            changes.setdefault("candidate_ranker", self.effective_candidate_ranker if is_compact else IGR_RANKER)
        changed = replace(self, **changes)
        if "classifiers" in changes and "classifier" not in changes and self.classifier not in changed.classifiers:
            return replace(changed, classifier=None)
        return changed

    def exclude_features(self, names: Collection[str]) -> "Settings":
        """Return a copy with `names` added to `without` and removed from `features`.

        If that removes all named features, the copy selects the same number of the best remaining ones.
        """
        features = [name for name in self.features if not find_column(name, names)]
        size = len(self.features) if self.features and not features else self.size
        return self.but(without=[*self.without, *names], features=features, size=size)

    def with_seed_offset(self, offset: int) -> "Settings":
        """Return these settings with `offset` added to `seed`, modulo 2**31."""
        return self.but(seed=(self.seed + offset) % 2**31) if offset else self

    def serialize_fields(self) -> dict[str, str]:
        """Return the text of every setting that is not unset, in the format that `with_overrides` parses."""
        texts = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                texts[field.name] = format_setting(field.name, value)
        return texts

    def serialize_overrides(self) -> dict[str, str]:
        """Return the text of every setting that differs from its default."""
        defaults = replace(DEFAULT_SETTINGS, threshold=_get_default_threshold(self.feature_set))
        return {
            name: text
            for name, text in self.serialize_fields().items()
            if getattr(self, name) != getattr(defaults, name)
        }

    def with_overrides(self, texts: Mapping[str, str]) -> "Settings":
        """Return a copy with the settings in `texts` parsed and applied as by `but`."""
        if unknown_names := [name for name in texts if name not in SETTING_NAMES]:
            raise InputError(f"There is no setting {unknown_names[0]}. The settings are {', '.join(SETTING_NAMES)}.")
        return self.but(**{name: parse_setting(name, text) for name, text in texts.items()})


def _get_default_threshold(feature_set: str) -> float | None:
    """Return the threshold that `but` gives `feature_set`. The common features are so few that all are kept."""
    return None if feature_set == "common" else DEFAULT_SETTINGS.threshold


def _get_field_type(annotation: Any) -> FieldType:
    arguments = get_args(annotation)
    return define_choice(arguments) if get_origin(annotation) is Literal else arguments[1]


def validate_setting(name: str, value: object) -> Any:
    """Return the stored form of `value` for the setting `name`, or raise `InputError`."""
    return _FIELD_TYPES[name].validate(name, value)


def parse_setting(name: str, text: str) -> Any:
    """Return the validated value that `text` encodes for the setting `name`, or raise `InputError`."""
    return _FIELD_TYPES[name].parse(name, text)


def format_setting(name: str, value: object) -> str:
    """Return a stored value of the setting `name` as the text that `parse_setting` accepts."""
    return _FIELD_TYPES[name].encode(value)


def summarize_setting(name: str, value: object) -> str:
    """Return a stored value of the setting `name` as short text for a table cell."""
    field_type = _FIELD_TYPES[name]
    return (field_type.summarize or field_type.encode)(value)


def get_setting_bounds(name: str) -> tuple[float, float]:
    """Return the inclusive minimum and maximum of the numeric setting `name`."""
    bounds = _FIELD_TYPES[name].bounds
    assert bounds is not None, f"{name} is not a numeric setting."
    return bounds


_FIELD_TYPES = {field.name: _get_field_type(field.type) for field in fields(Settings)}
SETTING_NAMES = tuple(_FIELD_TYPES)
DEFAULT_SETTINGS = Settings()
