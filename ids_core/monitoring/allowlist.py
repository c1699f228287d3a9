"""Match incidents against the rules of an allowlist."""

import ipaddress
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core.exceptions import InputError
from ids_core.monitoring.flow_log import FlowLog
from ids_core.monitoring.incident import MAX_LISTED_ADDRESSES, Incident, IncidentKind
from ids_core.monitoring.incident_builder import PROTOCOLS_WITH_PORTS

HostPattern = ipaddress.IPv4Network | ipaddress.IPv6Network | str
"""A pattern is a network, or the exact text of a host that a log does not identify by an IP address."""
_MIN_PREFIX_LENGTHS = {4: 16, 6: 48}
"""`rule_for_incident` names no network that is larger than one site."""
_NO_PORT = -1


@dataclass(frozen=True)
class AllowlistRule:
    """A rule matches the flows that meet all of its conditions. `host` matches the source or the destination."""

    reason: str
    source: tuple[HostPattern, ...] = ()
    destination: tuple[HostPattern, ...] = ()
    host: tuple[HostPattern, ...] = ()
    port: int | None = None
    kind: IncidentKind | None = None
    expires: date | None = None
    """This is the last day on which the rule applies."""

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise InputError("The rule has no reason. Say why this traffic is harmless.")
        has_host_condition = any(
            patterns and all(isinstance(pattern, str) or pattern.prefixlen for pattern in patterns)
            for patterns in (self.source, self.destination, self.host)
        )
        if not has_host_condition and self.port is None and self.kind is None:
            raise InputError("The rule would match every incident. Give a source, destination, host, port or kind.")

    def is_expired(self, today: date) -> bool:
        """Return whether `today` is after the rule's last day."""
        return self.expires is not None and today > self.expires

    def matches_flow(self, source: str, destination: str, port: int) -> bool:
        """Return whether a flow meets the conditions on hosts and port."""
        return (
            self.port in (None, port)
            and _matches_host(self.source, source)
            and _matches_host(self.destination, destination)
            and (_matches_host(self.host, source) or _matches_host(self.host, destination))
        )


@dataclass(frozen=True)
class Allowlist:
    """An allowlist holds rules in the order of its file."""

    rules: tuple[AllowlistRule, ...] = ()

    def with_rule(self, rule: AllowlistRule) -> "Allowlist":
        """Return an allowlist that also has `rule`."""
        return self if rule in self.rules else Allowlist((*self.rules, rule))


def find_suppressing_rule(log: FlowLog, incident: Incident, rules: Sequence[AllowlistRule]) -> AllowlistRule | None:
    """Return the rule that matches the most flows of `incident`, or None unless `rules` match every one of them."""
    rules = [rule for rule in rules if rule.kind in (None, incident.kind)]
    if not rules:
        return None
    indices = incident.flow_indices
    # A column that no rule reads is constant, so that a flood from a million sources can be one combination.
    flows = pd.DataFrame(
        {
            "source": log.source[indices] * any(rule.source or rule.host for rule in rules),
            "destination": log.destination[indices] * any(rule.destination or rule.host for rule in rules),
            "port": _get_ports(log, indices) * any(rule.port is not None for rule in rules),
        }
    )
    combinations = flows.groupby(list(flows), sort=False).size().reset_index()
    flow_counts: Counter[int] = Counter()
    for source_index, destination_index, port, flow_count in combinations.itertuples(index=False):
        flow = log.addresses[source_index].as_py(), log.addresses[destination_index].as_py(), port
        rule_index = next((index for index, rule in enumerate(rules) if rule.matches_flow(*flow)), None)
        if rule_index is None:
            return None
        flow_counts[rule_index] += flow_count
    return rules[max(sorted(flow_counts), key=flow_counts.__getitem__)] if flow_counts else None


def rule_for_incident(log: FlowLog, incident: Incident, reason: str, expires: date | None = None) -> AllowlistRule:
    """Return a narrow rule that suppresses `incident`, which was found in `log`.

    The rule has the incident's kind, its port if it has only one, and its hosts or the smallest network around them.
    """
    indices = incident.flow_indices
    source, destination = (_cover_hosts(log, side[indices]) for side in (log.source, log.destination))
    if not source and not destination:
        raise InputError("This incident has too many sources and destinations for one narrow rule.")
    ports = np.unique(_get_ports(log, indices))
    port = int(ports[0]) if len(ports) == 1 and ports[0] != _NO_PORT else None
    return AllowlistRule(" ".join(reason.split()), source, destination, (), port, incident.kind, expires)


@lru_cache(maxsize=4096)
def parse_ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return the address in `text` without its zone, or None. An IPv4-mapped address becomes an IPv4 address."""
    try:
        address = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _matches_host(patterns: Sequence[HostPattern], host: str) -> bool:
    if not patterns:
        return True
    address = parse_ip_address(host)
    if address is None:
        return host in patterns
    return any(not isinstance(pattern, str) and address in pattern for pattern in patterns)


def _get_ports(log: FlowLog, flow_indices: NDArray[np.integer[Any]]) -> NDArray[np.int32]:
    """Return the server ports. An exporter may put an ICMP type in the port column, which no rule should match."""
    protocols = log.protocol[flow_indices]
    has_port = np.isin(protocols, PROTOCOLS_WITH_PORTS)
    return np.where(has_port, log.port[flow_indices].astype(np.int32), _NO_PORT)


def _cover_hosts(log: FlowLog, address_indices: NDArray[np.int32]) -> tuple[HostPattern, ...]:
    """Return the hosts if they are few, or else the smallest network that has them all, or else nothing."""
    hosts = log.addresses.take(np.unique(address_indices))
    if len(hosts) <= MAX_LISTED_ADDRESSES:
        addresses = [(host, parse_ip_address(host)) for host in sorted(hosts.to_pylist())]
        return tuple(host if address is None else ipaddress.ip_network(address) for host, address in addresses)
    network = None
    for host in hosts:
        if (address := parse_ip_address(host.as_py())) is None:
            return ()
        network = network or ipaddress.ip_network(address)
        while address not in network:
            if network.prefixlen <= _MIN_PREFIX_LENGTHS[network.version]:
                return ()
            network = network.supernet()
    return (network,) if network else ()
