"""Summarize how closely a run agrees with the paper's tables."""

import pandas as pd

from ids_core.reproduction import compute_igr_agreement


def format_count_agreement(table: pd.DataFrame) -> str:
    """Return a summary of a `table` from `compare_published_counts`."""
    return f"{(table['difference'] == 0).sum()} of {len(table)} classes have the paper's number of rows"


def format_igr_agreement(table: pd.DataFrame) -> str:
    """Return a summary of a `table` from `compare_published_igr`."""
    correlation, error = compute_igr_agreement(table)
    return f"Our IGR is {error:.3f} from the paper's on average, with a rank correlation of {correlation:.3f}"


def format_recall_agreement(table: pd.DataFrame) -> str:
    """Return a summary of a `table` from `compare_published_recall`."""
    differences = 100 * table["difference"]
    return f"Our macro recall differs from the paper's by {differences.min():+.1f} to {differences.max():+.1f} points"
