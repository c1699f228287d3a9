"""Build the dashboard's charts as Plotly figures, for notebooks. This module does not import Streamlit."""

from collections.abc import Collection
from itertools import chain

from plotly.graph_objects import Figure

from ids_core.config import FeatureSelection
from ids_core.datasets import Dataset
from ids_core.evaluation import Study, Trial, deduplicate_curve_points
from ids_core.exceptions import InputError
from ids_core.experiments import Comparison
from ids_core.feature_selection import Ranking, compute_marginal_gains
from ids_core.io import find_column
from ids_core.metrics import METRICS
from ids_core.preprocessing import Split
from ids_core.recommendation import Recommendation, select_forecasts_to_compare
from ids_core.settings import DEFAULT_SETTINGS, Settings
from ids_core.utils import format_list
from ids_ui import plots


def class_sizes(dataset: Dataset) -> Figure:
    """Plot the number of usable flows in each class.

    Parameters
    ----------
    dataset : Dataset
        The dataset from `api.interpret`.

    Returns
    -------
    Figure
        A bar per class, on a logarithmic axis.
    """
    return _to_figure(plots.plot_class_sizes(dataset))


def distribution(dataset: Dataset, feature: str) -> Figure:
    """Plot the distribution of one feature within each class.

    Parameters
    ----------
    dataset : Dataset
        The dataset from `api.interpret`.
    feature : str
        The name of the feature.

    Returns
    -------
    Figure
        A heatmap of the fraction of each class's flows in each bin.
    """
    feature_index = dataset.feature_names.index(_resolve_choice("feature", feature, dataset.feature_names))
    return _to_figure(plots.plot_feature_distribution(dataset, feature_index))


def balance(split: Split) -> Figure:
    """Plot the class sizes after resampling.

    Parameters
    ----------
    split : Split
        The split from `api.balance`.

    Returns
    -------
    Figure
        A stacked bar per class, of its original and synthetic training and test rows.
    """
    return _to_figure(plots.plot_resampled_classes(split))


def ranking(
    ranking: Ranking, settings: FeatureSelection = DEFAULT_SETTINGS, top: int | None = plots.TOP_FEATURE_COUNT
) -> Figure:
    """Plot the scores of the top-ranked features.

    Parameters
    ----------
    ranking : Ranking
        The ranking from `api.rank`.
    settings : FeatureSelection, optional
        The settings that determine which features are marked as selected.
    top : int or None, default=20
        The number of features to plot, or None for all.

    Returns
    -------
    Figure
        A bar per feature, in rank order.
    """
    table = plots.build_feature_table(ranking, settings)
    return _to_figure(plots.plot_feature_ranking(table[:top], ranking, settings))


def additions(split: Split, ranking: Ranking, settings: Settings = DEFAULT_SETTINGS) -> Figure:
    """Plot the macro recall that each of the top 20 features adds to the features ranked above it.

    Parameters
    ----------
    split : Split
        The split on whose training rows the gains are measured.
    ranking : Ranking
        The ranking from `api.rank`.
    settings : Settings, optional
        The settings that provide the seed and the feature selection.

    Returns
    -------
    Figure
        A bar per feature, in rank order.
    """
    gains = compute_marginal_gains(split, ranking.get_top_indices(plots.TOP_FEATURE_COUNT), settings.seed)
    table = plots.build_feature_table(ranking, settings, marginal_gains=gains)
    return _to_figure(plots.plot_marginal_gains(table, ranking))


def quality_curve(study: Study, *others: Study, measure: str = "macro recall") -> Figure:
    """Plot a test metric against the number of features.

    Parameters
    ----------
    study : Study
        The study from `api.run_study`.
    *others : Study
        Studies with other rankers, which are drawn on the same axes.
    measure : str, default="macro recall"
        The metric on the y axis: a key of `ids_core.metrics.METRICS`, such as "macro_f1" or "roc_auc", with spaces
        or underscores. "detected" is the detection rate, and "false alerts" the false positive rate.

    Returns
    -------
    Figure
        A line per classifier and ranker, with a marker at the knee.
    """
    measure = _resolve_choice("measure", measure, [*METRICS, *plots.METRIC_BY_MEASURE])
    metric = plots.METRIC_BY_MEASURE.get(measure, measure)
    if METRICS[metric].requires_benign_class and not study.split.benign_class_indices:
        raise InputError(f"Parameter 'measure' cannot be '{measure}', because the data has no benign class.")
    results = deduplicate_curve_points(chain(study.results, *(other.results for other in others)))
    classifiers, feature_count = _list_classifiers(study, *others), len(study.ranking.get_top_indices())
    return _to_figure(plots.plot_metric_curve(results, classifiers, feature_count, metric=metric))


def recall_heatmap(study: Study, verdict: str = "named") -> Figure:
    """Plot the recall, or another metric, of each class in each trial.

    Parameters
    ----------
    study : Study
        The study from `api.run_study`.
    verdict : {"named", "detected", "recall", "precision", "f1"}, default="named"
        The metric to plot. "named" is the recall, which requires the exact class, and "detected" only requires
        attack or benign.

    Returns
    -------
    Figure
        A heatmap with a row per trial and a column per class.
    """
    verdict = _resolve_choice("verdict", verdict, ["named", *plots.HEATMAP_METRICS])
    metric = "recall" if verdict == "named" else verdict
    return _to_figure(plots.plot_subset_heatmap(study.results, study.split.trained_classes, metric))


def class_curve(study: Study, name: str) -> Figure:
    """Plot the recall of one class against the number of features.

    Parameters
    ----------
    study : Study
        The study from `api.run_study`.
    name : str
        The name of the class.

    Returns
    -------
    Figure
        A line per classifier, with 95% confidence intervals.
    """
    class_name = _resolve_choice("name", name, study.split.trained_classes)
    return _to_figure(plots.plot_class_recall(study.results, _list_classifiers(study), class_name))


def times(study: Study) -> Figure:
    """Plot the CPU seconds that each trial took to fit and to predict.

    Parameters
    ----------
    study : Study
        The study from `api.run_study`.

    Returns
    -------
    Figure
        A pair of bars per trial.
    """
    return _to_figure(plots.plot_trial_times(study.results))


def confusion_matrix(trial: Trial, *, shares: bool = False) -> Figure:
    """Plot the confusion matrix on the test rows.

    Parameters
    ----------
    trial : Trial
        The trial from `api.train`, or the `trial` of a study's result.
    shares : bool, default=False
        If true, the cells show percentages of the true class instead of counts.

    Returns
    -------
    Figure
        A heatmap of true against predicted classes, colored by error type.
    """
    return _to_figure(plots.plot_confusion_matrix(trial.scores, shows_shares=shares))


def trade_off(split: Split, advice: Recommendation, view: str = "alerts") -> Figure:
    """Plot the threshold curves of the best candidates. The data must have a benign class.

    Parameters
    ----------
    split : Split
        The split on which `advice` was computed.
    advice : Recommendation
        The recommendation from `api.recommend`.
    view : {"alerts", "roc", "pr"}, default="alerts"
        The curve to plot: detection rate against daily false positives, ROC, or precision-recall.

    Returns
    -------
    Figure
        A curve per detector, with a marker at its cutoff.
    """
    if advice.chosen.false_positive_rate is None:
        raise InputError("Parameter 'advice' has no false positive rate to plot, because the data has no benign flows.")
    view = _resolve_choice("view", view, plots.THRESHOLD_CURVE_AXES)
    return _to_figure(plots.plot_threshold_curve(split, select_forecasts_to_compare(None, advice), view))


def missed_attacks(split: Split, advice: Recommendation) -> Figure:
    """Plot the attacks that the recommended detector is forecast to miss per day.

    Parameters
    ----------
    split : Split
        The split on which `advice` was computed.
    advice : Recommendation
        The recommendation from `api.recommend`.

    Returns
    -------
    Figure
        A bar per attack class. Without a benign class, the bars count misclassified attacks.
    """
    return _to_figure(plots.plot_missed_attacks(split, advice.chosen))


def pins(comparison: Comparison) -> Figure:
    """Plot the detection rate, macro recall and daily false positives of each scenario.

    Parameters
    ----------
    comparison : Comparison
        The comparison from `api.compare_pins`.

    Returns
    -------
    Figure
        A panel per metric, with error bars for the standard deviation over seeds.
    """
    return _to_figure(plots.plot_scenario_metrics(comparison))


def class_differences(comparison: Comparison) -> Figure:
    """Plot each class's recall in each scenario minus its recall in the first scenario.

    Parameters
    ----------
    comparison : Comparison
        The comparison from `api.compare_pins`.

    Returns
    -------
    Figure
        A heatmap of the differences, in percentage points.
    """
    return _to_figure(plots.plot_class_differences(comparison, comparison.rows[0]))


def _to_figure(chart: plots.Chart) -> Figure:
    return Figure(chart.figure["data"], chart.figure["layout"])


def _resolve_choice(parameter: str, value: str, choices: Collection[str]) -> str:
    """Return the entry of `choices` that equals `value` or has the same canonical name."""
    choice = value if value in choices else find_column(value, list(choices))
    if choice is None:
        raise InputError(f"Parameter '{parameter}' must be one of {format_list(choices, 20)}, but is '{value}'.")
    return choice


def _list_classifiers(*studies: Study) -> list[str]:
    return list(dict.fromkeys(result.trial.classifier for study in studies for result in study.results))
