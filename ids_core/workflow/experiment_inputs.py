"""Fit one set of scenarios to several datasets, each of which has its own classes and columns."""

from collections.abc import Mapping
from dataclasses import dataclass

from ids_core.config import DatasetConfig
from ids_core.exceptions import InputError, Note
from ids_core.experiments import Scenarios
from ids_core.settings import DEFAULT_SETTINGS, SETTING_NAMES, Settings
from ids_core.utils import format_list
from ids_core.workflow.reconcile import reconcile_settings
from ids_core.workflow.runner import Workflow

_READING_SETTINGS = [name for name in DatasetConfig().to_dict() if name != "feature_set"]


@dataclass(frozen=True, eq=False)
class ExperimentInput:
    """An input pairs the workflow of one dataset with the scenarios, as they apply to its classes and columns."""

    name: str
    workflow: Workflow
    scenarios: Scenarios
    notes: tuple[Note, ...] = ()


def adapt_scenarios(
    name: str, workflow: Workflow, scenarios: Scenarios, origin: Settings = DEFAULT_SETTINGS
) -> ExperimentInput:
    """Return the input `name`, with `scenarios` that were written for the dataset that `origin` reads.

    A reading setting that a scenario shares with `origin`, or leaves unset, takes the value of `workflow`. A class or
    column that the dataset lacks is dropped from a scenario, with a note.
    """
    flows, own = workflow.run_task(workflow.graph.dataset).input_flows, workflow.settings

    def inherit_reading(settings: Settings, unset: Settings) -> Settings:
        names = [name for name in _READING_SETTINGS if getattr(settings, name) == getattr(unset, name)]
        return settings.but(**{name: getattr(own, name) for name in names})

    if all(settings.feature_set == DEFAULT_SETTINGS.feature_set for settings in (origin, *scenarios.values())):
        scenarios = {key: settings.but(feature_set=own.feature_set) for key, settings in scenarios.items()}
    adapted_scenarios, notes = {}, []
    for scenario_name, settings in scenarios.items():
        adapted, dropped_notes = reconcile_settings(inherit_reading(settings, origin), flows)
        adapted_scenarios[scenario_name] = inherit_reading(adapted, DEFAULT_SETTINGS)
        notes += [Note(note.code, f"{name}: {note.text}") for note in dropped_notes]
    return ExperimentInput(name, workflow, adapted_scenarios, tuple(dict.fromkeys(notes)))


def build_inputs(
    workflows: Mapping[str, Workflow], scenarios: Scenarios, origin: Settings = DEFAULT_SETTINGS
) -> list[ExperimentInput]:
    """Adapt `scenarios` to each of `workflows`, or raise `InputError` for a name that fits none of the datasets."""
    inputs = [adapt_scenarios(name, workflow, scenarios, origin) for name, workflow in workflows.items()]
    for scenario_name, settings in scenarios.items():
        for setting in SETTING_NAMES:
            kept = [entry for source in inputs for entry in _list_entries(source.scenarios[scenario_name], setting)]
            if dropped := [entry for entry in _list_entries(settings, setting) if entry not in kept]:
                names = format_list(str(entry[0] if isinstance(entry, tuple) else entry) for entry in dropped)
                raise InputError(f"Setting '{setting}' has the value {names}, which fits none of the datasets.")
    return inputs


def _list_entries(settings: Settings, name: str) -> tuple[object, ...]:
    """Return the items of a list or mapping, or a single value. A default has none, since it fits every dataset."""
    if (value := getattr(settings, name)) == getattr(DEFAULT_SETTINGS, name):
        return ()
    return value if isinstance(value, tuple) else (value,)
