"""Parse the options of the `compare` command that define its grid, its datasets and its output directory."""

from argparse import Namespace
from pathlib import Path

from ids_core.exceptions import InputError
from ids_core.persistence import OUTPUT_FILE_NAMES, ExperimentDirectory
from ids_core.settings import DEFAULT_SETTINGS
from ids_core.utils import format_list
from ids_ui.cli.options import split_values
from ids_ui.cli.output import validate_output_path

_SINGULAR_SETTINGS = {"classifiers": "classifier", "thresholds": "threshold", "sizes": "size"}
"""A scenario has one detector, so each list setting of a study varies the corresponding single-value setting."""


def parse_parameter_grid(options: Namespace) -> dict[str, list[str]]:
    """Return the values of each varied setting. A list option with a single value is moved to `options.set`."""
    options.files += [argument for argument in options.vary if "=" not in argument]  # Files may follow --vary.
    grid: dict[str, list[str]] = {}
    for name, text in (argument.split("=", 1) for argument in options.vary if "=" in argument):
        grid.setdefault(_SINGULAR_SETTINGS.get(name, name), []).extend(split_values(name, text))
    for plural_name, name in _SINGULAR_SETTINGS.items():
        text = getattr(options, plural_name)
        if text is None:
            continue
        values = split_values(plural_name, text)
        if len(values) > 1:
            setattr(options, plural_name, None)
            grid.setdefault(name, []).extend(values)
        else:
            options.set.insert(0, f"{name}={text}")
    for name, values in grid.items():
        for value in values:
            DEFAULT_SETTINGS.with_overrides({name: value})  # This rejects an invalid value before any file is read.
    return grid


def parse_dataset_paths(options: Namespace) -> dict[str, list[str]]:
    """Return the paths of each `--dataset` by its name. A path without a name belongs to the dataset before it."""
    paths: dict[str, list[str]] = {}
    for arguments in options.dataset:
        name = ""
        for argument in arguments:
            if "=" in argument and not (name and Path(argument).exists()):
                name, argument = (part.strip() for part in argument.split("=", 1))
            if not name or not argument:
                raise InputError(f"--dataset takes NAME=PATH, not {' '.join(arguments)}.")
            paths.setdefault(name, []).append(argument)
    return paths


def pop_dataset_overrides(options: Namespace, dataset_names: list[str]) -> dict[str, dict[str, str]]:
    """Remove each DATASET:SETTING=VALUE from `options.set`, and return the texts by dataset and setting."""
    overrides: dict[str, dict[str, str]] = {name: {} for name in dataset_names}
    for assignment in [assignment for assignment in options.set if ":" in assignment.partition("=")[0]]:
        key, separator, text = assignment.partition("=")
        name, setting = key.rsplit(":", 1)
        if name not in overrides or not separator:
            known_names = f"one of {format_list(dataset_names, 20)}" if dataset_names else "a name given with --dataset"
            raise InputError(f"--set {assignment} must be DATASET:SETTING=VALUE, where DATASET is {known_names}.")
        DEFAULT_SETTINGS.with_overrides({setting: text})
        overrides[name][setting] = text
        options.set.remove(assignment)
    return overrides


def open_output_directory(path: str, input_paths: list[str]) -> ExperimentDirectory:
    """Create the directory `path`, unless its files would replace an input or be read as one when resuming."""
    output_path = Path(path).resolve()
    for input_path in input_paths:
        if Path(input_path).resolve() in (output_path, *output_path.parents):
            raise InputError(f"--out {path} is inside the input {input_path}. Choose another directory.")
    directory = ExperimentDirectory(path)
    for name in OUTPUT_FILE_NAMES:
        validate_output_path(str(directory.path / name), input_paths)
    return directory
