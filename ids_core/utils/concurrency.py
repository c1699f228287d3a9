"""Provide ordered parallel maps, thread limits, cancellation and progress callbacks."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TYPE_CHECKING, Literal, TypeVar, cast

from ids_core.exceptions import TaskCancelledError

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")
ProgressCallback = Callable[[float, str], None]
"""The callback receives the completed fraction (0 to 1) and a description of the current operation."""
TaskMonitor = Callable[[int, str], None]
"""A monitor receives the size in bytes and the description of an allocation. It raises to abort the task."""

CPU_COUNT = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
_monitors: ContextVar[tuple[TaskMonitor, ...]] = ContextVar("monitors", default=())
_thread_count: ContextVar[int] = ContextVar("thread_count", default=CPU_COUNT)


def ignore_progress(fraction: float, description: str) -> None:
    """Discard a progress report. This is the default `ProgressCallback`."""


@contextmanager
def use_monitor(monitor: TaskMonitor) -> Iterator[None]:
    """Add `monitor` to the monitors of the current context for the duration of the `with` block."""
    token = _monitors.set((*_monitors.get(), monitor))
    try:
        yield
    finally:
        _monitors.reset(token)


def reserve_memory(size_bytes: float, description: str) -> None:
    """Notify the monitors that the running task requires up to `size_bytes` from now on. A monitor may raise."""
    for monitor in _monitors.get():
        monitor(int(size_bytes), description)


def check_cancelled() -> None:
    """Raise `TaskCancelledError` if the running task was cancelled. Long computations call this often."""
    reserve_memory(0, "")


@contextmanager
def use_thread_count(thread_count: int) -> Iterator[None]:
    """Give each `map_ordered` inside the `with` block, nested calls included, `thread_count` threads."""
    token = _thread_count.set(thread_count)
    try:
        yield
    finally:
        _thread_count.reset(token)


def map_ordered(jobs: Iterable[Callable[[], T]], prefetch_count: int = CPU_COUNT) -> Iterator[T]:
    """Run `jobs` on threads and yield their results in order, submitting at most `prefetch_count` jobs in advance."""
    executor = ThreadPoolExecutor(_thread_count.get())
    closed = threading.Event()

    def raise_if_closed(size_bytes: int, description: str) -> None:
        if closed.is_set():
            raise TaskCancelledError

    def run_job(job: Callable[[], T]) -> T:
        with use_monitor(raise_if_closed):
            check_cancelled()
            return job()

    futures: deque[Future[T]] = deque()
    try:
        for job in jobs:
            futures.append(executor.submit(copy_context().run, run_job, job))
            if len(futures) > prefetch_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        closed.set()
        executor.shutdown(wait=False, cancel_futures=True)


def run_concurrently(first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
    """Run `first` and `second` on threads and return both results."""
    jobs: list[Callable[[], object]] = [first, second]
    return cast(tuple[T, U], tuple(map_ordered(jobs)))


def limit_threads(
    user_api: Literal["blas", "openmp"], *, import_sklearn: bool = True
) -> AbstractContextManager[object]:
    """Limit the `user_api` libraries to one thread, so that trials can run concurrently and be timed.

    The BLAS limit applies to the whole process, and the OpenMP limit to the calling thread. Only loaded libraries can
    be limited, so `import_sklearn=False`, which saves a second, suits code that multiplies only with NumPy.
    """
    controller = _get_threadpool_controller(import_sklearn)
    return cast(AbstractContextManager[object], controller.select(user_api=user_api).limit(limits=1))


@cache
def _get_threadpool_controller(import_sklearn: bool) -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    if import_sklearn:
        import sklearn.neighbors  # noqa: F401
    return ThreadpoolController()
