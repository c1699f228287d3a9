"""Read flow files into `Flows`, and write CSV and LaTeX tables."""

from ids_core.io.arrow_reader import convert_frame_to_arrow, open_arrow_table
from ids_core.io.atomic_write import OutputPath, check_writable, is_standard_output, open_atomic
from ids_core.io.checksums import FileChecksum
from ids_core.io.class_names import (
    has_class_names,
    is_attack_name,
    is_benign_name,
    is_coded_name,
    parse_class_name,
    parse_flag,
)
from ids_core.io.column_names import (
    CIC_FEATURES,
    canonicalize_column_name,
    clean_text,
    find_column,
    find_kdd_difficulty_column,
    get_column_sort_key,
    is_cicflowmeter_feature,
    is_known_feature,
    normalize_label,
    tokenize_name,
)
from ids_core.io.column_types import (
    ADDRESS_PATTERN,
    MISSING_VALUE_TOKENS,
    NUMERIC_PLACEHOLDERS,
    DecimalSeparator,
    RowBatch,
    TableReader,
    factorize_column,
    parse_number,
    parse_port_numbers,
    to_float_array,
    to_string_column,
)
from ids_core.io.connections import CONNECTION_RANK_COUNT, compute_connection_ranks, hash_endpoints, hash_texts
from ids_core.io.csv_writer import encode_csv_header, encode_csv_rows, to_csv
from ids_core.io.errors import CORRUPTION_ERRORS, raise_system_error, translate_io_errors
from ids_core.io.exporter_types import DeclaredColumn, Exporter, Meaning, Role, Unit
from ids_core.io.exporters import EXPORTERS, identify_exporter
from ids_core.io.flows import ROW_STATUSES, Flows, RowCount
from ids_core.io.formats import open_tables
from ids_core.io.label_columns import FILE_NAME_LABEL, check_class_count, has_protocol_values, resolve_label_column
from ids_core.io.label_names import (
    infer_benign_flag,
    is_category_name,
    is_definite_label_name,
    is_label_column_name,
    is_target_name,
)
from ids_core.io.latex_writer import format_latex_table
from ids_core.io.limits import MAX_SAMPLE_BYTES, check_name_lengths, get_text_limit
from ids_core.io.loader import load_flow_files, load_flow_frames, load_flow_tables
from ids_core.io.parquet_decoder import read_parquet_table
from ids_core.io.sources import (
    GIB,
    MAX_CATEGORY_COUNT,
    MAX_CLASS_COUNT,
    MAX_COLUMN_COUNT,
    PROJECT_SUFFIX,
    InputFile,
    SpoolFile,
    Upload,
    is_project_file,
    list_checksums,
    write_spool_file,
)

__all__ = [
    "ADDRESS_PATTERN", "CIC_FEATURES", "CONNECTION_RANK_COUNT", "CORRUPTION_ERRORS", "EXPORTERS", "FILE_NAME_LABEL",
    "GIB", "MAX_CATEGORY_COUNT", "MAX_CLASS_COUNT", "MAX_COLUMN_COUNT", "MAX_SAMPLE_BYTES", "MISSING_VALUE_TOKENS",
    "NUMERIC_PLACEHOLDERS", "PROJECT_SUFFIX", "ROW_STATUSES", "DecimalSeparator", "DeclaredColumn", "Exporter",
    "FileChecksum", "Flows", "InputFile", "Meaning", "OutputPath", "Role", "RowBatch", "RowCount", "SpoolFile",
    "TableReader", "Unit", "Upload", "canonicalize_column_name", "check_class_count", "check_name_lengths",
    "check_writable", "clean_text", "compute_connection_ranks", "convert_frame_to_arrow", "encode_csv_header",
    "encode_csv_rows", "factorize_column", "find_column", "find_kdd_difficulty_column", "format_latex_table",
    "get_column_sort_key", "get_text_limit", "has_class_names", "has_protocol_values", "hash_endpoints", "hash_texts",
    "identify_exporter", "infer_benign_flag", "is_attack_name", "is_benign_name", "is_category_name",
    "is_cicflowmeter_feature", "is_coded_name", "is_definite_label_name", "is_known_feature", "is_label_column_name",
    "is_project_file", "is_standard_output", "is_target_name", "list_checksums", "load_flow_files", "load_flow_frames",
    "load_flow_tables", "normalize_label", "open_arrow_table", "open_atomic", "open_tables", "parse_class_name",
    "parse_flag", "parse_number", "parse_port_numbers", "raise_system_error", "read_parquet_table",
    "resolve_label_column", "to_csv", "to_float_array", "to_string_column", "tokenize_name", "translate_io_errors",
    "write_spool_file",
]  # fmt: skip
