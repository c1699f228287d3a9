"""Declare the count rules: which flows each one counts, how it groups them, and its lowest threshold."""

from dataclasses import dataclass, replace
from enum import Enum, Flag, auto

from ids_core.monitoring.incident import IncidentKind, Measure

WINDOW_MINUTES = 10
"""The window spans several of an exporter's timeouts, and ten ticks of a clock that has only whole minutes."""
SLOW_WINDOW_MINUTES = 360
"""The second window finds one probe every few minutes, as in nmap's slowest timing, within a working day."""
SLOW_THRESHOLD_FACTOR = 2
"""Ordinary failures repeat the same few targets, so a window 36 times as long needs only twice the lowest threshold."""
MAX_PAUSE_MINUTES = 60
"""An attack that resumes within an hour is the same attack."""
MIN_TARGETS = 25
"""A client that falls back through alternatives tries about ten ports or hosts, and a fast scan tries 100 or more."""
MIN_LOGINS = 20
"""A person logs in a few times in a window. A password guesser reconnects after every three to six attempts."""
MIN_CONNECTIONS = 500
"""A browser opens tens of connections to one server for a page. About one a second for a whole window is automated."""
MIN_PACKETS = 10_000
"""A ping or a retry sends about one packet a second, which is 600 in a window. A flood is over ten times as fast."""
MIN_FAILURES = 50
"""A client that backs off, or that retries twice a minute, stays below one failure every 12 seconds."""
DISTRIBUTED_FACTOR = 10
"""A rule that adds up all sources also adds up their ordinary failures, so its lowest threshold is ten times higher."""


class FlowFilter(Enum):
    """A filter selects the flows that a rule counts. `FlowCounter.get_mask` defines each."""

    ALL = auto()
    PROBES = auto()
    LOGINS = auto()
    ONE_WAY = auto()
    FAILURES = auto()


class GroupBy(Flag):
    """These are the columns that the flows of one group share. A service is a protocol and a port."""

    NOTHING = 0
    SOURCE = auto()
    DESTINATION = auto()
    SERVICE = auto()
    PROTOCOL = auto()


class Quantity(Enum):
    """A quantity is what a rule counts. A target is a destination and a port."""

    FLOWS = auto()
    PACKETS = auto()
    PORTS = auto()
    HOSTS = auto()
    TARGETS = auto()


@dataclass(frozen=True)
class CountRule:
    """A rule reports a group whose `quantity` in `window` minutes exceeds a threshold of at least `min_threshold`."""

    key: str
    title: str
    kind: IncidentKind
    flow_filter: FlowFilter
    group_by: GroupBy
    quantity: Quantity
    min_threshold: float
    window: int = WINDOW_MINUTES

    @property
    def measure(self) -> Measure:
        """Return the measure of the rule's evidence."""
        noun = "connections" if self.quantity is Quantity.FLOWS else self.quantity.name.lower()
        period = f"{self.window // 60} hours" if self.window >= 120 else f"{self.window} minutes"
        return Measure(self.key, self.title, f"{noun} in {period}")

    @property
    def is_scan(self) -> bool:
        """Return whether the rule finds a port scan or a host scan."""
        return self.flow_filter is FlowFilter.PROBES

    @property
    def is_server_load(self) -> bool:
        """Return whether the rule counts the accepted connections to a server, of which a busy one has many."""
        return self.flow_filter in (FlowFilter.ALL, FlowFilter.LOGINS) and GroupBy.DESTINATION in self.group_by


def _make_slow_rule(rule: CountRule) -> CountRule:
    # Unlike distinct targets, logins accumulate, so their threshold grows with the square root of the window.
    factor = SLOW_THRESHOLD_FACTOR if rule.is_scan else (SLOW_WINDOW_MINUTES / rule.window) ** 0.5
    return replace(rule, key=f"slow_{rule.key}", min_threshold=factor * rule.min_threshold, window=SLOW_WINDOW_MINUTES)


_PORTS = CountRule(
    "unanswered_ports", "Unanswered ports on one host", IncidentKind.PORT_SCAN,
    FlowFilter.PROBES, GroupBy.SOURCE | GroupBy.DESTINATION, Quantity.PORTS, MIN_TARGETS,
)  # fmt: skip
_HOSTS = CountRule(
    "unanswered_hosts", "Unanswered hosts on one port", IncidentKind.HOST_SCAN,
    FlowFilter.PROBES, GroupBy.SOURCE | GroupBy.SERVICE, Quantity.HOSTS, MIN_TARGETS,
)  # fmt: skip
_LOGINS = CountRule(
    "logins", "Short connections to a login service", IncidentKind.BRUTE_FORCE,
    FlowFilter.LOGINS, GroupBy.SOURCE | GroupBy.SERVICE, Quantity.FLOWS, MIN_LOGINS,
)  # fmt: skip
RULES = (
    _PORTS,
    _HOSTS,
    _make_slow_rule(_PORTS),
    _make_slow_rule(_HOSTS),
    CountRule(
        "distributed_ports", "Unanswered ports on one host, from all sources", IncidentKind.PORT_SCAN,
        FlowFilter.PROBES, GroupBy.DESTINATION, Quantity.PORTS, DISTRIBUTED_FACTOR * MIN_TARGETS,
    ),
    CountRule(
        "distributed_hosts", "Unanswered hosts on one port, from all sources", IncidentKind.HOST_SCAN,
        FlowFilter.PROBES, GroupBy.SERVICE, Quantity.HOSTS, DISTRIBUTED_FACTOR * MIN_TARGETS,
    ),
    _LOGINS,
    _make_slow_rule(_LOGINS),
    CountRule(
        "distributed_logins", "Short connections to a login service, from all sources", IncidentKind.BRUTE_FORCE,
        FlowFilter.LOGINS, GroupBy.DESTINATION | GroupBy.SERVICE, Quantity.FLOWS, DISTRIBUTED_FACTOR * MIN_LOGINS,
    ),
    CountRule(
        "connections", "Connections to one service", IncidentKind.FLOOD,
        FlowFilter.ALL, GroupBy.DESTINATION | GroupBy.SERVICE, Quantity.FLOWS, MIN_CONNECTIONS,
    ),
    CountRule(
        "packets", "ICMP or unanswered packets to one host", IncidentKind.FLOOD,
        FlowFilter.ONE_WAY, GroupBy.DESTINATION | GroupBy.PROTOCOL, Quantity.PACKETS, MIN_PACKETS,
    ),
    CountRule(
        "unanswered_targets", "Unanswered pairs of host and port, from all sources", IncidentKind.HOST_SCAN,
        FlowFilter.PROBES, GroupBy.NOTHING, Quantity.TARGETS, DISTRIBUTED_FACTOR**2 * MIN_TARGETS,
    ),
    CountRule(
        "failures", "Unanswered connections to one service", IncidentKind.REPEATED_FAILURES,
        FlowFilter.FAILURES, GroupBy.DESTINATION | GroupBy.SERVICE, Quantity.FLOWS, MIN_FAILURES,
    ),
)  # fmt: skip
"""The rules run in this order, from the most specific, and a flow that one rule reports is hidden from later ones."""
