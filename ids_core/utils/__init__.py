"""Provide the array types, text formatting and concurrency helpers that every package uses."""

from ids_core.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    StrArray,
    compute_contingency_table,
    compute_digest,
    find_unique_rows,
    hash_rows,
)
from ids_core.utils.concurrency import (
    CPU_COUNT,
    ProgressCallback,
    check_cancelled,
    ignore_progress,
    limit_threads,
    map_ordered,
    reserve_memory,
    run_concurrently,
    use_monitor,
    use_thread_count,
)
from ids_core.utils.formatting import (
    capitalize_first,
    choose_decimal_places,
    format_approximate,
    format_count,
    format_list,
    format_number,
    format_percent,
    format_signed,
    get_top_level_names,
    make_unique_name,
    pluralize,
)

__all__ = [
    "CPU_COUNT", "BoolArray", "FloatArray", "IntArray", "ProgressCallback", "StrArray", "capitalize_first",
    "check_cancelled", "choose_decimal_places", "compute_contingency_table", "compute_digest", "find_unique_rows",
    "format_approximate", "format_count", "format_list", "format_number", "format_percent", "format_signed",
    "get_top_level_names", "hash_rows", "ignore_progress", "limit_threads", "make_unique_name", "map_ordered",
    "pluralize", "reserve_memory", "run_concurrently", "use_monitor", "use_thread_count",
]  # fmt: skip
