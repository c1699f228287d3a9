"""Replace files atomically, so that a failed write leaves the existing file unchanged."""

import errno
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from ids_core.exceptions import InputError
from ids_core.io.sources import SpoolFile

OutputPath = str | os.PathLike[str]
_STDOUT_DESCRIPTOR, _STDERR_DESCRIPTOR = 1, 2
_DESCRIPTOR_PATH_PATTERN = re.compile(r"(?:/dev|/proc/(?P<process_id>\d+)(?:/task/\d+)?)/fd/(?P<descriptor>\d{1,9})")
_MAX_SYMLINK_DEPTH = 40


@contextmanager
def open_atomic(path: OutputPath) -> Iterator[IO[bytes]]:
    """Open `path` for atomic writing, preserving permissions and symlinks.

    A pipe or device is written directly. A file behind an open descriptor is continued on success, never replaced.
    """
    with _translate_write_errors(path):
        if (stream_target := _find_stream_target(path)) is not None:
            with _open_stream(stream_target) as stream:
                yield stream
            return
        destination = Path(os.path.realpath(path))
        with _open_temporary_file(destination, _stat_destination(path)) as (temporary_path, stream):
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            stream.close()
            temporary_path.replace(destination)


def check_writable(path: OutputPath) -> None:
    """Raise `InputError` if `path` cannot be written, so that a command can fail before a long computation."""
    with _translate_write_errors(path):
        if _find_stream_target(path) is None:
            with _open_temporary_file(Path(os.path.realpath(path)), _stat_destination(path)):
                pass


def is_standard_output(path: OutputPath) -> bool:
    """Return whether `path` leads to the file, pipe or socket that standard output is redirected to."""
    with suppress(OSError):
        return not Path(path).is_char_device() and _is_open_as(Path(path).stat(), _STDOUT_DESCRIPTOR)
    return False


def _find_stream_target(path: OutputPath) -> int | Path | None:
    """Return the descriptor or path to write in place, or None if `path` is a file to create or replace."""
    match = _match_descriptor_path(Path(path))
    if match and match["process_id"] in (None, Path(os.path.realpath("/proc/self")).name):
        try:
            os.write(int(match["descriptor"]), b"")
        except OSError:
            raise OSError(errno.EBADF, f"descriptor {match['descriptor']} is not open for writing") from None
        return int(match["descriptor"])
    existing_stat = _stat_destination(path)
    if not existing_stat:
        return None
    if match or not stat.S_ISREG(existing_stat.st_mode):
        return Path(path)
    standard_descriptors = (_STDOUT_DESCRIPTOR, _STDERR_DESCRIPTOR)  # This covers `--out log >> log`.
    return next((descriptor for descriptor in standard_descriptors if _is_open_as(existing_stat, descriptor)), None)


def _match_descriptor_path(path: Path) -> re.Match[str] | None:
    """Follow symlinks one at a time, because `realpath` would continue past a descriptor to the file behind it."""
    for _ in range(_MAX_SYMLINK_DEPTH):
        path = Path(os.path.realpath(path.parent), path.name)
        if (match := _DESCRIPTOR_PATH_PATTERN.fullmatch(str(path))) or not path.is_symlink():
            return match
        path = path.parent / path.readlink()
    return None


def _is_open_as(file_stat: os.stat_result, descriptor: int) -> bool:
    with suppress(OSError):
        return os.path.samestat(file_stat, os.fstat(descriptor))
    return False


@contextmanager
def _open_stream(target: int | Path) -> Iterator[IO[bytes]]:
    """Open `target` without truncating it. A descriptor keeps its offset and mode, which the shell may share."""
    with os.fdopen(os.dup(target), "wb") if isinstance(target, int) else target.open("ab") as stream:
        if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            yield stream
            return
        # A failed command must add nothing, and a zip writer seeks back, which append mode would ignore.
        with closing(SpoolFile()) as spool:
            yield spool.file
            spool.file.seek(0)
            shutil.copyfileobj(spool.file, stream)


@contextmanager
def _translate_write_errors(path: OutputPath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = "its directory does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise InputError(f"{path} cannot be written: {reason}.") from None


def _stat_destination(path: OutputPath) -> os.stat_result | None:
    """Return the status of `path`, or None if it does not exist. Raise `OSError` if it must not be overwritten."""
    try:
        existing_stat = Path(path).stat()
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(existing_stat.st_mode):
        raise OSError(errno.EISDIR, "it is a directory")
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return existing_stat


@contextmanager
def _open_temporary_file(destination: Path, existing_stat: os.stat_result | None) -> Iterator[tuple[Path, IO[bytes]]]:
    """Create a file next to `destination`. `tempfile` is unsuitable because a new file must follow the umask."""
    path = destination.with_name(f".flowgain-draft-{secrets.token_hex(6)}")
    mode = 0o600 if existing_stat else 0o666  # A replacement is private until it has the existing permissions.
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if existing_stat:
                with suppress(AttributeError, PermissionError):  # Windows has no chown, and it may need privileges.
                    os.chown(path, existing_stat.st_uid, existing_stat.st_gid)
                path.chmod(stat.S_IMODE(existing_stat.st_mode))
            yield path, stream
    finally:
        with suppress(OSError):
            path.unlink()
