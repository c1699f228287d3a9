"""Send the jobs of an experiment through joblib to a Dask cluster. This module requires Dask."""

import pickle
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

import cloudpickle
from distributed import KilledWorker, get_worker
from joblib import Parallel, delayed
from joblib._dask import DaskDistributedBackend

from ids_core.exceptions import InputError, TaskCancelledError
from ids_core.persistence import get_software_versions
from ids_core.utils import limit_threads, use_monitor, use_thread_count
from ids_core.workflow.dask_connection import connect_client, validate_worker_versions
from ids_core.workflow.experiment_inputs import ExperimentInput
from ids_core.workflow.job_runners import Outcome, OutcomeCallback, run_job
from ids_core.workflow.jobs import Job, find_fixed_count, run_isolated
from ids_core.workflow.tasks import LocalExecutor

NO_WORKER_TIMEOUT_SECONDS = 60.0
"""A cluster that has lost all of its workers has this long to replace one."""


def run_jobs_on_cluster(address: str, jobs: Sequence[Job], on_outcome: OutcomeCallback) -> None:
    """Run `jobs`, whose workflows have a `LocalExecutor`, on the cluster at `address`, and report each as it ends."""
    content = cloudpickle.dumps(_detach_jobs(jobs))
    with connect_client(address) as client, warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", "Sending large graph")
        warnings.filterwarnings("ignore", module="joblib.parallel")  # It warns of the jobs that an error cancels.
        # Scattered data would be lost with its worker. The scheduler keeps the arguments of a task, and reruns it.
        payload = client.submit(_Payload, content, get_software_versions(), pure=False)
        del content
        is_finished = threading.Event()
        stack.callback(is_finished.set)
        threading.Thread(target=_cancel_without_workers, args=(client, payload, is_finished), daemon=True).start()
        parallel = Parallel(
            backend=_Backend(client=client), batch_size=1, pre_dispatch="all", return_as="generator_unordered"
        )
        try:
            results = parallel(delayed(_run_on_worker)(payload, index) for index in range(len(jobs)))
            for index, outcomes in stack.enter_context(closing(results)):
                for name, outcome in outcomes.items():
                    on_outcome(jobs[index], name, outcome)
        except KilledWorker as error:
            raise InputError(
                f"Every Dask worker that ran one of the jobs died, most recently {error.last_worker.address}. "
                "If its log shows a lack of memory, give each worker more memory or fewer threads (--nthreads)."
            ) from None
        except CancelledError:
            raise InputError(
                f"The Dask cluster at {address} has stopped, or has lost all of its workers. Its log has the cause."
            ) from None


def _detach_jobs(jobs: Sequence[Job]) -> list[Job]:
    """Return `jobs` on picklable executors that hold the results which several jobs share, such as the datasets."""
    detached_sources: dict[ExperimentInput, ExperimentInput] = {}
    for source in dict.fromkeys(job.source for job in jobs):
        runs = [(job, name) for job in jobs if job.source is source for name in job.scenario_names]
        for job, name in runs:
            if job.fold is None and job.seed_offset:  # Later seeds reuse the rankings of the first.
                find_fixed_count(job, name)
        run_isolated(source.workflow, {name: job.get_workflow(name).graph.dataset for job, name in runs}, {})
        assert isinstance(source.workflow.executor, LocalExecutor)
        workflow = replace(source.workflow, executor=source.workflow.executor.fork())
        detached_sources[source] = replace(source, workflow=workflow)
    return [replace(job, source=detached_sources[job.source]) for job in jobs]


def _cancel_without_workers(client: Any, payload: Any, is_finished: threading.Event) -> None:
    """Cancel the jobs that depend on `payload` if the cluster stays empty. Dask itself would wait forever."""
    last_worker_time = time.monotonic()
    with suppress(Exception):  # A lost connection cancels the jobs too.
        while not is_finished.wait(1):
            if client.nthreads():
                last_worker_time = time.monotonic()
            elif time.monotonic() - last_worker_time > NO_WORKER_TIMEOUT_SECONDS:
                payload.cancel()


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    """joblib's Dask backend never returns after a task fails outside its function. This one raises that failure."""

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Return more than 1, for which joblib would run the jobs in this process. The scheduler does the queuing."""
        return 2

    def submit(self, func: object, callback: Callable[[object], None]) -> Future[object]:
        """Submit `func`, and pass its result or its exception to `callback`."""
        future: Future[object] = super().submit(func, callback)
        future.add_done_callback(lambda _: callback(future.exception()) if future.exception() else None)
        return future

    def retrieve_result_callback(self, out: object) -> object:
        """Return the result in `out`, or raise it if it is an exception."""
        if isinstance(out, BaseException):
            raise out
        return super().retrieve_result_callback(out)


class _Payload:
    """A payload holds all pickled jobs with their datasets. Each worker receives it once and unpickles it once."""

    def __init__(self, content: bytes, client_versions: dict[str, str]) -> None:
        self._content = content
        self.client_versions = client_versions
        self._jobs: list[Job] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return _Payload, (self._content, self.client_versions)

    def load_job(self, index: int) -> Job:
        """Return the job at `index`."""
        with self._lock:
            self._jobs = self._jobs or pickle.loads(self._content)
        return self._jobs[index]


def _run_on_worker(payload: _Payload, index: int) -> tuple[int, dict[str, Outcome]]:
    """Run the job at `index` on one core, since a worker runs a job on each of its threads."""
    worker = get_worker()
    # The worker may have joined after the cluster was validated.
    validate_worker_versions(worker.address, get_software_versions(), payload.client_versions)
    task_state = worker.state.tasks[worker.get_current_task()]

    def raise_if_cancelled(size_bytes: int, description: str) -> None:
        if task_state.state == "cancelled":  # Dask cannot interrupt a running task, and only marks it.
            raise TaskCancelledError

    outcomes: dict[str, Outcome] = {}
    try:
        with use_monitor(raise_if_cancelled), use_thread_count(1), limit_threads("blas"):
            run_job(payload.load_job(index), lambda _, name, outcome: outcomes.update({name: outcome}))
    except ImportError as error:
        raise InputError(
            f"The Dask worker at {worker.address} cannot import a method in the settings ({error}). "
            "Install its package on every worker."
        ) from None
    return index, outcomes
