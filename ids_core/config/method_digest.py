"""Compute a digest of an estimator or a function that is equal in every process.

A pickle cannot serve as one: it names an importable function without its code, and depends on object identity and on
the order of sets. The digest covers the code of the user's own functions and classes, and the version of a library's.
"""

import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ids_core.utils import compute_digest


def is_library_module(name: str) -> bool:
    """Return whether the module `name` is built in or installed, as opposed to a script or a module of the user."""
    if name == "__main__" or name not in sys.modules:
        return False
    path = getattr(sys.modules[name], "__file__", None)
    return (
        not path or path.startswith(sysconfig.get_path("stdlib")) or "site-packages" in path or "dist-packages" in path
    )


def compute_method_digest(method: object) -> str:
    """Return a digest of the state of `method`, and of the code and the global values that it refers to."""
    visited: dict[int, tuple[object, str]] = {}  # Each entry keeps its object alive, so that no ID is reused.

    def visit(value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            return compute_digest(np.asarray(value))
        if id(value) not in visited:
            visited[id(value)] = value, "cycle"
            is_set = isinstance(value, set | frozenset)
            digests = sorted(map(visit, value)) if is_set else list(map(visit, _list_components(value)))
            visited[id(value)] = value, compute_digest(type(value).__name__, *digests)
        return visited[id(value)][1]

    return visit(method)


def _list_components(value: Any) -> list[Any]:
    """Return the objects that determine the behavior of `value`."""
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, ModuleType):
        return [value.__name__, _get_package_version(value.__name__)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, FunctionType):
        module_name = value.__globals__.get("__name__", "")  # A decorator may have overwritten `__module__`.
        state = [value.__qualname__, value.__defaults__, value.__kwdefaults__, value.__closure__]
        if is_library_module(module_name):
            return [*state, module_name, _get_package_version(module_name)]
        return [*state, value.__code__, *_iter_global_values(value.__globals__, set(_iter_names(value.__code__)))]
    if isinstance(value, type):
        if is_library_module(value.__module__):
            return [value.__qualname__, value.__module__, _get_package_version(value.__module__)]
        # Python adds special attributes such as `__slotnames__` to a class while it is in use.
        members = [item for item in vars(value).items() if callable(item[1]) or not item[0].startswith("__")]
        return [value.__qualname__, value.__bases__, *sorted(members, key=lambda item: item[0])]
    for wrapper_type, attribute in ((CellType, "cell_contents"), (property, "fget"), (cached_property, "func")):
        if isinstance(value, wrapper_type):
            with suppress(ValueError):  # A cell is empty until its variable is assigned.
                return [getattr(value, attribute)]
    with suppress(TypeError):  # A lock or a stream has no state that can be pickled.
        if not isinstance(reduced := value.__reduce_ex__(4), str):
            return [list(part) if isinstance(part, Iterator) else part for part in reduced]
    return [type(value), getattr(value, "__name__", None), getattr(value, "__wrapped__", None)]


def _get_package_version(module_name: str) -> str:
    return str(getattr(sys.modules.get(module_name.partition(".")[0]), "__version__", ""))


def _iter_names(code: CodeType) -> Iterator[str]:
    """Yield the names of the globals and the attributes that `code` and its nested functions read."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)


def _iter_global_values(namespace: dict[str, Any], names: set[str]) -> Iterator[object]:
    """Yield the values of `names` in `namespace`, and in those of the user's modules that are among the values."""
    for name in sorted(names & namespace.keys() - {"__name__", "__file__"}):
        yield (value := namespace[name])
        if isinstance(value, ModuleType) and not is_library_module(value.__name__):
            yield from _iter_global_values(vars(value), names - {name})
