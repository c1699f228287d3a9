"""Render generic Streamlit controls, tables and charts."""

from ids_ui.widgets.browser import mount_browser_component, read_browser_state
from ids_ui.widgets.chart import preload_plotly, render_chart
from ids_ui.widgets.downloads import render_download_button, report_failed_downloads
from ids_ui.widgets.inputs import (
    TOGGLE_ON,
    bind_setting,
    bind_widget,
    release_uploaded_files,
    render_number_setting,
    render_paginator,
    render_percent_setting,
    render_radio,
    render_radio_setting,
    render_selectbox,
    render_slider,
    render_tabs,
    render_toggle,
    render_uploader,
    render_validation_message,
)
from ids_ui.widgets.tables import (
    RowAction,
    format_download_stem,
    render_csv_download,
    render_flow_table,
    render_lazy_expander,
    render_table,
    render_table_editor,
)
from ids_ui.widgets.text import (
    escape_markdown,
    render_card_grid,
    render_errors,
    render_notes,
    render_two_columns,
    render_warnings,
)

__all__ = [
    "TOGGLE_ON", "RowAction", "bind_setting", "bind_widget", "escape_markdown", "format_download_stem",
    "mount_browser_component", "preload_plotly", "read_browser_state", "release_uploaded_files", "render_card_grid",
    "render_chart", "render_csv_download", "render_download_button", "render_errors", "render_flow_table",
    "render_lazy_expander", "render_notes", "render_number_setting", "render_paginator", "render_percent_setting",
    "render_radio", "render_radio_setting", "render_selectbox", "render_slider", "render_table", "render_table_editor",
    "render_tabs", "render_toggle", "render_two_columns", "render_uploader", "render_validation_message",
    "render_warnings", "report_failed_downloads",
]  # fmt: skip
