"""Name, combine and generate scenarios, which are named copies of the settings."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from ids_core.config import TrafficConfig
from ids_core.exceptions import InputError
from ids_core.experiments.comparison_config import CURRENT_SCENARIO_NAME
from ids_core.experiments.tuning_grid import TuningGrid
from ids_core.io import find_column
from ids_core.preprocessing import RESAMPLERS
from ids_core.settings import (
    DEFAULT_SETTINGS,
    SETTING_NAMES,
    DetectorConfig,
    Settings,
    format_setting,
    parse_setting,
    summarize_setting,
)
from ids_core.utils import format_list, make_unique_name

Scenarios = dict[str, Settings]
MAX_SCENARIO_COUNT = 24
MAX_GRID_SIZE = 100
MAX_SCENARIO_NAME_LENGTH = 100
_MAX_SUGGESTED_NAME_LENGTH = 60


def get_effective_settings(settings: Settings) -> dict[str, str]:
    """Return the detector and traffic settings as text, which is empty for a setting that is unset or overridden."""
    values = settings.get_stage_config(DetectorConfig).to_dict() | settings.get_stage_config(TrafficConfig).to_dict()
    values["classifier"] = settings.effective_classifier
    is_overridden = {"threshold": settings.selection_mode != "threshold", "size": settings.selection_mode != "count"}

    def format_value(name: str, value: object) -> str:
        is_unset = value is None and getattr(DEFAULT_SETTINGS, name) is None
        return "" if is_unset or is_overridden.get(name) else format_setting(name, value)

    return {name: format_value(name, value) for name, value in values.items()}


def find_differing_settings(scenarios: Sequence[Settings], *, abbreviate: bool = False) -> list[dict[str, str]]:
    """Return each scenario's formatted values of the effective settings that differ between `scenarios`."""
    records = [get_effective_settings(scenario) for scenario in scenarios]
    names = [name for name in records[0] if len({record[name] for record in records}) > 1] if records else []

    def format_value(name: str, text: str) -> str:
        return summarize_setting(name, parse_setting(name, text)) if abbreviate and text else text

    return [{name: format_value(name, record[name]) for name in names} for record in records]


def find_varied_settings(scenarios: Scenarios, varied_names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return each scenario's text for the settings in `varied_names`, and for any other that differs between them."""
    varied_settings = {}
    for (name, settings), texts in zip(scenarios.items(), find_differing_settings([*scenarios.values()]), strict=True):
        all_texts = settings.serialize_fields()
        varied_settings[name] = {setting: all_texts.get(setting, "") for setting in varied_names} | texts
    return varied_settings


def find_overridden_settings(scenarios: Scenarios, tuning: TuningGrid) -> list[str]:
    """Return the settings in which `scenarios` differ, but whose values `tuning` would replace."""
    if not scenarios or not tuning:
        return []
    changes = {name: values[0] for name, values in tuning}
    remaining = find_differing_settings([settings.but(**changes) for settings in scenarios.values()])[0]
    return [name for name in find_differing_settings([*scenarios.values()])[0] if name not in remaining]


def validate_tuning(scenarios: Scenarios, tuning: TuningGrid) -> None:
    """Raise `InputError` if `tuning` would replace a setting in which `scenarios` differ."""
    if names := find_overridden_settings(scenarios, tuning):
        raise InputError(
            f"Setting '{names[0]}' is both varied and tuned: the scenarios differ in it, but tuning "
            f"{format_list(name for name, _ in tuning)} would replace their values. Tune other settings, or none."
        )


def suggest_scenario_name(settings: Settings, default_settings: Settings) -> str:
    """Return a name that lists how `settings` differs from `default_settings`."""
    differing_settings = find_differing_settings([settings, default_settings], abbreviate=True)[0]
    changes = [f"{name.replace('_', ' ')} {text}" for name, text in differing_settings.items() if text]
    name = ", ".join(changes) or "Default settings"
    return name if len(name) <= _MAX_SUGGESTED_NAME_LENGTH else name[: _MAX_SUGGESTED_NAME_LENGTH - 1] + "…"


def validate_scenario_name(name: str, existing_names: Iterable[str]) -> str:
    """Return `name` with normalized whitespace, or raise `InputError` if it is empty, too long or already in use."""
    name = " ".join(name.split())
    if not name:
        raise InputError("The pin name must not be empty.")
    if len(name) > MAX_SCENARIO_NAME_LENGTH:
        raise InputError(f"The pin name has {len(name)} characters, but the limit is {MAX_SCENARIO_NAME_LENGTH}.")
    if name in existing_names:
        raise InputError(f"A pin named {name} already exists. Choose another name, or remove that pin first.")
    return name


def merge_scenarios(scenarios: Scenarios, new_scenarios: Mapping[str, Settings]) -> Scenarios:
    """Return the union of both mappings. A new scenario is renamed if its name is in use for different settings."""
    merged_scenarios = dict(scenarios)
    for name, settings in new_scenarios.items():
        if merged_scenarios.get(name) != settings:
            merged_scenarios[make_unique_name(name, merged_scenarios)] = settings
    _validate_scenario_count(len(merged_scenarios))
    return merged_scenarios


def expand_parameter_grid(settings: Settings, values: Mapping[str, Sequence[str]]) -> Scenarios:
    """Return a scenario for every combination of `values`, which maps setting names to serialized values."""
    _validate_grid_size(values)
    grid = (dict(zip(values, texts, strict=True)) for texts in product(*values.values()))
    return {_format_grid_name(overrides): settings.with_overrides(overrides) for overrides in grid}


def grid_variants(settings: Settings, **values: Sequence[Any]) -> Scenarios:
    """Create a variant for every combination of some settings' values.

    Parameters
    ----------
    settings : Settings
        The settings that the variants have in common.
    **values : list
        The values to try for each setting, such as ``classifier=["dt", "rf"]``.

    Returns
    -------
    dict of str to Settings
        The variants under names such as "classifier=dt, resampler=smote".
    """
    for name, candidates in values.items():
        if name not in SETTING_NAMES or not isinstance(candidates, list | tuple | range) or not candidates:
            raise InputError(f"{name}={candidates!r:.80} must be the name of a setting with a list of its values.")
    _validate_grid_size(values)
    variants = (settings.but(**dict(zip(values, items, strict=True))) for items in product(*values.values()))
    return {
        _format_grid_name({name: format_setting(name, getattr(variant, name)) for name in values}): variant
        for variant in variants
    }


def _format_grid_name(texts: Mapping[str, str]) -> str:
    return ", ".join(map("=".join, texts.items())) or CURRENT_SCENARIO_NAME


def _validate_grid_size(values: Mapping[str, Sequence[object]]) -> None:
    if (count := prod(map(len, values.values()))) > MAX_GRID_SIZE:
        raise InputError(f"At most {MAX_GRID_SIZE} combinations can be compared, but this would result in {count:,}.")


def _validate_scenario_count(count: int) -> None:
    if count > MAX_SCENARIO_COUNT:
        raise InputError(f"At most {MAX_SCENARIO_COUNT} pins can be compared, but this would result in {count:,}.")


def resampling_variants(settings: Settings) -> Scenarios:
    """Create a variant for each resampler.

    Parameters
    ----------
    settings : Settings
        The settings that the variants have in common.

    Returns
    -------
    dict of str to Settings
        The variants by resampler title. All use the holdout protocol, so they are tested on the same rows.
    """
    return {spec.title: settings.but(protocol="holdout", resampler=name) for name, spec in RESAMPLERS.items()}


def without_variants(settings: Settings, features: Iterable[str]) -> Scenarios:
    """Create one variant that includes `features` and one that excludes them.

    Parameters
    ----------
    settings : Settings
        The settings that the variants have in common.
    features : iterable of str
        The feature names. The first variant includes them even if `settings.without` lists them, and the second
        excludes them even if `settings.features` lists them.

    Returns
    -------
    dict of str to Settings
        The variants "With them" and "Without them".
    """
    features = list(features)
    included = settings.but(without=[name for name in settings.without if not find_column(name, features)])
    return {"With them": included, "Without them": included.exclude_features(features)}


def protocol_variants(settings: Settings) -> Scenarios:
    """Create a variant for each evaluation protocol.

    Parameters
    ----------
    settings : Settings
        The settings that the variants have in common.

    Returns
    -------
    dict of str to Settings
        The variants "holdout" and "paper", both with randomly selected test rows.
    """
    return {protocol: settings.but(protocol=protocol, hold_out="random") for protocol in ("holdout", "paper")}


def later_variants(settings: Settings) -> Scenarios:
    """Create one variant that is tested on random flows and one that is tested on the latest flows.

    Parameters
    ----------
    settings : Settings
        The settings that the variants have in common.

    Returns
    -------
    dict of str to Settings
        The variants "Random 30%" and "Latest 30%", both under the holdout protocol. The names show `test_fraction`.
    """
    percent = f"{100 * settings.test_fraction:g}%"
    strategies = {f"Random {percent}": "random", f"Latest {percent}": "later"}
    return {title: settings.but(protocol="holdout", hold_out=strategy) for title, strategy in strategies.items()}


def seed_variants(first: Settings, second: Settings, seeds: int = 5) -> Scenarios:
    """Create variants of two detectors on each of several seeds, for `difference_over_seeds`.

    Parameters
    ----------
    first, second : Settings
        The settings of detector A and of detector B.
    seeds : int, default=5
        The number of consecutive seeds, starting at `first.seed`.

    Returns
    -------
    dict of str to Settings
        The variants "A, seed N" and "B, seed N", which alternate.
    """
    return {
        f"{letter}, seed {seed}": settings.but(seed=seed)
        for seed in (first.with_seed_offset(offset).seed for offset in range(seeds))
        for letter, settings in (("A", first), ("B", second))
    }
