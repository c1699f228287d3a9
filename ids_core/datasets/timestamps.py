"""Parse timestamps in the notations of flow exporters and spreadsheets."""

from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.config import ClockFormat
from ids_core.exceptions import InputError
from ids_core.io import DecimalSeparator, find_column, to_float_array, to_string_column
from ids_core.utils import FloatArray

CLOCK_DESCRIPTIONS: dict[ClockFormat, str] = {
    "24h": "times are on a 24-hour clock",
    "daytime": "times from 1:00 to 7:59 are in the afternoon",
}
_HOUR_SECONDS, _DAY_SECONDS = 3600, 86400
_WORKDAY_START_SECONDS = 8 * _HOUR_SECONDS
_MAX_UNIX_SECONDS = 1e11
"""A larger Unix time is in milliseconds, microseconds or nanoseconds."""
_PLAUSIBLE_UNIX_SECONDS = 9e8, 2.2e9
"""These are the years 1998 and 2039."""
_NUMBER_PATTERN = r"^-?\d+([.,]\d+)?([eE]\+?\d+)?$"
_DATE_PATTERN = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d\d(\d\d)?)($|[ T])"
_TIME_OF_DAY_PATTERN = r"^(\d\d?:\d\d)"
_MONTH_DAY_PATTERN = r"^(\d\d)/(\d\d)\.(\d\d:)"
"""Argus 5 writes times such as `03/05.14:00:01`, month first and without a year."""


def has_date(column: pa.ChunkedArray) -> bool:
    """Return whether most values of `column` are text that starts with a date."""
    return pa.types.is_string(column.type) and _is_mostly(column, _DATE_PATTERN)


def has_time_of_day(column: pa.ChunkedArray) -> bool:
    """Return whether most values of `column` contain a time of day, or count the seconds of one day."""
    if pa.types.is_string(column.type):
        return _is_mostly(column, r"\d:\d\d")
    seconds = to_float_array(column)  # The reader parses times such as 0:15:02 as seconds.
    return not ((seconds < 0) | (seconds >= _DAY_SECONDS)).any()


def has_uptime_clock(table: pa.Table) -> bool:
    """Return whether FIRST_SWITCHED and LAST_SWITCHED in `table` count milliseconds since the exporter started.

    An uptime of 10 to 25 days looks like Unix seconds, but many flows would then last longer than an hour.
    """
    if not (start_name := find_column("FIRST_SWITCHED", table.column_names)):
        return False
    starts = to_float_array(table[start_name])
    if not np.isfinite(starts).any() or (median := np.nanmedian(starts)) >= 2**32:
        return False
    durations = to_float_array(table[find_column("LAST_SWITCHED", table.column_names) or start_name]) - starts
    has_long_flows = np.count_nonzero(durations > _HOUR_SECONDS) > np.count_nonzero(durations > 0) / 20
    return bool(has_long_flows or not _PLAUSIBLE_UNIX_SECONDS[0] <= median <= _PLAUSIBLE_UNIX_SECONDS[1])


def join_date_and_time(dates: pa.ChunkedArray, times: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the text of each of `dates`, followed by that of the time of day in `times`."""
    if not pa.types.is_string(times.type):
        microseconds = pc.round(pc.multiply(pa.array(to_float_array(times), from_pandas=True), 1e6))
        times = pa.chunked_array([microseconds.cast(pa.int64(), safe=False).cast(pa.time64("us"))])
    return pc.binary_join_element_wise(to_string_column(dates), to_string_column(times), " ")


def parse_timestamps(name: str, column: pa.ChunkedArray, decimal_separator: DecimalSeparator = ".") -> FloatArray:
    """Return the numbers in `column` unchanged, its dates as Unix seconds, and NaN for anything else.

    `InputError` is raised if day/month and month/day dates sort differently.
    """
    if not pa.types.is_string(column.type) or _is_mostly(column, _NUMBER_PATTERN):
        return to_float_array(column, decimal_separator)
    column = to_string_column(column)
    if _is_mostly(column, _TIME_OF_DAY_PATTERN):
        dated = pc.replace_substring_regex(column, _TIME_OF_DAY_PATTERN, r"1970-01-01 \1")
        return unwrap_times(_parse_date_column(name, dated), _DAY_SECONDS)
    if _is_mostly(column, _MONTH_DAY_PATTERN):
        dated = pc.replace_substring_regex(column, _MONTH_DAY_PATTERN, r"1972-\1-\2 \3")  # This is a leap year.
        return unwrap_times(_parse_date_column(name, dated), 366 * _DAY_SECONDS)
    return _parse_date_column(name, column)


def _is_mostly(column: pa.ChunkedArray, pattern: str) -> bool:
    """Return whether most of the nonempty values in an evenly spaced sample of `column` match `pattern`."""
    sample = to_string_column(column.take(np.arange(0, len(column), 1 + len(column) // 100)))
    matches = pc.match_substring_regex(sample.filter(pc.not_equal(sample, "")), pattern).to_pylist()
    return sum(matches) > len(matches) / 2


def _scale_to_seconds(times: FloatArray) -> FloatArray:
    finite_times = times[np.isfinite(times)]
    median, ticks_per_second = np.median(finite_times) if len(finite_times) else 0, 1.0
    while median / ticks_per_second > _MAX_UNIX_SECONDS:
        ticks_per_second *= 1000
    return np.where(np.isfinite(times), times / ticks_per_second, np.nan)


def unwrap_times(seconds: FloatArray, period_seconds: float) -> FloatArray:
    """Add a day or a year at each point where `seconds` start again, if the rows are nearly in order of time."""
    is_valid = ~np.isnan(seconds)
    is_jump = np.abs(np.diff(seconds[is_valid])) > period_seconds / 2
    if is_jump.sum() <= max(3, len(is_jump) / 20):
        seconds[is_valid] = np.unwrap(seconds[is_valid], period=period_seconds)
    return seconds


def _parse_date_column(name: str, column: pa.ChunkedArray) -> FloatArray:
    codes, texts = pd.factorize(column.to_pandas())
    if not pc.any(pc.match_substring_regex(column, r"^\d\d?[-/.]\d\d?([-/.]\d{4}|[/.]\d\d\b)")).as_py():
        return np.asarray(_parse_dates(texts)[codes])  # No date has its year last.
    parts = texts.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|(?<!-)\d\d\b)(.*)")
    first, second, year, suffix = (part for _, part in parts.items())
    year = year.str.replace(r"^(\d\d)$", r"20\1", regex=True)
    candidates = [
        _parse_dates(pd.Index((year + "-" + month + "-" + day + suffix).fillna(pd.Series(texts))))
        for day, month in permutations([first.str.zfill(2), second.str.zfill(2)])
    ]
    best = min(candidates, key=lambda seconds: np.isnan(seconds).sum())
    for candidate in candidates:
        if np.isnan(candidate).sum() == np.isnan(best).sum() and (np.argsort(candidate) != np.argsort(best)).any():
            raise InputError(
                f"The dates in column {name}, such as {texts[0]}, may be day/month or month/day, and the two formats "
                "sort the flows differently. Write the dates with the year first."
            )
    return np.asarray(best[codes])


def _parse_dates(texts: pd.Index) -> FloatArray:
    times = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    return np.array((times - pd.Timestamp(0, tz="UTC").as_unit("s")).total_seconds(), float)


def parse_sortable_timestamps(
    name: str, column: pa.ChunkedArray, clock: ClockFormat, decimal_separator: DecimalSeparator = "."
) -> FloatArray:
    """Return `column` as Unix seconds that sort chronologically, resolving times without AM or PM by `clock`."""
    seconds = _scale_to_seconds(parse_timestamps(name, column, decimal_separator))
    if clock == "24h" or not _may_omit_am_pm(column, seconds):
        return seconds
    time_of_day = seconds % _DAY_SECONDS
    if clock == "daytime":
        return np.where(time_of_day < _WORKDAY_START_SECONDS, seconds + 12 * _HOUR_SECONDS, seconds)
    if any(_may_span_noon(np.sort(times)) for _, times in pd.Series(time_of_day).groupby(seconds // _DAY_SECONDS)):
        raise InputError(
            f"The flows cannot be sorted by time while setting 'clock' is 'unknown': column {name} has no hour above "
            "12 and no AM or PM, so 2:00 may be at night or in the afternoon. Set 'clock' to 'daytime' if the hours "
            "from 1 to 7 are in the afternoon, or to '24h' if they are not."
        )
    return seconds


def _may_omit_am_pm(column: pa.ChunkedArray, seconds: FloatArray) -> bool:
    hours = seconds[~np.isnan(seconds)] % _DAY_SECONDS // _HOUR_SECONDS
    if not ((hours >= 1) & (hours <= 12)).all() or not _is_mostly(column, ":"):
        return False
    return not pc.any(pc.match_substring_regex(column, r"(?i)\d ?([ap]\.?m|z$|utc)|:\d\d[\d.]* ?[-+]\d\d")).as_py()


def _may_span_noon(times: FloatArray) -> bool:
    """Return whether the sorted `times` of one day may wrap around at 12:00. A short contiguous interval cannot."""
    if not times[0] < _WORKDAY_START_SECONDS <= times[-1]:
        return False
    return bool(np.diff(times).max() > _HOUR_SECONDS or times[-1] - times[0] > 11 * _HOUR_SECONDS)
