"""Reconcile the settings with the classes, columns and hosts of the flows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import pandas as pd

from ids_core.config import DatasetConfig
from ids_core.datasets import (
    Dataset,
    build_class_table,
    find_conversion_obstacle,
    find_endpoints,
    find_missing_features,
    list_common_features,
    select_label_column,
)
from ids_core.exceptions import InputError, Note
from ids_core.feature_selection import Ranking
from ids_core.io import Flows, find_column, normalize_label
from ids_core.persistence import Project
from ids_core.settings import DEFAULT_SETTINGS, Settings
from ids_core.utils import format_list

_CLASS_SETTINGS = ("benign", "rename", "without_classes", "targets", "weights")
_FILE_SETTINGS = ("clock", "without_hosts", "suspects", "same_as")
"""These settings describe particular files, and cannot be validated against other ones."""
_FORMERLY_UNCHECKED_SETTINGS = ("rename", "without_classes", "put_back", "leave_out", "without_hosts", "same_as")
_MAX_LISTED_NAMES = 20


@dataclass
class _Reconciler:
    """A reconciler removes values from `settings`, and records a note and an error message for each removal."""

    settings: Settings
    notes: list[Note] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def drop_setting(self, setting: str, reason: str) -> None:
        """Restore the default of `setting`."""
        if (value := getattr(self.settings, setting)) != (default := getattr(DEFAULT_SETTINGS, setting)):
            self.settings = self.settings.but(**{setting: default})
            entries = value if isinstance(value, tuple) else [value or "none"]
            names = format_list(entry if isinstance(entry, str) else entry[0] for entry in entries)
            text = f"The setting '{setting}' ({names}) was dropped, because {reason}."
            self.notes.append(Note(f"dropped-{setting}", text))
            self.errors.append(f"Setting '{setting}' cannot be {names}, because {reason}.")

    def drop_entries(self, setting: str, reason: str, should_keep: Callable[[str], object]) -> None:
        """Remove the entries of the list or mapping `setting` whose names fail `should_keep`."""
        entries = self.settings.benign_classes if setting == "benign" else getattr(self.settings, setting)
        entries_by_name = {entry if isinstance(entry, str) else entry[0]: entry for entry in entries}
        if names := [name for name in entries_by_name if not should_keep(name)]:
            remaining = [entry for name, entry in entries_by_name.items() if name not in names]
            self.settings = self.settings.but(**{setting: remaining or getattr(DEFAULT_SETTINGS, setting)})
            subject = f"{format_list(names, _MAX_LISTED_NAMES)} {'was' if len(names) == 1 else 'were'}"
            text = f"{subject} dropped from the setting '{setting}', because {reason}."
            if setting == "features" and not remaining:
                text += f" Features are now chosen by {self.settings.selection_mode}."
            self.notes.append(Note(f"dropped-{setting}", text))
            values = (f"{name} (as {entries_by_name[name][1]})" if setting == "same_as" else name for name in names)
            value_list = format_list(values, _MAX_LISTED_NAMES)
            self.errors.append(f"Setting '{setting}' cannot contain {value_list}, because {reason}.")


def reconcile_settings(
    settings: Settings,
    flows: Flows,
    local_flows: Flows | None = None,
    *,
    dataset: Dataset | None = None,
    ranking: Ranking | None = None,
) -> tuple[Settings, list[Note]]:
    """Remove the names that the flows lack from `settings`, and return the result with a note for each removal.

    `dataset` and `ranking` are the results for `settings`, if they are available. They are never computed here, so the
    checks that require them are skipped without them. A named feature that is also excluded stays excluded.
    """
    reconciler = _run_reconciler(settings, flows, local_flows, dataset, ranking)
    return reconciler.settings, reconciler.notes


def validate_names(settings: Settings, dataset: Dataset, local_flows: Flows | None = None) -> None:
    """Raise `InputError` for whatever `reconcile_settings` would drop from `settings`, whose dataset is `dataset`."""
    if errors := _run_reconciler(settings, dataset.input_flows, local_flows, dataset, None).errors:
        raise InputError(" ".join(errors))


def drop_ignored_names(project: Project) -> Project:
    """Return `project` without the unknown names that earlier releases stored and ignored. No result changes."""

    @cache
    def drop_names(settings: Settings) -> Settings:
        names = [name for name in _FORMERLY_UNCHECKED_SETTINGS if getattr(settings, name)]
        if not names:
            return settings
        reconciled, _ = reconcile_settings(settings, project.flows, project.detector.own)
        return settings.but(**{name: getattr(reconciled, name) for name in names})

    choice = replace(project.detector, settings=drop_names(project.detector.settings))
    detector = project.detector.get_stored_detector(project.flows)
    return replace(
        project,
        settings=drop_names(project.settings),
        detector=choice.with_detector(detector, project.flows) if detector else choice,
        pins={name: drop_names(settings) for name, settings in project.pins.items()},
    )


def _run_reconciler(
    settings: Settings, flows: Flows, local_flows: Flows | None, dataset: Dataset | None, ranking: Ranking | None
) -> _Reconciler:
    reconciler = _Reconciler(settings)
    if dataset is None and settings.feature_set == "common" and (obstacle := find_conversion_obstacle(flows)):
        reconciler.drop_setting("feature_set", obstacle)
    if dataset is None and settings.label is not None:
        try:
            flows = flows.with_label_column(select_label_column(flows, settings))
        except InputError:
            reconciler.drop_setting("label", "these flows have no such label column")
    if settings.same_as or any(getattr(settings, name) for name in _CLASS_SETTINGS):
        _reconcile_classes(reconciler, flows, dataset)
    _reconcile_columns(reconciler, flows, dataset, ranking)
    if dataset and not dataset.time_column:
        reconciler.drop_setting("hold_out", "these flows have no timestamps")
    if local_flows and dataset and settings.features:
        missing_names = find_missing_features(dataset.features, local_flows.common_columns)
        reason = "your own flows have no such column"
        reconciler.drop_entries("features", reason, lambda name: not find_column(name, missing_names))
    if local_flows and settings.without_hosts:
        hosts = find_endpoints(local_flows.rows).list_hosts()
        reconciler.drop_entries("without_hosts", "your own flows have no such host", hosts.__contains__)
    return reconciler


def _reconcile_classes(reconciler: _Reconciler, flows: Flows, dataset: Dataset | None) -> None:
    def tabulate_classes() -> pd.DataFrame:
        return build_class_table(flows, replace(reconciler.settings.get_stage_config(DatasetConfig), benign=None))

    table, reason = dataset.class_table if dataset else tabulate_classes(), "these flows have no such class"
    for setting in ("rename", "without_classes"):
        reconciler.drop_entries(setting, reason, _create_label_matcher(table["in the files"]))
    for setting in ("without_classes", "rename"):
        if not dataset and table.loc[table["used"], "name"].nunique() < 2:
            reconciler.drop_setting(setting, "fewer than two classes would remain")
            table = tabulate_classes()
    is_class = _create_label_matcher(table["name"])
    if unknown_names := [name for name in reconciler.settings.benign_classes if not is_class(name)]:
        # The rest of the list would turn the flows' own benign classes into attacks.
        reconciler.drop_setting("benign", f"these flows have no class {format_list(unknown_names)}")

    settings, names = reconciler.settings, set(table["name"])
    is_benign = _create_label_matcher(
        table["name"][table["benign"]] if settings.benign is None else settings.benign_classes
    )
    attack_names = names - {name for name in table["name"][table["used"]] if is_benign(name)}
    reconciler.drop_entries("targets", reason, names.__contains__)
    reconciler.drop_entries("weights", "these flows have no such attack", attack_names.__contains__)
    if reconciler.settings.weights != settings.weights and not any(dict(reconciler.settings.weights).values()):
        reconciler.drop_setting("weights", "no attack with a weight above zero would remain")
    matches, reason = dict(settings.same_as), "the matching class does not exist"
    reconciler.drop_entries("same_as", reason, lambda name: not matches[name] or matches[name] in names)


def _create_label_matcher(labels: Iterable[str]) -> Callable[[str], bool]:
    keys = set(map(normalize_label, labels))
    return lambda name: normalize_label(name) in keys


def _reconcile_columns(reconciler: _Reconciler, flows: Flows, dataset: Dataset | None, ranking: Ranking | None) -> None:
    settings = reconciler.settings
    columns, reason = flows.rows.column_names, "these flows have no such column"
    if settings.feature_set == "common":
        columns, reason = list_common_features(tuple(flows.common_columns)), "these flows give no such common feature"
    for setting in ("put_back", "leave_out", "without", "features"):
        reconciler.drop_entries(setting, reason, partial(find_column, columns=columns))
    for setting in ("without", "features"):
        reason = "a column that is left out is not a feature"
        reconciler.drop_entries(setting, reason, lambda name: not find_column(name, settings.leave_out))
        if dataset:
            reconciler.drop_entries(setting, reason, partial(find_column, columns=dataset.feature_names))
    without = reconciler.settings.without
    reason = "the setting 'without' keeps such a feature out of training"
    reconciler.drop_entries("features", reason, lambda name: not find_column(name, without))
    if ranking:
        for name, reason in ranking.find_excluded_features(reconciler.settings.features).items():
            reconciler.drop_entries("features", reason, name.__ne__)


def carry_over_settings(
    settings: Settings, previous_flows: Flows | None, flows: Flows, label: str | None = None
) -> tuple[Settings, list[Note]]:
    """Adapt the `settings` of `previous_flows` to `flows` with the column `label`, and return them with notes.

    `previous_flows` is None for the settings of a link, which are assumed to have been chosen for `flows`.
    """
    reconciler = _Reconciler(settings.but(label=label))
    if previous_flows is None:
        return reconcile_settings(reconciler.settings, flows)
    if label is None and settings.label not in (None, label_column := select_label_column(flows, DatasetConfig())):
        text = f"The setting 'label' was dropped, so the classes come from {label_column} and not {settings.label}."
        reconciler.notes.append(Note("dropped-label", text))
    is_same_input = _get_file_summary(previous_flows) == _get_file_summary(flows)
    for setting in () if is_same_input else _FILE_SETTINGS:
        reconciler.drop_setting(setting, "it was about other files")
    _carry_over_classes(reconciler, _get_labels(previous_flows, settings.label), flows)

    carried, notes = reconcile_settings(reconciler.settings, flows)
    kept_names = [f"'{name}'" for name in (*_CLASS_SETTINGS, "put_back", "leave_out") if getattr(carried, name)]
    if kept_names:
        notes.append(Note("kept-settings", f"These settings still apply: {format_list(kept_names, len(kept_names))}."))
    return carried, reconciler.notes + notes


def _carry_over_classes(reconciler: _Reconciler, previous_labels: set[str], flows: Flows) -> None:
    """Keep the settings that describe all classes at once only if `flows` have no class that is new to them."""
    settings = reconciler.settings
    labels = _get_labels(flows, settings.label)
    if labels != previous_labels:
        reconciler.settings = settings.but(before_merge=())
    if labels <= previous_labels and settings.benign != "":
        table = build_class_table(flows, DatasetConfig(label=settings.label, rename=settings.rename))
        reconciler.drop_entries("benign", "these flows have no such class", _create_label_matcher(table["name"]))
    elif labels != previous_labels:
        reason = "it was chosen for other classes"
        for setting in ("benign", "rename", "weights"):
            reconciler.drop_setting(setting, reason)
        is_renamed = _create_label_matcher(name for pair in settings.rename for name in pair)
        reconciler.drop_entries("targets", "the class's new name was dropped", lambda name: not is_renamed(name))


def _get_labels(flows: Flows, label: str | None) -> set[str]:
    """Return the normalized class names in the column `label`, which are none if it is not usable as the label."""
    try:
        return set(build_class_table(flows, DatasetConfig(label=label))["in the files"].map(normalize_label))
    except InputError:
        return set()


def _get_file_summary(flows: Flows) -> tuple[tuple[str, ...], list[str], int]:
    """Return a value that is equal for two samples of the same files."""
    return flows.file_names, flows.rows.column_names, int(flows.count_rows().sum())
