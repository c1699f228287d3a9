"""Build small flow logs and findings for the tests of merging, the classifier's incidents and the allowlist."""

import numpy as np
import pandas as pd

from ids_core.monitoring import Evidence, FlowLog, IncidentKind, Measure
from ids_core.monitoring.incident_builder import build_incident


def make_log(flows):
    """Return a log with one flow a second, from (source, destination, port) tuples."""
    frame = pd.DataFrame(flows, columns=["source", "destination", "port"])
    return FlowLog.from_frame(frame.assign(start=1.7e9 + np.arange(len(frame)), protocol=6))


def make_finding(log, flow_indices=None, kind=IncidentKind.PORT_SCAN, score=50):
    """Return a finding on the flows at `flow_indices`, by default all, whose evidence has the key of its kind."""
    indices = np.arange(len(log.start)) if flow_indices is None else np.array(flow_indices)
    return build_incident(log, kind, indices, score, [Evidence(Measure(kind.value, "Count", "flows"), len(indices))])
