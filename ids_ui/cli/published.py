"""Print the paper's published figures beside those of a study."""

import pandas as pd

from ids_core.reproduction import PAPER_CITATION, PublishedComparison
from ids_ui.cli.output import print_line, print_table
from ids_ui.presentation import format_count_agreement, format_igr_agreement, format_recall_agreement

_FEATURE_ROW_COUNT = 10


def print_published_comparison(comparison: PublishedComparison) -> None:
    """Print Tables 2, 3 and 5 beside the study's figures, after the notes on why they may differ."""
    print_line(f"\nThe published figures are from {PAPER_CITATION}.")
    for note in comparison.notes:
        print_line(note.text)
    row_counts, gain_ratios = comparison.row_counts, comparison.gain_ratios
    title = f"Rows after balancing, beside the paper's Table 2. {format_count_agreement(row_counts)}."
    print_table(title, row_counts.drop(columns="original").astype({"ours": int, "difference": int}))
    title = f"IGR of the paper's best features, beside its Table 3. {format_igr_agreement(gain_ratios)}."
    print_table(title, gain_ratios.head(_FEATURE_ROW_COUNT))
    if len(results := _build_results_table(comparison)):
        title = f"Results, beside the paper's Table 5. {format_recall_agreement(comparison.macro_recalls)}."
        print_table(title, results, list(results.select_dtypes("float")))


def serialize_published_comparison(comparison: PublishedComparison) -> dict[str, object]:
    """Return `comparison` by JSON key."""
    return {
        "citation": PAPER_CITATION,
        "is_full_dataset": comparison.is_full_dataset,
        "differing_settings": comparison.differing_settings,
        "balance": comparison.row_counts,
        "ranking": comparison.gain_ratios,
        "results": _build_results_table(comparison).assign(
            threshold=[None if text == "all" else float(text) for text in comparison.macro_recalls["threshold"]]
        ),
    }


def _build_results_table(comparison: PublishedComparison) -> pd.DataFrame:
    recalls, accuracies = comparison.macro_recalls, comparison.accuracies
    columns = {
        "threshold": recalls["threshold"],
        "classifier": recalls["classifier"],
        "n_features": recalls["our features"],
        "paper_n_features": recalls["features in the paper"],
        "accuracy": accuracies["ours"],
        "paper_accuracy": accuracies["paper"],
        "macro_recall": recalls["ours"],
        "paper_macro_recall": recalls["paper"],
    }
    return pd.DataFrame(columns)
