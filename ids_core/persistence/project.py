"""Save and load the `.flowgain` project file, a zip of JSON and Parquet members, and export detectors.

docs/project-file.md specifies the format. Its keys are spelled out here, so that renaming a field cannot change them.
The exception is the settings, which are stored under their public names from docs/settings.md.
"""

import hashlib
import importlib.metadata
import json
import os
import platform
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ids_core.config import DatasetConfig, NoveltyConfig, TrafficConfig
from ids_core.datasets import build_dataset, list_common_features
from ids_core.detection import Choice, Detector
from ids_core.exceptions import InputError, Note, SizeLimitError
from ids_core.experiments import ComparisonConfig, Scenarios
from ids_core.io import (
    CORRUPTION_ERRORS,
    EXPORTERS,
    GIB,
    MAX_SAMPLE_BYTES,
    Flows,
    InputFile,
    RowCount,
    Upload,
    get_text_limit,
    open_atomic,
    raise_system_error,
    read_parquet_table,
    translate_io_errors,
)
from ids_core.persistence.detector_format import decode_detector, encode_detector
from ids_core.persistence.migration import (
    migrate_all_settings,
    migrate_metadata,
)
from ids_core.persistence.validation import (
    HEADER_SCHEMA,
    METADATA_SCHEMA,
    check_cutoff,
    check_features,
    check_flows,
    parse_json,
    validate_json,
)
from ids_core.settings import DEFAULT_SETTINGS, DetectorConfig, Settings, TrainingConfig, format_setting
from ids_core.utils import format_list

PROJECT_FORMAT_VERSION = 3
PROJECT_PRIVACY_NOTICE = (
    "A project file contains the sampled flows, any captures of your own and any flows to test or compare on, with "
    "all their columns, including addresses."
)
_LOCAL_TRAFFIC_PREFIX, _TEST_PREFIX = "own-", "test-"
_MAX_METADATA_BYTES = 1 << 26
_MAX_TABLE_BYTES = 4 * GIB
_DETECTOR_MEMBER, _ARRAYS_MEMBER = "detector.json", "detector.bin"
_MAX_DETECTOR_JSON_BYTES, _MAX_ARRAYS_BYTES = 1 << 24, GIB
_RETRAINING_NOTE = Note(
    "not-stored",
    "This project stores no fitted detector, so it is trained again, and its verdicts may differ from those that it "
    "gave before. To store the result, save the project again, in the dashboard or with: flowgain study PROJECT "
    "--save PROJECT. An added classifier without a portable form, or a model over 1 GiB, cannot be stored.",
)
T = TypeVar("T")
_DISTRIBUTIONS = ("flowgain", "scikit-learn", "imbalanced-learn", "lightgbm", "numpy", "scipy", "pandas", "pyarrow")


def get_library_versions() -> dict[str, str]:
    """Return the installed versions of Python, Flowgain and the libraries that affect results, by name."""
    versions = {"python": platform.python_version()}
    for name in _DISTRIBUTIONS:
        with suppress(importlib.metadata.PackageNotFoundError):  # Flowgain itself can run from a checkout.
            versions[name] = importlib.metadata.version(name)
    return versions


@dataclass(frozen=True, eq=False)
class ProjectDataset:
    """A further dataset of a comparison pairs `flows` with the `settings` that select their label and classes."""

    name: str
    flows: Flows
    settings: Settings = DEFAULT_SETTINGS


@dataclass(frozen=True, eq=False)
class Project:
    """A project represents the content of a project file: flows, settings and a detector.

    Parameters
    ----------
    flows : Flows
        The sampled training flows.
    settings : Settings
        The current settings.
    detector : Choice
        The specification of the detector, including any local traffic, and the fitted detector if the file stores it.
    pins : dict of str to Settings, optional
        The settings of each scenario, by name.
    libraries : dict of str to str, optional
        The library versions with which the project was saved. The default is the installed versions.
    comparison : ComparisonConfig, optional
        The rows, seeds, folds, tuning, metric and reference of the comparison that was shown when it was saved.
    test_flows : Flows, optional
        The labeled flows from another source on which the detector is tested.
    datasets : list of ProjectDataset, optional
        The further datasets on which the scenarios are compared.
    """

    flows: Flows
    settings: Settings
    detector: Choice
    pins: Scenarios = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=get_library_versions)
    comparison: ComparisonConfig | None = None
    test_flows: Flows | None = None
    datasets: list[ProjectDataset] = field(default_factory=list)

    @property
    def effective_settings(self) -> Settings:
        """Return the project's `settings`, with the changes that make `detector` the current detector."""
        settings = self.detector.settings
        changes = settings.get_stage_config(DetectorConfig).to_dict() | {"unfamiliar": settings.unfamiliar}
        if settings.cutoff == "aim" or self.detector.own:  # The traffic determines the cutoff or the novelty threshold.
            changes |= settings.get_stage_config(TrafficConfig).to_dict()
        return self.settings.but(**changes)

    @property
    def has_training_mismatch(self) -> bool:
        """Return whether `effective_settings` changes more than the current classifier, features and cutoff."""
        return any(
            self.settings.get_stage_config(config_class) != self.effective_settings.get_stage_config(config_class)
            for config_class in (TrainingConfig, NoveltyConfig)
        )

    @property
    def notes(self) -> list[Note]:
        """Return notes on the libraries whose saved and installed versions differ, and on a detector to retrain."""
        notes = [] if self.detector.stored else [_RETRAINING_NOTE]
        current = self.libraries | get_library_versions()
        changes = [
            f"{name} {version} (now {current[name]})"
            for name, version in self.libraries.items()
            if current[name] != version
        ]
        if not changes:
            return notes
        text = f"This project was saved with {format_list(changes, 9)}, so its figures may have changed slightly."
        return [Note("versions", text), *notes]


class LoadedDetector(NamedTuple):
    """A project's detector is loaded with its settings, whether its flows are simulated, and the notes to show."""

    detector: Detector
    settings: Settings
    is_simulated: bool
    notes: tuple[Note, ...] = ()


def export_detector(detector: Detector, stream: IO[bytes]) -> None:
    """Write `detector` to `stream` as a scikit-learn classifier in joblib format."""
    import joblib

    from ids_core.detection import FlowClassifier

    joblib.dump(FlowClassifier(detector), stream, compress=3)


def save_project(project: Project, path: str | os.PathLike[str]) -> None:
    """Save `project` atomically. It stores a fitted detector only if `attach_detector` or opening gave it one."""
    with open_atomic(path) as stream:
        write_project(project, stream)


def write_project(project: Project, stream: IO[bytes]) -> None:
    """Write `project` to `stream` in the current format version, or raise `InputError` if it could not be reopened."""
    try:
        content = _serialize_metadata(project)
    except InputError as error:
        raise InputError(f"The project cannot be saved. {error}") from None
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("project.json", content, zipfile.ZIP_DEFLATED)
        for prefix, flows in _get_flows_by_prefix(project).items():
            _write_flow_tables(archive, flows, prefix)
        if detector := project.detector.get_stored_detector(project.flows):
            for name, member in _serialize_detector(detector, project.detector, json.loads(content)).items():
                archive.writestr(name, member, zipfile.ZIP_DEFLATED, compresslevel=1)


def _serialize_detector(detector: Detector, choice: Choice, metadata: dict[str, Any]) -> dict[str, bytes]:
    """Return the members that store `detector`, or none if `open_project` would refuse them."""
    value, arrays = encode_detector(detector)
    content = json.dumps({"specification": _hash_specification(metadata), "detector": value}).encode()
    try:
        _check_size(_DETECTOR_MEMBER, len(content), _MAX_DETECTOR_JSON_BYTES)
        _check_size(_ARRAYS_MEMBER, len(arrays), _MAX_ARRAYS_BYTES)
        decode_detector(value, arrays, choice)
    except InputError:  # The flows and the settings are still saved, and a note says that the detector is not.
        return {}
    return {_DETECTOR_MEMBER: content, _ARRAYS_MEMBER: arrays}


def _hash_specification(metadata: dict[str, Any]) -> str:
    """Return the SHA-256 of the key `detector` of project.json, which ties a fitted detector to its settings."""
    return hashlib.sha256(json.dumps(metadata["detector"], sort_keys=True).encode()).hexdigest()


def _read_detector(archive: zipfile.ZipFile, metadata: dict[str, Any]) -> LoadedDetector | None:
    """Return the stored detector, or None if there is none or the unvalidated `metadata` specifies another."""
    if metadata["version"] < 3 or _DETECTOR_MEMBER not in archive.namelist():
        return None
    content = parse_json(_read_member(archive, _DETECTOR_MEMBER, _MAX_DETECTOR_JSON_BYTES), _DETECTOR_MEMBER)
    validate_json("", validate_json(_DETECTOR_MEMBER, content, dict), {"specification": str, "detector": dict})
    values = validate_json("", metadata, {"detector": METADATA_SCHEMA["detector"], "flows": {"simulated": bool}})
    if content["specification"] != _hash_specification(metadata):
        return None
    choice = Choice(**values["detector"])
    detector = decode_detector(content["detector"], _read_member(archive, _ARRAYS_MEMBER, _MAX_ARRAYS_BYTES), choice)
    is_simulated = values["flows"]["simulated"]
    return LoadedDetector(replace(detector, is_simulated=is_simulated), choice.settings, is_simulated)


def _get_flows_by_prefix(project: Project) -> dict[str, Flows]:
    """Return each set of flows that `project` has, by the prefix of its archive members."""
    all_flows = {"": project.flows, _LOCAL_TRAFFIC_PREFIX: project.detector.own, _TEST_PREFIX: project.test_flows}
    all_flows |= {_get_dataset_prefix(index): dataset.flows for index, dataset in enumerate(project.datasets)}
    return {prefix: flows for prefix, flows in all_flows.items() if flows}


def _get_dataset_prefix(index: int) -> str:
    return f"dataset-{index + 1}-"


def _serialize_metadata(project: Project) -> str:
    """Return the content of project.json, after the validation that `open_project` applies."""
    flows, detector = project.flows, project.detector
    all_settings = project.settings, detector.settings, *project.pins.values()
    if methods := dict.fromkeys(method for settings in all_settings for method in settings.custom_methods):
        raise InputError(
            f"Its settings contain your own {format_list(methods)}. A project holds no code, so that opening one is "
            "safe. Use built-in methods, or keep these settings in your Python script."
        )
    dataset = build_dataset(flows, detector.settings.get_stage_config(DatasetConfig))
    metadata = {
        "format": "flowgain",
        "version": PROJECT_FORMAT_VERSION,
        "notice": PROJECT_PRIVACY_NOTICE,
        "libraries": get_library_versions(),
        "settings": project.settings.to_dict(),
        "pins": {name: settings.to_dict() for name, settings in project.pins.items()},
        "detector": {"settings": detector.settings.to_dict(), "features": detector.features, "cutoff": detector.cutoff},
        "comparison": _serialize_comparison(project.comparison) if project.comparison else None,
        # This lets a later release with different heuristics reproduce the same schema.
        "meaning": {"label": dataset.label_column, "benign": dataset.benign_classes, "features": dataset.feature_names},
        "flows": _serialize_flow_metadata(flows),
        "own": _serialize_flow_metadata(detector.own) if detector.own else None,
        "own_duplicates": bool(detector.own and detector.own.allows_duplicates),
        "test": _serialize_flow_metadata(project.test_flows) if project.test_flows else None,
        "datasets": [
            {"name": other.name, "settings": other.settings.to_dict(), "flows": _serialize_flow_metadata(other.flows)}
            for other in project.datasets
        ],
    }
    content = json.dumps(metadata, indent=1, default=np.generic.item)
    _check_size("project.json", len(content), _MAX_METADATA_BYTES)
    _build_project(validate_json("", parse_json(content), METADATA_SCHEMA), _get_flows_by_prefix(project))
    check_features(detector, dataset.feature_names)
    for table in (stored_flows.rows for stored_flows in _get_flows_by_prefix(project).values()):
        _check_size("A table of flows", table.num_rows * table.num_columns * 8, _MAX_TABLE_BYTES)
    return content


def _serialize_comparison(config: ComparisonConfig) -> dict[str, Any]:
    return {
        "preset": config.preset,
        "excluded": config.excluded_names,
        "seeds": config.seed_count,
        "folds": config.fold_count,
        "tuning": {name: [format_setting(name, value) for value in values] for name, values in config.tuning},
        "metric": config.metric,
        "reference": config.reference_name,
        "hold": config.fix_feature_count,
    }


def _serialize_flow_metadata(flows: Flows) -> dict[str, Any]:
    return {
        "files": flows.file_names,
        "label_columns": flows.label_columns,
        "strata": flows.strata,
        "tallies": [(row.file_index, row.stratum_index, row.status, row.row_count) for row in flows.row_counts],
        "gaps": flows.missing_columns,
        "infinite": flows.nonfinite_counts,
        "label": flows.requested_label_column,
        "notes": [{"code": note.code, "text": note.text} for note in flows.notes],
        "simulated": flows.is_simulated,
        "exporter": flows.exporter and flows.exporter.name,
        "unknown_class": flows.keeps_unknown_class,
    }


def _write_flow_tables(archive: zipfile.ZipFile, flows: Flows, prefix: str) -> None:
    sampling = pa.table({"stratum": flows.stratum_indices, "draw": flows.sample_keys, "origin": flows.file_indices})
    for name, table in (("flows.parquet", flows.rows), ("sampling.parquet", sampling)):
        with archive.open(prefix + name, "w", force_zip64=True) as stream:
            pyarrow.parquet.write_table(table, stream, compression="zstd")


def open_project(file: InputFile) -> Project:
    """Load a project file, or raise `InputError` if it is corrupt or has a newer format version."""
    return _read_archive(file, _read_project)


def open_stored_detector(file: InputFile) -> LoadedDetector | None:
    """Load only the fitted detector of a project file, or return None if it stores none."""
    return _read_archive(file, _read_detector)


def _read_archive(file: InputFile, read_content: Callable[[zipfile.ZipFile, dict[str, Any]], T]) -> T:
    """Return the result of `read_content` for the archive and its project.json, and report any corruption."""
    name = file.name if isinstance(file, Upload) else str(file)
    with translate_io_errors(name):
        stream = file.open() if isinstance(file, Upload) else Path(file).open("rb")  # noqa: SIM115
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            metadata = parse_json(_read_member(archive, "project.json", _MAX_METADATA_BYTES))
            version = validate_json("", metadata, HEADER_SCHEMA)["version"]
            if version <= PROJECT_FORMAT_VERSION:
                return read_content(archive, metadata)
    except SizeLimitError as error:
        raise SizeLimitError(f"{name} cannot be opened: {error}") from None
    except (*CORRUPTION_ERRORS, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise_system_error(name, error)
        raise InputError(f"{name} is corrupt, or is not a Flowgain project ({str(error)[:400].rstrip('.')}).") from None
    raise InputError(
        f"{name} has format version {version}, but this Flowgain reads only versions up to {PROJECT_FORMAT_VERSION}. "
        "Upgrade Flowgain to open it."
    )


def _read_project(archive: zipfile.ZipFile, raw_metadata: dict[str, Any]) -> Project:
    version, metadata = raw_metadata["version"], validate_json("", migrate_metadata(raw_metadata), METADATA_SCHEMA)
    all_flows = {prefix: _read_flows(archive, values, prefix) for prefix, _, values in _list_flow_metadata(metadata)}
    if local_flows := all_flows.get(_LOCAL_TRAFFIC_PREFIX):
        local_flows = replace(local_flows, allows_duplicates=metadata["own_duplicates"])
        all_flows[_LOCAL_TRAFFIC_PREFIX] = local_flows
    pa.default_memory_pool().release_unused()
    if version < PROJECT_FORMAT_VERSION:
        metadata = migrate_all_settings(metadata, version, all_flows[""], local_flows)
    project = _build_project(metadata, all_flows)
    if loaded := _read_detector(archive, raw_metadata):
        return replace(project, detector=project.detector.with_detector(loaded.detector, project.flows))
    return project


def _list_flow_metadata(metadata: dict[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
    """Return the member prefix, the key and the metadata of each set of flows that `metadata` describes."""
    keys = {"": "flows", _LOCAL_TRAFFIC_PREFIX: "own", _TEST_PREFIX: "test"}
    return [(prefix, key, metadata[key]) for prefix, key in keys.items() if metadata[key]] + [
        (_get_dataset_prefix(index), f"datasets[{index}].flows", values["flows"])
        for index, values in enumerate(metadata["datasets"])
    ]


def _build_project(metadata: dict[str, Any], flows_by_prefix: dict[str, Flows]) -> Project:
    """Return the project that the validated `metadata` describes, or raise `InputError` if its keys disagree."""
    for prefix, key, values in _list_flow_metadata(metadata):
        check_flows(key, values, flows_by_prefix[prefix])
    flows, test_flows = flows_by_prefix[""], flows_by_prefix.get(_TEST_PREFIX)
    detector = Choice(**metadata["detector"], own=flows_by_prefix.get(_LOCAL_TRAFFIC_PREFIX))
    is_common = detector.settings.feature_set == "common"
    check_features(
        detector, list_common_features(tuple(flows.common_columns)) if is_common else flows.rows.column_names
    )
    check_cutoff(detector, flows)
    comparison = _build_comparison(metadata["comparison"], metadata["pins"]) if metadata["comparison"] else None
    datasets = [
        ProjectDataset(values["name"], flows_by_prefix[_get_dataset_prefix(index)], values["settings"])
        for index, values in enumerate(metadata["datasets"])
    ]
    return Project(
        flows, metadata["settings"], detector, metadata["pins"], metadata["libraries"], comparison, test_flows, datasets
    )


def _build_comparison(values: dict[str, Any], scenarios: Scenarios) -> ComparisonConfig:
    config = ComparisonConfig(
        preset=values["preset"],
        excluded_names=values["excluded"],
        seed_count=values["seeds"],
        fold_count=values["folds"],
        tuning=values["tuning"],
        metric=values["metric"],
        reference_name=values["reference"],
        fix_feature_count=values["hold"],
    )
    valid_values = _serialize_comparison(config.drop_unknown_names(scenarios))
    for key in ("excluded", "reference"):
        if values[key] != valid_values[key]:
            raise InputError(f"comparison.{key} must refer to pins of the project, not {values[key]!r:.80}.")
    return config


def _read_flows(archive: zipfile.ZipFile, metadata: dict[str, Any], prefix: str) -> Flows:
    rows = _read_table(archive, f"{prefix}flows.parquet")
    sampling = _read_table(archive, f"{prefix}sampling.parquet")
    return Flows(
        file_names=metadata["files"],
        rows=rows,
        stratum_indices=sampling["stratum"].cast(pa.int64()).to_numpy(),
        sample_keys=sampling["draw"].cast(pa.float64()).to_numpy(),
        file_indices=sampling["origin"].cast(pa.int64()).to_numpy(),
        label_columns=metadata["label_columns"],
        strata=metadata["strata"],
        row_counts=tuple(RowCount(*values) for values in metadata["tallies"]),
        missing_columns=metadata["gaps"],
        nonfinite_counts=metadata["infinite"],
        requested_label_column=metadata["label"],
        notes=tuple(Note(**note) for note in metadata["notes"]),
        is_simulated=metadata["simulated"],
        exporter=EXPORTERS.get(metadata["exporter"]),
        keeps_unknown_class=metadata["unknown_class"],
    )


def _read_table(archive: zipfile.ZipFile, name: str) -> pa.Table:
    stored_bytes = archive.getinfo(name).compress_size
    # Earlier releases saved samples above MAX_SAMPLE_BYTES, but real flows do not compress a hundredfold.
    max_bytes = min(max(MAX_SAMPLE_BYTES, 100 * stored_bytes), _MAX_TABLE_BYTES)
    stream = pa.BufferReader(_read_member(archive, name, min(get_text_limit(0, stored_bytes), max_bytes)))
    metadata = pyarrow.parquet.read_metadata(stream)
    _check_size(name, metadata.num_rows * metadata.num_columns * 8, max_bytes)
    return read_parquet_table(name, stream, metadata, stored_bytes)


def _read_member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    size_bytes = archive.getinfo(name).file_size
    _check_size(name, size_bytes, max_bytes)
    with archive.open(name) as stream:  # Without a size, a member that understates its own is decompressed whole.
        return stream.read(size_bytes)


def _check_size(name: str, size_bytes: int, max_bytes: int) -> None:
    if size_bytes > max_bytes:
        raise SizeLimitError(f"{name} has {size_bytes:,} bytes when decompressed, but the limit is {max_bytes:,}.")
