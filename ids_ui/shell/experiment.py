"""Run the experiment of the Compare page on the scheduler, a few runs at a time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ids_core.exceptions import InputError
from ids_core.experiments import ComparisonConfig, Experiment, RunRecord, Scenarios
from ids_core.io import Flows
from ids_core.workflow import (
    ExperimentInput,
    Job,
    Outcome,
    OutcomeCallback,
    Workflow,
    adapt_scenarios,
    run_experiment,
    run_jobs_in_order,
)
from ids_ui.scheduler import get_scheduler
from ids_ui.shell.context import ResultPendingError
from ids_ui.state import Session, get_first_dataset_name, load_dataset_workflow

_MAX_PENDING_JOBS = 2
"""The second job fills the cores that the first leaves idle. Each keeps its splits in memory."""


class RunsPendingError(ResultPendingError):
    """The exception suspends an experiment, of whose `task_count` runs `completed_count` have finished."""


def build_experiment_inputs(session: Session, workflow: Workflow, scenarios: Scenarios) -> list[ExperimentInput]:
    """Return the flows of `workflow` and each usable further dataset, with `scenarios` as they apply to it."""
    workspace = session.workspace
    inputs = [ExperimentInput(get_first_dataset_name(workspace), workflow, scenarios)]
    for stored in workspace.datasets:
        with suppress(InputError):  # The list of datasets reports the error.
            other_workflow = load_dataset_workflow(workflow, stored)
            inputs.append(adapt_scenarios(stored.name, other_workflow, scenarios, workflow.settings))
    return inputs


def run_scheduled_experiment(inputs: Sequence[ExperimentInput], config: ComparisonConfig) -> Experiment:
    """Return the experiment. On a page's executor, request its next runs and raise `RunsPendingError` until it ends."""
    return run_experiment(inputs, config, job_runner=run_scheduled_jobs)


def run_scheduled_jobs(jobs: Sequence[Job], on_outcome: OutcomeCallback) -> None:
    """Run the next of `jobs`. A finished run's record is cached, so no replay plans it again or needs its split."""
    scheduler, finished_count = get_scheduler(), 0
    pending_errors: dict[Job, ResultPendingError] = {}

    def store_outcome(job: Job, name: str, outcome: Outcome) -> None:
        if isinstance(outcome, RunRecord):
            graph = job.source.workflow.graph
            input_keys = [flows.digest for flows in (graph.source, graph.local_flows) if isinstance(flows, Flows)]
            scheduler.put_record(job.compute_run_key(name), outcome, input_keys)
        on_outcome(job, name, outcome)

    for job in jobs:
        may_request = len(pending_errors) < _MAX_PENDING_JOBS
        for name in job.scenario_names:
            if record := scheduler.get_record(job.compute_run_key(name)):
                on_outcome(job, name, record)
                finished_count += 1
            elif may_request:
                try:
                    run_jobs_in_order([replace(job, scenario_names=(name,))], store_outcome)
                    finished_count += 1
                except ResultPendingError as error:
                    pending_errors.setdefault(job, error.with_traceback(None))  # A traceback would retain the flows.
    for pending_error in pending_errors.values():
        raise RunsPendingError(pending_error.task, finished_count, sum(len(job.scenario_names) for job in jobs))
