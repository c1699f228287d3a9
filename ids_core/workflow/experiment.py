"""Run scenarios on every dataset, seed and fold. Python, the command line and the dashboard share this runner."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from ids_core.exceptions import InputError
from ids_core.experiments import (
    Comparison,
    ComparisonConfig,
    Experiment,
    ExperimentDesign,
    RunRecord,
    Scenarios,
    build_design_notes,
    find_varied_settings,
)
from ids_core.persistence import ExperimentDirectory
from ids_core.workflow.experiment_inputs import ExperimentInput
from ids_core.workflow.job_runners import JobRunner, Outcome, run_jobs_in_order
from ids_core.workflow.jobs import Job, iter_jobs
from ids_core.workflow.runner import Workflow

RunProgressCallback = Callable[[int, int], None]
"""The callback receives the numbers of finished runs and of all runs. Its first call counts the resumed runs."""


def run_experiment(
    inputs: Sequence[ExperimentInput],
    config: ComparisonConfig,
    *,
    varied_names: Collection[str] = (),
    job_runner: JobRunner = run_jobs_in_order,
    directory: ExperimentDirectory | None = None,
    on_progress: RunProgressCallback = lambda finished_count, run_count: None,
    stop_on_failure: bool = False,
) -> Experiment:
    """Run the scenarios of `inputs`, which have the same names in each, as `config` specifies.

    The tables have a column for each of `varied_names`, and for each other setting in which the scenarios differ.
    A `directory` supplies the runs that it already has, and receives each new run when it ends. A scenario that
    fails in any run has no result for that dataset, or raises `InputError` under `stop_on_failure`.
    """
    scenarios = inputs[0].scenarios
    design = ExperimentDesign(
        {source.name: source.workflow.run_task(source.workflow.graph.dataset) for source in inputs},
        find_varied_settings(scenarios, varied_names),
        config,
        (*(note for source in inputs for note in source.notes), *build_design_notes(scenarios, config)),
    )
    # The datasets take turns, so that a failure shows early and the first runs predict the time of the others.
    jobs = [job for job in chain(*zip_longest(*(iter_jobs(source, config) for source in inputs))) if job]
    collector = _RunCollector(design, directory)
    jobs = [job for job in map(collector.resume_job, jobs) if job.scenario_names]
    lock = threading.Lock()

    def add_outcome(job: Job, name: str, outcome: Outcome) -> None:
        if isinstance(outcome, str) and stop_on_failure:
            location = f" on {job.source.name}" if len(inputs) > 1 else ""
            raise InputError(f"{name} could not be run{location}. {outcome}")
        with lock:
            collector.add_new_outcome(job, name, outcome)
            on_progress(collector.finished_count, design.run_count)

    on_progress(collector.finished_count, design.run_count)
    if jobs:
        job_runner(jobs, add_outcome)
    experiment = Experiment(design, {source.name: collector.build_comparison(source) for source in inputs})
    if directory:
        directory.write_tables(experiment)
    return experiment


@dataclass
class _RunCollector:
    """A collector gathers the outcomes of an experiment's runs, and keeps any `directory` up to date."""

    design: ExperimentDesign
    directory: ExperimentDirectory | None
    finished_count: int = 0
    outcomes: dict[tuple[str, str], dict[int, Outcome]] = field(default_factory=lambda: defaultdict(dict))
    """The names of a dataset and a scenario map to the outcomes by `Job.run_index`."""

    def resume_job(self, job: Job) -> Job:
        """Add the runs of `job` that the directory has, and return the job of the other runs."""
        missing_names = []
        for name in job.scenario_names:
            if self.directory and (record := self.directory.read_record(job.compute_run_key(name))):
                self._add_outcome(job, name, record)
            else:
                missing_names.append(name)
        return replace(job, scenario_names=tuple(missing_names))

    def add_new_outcome(self, job: Job, name: str, outcome: Outcome) -> None:
        """Add and store the outcome of the scenario `name` in `job`. A failure is not stored, so it is retried."""
        if self.directory and isinstance(outcome, RunRecord):
            self.directory.write_record(job.compute_run_key(name), outcome)
        self._add_outcome(job, name, outcome)

    def _add_outcome(self, job: Job, name: str, outcome: Outcome) -> None:
        self.outcomes[job.source.name, name][job.run_index] = outcome
        self.finished_count += 1
        if self.directory and isinstance(outcome, RunRecord):
            self.directory.append_run_row(self.design.build_run_row(job.source.name, name, outcome))

    def build_comparison(self, source: ExperimentInput) -> Comparison:
        """Return the comparison of the scenarios on `source`, with the runs in the order of seeds and folds."""
        runs, failures = {}, {}
        for name in source.scenarios:
            outcomes = [outcome for _, outcome in sorted(self.outcomes[source.name, name].items())]
            if messages := [outcome for outcome in outcomes if isinstance(outcome, str)]:
                failures[name] = messages[0]
            else:
                runs[name] = tuple(outcome for outcome in outcomes if isinstance(outcome, RunRecord))
        return Comparison.from_runs(source.scenarios, runs, failures, self.design.config)


def run_comparison(workflow: Workflow, scenarios: Scenarios, config: ComparisonConfig | None = None) -> Comparison:
    """Compare `scenarios` on the one dataset of `workflow`."""
    return run_experiment([ExperimentInput("", workflow, scenarios)], config or ComparisonConfig()).comparisons[""]
