"""Learn a baseline from unlabeled flows, leaving out the probable attacks among them."""

from datetime import UTC, datetime

import numpy as np

from ids_core.exceptions import InputError, Note
from ids_core.monitoring.baseline import Baseline, RulePeaks, check_duration
from ids_core.monitoring.beacons import learn_contacts
from ids_core.monitoring.count_rules import merge_findings
from ids_core.monitoring.findings import apply_rules
from ids_core.monitoring.flow_counter import FlowCounter, split_keys
from ids_core.monitoring.flow_log import FlowLog
from ids_core.monitoring.incident import Incident
from ids_core.monitoring.incident_builder import find_top_addresses
from ids_core.monitoring.rule_table import RULES, CountRule, GroupBy
from ids_core.monitoring.window_counts import encode_keys, mark_run_starts, pack, select_ranked
from ids_core.utils import BoolArray, IntArray, check_cancelled, pluralize

MAX_SERVICES = 200
"""A rule stores this many services' peaks, which is at most 6 kB."""
MAX_HOST_PEAKS = 40
"""A rule stores this many hosts' peaks, which is at most 3 kB. Further busy hosts raise the peak of their service."""
MAX_BUSY_HOSTS = 3
"""Up to three busy hosts of a service are exceptions. If there are more, being busy is normal for the service."""
MAX_HOSTS = 100
"""This many of the busiest addresses identify the network."""
MAX_LISTED_ATTACKS = 10
"""This many probable attacks get a note each, and the others are counted."""


def fit_baseline(log: FlowLog) -> Baseline:
    """Return the baseline of `log`. A burst far above both its peers and its own regular load is left out."""
    if not len(log.start):
        raise InputError("A baseline cannot be learned from a log that has no flows.")
    counter = FlowCounter(log)
    is_normal, attack_notes = _find_normal_flows(counter)
    if not is_normal.any():
        raise InputError("A baseline cannot be learned from these logs, because all of their flows look like attacks.")
    known_contacts, beacon_notes = learn_contacts(log, is_normal)
    return Baseline(
        flow_count=int(is_normal.sum()),
        start=float(log.start[0]),
        end=float(log.start[-1]),
        observed_minutes=counter.observed_minutes,
        peaks={rule.key: _learn_peaks(counter, rule, is_normal) for rule in RULES},
        hosts=find_top_addresses(log, np.append(log.source[is_normal], log.destination[is_normal]), MAX_HOSTS)[0],
        exporters=tuple(log.exporters),
        notes=(*check_duration(counter.observed_minutes), *attack_notes, *beacon_notes),
        is_simulated=log.is_simulated,
        known_contacts=known_contacts,
    )


def _find_normal_flows(counter: FlowCounter) -> tuple[BoolArray, list[Note]]:
    """Return the mask of the flows that belong to no probable attack, and notes on the attacks."""
    results = apply_rules(counter, None, is_learning=True)
    is_normal = np.ones(len(counter.minute), bool)
    for findings in results:
        is_normal[findings.flow_indices] = False
    attacks = merge_findings(counter, results)
    notes = [_describe_attack(incident) for incident in attacks.incidents[:MAX_LISTED_ATTACKS]]
    if unlisted_count := len(attacks.incidents) + attacks.omitted_count - len(notes):
        text = f"The baseline also leaves out {pluralize(unlisted_count, 'weaker incident')}."
        notes.append(Note("baseline_more_left_out", text))
    return is_normal, notes


def _describe_attack(incident: Incident) -> Note:
    source = incident.sources[0] if incident.source_count == 1 else pluralize(incident.source_count, "host")
    target = incident.destinations[0] if incident.destination_count == 1 else f"{incident.destination_count:,} hosts"
    port = "" if incident.port is None else f" on port {incident.port}"
    text = (
        f"The baseline leaves out {pluralize(incident.flow_count, 'flow')} as a probable attack: "
        f"{incident.kind.replace('_', ' ')} from {source} to {target}{port}, "
        f"starting at {datetime.fromtimestamp(incident.start, UTC):%Y-%m-%d %H:%M}."
    )
    return Note("baseline_left_out", text)


def _learn_peaks(counter: FlowCounter, rule: CountRule, is_normal: BoolArray) -> RulePeaks:
    """Return the peak of each service, and separately those of its few busy hosts, so that they raise no other's."""
    check_cancelled()
    flows = counter.group_flows(rule, is_normal & counter.get_mask(rule.flow_filter))
    if not len(flows.indices):
        return RulePeaks()
    peaks = counter.count(rule, flows.indices, flows.group).compute_peaks()
    host, service = split_keys(rule, flows.keys)
    del flows
    first_groups = np.flatnonzero(mark_run_starts(pack(host, service)))
    host, peaks = host[first_groups], np.maximum.reduceat(peaks, first_groups)
    services, service_index = encode_keys(service[first_groups])
    is_busy = peaks > rule.min_threshold / 2
    is_busy &= peaks > select_ranked(service_index, peaks, MAX_BUSY_HOSTS + 1, len(services))[service_index]
    is_busy &= bool(rule.group_by & (GroupBy.SOURCE | GroupBy.DESTINATION))
    is_busy &= peaks > _find_cutoff(peaks[is_busy], MAX_HOST_PEAKS)
    service_peaks = np.zeros(len(services), np.int64)
    np.maximum.at(service_peaks, service_index[~is_busy], peaks[~is_busy])
    default = _find_cutoff(service_peaks, MAX_SERVICES)
    is_listed = service_peaks > default
    addresses = counter.log.addresses.take(host[is_busy]).to_pylist()
    busy_hosts = zip(addresses, services[service_index[is_busy]].tolist(), peaks[is_busy].tolist(), strict=True)
    listed_services = zip(services[is_listed].tolist(), service_peaks[is_listed].tolist(), strict=True)
    return RulePeaks(
        services={divmod(key, 2**16): peak for key, peak in listed_services},
        hosts={(address, divmod(key, 2**16)): peak for address, key, peak in busy_hosts},
        default=default,
    )


def _find_cutoff(values: IntArray, max_count: int) -> int:
    """Return the lowest non-negative number that at most `max_count` of `values` exceed."""
    return int(np.sort(values)[-max_count - 1]) if len(values) > max_count else 0
