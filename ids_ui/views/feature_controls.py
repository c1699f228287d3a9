"""Render the sidebar controls that select features and classifiers."""

from functools import partial

import streamlit as st

from ids_core.config import IGR_RANKER
from ids_core.estimators import CLASSIFIERS
from ids_core.exceptions import InputError
from ids_core.feature_selection import RANKERS, Ranking
from ids_core.io import find_column
from ids_core.settings import Settings
from ids_core.utils import format_list
from ids_ui.shell import PageContext
from ids_ui.state import Notification, Session
from ids_ui.widgets import bind_setting, bind_widget, render_number_setting, render_radio_setting

SLIDER_THRESHOLDS = (None, *(percent / 100 for percent in range(1, 101)))
CLASSIFIER_TITLES = {name: classifier.title for name, classifier in CLASSIFIERS.items()}

_SELECTION_MODES = ["threshold", "count", "name"]
_RANKER_TITLES = {
    name: ranker.title if name == IGR_RANKER else ranker.title.capitalize() for name, ranker in RANKERS.items()
}
_RANKER_HELP = (
    "IGR, mutual information and chi-squared judge each feature alone. Forward search adds whichever feature helps "
    "most beside those already chosen. Alarm elimination keeps what best tells attacks from benign flows."
)
_HYPERPARAMETER_LABELS = {
    "neighbours": "Neighbours (KNN)",
    "depth": "Tree depth (0 is unlimited)",
    "leaf": "Fewest rows in a leaf",
    "trees": "Trees in a forest",
    "rounds": "Boosting rounds",
}


def _compute_ranking(session: Session) -> Ranking:
    workflow = session.create_blocking_workflow()
    return workflow.run_task(workflow.graph.ranking)


def _get_selected_features(session: Session) -> tuple[str, ...]:
    """Return the selected features, or the top feature if there are none, as the start of a new selection mode."""
    ranking = _compute_ranking(session)
    return ranking.get_feature_names(ranking.select_features(session.settings) or ranking.get_top_indices(1))


def _set_selection_mode(session: Session, mode: str) -> None:
    if mode == "threshold":
        session.update_settings(threshold=session.settings.threshold, ranker=IGR_RANKER)
    elif mode == "count":
        session.update_settings(
            size="all" if session.settings.has_all_features else len(_get_selected_features(session))
        )
    else:
        session.update_settings(features=_get_selected_features(session))


def _set_ranker(session: Session, ranker: str) -> None:
    # A threshold applies only to IGR, so any other ranker selects by count.
    if ranker != IGR_RANKER and session.settings.selection_mode == "threshold":
        _set_selection_mode(session, "count")
    session.update_settings(ranker=ranker)


def _set_features(session: Session, feature_names: list[str]) -> None:
    if not feature_names:
        raise InputError("Setting 'features' must contain at least one feature.")
    without, released_names = session.settings.without, []
    if without:
        ranking = _compute_ranking(session)
        released_names = [name for name in without if ranking.find_copies([name]) & set(feature_names)]
    session.update_settings(features=feature_names, without=[name for name in without if name not in released_names])
    if released_names:
        text = f"To use your choice, Flowgain dropped {format_list(released_names)} from the setting 'without'."
        session.notifications.append(Notification(text))


def render_feature_controls(context: PageContext) -> None:
    """Render the controls for the selection mode, its value and the ranker."""
    session, mode = context.session, context.settings.selection_mode
    key = bind_widget("way", mode, partial(_set_selection_mode, session))["key"]
    st.segmented_control(
        "Choose features by", _SELECTION_MODES, default=mode, required=True, format_func=str.capitalize, key=key
    )
    with st.container(), context.render_section():
        if mode == "threshold":
            _render_threshold_slider()
        elif mode == "count":
            _render_count_slider(len(context.require_result(context.workflow.graph.dataset).feature_names))
        else:
            names = context.require_result(context.workflow.graph.dataset).feature_names
            selected_names = [name for name in names if find_column(name, context.settings.features)]
            st.multiselect("Features", **bind_widget("names", selected_names, partial(_set_features, session), names))
    binding = bind_widget("ranker", context.settings.ranker, partial(_set_ranker, session), list(RANKERS))
    st.selectbox("Rank them by", format_func=_RANKER_TITLES.__getitem__, help=_RANKER_HELP, **binding)


def _render_threshold_slider() -> None:
    tooltip = (
        "Features with an information gain ratio (IGR) above this are kept, so a higher threshold keeps fewer. "
        "At 0, all are kept. Another ranker keeps the same number, in its own order."
    )
    binding = bind_setting("threshold", lambda threshold: threshold or 0.0, lambda threshold: round(threshold, 2))
    st.slider("IGR threshold", 0.0, 1.0, step=0.01, help=tooltip, **binding)


def _render_count_slider(feature_count: int) -> None:
    max_size = max(feature_count, 2)
    binding = bind_setting(
        "size",
        lambda size: max_size if size == "all" else min(size, max_size),
        lambda size: "all" if size == max_size else size,
    )
    st.slider("Number of features", 1, max_size, help="Constants and copies of other features are skipped.", **binding)


def get_visible_classifiers(settings: Settings) -> list[str]:
    """Return the study's classifiers and that of the current detector, in registry order."""
    return [name for name in CLASSIFIER_TITLES if name in (*settings.classifiers, settings.effective_classifier)]


def render_classifier_controls(settings: Settings) -> None:
    """Render the classifier selector and the hyperparameter inputs."""
    visible_names = get_visible_classifiers(settings)

    def sort_selection(selected_names: list[str]) -> list[str]:
        # The last remaining classifier cannot be deselected.
        return [name for name in CLASSIFIER_TITLES if name in selected_names] or visible_names

    st.pills(
        "Classifiers",
        selection_mode="multi",
        format_func=CLASSIFIER_TITLES.__getitem__,
        help="KNN (k nearest neighbours) calls a flow what the training flows most like it are called.",
        wrap=True,
        **bind_setting("classifiers", lambda _: visible_names, sort_selection, list(CLASSIFIER_TITLES)),
    )
    expander = st.expander("Hyperparameters", key="hyperparameters", on_change="rerun")
    if expander.open:
        with expander:
            for name, label in _HYPERPARAMETER_LABELS.items():
                render_number_setting(name, label)
            render_radio_setting("criterion", "Split criterion", {"gini": "Gini", "entropy": "Entropy"})
