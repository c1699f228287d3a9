"""Run the jobs of an experiment, either on their workflow's own executor or several at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ids_core.exceptions import InputError
from ids_core.experiments import RunRecord
from ids_core.utils import limit_threads, map_ordered
from ids_core.workflow.jobs import Job, find_fixed_count, plan_runs, run_isolated
from ids_core.workflow.tasks import LocalExecutor, Task

Outcome = RunRecord | str
"""A run ends with a record or with an error message."""
OutcomeCallback = Callable[[Job, str, Outcome], None]
"""The callback receives a job, the name of one of its scenarios and the outcome. Any thread may call it."""
JobRunner = Callable[[Sequence[Job], OutcomeCallback], None]


def run_jobs_in_order(jobs: Sequence[Job], on_outcome: OutcomeCallback) -> None:
    """Run one job after another on the executor of its workflow, which keeps the results and need not block."""
    for job in jobs:
        failures: dict[str, str] = {}
        tasks = {name: run_tasks.record for name, run_tasks in plan_runs(job, failures).items()}
        records = run_isolated(job.source.workflow, tasks, failures)
        for name in job.scenario_names:
            on_outcome(job, name, records.get(name) or failures[name])


def run_jobs_concurrently(jobs: Sequence[Job], on_outcome: OutcomeCallback) -> None:
    """Run two jobs at a time, so that one fills the cores that the other leaves idle. Finished jobs free their memory.

    The workflow of each job must have a `LocalExecutor`.
    """
    for job in jobs:
        if job.fold is None and job.seed_offset == 0:  # Later seeds reuse these rankings.
            for name in job.scenario_names:
                find_fixed_count(job, name)
    with limit_threads("blas"):
        list(map_ordered((partial(run_job, job, on_outcome) for job in jobs), prefetch_count=1))


def run_job(job: Job, on_outcome: OutcomeCallback) -> None:
    """Run `job` on a fork of its `LocalExecutor`, and report each run as soon as it ends."""
    workflow = job.source.workflow
    assert isinstance(workflow.executor, LocalExecutor)
    executor = workflow.executor.fork()
    failures: dict[str, str] = {}
    tasks = plan_runs(replace(job, source=replace(job.source, workflow=replace(workflow, executor=executor))), failures)
    for name, message in failures.items():
        on_outcome(job, name, message)

    def run_scenario(name: str, task: Task[RunRecord]) -> None:
        try:
            outcome: Outcome = executor.run_on_current_thread(task)
        except InputError as error:
            outcome = str(error)
        on_outcome(job, name, outcome)

    names = sorted(tasks, key=lambda name: -tasks[name].cost)
    list(map_ordered([partial(run_scenario, name, tasks[name].record) for name in names], len(names)))
