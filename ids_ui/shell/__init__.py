"""Provide the navigation, the toolbar and the context in which a page runs."""

from ids_ui.shell.context import PageContext, ResultPendingError, TrialBatch
from ids_ui.shell.experiment import RunsPendingError, build_experiment_inputs, run_scheduled_experiment
from ids_ui.shell.navigation import dispatch_page, get_page_path
from ids_ui.shell.page import render_page
from ids_ui.shell.streamlit_patches import patch_streamlit

__all__ = [
    "PageContext", "ResultPendingError", "RunsPendingError", "TrialBatch", "build_experiment_inputs", "dispatch_page",
    "get_page_path", "patch_streamlit", "render_page", "run_scheduled_experiment",
]  # fmt: skip
