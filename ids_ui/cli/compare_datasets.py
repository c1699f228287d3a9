"""Load the datasets of the `compare` command, fit the scenarios to them, and convert them for a project."""

from argparse import Namespace
from dataclasses import replace

from ids_core.config import DatasetConfig
from ids_core.exceptions import InputError, MissingLabelError, Note
from ids_core.experiments import Scenarios, get_effective_settings
from ids_core.persistence import ProjectDataset
from ids_core.settings import Settings
from ids_core.utils import format_list, get_top_level_names, make_unique_name
from ids_core.workflow import ExperimentInput, TaskGraph, Workflow, adapt_scenarios, build_inputs
from ids_ui.cli.options import load_workflow
from ids_ui.inputs import LoadedInput

LoadedDatasets = dict[str, tuple[LoadedInput, Workflow]]

_READING_SETTINGS = DatasetConfig().to_dict().keys() - {"feature_set"}
"""These apply when a dataset is loaded. The other datasets would inherit `feature_set` from the first one."""


def load_datasets(
    options: Namespace, dataset_paths: dict[str, list[str]], dataset_overrides: dict[str, dict[str, str]]
) -> LoadedDatasets:
    """Load the positional files (the demo if no file is given at all), each `--dataset` and a project's datasets."""
    datasets = {}
    if options.files or not dataset_paths:
        loaded, workflow = load_workflow(options, should_validate=False)
        other_names = [*dataset_paths, *(stored.name for stored in loaded.datasets)]
        name = make_unique_name(_get_default_name(loaded), other_names)
        datasets[name] = loaded, workflow
    for name, paths in dataset_paths.items():
        try:
            reading_texts = {key: text for key, text in dataset_overrides[name].items() if key in _READING_SETTINGS}
            dataset_options = Namespace(**vars(options) | {"files": paths, "dataset_overrides": reading_texts})
            _, workflow = datasets[name] = load_workflow(dataset_options, should_validate=False)
            workflow.with_settings(_get_reading_settings(workflow)).validate_settings()
        except InputError as error:
            hint = f" To set the label of this dataset alone, give --set '{name}:label=COLUMN'."
            raise InputError(f"Dataset {name}: {error}{hint if isinstance(error, MissingLabelError) else ''}") from None
    first_loaded, first_workflow = next(iter(datasets.values()))
    for stored in first_loaded.datasets:
        if stored.name not in datasets:  # A `--dataset` with the same name replaces it.
            workflow = replace(first_workflow, graph=TaskGraph(stored.flows, stored.settings))
            datasets[stored.name] = LoadedInput(stored.flows, stored.settings), workflow
    return datasets


def _get_default_name(loaded: LoadedInput) -> str:
    return format_list(get_top_level_names(loaded.flows.file_names), 2)


def _get_reading_settings(workflow: Workflow) -> Settings:
    return Settings(**workflow.settings.get_stage_config(DatasetConfig).to_dict())


def build_experiment_inputs(
    datasets: LoadedDatasets,
    scenarios: Scenarios,
    dataset_overrides: dict[str, dict[str, str]],
    *,
    is_grid: bool,
) -> list[ExperimentInput]:
    """Fit `scenarios`, which derive from the settings of the first dataset, to each dataset."""
    workflows = {name: workflow for name, (_, workflow) in datasets.items()}
    (first_name, (loaded, workflow)), *other_datasets = datasets.items()
    if other_datasets and (is_grid or not loaded.project):
        inputs = build_inputs(workflows, scenarios, loaded.settings)
    else:
        for settings in scenarios.values() if is_grid else [loaded.settings]:
            workflow.with_settings(settings).validate_settings()
        inputs = [ExperimentInput(first_name, workflow, scenarios)]
        inputs += [adapt_scenarios(name, workflows[name], scenarios, loaded.settings) for name, _ in other_datasets]
    return [_apply_overrides(source, dataset_overrides.get(source.name, {})) for source in inputs]


def _apply_overrides(source: ExperimentInput, overrides: dict[str, str]) -> ExperimentInput:
    """Return `source` with the settings that were given for its dataset alone."""
    if not overrides:
        return source
    scenarios = {name: settings.with_overrides(overrides) for name, settings in source.scenarios.items()}
    for settings in scenarios.values():
        source.workflow.with_settings(settings).validate_settings()
    return replace(source, scenarios=scenarios)


def build_project_datasets(
    datasets: LoadedDatasets, inputs: list[ExperimentInput], scenarios: Scenarios, origin: Settings
) -> list[ProjectDataset]:
    """Return the datasets after the first, or raise `InputError` if a project would reopen with other `inputs`.

    The project stores `scenarios` for all datasets, and `origin` as its current settings.
    """
    stored_datasets = []
    for index, source in enumerate(inputs):
        loaded, workflow = datasets[source.name]
        reopened, lost_names = scenarios, []
        if index:
            settings = _get_reading_settings(workflow)
            stored_datasets.append(ProjectDataset(source.name, loaded.flows, settings))
            reopened = adapt_scenarios(source.name, workflow.with_settings(settings), scenarios, origin).scenarios
            lost_names += ["--own"] if loaded.local_flows else []
        for name, scenario in source.scenarios.items():
            texts = get_effective_settings(reopened[name])
            lost_names += [f"'{key}'" for key, text in get_effective_settings(scenario).items() if text != texts[key]]
        if lost_names:
            raise InputError(
                f"--save cannot store {format_list(dict.fromkeys(lost_names))} for the dataset {source.name}, because "
                "a project's scenarios and local traffic belong to its first dataset, and the others keep only how "
                "they are read. Use --out instead, whose report has the command."
            )
    return stored_datasets


def build_renaming_notes(datasets: LoadedDatasets) -> list[Note]:
    """Return a note if a project will reopen its first dataset under another name."""
    (name, (loaded, _)), *others = datasets.items()
    saved_name = make_unique_name(_get_default_name(loaded), [other_name for other_name, _ in others])
    text = f"The project names its first dataset {saved_name}. To keep the name, open it with --dataset '{name}=PATH'."
    return [] if saved_name == name else [Note("dataset-name", text)]
