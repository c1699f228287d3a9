"""Compute the normal count and the threshold of each group, from a baseline or from the log itself."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.monitoring.baseline import Baseline, RulePeaks
from ids_core.monitoring.flow_counter import FlowCounter, GroupedFlows, split_keys
from ids_core.monitoring.rule_table import WINDOW_MINUTES, CountRule, GroupBy
from ids_core.monitoring.window_counts import (
    WindowCounts,
    encode_keys,
    mark_run_starts,
    pack,
    select_ranked,
)
from ids_core.utils import FloatArray, IntArray

PEAK_MARGIN = 2
"""A threshold is twice the baseline's peak, because the next period exceeds the last one's peak half of the time."""
TYPICAL_MARGIN = 4
"""A typical count is lower than a peak, so its margin is twice as wide."""
NO_BASELINE_FACTOR = 2
"""Without a baseline nothing is known to be normal, so the lowest thresholds are doubled."""
PEER_QUANTILE = 0.9
"""The typical count of a service's hosts is this quantile of their peaks, which a tenth of attackers cannot raise."""
MIN_PEER_COUNT = 10
"""The quantile needs ten hosts in order to lie below the highest peak."""
MAX_PEER_FACTOR = 10
"""Peers raise a threshold at most tenfold, so that many attackers cannot hide each other."""
LONG_LOG_MINUTES = 60
"""A log of under an hour may consist of one attack, so a count that lasts throughout it is not thereby normal."""
SUSTAINED_MINUTES = 240
"""A count that lasts for half of a working day, or for half of the log, is the group's regular load."""
RECURRING_DAYS = 3
"""A count that recurs on three days, or on two in a log of under four days, is a scheduled job."""
_DAY_MINUTES = 1440


@dataclass(frozen=True)
class Thresholds:
    """Each group has a `normal` count, which is NaN if it is unknown, and the `limit` above which it is reported."""

    normal: FloatArray
    limit: FloatArray


def compute_baseline_thresholds(
    counter: FlowCounter, rule: CountRule, keys: IntArray, baseline: Baseline
) -> Thresholds:
    """Return the thresholds of the groups `keys` from the baseline's peaks."""
    peaks = baseline.peaks.get(rule.key, RulePeaks())
    host, service = split_keys(rule, keys)
    service_peaks = {protocol << 16 | port: peak for (protocol, port), peak in peaks.services.items()}
    normal = _look_up(service, service_peaks, peaks.default)
    if peaks.hosts:
        addresses = counter.log.addresses.take(host)
        names = sorted({address for address, _ in peaks.hosts})
        name_index = np.asarray(pc.index_in(addresses, pa.array(names, addresses.type)).fill_null(len(names)))
        host_peaks = {
            names.index(address) << 32 | protocol << 16 | port: peak
            for (address, (protocol, port)), peak in peaks.hosts.items()
        }
        normal = np.maximum(normal, _look_up(pack(name_index, service), host_peaks, 0))
    # A baseline that is shorter than the window has seen only a part of a window's count.
    extrapolation = max(1, min(rule.window, counter.observed_minutes) / baseline.observed_minutes)
    return Thresholds(normal, np.maximum(rule.min_threshold, PEAK_MARGIN * extrapolation * normal))


def _look_up(keys: IntArray, values: dict[int, int], default: int) -> FloatArray:
    known_keys, known_values = np.array([*sorted(values.items()), (2**62, default)]).T
    index = np.searchsorted(known_keys, keys)
    return np.where(known_keys[index] == keys, known_values[index], default).astype(float)


def compute_peer_thresholds(
    counter: FlowCounter, rule: CountRule, flows: GroupedFlows, counts: WindowCounts, is_learning: bool
) -> Thresholds:
    """Return the thresholds of the groups of `flows` from their peers, and from their own regular load.

    Only a server's accepted connections can be a regular load, unless `is_learning`: the logs of a baseline are
    presumed to be mostly normal, so there anything that lasts or recurs is.
    """
    peaks = counts.compute_peaks()
    normal = _compute_peer_levels(rule, flows.keys, peaks)
    min_threshold = NO_BASELINE_FACTOR * rule.min_threshold
    limit = np.clip(TYPICAL_MARGIN * np.nan_to_num(normal), min_threshold, MAX_PEER_FACTOR * min_threshold)
    is_long = counter.observed_minutes >= LONG_LOG_MINUTES
    trusts_all_flows = is_learning and is_long
    if not (trusts_all_flows or rule.is_server_load) or not (peaks > limit).any():
        return Thresholds(normal, limit)
    is_selected = (peaks > limit)[flows.group]
    if not trusts_all_flows:
        is_selected &= counter.log.is_answered[flows.indices]
    indices, group = flows.indices[is_selected], flows.group[is_selected]
    regular = np.maximum(
        _compute_sustained_levels(counter, rule, indices, group, len(peaks)),
        _compute_recurring_levels(counter, rule, indices, group, len(peaks)),
    )
    if not (is_long or is_learning):
        regular[_find_dominated_groups(counter, indices, group, len(peaks))] = 0
    return Thresholds(np.where(regular > 0, np.fmax(normal, regular), normal), np.fmax(limit, TYPICAL_MARGIN * regular))


def _compute_peer_levels(rule: CountRule, keys: IntArray, peaks: IntArray) -> FloatArray:
    """Return for each group the typical peak of the hosts that use its service, or NaN if there are too few."""
    if not rule.group_by & (GroupBy.SOURCE | GroupBy.DESTINATION):
        return np.full(len(keys), np.nan)
    host, service = split_keys(rule, keys)
    # A source that scans many destinations has many groups, and counts as one peer.
    first_groups = np.flatnonzero(mark_run_starts(pack(host, service)))
    services, service_index = encode_keys(service)
    peer_service = service_index[first_groups]
    peer_counts = np.bincount(peer_service)
    rank = peer_counts - (PEER_QUANTILE * (peer_counts - 1)).astype(int)
    levels = select_ranked(peer_service, np.maximum.reduceat(peaks, first_groups), rank, len(services))
    return np.where(peer_counts >= MIN_PEER_COUNT, levels, np.nan)[service_index]


def _compute_sustained_levels(
    counter: FlowCounter, rule: CountRule, indices: IntArray, group: IntArray, group_count: int
) -> FloatArray:
    """Return the count per window that each group keeps up for `SUSTAINED_MINUTES` or for over half of the log."""
    minutes = counter.observed_minutes
    slot_minutes = WINDOW_MINUTES if minutes >= LONG_LOG_MINUTES else 1
    counts = counter.count(rule, indices, group, slot_minutes)
    rank = min(SUSTAINED_MINUTES, minutes // 2) // slot_minutes + 1
    return select_ranked(counts.group, counts.count, rank, group_count) * (min(rule.window, minutes) / slot_minutes)


def _compute_recurring_levels(
    counter: FlowCounter, rule: CountRule, indices: IntArray, group: IntArray, group_count: int
) -> IntArray:
    """Return the count per window that each group reaches on several days."""
    day_count = int(counter.minute[-1]) / _DAY_MINUTES
    if day_count < 0.5 or not len(indices):
        return np.zeros(group_count, int)
    counts = counter.count(rule, indices, group)
    # A group's days are centered on its peak, so that one burst cannot fall on two days.
    order = np.lexsort((-counts.count, counts.group))
    peak_entries = order[mark_run_starts(counts.group[order])]
    peak_minute = np.zeros(group_count, np.int32)
    peak_minute[counts.group[peak_entries]] = counts.minute[peak_entries]
    day = (counts.minute - peak_minute[counts.group] + _DAY_MINUTES // 2) // _DAY_MINUTES
    first_entries = np.flatnonzero(mark_run_starts(counts.group) | mark_run_starts(day))
    rank = RECURRING_DAYS if day_count >= RECURRING_DAYS + 1 else 2
    daily_peaks = np.maximum.reduceat(counts.count, first_entries)
    return select_ranked(counts.group[first_entries], daily_peaks, rank, group_count)


def _find_dominated_groups(counter: FlowCounter, indices: IntArray, group: IntArray, group_count: int) -> IntArray:
    """Return the groups in which one source has over half of the flows."""
    pairs, counts = np.unique(pack(group, counter.log.source[indices]), return_counts=True)
    pair_group = pairs >> 32
    return np.compress(2 * counts > np.bincount(group, minlength=group_count)[pair_group], pair_group)
