"""Compare a whole study with the paper, and say where its input and settings differ from the paper's."""

from dataclasses import dataclass, fields

import pandas as pd

from ids_core.evaluation import Study
from ids_core.exceptions import Note
from ids_core.reproduction.tables import (
    compare_published_counts,
    compare_published_igr,
    compare_published_recall,
    get_paper_settings,
    is_cicids2017,
    load_published_table,
)
from ids_core.settings import Settings, TrainingConfig
from ids_core.utils import format_list

_NEUTRAL_SETTINGS = ("label", "benign", "clock", "rounds", "without_hosts", "suspects")
"""These settings change none of the figures that the paper publishes."""


@dataclass(frozen=True, eq=False)
class PublishedComparison:
    """Each table has the published value in `paper`, the study's in `ours`, and their `difference`."""

    row_counts: pd.DataFrame
    gain_ratios: pd.DataFrame
    macro_recalls: pd.DataFrame
    """The table has only the study's trials that the paper has too. `accuracies` has the same rows."""
    accuracies: pd.DataFrame
    is_full_dataset: bool
    differing_settings: dict[str, str]
    notes: list[Note]


def compare_with_paper(study: Study, settings: Settings) -> PublishedComparison | None:
    """Return `study` beside the paper's tables, or None unless it ran the paper's protocol on CIC-IDS2017."""
    dataset, notes = study.split.dataset, []
    if settings.protocol != "paper" or not is_cicids2017(dataset):
        return None
    published_counts = load_published_table(2).set_index("class")["original"].rename(str.casefold)
    finite_counts = pd.Series(dataset.class_counts - dataset.nonfinite_counts, dataset.classes).rename(str.casefold)
    is_full_dataset = finite_counts.to_dict().items() <= published_counts.to_dict().items()
    if not is_full_dataset:
        is_sample = finite_counts.sum() < published_counts.sum()
        text = (
            f"The input is {'a sample of CIC-IDS2017' if is_sample else 'not exactly the data of the paper'}: it has "
            f"{finite_counts.sum():,} rows with finite rates, and the paper has {published_counts.sum():,}. A "
            "threshold therefore keeps other features, and the scores need not match the published ones."
        )
        notes.append(Note("paper-sample", text))
    paper_settings, texts = get_paper_settings(settings), settings.serialize_fields()
    differing_settings = {
        name: texts[name]
        for name in (field.name for field in fields(TrainingConfig))
        if name not in _NEUTRAL_SETTINGS and getattr(settings, name) != getattr(paper_settings, name)
    }
    if differing_settings:
        assignments = format_list([f"{name}={text}" for name, text in differing_settings.items()], 20)
        notes.append(Note("paper-settings", f"These settings differ from the paper's: {assignments}."))
    if study.split.local_traffic:
        notes.append(Note("paper-own", "The study includes your own flows, which the paper does not."))
    macro_recalls, accuracies = (
        compare_published_recall(study.results, metric).dropna() for metric in ("macro_recall", "accuracy")
    )
    if macro_recalls.empty:
        text = "None of these trials is in the paper, which has knn, dt and rf at IGR thresholds of 0.1 to 0.5 and all."
        notes.append(Note("paper-trials", text))
    row_counts, gain_ratios = compare_published_counts(study.split), compare_published_igr(study.ranking)
    return PublishedComparison(
        row_counts, gain_ratios, macro_recalls, accuracies, is_full_dataset, differing_settings, notes
    )
