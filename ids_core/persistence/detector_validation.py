"""Validate that the parts of a decoded detector agree, so that scoring cannot index out of bounds."""

from typing import Any

import numpy as np

from ids_core.datasets import COMMON_FEATURE_NAMES, CommonFeature
from ids_core.detection import BenignProfile, Detector, NoveltyDetector
from ids_core.estimators import is_index_array, require_valid
from ids_core.evaluation import FittedModel
from ids_core.exceptions import InputError
from ids_core.io import check_name_lengths

_MAX_BIN_EDGE_COUNT, _MAX_ONE_HOT_WIDTH, _MAX_LANDMARK_COUNT = 255, 65, 20_000
_TICKS_PER_SECOND = (None, 1.0, 1e3, 1e6)


def validate_detector(detector: Detector) -> None:
    """Raise an `InputError` that names the first invalid part of `detector`."""
    features, classes, scaler = detector.features, detector.classes, detector.scaler
    names = {feature.name for feature in features}
    is_valid = 0 < len(names) == len(features) and names <= set(detector.feature_names)
    require_valid(is_valid, "detector.features must be one or more distinct items of detector.feature_names")
    is_common = [isinstance(feature, CommonFeature) for feature in features]
    is_valid = not any(is_common) or (all(is_common) and names <= set(COMMON_FEATURE_NAMES))
    require_valid(is_valid, "detector.features must all be of the common schema if one of them is")
    require_valid(1 < len(set(classes)) == len(classes), "detector.classes must be two or more distinct names")
    check_name_lengths("detector.json", "class name", classes)
    for name in ("trained_class_indices", "benign_class_indices"):
        require_valid(is_index_array(getattr(detector, name), len(classes)), f"detector.{name} must index the classes")
    is_valid = detector.meter_profile.ticks_per_second in _TICKS_PER_SECOND
    require_valid(is_valid, "detector.meter_profile.ticks_per_second must be 1, 1e3, 1e6 or null")
    _check_lengths("scaler", scaler, len(features), *vars(scaler))
    _check_lengths("training_range", detector.training_range, len(features), *vars(detector.training_range))
    require_valid(scaler.data_range.min() > 0, "detector.scaler.data_range must be positive")
    for feature, ranks, minimum in zip(features, scaler.category_ranks, scaler.data_min, strict=True):
        code_count = len(feature.categories) + 1
        is_valid = ranks is None
        if feature.value_type == "category":
            is_valid = np.shape(ranks) == (code_count,) and is_index_array(ranks, code_count + 1)  # type: ignore[arg-type]
            is_valid = is_valid and 0 <= minimum < code_count
        require_valid(is_valid, f"detector.scaler must match the categories of {feature.name!r:.80}")
    _validate_model("model", detector.model, len(features), len(classes))
    if detector.novelty_detector:
        _validate_novelty_detector(detector.novelty_detector, len(features), len(classes))
    if detector.benign_profile:
        _validate_benign_profile(detector.benign_profile)


def _check_lengths(key: str, record: object, feature_count: int, *names: str) -> None:
    for name in names:
        is_valid = len(getattr(record, name)) == feature_count
        require_valid(is_valid, f"detector.{key}.{name} must have {feature_count} items, one for each feature")


def _count_encoded_columns(key: str, record: Any, feature_count: int) -> int:
    """Return the number of columns after one-hot encoding with the validated `one_hot_widths` of `record`."""
    _check_lengths(key, record, feature_count, "one_hot_widths")
    is_valid = is_index_array(record.one_hot_widths, _MAX_ONE_HOT_WIDTH + 1)
    require_valid(is_valid, f"detector.{key}.one_hot_widths must be from 0 to {_MAX_ONE_HOT_WIDTH}")
    return int(np.maximum(record.one_hot_widths, 1).sum())


def _validate_model(key: str, model: FittedModel, feature_count: int, class_count: int) -> None:
    encoder, encoder_key, column_count = model.encoder, f"{key}.encoder", feature_count
    require_valid(model.class_count == class_count, f"detector.{key}.class_count must be {class_count}")
    is_valid = model.estimator.has_binned_input == (encoder.one_hot_widths is None)
    require_valid(is_valid, f"detector.{encoder_key}.one_hot_widths must be null for trees, and only for trees")
    if encoder.one_hot_widths is None:
        _check_lengths(encoder_key, encoder, feature_count, "bin_edges", "bin_values")
        for edges, values in zip(encoder.bin_edges, encoder.bin_values, strict=True):
            is_valid = len(values) - 1 == len(edges) <= _MAX_BIN_EDGE_COUNT and _is_sorted(edges)
            requirement = f"must be at most {_MAX_BIN_EDGE_COUNT} sorted numbers, one fewer than bin_values"
            require_valid(is_valid, f"detector.{encoder_key}.bin_edges {requirement}")
    else:
        column_count = _count_encoded_columns(encoder_key, encoder, feature_count)
    try:
        model.estimator.validate(column_count, class_count)
    except InputError as error:
        raise type(error)(f"detector.{key}.estimator: {error}") from None


def _validate_novelty_detector(novelty: NoveltyDetector, feature_count: int, class_count: int) -> None:
    key, indices = "novelty_detector", novelty.attack_feature_indices
    _check_lengths(f"{key}.transformer", novelty.transformer, feature_count, "mean", "scale")
    require_valid(novelty.transformer.scale.min() > 0, f"detector.{key}.transformer.scale must be positive")
    column_count = _count_encoded_columns(f"{key}.transformer", novelty.transformer, feature_count)
    is_valid = 0 < len(novelty.landmarks) <= _MAX_LANDMARK_COUNT and novelty.landmarks.shape[1] == column_count
    requirement = f"must have 1 to {_MAX_LANDMARK_COUNT:,} rows of {column_count} numbers up to 1e9"
    require_valid(is_valid and np.abs(novelty.landmarks).max() <= 1e9, f"detector.{key}.landmarks {requirement}")
    is_valid = bool(indices) and is_index_array(indices, feature_count)
    require_valid(is_valid, f"detector.{key}.attack_feature_indices must index the features")
    _validate_model(f"{key}.attack_model", novelty.attack_model, len(indices), class_count)
    for name in ("reference_distances", "reference_probabilities"):
        values = getattr(novelty, name)
        require_valid(len(values) and _is_sorted(values), f"detector.{key}.{name} must be sorted and not empty")


def _validate_benign_profile(profile: BenignProfile) -> None:
    _check_lengths("benign_profile", profile, len(profile.features), "lower_bounds", "upper_bounds", "scale")
    require_valid(profile.scale.min() > 0, "detector.benign_profile.scale must be positive")
    features = {index: feature for index, feature in enumerate(profile.features) if feature.value_type == "category"}
    is_valid = profile.frequent_categories.keys() == features.keys() and all(
        is_index_array(codes, len(features[index].categories) + 1)
        for index, codes in profile.frequent_categories.items()
    )
    require_valid(is_valid, "detector.benign_profile.frequent_categories must index each feature's categories")


def _is_sorted(values: Any) -> bool:
    return bool((values[1:] >= values[:-1]).all())
