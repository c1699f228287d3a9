"""Define the compact form in which the flows of unlabeled logs are held."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ids_core.exceptions import Note
from ids_core.utils import BoolArray, FloatArray, IntArray

FLOW_DTYPES: dict[str, Any] = {
    "start": np.float64, "duration": np.float32, "source": np.int32, "destination": np.int32, "source_port": np.uint16,
    "port": np.uint16, "protocol": np.uint8, "is_answered": np.bool_, "packets": np.float32, "bytes": np.float32,
}  # fmt: skip
VERDICT_DTYPES: dict[str, Any] = {
    "class_indices": np.int16, "is_alert": np.bool_, "is_novel": np.bool_, "attack_probability": np.float32,
}  # fmt: skip
_FRAME_DEFAULTS = {
    "duration": 0, "source_port": 0, "port": 0, "protocol": 6, "is_answered": True, "packets": np.nan, "bytes": np.nan,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class FlowVerdicts:
    """A detector gave these verdicts, one for each flow of a `FlowLog`."""

    class_indices: IntArray
    """Each entry is an index into `class_names`."""
    is_alert: BoolArray
    is_novel: BoolArray
    attack_probability: FloatArray
    class_names: tuple[str, ...]
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, eq=False)
class FlowLog:
    """A log has one entry per flow in each array, sorted by `start`. The source of a flow is its client."""

    start: FloatArray
    """The times are in Unix seconds."""
    duration: FloatArray
    """The durations are in seconds, and 0 if unknown."""
    source: IntArray
    """This and `destination` are indices into `addresses`."""
    destination: IntArray
    source_port: IntArray
    port: IntArray
    """Both ports are 0 unless the protocol is TCP, UDP, SCTP or not known."""
    protocol: IntArray
    is_answered: BoolArray
    """An entry is false if the server did not accept the connection: it sent no reply, or only a reset."""
    packets: FloatArray
    """This and `bytes`, which counts IP bytes, cover both directions, and are NaN if unknown."""
    bytes: FloatArray
    addresses: pa.Array
    """The addresses are unique, in canonical notation, and sorted as text."""
    time_resolution: float = 0.001
    """The start times are rounded to this many seconds: 60, 1, or 0.001 for any finer resolution."""
    exporters: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    is_simulated: bool = False
    verdicts: FlowVerdicts | None = None

    def select(self, mask: NDArray[Any] | slice) -> Self:
        """Return the log of the flows that `mask` selects, with the same `addresses`."""
        verdicts = self.verdicts and replace(
            self.verdicts, **{name: getattr(self.verdicts, name)[mask] for name in VERDICT_DTYPES}
        )
        return replace(self, verdicts=verdicts, **{name: getattr(self, name)[mask] for name in FLOW_DTYPES})

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, **attributes: Any) -> Self:
        """Create a log from `frame`, whose columns are named like the arrays, and from the other `attributes`.

        Only `start`, `source` and `destination` are required. The last two hold addresses as text.
        """
        codes, addresses = pd.factorize(np.concatenate([frame["source"], frame["destination"]]), sort=True)
        frame = frame.assign(**{name: value for name, value in _FRAME_DEFAULTS.items() if name not in frame})
        frame = frame.assign(source=codes[: len(frame)], destination=codes[len(frame) :])
        arrays = {name: frame[name].to_numpy(dtype) for name, dtype in FLOW_DTYPES.items()}
        attributes.setdefault("time_resolution", infer_time_resolution(arrays["start"]))
        log = cls(**arrays, addresses=pa.array(addresses, pa.string()), **attributes)
        return log.select(np.argsort(log.start, kind="stable"))

    def to_frame(self) -> pd.DataFrame:
        """Return the flows as `from_frame` takes them."""
        addresses = self.addresses.to_numpy(zero_copy_only=False)
        frame = pd.DataFrame({name: getattr(self, name) for name in FLOW_DTYPES})
        return frame.assign(source=addresses[self.source], destination=addresses[self.destination])


def infer_time_resolution(start: FloatArray) -> float:
    """Return the `FlowLog.time_resolution` of the times `start`."""
    if not len(start) or (np.floor(start) != start).any():
        return 0.001
    return 1.0 if (start.astype(np.int64) % 60).any() else 60.0
