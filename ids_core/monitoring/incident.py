"""Define an incident, its evidence, and the score scale that all kinds of incident share."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_LISTED_ADDRESSES = 5
"""An incident lists at most this many sources, and this many destinations."""


class IncidentKind(StrEnum):
    """The kind of an incident. The values appear in alerts and in allowlists."""

    PORT_SCAN = "port_scan"
    HOST_SCAN = "host_scan"
    FLOOD = "flood"
    BRUTE_FORCE = "brute_force"
    REPEATED_FAILURES = "repeated_failures"
    BEACON = "beacon"
    CLASSIFIER = "classifier"


class Severity(StrEnum):
    """A severity is a range of scores: below 40, below 60, below 80, and the rest."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


@dataclass(frozen=True)
class Measure:
    """A measure is a quantity that evidence reports. `key` is stable, and `title` and `unit` are display text."""

    key: str
    title: str
    unit: str


@dataclass(frozen=True)
class Evidence:
    """Evidence is a measured `value`, with the baseline's value or, without a baseline, the log's typical value."""

    measure: Measure
    value: float
    baseline_value: float | None = None
    typical_value: float | None = None


@dataclass(frozen=True)
class Incident:
    """An incident is one probable attack.

    `sources` and `destinations` list the addresses with the most flows. `port` and `protocol` are None if the flows
    have no dominant one. `start` and `end` are Unix seconds. `score` is on the scale of `compute_score`, the first
    entry of `evidence` is the decisive one, and `flow_indices` are ascending indices into the `FlowLog`.
    """

    kind: IncidentKind
    sources: tuple[str, ...]
    destinations: tuple[str, ...]
    source_count: int
    destination_count: int
    port: int | None
    protocol: int | None
    start: float
    end: float
    flow_count: int
    score: float
    evidence: tuple[Evidence, ...]
    attack_name: str | None = None
    flow_indices: NDArray[np.integer[Any]] = field(
        default_factory=lambda: np.empty(0, np.int32), compare=False, repr=False
    )

    @property
    def severity(self) -> Severity:
        """Return the severity whose range contains the score."""
        return list(Severity)[sum(self.score >= bound for bound in (40, 60, 80))]


def compute_score(excess_ratio: float) -> float:
    """Return the score, from 0 to 100, of a value that is `excess_ratio` times its reporting threshold.

    A value at the threshold scores 20, and each factor of 10 halves the distance to 100: 60, 80, 90 and so on.
    """
    return max(0.0, 100 - 80 * math.pow(0.5, math.log10(excess_ratio))) if excess_ratio > 0 else 0.0
