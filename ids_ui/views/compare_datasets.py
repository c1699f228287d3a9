"""Render the panel of the Compare page in which the user adds, corrects and removes further datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import streamlit as st

from ids_core.datasets import Dataset, format_benign_question
from ids_core.exceptions import InputError, MissingLabelError
from ids_core.io import FILE_NAME_LABEL
from ids_core.utils import compute_digest, format_list, pluralize
from ids_core.workflow import TaskGraph
from ids_ui.scheduler import Priority
from ids_ui.shell import PageContext, ResultPendingError
from ids_ui.state import (
    Session,
    StoredDataset,
    add_dataset,
    get_first_dataset_name,
    load_dataset_flows,
    remove_dataset,
    rename_dataset,
    select_dataset_benign,
    select_dataset_label,
    split_dataset,
)
from ids_ui.widgets import bind_widget, escape_markdown, render_uploader, render_warnings

_UPLOAD_HELP = (
    "Every scenario is trained and tested on each dataset separately, so their columns and classes may differ. "
    "Files that you upload together form one dataset."
)


@dataclass
class _DatasetStatus:
    """A stored dataset is being read, is usable as `dataset`, or has an `error`."""

    columns: Sequence[str]
    """Any of these columns can be selected as the label."""
    dataset: Dataset | None = None
    error: str = ""
    pending: ResultPendingError | None = None


def _get_status(context: PageContext, stored: StoredDataset) -> _DatasetStatus:
    workflow, status = context.get_workflow(Priority.VISIBLE), _DatasetStatus(stored.columns)
    try:
        flows = load_dataset_flows(workflow, stored)
        file_columns = [FILE_NAME_LABEL] if len(flows.file_names) > 1 else []
        status.columns = list(dict.fromkeys([*flows.rows.column_names, *flows.label_columns, *file_columns]))
        status.dataset = workflow.run_task(TaskGraph(flows, stored.settings).dataset)
    except ResultPendingError as pending:
        status.pending = ResultPendingError(pending.task)
    except InputError as error:
        status.error = f"{stored.name} is left out of the comparison. {error}"
        if isinstance(error, MissingLabelError):
            status.columns = error.columns
    return status


def _get_benign_question(stored: StoredDataset, dataset: Dataset | None) -> str:
    is_open = dataset and not dataset.benign_classes and stored.settings.benign is None
    return f"{stored.name}: {format_benign_question(dataset.classes)}" if dataset and is_open else ""


def _describe_dataset(dataset: Dataset) -> str:
    counts = pluralize(dataset.total_row_count, "row"), pluralize(len(dataset.features), "feature")
    classes = f"{pluralize(len(dataset.classes), 'class')} ({format_list(dataset.classes, 6)})"
    return f"It has {', '.join(counts)} and {classes}, from the column {dataset.label_column}."


def render_dataset_panel(context: PageContext) -> None:
    """Render the expander with the datasets and their uploader. While it is closed, render their problems below it."""
    session = context.session
    statuses = {stored: _get_status(context, stored) for stored in session.workspace.datasets}
    expander = st.expander("Datasets", key="datasets", icon=":material/database:", on_change="rerun")
    if not expander.open:
        messages = [status.error or _get_benign_question(stored, status.dataset) for stored, status in statuses.items()]
        render_warnings(f"{message} Open Datasets above to change that." for message in messages if message)
        return
    with expander:
        name = escape_markdown(get_first_dataset_name(session.workspace))
        advice = " Upload your own first dataset there, since this one is simulated."
        st.markdown(
            f"The first dataset is **{name}**, from the Data page.{advice * session.workspace.flows.is_simulated}"
        )
        with st.container():
            for stored, status in statuses.items():
                with st.container(border=True, gap="xsmall", key=f"dataset-{compute_digest(stored.name)}"):
                    _render_dataset_card(context, stored, status)
        render_uploader("dataset", "Add a dataset of labelled flows", partial(add_dataset, session), _UPLOAD_HELP)


def _render_dataset_card(context: PageContext, stored: StoredDataset, status: _DatasetStatus) -> None:
    session, key = context.session, compute_digest(stored.name)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        on_rename = partial(rename_dataset, session, stored.name)
        st.text_input("Name", **bind_widget(f"dataset-name-{key}", stored.name, on_rename))
        _render_class_controls(session, stored, status)
        on_remove = partial(remove_dataset, session, stored.name)
        st.button("Remove", f"remove-dataset-{key}", on_click=on_remove, type="tertiary", icon=":material/delete:")
    if status.pending:
        context.render_progress(status.pending)
    elif status.dataset:
        st.caption(escape_markdown(_describe_dataset(status.dataset)))
    render_warnings(filter(None, [status.error, _get_benign_question(stored, status.dataset)]))
    if len(stored.files) > 1:
        on_split = partial(split_dataset, session, stored.name)
        label = f"Make each of these {len(stored.files)} files a dataset"
        st.button(label, f"split-dataset-{key}", on_click=on_split, type="tertiary", icon=":material/call_split:")


def _render_class_controls(session: Session, stored: StoredDataset, status: _DatasetStatus) -> None:
    key, columns, dataset = compute_digest(stored.name), list(status.columns), status.dataset
    if columns:
        label = dataset.label_column if dataset else stored.settings.label
        on_select = partial(select_dataset_label, session, stored.name, columns)
        st.selectbox("Label column", **bind_widget(f"dataset-label-{key}", label, on_select, columns))
    if dataset:
        on_change = partial(select_dataset_benign, session, stored.name)
        binding = bind_widget(f"dataset-benign-{key}", list(dataset.benign_classes), on_change, list(dataset.classes))
        st.multiselect("Benign classes", placeholder="None", **binding)
