"""Compare a study with Tables 2, 3 and 5 of the paper, which are stored as CSV files in `data/`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import pandas as pd

from ids_core.config import IGR_RANKER
from ids_core.datasets import Dataset
from ids_core.evaluation import Result
from ids_core.feature_selection import Ranking
from ids_core.io import canonicalize_column_name
from ids_core.preprocessing import Split
from ids_core.settings import Settings

PAPER_CITATION = (
    "Sun, Que, Cai, Zhao, Li, Kong and Wang, Borderline SMOTE Algorithm and Feature Selection-Based Network "
    "Anomalies Detection Strategy, Energies 15(13), 4751, 2022, doi:10.3390/en15134751"
)


def load_published_table(number: int) -> pd.DataFrame:
    """Return Table `number` of the paper, which must be 2, 3 or 5."""
    return pd.read_csv(Path(__file__).parent / f"data/table{number}.csv", dtype={"threshold": str})


def is_cicids2017(dataset: Dataset) -> bool:
    """Return whether `dataset` has real flows with the paper's features and the twelve classes that it trains on."""
    paper_classes = set(load_published_table(2).query("resampled > 0")["class"].str.casefold())
    paper_features = set(map(canonicalize_column_name, load_published_table(3)["feature"]))
    has_classes = paper_classes <= {name.casefold() for name in dataset.classes}
    has_features = paper_features <= set(map(canonicalize_column_name, dataset.feature_names))
    return has_classes and has_features and not dataset.flows.is_simulated


def get_paper_settings(settings: Settings) -> Settings:
    """Return the default settings under the paper's protocol, with the seed of `settings`."""
    return Settings(protocol="paper", seed=settings.seed)


def compare_published_counts(split: Split) -> pd.DataFrame:
    """Compare the row count of each class after resampling with Table 2."""
    table, split_table = load_published_table(2), split.table()
    row_counts = dict(zip(split_table["class"].str.casefold(), split_table["train"] + split_table["test"], strict=True))
    return _add_measured_values(table, "resampled", (row_counts.get(name.casefold(), 0) for name in table["class"]))


def compare_published_igr(ranking: Ranking) -> pd.DataFrame:
    """Compare the IGR of each feature with Table 3."""
    table = load_published_table(3)
    igr_by_name = dict(zip(map(canonicalize_column_name, ranking.feature_names), ranking.gain_ratios, strict=True))
    gain_ratios = (igr_by_name.get(canonicalize_column_name(name)) for name in table["feature"])
    return _add_measured_values(table, "igr", gain_ratios)


def compare_published_recall(
    results: Iterable[Result], metric: Literal["macro_recall", "accuracy"] = "macro_recall"
) -> pd.DataFrame:
    """Compare the `metric` of each classifier at each IGR threshold with Table 5. A trial not run has NaN in `ours`."""
    table = load_published_table(5)[["threshold", "n_features", "classifier", metric]]
    table = table.rename(columns={"n_features": "features in the paper"})
    result_by_key = {
        ("all" if result.selection.has_all_features else str(result.threshold), result.trial.classifier): result
        for result in results
        if result.selection.effective_ranker == IGR_RANKER
    }
    matches = list(map(result_by_key.get, zip(table["threshold"], table["classifier"], strict=True)))
    table.insert(2, "our features", [result.feature_count if result else 0 for result in matches])
    values = (getattr(result.trial.scores, metric) if result else None for result in matches)
    return _add_measured_values(table, metric, values)


def _add_measured_values(table: pd.DataFrame, published_column: str, values: Iterable[object]) -> pd.DataFrame:
    table = table.rename(columns={published_column: "paper"}).assign(ours=pd.Series(list(values), dtype=float))
    return table.assign(difference=table["ours"] - table["paper"])


def compute_igr_agreement(table: pd.DataFrame) -> tuple[float, float]:
    """Return Spearman's correlation and the mean absolute error of a `table` from `compare_published_igr`."""
    return float(table["paper"].rank().corr(table["ours"].rank())), float(table["difference"].abs().mean())
