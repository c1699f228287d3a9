"""Define and validate the grid of setting values among which tuning chooses."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from math import prod
from typing import Any, TypeAlias

from ids_core.estimators import CLASSIFIERS
from ids_core.exceptions import InputError
from ids_core.settings import validate_setting

TuningGrid: TypeAlias = tuple[tuple[str, tuple[Any, ...]], ...]
"""Each entry pairs the name of a setting with its distinct, validated values."""

HYPERPARAMETER_NAMES = tuple(
    dict.fromkeys(
        field.name for spec in CLASSIFIERS.values() for field in fields(spec.params_type) if field.name != "seed"
    )
)
TUNABLE_SETTING_NAMES = (*HYPERPARAMETER_NAMES, "size", "threshold", "classifier", "ranker")
MAX_TUNING_CANDIDATE_COUNT = 100


def build_tuning_grid(values: Mapping[str, Iterable[Any]]) -> TuningGrid:
    """Return the grid of `values`, which maps setting names to the values to try, or raise `InputError`."""
    if not isinstance(values, Mapping):
        raise InputError(f"The settings to tune must be a mapping such as {{'depth': [5, 10]}}, not {values!r}.")
    grid = tuple((name, _validate_values(name, setting_values)) for name, setting_values in values.items())
    if "size" in values and "threshold" in values:
        raise InputError("Settings 'size' and 'threshold' cannot both be tuned, because each sets the feature count.")
    if (count := prod(len(setting_values) for _, setting_values in grid)) > MAX_TUNING_CANDIDATE_COUNT:
        raise InputError(f"Tuning can try at most {MAX_TUNING_CANDIDATE_COUNT} combinations of values, not {count:,}.")
    return grid


def _validate_values(name: str, values: Iterable[Any]) -> tuple[Any, ...]:
    if name not in TUNABLE_SETTING_NAMES:
        raise InputError(f"{name!r} cannot be tuned. The tunable settings are {', '.join(TUNABLE_SETTING_NAMES)}.")
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):  # The order breaks ties.
        raise InputError(f"The values to try for setting {name!r} must be a list, not {values!r}.")
    if not (validated_values := tuple(dict.fromkeys(validate_setting(name, value) for value in values))):
        raise InputError(f"Tuning setting {name!r} requires at least one value to try.")
    return validated_values
