"""Build a `Split` under the holdout protocol or the paper's protocol. docs/method.md describes both."""

from dataclasses import replace

import numpy as np

from ids_core.config import SamplingConfig
from ids_core.datasets import CLOCK_DESCRIPTIONS, Dataset
from ids_core.exceptions import IncompatibleSettingsError, InputError, Note
from ids_core.preprocessing.folds import Fold, assign_folds, get_test_fraction
from ids_core.preprocessing.oversampling import RESAMPLERS, OversamplingReport
from ids_core.preprocessing.resampling import resample_rows
from ids_core.preprocessing.sampling_plan import ClassPlan, build_plan_notes, compute_class_plans, select_eligible_rows
from ids_core.preprocessing.split import RowSubset, Split
from ids_core.preprocessing.transforms import FeatureScaler
from ids_core.utils import BoolArray, FloatArray, IntArray, format_list, format_percent, pluralize, reserve_memory

LEAKY_PROTOCOL_NOTE = Note(
    "inflated",
    "Inflated scores are to be expected: the paper's protocol resamples before it splits, so the test rows can "
    "include synthetic rows and copies of training rows.",
)
VALIDATION_FRACTION = 0.3
"""This fraction of the training rows is held out to select a model."""
_UNASSIGNED, _TRAIN, _HOLDOUT = range(3)


def build_split(dataset: Dataset, config: SamplingConfig, fold: Fold | None = None) -> Split:
    """Undersample, split, scale and oversample `dataset` in the order that `config.protocol` defines.

    The test rows are those of `fold` if it is given, and otherwise `config.test_fraction` of the rows.
    """
    if fold and config.hold_out == "later":
        raise InputError(
            "Setting 'hold_out' is 'later', but cross-validation tests every flow, including the earliest. "
            "Set 'hold_out' to 'random', or compare without folds."
        )
    eligible_rows, usable_counts, eligibility_notes = select_eligible_rows(dataset, config)
    plans = compute_class_plans(dataset, usable_counts, eligible_rows, config)
    plan_notes = [*eligibility_notes, *build_plan_notes(plans)]
    target_counts = np.array([plan.target_count for plan in plans])
    if np.count_nonzero(target_counts) < 2:
        raise InputError(" ".join(["Fewer than two classes remain for training.", *(note.text for note in plan_notes)]))
    row_count, feature_count = max(target_counts.sum(), len(dataset.y)), len(dataset.features)
    description = f"Balancing to {row_count:,} rows of {pluralize(feature_count, 'feature')}"
    reserve_memory(3 * 8 * row_count * feature_count, description)

    rows = eligible_rows[_undersample_rows(dataset.y[eligible_rows], target_counts, config.seed)]
    apply_protocol = _apply_paper_protocol if config.protocol == "paper" else _apply_holdout_protocol
    scaler, train, test, reports = apply_protocol(dataset, rows, target_counts, config, fold)
    extra = _scale_rows(dataset, scaler, _select_extra_holdout_rows(dataset, rows, target_counts, train, config))
    rare_train_mask = _select_rare_training_rows(dataset, plans, test, extra, config)
    weights = compute_class_weights(train.y) if RESAMPLERS[config.resampler].has_class_weights else None
    notes = (
        *_build_protocol_notes(config),
        *plan_notes,
        *_build_small_class_notes(plans, train, test, reports),
        *_build_removal_notes(len(rows), train, test, reports, config),
    )
    return Split(dataset, config, plans, scaler, train, test, extra, rare_train_mask, reports, weights, notes, fold)


def build_validation_split(split: Split) -> Split:
    """Split the real training rows of `split` again, so that a model can be selected without its test rows."""
    dataset, class_count = split.dataset, len(split.class_plans)
    reserve_memory(3 * split.train.x.nbytes, f"Splitting {len(split.train.y):,} training rows")
    target_counts = np.bincount(
        np.append(split.train.y, dataset.y[split.train.removed_row_indices]), minlength=class_count
    )
    config = replace(split.config.get_stage_config(SamplingConfig), test_fraction=VALIDATION_FRACTION)
    scaler, train, test, _ = _apply_holdout_protocol(
        dataset, split.train.source_row_indices, target_counts, config, None
    )
    rare_rows = split.extra_holdout.row_indices[split.rare_train_mask]
    return replace(
        split,
        config=config,
        fold=None,
        scaler=scaler,
        train=train,
        test=test,
        extra_holdout=_scale_rows(dataset, scaler, rare_rows),
        rare_train_mask=np.ones(len(rare_rows), bool),
        class_weight=compute_class_weights(train.y) if split.class_weight else None,
    )


def compute_class_weights(y: IntArray) -> dict[int, float]:
    """Return a weight for each class index in `y` that is inversely proportional to its frequency."""
    class_indices, counts = np.unique(y, return_counts=True)
    return dict(zip(class_indices.tolist(), (counts.mean() / counts).tolist(), strict=True))


def _undersample_rows(y: IntArray, target_counts: IntArray, seed: int) -> IntArray:
    from imblearn.under_sampling import RandomUnderSampler

    rows = np.flatnonzero(target_counts[y] > 0)
    sample_sizes = np.minimum(target_counts, np.bincount(y, minlength=len(target_counts)))
    strategy = {class_index: size for class_index, size in enumerate(sample_sizes.tolist()) if size}
    sample, _ = RandomUnderSampler(sampling_strategy=strategy, random_state=seed).fit_resample(rows[:, None], y[rows])
    return np.sort(sample.ravel())


def _apply_holdout_protocol(
    dataset: Dataset, rows: IntArray, target_counts: IntArray, config: SamplingConfig, fold: Fold | None
) -> tuple[FeatureScaler, RowSubset, RowSubset, tuple[OversamplingReport, ...]]:
    """Hold out the test rows first, then fit the scaler and oversample on the training rows only."""
    y, group_ids = dataset.y[rows], dataset.duplicate_group_ids[rows]
    if fold:
        is_test = assign_folds(y, group_ids, fold.count, config.seed) == fold.index
    else:
        is_test = select_holdout_rows(y, group_ids, config.test_fraction, _compute_group_sort_keys(dataset, config))
    if not is_test.any():
        raise InputError("No test rows can be held out, because each class consists of duplicates of one flow.")
    scaler = FeatureScaler.fit(dataset.x[rows[~is_test]], dataset.features)
    real_train = _scale_rows(dataset, scaler, rows[~is_test])
    train_counts = np.bincount(real_train.y, minlength=len(target_counts))
    is_oversampled = (target_counts > np.bincount(y, minlength=len(target_counts))) & (train_counts > 0)
    train_targets = np.round(target_counts * (1 - get_test_fraction(config, fold))).astype(int)
    requested_counts = np.where(is_oversampled, train_targets - train_counts, 0)
    train, reports = resample_rows(real_train, scaler.is_categorical, requested_counts, config)
    return scaler, train, _scale_rows(dataset, scaler, rows[is_test]), reports


def _apply_paper_protocol(
    dataset: Dataset, rows: IntArray, target_counts: IntArray, config: SamplingConfig, fold: Fold | None
) -> tuple[FeatureScaler, RowSubset, RowSubset, tuple[OversamplingReport, ...]]:
    """Oversample the unscaled rows first, then split them at random and fit the scaler on the training rows."""
    from sklearn.model_selection import train_test_split

    real = RowSubset(dataset.x[rows], dataset.y[rows], rows)
    is_categorical = np.array([feature.value_type == "category" for feature in dataset.features])
    requested_counts = target_counts - np.bincount(real.y, minlength=len(target_counts))
    resampled, reports = resample_rows(real, is_categorical, requested_counts, config)
    positions = np.arange(len(resampled.y))
    if fold:  # Each row is its own group, since this protocol does not keep duplicates together.
        is_test = assign_folds(resampled.y, positions, fold.count, config.seed) == fold.index
        partitions = [positions[~is_test], positions[is_test]]
    elif np.ceil(config.test_fraction * len(positions)) == len(positions):
        raise InputError(
            f"Setting 'test_fraction' is {config.test_fraction:g}, which leaves none of the {len(positions)} rows "
            "for training."
        )
    else:
        partitions = train_test_split(positions, test_size=config.test_fraction, random_state=config.seed)
    scaler = FeatureScaler.fit(resampled.x[partitions[0]], dataset.features)
    train, test = (
        RowSubset(scaler.transform(resampled.x[indices]), resampled.y[indices], resampled.row_indices[indices])
        for indices in partitions
    )
    return scaler, train, test, reports


def _scale_rows(dataset: Dataset, scaler: FeatureScaler, rows: IntArray) -> RowSubset:
    return RowSubset(scaler.transform(dataset.x[rows]), dataset.y[rows], rows)


def select_holdout_rows(
    y: IntArray, group_ids: IntArray, fraction: float, sort_keys: FloatArray | IntArray
) -> BoolArray:
    """Return a mask of about `fraction` of each class, taking whole groups in ascending order of `sort_keys`.

    `sort_keys` is indexed by group ID, and a group can span classes. Classes with the fewest groups are the most
    constrained and are assigned first. A class with two unassigned groups has rows on both sides.
    """
    assignments = np.full(len(sort_keys), _UNASSIGNED)
    groups_by_class = [np.unique(group_ids[y == class_index], return_counts=True) for class_index in np.unique(y)]
    for groups, sizes in sorted(groups_by_class, key=lambda entry: len(entry[0])):
        unassigned = np.flatnonzero(assignments[groups] == _UNASSIGNED)
        unassigned = unassigned[np.argsort(sort_keys[groups[unassigned]], kind="stable")]
        holdout_sizes = sizes[assignments[groups] == _HOLDOUT].sum() + np.append(0, np.cumsum(sizes[unassigned]))
        # Having training rows takes priority, then having holdout rows, and only then matching `fraction`.
        valid_counts = np.flatnonzero((holdout_sizes > 0) & (holdout_sizes < sizes.sum()))
        errors = np.abs(holdout_sizes[valid_counts] - fraction * sizes.sum())
        group_count = valid_counts[errors.argmin()] if len(valid_counts) else 0
        assignments[groups[unassigned[:group_count]]] = _HOLDOUT
        assignments[groups[unassigned[group_count:]]] = _TRAIN
    return np.asarray(assignments[group_ids] == _HOLDOUT)


def _compute_group_sort_keys(dataset: Dataset, config: SamplingConfig) -> FloatArray:
    """Return a holdout sort key for each duplicate group: a random number, or the negated time of its first flow."""
    group_ids, column = dataset.duplicate_group_ids, dataset.time_column
    if config.hold_out == "random":
        row_keys = np.random.default_rng(config.seed).random(len(dataset.y))
        return row_keys[np.unique(group_ids, return_index=True)[1]]
    prefix = "Setting 'hold_out' is 'later', but"
    if column is None:
        raise IncompatibleSettingsError(f"{prefix} the dataset has no timestamp column.", hold_out="random")
    seconds = dataset.endpoints.parse_start_times(config.clock)[dataset.row_indices]
    invalid_fraction = np.isnan(seconds).mean()
    if invalid_fraction > 0.01:
        raise InputError(f"{prefix} {format_percent(invalid_fraction)} of the values in {column} are not timestamps.")
    if np.nanmin(seconds) == np.nanmax(seconds):
        raise InputError(f"{prefix} all flows have the same time in {column}, so none is later than another.")
    sort_keys = np.full(group_ids.max() + 1, -np.inf)
    np.maximum.at(sort_keys, group_ids, -np.nan_to_num(seconds))
    return sort_keys


def _select_extra_holdout_rows(
    dataset: Dataset, sampled_rows: IntArray, target_counts: IntArray, train: RowSubset, config: SamplingConfig
) -> IntArray:
    is_candidate_class = target_counts == 0
    if config.hold_out != "later":  # With "later", the benign rows above the cap overlap the training period.
        is_candidate_class |= dataset.is_benign
    is_train_duplicate = np.isin(dataset.duplicate_group_ids, dataset.duplicate_group_ids[train.source_row_indices])
    is_extra = is_candidate_class[dataset.y] & ~is_train_duplicate
    is_extra[sampled_rows] = False
    return np.flatnonzero(is_extra)


def _select_rare_training_rows(
    dataset: Dataset, plans: tuple[ClassPlan, ...], test: RowSubset, extra_holdout: RowSubset, config: SamplingConfig
) -> BoolArray:
    is_rare = (np.array([plan.is_too_rare for plan in plans]) & ~dataset.is_benign)[extra_holdout.y]
    group_ids = dataset.duplicate_group_ids[extra_holdout.row_indices]
    is_train = is_rare.copy()
    if is_rare.any():
        sort_keys = _compute_group_sort_keys(dataset, config)
        is_train[is_rare] = ~select_holdout_rows(extra_holdout.y[is_rare], group_ids[is_rare], 0.5, sort_keys)
    test_group_ids = np.append(dataset.duplicate_group_ids[test.real_row_indices], group_ids[~is_train])
    return np.asarray(is_train & ~np.isin(group_ids, test_group_ids))


def _build_protocol_notes(config: SamplingConfig) -> list[Note]:
    if config.protocol == "paper":
        return [LEAKY_PROTOCOL_NOTE]
    if config.hold_out == "later" and config.clock != "unknown":
        assumption = CLOCK_DESCRIPTIONS[config.clock]
        return [Note("clock", f"The flows were put in order of time on the assumption that you chose: {assumption}.")]
    return []


def _build_removal_notes(
    sampled_count: int,
    train: RowSubset,
    test: RowSubset,
    reports: tuple[OversamplingReport, ...],
    config: SamplingConfig,
) -> list[Note]:
    is_synthetic = np.append(train.is_synthetic, test.is_synthetic)
    counts = {
        "original row": sampled_count - np.count_nonzero(~is_synthetic),
        "synthetic row": sum(report.synthetic_count for report in reports) - np.count_nonzero(is_synthetic),
    }
    text = " and ".join(pluralize(int(count), noun) for noun, count in counts.items() if count > 0)
    prefix = "After the classes had reached their targets, " if reports else ""
    return [Note("removed", f"{prefix}{RESAMPLERS[config.resampler].title} removed {text}.")] if text else []


def _build_small_class_notes(
    plans: tuple[ClassPlan, ...], train: RowSubset, test: RowSubset, reports: tuple[OversamplingReport, ...]
) -> list[Note]:
    names_by_fallback: dict[tuple[str, str], list[str]] = {}
    for report in reports:
        if report.fallback_reason:
            fallback = report.method, report.fallback_reason
            names_by_fallback.setdefault(fallback, []).append(plans[report.class_index].name)
    notes = [
        Note("small-class", f"{method} added the rows for {format_list(names)}, where {reason}.")
        for (method, reason), names in names_by_fallback.items()
    ]
    for subset, subset_name in ((train, "training"), (test, "test")):
        counts = np.bincount(subset.y, minlength=len(plans))
        if missing := [plan.name for plan, count in zip(plans, counts, strict=True) if plan.target_count and not count]:
            text = f"There are too few distinct flows of {format_list(missing)} to provide any {subset_name} rows."
            notes.append(Note("one-sided", text))
    return notes
