"""Render the Score page's uploaders for logs and for the baseline, and its simulated examples."""

from functools import partial
from typing import cast

import streamlit as st

from ids_core.config import ClockFormat
from ids_core.datasets import CLOCK_DESCRIPTIONS, find_missing_features, simulate_unlabeled_flows
from ids_core.detection import read_file_columns
from ids_core.exceptions import InputError
from ids_core.io import CIC_FEATURES, Upload, to_csv
from ids_core.monitoring import (
    SIMULATED_COLUMN,
    convert_to_datetime,
    is_baseline_file,
    parse_baseline,
    validate_log_columns,
)
from ids_core.utils import pluralize
from ids_core.workflow import Retraining
from ids_ui.presentation import Provenance
from ids_ui.scheduler import Pending
from ids_ui.shell import PageContext, ResultPendingError
from ids_ui.state import (
    Session,
    cancel_baseline_task,
    get_baseline,
    open_simulated_log,
    replace_baseline,
    store_uploads,
    upload_baseline,
)
from ids_ui.widgets import (
    escape_markdown,
    format_download_stem,
    render_download_button,
    render_notes,
    render_selectbox,
    render_uploader,
)

_CLOCK_TITLES = {"unknown": "Infer it from the logs"} | {
    name: text.capitalize() for name, text in CLOCK_DESCRIPTIONS.items()
}


def _store_logs(session: Session, files: list[Upload]) -> None:
    """Store `files` as the tab's logs. If they can give neither incidents nor verdicts, raise `InputError`."""
    if baseline_names := [file.name for file in files if is_baseline_file(file)]:
        raise InputError(f"{baseline_names[0]} is a baseline, not a log. Upload it under Baseline.")
    try:
        validate_log_columns(files)
    except InputError as error:
        workflow = session.create_blocking_workflow()
        dataset = workflow.run_task(workflow.graph.dataset)
        retraining = Retraining.from_columns(dataset, read_file_columns(dataset.features, files))
        if len(retraining.missing_names) >= len(dataset.features) and not retraining.offer:
            raise InputError(
                f"{error} The detector cannot read these flows either: they have none of its features."
            ) from None
    store_uploads(session, "score", files)


def _store_simulated_capture(session: Session) -> None:
    flows = simulate_unlabeled_flows().assign(**{SIMULATED_COLUMN: True})
    store_uploads(session, "score", [Upload("simulated capture.csv", to_csv(flows))])


def render_log_uploader(session: Session) -> None:
    """Render the uploader of the logs in which to find incidents."""
    tooltip = "The logs of Zeek, Suricata, Argus, nfdump, CICFlowMeter and others are read. Labels are ignored."
    render_uploader("new", "Logs or flows to score", partial(_store_logs, session), tooltip)


def render_simulated_examples(context: PageContext) -> None:
    """Render the buttons that open the simulated log and, if the detector can read it, the simulated capture."""
    session = context.session
    st.markdown(
        "Nothing has to be trained or labelled. Flowgain looks for scans, floods, brute force, repeated failures and "
        "beacons, and adds the alerts of the detector above if it can read the logs."
    )
    with st.container(horizontal=True), context.render_section():
        on_click = partial(session.apply_change, "", partial(open_simulated_log, session))
        tooltip = "This is a simulated Zeek log of a small office, with the quiet day before as its baseline."
        st.button("Try it on a simulated log", help=tooltip, on_click=on_click, icon=":material/science:")
        if not find_missing_features(context.require_result(context.workflow.graph.dataset).features, CIC_FEATURES):
            on_click = partial(session.apply_change, "", partial(_store_simulated_capture, session))
            tooltip = "These simulated flows have CICFlowMeter's columns, so the detector gives its verdicts too."
            st.button("Try it on a simulated capture", help=tooltip, on_click=on_click, type="tertiary")


def render_clock_selector() -> ClockFormat:
    """Render the choice of the logs' clock, and return it."""
    label, tooltip = (
        "If the times have no AM or PM",
        "This applies to the logs, and to a baseline that is learned next.",
    )
    clock = render_selectbox("log-clock", label, list(_CLOCK_TITLES), None, _CLOCK_TITLES.__getitem__, help=tooltip)
    return cast(ClockFormat, clock)


def render_baseline_controls(context: PageContext, clock: ClockFormat) -> None:
    """Render the baseline's uploader, the progress of learning one, and the current baseline with its download."""
    session = context.session
    tooltip = "A baseline records how busy each service normally is. Give a baseline.json, or logs to learn one from."
    label = "Baseline, or logs of an ordinary period"
    render_uploader("baseline", label, partial(upload_baseline, session, clock), tooltip)
    with st.container(gap="xsmall"):
        if task := session.tab.baseline_task:
            if not isinstance(context.submit_tasks([task])[0], Pending):
                st.rerun()
            context.render_progress(ResultPendingError(task))
            st.button("Cancel", "cancel-baseline", on_click=cancel_baseline_task, args=[session], type="tertiary")
        if not (stored := get_baseline(session)):
            return
        baseline = parse_baseline(content := stored.content)
        period = " to ".join(f"{convert_to_datetime(time):%Y-%m-%d %H:%M}" for time in (baseline.start, baseline.end))
        flows = pluralize(baseline.flow_count, "simulated flow" if baseline.is_simulated else "flow")
        st.caption(f"The baseline from **{escape_markdown(stored.name)}** covers {flows}, from {period} UTC.")
        with st.container(horizontal=True):
            file_name = f"{format_download_stem('baseline', Provenance(is_simulated=baseline.is_simulated))}.json"
            render_download_button("Download baseline", lambda: content, file_name, "application/json", type="tertiary")
            on_click = partial(session.apply_change, "", partial(replace_baseline, session, None))
            st.button("Remove", "remove-baseline", on_click=on_click, icon=":material/delete:", type="tertiary")
        if baseline.notes:
            with st.expander(f"{pluralize(len(baseline.notes), 'note')} on the baseline", type="compact"):
                render_notes(baseline.notes)
