"""Rank a split's features, select subsets from the ranking, and measure their stability across seeds."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from ids_core.config import BinningConfig, FeatureSelection, RankingConfig, SeedConfig
from ids_core.exceptions import IncompatibleSettingsError, InputError, Note
from ids_core.feature_selection.gain_ratio import compute_gain_ratios
from ids_core.feature_selection.rankers import RANKERS
from ids_core.io import canonicalize_column_name, find_column
from ids_core.preprocessing import FeatureIndices, Split
from ids_core.utils import BoolArray, FloatArray, IntArray, compute_digest, format_list

_MAX_MISMATCH_FRACTION = 0.001
_MAX_IGR_DIFFERENCE = 0.002
_COMPARED_FEATURE_COUNT = 3


@dataclass(frozen=True, eq=False)
class Ranking:
    """A ranking orders a split's features by one ranker. Every array but `ranked_indices` is in dataset order."""

    feature_names: tuple[str, ...]
    gain_ratios: FloatArray
    is_constant: BoolArray
    duplicate_of: IntArray
    """Each entry is the index of the feature that a feature duplicates, or its own index if it duplicates none."""
    exact_duplicate_of: IntArray
    """This array is like `duplicate_of`, but counts only features with identical training values as duplicates."""
    exclusion_reasons: dict[str, str]
    """Each column that no trial may use maps to a clause that names the setting or input that excludes it."""
    is_allowed: BoolArray
    """The mask selects the features that are not in `exclusion_reasons`."""
    is_candidate: BoolArray
    """The mask selects the allowed, non-constant features, with only the first of each set of duplicates."""
    ranker: str
    ranked_indices: IntArray
    scores: FloatArray
    """Each entry is the ranker's score of a feature, or NaN for a feature that it did not score."""

    def get_top_indices(self, count: int | None = None) -> FeatureIndices:
        """Return the `count` best allowed features in rank order, including duplicate and constant ones."""
        return tuple(self.ranked_indices[self.is_allowed[self.ranked_indices]][:count].tolist())

    def get_top_unique_indices(self, count: int | None = None) -> FeatureIndices:
        """Return the `count` best allowed features in rank order, skipping duplicate and constant ones."""
        return tuple(self.ranked_indices[self.is_candidate[self.ranked_indices]][:count].tolist())

    def get_feature_names(self, feature_indices: FeatureIndices) -> tuple[str, ...]:
        """Return the name of each feature of `feature_indices`."""
        return tuple(self.feature_names[index] for index in feature_indices)

    def select_by_threshold(self, threshold: float | None) -> FeatureIndices:
        """Return as many top features as have an IGR strictly above `threshold`, or all of them if it is `None`."""
        if threshold is None:
            return self.get_top_indices()
        return self.get_top_indices(int(np.count_nonzero(self.gain_ratios[self.is_allowed] > threshold)))

    def useful(self, threshold: float | None) -> FeatureIndices:
        """Return the non-constant features that `threshold` selects, in dataset order."""
        return drop_constant_features(self.select_by_threshold(threshold), self.is_constant)

    def select_features(self, selection: FeatureSelection) -> FeatureIndices:
        """Return the features of `selection` in rank order."""
        if selection.features:
            names = set(map(canonicalize_column_name, selection.features))
            is_selected = [canonicalize_column_name(name) in names for name in self.feature_names]
            return tuple(index for index in self.get_top_indices() if is_selected[index])
        if selection.size is None:
            return self.select_by_threshold(selection.threshold)
        return self.get_top_indices() if selection.size == "all" else self.get_top_unique_indices(selection.size)

    def is_usable(self, selection: FeatureSelection) -> bool:
        """Return whether `selection` contains a feature that a classifier can be trained on."""
        return bool(drop_constant_features(self.select_features(selection), self.is_constant))

    def find_copies(self, names: Collection[str]) -> set[str]:
        """Return `names` and their exact duplicates, which are the features that `without=names` excludes."""
        originals = self.exact_duplicate_of[[bool(find_column(name, names)) for name in self.feature_names]]
        return set(compress(self.feature_names, np.isin(self.exact_duplicate_of, originals)))

    def find_excluded_features(self, names: Iterable[str]) -> dict[str, str]:
        """Return the reason for each of `names` that no trial may use."""
        reasons = self.exclusion_reasons
        return {name: reasons[column] for name in names if (column := find_column(name, reasons))}

    def validate_selection(self, selection: FeatureSelection) -> None:
        """Raise `InputError` if `selection` names an unknown or excluded feature, or is not usable."""
        if conflicts := self.find_excluded_features(selection.features):
            raise IncompatibleSettingsError(
                "Setting 'features' contains features that cannot be used: "
                f"{format_list(f'{name} ({reason})' for name, reason in conflicts.items())}.",
                features=[name for name in selection.features if name not in conflicts],
            )
        _validate_feature_names("features", selection.features, self.feature_names)
        if not self.is_usable(selection):
            advice = " Lower the threshold, or select a number of features (--sizes 10 on the command line)."
            is_threshold_too_high = not selection.features and self.is_candidate.any()
            raise InputError(self.format_selection_error(selection) + (advice if is_threshold_too_high else ""))

    def format_selection_error(self, selection: FeatureSelection) -> str:
        """Return the reason why `selection` is not usable."""
        if selection.features:
            return "The features that you chose by name cannot be used, because each is left out or never varies."
        if not self.is_candidate.any():
            return "No feature varies between the training flows."
        max_gain_ratio = self.gain_ratios[self.is_allowed].max()
        return f"No feature has an IGR above {selection.threshold:g}. The highest is {max_gain_ratio:.3f}."

    def build_selection_notes(self, selection: FeatureSelection) -> list[Note]:
        """Return a note if `selection` is not usable or has fewer features than it requests."""
        if not self.is_usable(selection):
            return [Note("empty", self.format_selection_error(selection))]
        candidate_count = int(self.is_candidate.sum())
        if selection.selection_mode == "count" and isinstance(selection.size, int) and selection.size > candidate_count:
            text = (
                f"You asked for {selection.size} features and get {candidate_count}, because there are no more once "
                "copies and features that never vary are skipped."
            )
            return [Note("count", text)]
        return []

    def table(self) -> pd.DataFrame:
        """Return the paper's Table 3, with a column for the ranker's scores if the ranker is not IGR."""
        rows = [
            (self.feature_names[index], self.gain_ratios[index], self._format_remark(index))
            for index in self.ranked_indices
        ]
        table = pd.DataFrame(rows, columns=["feature", "igr", "remark"])
        if not np.isnan(self.scores).all():
            table.insert(1, RANKERS[self.ranker].score_name, self.scores[self.ranked_indices])
        return table

    def _format_remark(self, index: int) -> str:
        if not self.is_allowed[index]:
            return "left out"
        if self.is_constant[index]:
            return "constant"
        return "" if self.is_candidate[index] else f"copy of {self.feature_names[self.duplicate_of[index]]}"


def drop_constant_features(feature_indices: FeatureIndices, is_constant: BoolArray) -> FeatureIndices:
    """Return the non-constant features of `feature_indices` in dataset order."""
    return tuple(sorted(index for index in feature_indices if not is_constant[index]))


def rank_features(split: Split, config: RankingConfig, ranker: str) -> Ranking:
    """Rank the features on the training rows of `split` with the entry `ranker` of `RANKERS`."""
    names, is_constant = tuple(split.dataset.feature_names), split.constant_feature_mask
    _validate_feature_names("without", tuple(dict.fromkeys(config.without)), names)
    exact_duplicate_of = _find_exact_duplicates(split)
    reasons = _find_exclusion_reasons(split, config.without, exact_duplicate_of)
    is_allowed = np.array([name not in reasons for name in names])
    gain_ratios = compute_gain_ratios(split.train.x, split.train.y, split.scaler.is_categorical, config.binning)
    duplicate_of = _find_near_duplicates(split, exact_duplicate_of, gain_ratios)
    igr_order = np.argsort(-gain_ratios, kind="stable").tolist()

    candidate_by_original: dict[int, int] = {}
    for index in igr_order:
        if is_allowed[index] and not is_constant[index]:
            candidate_by_original.setdefault(duplicate_of[index], index)
    candidates = tuple(candidate_by_original.values())
    score_by_index = RANKERS[ranker].score_features(split, candidates, config.seed) if candidates else {}
    order = np.array([*score_by_index, *(index for index in igr_order if index not in score_by_index)])
    scores = np.array([score_by_index.get(index, np.nan) for index in range(len(names))])
    is_candidate = np.isin(np.arange(len(names)), candidates)
    return Ranking(
        feature_names=names,
        gain_ratios=gain_ratios,
        is_constant=is_constant,
        duplicate_of=duplicate_of,
        exact_duplicate_of=exact_duplicate_of,
        exclusion_reasons=reasons,
        is_allowed=is_allowed,
        is_candidate=is_candidate,
        ranker=ranker,
        ranked_indices=order,
        scores=scores,
    )


def _find_exclusion_reasons(split: Split, without: Sequence[str], duplicate_of: IntArray) -> dict[str, str]:
    """Return `Ranking.exclusion_reasons`. An exact duplicate is excluded too, as it would reintroduce its original."""
    dataset, names = split.dataset, split.dataset.feature_names
    reasons = {
        name: "setting 'put_back' does not list it, or setting 'leave_out' does"
        if name in dataset.auto_excluded_columns
        else "setting 'leave_out' lists it"
        for name in dataset.excluded_columns
        if name not in names
    }
    excluded_names = [str(find_column(name, names)) for name in without]
    for name in excluded_names:
        for index in np.flatnonzero(duplicate_of == duplicate_of[names.index(name)]):
            reasons[names[index]] = f"it is a copy of {name}, which setting 'without' lists"
    reasons |= dict.fromkeys(excluded_names, "setting 'without' lists it")
    if split.local_traffic:
        for index in np.flatnonzero(split.local_traffic.missing_feature_mask):
            reasons[names[index]] = "your own flows lack it"
    return reasons


def _validate_feature_names(setting: str, names: Sequence[str], feature_names: Sequence[str]) -> None:
    if unknown_names := [name for name in names if find_column(name, feature_names) is None]:
        raise IncompatibleSettingsError(
            f"Setting '{setting}' contains features that are not in the dataset: {format_list(unknown_names)}.",
            **{setting: [name for name in names if name not in unknown_names]},
        )


def _find_exact_duplicates(split: Split) -> IntArray:
    """Return, for each feature, the index of the first feature that has the same training values."""
    index_by_digest: dict[str, int] = {}
    digests = map(compute_digest, split.train.x.T)
    return np.array([index_by_digest.setdefault(digest, index) for index, digest in enumerate(digests)])


def _find_near_duplicates(split: Split, exact_duplicate_of: IntArray, gain_ratios: FloatArray) -> IntArray:
    """Extend `exact_duplicate_of` to features that a flow meter repeats with other rounding or a few overflows.

    Such features have almost the same IGR, so each is compared only with its predecessors in IGR order.
    """
    x, row_indices = split.dataset.x, split.train.source_row_indices
    duplicate_of = exact_duplicate_of.copy()
    unique_indices: list[int] = []
    for index in np.argsort(-gain_ratios, kind="stable"):
        if exact_duplicate_of[index] != index or split.constant_feature_mask[index]:
            continue
        for other_index in unique_indices[-_COMPARED_FEATURE_COUNT:]:
            has_similar_igr = gain_ratios[other_index] - gain_ratios[index] < _MAX_IGR_DIFFERENCE
            if has_similar_igr and _is_near_duplicate(x[row_indices, other_index], x[row_indices, index]):
                duplicate_of[index] = other_index
                break
        else:
            unique_indices.append(index)
    return duplicate_of[exact_duplicate_of]


def _is_near_duplicate(values: FloatArray, other_values: FloatArray) -> bool:
    """Return whether mismatches are rare, even relative to the number of `values` that differ from their mode."""
    mismatch_count = np.count_nonzero(~np.isclose(values, other_values, rtol=1e-6, atol=0, equal_nan=True))
    if mismatch_count > _MAX_MISMATCH_FRACTION * len(values):
        return False
    _, value_counts = np.unique(values, return_counts=True)
    return bool(mismatch_count <= _MAX_MISMATCH_FRACTION * (len(values) - value_counts.max()))


@dataclass(frozen=True, kw_only=True)
class PermutationConfig(BinningConfig, SeedConfig):
    """The permutation baseline depends on these settings."""


def compute_permutation_baseline(split: Split, config: PermutationConfig) -> FloatArray:
    """Return the IGR that each feature reaches by chance, measured on shuffled training labels."""
    shuffled_y = np.random.default_rng(config.seed).permutation(split.train.y)
    return compute_gain_ratios(split.train.x, shuffled_y, split.scaler.is_categorical, config.binning)


@dataclass(frozen=True)
class SelectionStability:
    """Stability is the agreement between the feature subsets that one ranker selects under several seeds."""

    seed_count: int
    selected_features: tuple[str, ...]
    """The features with these names are selected under the first seed."""
    selection_counts: Counter[str]
    """Each entry counts the seeds under which a feature is selected."""

    @property
    def description(self) -> str:
        """Return a summary for the user that names the features that are not selected under every seed."""
        prefix = f"Over {self.seed_count} seeds, each with its own split,"
        feature_count = len(self.selected_features)
        subset = "first feature" if feature_count == 1 else f"first {feature_count} features"
        unstable_features = [
            f"{name} (chosen {self.selection_counts[name]} of {self.seed_count} times)"
            for name in self.selected_features
            if self.selection_counts[name] < self.seed_count
        ]
        if not unstable_features:
            return f"{prefix} the choice of the {subset} is the same every time."
        if stable_count := feature_count - len(unstable_features):
            summary = f"{stable_count} of the {subset} {'is' if stable_count == 1 else 'are'} chosen every time"
        else:
            summary = f"the choice of the {subset} changes"
        return f"{prefix} {summary}. Other features sometimes take the place of {format_list(unstable_features, 5)}."


def compute_selection_stability(rankings: Sequence[Ranking], selection: FeatureSelection) -> SelectionStability:
    """Compare `selection` across `rankings`, one per seed, or their top 10 if the ranker does not affect it."""
    if selection.selection_mode == "name" or selection.has_all_features or not rankings[0].select_features(selection):
        selection = FeatureSelection(size=10)
    count = len(rankings[0].select_features(selection))
    get_indices = Ranking.get_top_unique_indices if selection.size else Ranking.get_top_indices
    subsets = [ranking.get_feature_names(get_indices(ranking, count)) for ranking in rankings]
    return SelectionStability(len(rankings), subsets[0], Counter(name for subset in subsets for name in subset))
