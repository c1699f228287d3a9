"""Encode a fitted detector as JSON and a buffer of arrays, and decode and validate it.

docs/project-file.md specifies the format. The schemas below are the only source of types, so the content of a file
cannot select code to import or call.
"""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ids_core.config import STRING, define_choice, define_number
from ids_core.datasets import CommonFeature, Feature, FlowMeterProfile
from ids_core.detection import (
    BenignProfile,
    Choice,
    Detector,
    HoldoutCounts,
    NoveltyDetector,
    NoveltyTransformer,
    Proportion,
    TrainingRange,
)
from ids_core.estimators import (
    BoostingModel,
    ForestModel,
    GaussianModel,
    NeighborModel,
    NetworkModel,
    TreeEnsemble,
    TwoStageModel,
)
from ids_core.evaluation import FeatureEncoder, FittedModel
from ids_core.exceptions import InputError
from ids_core.io import MAX_CATEGORY_COUNT, MAX_CLASS_COUNT, MAX_COLUMN_COUNT
from ids_core.persistence.detector_validation import validate_detector
from ids_core.persistence.validation import validate_json
from ids_core.preprocessing import FeatureScaler

_MAX_LAYER_COUNT, _MAX_TRAINING_COLUMN_COUNT = 16, 100_000


class _Array(NamedTuple):
    dtype: str
    dimension_count: int = 1


class _Optional(NamedTuple):
    schema: Any


class _Tuple(NamedTuple):
    schema: Any
    max_length: int = MAX_COLUMN_COUNT


class _Record(NamedTuple):
    """Each key is an attribute of the encoded object, and a keyword argument of `build` when it is decoded."""

    build: Callable[..., Any]
    keys: dict[str, Any]


class _Union(NamedTuple):
    """The key `kind` names one of the `records`."""

    records: dict[str, _Record]


class _Converted(NamedTuple):
    """The value is stored as `encode` returns it, and `decode` reverses that."""

    schema: Any
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def _parse_float(key: str, value: Any) -> float:
    if not isinstance(value, float) or not math.isfinite(value):
        raise InputError(f"{key} must be a finite floating-point number, not {value!r:.80}.")
    return value


_FLOATS, _MATRIX, _INTEGERS, _BYTES = _Array("<f8"), _Array("<f8", 2), _Array("<i4"), _Array("u1")
_COUNT, _CLASS_INDICES = define_number(0, 10**15), _Tuple(define_number(0, MAX_CLASS_COUNT))
_FEATURE_INDEX = define_number(0, 10**6)
_TREES = _Record(
    TreeEnsemble,
    {
        "node_counts": _INTEGERS,
        "features": _Array("<i2"),
        "thresholds": _Array("<i2"),
        "left_offsets": _INTEGERS,
        "right_offsets": _INTEGERS,
    },
)


def _define_model(model_class: type, **keys: Any) -> _Record:
    return _Record(model_class, {"classes": _INTEGERS, **keys})


_TREE_MODELS = {
    "forest": _define_model(
        ForestModel, trees=_TREES, entry_counts=_BYTES, entry_columns=_BYTES, entry_probabilities=_FLOATS
    ),
    "boosting": _define_model(BoostingModel, trees=_TREES, node_scores=_FLOATS),
}
_MODELS = _TREE_MODELS | {
    "two-stage": _define_model(
        TwoStageModel, binary_model=_Union(_TREE_MODELS), group_models=_Tuple(_Union(_TREE_MODELS), 2)
    ),
    "neighbors": _define_model(
        NeighborModel, rows=_MATRIX, row_columns=_INTEGERS, neighbor_count=_COUNT, class_weights=_FLOATS
    ),
    "network": _define_model(
        NetworkModel,
        input_mean=_FLOATS,
        input_scale=_FLOATS,
        weights=_Tuple(_MATRIX, _MAX_LAYER_COUNT),
        biases=_Tuple(_FLOATS, _MAX_LAYER_COUNT),
    ),
    "gaussian": _define_model(GaussianModel, log_priors=_FLOATS, means=_MATRIX, variances=_MATRIX),
}
_ENCODER = _Record(
    FeatureEncoder,
    {
        "feature_indices": _Tuple(_FEATURE_INDEX),
        "bin_edges": _Tuple(_FLOATS),
        "bin_values": _Tuple(_BYTES),
        "one_hot_widths": _Optional(_INTEGERS),
    },
)
_MODEL = _Record(
    partial(FittedModel, predict_params={}), {"encoder": _ENCODER, "estimator": _Union(_MODELS), "class_count": _COUNT}
)
_FEATURE_KEYS = {
    "name": STRING,
    "value_type": define_choice(["number", "hexadecimal", "boolean", "port", "category", "time"]),
    "categories": _Tuple(str, MAX_CATEGORY_COUNT),
    "is_case_sensitive": bool,
}
_FEATURE = _Union({"column": _Record(Feature, _FEATURE_KEYS), "common": _Record(CommonFeature, _FEATURE_KEYS)})
_SCALER = _Record(
    FeatureScaler,
    dict.fromkeys(["data_min", "data_range", "missing_fill_values", "infinity_fill_values"], _FLOATS)
    | {"category_ranks": _Tuple(_Optional(_INTEGERS))},
)
_METER_PROFILE = _Record(
    FlowMeterProfile,
    {
        "ticks_per_second": _Optional(_parse_float),
        "has_frame_sizes": _Optional(bool),
        "has_flag_counts": _Optional(bool),
        "has_uptime_clock": bool,
    },
)
# The keys that repeat a part of the detector are left out, and `decode_detector` fills them in.
_NOVELTY_DETECTOR = _Record(
    partial(NoveltyDetector, benign_class_indices=()),
    {
        "transformer": _Record(
            partial(NoveltyTransformer, None),  # type: ignore[arg-type]
            {"mean": _FLOATS, "scale": _FLOATS, "one_hot_widths": _INTEGERS},
        ),
        "landmarks": _Array("<f4", 2),
        "attack_model": _Optional(_MODEL),
        "attack_feature_indices": _Converted(_Tuple(_FEATURE_INDEX), tuple, list),
        "reference_distances": _FLOATS,
        "reference_probabilities": _Array("<f4"),
    },
)
_CATEGORY_MAPPING = _Converted(
    _Tuple(_Optional(_INTEGERS)),
    lambda codes: [codes.get(index) for index in range(max(codes, default=-1) + 1)],
    lambda items: {index: codes for index, codes in enumerate(items) if codes is not None},
)
_BENIGN_PROFILE = _Record(
    partial(BenignProfile, ()),
    {"lower_bounds": _FLOATS, "upper_bounds": _FLOATS, "scale": _FLOATS, "frequent_categories": _CATEGORY_MAPPING},
)
_MASK = _Converted(_BYTES, np.asarray, lambda values: values > 0)
_PROPORTION = _Record(Proportion, {"count": _COUNT, "total_count": define_number(1, 10**15)})
_HOLDOUT_COUNTS = _Optional(_Record(HoldoutCounts, {"alert_rate": _PROPORTION, "novelty_rate": _PROPORTION}))
_DETECTOR = _Record(
    Detector,
    {
        "feature_names": _Tuple(STRING, _MAX_TRAINING_COLUMN_COUNT),
        "features": _Tuple(_FEATURE),
        "scaler": _SCALER,
        "model": _MODEL,
        "classes": _Tuple(STRING, MAX_CLASS_COUNT),
        "trained_class_indices": _INTEGERS,
        "benign_class_indices": _CLASS_INDICES,
        "meter_profile": _METER_PROFILE,
        "training_columns": _Tuple(str, _MAX_TRAINING_COLUMN_COUNT),
        "is_trained_on_rare": bool,
        "training_range": _Record(
            TrainingRange, {"lower_bounds": _FLOATS, "upper_bounds": _FLOATS, "has_missing_values": _MASK}
        ),
        "novelty_detector": _Optional(_NOVELTY_DETECTOR),
        "benign_profile": _Optional(_BENIGN_PROFILE),
        "novelty_threshold": _Converted(
            _Optional(_parse_float),
            lambda value: None if value == np.inf else float(value),
            lambda value: np.inf if value is None else value,
        ),
        "benign_holdout_counts": _HOLDOUT_COUNTS,
        "local_attack_counts": _HOLDOUT_COUNTS,
    },
)


def encode_detector(detector: Detector) -> tuple[Any, bytes]:
    """Return the JSON value and the array buffer of `detector`, whose models must be portable."""
    buffer = bytearray()

    def encode(value: Any, schema: Any) -> Any:
        match schema:
            case _Array():
                array, offset = np.ascontiguousarray(value, schema.dtype), len(buffer)
                buffer.extend(array.tobytes())
                return {"offset": offset, "shape": array.shape}
            case _Optional():
                return None if value is None else encode(value, schema.schema)
            case _Tuple():
                return [encode(item, schema.schema) for item in value]
            case _Record():
                return {name: encode(getattr(value, name), item) for name, item in schema.keys.items()}
            case _Union():
                kind = next(kind for kind, record in schema.records.items() if record.build is type(value))
                return {"kind": kind} | encode(value, schema.records[kind])
            case _Converted():
                return encode(schema.encode(value), schema.schema)
        return value

    if (novelty := detector.novelty_detector) and novelty.attack_model is detector.model:
        detector = replace(detector, novelty_detector=replace(novelty, attack_model=None))  # type: ignore[arg-type]
    return json.loads(json.dumps(encode(detector, _DETECTOR), default=np.generic.item)), bytes(buffer)


class _Decoder:
    """The decoder requires arrays to follow each other in `buffer`, so that together they cannot exceed its size."""

    def __init__(self, buffer: bytes) -> None:
        self.buffer, self.offset = buffer, 0

    def decode_value(self, key: str, value: Any, schema: Any) -> Any:
        """Return the object that `value` encodes, or raise an `InputError` that names the invalid key."""
        match schema:
            case _Array():
                return self._read_array(key, value, schema)
            case _Optional():
                return None if value is None else self.decode_value(key, value, schema.schema)
            case _Tuple():
                if len(validate_json(key, value, list)) > schema.max_length:
                    raise InputError(f"{key} must have at most {schema.max_length:,} items, not {len(value):,}.")
                return validate_json(key, value, [partial(self.decode_value, schema=schema.schema)])
            case _Record():
                decoders = {name: partial(self.decode_value, schema=item) for name, item in schema.keys.items()}
                return schema.build(**validate_json(key, value, decoders))
            case _Union():
                kind = validate_json(key, value, {"kind": define_choice(schema.records)})["kind"]
                return self.decode_value(key, value, schema.records[kind])
            case _Converted():
                return schema.decode(self.decode_value(key, value, schema.schema))
        return validate_json(key, value, schema)

    def _read_array(self, key: str, value: Any, schema: _Array) -> Any:
        location = validate_json(key, value, {"offset": _COUNT, "shape": [define_number(0, 2**31 - 1)]})
        shape, dtype = location["shape"], np.dtype(schema.dtype)
        if len(shape) != schema.dimension_count:
            raise InputError(f"{key}.shape must have {schema.dimension_count} items, not {len(shape):,}.")
        start, end = self.offset, self.offset + math.prod(shape) * dtype.itemsize
        if location["offset"] != start or end > len(self.buffer):
            raise InputError(f"{key} must start at offset {start:,} and end within the {len(self.buffer):,} bytes.")
        self.offset = end
        array = np.frombuffer(self.buffer, dtype, math.prod(shape), start).astype(dtype.newbyteorder("="))
        if not np.isfinite(array).all():
            raise InputError(f"{key} must contain only finite numbers.")
        return array.reshape(shape)


def decode_detector(value: Any, buffer: bytes, choice: Choice) -> Detector:
    """Return the detector of `choice` that `value` and `buffer` encode, or raise `InputError` if it is invalid."""
    detector: Detector = _Decoder(buffer).decode_value("detector", value, _DETECTOR)
    if novelty := detector.novelty_detector:
        novelty = replace(
            novelty,
            transformer=replace(novelty.transformer, scaler=detector.scaler),
            attack_model=novelty.attack_model or detector.model,
            benign_class_indices=detector.benign_class_indices,
        )
    profile = detector.benign_profile and replace(detector.benign_profile, features=detector.features)
    detector = replace(
        detector, title=choice.title, cutoff=choice.cutoff, novelty_detector=novelty, benign_profile=profile
    )
    validate_detector(detector)
    return detector
