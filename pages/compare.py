"""The Compare page tests the differences between scenarios for significance."""

import streamlit as st

from ids_core.config import TrafficConfig
from ids_core.workflow import compute_traffic_matrix
from ids_ui.scheduler import Priority
from ids_ui.shell import render_page
from ids_ui.views import (
    render_comparison_charts,
    render_dataset_panel,
    render_experiment_downloads,
    render_experiment_progress,
    render_experiment_tables,
    render_run_controls,
    render_scenario_cards,
    render_scenario_controls,
    render_scenario_selection,
    render_traffic_matrix,
)

with render_page("compare", "How do my scenarios differ, and is the difference significant?") as context:
    session, workflow = context.session, context.get_workflow(Priority.VISIBLE)
    with st.sidebar:
        config = render_scenario_controls(session)
    with st.container():
        render_dataset_panel(context)
    scenarios = {}
    with st.container(), context.render_section():
        scenarios = render_scenario_selection(session, workflow, config)
    with st.sidebar:
        render_run_controls(session, config, scenarios)

    comparison, is_first_dataset, is_simulated = None, True, False
    with st.container(), context.render_section(130 + 33 * len(scenarios)):
        if scenarios and (experiment := render_experiment_progress(session, workflow, scenarios, config)):
            dataset_name = render_experiment_tables(experiment)
            comparison = experiment.comparisons[dataset_name]
            is_first_dataset = dataset_name == next(iter(experiment.comparisons))
            is_simulated = experiment.design.datasets[dataset_name].flows.is_simulated
            render_experiment_downloads(session, experiment, scenarios)
    with st.container():
        render_scenario_cards(
            session, scenarios, comparison, is_editable=not config.preset, is_first_dataset=is_first_dataset
        )
    if comparison and len(comparison.rows) > 1:
        with st.container(), context.render_section():
            traffic_configs = {result.scenario.get_stage_config(TrafficConfig) for result in comparison.rows}
            if is_first_dataset and len(traffic_configs) > 1:
                st.subheader("Detectors against mixes", anchor=False)
                if matrix := compute_traffic_matrix(workflow, comparison.rows):
                    render_traffic_matrix(matrix)
        render_comparison_charts(comparison, is_simulated=is_simulated)
