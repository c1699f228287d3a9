"""Collect what reproduces a report: a command, the checksums of its input files and the library versions."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ids_core.experiments import ComparisonConfig
from ids_core.io import FileChecksum, Flows, InputFile, list_checksums
from ids_core.persistence import get_library_versions
from ids_core.workflow import ExperimentInput, ReportData
from ids_ui.report.commands import Command, build_compare_command, build_report_command, get_input_flows

_RUN_IN_DIRECTORY = "To get these figures again, run this command in the directory from which the files were named:"
_RUN_BESIDE_FILES = "To get these figures again, run this command beside the files:"
_RUN_BESIDE_PROJECT = (
    "Options alone cannot describe this work. To get these figures again, save the project, and run this command "
    "beside it:"
)
_NO_COMMAND = "These figures depend on Python objects, so no command gives them again. Run the same program instead."


@dataclass(frozen=True)
class ReproductionInfo:
    """Running `command` on `files` with the library `versions` gives a report's figures again."""

    command: str
    """The command is quoted for a POSIX shell. It is empty if there is none."""
    files: list[tuple[str, str | None]]
    """Each file has a path and a SHA-256, which is None if the file changed after it was read."""
    instruction: str = _RUN_IN_DIRECTORY
    versions: dict[str, str] = field(default_factory=get_library_versions)

    @classmethod
    def from_command_line(cls, arguments: Sequence[str], inputs: Iterable[Flows | InputFile | None]) -> Self:
        """Create the info of the command `flowgain` with `arguments`. `inputs` are loaded flows or their files."""
        checksums: list[FileChecksum] = []
        for source in filter(None, inputs):
            checksums += source.checksums if isinstance(source, Flows) else list_checksums([source])
        files = dict.fromkeys((checksum.path, checksum.compute_sha256()) for checksum in checksums)
        return cls(shlex.join(["flowgain", *arguments]), list(files))

    @classmethod
    def from_report_data(cls, report: ReportData) -> Self:
        """Create the info of a study's report that no command wrote, with a command that is built from its settings."""
        inputs = [report.flows or report.dataset.input_flows, report.local_flows, report.test_flows]
        return cls._from_equivalent_command(build_report_command(report), inputs)

    @classmethod
    def from_experiment_inputs(cls, inputs: Sequence[ExperimentInput], config: ComparisonConfig) -> Self:
        """Create the info of an experiment that no command ran, from the arguments of `run_experiment`."""
        all_flows = [
            flows for source in inputs for flows in (get_input_flows(source), source.workflow.graph.local_flows)
        ]
        return cls._from_equivalent_command(build_compare_command(inputs, config), all_flows)

    @classmethod
    def _from_equivalent_command(cls, command: Command | None, inputs: Iterable[Flows | None]) -> Self:
        if command is None:
            return replace(cls.from_command_line([], inputs), command="", instruction=_NO_COMMAND)
        instruction = _RUN_BESIDE_PROJECT if command.needs_project else _RUN_BESIDE_FILES
        return replace(cls.from_command_line(command.arguments, inputs), instruction=instruction)
