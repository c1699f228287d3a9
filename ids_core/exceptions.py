"""Define the exception classes of the core, and `Note`, its non-fatal message."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """A note is a non-fatal message, identified by `code`. `text` is plain text and may contain user-supplied names."""

    code: str
    text: str


class InputError(ValueError):
    """The files or settings are invalid. The message names the cause and is suitable for display."""


class IncompatibleSettingsError(InputError):
    """Settings refer to classes or columns that the dataset lacks. Applying `suggested_changes` removes them."""

    def __init__(self, text: str, **suggested_changes: object) -> None:
        super().__init__(text)
        self.suggested_changes = suggested_changes


class NotATableError(InputError):
    """A file contains no table of flows. Inside a directory or an archive, such a file is skipped."""


class EmptyTableError(NotATableError):
    """A file is empty, or has a header and no flows, as the log of a quiet hour does."""


class SizeLimitError(InputError):
    """The input is valid, but exceeds a limit that bounds memory."""


class ResourceError(InputError):
    """The operating system lacks disk space or descriptors, or a device failed. A retry may succeed."""


class MissingLabelError(InputError):
    """No label column was found. The user can select one of `columns` as the label."""

    def __init__(self, text: str, columns: Sequence[str]) -> None:
        super().__init__(text)
        self.columns = columns


class MissingFeaturesError(InputError):
    """New flows lack features that the detector requires, and another detector could be trained for them."""


class NothingToCompareError(InputError):
    """A preset does not apply to the current flows or settings."""


class TaskCancelledError(Exception):
    """The running task was cancelled because its result is no longer required."""
