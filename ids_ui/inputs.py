"""Load the input of a command or a dashboard session: flow files, one project file or the demo."""

import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ids_core.config import NAME_SET, DatasetConfig
from ids_core.datasets import build_dataset, demo_flows
from ids_core.detection import StoredDetector
from ids_core.exceptions import InputError, Note
from ids_core.experiments import (
    PRESET_NAMES,
    SEED_COUNT_TYPE,
    TUNABLE_SETTING_NAMES,
    ComparisonConfig,
    Scenarios,
    TuningGrid,
    build_tuning_grid,
)
from ids_core.io import Flows, InputFile, is_project_file, list_checksums, load_flow_files
from ids_core.metrics import METRICS
from ids_core.persistence import Project, ProjectDataset, open_project
from ids_core.preprocessing import FOLD_COUNT_TYPE
from ids_core.settings import DEFAULT_SETTINGS, Settings, format_setting, parse_setting
from ids_core.utils import ProgressCallback, ignore_progress, make_unique_name

SAVED_SCENARIO_NAME = "Settings when saved"
_DEFAULT_REPEAT_COUNT = 5
"""The URL parameter `repeat=on` selects this number of seeds."""


@dataclass(frozen=True, eq=False)
class LoadedInput:
    """A loaded input holds flows, with the settings, scenarios and local flows that a project supplies."""

    flows: Flows
    settings: Settings = DEFAULT_SETTINGS
    is_project: bool = False
    scenarios: Scenarios = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    source_files: list[InputFile] = field(default_factory=list)
    """The flow files are kept if `flows` holds only a sample, because another label needs another sample."""
    local_flows: Flows | None = None
    view_state: dict[str, str] = field(default_factory=dict)
    """These URL parameters restore the widget selections that a project was saved with."""
    project: Project | None = None
    test_flows: Flows | None = None
    datasets: list[ProjectDataset] = field(default_factory=list)

    @property
    def stored_detector(self) -> StoredDetector | None:
        """Return the fitted detector that the project stores, if any."""
        return self.project.detector.stored if self.project else None

    def validate_flows(self) -> "LoadedInput":
        """Return this input, or raise `InputError` if its flows cannot be trained on."""
        build_dataset(self.flows, self.settings.get_stage_config(DatasetConfig))
        return self


def load_input(
    files: Sequence[InputFile], label: str | None = None, progress: ProgressCallback = ignore_progress
) -> LoadedInput:
    """Load flow files or one project file, or the simulated demo if `files` is empty."""
    if not any(map(is_project_file, files)):
        flows = load_flow_files(files, label, progress) if files else demo_flows()
        return LoadedInput(flows, Settings(label=label), source_files=[] if flows.has_all_rows else list(files))
    if len(files) > 1:
        raise InputError(
            f"A project file contains its flows and must be opened alone, but {len(files)} files were given."
        )
    project = open_project(files[0])
    project = replace(project, flows=replace(project.flows, checksums=list_checksums(files)))
    scenarios, notes = dict(project.pins), project.notes
    if project.has_training_mismatch:
        name = make_unique_name(SAVED_SCENARIO_NAME, scenarios)
        scenarios[name] = project.settings
        text = "This project's detector was trained under other settings than those saved beside it. It opens with"
        notes.append(Note("set-beside", f"{text} its own; the others are among the pins, as {name}."))
    settings, local_flows = project.effective_settings, project.detector.own
    view_state = serialize_comparison_config(project.comparison or ComparisonConfig())
    loaded = LoadedInput(project.flows, settings, True, scenarios, tuple(notes), [], local_flows, view_state, project)
    return replace(loaded, test_flows=project.test_flows, datasets=project.datasets)


def serialize_comparison_config(config: ComparisonConfig) -> dict[str, str]:
    """Return `config` as view state. A default is an empty string, so that it replaces an earlier selection."""
    return {
        "pin-set": config.preset or "",
        "exclude": json.dumps(config.excluded_names, ensure_ascii=False) if config.excluded_names else "",
        "repeat": str(config.seed_count) if config.seed_count > 1 else "",
        "folds": str(config.fold_count or ""),
        "tune": join_tuning_texts(
            {name: ",".join(format_setting(name, value) for value in values) for name, values in config.tuning}
        ),
        "compare-by": "" if config.metric == ComparisonConfig.metric else config.metric,
        "reference": config.reference_name or "",
        "hold": "" if config.fix_feature_count else "off",
    }


def parse_comparison_config(view_state: Mapping[str, str]) -> ComparisonConfig:
    """Return the comparison that `view_state` selects. A missing or invalid value selects the default."""
    seed_count, excluded_names = _DEFAULT_REPEAT_COUNT if view_state.get("repeat") == "on" else 1, ()
    with suppress(InputError):
        seed_count = SEED_COUNT_TYPE.parse("repeat", view_state.get("repeat", ""))
    with suppress(InputError):
        excluded_names = NAME_SET.parse("exclude", view_state.get("exclude", ""))
    fold_count, tuning = None, ComparisonConfig.tuning
    with suppress(InputError):
        fold_count = FOLD_COUNT_TYPE.parse("folds", view_state.get("folds", ""))
    with suppress(InputError):
        tuning = parse_tuning_texts(split_tuning_texts(view_state.get("tune", "")))
    return ComparisonConfig(
        preset=view_state["pin-set"] if view_state.get("pin-set") in PRESET_NAMES else None,
        excluded_names=excluded_names,
        seed_count=seed_count,
        fold_count=fold_count,
        tuning=tuning,
        metric=view_state["compare-by"] if view_state.get("compare-by") in METRICS else ComparisonConfig.metric,
        reference_name=view_state.get("reference") or None,
        fix_feature_count=view_state.get("hold") != "off",
    )


def join_tuning_texts(texts: Mapping[str, str]) -> str:
    """Return the URL parameter `tune`, such as "depth=5,10;leaf=1,2", for the text of each setting's values."""
    return ";".join(map("=".join, texts.items()))


def split_tuning_texts(text: str) -> dict[str, str]:
    """Return the text of each tunable setting's values in the URL parameter `tune`."""
    items = (item.partition("=") for item in text.split(";"))
    return {name: values for name, _, values in items if name in TUNABLE_SETTING_NAMES}


def parse_tuning_texts(texts: Mapping[str, str]) -> TuningGrid:
    """Return the grid of the comma-separated values in `texts`, or raise `InputError`. A blank text is skipped."""
    values = {
        name: [parse_setting(name, item.strip()) for item in text.split(",") if item.strip()]
        for name, text in texts.items()
    }
    return build_tuning_grid({name: items for name, items in values.items() if items})


_initial_input: list[LoadedInput] = []
_initial_input_lock = threading.Lock()


def set_initial_input(loaded_input: LoadedInput) -> None:
    """Set the input that every session starts with. Only the launcher opens paths; no page does."""
    _initial_input[:] = [loaded_input]


def get_initial_input() -> LoadedInput:
    """Return the input that every session starts with, which is the demo unless the launcher set another."""
    with _initial_input_lock:
        if not _initial_input:
            set_initial_input(load_input([]))
    return _initial_input[0]
