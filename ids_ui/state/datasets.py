"""Apply the user actions that add, change and remove the further datasets of a comparison."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ids_core.exceptions import InputError
from ids_core.io import Flows, Upload, is_project_file
from ids_core.persistence import ProjectDataset
from ids_core.utils import format_list, get_top_level_names, make_unique_name
from ids_core.workflow import TaskGraph, TaskInput, Workflow
from ids_ui.state.session import Session
from ids_ui.state.uploads import discard_unused_results, list_dataset_keys, load_uploaded_flows
from ids_ui.state.workspace import StoredDataset, Workspace

MAX_DATASET_NAME_LENGTH = 100


def _suggest_name(file_names: Sequence[str]) -> str:
    return format_list(get_top_level_names(file_names), 2)


def get_first_dataset_name(workspace: Workspace) -> str:
    """Return the name of the workspace's own flows in a comparison, which is the name that `compare` gives them."""
    return make_unique_name(_suggest_name(workspace.flows.file_names), [stored.name for stored in workspace.datasets])


def _list_names(workspace: Workspace) -> list[str]:
    return [get_first_dataset_name(workspace), *(stored.name for stored in workspace.datasets)]


def _append_dataset(workspace: Workspace, files: list[Upload]) -> None:
    name = make_unique_name(_suggest_name(sorted(file.name for file in files)), _list_names(workspace))
    workspace.datasets = [*workspace.datasets, StoredDataset(name, TaskInput.with_unique_key(files))]


def _get_dataset(workspace: Workspace, name: str) -> StoredDataset:
    for stored in workspace.datasets:
        if stored.name == name:
            return stored
    raise InputError(f"The dataset {name} has been removed or renamed in another tab.")


def add_dataset(session: Session, files: list[Upload]) -> None:
    """Store `files` as one dataset, or raise `InputError` if they do not fit."""
    if project_names := [file.name for file in files if is_project_file(file)]:
        raise InputError(f"{project_names[0]} is a project. Open it on the Data page, or upload its flow files here.")
    with session.edit_workspace() as workspace:
        _append_dataset(workspace, files)


def _replace_dataset(session: Session, name: str, list_groups: Callable[[StoredDataset], list[list[Upload]]]) -> None:
    """Remove the dataset `name` with its results, and add a dataset for each group of files from `list_groups`."""
    with session.edit_workspace() as workspace:
        stored = _get_dataset(workspace, name)
        workspace.datasets = [other for other in workspace.datasets if other is not stored]
        for files in list_groups(stored):
            _append_dataset(workspace, files)
    session.clear_messages()
    discard_unused_results(list_dataset_keys(session, [stored]))


def remove_dataset(session: Session, name: str) -> None:
    """Delete the dataset `name`."""
    session.apply_change("", lambda: _replace_dataset(session, name, lambda stored: []))


def split_dataset(session: Session, name: str) -> None:
    """Replace the dataset `name` by a dataset for each of its files."""
    session.apply_change("", lambda: _replace_dataset(session, name, lambda stored: [[file] for file in stored.files]))


def _update_dataset(session: Session, name: str, update: Callable[[StoredDataset], StoredDataset]) -> None:
    def store_update() -> None:
        with session.edit_workspace() as workspace:
            stored = _get_dataset(workspace, name)
            workspace.datasets = [update(other) if other is stored else other for other in workspace.datasets]
        session.validation_message = None

    if name in _list_names(session.workspace):
        store_update()
    else:  # The dataset's widgets are gone, so the toolbar shows the error.
        session.apply_change("", store_update)


def rename_dataset(session: Session, name: str, new_name: str) -> None:
    """Rename the dataset `name`, or raise `InputError` if `new_name` is empty, too long or in use."""
    new_name = " ".join(new_name.split())
    if not 0 < len(new_name) <= MAX_DATASET_NAME_LENGTH:
        raise InputError(f"A dataset's name must have 1 to {MAX_DATASET_NAME_LENGTH} characters, not {len(new_name)}.")
    if new_name != name and new_name in _list_names(session.workspace):
        raise InputError(f"A dataset named {new_name} already exists.")
    _update_dataset(session, name, lambda stored: replace(stored, name=new_name))
    if session.view_state.get("dataset") == name:
        session.view_state["dataset"] = new_name


def select_dataset_label(session: Session, name: str, columns: Sequence[str], label: str) -> None:
    """Take the classes of the dataset `name` from `label`, which is one of its `columns`."""

    def update(stored: StoredDataset) -> StoredDataset:
        settings = stored.settings.but(label=label, benign=None, rename=(), without_classes=())
        return replace(stored, settings=settings, columns=tuple(columns))

    _update_dataset(session, name, update)


def select_dataset_benign(session: Session, name: str, class_names: Sequence[str]) -> None:
    """Make `class_names` the benign classes of the dataset `name`. An empty list means that it has none."""
    benign = tuple(class_names) or ""
    _update_dataset(session, name, lambda stored: replace(stored, settings=stored.settings.but(benign=benign)))


def load_dataset_flows(workflow: Workflow, stored: StoredDataset) -> Flows:
    """Return the flows of `stored`, which `workflow` reads. Raise `MissingLabelError` if no label is found."""
    if isinstance(stored.source, Flows):
        return stored.source
    return load_uploaded_flows(workflow, stored.source, stored.settings.label)


def load_dataset_workflow(workflow: Workflow, stored: StoredDataset) -> Workflow:
    """Return the workflow of `stored` on the executor of `workflow`, or raise `InputError` if it is not usable."""
    graph = TaskGraph(load_dataset_flows(workflow, stored), stored.settings)
    workflow.run_task(graph.dataset)
    return replace(workflow, graph=graph)


def load_project_datasets(session: Session, workflow: Workflow) -> list[ProjectDataset]:
    """Return the readable datasets. The Compare page reports the others, which must not prevent saving."""
    datasets = []
    for stored in session.workspace.datasets:
        with suppress(InputError):
            datasets.append(ProjectDataset(stored.name, load_dataset_flows(workflow, stored), stored.settings))
    return datasets
