"""Find beacons: regular or cyclic contact with a server and service that the baseline lacks."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

import numpy as np

from ids_core.exceptions import Note
from ids_core.monitoring.beacon_regularity import find_run_starts
from ids_core.monitoring.beacon_series import RegularSeries, find_regular_series, get_services
from ids_core.monitoring.flow_log import FlowLog
from ids_core.monitoring.incident import Evidence, Incident, IncidentKind, Measure, compute_score
from ids_core.monitoring.incident_builder import build_incident
from ids_core.utils import BoolArray, format_count, pluralize

PERIOD = Measure("period", "Period", "seconds")
JITTER = Measure("jitter", "Jitter", "%")
CYCLE_LENGTH = Measure("cycle_length", "Intervals per cycle", "intervals")
CONTACTS = Measure("contacts", "Contacts", "connections")
CONTACT_BYTES = Measure("contact_bytes", "Median size of a connection", "bytes")

MAX_SERVER_TEXT_LENGTH = 60_000
"""The stored addresses take at most this many characters, which is enough for about 4,000 IPv4 servers."""
MAX_PATTERN_TEXT_LENGTH = 15_000
"""The stored patterns take at most this many characters, which is enough for about 1,000."""
MAX_NAMED_BEACON_COUNT = 10
"""A note names at most this many of the beacons in a baseline's own logs."""
PATTERN_TOLERANCE = 1.25
"""A series matches a pattern if its period and size are within this factor, which allows for sampling error."""
MIN_PEER_SERVER_COUNT = 5
"""Without a baseline, a peer is a client of at least this many servers. A visitor from outside uses fewer."""
MIN_PEER_COUNT = 3
"""Without a baseline, a server is common if most peers use it. A majority of fewer than 3 says little."""

_KEY_OVERHEAD = 16
"""A JSON key needs at most this many characters of punctuation and indentation."""
_SERVICE_BITS = 24
_SERVICE_MASK = (1 << _SERVICE_BITS) - 1
_MAX_SERVER_COUNT = MAX_SERVER_TEXT_LENGTH // len("1.1.1.1 ")


class KnownContacts(TypedDict):
    """Known contacts are what a baseline stores for beacons. A service is written as `protocol/port`, such as `6/443`.

    `servers` maps a service to addresses. `patterns` maps a service to the `period:bytes` of regular contact, by which
    a pool's or a CDN's next address is recognized. Both lists are separated by spaces.
    """

    servers: dict[str, str]
    patterns: dict[str, str]


def find_beacons(log: FlowLog, known_contacts: KnownContacts | None = None) -> list[Incident]:
    """Return an incident per server and service that is contacted regularly, in descending order of score.

    Without `known_contacts`, the servers that most hosts of `log` use count as known.
    """
    regular = find_regular_series(log)
    unknown = _drop_common(log, regular) if known_contacts is None else _drop_known(regular, known_contacts)
    return [_build_beacon(log, group) for group in _group_series(unknown)]


def learn_contacts(log: FlowLog, is_normal: BoolArray | None = None) -> tuple[KnownContacts, tuple[Note, ...]]:
    """Return the known contacts of `log`, which take under 80 kB as JSON, and a note that names its beacons.

    Flows outside the mask `is_normal` are not learned, and neither is a series that consists mostly of them.
    """
    is_normal = np.ones(len(log.start), bool) if is_normal is None else is_normal
    regular = [series for series in find_regular_series(log) if is_normal[series.flow_indices].mean() > 0.5]
    strongest = [series for group in _group_series(regular) for series in group]
    servers = [*((series.service, series.server) for series in strongest), *_find_used_servers(log, is_normal)]
    patterns = [(series.service, f"{series.period:.1f}:{series.flow_bytes:.0f}") for series in strongest]
    contacts = KnownContacts(
        servers=_join_by_service(servers, MAX_SERVER_TEXT_LENGTH),
        patterns=_join_by_service(patterns, MAX_PATTERN_TEXT_LENGTH),
    )
    if not (beacons := _group_series(_drop_common(log, regular))):
        return contacts, ()
    descriptions = [_describe_beacon(log, group) for group in beacons[:MAX_NAMED_BEACON_COUNT]]
    if len(beacons) > len(descriptions):
        descriptions.append(f"and {len(beacons) - len(descriptions):,} with weaker evidence")
    text = (
        f"The baseline's own logs have {pluralize(len(beacons), 'beacon')}, which it learns as normal and will not "
        f"report. Check that each is harmless: {'; '.join(descriptions)}."
    )
    return contacts, (Note("baseline_beacons", text),)


def validate_contacts(value: Any) -> KnownContacts:
    """Return the parsed JSON `value`, or raise a `ValueError` unless it has the structure of `KnownContacts`."""
    try:
        servers = {key: " ".join(text.split()) for key, text in value["servers"].items()}
        contacts = KnownContacts(servers=servers, patterns=value["patterns"])
        _parse_patterns(contacts)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError("'known_contacts' must have valid 'servers' and 'patterns'") from error
    return contacts


def _format_service(service: int) -> str:
    return f"{service >> 16}/{service & 0xFFFF}"


def _join_by_service(entries: Iterable[tuple[int, str]], max_length: int) -> dict[str, str]:
    """Join the texts of each service, for as many of the first distinct `entries` as fit in `max_length` JSON bytes."""
    texts: dict[str, list[str]] = defaultdict(list)
    for service, text in dict.fromkeys(entries):
        key = _format_service(service)
        max_length -= len(json.dumps(text)) - 1 + (0 if key in texts else len(key) + _KEY_OVERHEAD)
        if max_length < 0:
            break
        texts[key].append(text)
    return {key: " ".join(sorted(values)) for key, values in sorted(texts.items())}


def _parse_patterns(known_contacts: KnownContacts) -> dict[str, list[tuple[float, float]]]:
    """Return the pairs of period and size of each service."""
    return {
        key: [(float(period), float(size)) for period, size in (pattern.split(":") for pattern in text.split())]
        for key, text in known_contacts["patterns"].items()
    }


def _find_used_servers(log: FlowLog, is_normal: BoolArray) -> list[tuple[int, str]]:
    """Return the service and address of the servers that answered most often. A scan's silent targets are omitted."""
    keys = (log.destination.astype(np.int64) << _SERVICE_BITS | get_services(log, slice(None)))[
        is_normal & log.is_answered
    ]
    keys.sort()
    firsts = find_run_starts(keys)
    counts = np.diff(firsts, append=len(keys))
    # All servers that tie at the limit are omitted, so that the result does not depend on the order of addresses.
    is_kept = counts > (
        np.partition(counts, -_MAX_SERVER_COUNT)[-_MAX_SERVER_COUNT] if len(counts) > _MAX_SERVER_COUNT else 0
    )
    keys = keys[firsts[is_kept]]
    servers = zip((keys & _SERVICE_MASK).tolist(), log.addresses.take(keys >> _SERVICE_BITS).to_pylist(), strict=True)
    return [server for _, server in sorted(zip((-counts[is_kept]).tolist(), servers, strict=True))]


def _drop_known(regular: Sequence[RegularSeries], known_contacts: KnownContacts) -> list[RegularSeries]:
    servers = {key: set(text.split()) for key, text in known_contacts["servers"].items()}
    patterns = _parse_patterns(known_contacts)

    def is_known(series: RegularSeries) -> bool:
        key = _format_service(series.service)
        return series.server in servers.get(key, ()) or any(_matches(series, *known) for known in patterns.get(key, ()))

    return [series for series in regular if not is_known(series)]


def _drop_common(log: FlowLog, regular: Sequence[RegularSeries]) -> list[RegularSeries]:
    """Return the series whose server is not used by most peers."""
    if not regular:
        return []
    pairs = (log.source.astype(np.int64) << 32 | log.destination)[log.is_answered]
    pairs.sort()
    pairs = pairs[find_run_starts(pairs)]
    is_peer = np.bincount(pairs >> 32, minlength=len(log.addresses)) >= MIN_PEER_SERVER_COUNT
    peer_counts = np.bincount(pairs[is_peer[pairs >> 32]] & 0xFFFFFFFF, minlength=len(log.addresses))
    is_common = peer_counts >= max(MIN_PEER_COUNT, is_peer.sum() // 2 + 1)
    return [series for series in regular if not is_common[series.destination]]


def _group_series(regular: Iterable[RegularSeries]) -> list[list[RegularSeries]]:
    """Return the series of each beacon, with the strongest first at both levels.

    A beacon consists of all clients of one server and service, or of one client's pool of servers with one pattern.
    """
    by_server = defaultdict(list)
    for series in sorted(regular, key=lambda item: (-item.significance, item.server, item.service, item.client)):
        by_server[series.server, series.service].append(series)
    groups = []
    pools: dict[tuple[str, int], list[list[RegularSeries]]] = defaultdict(list)
    for group in by_server.values():
        client_pools = pools[group[0].client, group[0].service] if len(group) == 1 else []
        if pool := next(
            (pool for pool in client_pools if _matches(group[0], pool[0].period, pool[0].flow_bytes)), None
        ):
            pool += group
        else:
            client_pools.append(group)
            groups.append(group)
    return sorted(groups, key=lambda group: -_compute_beacon_score(group))


def _matches(series: RegularSeries, period: float, flow_bytes: float) -> bool:
    pairs = (series.period, period), (series.flow_bytes, flow_bytes)
    return all(max(pair) <= PATTERN_TOLERANCE * min(pair) for pair in pairs)


def _compute_beacon_score(group: Sequence[RegularSeries]) -> float:
    """Return a score that stays below a count of 10 times its threshold, since a timer is weaker evidence of harm."""
    return compute_score(1 + math.log10(math.fsum(series.significance for series in group)))


def _build_beacon(log: FlowLog, group: Sequence[RegularSeries]) -> Incident:
    strongest, flow_indices = group[0], np.sort(np.concatenate([series.flow_indices for series in group]))
    evidence = [Evidence(PERIOD, round(strongest.period, 1))]
    if strongest.cycle_length > 1:
        evidence.append(Evidence(CYCLE_LENGTH, strongest.cycle_length))
    if strongest.period >= 10 * strongest.cycle_length * log.time_resolution:  # Otherwise rounding hides the jitter.
        evidence.append(Evidence(JITTER, round(100 * strongest.jitter)))
    evidence += [Evidence(CONTACTS, len(flow_indices)), Evidence(CONTACT_BYTES, strongest.flow_bytes)]
    return build_incident(log, IncidentKind.BEACON, flow_indices, _compute_beacon_score(group), evidence)


def _describe_beacon(log: FlowLog, group: Sequence[RegularSeries]) -> str:
    incident = _build_beacon(log, group)
    clients = incident.sources[0] if incident.source_count == 1 else pluralize(incident.source_count, "host")
    port = "" if incident.port is None else f" on port {incident.port}"
    servers = group[0].server + (
        f" and {incident.destination_count - 1:,} more" if incident.destination_count > 1 else ""
    )
    return f"{clients} to {servers}{port}, every {format_count(group[0].period)} s"
