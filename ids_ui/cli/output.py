"""Check output paths, and print results to stdout, and progress, warnings and errors to stderr."""

import json
import math
import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from ids_core.exceptions import InputError, Note
from ids_core.io import check_writable

SIMULATED_DATA_NOTE = Note(
    "simulated", "Simulated data was used for training and testing, so these results may not hold on a network."
)


def validate_output_path(path: str, input_paths: Iterable[str] = ()) -> None:
    """Raise `InputError` if `path` is not writable, or if writing to it would overwrite an input."""
    output_path = Path(path)
    check_writable(output_path)
    if not output_path.is_file():
        return
    for input_path in filter(Path.exists, map(Path, input_paths)):
        if output_path.samefile(input_path) or input_path.resolve() in output_path.resolve().parents:
            raise InputError(f"{path} is among the inputs, and would be overwritten. Choose another name.")


def print_line(text: str = "", stream: TextIO | None = None) -> None:
    """Print `text` without control characters, escaping what the stream cannot encode. It may hold users' names."""
    stream = stream or sys.stdout
    text, encoding = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def print_error(message: str) -> None:
    """Print `message` to stderr after the program name."""
    print_line(f"flowgain: {message}", sys.stderr)


def print_warning(message: str) -> None:
    """Print `message` to stderr."""
    print_line(message, sys.stderr)


def print_table(title: str, table: pd.DataFrame, percent_columns: Sequence[str] = ()) -> None:
    """Print `table` unless it is empty, with the fractions in `percent_columns` as percentages."""
    from ids_ui.presentation import format_table  # This imports the training code, which `detect` does not need.

    if len(table):
        print_line(f"\n{title}\n{format_table(table, percent_columns).to_string(index=False, na_rep='')}")


def print_notes(
    notes: Iterable[Note], is_simulated: bool, stream: TextIO | None = None, simulated_note: Note = SIMULATED_DATA_NOTE
) -> list[Note]:
    """Print `notes`, preceded by a note on simulated data if that applies, and return all that were printed."""
    all_notes = [simulated_note, *notes] if is_simulated else list(notes)
    for note in all_notes:
        print_line(note.text, stream)
    return all_notes


def print_json(
    payload: Mapping[str, object], notes: Iterable[Note], is_simulated: bool, simulated_note: Note = SIMULATED_DATA_NOTE
) -> None:
    """Print `payload` and `notes` as one JSON object. The notes also go to stderr as text."""
    note_records = list(map(asdict, print_notes(notes, is_simulated, sys.stderr, simulated_note)))
    print_line(json.dumps(_to_json_value({**payload, "simulated": is_simulated, "notes": note_records}), indent=1))


def _to_json_value(value: object) -> object:
    """Convert DataFrames to records, NumPy scalars to Python scalars, and non-finite floats to None."""
    if isinstance(value, pd.DataFrame):
        value = value.rename(columns=lambda name: re.sub("[ -]", "_", name)).to_dict("records")
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


class ProgressPrinter:
    """The progress callback prints at most one line a second, so that fast commands print none."""

    def __init__(self) -> None:
        self._last_print_time = time.monotonic()

    def __call__(self, fraction: float, description: str) -> None:
        """Print the completed `fraction` and the `description`, unless a line was printed within the last second."""
        if time.monotonic() - self._last_print_time > 1:
            self._last_print_time = time.monotonic()
            print_line(f"{fraction:4.0%} {description}", sys.stderr)
