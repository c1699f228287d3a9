"""Define the values in the user data store: the workspaces that a browser's tabs share, and each tab's own data."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ids_core.config import LocalTrafficFilter
from ids_core.detection import StoredDetector
from ids_core.exceptions import InputError, Note
from ids_core.experiments import Scenarios
from ids_core.io import Flows, InputFile, Upload
from ids_core.settings import DEFAULT_SETTINGS, Settings
from ids_core.workflow import Task, TaskGraph, TaskInput
from ids_ui.inputs import LoadedInput

UploadPurpose = Literal["score", "test"]


class MissingUploadError(InputError):
    """The upload that a tab refers to is not on the server."""


@dataclass(frozen=True, eq=False)
class StoredUploads:
    """The tab `tab_id` uploaded these files. They are retained so that they are read again for another detector."""

    purpose: UploadPurpose
    tab_id: str
    files: TaskInput[list[Upload]]


@dataclass(frozen=True, eq=False)
class StoredDataset:
    """A further dataset of the comparison has uploaded files, which `settings` read, or the flows of a project."""

    name: str
    source: TaskInput[list[Upload]] | Flows
    settings: Settings = DEFAULT_SETTINGS
    columns: tuple[str, ...] = ()
    """The label was selected among these columns. They are offered again if the files cannot be read with it."""

    @property
    def files(self) -> list[Upload]:
        """Return the uploaded files, of which a project's dataset has none."""
        return [] if isinstance(self.source, Flows) else self.source.value

    @property
    def input_key(self) -> str:
        """Return the key of the task input that this dataset supplies."""
        return self.source.digest if isinstance(self.source, Flows) else self.source.key


@dataclass(frozen=True)
class StoredBaseline:
    """A baseline is stored as the `content` of its file, whose size the store measures. `name` says its origin."""

    name: str
    content: bytes


@dataclass(eq=False)
class Workspace:
    """A workspace holds the training flows of one input, with the scenarios and further uploads that belong to them.

    Change it only inside `Session.edit_workspace`, and assign new containers instead of mutating the shared ones.
    """

    flows: Flows
    source_files: list[InputFile]
    """The input files are retained only if `flows` is a sample, since another label requires another sample."""
    scenarios: Scenarios
    notes: tuple[Note, ...]
    """The notes concern the project file that was opened."""
    local_flows: Flows | None
    """The user's benign local traffic is added to the training data."""
    local_filter: dict[str, Any]
    """`local_flows` was accepted with these `LocalTrafficFilter` settings, which the other tabs adopt."""
    test_flows: Flows | None = None
    """The project supplied these flows to test on. An upload for the purpose "test" takes precedence."""
    datasets: list[StoredDataset] = field(default_factory=list)
    stored_detector: StoredDetector | None = None
    """The project supplied this fitted detector, which is used whenever the settings select it."""
    scenario_order: tuple[object, ...] = ()
    """The order lists scenario names, and a placeholder at the index of each removed scenario."""
    uploads: list[StoredUploads] = field(default_factory=list)
    baseline: StoredBaseline | None = None
    simulated_baseline: StoredBaseline | None = None
    """This baseline takes precedence for the uploads with `simulated_log_key`, and applies to no others."""
    simulated_log_key: str = ""
    allowlist_file: bytes = b""
    has_user_data: bool = False

    @classmethod
    def from_input(cls, loaded: LoadedInput) -> "Workspace":
        """Create a workspace with the flows, scenarios, local traffic, test flows and datasets of `loaded`."""
        local_filter = loaded.settings.get_stage_config(LocalTrafficFilter).to_dict()
        return cls(
            loaded.flows,
            loaded.source_files,
            loaded.scenarios,
            loaded.notes,
            loaded.local_flows,
            local_filter,
            loaded.test_flows,
            [StoredDataset(dataset.name, dataset.flows, dataset.settings) for dataset in loaded.datasets],
            loaded.stored_detector,
        )

    def create_graph(self, settings: Settings) -> TaskGraph:
        """Return the task graph of this workspace's flows under `settings`."""
        return TaskGraph(self.flows, settings, self.local_flows, stored_detector=self.stored_detector)

    @property
    def local_digest(self) -> str:
        """Return the digest of `local_flows`, or an empty string if there are none."""
        return self.local_flows.digest if self.local_flows else ""

    @property
    def input_keys(self) -> set[str]:
        """Return the keys of the task inputs that this workspace supplies."""
        digests = (flows.digest for flows in (self.flows, self.local_flows, self.test_flows) if flows)
        dataset_keys = (stored.input_key for stored in self.datasets)
        detector_keys = [self.stored_detector.key] if self.stored_detector else []
        return {*digests, *dataset_keys, *detector_keys, *(uploads.files.key for uploads in self.uploads)}


@dataclass(frozen=True, eq=False)
class UnlabeledInput:
    """These files cannot be loaded until the user selects one of `columns` as the label."""

    files: list[InputFile]
    message: str
    columns: Sequence[str]


@dataclass(frozen=True, eq=False)
class PendingLoad:
    """The `task` is loading `files` as training flows."""

    files: list[InputFile]
    task: Task[LoadedInput | UnlabeledInput]


@dataclass(frozen=True, eq=False)
class Preview:
    """These captures, and the `LocalTrafficFilter` settings for them, take effect only when the user accepts them."""

    uploads: TaskInput[list[Upload]]
    local_filter: dict[str, Any]


@dataclass(eq=False)
class TabData:
    """The record holds the actions that one tab has begun. Change it only inside `Session.edit_tab`."""

    tab_id: str = field(default_factory=secrets.token_hex)
    """The ID survives a reload, unlike the session's `client_id`."""
    is_connected: bool = True
    upload_ids: tuple[str, ...] = ()
    """The tab has shown these workspaces. The last one is current."""
    pending_load: PendingLoad | None = None
    unlabeled_input: UnlabeledInput | None = None
    preview: Preview | None = None
    baseline_logs: list[Upload] = field(default_factory=list)
    baseline_task: Task[StoredBaseline] | None = None
    """The task is learning a baseline from `baseline_logs`."""
    replaced_local_flows: list[Flows] = field(default_factory=list)
    """These flows are retained for as long as the tab offers an Undo."""

    @property
    def has_user_data(self) -> bool:
        """Return whether the tab holds files that are in no workspace yet."""
        return bool(self.pending_load or self.unlabeled_input or self.preview or self.baseline_task)
