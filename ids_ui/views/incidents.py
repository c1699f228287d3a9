"""Render the Score page's one list of incidents, with its summary and its timeline."""

import streamlit as st

from ids_core.monitoring import (
    KIND_TITLES,
    Detection,
    Incident,
    Severity,
    compute_incident_id,
    convert_to_datetime,
    format_evidence,
    format_incident,
)
from ids_core.utils import pluralize
from ids_ui.plots import plot_incident_timeline
from ids_ui.presentation import Provenance
from ids_ui.shell import PageContext
from ids_ui.state import get_baseline
from ids_ui.views.incident_allowlist import render_allow_button
from ids_ui.views.incident_tasks import IncidentResults
from ids_ui.widgets import (
    escape_markdown,
    format_download_stem,
    render_chart,
    render_csv_download,
    render_download_button,
    render_paginator,
    render_warnings,
)

_INCIDENTS_PER_PAGE = 10
_SEVERITY_COLORS = {Severity.CRITICAL: "red", Severity.HIGH: "orange", Severity.MEDIUM: "blue", Severity.LOW: "gray"}
_WARNING_CODES = (
    "baseline_simulated",
    "baseline_other_network",
    "baseline_other_exporter",
    "allowlist-expired",
    "no-replies",
    "no-ports",
)
"""These notes cast doubt on the whole list, so they precede it."""


def _format_period(incident: Incident) -> str:
    start, end = convert_to_datetime(incident.start), convert_to_datetime(incident.end)
    end_format = "%H:%M" if end.date() == start.date() else "%Y-%m-%d %H:%M"
    suffix = "" if f"{start:%F %R}" == f"{end:%F %R}" else f" to {end:{end_format}}"
    return f"{start:%Y-%m-%d %H:%M}{suffix} UTC"


def _format_summary(detection: Detection, file_names: str) -> str:
    text = f"**{pluralize(len(detection.incidents), 'incident')}** in {pluralize(detection.flow_count, 'flow')}"
    text += f" of {escape_markdown(file_names)}"
    if detection.suppressed:
        text += f", and {len(detection.suppressed):,} that the allowlist suppresses"
    return text


def _render_incident(context: PageContext, results: IncidentResults, rank: int, incident: Incident) -> None:
    title = KIND_TITLES[incident.kind] + (f": {incident.attack_name}" if incident.attack_name else "")
    badge = f":{_SEVERITY_COLORS[incident.severity]}-badge[{incident.severity.value.capitalize()}]"
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.markdown(f"**{rank}\\. {escape_markdown(title)}** {badge} :gray[:small[{_format_period(incident)}]]")
            st.markdown(escape_markdown(format_incident(incident)))
            if other_evidence := incident.evidence[1:]:  # The sentence has the first.
                st.caption(" · ".join(escape_markdown(format_evidence(evidence)) for evidence in other_evidence))
        render_allow_button(context, results.log_task, incident, compute_incident_id(incident))


def render_incidents(
    context: PageContext,
    results: IncidentResults,
    file_names: str,
    provenance: Provenance,
    download_suffix: str,
    *,
    is_classifier_pending: bool,
) -> None:
    """Render the summary, the timeline and the incidents. `download_suffix` follows the name of each download."""
    incident_list = results.incident_list
    detection, alerts_file = incident_list.detection, incident_list.alerts_file
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            badge = ":orange-badge[Simulated log] " if provenance.is_simulated else ""
            st.markdown(badge + _format_summary(detection, file_names))
            remarks = [] if get_baseline(context.session) else ["With no baseline, hosts are compared with each other."]
            if is_classifier_pending:
                remarks.append("The detector's alerts will join the list when they are ready.")
            if remarks:
                st.caption(" ".join(remarks))
        if notes := [note for note in detection.notes if note.code not in (*_WARNING_CODES, "other-network")]:
            with st.popover(pluralize(len(notes), "note"), icon=":material/info:", key="incident-notes"):
                st.markdown("\n".join(f"- {escape_markdown(note.text)}" for note in notes))
        file_name = f"{format_download_stem(f'alerts {download_suffix}', provenance)}.jsonl"
        tooltip = "Each incident is one line of JSON in the Elastic Common Schema, as `flowgain detect` writes it."
        render_download_button("Download alerts", lambda: alerts_file, file_name, "application/x-ndjson", help=tooltip)
    with st.container():
        warnings = [note.text for note in detection.notes if note.code in _WARNING_CODES]
        if any(note.code == "other-network" for note in detection.notes):
            warnings.append(
                "The detector is unfamiliar with this network, so doubt its alerts. See its verdicts below."
            )
        render_warnings(warnings)
    if not detection.incidents:
        st.info(
            "Nothing else stands out in these logs." if detection.suppressed else "Nothing stands out in these logs."
        )
        return
    chart = plot_incident_timeline(detection.incidents, incident_list.start, incident_list.end)
    render_chart("timeline", chart, provenance)
    rows = st.container(gap="xsmall")
    with st.container(horizontal=True, vertical_alignment="center"):
        page = render_paginator(
            "incident-page", "Incidents", list(enumerate(detection.incidents, 1)), _INCIDENTS_PER_PAGE
        )
        render_csv_download(f"incidents {download_suffix}", detection.table(), provenance)
    with rows:
        for rank, incident in page:
            _render_incident(context, results, rank, incident)
