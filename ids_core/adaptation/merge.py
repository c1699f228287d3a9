"""Merge local traffic into a split: its earlier half joins the training rows, and its later half is held out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ids_core.adaptation.local_traffic import (
    MAX_LOCAL_TRAIN_ROWS_PER_CLASS,
    MIN_LOCAL_BENIGN_COUNT,
    MIN_LOCAL_SIDE_COUNT,
    LocalTraffic,
    format_local_flow_count,
)
from ids_core.adaptation.screening import ContaminationReport
from ids_core.config import LocalTrafficFilter
from ids_core.datasets import Dataset, find_endpoints
from ids_core.exceptions import IncompatibleSettingsError, InputError, Note
from ids_core.io import MAX_CLASS_COUNT
from ids_core.preprocessing import ClassPlan, LocalTrafficInfo, RowSubset, Split, TargetReason, compute_class_weights
from ids_core.utils import (
    BoolArray,
    FloatArray,
    IntArray,
    StrArray,
    format_list,
    format_percent,
    get_top_level_names,
    hash_rows,
    pluralize,
)

MAX_CONTAMINATION_RATE = 0.05
"""Above this rate, suspected attacks may as well be domain shift, so the user must set `suspects`."""
_MAX_TRIMMED_FRACTION = 0.1
_MIN_SPLIT_SIZE = 2 * MIN_LOCAL_SIDE_COUNT
_TOO_FEW_DISTINCT_NOTE = Note(
    "own-duplicates",
    "This capture comes from an older project, and has too few distinct ordinary flows for a fair test. The later "
    "flows may be copies of flows that the detector learned, so expect more false alerts than are shown. Add a longer "
    "capture to measure them.",
)


def merge_local_traffic(
    split: Split, traffic: LocalTraffic, contamination: ContaminationReport, config: LocalTrafficFilter
) -> Split:
    """Return `split` extended with the flows of `traffic` that `config` does not exclude."""
    is_excluded_host = _match_hosts(traffic, config.without_hosts) & traffic.is_presumed_benign
    is_excluded_suspect = _select_excluded_suspects(traffic, contamination, is_excluded_host, config)
    is_included = ~is_excluded_host & ~is_excluded_suspect
    dataset = _extend_dataset(split, traffic.x[is_included], traffic.attack_labels[is_included])
    first_row_index = len(split.dataset.y)
    try:
        is_holdout, is_disjoint = _select_disjoint_holdout_rows(split, dataset, traffic, is_included), True
    except InputError:
        # A stored detector is rebuilt as it was trained: on plain halves, excluding only high-confidence attacks.
        is_excluded_suspect &= contamination.is_high_confidence
        is_included = ~is_excluded_host & ~is_excluded_suspect
        if not traffic.flows.allows_duplicates or traffic.is_presumed_benign[is_included].sum() < _MIN_SPLIT_SIZE:
            raise
        dataset = _extend_dataset(split, traffic.x[is_included], traffic.attack_labels[is_included])
        is_holdout, is_disjoint = _select_later_half(dataset.y[first_row_index:]), False
    y, is_benign = dataset.y[first_row_index:], traffic.is_presumed_benign[is_included]
    trim_count = int(is_excluded_suspect.sum()) if is_disjoint else 0
    is_trimmed = _select_trimmed_rows(contamination.novelty_scores[is_included], is_benign & ~is_holdout, trim_count)
    is_train = _sample_training_rows(y, ~is_holdout & ~is_trimmed)
    # A class that the settings exclude from training stays excluded.
    plans = enumerate(split.class_plans)
    is_train &= ~np.isin(y, [index for index, plan in plans if not plan.target_count and not plan.is_too_rare])

    def append_rows(subset: RowSubset, mask: BoolArray) -> RowSubset:
        row_indices = first_row_index + np.flatnonzero(mask)
        return replace(
            subset,
            x=np.asfortranarray(np.vstack([subset.x, split.scaler.transform(dataset.x[row_indices])])),
            y=np.append(subset.y, y[mask]),
            row_indices=np.append(subset.row_indices, row_indices),
        )

    train = append_rows(split.train, is_train)
    notes = (
        _build_summary_note(traffic, is_included, is_train, is_holdout, is_disjoint=is_disjoint),
        *([] if is_disjoint else [_TOO_FEW_DISTINCT_NOTE]),
        *_build_contamination_notes(traffic, contamination, is_excluded_host, is_excluded_suspect, is_trimmed),
        *traffic.notes,
    )
    info = LocalTrafficInfo(
        traffic.input_flows, first_row_index, traffic.missing_feature_mask, int(is_benign.sum()), notes
    )
    return replace(
        split,
        dataset=dataset,
        class_plans=_extend_class_plans(split, dataset, np.bincount(y[is_train], minlength=len(dataset.classes))),
        train=train,
        extra_holdout=append_rows(split.extra_holdout, is_holdout),
        rare_train_mask=np.append(split.rare_train_mask, np.zeros(is_holdout.sum(), bool)),
        class_weight=compute_class_weights(train.y) if split.class_weight else None,
        notes=(*split.notes, *notes),
        local_traffic=info,
    )


def _match_hosts(traffic: LocalTraffic, hosts: tuple[str, ...]) -> BoolArray:
    """Return the mask of the flows whose source or destination address is in `hosts`."""
    if not hosts:
        return np.zeros(len(traffic.x), bool)
    endpoints = find_endpoints(traffic.flows.rows.take(traffic.row_indices))
    known_hosts = endpoints.list_hosts()
    if unknown_hosts := [host for host in hosts if host not in known_hosts]:
        raise IncompatibleSettingsError(
            f"Setting 'without_hosts' contains hosts that are not in the local traffic: {format_list(unknown_hosts)}.",
            without_hosts=[host for host in hosts if host in known_hosts],
        )
    is_source = np.isin(endpoints.get_addresses("source_address").to_numpy(), hosts)
    return np.asarray(is_source | np.isin(endpoints.get_addresses("destination_address").to_numpy(), hosts))


def _select_excluded_suspects(
    traffic: LocalTraffic, contamination: ContaminationReport, is_excluded_host: BoolArray, config: LocalTrafficFilter
) -> BoolArray:
    """Return the mask of the suspected attacks to exclude, or raise `InputError` if the user must decide."""
    is_suspect = contamination.is_suspect & ~is_excluded_host
    suspect_count, flow_count = int(is_suspect.sum()), int((traffic.is_presumed_benign & ~is_excluded_host).sum())
    if config.suspects == "auto" and suspect_count > MAX_CONTAMINATION_RATE * flow_count:
        rate_text = format_percent(suspect_count / flow_count, target=MAX_CONTAMINATION_RATE)
        raise InputError(
            f"Nothing is learned from your own traffic yet, because {rate_text} of it ({suspect_count:,} of "
            f"{format_local_flow_count(traffic.flows, flow_count)}) looks like attacks, which is more than "
            f"{format_percent(MAX_CONTAMINATION_RATE)}. If these flows are attacks, leave them out (set 'suspects' to "
            "'out') or leave out their hosts ('without_hosts'). If they are ordinary, keep them (set 'suspects' to "
            f"'in'). {_format_top_incidents(traffic, contamination)}"
        )
    return is_suspect & (config.suspects != "in")


def _extend_dataset(split: Split, x: FloatArray, attack_labels: StrArray) -> Dataset:
    """Append the rows `x` and any new classes to the dataset. Its class counts do not include the new rows."""
    dataset = split.dataset
    new_classes = tuple(name for name in dict.fromkeys(attack_labels) if name and name not in dataset.classes)
    classes = dataset.classes + new_classes
    if len(classes) > MAX_CLASS_COUNT:
        raise InputError(
            f"The local traffic and the training dataset have {len(classes):,} classes in total, but the limit is "
            f"{MAX_CLASS_COUNT}. Check that the label column of the local traffic contains attack names."
        )
    class_indices = {name: index for index, name in enumerate(classes)} | {"": split.benign_class_indices[0]}
    return replace(
        dataset,
        x=np.vstack([dataset.x, x]),
        y=np.append(dataset.y, [class_indices[name] for name in attack_labels]),
        row_indices=np.pad(dataset.row_indices, (0, len(x)), constant_values=-1),
        classes=classes,
        class_counts=np.pad(dataset.class_counts, (0, len(new_classes))),
        nonfinite_counts=np.pad(dataset.nonfinite_counts, (0, len(new_classes))),
    )


def _select_disjoint_holdout_rows(
    split: Split, dataset: Dataset, traffic: LocalTraffic, is_included: BoolArray
) -> BoolArray:
    """Return the holdout mask of the local rows of `dataset`, or raise `InputError` if too few are distinct."""
    first_row_index, is_benign = len(split.dataset.y), traffic.is_presumed_benign[is_included]
    # Detectors use only the features that the local traffic has, so rows that agree in those are duplicates.
    row_hashes = hash_rows(dataset.x[:, ~traffic.missing_feature_mask])
    is_holdout = _select_holdout_rows(split, dataset.y[first_row_index:], row_hashes)
    _check_distinct_counts(traffic, row_hashes[first_row_index:][is_benign], is_holdout[is_benign])
    return is_holdout


def _select_holdout_rows(split: Split, y: IntArray, row_hashes: IntArray) -> BoolArray:
    """Return the mask of the later half of each class in `y`, adjusted so that duplicate rows are on one side.

    `row_hashes` covers the rows of `split.dataset`, followed by the local rows, whose classes are `y`.
    """
    local_hashes = row_hashes[len(split.dataset.y) :]
    rows = pd.DataFrame({"y": y, "is_later": _select_later_half(y)}).groupby(local_hashes, sort=False)
    groups = rows.agg(y=("y", "first"), size=("y", "size"), later_fraction=("is_later", "mean"))
    is_later = groups["later_fraction"] == 1
    # Training on every flow that occurs in both halves would leave only rare flows to test on, and overstate the false
    # positive rate. Each side therefore gets half of the groups of each size, and training gets the earlier ones.
    shared = groups[(groups["later_fraction"] > 0) & ~is_later].sort_values(["y", "size"], ascending=False)
    is_odd = shared.groupby("y").cumcount() % 2 == 1
    is_later[shared.index] = is_odd.groupby([shared["y"], shared["size"]]).transform(np.sort).astype(bool)

    extra = split.extra_holdout
    train_indices = np.append(split.train.source_row_indices, extra.row_indices[split.rare_train_mask])
    test_indices = np.append(split.test.real_row_indices, extra.row_indices[~split.dataset.is_benign[extra.y]])
    is_holdout = is_later.to_numpy()[rows.ngroup()] | np.isin(local_hashes, row_hashes[test_indices])
    return np.asarray(is_holdout & ~np.isin(local_hashes, row_hashes[train_indices]))


def _select_later_half(y: IntArray) -> BoolArray:
    """Return the mask of the later half of each class. The middle row of an odd count is in the earlier half."""
    classes = pd.Series(y).groupby(y)
    return np.asarray(2 * classes.cumcount() >= classes.transform("size"))


def _check_distinct_counts(traffic: LocalTraffic, benign_hashes: IntArray, is_holdout: BoolArray) -> None:
    """Raise `InputError` unless there are enough distinct benign flows to train on and to hold out."""
    train_count, holdout_count = (len(np.unique(benign_hashes[mask])) for mask in (~is_holdout, is_holdout))
    if (distinct_count := train_count + holdout_count) < MIN_LOCAL_BENIGN_COUNT:
        count_text = pluralize(
            len(benign_hashes), "benign flow" if traffic.flows.has_all_rows else "sampled benign flow"
        )
        if distinct_count < len(benign_hashes):
            count_text += f" ({distinct_count:,} distinct)"
        explanation = next(
            (note.text for note in traffic.notes if note.code == "own-lacking"),
            "Flows that are labeled as attacks or excluded do not count.",
        )
        raise InputError(
            f"The local traffic has {count_text}, but at least {MIN_LOCAL_BENIGN_COUNT} distinct ones are required, "
            f"since no flow is tested on a copy of itself. {explanation}"
        )
    if min(train_count, holdout_count) < MIN_LOCAL_SIDE_COUNT:
        raise InputError(
            f"The local traffic leaves {pluralize(train_count, 'distinct benign flow')} to train on and "
            f"{holdout_count:,} to test on, but each side requires {MIN_LOCAL_SIDE_COUNT}. Its other flows are copies "
            "of these or of flows in the training dataset. Provide a longer capture that is not part of that dataset."
        )


def _select_trimmed_rows(novelty_scores: FloatArray, is_eligible: BoolArray, suspect_count: int) -> BoolArray:
    """Return the mask of the most novel eligible rows, one for each suspect, up to `_MAX_TRIMMED_FRACTION` of them.

    Traffic with suspects probably has attacks that the screening missed, and one training row can hide a whole attack.
    The holdout rows are not trimmed, so the false positives that trimming causes are measured.
    """
    indices = np.flatnonzero(is_eligible)
    count = min(suspect_count, int(_MAX_TRIMMED_FRACTION * len(indices)))
    return np.isin(np.arange(len(is_eligible)), indices[np.argsort(-novelty_scores[indices], kind="stable")[:count]])


def _sample_training_rows(y: IntArray, is_eligible: BoolArray) -> BoolArray:
    """Return the mask of at most `MAX_LOCAL_TRAIN_ROWS_PER_CLASS` eligible rows of each class."""
    is_train = np.zeros(len(y), bool)
    for class_index in np.unique(y):
        indices = np.flatnonzero(is_eligible & (y == class_index))
        is_train[np.random.default_rng(0).permutation(indices)[:MAX_LOCAL_TRAIN_ROWS_PER_CLASS]] = True
    return is_train


def _extend_class_plans(split: Split, dataset: Dataset, train_counts: IntArray) -> tuple[ClassPlan, ...]:
    """Return a plan per class. A class that is new or too rare is trained on if it has local training rows."""
    new_plans = (
        ClassPlan(
            name, usable_count=0, imbalance_ratio=None, tier="little", target_count=0, reason=TargetReason.TOO_SMALL
        )
        for name in dataset.classes[len(split.class_plans) :]
    )
    return tuple(
        replace(plan, target_count=int(count), reason=TargetReason.LOCAL_TRAFFIC)
        if count and not plan.target_count
        else plan
        for plan, count in zip((*split.class_plans, *new_plans), train_counts, strict=True)
    )


def _build_summary_note(
    traffic: LocalTraffic, is_included: BoolArray, is_train: BoolArray, is_holdout: BoolArray, *, is_disjoint: bool
) -> Note:
    flows, is_benign = traffic.flows, traffic.is_presumed_benign[is_included]
    source_name = format_list(get_top_level_names(flows.file_names), 3)
    text = f"Your own traffic is {pluralize(int(flows.count_rows('used').sum()), 'flow')} from {source_name}. "
    if not flows.has_all_rows:
        sample_size = len(traffic.x) + traffic.repeated_row_count
        text += f"A random sample of {sample_size:,} is used, and the counts that follow are of that sample. "
    if traffic.repeated_row_count:
        text += f"Flows that were given more than once count once, which removes {traffic.repeated_row_count:,}. "
    order = "by time" if traffic.is_sorted_by_time else "in the files' order"
    text += (
        f"Of the {is_benign.sum():,} that are taken as benign, detectors learn from {(is_train & is_benign).sum():,} "
        f"earlier ones ({order}), and {(is_holdout & is_benign).sum():,} later ones set the cut-off and measure false "
        f"alerts.{' Identical flows stay on one side.' if is_disjoint else ''}"
    )
    if attack_labels := traffic.attack_labels[is_included][~is_benign].tolist():
        text += (
            f" It also has {pluralize(len(attack_labels), 'labelled attack flow')} "
            f"({format_list(dict.fromkeys(attack_labels), 4)}). "
            "Each attack is split in the same way, into earlier flows to learn from and later ones to test on."
        )
    return Note("own", text)


def _build_contamination_notes(
    traffic: LocalTraffic,
    contamination: ContaminationReport,
    is_excluded_host: BoolArray,
    is_excluded_suspect: BoolArray,
    is_trimmed: BoolArray,
) -> list[Note]:
    notes = []
    if host_flow_count := int(is_excluded_host.sum()):
        count_text = format_local_flow_count(traffic.flows, host_flow_count)
        text = f"The hosts that you left out account for {count_text} of your own traffic."
        notes.append(Note("own-hosts", text))
    if suspect_count := int(is_excluded_suspect.sum()):
        text = (
            "Suspected attacks are left out of your own traffic, which removes "
            f"{format_local_flow_count(traffic.flows, suspect_count)} ({format_percent(is_excluded_suspect.mean())}). "
            "If any of them are in fact benign, their false alerts come on top of the forecast."
        )
        if is_trimmed.any():
            text += (
                f" In case other attacks were missed, detectors also do not learn from the {is_trimmed.sum():,} most "
                "unusual of the earlier flows."
            )
        notes.append(Note("own-left-out", text))
    if (contamination.is_alert & ~is_excluded_host).any():
        text = (
            "Check that your own flows hold no attack: "
            f"{format_percent(contamination.is_alert.mean())} of them look like one to a "
            f"detector that has learned from the lab's flows alone. {_format_top_incidents(traffic, contamination)}"
        )
        notes.append(Note("own-suspects", text))
    return notes


def _format_top_incidents(traffic: LocalTraffic, contamination: ContaminationReport) -> str:
    incidents = contamination.incidents
    descriptions = "; ".join(map(incidents.format_incident, range(min(3, incidents.alert_count))))
    return (
        f"Start with these{'' if traffic.flows.has_all_rows else ', which are counted in the sample'}: {descriptions}."
    )
