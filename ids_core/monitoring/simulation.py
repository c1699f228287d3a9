"""Simulate the Zeek connection log of a small office. All addresses are private or reserved for documentation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ids_core.monitoring.incident import IncidentKind

SIMULATED_COLUMN = "flowgain_simulated"
"""This column marks a log as simulated. Unlike a file name, it survives renaming and conversion to another format."""
SIMULATED_LOG_NAME = "conn-simulated.log"
SIMULATED_BASELINE_LOG_NAME = "conn-quiet-day-simulated.log"
SIMULATED_ATTACKERS = {
    IncidentKind.PORT_SCAN: "203.0.113.7",
    IncidentKind.HOST_SCAN: "10.0.0.23",
    IncidentKind.BRUTE_FORCE: "203.0.113.45",
    IncidentKind.FLOOD: "203.0.113.99",
    IncidentKind.BEACON: "10.0.0.31",
}
"""This maps the kind of each simulated attack to its source address."""

_QUIET_DAY_START = 1_709_542_800
"""This is 2024-03-04 09:00 UTC. The day with attacks is the next one."""
_LOG_SECONDS = 4 * 3600
_WORKSTATIONS = tuple(f"10.0.0.{number}" for number in range(20, 32))
_RESOLVER, _FILE_SERVER, _WEB_SERVER = "10.0.0.2", "10.0.0.3", "10.0.0.4"
_FIELDS = (
    "ts:time uid:string id.orig_h:addr id.orig_p:port id.resp_h:addr id.resp_p:port proto:enum service:string "
    "duration:interval orig_bytes:count resp_bytes:count conn_state:string history:string orig_pkts:count "
    f"orig_ip_bytes:count resp_pkts:count resp_ip_bytes:count {SIMULATED_COLUMN}:bool"
)


@dataclass(frozen=True)
class _Profile:
    """A profile gives the median duration (s) and payloads of flows. `sigma` is their log-normal standard deviation."""

    port: int
    protocol: str
    service: str
    duration: float
    request_bytes: int
    response_bytes: int
    sigma: float
    state: str = "SF"


_DNS = _Profile(53, "udp", "dns", 0.02, 40, 120, 0.3)
_NTP = _Profile(123, "udp", "ntp", 0.03, 48, 48, 0)
_HTTP = _Profile(80, "tcp", "http", 0.2, 300, 900, 0.1)
_HTTPS = _Profile(443, "tcp", "ssl", 2, 1500, 20_000, 1.2)
_SMB = _Profile(445, "tcp", "smb", 10, 4000, 30_000, 1.2)
_SSH = _Profile(22, "tcp", "ssh", 120, 6000, 20_000, 1)
_PROBE = _Profile(443, "tcp", "-", 0, 0, 0, 0, "S0")


class _LogBuilder:
    """A builder collects the lines of a log that starts at `start` (Unix seconds)."""

    def __init__(self, start: int, rng: np.random.Generator) -> None:
        self.start = start
        self.rng = rng
        self._lines: list[str] = []

    def sample_times(self, count: int, start: float = 0, duration: float = _LOG_SECONDS) -> NDArray[np.float64]:
        """Return `count` uniformly distributed times, in seconds from the start of the log."""
        return self.rng.uniform(start, start + duration, count)

    def sample_periodic_times(self, period: float, jitter: float = 0.001, start: float = 0) -> NDArray[np.float64]:
        """Return times from `start` to the end of the log, whose intervals are within `jitter` of `period`."""
        intervals = period * self.rng.uniform(1 - jitter, 1 + jitter, int(2 * _LOG_SECONDS / period))
        times: NDArray[np.float64] = start + np.cumsum(intervals) - self.rng.uniform(0, intervals[0])
        return times[times < _LOG_SECONDS]

    def add_flows(
        self, profile: _Profile, times: NDArray[np.float64], sources: Any, destinations: Any, ports: Any = None
    ) -> None:
        """Add a flow at each of `times`. The endpoints are single values, or sequences as long as `times`."""
        count, is_tcp, is_open = len(times), profile.protocol == "tcp", profile.state == "SF"
        scales = self.rng.lognormal(0, profile.sigma, (3, count))
        payloads = (scales[1:] * [[profile.request_bytes], [profile.response_bytes]]).astype(int)
        packets = payloads // 1400 + (4 if is_tcp and is_open else 1)
        packets[1] *= profile.state != "S0"
        ip_bytes = payloads + packets * (52 if is_tcp else 28)
        history = {"S0": "S", "REJ": "Sr"}.get(profile.state, "ShADadFf") if is_tcp else "Dd"
        columns = (
            [f"{time:.6f}" for time in (self.start + times).tolist()],
            [f"C{number:015x}" for number in self.rng.integers(2**60, size=count).tolist()],
            sources,
            self.rng.integers(32_768, 61_000, count),
            destinations,
            profile.port if ports is None else ports,
            profile.protocol,
            profile.service,
            [f"{duration:.6f}" for duration in (profile.duration * scales[0]).tolist()],
            *payloads,
            *(profile.state, history, packets[0], ip_bytes[0], packets[1], ip_bytes[1], "T"),
        )
        rows = zip(*(np.broadcast_to(column, count).tolist() for column in columns), strict=True)
        self._lines += ["\t".join(map(str, row)) for row in rows]

    def serialize(self) -> bytes:
        """Return the log in Zeek's ASCII format, in order of time."""
        names, types = zip(*(field.split(":") for field in _FIELDS.split()), strict=True)
        header = ["#separator \\x09", "#set_separator\t,", "#empty_field\t(empty)", "#unset_field\t-", "#path\tconn"]
        header += ["\t".join(("#fields", *names)), "\t".join(("#types", *types))]
        return "\n".join([*header, *sorted(self._lines), ""]).encode()


def simulate_conn_log(with_attacks: bool = True, seed: int = 0) -> bytes:
    """Return four hours of a simulated office's `conn.log`, with one attack from each of `SIMULATED_ATTACKERS`.

    With `with_attacks=False`, the log covers the same hours of the day before, and suits a baseline.
    """
    builder = _LogBuilder(_QUIET_DAY_START + 86_400 * with_attacks, np.random.default_rng([seed, with_attacks]))
    _add_normal_traffic(builder)
    if with_attacks:
        _add_attacks(builder)
    return builder.serialize()


def _add_normal_traffic(builder: _LogBuilder) -> None:
    rng = builder.rng
    websites = [f"198.51.100.{number}" for number in range(20, 220)]
    popularity = 1 / np.arange(1, len(websites) + 1)
    for host in _WORKSTATIONS:
        visit_times = builder.sample_times(60, duration=_LOG_SECONDS - 60)
        visited_sites = rng.choice(websites, len(visit_times), p=popularity / popularity.sum())
        connection_counts = rng.integers(1, 6, len(visit_times))
        times = np.repeat(visit_times, connection_counts) + rng.uniform(0.05, 3, connection_counts.sum())
        builder.add_flows(_DNS, visit_times, host, _RESOLVER)
        builder.add_flows(_DNS, visit_times[::2] + 0.001, _RESOLVER, "192.0.2.53")
        builder.add_flows(_HTTPS, times, host, np.repeat(visited_sites, connection_counts))
        builder.add_flows(_PROBE, builder.sample_times(3), host, rng.choice(websites, 3))
        builder.add_flows(_SMB, builder.sample_times(15), host, _FILE_SERVER)
        builder.add_flows(
            _NTP, builder.sample_periodic_times(512), host, f"192.0.2.{rng.integers(120, 160)}"
        )  # A pool.
        builder.add_flows(_HTTP, builder.sample_periodic_times(900), host, "198.51.100.10")  # An update check.
    builder.add_flows(_SSH, builder.sample_times(6), _WORKSTATIONS[0], _WEB_SERVER)
    visitors = [f"192.0.2.{number}" for number in rng.integers(170, 250, 600)]
    builder.add_flows(_HTTPS, builder.sample_times(len(visitors)), visitors, _WEB_SERVER)


def _add_attacks(builder: _LogBuilder) -> None:
    sources = SIMULATED_ATTACKERS
    closed_ports = np.setdiff1d(np.arange(1, 1003), [_SSH.port, _HTTPS.port])
    times = builder.sample_times(len(closed_ports), 1900, 90)
    builder.add_flows(replace(_PROBE, state="REJ"), times, sources[IncidentKind.PORT_SCAN], _WEB_SERVER, closed_ports)

    login = replace(_SSH, duration=3, request_bytes=1200, response_bytes=1700, sigma=0.02)
    builder.add_flows(login, builder.sample_times(900, 4300, 900), sources[IncidentKind.BRUTE_FORCE], _WEB_SERVER)

    check_in = replace(_HTTPS, duration=0.3, request_bytes=520, response_bytes=310, sigma=0.03)
    times = builder.sample_periodic_times(60, jitter=0.2, start=5400)
    builder.add_flows(check_in, times, sources[IncidentKind.BEACON], "203.0.113.200")

    targets = [f"10.0.{subnet}.{number}" for subnet in (1, 2) for number in range(1, 255)]
    times = builder.sample_times(len(targets), 9100, 240)
    builder.add_flows(_PROBE, times, sources[IncidentKind.HOST_SCAN], targets, _SMB.port)

    request = replace(_HTTPS, duration=0.1, request_bytes=400, response_bytes=200, sigma=0.05)
    builder.add_flows(request, builder.sample_times(6000, 12_100, 180), sources[IncidentKind.FLOOD], _WEB_SERVER)
