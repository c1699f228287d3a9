"""The Score page finds the incidents in new logs, and applies the current detector to them."""

import streamlit as st

from ids_ui.shell import render_page
from ids_ui.state import get_uploads
from ids_ui.views import (
    render_allowlist_controls,
    render_allowlist_rules,
    render_baseline_controls,
    render_clock_selector,
    render_local_traffic_panel,
    render_log_uploader,
    render_scoring_results,
    render_simulated_examples,
)
from ids_ui.widgets import render_percent_setting

with render_page("score", "What is in these logs, and where should I look first?") as context:
    session = context.session
    uploads = get_uploads(session, "score")
    with st.sidebar:
        log_container, baseline_container = st.container() if uploads else None, st.container()
        render_allowlist_controls(session)
        clock = render_clock_selector()
        with baseline_container:
            render_baseline_controls(context, clock)
        render_percent_setting(
            "unfamiliar", "Benign flows that may be called unfamiliar (%)", context.settings.unfamiliar, 0.5, 50
        )
        st.caption(
            "An unfamiliar flow raises no alert, but is unlike any benign flow that the detector has seen. At 0, no "
            "flow is called unfamiliar. If you have given your own traffic and a budget, the budget decides instead."
        )
    with log_container or st.container():
        render_log_uploader(session)
    with st.container(), context.render_section():
        if uploads:
            render_scoring_results(context, uploads, clock)
        else:
            render_simulated_examples(context)
            render_allowlist_rules(session, None)
    with st.container():
        render_local_traffic_panel(context)
