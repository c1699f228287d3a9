"""The Save menu downloads the project, the detector and the report."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import IO

import streamlit as st

from ids_core.exceptions import InputError
from ids_core.io import Flows
from ids_core.persistence import PROJECT_PRIVACY_NOTICE, Project, export_detector, write_project
from ids_core.workflow import ReportData, Workflow, attach_detector, compute_report_data
from ids_ui.inputs import parse_comparison_config
from ids_ui.presentation import Provenance
from ids_ui.report import render_report
from ids_ui.scheduler import Priority
from ids_ui.shell.context import PageContext
from ids_ui.shell.experiment import run_scheduled_jobs
from ids_ui.state import Session, load_project_datasets, load_test_flows
from ids_ui.widgets import format_download_stem, render_download_button

_FileWriter = Callable[[Session, Workflow, IO[bytes]], None]


def render_save_popover(context: PageContext) -> None:
    """Render the download buttons. Their tasks are requested only while the popover is open."""
    popover = st.popover("Save", icon=":material/download:", key="save", on_change="rerun")
    if not popover.open:
        return
    session, workflow = context.session, context.workflow
    with popover, st.container(width=360), context.render_section():
        workflow.resolve_choice()
        _render_save_button(session, "Project", "flowgain", _write_project)
        st.caption(f"This keeps the settings, the detector, the pins and their comparison. {PROJECT_PRIVACY_NOTICE}")
        with st.container(), context.render_section():
            context.require_result(workflow.plan_detector())
            _render_save_button(session, "Detector", "joblib", _write_detector)
        st.caption("This is a scikit-learn estimator, which joblib can load wherever Flowgain is installed.")
        with st.container(), context.render_section():
            report_data = _compute_report_data(session, context.get_workflow(Priority.VISIBLE))
            _render_save_button(session, "Report", "html", _write_report, is_leaky=report_data.is_leaky)
        advice = " The report on all datasets is on the Compare page." if session.workspace.datasets else ""
        st.caption(f"This is one HTML page about the detector, its rivals and the pins. It opens offline.{advice}")


def _render_save_button(
    session: Session, label: str, suffix: str, write_file: _FileWriter, *, is_leaky: bool = False
) -> None:
    """Render a button that fetches its results from the scheduler on click, and so keeps none of them in memory."""

    def build_content() -> bytes:
        write_file(session, session.create_blocking_workflow(), stream := io.BytesIO())
        return stream.getvalue()

    file_name = f"{format_download_stem(label, Provenance(is_leaky))}.{suffix}"
    render_download_button(label, build_content, file_name)


def _write_project(session: Session, workflow: Workflow, stream: IO[bytes]) -> None:
    flows, scenarios = session.workspace.flows, session.workspace.scenarios
    config = parse_comparison_config(session.view_state).drop_unknown_names(scenarios)
    choice, test_flows = workflow.resolve_choice(), _find_test_flows(session, workflow)
    project = Project(flows, workflow.settings, choice, scenarios, comparison=config, test_flows=test_flows)
    project = replace(project, datasets=load_project_datasets(session, workflow))
    write_project(attach_detector(project, workflow.executor), stream)


def _find_test_flows(session: Session, workflow: Workflow) -> Flows | None:
    """Return the flows to test on, or None if they are unreadable, which Checks reports and must not prevent saving."""
    try:
        return load_test_flows(session, workflow)
    except InputError:
        return None


def _write_detector(_session: Session, workflow: Workflow, stream: IO[bytes]) -> None:
    export_detector(workflow.run_task(workflow.plan_detector()), stream)


def _write_report(session: Session, workflow: Workflow, stream: IO[bytes]) -> None:
    stream.write(render_report(_compute_report_data(session, workflow)))


def _compute_report_data(session: Session, workflow: Workflow) -> ReportData:
    config, test_flows = parse_comparison_config(session.view_state), _find_test_flows(session, workflow)
    return compute_report_data(workflow, session.workspace.scenarios, config, test_flows, run_scheduled_jobs)
