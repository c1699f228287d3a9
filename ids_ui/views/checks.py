"""Render the diagnostic views of the Checks page."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from ids_core.datasets import CLOCK_DESCRIPTIONS
from ids_core.diagnostics import (
    ALERT_OR_NOVEL_COLUMN,
    MAX_FAMILY_COUNT,
    FollowUpCheck,
    build_error_table,
    evaluate_partly_learned_attacks,
    evaluate_unseen_attacks,
    find_separating_features,
    get_confusion_cell_flows,
    group_attack_families,
    list_learned_classes,
)
from ids_core.evaluation import Result
from ids_core.exceptions import InputError
from ids_core.experiments import compare_macro_recall, later_variants
from ids_core.preprocessing import Split
from ids_core.utils import format_list, format_percent
from ids_core.workflow import (
    compute_external_validation,
    compute_findings,
    evaluate_unseen_families,
    run_scenarios,
)
from ids_ui.plots import plot_confusion_matrix, plot_temporal_validation
from ids_ui.presentation import (
    CLASS_PERCENT_COLUMNS,
    EXTERNAL_PERCENT_COLUMNS,
    Provenance,
    build_class_metrics_table,
    format_detector_summary,
    format_evaluation_rows,
)
from ids_ui.scheduler import Priority
from ids_ui.shell import PageContext, get_page_path
from ids_ui.state import Session, TableEdits, load_test_flows, store_uploads
from ids_ui.views.retraining import render_common_features_button
from ids_ui.widgets import (
    TOGGLE_ON,
    escape_markdown,
    render_chart,
    render_flow_table,
    render_radio_setting,
    render_selectbox,
    render_table,
    render_table_editor,
    render_uploader,
    render_warnings,
)

_FOLLOW_UP_LABELS = {
    "protocol": "Switch to holdout",
    "errors": "See the errors",
    "noise": "Repeat with seeds",
    "shortcuts": "Try without them",
    "chance": "See chance levels",
    "elsewhere": "See these attacks",
    "data": "See duplicates",
}
_FOLLOW_UP_PAGES = {"data": "data", "chance": "features", "noise": "compare", "shortcuts": "compare"}


def _apply_follow_up(session: Session, follow_up: FollowUpCheck) -> None:
    if follow_up == "protocol":
        session.update_settings(protocol="holdout")
    elif follow_up == "data":
        session.view_state["show"] = "duplicates"
    elif follow_up == "noise":
        session.view_state |= {"pin-set": "classifiers", "repeat": TOGGLE_ON}
    elif follow_up == "shortcuts":
        session.view_state["pin-set"] = follow_up
    elif follow_up in DIAGNOSTIC_VIEWS:
        session.view_state["check"] = follow_up


def _render_findings(context: PageContext, result: Result) -> None:
    st.markdown(format_detector_summary(result))
    findings = compute_findings(context.workflow)
    if not findings:
        st.success("Nothing stands out. The checks on the left and the Compare page look further.")
    for finding in findings:
        card = st.container(border=True, horizontal=True, vertical_alignment="center")
        card.container().markdown(f"**{finding.title}**  \n{escape_markdown(finding.evidence)}")
        follow_up = finding.follow_up
        on_click = partial(_apply_follow_up, context.session, follow_up)
        is_clicked = card.button(_FOLLOW_UP_LABELS[follow_up], f"follow-{finding.code}", on_click=on_click, width=165)
        if is_clicked and follow_up in _FOLLOW_UP_PAGES:
            st.switch_page(get_page_path(_FOLLOW_UP_PAGES[follow_up]))
    st.subheader("Class by class", anchor=False)
    st.caption(
        "Recall is the share of a class that gets its own name, and low and high are its 95% interval. Precision is "
        "the share of the flows given that name that deserve it, and F1 combines the two."
    )
    provenance = Provenance(context.require_result(context.workflow.graph.split).is_leaky)
    table = build_class_metrics_table(result)
    render_table("the detector by class", table, provenance, percent_columns=CLASS_PERCENT_COLUMNS)


def _render_error_analysis(context: PageContext, result: Result) -> None:
    split, trial = context.require_result(context.workflow.graph.split), result.trial
    errors = build_error_table(trial.scores)
    errors.index = cell_names = (errors["class"] + " called " + errors["called"]).tolist()

    def select_cell(row_index: int) -> None:
        if row_index in range(len(cell_names)):  # Any other index is a cell on the diagonal.
            context.session.view_state["cell"] = cell_names[row_index]

    rows_text = format_evaluation_rows(result)
    st.caption(f"The cells count the detector's verdicts on {rows_text}. The more errors, the stronger the colour.")
    render_chart("confusion", plot_confusion_matrix(trial.scores), Provenance(split.is_leaky), select_cell)
    if not cell_names:
        st.success(f"This detector made no error on {rows_text}.")
        return
    cell_name = render_selectbox(
        "cell",
        "Click a cell, or choose one",
        cell_names,
        format_func=lambda name: f"{name} ({errors['flows'][name]:,})",
    )
    true_class, predicted_class = errors["class"][cell_name], errors["called"][cell_name]
    separating_features = find_separating_features(split, trial, true_class, predicted_class)
    if len(separating_features):
        st.caption(
            "These features set the mistaken flows apart from the rightly named ones of their class. A separation of 1 "
            "means that their values do not overlap at all."
        )
        render_table(f"what sets apart {cell_name}", separating_features)
    synthetic_note = " Synthetic rows are not listed." if split.is_leaky else ""
    st.caption(f"These are the mistaken flows, in the files' units.{synthetic_note}")
    render_flow_table(f"flows of {cell_name}", get_confusion_cell_flows(split, trial, true_class, predicted_class))


def _render_unseen_families(context: PageContext, result: Result) -> None:
    split = context.require_result(context.workflow.with_holdout_protocol().graph.split)
    if not split.benign_class_indices:
        st.info("Without a benign class, every flow is called an attack, and none can go unnoticed.")
        return
    if len(families := group_attack_families(split)) < 2:
        st.info("This needs at least two kinds of attack: one to leave out, and another to learn from.")
        return
    st.caption(
        f"The detector is built again without each family of attacks, up to the {MAX_FAMILY_COUNT} largest, and then "
        "meets it. A flow is noticed if it raises an alert or is called unfamiliar. Copies of training flows are not "
        "tested, so a family can have fewer flows here than on Balance. This takes a few seconds for each family."
    )
    table, failures = evaluate_unseen_families(context.get_workflow(Priority.VISIBLE))
    if len(table):
        st.info(
            f"**On average it notices {format_percent(table[ALERT_OR_NOVEL_COLUMN].mean())} of a family that it never "
            f"saw.** Alerts alone detect {format_percent(table['alerted'].mean())}."
        )
        render_table("families left out", table, percent_columns=["alerted", "unfamiliar", ALERT_OR_NOVEL_COLUMN])
        if groups := [f"{family} ({format_list(classes)})" for family, classes in families.items() if len(classes) > 1]:
            st.caption(escape_markdown(f"Some attacks are left out together: {'; '.join(groups)}."))
    render_warnings(f"{family} could not be left out. {reason}" for family, reason in failures.items())


def _render_generalization(context: PageContext, result: Result) -> None:
    split = context.require_result(context.workflow.graph.split)
    st.markdown("**On other files**")
    _render_external_validation(context, split, result)
    _render_untested_attacks(split, result)
    st.markdown("**On the later part of the data**")
    if split.dataset.time_column:
        _render_temporal_validation(context)
    else:
        st.caption("This needs timestamps, and these flows have none.")


def _render_untested_attacks(split: Split, result: Result) -> None:
    """Render the detection rates of the attack classes that have no test rows."""
    tuning_clause = ", and neither are the flows that tuned the cut-off" if result.trial.tuned_for else ""
    rows_text = f"Copies of training flows are not tested{tuning_clause}, so Balance can count more flows."
    st.markdown("**On attacks that it never saw**")
    if len(unseen_attacks := evaluate_unseen_attacks(split, result.trial)):
        st.caption(f"The detector learned from no flow of these attacks. {rows_text}")
        render_table("unseen attacks", unseen_attacks, percent_columns=["flagged as attack"])
    else:
        st.caption("This needs a benign class, and an attack with a target of 0 on the Balance page.")
    if len(partly_learned_attacks := evaluate_partly_learned_attacks(split, result.trial)):
        st.markdown("**On attacks that it partly learned**")
        st.caption(f"The detector learned from some flows of these attacks, and is tested on others. {rows_text}")
        render_table("partly learned attacks", partly_learned_attacks, percent_columns=["flagged as attack"])


def _render_external_validation(context: PageContext, split: Split, result: Result) -> None:
    render_uploader(
        "test", "Labelled flows from another day or network", partial(store_uploads, context.session, "test")
    )
    test_flows = None
    with st.container(), context.render_section():
        if test_flows := load_test_flows(context.session, context.workflow):
            validation = compute_external_validation(context.workflow, test_flows)
            st.info(f"**{escape_markdown(validation.description)}**")
            render_warnings(note.text for note in validation.notes)
            provenance = Provenance(split.is_leaky)
            render_table("on other files", validation.table, provenance, percent_columns=EXTERNAL_PERCENT_COLUMNS)
            st.caption(f"The held-out recall is the detector's recall on {format_evaluation_rows(result)}.")
            learned_classes = list_learned_classes(split, result.trial.is_trained_on_rare)
            _render_class_mapping_editor(context.session, validation.table, learned_classes)
    render_common_features_button(context, test_flows, "test")


def _render_class_mapping_editor(session: Session, results: pd.DataFrame, learned_classes: list[str]) -> None:
    class_names = results["class"].tolist()

    def apply_edits(edits: TableEdits) -> None:
        mapping = {class_names[row_index]: cells["same as"] or "" for row_index, cells in edits.items()}
        session.update_settings(same_as=dict(session.settings.same_as) | mapping)

    expander = st.expander("Match classes that are spelled differently", key="match-classes", on_change="rerun")
    if expander.open:
        table = pd.DataFrame(
            {"class": class_names, "same as": [name or None for name in results["same as"]]}, dtype=object
        )
        mapping_column = st.column_config.SelectboxColumn(options=learned_classes)
        with expander:
            render_table_editor("matches", table, {"same as": mapping_column}, apply_edits)


def _render_temporal_validation(context: PageContext) -> None:
    clock_titles = {name: description.capitalize() for name, description in CLOCK_DESCRIPTIONS.items()}
    render_radio_setting("clock", "If the times have no AM or PM", {"unknown": "Not known"} | clock_titles)
    try:
        runs = run_scenarios(context.get_workflow(Priority.VISIBLE), later_variants(context.settings))
    except InputError as error:  # This is a limitation of the timestamps, so it is a warning and not a page error.
        st.warning(escape_markdown(str(error)))
        return
    random_run, temporal_run = runs.values()
    is_significant = compare_macro_recall((temporal_run.record,), (random_run.record,)).is_significant
    random_recall, temporal_recall = random_run.scores.macro_recall, temporal_run.scores.macro_recall
    st.markdown(
        "Trained on the earlier flows of each class and tested on the latest, its macro recall is "
        f"{format_percent(temporal_recall)}. On a random split it is {format_percent(random_recall)}. "
        f"The difference is {'more than noise' if is_significant else 'within noise'}."
    )
    render_chart("later", plot_temporal_validation(runs))


DIAGNOSTIC_VIEWS: dict[str, tuple[str, Callable[[PageContext, Result], None]]] = {
    "findings": ("Findings", _render_findings),
    "errors": ("Where do the errors go?", _render_error_analysis),
    "families": ("Would it notice a new attack?", _render_unseen_families),
    "elsewhere": ("Will it hold elsewhere?", _render_generalization),
}
"""Each entry maps a value of the URL key `check` to the view's title and render function."""
