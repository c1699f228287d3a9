"""Apply the user actions that load, replace and discard uploads. Each belongs to the tab that began it."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from ids_core.exceptions import InputError, MissingLabelError
from ids_core.io import Flows, InputFile, Upload, load_flow_files
from ids_core.settings import DEFAULT_SETTINGS
from ids_core.utils import ProgressCallback, format_list
from ids_core.workflow import PROGRESS, Task, TaskInput, Workflow, carry_over_settings
from ids_ui.inputs import LoadedInput, get_initial_input, load_input
from ids_ui.scheduler import Failed, Pending, Succeeded, get_scheduler
from ids_ui.state.session import Session, ValidationMessage
from ids_ui.state.workspace import PendingLoad, StoredDataset, StoredUploads, UnlabeledInput, UploadPurpose, Workspace

_SLOW_LOAD_BYTES = 32 << 20  # Loading is a slow task from this total size on. A path always counts as slow.


def is_slow_to_read(files: Sequence[InputFile]) -> bool:
    """Return whether a task that reads `files` would hold up the worker that is reserved for fast tasks."""
    return (
        sum(len(file.content) if isinstance(file, Upload) else _SLOW_LOAD_BYTES for file in files) >= _SLOW_LOAD_BYTES
    )


def start_loading(session: Session, files: Sequence[InputFile], label: str | None = None) -> None:
    """Create the task that loads `files`. The current flows and label prompt stay until that task has succeeded."""
    arguments = TaskInput.with_unique_key(list(files)), label, PROGRESS
    task = Task("Opening the files", _load_files, *arguments, is_slow=is_slow_to_read(files), holds_flows=True)
    with session.edit_tab() as tab:
        tab.pending_load = PendingLoad(list(files), task)


def _load_files(files: list[InputFile], label: str | None, progress: ProgressCallback) -> LoadedInput | UnlabeledInput:
    try:
        return load_input(files, label, progress).validate_flows()
    except MissingLabelError as error:
        return UnlabeledInput(files, str(error), error.columns)


def select_label(session: Session, label: str) -> None:
    """Load the files of the label prompt with `label` as their label column."""
    if unlabeled := session.tab.unlabeled_input:
        start_loading(session, unlabeled.files, label)
        session.validation_message = None


def discard_unlabeled_input(session: Session) -> None:
    """Close the label prompt, and delete its files."""
    with session.edit_tab() as tab:
        tab.unlabeled_input = None


def apply_load_result(session: Session) -> None:
    """Open the flows, the label prompt or the error that the tab's load task has produced, if it has finished."""
    load, scheduler = session.tab.pending_load, get_scheduler()
    if not load or isinstance(status := scheduler.get_status(session.client_id, load.task), Pending):
        return
    scheduler.discard_entry(load.task.key)
    with session.edit_tab() as tab:
        tab.pending_load = None
    is_label_selection = tab.unlabeled_input is not None and tab.unlabeled_input.files == load.files
    try:
        if isinstance(status, Failed):
            raise status.to_exception()
        if isinstance(status.value, LoadedInput):
            replace_workspace(session, status.value)
        if is_label_selection or isinstance(status.value, UnlabeledInput):
            with session.edit_tab() as tab:
                tab.unlabeled_input = status.value if isinstance(status.value, UnlabeledInput) else None
    except InputError as error:
        widget_name = "label-prompt" if is_label_selection else "upload-flows"
        session.validation_message = ValidationMessage(widget_name if session.page_name == "data" else "", str(error))


def replace_workspace(session: Session, loaded_input: LoadedInput) -> None:
    """Switch the tab to a new workspace for `loaded_input`. The previous one stays stored, so this can be undone."""
    previous = session.find_workspace(session.upload_id)
    workspace, upload_id = Workspace.from_input(loaded_input), secrets.token_hex(4)
    if previous and workspace.source_files and workspace.source_files == previous.source_files:  # Another label.
        workspace = replace(previous, flows=workspace.flows)
    elif previous and not loaded_input.is_project:  # Unlike scenarios, further datasets do not depend on the flows.
        workspace.datasets = previous.datasets
    if previous:  # These describe the user's network, whatever the detector is trained on.
        workspace.baseline, workspace.allowlist_file = previous.baseline, previous.allowlist_file
    session.store_workspace(upload_id, workspace)
    restore_snapshot, view_state = session.create_undo_callback(), dict(session.view_state)

    def restore_workspace() -> None:
        restore_snapshot()
        session.view_state = view_state

    previous_settings = session.settings
    session.switch_upload(upload_id, format_list(loaded_input.flows.file_names, 3))
    if loaded_input.is_project:
        session.settings = loaded_input.settings
    else:
        _carry_over_settings(session, previous.flows if previous else None, loaded_input)
    session.view_state = session.view_state | loaded_input.view_state
    if previous and (previous.has_user_data or previous_settings not in (session.settings, DEFAULT_SETTINGS)):
        session.add_notification(f"{session.upload_names} took the place of what was open before.", restore_workspace)


def _carry_over_settings(session: Session, previous_flows: Flows | None, loaded_input: LoadedInput) -> None:
    flows, label = loaded_input.flows, loaded_input.settings.label
    session.settings, notes = carry_over_settings(session.settings, previous_flows, flows, label)
    for note in notes:
        session.add_notification(note.text)


def open_initial_input(session: Session, previous_flows: Flows | None = None) -> None:
    """Switch the tab to the input given at launch. Its settings were about `previous_flows`, if those are known."""
    session.switch_upload("", "")
    _carry_over_settings(session, previous_flows, get_initial_input())
    if (workspace := session.workspace).local_flows:
        session.settings = session.settings.but(**workspace.local_filter)


def discard_upload(session: Session) -> None:
    """Delete the current upload, and the tab's earlier uploads that no other open tab has shown, with their results."""
    scheduler, current = get_scheduler(), session.find_workspace(session.upload_id)
    with session.edit_tab() as tab:
        shared_ids = {upload_id for other in session.find_other_tabs() for upload_id in other.upload_ids}
        upload_ids = ({*tab.upload_ids} - shared_ids | {session.upload_id}) - {""}
        workspaces = list(filter(None, map(session.find_workspace, upload_ids)))
        input_keys = {tab.preview.uploads.key} if tab.preview else set()
        input_keys.update(*(workspace.input_keys for workspace in workspaces))
        input_keys.update(*(list_dataset_keys(session, workspace.datasets) for workspace in workspaces))
        input_keys.update(flows.digest for flows in tab.replaced_local_flows)
        for upload_id in upload_ids:
            scheduler.user_data.remove_value(session.get_workspace_key(upload_id))
        if tab.pending_load and any(tab.pending_load.files == workspace.source_files for workspace in workspaces):
            tab.pending_load = None
        tab.upload_ids, tab.preview, tab.replaced_local_flows = (), None, []
    discard_unused_results(input_keys)
    open_initial_input(session, current.flows if current else None)


def list_dataset_keys(session: Session, datasets: Sequence[StoredDataset]) -> set[str]:
    """Return the keys of the task inputs of `datasets`, including those of the cached flows that their files gave."""
    keys = {stored.input_key for stored in datasets}
    for stored in datasets:
        if isinstance(stored.source, TaskInput):
            status = get_scheduler().get_status(session.client_id, _plan_reading(stored.source, stored.settings.label))
            if isinstance(status, Succeeded) and isinstance(status.value, Flows):
                keys.add(status.value.digest)
    return keys


def discard_unused_results(input_keys: set[str]) -> None:
    """Remove the cached results of those `input_keys` that no workspace supplies any longer."""
    scheduler = get_scheduler()
    remaining = (value for value in scheduler.user_data.find_values().values() if isinstance(value, Workspace))
    scheduler.discard_results(input_keys.difference(*(workspace.input_keys for workspace in remaining)))


def store_uploads(session: Session, purpose: UploadPurpose, files: list[Upload]) -> None:
    """Store `files` in place of those for `purpose`, except the ones that another open tab has uploaded."""
    with session.edit_workspace() as workspace:
        other_ids = {tab.tab_id for tab in session.find_other_tabs()}
        retained = [stored for stored in workspace.uploads if stored.purpose != purpose or stored.tab_id in other_ids]
        workspace.uploads = [*retained, StoredUploads(purpose, session.tab.tab_id, TaskInput.with_unique_key(files))]


def get_uploads(session: Session, purpose: UploadPurpose) -> TaskInput[list[Upload]] | None:
    """Return the files that this tab uploaded for `purpose`, or else the workspace's latest, or None."""
    files_by_tab = {stored.tab_id: stored.files for stored in session.workspace.uploads if stored.purpose == purpose}
    return files_by_tab.get(session.tab.tab_id) or next(reversed(files_by_tab.values()), None)


def load_test_flows(session: Session, workflow: Workflow) -> Flows | None:
    """Return the flows to test on: the upload, which `workflow` reads, or else those of the opened project."""
    if (uploads := get_uploads(session, "test")) is None:
        return session.workspace.test_flows
    return load_uploaded_flows(workflow, uploads, workflow.settings.label)


def load_uploaded_flows(workflow: Workflow, uploads: TaskInput[list[Upload]], label: str | None) -> Flows:
    """Read the stored `uploads` on the executor of `workflow`. Raise `MissingLabelError` if no label is found."""
    result = workflow.run_task(_plan_reading(uploads, label))
    if isinstance(result, UnlabeledInput):
        raise MissingLabelError(result.message, result.columns)
    return result


def _plan_reading(uploads: TaskInput[list[Upload]], label: str | None) -> Task[Flows | UnlabeledInput]:
    return Task("Reading", _read_files, uploads, label, PROGRESS, is_slow=True, holds_flows=True)


def _read_files(files: list[Upload], label: str | None, progress: ProgressCallback) -> Flows | UnlabeledInput:
    try:
        return load_flow_files(files, label, progress)
    except MissingLabelError as error:  # The scheduler would keep only the message of an error.
        return UnlabeledInput([], str(error), error.columns)
