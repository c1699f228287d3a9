"""Migrate older project files to the current format."""

from contextlib import suppress
from functools import cache, partial
from itertools import compress
from typing import Any

from ids_core.adaptation import MAX_CONTAMINATION_RATE, align_local_traffic, compute_confidence_cutoff
from ids_core.config import IGR_RANKER, DatasetConfig, SamplingConfig, TwoStageParams
from ids_core.datasets import build_class_table, build_dataset, find_missing_features, infer_label_column
from ids_core.detection import Choice, fit_detector, predict_attack_probability
from ids_core.estimators import EstimatorConfig
from ids_core.exceptions import InputError
from ids_core.feature_selection import rank_features
from ids_core.io import Flows, find_column, is_label_column_name, normalize_label
from ids_core.persistence.migration_meaning import MeaningCorrection
from ids_core.persistence.migration_v1 import infer_v1_schema
from ids_core.persistence.validation import check_flows, validate_json
from ids_core.preprocessing import TargetReason, build_split, plan_sampling
from ids_core.settings import Settings

_OPTIONAL_KEYS: dict[str, Any] = {"comparison": None, "test": None, "datasets": [], "own_duplicates": False}
"""Version 3 added these keys. A file that lacks one gets its default, so adding another needs no new version."""
_V1_SCHEMA = {
    "mixes": dict,
    "detector": {"settings": {"classifiers": list}, "features": list, "cutoff": object},
    "flows": {"strata": list},
}


def migrate_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return `metadata` of any earlier format version with the keys of the current one."""
    if metadata["version"] == 1:
        metadata = _migrate_v1_metadata(metadata)
    if metadata["version"] < 3:  # Without an exporter, every column keeps the encoding that it had.
        additions = {"exporter": None, "unknown_class": True}
        metadata |= {key: metadata[key] | additions for key in ("flows", "own") if metadata.get(key)}
        metadata["own_duplicates"] = bool(metadata.get("own"))
    return _OPTIONAL_KEYS | metadata


def _migrate_v1_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return version 1 `metadata` with version 2's keys, and the detector's exact features and cutoff as settings."""
    validate_json("", metadata, _V1_SCHEMA)
    detector, flows = metadata["detector"], metadata["flows"]
    detector_settings = detector["settings"] | {
        "classifier": next(iter(detector["settings"]["classifiers"]), None),
        "features": detector["features"],
        "cutoff": "own" if detector["cutoff"] is None else detector["cutoff"],
    }
    return metadata | {
        "pins": metadata["mixes"],
        "own": None,
        "meaning": None,
        "libraries": {"flowgain": "0.1.0"},
        "detector": detector | {"settings": detector_settings},
        "flows": flows | {"infinite": [0] * len(flows["strata"]), "label": None},
    }


def migrate_all_settings(
    metadata: dict[str, Any], version: int, flows: Flows, local_flows: Flows | None
) -> dict[str, Any]:
    """Return the validated `metadata` of format `version`, with settings that give the results that it stored."""
    check_flows("flows", metadata["flows"], flows)
    if local_flows:
        check_flows("own", metadata["own"], local_flows)
    detector = metadata["detector"]
    if version == 1:
        migrate = cache(partial(_migrate_v1_settings, flows))
    else:
        correction = MeaningCorrection.from_meaning(flows, detector["settings"], metadata["meaning"])
        choice = Choice(
            _keep_v2_targets(flows, correction.apply(detector["settings"])), detector["features"], own=local_flows
        )
        suspects = migrate_v2_suspects(flows, choice)

        @cache
        def migrate(settings: Settings) -> Settings:
            settings = _drop_excluded_features(flows, local_flows, _keep_v2_targets(flows, correction.apply(settings)))
            return settings.but(suspects=suspects) if settings.suspects == "out" else settings

    return metadata | {
        "settings": migrate(metadata["settings"]),
        "detector": detector | {"settings": migrate(detector["settings"])},
        "pins": {name: migrate(settings) for name, settings in metadata["pins"].items()},
    }


def _keep_v2_targets(flows: Flows, settings: Settings) -> Settings:
    """Return `settings` with the `targets` of version 2, which balanced each of several benign classes separately."""
    with suppress(InputError):  # A scenario may have settings that were never compatible with the flows.
        config = settings.get_stage_config(DatasetConfig)
        if build_class_table(flows, config)["benign"].sum() < 2:
            return settings
        dataset = build_dataset(flows, config)
        v2_plans = plan_sampling(dataset, settings.get_stage_config(SamplingConfig), pool_benign=False)
        for _ in v2_plans:  # Targets do not count towards `total`, so they can raise the floor of other classes.
            plans = zip(v2_plans, plan_sampling(dataset, settings.get_stage_config(SamplingConfig)), strict=True)
            targets = {old.name: old.target_count for old, new in plans if old.target_count != new.target_count}
            if not targets:
                break
            settings = settings.but(targets=dict(settings.targets) | targets)
    return settings


def _drop_excluded_features(flows: Flows, local_flows: Flows | None, settings: Settings) -> Settings:
    """Return `settings` without the named features that are also excluded, which version 2 skipped silently."""
    if not settings.features or not (settings.without or local_flows):
        return settings
    with suppress(InputError):  # A scenario may have settings that were never compatible with the flows.
        dataset = build_dataset(flows, settings)
        excluded_names = set(find_missing_features(dataset.features, local_flows.common_columns) if local_flows else ())
        if settings.without:
            ranking = rank_features(build_split(dataset, settings), settings, IGR_RANKER)
            excluded_names |= ranking.find_copies(settings.without)
        if features := [name for name in settings.features if not find_column(name, excluded_names)]:
            return settings.but(features=features)
    return settings


def migrate_v2_suspects(flows: Flows, choice: Choice) -> str:
    """Return the value that replaces version 2's default for `suspects`, "out", which had no effect above 5%."""
    if choice.own is None:
        return "auto"
    with suppress(InputError):
        dataset = build_dataset(flows, choice.settings.get_stage_config(DatasetConfig))
        traffic = align_local_traffic(dataset, choice.own, choice.settings.clock)
        split = build_split(dataset, choice.settings.get_stage_config(SamplingConfig))
        names = tuple(compress(dataset.feature_names, ~traffic.missing_feature_mask))
        detector = fit_detector(split, names, EstimatorConfig.from_name("two", TwoStageParams()))
        x = split.scaler.transform(traffic.x[traffic.is_presumed_benign])[:, detector.model.encoder.feature_indices]
        probabilities = predict_attack_probability(detector.model, x, split.benign_class_indices)
        if (probabilities > compute_confidence_cutoff(detector)).sum() > MAX_CONTAMINATION_RATE * len(x):
            return "in"
    return "out"


def _migrate_v1_settings(flows: Flows, settings: Settings) -> Settings:
    """Return `settings` with the changes that preserve version 1's classes, features, sampling plan and time order."""
    if settings.hold_out == "later":
        settings = settings.but(clock="24h")
    with suppress(InputError):  # A scenario may have settings that were never compatible with the flows.
        label, benign_class, features = infer_v1_schema(flows, settings.get_stage_config(DatasetConfig))
        if settings.label is None and (label != infer_label_column(flows) or not is_label_column_name(label)):
            settings = settings.but(label=label)
        dataset = build_dataset(flows, settings.get_stage_config(DatasetConfig))
        if settings.benign is None:
            v1_benign_classes = _find_v1_benign_classes(benign_class, dataset.classes, settings)
            if v1_benign_classes != dataset.benign_classes:
                settings = settings.but(benign=v1_benign_classes)
                dataset = build_dataset(flows, settings.get_stage_config(DatasetConfig))
        sampling_plan = plan_sampling(dataset, settings.get_stage_config(SamplingConfig))
        if any(target.reason is TargetReason.LIMITED_BY_TOTAL for target in sampling_plan):
            settings = settings.but(total=len(dataset.classes) * settings.floor)
        put_back = [*settings.put_back, *(name for name in features if name not in dataset.feature_names)]
        leave_out = [name for name in dataset.feature_names if name not in features]
        return settings.but(put_back=put_back, leave_out=leave_out)
    return settings


def _find_v1_benign_classes(original_name: str | None, classes: tuple[str, ...], settings: Settings) -> tuple[str, ...]:
    """Return at most one of `classes`: the class `original_name` after renaming, or by default one named Benign."""
    new_names = {normalize_label(old_name): new_name for old_name, new_name in settings.rename}
    benign_name = new_names.get(normalize_label(original_name), original_name) if original_name else "benign"
    return tuple(name for name in classes if normalize_label(name) == normalize_label(benign_name))
