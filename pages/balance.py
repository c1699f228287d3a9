"""The Balance page shows the effect of resampling on each class."""

import streamlit as st

from ids_core.preprocessing import RESAMPLERS
from ids_core.settings import get_setting_bounds
from ids_ui.plots import compute_chart_height, plot_resampled_classes
from ids_ui.shell import render_page
from ids_ui.views import render_oversampling_report, render_sampling_plan_editor, render_split_downloads
from ids_ui.widgets import bind_setting, render_chart, render_notes, render_number_setting, render_radio_setting

PROTOCOL_TITLES = {"holdout": "Holdout: split first", "paper": "Paper: oversample first"}
PROTOCOL_HELP = (
    "Holdout sets the test flows aside before any row is made up. The paper does it afterwards, which inflates the "
    "scores."
)
FLOOR_HELP = "The resampler makes up for a class smaller than this. The count includes the test rows."
TEST_FRACTION_HELP = "This fraction of each class is set aside for testing. Cross-validation on Compare ignores it."

with render_page("balance", "What did resampling do to each class?") as context:
    resampler = RESAMPLERS[context.settings.resampler]
    with st.sidebar:
        render_radio_setting("protocol", "Protocol", PROTOCOL_TITLES, PROTOCOL_HELP)
        binding = bind_setting("test_fraction", from_widget=lambda fraction: round(fraction, 9))
        minimum, maximum = get_setting_bounds("test_fraction")
        st.number_input("Test fraction", minimum, maximum, step=0.05, format="%g", help=TEST_FRACTION_HELP, **binding)
        render_number_setting("cap", "Cap: most rows in a class", 1000, "A larger class is cut down to this at random.")
        render_number_setting("floor", "Floor: rows wanted in a class", 500, FLOOR_HELP)
        binding = bind_setting("resampler", options=list(RESAMPLERS))
        st.selectbox("Resampler", format_func=lambda name: RESAMPLERS[name].title, **binding)
        render_number_setting("seed", "Seed", help="Another seed draws other rows, and shows how much is luck.")
        with st.expander("More settings"):
            if resampler.has_m_neighbors:
                render_number_setting("m", "m: neighbours that judge danger")
            if resampler.has_k_neighbors:
                render_number_setting("k", "k: neighbours to blend with")
            render_number_setting(
                "total", "Most rows to add in all", 10_000, "With many classes, this lowers the floor."
            )

    # The plan is fast and always available, so its table stays visible while the split is pending or has failed.
    class_plans = context.require_result(context.workflow.graph.sampling_plan, timeout=3)
    split = None
    height = compute_chart_height(len(class_plans), 22) + 25
    with st.container(), context.render_section(height):
        split = context.require_result(context.workflow.graph.split)
        render_chart("balance", plot_resampled_classes(split))

    st.subheader("The plan for each class", anchor=False)
    render_sampling_plan_editor(context.session, class_plans)

    with st.container(height="content" if split else 2 * height, border=False):
        if split:
            render_notes(split.notes)
            render_split_downloads(context.session, split)
            if split.oversampling_reports:
                st.subheader("Oversampling", anchor=False)
                render_oversampling_report(split)
