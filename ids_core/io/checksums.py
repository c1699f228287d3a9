"""Compute the SHA-256 of the bytes that were read from an input file."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import IO

from ids_core.exceptions import InputError
from ids_core.io.errors import translate_io_errors
from ids_core.utils import check_cancelled

StreamOpener = Callable[[], AbstractContextManager[IO[bytes]]]

_BLOCK_BYTES = 1 << 20


class FileChecksum:
    """A checksum is computed on first use, so that loading does not read a large file twice.

    `input_name` is the path or the upload that the user gave, and `path` is the file, which may be inside it.
    `check_unchanged` raises `InputError` if the file no longer has the bytes that were read.
    """

    def __init__(
        self, input_name: str, path: str, open_stream: StreamOpener, check_unchanged: Callable[[], object] | None = None
    ) -> None:
        self.input_name, self.path = input_name, path
        self._state: tuple[StreamOpener, Callable[[], object] | None] | str = open_stream, check_unchanged

    def compute_sha256(self) -> str | None:
        """Return the hexadecimal digest and release the content, or return None if the file has changed or is gone."""
        with suppress(InputError, OSError):
            return self._hash_content()
        return None

    def release_upload(self) -> "FileChecksum":
        """Compute the digest now if the content is an upload or a pipe, which must not be retained, and return self."""
        if not isinstance(state := self._state, str) and state[1] is None:
            with translate_io_errors(self.path):
                self._hash_content()
        return self

    def _hash_content(self) -> str:
        if isinstance(state := self._state, str):
            return state
        (open_stream, check_unchanged), hasher = state, hashlib.sha256()
        with open_stream() as stream:
            while block := stream.read(_BLOCK_BYTES):
                check_cancelled()
                hasher.update(block)
        if check_unchanged:
            check_unchanged()
        self._state = hasher.hexdigest()
        return self._state
