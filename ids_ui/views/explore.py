"""Submit the trials of the Explore page, and render its cards and captions."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import streamlit as st

from ids_core.config import IGR_RANKER, FeatureSelection
from ids_core.diagnostics import find_known_shortcuts
from ids_core.evaluation import Result, deduplicate_curve_points, find_knee
from ids_core.exceptions import InputError
from ids_core.feature_selection import Ranking
from ids_core.preprocessing import Split
from ids_core.utils import format_percent, pluralize
from ids_core.workflow import TrialTask
from ids_ui.presentation import format_all_features_comparison, format_detector_summary
from ids_ui.scheduler import Failed, Priority, Succeeded
from ids_ui.shell import PageContext, ResultPendingError, TrialBatch
from ids_ui.state import Session
from ids_ui.views.feature_controls import CLASSIFIER_TITLES, SLIDER_THRESHOLDS
from ids_ui.widgets import escape_markdown, render_card_grid

EXPLORE_INTRODUCTION = (
    "Flowgain helps you choose a network intrusion detector from labelled flows. It ranks features by **information "
    "gain ratio (IGR)**: how much each tells about a flow's class. Start by keeping fewer features on the left, and "
    "see what is lost."
)
_MAX_LISTED_FEATURES = 100
_MAX_CURVE_FEATURES = 100
_SEARCH_FEATURE_COUNTS = (*range(1, 11), 12, 15, 20)


@dataclass(frozen=True)
class ExploreTrials:
    """The Explore page tracks the trial batches that it has submitted, and the curve points available so far."""

    current_trials: TrialBatch
    subset_trials: TrialBatch
    search_trials: TrialBatch
    """The batch of forward search trials is empty unless the search's curve is requested."""
    background_trials: TrialBatch
    """These trials cover all other slider values."""
    curve_results: list[Result]

    @property
    def batches(self) -> dict[str, TrialBatch]:
        """Return all trial batches in priority order, keyed by their progress text."""
        return {
            "Training on these features": self.current_trials,
            "Training the groups": self.subset_trials,
            "Drawing the search's curve": self.search_trials,
            "Filling in the curve": self.background_trials,
        }

    @property
    def failures(self) -> list[str]:
        """Return the error messages of all failed trials."""
        return [failure for batch in self.batches.values() for failure in batch.failures]

    @property
    def is_pending(self) -> bool:
        """Return whether any trial is still queued or running."""
        return any(batch.pending_count for batch in self.batches.values())


def _build_threshold_selections(ranking: Ranking, ranker: str) -> list[FeatureSelection]:
    """Return one selection per distinct feature count, with the lowest slider threshold that yields it."""
    thresholds = {len(ranking.select_by_threshold(threshold)): threshold for threshold in reversed(SLIDER_THRESHOLDS)}
    return [FeatureSelection(ranker=ranker, threshold=threshold) for threshold in thresholds.values()]


def _build_count_selections(ranking: Ranking, ranker: str, counts: Sequence[int]) -> list[FeatureSelection]:
    return [FeatureSelection(ranker=ranker, size=count) for count in counts if count <= ranking.is_candidate.sum()]


def _submit_search_trials(context: PageContext, ranking: Ranking, classifiers: Sequence[str]) -> TrialBatch:
    """Submit the forward search without blocking the page, and submit its trials once it has finished."""
    (status,) = context.submit_tasks([context.workflow.graph.plan_ranking("search")], Priority.VISIBLE)
    if not isinstance(status, Succeeded):
        return TrialBatch([], [status.message], 0) if isinstance(status, Failed) else TrialBatch([], [], 1)
    selections = _build_count_selections(ranking, "search", _SEARCH_FEATURE_COUNTS)
    return context.submit_trials(context.workflow.plan_trials(selections, classifiers), Priority.VISIBLE)


def submit_explore_trials(
    context: PageContext, ranking: Ranking, classifiers: Sequence[str], *, include_search: bool
) -> ExploreTrials:
    """Submit the trials for the current features, the study's subsets and the rest of the curve, in that order."""
    workflow, settings = context.workflow, context.settings
    ranker, is_by_count = settings.ranker, settings.selection_mode == "count"
    feature_count = len(ranking.select_features(settings))

    def plan_trials(selections: Sequence[FeatureSelection]) -> list[TrialTask]:
        return workflow.plan_trials(workflow.filter_usable(selections), classifiers)

    def weight_cost_by_distance(trial_task: TrialTask) -> float:
        return trial_task.task.cost * (1 + abs(len(trial_task.features) - feature_count))

    if is_by_count:
        selections = _build_count_selections(ranking, ranker, range(1, _MAX_CURVE_FEATURES + 1))
    else:
        selections = _build_threshold_selections(ranking, ranker)
    if ranker == IGR_RANKER:
        selections.append(FeatureSelection(threshold=None))
    else:
        selections += _build_threshold_selections(ranking, IGR_RANKER)
    current = context.submit_trials(plan_trials([settings.get_stage_config(FeatureSelection)]), Priority.IMMEDIATE)
    subsets = context.submit_trials(plan_trials(settings.feature_selections), Priority.VISIBLE)
    needs_search = include_search and ranker != "search"
    search = _submit_search_trials(context, ranking, classifiers) if needs_search else TrialBatch([], [], 0)
    background = context.submit_trials(plan_trials(selections), Priority.BACKGROUND, weight_cost_by_distance)
    # A threshold keeps duplicate features and a count skips them, so one curve cannot mix the two modes.
    subset_results = subsets.results if is_by_count == bool(settings.sizes) else []
    curve_results = deduplicate_curve_points([*background.results, *search.results, *subset_results, *current.results])
    return ExploreTrials(current, subsets, search, background, curve_results)


def render_explore_progress(trials: ExploreTrials) -> None:
    """Render the progress of the first batch that has pending trials."""
    for description, batch in trials.batches.items():
        if batch.pending_count:
            render_trial_progress(batch, description)
            return
    st.caption("The curve is complete.")


def render_trial_progress(batch: TrialBatch, description: str) -> None:
    """Render a progress bar with the number of completed trials in `batch`."""
    completed_count = batch.total_count - batch.pending_count
    st.progress(completed_count / batch.total_count, f"{description}: {completed_count} of {batch.total_count}")


def _format_card_metrics(result: Result | None, *, is_pending: bool) -> tuple[str, list[str]]:
    """Return the macro recall and the secondary metrics as text, or placeholders if `result` is None."""
    if result is None:
        return "–", ["Training…" if is_pending else "No result"]
    scores = result.trial.scores
    details = [f"accuracy {format_percent(scores.accuracy)}"]
    if scores.false_positive_rate is not None:
        details.append(f"false positives {format_percent(scores.false_positive_rate)}")
    return format_percent(scores.macro_recall), details


def render_classifier_cards(context: PageContext, batch: TrialBatch, classifiers: Sequence[str]) -> None:
    """Render a card per classifier, with its metrics in `batch` and a button that makes it the detector."""
    settings = context.settings
    results = {result.trial.classifier: result for result in batch.results}
    for card, classifier in zip(render_card_grid(len(classifiers)), classifiers, strict=True):
        title = CLASSIFIER_TITLES[classifier]
        macro_recall, details = _format_card_metrics(results.get(classifier), is_pending=bool(batch.pending_count))
        is_current = classifier == settings.effective_classifier and settings.cutoff == "own"
        with card:
            st.button(
                f"**{title}**",
                f"use-{classifier}",
                "This is the detector." if is_current else "Use this as the detector.",
                partial(context.session.update_settings, classifier=classifier, cutoff="own"),
                type="tertiary",
                icon=":material/check_circle:" if is_current else ":material/radio_button_unchecked:",
            )
            with st.container(horizontal=True, vertical_alignment="center", gap="xxsmall"):
                st.metric(f"Macro recall of {title}", macro_recall, label_visibility="collapsed", width="content")
                st.markdown(":small[macro recall]", width="content")
            st.caption(" · ".join(detail.replace(" ", "\N{NO-BREAK SPACE}") for detail in details))
    if settings.cutoff != "own":
        with suppress(ResultPendingError, InputError):  # The toolbar reports both.
            current_result = context.workflow.evaluate_detector()
            summary = format_detector_summary(current_result)
            if current_result.trial.cutoff is not None:
                st.info(f"These figures are without a cut-off, but the detector has one. {summary}")
            elif current_result.trial.tuned_for:
                st.info(f"These figures come from all test flows, but the detector follows your aim. {summary}")


def render_knee_caption(session: Session, curve_results: Sequence[Result], *, is_provisional: bool) -> None:
    """Render the caption of the curve and, if it has a knee, a button that makes the knee the detector."""
    caption = "The upright line is at the features in use. Click a point to make it the detector."
    knee = find_knee(curve_results)
    if knee is None:
        st.caption(caption)
        return
    caption += f" ◇ marks the knee, the fewest features whose macro recall is within noise of the best: {knee.title}."
    st.caption(caption + (" That is provisional while the curve fills." if is_provisional else ""))
    on_click = partial(session.update_settings, **knee.to_settings_changes())
    st.button("Use the knee as the detector", on_click=on_click, type="tertiary", icon=":material/diamond:")


def render_selected_features(context: PageContext, split: Split, ranking: Ranking) -> None:
    """List the selected features, mark known shortcuts, and compare the detector with one that uses all features."""
    names = ranking.get_feature_names(ranking.select_features(context.settings))
    shortcuts = find_known_shortcuts(split)
    st.subheader(f"The {pluralize(len(names), 'feature')} in use", anchor=False)
    if len(names) < len(ranking.get_top_indices()):
        comparison = ":gray[They are being compared with all features…]"
        with suppress(ResultPendingError, InputError):  # The page lists failed trials separately.
            workflow = context.get_workflow(Priority.VISIBLE)
            baseline = workflow.with_settings(context.settings.but(threshold=None))
            comparison = format_all_features_comparison(workflow.evaluate_detector(), baseline.evaluate_detector())
        st.markdown(comparison)
    labels = [
        escape_markdown(name) + (" :orange-badge[shortcut]" if name in shortcuts else "")
        for name in names[:_MAX_LISTED_FEATURES]
    ]
    omitted_count = len(names) - len(labels)
    st.markdown(" · ".join(labels) + (f" and {omitted_count:,} more" if omitted_count else ""))
    if set(names) & set(shortcuts):
        st.caption(
            "A shortcut identifies the test lab's machines rather than the attack, so it may not work on your network."
        )


def create_trial_click_handler(session: Session, results: Sequence[Result]) -> Callable[[str], None]:
    """Return a chart click handler that makes the clicked one of `results` the detector. A point's ID is its title."""
    changes_by_title = {result.title: result.to_settings_changes() for result in results}

    def select_detector(title: str) -> None:
        if title in changes_by_title:
            session.update_settings(**changes_by_title[title])

    return select_detector
