"""Render input widgets that are bound to a setting, to the view state or to an upload."""

import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import IO, Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from ids_core.io import Upload, write_spool_file
from ids_core.settings import get_setting_bounds
from ids_ui.state import get_session, update_preview
from ids_ui.widgets.text import escape_markdown

T = TypeVar("T")

TOGGLE_ON = "on"


def render_validation_message(widget_name: str) -> bool:
    """Render the session's validation message if it belongs to `widget_name`, and return whether it does."""
    message = get_session().validation_message
    if not message or message.widget_name != widget_name:
        return False
    st.error(escape_markdown(message.text) + (" Nothing was changed." if widget_name else ""))
    return True


def bind_widget(
    key: str, value: Any, on_change: Callable[[Any], None], options: list[Any] | None = None
) -> dict[str, Any]:
    """Return the keyword arguments that make a widget show `value` among `options` and pass changes to `on_change`.

    A widget that shows another value gets a new key. Setting its value through `st.session_state` is a single message,
    which a busy browser can miss; the browser would then send the old value back as if the user had chosen it.
    """
    session = get_session()
    name = f"{session.page_name}-{key}"
    if render_validation_message(name):  # The rejected value stays in the widget, so that the user can correct it.
        value = st.session_state.get(session.get_widget_key(name), value)
    if st.session_state.get(session.get_widget_key(name), value) != value:
        session.reset_widget(name)
    key = session.get_widget_key(name)
    session.widget_bindings[name] = key, value, on_change
    if isinstance(value, list):
        return {"key": key, "options": options, "default": value}
    if options is not None:
        return {"key": key, "options": options, "index": options.index(value) if value in options else None}
    return {"key": key, "value": value}


def bind_setting(
    name: str,
    to_widget: Callable[[Any], Any] = lambda value: value,
    from_widget: Callable[[Any], Any] = lambda value: value,
    options: list[Any] | None = None,
) -> dict[str, Any]:
    """Return the `bind_widget` arguments for the setting `name`, converted by `to_widget` and `from_widget`."""
    session = get_session()
    value = to_widget(getattr(session.displayed_settings, name))
    key, update = name, session.update_settings
    if session.is_rendering_preview:
        key, update = f"preview-{name}", partial(update_preview, session)
    return bind_widget(key, value, lambda entered: update(**{name: from_widget(entered)}), options)


def render_number_setting(name: str, label: str, step: int = 1, help: str | None = None) -> None:
    """Render a number input for the setting `name`, limited to the setting's bounds."""
    minimum, maximum = get_setting_bounds(name)
    st.number_input(label, minimum, maximum, step=step, help=help, **bind_setting(name))


def render_percent_setting(name: str, label: str, fraction: float, step: float, max_percent: float = 100) -> None:
    """Render a number input that shows `fraction` as a percentage and stores changes in the setting `name`."""
    binding = bind_setting(name, lambda _: float(f"{100 * fraction:.5g}"), lambda percent: round(percent / 100, 9))
    st.number_input(label, 0.0, float(max_percent), step=step, format="%g", **binding)


def render_radio_setting(name: str, label: str, titles: Mapping[str, str], help: str | None = None) -> None:
    """Render radio buttons for the setting `name`. `titles` maps each value to its label."""
    st.radio(label, format_func=titles.__getitem__, help=help, **bind_setting(name, options=list(titles)))


def _bind_view_state(
    key: str, options: Sequence[T], default: T | None, serialize: Callable[[T], str] = str
) -> tuple[T, str]:
    """Return the option stored under `key` in the view state, or the default if none matches, and the widget's key."""
    session = get_session()
    default_option = default if default is not None and default in options else options[0]
    value = next((option for option in options if serialize(option) == session.view_state.get(key)), default_option)

    def store_selection(selection: Any) -> None:
        if selection == default_option:
            session.view_state.pop(key, None)
        else:
            session.view_state[key] = serialize(selection)

    return value, bind_widget(key, value, store_selection)["key"]


def render_selectbox(
    key: str,
    label: str,
    options: Sequence[T],
    default: T | None = None,
    format_func: Callable[[T], str] = str,
    **style: Any,
) -> T:
    """Render a select box that is bound to the view state, and return the selection. Options are plain text."""
    value, widget_key = _bind_view_state(key, options, default)
    st.selectbox(label, options, options.index(value), format_func, widget_key, **style)
    return value


def render_paginator(key: str, label: str, items: Sequence[T], page_size: int) -> Sequence[T]:
    """Return the `items` of one page, which a select box chooses if there are more than `page_size`."""
    if len(items) <= page_size:
        return items

    def format_page(page_number: int) -> str:
        first, last = (page_number - 1) * page_size + 1, min(page_number * page_size, len(items))
        return f"{label} {first:,} to {last:,} of {len(items):,}"

    page_numbers = range(1, math.ceil(len(items) / page_size) + 1)
    page_number = render_selectbox(key, label, page_numbers, None, format_page, label_visibility="collapsed", width=260)
    return items[(page_number - 1) * page_size : page_number * page_size]


def render_radio(key: str, label: str, titles: Mapping[str, str], default: str | None = None) -> str:
    """Render radio buttons that are bound to the view state, and return the selected key of `titles`."""
    options = list(titles)
    value, widget_key = _bind_view_state(key, options, default)
    st.radio(label, options, options.index(value), titles.__getitem__, widget_key)
    return value


def render_tabs(key: str, label: str, titles: Mapping[str, str]) -> str:
    """Render tabs, with `label` for screen readers, and return the selected key so that only that tab is computed."""
    value, widget_key = _bind_view_state(key, list(titles), None)
    style: dict[str, Any] = {"required": True, "label_visibility": "collapsed", "wrap": True}
    st.segmented_control(label, list(titles), default=value, format_func=titles.__getitem__, key=widget_key, **style)
    return value


def render_slider(key: str, label: str, options: Sequence[T], default: T, format_func: Callable[[T], str] = str) -> T:
    """Render a slider over `options` that is bound to the view state, and return the selection."""
    value, widget_key = _bind_view_state(key, options, default)
    st.select_slider(label, options, value, format_func, widget_key)
    return value


def render_toggle(
    key: str, label: str, *, default: bool = False, help: str | None = None, disabled: bool = False
) -> bool:
    """Render a toggle that is bound to the view state, and return whether it is on."""
    value, widget_key = _bind_view_state(key, [False, True], default, lambda is_on: TOGGLE_ON if is_on else "off")
    st.toggle(label, value, widget_key, help, disabled=disabled)
    return value


def render_uploader(name: str, label: str, on_upload: Callable[[list[Upload]], None], help: str | None = None) -> None:
    """Render a file uploader that spools its files to disk, passes them to `on_upload`, and then clears itself."""
    session = get_session()
    key = f"upload-{name}-{session.upload_count}"
    with st.container():
        files = st.file_uploader(label, accept_multiple_files=True, key=key, help=help)
        render_validation_message(f"upload-{name}")
    if files:
        session.upload_count += 1
        session.clear_messages()
        session.apply_change(f"upload-{name}", lambda: on_upload(list(map(_spool_upload, files))))
        release_uploaded_files()
        st.rerun()


def _spool_upload(file: IO[bytes]) -> Upload:
    return write_spool_file(file.name, partial(shutil.copyfileobj, file))[1]


def release_uploaded_files() -> None:
    """Free the session's uploaded files, which Streamlit would keep in memory for as long as it keeps the session."""
    get_session().pending_upload_names = ""
    if run_context := get_script_run_ctx():
        run_context.uploaded_file_mgr.remove_session_files(run_context.session_id)
