"""Apply the options that several commands share: settings, input files, output paths and `--save`."""

import json
import threading
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from ids_core.adaptation import load_local_flows
from ids_core.config import allow_none, define_choice
from ids_core.exceptions import InputError, Note
from ids_core.experiments import (
    PRESET_NAMES,
    SEED_COUNT_TYPE,
    TUNABLE_SETTING_NAMES,
    ComparisonConfig,
    TuningGrid,
    build_tuning_grid,
)
from ids_core.io import PROJECT_SUFFIX, is_project_file, load_flow_files
from ids_core.metrics import METRICS
from ids_core.persistence import PROJECT_PRIVACY_NOTICE, Project, save_project
from ids_core.preprocessing import FOLD_COUNT_TYPE
from ids_core.settings import DEFAULT_SETTINGS, Settings, format_setting, parse_setting, validate_setting
from ids_core.utils import format_list
from ids_core.workflow import LocalExecutor, TaskGraph, Workflow, attach_detector, reconcile_settings
from ids_ui.cli.output import ProgressPrinter, print_warning, validate_output_path
from ids_ui.cli.parser import SETTING_OPTIONS
from ids_ui.inputs import LoadedInput, load_input

_OVERRIDE_RULES: dict[str, tuple[str, Callable[[Settings], object]]] = {
    "threshold": ("size or features is set", lambda settings: settings.selection_mode != "threshold"),
    "size": ("features is set", lambda settings: settings.features),
    "thresholds": ("sizes is set", lambda settings: settings.sizes),
    "detect": ("aim is not detect", lambda settings: settings.aim != "detect"),
    "budget": ("aim is not budget", lambda settings: settings.aim != "budget"),
}
"""Each setting maps to the description and the predicate of the condition under which it has no effect."""


def parse_setting_options(options: Namespace) -> dict[str, str]:
    """Return the text of each setting that `options` override."""
    if malformed := [assignment for assignment in options.set if "=" not in assignment]:
        raise InputError(f"--set takes NAME=VALUE, not {malformed[0]}.")
    overrides = {name: getattr(options, name) for name in SETTING_OPTIONS if getattr(options, name, None) is not None}
    if "benign" in overrides:  # This option is repeatable, so its value is a list.
        overrides["benign"] = format_setting("benign", validate_setting("benign", options.benign))
    for first, second in (("detect", "budget"), ("sizes", "thresholds")):
        if first in overrides and second in overrides:
            raise InputError(
                f"--{first} {overrides[first]} and --{second} {overrides[second]} are mutually exclusive. "
                "Give one of them."
            )
    if "detect" in overrides or "budget" in overrides:
        overrides["aim"] = "detect" if "detect" in overrides else "budget"
    for name, text in (assignment.split("=", 1) for assignment in options.set):
        if name in SETTING_OPTIONS.keys() & overrides and parse_setting(name, text) != parse_setting(
            name, overrides[name]
        ):
            raise InputError(f"Setting '{name}' is given as both {overrides[name]} and {text}. Give one of them.")
        overrides[name] = text
    return overrides


def build_ignored_setting_notes(names: Iterable[str], used_settings: Sequence[Settings]) -> list[Note]:
    """Return a note on each of the setting `names` that another setting overrides in all of `used_settings`."""
    return [
        Note("ignored", f"Setting '{name}' has no effect, because {_OVERRIDE_RULES[name][0]}.")
        for name in names
        if name in _OVERRIDE_RULES and all(map(_OVERRIDE_RULES[name][1], used_settings))
    ]


def parse_comparison_options(options: Namespace) -> dict[str, Any]:
    """Return the value of each field of `ComparisonConfig` that `options` override."""
    changes = {"reference_name": options.reference, "fix_feature_count": options.hold}
    changes = {name: value for name, value in changes.items() if value is not None}
    if options.seeds is not None:
        changes["seed_count"] = SEED_COUNT_TYPE.parse("--seeds", options.seeds)
    if options.folds is not None:
        changes["fold_count"] = allow_none(FOLD_COUNT_TYPE, "none").parse("--folds", options.folds)
    if options.metric is not None:
        changes["metric"] = define_choice(METRICS).parse("--metric", options.metric)
    if options.tune:
        changes["tuning"] = _parse_tuning_grid(options)
    if options.pin_set is not None:
        set_name = define_choice(["own", *PRESET_NAMES]).parse("--pin-set", options.pin_set)
        changes |= {"preset": None if set_name == "own" else set_name, "excluded_names": ()}
    return changes


def _parse_tuning_grid(options: Namespace) -> TuningGrid:
    """Return the grid of `--tune`, which is empty for `--tune none`. Files that follow it move to `options.files`."""
    options.files += [argument for argument in options.tune if "=" not in argument and argument != "none"]
    values: dict[str, list[object]] = {}
    for name, text in (argument.split("=", 1) for argument in options.tune if "=" in argument):
        if name not in TUNABLE_SETTING_NAMES:
            raise InputError(f"--tune takes one of {', '.join(TUNABLE_SETTING_NAMES)}, not {name!r}.")
        values.setdefault(name, []).extend(parse_setting(name, value) for value in split_values(name, text))
    if not values and "none" not in options.tune:
        raise InputError(f"--tune takes SETTING=A,B, not {options.tune[0]}.")
    return build_tuning_grid(values)


def split_values(name: str, text: str) -> list[str]:
    """Return the text of each comma-separated value of the setting `name`, which may be JSON with commas of its own."""
    if not text.startswith(("[", "{")):
        return [value.strip() for value in text.split(",")]
    try:
        return [json.dumps(value, ensure_ascii=False) for value in json.loads(f"[{text}]")]
    except (ValueError, RecursionError):
        raise InputError(f"The values of {name} must be JSON, separated by commas, not {text[:80]!r}.") from None


def get_stored_comparison(loaded: LoadedInput) -> ComparisonConfig | None:
    """Return the comparison that was saved with the project, if `loaded` is a project and has one."""
    return loaded.project.comparison if loaded.project else None


def validate_reference(name: str | None, row_names: Collection[str], failures: Mapping[str, str]) -> None:
    """Raise `InputError` if `name` is given and is among `failures`, or is not among `row_names`."""
    if name in failures:
        raise InputError(f"The reference {name} could not be run. {failures[str(name)]}")
    if name is not None and name not in row_names:
        row_list = f"The rows are {format_list(row_names, 24)}." if row_names else "There are no rows."
        raise InputError(f"--reference must be the name of a row, not {name!r}. {row_list}")


def load_input_from_options(options: Namespace) -> LoadedInput:
    """Load the input files and apply the setting options. Invalid options are rejected before any file is read."""
    overrides = parse_setting_options(options) | getattr(options, "dataset_overrides", {})
    label = DEFAULT_SETTINGS.with_overrides(overrides).label
    if project_path := getattr(options, "save", None):
        if not is_project_file(project_path):
            raise InputError(f"--save takes a file name that ends in {PROJECT_SUFFIX}, not {project_path}.")
        validate_output_path(project_path)
    loaded = load_input(options.files, label, ProgressPrinter())
    if local_files := getattr(options, "own", None):
        local_flows = load_local_flows(local_files, ProgressPrinter())
        if not loaded.local_flows or loaded.local_flows.digest != local_flows.digest:
            overrides.setdefault("suspects", DEFAULT_SETTINGS.suspects)  # A stored value concerns another capture.
        loaded = replace(loaded, local_flows=local_flows)
    if loaded.project:  # The user did not type the stored names, so those that do not fit are dropped, not rejected.
        settings = loaded.settings.with_overrides(
            {name: overrides[name] for name in overrides.keys() & {"feature_set"}}
        )
        settings, notes = reconcile_settings(settings, loaded.flows, loaded.local_flows)
        loaded = replace(loaded, settings=settings, notes=(*loaded.notes, *notes))
    if loaded.project and "classifiers" in overrides:  # The study's classifiers must not replace the saved detector.
        overrides.setdefault("classifier", loaded.settings.effective_classifier)
    loaded = replace(loaded, settings=loaded.settings.with_overrides(overrides))
    if test_files := getattr(options, "test", None):
        loaded = replace(loaded, test_flows=load_flow_files(test_files, loaded.settings.label, ProgressPrinter()))
    return loaded


def load_workflow(options: Namespace, *, should_validate: bool = True) -> tuple[LoadedInput, Workflow]:
    """Load the input of a command that trains, and return it with its workflow."""
    # Importing scikit-learn takes as long as reading a large file, and reading releases the GIL.
    import_thread = threading.Thread(target=import_module, args=["imblearn.over_sampling"])
    import_thread.start()
    loaded = load_input_from_options(options)
    import_thread.join()
    graph = TaskGraph(loaded.flows, loaded.settings, loaded.local_flows, stored_detector=loaded.stored_detector)
    workflow = Workflow(graph, LocalExecutor(ProgressPrinter()))
    if should_validate:
        workflow.validate_settings()
    return loaded, workflow


def build_project(loaded: LoadedInput, workflow: Workflow) -> Project:
    """Return a project with the current detector of `workflow`, and everything else that `loaded` holds."""
    project = Project(loaded.flows, workflow.settings, workflow.resolve_choice(), loaded.scenarios)
    project = attach_detector(project, workflow.executor)  # This executor already has the split.
    comparison = get_stored_comparison(loaded)
    return replace(project, comparison=comparison, test_flows=loaded.test_flows, datasets=loaded.datasets)


def save_and_announce_project(project: Project, path: str) -> None:
    """Save `project` with its fitted detector, and print that detector and the privacy notice to stderr."""
    save_project(attach_detector(project, LocalExecutor(ProgressPrinter())), path)
    print_warning(f"Saved {path}, whose detector is {project.detector.title}. {PROJECT_PRIVACY_NOTICE}")
