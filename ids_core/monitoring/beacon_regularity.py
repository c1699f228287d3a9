"""Test many series of flows at once for timing that random arrivals would not produce.

Under the null model, contacts arrive as a Poisson process whose rate is unknown and may change. At any rate, an
interval falls in a band `[a, r * a]` with at most the probability `compute_band_probability(r)`. The period test
counts the intervals in a series' fullest band, and the cycle test counts those in a band around an earlier interval.
Chernoff's inequality and a Bonferroni correction bound the probability of so many. Missed calls and sleeps only add
intervals outside the band. Both tests are repeated at several merge gaps, so that a burst counts as one contact.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ids_core.utils import FloatArray

IndexArray = NDArray[np.intp]

FALSE_POSITIVE_RATE = 1e-5
"""This bounds the probability that a random series passes, so that 100,000 series give at most one false beacon."""
BAND_RATIOS = (1.05, 1.6, 3.5)
"""The bands hold a timer, 20% jitter (a ratio of 1.5) and 50% jitter (3), each with a margin for network delay."""
MERGE_GAPS = (1.0, 4.0, 16.0, 64.0, 256.0, 1024.0)
"""Flows this many seconds apart are one contact. The gaps range from parallel connections to a long run of retries."""
CYCLE_LENGTHS = range(2, 13)
"""A cycle has this many intervals. A backoff that doubles from 1 s exceeds half an hour in 12 steps."""
CYCLE_TOLERANCE = 1.3
"""An interval repeats an earlier one if it is within this factor of it, as 9 in 10 are at 20% jitter."""
COARSE_RESOLUTION = 10.0
"""From this time resolution (s), rounding is as large as the shortest period sought, so flows are counted per tick."""
TICK_MULTIPLES = (1, 2, 3)
"""A tick is one of these multiples of the resolution, since a period such as 40 s does not divide a minute."""

_TEST_COUNT = (len(BAND_RATIOS) + len(CYCLE_LENGTHS)) * (len(MERGE_GAPS) + len(TICK_MULTIPLES))
_SERIES_STRIDE = 64.0
"""A sort key is a series index times this stride plus the logarithm of an interval, which is between -14 and 25."""


def compute_band_probability(ratio: ArrayLike) -> FloatArray:
    """Return the maximum over all rates of the probability that an exponential variable is in `[a, ratio * a]`."""
    ratios = np.asarray(ratio, float)
    return np.asarray(ratios ** (-1 / (ratios - 1)) * (1 - 1 / ratios))


MIN_CONTACT_COUNT = 2 + math.ceil(
    math.log(_TEST_COUNT / FALSE_POSITIVE_RATE, 1 / compute_band_probability(BAND_RATIOS)[0])
)
"""Even an exact timer cannot pass with fewer contacts."""


@dataclass(frozen=True)
class Regularity:
    """Each array has one entry per series, which is 0 if the series fails the tests.

    `significance` is the logarithm of the p-value divided by that of `FALSE_POSITIVE_RATE`, so it exceeds 1. `period`
    (s) spans `cycle_length` intervals. `jitter` is the half-width of a uniform distribution with the spread of the
    regular intervals, as a fraction of their length.
    """

    significance: FloatArray
    period: FloatArray
    jitter: FloatArray
    cycle_length: FloatArray

    def record(self, series: IndexArray, *values: ArrayLike) -> None:
        """Set the entries of `series` to `values`, which are in the order of the fields."""
        self.significance[series], self.period[series], self.jitter[series], self.cycle_length[series] = values


@dataclass(frozen=True)
class _Intervals:
    """Each entry is an interval. Its value (s, to within `rounding`) is tested, and its length is reported."""

    series: IndexArray
    values: FloatArray
    lengths: FloatArray
    rounding: float


def measure_regularity(series: IndexArray, start: FloatArray, series_count: int, resolution: float) -> Regularity:
    """Return the regularity of each series. The flows are sorted by `series` index and then by `start` (s)."""
    result = Regularity(*np.zeros((4, series_count)))
    ticks = [multiple * resolution for multiple in TICK_MULTIPLES if resolution >= COARSE_RESOLUTION]
    tick_sequences = [_test_ticks(result, series, start, tick) for tick in ticks]
    interval_sets = list(_merge_bursts(series, start, resolution))
    for intervals in interval_sets:
        _test_period(result, intervals, np.bincount(intervals.series, minlength=series_count), np.ones(series_count))
    for intervals in interval_sets:
        _test_cycles(result, intervals, CYCLE_TOLERANCE, compute_band_probability(CYCLE_TOLERANCE**2))
    for intervals in tick_sequences:
        _test_cycles(result, intervals, 1, np.exp(-1))  # No pair of a flow count and an interval is more probable.
    return result


def find_run_starts(*keys: NDArray[Any]) -> IndexArray:
    """Return the first index of each run of entries in which all of `keys` are constant."""
    is_start = np.zeros(len(keys[0]), bool)
    is_start[:1] = True
    for key in keys:
        is_start[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(is_start)


def _find_maximum_per_series(series: IndexArray, values: NDArray[Any]) -> IndexArray:
    """Return the index of the first maximum of `values` in each run of the sorted `series`."""
    firsts = find_run_starts(series)
    maxima = np.repeat(np.maximum.reduceat(values, firsts), np.diff(firsts, append=len(series)))
    indices = np.flatnonzero(values == maxima)
    return indices[find_run_starts(series[indices])]


def _merge_bursts(series: IndexArray, start: FloatArray, resolution: float) -> Iterator[_Intervals]:
    """Yield the silences between contacts, less the merge gap: under the null model these are exactly exponential."""
    end = start
    for gap in sorted({gap - gap % resolution if resolution >= 1 else gap for gap in MERGE_GAPS}):
        is_first = np.ones(len(series), bool)
        is_first[1:] = (series[1:] != series[:-1]) | (start[1:] - end[:-1] > gap)
        series, start, end = series[is_first], start[is_first], end[np.roll(is_first, -1)]
        is_kept = np.bincount(series)[series] >= MIN_CONTACT_COUNT
        series, start, end = series[is_kept], start[is_kept], end[is_kept]
        previous = np.flatnonzero(series[1:] == series[:-1])
        silences = np.maximum(start[previous + 1] - end[previous] - gap - resolution / 2, 1e-6)
        yield _Intervals(series[previous], silences, start[previous + 1] - start[previous], resolution / 2)


def _test_ticks(result: Regularity, series: IndexArray, start: FloatArray, tick: float) -> _Intervals:
    """Test the intervals between occupied ticks, of which only those after a series' modal flow count can be hits.

    A busy random series also occupies every tick, but its counts vary. Rounding turns a period such as 100 s into a
    cycle, so return all intervals for the cycle test, with values that encode the length and the flow count.
    """
    ticks = np.floor(start / tick)
    firsts = find_run_starts(series, ticks)
    counts, series, ticks = np.diff(firsts, append=len(series)), series[firsts], ticks[firsts]
    keys, frequencies = np.unique(series << 32 | counts, return_counts=True)
    modal_keys = keys[_find_maximum_per_series(keys >> 32, frequencies)]
    modal_counts = np.ones(len(result.period))
    modal_counts[modal_keys >> 32] = modal_keys & 0xFFFFFFFF
    has_next = series[1:] == series[:-1]
    previous = np.flatnonzero(has_next & (counts == modal_counts[series])[:-1])
    lengths = (ticks[previous + 1] - ticks[previous]) * tick
    interval_counts = np.bincount(series[1:][has_next], minlength=len(modal_counts))
    _test_period(result, _Intervals(series[previous], lengths, lengths, tick / 2), interval_counts, modal_counts)
    steps = np.diff(ticks)[has_next]
    return _Intervals(series[1:][has_next], steps * 2**24 + counts[:-1][has_next], steps * tick, 0)


def _test_period(result: Regularity, intervals: _Intervals, counts: IndexArray, flows_per_tick: FloatArray) -> None:
    """Test each band that starts at an interval, and record a series' best one if it improves on `result`.

    `counts` is the number of intervals of each series. Where every tick has `flows_per_tick` flows, each is a contact.
    """
    keys = intervals.series * _SERIES_STRIDE + np.log(intervals.values)
    order = np.argsort(keys)
    keys, values, length_sums = keys[order], intervals.values[order], np.append(0, np.cumsum(intervals.lengths[order]))
    # The interval at which a band starts is in it by construction, so it is not a trial.
    all_trials = counts[intervals.series] - 1
    min_hits = np.maximum((all_trials + 1) // 2, MIN_CONTACT_COUNT - 2)
    spans = np.append(keys, np.inf)[np.minimum(np.arange(len(keys)) + min_hits, len(keys))] - keys
    for ratio in BAND_RATIOS:
        low = np.flatnonzero(spans < math.log(ratio))
        high = np.searchsorted(keys, keys[low] + math.log(ratio)) - 1
        series, trials = intervals.series[low], all_trials[low]
        lower_bound = np.maximum(values[low] - intervals.rounding, values[low] / 1000)
        probability = compute_band_probability(np.maximum(ratio, (values[high] + intervals.rounding) / lower_bound))
        # A Poisson count equals c with a probability that falls as the square root of c.
        divisor = np.where(values[high] <= 2 * intervals.rounding, flows_per_tick[series], 1)
        significance = _compute_significance(high - low, trials, probability / np.sqrt(divisor), trials + 1)
        best = _find_maximum_per_series(series, significance)
        best = best[significance[best] > np.maximum(result.significance[series[best]], 1)]
        quarter = (high - low)[best] // 4
        low, high = low[best] + quarter, high[best] - quarter
        length = (length_sums[high + 1] - length_sums[low]) / (high + 1 - low)  # This is the interquartile mean.
        jitter = (values[high] - values[low]) / length
        result.record(series[best], significance[best], length / divisor[best], jitter, 1)


def _test_cycles(result: Regularity, intervals: _Intervals, tolerance: float, probability: FloatArray) -> None:
    """Record the shortest cycle of intervals that repeats, for each series that has not yet passed.

    A value repeats if it is within the factor `tolerance` of an earlier one, which chance does with `probability`.
    """
    is_open = result.significance[intervals.series] == 0
    series, values, lengths = intervals.series[is_open], intervals.values[is_open], intervals.lengths[is_open]
    firsts = find_run_starts(series)
    counts = np.diff(firsts, append=len(series))
    position = np.arange(len(series)) - np.repeat(firsts, counts)
    lower, upper = values / tolerance + intervals.rounding, values * tolerance - intervals.rounding
    for lag in CYCLE_LENGTHS:
        is_hit = (position[lag:] >= lag) & (values[lag:] >= lower[:-lag]) & (values[lag:] <= upper[:-lag])
        hit_indices = np.flatnonzero(is_hit) + lag
        bounds = np.searchsorted(hit_indices, np.append(firsts, len(series)))
        significance = _compute_significance(np.diff(bounds), np.maximum(counts - lag, 1), probability, 1)
        runs = np.flatnonzero((significance > 1) & (result.significance[series[firsts]] == 0))
        if len(runs):
            current, earlier = lengths[hit_indices], lengths[hit_indices - lag]
            # Two uniform variables differ on average by two thirds of their half-width.
            length, jitter = (
                np.bincount(series[hit_indices], weights)[series[firsts[runs]]] / np.diff(bounds)[runs]
                for weights in (current, 1.5 * np.abs(current / earlier - 1))
            )
            result.record(series[firsts[runs]], significance[runs], lag * length, jitter, lag)


def _compute_significance(
    hits: IndexArray, trials: IndexArray, probability: FloatArray, band_count: ArrayLike
) -> FloatArray:
    """Return the significance of `hits` in `trials`, or 0 unless they exceed chance by half of the possible margin.

    Real traffic is never exactly Poisson, so without that minimum effect size every long series would pass.
    """
    fraction = np.clip(hits / trials, 1e-12, 1 - 1e-12)
    divergence = fraction * np.log(fraction / probability) + (1 - fraction) * np.log((1 - fraction) / (1 - probability))
    log_p_value = math.log(_TEST_COUNT) + np.log(band_count) - trials * divergence
    return np.where(2 * fraction >= 1 + probability, log_p_value / math.log(FALSE_POSITIVE_RATE), 0)
