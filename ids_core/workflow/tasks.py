"""Tasks describe a function call before it runs, so that any executor can run it and equal calls run once."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeAlias, TypedDict, TypeVar, Unpack, cast, overload

from ids_core.utils import ProgressCallback, compute_digest, ignore_progress, limit_threads, map_ordered

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")


@dataclass(frozen=True, eq=False)
class TaskInput(Generic[T_co]):
    """An input pairs a value that no task computes with the cache key that identifies its content."""

    value: T_co
    key: str

    @staticmethod
    def with_unique_key(value: T) -> TaskInput[T]:
        """Wrap `value` under a random key, so that no result is shared with an equal value supplied elsewhere."""
        return TaskInput(value, secrets.token_hex())


PROGRESS: TaskInput[ProgressCallback] = TaskInput(ignore_progress, "progress")
"""The executor replaces this argument with its own progress callback."""

Arg: TypeAlias = "Task[T] | TaskInput[T] | T"
"""An argument resolves to type `T`. A plain value must be immutable, and its `repr` must identify its content."""


class _Options(TypedDict, total=False):
    cost: float
    is_slow: bool
    holds_flows: bool


class Task(Generic[T_co]):
    """A task binds a function to all of its arguments, and is identified by a key that is derived from both.

    `description` is the progress text. `cost` orders tasks of one kind. Fast tasks are never queued behind one that
    `is_slow`, and the result of one that `holds_flows` is large. The overloads let mypy check the arguments.
    """

    @overload
    def __init__(self, description: str, function: Callable[[A], T_co], a: Arg[A], /, **options: Unpack[_Options]): ...
    @overload
    def __init__(
        self, description: str, function: Callable[[A, B], T_co], a: Arg[A], b: Arg[B], /, **options: Unpack[_Options]
    ): ...
    @overload
    def __init__(
        self, description: str, function: Callable[[A, B, C], T_co],
        a: Arg[A], b: Arg[B], c: Arg[C], /, **options: Unpack[_Options],
    ): ...  # fmt: skip
    @overload
    def __init__(
        self, description: str, function: Callable[[A, B, C, D], T_co],
        a: Arg[A], b: Arg[B], c: Arg[C], d: Arg[D], /, **options: Unpack[_Options],
    ): ...  # fmt: skip
    @overload
    def __init__(
        self, description: str, function: Callable[[A, B, C, D, E], T_co],
        a: Arg[A], b: Arg[B], c: Arg[C], d: Arg[D], e: Arg[E], /, **options: Unpack[_Options],
    ): ...  # fmt: skip
    def __init__(
        self,
        description: str,
        function: Callable[..., T_co],
        /,
        *arguments: object,
        cost: float = 0,
        is_slow: bool = False,
        holds_flows: bool = False,
    ):
        self.description = description
        self.function = function
        self.arguments = arguments
        self.cost = cost
        self.is_slow = is_slow
        self.holds_flows = holds_flows
        self.dependencies: list[Task[Any]] = [argument for argument in arguments if isinstance(argument, Task)]
        argument_keys = (argument.key if isinstance(argument, Task | TaskInput) else argument for argument in arguments)
        self.key: str = compute_digest(function.__module__, function.__qualname__, *argument_keys)
        self.required_keys: frozenset[str] = frozenset([self.key]).union(
            *(dependency.required_keys for dependency in self.dependencies)
        )

    def bind_arguments(self, get_result: Callable[[str], object], progress: ProgressCallback) -> Callable[[], T_co]:
        """Return the call to make. `get_result` looks up the result of a dependency by its key."""

        def resolve_argument(argument: object) -> object:
            if argument is PROGRESS:
                return progress
            if isinstance(argument, Task):
                return get_result(argument.key)
            return argument.value if isinstance(argument, TaskInput) else argument

        return partial(self.function, *map(resolve_argument, self.arguments))


class Executor(Protocol):
    """An executor runs tasks together with their dependencies."""

    def __call__(self, tasks: Sequence[Task[T]], /) -> list[T]:
        """Return the results of `tasks` in order, or raise the `InputError` of a task that failed.

        An executor that must not block submits the tasks and raises an exception that is not an `InputError`. Its
        caller replays the whole analysis when results arrive, so an analysis must have no side effects.
        """


class LocalExecutor:
    """A local executor runs tasks on a thread pool, blocks until they finish, and caches their results."""

    _MAX_LARGE_RESULTS = 6

    def __init__(self, progress: ProgressCallback = ignore_progress) -> None:
        self._progress = progress
        self._results: dict[str, Any] = {}
        self._large_result_keys: list[str] = []
        self._locks: dict[str, threading.Lock] = {}

    def fork(self) -> LocalExecutor:
        """Return an executor that starts with the results of this one, reports no progress and has its own cache."""
        executor = LocalExecutor()
        executor._results = dict(self._results)
        return executor

    def run_on_current_thread(self, task: Task[T]) -> T:
        """Return the result of `task`. Several threads may call this at once, and a task that they share runs once."""
        with self._locks.setdefault(task.key, threading.Lock()):
            if task.key not in self._results:
                results = {dependency.key: self.run_on_current_thread(dependency) for dependency in task.dependencies}
                self._results[task.key] = task.bind_arguments(results.__getitem__, self._progress)()
        return cast(T, self._results[task.key])

    def __call__(self, tasks: Sequence[Task[T]], /) -> list[T]:
        """Return the results of `tasks`. Older results that hold flows are evicted unless `tasks` require them."""
        if any(task.key not in self._results for task in tasks):
            required_keys = frozenset[str]().union(*(task.required_keys for task in tasks))
            for key in set(self._large_result_keys[: -self._MAX_LARGE_RESULTS]) - required_keys:
                self._results.pop(key, None)
        return self._resolve_tasks(tasks)

    def _resolve_tasks(self, tasks: Sequence[Task[T]]) -> list[T]:
        uncached = [task for task in tasks if task.key not in self._results]
        if dependencies := [dependency for task in uncached for dependency in task.dependencies]:
            self._resolve_tasks(dependencies)
        if pending := {task.key: task for task in uncached if task.key not in self._results}:
            # The most expensive tasks start first, so that the cheap ones fill idle cores at the end.
            self._run_tasks(sorted(pending.values(), key=lambda task: -task.cost))
        return [self._results[task.key] for task in tasks]

    def _run_tasks(self, tasks: Sequence[Task[object]]) -> None:
        self._progress(0, tasks[0].description)
        self._large_result_keys += [task.key for task in tasks if task.holds_flows]
        calls = [task.bind_arguments(self._results.__getitem__, self._progress) for task in tasks]
        total_cost = sum(task.cost for task in tasks) or 1
        completed_cost = 0.0
        with limit_threads("blas"):
            for task, result in zip(tasks, map_ordered(calls, len(calls)), strict=True):
                self._results[task.key] = result
                completed_cost += task.cost
                self._progress(completed_cost / total_cost, task.description)
