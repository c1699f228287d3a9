"""Render the Explore page's metric selectors, its caption of the best trial, and the confusion matrix."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from ids_core.evaluation import Result, find_best_result
from ids_core.exceptions import InputError
from ids_core.metrics import METRICS
from ids_core.utils import capitalize_first, format_percent
from ids_ui.plots import HEATMAP_METRICS, MAX_LABELED_CLASS_COUNT, METRIC_BY_MEASURE, plot_confusion_matrix
from ids_ui.presentation import Provenance, format_evaluation_rows
from ids_ui.shell import PageContext, ResultPendingError
from ids_ui.state import Session
from ids_ui.widgets import render_chart, render_csv_download, render_selectbox, render_tabs, render_toggle

_SELECTOR_PIXELS = 200


def render_curve_selector(session: Session, *, has_benign_class: bool) -> str:
    """Render a select box of the metrics that the dataset defines, and return the selected key of `METRICS`."""
    if (measure := session.view_state.get("measure")) in METRIC_BY_MEASURE:
        session.view_state["measure"] = METRIC_BY_MEASURE[measure]
    names = [name for name, spec in METRICS.items() if has_benign_class or not spec.requires_benign_class]
    return render_selectbox(
        "measure",
        "What the curve shows",
        names,
        "macro_recall",
        lambda name: capitalize_first(METRICS[name].title),
        label_visibility="collapsed",
        width=_SELECTOR_PIXELS,
    )


def render_heatmap_selector(*, has_benign_class: bool) -> str:
    """Render a tab per class metric that the dataset defines, and return the selected key of `HEATMAP_METRICS`."""
    titles = {name: capitalize_first(spec.title) for name, spec in HEATMAP_METRICS.items()}
    if not has_benign_class:
        del titles["detected"]
    return render_tabs("heatmap", "What the heatmap shows", titles)


def render_confusion_unit_selector() -> bool:
    """Render tabs in the place of `render_curve_selector`, and return whether shares are selected over counts."""
    with st.container(width=_SELECTOR_PIXELS):
        return render_tabs("cells", "What the cells show", {"counts": "Counts", "shares": "Row shares"}) == "shares"


def format_metric_caption(metric: str, results: Sequence[Result]) -> str:
    """Explain `metric`, and name the best of `results` by it."""
    spec, best = METRICS[metric], find_best_result(results, metric)
    text = f"**{capitalize_first(spec.title)}:** {spec.description}"
    if best is None:
        return text
    text += f" The best on the curve is {spec.format_value(spec.compute(best.trial.scores))}: {best.title}"
    if metric == "macro_recall":
        return f"{text}."
    # A detector that never alerts has the best false positive rate, which its macro recall reveals.
    return f"{text}, whose macro recall is {format_percent(best.trial.scores.macro_recall)}."


def render_confusion_matrix(context: PageContext, provenance: Provenance, *, shows_shares: bool) -> None:
    """Render the detector's confusion matrix, with downloads that have a row and a column for every class."""
    try:
        result = context.workflow.evaluate_detector()
    except ResultPendingError:
        st.caption("The detector is being trained…")
        return
    except InputError:  # The toolbar reports the cause.
        st.caption("There is no confusion matrix, because the detector could not be trained.")
        return
    scores, max_class_count = result.trial.scores, None
    unit = "percentages of the true class" if shows_shares else "numbers of flows"
    caption = f"{result.title}, on {format_evaluation_rows(result)}. The cells are {unit}."
    benign_note = " A benign flow counts as right under any benign class." if scores.is_benign.sum() > 1 else ""
    st.caption(f"{caption}{benign_note} Choose a classifier above to see its matrix.")
    if len(scores.classes) > MAX_LABELED_CLASS_COUNT:
        help_text = f"With more than {MAX_LABELED_CLASS_COUNT} classes, point at a cell to see its numbers."
        label = f"Show only the {MAX_LABELED_CLASS_COUNT} most confused of the {len(scores.classes)} classes"
        if render_toggle("most-confused", label, default=True, help=help_text):
            max_class_count = MAX_LABELED_CLASS_COUNT
    chart = plot_confusion_matrix(scores, shows_shares=shows_shares, max_class_count=max_class_count)
    render_chart("confusion-matrix", chart, provenance)
    matrix = pd.DataFrame(scores.confusion, columns=[f"predicted: {name}" for name in scores.classes])
    percent_columns = list(matrix) if shows_shares else []
    if shows_shares:
        matrix = matrix.div(scores.support, axis=0)
    matrix.insert(0, "true class", scores.classes)
    render_csv_download(
        f"full {chart.name}", matrix, provenance, percent_columns=percent_columns, latex_caption=caption
    )
