"""Build the sentences that explain a comparison of scenarios."""

from collections.abc import Mapping, Sequence
from math import isnan

from ids_core.exceptions import Note
from ids_core.experiments.comparison_config import ComparisonConfig
from ids_core.experiments.records import FORECAST_DETECTION, FORECAST_FALSE_POSITIVES
from ids_core.experiments.scenarios import Scenarios, find_differing_settings, find_overridden_settings
from ids_core.experiments.tuning_grid import HYPERPARAMETER_NAMES
from ids_core.metrics import METRICS, Difference
from ids_core.settings import DEFAULT_SETTINGS
from ids_core.utils import format_count, format_list, pluralize

_FORECAST_NOUNS = {FORECAST_DETECTION: "detection", FORECAST_FALSE_POSITIVES: "false alerts"}


def format_design(config: ComparisonConfig) -> str:
    """Return the noun phrase for the runs over which a figure is averaged."""
    if not config.fold_count:
        return pluralize(config.seed_count, "seed")
    folds = pluralize(config.fold_count, "fold")
    return folds if config.seed_count == 1 else f"{folds} on each of {config.seed_count} seeds"


def build_design_notes(scenarios: Scenarios, config: ComparisonConfig) -> list[Note]:
    """Return notes on the settings of `scenarios` that `config` overrides, or that the test rows would choose."""
    notes = []
    if overridden_names := find_overridden_settings(scenarios, config.tuning):
        text = f"Tuning replaces each scenario's own value of {format_list(overridden_names)}, whatever its name says."
        notes.append(Note("ignored", text))
    if config.fold_count and any(item.test_fraction != DEFAULT_SETTINGS.test_fraction for item in scenarios.values()):
        notes.append(Note("ignored", "Setting 'test_fraction' has no effect, because the folds set the test rows."))
    differing_names = next(iter(find_differing_settings(list(scenarios.values()))), {})
    if names := [name for name in differing_names if name in HYPERPARAMETER_NAMES and name not in overridden_names]:
        text = (
            f"The test rows score every value of {format_list(names)}, so the score of the best value is optimistic. "
            "To report the score of a chosen value, tune the setting instead of varying it."
        )
        notes.append(Note("selection-bias", text))
    return notes


def format_fixed_feature_count(fixed_count: int, original_count: int) -> str:
    """Explain that a scenario uses `fixed_count` features although its threshold selects `original_count`."""
    count_text = pluralize(fixed_count, "feature")
    return f"It is held at {count_text} for a fair comparison; its own threshold would keep {original_count}."


def format_leakage_warning(scenario_names: Sequence[str]) -> str:
    """Warn that the scenarios in `scenario_names` were evaluated under the leaky protocol."""
    return (
        f"The scores of {format_list(f'“{name}”' for name in scenario_names)} are inflated by the paper's protocol, "
        "whose test rows can include synthetic rows and copies of training rows."
    )


def format_differences(
    differences: Mapping[str, Difference],
    daily_benign_count: float | None,
    *,
    has_same_weights: bool,
    has_same_test_rows: bool,
) -> str:
    """Describe the significant `differences` of rates, and list the metrics whose differences are not significant.

    `daily_benign_count` converts the false positive rate to a daily count, and is None if the volumes differ.
    """
    significant_phrases, corrected_nouns, insignificant_nouns, sentences = [], [], [], []
    for metric, difference in differences.items():
        if difference.is_significant:
            significant_phrases.append(_format_difference(metric, difference, daily_benign_count))
        elif difference.excludes_zero:
            corrected_nouns.append(_get_metric_noun(metric))
        elif not isnan(difference.p_value):
            insignificant_nouns.append(_get_metric_noun(metric))
        else:
            sentences.append(f"Testing a difference in {_get_metric_noun(metric)} requires several random splits.")
    if insignificant_nouns:
        sentences.insert(0, f"There is no significant difference in {_join_phrases(insignificant_nouns, 'or')}.")
    if corrected_nouns:
        nouns = _join_phrases(corrected_nouns, "or")
        sentences.insert(0, f"The difference in {nouns} is not significant after Holm's correction for many tests.")
    if significant_phrases:
        sentences.insert(0, f"It {_join_phrases(significant_phrases, 'and')}, which is significant.")
    if daily_benign_count is None and FORECAST_FALSE_POSITIVES in differences:
        sentences.append("Their traffic volumes differ, so false alerts are compared per million benign flows.")
    if not has_same_weights and FORECAST_DETECTION in differences:
        sentences.append("Their attack mixes differ, so the detection of both is compared on the reference's mix.")
    if not has_same_test_rows:
        sentences.append("The two were tested on different rows.")
    return " ".join(sentences)


def _get_metric_noun(metric: str) -> str:
    return _FORECAST_NOUNS.get(metric) or METRICS[metric].title


def _format_difference(metric: str, difference: Difference, daily_benign_count: float | None) -> str:
    is_increase, noun = difference.value > 0, _get_metric_noun(metric)
    if metric == FORECAST_FALSE_POSITIVES:
        counts = difference.scale_by(daily_benign_count or 1e6)
        magnitude = f"{format_count(abs(counts.value))} ± {format_count(counts.margin)}"
        unit = "a day" if daily_benign_count else "per million benign flows"
        return f"raises {magnitude} {'more' if is_increase else 'fewer'} {noun} {unit}"
    spec = METRICS.get(metric, METRICS["detection_rate"])
    magnitude = f"{abs(difference.value):.4f} ± {difference.margin:.4f}"
    if spec.is_percentage:
        magnitude = f"{100 * abs(difference.value):.2f} ± {100 * difference.margin:.2f} percentage points"
    if not spec.is_higher_better:
        return f"{'raises' if is_increase else 'lowers'} the {noun} by {magnitude}"
    return f"{'gains' if is_increase else 'loses'} {magnitude} of {noun}"


def _join_phrases(phrases: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(phrases[:-1])} {conjunction} {phrases[-1]}" if len(phrases) > 1 else phrases[0]
