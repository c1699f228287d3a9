"""Apply the count rules to a log. A finding is one group's uninterrupted excess over one rule's threshold."""

from dataclasses import dataclass, replace

import numpy as np

from ids_core.monitoring.baseline import Baseline
from ids_core.monitoring.flow_counter import BULK_BYTES, FlowCounter, GroupedFlows
from ids_core.monitoring.incident import IncidentKind
from ids_core.monitoring.rule_table import (
    MAX_PAUSE_MINUTES,
    MIN_LOGINS,
    RULES,
    CountRule,
    FlowFilter,
    GroupBy,
    Quantity,
)
from ids_core.monitoring.thresholds import Thresholds, compute_baseline_thresholds, compute_peer_thresholds
from ids_core.monitoring.window_counts import (
    LOW_BITS,
    WindowCounts,
    compute_extremes,
    encode_keys,
    find_intervals,
    pack,
    select_ranked,
)
from ids_core.utils import BoolArray, FloatArray, IntArray, check_cancelled

MIN_FAILED_FRACTION = 0.2
"""A resolver or a crawler contacts many hosts, but only a few percent fail. In a host scan at least a fifth do."""
HEAVY_TARGET_FACTOR = 10
"""A scan treats its targets alike. A target with ten times the median number of flows is under another attack."""
MINOR_SOURCE_FRACTION = 0.01
"""A source with under 1% of the top source's flows is an ordinary client, unless it exceeds the threshold itself."""
DNS_PORT = 53
LOOKUPS_PER_CONNECTION = 3
"""A client queries a name's A, AAAA and HTTPS records before it connects."""


@dataclass(frozen=True)
class Findings:
    """Each finding of `rule` has a peak `value`, the group's `normal` count and its `limit`.

    The flow at each of `flow_indices` belongs to the finding `flow_finding`.
    """

    rule: CountRule
    value: IntArray
    normal: FloatArray
    limit: FloatArray
    flow_indices: IntArray
    flow_finding: IntArray


def apply_rules(counter: FlowCounter, baseline: Baseline | None, is_learning: bool = False) -> list[Findings]:
    """Return the findings of each rule that has any. Only flood findings can share flows.

    With `is_learning`, bulk transfers and regular load are not reported, so that a baseline can learn them.
    """
    log = counter.log
    is_available = ~(log.is_answered & (log.bytes >= BULK_BYTES) & ~counter.is_icmp & is_learning)
    results = []
    is_counted, is_explained = is_available, np.zeros_like(is_available)
    for previous_rule, rule in zip((None, *RULES), RULES, strict=False):
        check_cancelled()
        # The flood rules count the same flows, so that a flood is scored by its highest measure.
        if not (previous_rule and previous_rule.kind is rule.kind is IncidentKind.FLOOD):
            is_counted = is_available & ~(is_explained & (rule.kind is IncidentKind.REPEATED_FAILURES))
        if findings := _apply_rule(counter, rule, is_counted, baseline, is_learning):
            is_available[findings.flow_indices] = False
            is_reply = _mark_replies(counter, findings)
            is_available[is_reply] = is_counted[is_reply] = False
            if rule.kind in (IncidentKind.FLOOD, IncidentKind.PORT_SCAN):
                is_explained[_find_related_failures(counter, findings, is_available)] = True
            results.append(findings if rule.is_scan else _drop_minor_sources(counter, findings))
    return results


def _apply_rule(
    counter: FlowCounter, rule: CountRule, is_available: BoolArray, baseline: Baseline | None, is_learning: bool
) -> Findings | None:
    flows = counter.group_flows(rule, is_available & counter.get_mask(rule.flow_filter))
    min_flow_count = 0 if rule.quantity is Quantity.PACKETS else rule.min_threshold
    is_large = np.bincount(flows.group, minlength=len(flows.keys)) > min_flow_count
    if not is_large.any():
        return None
    if baseline is not None and not is_large.all():  # Without a baseline, the small groups are the peers.
        flows = _select_groups(flows, is_large)
    counts = counter.count(rule, flows.indices, flows.group)
    if counts.count.max() <= rule.min_threshold:
        return None
    if baseline is None:
        thresholds = compute_peer_thresholds(counter, rule, flows, counts, is_learning)
    else:
        thresholds = compute_baseline_thresholds(counter, rule, flows.keys, baseline)
    findings = _find_excesses(counter, rule, flows, counts, thresholds)
    del flows, counts, thresholds
    if findings and rule.is_scan:
        findings = _complete_scans(counter, findings, is_available)
    elif findings and rule.flow_filter is FlowFilter.ALL:
        findings = _drop_lookup_bursts(counter, findings)
    return findings if findings and len(findings.value) else None


def _select_groups(flows: GroupedFlows, is_selected: BoolArray) -> GroupedFlows:
    is_kept = is_selected[flows.group]
    new_group = np.cumsum(is_selected, dtype=np.int32) - 1
    return GroupedFlows(flows.indices[is_kept], new_group[flows.group[is_kept]], flows.keys[is_selected])


def _find_excesses(
    counter: FlowCounter, rule: CountRule, flows: GroupedFlows, counts: WindowCounts, thresholds: Thresholds
) -> Findings | None:
    """Return one finding for each run of overlapping windows that exceed their threshold, with the flows in them."""
    is_excess = counts.count > thresholds.limit[counts.group]
    if not is_excess.any():
        return None
    window_ends = pack(counts.group[is_excess], counts.minute[is_excess])
    is_first = np.diff(window_ends, prepend=-(2**32)) > rule.window
    group = window_ends[is_first] >> 32
    is_candidate = np.isin(np.arange(len(flows.keys)), group)[flows.group]
    indices = flows.indices[is_candidate]
    finding = find_intervals(
        pack(flows.group[is_candidate], counter.minute[indices]),
        window_ends[is_first] - (rule.window - 1),
        window_ends[np.roll(is_first, -1)],
    )
    value = np.maximum.reduceat(counts.count[is_excess], np.flatnonzero(is_first))
    is_inside = finding >= 0
    normal, limit = thresholds.normal[group], thresholds.limit[group]
    return Findings(rule, value, normal, limit, indices[is_inside], finding[is_inside])


def _complete_scans(counter: FlowCounter, findings: Findings, is_available: BoolArray) -> Findings:
    """Add the answered probes to each scan, and drop the targets and the findings that are not part of a scan."""
    rule, log, finding_count = findings.rule, counter.log, len(findings.value)
    indices, finding = findings.flow_indices, findings.flow_finding
    is_scan = np.ones(finding_count, bool)
    if rule.group_by & (GroupBy.SOURCE | GroupBy.SERVICE):
        first_flow, last_flow = compute_extremes(finding, indices, finding_count)
        keys, group = encode_keys(counter.compute_keys(rule, first_flow))
        is_candidate = is_available & log.is_answered
        if GroupBy.SOURCE in rule.group_by:
            is_candidate &= counter.mark_addresses(log.source[first_flow])[log.source]
        answered = np.flatnonzero(is_candidate).astype(np.int32)
        answered_keys = counter.compute_keys(rule, answered)
        answered_group = find_intervals(answered_keys, keys, keys)
        if rule.quantity is Quantity.HOSTS:
            # A host that answers the same group at any time in the log is a server in an outage, not a scan's target.
            targets = encode_keys(pack(finding, log.destination[indices]))[0]
            servers = np.sort(pack(answered_group, log.destination[answered])[answered_group >= 0])
            is_unknown = find_intervals(pack(group[targets >> 32], targets & LOW_BITS), servers, servers) < 0
            unknown_counts = np.bincount(targets >> 32, is_unknown)
            is_scan = findings.value * unknown_counts > rule.min_threshold * np.bincount(targets >> 32)
        answered_finding = find_intervals(
            pack(answered_group, counter.minute[answered]),
            pack(group, counter.minute[first_flow]),
            pack(group, counter.minute[last_flow]),
        )
        answered, answered_finding = answered[answered_finding >= 0], answered_finding[answered_finding >= 0]
        if rule.quantity is Quantity.HOSTS:
            failed_counts = np.bincount(finding)
            # Repeated connections to one server say nothing about how many hosts answer.
            hosts = encode_keys(pack(answered_finding, log.destination[answered]))[0]
            totals = failed_counts + np.bincount(hosts >> 32, minlength=finding_count)
            is_scan &= failed_counts >= MIN_FAILED_FRACTION * totals
        else:
            # If two hosts appear to scan each other, the one with under half of the ports is only replying.
            reverse_group = find_intervals(pack(log.destination[first_flow], log.source[first_flow]), keys, keys)
            peaks = np.append(compute_extremes(group, findings.value, len(keys))[1], 0)
            is_scan = 2 * findings.value >= peaks[reverse_group]
        if GroupBy.SOURCE in rule.group_by:
            indices, finding = np.concatenate((indices, answered)), np.concatenate((finding, answered_finding))
    is_kept = ~_mark_heavy_targets(counter, rule, indices, finding, finding_count)
    return _select_findings(replace(findings, flow_indices=indices[is_kept], flow_finding=finding[is_kept]), is_scan)


def _select_findings(findings: Findings, is_selected: BoolArray) -> Findings:
    if is_selected.all():
        return findings
    is_kept = is_selected[findings.flow_finding]
    new_finding = (np.cumsum(is_selected, dtype=np.int32) - 1)[findings.flow_finding[is_kept]]
    value, normal, limit = findings.value[is_selected], findings.normal[is_selected], findings.limit[is_selected]
    return Findings(findings.rule, value, normal, limit, findings.flow_indices[is_kept], new_finding)


def _drop_lookup_bursts(counter: FlowCounter, findings: Findings) -> Findings:
    """Drop the findings that are below the lowest threshold without the DNS queries for their clients' connections."""
    log, indices, finding = counter.log, findings.flow_indices, findings.flow_finding
    is_lookup = (log.port[indices] == DNS_PORT) & log.is_answered[indices]
    if not is_lookup.any():
        return findings
    pairs, pair = encode_keys(pack(finding[is_lookup], log.source[indices[is_lookup]]))
    pair_finding, clients = pairs >> 32, pairs & LOW_BITS
    is_connection = log.is_answered & (log.port != DNS_PORT) & counter.mark_addresses(clients)[log.source]
    connections = np.sort(pack(log.source[is_connection], counter.minute[is_connection]))
    starts, ends = compute_extremes(finding, counter.minute[indices], len(findings.value))
    connection_counts = np.searchsorted(connections, pack(clients, ends[pair_finding]), "right")
    connection_counts -= np.searchsorted(connections, pack(clients, starts[pair_finding]))
    lookup_counts = np.minimum(np.bincount(pair), LOOKUPS_PER_CONNECTION * connection_counts)
    lookup_fractions = np.bincount(pair_finding, lookup_counts, len(findings.value)) / np.bincount(finding)
    return _select_findings(findings, findings.value * (1 - lookup_fractions) > findings.rule.min_threshold)


def _mark_heavy_targets(
    counter: FlowCounter, rule: CountRule, indices: IntArray, finding: IntArray, finding_count: int
) -> BoolArray:
    column = counter.log.port if rule.quantity is Quantity.PORTS else counter.log.destination
    targets, target = encode_keys(pack(finding, column[indices]))
    target_finding, flow_counts = (targets >> 32).astype(np.int32), np.bincount(target)
    del targets
    if flow_counts.max() <= MIN_LOGINS:
        return np.zeros(len(indices), bool)
    medians = select_ranked(target_finding, flow_counts, np.bincount(target_finding) // 2 + 1, finding_count)
    is_heavy: BoolArray = flow_counts > np.maximum(HEAVY_TARGET_FACTOR * medians, MIN_LOGINS)[target_finding]
    return is_heavy[target]


def _drop_minor_sources(counter: FlowCounter, findings: Findings) -> Findings:
    """Remove the victim's ordinary clients from each finding in which they are the minority of the load."""
    indices, finding, finding_count = findings.flow_indices, findings.flow_finding, len(findings.value)
    pairs, pair = encode_keys(pack(finding, counter.log.source[indices]))
    loads = np.zeros(len(pairs), np.int64)
    np.add.at(loads, pair, counter.count_packets(indices) if findings.rule.quantity is Quantity.PACKETS else 1)
    pair_finding = pairs >> 32
    is_minor = loads < MINOR_SOURCE_FRACTION * compute_extremes(pair_finding, loads, finding_count)[1][pair_finding]
    is_minor &= loads <= findings.limit[pair_finding]
    is_minor &= (2 * np.bincount(pair_finding, loads * is_minor) < np.bincount(pair_finding, loads))[pair_finding]
    is_kept = ~is_minor[pair]
    return Findings(findings.rule, findings.value, findings.normal, findings.limit, indices[is_kept], finding[is_kept])


def _find_related_failures(counter: FlowCounter, findings: Findings, is_available: BoolArray) -> IntArray:
    """Return the indices of the failures to a victim around its attack: all for a flood, the source's for a scan."""
    log, minute = counter.log, counter.minute
    first_flow, last_flow = compute_extremes(findings.flow_finding, findings.flow_indices, len(findings.value))
    victims = log.destination[first_flow]
    starts = pack(victims, minute[first_flow]) - MAX_PAUSE_MINUTES
    order = np.argsort(starts)
    ends = np.maximum.accumulate(pack(victims, minute[last_flow])[order]) + MAX_PAUSE_MINUTES
    is_related = is_available & counter.is_failure & counter.mark_addresses(victims)[log.destination]
    if findings.rule.is_scan:
        is_related &= counter.mark_addresses(log.source[findings.flow_indices])[log.source]
    indices = np.flatnonzero(is_related)
    return indices[find_intervals(pack(log.destination[indices], minute[indices]), starts[order], ends) >= 0]


def _mark_replies(counter: FlowCounter, findings: Findings) -> BoolArray:
    """Return the mask of the victims' ICMP replies, and resets to a port scan, that were logged as separate flows."""
    log, indices = counter.log, findings.flow_indices
    is_reply = counter.is_icmp | (~log.is_answered & (findings.rule.kind is IncidentKind.PORT_SCAN))
    is_from_victim = counter.mark_addresses(log.destination[indices])[log.source]
    is_to_attacker = counter.mark_addresses(log.source[indices])[log.destination]
    return is_reply & is_from_victim & is_to_attacker
