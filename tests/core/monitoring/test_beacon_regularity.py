"""Test the regularity of series against seeded random and periodic arrivals."""

import numpy as np
import pytest

from ids_core.monitoring.beacon_regularity import MIN_CONTACT_COUNT, compute_band_probability, measure_regularity

SERIES_COUNT = 20


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def measure(intervals, resolution=0):
    """Return the regularity of one series per row of `intervals`, with times rounded down to `resolution`."""
    times = 1.7e9 + 7.3 * np.arange(len(intervals))[:, None] + np.cumsum(intervals, axis=1)
    times = times // resolution * resolution if resolution else times
    series = np.repeat(np.arange(len(times)), times.shape[1])
    return measure_regularity(series, times.ravel(), len(times), resolution)


def add_jitter(rng, intervals, jitter):
    return np.asarray(intervals) * rng.uniform(1 - jitter, 1 + jitter, (SERIES_COUNT, len(intervals)))


@pytest.mark.parametrize("ratio", [1.05, 1.6, 3.5, 20])
def test_band_probability_is_the_maximum_over_rates(ratio):
    rates = np.geomspace(1e-3, 10, 20_000)
    assert compute_band_probability(ratio) == pytest.approx((np.exp(-rates) - np.exp(-rates * ratio)).max(), rel=1e-5)


@pytest.mark.parametrize("resolution", [0, 1, 60])
@pytest.mark.parametrize("flow_count", [8, 30, 500])
def test_random_arrivals_are_not_regular_at_any_rate(rng, resolution, flow_count):
    mean_intervals = np.geomspace(0.3, 3000, 60_000 // flow_count)[:, None]
    intervals = rng.exponential(mean_intervals, (len(mean_intervals), flow_count))
    assert not measure(intervals, resolution).significance.any()


@pytest.mark.parametrize("resolution", [0, 60])
def test_random_bursts_are_not_regular(rng, resolution):
    intervals = rng.exponential(np.geomspace(3, 3000, 200)[:, None], (200, 300))
    intervals[:, np.arange(300) % 3 > 0] = 0.01
    assert not measure(intervals, resolution).significance.any()


@pytest.mark.parametrize("period", [10, 60, 333, 3600])
@pytest.mark.parametrize(("jitter", "contact_count"), [(0.001, 8), (0.2, 25), (0.5, 50)])
def test_period_with_jitter_is_found(rng, period, jitter, contact_count):
    assert measure(add_jitter(rng, [period] * contact_count, jitter)).significance.all()


@pytest.mark.parametrize("jitter", [0.01, 0.2, 0.5])
def test_period_and_jitter_are_estimated(rng, jitter):
    result = measure(add_jitter(rng, [60] * 1000, jitter))
    assert result.period == pytest.approx(60, rel=0.05)
    assert result.jitter == pytest.approx(jitter, rel=0.15)


def test_exact_timer_needs_the_minimum_contact_count():
    assert not measure(np.full((1, MIN_CONTACT_COUNT - 1), 60.0)).significance.any()
    assert measure(np.full((1, MIN_CONTACT_COUNT + 1), 60.0)).significance.all()


@pytest.mark.parametrize("jitter", [0.2, 0.5])
def test_missed_calls_and_sleeps_do_not_hide_a_period(rng, jitter):
    intervals = add_jitter(rng, [60] * 300, jitter) + 60 * (rng.geometric(0.85, (SERIES_COUNT, 300)) - 1)
    intervals[:, 50::100] = 8 * 3600
    assert measure(intervals).period == pytest.approx(60, rel=0.15)


@pytest.mark.parametrize("jitter", [0.01, 0.2])
@pytest.mark.parametrize("cycle", [[5, 20, 120], [10, 20, 40, 80, 160], [20, 70, 200, 65], [0.1, 0.1, 5, 5, 600]])
def test_cycle_of_intervals_is_found(rng, cycle, jitter):
    assert measure(add_jitter(rng, cycle * 30, jitter)).significance.all()


def test_cycle_reports_its_length_and_total_period(rng):
    result = measure(add_jitter(rng, [10, 20, 40, 80, 160] * 30, 0.01))
    assert result.period == pytest.approx(310, rel=0.05)
    assert set(result.cycle_length) == {5}


@pytest.mark.parametrize("period", [10, 24, 40, 60, 90, 300, 3600])
def test_period_is_found_in_whole_minutes(rng, period):
    result = measure(add_jitter(rng, [period] * 600, 0.2), resolution=60)
    assert result.period == pytest.approx(period, rel=0.15)


def test_result_of_a_series_does_not_depend_on_the_others(rng):
    intervals = np.vstack([add_jitter(rng, [60] * 40, 0.5), rng.exponential(60, (SERIES_COUNT, 40))])
    assert measure(intervals[:1]).significance[0] == measure(intervals).significance[0] > 1


def test_rounded_period_is_found_as_a_cycle_after_an_irregular_start(rng):
    intervals = np.hstack([rng.exponential(10, (SERIES_COUNT, 120)), add_jitter(rng, [100] * 90, 0.001)])
    assert measure(intervals, resolution=60).significance.all()
