"""Open paths, archives and uploads, within the size limits that docs/data.md lists."""

import bz2
import errno
import gzip
import io
import lzma
import os
import stat
import tempfile
import threading
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, TypeVar

from ids_core.exceptions import InputError, ResourceError
from ids_core.io.checksums import FileChecksum, StreamOpener
from ids_core.io.errors import RESOURCE_ERROR_CAUSES, translate_io_errors
from ids_core.io.limits import check_name_lengths
from ids_core.io.snapshot import FileSnapshot, OffsetReader

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

T = TypeVar("T")
_Decompressor = Callable[[IO[bytes]], Any]
_FileFormat = Literal["text", "parquet", "workbook", "capture"]

PROJECT_SUFFIX = ".flowgain"
GIB = 1 << 30
MAX_UNPACKED_UPLOAD_BYTES = 8 * GIB
MAX_UNPACKED_FILE_BYTES = 256 * GIB
MAX_UNPACKED_WORKBOOK_BYTES = GIB
MAX_WORKBOOK_CELLS = 30_000_000
MAX_ARCHIVE_DEPTH = 3
MAX_FILE_COUNT = 2_000
MAX_LINE_BYTES = 1 << 20
MAX_MALFORMED_ROW_COUNT = 5_000
MAX_COLUMN_COUNT = 1_200
MAX_CLASS_COUNT = 200
MAX_CATEGORY_COUNT = 255

_DECOMPRESSORS_BY_MAGIC: dict[bytes, _Decompressor] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zX": lzma.open,
}
_FORMATS_BY_MAGIC: dict[bytes, _FileFormat] = {
    b"PAR1": "parquet",
    **{bytes.fromhex(magic): "capture" for magic in ("d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", "0a0d0d0a")},
}
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_ENCRYPTED_FLAG = 1
_IGNORED_PREFIXES = ("__MACOSX", "._", ".DS_Store", "~$")
_MAX_GZIP_RATIO = 1100
_MIN_SPOOL_BYTES = 1 << 20


@contextmanager
def _translate_spool_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = RESOURCE_ERROR_CAUSES.get(error.errno, str(error.strerror).lower())
        advice = (
            ""
            if error.errno in (errno.EMFILE, errno.ENFILE, errno.EFBIG)
            else " Set TMPDIR to a directory that has free space."
        )
        directory = f" in {tempfile.gettempdir()}" if tempfile.tempdir else ""
        raise ResourceError(f"A temporary file cannot be written{directory}: {cause}.{advice}") from None


class _SpoolIO(io.FileIO):
    """The file reports its own write errors, which would otherwise be attributed to the file that is being read."""

    def write(self, content: "ReadableBuffer") -> int:
        with _translate_spool_errors():
            return super().write(content)


class SpoolFile:
    """A spool file is a temporary file that is deleted when this object is garbage-collected."""

    def __init__(self) -> None:
        with _translate_spool_errors():
            os.close(
                os.open(os.devnull, os.O_RDONLY)
            )  # tempfile reports a lack of descriptors as a lack of directories.
            with tempfile.TemporaryFile() as file:
                raw_file = _SpoolIO(os.dup(file.fileno()), "r+")
        self.file = io.BufferedRandom(raw_file)
        self._lock = threading.Lock()
        self.nbytes = 0
        self.close = weakref.finalize(self, raw_file.close)  # Closing the buffer would retry a failed write.

    def __len__(self) -> int:
        return self.nbytes

    def read_at(self, offset: int, buffer: memoryview) -> int:
        """Read from `offset` into `buffer` and return the byte count. Several threads may read concurrently."""
        with self._lock:
            self.file.seek(offset)
            return self.file.readinto(buffer)


@dataclass(frozen=True)
class Upload:
    """An upload is a named file whose content is in memory or in a temporary file."""

    name: str
    content: bytes | SpoolFile

    def open(self) -> IO[bytes]:
        """Return a new binary stream at the start of the content."""
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        return io.BufferedReader(OffsetReader(self.content.read_at, len(self.content)))

    def read_bytes(self) -> bytes:
        """Return the entire content."""
        with self.open() as stream:
            return stream.read(len(self.content))


InputFile = str | os.PathLike[str] | Upload


def is_project_file(file: InputFile) -> bool:
    """Return whether the name of `file` ends in `PROJECT_SUFFIX`, in any letter case."""
    return (file.name if isinstance(file, Upload) else str(file)).lower().endswith(PROJECT_SUFFIX)


def write_spool_file(name: str, write: Callable[[IO[bytes]], T]) -> tuple[T, Upload]:
    """Call `write` on a temporary file, and return its result and the written content as an upload called `name`."""
    spool = SpoolFile()
    try:
        result = write(spool.file)
        spool.file.flush()
    except BaseException:
        spool.close()  # The traceback refers to the spool, and would keep a full disk full.
        raise
    spool.nbytes = spool.file.tell()
    upload = Upload(name, spool)
    if len(spool) < _MIN_SPOOL_BYTES:
        upload = Upload(name, upload.read_bytes())
    return result, upload


def make_size_limit_error(file_name: str, max_bytes: int) -> InputError:
    """Return the error for input whose uncompressed size exceeds `max_bytes`."""
    return InputError(
        f"{file_name} cannot be read: the uncompressed data exceeds the limit of {max_bytes / GIB:g} GiB."
    )


@dataclass(frozen=True)
class FileSource:
    """A file source can be opened repeatedly. `size_bytes` is its uncompressed size, which may be an estimate."""

    name: str
    open: StreamOpener
    size_bytes: int
    max_bytes: int
    checksum: FileChecksum
    """The checksum is that of the file as it is stored, which may be the archive that contains this source."""
    is_discovered: bool = False
    """If true, the file was found in a directory or an archive, rather than named by the user."""
    file_format: _FileFormat = "text"
    stored_bytes: int = 0
    """The file takes this many bytes on disk or in its archive, after all compression."""


class SourceCollector:
    """The collector expands directories and archives into files, and lists what it omits in `skipped_inputs`."""

    def __init__(self, exit_stack: ExitStack) -> None:
        self.skipped_inputs: list[str] = []
        self._snapshots: list[FileSnapshot] = []
        self._exit_stack = exit_stack
        self._visited_paths: set[str] = set()
        self._open_archive_count = 0

    def collect_sources(self, files: Iterable[InputFile]) -> list[FileSource]:
        """Return a decompressed source for each file in `files`, which is valid until the exit stack closes."""
        sources: list[FileSource] = []
        for file in dict.fromkeys(file if isinstance(file, Upload) else Path(file) for file in files):
            for packed_source in self.expand_input(file):
                for source in self._unpack_source(replace(packed_source, stored_bytes=packed_source.size_bytes), 0):
                    sources.append(source)
                    if len(sources) > MAX_FILE_COUNT:
                        raise InputError(f"The input exceeds the limit of {MAX_FILE_COUNT:,} files at {source.name}.")
        if sources and sum(source.size_bytes for source in sources) > sources[0].max_bytes:
            raise make_size_limit_error(sources[0].name, sources[0].max_bytes)
        return sources

    def check_for_changes(self) -> list[str]:
        """Return the names of the files that grew since collection, or raise `InputError` for any other change."""
        return [snapshot.name for snapshot in self._snapshots if snapshot.check_growth()]

    def expand_input(self, file: Path | Upload) -> Iterator[FileSource]:
        """Yield `file`, or each file under it if it is a directory, without unpacking any."""
        if isinstance(file, Upload):
            checksum = FileChecksum(file.name, file.name, file.open)
            yield FileSource(file.name, file.open, len(file.content), MAX_UNPACKED_UPLOAD_BYTES, checksum)
            return
        with translate_io_errors(_decode_file_name(str(file))):
            name = _decode_file_name(file.name)
            if stat.S_ISFIFO(file.stat().st_mode):  # A pipe can be read only once.
                _, upload = write_spool_file(name, partial(_copy_pipe, file))
                yield from self.expand_input(upload)
            else:
                yield from self._walk_path(file, file, "" if file.is_dir() else name, is_discovered=False)

    def _walk_path(self, root: Path, path: Path, name: str, *, is_discovered: bool) -> Iterator[FileSource]:
        """Yield each file under `path` once, following symbolic links."""
        real_path = os.path.realpath(path)
        if real_path in self._visited_paths:
            self.skipped_inputs.append(f"{name or path.name} (already read under another name)")
            return
        self._visited_paths.add(real_path)
        if path.is_file():
            with translate_io_errors(name):
                self._snapshots.append(snapshot := FileSnapshot(path.absolute(), name))
            root_name, path_name = _decode_file_name(str(root)), _decode_file_name(str(path))
            checksum = FileChecksum(root_name, path_name, snapshot.open, snapshot.check_growth)
            yield FileSource(name, snapshot.open, snapshot.size_bytes, MAX_UNPACKED_FILE_BYTES, checksum, is_discovered)
            return
        try:
            entries = sorted(path.iterdir())
        except OSError as error:
            if not is_discovered or error.errno in RESOURCE_ERROR_CAUSES:
                raise
            self.skipped_inputs.append(f"{name} (cannot be opened)")
            return
        for entry in entries:
            entry_name = f"{name}/{_decode_file_name(entry.name)}".removeprefix("/")
            if self._check_visibility(entry_name):
                yield from self._walk_path(root, entry, entry_name, is_discovered=True)

    def _check_visibility(self, name: str, archive_name: str = "") -> bool:
        """Return whether `name` is visible. A hidden file is recorded as skipped unless it is system metadata."""
        parts = name.removeprefix(archive_name).split("/")
        hidden_parts = [part for part in parts if part.startswith((".", *_IGNORED_PREFIXES)) and part.strip(".")]
        if hidden_parts and not hidden_parts[0].startswith(_IGNORED_PREFIXES):
            self.skipped_inputs.append(f"{name} (hidden)")
        return not hidden_parts

    def _unpack_source(self, source: FileSource, depth: int) -> Iterator[FileSource]:
        if depth > MAX_ARCHIVE_DEPTH:
            raise InputError(f"{source.name} exceeds the limit of {MAX_ARCHIVE_DEPTH} nested archives.")
        with translate_io_errors(source.name), source.open() as stream:
            magic = stream.read(4)
            if decompressor := _DECOMPRESSORS_BY_MAGIC.get(magic[:2]) or _DECOMPRESSORS_BY_MAGIC.get(magic):
                size = (
                    _estimate_gzip_size(stream, source.size_bytes) if decompressor is gzip.open else source.size_bytes
                )
                members = [replace(source, open=partial(_open_compressed, source.open, decompressor), size_bytes=size)]
            elif magic in _ZIP_MAGICS:
                members = self._list_zip_members(source, zipfile.ZipFile(stream))
            else:
                yield replace(source, file_format=_FORMATS_BY_MAGIC.get(magic, "text"))
                return
        for member in members:
            if member.file_format == "workbook":
                yield member
            else:
                yield from self._unpack_source(member, depth + 1)

    def _list_zip_members(self, source: FileSource, archive: zipfile.ZipFile) -> list[FileSource]:
        members = sorted((info for info in archive.infolist() if not info.is_dir()), key=lambda info: info.filename)
        if any(member.flag_bits & _ZIP_ENCRYPTED_FLAG for member in members):
            raise InputError(f"{source.name} is protected by a password. Extract it first.")
        check_name_lengths(source.name, "file name", (member.filename for member in members))
        is_workbook = "xl/workbook.xml" in archive.namelist()
        size_bytes = sum(member.file_size for member in members)
        max_bytes = MAX_UNPACKED_WORKBOOK_BYTES if is_workbook else source.max_bytes
        if size_bytes > max_bytes:
            raise make_size_limit_error(source.name, max_bytes)
        if is_workbook:
            return [replace(source, size_bytes=size_bytes, file_format="workbook")]
        opener: Callable[[zipfile.ZipInfo], AbstractContextManager[IO[bytes]]] = partial(_open_zip_member, source.open)
        members_by_name = {
            name: member
            for member in members
            if self._check_visibility(name := f"{source.name}/{member.filename}", source.name)
        }
        # Reopening an archive for each member rereads its directory, but keeping it open takes a descriptor.
        if len(members_by_name) > max(9, self._open_archive_count):
            opener = zipfile.ZipFile(self._exit_stack.enter_context(source.open())).open
            self._open_archive_count += 1
        return [
            replace(
                source,
                name=name,
                open=partial(opener, member),
                size_bytes=member.file_size,
                is_discovered=True,
                stored_bytes=min(member.compress_size, source.stored_bytes),
            )
            for name, member in members_by_name.items()
        ]


def list_checksums(files: Iterable[InputFile]) -> tuple[FileChecksum, ...]:
    """Return a checksum for each of `files`, or for each file in it if it is a directory. Archives are not opened."""
    with ExitStack() as exit_stack:
        collector = SourceCollector(exit_stack)
        inputs = (file if isinstance(file, Upload) else Path(file) for file in files)
        return tuple(source.checksum.release_upload() for file in inputs for source in collector.expand_input(file))


def _decode_file_name(name: str) -> str:
    """Return `name` with its undecodable bytes replaced, so that it can be printed."""
    return os.fsencode(name).decode(errors="replace")


def _copy_pipe(pipe: Path, destination: IO[bytes]) -> None:
    with pipe.open("rb") as stream:
        while destination.write(stream.read(1 << 20)):
            if destination.tell() > MAX_UNPACKED_UPLOAD_BYTES:
                raise make_size_limit_error(pipe.name, MAX_UNPACKED_UPLOAD_BYTES)


def _estimate_gzip_size(stream: IO[bytes], compressed_size: int) -> int:
    stream.seek(-4, os.SEEK_END)  # A gzip file ends with its uncompressed size modulo 4 GiB.
    declared_size = int.from_bytes(stream.read(4), "little")
    return min(max(declared_size, compressed_size), compressed_size * _MAX_GZIP_RATIO)


@contextmanager
def _open_compressed(opener: StreamOpener, decompressor: _Decompressor) -> Iterator[IO[bytes]]:
    with opener() as compressed_stream, decompressor(compressed_stream) as stream:
        yield stream


@contextmanager
def _open_zip_member(opener: StreamOpener, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with opener() as archive_stream, zipfile.ZipFile(archive_stream) as archive, archive.open(member) as stream:
        yield stream
