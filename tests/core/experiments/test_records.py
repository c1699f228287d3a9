"""Test the compressed predictions of a run record."""

import numpy as np
import pytest

from ids_core.experiments.records import RowPredictions


@pytest.mark.parametrize("row_count", [0, 1, 5000])
def test_row_predictions_keep_every_row(row_count):
    arrays = np.random.default_rng(row_count).integers(0, [[200], [200], [300_000]], (3, row_count))
    restored = RowPredictions.from_arrays(*arrays).to_arrays()
    assert sorted(zip(*restored, strict=True)) == sorted(zip(*arrays, strict=True))


def test_row_predictions_of_a_fold_take_less_than_two_bytes_per_row():
    rng = np.random.default_rng(0)
    y_true, group_ids = rng.integers(0, 10, 30_000), rng.permutation(150_000)[:30_000]
    y_pred = np.where(rng.random(30_000) < 0.05, 0, y_true)
    assert len(RowPredictions.from_arrays(y_true, y_pred, group_ids).compressed) < 2 * 30_000
