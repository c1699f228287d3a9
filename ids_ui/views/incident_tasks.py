"""Plan the tasks of the Score page that read the logs, find their incidents and apply the allowlist."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime

from ids_core.config import ClockFormat
from ids_core.detection import Detector
from ids_core.exceptions import InputError
from ids_core.io import Upload
from ids_core.monitoring import (
    Detection,
    FlowLog,
    Incident,
    apply_allowlist,
    find_incidents,
    parse_allowlist,
    parse_baseline,
    read_flow_log,
    to_ecs_lines,
)
from ids_core.utils import compute_digest
from ids_core.workflow import PROGRESS, Task, TaskInput
from ids_ui.scheduler import Pending, Priority
from ids_ui.shell import PageContext, ResultPendingError
from ids_ui.state import get_baseline, is_slow_to_read


@dataclass(frozen=True, eq=False)
class _Findings:
    detection: Detection
    incidents: list[Incident]
    """The cache measures the flow indices of these incidents, since it looks into lists but not into tuples."""


@dataclass(frozen=True, eq=False)
class IncidentList:
    """The list holds what the allowlist leaves of a log whose flows start between `start` and `end` (Unix seconds)."""

    detection: Detection
    alerts_file: bytes
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class IncidentResults:
    """The results pair the incidents with the task of their log. `is_classifier_pending` means that more may follow."""

    incident_list: IncidentList
    log_task: Task[FlowLog]
    is_classifier_pending: bool


def _find_incidents(log: FlowLog, baseline_file: bytes) -> _Findings:
    detection = find_incidents(log, parse_baseline(baseline_file) if baseline_file else None)
    return _Findings(detection, list(detection.incidents))


def _list_incidents(log: FlowLog, findings: _Findings, allowlist_file: bytes, today: date) -> IncidentList:
    detection = apply_allowlist(log, findings.detection, parse_allowlist(allowlist_file), today)
    start, end = (float(log.start[0]), float(log.start[-1])) if len(log.start) else (0, 0)
    return IncidentList(detection, to_ecs_lines(detection), start, end)


def _wrap_file(content: bytes) -> TaskInput[bytes]:
    return TaskInput(content, compute_digest(content))


def load_incidents(
    context: PageContext,
    uploads: TaskInput[list[Upload]],
    clock: ClockFormat,
    detector_task: Task[Detector] | None,
) -> IncidentResults:
    """Return the incidents in `uploads`. They include the detector's alerts once those are ready, and never wait."""
    baseline, is_slow = get_baseline(context.session), is_slow_to_read(uploads.value)
    baseline_file = _wrap_file(baseline.content if baseline else b"")

    def plan_findings(detector: Task[Detector] | None) -> tuple[Task[FlowLog], Task[_Findings]]:
        log = Task(
            "Reading the logs", read_flow_log, uploads, clock, PROGRESS, detector,
            is_slow=is_slow or detector is not None, holds_flows=True,
        )  # fmt: skip
        return log, Task("Finding incidents", _find_incidents, log, baseline_file, is_slow=is_slow)

    (log_task, findings_task), is_classifier_pending = plan_findings(None), False
    if isinstance(context.submit_tasks([findings_task])[0], Pending):
        context.require_results([log_task], Priority.VISIBLE)  # Only this task reports its progress.
    context.require_results([findings_task], Priority.VISIBLE)
    if detector_task:
        with suppress(InputError):  # The section of the verdicts reports why the detector failed.
            try:
                classified_log_task, classified_findings_task = plan_findings(detector_task)
                context.require_results([classified_findings_task], Priority.VISIBLE)
                log_task, findings_task = classified_log_task, classified_findings_task
            except ResultPendingError:
                is_classifier_pending = True
    arguments = log_task, findings_task, _wrap_file(context.session.workspace.allowlist_file), datetime.now(UTC).date()
    incident_list = context.require_result(Task("Applying the allowlist", _list_incidents, *arguments), timeout=0.5)
    return IncidentResults(incident_list, log_task, is_classifier_pending)
