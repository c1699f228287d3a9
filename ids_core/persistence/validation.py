"""Validate project.json: the type and range of each value, and the agreement between them and with the flows."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ids_core.config import FRACTION, STRING, DatasetConfig, FieldType, SamplingConfig, define_choice, define_number
from ids_core.datasets import build_dataset
from ids_core.detection import Choice
from ids_core.exceptions import InputError
from ids_core.experiments import PRESET_NAMES, SEED_COUNT_TYPE, TUNABLE_SETTING_NAMES, TuningGrid, build_tuning_grid
from ids_core.io import EXPORTERS, FILE_NAME_LABEL, ROW_STATUSES, Flows, check_name_lengths, find_column
from ids_core.metrics import METRICS
from ids_core.preprocessing import FOLD_COUNT_TYPE, plan_sampling
from ids_core.settings import SETTING_NAMES, Settings, parse_setting

# These exceed the dashboard's limits, which do not apply to migrated scenarios or to the names of grid rows.
_MAX_SCENARIO_COUNT = 100
_MAX_SCENARIO_NAME_LENGTH = 10_000
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}


class _Nullable(NamedTuple):
    schema: Any


class _MappingOf(NamedTuple):
    schema: Any


def validate_json(key: str, value: Any, schema: Any) -> Any:
    """Return `value` as `schema` converts it, or raise an `InputError` that names the invalid key and value.

    A schema is a JSON type, a `FieldType`, a function of the key and value, a dict of the schemas of required keys, a
    list of one schema for any number of items, or a list of several schemas for exactly as many items.
    """
    match schema:
        case type():
            if not isinstance(value, schema):
                raise InputError(f"{key} must be {_TYPE_NAMES[schema]}, not {value!r:.80}.")
            return value
        case FieldType():
            return schema.validate(key, value)
        case _Nullable():
            return None if value is None else validate_json(key, value, schema.schema)
        case _MappingOf():
            items = validate_json(key, value, dict).items()
            return {name: validate_json(f"{key}[{name!r:.80}]", item, schema.schema) for name, item in items}
        case dict():
            prefix = f"{key}." if key else ""
            validate_json(key or "project.json", value, dict)
            if missing_names := [name for name in schema if name not in value]:
                raise InputError(f"The key {prefix}{missing_names[0]} is missing.")
            return {name: validate_json(prefix + name, value[name], item) for name, item in schema.items()}
        case list():
            validate_json(key, value, list)
            schemas = schema * len(value) if len(schema) == 1 else schema
            if len(value) != len(schemas):
                raise InputError(f"{key} must have {len(schemas)} items, not {value!r:.80}.")
            return tuple(validate_json(f"{key}[{index}]", value[index], item) for index, item in enumerate(schemas))
    validate: Callable[[str, Any], Any] = schema
    return validate(key, value)


def _parse_settings(key: str, values: Any) -> Settings:
    if unknown_names := [name for name in validate_json(key, values, dict) if name not in SETTING_NAMES]:
        raise InputError(f"{key} contains the unknown setting {unknown_names[0]!r:.80}.")
    try:
        return Settings(**values)
    except InputError as error:
        raise InputError(f"{key}.{error}") from None


def _parse_scenarios(key: str, values: Any) -> Any:
    if len(validate_json(key, values, dict)) > _MAX_SCENARIO_COUNT:
        raise InputError(f"{key} must have at most {_MAX_SCENARIO_COUNT} entries, not {len(values):,}.")
    for name in values:
        if not name.strip() or len(name) > _MAX_SCENARIO_NAME_LENGTH:
            raise InputError(f"A name in {key} must have 1 to {_MAX_SCENARIO_NAME_LENGTH:,} characters: {name!r:.80}.")
    return validate_json(key, values, _MappingOf(_parse_settings))


def _parse_tuning_grid(key: str, values: Any) -> TuningGrid:
    texts_by_name = validate_json(key, values, _MappingOf([STRING])).items()
    validate_json(key, list(values), [define_choice(TUNABLE_SETTING_NAMES)])
    try:
        return build_tuning_grid({name: [parse_setting(name, text) for text in texts] for name, texts in texts_by_name})
    except InputError as error:
        raise InputError(f"{key} is invalid: {error}") from None


def _parse_datasets(key: str, values: Any) -> Any:
    datasets = validate_json(key, values, [{"name": STRING, "settings": _parse_settings, "flows": _FLOWS_SCHEMA}])
    names = [dataset["name"] for dataset in datasets]
    if invalid_names := [name for name in names if not name.strip()] + _find_duplicates(names):
        raise InputError(f"The names in {key} must be distinct and not blank, but one is {invalid_names[0]!r:.80}.")
    return datasets


_COUNT = define_number(0, 10**15)
_FLOWS_SCHEMA = {
    "files": [STRING],
    "label_columns": [STRING],
    "strata": [[STRING]],
    "tallies": [[_COUNT, _COUNT, define_choice(ROW_STATUSES), _COUNT]],
    "gaps": _MappingOf(STRING),
    "infinite": [_COUNT],
    "label": _Nullable(STRING),
    "notes": [{"code": STRING, "text": STRING}],
    "simulated": bool,
    "exporter": _Nullable(define_choice(EXPORTERS)),
    "unknown_class": bool,
}
HEADER_SCHEMA = {"format": define_choice(["flowgain"]), "version": define_number(1, 10**6)}
METADATA_SCHEMA = {
    "libraries": _MappingOf(STRING),
    "settings": _parse_settings,
    "pins": _parse_scenarios,
    "detector": {"features": [STRING], "cutoff": _Nullable(FRACTION), "settings": _parse_settings},
    "comparison": _Nullable(
        {
            "preset": _Nullable(define_choice(PRESET_NAMES)),
            "excluded": [STRING],
            "seeds": SEED_COUNT_TYPE,
            "folds": _Nullable(FOLD_COUNT_TYPE),
            "tuning": _parse_tuning_grid,
            "metric": define_choice(METRICS),
            "reference": _Nullable(STRING),
            "hold": bool,
        }
    ),
    "meaning": _Nullable({"label": STRING, "benign": [STRING], "features": [STRING]}),
    "flows": _FLOWS_SCHEMA,
    "own": _Nullable(_FLOWS_SCHEMA),
    "own_duplicates": bool,
    "test": _Nullable(_FLOWS_SCHEMA),
    "datasets": _parse_datasets,
}


def parse_json(content: str | bytes, member_name: str = "project.json") -> Any:
    """Parse `content`, and reject the repeated keys and lone surrogates that `json.loads` accepts."""

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if duplicate_keys := _find_duplicates([key for key, _ in pairs]):
            raise InputError(f"{member_name} repeats the key {duplicate_keys[0]!r:.80}.")
        for key, value in pairs:
            if _SURROGATE.search(json.dumps([key, value], ensure_ascii=False)):
                raise InputError(f"The key {key!r:.80} must hold valid Unicode, not {value!r:.80}.")
        return dict(pairs)

    return json.loads(content, object_pairs_hook=build_object)


def _find_duplicates(names: Collection[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def check_features(detector: Choice, available_names: Collection[str]) -> None:
    """Raise `InputError` unless the features of `detector` are in `available_names` and agree with its settings."""
    features, settings = detector.features, detector.settings
    if not features:
        raise InputError("detector.features must contain at least one feature, not [].")
    invalid_names_by_reason = {
        "more than once": _find_duplicates(features),
        "although the flows have no such feature": [name for name in features if name not in available_names],
        "although detector.settings.features does not": [
            name for name in features if settings.features and not find_column(name, settings.features)
        ],
    }
    for reason, names in invalid_names_by_reason.items():
        if names:
            raise InputError(f"detector.features contains {names[0]!r:.80} {reason}.")
    if settings.selection_mode == "count" and isinstance(settings.size, int) and len(features) > settings.size:
        raise InputError(f"detector.features has {len(features)} items, but detector.settings.size is {settings.size}.")


def check_cutoff(detector: Choice, flows: Flows) -> None:
    """Raise `InputError` unless the cutoff of `detector` agrees with its settings."""
    settings = detector.settings
    if settings.cutoff in ("aim", "own" if detector.cutoff is None else detector.cutoff):
        return
    if detector.cutoff is None:  # The setting has no effect unless a benign class is trained on.
        dataset = build_dataset(flows, settings.get_stage_config(DatasetConfig))
        class_plans = plan_sampling(dataset, settings.get_stage_config(SamplingConfig))
        if not any(plan.target_count and plan.name in dataset.benign_classes for plan in class_plans):
            return
    raise InputError(f"detector.cutoff is {detector.cutoff}, but detector.settings.cutoff is {settings.cutoff!r}.")


def check_flows(key: str, metadata: dict[str, Any], flows: Flows) -> None:
    """Raise `InputError` unless the metadata under `key` agrees with itself and with the tables."""

    def require(name: str, is_consistent: object) -> None:
        if not is_consistent:
            raise InputError(f"{key}.{name} is inconsistent with the stored flows: {metadata[name]!r:.80}.")

    if len(flows.rows) != len(flows.stratum_indices) or not set(flows.rows.schema.types) <= {pa.float64(), pa.string()}:
        raise InputError(f"The tables of {key} must have equal lengths, and only float64 and string columns of flows.")
    check_name_lengths("project.json", "class name", (name for stratum in flows.strata for name in stratum))
    file_count, stratum_count, label_count = len(flows.file_names), len(flows.strata), len(flows.label_columns)
    require("files", (np.diff(flows.file_indices, prepend=0, append=file_count - 1) >= 0).all())
    require(
        "label_columns", 0 < label_count == len({*flows.rows.column_names, FILE_NAME_LABEL} & {*flows.label_columns})
    )
    require("strata", all(len(stratum) == label_count for stratum in flows.strata))
    require("strata", ((flows.stratum_indices >= 0) & (flows.stratum_indices < stratum_count)).all())
    require(
        "tallies", all(row.file_index < file_count and row.stratum_index < stratum_count for row in flows.row_counts)
    )
    sample_counts, used_counts = np.bincount(flows.stratum_indices, minlength=stratum_count), flows.count_rows("used")
    require("tallies", ((sample_counts <= used_counts) & ((sample_counts > 0) == (used_counts > 0))).all())
    require("infinite", len(flows.nonfinite_counts) == stratum_count and (flows.nonfinite_counts <= used_counts).all())
