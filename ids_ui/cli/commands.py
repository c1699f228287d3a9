"""Each command handler computes a result, and prints it as JSON or as text."""

import shlex
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ids_core.config import DatasetConfig, define_number
from ids_core.datasets import COMMON_FEATURES_CAVEAT, SIMULATED_DETECTOR_NOTE, Dataset, build_dataset
from ids_core.detection import Detector, HoldoutCounts, classify_files, read_file_columns
from ids_core.evaluation import Result, build_summary_table
from ids_core.exceptions import InputError, MissingFeaturesError, Note
from ids_core.experiments import ComparisonConfig
from ids_core.io import PROJECT_SUFFIX, identify_exporter, open_atomic
from ids_core.metrics import CLASS_METRICS
from ids_core.persistence import LoadedDetector, export_detector, open_project
from ids_core.recommendation import FORECAST_ASSUMPTION, get_candidate_changes
from ids_core.reproduction import compare_with_paper
from ids_core.utils import format_list, pluralize
from ids_core.workflow import (
    LocalExecutor,
    Retraining,
    TaskGraph,
    Workflow,
    compute_candidate_study,
    compute_external_validation,
    compute_recommendation,
    compute_report_data,
    compute_study,
    load_detector,
    reconcile_settings,
    select_best_result,
    select_scenarios,
    try_external_validation,
    validate_names,
)
from ids_ui.cli.compare import run_compare_command
from ids_ui.cli.options import (
    build_ignored_setting_notes,
    build_project,
    get_stored_comparison,
    load_input_from_options,
    load_workflow,
    parse_comparison_options,
    parse_setting_options,
    save_and_announce_project,
    validate_reference,
)
from ids_ui.cli.output import ProgressPrinter, print_json, print_line, print_notes, print_table, validate_output_path
from ids_ui.cli.published import print_published_comparison, serialize_published_comparison
from ids_ui.inputs import LoadedInput, set_initial_input
from ids_ui.presentation import (
    CLASS_PERCENT_COLUMNS,
    EXTERNAL_PERCENT_COLUMNS,
    build_candidate_table,
    build_incident_table,
    build_metrics_table,
    describe_exporter,
    format_evaluation_rows,
    format_local_traffic_summary,
    list_ranking_percent_columns,
)

_MAX_JSON_ROWS = 100
_DETECTOR_SETTINGS = ("classifier", "threshold", "size", "features", "cutoff")


def run_serve_command(options: Namespace) -> None:
    """Start the dashboard on the input files."""
    from ids_ui.cli.server import start_server
    from ids_ui.scheduler import get_scheduler

    if options.memory:
        get_scheduler().memory_budget = int(1e9 * define_number(0.1, 1e4).parse("--memory", options.memory))
    loaded = load_input_from_options(options)
    _build_valid_dataset(loaded)
    set_initial_input(loaded)
    start_server(options.host, options.port, options.allow_host, open_browser=not options.no_browser)


def run_inspect_command(options: Namespace) -> None:
    """Print the rows, classes and features of the input files."""
    loaded = load_input_from_options(options)
    dataset = _build_valid_dataset(loaded)
    notes = [*loaded.notes, *dataset.notes]
    if options.json:
        print_json(_serialize_dataset(dataset), notes, loaded.flows.is_simulated)
        return
    print_notes(notes, loaded.flows.is_simulated)
    rows, features = pluralize(dataset.class_counts.sum(), "usable row"), pluralize(len(dataset.features), "feature")
    print_line(f"Reading {pluralize(dataset.total_row_count, 'row')} gave {rows} of {features}.")
    print_line(describe_exporter(dataset.input_flows))
    print_line(f"The label column is {dataset.label_column}.")
    benign = format_list(dataset.benign_classes, 50)
    print_line(f"Flows labelled {benign} are taken as benign." if benign else "No class is taken as benign.")
    print_table("Rows by class", dataset.summarize_rows("class"))


def run_study_command(options: Namespace) -> None:
    """Run a study. `--save` and `--test` use its best trial, unless a project or the options specify a detector."""
    loaded, workflow = load_workflow(options)
    overrides = parse_setting_options(options)
    specifies_detector = _specifies_detector(loaded, workflow, overrides)
    workflow = replace(workflow, graph=replace(workflow.graph, predicts_extra_holdout=specifies_detector))
    study = compute_study(workflow)
    if not specifies_detector:
        # A detector that is kept must not be selected on the test rows that report its scores.
        best = select_best_result(workflow, study.results) if options.save or options.test else study.best
        workflow = workflow.with_settings(loaded.settings.but(**best.to_settings_changes()))
    result = workflow.evaluate_detector()
    _check_test_option(options, loaded, workflow)
    validation, test_notes = try_external_validation(workflow, loaded.test_flows)
    if options.save:
        save_and_announce_project(build_project(loaded, workflow), options.save)
    notes = [*loaded.notes, *study.notes, *test_notes]
    notes += [*build_ignored_setting_notes(overrides, [loaded.settings]), *_build_drift_notes(loaded, workflow)]
    published = compare_with_paper(study, loaded.settings)
    if options.json:
        payload = {
            "data": _serialize_dataset(workflow.run_task(workflow.graph.dataset)),
            "protocol": loaded.settings.protocol,
            "balance": study.split.table(),
            "ranking": study.ranking.table(),
            "results": list(map(_serialize_result, study.results)),
            "detector": _serialize_result(result),
        }
        if validation:
            details = {"sentence": validation.description, "classes": validation.table}
            payload["test"] = result.to_detector_dict() | details
        if published:
            payload["published"] = serialize_published_comparison(published)
            notes += published.notes
        print_json(payload, notes, loaded.flows.is_simulated)
        return
    print_notes(notes, loaded.flows.is_simulated)
    print_table("Rows after balancing", study.split.table())
    top_features = study.ranking.table().head(10)
    print_table("Best features", top_features, list_ranking_percent_columns(top_features))
    summary = build_summary_table(study.results).assign(threshold=list(map(_format_threshold, study.results)))
    print_table("Results (times are processor seconds on one core)", summary, ["accuracy", "macro_recall"])
    subject = "detector" if specifies_detector or options.save or options.test else "best trial"
    title = f"The {subject}, {result.title}, on {format_evaluation_rows(result)}"
    print_table(title, build_metrics_table(result).drop(columns="meaning"))
    print_table("Its metrics by class", result.trial.scores.table(), CLASS_PERCENT_COLUMNS)
    if loaded.test_flows and validation:
        print_line(f"\n{validation.description}")
        title = f"The same detector on {format_list(loaded.test_flows.file_names)}"
        print_table(title, validation.table, EXTERNAL_PERCENT_COLUMNS)
    if published:
        print_published_comparison(published)


def run_mix_command(options: Namespace) -> None:
    """Recommend a detector for the traffic that the options describe."""
    loaded, workflow = load_workflow(options)
    recommendation = compute_recommendation(workflow)
    chosen = recommendation.chosen
    notes = [*loaded.notes, *compute_candidate_study(workflow).notes]
    workflow = workflow.with_settings(loaded.settings.but(**get_candidate_changes(chosen.result)))
    overrides = parse_setting_options(options)
    if ignored_names := [name for name in overrides if name in (*_DETECTOR_SETTINGS, "protocol")]:
        text = "mix chooses the detector itself, by the holdout protocol, so these settings have no effect:"
        notes.append(Note("ignored", f"{text} {format_list(ignored_names, 6)}. Use study to keep your own detector."))
    notes += build_ignored_setting_notes([name for name in overrides if name not in ignored_names], [loaded.settings])
    if options.save:
        save_and_announce_project(build_project(loaded, workflow), options.save)
    if options.save and recommendation.rejection_reason:
        notes.append(Note("unfit", f"{options.save} holds the best candidate, although it is not fit to use."))
    notes += recommendation.notes
    sentences = [*recommendation.caveats, recommendation.sentence, recommendation.default_objective_text]
    local_payload = {}
    if loaded.local_flows:
        detector = workflow.run_task(workflow.plan_detector())
        contamination = workflow.run_task(workflow.graph.plan_contamination(loaded.local_flows))
        sentences.append(format_local_traffic_summary(detector, chosen))
        local_payload["own"] = {
            "flows": int(loaded.local_flows.count_rows("used").sum()),
            "is_sampled": not loaded.local_flows.has_all_rows,
            "benign": _serialize_holdout_counts(detector.benign_holdout_counts),
            "attacks": _serialize_holdout_counts(detector.local_attack_counts),
            "suspicious": build_incident_table(contamination.incidents, _MAX_JSON_ROWS),
        }
    text = " ".join(filter(None, sentences))
    if options.json:
        payload = {
            "recommended": None if recommendation.rejection_reason else chosen.summary(),
            "meets_aim": recommendation.is_objective_met,
            "sentence": text,
            "candidates": [candidate.summary() for candidate in recommendation.candidates],
        }
        print_json(payload | local_payload, notes, loaded.flows.is_simulated)
        return
    print_notes(notes, loaded.flows.is_simulated)
    print_line(f"\n{text}\n{FORECAST_ASSUMPTION}")
    volume = f"{chosen.traffic.benign_count:,.0f} benign flows and {chosen.traffic.attack_count:,.0f} attacks"
    print_table(f"A day of {volume} (95% intervals)", build_candidate_table(recommendation))


def run_score_command(options: Namespace) -> None:
    """Classify the input files with a project's detector, and write the verdicts."""
    validate_output_path(options.out, [options.project, *options.files])
    detector, is_simulated, project_notes = _load_detector(options.project, options.files if options.retrain else ())
    try:
        with open_atomic(options.out) as stream:
            summary = classify_files(detector, options.files, stream, ProgressPrinter())
    except MissingFeaturesError as error:
        raise InputError(f"{error} Add --retrain to train on features that it can give.") from None
    incidents = build_incident_table(summary.incidents, _MAX_JSON_ROWS)
    notes = [*summary.notes, *project_notes]
    if notes and notes[0].code == "other-network":
        command = shlex.join(["flowgain", "mix", options.project, "--own", "FILE", "--save", f"own{PROJECT_SUFFIX}"])
        notes[0] = replace(notes[0], text=f"{notes[0].text} To do so, run: {command}")
    if is_simulated:
        notes.insert(0, SIMULATED_DETECTOR_NOTE)
    if options.json:
        payload = {
            "detector": detector.title,
            "rows": summary.row_count,
            "verdicts": dict(summary.by_class.to_numpy()),
            "alerts": summary.alert_count,
            "unfamiliar": summary.novel_count,
            "incidents": incidents,
            "sources": summary.alerts_by_source.head(_MAX_JSON_ROWS),
        }
        print_json(payload, notes, is_simulated)
        return
    print_notes(notes, is_simulated)
    print_table("The strongest incidents", incidents.head(10))
    title = f"{pluralize(summary.row_count, 'verdict')} by {detector.title}, written to {options.out}"
    print_table(title, summary.by_class)
    print_table("Most alerts by source", summary.alerts_by_source.head(10))


def run_export_command(options: Namespace) -> None:
    """Write a project's detector as a joblib file."""
    validate_output_path(options.out, [options.project])
    detector, is_simulated, notes = _load_detector(options.project)
    with open_atomic(options.out) as stream:
        export_detector(detector, stream)
    if options.json:
        print_json({"out": options.out, "detector": detector.title}, notes, is_simulated)
        return
    print_notes(notes, is_simulated)
    print_line(f"Wrote {detector.title} to {options.out}.")


def run_report_command(options: Namespace) -> None:
    """Write the HTML report on the current detector, or on the best candidate if the settings select no feature."""
    from ids_ui.report import ReproductionInfo, render_report, replace_output_argument

    validate_output_path(options.out, [*options.files, *(options.own or ()), *(options.test or ())])
    config_changes = parse_comparison_options(options)
    loaded, workflow = load_workflow(options)
    notes = [*loaded.notes, *build_ignored_setting_notes(parse_setting_options(options), [loaded.settings])]
    ranking = workflow.run_task(workflow.graph.ranking)
    if not ranking.is_usable(loaded.settings):
        reason = ranking.format_selection_error(loaded.settings)
        notes.append(Note("no-detector", f"{reason} So the report is about the best candidate for your traffic."))
        changes = get_candidate_changes(compute_recommendation(workflow).chosen.result)
        workflow = workflow.with_settings(loaded.settings.but(**changes))
    config = replace(get_stored_comparison(loaded) or ComparisonConfig(), **config_changes)
    if options.pin_set and config.preset:
        select_scenarios(workflow, loaded.scenarios, config)  # This raises the reason if the preset has no rows.
    _check_test_option(options, loaded, workflow)
    report_data = compute_report_data(workflow, loaded.scenarios, config, loaded.test_flows)
    comparison = report_data.comparison
    validate_reference(options.reference, [row.name for row in comparison.rows], comparison.failures)
    inputs = [options.files[0] if loaded.project else loaded.flows, loaded.local_flows, loaded.test_flows]
    reproduction = ReproductionInfo.from_command_line(replace_output_argument(options.arguments), inputs)
    with open_atomic(options.out) as stream:
        stream.write(render_report(report_data, reproduction))
    notes += [*report_data.study.notes, *report_data.comparison.notes, *report_data.external_notes]
    notes += _build_drift_notes(loaded, workflow)
    if options.json:
        print_json({"out": options.out, "detector": report_data.result.title}, notes, loaded.flows.is_simulated)
        return
    print_notes(notes, loaded.flows.is_simulated)
    print_line(f"Wrote a report on {report_data.result.title} to {options.out}.")


COMMAND_HANDLERS: dict[str, Callable[[Namespace], None]] = {
    "serve": run_serve_command,
    "inspect": run_inspect_command,
    "study": run_study_command,
    "mix": run_mix_command,
    "compare": run_compare_command,
    "score": run_score_command,
    "export": run_export_command,
    "report": run_report_command,
}


def _build_valid_dataset(loaded: LoadedInput) -> Dataset:
    """Return the dataset of `loaded`, or raise `InputError` if its settings do not fit the flows."""
    dataset = build_dataset(loaded.flows, loaded.settings.get_stage_config(DatasetConfig))
    validate_names(loaded.settings, dataset, loaded.local_flows)
    return dataset


def _specifies_detector(loaded: LoadedInput, workflow: Workflow, overrides: dict[str, str]) -> bool:
    """Return whether the input or `overrides` specify a detector, which a study's best trial must not replace."""
    if loaded.project or overrides.keys() & _DETECTOR_SETTINGS:
        return True
    # With `sizes` or `thresholds`, the ranker orders the study's subsets, and the best trial uses it.
    has_only_ranker = overrides.keys() & {"ranker", "sizes", "thresholds"} == {"ranker"}
    return has_only_ranker and bool(workflow.filter_usable([loaded.settings]))


def _check_test_option(options: Namespace, loaded: LoadedInput, workflow: Workflow) -> None:
    """Raise `InputError` if the detector cannot be tested on the files of `--test`. A project's files only warn."""
    if options.test and loaded.test_flows:
        compute_external_validation(workflow, loaded.test_flows)


def _build_drift_notes(loaded: LoadedInput, workflow: Workflow) -> list[Note]:
    """Return a note if a project's unchanged settings no longer resolve to the features and cutoff that it stores."""
    project = loaded.project
    if not project or workflow.settings != project.effective_settings or loaded.local_flows is not project.detector.own:
        return []
    stored, current = project.detector, workflow.compute_choice()
    if (set(stored.features), stored.cutoff) == (set(current.features), current.cutoff):
        return []
    text = f"The project's settings now give other features or another cutoff than it stores ({stored.title})."
    condition = "a setting of the detector changes" if stored.stored else "study saves it again"
    return [Note("changed-detector", f"{text} score and export use the stored ones until {condition}.")]


def _load_detector(project_path: str, retrain_for: Sequence[str] = ()) -> tuple[Detector, bool, list[Note]]:
    """Return a project's detector, whether its flows are simulated, and notes.

    If the files in `retrain_for` lack some of the detector's features, it is trained on features that they can give.
    """
    loaded = _load_detector_for_files(project_path, retrain_for) if retrain_for else load_detector(project_path)
    notes = list(loaded.notes)
    if not loaded.detector.benign_classes and loaded.settings.benign is None:
        command = shlex.join(["flowgain", "study", project_path, "--benign", "CLASS", "--save", project_path])
        text = "The detector has no benign class, so every flow raises an alert. If a class is ordinary traffic, run:"
        notes.append(Note("no-benign", f"{text} {command}"))
    return loaded.detector, loaded.is_simulated, notes


def _load_detector_for_files(project_path: str, files: Sequence[str]) -> LoadedDetector:
    """Return the project's detector if `files` have its features, or else one trained on those that they can give."""
    project = open_project(project_path)
    choice, notes = project.detector, project.notes
    workflow = Workflow(TaskGraph(project.flows, choice.settings, choice.own), LocalExecutor())
    dataset = workflow.run_task(workflow.graph.dataset)
    retraining = Retraining.from_columns(dataset, read_file_columns(dataset.features, files))
    if dropped := [name for name in choice.features if name in retraining.missing_names]:
        settings = choice.settings.but(**retraining.get_settings_changes(choice.settings))
        choice = workflow.with_settings(reconcile_settings(settings, project.flows, choice.own)[0]).resolve_choice()
        text = f"The files lack {format_list(dropped)}, so {choice.title} was trained instead."
        if retraining.offer:
            text += f" It uses the common features {format_list(choice.features, 8)}. {COMMON_FEATURES_CAVEAT}"
        notes.append(Note("retrained", text))
    detector = workflow.run_task(workflow.graph.plan_detector(choice))
    return LoadedDetector(detector, choice.settings, project.flows.is_simulated, tuple(notes))


def _format_threshold(result: Result) -> str:
    return "all" if result.selection.has_all_features else str(result.threshold or "")


def _serialize_dataset(dataset: Dataset) -> dict[str, Any]:
    features, exporter = dataset.feature_names, identify_exporter(dataset.input_flows.rows.column_names)
    return {
        "rows_read": dataset.total_row_count,
        "rows_usable": dataset.class_counts.sum(),
        "exporter": exporter and exporter.name,
        "label_column": dataset.label_column,
        "benign_class": next(iter(dataset.benign_classes), None),
        "benign_classes": dataset.benign_classes,
        "features": features,
        "classes": dict(zip(dataset.classes, dataset.class_counts, strict=True)),
        "columns_left_out": {name: reason for name, reason in dataset.excluded_columns.items() if name not in features},
        "rows_by_class": dataset.summarize_rows("class"),
    }


def _serialize_result(result: Result) -> dict[str, Any]:
    scores = result.trial.scores
    metrics = {name: spec.compute(scores) for name, spec in CLASS_METRICS.items()} | {"support": scores.support}
    metrics["recall_low"], metrics["recall_high"] = scores.recall_interval
    by_class = {metric: dict(zip(scores.classes, values, strict=True)) for metric, values in metrics.items()}
    return result.to_detector_dict() | result.to_summary_dict() | by_class | {"confusion": scores.confusion.tolist()}


def _serialize_holdout_counts(counts: HoldoutCounts | None) -> dict[str, int] | None:
    if counts is None:
        return None
    alerts = counts.alert_rate
    return {"flows": alerts.total_count, "alerts": alerts.count, "unfamiliar": counts.novelty_rate.count}
