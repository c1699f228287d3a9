"""Build the command line that is equivalent to a report from the dashboard or from Python."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ids_core.config import DatasetConfig
from ids_core.datasets import demo_flows
from ids_core.exceptions import InputError
from ids_core.experiments import ComparisonConfig, Scenarios, expand_parameter_grid, find_varied_settings
from ids_core.io import FILE_NAME_LABEL, PROJECT_SUFFIX, Flows, is_project_file
from ids_core.settings import DEFAULT_SETTINGS, Settings, format_setting
from ids_core.workflow import ExperimentInput, ReportData
from ids_ui.presentation import Provenance

_READING_SETTINGS = DatasetConfig().to_dict().keys() - {"feature_set"}


class Command(NamedTuple):
    """If `needs_project` is true, options cannot describe the work, so `arguments` name a project to be saved."""

    arguments: list[str]
    needs_project: bool


def build_report_command(report: ReportData) -> Command | None:
    """Return the `report` command that gives the figures of `report`, or None if it has a custom method."""
    settings, config, rows = report.settings, report.comparison_config, report.comparison.rows
    flows = report.flows or report.dataset.input_flows
    if settings.custom_methods or any(row.scenario.custom_methods for row in rows):
        return None
    arguments = [*_list_input_arguments(flows), *_format_setting_arguments(settings.serialize_overrides())]
    needs_project = not _is_reloadable(flows, settings.label)
    for option, other, label in (
        ("--own", report.local_flows, FILE_NAME_LABEL),
        ("--test", report.test_flows, settings.label),
    ):
        if other:
            arguments += [option, *_list_input_arguments(other)]
            needs_project |= not (other.checksums and _is_reloadable(other, label))
    arguments += _format_comparison_arguments(config)
    if config.preset and (reference := report.comparison.reference):
        arguments += ["--pin-set", config.preset, f"--reference={reference.name}"]
    elif any(row.scenario != settings for row in rows):
        needs_project = True
    arguments = [_get_project_file_name(flows)] if needs_project else arguments
    return Command(["report", *arguments, "--out", "report.html"], needs_project)


def build_compare_command(inputs: Sequence[ExperimentInput], config: ComparisonConfig) -> Command | None:
    """Return the `compare` command that runs `inputs` as `config` specifies, or None for a custom method."""
    (first, *others), (flows, *other_flows) = inputs, list(map(get_input_flows, inputs))
    if any(scenario.custom_methods for scenario in first.scenarios.values()):
        return None
    settings, local_flows = first.workflow.settings, first.workflow.graph.local_flows
    scenario_options = _build_scenario_options(first.scenarios, settings, config)
    # Without a project, `--own` would apply to every dataset, and `--dataset` cannot name the demo.
    if others:
        can_reload = all(loaded.checksums for loaded in (flows, *other_flows)) and not local_flows
    else:
        can_reload = not local_flows or (bool(local_flows.checksums) and _is_reloadable(local_flows, FILE_NAME_LABEL))
    needs_project = not (scenario_options and can_reload and _is_reloadable(flows, settings.label))
    if needs_project or not scenario_options:
        arguments = [_get_project_file_name(flows)]
    else:
        texts, row_arguments = scenario_options
        reading_texts = {name: texts.pop(name) for name in list(texts) if others and name in _READING_SETTINGS}
        arguments = _format_dataset_arguments(first, reading_texts) if others else _list_input_arguments(flows)
        arguments += [*_format_setting_arguments(texts), *row_arguments]
        arguments += ["--own", *_list_input_arguments(local_flows)] if local_flows else []
    for source in (source for source in others if get_input_flows(source).checksums):  # The project has the rest.
        texts = source.workflow.settings.serialize_overrides()
        arguments += _format_dataset_arguments(
            source, {name: texts[name] for name in texts if name in _READING_SETTINGS}
        )
    return Command(["compare", *arguments, *_format_comparison_arguments(config), "--out", "results"], needs_project)


def get_input_flows(source: ExperimentInput) -> Flows:
    """Return the flows of `source`. Those of its cached dataset may be equal flows of other files."""
    graph = source.workflow.graph
    return graph.source if isinstance(graph.source, Flows) else source.workflow.run_task(graph.dataset).input_flows


def _build_scenario_options(
    scenarios: Scenarios, settings: Settings, config: ComparisonConfig
) -> tuple[dict[str, str], list[str]] | None:
    """Return the settings to set and the options that give `scenarios`, or None unless they are a preset or a grid."""
    varied_texts = [] if config.preset else list(find_varied_settings(scenarios, ()).values())
    grid = {name: list(dict.fromkeys(texts[name] for texts in varied_texts)) for name in next(iter(varied_texts), {})}
    # The setting that changes first between rows is the innermost loop of the grid.
    grid = dict(sorted(grid.items(), key=lambda item: -[texts[item[0]] for texts in varied_texts].index(item[1][1])))
    base = settings if config.preset else next(iter(scenarios.values()))
    tuned_names = dict(config.tuning).keys()
    texts = {name: text for name, text in base.serialize_overrides().items() if name not in grid.keys() | tuned_names}
    if config.preset:
        names, arguments = list(scenarios), ["--pin-set", config.preset]
    else:
        try:
            expanded = expand_parameter_grid(DEFAULT_SETTINGS.with_overrides(texts), grid)
        except InputError:
            return None
        has_comma = any("," in text and text[0] not in "[{" for values in grid.values() for text in values)
        if has_comma or grid.keys() & tuned_names or not _have_equal_runs(scenarios, expanded, tuned_names):
            return None
        names = list(expanded)
        arguments = [word for name, values in grid.items() for word in ("--vary", f"{name}={','.join(values)}")]
    if config.reference_name in list(scenarios)[1:]:
        arguments += _format_option("--reference", names[list(scenarios).index(config.reference_name)])
    return texts, arguments


def _have_equal_runs(first: Scenarios, second: Scenarios, tuned_names: Iterable[str]) -> bool:
    """Return whether both hold the same settings in the same order, apart from those that tuning replaces."""
    defaults = {name: getattr(DEFAULT_SETTINGS, name) for name in tuned_names}

    def normalize(scenarios: Scenarios) -> list[Settings]:
        return [replace(item, **defaults, classifier=item.effective_classifier) for item in scenarios.values()]

    return normalize(first) == normalize(second)


def _format_dataset_arguments(source: ExperimentInput, texts: Mapping[str, str]) -> list[str]:
    """Return the options that load `source` with its own setting `texts`. The command line reserves `=` in a name."""
    name, paths = source.name.replace("=", "-").strip(), _list_input_arguments(get_input_flows(source))
    arguments = [word for path in paths for word in _format_option("--dataset", f"{name}={path}")]
    return [*arguments, *_format_setting_arguments(texts, f"{name}:")]


def replace_output_argument(arguments: Sequence[str]) -> list[str]:
    """Return the `arguments` of `report` with report.html as the output, since the original may be a stream."""
    replaced = list(arguments)
    for index, argument in enumerate(arguments):
        option, has_value, _ = argument.partition("=")
        if argument == "--":
            break
        if option in ("--out", "--ou"):  # argparse accepts an unambiguous prefix.
            replaced[index if has_value else index + 1] = f"{option}=report.html" if has_value else "report.html"
    return replaced


def _list_input_arguments(flows: Flows) -> list[str]:
    """Return the paths or upload names from which `flows` was read, in a form that cannot be taken for an option."""
    names = dict.fromkeys(checksum.input_name for checksum in flows.checksums)
    return [f"./{name}" if name.startswith("-") else name for name in names]


def _format_setting_arguments(texts: Mapping[str, str], prefix: str = "") -> list[str]:
    return [word for name, text in texts.items() for word in _format_option("--set", f"{prefix}{name}={text}")]


def _format_option(option: str, value: str) -> list[str]:
    return [f"{option}={value}"] if value.startswith("-") else [option, value]


def _format_comparison_arguments(config: ComparisonConfig) -> list[str]:
    """Return the options that specify how the rows of `config` are run."""
    arguments = ["--seeds", str(config.seed_count)] if config.seed_count > 1 else []
    if config.fold_count:
        arguments += ["--folds", str(config.fold_count)]
    for name, values in config.tuning:
        arguments += ["--tune", f"{name}={','.join(format_setting(name, value) for value in values)}"]
    if config.metric != ComparisonConfig.metric:
        arguments += ["--metric", config.metric]
    return arguments if config.fix_feature_count else [*arguments, "--no-hold"]


def _is_reloadable(flows: Flows, label: str | None) -> bool:
    """Return whether the demo, or reading the flow files of `flows` with the setting `label`, gives the same rows."""
    if not (paths := [checksum.path for checksum in flows.checksums]):
        return flows.is_simulated and flows.digest == demo_flows().digest
    has_same_sample = flows.has_all_rows or label == flows.requested_label_column
    return has_same_sample and len(set(paths)) == len(paths) and not any(map(is_project_file, paths))


def _get_project_file_name(flows: Flows) -> str:
    """Return the name under which the dashboard downloads a project with `flows`."""
    return Provenance(is_simulated=flows.is_simulated).format_file_stem("project") + PROJECT_SUFFIX
