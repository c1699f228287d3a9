"""Collect the comparisons of the same scenarios on several datasets, and tabulate their figures."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ids_core.datasets import Dataset
from ids_core.exceptions import Note
from ids_core.experiments.comparison import Comparison, ScenarioResult
from ids_core.experiments.comparison_config import ComparisonConfig
from ids_core.experiments.records import FORECAST_DETECTION, FORECAST_FALSE_POSITIVES, RunRecord
from ids_core.metrics import CLASS_METRICS, METRICS, RankComparison, compare_ranks


@dataclass(frozen=True, eq=False)
class ExperimentDesign:
    """A design holds all that is known of an experiment before it runs, and so defines the columns of its tables."""

    datasets: dict[str, Dataset]
    varied_settings: dict[str, dict[str, str]]
    """The name of each scenario maps to its text for each setting that is varied."""
    config: ComparisonConfig
    notes: tuple[Note, ...] = ()

    @property
    def run_count(self) -> int:
        """Return the number of runs of all scenarios on all datasets."""
        return len(self.datasets) * len(self.varied_settings) * self.config.run_count

    def build_run_row(self, dataset_name: str, scenario_name: str, run: RunRecord) -> dict[str, object]:
        """Return the row of `Experiment.runs_table` for `run`."""
        return {
            **self.build_key_columns(dataset_name, scenario_name),
            "seed": run.seed,
            "fold": run.fold_number,
            **{metric: run.metrics[metric] for metric in METRICS},
            "fit_seconds": run.fit_seconds,
            "predict_seconds": run.predict_seconds,
            **{f"tuned_{name}": run.tuned_settings.get(name, "") for name, _ in self.config.tuning},
            "n_features": run.feature_count,
            "train_rows": run.train_row_count,
            "test_rows": run.test_row_count,
            "forecast_detection_rate": run.metrics[FORECAST_DETECTION],
            "forecast_false_positives_per_day": run.metrics[FORECAST_FALSE_POSITIVES],
            **self.build_caveat_columns(dataset_name, run),
            "selected_features": json.dumps(run.features, ensure_ascii=False),
        }

    def build_key_columns(self, dataset_name: str, scenario_name: str) -> dict[str, object]:
        """Return the columns that identify a scenario on a dataset."""
        return {"dataset": dataset_name, "scenario": scenario_name, **self.varied_settings[scenario_name]}

    def build_caveat_columns(self, dataset_name: str, run: RunRecord) -> dict[str, object]:
        """Return the columns that mark the leaky protocol and simulated data."""
        return {"inflated": run.is_leaky, "simulated": self.datasets[dataset_name].flows.is_simulated}


@dataclass(frozen=True, eq=False)
class Experiment:
    """An experiment holds a comparison of the same scenarios for each dataset, by the name of the dataset."""

    design: ExperimentDesign
    comparisons: Mapping[str, Comparison]

    @property
    def config(self) -> ComparisonConfig:
        """Return the seeds, the folds, the tuning and the metric of the experiment."""
        return self.design.config

    @property
    def is_simulated(self) -> bool:
        """Return whether any dataset is simulated."""
        return any(dataset.flows.is_simulated for dataset in self.design.datasets.values())

    @property
    def is_leaky(self) -> bool:
        """Return whether any scenario was evaluated under the leaky protocol."""
        return any(comparison.is_leaky for comparison in self.comparisons.values())

    @property
    def notes(self) -> list[Note]:
        """Return the notes on the design, and those on each dataset's classes, splits and scenarios."""
        notes = list(self.design.notes)
        runs = [run for _, row in self.iter_rows() for run in row.runs]
        for setting, _ in self.config.tuning if runs else ():
            if not any(setting in run.tuned_settings for run in runs):
                notes.append(Note("ignored", f"Tuning '{setting}' has no effect, because no detector reads it."))
        for name, comparison in self.comparisons.items():
            split_notes = [
                note for row in comparison.rows if not row.first_run.is_leaky for note in row.first_run.split_notes
            ]
            prefix = f"{name}: " if len(self.comparisons) > 1 else ""
            dataset_notes = dict.fromkeys([*self.design.datasets[name].notes, *split_notes, *comparison.notes])
            notes += [Note(note.code, prefix + note.text) for note in dataset_notes]
        return notes

    @cached_property
    def ranks(self) -> RankComparison | None:
        """Return the mean ranks and Friedman's test, or None unless there are several datasets and scenarios."""
        means = self.tabulate_means()
        return compare_ranks(means, METRICS[self.config.metric].is_higher_better) if min(means.shape) > 1 else None

    def iter_rows(self) -> Iterator[tuple[str, ScenarioResult]]:
        """Yield the result of each scenario on each dataset, with the name of the dataset."""
        return ((name, row) for name, comparison in self.comparisons.items() for row in comparison.rows)

    def tabulate_means(self) -> pd.DataFrame:
        """Return the mean of the experiment's metric, with a row per dataset and a column per scenario."""
        means = pd.DataFrame(np.nan, list(self.comparisons), list(self.design.varied_settings))
        for dataset_name, row in self.iter_rows():
            means.loc[dataset_name, row.name] = row.compute_mean(self.config.metric)
        return means

    def runs_table(self) -> pd.DataFrame:
        """Return a row for each run, as runs.csv has."""
        rows = self.iter_rows()
        return pd.DataFrame([self.design.build_run_row(name, row.name, run) for name, row in rows for run in row.runs])

    def summary_table(self) -> pd.DataFrame:
        """Return the mean and standard deviation of each metric, and the test of one, as summary.csv has."""
        records = []
        for dataset_name, row in self.iter_rows():
            reference = self.comparisons[dataset_name].reference
            assert reference
            record = self.design.build_key_columns(dataset_name, row.name)
            record |= {"runs": len(row.runs), "n_features": float(row.mean_feature_count)}
            for metric in METRICS:
                record |= {metric: row.compute_mean(metric), f"{metric}_std": row.compute_std(metric)}
            record |= dict(zip(("fit_seconds", "predict_seconds"), row.fit_predict_seconds, strict=True))
            record |= {"tested_metric": self.config.metric, "reference": reference.name}
            difference = row.compute_difference(reference, self.config.metric)
            record |= {
                "difference": difference.value if difference else np.nan,
                "difference_low": difference.value - difference.margin if difference else np.nan,
                "difference_high": difference.value + difference.margin if difference else np.nan,
                "p_value": difference.p_value if difference else np.nan,
                "holm_p_value": difference.adjusted_p_value if difference else np.nan,
                "mean_rank": self.ranks.mean_ranks.get(row.name, np.nan) if self.ranks else np.nan,
            }
            records.append(record | self.design.build_caveat_columns(dataset_name, row.first_run))
        return pd.DataFrame(records)

    def class_table(self) -> pd.DataFrame:
        """Return the mean and standard deviation of each class's precision, recall and F1, as classes.csv has."""
        records = []
        for dataset_name, row in self.iter_rows():
            tables = {metric: row.tabulate_class_metric(metric) for metric in CLASS_METRICS}
            for class_name in tables["recall"]:
                record = self.design.build_key_columns(dataset_name, row.name) | {"class": class_name}
                for metric, table in tables.items():
                    record |= {metric: table[class_name].mean(), f"{metric}_std": table[class_name].std()}
                records.append(record | self.design.build_caveat_columns(dataset_name, row.first_run))
        return pd.DataFrame(records)
