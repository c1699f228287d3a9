"""Apply the user actions that load, learn and remove the baseline, and that open the simulated log with its own."""

from dataclasses import replace

from ids_core.config import ClockFormat
from ids_core.exceptions import InputError
from ids_core.io import Upload
from ids_core.monitoring import (
    SIMULATED_BASELINE_LOG_NAME,
    SIMULATED_LOG_NAME,
    fit_baseline,
    is_baseline_file,
    read_baseline,
    read_flow_log,
    serialize_baseline,
    simulate_conn_log,
)
from ids_core.utils import ProgressCallback, format_list
from ids_core.workflow import PROGRESS, Task, TaskInput
from ids_ui.scheduler import Failed, Pending, get_scheduler
from ids_ui.state.session import Session
from ids_ui.state.uploads import get_uploads, is_slow_to_read, store_uploads
from ids_ui.state.workspace import StoredBaseline


def get_baseline(session: Session) -> StoredBaseline | None:
    """Return the baseline for this tab's logs. The simulated log's own baseline never applies to other logs."""
    workspace, uploads = session.workspace, get_uploads(session, "score")
    if uploads and workspace.simulated_baseline and uploads.key == workspace.simulated_log_key:
        return workspace.simulated_baseline
    return workspace.baseline


def upload_baseline(session: Session, clock: ClockFormat, files: list[Upload]) -> None:
    """Store a baseline file, or start to learn from logs. The current baseline stays until that has succeeded."""
    if not (baseline_names := [file.name for file in files if is_baseline_file(file)]):
        arguments = TaskInput.with_unique_key(files), clock, PROGRESS
        with session.edit_tab() as tab:
            tab.baseline_logs = files
            tab.baseline_task = Task(
                "Learning the baseline", _learn_baseline, *arguments, is_slow=is_slow_to_read(files)
            )
    elif len(files) > 1:
        raise InputError(f"{baseline_names[0]} is a baseline. Upload it alone, or upload only logs to learn from.")
    else:
        replace_baseline(session, StoredBaseline(files[0].name, serialize_baseline(read_baseline(files[0]))))


def _learn_baseline(files: list[Upload], clock: ClockFormat, progress: ProgressCallback) -> StoredBaseline:
    baseline = fit_baseline(read_flow_log(files, clock, progress))
    return StoredBaseline(format_list((file.name for file in files), 3), serialize_baseline(baseline))


def apply_learned_baseline(session: Session) -> None:
    """Store the baseline that the tab's task has learned, if it has finished. Raise its `InputError` if it failed."""
    task = session.tab.baseline_task
    if not task or isinstance(status := get_scheduler().get_status(session.client_id, task), Pending):
        return
    cancel_baseline_task(session)
    if isinstance(status, Failed):
        raise status.to_exception()
    replace_baseline(session, status.value)


def cancel_baseline_task(session: Session) -> None:
    """Stop learning a baseline, and delete the logs that were uploaded for it."""
    with session.edit_tab() as tab:
        task, tab.baseline_task, tab.baseline_logs = tab.baseline_task, None, []
    if task:
        get_scheduler().discard_entry(task.key)


def replace_baseline(session: Session, baseline: StoredBaseline | None) -> None:
    """Use `baseline`, or none, in place of the current one, and offer to undo the loss of an uploaded one."""
    with session.edit_workspace() as workspace:
        previous, is_simulated = workspace.baseline, get_baseline(session) is not workspace.baseline
        if is_simulated:
            workspace.simulated_baseline = None
        if baseline or not is_simulated:
            workspace.baseline = baseline
    cancel_baseline_task(session)
    if previous and previous != workspace.baseline:

        def restore_baseline() -> None:
            with session.edit_workspace() as workspace:
                if workspace.baseline != baseline:
                    raise InputError("This cannot be undone, because the baseline has been changed again since.")
                workspace.baseline = previous

        session.clear_messages()
        text = f"The baseline from {previous.name} was {'replaced' if baseline else 'removed'}."
        session.add_notification(text, restore_baseline)


def open_simulated_log(session: Session) -> None:
    """Store the simulated log, with a baseline from the simulated day before. An uploaded baseline is retained."""
    quiet_log = Upload(SIMULATED_BASELINE_LOG_NAME, simulate_conn_log(with_attacks=False))
    baseline = _learn_baseline([quiet_log], "unknown", PROGRESS.value)
    store_uploads(session, "score", [Upload(SIMULATED_LOG_NAME, simulate_conn_log())])
    with session.edit_workspace() as workspace:
        workspace.simulated_baseline = replace(baseline, name="the simulated day before")
        workspace.simulated_log_key = workspace.uploads[-1].files.key
