"""Drive the pages through Streamlit's AppTest."""

import re
import time
from contextlib import contextmanager
from unittest import mock

from streamlit.testing.v1 import AppTest

from ids_core.api import demo_flows
from ids_ui import inputs
from ids_ui.shell import get_page_path
from tests.helpers.browser import REPOSITORY_ROOT
from tests.helpers.flows import SMALL_SETTINGS

TINY_SETTINGS = SMALL_SETTINGS.but(trees=3, rounds=3, cap=300, floor=100)
TIMEOUT_SECONDS = 240
POLL_INTERVAL_SECONDS = 0.1


def wait_until_idle(app):
    """Rerun `app` until only the background trials of the Explore curve are pending, and return it."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while is_busy(app.run()):
        assert time.monotonic() < deadline, f"The page was still busy after {TIMEOUT_SECONDS} seconds."
        time.sleep(POLL_INTERVAL_SECONDS)
    assert not app.exception
    return app


def wait_for_text(app, text):
    """Rerun `app` until its Markdown contains `text`, and return the page's text."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while text not in get_page_text(app):
        assert time.monotonic() < deadline, f"The page never showed {text!r}."
        time.sleep(POLL_INTERVAL_SECONDS)
        assert not app.run().exception
    return get_page_text(app)


def is_busy(app):
    """Return whether `app` shows a placeholder, or a progress bar other than that of the Explore curve."""
    has_progress_bar = any("Filling" not in bar.proto.text for bar in app.get("progress"))
    texts = [element.value for element in (*app.markdown, *app.caption)]
    return has_progress_bar or any("being worked out" in text or "will join the list" in text for text in texts)


def open_page(page, query_params):
    """Open `page` in a new session with `query_params` in its URL, and return the idle app."""
    app = AppTest.from_file(str(REPOSITORY_ROOT / "app.py"), default_timeout=60)
    app.query_params.update(query_params)
    # AppTest makes every run a cold start, so the restart is skipped here. The browser tests cover it.
    app.session_state["restarted"] = True
    return switch_page(app, page)


@contextmanager
def open_shared_page(page, flows=None, settings=TINY_SETTINGS, **query_params):
    """Open `page` as the `launch_app` fixture does, for use in a module-scoped fixture."""
    with mock.patch.object(inputs, "_initial_input", [inputs.LoadedInput(flows or demo_flows(scale=0.1), settings)]):
        yield open_page(page, query_params)


def switch_page(app, page):
    """Navigate to `page`, and return the idle app."""
    return wait_until_idle(app.switch_page(get_page_path(page)))


def get_settings(app):
    """Return the current settings of the app's session."""
    return app.session_state["session"].settings


def set_settings(app, settings):
    """Replace all settings of the app's session, and return the idle app."""
    app.session_state["session"].update_settings(**settings.to_dict())
    return wait_until_idle(app)


def click_button(app, label):
    """Click the first button whose label or key is `label`, and return the idle app."""
    next(button for button in app.button if label in (button.label, button.key)).click()
    return wait_until_idle(app)


def strip_markdown(markdown):
    """Remove escapes, bold markers and word joiners from `markdown`."""
    return re.sub(r"\\|\*\*|\u2060", "", markdown)


def get_page_text(app):
    """Return the page's title and Markdown as plain text."""
    return strip_markdown(" ".join(element.value for element in (*app.title, *app.markdown)))


def get_detector_title(app):
    """Return the title of the current detector, as the toolbar shows it."""
    return next(markdown.value for markdown in app.markdown if markdown.value.startswith("Detector:")).split("**")[1]


def edit_table(app, name, edits):
    """Pass `edits` to the change callback of the table editor `name`, as the widget would, and rerun `app`."""
    session = app.session_state["session"]
    _, _, on_change = session.widget_bindings[name]
    session.apply_change(name, lambda: on_change({"edited_rows": edits}))
    return wait_until_idle(app)


def set_column_role(app, column, role):
    """Give `column` the `role` in the Data page's column table."""
    switch_page(app, "data").button_group[0].set_value("columns")
    columns = wait_until_idle(app).dataframe[0].value["column"].tolist()
    return edit_table(app, "columns", {columns.index(column): {"role": role}})
