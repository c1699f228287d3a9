"""Identify the software that computes a run."""

from functools import cache
from pathlib import Path

from ids_core.persistence.project import get_library_versions
from ids_core.utils import compute_digest


@cache
def get_software_versions() -> dict[str, str]:
    """Return the library versions and a digest of the core's source, which a student may edit between two runs."""
    sources = (path.read_text("utf-8") for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return get_library_versions() | {"Flowgain source": compute_digest(*sources)}
