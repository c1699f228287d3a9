"""Merge the findings of the count rules into incidents, so that one attack is one incident."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from ids_core.monitoring.baseline import Baseline
from ids_core.monitoring.findings import Findings, apply_rules
from ids_core.monitoring.flow_counter import ICMP_PROTOCOLS, FlowCounter
from ids_core.monitoring.flow_log import FlowLog
from ids_core.monitoring.incident import Evidence, Incident, IncidentKind, compute_score
from ids_core.monitoring.incident_builder import build_incident
from ids_core.monitoring.rule_table import MAX_PAUSE_MINUTES, WINDOW_MINUTES, CountRule, GroupBy, Quantity
from ids_core.monitoring.window_counts import LOW_BITS, compute_extremes, pack
from ids_core.utils import FloatArray, IntArray

MAX_INCIDENTS = 200
"""This is more than an analyst reads in a day. Weaker incidents are only counted."""
MAX_FAILURE_PAUSE_MINUTES = 1440
"""Repeated failures are a lasting condition, which is reported once unless it stops for a day."""
FAILURE_EXPONENT = 0.5
"""Most repeated failures are outages, so they need the square of another kind's excess ratio for the same score."""


@dataclass(frozen=True)
class CountIncidents:
    """The result holds the strongest `incidents`, in descending order of score, and the number of omitted ones."""

    incidents: tuple[Incident, ...]
    omitted_count: int = 0


def find_count_incidents(log: FlowLog, baseline: Baseline | None = None) -> CountIncidents:
    """Return the scans, floods, brute force and repeated failures in `log`.

    Without `baseline`, each host is compared with the other hosts and with its own regular load.
    """
    counter = FlowCounter(log)
    return merge_findings(counter, apply_rules(counter, baseline), has_baseline=baseline is not None)


def merge_findings(counter: FlowCounter, results: list[Findings], has_baseline: bool = False) -> CountIncidents:
    """Return the incidents that the findings form. The strongest finding of each sets its kind and its score."""
    if not results:
        return CountIncidents(())
    rules = [findings.rule for findings in results for _ in findings.value]
    offsets = np.cumsum([0, *(len(findings.value) for findings in results)]).tolist()
    values = np.concatenate([findings.value for findings in results])
    normals = np.concatenate([findings.normal for findings in results])
    ratios = np.concatenate([_compute_excess_ratios(findings) for findings in results])
    roots = _link_findings(counter, results, offsets)
    members = defaultdict(list)
    for finding in np.lexsort((-values, -ratios)).tolist():
        members[roots[finding]].append(finding)
    incident_roots = list(members)[:MAX_INCIDENTS]
    incident_of_root = np.full(len(rules), -1, np.int32)
    incident_of_root[incident_roots] = np.arange(len(incident_roots))
    flow_incident = np.full(len(counter.minute), -1, np.int16)
    for findings, offset in zip(results, offsets, strict=False):
        flow_incident[findings.flow_indices] = incident_of_root[roots][offset:][findings.flow_finding]
    flow_indices = np.flatnonzero(flow_incident >= 0).astype(np.int32)
    flow_incident = flow_incident[flow_indices]
    flow_groups = np.split(
        flow_indices[np.argsort(flow_incident, kind="stable")], np.cumsum(np.bincount(flow_incident))[:-1]
    )
    incidents = []
    for root, indices in zip(incident_roots, flow_groups, strict=True):
        evidence: dict[CountRule, Evidence] = {}
        for finding in members[root]:
            if (rule := rules[finding]) not in evidence:
                normal = None if np.isnan(normals[finding]) else float(normals[finding])
                baseline_value, typical_value = (normal, None) if has_baseline else (None, normal)
                evidence[rule] = Evidence(rule.measure, float(values[finding]), baseline_value, typical_value)
        strongest = members[root][0]
        score = compute_score(ratios[strongest])
        incidents.append(build_incident(counter.log, rules[strongest].kind, indices, score, list(evidence.values())))
    incidents.sort(key=lambda incident: (-incident.score, incident.start, incident.sources, incident.destinations))
    return CountIncidents(tuple(incidents), len(members) - len(incidents))


def _compute_excess_ratios(findings: Findings) -> FloatArray:
    exponent = FAILURE_EXPONENT if findings.rule.kind is IncidentKind.REPEATED_FAILURES else 1
    return (findings.value / findings.limit) ** exponent


def _link_findings(counter: FlowCounter, results: list[Findings], offsets: list[int]) -> IntArray:
    """Return for each finding the index of the one that represents its incident.

    Findings are linked if they share a link key and follow each other within that key's longest pause.
    """
    parents = list(range(offsets[-1]))

    def find_root(finding: int) -> int:
        while parents[finding] != finding:
            parents[finding] = parents[parents[finding]]
            finding = parents[finding]
        return finding

    intervals = defaultdict(list)
    for findings, offset in zip(results, offsets, strict=False):
        for finding, start, end, key in _list_links(counter, findings):
            intervals[key].append((start, end, offset + finding))
    for key_intervals in intervals.values():
        previous, latest_end = 0, -1
        for start, end, finding in sorted(key_intervals):
            if start <= latest_end:
                parents[find_root(finding)] = find_root(previous)
            previous, latest_end = finding, max(latest_end, end)
    return np.array([find_root(finding) for finding in range(len(parents))])


def _list_links(counter: FlowCounter, findings: Findings) -> Iterator[tuple[int, int, int, Hashable]]:
    """Yield each finding's index, first minute, last minute including the pause, and one of its link keys."""
    rule, log, indices = findings.rule, counter.log, findings.flow_indices
    starts, ends = compute_extremes(findings.flow_finding, counter.minute[indices], len(findings.value))
    sources = _find_majority_values(findings, log.source[indices])
    destinations = _find_majority_values(findings, log.destination[indices])
    services = _find_majority_values(findings, counter.get_services(indices))
    family = "scan" if rule.is_scan else rule.kind.value
    pause = MAX_FAILURE_PAUSE_MINUTES if rule.kind is IncidentKind.REPEATED_FAILURES else MAX_PAUSE_MINUTES
    rows = zip(starts.tolist(), ends.tolist(), sources, destinations, services, strict=True)
    for finding, (start, end, source, destination, service) in enumerate(rows):
        # A flood or a failure is identified by its target, so two targets of one source are linked only if they adjoin.
        source_pause = pause if rule.is_scan or rule.kind is IncidentKind.BRUTE_FORCE else WINDOW_MINUTES
        # Two sources that each scan or guess on their own are linked only if they adjoin.
        target_pause = WINDOW_MINUTES if GroupBy.SOURCE in rule.group_by else pause
        # The source of all distributed findings is -1, which links the targets of one distributed attack.
        if source >= 0 or rule.kind is not IncidentKind.REPEATED_FAILURES:
            yield finding, start, end + source_pause, (family, "source", source)
        if rule.kind is IncidentKind.FLOOD and service >> 16 in ICMP_PROTOCOLS and source >= 0:
            yield finding, start, end, (family, "destination", source)  # The victim's replies resemble a flood.
        if destination >= 0:
            yield finding, start, end + target_pause, (family, "destination", destination)
        elif rule.quantity is Quantity.HOSTS:
            yield finding, start, end + target_pause, (family, "service", service)


def _find_majority_values(findings: Findings, values: IntArray) -> list[int]:
    """Return the value that over half of each finding's flows have, or -1."""
    pairs, counts = np.unique(pack(findings.flow_finding, values), return_counts=True)
    pairs = pairs[2 * counts > np.bincount(findings.flow_finding)[pairs >> 32]]
    majority_values = np.full(len(findings.value), -1)
    majority_values[pairs >> 32] = pairs & LOW_BITS
    return [int(value) for value in majority_values]
