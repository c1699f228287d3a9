"""The scheduler runs the tasks of all dashboard clients on shared worker threads.

Each client sets its requests, and repeats them as a heartbeat. Workers select tasks from the current requests only,
so there is no queue, and a running task that no client requests any longer is cancelled.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from ids_core.exceptions import IncompatibleSettingsError, InputError, ResourceError, TaskCancelledError
from ids_core.experiments import RunRecord
from ids_core.utils import CPU_COUNT, check_cancelled, limit_threads, use_monitor
from ids_core.workflow import Task, TaskInput
from ids_ui.scheduler.cache import ResultCache, get_buffer_sizes, release_memory
from ids_ui.scheduler.store import UserDataStore
from ids_ui.scheduler.types import Failed, Pending, Priority, Succeeded, TaskRequest

T = TypeVar("T")

MEMORY_BUDGET_BYTES = 1_000_000_000  # User data, cached results and running tasks share this budget.
MAX_USER_DATA_FRACTION = 0.5  # The rest of the budget is always available for computing.
CLIENT_TIMEOUT_SECONDS = 10.0  # A client's requests expire this long after its last heartbeat.
CANCEL_GRACE_SECONDS = 1.0  # An unrequested task continues this long, since a page that reruns may request it again.
CLEANUP_INTERVAL_SECONDS = 5.0
MAX_RECORD_FRACTION = 0.05  # The records of finished runs may take this part of the budget, and more while in use.
RECORD_GRACE_SECONDS = 600.0


@dataclass
class _Client:
    requests: list[TaskRequest] = field(default_factory=list)
    required_keys: set[str] = field(default_factory=set)
    """These keys identify the requested tasks and all their dependencies."""
    last_heartbeat: float = 0
    last_served: float = field(default_factory=time.monotonic)
    transient_failures: dict[str, Failed] = field(default_factory=dict)
    """These failures are not cached, and are reported only to the clients that waited for the task."""


@dataclass
class _Job:
    request: TaskRequest
    client: _Client
    on_interactive_worker: bool
    start_time: float = field(default_factory=time.monotonic)
    last_requested: float = field(default_factory=time.monotonic)
    reserved_bytes: int = 0
    progress: Pending | None = None


def _execute_call(call: Callable[[], T]) -> Succeeded[T] | Failed | None:
    """Run `call` and return its final status, or None if it was cancelled."""
    try:
        return Succeeded(call())
    except TaskCancelledError:
        return None
    except IncompatibleSettingsError as error:
        return Failed(str(error), suggested_changes=error.suggested_changes)
    except InputError as error:
        return Failed(str(error), is_transient=isinstance(error, ResourceError))
    except Exception as error:
        logging.getLogger(__name__).exception("A task failed")
        return Failed(f"The computation failed ({type(error).__name__}: {str(error)[:300]}).", is_transient=True)


def _get_input_keys(task: Task[Any]) -> set[str]:
    """Return the keys of the inputs of `task` and of all its dependencies."""
    keys = {argument.key for argument in task.arguments if isinstance(argument, TaskInput)}
    return keys.union(*map(_get_input_keys, task.dependencies))


class Scheduler:
    """The thread pool has priorities, fair sharing between clients, cancellation and a `memory_budget` in bytes."""

    def __init__(
        self,
        worker_count: int = CPU_COUNT,
        memory_budget: int = MEMORY_BUDGET_BYTES,
        client_timeout: float = CLIENT_TIMEOUT_SECONDS,
    ) -> None:
        self.memory_budget = memory_budget
        self.user_data = UserDataStore(lambda: int(self.memory_budget * MAX_USER_DATA_FRACTION))
        self._worker_count = worker_count
        self._client_timeout = client_timeout
        self._condition = threading.Condition()
        self._clients: dict[str, _Client] = {}
        self._jobs: dict[str, _Job] = {}  # The running jobs, by task key.
        self._cache = ResultCache(grace_seconds=client_timeout / 4)
        self._records = ResultCache(RECORD_GRACE_SECONDS)  # These small, costly results never make room for a split.
        self._is_over_budget = self._has_garbage = False
        # The interactive worker runs only fast, immediate tasks, so that a first result never waits for a slow fit.
        # Half of the other workers are a reserve for clients that another client's long tasks would block.
        for index in range(1 + 2 * worker_count):
            threading.Thread(target=self._run_worker, args=[index == 0], daemon=True, name="flowgain-worker").start()
        threading.Thread(target=self._run_cleanup_loop, daemon=True, name="flowgain-cleanup").start()

    # Client interface

    @property
    def client_count(self) -> int:
        """Return the number of clients that have not timed out or been removed."""
        return len(self._clients)

    def set_requests(self, client_id: str, requests: Iterable[TaskRequest]) -> None:
        """Replace the client's requests and record a heartbeat. Requests of equal priority run in the given order."""
        sorted_requests = sorted(requests, key=lambda request: (request.priority, not request.is_interactive))
        required_keys = set[str]().union(*(request.task.required_keys for request in sorted_requests))
        with self._condition:
            client = self._clients.setdefault(client_id, _Client())
            if not self._has_foreground_requests(client):
                client.last_served = time.monotonic()
            client.requests = sorted_requests
            client.required_keys = required_keys
            client.last_heartbeat = time.monotonic()
            self._condition.notify_all()

    def remove_client(self, client_id: str) -> None:
        """Remove the client's requests and its transient failures, so that the failed tasks can be retried."""
        with self._condition:
            self._clients.pop(client_id, None)
            self._has_garbage = True

    def get_status(self, client_id: str, task: Task[T]) -> Succeeded[T] | Failed | Pending:
        """Return the status of `task` for the client. A task inherits the failure of a dependency."""
        with self._condition:
            if status := self._cache.get_entry(task.key):
                return status
            client = self._clients.get(client_id)
            if client and task.key in client.transient_failures:
                return client.transient_failures[task.key]
            for dependency in task.dependencies:
                if isinstance(dependency_status := self.get_status(client_id, dependency), Failed):
                    return dependency_status
            job = self._jobs.get(task.key)
            return job.progress if job and job.progress else Pending(0, task.description)

    def is_starved(self, client_id: str) -> bool:
        """Return whether the client has a runnable foreground request, yet no worker has served it recently."""
        with self._condition:
            client = self._clients.get(client_id)
            if not client or client.required_keys & self._jobs.keys():
                return False
            request = self._find_runnable_request(client)
            is_overdue = time.monotonic() - client.last_served > 2 * CANCEL_GRACE_SECONDS
            return request is not None and request.priority < Priority.BACKGROUND and is_overdue

    def wait_for_any(self, client_id: str, tasks: Sequence[Task[Any]], timeout: float) -> None:
        """Block until one of `tasks` is no longer pending, or for at most `timeout` seconds."""

        def has_finished_task() -> bool:
            return any(not isinstance(self.get_status(client_id, task), Pending) for task in tasks)

        with self._condition:
            self._condition.wait_for(has_finished_task, timeout)

    def get_results(self, client_id: str, tasks: Sequence[Task[T]], /) -> list[T]:
        """Request `tasks`, block until they finish, and return their results. Raise `InputError` if one fails."""
        results: list[T] = []
        for task in tasks:
            while isinstance(status := self.get_status(client_id, task), Pending):
                self.set_requests(client_id, map(TaskRequest, tasks))
                self.wait_for_any(client_id, [task], CANCEL_GRACE_SECONDS / 2)
            if isinstance(status, Failed):
                raise status.to_exception()
            results.append(status.value)
        return results

    def get_record(self, key: str) -> RunRecord | None:
        """Return the record of a finished run that `put_record` stored under `key`, or None."""
        with self._condition:
            status = self._records.get_entry(key)
            return status.value if isinstance(status, Succeeded) else None

    def put_record(self, key: str, record: RunRecord, input_keys: Collection[str]) -> None:
        """Cache `record`, which derives from the inputs with `input_keys`."""
        with self._condition:
            self._records.put_entry(key, Succeeded(record), get_buffer_sizes(record), input_keys)

    def discard_results(self, input_keys: Collection[str]) -> None:
        """Remove the results and requests that derive from any of `input_keys`, since they retain those inputs."""
        with self._condition:
            for client in self._clients.values():
                client.requests = [
                    request for request in client.requests if _get_input_keys(request.task).isdisjoint(input_keys)
                ]
                client.required_keys = set[str]().union(*(request.task.required_keys for request in client.requests))
            self._cache.discard_results(input_keys)
            self._records.discard_results(input_keys)
            self._has_garbage = True
            self._condition.notify_all()

    def discard_entry(self, key: str) -> None:
        """Remove the cache entry under `key` and all requests for it."""
        with self._condition:
            for client in self._clients.values():
                client.requests = [request for request in client.requests if request.task.key != key]
            self._cache.discard_entry(key)
            self._has_garbage = True

    # Job selection

    def _iter_required_tasks(self, task: Task[Any]) -> Iterator[Task[Any]]:
        """Yield the dependencies that `task` still needs, depth first, and then `task` itself."""
        if task.key not in self._cache:
            for dependency in task.dependencies:
                yield from self._iter_required_tasks(dependency)
        yield task

    def _has_foreground_requests(self, client: _Client) -> bool:
        return any(priority < Priority.BACKGROUND and task.key not in self._cache for task, priority in client.requests)

    def _find_runnable_request(self, client: _Client) -> TaskRequest | None:
        """Return a request for the client's first required task that has not started and has all its inputs."""
        for request in client.requests:
            for task in self._iter_required_tasks(request.task):
                if task.key in self._cache or task.key in self._jobs or task.key in client.transient_failures:
                    continue
                statuses = (self._cache.peek_entry(dependency.key) for dependency in task.dependencies)
                if all(isinstance(status, Succeeded) for status in statuses):
                    return TaskRequest(task, request.priority)
        return None

    def _select_job(self, is_interactive_worker: bool) -> _Job | None:
        """Return the next job, preferring the client with the fewest running jobs, then the least recently served."""

        def get_sort_key(job: _Job) -> tuple[object, ...]:
            is_background = job.request.priority == Priority.BACKGROUND
            running_count = sum(other.client is job.client for other in self._jobs.values())
            return is_background, not job.request.is_interactive, running_count, job.client.last_served

        self._remove_expired_clients()
        candidates = [(self._find_runnable_request(client), client) for client in self._clients.values()]
        jobs = [_Job(request, client, is_interactive_worker) for request, client in candidates if request]
        return next(filter(self._can_start_job, sorted(jobs, key=get_sort_key)), None)

    def _can_start_job(self, job: _Job) -> bool:
        request = job.request
        is_background = request.priority == Priority.BACKGROUND
        if self._is_over_budget and (is_background or (request.task.holds_flows and self._jobs)):
            return False
        if job.on_interactive_worker:
            return request.is_interactive
        general_jobs = [other for other in self._jobs.values() if not other.on_interactive_worker]
        is_interactive_worker_idle = len(general_jobs) == len(self._jobs)
        if request.is_interactive and is_interactive_worker_idle:
            return False
        has_idle_worker = len(general_jobs) < self._worker_count
        if is_background:
            background_count = sum(other.request.priority == Priority.BACKGROUND for other in general_jobs)
            return has_idle_worker and background_count < max(1, self._worker_count - 1)
        is_blocked_by_other_clients = all(
            other.client is not job.client and job.start_time - other.start_time > CANCEL_GRACE_SECONDS
            for other in general_jobs
        )
        return has_idle_worker or is_blocked_by_other_clients

    def _remove_expired_clients(self) -> None:
        """Remove clients with no heartbeat in the last `client_timeout` seconds."""
        deadline = time.monotonic() - self._client_timeout
        self._clients = {key: client for key, client in self._clients.items() if client.last_heartbeat > deadline}

    # Job execution

    def _run_worker(self, is_interactive_worker: bool) -> None:
        if sys.platform == "linux" and not is_interactive_worker:
            os.nice(10)  # On Linux this lowers the priority of the calling thread only, so pages stay responsive.
        while True:
            self._run_next_job(is_interactive_worker)

    def _run_next_job(self, is_interactive_worker: bool) -> None:
        with self._condition:
            while (job := self._select_job(is_interactive_worker)) is None:
                self._condition.wait()
            key = job.request.task.key
            job.client.last_served = job.start_time
            call = job.request.task.bind_arguments(self._get_cached_result, partial(self._report_progress, job))
            self._jobs[key] = job
            self._condition.notify_all()
        limit_threads("blas")  # The limit applies from this call on, and is never restored.
        with use_monitor(partial(self._monitor_job, job)):
            status = _execute_call(call)
        buffer_sizes, input_keys = get_buffer_sizes(status), _get_input_keys(job.request.task)
        with self._condition:
            del self._jobs[key]
            waiting_clients = [client for client in self._clients.values() if key in client.required_keys]
            for client in waiting_clients:
                client.last_served = time.monotonic()
                if isinstance(status, Failed) and status.is_transient:
                    client.transient_failures[key] = status
            if isinstance(status, Succeeded) or (status and not status.is_transient):
                self._cache.put_entry(key, status, buffer_sizes, input_keys)
            self._enforce_memory_budget()

    def _get_cached_result(self, key: str) -> object:
        status = self._cache.get_entry(key)
        assert isinstance(status, Succeeded)
        return status.value

    def _report_progress(self, job: _Job, fraction: float, description: str) -> None:
        job.progress = Pending(fraction, description)
        check_cancelled()

    def _monitor_job(self, job: _Job, size_bytes: int, description: str) -> None:
        """Reject a reservation above the budget, cancel an unrequested job, and block until `size_bytes` are free."""
        if size_bytes > self.memory_budget:
            raise InputError(
                f"{description} would take about {size_bytes / 1e6:,.0f} MB, and this server allows "
                f"{self.memory_budget / 1e6:,.0f} MB. "
                "Choose smaller settings, or start Flowgain with a larger --memory."
            )
        self._cancel_if_unrequested(job)
        if size_bytes:
            self._reserve_memory(job, size_bytes)

    def _cancel_if_unrequested(self, job: _Job) -> None:
        now = time.monotonic()
        if now - job.last_requested > CANCEL_GRACE_SECONDS / 4:
            with self._condition:
                self._remove_expired_clients()
                if any(job.request.task.key in client.required_keys for client in self._clients.values()):
                    job.last_requested = now
            if now - job.last_requested > CANCEL_GRACE_SECONDS:
                raise TaskCancelledError

    # Memory management

    def _reserve_memory(self, job: _Job, size_bytes: int) -> None:
        """Block until `size_bytes` fit. A job may use several threads, so its reservation is the largest of theirs."""

        def sum_other_reservations() -> int:
            return sum(other.reserved_bytes for other in self._jobs.values() if other is not job)

        with self._condition:
            while sum_other_reservations() + max(size_bytes, job.reserved_bytes) > self.memory_budget:
                size_bytes = max(size_bytes, job.reserved_bytes)
                job.reserved_bytes = 0  # A waiting job holds no reservation, or two jobs could deadlock.
                self._condition.wait(CANCEL_GRACE_SECONDS / 4)
                self._cancel_if_unrequested(job)
            job.reserved_bytes = max(size_bytes, job.reserved_bytes)
            self._enforce_memory_budget()

    def _enforce_memory_budget(self) -> None:
        waiting_clients = filter(self._has_foreground_requests, self._clients.values())
        requests = (request for client in waiting_clients for request in client.requests)
        protected_keys = {task.key for request in requests for task in self._iter_required_tasks(request.task)}
        self._records.evict_entries(int(self.memory_budget * MAX_RECORD_FRACTION), {}, ())
        max_bytes = self.memory_budget - sum(job.reserved_bytes for job in self._jobs.values())
        max_bytes -= self._records.get_size_bytes({})
        user_buffers = self.user_data.buffer_sizes
        self._has_garbage |= self._cache.evict_entries(max_bytes, user_buffers, protected_keys)
        self._is_over_budget = self._cache.get_size_bytes(user_buffers) > self.memory_budget
        self._condition.notify_all()

    def _run_cleanup_loop(self) -> None:
        while True:
            time.sleep(CLEANUP_INTERVAL_SECONDS)
            has_expired_data = self.user_data.remove_expired_values()
            with self._condition:
                self._remove_expired_clients()
                self._enforce_memory_budget()
                has_garbage, self._has_garbage = self._has_garbage, False
            if has_garbage or has_expired_data:
                release_memory()


_singleton: list[Scheduler] = []
_singleton_lock = threading.Lock()


def get_scheduler() -> Scheduler:
    """Return the process-wide scheduler, and create it on the first call."""
    with _singleton_lock:
        if not _singleton:
            sys.setswitchinterval(0.001)  # A page script should not wait long for a worker to release the GIL.
            _singleton.append(Scheduler())
    return _singleton[0]
