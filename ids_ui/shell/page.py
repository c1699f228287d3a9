"""Run the steps that precede and follow the body of every page."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import streamlit as st

from ids_core.config import DatasetConfig
from ids_core.exceptions import IncompatibleSettingsError
from ids_ui.scheduler import Failed, Priority, Succeeded, get_scheduler
from ids_ui.shell.context import PageContext
from ids_ui.shell.navigation import PAGE_TITLES, ensure_navigation, get_page_path
from ids_ui.shell.toolbar import render_toolbar
from ids_ui.state import (
    MissingUploadError,
    Session,
    apply_learned_baseline,
    apply_load_result,
    connect_session,
    sync_local_filter,
)
from ids_ui.widgets import read_browser_state, release_uploaded_files, report_failed_downloads


@contextmanager
def render_page(name: str, title: str | None = None) -> Iterator[PageContext]:
    """Render the toolbar and `title`, and yield the context for the body. Without `title`, the body renders one."""
    ensure_navigation()
    st.set_page_config(f"{PAGE_TITLES[name]} · Flowgain")
    session = connect_session()
    context = PageContext(session)
    try:
        _sync_session(session, name)
        _reconcile_settings(context)
        session.write_query_params()
        with st.container(gap="xsmall"):  # A single container keeps the element indices of the charts below constant.
            render_toolbar(context)
            if title:
                st.title(title, anchor=False)
            retry_placeholder = st.empty()
    except MissingUploadError:  # Another tab discarded the upload during this run.
        st.rerun()
    if session.is_upload_missing and name != "data":
        context.finish_run()
        st.page_link(get_page_path("data"), label="Upload them again on the Data page", icon=":material/upload:")
        st.stop()
    with context.render_section():
        yield context
    if context.is_retryable:
        retry_placeholder.button(
            "Try again", on_click=get_scheduler().remove_client, args=[session.client_id], icon=":material/refresh:"
        )
    context.finish_run()


def _sync_session(session: Session, page_name: str) -> None:
    """Apply the navigation, browser events, widget changes and finished file transfers since the previous run."""
    has_page_changed = session.page_name not in ("", page_name)
    session.set_page(page_name)
    read_browser_state(session)
    session.apply_widget_changes()
    if has_page_changed and (file_names := session.pending_upload_names):
        text = f"The upload of {file_names} was cancelled, because the page changed before it had arrived."
        session.add_notification(text)
        release_uploaded_files()
    apply_load_result(session)
    report_failed_downloads(session)
    if not session.is_upload_missing:
        sync_local_filter(session)
        session.apply_change(
            "upload-baseline" if page_name == "score" else "", partial(apply_learned_baseline, session)
        )


def _reconcile_settings(context: PageContext) -> None:
    """Drop the settings that do not fit the data, and then any under which the dataset still cannot be built."""
    session = context.session
    while not session.is_upload_missing:
        graph, ranking = context.workflow.graph, None
        (status,) = context.submit_tasks([graph.dataset], Priority.VISIBLE)
        if session.settings.features and session.settings.without:  # A named feature may duplicate an excluded one.
            (ranking_status,) = context.submit_tasks([graph.ranking], Priority.VISIBLE)
            ranking = ranking_status.value if isinstance(ranking_status, Succeeded) else None
        if session.reconcile_settings(status.value if isinstance(status, Succeeded) else None, ranking):
            continue
        if not isinstance(status, Failed) or status.is_transient:
            return
        changes = status.suggested_changes or ({"label": None} if session.settings.label else DatasetConfig().to_dict())
        if not session.apply_suggested_changes(IncompatibleSettingsError(status.message, **changes)):
            return
