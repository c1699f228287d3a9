"""Parse the times of a log row by row, and then resolve what they leave open over all its files together."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Flag, auto
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.config import ClockFormat
from ids_core.datasets import parse_sortable_timestamps, unwrap_times
from ids_core.exceptions import InputError, Note
from ids_core.io import DecimalSeparator, to_float_array, to_string_column
from ids_core.monitoring.log_columns import iter_chunks
from ids_core.utils import FloatArray, IntArray, format_list

_HOUR, _DAY = 3600, 86400
_WORKDAY_START = 8 * _HOUR
_MAX_CONTIGUOUS_GAP = _HOUR / 2
_MAX_UNIX_SECONDS = 1e10
"""This is the year 2286. A larger Unix time is in milliseconds, microseconds or nanoseconds."""
_LEAP_YEAR = 1972
_AMBIGUOUS_NUMBERS = (
    ("a spreadsheet's day numbers", 36_526, 51_136, 100),
    ("dates without separators", 20_000_101, 20_400_000, np.inf),
    ("dates without separators", 200_001_010, 204_000_000, np.inf),
)
"""Each entry has a notation, its range for 2000 to 2039 when it is read as seconds, and the widest span of one log.
The last two are YYYYMMDDhhmmss and YYYYMMDDhhmm."""
_NUMBER_PATTERN = r"^\d+([.,]\d+)?([eE]\+?\d+)?$"
_TIME_PATTERN = (
    r"(?i)^(?:(?P<first>\d{1,4})[-/.](?P<second>\d\d?)(?:[-/.](?P<third>\d{4}|\d\d?))?(?:[T._-]|,? +))?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?P<zone>(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)$"
)


class Notation(Flag):
    """A notation says what the times of a table leave open, or show about the order of day and month."""

    NO_ZONE = auto()
    NO_AM_PM = auto()
    NO_DATE = auto()
    NO_YEAR = auto()
    UPTIME = auto()
    YEAR_LAST = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()


class TableTimes(NamedTuple):
    """The times of one table are `start`, a view that `resolve_times` corrects in place."""

    name: str
    exporter: str
    notation: Notation
    start: FloatArray


def parse_times(column: pa.ChunkedArray, decimal_separator: DecimalSeparator) -> tuple[FloatArray, Notation]:
    """Return Unix seconds or NaN for each value, whatever the other values are. An ambiguous date is day first."""
    with suppress(pa.ArrowInvalid):
        if not len(column) or ":" not in str(column[0]):  # A cast is slow to fail.
            return _scale_to_seconds(np.asarray(column.cast(pa.float64(), safe=False))), Notation(0)
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    seconds, notation = _parse_texts(to_string_column(encoded.dictionary), decimal_separator)
    return seconds[encoded.indices.to_numpy()], notation


def _scale_to_seconds(ticks: FloatArray) -> FloatArray:
    seconds = np.where(np.isfinite(ticks) & (ticks >= 0), ticks, np.nan)
    for ticks_per_second in (1e3, 1e6, 1e9):
        seconds = np.where(seconds > _MAX_UNIX_SECONDS, ticks / ticks_per_second, seconds)
    return np.where(seconds > _MAX_UNIX_SECONDS, np.nan, seconds)


def _parse_texts(texts: pa.Array, decimal_separator: DecimalSeparator) -> tuple[FloatArray, Notation]:
    iso_texts = pc.replace_substring(texts, "/", "-")
    for zone, notation in (("UTC", Notation(0)), (None, Notation.NO_ZONE | Notation.NO_AM_PM)):
        with suppress(pa.ArrowInvalid):
            iso_texts[:1].cast(pa.timestamp("ns", zone))  # A cast is slow to fail.
            nanoseconds = np.asarray(iso_texts.cast(pa.timestamp("ns", zone)).cast(pa.int64()))
            has_time = np.asarray(pc.match_substring(texts, ":")) & (nanoseconds >= 0)
            return np.where(has_time, (nanoseconds + 500) // 1000 / 1e6, np.nan), notation
    parts = pc.extract_regex(texts, _TIME_PATTERN)
    is_matched, is_number = np.asarray(parts.is_valid()), np.asarray(pc.match_substring_regex(texts, _NUMBER_PATTERN))
    seconds = np.full(len(texts), np.nan)
    seconds[is_matched], notation = _combine_parts(parts.filter(is_matched))
    seconds[is_number] = _scale_to_seconds(
        to_float_array(pa.chunked_array([texts.filter(is_number)]), decimal_separator)
    )
    is_other = ~is_matched & np.asarray(pc.match_substring_regex(texts, r"[A-Za-z]{3}.*\d:\d\d"))
    if is_other.any():  # These dates name their month.
        seconds[is_other] = parse_sortable_timestamps("", pa.chunked_array([texts.filter(is_other)]), "24h")
        notation |= Notation.NO_ZONE
    return seconds, notation


def _combine_parts(parts: pa.StructArray) -> tuple[FloatArray, Notation]:
    def read_number(name: str) -> FloatArray:
        texts = pc.replace_substring(parts.field(name), ",", ".")
        return np.asarray(pc.utf8_lpad(texts, 1, "0").cast(pa.float64()))

    first, second, third = (read_number(name).astype(np.int64) for name in ("first", "second", "third"))
    has_date, has_year, has_half, has_zone = (
        np.asarray(pc.not_equal(parts.field(name), "")) for name in ("first", "third", "half", "zone")
    )
    is_year_last = has_year & (first <= 31)
    cases = [~has_date, ~has_year, is_year_last & (second > 12), is_year_last]
    year = np.select(cases[:2] + cases[3:], [1970, _LEAP_YEAR, third + 2000 * (third < 100)], first)
    month, day = (
        np.select(cases, [1, first, first, second], second),
        np.select(cases, [1, second, second, first], third),
    )
    hour, minute = read_number("hour"), read_number("minute")
    hour = np.where(has_half, hour % 12 + 12 * np.asarray(pc.is_in(parts.field("half"), pa.array(["p", "P"]))), hour)
    offsets = read_number("zone_hour") * _HOUR + read_number("zone_minute") * 60
    offsets = np.where(np.asarray(pc.equal(parts.field("sign"), "-")), -offsets, offsets)
    days = _count_days(year, month, day)
    is_valid = (month >= 1) & (month <= 12) & (day >= 1) & (days < _count_days(year, month + 1, np.ones_like(day)))
    is_valid &= (hour <= 24) & (minute < 60) & (year >= 1970) & (days * _DAY < _MAX_UNIX_SECONDS)
    masks = {
        Notation.NO_ZONE: ~has_zone,
        Notation.NO_AM_PM: ~has_zone & ~has_half,
        Notation.NO_DATE: ~has_date,
        Notation.NO_YEAR: has_date & ~has_year,
        Notation.YEAR_LAST: is_year_last,
        Notation.DAY_FIRST: is_year_last & (first > 12),
        Notation.MONTH_FIRST: is_year_last & (second > 12),
    }
    seconds = days * _DAY + hour * _HOUR + minute * 60 - offsets + read_number("seconds")
    notation = Notation(sum(flag.value for flag, mask in masks.items() if (mask & is_valid).any()))
    return np.where(is_valid, seconds.round(6), np.nan), notation


def _count_days(year: IntArray, month: IntArray, day: IntArray) -> IntArray:
    """Return the number of days from 1970-01-01 to each date."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int64) + day - 1


def _check_ambiguous_numbers(table: TableTimes) -> None:
    """Raise `InputError` if the times are numbers that may be dates in another notation as well as seconds."""
    first, last = table.start.min(), table.start.max()
    for description, minimum, maximum, max_span in _AMBIGUOUS_NUMBERS:
        if not table.notation and minimum <= first <= last <= min(first + max_span, maximum):
            raise InputError(
                f"The times in {table.name} are numbers that may be {description} rather than seconds. "
                "Save them as in 2026-03-15 13:10:00, or as Unix times."
            )


def resolve_times(tables: Sequence[TableTimes], clock: ClockFormat) -> list[Note]:
    """Correct the times of `tables` in place, and return notes that say what was assumed."""
    tables = [table for table in tables if len(table.start)]
    for table in tables:
        _check_ambiguous_numbers(table)
    notes = []
    for exporter in dict.fromkeys(table.exporter for table in tables):
        group = [table for table in tables if table.exporter == exporter]
        notes += _resolve_date_order([table for table in group if Notation.YEAR_LAST in table.notation])
        notes += _resolve_clock([table for table in group if Notation.NO_AM_PM in table.notation], clock)
    for table in tables:
        if table.notation & (Notation.NO_DATE | Notation.NO_YEAR):
            unwrap_times(table.start, _DAY if Notation.NO_DATE in table.notation else 366 * _DAY)
    predicates = {
        Notation.NO_ZONE: ("time-zone", "have no time zone, and are taken as UTC"),
        Notation.NO_DATE: ("no-date", "have no date, and are taken to start on 1970-01-01"),
        Notation.NO_YEAR: ("no-date", f"have no year, and are taken to start in {_LEAP_YEAR}"),
        Notation.UPTIME: ("no-date", "count from the start of the exporter, which is taken as 1970-01-01"),
    }
    for flag, (code, predicate) in predicates.items():
        if matches := [table for table in tables if flag in table.notation]:
            notes.append(Note(code, f"The times in {_format_names(matches)} {predicate}."))
    return notes


def _iter_starts(tables: Sequence[TableTimes]) -> Iterator[FloatArray]:
    """Yield short views of the times of `tables`, so that temporary arrays stay small."""
    return (table.start[rows] for table in tables for rows in iter_chunks(len(table.start)))


def _format_names(tables: Sequence[TableTimes]) -> str:
    return format_list((table.name for table in tables), 3)


def _resolve_date_order(tables: list[TableTimes]) -> list[Note]:
    """Use the order that a day above 12 shows, or else the order that puts the dates closer together."""
    both_orders = Notation.DAY_FIRST | Notation.MONTH_FIRST
    shown_orders = {table.notation & both_orders for table in tables} - {Notation(0)}
    notes = []
    if len(shown_orders) == 1:
        default_order = shown_orders.pop()
    elif ambiguous_tables := [table for table in tables if not table.notation & both_orders]:
        days = np.concatenate([np.unique(np.floor(start / _DAY)) for start in _iter_starts(ambiguous_tables)])
        is_month_first = np.ptp(_swap_day_and_month(days)) < np.ptp(days)
        default_order = Notation.MONTH_FIRST if is_month_first else Notation.DAY_FIRST
        if (_swap_day_and_month(days) != days).any():
            order_name = "month/day" if is_month_first else "day/month"
            notes.append(
                Note("date-order", f"The dates in {_format_names(ambiguous_tables)} are taken as {order_name}.")
            )
    for table in tables:
        if (table.notation & both_orders or default_order) == Notation.MONTH_FIRST:
            for start in _iter_starts([table]):
                days = np.floor(start / _DAY)
                start[:] += (_swap_day_and_month(days) - days) * _DAY
    return notes


def _swap_day_and_month(days: FloatArray) -> FloatArray:
    dates = days.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    day, (year, month) = (dates - months).astype(np.int64) + 1, np.divmod(months.astype(np.int64), 12)
    return np.where(day <= 12, _count_days(year + 1970, day, month + 1), days)


def _resolve_clock(tables: list[TableTimes], clock: ClockFormat) -> list[Note]:
    """Add 12 hours to the afternoon's times, if `tables` have a 12-hour clock without AM or PM."""
    if clock == "24h" or not tables:
        return []
    minutes = np.unique(np.concatenate([np.unique((start / 60).astype(int)) for start in _iter_starts(tables)]))
    days, times = np.divmod(minutes.astype(np.int64) * 60, _DAY)
    if times.min() < _HOUR or times.max() >= 13 * _HOUR:
        return []
    unique_days, day_offsets = np.unique(days, return_index=True)
    daily_times = np.split(times, day_offsets[1:])
    # CICFlowMeter's own date format has a 12-hour clock. For any other format, the times must show it.
    is_expected = all(table.exporter == "CICFlowMeter" and Notation.YEAR_LAST in table.notation for table in tables)
    if clock == "unknown" and not is_expected and not any(map(_wraps_after_noon, daily_times)):
        return []
    morning_starts = np.array(
        [_find_morning_start(day) if clock == "unknown" else _WORKDAY_START for day in daily_times]
    )
    afternoon_times = times[times < morning_starts[np.searchsorted(unique_days, days)]]
    if not len(afternoon_times):
        return []
    for start in _iter_starts(tables):
        days = np.floor(start / _DAY)
        start[start - days * _DAY < morning_starts[np.searchsorted(unique_days, days)]] += 12 * _HOUR
    first, last = (f"{time // _HOUR}:{time // 60 % 60:02}" for time in (afternoon_times.min(), afternoon_times.max()))
    text = (
        f"The times in {_format_names(tables)} have no AM or PM and no hour above 12, so those from {first} to {last} "
        "are taken to be in the afternoon. Set 'clock' to '24h' if they are not."
    )
    return [Note("clock", text)] if clock == "unknown" else []


def _wraps_after_noon(times: IntArray) -> bool:
    """Return whether the sorted `times` of a day continue from 12:59 to 1:00, and have a gap elsewhere."""
    return bool(times[0] + 12 * _HOUR - times[-1] <= _MAX_CONTIGUOUS_GAP and np.diff(times).max() > _HOUR)


def _find_morning_start(times: IntArray) -> int:
    """Return 8:00, or the start of the contiguous run of the sorted `times` of a day that includes 8:00."""
    run_starts = np.flatnonzero(np.diff(times, prepend=-_DAY) > _MAX_CONTIGUOUS_GAP)
    if (index := np.searchsorted(times, _WORKDAY_START)) == len(times):
        return _WORKDAY_START
    run_start = times[run_starts[run_starts <= index][-1]]
    return int(min(run_start, _WORKDAY_START))
