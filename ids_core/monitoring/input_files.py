"""Read a baseline or an allowlist from a path or an upload."""

import os
from pathlib import Path

from ids_core.exceptions import InputError
from ids_core.io import InputFile, Upload
from ids_core.monitoring.allowlist import Allowlist
from ids_core.monitoring.allowlist_file import parse_allowlist
from ids_core.monitoring.baseline import Baseline
from ids_core.monitoring.baseline_file import parse_baseline

_MAX_FILE_BYTES = 32 * 2**20


def read_baseline(file: InputFile) -> Baseline:
    """Return the baseline in `file`, or raise `InputError`."""
    return parse_baseline(*_read_small_file(file, "baseline"))


def read_allowlist(file: InputFile) -> Allowlist:
    """Return the allowlist in `file`, or raise `InputError`."""
    return parse_allowlist(*_read_small_file(file, "allowlist"))


def _read_small_file(file: InputFile, noun: str) -> tuple[bytes, str]:
    """Return the content and the name of `file`. A large log that is given by mistake is not loaded."""
    if not isinstance(file, str | os.PathLike | Upload):
        raise InputError(f"Parameter '{noun}' must be a path or of type {noun.title()}, not {type(file).__name__}.")
    name = file.name if isinstance(file, Upload) else os.fspath(file)
    try:
        with file.open() if isinstance(file, Upload) else Path(file).open("rb") as stream:
            content = stream.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"The {noun} '{name}' cannot be read: {error.strerror}.") from None
    if len(content) > _MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than {_MAX_FILE_BYTES >> 20} MB, which no {noun} is.")
    return content, name
