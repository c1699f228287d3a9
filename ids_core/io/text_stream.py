"""Decode text, split it into lines, and convert it while it is read, without a temporary file."""

import codecs
import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, TYPE_CHECKING

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.exceptions import InputError
from ids_core.io.sources import MAX_LINE_BYTES, FileSource, make_size_limit_error
from ids_core.utils import IntArray

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Chunks = Generator[bytes, None, None]

_HEAD_BYTES = 1 << 18
# Judging one character disables the language statistics, which misread short lines. The result is then the encoding
# of the byte order mark, or else the first of the others that is valid. Latin-1 defines the bytes that cp1252 omits.
_match_encodings = partial(
    charset_normalizer.from_bytes,
    cp_isolation=["utf_16", "utf_8", "cp1252", "latin_1"],
    steps=1,
    chunk_size=1,
    threshold=np.inf,
    preemptive_behaviour=False,
)


def decode_line(line: bytes) -> str:
    """Decode `line`, without its byte order mark. Lines are decoded separately, because joined files mix encodings."""
    return line.decode("ascii") if line.isascii() else str(_match_encodings(line)[0])


def transcode_utf16(source: FileSource) -> FileSource:
    """Return `source` in an encoding in which a byte with the value of a line terminator is one."""

    def iter_chunks() -> Chunks:
        with source.open() as stream:
            chunks = iter(partial(stream.read, _HEAD_BYTES), b"")
            yield from map(str.encode, codecs.iterdecode(chunks, "utf_16", "ignore"))  # A file can end mid-character.

    with source.open() as stream:
        is_utf16 = _match_encodings(stream.read(2))[0].encoding == "utf_16"
    return replace(convert_source(source, iter_chunks), size_bytes=source.size_bytes // 2) if is_utf16 else source


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._pending = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        pending, destination = self._pending or memoryview(next(self._chunks, b"")), memoryview(buffer)
        byte_count = min(len(pending), len(destination))
        destination[:byte_count], self._pending = pending[:byte_count], pending[byte_count:]
        return byte_count


def convert_source(source: FileSource, iter_chunks: Callable[[], Chunks]) -> FileSource:
    """Return `source` with the content that `iter_chunks` generates each time that it is opened."""

    @contextmanager
    def open_stream() -> Iterator[IO[bytes]]:
        with closing(iter_chunks()) as chunks:
            yield io.BufferedReader(_ChunkReader(chunks))

    return replace(source, open=open_stream)


def read_head(source: FileSource) -> str:
    """Return the first `_HEAD_BYTES` of `source`, extended by up to `MAX_LINE_BYTES` to the end of a line."""
    with source.open() as stream:
        lines = (stream.read(_HEAD_BYTES) + stream.readline(MAX_LINE_BYTES)).splitlines()
    return "".join(decode_line(line) + "\n" for line in lines)


def iter_line_blocks(source: FileSource, block_bytes: int = _HEAD_BYTES) -> Chunks:
    """Yield `source` in blocks of whole lines, with line feeds as terminators and without byte order marks."""
    remainder, bytes_read = b"", 0
    with source.open() as stream:
        while chunk := stream.read(block_bytes):
            bytes_read += len(chunk)
            if bytes_read > source.max_bytes:
                raise make_size_limit_error(source.name, source.max_bytes)
            block = remainder + (chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk)
            if not block.isascii():
                block = block.replace(codecs.BOM_UTF8, b"")
            end = block.rfind(b"\n") + 1
            remainder = block[end:]
            check_line_length(source.name, len(remainder))
            if end:
                yield block[:end]
    if remainder:
        yield remainder


def iter_lines(source: FileSource) -> Iterator[str]:
    """Yield the nonempty decoded lines of `source`, without their terminators."""
    for block in iter_line_blocks(source):
        yield from pc.ascii_rtrim(split_at_line_feeds(source.name, block), "\n").to_pylist()


def check_line_length(file_name: str, byte_count: int) -> None:
    """Raise `InputError` if a line of `byte_count` bytes exceeds `MAX_LINE_BYTES`."""
    if byte_count > MAX_LINE_BYTES:
        raise InputError(f"{file_name} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes.")


def split_at_line_feeds(file_name: str, block: bytes | memoryview) -> pa.Array:
    """Return the nonempty lines of `block`, decoded and each with its terminator."""
    return split_at_offsets(file_name, block, np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1)


def split_at_offsets(file_name: str, block: bytes | memoryview, end_offsets: IntArray) -> pa.Array:
    """Return the nonempty lines of `block` that end at `end_offsets`, and the remainder, decoded."""
    offsets = np.concatenate([[0], end_offsets[end_offsets < len(block)], [len(block)]]).astype(np.int32)
    lengths = np.diff(offsets)
    check_line_length(file_name, lengths.max())
    lines = pa.Array.from_buffers(pa.string(), len(lengths), [None, pa.py_buffer(offsets), pa.py_buffer(block)])
    try:
        if np.frombuffer(block, np.uint8).max() > 127:
            lines.validate(full=True)
    except pa.ArrowInvalid:
        lines = pa.array(map(decode_line, lines.view(pa.binary()).to_pylist()), pa.string())
    may_have_empty_line = lengths.min() <= len(b"\r\n")
    return lines.filter(pc.match_substring_regex(lines, r"[^\r\n]")) if may_have_empty_line else lines


def join_lines(lines: pa.Array) -> pa.Buffer:
    """Return the concatenated bytes of `lines` without copying them."""
    _, offset_buffer, content = lines.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)
    return content[offsets[lines.offset] : offsets[lines.offset + len(lines)]]


def get_first_bytes(lines: pa.Array) -> IntArray:
    """Return the first byte of each of `lines`. The byte of an empty or null one is arbitrary."""
    _, offset_buffer, content = lines.buffers()
    if not len(lines) or not content:
        return np.zeros(len(lines), np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int32)[lines.offset :][: len(lines)]
    return np.frombuffer(content, np.uint8).take(offsets, mode="clip")  # A last line may be only a byte order mark.
