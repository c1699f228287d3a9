"""A session holds one browser tab's settings and view state, which its URL mirrors, and its workspace's key."""

import copy
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from ids_core.datasets import Dataset
from ids_core.exceptions import IncompatibleSettingsError, InputError
from ids_core.feature_selection import Ranking
from ids_core.settings import DEFAULT_SETTINGS, Settings
from ids_core.workflow import Workflow, reconcile_settings
from ids_ui.inputs import get_initial_input
from ids_ui.scheduler import USER_DATA_TTL_SECONDS, RemovalReason, TaskRequest, get_scheduler
from ids_ui.state.tabs import TabStore
from ids_ui.state.url import (
    build_query_params,
    extract_upload_id,
    extract_view_state,
    parse_settings,
    read_upload_names,
)
from ids_ui.state.workspace import MissingUploadError, TabData, Workspace

_EXPIRY_TEXT = f"removed after {USER_DATA_TTL_SECONDS / 60:.0f} minutes without an open tab"
_REMOVAL_TEXTS = {
    RemovalReason.DISCARDED: "They were discarded in this browser.",
    RemovalReason.EXPIRED: f"They were {_EXPIRY_TEXT}.",
    None: "Only the browser that uploaded them can see them, and only until the server restarts.",
}


class ValidationMessage(NamedTuple):
    """The reason for rejecting an input appears beside its widget, or in the toolbar if `widget_name` is empty."""

    widget_name: str
    text: str


class Notification(NamedTuple):
    """A notification appears in the toolbar until the next change or page, with an Undo button if `on_undo` is set."""

    text: str
    on_undo: Callable[[], None] | None = None
    is_persistent: bool = False
    """A persistent notification outlasts changes of the settings, but not a change of the page or the upload."""


class RunTimer(NamedTuple):
    """The page began to wait for the experiment `key` at `start_time`, when `start_count` runs had finished."""

    key: str
    start_time: float
    start_count: int

    def estimate_seconds_left(self, finished_count: int, run_count: int) -> float | None:
        """Return the seconds that the other runs take at the rate so far, or None if no new run has finished."""
        if finished_count <= self.start_count:
            return None
        return (time.monotonic() - self.start_time) * (run_count - finished_count) / (finished_count - self.start_count)


@dataclass(eq=False)
class Session:
    """A session holds one tab's state, but no large objects: Streamlit may retain it long after the tab has closed."""

    browser_secret: str
    """This cookie value is part of every workspace key, so that a URL alone never gives access to an upload."""
    settings: Settings
    upload_id: str = ""
    """The ID identifies the upload in use, and is an empty string for the input given at launch."""
    upload_names: str = ""
    page_name: str = ""
    query_params: dict[str, str] | None = None
    """These query parameters belong to the browser's current history entry."""
    pending_upload_names: str = ""
    """The browser is still sending the files with these names."""
    upload_count: int = 0
    """This counter is part of each uploader's widget key, which makes the uploader start empty after an upload."""
    upload_started_at: float = 0
    """The browser announced its last upload with this timestamp, in milliseconds."""
    validation_message: ValidationMessage | None = None
    notifications: list[Notification] = field(default_factory=list)
    view_state: dict[str, str] = field(default_factory=dict)
    """The view state holds the widget selections that are not settings, serialized as query parameters."""
    is_narrow_viewport: bool = False
    """The flag is True if the window is too narrow for two charts side by side."""
    widget_key_suffixes: dict[str, str] = field(default_factory=dict)
    """Each entry maps the name of a widget that was reset to its key suffix."""
    widget_bindings: dict[str, tuple[str, Any, Callable[[Any], None]]] = field(default_factory=dict)
    """Each entry maps a widget's name to its key, last value and change callback."""
    chart_revisions: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Each entry maps a chart's key to its figure hash and revision number."""
    task_requests: dict[str, TaskRequest] = field(default_factory=dict)
    """The requests of the latest page run are stored by task key while any of them is pending."""
    downloads: list[Future[str]] = field(default_factory=list)
    """Other threads append a future for each file that they build. Its result is an error text or an empty string."""
    client_id: str = field(default_factory=secrets.token_hex)
    previous_tab_id: str = ""
    """The browser reported that the tab had this `TabData.tab_id` before a reload."""
    local_digest: str | None = None
    """The filter settings belong to the local flows with this digest. It is None until the workspace is first seen."""
    local_filters: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each entry maps the digest of local flows that another tab replaced to this tab's filter settings for them."""
    is_rendering_preview: bool = False
    run_timer: RunTimer | None = None

    # Workspace

    def get_workspace_key(self, upload_id: str) -> str:
        """Return the store key of this browser's workspace for `upload_id`."""
        return f"workspace {self.browser_secret} {upload_id}"

    def find_workspace(self, upload_id: str) -> Workspace | None:
        """Return the workspace for `upload_id`, or None. That of the launch input is created on first access."""
        store, key = get_scheduler().user_data, self.get_workspace_key(upload_id)
        with store.lock:
            if isinstance(workspace := store.get_value(key), Workspace):
                return workspace
            if upload_id:
                return None
            if store.get_removal_reason(key):
                self.add_notification(f"The pins and files that you had added to this data were {_EXPIRY_TEXT}.")
            store.put_value(key, workspace := Workspace.from_input(get_initial_input()), get_initial_input())
            return workspace

    def _require_workspace(self, upload_id: str, upload_names: str) -> Workspace:
        if workspace := self.find_workspace(upload_id):
            return workspace
        raise MissingUploadError(self.describe_missing_upload(upload_id, upload_names))

    def describe_missing_upload(self, upload_id: str, upload_names: str) -> str:
        """Return the sentences that say why the upload is not on the server, and which files it had."""
        reason = get_scheduler().user_data.get_removal_reason(self.get_workspace_key(upload_id))
        required_files = f" It needs {upload_names}." if upload_names else ""
        return f"This view was made from uploaded files. {_REMOVAL_TEXTS[reason]}{required_files}"

    @property
    def is_upload_missing(self) -> bool:
        """Return whether `upload_id` refers to an upload that was removed or belongs to another browser."""
        return self.find_workspace(self.upload_id) is None

    @property
    def workspace(self) -> Workspace:
        """Return the current workspace, or raise `MissingUploadError`. No other data ever takes its place."""
        return self._require_workspace(self.upload_id, self.upload_names)

    def store_workspace(self, upload_id: str, workspace: Workspace) -> None:
        """Store `workspace` as user data, or raise `InputError` if it does not fit."""
        workspace.has_user_data = True
        get_scheduler().user_data.put_value(self.get_workspace_key(upload_id), workspace, get_initial_input())

    @contextmanager
    def edit_workspace(self) -> Iterator[Workspace]:
        """Yield a copy of the workspace and store it atomically. An exception, or a lack of room, changes nothing."""
        with get_scheduler().user_data.lock:
            yield (workspace := replace(self.workspace))
            self.store_workspace(self.upload_id, workspace)

    def switch_upload(self, upload_id: str, upload_names: str) -> None:
        """Show the workspace for `upload_id`, and drop the messages and widget callbacks about the previous one."""
        self.upload_id, self.upload_names, self.local_digest = upload_id, upload_names, None
        self.validation_message, self.notifications = None, []
        self.widget_bindings.clear()
        self.refresh_user_data()

    def create_blocking_workflow(self, settings: Settings | None = None) -> Workflow:
        """Return a workflow that blocks until its results are ready, for code that is not rendering a page."""
        executor, workspace = partial(get_scheduler().get_results, secrets.token_hex()), self.workspace
        return Workflow(workspace.create_graph(settings or self.settings), executor)

    # Tab data

    @property
    def _tab_store(self) -> TabStore:
        on_expired = partial(self.add_notification, f"The files that were waiting in this tab were {_EXPIRY_TEXT}.")
        return TabStore(self.browser_secret, self.client_id, self.upload_id, on_expired)

    @property
    def tab(self) -> TabData:
        """Return the actions that this tab has begun."""
        return self._tab_store.get_tab()

    def edit_tab(self) -> AbstractContextManager[TabData]:
        """Return a context manager that changes the tab's data atomically."""
        return self._tab_store.edit_tab()

    def find_other_tabs(self) -> list[TabData]:
        """Return the data of this browser's other open tabs."""
        return self._tab_store.find_other_tabs()

    def resume_tab(self, tab_id: str) -> None:
        """Take over the data that this tab had under `tab_id` before a reload. A repeated call has no effect."""
        if tab_id != self.previous_tab_id:
            self.previous_tab_id = tab_id
            self._tab_store.resume_tab(tab_id)

    def refresh_user_data(self) -> None:
        """Record that the tab is open, and postpone the expiry of what it shows or offers to restore."""
        offers_undo = any(notification.on_undo for notification in self.notifications)
        for upload_id in ("", *self._tab_store.refresh_tab(offers_undo=offers_undo)):
            self.find_workspace(upload_id)

    # Settings

    @property
    def displayed_settings(self) -> Settings:
        """Return the settings that widgets show. They include the preview's filter while the preview is rendered."""
        preview = self.tab.preview if self.is_rendering_preview else None
        return self.settings.but(**preview.local_filter) if preview else self.settings

    def update_settings(self, **changes: object) -> None:
        """Apply `changes` to the settings, and clear the messages."""
        self.settings = self.settings.but(**changes)
        self.clear_messages()

    def update_dataset_settings(self, **changes: object) -> None:
        """Change the label, classes or columns. Raise `InputError` if no dataset can be built with `changes`."""
        workspace = self.workspace
        settings, notes = reconcile_settings(self.settings.but(**changes), workspace.flows, workspace.local_flows)
        workflow = self.create_blocking_workflow(settings)
        workflow.run_task(workflow.graph.dataset)
        self.update_settings(**settings.to_dict())
        self.notifications += [Notification(note.text) for note in notes]

    def reconcile_settings(self, dataset: Dataset | None = None, ranking: Ranking | None = None) -> bool:
        """Drop the settings that do not fit the workspace's data, and return whether any changed."""
        workspace = self.workspace
        settings, notes = reconcile_settings(
            self.settings, workspace.flows, workspace.local_flows, dataset=dataset, ranking=ranking
        )
        return self._correct_settings(settings, (note.text for note in notes))

    def apply_suggested_changes(self, error: IncompatibleSettingsError) -> bool:
        """Drop the settings that only a later stage found incompatible with the data. Return whether any changed."""
        texts = [f"{error} That part of the settings was dropped."]
        return self._correct_settings(self.settings.but(**error.suggested_changes), texts)

    def _correct_settings(self, settings: Settings, texts: Iterable[str]) -> bool:
        if settings == self.settings:
            return False
        was_url_current = self.query_params == self._build_query_params()
        self.settings = settings
        if was_url_current:  # Skip the next write: Back could never get past a history entry for this correction.
            self.query_params = self._build_query_params()
        self.notifications += map(Notification, texts)
        return True

    def reset_settings(self) -> None:
        """Restore the default settings, and offer to undo the change."""
        on_undo = self.create_undo_callback()
        self.update_settings(**DEFAULT_SETTINGS.to_dict())
        self.add_notification("All settings were reset.", on_undo)

    def create_undo_callback(self) -> Callable[[], None]:
        """Return a callback that restores the current settings and upload."""
        settings, upload_id, upload_names = self.settings, self.upload_id, self.upload_names
        local_digest = self.local_digest

        def restore_snapshot() -> None:
            if upload_id != self.upload_id:
                self._require_workspace(upload_id, upload_names)
                self.switch_upload(upload_id, upload_names)
            self.settings, self.local_digest = settings, local_digest
            self.clear_messages()

        return restore_snapshot

    # Widgets and messages

    def get_widget_key(self, name: str) -> str:
        """Return the current Streamlit key of the widget called `name`."""
        return name + self.widget_key_suffixes.get(name, "")

    def reset_widget(self, name: str) -> None:
        """Give the widget a new key, so that Streamlit discards its state."""
        self.widget_key_suffixes[name] = f"-{secrets.token_hex(4)}"

    def update_chart_revision(self, chart_key: str, figure_json: str) -> int:
        """Return the chart's revision. It increases only if the figure changed, so an unchanged chart is not resent."""
        previous_hash, revision = self.chart_revisions.get(chart_key, (None, 0))
        if hash(figure_json) != previous_hash:
            revision += 1
        self.chart_revisions[chart_key] = hash(figure_json), revision
        return revision

    def apply_widget_changes(self) -> None:
        """Call the callback of each bound widget whose value has changed since the last run."""
        # Streamlit's own callbacks are aborted halfway when a poll and a click arrive together.
        for name, (key, previous_value, on_change) in list(self.widget_bindings.items()):
            if (value := st.session_state.get(key, previous_value)) != previous_value:
                self.widget_bindings[name] = key, copy.deepcopy(value), on_change
                self.apply_change(name, partial(on_change, value))

    def apply_change(self, widget_name: str, callback: Callable[[], None]) -> None:
        """Call `callback`, and turn an `InputError` into a validation message for `widget_name`."""
        try:
            callback()
        except InputError as error:
            self.validation_message = ValidationMessage(widget_name, str(error))

    def clear_messages(self) -> None:
        """Remove the validation message and the notifications that are not persistent."""
        self.validation_message = None
        self.notifications = [notification for notification in self.notifications if notification.is_persistent]

    def add_notification(
        self, text: str, on_undo: Callable[[], None] | None = None, *, is_persistent: bool = False
    ) -> None:
        """Append a notification. Earlier ones keep their Undo buttons."""
        self.notifications.append(Notification(text, on_undo, is_persistent))

    def undo_change(self, notification: Notification) -> None:
        """Undo the change that `notification` reports and remove the notification, or else report why it failed."""

        def call_undo() -> None:
            if notification.on_undo and notification in self.notifications:  # A second click has no effect.
                notification.on_undo()
                self.validation_message = None
                self.notifications = [other for other in self.notifications if other is not notification]

        self.apply_change("", call_undo)

    # URL and connection

    def set_page(self, page_name: str) -> None:
        """Record the current page, and clear the messages if it has changed."""
        if self.page_name not in ("", page_name):
            self.query_params = None  # Streamlit clears the query string when the page changes.
            self.validation_message, self.notifications, self.run_timer = None, [], None
        self.page_name = page_name

    def _build_query_params(self) -> dict[str, str]:
        return build_query_params(self.settings, self.view_state, self.upload_id)

    def load_query_params(self, query_params: Mapping[str, str]) -> None:
        """Restore the settings, view state and upload from `query_params`. Skip and report invalid settings."""
        if (upload_id := extract_upload_id(query_params)) != self.upload_id:
            self.switch_upload(upload_id, read_upload_names(upload_id))
        self.settings, error_text = parse_settings(query_params)
        self.view_state = extract_view_state(query_params)
        self.clear_messages()
        self.validation_message = ValidationMessage("", error_text) if error_text else None
        self.query_params = self._build_query_params()

    def write_query_params(self) -> None:
        """Update the URL only if the state has changed, since each write adds an entry to the browser's history."""
        if self.query_params != (query_params := self._build_query_params()):
            self.query_params = query_params
            st.query_params.from_dict(query_params)

    def handle_disconnect(self) -> None:
        """Withdraw the session's task requests, and report an upload that the lost connection interrupted."""
        if self.pending_upload_names:
            self.add_notification(f"The upload of {self.pending_upload_names} was interrupted. Please send it again.")
            self.pending_upload_names, self.upload_count = "", self.upload_count + 1
        with self.edit_tab() as tab:
            tab.is_connected = False
        get_scheduler().remove_client(self.client_id)
        self.task_requests.clear()
