"""Decide whether the current detector applies to the Score page's logs, and lay out the results."""

from contextlib import suppress
from dataclasses import dataclass

import streamlit as st

from ids_core.config import ClockFormat
from ids_core.datasets import Dataset
from ids_core.detection import Detector, read_file_columns
from ids_core.exceptions import InputError
from ids_core.io import Upload
from ids_core.monitoring import list_simulated_flags
from ids_core.utils import format_list
from ids_core.workflow import Retraining, Task, TaskInput
from ids_ui.presentation import Provenance
from ids_ui.scheduler import Priority
from ids_ui.shell import PageContext, ResultPendingError
from ids_ui.views.incident_allowlist import render_allowlist_rules
from ids_ui.views.incident_tasks import load_incidents
from ids_ui.views.incidents import render_incidents
from ids_ui.views.retraining import render_retraining_button
from ids_ui.views.verdicts import render_verdicts
from ids_ui.widgets import TOGGLE_ON, escape_markdown, render_toggle

_DEMO_TOGGLE = "demo-detector"
_DEMO_WARNING = (
    "The detector was trained on simulated flows, so its verdicts and alerts say nothing reliable about real traffic."
)


@dataclass(frozen=True)
class _DetectorMatch:
    """`task` gives the current detector if it can read the logs. Otherwise `reason` says why it cannot."""

    task: Task[Detector] | None
    reason: str = ""
    retraining: Retraining | None = None


def _plan_retraining(dataset: Dataset, uploads: list[Upload]) -> Retraining:
    return Retraining.from_columns(dataset, read_file_columns(dataset.features, uploads))


def _match_detector(context: PageContext, uploads: TaskInput[list[Upload]]) -> _DetectorMatch:
    """Compare the columns of `uploads` with the detector's features, or raise `ResultPendingError`."""
    workflow = context.get_workflow(Priority.VISIBLE)
    dataset_task = workflow.graph.dataset
    retraining = context.require_result(Task("Reading the columns", _plan_retraining, dataset_task, uploads))
    if len(missing_names := retraining.missing_names) >= len(workflow.run_task(dataset_task).features):
        return _DetectorMatch(None, "they have none of its features", retraining if retraining.offer else None)
    detector_task = workflow.plan_detector()
    if missing_names:
        features = workflow.run_task(detector_task).features
        if names := [feature.name for feature in features if feature.name in missing_names]:
            return _DetectorMatch(None, f"they lack {len(names)} of its features: {format_list(names, 20)}", retraining)
    return _DetectorMatch(detector_task)


def _render_detector_mismatch(context: PageContext, match: _DetectorMatch) -> None:
    st.markdown(escape_markdown(f"The detector gives no verdicts on these flows, because {match.reason}."))
    if match.retraining:
        if match.retraining.offer:
            st.markdown(escape_markdown(match.retraining.offer.text))
        render_retraining_button(context, match.retraining, "score")


def render_scoring_results(context: PageContext, uploads: TaskInput[list[Upload]], clock: ClockFormat) -> None:
    """Render the incidents in `uploads`, the allowlist, and the verdicts of the detector if it applies."""
    session = context.session
    simulated_flags = context.require_result(Task("Reading the columns", list_simulated_flags, uploads))
    provenance = Provenance(is_simulated=any(simulated_flags))
    is_demo_on_real_flows = session.workspace.flows.is_simulated and not all(simulated_flags)
    is_detector_enabled = not is_demo_on_real_flows or session.view_state.get(_DEMO_TOGGLE) == TOGGLE_ON
    detector_task, is_detector_pending = None, False
    try:
        with suppress(InputError):  # The section of the verdicts reports it.
            detector_task = _match_detector(context, uploads).task if is_detector_enabled else None
    except ResultPendingError:
        is_detector_pending = True
    download_suffix = "demo detector" if is_demo_on_real_flows and detector_task else ""
    file_names = format_list((upload.name for upload in uploads.value), 3)

    detection, has_incident_list = None, True
    with st.container(gap="xsmall"), context.render_section():
        with st.container():
            if download_suffix:
                st.warning(_DEMO_WARNING)
        try:
            results = load_incidents(context, uploads, clock, detector_task)
        except InputError as error:
            has_incident_list = False
            st.info(escape_markdown(f"Scans, floods and beacons cannot be looked for in {file_names}. {error}"))
        else:
            detection = results.incident_list.detection
            is_pending = is_detector_pending or results.is_classifier_pending
            render_incidents(
                context, results, file_names, provenance, download_suffix, is_classifier_pending=is_pending
            )
    with st.container():
        render_allowlist_rules(session, detection)

    st.subheader(f"Verdicts on {escape_markdown(file_names)}", anchor=False)
    with st.container(), context.render_section():
        if not (match := _match_detector(context, uploads)).task:
            _render_detector_mismatch(context, match)
            return
        if is_demo_on_real_flows:
            st.warning(f"{_DEMO_WARNING} Open your own labelled flows or a project on the Data page.")
            render_toggle(_DEMO_TOGGLE, "Apply the demo's detector to these flows anyway")
        if is_detector_enabled:
            incidents = (detection.incidents if detection else ()) if has_incident_list else None
            render_verdicts(context, uploads, incidents, provenance, download_suffix)
