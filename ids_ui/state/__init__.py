"""Define the session, the workspace and the actions that change them."""

from ids_ui.state.actions import add_scenarios, apply_scenario, create_scenario, remove_scenario, rename_scenario
from ids_ui.state.allowlist import add_allowlist_rule, get_allowlist, remove_allowlist_rule, upload_allowlist
from ids_ui.state.baseline import (
    apply_learned_baseline,
    cancel_baseline_task,
    get_baseline,
    open_simulated_log,
    replace_baseline,
    upload_baseline,
)
from ids_ui.state.connection import connect_session, get_session
from ids_ui.state.datasets import (
    add_dataset,
    get_first_dataset_name,
    load_dataset_flows,
    load_dataset_workflow,
    load_project_datasets,
    remove_dataset,
    rename_dataset,
    select_dataset_benign,
    select_dataset_label,
    split_dataset,
)
from ids_ui.state.local_traffic import (
    accept_preview,
    cancel_preview,
    plan_preview_flows,
    remove_local_flows,
    start_preview,
    sync_local_filter,
    update_preview,
)
from ids_ui.state.session import Notification, RunTimer, Session, ValidationMessage
from ids_ui.state.table_edits import (
    COLUMN_ROLES,
    TableEdits,
    build_column_table,
    translate_class_edits,
    translate_column_edits,
)
from ids_ui.state.uploads import (
    apply_load_result,
    discard_unlabeled_input,
    discard_upload,
    get_uploads,
    is_slow_to_read,
    load_test_flows,
    open_initial_input,
    replace_workspace,
    select_label,
    start_loading,
    store_uploads,
)
from ids_ui.state.workspace import MissingUploadError, Preview, StoredDataset

__all__ = [
    "COLUMN_ROLES", "MissingUploadError", "Notification", "Preview", "RunTimer", "Session", "StoredDataset",
    "TableEdits", "ValidationMessage", "accept_preview", "add_allowlist_rule", "add_dataset", "add_scenarios",
    "apply_learned_baseline", "apply_load_result", "apply_scenario", "build_column_table", "cancel_baseline_task",
    "cancel_preview", "connect_session", "create_scenario", "discard_unlabeled_input", "discard_upload",
    "get_allowlist", "get_baseline", "get_first_dataset_name", "get_session", "get_uploads", "is_slow_to_read",
    "load_dataset_flows", "load_dataset_workflow", "load_project_datasets", "load_test_flows", "open_initial_input",
    "open_simulated_log", "plan_preview_flows", "remove_allowlist_rule", "remove_dataset", "remove_local_flows",
    "remove_scenario", "rename_dataset", "rename_scenario", "replace_baseline", "replace_workspace",
    "select_dataset_benign", "select_dataset_label", "select_label", "split_dataset", "start_loading", "start_preview",
    "store_uploads", "sync_local_filter", "translate_class_edits", "translate_column_edits", "update_preview",
    "upload_allowlist", "upload_baseline",
]  # fmt: skip
