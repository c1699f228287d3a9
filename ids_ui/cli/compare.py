"""The `compare` command runs a parameter grid, or the scenarios of a project, on one or more datasets."""

from argparse import Namespace
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from ids_core.exceptions import InputError, Note
from ids_core.experiments import (
    CURRENT_SCENARIO_NAME,
    Comparison,
    ComparisonConfig,
    Experiment,
    Scenarios,
    TrafficMatrix,
    expand_parameter_grid,
    merge_scenarios,
    validate_tuning,
)
from ids_core.io import Flows, open_atomic
from ids_core.persistence import REPORT_FILE_NAME, Project
from ids_core.utils import make_unique_name
from ids_core.workflow import (
    Workflow,
    append_current_settings,
    compute_traffic_matrix,
    create_job_runner,
    reconcile_settings,
    run_experiment,
    select_scenarios,
)
from ids_ui.cli.compare_datasets import (
    LoadedDatasets,
    build_experiment_inputs,
    build_project_datasets,
    build_renaming_notes,
    load_datasets,
)
from ids_ui.cli.compare_options import (
    open_output_directory,
    parse_dataset_paths,
    parse_parameter_grid,
    pop_dataset_overrides,
)
from ids_ui.cli.compare_output import build_json_payload, print_experiment, show_run_progress
from ids_ui.cli.options import (
    build_ignored_setting_notes,
    build_project,
    get_stored_comparison,
    parse_comparison_options,
    parse_setting_options,
    save_and_announce_project,
    validate_reference,
)
from ids_ui.cli.output import print_json, print_notes, print_warning
from ids_ui.inputs import LoadedInput


def run_compare_command(options: Namespace) -> None:
    """Print the metrics of each scenario and its differences from the reference, and write any output directory."""
    config_changes, grid = parse_comparison_options(options), parse_parameter_grid(options)
    dataset_paths = parse_dataset_paths(options)
    dataset_overrides = pop_dataset_overrides(options, list(dataset_paths))
    overrides = parse_setting_options(options)
    set_names = [*overrides, *(name for texts in dataset_overrides.values() for name in texts)]
    _validate_roles({"set": set_names, "varied": grid, "tuned": dict(config_changes.get("tuning", ()))})
    if grid and options.pin_set:
        raise InputError(f"--pin-set {options.pin_set} cannot be combined with varying {next(iter(grid))}.")
    input_paths = [*options.files, *(options.own or []), *(path for paths in dataset_paths.values() for path in paths)]
    directory = open_output_directory(options.out, input_paths) if options.out else None
    job_runner = create_job_runner(options.dask_scheduler)

    datasets = load_datasets(options, dataset_paths, dataset_overrides)
    (first_name, (loaded, workflow)), *_ = datasets.items()
    config = replace(get_stored_comparison(loaded) or ComparisonConfig(), **config_changes)
    if grid:
        scenarios, dropped_notes = _expand_grid(loaded, grid)
        loaded = replace(loaded, notes=tuple(dict.fromkeys([*loaded.notes, *dropped_notes])))
        config = replace(config, preset=None, reference_name=options.reference)
    else:
        is_experiment = bool(config.fold_count or config.tuning or len(datasets) > 1 or dataset_paths or directory)
        scenarios = _select_stored_scenarios(loaded, workflow, config, overrides, allow_single=is_experiment)
    saved_scenarios = loaded.scenarios
    if options.save and (grid or overrides or not loaded.project):
        scenarios, saved_scenarios, config = _add_saved_scenarios(scenarios, saved_scenarios, config)
    validate_reference(options.reference and config.reference_name, scenarios, {})
    validate_tuning(scenarios, config.tuning)
    inputs = build_experiment_inputs(datasets, scenarios, dataset_overrides, is_grid=bool(grid))
    if options.save:
        reference = scenarios.get(config.reference_name or "", next(iter(scenarios.values())))
        origin = loaded.project.effective_settings if loaded.project else reference
        loaded = replace(
            loaded,
            datasets=build_project_datasets(datasets, inputs, scenarios, origin),
            notes=(*loaded.notes, *build_renaming_notes(datasets)),
        )
    render_report = _prepare_report(options, dataset_paths, datasets) if directory else None

    with show_run_progress() as on_progress:
        experiment = run_experiment(
            inputs,
            config,
            varied_names=grid,
            job_runner=job_runner,
            directory=directory,
            on_progress=on_progress,
            stop_on_failure=bool(grid),  # Only a stored scenario may fail with a note.
        )
    _validate_outcome(experiment, options.reference and config.reference_name)
    comparison = experiment.comparisons[first_name]
    matrix = compute_traffic_matrix(workflow, comparison.rows) if len(inputs) == 1 else None
    if options.save:
        _save_comparison(loaded, workflow, comparison, saved_scenarios, options.save)
    if directory and render_report:
        with open_atomic(directory.path / REPORT_FILE_NAME) as stream:
            stream.write(render_report(experiment, matrix))
        print_warning(f"Wrote the tables and the report to {directory.path}.")

    notes = [*loaded.notes, *experiment.notes]
    notes += build_ignored_setting_notes([*overrides, *grid], list(scenarios.values()))
    if options.json:
        print_json(build_json_payload(experiment, matrix), notes, experiment.is_simulated)
    else:
        print_notes(notes, experiment.is_simulated)
        print_experiment(experiment, matrix)


def _validate_roles(names_by_role: Mapping[str, Collection[str]]) -> None:
    """Raise `InputError` if a setting is given in two of the roles: set, varied and tuned."""
    roles: dict[str, str] = {}
    for role, names in names_by_role.items():
        for name in names:
            if roles.setdefault(name, role) != role:
                raise InputError(
                    f"Setting '{name}' is both {roles[name]} and {role}. Give only one of the two options."
                )


def _prepare_report(
    options: Namespace, dataset_paths: dict[str, list[str]], datasets: LoadedDatasets
) -> Callable[[Experiment, TrafficMatrix | None], bytes]:
    """Return the function that renders the report. The inputs are hashed now, since they may change in a long run."""
    from ids_ui.report import ReproductionInfo, render_experiment_report

    inputs: list[Flows | str | None] = []
    stored_names = [stored.name for stored in next(iter(datasets.values()))[0].datasets]
    for name, (loaded, _) in datasets.items():
        if name in dataset_paths or name not in stored_names:  # The checksum of the project covers those.
            inputs += [
                dataset_paths.get(name, options.files)[0] if loaded.project else loaded.flows,
                loaded.local_flows,
            ]
    reproduction = ReproductionInfo.from_command_line(options.arguments, inputs)
    return lambda experiment, matrix: render_experiment_report(experiment, reproduction, matrix)


def _expand_grid(loaded: LoadedInput, grid: dict[str, list[str]]) -> tuple[Scenarios, list[Note]]:
    """Return a scenario for each combination of `grid`, and a note for each feature name that it had to drop."""
    scenarios, notes = expand_parameter_grid(loaded.settings, grid), []
    for name, settings in scenarios.items():
        if settings.feature_set != loaded.settings.feature_set:  # The named features belong to the other set.
            reconciled, dropped_notes = reconcile_settings(settings, loaded.flows, loaded.local_flows)
            scenarios[name] = reconciled.but(feature_set=settings.feature_set)
            notes += dropped_notes
    return scenarios, notes


def _select_stored_scenarios(
    loaded: LoadedInput, workflow: Workflow, config: ComparisonConfig, overrides: dict[str, str], *, allow_single: bool
) -> Scenarios:
    """Return the rows of the preset, of the project's comparison, or else its scenarios, with `overrides` applied."""
    if config.preset:
        return select_scenarios(workflow, loaded.scenarios, config)
    scenarios = loaded.scenarios
    if loaded.project and loaded.project.comparison and (scenarios or config.run_count > 1):
        scenarios = select_scenarios(workflow.with_settings(loaded.project.effective_settings), scenarios, config)
    if not scenarios and not allow_single:
        raise InputError("There is nothing to compare. Give --vary SETTING=A,B, or a project that has pins.")
    scenarios = scenarios or {CURRENT_SCENARIO_NAME: loaded.settings}
    return {name: settings.with_overrides(overrides) for name, settings in scenarios.items()}


def _add_saved_scenarios(
    scenarios: Scenarios, saved_scenarios: Scenarios, config: ComparisonConfig
) -> tuple[Scenarios, Scenarios, ComparisonConfig]:
    """Return the rows under the names that they are saved with, all saved scenarios, and the config of those rows."""
    new_names = _rename_conflicting_rows(scenarios, saved_scenarios)
    scenarios = {new_names[name]: settings for name, settings in scenarios.items()}
    other_scenarios = {name: settings for name, settings in saved_scenarios.items() if name not in scenarios}
    saved_scenarios = merge_scenarios(other_scenarios, scenarios)  # This keeps the order of the rows.
    reference_name = new_names.get(config.reference_name or "", config.reference_name)
    return scenarios, saved_scenarios, replace(config, preset=None, reference_name=reference_name)


def _rename_conflicting_rows(scenarios: Scenarios, saved_scenarios: Scenarios) -> dict[str, str]:
    """Return the name under which each row is shown and saved, which no scenario with other settings has."""
    new_names: dict[str, str] = {}
    for name, settings in scenarios.items():
        conflicting_names = {other for other, saved in saved_scenarios.items() if saved != settings}
        new_names[name] = make_unique_name(name, conflicting_names | {*new_names.values()})
    return new_names


def _validate_outcome(experiment: Experiment, reference_name: str | None) -> None:
    """Raise `InputError` if a dataset has no result at all, or none for the reference that the user named."""
    for comparison in experiment.comparisons.values():
        if not comparison.rows:
            raise InputError(" ".join([note.text for note in experiment.notes if note.code == "failed"][:2]))
        validate_reference(reference_name, [row.name for row in comparison.rows], comparison.failures)


def _save_comparison(
    loaded: LoadedInput, workflow: Workflow, comparison: Comparison, saved_scenarios: Scenarios, path: str
) -> None:
    """Save a project that opens on the rows of `comparison`, which are among `saved_scenarios` or a preset."""
    config, reference = comparison.config, comparison.reference
    assert reference
    project = _build_base_project(loaded, workflow.with_settings(reference.effective_settings))
    if not config.preset:
        shown_names = {row.name for row in comparison.rows} | comparison.failures.keys()
        all_rows = append_current_settings(saved_scenarios, project.effective_settings)
        config = replace(config, excluded_names=tuple(name for name in all_rows if name not in shown_names))
    config = config.drop_unknown_names(saved_scenarios)
    save_and_announce_project(replace(project, pins=saved_scenarios, comparison=config, datasets=loaded.datasets), path)


def _build_base_project(loaded: LoadedInput, reference_workflow: Workflow) -> Project:
    """Return the opened project with its own settings and detector, or a new one with the reference's."""
    project = loaded.project
    if project is None:
        return build_project(loaded, reference_workflow)
    if loaded.local_flows is not project.detector.own:  # The rows were trained with --own, and so is the detector.
        settings = project.effective_settings.but(suspects=loaded.settings.suspects)
        return build_project(loaded, reference_workflow.with_settings(settings))
    return replace(project, settings=project.effective_settings)
