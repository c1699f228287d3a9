"""Compute the variables of `templates/study.html`, and render it."""

import pandas as pd

from ids_core.evaluation import deduplicate_curve_points
from ids_core.experiments import Experiment, ExperimentDesign
from ids_core.preprocessing import LEAKY_PROTOCOL_NOTE
from ids_core.recommendation import (
    FORECAST_ASSUMPTION,
    format_forecast,
    format_shortfall_sentence,
    get_attack_fraction,
    select_forecasts_to_compare,
)
from ids_core.utils import format_list, format_percent, get_top_level_names
from ids_core.workflow import ReportData
from ids_ui import plots
from ids_ui.presentation import (
    CANDIDATES_HELP,
    CLASS_PERCENT_COLUMNS,
    EXTERNAL_PERCENT_COLUMNS,
    MACRO_RECALL_HELP,
    Provenance,
    build_candidate_table,
    build_class_metrics_table,
    build_metrics_table,
    format_detector_summary,
    format_evaluation_rows,
    format_local_traffic_summary,
    list_ranking_percent_columns,
)
from ids_ui.report.elements import (
    build_comparison_context,
    build_summary_contexts,
    render_table,
    render_template,
    serialize_chart,
)
from ids_ui.report.reproduction import ReproductionInfo

_MAX_BAR_COUNT = 100


def render_report(report: ReportData, reproduction: ReproductionInfo | None = None) -> bytes:
    """Return the report as UTF-8 HTML. The default `reproduction` has a command that is built from the settings."""
    attack_percent = format_percent(get_attack_fraction(report.study.split.dataset, report.settings))
    return render_template(
        "study.html",
        reproduction or ReproductionInfo.from_report_data(report),
        traffic=f"{report.settings.flows_per_day:,} flows a day, of which {attack_percent} are attacks",
        detector=_build_detector_context(report),
        external=_build_external_context(report),
        recommendation=_build_recommendation_context(report),
        comparison_warnings=[note.text for note in report.comparison.notes],
        omitted_scenarios=report.omitted_scenario_names,
        comparison=build_comparison_context(
            report.comparison, report.traffic_matrix, is_simulated=report.dataset.flows.is_simulated
        ),
        summaries=_build_summary_contexts(report),
        trials=_build_trials_context(report),
        data=_build_data_context(report),
        ranking=_build_ranking_context(report),
        settings=render_table(pd.DataFrame(report.settings.serialize_fields().items(), columns=["setting", "value"])),
    )


def _serialize_chart(chart: plots.Chart, report: ReportData, *, is_leaky: bool = False) -> dict[str, str]:
    return serialize_chart(chart, Provenance(is_leaky, report.dataset.flows.is_simulated))


def _build_detector_context(report: ReportData) -> dict[str, object]:
    result, forecast, split = report.result, report.forecast, report.study.split
    local_detector = report.local_detector
    return {
        "is_simulated": split.dataset.flows.is_simulated,
        "warnings": [LEAKY_PROTOCOL_NOTE.text] if split.is_leaky else [],
        "title": result.title,
        "summary": f"{format_detector_summary(result)} {MACRO_RECALL_HELP}",
        "forecast": forecast and f"{format_forecast(forecast)}. {format_shortfall_sentence(forecast)}",
        "notes": [note.text for note in split.local_traffic_notes],
        "local_traffic": forecast and local_detector and format_local_traffic_summary(local_detector, forecast),
        "table": render_table(build_class_metrics_table(result), CLASS_PERCENT_COLUMNS),
        "metrics_table": render_table(build_metrics_table(result)),
        "features": result.features,
        "findings": [(finding.title, finding.evidence) for finding in report.findings],
    }


def _build_external_context(report: ReportData) -> dict[str, object]:
    validation = report.external_validation
    return {
        "warnings": [note.text for note in report.external_notes],
        "description": validation and validation.description,
        "table": validation and render_table(validation.table, EXTERNAL_PERCENT_COLUMNS),
        "evaluation_rows": format_evaluation_rows(report.result),
    }


def _build_recommendation_context(report: ReportData) -> dict[str, object]:
    recommendation, split = report.recommendation, report.holdout_split
    forecasts = select_forecasts_to_compare(report.forecast, recommendation)
    has_benign = recommendation.chosen.false_positive_rate is not None
    return {
        "warnings": recommendation.caveats,
        "sentence": recommendation.sentence,
        "notes": [
            recommendation.default_objective_text,
            FORECAST_ASSUMPTION,
            *(note.text for note in recommendation.notes),
        ],
        "threshold_chart": has_benign and _serialize_chart(plots.plot_threshold_curve(split, forecasts), report),
        "detector_title": forecasts[0].result.title,
        "missed_attacks_chart": _serialize_chart(plots.plot_missed_attacks(split, forecasts[0]), report),
        "caption": CANDIDATES_HELP,
        "table": render_table(build_candidate_table(recommendation)),
    }


def _build_summary_contexts(report: ReportData) -> list[dict[str, object]]:
    name, comparison = format_list(get_top_level_names(report.dataset.flows.file_names), 2), report.comparison
    design = ExperimentDesign({name: report.dataset}, {row.name: {} for row in comparison.rows}, comparison.config)
    return build_summary_contexts(Experiment(design, {name: comparison}))[name]


def _build_trials_context(report: ReportData) -> dict[str, object]:
    study, settings = report.study, report.settings
    curve_points, feature_count = deduplicate_curve_points(study.results), len(study.ranking.get_top_indices())
    charts = [
        plots.plot_metric_curve(curve_points, settings.classifiers, feature_count, metric=metric, height=300)
        for metric in ("macro_recall", "accuracy")
    ]
    charts.append(plots.plot_subset_heatmap(study.results, study.split.trained_classes))
    return {
        "protocol": settings.protocol,
        "score_charts": [_serialize_chart(chart, report, is_leaky=study.split.is_leaky) for chart in charts],
        "time_chart": _serialize_chart(plots.plot_trial_times(study.results), report),
    }


def _build_data_context(report: ReportData) -> dict[str, object]:
    dataset, study = report.dataset, report.study
    detector_notes = (LEAKY_PROTOCOL_NOTE, *study.split.local_traffic_notes)  # The detector's section shows these.
    return {
        "row_count": f"{dataset.total_row_count:,}",
        "files": format_list(dataset.flows.file_names, 20),
        "label_column": dataset.label_column,
        "notes": [note.text for note in study.notes if note not in detector_notes],
        "class_chart": _serialize_chart(plots.plot_class_sizes(dataset), report),
        "table": render_table(dataset.summarize_rows("class")),
        "resampling_chart": _serialize_chart(plots.plot_resampled_classes(study.split), report),
    }


def _build_ranking_context(report: ReportData) -> dict[str, object]:
    ranking, settings = report.study.ranking, report.settings
    table = plots.build_feature_table(ranking, settings, report.feature_diagnostics.permutation_baseline)
    table = table.drop(columns=plots.MARGINAL_GAIN_COLUMN)
    remainder = table[_MAX_BAR_COUNT:]
    return {
        "chart": _serialize_chart(plots.plot_feature_ranking(table[:_MAX_BAR_COUNT], ranking, settings), report),
        "remainder": len(remainder) > 0 and render_table(remainder, list_ranking_percent_columns(remainder)),
    }
