"""The context of one page run requests task results, and reruns the page when they arrive."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from ids_core.estimators import CLASSIFIERS
from ids_core.evaluation import Result
from ids_core.exceptions import IncompatibleSettingsError, InputError
from ids_core.settings import Settings
from ids_core.workflow import PROGRESS, Task, TrialTask, Workflow
from ids_ui.scheduler import Failed, Pending, Priority, Succeeded, TaskRequest, get_scheduler
from ids_ui.shell.streamlit_patches import run_periodically
from ids_ui.state import Session
from ids_ui.widgets import escape_markdown, preload_plotly

T = TypeVar("T")

RESULT_TIMEOUT_SECONDS = 0.12  # A run waits this long for an immediate result, and then renders without it.
TRIAL_TIMEOUT_SECONDS = 0.35  # Rendering the charts twice takes longer than waiting for a fast trial.
POLL_INTERVAL_SECONDS = 0.25
IDLE_POLL_INTERVAL_SECONDS = 3.0
KEEPALIVE_INTERVAL_SECONDS = 60


class ResultPendingError(Exception):
    """The exception suspends a page section until `task` has finished. See `PageContext.require_results`."""

    def __init__(self, task: Task[Any], completed_count: int = 0, task_count: int = 1) -> None:
        self.task, self.completed_count, self.task_count = task, completed_count, task_count


@dataclass(frozen=True)
class TrialBatch:
    """A batch holds the results and failure messages of the submitted trials that have finished so far."""

    results: list[Result]
    failures: list[str]
    pending_count: int

    @property
    def total_count(self) -> int:
        """Return the number of submitted trials."""
        return len(self.results) + len(self.failures) + self.pending_count


class PageContext:
    """The context gives one run of a page script a non-blocking interface to the scheduler."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._scheduler = get_scheduler()
        self._requests: dict[str, TaskRequest] = {}
        session.task_requests = self._requests  # Another thread clears this dict whenever the connection is lost.
        self._pending_keys: set[str] = set()
        self.is_retryable = False
        self.is_starved = self._scheduler.is_starved(session.client_id)

    @property
    def settings(self) -> Settings:
        """Return the session's current settings, or those of its preview inside `render_preview_section`."""
        return self.session.displayed_settings

    @property
    def workflow(self) -> Workflow:
        """Return the workflow that requests its tasks with immediate priority."""
        return self.get_workflow(Priority.IMMEDIATE)

    def get_workflow(self, priority: Priority) -> Workflow:
        """Return a workflow whose methods raise `ResultPendingError` until their results are ready."""
        graph = self.session.workspace.create_graph(self.settings)
        return Workflow(graph, partial(self.require_results, priority=priority))

    def submit_tasks(
        self, tasks: Sequence[Task[T]], priority: Priority = Priority.IMMEDIATE, timeout: float = RESULT_TIMEOUT_SECONDS
    ) -> list[Succeeded[T] | Failed | Pending]:
        """Request `tasks` in order and return their statuses. The page reruns whenever one of them finishes.

        If `priority` is immediate and all tasks are pending, wait up to `timeout` seconds for the first result.
        """
        client_id = self.session.client_id
        for task in tasks:
            previous_request = self._requests.get(task.key)
            if previous_request is None or priority < previous_request.priority:
                self._requests[task.key] = TaskRequest(task, priority)
        statuses = [self._scheduler.get_status(client_id, task) for task in tasks]
        if priority == Priority.IMMEDIATE and statuses and all(isinstance(status, Pending) for status in statuses):
            self._scheduler.set_requests(client_id, self._requests.values())
            self._scheduler.wait_for_any(client_id, tasks, timeout)
            statuses = [self._scheduler.get_status(client_id, task) for task in tasks]
        for task, status in zip(tasks, statuses, strict=True):
            if isinstance(status, Pending):
                self._pending_keys.add(task.key)
        self.is_retryable |= any(isinstance(status, Failed) and status.is_transient for status in statuses)
        return statuses

    def require_results(self, tasks: Sequence[Task[T]], /, priority: Priority = Priority.IMMEDIATE) -> list[T]:
        """Return the results of `tasks`, raise the `InputError` of the first failed one, or suspend the caller.

        Suspend and replay: while a task is pending, `ResultPendingError` unwinds the stack, workflow code included, to
        the enclosing `render_section`, which shows a progress bar. `finish_run` then polls the scheduler and reruns
        the page from the top, until this call finds every result in the cache. The code before this call must
        therefore be safe to repeat. The exception is not an `InputError`, so that handlers of those let it pass.
        """
        statuses = self.submit_tasks(tasks, priority)
        if failures := [status for status in statuses if isinstance(status, Failed)]:
            raise failures[0].to_exception()
        results = [status.value for status in statuses if isinstance(status, Succeeded)]
        if len(results) < len(tasks):
            raise ResultPendingError(tasks[0], len(results), len(tasks))
        return results

    def require_result(self, task: Task[T], timeout: float = RESULT_TIMEOUT_SECONDS) -> T:
        """Return the result of `task`, or suspend the caller if it is still pending after `timeout` seconds."""
        self.submit_tasks([task], timeout=timeout)
        return self.require_results([task], Priority.VISIBLE)[0]  # This priority avoids a second wait.

    def submit_trials(
        self,
        trials: Sequence[TrialTask],
        priority: Priority,
        sort_key: Callable[[TrialTask], float] = lambda trial: trial.task.cost,
    ) -> TrialBatch:
        """Request `trials` in the order of `sort_key`, and return the finished ones in their original order."""
        queue = sorted(trials, key=sort_key)
        statuses = self.submit_tasks([trial.task for trial in queue], priority, TRIAL_TIMEOUT_SECONDS)
        status_by_trial = dict(zip(queue, statuses, strict=True))
        results, failures = [], []
        for trial in trials:
            if isinstance(status := status_by_trial[trial], Succeeded):
                results.append(trial.to_result(status.value))
            elif isinstance(status, Failed):
                failures.append(f"{CLASSIFIERS[trial.classifier].title} failed. {status.message}")
        return TrialBatch(results, failures, len(trials) - len(results) - len(failures))

    @contextmanager
    def render_section(self, height: int | None = None) -> Iterator[None]:
        """Render a section that may be suspended or fail without aborting the rest of the page.

        A suspended section reserves `height` pixels, so that the content below it does not shift.
        """
        try:
            yield
        except ResultPendingError as pending:
            with st.container(height=height or "content", border=False):
                self.render_progress(pending)
        except InputError as error:
            self.rerun_with_suggested_changes(error)
            st.error(escape_markdown(str(error)))

    @contextmanager
    def render_preview_section(self) -> Iterator[None]:
        """Render a section whose workflow and setting widgets use the preview's settings instead of the session's."""
        self.session.is_rendering_preview = True
        try:
            with self.render_section():
                yield
        finally:
            self.session.is_rendering_preview = False

    def rerun_with_suggested_changes(self, error: InputError) -> None:
        """Drop the settings that `error` reports as incompatible with the data, if any, and rerun the page."""
        if self.session.is_rendering_preview:  # The error concerns flows that the user has not accepted.
            return
        if isinstance(error, IncompatibleSettingsError) and self.session.apply_suggested_changes(error):
            st.rerun()

    def render_progress(self, pending: ResultPendingError) -> None:
        """Render a progress bar, which updates itself if the pending task reports its progress."""
        key, description = pending.task.key, pending.task.description

        def render_reported_progress() -> None:
            request = self._requests.get(key)
            status = self._scheduler.get_status(self.session.client_id, request.task) if request else None
            latest = status if isinstance(status, Pending) else Pending(1, description)
            st.progress(float(latest.progress), f"{escape_markdown(latest.description)}…")

        if PROGRESS in pending.task.arguments:
            run_periodically(2 * POLL_INTERVAL_SECONDS, render_reported_progress)
        else:
            suffix = f": {pending.completed_count} of {pending.task_count} done" if pending.task_count > 1 else "…"
            st.progress(pending.completed_count / pending.task_count, description + suffix)

    def finish_run(self) -> None:
        """Send this run's requests to the scheduler, and start the timer that reruns the page."""
        session, requests = self.session, dict(self._requests)
        session.refresh_user_data()
        self._scheduler.set_requests(session.client_id, requests.values())
        if session.downloads:  # This run may have removed the button at which Streamlit would show their errors.
            run_periodically(2 * POLL_INTERVAL_SECONDS, partial(_poll_downloads, session), run_immediately=False)
        if not self._pending_keys:
            self._requests.clear()  # The tasks reference flows, which an idle tab must not keep in memory.
            # The timer stops the workspace from expiring. Also, only a page with a timer reruns after a server restart.
            keepalive = partial(_refresh_workspace, session, was_upload_missing=session.is_upload_missing)
            run_periodically(KEEPALIVE_INTERVAL_SECONDS, keepalive, run_immediately=False)
            return
        preload_plotly()
        foreground_keys = [key for key, request in requests.items() if request.priority < Priority.BACKGROUND]
        interval = IDLE_POLL_INTERVAL_SECONDS
        if polled_keys := [key for key in foreground_keys if key in self._pending_keys]:
            # Polling loads the server too, so the interval grows with the number of clients.
            interval = min(POLL_INTERVAL_SECONDS * max(1, self._scheduler.client_count / 4), interval)
        poll = partial(self._poll_tasks, polled_keys or list(self._pending_keys))
        run_periodically(interval, poll, run_immediately=False)

    def _poll_tasks(self, keys: list[str]) -> None:
        """Rerun the page if a task has finished, or else send a heartbeat. A suspended tab sends none and times out."""
        client_id, requests = self.session.client_id, dict(self._requests)
        if self._scheduler.is_starved(client_id) != self.is_starved or any(
            key not in requests or not isinstance(self._scheduler.get_status(client_id, requests[key].task), Pending)
            for key in keys
        ):
            st.rerun()
        self.session.refresh_user_data()
        self._scheduler.set_requests(client_id, requests.values())


def _poll_downloads(session: Session) -> None:
    if any(download.done() for download in session.downloads):
        st.rerun()


def _refresh_workspace(session: Session, *, was_upload_missing: bool) -> None:
    if session.is_upload_missing != was_upload_missing:
        st.rerun()
    session.refresh_user_data()
