"""Aggregate flagged flows into incidents, in bounded memory."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.datasets import Endpoints
from ids_core.detection.detector import FlowPredictions
from ids_core.detection.explanation import build_deviation_table
from ids_core.detection.novelty import BenignProfile
from ids_core.exceptions import InputError
from ids_core.io import to_string_column
from ids_core.utils import BoolArray, FloatArray, IntArray, pluralize

MAX_REPORTED_INCIDENTS, MAX_RETAINED_INCIDENTS = 500, 50_000
MAX_DISTINCT_PORTS, MANY_PORTS = 20, "many"
"""Flows between two hosts on more ports than this are a scan, which is one incident with the port `MANY_PORTS`."""


@dataclass(frozen=True, eq=False)
class IncidentReport:
    """The report lists the top incidents: alerts by summed attack probability, then novel flows by count."""

    table: pd.DataFrame
    representative_flows: FloatArray
    """Each row of `table` is represented by the unscaled feature values of one flow."""
    benign_profile: BenignProfile | None
    total_count: int
    """Incidents are counted up to `MAX_RETAINED_INCIDENTS`."""
    alert_count: int
    """The first `alert_count` rows of `table` are alerts."""

    def format_incident(self, row_index: int) -> str:
        """Describe the incident at `row_index` by its flow count, verdict, hosts and port."""
        incident = self.table.iloc[row_index]
        phrases = [pluralize(incident["flows"], f"{incident['verdict']} flow")]
        if source := incident.get("source"):
            phrases.append(f"from {source}")
        if destination := incident.get("destination"):
            phrases.append(f"to {destination}")
        if port := incident.get("port"):
            phrases.append("on many ports" if port == MANY_PORTS else f"on port {port}")
        return " ".join(phrases)

    def find_deviations(self, row_index: int) -> pd.DataFrame:
        """Return the features in which the incident at `row_index` deviates most from the benign flows."""
        if not self.benign_profile:
            return pd.DataFrame()
        return build_deviation_table(self.benign_profile, self.representative_flows[row_index])


def aggregate_incidents(
    endpoints: Endpoints, x: FloatArray, predictions: FlowPredictions, is_eligible: BoolArray, file_indices: IntArray
) -> pa.Table:
    """Group the alerts and the novel flows among the eligible rows of one batch into incidents."""
    is_flagged = (predictions.is_alert | predictions.is_novel) & is_eligible
    endpoints = replace(endpoints, table=endpoints.table.take(np.flatnonzero(is_flagged)))
    seconds: FloatArray = np.full(len(endpoints.table), np.nan)
    with suppress(InputError):  # If the timestamps cannot be sorted, the rows stay in file order.
        seconds = endpoints.parse_start_times("unknown")
    timestamps = endpoints.get_start_texts()
    ports = endpoints.parse_ports("destination_port")
    flows = {
        "verdict": pa.array(predictions.verdicts[is_flagged], pa.string()),
        "source": endpoints.get_addresses("source_address"),
        "destination": endpoints.get_addresses("destination_address"),
        "port": to_string_column(pa.chunked_array([pa.array(ports, mask=~(ports > 0))])),
        "is_alert": predictions.is_alert[is_flagged],
        "flows": np.ones(len(seconds), int),
        "strength": np.where(predictions.is_alert, predictions.attack_probability, 1)[is_flagged].astype(float),
        "max_probability": predictions.attack_probability[is_flagged],
        "flow": pa.FixedSizeListArray.from_arrays(x[is_flagged].ravel(), x.shape[1]),
        "first": timestamps,
        "last": timestamps,
        "first_seconds": seconds,
        "last_seconds": seconds,
        "first_file": file_indices[is_flagged],
        "last_file": file_indices[is_flagged],
    }
    return merge_incidents([pa.table(flows)])


def merge_incidents(batches: list[pa.Table]) -> pa.Table:
    """Merge the incidents of `batches`, and return at most `MAX_RETAINED_INCIDENTS`, the highest-ranked first.

    This runs for every batch, so it avoids pandas, whose overhead per call is large and holds the GIL.
    """
    rows = pa.concat_tables(batches)
    pair_ids = _assign_group_ids(rows["source"], rows["destination"], rows["verdict"])
    rows = rows.set_column(rows.column_names.index("port"), "port", _mark_scans(rows, pair_ids))
    incident_ids = _assign_group_ids(pa.chunked_array([pair_ids]), rows["port"])
    row_counts = np.bincount(incident_ids)

    def find_extreme_rows(name: str, *, highest: bool) -> IntArray:
        """Return each incident's row with the first minimum or last maximum in column `name`, preferably not NaN."""
        values = rows[name].to_numpy()
        order = np.lexsort((np.where(np.isnan(values), -np.inf if highest else np.inf, values), incident_ids))
        return np.asarray(order[row_counts.cumsum() - (1 if highest else row_counts)])

    flow_counts, strengths = (np.bincount(incident_ids, rows[name].to_numpy()) for name in ("flows", "strength"))
    strongest_indices = find_extreme_rows("max_probability", highest=True)
    ranking = np.lexsort((-strengths, ~rows["is_alert"].to_numpy()[strongest_indices]))[:MAX_RETAINED_INCIDENTS]
    row_indices = dict.fromkeys(rows.column_names, strongest_indices)
    for end, highest in (("first", False), ("last", True)):
        row_indices[end] = row_indices[f"{end}_seconds"] = find_extreme_rows(f"{end}_seconds", highest=highest)
        row_indices[f"{end}_file"] = find_extreme_rows(f"{end}_file", highest=highest)
    columns = {name: rows[name].take(indices[ranking]) for name, indices in row_indices.items()}
    return pa.table(columns | {"flows": flow_counts[ranking], "strength": strengths[ranking]}, rows.schema)


def _assign_group_ids(*columns: pa.ChunkedArray) -> IntArray:
    """Return an ID per row for its combination of values in `columns`, counting in order of first appearance."""
    group_ids: IntArray = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = column.combine_chunks().dictionary_encode().indices.to_numpy()
        group_ids = pd.factorize(group_ids * len(codes) + codes)[0]
    return group_ids


def _mark_scans(rows: pa.Table, pair_ids: IntArray) -> pa.ChunkedArray:
    """Return the ports of `rows`, with `MANY_PORTS` for every row whose group in `pair_ids` is a scan."""
    _, first_indices = np.unique(_assign_group_ids(pa.chunked_array([pair_ids]), rows["port"]), return_index=True)
    is_scan = np.bincount(pair_ids[first_indices]) > MAX_DISTINCT_PORTS
    is_scan[pair_ids[pc.equal(rows["port"], MANY_PORTS).to_numpy()]] = True
    has_address = pc.or_(pc.not_equal(rows["source"], ""), pc.not_equal(rows["destination"], "")).to_numpy()
    return pc.if_else(is_scan[pair_ids] & has_address, MANY_PORTS, rows["port"])


def build_incident_report(
    batches: list[pa.Table], file_names: Sequence[str], profile: BenignProfile | None
) -> IncidentReport:
    """Merge the incidents of `batches` and report the highest-ranked. Entirely empty columns are dropped."""
    incidents = merge_incidents(batches)
    rows = incidents[:MAX_REPORTED_INCIDENTS].to_pandas()
    file_ranges = zip(rows["first_file"], rows["last_file"], strict=True)
    file_labels = [file_names[first] + ("" if first == last else " and others") for first, last in file_ranges]
    table = rows[["verdict", "flows", "source", "destination", "port", "first", "last"]].assign(file=file_labels)
    table = table.drop(columns=[name for name in table if len(table) and (table[name] == "").all()])
    return IncidentReport(table, np.array(rows["flow"].tolist()), profile, len(incidents), int(rows["is_alert"].sum()))
