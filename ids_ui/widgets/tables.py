"""Render read-only and editable tables, and their downloads."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ids_core.io import format_latex_table, to_csv
from ids_ui.presentation import NO_CAVEATS, Provenance, choose_column_decimals, convert_to_percent, format_table
from ids_ui.state import TableEdits, get_session
from ids_ui.widgets.downloads import render_download_button
from ids_ui.widgets.inputs import render_validation_message

_ROW_PIXELS, _EDITOR_ROW_PIXELS = 33, 35
_CHARACTER_PIXELS, _MAX_COLUMN_PIXELS = 6, 480
_MAX_VISIBLE_ROWS = 16


class RowAction(NamedTuple):
    """A row action adds a button to each row of a table. `on_click` receives the row index."""

    label: str
    on_click: Callable[[int], None]


def render_table(
    name: str,
    table: pd.DataFrame,
    provenance: Provenance = NO_CAVEATS,
    *,
    percent_columns: Sequence[str] = (),
    action: RowAction | None = None,
    max_rows: int = _MAX_VISIBLE_ROWS,
    latex_caption: str = "",
) -> None:
    """Render `table` with the fractions in `percent_columns` as percentages. An `action` adds a button to each row.

    With a `latex_caption`, the table also downloads as LaTeX.
    """
    fractions = table
    percent_mask = table.columns.isin(percent_columns)
    table = displayed_table = convert_to_percent(table, percent_columns)
    column_config = _build_integer_column_config(table)
    for column in table.select_dtypes("float"):
        decimal_count = choose_column_decimals(table[column], is_percent=column in table.columns[percent_mask])
        column_config[column] = st.column_config.NumberColumn(format=f"%,.{decimal_count}f")
    for column in table.select_dtypes("str"):  # Streamlit would compute the width from the first ten rows only.
        width = _CHARACTER_PIXELS * max(map(len, [str(column), *table[column].dropna()])) + 22
        column_config[column] = st.column_config.TextColumn(width=min(width, _MAX_COLUMN_PIXELS))
    if action:
        key = f"action-{name}"
        displayed_table = pd.concat([pd.Series(action.label, table.index, name=key), table], axis=1)
        column_config[key] = st.column_config.ButtonColumn(
            "", on_click=lambda: action.on_click(st.session_state[key].row), key=key
        )
    _render_dataframe(displayed_table, max_rows, column_config)
    render_csv_download(name, fractions, provenance, percent_columns=percent_columns, latex_caption=latex_caption)


def render_flow_table(name: str, flows: pd.DataFrame, provenance: Provenance = NO_CAVEATS) -> None:
    """Render the user's `flows` without formatting their columns."""
    _render_dataframe(flows, _MAX_VISIBLE_ROWS)
    render_csv_download(name, flows, provenance)


def _render_dataframe(table: pd.DataFrame, max_rows: int, config: dict[str, Any] | None = None) -> None:
    height = _ROW_PIXELS * (min(len(table), max_rows) + 1) + 4
    st.dataframe(table, hide_index=True, column_config=config, placeholder="", row_height=_ROW_PIXELS, height=height)


def _build_integer_column_config(table: pd.DataFrame) -> dict[str, Any]:
    """Return a column configuration that adds thousands separators to the integer columns."""
    return {column: st.column_config.NumberColumn(format="localized") for column in table.select_dtypes("integer")}


def resolve_provenance(provenance: Provenance) -> Provenance:
    """Return `provenance`, with `is_simulated` taken from the session's flows if it is None."""
    if provenance.is_simulated is None:
        return replace(provenance, is_simulated=get_session().workspace.flows.is_simulated)
    return provenance


def format_download_stem(name: str, provenance: Provenance = NO_CAVEATS) -> str:
    """Return the file name, without a suffix, for a download called `name`."""
    return resolve_provenance(provenance).format_file_stem(name)


def render_csv_download(
    name: str,
    table: pd.DataFrame,
    provenance: Provenance = NO_CAVEATS,
    *,
    percent_columns: Sequence[str] = (),
    latex_caption: str = "",
) -> None:
    """Render a button that downloads `table` as CSV. A `latex_caption` adds a button that downloads it as LaTeX."""
    provenance = resolve_provenance(provenance)
    stem = format_download_stem(name, provenance)

    def build_csv() -> bytes:
        return to_csv(convert_to_percent(table, percent_columns))

    def build_latex() -> bytes:
        caption = f"{latex_caption} {provenance.caveat_text}"
        return format_latex_table(format_table(table, percent_columns), caption=caption, label=f"tab:{stem}").encode()

    with st.container(horizontal=True) if latex_caption else nullcontext():
        render_download_button(
            "Download CSV", build_csv, f"{stem}.csv", "text/csv", key=f"download-{stem}", type="tertiary"
        )
        if latex_caption:
            options = {"key": f"download-latex-{stem}", "type": "tertiary"}
            render_download_button("Download LaTeX", build_latex, f"{stem}.tex", "application/x-tex", **options)


def render_lazy_expander(key: str, label: str = "Table") -> DeltaGenerator | None:
    """Render an expander and return it only while it is open, so that hidden content is not computed."""
    expander = st.expander(label, key=f"table-{key}", type="compact", on_change="rerun")
    return expander if expander.open else None


def render_table_editor(
    name: str, table: pd.DataFrame, editable_columns: dict[str, Any], on_edit: Callable[[TableEdits], None]
) -> None:
    """Render an editable `table`. `on_edit` applies new edits to the settings, from which the caller rebuilds `table`.

    The widget keeps its state and scroll offset, unless the edits that it displays no longer match `table`.
    """
    session, widget_name = get_session(), f"{name}-table"
    applied_edits = _get_edited_cells(st.session_state.get(session.get_widget_key(widget_name), {}))
    if any(row >= len(table) or table.iloc[row][column] != value for (row, column), value in applied_edits.items()):
        session.reset_widget(widget_name)
        applied_edits = {}
    key = session.get_widget_key(widget_name)

    def apply_new_edits(editor_state: Mapping[str, Any]) -> None:
        new_edits: dict[int, dict[str, Any]] = {}
        for (row, column), value in _get_edited_cells(editor_state).items():
            if (row, column) not in applied_edits or applied_edits[row, column] != value:
                new_edits.setdefault(row, {})[column] = value
        if new_edits:
            on_edit(new_edits)

    with st.container():
        render_validation_message(name)
    height = _EDITOR_ROW_PIXELS * (min(len(table), _MAX_VISIBLE_ROWS) + 1) + 3
    with st.container(height=height + 2, border=False):  # The fixed height keeps the layout while the widget is reset.
        st.data_editor(
            table,
            key=key,
            hide_index=True,
            disabled=[column for column in table if column not in editable_columns],
            column_config=_build_integer_column_config(table) | editable_columns,
            row_height=_EDITOR_ROW_PIXELS,
            height=height,
            placeholder="",
        )
    session.widget_bindings[name] = key, copy.deepcopy(st.session_state.get(key)), apply_new_edits


def _get_edited_cells(editor_state: Mapping[str, Any]) -> dict[tuple[int, str], Any]:
    edited_rows = editor_state.get("edited_rows", {})
    return {(int(row), column): value for row, cells in edited_rows.items() for column, value in cells.items()}
