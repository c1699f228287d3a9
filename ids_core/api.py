"""Define the public Python API, which docs/python.md describes. Every other module may change between releases."""

import io
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any, TypeAlias

import pandas as pd

from ids_core import monitoring, persistence
from ids_core.config import ClockFormat, DatasetConfig, RankingConfig, SamplingConfig, TrafficConfig, define_choice
from ids_core.datasets import SIMULATED_DETECTOR_NOTE, Dataset, build_dataset, demo_flows
from ids_core.detection import Choice, FlowClassifier, ScoringSummary, classify_files
from ids_core.diagnostics import ExternalValidation, FeatureDiagnostics, diagnose_features, findings
from ids_core.estimators import EstimatorConfig
from ids_core.evaluation import Result, Study, Trial, run_trial
from ids_core.exceptions import InputError, MissingFeaturesError
from ids_core.experiments import (
    SEED_COUNT_TYPE,
    Comparison,
    ComparisonConfig,
    Experiment,
    ScenarioRun,
    Scenarios,
    build_tuning_grid,
    comparison_table,
    difference_over_seeds,
    format_latex_summary,
    grid_variants,
    later_variants,
    protocol_variants,
    resampling_variants,
    seed_variants,
    validate_tuning,
    without_variants,
)
from ids_core.feature_selection import PermutationConfig, Ranking, rank_features
from ids_core.io import (
    FILE_NAME_LABEL,
    Flows,
    InputFile,
    Upload,
    convert_frame_to_arrow,
    find_column,
    load_flow_files,
    load_flow_frames,
    open_atomic,
)
from ids_core.metrics import METRICS, Scores
from ids_core.monitoring import Allowlist, Baseline, Detection
from ids_core.persistence import ExperimentDirectory, Project
from ids_core.preprocessing import FOLD_COUNT_TYPE, Split, balanced_frames
from ids_core.recommendation import Recommendation, recommend_detector, trade_off
from ids_core.settings import DEFAULT_SETTINGS, Settings, validate_setting
from ids_core.utils import ProgressCallback, compute_digest, format_list, ignore_progress
from ids_core.workflow import (
    LocalExecutor,
    TaskGraph,
    TaskInput,
    Workflow,
    attach_detector,
    build_inputs,
    compute_candidate_study,
    compute_study,
    create_job_runner,
    drop_ignored_names,
    run_comparison,
    run_experiment,
    run_scenarios,
    train_detector,
    validate_choice,
    validate_names,
)
from ids_core.workflow import load_detector as load_project_detector

__all__ = [
    "Choice",
    "InputError",
    "Project",
    "Settings",
    "balance",
    "balanced_frames",
    "build_detector",
    "compare",
    "compare_datasets",
    "compare_pins",
    "comparison_table",
    "current_detector",
    "demo_flows",
    "detect_incidents",
    "difference_over_seeds",
    "findings",
    "fit_baseline",
    "format_latex_summary",
    "grid_variants",
    "interpret",
    "later_variants",
    "load_detector",
    "mix_study",
    "open_project",
    "protocol_variants",
    "rank",
    "read_allowlist",
    "read_flows",
    "read_own",
    "recommend",
    "resampling_variants",
    "run_study",
    "save_alerts",
    "save_baseline",
    "save_project",
    "score_files",
    "screen",
    "seed_variants",
    "trade_off",
    "train",
    "try_elsewhere",
    "without_variants",
]  # fmt: skip

_FlowSource: TypeAlias = InputFile | pd.DataFrame


def read_flows(
    files: _FlowSource | Iterable[_FlowSource], label: str | None = None, progress: ProgressCallback = ignore_progress
) -> Flows:
    """Read labeled flows, keeping a uniform sample of each large class.

    Parameters
    ----------
    files : path, DataFrame or iterable of either
        The files, directories or archives to read, or the DataFrames. The two kinds cannot be mixed.
    label : str, optional
        The name of the label column. By default it is inferred.
    progress : callable, optional
        A function that receives the completed fraction and a description.

    Returns
    -------
    Flows
        The sampled rows, with an exact count of all rows.
    """
    sources = _list_sources(files)
    frames = [source for source in sources if isinstance(source, pd.DataFrame)]
    if 0 < len(frames) < len(sources):
        raise InputError("Parameter 'files' must contain either files or DataFrames, but it contains both.")
    return load_flow_frames(frames, label, progress) if frames else load_flow_files(sources, label, progress)


def read_own(files: _FlowSource | Iterable[_FlowSource], progress: ProgressCallback = ignore_progress) -> Flows:
    """Read captures of ordinary local traffic, which need no label.

    Parameters
    ----------
    files : path, DataFrame or iterable of either
        The captures, in any form that `read_flows` accepts.
    progress : callable, optional
        A function that receives the completed fraction and a description.

    Returns
    -------
    Flows
        The flows to pass as `own` to `mix_study` or `current_detector`.
    """
    return read_flows(files, FILE_NAME_LABEL, progress)


def interpret(flows: Flows, settings: Settings = DEFAULT_SETTINGS) -> Dataset:
    """Determine the classes, the benign classes and the features of `flows`.

    Parameters
    ----------
    flows : Flows
        The result of `read_flows` or `demo_flows`.
    settings : Settings, optional
        Only the reading settings apply, such as `label`, `benign` and `leave_out`. Any setting that names a class or a
        column that `flows` lack raises `InputError`.

    Returns
    -------
    Dataset
        The feature matrix and the class of each row.
    """
    dataset = build_dataset(flows, settings.get_stage_config(DatasetConfig))
    validate_names(settings, dataset)
    return dataset


def balance(dataset: Dataset, settings: Settings = DEFAULT_SETTINGS) -> Split:
    """Undersample, split, scale and oversample `dataset`.

    Parameters
    ----------
    dataset : Dataset
        The result of `interpret`.
    settings : Settings, optional
        The reading and balancing settings apply, such as `protocol`, `resampler` and `seed`.

    Returns
    -------
    Split
        The training rows and the test rows.
    """
    workflow = _create_workflow(dataset, settings)
    return workflow.run_task(workflow.graph.split)


def rank(split: Split, settings: Settings = DEFAULT_SETTINGS) -> Ranking:
    """Rank the features on the training rows of `split`.

    Parameters
    ----------
    split : Split
        The result of `balance`.
    settings : Settings, optional
        Only `ranker`, `binning`, `without` and `seed` apply.

    Returns
    -------
    Ranking
        The order of the features and the information gain ratio of each.
    """
    _check_split_settings(split, settings)
    return rank_features(split, settings.get_stage_config(RankingConfig), settings.ranker)


def screen(split: Split, settings: Settings = DEFAULT_SETTINGS) -> FeatureDiagnostics:
    """Find shortcut features, and the information gain ratio of each feature under permuted labels.

    Parameters
    ----------
    split : Split
        The result of `balance`.
    settings : Settings, optional
        Only `binning` and `seed` apply.

    Returns
    -------
    FeatureDiagnostics
        The diagnostics to pass to `findings`.
    """
    _check_split_settings(split, settings)
    return diagnose_features(split, settings.get_stage_config(PermutationConfig))


def train(
    split: Split, columns: Iterable[int | str], classifier: object, settings: Settings = DEFAULT_SETTINGS
) -> Trial:
    """Fit one classifier on a feature subset and score it on the test rows.

    Parameters
    ----------
    split : Split
        The result of `balance`.
    columns : iterable of int or str
        The features, by index or by name.
    classifier : str or scikit-learn classifier
        The key of a built-in classifier, such as "dt", or an estimator, which is cloned.
    settings : Settings, optional
        Only `seed` and the hyperparameters of a built-in classifier apply.

    Returns
    -------
    Trial
        The predictions, the scores and the processor times.
    """
    _check_split_settings(split, settings)
    feature_indices = _resolve_features([columns] if isinstance(columns, str) else columns, split.dataset.feature_names)
    estimator = EstimatorConfig.from_name(validate_setting("classifier", classifier), settings)
    return run_trial(split, feature_indices, estimator, include_extra_holdout=True)


def run_study(
    dataset: Dataset,
    settings: Settings = DEFAULT_SETTINGS,
    progress: ProgressCallback = ignore_progress,
    *,
    spare: bool = False,
) -> Study:
    """Evaluate every classifier on every feature subset, as the paper does.

    Parameters
    ----------
    dataset : Dataset
        The result of `interpret`.
    settings : Settings, optional
        The trials are the combinations of `classifiers` with `thresholds` or `sizes`.
    progress : callable, optional
        A function that receives the completed fraction and a description.
    spare : bool, default False
        Whether to predict the extra holdout rows as well, which `recommend` requires.

    Returns
    -------
    Study
        The split, the ranking and one result for each trial.
    """
    return compute_study(_create_workflow(dataset, settings, progress, predicts_extra_holdout=spare))


def mix_study(
    dataset: Dataset,
    settings: Settings = DEFAULT_SETTINGS,
    progress: ProgressCallback = ignore_progress,
    *,
    own: Flows | None = None,
) -> Study:
    """Train the candidate detectors for `recommend`, under the holdout protocol.

    Parameters
    ----------
    dataset : Dataset
        The result of `interpret`.
    settings : Settings, optional
        The feature subsets, the classifiers and `most_features` determine the candidates.
    progress : callable, optional
        A function that receives the completed fraction and a description.
    own : Flows, optional
        The local traffic to learn from, as returned by `read_own`.

    Returns
    -------
    Study
        The split, the ranking and one result for each candidate.
    """
    return compute_candidate_study(_create_workflow(dataset, settings, progress, own))


def recommend(split: Split, results: Iterable[Result], settings: Settings = DEFAULT_SETTINGS) -> Recommendation:
    """Tune the cutoff of each candidate and select the best one, without retraining.

    Parameters
    ----------
    split : Split
        The split on which `results` were evaluated.
    results : iterable of Result
        The candidates, usually the results of `mix_study`.
    settings : Settings, optional
        Only the traffic settings apply, such as `attack_share`, `weights` and `aim`.

    Returns
    -------
    Recommendation
        A forecast for each candidate, the best first.
    """
    _check_split_settings(split, settings)
    return recommend_detector(split, results, settings.get_stage_config(TrafficConfig))


def current_detector(
    dataset: Dataset, settings: Settings = DEFAULT_SETTINGS, *, own: Flows | None = None
) -> tuple[Split, Result]:
    """Evaluate the detector that the dashboard uses under `settings`.

    Parameters
    ----------
    dataset : Dataset
        The result of `interpret`.
    settings : Settings, optional
        The settings that specify the classifier, its features and its cutoff.
    own : Flows, optional
        The local traffic to learn from, as returned by `read_own`.

    Returns
    -------
    split : Split
        The split on which the detector was trained and tested.
    result : Result
        The features and the test scores of the detector.
    """
    workflow = _create_workflow(dataset, settings, local_flows=own)
    return workflow.run_task(workflow.graph.split), workflow.evaluate_detector()


def compare(
    dataset: Dataset, variants: Scenarios, progress: ProgressCallback = ignore_progress, *, hold: bool = True
) -> dict[str, ScenarioRun]:
    """Evaluate the current detector of each variant once.

    Parameters
    ----------
    dataset : Dataset
        The result of `interpret`.
    variants : dict of str to Settings
        The variants by name. One without a `classifier` uses the first of its `classifiers`.
    progress : callable, optional
        A function that receives the completed fraction and a description.
    hold : bool, default True
        Whether variants that share a threshold all use as many features as the first of them.

    Returns
    -------
    dict of str to ScenarioRun
        The runs to pass to `comparison_table` or `difference_over_seeds`.
    """
    scenarios = {
        name: settings.but(classifier=settings.classifier or settings.classifiers[0])
        for name, settings in variants.items()
    }
    workflow = _create_workflow(dataset, DEFAULT_SETTINGS, progress)
    scenarios = _inherit_reading_settings(dataset, scenarios)
    for name, message in _find_invalid_scenarios(workflow, scenarios).items():
        raise InputError(f"{name}: {message}")
    return run_scenarios(workflow, scenarios, fix_feature_count=hold)


def compare_pins(
    dataset: Dataset,
    pins: Scenarios,
    seeds: int = 1,
    progress: ProgressCallback = ignore_progress,
    *,
    hold: bool = True,
) -> Comparison:
    """Compare scenarios as the Compare page does.

    Parameters
    ----------
    dataset : Dataset
        The result of `interpret`.
    pins : dict of str to Settings
        The scenarios by name.
    seeds : int, default 1
        The number of seeds over which each scenario is repeated, from 1 to 20.
    progress : callable, optional
        A function that receives the completed fraction and a description.
    hold : bool, default True
        Whether scenarios that share a threshold all use as many features as the first of them.

    Returns
    -------
    Comparison
        One row for each scenario that ran, and a note for each that failed.
    """
    workflow = _create_workflow(dataset, DEFAULT_SETTINGS, progress)
    scenarios = _inherit_reading_settings(dataset, pins)
    failures = _find_invalid_scenarios(workflow, scenarios)
    valid_scenarios = {name: settings for name, settings in scenarios.items() if name not in failures}
    config = ComparisonConfig(seed_count=SEED_COUNT_TYPE.validate("seeds", seeds), fix_feature_count=hold)
    comparison = run_comparison(workflow, valid_scenarios, config)
    return replace(comparison, failures={**failures, **comparison.failures})


def compare_datasets(
    datasets: Mapping[str, Dataset],
    variants: Scenarios,
    *,
    folds: int | None = None,
    seeds: int = 1,
    tune: Mapping[str, Sequence[Any]] | None = None,
    metric: str = "macro_recall",
    reference: str | None = None,
    hold: bool = True,
    output_directory: str | os.PathLike[str] | None = None,
    dask_scheduler: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Experiment:
    """Run every variant on every dataset, seed and fold, as `flowgain compare` does.

    Parameters
    ----------
    datasets : mapping of str to Dataset
        One or more results of `interpret`, by name. Each keeps the reading settings that no variant changes.
    variants : dict of str to Settings
        The scenarios by name, such as the result of `grid_variants`.
    folds : int, optional
        The number of cross-validation folds, from 2 to 20. By default each seed has one holdout.
    seeds : int, default 1
        The number of seeds over which the holdout or the folds are repeated, from 1 to 20.
    tune : mapping of str to list, optional
        The values among which each run chooses on a split of its training rows, by setting.
    metric : str, default "macro_recall"
        The metric that selects tuned values, ranks the variants and is tested for significance.
    reference : str, optional
        The name of the variant with which the others are compared, by default the first.
    hold : bool, default True
        Whether variants that share a threshold all use as many features as the first of them.
    output_directory : path, optional
        The directory that receives the tables, and from which an interrupted call resumes.
    dask_scheduler : str, optional
        The address of the Dask cluster that runs the work.
    progress : callable, optional
        A function that receives the completed fraction and a description.

    Returns
    -------
    Experiment
        The comparison on each dataset, the tables and the ranks. A variant that fails raises `InputError`.
    """
    _validate_mapping("datasets", datasets, Dataset)
    _validate_mapping("variants", variants, Settings)
    config = ComparisonConfig(
        seed_count=SEED_COUNT_TYPE.validate("seeds", seeds),
        fold_count=None if folds is None else FOLD_COUNT_TYPE.validate("folds", folds),
        tuning=build_tuning_grid(tune or {}),
        metric=define_choice(METRICS).validate("metric", metric),
        reference_name=None if reference is None else define_choice(variants).validate("reference", reference),
        fix_feature_count=hold,
    )
    validate_tuning(dict(variants), config.tuning)
    workflows = {name: _create_resumable_workflow(dataset) for name, dataset in datasets.items()}
    return run_experiment(
        build_inputs(workflows, variants),
        config,
        job_runner=create_job_runner(dask_scheduler),
        directory=None if output_directory is None else ExperimentDirectory(output_directory),
        on_progress=lambda count, run_count: progress(count / run_count, f"{count:,} of {run_count:,} runs done"),
        stop_on_failure=True,
    )


def build_detector(split: Split, choice: Choice) -> FlowClassifier:
    """Fit the detector that `choice` specifies, unless `choice` is that of a project which stores it.

    Parameters
    ----------
    split : Split
        The balanced dataset. It is balanced again if `choice` has other settings or local traffic.
    choice : Choice
        The settings, the features and the cutoff of the detector.

    Returns
    -------
    FlowClassifier
        A fitted scikit-learn classifier that takes flows in their original units.
    """
    stored = choice.get_stored_detector(split.dataset.input_flows)
    return FlowClassifier(stored or train_detector(_resolve_split(split, choice), choice))


def try_elsewhere(split: Split, choice: Choice, held_out: Scores, flows: Flows) -> ExternalValidation:
    """Test a detector on labeled flows from another source.

    Parameters
    ----------
    split : Split
        The balanced dataset. It is balanced again if `choice` has other settings or local traffic.
    choice : Choice
        The settings, the features and the cutoff of the detector.
    held_out : Scores
        The detector's scores on the test rows of `split`, for comparison.
    flows : Flows
        The flows to test on, as returned by `read_flows`.

    Returns
    -------
    ExternalValidation
        The `table` of scores by class, with `notes`.
    """
    return validate_choice(_resolve_split(split, choice), choice, held_out, flows)


def score_files(
    detector: FlowClassifier, files: Iterable[InputFile], out: IO[bytes], progress: ProgressCallback = ignore_progress
) -> ScoringSummary:
    """Write every row of `files` to `out` as CSV, with its verdict.

    Parameters
    ----------
    detector : FlowClassifier
        The result of `build_detector`.
    files : iterable of path
        The files, directories or archives to classify.
    out : binary file object
        The stream that receives the CSV.
    progress : callable, optional
        A function that receives the completed fraction and a description.

    Returns
    -------
    ScoringSummary
        The counts of verdicts in `by_class`, with the incidents and the notes.
    """
    if detector.detector.is_simulated:
        warnings.warn(SIMULATED_DETECTOR_NOTE.text, stacklevel=2)
    return classify_files(detector.detector, files, out, progress)


def fit_baseline(
    files: _FlowSource | Iterable[_FlowSource],
    *,
    clock: ClockFormat = "unknown",
    progress: ProgressCallback = ignore_progress,
) -> Baseline:
    """Learn what is normal on a network from its logs, as `flowgain baseline` does.

    Parameters
    ----------
    files : path, DataFrame or iterable of either
        The logs of a supported exporter. They need no labels.
    clock : {"unknown", "24h", "daytime"}, default "unknown"
        How to read times that have no AM or PM.
    progress : callable, optional
        A function that receives the completed fraction and a description.

    Returns
    -------
    Baseline
        The baseline to pass to `detect_incidents` or `save_baseline`, with `notes`.
    """
    return monitoring.fit_baseline(_read_flow_log(files, clock, progress))


def detect_incidents(
    files: _FlowSource | Iterable[_FlowSource],
    baseline: Baseline | InputFile | None = None,
    *,
    detector: FlowClassifier | None = None,
    allowlist: Allowlist | InputFile | None = None,
    clock: ClockFormat = "unknown",
    progress: ProgressCallback = ignore_progress,
) -> Detection:
    """Find the incidents in logs, as `flowgain detect` does.

    Parameters
    ----------
    files : path, DataFrame or iterable of either
        The logs of a supported exporter. They need no labels.
    baseline : Baseline or path, optional
        The result of `fit_baseline`, or its file. By default hosts are compared with each other.
    detector : FlowClassifier, optional
        The result of `build_detector`, whose alerts join the incidents.
    allowlist : Allowlist or path, optional
        The result of `read_allowlist`, or its CSV file.
    clock : {"unknown", "24h", "daytime"}, default "unknown"
        How to read times that have no AM or PM.
    progress : callable, optional
        A function that receives the completed fraction and a description.

    Returns
    -------
    Detection
        The `incidents` with the strongest first, their `table()`, what was `suppressed`, and `notes`.
    """
    if baseline is not None and not isinstance(baseline, Baseline):
        baseline = monitoring.read_baseline(baseline)
    if allowlist is not None and not isinstance(allowlist, Allowlist):
        allowlist = monitoring.read_allowlist(allowlist)
    if detector is not None:
        _validate_result("detector", detector, FlowClassifier, "build_detector")
    try:
        log = _read_flow_log(files, clock, progress, detector)
    except MissingFeaturesError as error:
        cure = "Omit 'detector', or train it on an exporter's labeled flows with Settings(feature_set='common')."
        raise MissingFeaturesError(f"{error} {cure}") from None
    detection = monitoring.detect_incidents(log, baseline, allowlist)
    if detector and detector.detector.is_simulated:
        warnings.warn(SIMULATED_DETECTOR_NOTE.text, stacklevel=2)
        return detection.with_simulated_detector()
    return detection


def read_allowlist(file: InputFile) -> Allowlist:
    """Read an allowlist, or raise an `InputError` that gives the invalid line.

    Parameters
    ----------
    file : path
        The CSV file, which docs/alerts.md describes.

    Returns
    -------
    Allowlist
        The `rules` to pass to `detect_incidents`.
    """
    return monitoring.read_allowlist(file)


def save_baseline(baseline: Baseline, path: str | os.PathLike[str]) -> None:
    """Write a baseline atomically, as the JSON file that `flowgain detect --baseline` reads.

    Parameters
    ----------
    baseline : Baseline
        The result of `fit_baseline`.
    path : path
        The file to write.

    Returns
    -------
    None
    """
    _validate_result("baseline", baseline, Baseline, "fit_baseline")
    with open_atomic(path) as stream:
        stream.write(monitoring.serialize_baseline(baseline))


def save_alerts(detection: Detection, path: str | os.PathLike[str]) -> None:
    """Write incidents atomically, as JSON lines in the Elastic Common Schema.

    Parameters
    ----------
    detection : Detection
        The result of `detect_incidents`.
    path : path
        The file to write.

    Returns
    -------
    None
    """
    _validate_result("detection", detection, Detection, "detect_incidents")
    with open_atomic(path) as stream:
        stream.write(monitoring.to_ecs_lines(detection))


def save_project(project: Project, path: str | os.PathLike[str]) -> None:
    """Save a project file atomically, with its fitted detector, or raise `InputError` if it cannot be written.

    Parameters
    ----------
    project : Project
        The project to save. The file contains its flows, including any addresses. Its detector is trained, unless
        it is the unchanged one that `open_project` read.
    path : str or path-like
        The destination, whose name should end in `.flowgain`.

    Returns
    -------
    None
    """
    persistence.save_project(attach_detector(project, LocalExecutor()), path)


def load_detector(file: InputFile) -> FlowClassifier:
    """Load the fitted detector of a project file, without reading its flows.

    Parameters
    ----------
    file : str, path-like or Upload
        A `.flowgain` file. If it stores no fitted detector, the detector is trained again, with a warning.

    Returns
    -------
    FlowClassifier
        A fitted scikit-learn classifier that gives the verdicts of `flowgain score`.
    """
    loaded = load_project_detector(file)
    for note in loaded.notes:
        warnings.warn(note.text, stacklevel=2)
    return FlowClassifier(loaded.detector)


def open_project(file: InputFile) -> Project:
    """Load a project file, or raise `InputError` if it is corrupt or has a newer format version.

    Parameters
    ----------
    file : str, path-like or Upload
        A `.flowgain` file of the current or any earlier format version.

    Returns
    -------
    Project
        The stored data. Given its `detector`, `build_detector` returns the fitted detector that the file stores.
    """
    return drop_ignored_names(persistence.open_project(file))


def _read_flow_log(
    files: _FlowSource | Iterable[_FlowSource],
    clock: ClockFormat,
    progress: ProgressCallback,
    classifier: FlowClassifier | None = None,
) -> monitoring.FlowLog:
    sources = [
        _convert_frame_to_upload(source, f"DataFrame {number}") if isinstance(source, pd.DataFrame) else source
        for number, source in enumerate(_list_sources(files), 1)
    ]
    return monitoring.read_flow_log(sources, clock, progress, classifier.detector if classifier else None)


def _convert_frame_to_upload(frame: pd.DataFrame, name: str) -> Upload:
    import pyarrow.parquet as pq

    stream = io.BytesIO()
    pq.write_table(convert_frame_to_arrow(frame, name), stream)
    return Upload(name, stream.getvalue())


def _list_sources(files: _FlowSource | Iterable[_FlowSource]) -> list[Any]:
    return [files] if isinstance(files, str | os.PathLike | Upload | pd.DataFrame) else list(files)


def _create_workflow(
    dataset: Dataset,
    settings: Settings,
    progress: ProgressCallback = ignore_progress,
    local_flows: Flows | None = None,
    *,
    predicts_extra_holdout: bool = True,
) -> Workflow:
    (settings,) = _inherit_reading_settings(dataset, {"": settings}).values()
    graph = TaskGraph(TaskInput.with_unique_key(dataset), settings, local_flows, predicts_extra_holdout)
    workflow = Workflow(graph, LocalExecutor(progress))
    workflow.validate_settings()
    return workflow


def _create_resumable_workflow(dataset: Dataset) -> Workflow:
    """Return a workflow whose task keys depend on the content of `dataset`, and so are equal in another process."""
    key = compute_digest(dataset.input_flows.digest, dataset.config, dataset.x, dataset.y)
    return Workflow(TaskGraph(TaskInput(dataset, key), Settings(**dataset.config.to_dict())), LocalExecutor())


def _validate_result(parameter: str, value: object, result_type: type, function_name: str) -> None:
    if not isinstance(value, result_type):
        raise InputError(f"Parameter '{parameter}' must be a result of {function_name}, not {type(value).__name__}.")


def _validate_mapping(parameter: str, mapping: object, value_type: type) -> None:
    items = mapping.items() if isinstance(mapping, Mapping) else ()
    if not items or not all(isinstance(name, str) and isinstance(value, value_type) for name, value in items):
        raise InputError(f"Parameter '{parameter}' must be a dict with one or more {value_type.__name__} by name.")


def _find_invalid_scenarios(workflow: Workflow, scenarios: Scenarios) -> dict[str, str]:
    """Return the error message of each scenario whose settings do not fit the flows."""
    messages = {}
    for name, settings in scenarios.items():
        try:
            workflow.with_settings(settings).validate_settings()
        except InputError as error:
            messages[name] = str(error)
    return messages


def _inherit_reading_settings(dataset: Dataset, scenarios: Scenarios) -> Scenarios:
    """Give `scenarios` the value that `dataset` was built with, for each reading setting that none of them sets."""
    inherited = {
        name: value
        for name, value in dataset.config.to_dict().items()
        if all(getattr(settings, name) == getattr(DEFAULT_SETTINGS, name) for settings in scenarios.values())
    }
    return {name: settings.but(**inherited) for name, settings in scenarios.items()}


def _check_split_settings(split: Split, settings: Settings) -> None:
    """Raise `InputError` if `settings` contain an unknown name, or a reading setting that `split` does not have."""
    for name, split_value in split.dataset.config.to_dict().items():
        if (value := getattr(settings, name)) not in (split_value, getattr(DEFAULT_SETTINGS, name)):
            raise InputError(
                f"Setting '{name}' is {value!r}, but 'split' was built with {split_value!r}. "
                "Call balance again with these settings."
            )
    local_flows = split.local_traffic.flows if split.local_traffic else None
    validate_names(settings.but(**split.dataset.config.to_dict()), split.dataset, local_flows)


def _resolve_split(split: Split, choice: Choice) -> Split:
    """Return `split` if it has the settings and the local traffic of `choice`, or else the split that has them."""
    configs = choice.settings.get_stage_config(DatasetConfig), choice.settings.get_stage_config(SamplingConfig)
    local_flows = split.local_traffic.flows if split.local_traffic else None
    if configs == (split.dataset.config, split.config) and local_flows is choice.own:
        validate_names(choice.settings, split.dataset, local_flows)
        return split
    workflow = Workflow(TaskGraph(split.dataset.input_flows, choice.settings, choice.own), LocalExecutor())
    workflow.validate_settings()
    return workflow.run_task(workflow.graph.split)


def _resolve_features(features: Iterable[int | str], feature_names: Sequence[str]) -> tuple[int, ...]:
    """Return the distinct indices of `features`, each of which is an index or a name in any spelling."""
    indices, unknown = [], []
    for feature in features:
        if isinstance(feature, str) and (name := find_column(feature, feature_names)) is not None:
            indices.append(feature_names.index(name))
        elif not isinstance(feature, str) and 0 <= feature < len(feature_names):
            indices.append(int(feature))
        else:
            unknown.append(str(feature))
    if unknown:
        raise InputError(
            f"Parameter 'columns' contains features that are not in the dataset: {format_list(unknown)}. "
            f"The features are {format_list(feature_names, 12)}."
        )
    return tuple(dict.fromkeys(indices))
