"""Compare scenarios across datasets by their mean ranks, with Friedman's test and Nemenyi's critical difference."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import count, permutations

import numpy as np
import pandas as pd

from ids_core.metrics.significance import ROUNDING_TOLERANCE, SIGNIFICANCE_LEVEL, format_p_value
from ids_core.utils import FloatArray, format_list, pluralize

_MAX_EXACT_PERMUTATION_COUNT = 100_000
_RANDOM_PERMUTATION_COUNT = 19_999


@dataclass(frozen=True, eq=False)
class RankComparison:
    """A rank comparison tells which scenarios differ across datasets. A figure that is undefined is NaN."""

    mean_ranks: pd.Series
    """The series is indexed by scenario, best first. The best rank is 1, and tied scenarios share their mean rank."""
    dataset_count: int
    """This many datasets were ranked."""
    statistic: float
    """This is Friedman's chi-squared statistic, with the correction for ties."""
    p_value: float
    """The p-value of `statistic` comes from permuting the ranks within each dataset."""
    critical_difference: float
    """If Friedman's test is significant, so is a greater difference between two mean ranks."""
    groups: tuple[tuple[str, ...], ...]
    """Each group is a maximal set of scenarios that do not differ significantly. Groups may overlap."""
    has_enough_datasets: bool
    """If false, no values on this many datasets could make two scenarios differ significantly."""
    sentence: str
    """The sentence states the outcome, and names any scenario or dataset that missing values excluded."""


def compare_ranks(values: pd.DataFrame, is_higher_better: bool = True) -> RankComparison:
    """Rank the columns of `values`, one per scenario, within its rows, one per dataset. NaN marks a missing value."""
    complete = _drop_missing_values(values.astype(float))
    dataset_count, scenario_count = complete.shape
    if not dataset_count or scenario_count < 2:
        sentence = "There is nothing to rank, because no dataset has values for two scenarios."
        return RankComparison(pd.Series(dtype=float), 0, np.nan, np.nan, np.nan, (), False, sentence)
    scores = complete.to_numpy() * (1 if is_higher_better else -1)
    gaps = scores[:, None, :] - scores[:, :, None]
    ranks = (gaps > ROUNDING_TOLERANCE).sum(axis=2) + ((np.abs(gaps) <= ROUNDING_TOLERANCE).sum(axis=2) + 1) / 2
    mean_ranks = pd.Series(ranks.mean(axis=0), complete.columns).sort_values(kind="stable")
    statistic, p_value = _run_friedman_test(ranks)
    critical_difference = _compute_critical_difference(scenario_count, dataset_count)
    min_dataset_count = _compute_min_dataset_count(scenario_count)
    has_enough_datasets = dataset_count >= min_dataset_count
    groups = _find_groups(mean_ranks, critical_difference if p_value < SIGNIFICANCE_LEVEL else np.inf)
    if has_enough_datasets:
        sentence = _format_outcome(mean_ranks, groups, dataset_count, p_value, critical_difference)
    else:
        sentence = (
            f"{pluralize(dataset_count, 'dataset')} {'is' if dataset_count == 1 else 'are'} too few to tell "
            f"{scenario_count} scenarios apart by their ranks. It takes at least {min_dataset_count} datasets before "
            "any two can differ significantly, even if every dataset gives the same order."
        )
        if p_value < SIGNIFICANCE_LEVEL:
            sentence += f" Friedman's test ({format_p_value(p_value)}) shows only that they are not all equal."
    if (ranks == ranks[0, 0]).all():
        sentence = f"All {scenario_count} scenarios are tied on every dataset, so their ranks do not differ."
    return RankComparison(
        mean_ranks, dataset_count, statistic, p_value, critical_difference, groups, has_enough_datasets,
        sentence + _format_omissions(values, complete),
    )  # fmt: skip


def _drop_missing_values(values: pd.DataFrame) -> pd.DataFrame:
    """Drop the dataset or scenario with the largest fraction of missing values until none is missing."""
    while (is_missing := ~np.isfinite(values.to_numpy())).any():
        by_dataset, by_scenario = is_missing.mean(axis=1), is_missing.mean(axis=0)
        if not (has_pair := (~is_missing).sum(axis=1) >= 2).all():
            values = values.loc[has_pair]
        elif by_scenario.max() >= by_dataset.max():
            values = values.iloc[:, np.arange(len(by_scenario)) != by_scenario.argmax()]
        else:
            values = values.iloc[np.arange(len(by_dataset)) != by_dataset.argmax()]
    return values


def _run_friedman_test(ranks: FloatArray) -> tuple[float, float]:
    """Return Friedman's statistic and its permutation p-value, which is exact if the permutations are few enough.

    The usual chi-squared approximation needs more datasets and scenarios than most experiments have.
    """
    dataset_count, scenario_count = ranks.shape
    # Centered ranks are multiples of 0.5, so the sums of squares below are exact.
    centered = ranks - (scenario_count + 1) / 2
    observed = (centered.sum(axis=0) ** 2).sum()
    statistic = float((scenario_count - 1) * observed / (centered**2).sum()) if observed else 0.0
    # Sorting makes the random permutations independent of the order of the datasets and scenarios.
    first_row, *other_rows = sorted(np.sort(centered).tolist())
    is_exact = math.factorial(scenario_count) ** (dataset_count - 1) <= _MAX_EXACT_PERMUTATION_COUNT
    rank_sums, rng = np.array([first_row]), np.random.default_rng(0)
    for row in other_rows:
        if is_exact:
            rank_sums = (rank_sums[:, None] + np.array(list(permutations(row)))).reshape(-1, scenario_count)
        else:
            rank_sums = rank_sums + rng.permuted(np.tile(row, (_RANDOM_PERMUTATION_COUNT, 1)), axis=1)
    is_as_extreme = (rank_sums**2).sum(axis=1) >= observed
    return statistic, float(np.mean(is_as_extreme if is_exact else np.append(is_as_extreme, True)))


@cache
def _compute_range_quantile(scenario_count: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, scenario_count, np.inf))


def _compute_critical_difference(scenario_count: int, dataset_count: int) -> float:
    variance = scenario_count * (scenario_count + 1) / (12 * dataset_count)
    return _compute_range_quantile(scenario_count) * math.sqrt(variance)


def _compute_min_dataset_count(scenario_count: int) -> int:
    """Return the fewest datasets on which a unanimous order passes both Friedman's test and Nemenyi's."""
    return next(
        dataset_count
        for dataset_count in count(2)
        if 1 / math.factorial(scenario_count) ** (dataset_count - 1) < SIGNIFICANCE_LEVEL
        and _compute_critical_difference(scenario_count, dataset_count) < scenario_count - 1
    )


def _find_groups(mean_ranks: pd.Series, critical_difference: float) -> tuple[tuple[str, ...], ...]:
    """Return the maximal runs of the ascending `mean_ranks` that span at most `critical_difference`."""
    ranks = mean_ranks.to_numpy()
    stops, starts = np.unique(np.searchsorted(ranks, ranks + critical_difference, side="right"), return_index=True)
    return tuple(tuple(mean_ranks.index[start:stop]) for start, stop in zip(starts, stops, strict=True))


def _format_outcome(
    mean_ranks: pd.Series,
    groups: tuple[tuple[str, ...], ...],
    dataset_count: int,
    p_value: float,
    critical_difference: float,
) -> str:
    subject = f"Over {dataset_count} datasets, the ranks of the {len(mean_ranks)} scenarios"
    test = f"(Friedman's test, {format_p_value(p_value)})"
    if p_value >= SIGNIFICANCE_LEVEL:
        return f"{subject} do not differ significantly {test}. More datasets may still show a difference."
    threshold = f"the critical difference of {critical_difference:.2f}"
    if len(groups) == 1:
        return f"{subject} differ significantly {test}, but no two are further apart than {threshold}."
    best_names = mean_ranks.index[mean_ranks == mean_ranks.iloc[0]]
    best = f"{_format_names(best_names)} has" if len(best_names) == 1 else f"{len(best_names)} scenarios share"
    worse_names = mean_ranks.index[len(groups[0]) :]
    worse = _format_names(worse_names) if len(worse_names) == 1 else f"the last {len(worse_names)} scenarios"
    return (
        f"{subject} differ significantly {test}. {best} the best mean rank, {mean_ranks.iloc[0]:.2f}, "
        f"which is ahead of {worse} by more than {threshold}."
    )


def _format_omissions(values: pd.DataFrame, complete: pd.DataFrame) -> str:
    omitted = {"scenario": values.columns.drop(complete.columns), "dataset": values.index.drop(complete.index)}
    return "".join(
        f" Because of missing values, the ranks leave out the {noun}{'s' * (len(names) > 1)} {_format_names(names)}."
        for noun, names in omitted.items()
        if len(names)
    )


def _format_names(names: pd.Index) -> str:
    """Return `names` as a list in quotes, since the name of a scenario may contain commas."""
    return format_list([f"“{name}”" for name in names])
