"""Build flow logs from simulated traffic. Times are seconds after `EPOCH`."""

import numpy as np
import pandas as pd

from ids_core.monitoring import FlowLog

EPOCH = 1_700_000_400  # This is a multiple of ten minutes.
HOUR, DAY = 3600, 86_400
ATTACKER, SERVER = "203.0.113.9", "10.0.0.200"


def make_addresses(count, first_octet=100):
    return [f"{first_octet}.{index // 62_500}.{index // 250 % 250}.{index % 250 + 1}" for index in range(count)]


def make_traffic(count, start=HOUR, seconds=60, **columns):
    """Return `count` evenly spaced flows, by default unanswered ones. A column's values repeat as necessary."""
    defaults = {
        "source": ATTACKER, "destination": SERVER, "source_port": 50_000, "port": 80, "protocol": 6, "duration": 0,
        "is_answered": False, "packets": 8, "bytes": 480,
    }  # fmt: skip
    frame = pd.DataFrame({name: np.resize(values, count) for name, values in (defaults | columns).items()})
    return frame.assign(start=EPOCH + start + seconds * np.arange(count) / count)


def make_background(seconds=3 * HOUR, count=3000, first_octet=10):
    """Return the web traffic of 20 clients to 47 servers, of which one flow in 29 fails."""
    return make_traffic(
        count, 0, seconds, source=make_addresses(20, first_octet), destination=make_addresses(47, first_octet + 1),
        port=[443, 443, 80], is_answered=np.arange(29) > 0, packets=20, bytes=9000,
    )  # fmt: skip


def make_log(*frames):
    return FlowLog.from_frame(pd.concat(frames))
