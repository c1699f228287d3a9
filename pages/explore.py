"""The Explore page plots the metrics of each classifier against the number of features."""

import streamlit as st

from ids_core.evaluation import Study
from ids_core.utils import capitalize_first
from ids_ui.plots import (
    HEATMAP_METRICS,
    plot_class_recall,
    plot_metric_curve,
    plot_recall_heatmap,
    plot_subset_heatmap,
    plot_trial_times,
)
from ids_ui.presentation import Provenance
from ids_ui.shell import get_page_path, render_page
from ids_ui.views import (
    EXPLORE_INTRODUCTION,
    create_trial_click_handler,
    format_metric_caption,
    get_visible_classifiers,
    render_classifier_cards,
    render_classifier_controls,
    render_confusion_matrix,
    render_confusion_unit_selector,
    render_curve_selector,
    render_explore_progress,
    render_feature_controls,
    render_heatmap_selector,
    render_knee_caption,
    render_selected_features,
    submit_explore_trials,
)
from ids_ui.widgets import (
    render_chart,
    render_errors,
    render_notes,
    render_selectbox,
    render_tabs,
    render_toggle,
    render_two_columns,
    render_warnings,
)

# At this height in pixels, a whole chart is visible without scrolling in a window that is 720 pixels high.
CHART_HEIGHT = 280
SUBSET_HELP = "A group is one of the study's fixed sets of features. You can change them on the Features page."

with render_page("explore", "What do I gain and lose with these features?") as context:
    session, settings = context.session, context.settings
    classifiers = get_visible_classifiers(settings)
    with st.sidebar:
        st.page_link(get_page_path("data"), label="**Upload your own flows**", icon=":material/upload:")
        render_feature_controls(context)
        count_container = st.container()
        include_search = render_toggle(
            "search-curve", "Draw the search's curve too", disabled=settings.ranker == "search"
        )
        render_classifier_controls(settings)
        progress_container = st.container()
    overview = st.container(gap="xsmall")
    overview.markdown(EXPLORE_INTRODUCTION)

    split = context.require_result(context.workflow.graph.split)
    ranking = context.require_result(context.workflow.graph.ranking)
    provenance, has_benign_class = Provenance(split.is_leaky), bool(split.benign_class_indices)
    selected_count, feature_count = len(ranking.select_features(settings)), len(ranking.get_top_indices())
    count_container.markdown(f"**{selected_count}** of {feature_count} features kept")
    trials = submit_explore_trials(context, ranking, classifiers, include_search=include_search)
    current_results, subset_results = trials.current_trials.results, trials.subset_trials.results
    on_subset_click = create_trial_click_handler(session, subset_results)
    with progress_container:
        render_explore_progress(trials)
    with overview:
        with st.container(gap="xsmall"):
            render_classifier_cards(context, trials.current_trials, classifiers)
            render_warnings(note.text for note in ranking.build_selection_notes(settings))
            render_errors(trials.failures)
        left, right = render_two_columns(6, 5)
        confusion_container = st.container(gap="xsmall")

    left, right = left.container(gap="xsmall"), right.container(gap="xsmall")
    with left.container(horizontal=True, vertical_alignment="center"):
        selector_container = st.container(width="content")
        shows_confusion = render_toggle("confusion", "Confusion matrix")
    heatmap_metric = "recall"
    if shows_confusion:
        with selector_container:
            shows_shares = render_confusion_unit_selector()
        with confusion_container:
            render_confusion_matrix(context, provenance, shows_shares=shows_shares)
    else:
        with selector_container:
            curve_metric = render_curve_selector(session, has_benign_class=has_benign_class)
        with left:
            chart = plot_metric_curve(
                trials.curve_results, classifiers, feature_count, selected_count, curve_metric, CHART_HEIGHT
            )
            ranked_results = [result for result in trials.curve_results if result.selection.selection_mode != "name"]
            render_chart("curve", chart, provenance, create_trial_click_handler(session, ranked_results))
            st.caption(format_metric_caption(curve_metric, trials.curve_results))
            render_knee_caption(session, trials.curve_results, is_provisional=trials.is_pending)
        with right:
            heatmap_metric = render_heatmap_selector(has_benign_class=has_benign_class)
            chart = plot_recall_heatmap(current_results, split.trained_classes, heatmap_metric, CHART_HEIGHT)
            render_chart("recall", chart, provenance, create_trial_click_handler(session, current_results))
            spec = HEATMAP_METRICS[heatmap_metric]
            benign_help = " All benign classes count as one." if len(split.benign_class_indices) > 1 else ""
            st.caption(f"**{capitalize_first(spec.title)}:** {spec.description}{benign_help} Point at a cell for more.")

    left, right = render_two_columns(6, 5)
    with left:
        st.subheader("Training and prediction time", anchor=False)
        scope = render_tabs("times", "Which trials", {"now": "With these features", "groups": "In every group"})
        results = subset_results if scope == "groups" else current_results
        render_chart("times", plot_trial_times(results), on_click=create_trial_click_handler(session, results))
    with right:
        st.subheader("One class across the groups", anchor=False)
        class_name = render_selectbox("class", "Class", split.trained_classes, split.trained_classes[-1])
        chart = plot_class_recall(subset_results, classifiers, class_name, selected_count)
        render_chart("class", chart, provenance, on_subset_click)

    with st.container():
        if trials.current_trials.total_count:
            render_selected_features(context, split, ranking)
    with st.container():
        if render_toggle("every-group", "Show every class in every group", help=SUBSET_HELP):
            chart = plot_subset_heatmap(subset_results, split.trained_classes, heatmap_metric)
            render_chart("groups", chart, provenance, on_subset_click)
    render_notes(Study(split, ranking, settings.feature_selections, tuple(subset_results)).notes)
