"""Test the critical-difference chart."""

import numpy as np
import pandas as pd
import pytest

from ids_core.metrics import compare_ranks
from ids_ui.plots import BLUE, ORANGE, plot_critical_difference
from tests.helpers.plots import assert_chart_matches_table


def plot_unanimous_ranks(names, dataset_count=6):
    values = pd.DataFrame(np.tile(np.arange(len(names)), (dataset_count, 1)), columns=names)
    return plot_critical_difference(compare_ranks(values, is_higher_better=False))


@pytest.mark.parametrize(("scenario_count", "dataset_count"), [(1, 3), (2, 1), (9, 3), (24, 12)])
def test_chart_shows_whole_escaped_name_at_each_mean_rank(scenario_count, dataset_count):
    names = [f"{'x' * 45} <b>{index}</b> {'y' * 45}" for index in range(scenario_count)]
    chart = plot_unanimous_ranks(names, dataset_count)
    assert_chart_matches_table(chart)
    for label in chart.figure["layout"]["yaxis"]["ticktext"]:
        assert "<b>" not in label
        assert (label.count("x"), label.count("y")) == (45, 45)


def test_bars_span_critical_difference_and_groups():
    chart = plot_unanimous_ranks(list("abcd"))
    shapes = chart.figure["layout"]["shapes"]
    ruler, bars = ([(s["x0"], s["x1"]) for s in shapes if s["line"]["color"] == color] for color in (ORANGE, BLUE))
    np.testing.assert_allclose(ruler, [(1, 2.915)], atol=0.001)
    np.testing.assert_allclose(bars, [(1, 2), (2, 3), (3, 4)])
    assert chart.table["groups"].tolist() == ["1", "1, 2", "2, 3", "3"]
