"""Add a classifier's alerts to the incidents of the rules, and group its other alerts into incidents."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core.monitoring.flow_log import FlowLog, FlowVerdicts
from ids_core.monitoring.incident import Evidence, Incident, IncidentKind, Measure, compute_score
from ids_core.monitoring.incident_builder import build_incident
from ids_core.utils import BoolArray

FLAGGED_FLOWS = Measure("flagged_flows", "Flagged by the classifier", "flows")
FLAGGED_PERCENT = Measure("flagged_percent", "Share flagged between these hosts", "%")
ATTACK_PROBABILITY = Measure("attack_probability", "Mean attack probability", "%")
REFERENCE_STRENGTH = 10
"""Ten certain alerts between hosts that have no other flows score as much as a count at its threshold."""
MAX_CLASSIFIER_INCIDENTS = 500
"""This many groups of alerts become incidents, so that enough remain after the allowlist."""
_WEAK_KINDS = (IncidentKind.BEACON, IncidentKind.REPEATED_FAILURES)
"""These kinds are often harmless, so alerts that do not name such an incident must not disappear into it."""


def add_classifier_alerts(
    log: FlowLog, verdicts: FlowVerdicts, incidents: Sequence[Incident]
) -> tuple[list[Incident], int]:
    """Return `incidents`, named by the classifier, with those of its other alerts, and the count of alerts in none."""
    is_unassigned = verdicts.is_alert.copy()
    for incident in incidents:
        if incident.kind not in _WEAK_KINDS or _is_mostly_flagged(verdicts, incident):
            is_unassigned[incident.flow_indices] = False
    named_incidents = [_name_incident(log, verdicts, incident, is_unassigned) for incident in incidents]
    groups = _group_alerts(log, verdicts, np.flatnonzero(is_unassigned))
    return [*named_incidents, *groups], int(is_unassigned.sum()) - sum(group.flow_count for group in groups)


def _is_mostly_flagged(verdicts: FlowVerdicts, incident: Incident) -> bool:
    return bool(verdicts.is_alert[incident.flow_indices].mean() > 0.5)


def _name_incident(log: FlowLog, verdicts: FlowVerdicts, incident: Incident, is_unassigned: BoolArray) -> Incident:
    """Name `incident` if most of its flows are alerts, and clear the rest of that attack from `is_unassigned`."""
    indices = incident.flow_indices
    alert_indices = indices[verdicts.is_alert[indices]]
    if not len(alert_indices):
        return incident
    incident = replace(incident, evidence=(*incident.evidence, Evidence(FLAGGED_FLOWS, len(alert_indices))))
    if not _is_mostly_flagged(verdicts, incident):
        return incident
    class_index = int(np.bincount(verdicts.class_indices[alert_indices]).argmax())
    # A rule misses the edges of an attack, such as a scan's open ports or a flood's first minute.
    candidates = np.flatnonzero(is_unassigned)
    candidates = candidates[verdicts.class_indices[candidates] == class_index]
    if incident.kind is not IncidentKind.PORT_SCAN:
        candidates = candidates[np.isin(log.port[candidates], log.port[indices])]
    is_unassigned[candidates[np.isin(_get_pair_keys(log, candidates), _get_pair_keys(log, indices))]] = False
    return replace(incident, attack_name=verdicts.class_names[class_index])


def _group_alerts(log: FlowLog, verdicts: FlowVerdicts, alert_indices: NDArray[np.intp]) -> list[Incident]:
    """Return the strongest groups of alerts. A group has one class, and either one source or one destination."""
    if not len(alert_indices):
        return []
    pair_codes, pair_keys = pd.factorize(_get_pair_keys(log, alert_indices))
    log_pair_codes = pd.Index(pair_keys).get_indexer(_get_pair_keys(log, slice(None)))
    pair_flow_counts = np.bincount(log_pair_codes + 1)[1:]
    pair_alert_counts = np.bincount(log_pair_codes[verdicts.is_alert] + 1)[1:]
    flagged_fractions = (pair_alert_counts / pair_flow_counts)[pair_codes]
    probabilities = verdicts.attack_probability[alert_indices].astype(float)

    class_offsets = verdicts.class_indices[alert_indices].astype(np.int64) << 32
    source_keys = class_offsets + log.source[alert_indices]
    destination_keys = class_offsets + log.destination[alert_indices]
    # Alerts belong to their source, unless most alerts on the destination are from others, as in a distributed attack.
    is_distributed = _count_equal_keys(destination_keys) > 2 * _count_equal_keys(source_keys)
    group_codes, _ = pd.factorize(np.where(is_distributed, ~destination_keys, source_keys))
    # False positives are a small fraction of the flows between two hosts, and an attack is most of them.
    strengths = np.bincount(group_codes, probabilities * flagged_fractions).round(6)

    order = np.argsort(group_codes, kind="stable")
    bounds = np.concatenate([[0], np.bincount(group_codes).cumsum()])
    incidents = []
    for group_code in np.argsort(-strengths, kind="stable")[:MAX_CLASSIFIER_INCIDENTS]:
        rows = order[bounds[group_code] : bounds[group_code + 1]]
        flows_between_hosts = pair_flow_counts[np.unique(pair_codes[rows])].sum()
        evidence = [
            Evidence(FLAGGED_FLOWS, len(rows)),
            Evidence(FLAGGED_PERCENT, float(100 * len(rows) / flows_between_hosts)),
            Evidence(ATTACK_PROBABILITY, float(100 * probabilities[rows].mean())),
        ]
        # A classifier repeats an error on every similar flow, so the evidence grows more slowly than the count.
        score = compute_score(math.sqrt(strengths[group_code] / REFERENCE_STRENGTH))
        incident = build_incident(log, IncidentKind.CLASSIFIER, alert_indices[rows], score, evidence)
        class_name = verdicts.class_names[verdicts.class_indices[alert_indices[rows[0]]]]
        incidents.append(replace(incident, attack_name=class_name))
    return incidents


def _get_pair_keys(log: FlowLog, flow_indices: NDArray[np.integer] | slice) -> NDArray[np.int64]:
    return np.asarray(log.source[flow_indices].astype(np.int64) << 32 | log.destination[flow_indices])


def _count_equal_keys(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    codes, _ = pd.factorize(keys)
    return np.asarray(np.bincount(codes)[codes])
