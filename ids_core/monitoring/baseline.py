"""Define a baseline, the summary of a network's normal traffic, and check that it suits a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.exceptions import Note
from ids_core.monitoring.beacons import KnownContacts
from ids_core.monitoring.flow_log import FlowLog
from ids_core.utils import pluralize

Service = tuple[int, int]
"""A service is an IANA protocol number and a server port."""
FULL_DAY_MINUTES = 1200
"""A baseline of 20 hours has seen both the working day and the night."""
MIN_KNOWN_FLOW_FRACTION = 0.5
"""On the same network, most flows involve one of the baseline's busiest hosts, unless an attack outnumbers them."""
MIN_PRESENT_HOST_FRACTION = 0.2
"""Two networks share a few public servers. On the same network, over a fifth of the busiest hosts appear again."""


@dataclass(frozen=True)
class RulePeaks:
    """These are the highest normal counts of one rule in one window.

    `services` applies to all hosts, `hosts` has the few that are busier, and `default` bounds the unlisted services.
    """

    services: Mapping[Service, int] = field(default_factory=dict)
    hosts: Mapping[tuple[str, Service], int] = field(default_factory=dict)
    default: int = 0


@dataclass(frozen=True)
class Baseline:
    """A baseline summarizes `flow_count` flows that started between `start` and `end` (Unix seconds).

    `observed_minutes` excludes the gaps in the logs. `peaks` has an entry for each rule's key, `hosts` lists the
    busiest addresses, and `notes` say what was left out.
    """

    flow_count: int
    start: float
    end: float
    observed_minutes: int
    peaks: Mapping[str, RulePeaks]
    hosts: tuple[str, ...]
    exporters: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    is_simulated: bool = False
    known_contacts: KnownContacts = field(default_factory=lambda: KnownContacts(servers={}, patterns={}))


def check_duration(observed_minutes: int) -> tuple[Note, ...]:
    """Return a note if a baseline of `observed_minutes` is too short to know a day's traffic."""
    if observed_minutes >= FULL_DAY_MINUTES:
        return ()
    hours = round(observed_minutes / 60)
    duration = pluralize(hours, "hour") if observed_minutes >= 120 else pluralize(observed_minutes, "minute")
    text = (
        f"The baseline covers only {duration}, so normal traffic from other times of day may be reported. "
        "Learn it from at least two full days."
    )
    return (Note("baseline_short", text),)


def check_baseline(log: FlowLog, baseline: Baseline) -> tuple[Note, ...]:
    """Return notes on why `baseline` may not suit `log`: it is short, or from another network or exporter."""
    notes = list(check_duration(baseline.observed_minutes))
    is_known = np.asarray(pc.is_in(log.addresses, pa.array(baseline.hosts, log.addresses.type)), bool)
    is_present = np.zeros(len(is_known), bool)
    is_present[log.source] = is_present[log.destination] = True
    known_flow_count = np.count_nonzero(is_known[log.source] | is_known[log.destination])
    has_few_hosts = np.count_nonzero(is_known & is_present) < MIN_PRESENT_HOST_FRACTION * len(baseline.hosts)
    if baseline.is_simulated and not log.is_simulated:
        text = "The baseline was learned from simulated traffic, so it says nothing about what is normal in these logs."
        notes.append(Note("baseline_simulated", text))
    elif has_few_hosts and known_flow_count < MIN_KNOWN_FLOW_FRACTION * len(log.start):
        text = (
            "The baseline appears to be from another network: few of its busiest hosts are in these logs. "
            "Normal traffic may be reported."
        )
        notes.append(Note("baseline_other_network", text))
    if log.exporters and baseline.exporters and not set(log.exporters) & set(baseline.exporters):
        text = (
            f"The baseline was learned from {', '.join(baseline.exporters)}, and these logs are from "
            f"{', '.join(log.exporters)}. Exporters divide the same traffic into different numbers of flows."
        )
        notes.append(Note("baseline_other_exporter", text))
    return tuple(notes)
