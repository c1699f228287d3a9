"""Test the sentences that describe differences."""

import numpy as np
import pytest

from ids_core.experiments.messages import format_differences
from ids_core.metrics import Difference


@pytest.mark.parametrize(
    ("metric", "difference", "expected"),
    [
        ("macro_f1", (0.02, 0.01, 0.001, 0.01), "It gains 2.00 ± 1.00 percentage points of macro F1, which is"),
        ("mcc", (-0.02, 0.01, 0.001, 0.01), "It loses 0.0200 ± 0.0100 of MCC, which is significant."),
        ("false_positive_rate", (-0.02, 0.01, 0.001, 0.01), "It lowers the false positive rate by 2.00 ± 1.00"),
        ("mcc", (0.02, 0.019, 0.04, 0.12), "The difference in MCC is not significant after Holm's correction"),
        ("mcc", (0.02, 0.03, 0.2, 0.6), "There is no significant difference in MCC."),
        ("roc_auc", (0.02, np.nan, np.nan, np.nan), "Testing a difference in ROC AUC requires several random splits."),
    ],
)
def test_format_differences_states_outcome_of_test(metric, difference, expected):
    differences = {metric: Difference(*difference)}
    assert format_differences(differences, 1e6, has_same_weights=True, has_same_test_rows=True).startswith(expected)
