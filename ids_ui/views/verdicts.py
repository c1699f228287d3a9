"""Render the Score page's verdicts, which the current detector gives to each flow."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
import streamlit as st

from ids_core.detection import VERDICT_COLUMNS, Detector, IncidentReport, ScoringSummary, classify_files
from ids_core.exceptions import InputError
from ids_core.io import Upload, write_spool_file
from ids_core.monitoring import Incident
from ids_core.utils import ProgressCallback, pluralize
from ids_core.workflow import PROGRESS, Task, TaskInput, Workflow
from ids_ui.presentation import Provenance
from ids_ui.scheduler import Priority
from ids_ui.shell import PageContext
from ids_ui.state import Session, get_uploads, start_preview
from ids_ui.widgets import (
    escape_markdown,
    format_download_stem,
    render_download_button,
    render_flow_table,
    render_lazy_expander,
    render_selectbox,
    render_table,
    render_warnings,
)


@dataclass(frozen=True, eq=False)
class _ScoringOutput:
    summary: ScoringSummary
    csv_file: Upload


def _score_uploads(detector: Detector, uploads: list[Upload], progress: ProgressCallback) -> _ScoringOutput:
    return _ScoringOutput(*write_spool_file("verdicts", lambda file: classify_files(detector, uploads, file, progress)))


def _create_scoring_task(workflow: Workflow, uploads: TaskInput[list[Upload]]) -> Task[_ScoringOutput]:
    return Task("Scoring", _score_uploads, workflow.plan_detector(), uploads, PROGRESS, is_slow=True)


def _read_predictions_csv(session: Session) -> bytes:
    workflow = session.create_blocking_workflow()
    if (uploads := get_uploads(session, "score")) is None:
        raise InputError("The scored files are no longer on the server. Upload them again.")
    return workflow.run_task(_create_scoring_task(workflow, uploads)).csv_file.read_bytes()


def _render_alert_groups(report: IncidentReport, provenance: Provenance) -> dict[str, int]:
    """Render the groups of alerts, for flows that have no list of incidents. Return each group's title and row."""
    st.subheader("Where to look first", anchor=False)
    st.caption(
        "Each incident is a group of alerts with the same verdict, and the same hosts and port if the files give them. "
        "The surest and largest are on top."
    )
    render_table("incidents", report.table[: report.alert_count], provenance, max_rows=8)
    return {f"{index + 1}. {report.format_incident(index)}": index for index in range(report.alert_count)}


def _match_alert_groups(report: IncidentReport, incidents: Sequence[Incident]) -> dict[str, int]:
    """Return the title of each incident that the classifier names, with the row of its strongest group of alerts."""
    groups = report.table[: report.alert_count].reindex(columns=["verdict", "source", "destination"])
    row_indices = {}
    for rank, incident in enumerate(incidents, 1):
        is_match = pd.Series(groups["verdict"] == incident.attack_name)
        is_match &= groups["source"].isin(incident.sources) & groups["destination"].isin(incident.destinations)
        if is_match.any():
            row_indices[f"{rank}. {incident.attack_name} from {incident.sources[0]}"] = int(is_match.argmax())
    return row_indices


def _render_deviations(report: IncidentReport, row_indices: dict[str, int], provenance: Provenance) -> None:
    titles = {row_index: title for title, row_index in reversed(row_indices.items())}
    options = list(dict.fromkeys(row_indices.values()))
    row_index = render_selectbox("incident", "What sets an incident apart", options, format_func=titles.__getitem__)
    if len(deviations := report.find_deviations(row_index)):
        st.caption("These values of its strongest flow are the most unusual. They are in the units of training.")
        render_table("what sets the incident apart", deviations, provenance)
    elif report.benign_profile:
        st.caption(
            "Each feature of its strongest flow is within the usual range, so only their combination stands out."
        )


def render_verdicts(
    context: PageContext,
    uploads: TaskInput[list[Upload]],
    incidents: Sequence[Incident] | None,
    provenance: Provenance,
    download_suffix: str,
) -> None:
    """Render the verdicts on `uploads`. `incidents` is the page's list, or None if these flows cannot have one."""
    session = context.session
    task = _create_scoring_task(context.get_workflow(Priority.VISIBLE), uploads)
    summary = context.require_results([task], Priority.VISIBLE)[0].summary
    with st.container():
        for note in summary.notes:
            if note.code == "other-network":
                st.warning(f"**{escape_markdown(note.text)}**")
                on_click = partial(session.apply_change, "", partial(start_preview, session, uploads))
                st.button("Learn my normal from this capture", on_click=on_click)
        render_warnings(note.text for note in summary.notes if note.code != "other-network")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{pluralize(summary.alert_count, 'alert')}** and **{summary.novel_count:,} unfamiliar** in "
            f"{pluralize(summary.row_count, 'flow')}",
            help="An unfamiliar flow raised no alert, but is unlike the benign flows that the detector learned from.",
        )
        file_name = f"{format_download_stem(f'verdicts {download_suffix}', provenance)}.csv"
        read_csv = partial(_read_predictions_csv, session)
        render_download_button("Download verdicts", read_csv, file_name, "text/csv")
    if (report := summary.incidents).alert_count:
        row_indices = (
            _render_alert_groups(report, provenance) if incidents is None else _match_alert_groups(report, incidents)
        )
        if row_indices:
            _render_deviations(report, row_indices, provenance)
    left, right = st.columns([2, 3])
    with left:
        render_table("flows by verdict", summary.by_class, provenance)
    if len(summary.alerts_by_source):
        with right:
            render_table("alerts by source", summary.alerts_by_source, provenance)
    if expander := render_lazy_expander("first-verdicts", "First rows"):
        column_order = [*VERDICT_COLUMNS, *(name for name in summary.preview if name not in VERDICT_COLUMNS)]
        with expander:
            render_flow_table("first verdicts", summary.preview[column_order], provenance)
