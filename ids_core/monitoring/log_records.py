"""Sort the records of a log, drop those that two files share, and join those that make up one flow."""

import numpy as np
import pandas as pd

from ids_core.datasets import NO_CONNECTION, assemble_flows
from ids_core.monitoring.log_columns import Columns, hash_columns, iter_chunks, number_groups, select_rows
from ids_core.monitoring.tcp_flags import RESET_SIZE, flag_reset_sizes
from ids_core.utils import BoolArray, IntArray, check_cancelled

JOIN_DTYPES = {
    "connection": np.uint64, "side": np.bool_, "is_start_exact": np.bool_, "span": np.float32,
    "backward_packets": np.float32, "backward_bytes": np.float32, "is_ipv6": np.bool_,
}  # fmt: skip
"""These columns are those of `read_records`, except `is_ipv6` and `span`, the time from the start to the end."""
_CONTENT_COLUMNS = (
    "source", "destination", "source_port", "port", "protocol", "duration", "packets", "bytes", "forward_flags",
)  # fmt: skip
_PARTITION_RECORD_COUNT = 100_000
_RANK_BITS = 25


def sort_records(records: Columns) -> int:
    """Sort `records` by start and then by content, drop `table` and the repeated records, and count those."""
    ranks = number_groups(records["start"])
    keys = hash_columns(*(records[name] for name in _CONTENT_COLUMNS))
    for rows in iter_chunks(len(keys)):
        keys[rows] = keys[rows] >> _RANK_BITS | ranks[rows].astype(np.uint64) << (64 - _RANK_BITS)
    del ranks
    order = np.argsort(keys).astype(np.int32)
    keys.sort()
    is_copy = np.zeros(len(keys), bool)
    is_copy[1:] = keys[1:] == keys[:-1]
    del keys
    is_repeated = _find_repeated_records(records, order, is_copy)
    del records["table"]
    select_rows(records, order[~is_repeated] if is_repeated.any() else order)
    return int(is_repeated.sum())


def _find_repeated_records(records: Columns, order: IntArray, is_copy: BoolArray) -> BoolArray:
    """Return the mask of the records in `order` that an earlier table has too. `is_copy` marks equal neighbors.

    Different flows can be equal if their times are rounded, so such records count as repeated only if their two tables
    share over half of the smaller one.
    """
    is_repeated = is_copy.copy()
    is_repeated[:-1] |= is_copy[1:]
    if not is_repeated.any() or not np.ptp(records["table"]):
        return np.zeros_like(is_copy)
    indices = order[is_repeated]
    tables, is_first = records["table"][indices], ~is_copy[is_repeated]
    first_tables = np.minimum.reduceat(tables, np.flatnonzero(is_first))[np.cumsum(is_first, dtype=np.int32) - 1]
    row_counts = np.bincount(records["table"])
    pairs = tables.astype(np.int32) * len(row_counts) + first_tables
    shared_counts = np.bincount(pairs, minlength=len(row_counts) ** 2)
    is_overlapping = 2 * shared_counts > np.minimum.outer(row_counts, row_counts).ravel()
    is_exact = (np.floor(records["start"]) != records["start"])[indices]
    is_repeated[is_repeated.copy()] = (tables != first_tables) & (is_exact | is_overlapping[pairs])
    return is_repeated


def join_records(records: Columns) -> int:
    """Replace the records of each flow by one, drop the `JOIN_DTYPES` columns, and return how many records went."""
    is_joinable = records["connection"] != NO_CONNECTION
    partition_count = 1 + int(is_joinable.sum()) // _PARTITION_RECORD_COUNT
    partitions = (records["connection"].view(np.uint16)[2::4] % partition_count).astype(np.uint8)
    is_kept = ~is_joinable
    for partition in range(partition_count):
        check_cancelled()
        is_kept[_join_partition(records, np.flatnonzero(is_joinable & (partitions == partition)))] = True
    for name in JOIN_DTYPES:
        del records[name]
    select_rows(records, is_kept)
    return int((~is_kept).sum())


def _join_partition(records: Columns, indices: IntArray) -> IntArray:
    """Write the totals of each flow among the records at `indices` to its originating record, and return those."""
    start = records["start"][indices]
    frame = pd.DataFrame(
        {name: records[name][indices] for name in ("connection", "side", "is_start_exact", "protocol")}
    )
    frame = frame.assign(start=start, end=start + records["span"][indices], destination_port=records["port"][indices])
    frame["duration_ms"] = 1000 * records["duration"][indices].astype(float)
    for noun in ("packets", "bytes"):
        total, backward = records[noun][indices], records[f"backward_{noun}"][indices]
        frame = frame.assign(
            **{f"total_{noun}": total, f"forward_{noun}": total - backward, f"backward_{noun}": backward}
        )
    flows, flow_indices = assemble_flows(frame, np.zeros(len(indices), int))
    origins: IntArray = indices[flows.index.to_numpy()]
    is_reversed = records["side"][indices] != records["side"][origins][flow_indices]
    forward, backward = records["forward_flags"][indices], records["backward_flags"][indices]
    for name, same, opposite in (("forward_flags", forward, backward), ("backward_flags", backward, forward)):
        np.bitwise_or.at(records[name], origins[flow_indices], np.where(is_reversed, opposite, same))
    records["duration"][origins] = flows["duration_ms"] / 1000
    for noun in ("packets", "bytes"):
        records[noun][origins] = flows[f"total_{noun}"]
        records[f"backward_{noun}"][origins] = flows[f"backward_{noun}"]
    reset_sizes = flag_reset_sizes(
        *(records[name][origins] for name in ("packets", "backward_packets", "backward_bytes", "is_ipv6"))
    )
    records["backward_flags"][origins] = records["backward_flags"][origins] & ~np.uint8(RESET_SIZE) | reset_sizes
    return origins
