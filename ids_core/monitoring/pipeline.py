"""Run every detection method on a flow log, and apply an allowlist to the one list of incidents."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any

import pandas as pd

from ids_core.datasets import SIMULATED_DETECTOR_NOTE
from ids_core.exceptions import Note
from ids_core.monitoring.allowlist import Allowlist, AllowlistRule, find_suppressing_rule
from ids_core.monitoring.allowlist_file import ALLOWLIST_COLUMNS, format_rule_values
from ids_core.monitoring.baseline import Baseline, check_baseline
from ids_core.monitoring.beacons import find_beacons
from ids_core.monitoring.classifier_incidents import add_classifier_alerts
from ids_core.monitoring.count_rules import find_count_incidents
from ids_core.monitoring.ecs import build_alert
from ids_core.monitoring.flow_log import FlowLog
from ids_core.monitoring.incident import Incident, IncidentKind, Severity
from ids_core.monitoring.merge import compute_incident_id, merge_findings, sort_incidents
from ids_core.monitoring.messages import convert_to_datetime, format_evidence, format_incident
from ids_core.utils import format_list, pluralize

MAX_LOW_INCIDENTS = 10
"""This many beacons of low severity are listed, and as many classifier incidents. The rest are counted."""
_TABLE_COLUMNS = [
    "id", "severity", "score", "kind", "attack_name", "source", "source_count", "destination", "destination_count",
    "port", "start", "end", "flow_count", "message", "evidence",
]  # fmt: skip


@dataclass(frozen=True)
class Detection:
    """A detection lists the `incidents` among `flow_count` flows, the strongest first.

    `suppressed` pairs each incident that the allowlist removed with its rule. `unfamiliar_count` is None without a
    detector, `unlisted_alert_count` counts the flagged flows that are in no incident, and each alert gets the `tags`.
    """

    incidents: tuple[Incident, ...]
    flow_count: int
    suppressed: tuple[tuple[Incident, AllowlistRule], ...] = ()
    unfamiliar_count: int | None = None
    unlisted_alert_count: int = 0
    notes: tuple[Note, ...] = ()
    tags: tuple[str, ...] = ()

    def table(self) -> pd.DataFrame:
        """Return one row for each incident. `source` and `destination` are the hosts with the most flows."""
        rows = [
            (
                compute_incident_id(incident), incident.severity.value, round(incident.score, 1), incident.kind.value,
                incident.attack_name, incident.sources[0], incident.source_count, incident.destinations[0],
                incident.destination_count, incident.port, convert_to_datetime(incident.start),
                convert_to_datetime(incident.end), incident.flow_count, format_incident(incident),
                "; ".join(map(format_evidence, incident.evidence)),
            )
            for incident in self.incidents
        ]  # fmt: skip
        return pd.DataFrame(rows, columns=_TABLE_COLUMNS).astype({"port": "Int64"})

    def count_suppressed(self) -> pd.DataFrame:
        """Return one row for each allowlist rule that suppressed something, with its incidents and their flows."""
        incident_counts = Counter(rule for _, rule in self.suppressed)
        flow_counts: Counter[AllowlistRule] = Counter()
        for incident, rule in self.suppressed:
            flow_counts[rule] += incident.flow_count
        rows = [
            (*format_rule_values(rule).values(), count, flow_counts[rule]) for rule, count in incident_counts.items()
        ]
        return pd.DataFrame(rows, columns=[*ALLOWLIST_COLUMNS, "incidents", "flows"])

    def with_simulated_detector(self) -> "Detection":
        """Return a copy whose first note and whose alerts say that the detector was trained on simulated flows."""
        note = SIMULATED_DETECTOR_NOTE
        return replace(self, notes=(note, *self.notes), tags=(*self.tags, note.code))

    def to_alerts(self) -> list[dict[str, Any]]:
        """Return the Elastic Common Schema document of each incident."""
        return [build_alert(incident, self.tags) for incident in self.incidents]


def detect_incidents(
    log: FlowLog, baseline: Baseline | None = None, allowlist: Allowlist | None = None, today: date | None = None
) -> Detection:
    """Return the incidents in `log`. Allowlist rules expire by `today`, which defaults to the current UTC date."""
    return apply_allowlist(log, find_incidents(log, baseline), allowlist, today)


def find_incidents(log: FlowLog, baseline: Baseline | None = None) -> Detection:
    """Return every incident in `log`. The result is the input of `apply_allowlist`, and can be cached."""
    notes = list(log.notes)
    incidents: list[Incident] = []
    if len(log.start):
        notes += check_baseline(log, baseline) if baseline else ()
        counted = find_count_incidents(log, baseline)
        if counted.omitted_count:
            text = f"The list leaves out the {pluralize(counted.omitted_count, 'weakest incident')} of the count rules."
            notes.append(Note("omitted-incidents", text))
        beacons = find_beacons(log, baseline.known_contacts if baseline else None)
        incidents = merge_findings(log, [*counted.incidents, *beacons])
    else:
        notes.append(Note("no-flows", "The logs have no flows. If you expected traffic, check the sensor."))
    tags = ["simulated"] if log.is_simulated else []
    unfamiliar_count, unlisted_count = None, 0
    if verdicts := log.verdicts:
        incidents, unlisted_count = add_classifier_alerts(log, verdicts, incidents)
        notes = [*verdicts.notes, *notes]
        unfamiliar_count = int(verdicts.is_novel.sum())
    return Detection(
        incidents=tuple(sort_incidents(incidents)),
        flow_count=len(log.start),
        unfamiliar_count=unfamiliar_count,
        unlisted_alert_count=unlisted_count,
        notes=tuple(dict.fromkeys(notes)),
        tags=tuple(tags),
    )


def apply_allowlist(
    log: FlowLog, detection: Detection, allowlist: Allowlist | None = None, today: date | None = None
) -> Detection:
    """Remove from the result of `find_incidents` what `allowlist` matches, and then the weakest alerts and beacons."""
    today = today or datetime.now(UTC).date()
    rules = allowlist.rules if allowlist else ()
    notes = list(detection.notes)
    if expired_rules := [f'"{rule.reason}" on {rule.expires}' for rule in rules if rule.is_expired(today)]:
        text = f"The allowlist has {pluralize(len(expired_rules), 'rule')} that expired and will suppress nothing:"
        notes.append(Note("allowlist-expired", f"{text} {format_list(expired_rules, 3)}."))
    active_rules = [rule for rule in rules if not rule.is_expired(today)]
    incidents, suppressed = [], []
    low_incidents: dict[IncidentKind, list[Incident]] = {IncidentKind.BEACON: [], IncidentKind.CLASSIFIER: []}
    for incident in detection.incidents:
        if rule := find_suppressing_rule(log, incident, active_rules):
            suppressed.append((incident, rule))
            continue
        if incident.severity is Severity.LOW and incident.kind in low_incidents:
            low_incidents[incident.kind].append(incident)
            if len(low_incidents[incident.kind]) > MAX_LOW_INCIDENTS:
                continue
        incidents.append(incident)
    if unlisted_beacons := low_incidents[IncidentKind.BEACON][MAX_LOW_INCIDENTS:]:
        text = f"The list leaves out {pluralize(len(unlisted_beacons), 'weaker beacon')} of low severity."
        notes.append(Note("unlisted-beacons", f"{text} Add the harmless ones to the allowlist to see the next."))
    unlisted_groups = low_incidents[IncidentKind.CLASSIFIER][MAX_LOW_INCIDENTS:]
    unlisted_count = detection.unlisted_alert_count + sum(incident.flow_count for incident in unlisted_groups)
    if unlisted_count:
        text = f"The classifier flagged {pluralize(unlisted_count, 'more flow')}, in groups too weak to list."
        notes.append(Note("unlisted-alerts", text))
    return replace(
        detection,
        incidents=tuple(incidents),
        suppressed=tuple(suppressed),
        unlisted_alert_count=unlisted_count,
        notes=tuple(notes),
    )


def to_ecs_lines(detection: Detection) -> bytes:
    """Return one line of JSON for each incident of `detection`, the strongest first."""
    return "".join(json.dumps(alert, allow_nan=False, default=int) + "\n" for alert in detection.to_alerts()).encode()
