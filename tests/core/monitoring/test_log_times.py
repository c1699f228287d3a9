"""Test how the times of logs are parsed and resolved."""

import pandas as pd
import pyarrow as pa
import pytest

from ids_core.exceptions import InputError
from ids_core.monitoring import read_flow_log
from ids_core.monitoring.log_times import parse_times
from tests.helpers.log_files import CIC_HEADER, get_note_codes, make_log

NOTATIONS = {
    "2024-03-15 13:04:05.25": "2024-03-15 13:04:05.25",
    "2024/03/15 13:04:05": "2024-03-15 13:04:05",
    "2024-03-15T13:04:05.5+0130": "2024-03-15 11:34:05.5",
    "2024-03-15T13:04:05-02:00": "2024-03-15 15:04:05",
    "2024-03-15T13:04:05Z": "2024-03-15 13:04:05",
    "15/03/2024 01:04:05 PM": "2024-03-15 13:04:05",
    "3/15/24 12:04 am": "2024-03-15 00:04",
    "15.03.2024 13:04:05,5": "2024-03-15 13:04:05.5",
    "15 Mar 2024 13:04:05": "2024-03-15 13:04:05",
    "1710507845": "2024-03-15 13:04:05",
    "1710507845500": "2024-03-15 13:04:05.5",
    "1710507845000000": "2024-03-15 13:04:05",
    "30/02/2024 10:00": None,
    "soon": None,
    "": None,
}


def read_times(*files, clock="unknown"):
    uploads = [
        make_log(
            CIC_HEADER, [f"{time},10.0.0.1,50000,10.0.0.2,80,6,9,5,5,90,900,0,0,1,0" for time in times], f"{index}"
        )
        for index, times in enumerate(files)
    ]
    log = read_flow_log(uploads, clock)
    return pd.to_datetime(log.start, unit="s").strftime("%m-%d %H:%M").tolist(), log


def test_time_does_not_depend_on_other_rows():
    expected = [pd.Timestamp(text).timestamp() if text else float("nan") for text in NOTATIONS.values()]
    together, _ = parse_times(pa.chunked_array([list(NOTATIONS)]), ".")
    alone = [parse_times(pa.chunked_array([[text]]), ".")[0][0] for text in NOTATIONS]
    pd.testing.assert_series_equal(pd.Series(alone), pd.Series(expected), check_exact=True)
    pd.testing.assert_series_equal(pd.Series(together), pd.Series(expected), check_exact=True)


def test_clock_is_resolved_over_all_files():
    times, log = read_times(["7/7/2017 3:30", "7/7/2017 1:00"], ["7/7/2017 12:59", "7/7/2017 8:59"])
    assert times == ["07-07 08:59", "07-07 12:59", "07-07 13:00", "07-07 15:30"]
    assert (get_note_codes(log), log.time_resolution) == (["clock", "time-zone"], 60)


@pytest.mark.parametrize(
    ("files", "clock", "expected"),
    [
        ([["7/7/2017 3:30"]], "unknown", ["15:30"]),
        ([["7/7/2017 3:30"]], "24h", ["03:30"]),
        ([["7/7/2017 3:30"], ["7/7/2017 13:00"]], "unknown", ["03:30", "13:00"]),
        ([["7/7/2017 3:30 AM"]], "daytime", ["03:30"]),
        ([["7/7/2017 7:50", "7/7/2017 8:05", "7/7/2017 2:00"]], "unknown", ["07:50", "08:05", "14:00"]),
        ([["2017-07-07 03:30", "2017-07-07 10:00"]], "unknown", ["03:30", "10:00"]),
        ([["2017-07-07 03:30", "2017-07-07 10:00"]], "daytime", ["10:00", "15:30"]),
        ([["2017-07-07 01:00", "2017-07-07 12:59"]], "unknown", ["12:59", "13:00"]),
    ],
)
def test_afternoon_is_inferred_unless_clock_is_given(files, clock, expected):
    assert [time[6:] for time in read_times(*files, clock=clock)[0]] == expected


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (["3/7"], ["07-03"]),
        (["3/7", "3/13"], ["03-07", "03-13"]),
        (["3/7", "13/7"], ["07-03", "07-13"]),
        (["3/7", "3/8"], ["03-07", "03-08"]),
        (["3/7", "4/7"], ["07-03", "07-04"]),
    ],
)
def test_date_order_is_resolved_over_all_files(dates, expected):
    assert [time[:5] for time in read_times(*([f"{date}/2017 14:00"] for date in dates))[0]] == expected


def test_times_without_date_continue_past_midnight():
    assert read_times(["23:59:00.5", "00:01:00.5"])[0] == ["01-01 23:59", "01-02 00:01"]


def test_invalid_clock_is_refused():
    with pytest.raises(InputError, match="'clock' must be one of"):
        read_times(["7/7/2017 3:30"], clock="12h")
