"""Merge the findings that describe the same attack, and order and identify incidents."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ids_core.monitoring.flow_log import FlowLog
from ids_core.monitoring.incident import Evidence, Incident, IncidentKind
from ids_core.monitoring.incident_builder import build_incident

_GENERIC_KINDS = (IncidentKind.BEACON, IncidentKind.REPEATED_FAILURES)
"""A scan, a flood or brute force takes precedence over these kinds, because attack tools also run on a timer."""


def compute_incident_id(incident: Incident) -> str:
    """Return a digest of the incident's kind, hosts, service, times and flow count. Its score and rank have no part."""
    identity = [
        incident.kind,
        incident.attack_name if incident.kind is IncidentKind.CLASSIFIER else None,
        [incident.sources, incident.source_count, incident.destinations, incident.destination_count],
        [incident.port, incident.protocol, round(incident.start * 1000), incident.flow_count],
    ]
    return hashlib.sha256(json.dumps(identity, default=int).encode()).hexdigest()[:32]


def sort_incidents(incidents: Iterable[Incident]) -> list[Incident]:
    """Return `incidents` with the strongest first. Ties do not depend on the order of the input."""
    return sorted(incidents, key=lambda incident: (-incident.score, incident.start, compute_incident_id(incident)))


def merge_findings(log: FlowLog, findings: Iterable[Incident]) -> list[Incident]:
    """Return one incident for each attack. A finding joins the one that has more than half of its flows.

    Specific kinds are grouped first, and then larger findings. A beacon that is mostly several attacks is dropped.
    """
    groups: list[list[Incident]] = []
    group_numbers = np.zeros(len(log.start), np.int32)  # A flow that is in no group has the number 0.
    for finding in sorted(sort_incidents(findings), key=lambda item: (item.kind in _GENERIC_KINDS, -item.flow_count)):
        current_numbers = group_numbers[finding.flow_indices]
        shared_counts = np.bincount(current_numbers, minlength=2)[1:]
        attack_flow_count = sum(
            shared_counts[index]
            for index in np.flatnonzero(shared_counts)
            if groups[index][0].kind not in _GENERIC_KINDS
        )
        if 2 * shared_counts.max() > len(current_numbers):
            group_index = int(shared_counts.argmax())
        elif finding.kind is IncidentKind.BEACON and 2 * attack_flow_count > len(current_numbers):
            continue
        else:
            group_index = len(groups)
            groups.append([])
        groups[group_index].append(finding)
        group_numbers[finding.flow_indices[current_numbers == 0]] = group_index + 1
    return sort_incidents(group[0] if len(group) == 1 else _merge_group(log, group) for group in groups)


def _merge_group(log: FlowLog, group: list[Incident]) -> Incident:
    """Merge findings. The strongest specific one that has over half as many flows as `group[0]` gives the kind."""
    findings = sort_incidents(group)
    candidates = [finding for finding in findings if 2 * finding.flow_count > group[0].flow_count]
    primary = min(candidates, key=lambda finding: finding.kind in _GENERIC_KINDS)
    evidence: dict[str, Evidence] = {}
    for item in (item for finding in (primary, *findings) for item in finding.evidence):
        evidence.setdefault(item.measure.key, item)
    is_member = np.zeros(len(log.start), bool)
    for finding in findings:
        is_member[finding.flow_indices] = True
    merged = build_incident(log, primary.kind, np.flatnonzero(is_member), findings[0].score, list(evidence.values()))
    return replace(merged, attack_name=primary.attack_name)
