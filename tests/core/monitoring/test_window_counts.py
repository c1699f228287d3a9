import numpy as np
import pytest

from ids_core.monitoring.window_counts import count_windows, select_ranked


@pytest.mark.parametrize("quantity", ["flows", "item", "weight"])
@pytest.mark.parametrize("window", [1, 10, 360])
def test_count_windows_matches_direct_count(quantity, window):
    group, minute, values = np.random.default_rng(window).integers(0, [[5], [90], [12]], (3, 400))
    counts = count_windows(group, minute, window, **({} if quantity == "flows" else {quantity: values}))
    aggregate = {"flows": len, "item": lambda items: len(set(items)), "weight": sum}[quantity]
    expected = [
        (key, end, aggregate(values[(group == key) & (end - window < minute) & (minute <= end)]))
        for key, end in sorted(set(zip(group, minute, strict=True)))
    ]
    assert list(zip(counts.group, counts.minute, counts.count, strict=True)) == expected


def test_select_ranked_returns_zero_for_small_groups():
    assert select_ranked(np.array([0, 2, 0, 0]), np.array([5, 9, 7, 1]), 2, 4).tolist() == [5, 0, 0, 0]
