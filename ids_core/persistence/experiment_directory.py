"""Write an experiment's output directory, and keep its finished runs there so that it can resume."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ids_core.exceptions import InputError
from ids_core.experiments import Experiment, RunRecord, format_latex_summary
from ids_core.io import OutputPath, check_writable, open_atomic, to_csv
from ids_core.persistence.software_versions import get_software_versions
from ids_core.utils import compute_digest

if TYPE_CHECKING:
    from pydantic import TypeAdapter

REPORT_FILE_NAME = "report.html"
OUTPUT_FILE_NAMES = ("runs.csv", "summary.csv", "classes.csv", "summary.tex", REPORT_FILE_NAME)
_RECORD_DIRECTORY_NAME = "finished-runs"


class ExperimentDirectory:
    """The directory holds the tables of the latest experiment, and a record of every run that has finished in it.

    A record's file name is a digest of the run's inputs and of the software, so no other experiment can read it.
    """

    def __init__(self, path: OutputPath) -> None:
        self.path = Path(path)
        self._has_run_rows = False
        try:
            (self.path / _RECORD_DIRECTORY_NAME).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{path} cannot be used as the output directory: {error.strerror}.") from None
        for name in OUTPUT_FILE_NAMES:
            check_writable(self.path / name)

    def read_record(self, run_key: str) -> RunRecord | None:
        """Return the stored record of a run, or None if there is none or it is corrupt."""
        try:
            return _get_record_adapter().validate_json(self._get_record_path(run_key).read_bytes())[0]
        except (OSError, ValueError):
            return None

    def write_record(self, run_key: str, record: RunRecord) -> None:
        """Store the record of a run."""
        _write_file(self._get_record_path(run_key), _get_record_adapter().dump_json((record,)))

    def append_run_row(self, row: Mapping[str, object]) -> None:
        """Append `row` to runs.csv. The first row replaces all tables of an earlier experiment."""
        header, line = to_csv(pd.DataFrame([row])).split(b"\n", 1)
        if self._has_run_rows:
            with (self.path / "runs.csv").open("ab") as stream:
                stream.write(line)
            return
        for name in OUTPUT_FILE_NAMES[1:]:
            (self.path / name).unlink(missing_ok=True)
        _write_file(self.path / "runs.csv", header + b"\n" + line)
        self._has_run_rows = True

    def write_tables(self, experiment: Experiment) -> None:
        """Write the tables of the finished `experiment`, with the runs in order."""
        _write_file(self.path / "runs.csv", to_csv(experiment.runs_table()))
        _write_file(self.path / "summary.csv", to_csv(experiment.summary_table()))
        _write_file(self.path / "classes.csv", to_csv(experiment.class_table()))
        _write_file(self.path / "summary.tex", format_latex_summary(experiment).encode())

    def _get_record_path(self, run_key: str) -> Path:
        return self.path / _RECORD_DIRECTORY_NAME / f"{compute_digest(run_key, get_software_versions())}.json"


def _write_file(path: Path, content: bytes) -> None:
    with open_atomic(path) as stream:
        stream.write(content)


@cache
def _get_record_adapter() -> "TypeAdapter[tuple[RunRecord]]":
    """Return the JSON codec of a record. pydantic takes a config for a dataclass only inside another type."""
    from pydantic import ConfigDict, TypeAdapter

    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")
    return TypeAdapter(tuple[RunRecord], config=config)
