"""Store a user's classifier, sampler or scoring function as a setting's value, in place of a registry key."""

import inspect
import io
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, Self, TypeVar

from ids_core.config.method_digest import compute_method_digest, is_library_module
from ids_core.exceptions import InputError, TaskCancelledError

SpecT = TypeVar("SpecT")
_MAX_DESCRIPTION_LENGTH = 60


class CustomMethod(str):
    """A custom method is the readable name of a user's object, and holds an immutable snapshot of that object.

    It is a string, so that it is compared, sorted and displayed as a registry key is. The name ends in the start of
    `digest`, so different methods have different names. The text alone cannot be turned back into a method.
    """

    kind: str
    """The kind describes the interface of the object, such as "a scikit-learn classifier"."""
    digest: str
    _payload: bytes
    _user_classes: tuple[type, ...]

    @classmethod
    def from_object(cls, method: Any, kind: str) -> Self:
        """Return a snapshot of `method` without any fitted state, or raise `InputError` if it cannot be copied."""
        import cloudpickle
        from sklearn.base import clone

        user_classes: list[type] = []

        class SnapshotPickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, value: object) -> int | None:
                # Unpickling a class by value would overwrite the methods of the user's own class object.
                if not isinstance(value, type) or is_library_module(value.__module__):
                    return None
                user_classes.append(value)
                return len(user_classes) - 1

        try:
            method = clone(method) if hasattr(method, "get_params") else method
            SnapshotPickler(stream := io.BytesIO()).dump(method)
            description, digest = _describe_value(method), compute_method_digest(method)
        except Exception as error:
            name = getattr(method, "__name__", type(method).__name__)
            raise InputError(f"{name} cannot be copied into the settings. {_format_error(error)}") from error
        if len(description) > _MAX_DESCRIPTION_LENGTH:
            description = description[: _MAX_DESCRIPTION_LENGTH - 1] + "…"
        self = cls(f"{description} #{digest[:8]}")
        self.kind, self.digest = kind, digest
        self._payload, self._user_classes = stream.getvalue(), tuple(user_classes)
        return self

    def __repr__(self) -> str:
        return f"<{self}{self.digest[8:]}>"

    def instantiate(self, seed: int) -> Any:
        """Return a new copy of the object, in which each `random_state` that is None is set to `seed`."""
        user_classes = self._user_classes

        class SnapshotUnpickler(pickle.Unpickler):
            def persistent_load(self, index: int) -> type:
                return user_classes[index]

        method = SnapshotUnpickler(io.BytesIO(self._payload)).load()
        if hasattr(method, "get_params"):
            params = method.get_params()
            for name, value in params.items():
                is_unset = name.rpartition("__")[2] == "random_state" and value is None
                if is_unset and params.get(name.removesuffix("random_state") + "seed") is None:  # XGBoost's alias.
                    method.set_params(**{name: seed})
        elif _get_defaults(method).get("random_state", 0) is None:
            return partial(method, random_state=seed)
        return method

    @contextmanager
    def guard_call(self) -> Iterator[None]:
        """Limit OpenMP to one thread, as for a built-in method, and turn an exception into a named `InputError`."""
        try:
            with _select_openmp_libraries(self.digest).limit(limits=1):
                yield
        except (TaskCancelledError, MemoryError):
            raise
        except Exception as error:
            raise InputError(f"{self} failed. {_format_error(error)}") from error


class MethodRegistry(dict[str, SpecT]):
    """A registry maps keys to specs. Looking up a `CustomMethod` builds its spec, which is never stored."""

    def __init__(self, build_custom_spec: Callable[[CustomMethod], SpecT], specs: Mapping[str, SpecT]) -> None:
        super().__init__(specs)
        self._build_custom_spec = build_custom_spec

    def __missing__(self, key: str) -> SpecT:
        if not isinstance(key, CustomMethod):
            raise KeyError(key)
        return self._build_custom_spec(key)


@lru_cache
def _select_openmp_libraries(digest: str) -> Any:
    """Search the loaded libraries once for each `digest`, since a method may bring its own OpenMP runtime."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def _format_error(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _get_defaults(function: Any) -> dict[str, Any]:
    with suppress(TypeError, ValueError):  # The object is not callable, or has no signature.
        return {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    return {}


def _describe_value(value: Any) -> str:
    """Return text like a constructor call, with only the parameters that differ from their defaults."""
    if hasattr(value, "__name__"):
        return str(value.__name__).strip("<>")
    if isinstance(value, partial):
        name, params = _describe_value(value.func), value.keywords
    elif hasattr(value, "named_steps"):
        return " + ".join(map(_describe_value, value.named_steps.values()))
    elif hasattr(value, "get_params"):
        defaults: dict[str, Any] = {}
        for base in reversed(type(value).__mro__):  # XGBoost passes most parameters on to a base class.
            defaults |= _get_defaults(vars(base).get("__init__"))
        name, params = type(value).__name__, value.get_params(deep=False)
        params = {key: item for key, item in params.items() if repr(item) != repr(defaults.get(key))}
    elif isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe_value, value))}]"
    else:  # Another `repr` might contain a memory address, or depend on the hash seed.
        return str(value) if value is None or isinstance(value, str | int | float) else type(value).__name__
    arguments = ", ".join(f"{key}={_describe_value(item)}" for key, item in params.items())
    return f"{name}({arguments})" if arguments else name
