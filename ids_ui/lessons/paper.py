"""The reproduction lesson shows the paper's Tables 2, 3 and 5, and reproduces them if CIC-IDS2017 is loaded."""

import streamlit as st

from ids_core.reproduction import (
    PAPER_CITATION,
    compare_published_counts,
    compare_published_igr,
    compare_published_recall,
    get_paper_settings,
    is_cicids2017,
    load_published_table,
)
from ids_core.utils import pluralize
from ids_core.workflow import Workflow, compute_study
from ids_ui.lessons.base import Lesson, create_holdout_workflow
from ids_ui.plots import (
    Chart,
    plot_published_class_sizes,
    plot_published_igr,
    plot_published_recall,
    plot_reproduction_parity,
)
from ids_ui.presentation import Provenance, format_count_agreement, format_igr_agreement, format_recall_agreement
from ids_ui.scheduler import Priority
from ids_ui.shell import PageContext
from ids_ui.widgets import render_radio

_TABLE_TITLES = {"2": "Table 2: rows of each class", "3": "Table 3: IGR", "5": "Table 5: macro recall"}
_TABLE_DESCRIPTIONS = {
    "2": "Table 2 counts each class's rows after the large ones are cut down and the small ones raised.",
    "3": "Table 3 ranks the features by their information gain ratio (IGR).",
    "5": "Table 5 compares three classifiers on the features above each IGR threshold. Its scores are inflated, "
    "because the paper oversamples before it sets the test rows aside.",
}
_TABLE_EXERCISES = {
    "2": "Find the classes that have more rows after resampling than were captured. Where do those rows come from?",
    "3": "Look up the three best features. Do they describe an attack, or the machine that sent it?",
    "5": "Find the fewest features that you would settle for, and then do the same on the Explore page.",
}
_TABLE_PLOTTERS = {"2": plot_published_class_sizes, "3": plot_published_igr, "5": plot_published_recall}
_IGR_THRESHOLD = 0.4


def _reproduce_table(table_number: str, workflow: Workflow) -> tuple[str, Chart]:
    """Return a heading and a parity chart that compare the results of `workflow` with a published table."""
    if table_number == "2":
        table = compare_published_counts(workflow.run_task(workflow.graph.split))
        return format_count_agreement(table), plot_reproduction_parity(2, table, table["class"], "Rows")
    if table_number == "3":
        table = compare_published_igr(workflow.run_task(workflow.graph.ranking))
        return format_igr_agreement(table), plot_reproduction_parity(3, table, table["feature"], "IGR")
    table = compare_published_recall(compute_study(workflow).results)
    labels = table["classifier"].str.upper() + ", " + table["threshold"]
    return format_recall_agreement(table), plot_reproduction_parity(5, table, labels, "Macro recall", is_percent=True)


def _describe_selected_features(workflow: Workflow) -> str:
    ranking = workflow.run_task(workflow.graph.ranking)
    selected_count, total_count = len(ranking.select_by_threshold(_IGR_THRESHOLD)), len(ranking.get_top_indices())
    return (
        f"It keeps {selected_count} of {pluralize(total_count, 'feature')}. IGR depends on the flows and on their "
        "balance, so the same threshold can keep quite other features."
    )


def build_reproduction_lesson(context: PageContext) -> Lesson:
    """Build the lesson that plots a published table, against its reproduction if the paper's dataset is loaded."""
    with st.sidebar:
        table_number = render_radio("paper-table", "Table", _TABLE_TITLES, "3")
    workflow = context.get_workflow(Priority.VISIBLE).with_settings(get_paper_settings(context.settings))
    if is_paper_dataset := is_cicids2017(context.require_result(context.workflow.graph.dataset)):
        heading, chart = _reproduce_table(table_number, workflow.with_local_flows(None))
        hint = "A point on the dotted line agrees with the paper. On only a part of its data, expect larger gaps."
    else:
        heading = f"The paper's Table {table_number}, as published"
        chart = _TABLE_PLOTTERS[table_number](load_published_table(int(table_number)))
        hint = "Load CIC-IDS2017 on the Data page, and our own run appears beside it."
    published_count = int((load_published_table(3)["igr"] > _IGR_THRESHOLD).sum())
    return Lesson(
        heading=heading,
        explanation=f"{_TABLE_DESCRIPTIONS[table_number]} {hint}",
        chart=chart,
        exercise=_TABLE_EXERCISES[table_number],
        question=f"In the paper, an IGR threshold of {_IGR_THRESHOLD} keeps {published_count} features. How many does "
        "it keep of the loaded data?",
        compute_answer=lambda: _describe_selected_features(create_holdout_workflow(context)),
        provenance=Provenance(is_leaky=table_number == "5", is_simulated=None if is_paper_dataset else False),
        citation=PAPER_CITATION,
    )
