"""Render the scenario cards and the charts of the Compare page."""

from functools import partial

import streamlit as st

from ids_core.experiments import (
    Comparison,
    Scenarios,
    TrafficMatrix,
    get_effective_settings,
)
from ids_core.settings import Settings
from ids_core.utils import compute_digest, pluralize
from ids_ui.plots import plot_class_differences, plot_scenario_metrics
from ids_ui.presentation import TRAFFIC_MATRIX_HELP, Provenance
from ids_ui.state import Session, apply_scenario, remove_scenario, rename_scenario
from ids_ui.widgets import (
    bind_widget,
    escape_markdown,
    render_chart,
    render_csv_download,
)


def render_scenario_cards(
    session: Session,
    scenarios: Scenarios,
    comparison: Comparison | None,
    *,
    is_editable: bool,
    is_first_dataset: bool,
) -> None:
    """Render a card per scenario even while `comparison` is pending, so that a slow or failing one can be removed."""
    results = {result.name: result for result in comparison.rows} if comparison else {}
    reference = comparison and comparison.reference
    for name, settings in scenarios.items():
        key, result = compute_digest(name), results.get(name)
        with st.container(border=True, gap=None, key=f"card-{key}"):
            with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
                st.markdown(f"**{escape_markdown(name)}**", width="stretch")
                _render_apply_button(session, settings, "Make current", f"use-{key}")
                if result and result.fixed_count_run and is_first_dataset:
                    label = f"Use with {pluralize(result.fixed_count_run.feature_count, 'feature')}"
                    _render_apply_button(session, result.effective_settings, label, f"use-held-{key}")
                if is_editable and name in session.workspace.scenarios:
                    _render_edit_controls(session, name, key)
            if result and reference:
                verdict = "This is the reference." if result is reference else result.verdict(reference)
                st.markdown(escape_markdown(f"{result.first_run.title}. {verdict} {result.feature_count_message}"))
            elif comparison:
                st.warning(escape_markdown(f"It could not be run. {comparison.failures[name]}"))


def _render_apply_button(session: Session, settings: Settings, label: str, key: str) -> None:
    is_current = get_effective_settings(settings) == get_effective_settings(session.settings)
    on_click = partial(apply_scenario, session, settings)
    label, icon = ("Is current", "check_circle") if is_current else (label, "radio_button_unchecked")
    st.button(label, key, on_click=on_click, disabled=is_current, type="tertiary", icon=f":material/{icon}:")


def _render_edit_controls(session: Session, name: str, key: str) -> None:
    with st.popover("Rename", key=f"rename-{key}", type="tertiary"):
        st.text_input("New name", **bind_widget(f"name-{key}", name, partial(rename_scenario, session, name)))
    on_remove = partial(remove_scenario, session, name)
    st.button("Remove", f"remove-{key}", on_click=on_remove, type="tertiary", icon=":material/delete:")


def render_comparison_charts(comparison: Comparison, *, is_simulated: bool) -> None:
    """Render the metrics of all scenarios and their per-class recall differences from the reference."""
    reference, provenance = comparison.reference, Provenance(comparison.is_leaky, is_simulated)
    assert reference
    st.subheader("Side by side", anchor=False)
    render_chart("pin-figures", plot_scenario_metrics(comparison), provenance)
    st.subheader(f"Each class's recall against “{escape_markdown(reference.name)}”", anchor=False)
    render_chart("class-differences", plot_class_differences(comparison, reference), provenance)


def render_traffic_matrix(matrix: TrafficMatrix) -> None:
    """Render the forecast of each detector under each traffic configuration."""
    table = matrix.to_frame()
    st.caption(TRAFFIC_MATRIX_HELP)
    st.table(table.map(escape_markdown).rename(index=escape_markdown, columns=escape_markdown))
    render_csv_download("detectors-against-mixes", table.reset_index(names="detector", allow_duplicates=True))
