"""Specify how scenarios are compared. The Compare page, the command line, the report and the project share this."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from ids_core.config import define_number
from ids_core.experiments.tuning_grid import TuningGrid

SEED_COUNT_TYPE = define_number(1, 20)
CURRENT_SCENARIO_NAME = "Current settings"
PRESET_NAMES = ("classifiers", "resamplers", "shortcuts", "protocols", "rankers", "mixes")


@dataclass(frozen=True, kw_only=True)
class ComparisonConfig:
    """A comparison config selects the rows of a comparison, and specifies how they are run."""

    preset: str | None = None
    """The rows are those of this preset. None selects the saved scenarios, followed by the current settings."""
    excluded_names: tuple[str, ...] = ()
    """These rows are omitted if `preset` is None."""
    seed_count: int = 1
    fold_count: int | None = None
    """Each seed is cross-validated with this many folds. None selects a plain holdout."""
    tuning: TuningGrid = ()
    metric: str = "macro_recall"
    """This key of `METRICS` selects the tuned values, ranks the scenarios and is tested for significance."""
    reference_name: str | None = None
    """The first row is the reference if no row with this name has a result."""
    fix_feature_count: bool = True

    @property
    def run_count(self) -> int:
        """Return the number of runs of one scenario on one dataset."""
        return self.seed_count * (self.fold_count or 1)

    def drop_unknown_names(self, scenario_names: Collection[str]) -> "ComparisonConfig":
        """Return this config without the row names that are neither in `scenario_names` nor the current settings."""

        def is_known(name: str) -> bool:
            return name in scenario_names or name.rstrip("*") == CURRENT_SCENARIO_NAME

        reference_name = self.reference_name if self.preset or is_known(self.reference_name or "") else None
        return replace(self, excluded_names=tuple(filter(is_known, self.excluded_names)), reference_name=reference_name)
