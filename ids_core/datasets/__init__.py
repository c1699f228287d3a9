"""Build a `Dataset` of classes and features from `Flows`, and align new flows with it."""

from ids_core.datasets.alignment import (
    COMMON_FEATURES_CAVEAT,
    Alignment,
    CommonAlignment,
    CommonFeatureOffer,
    align_columns,
    check_columns,
    find_missing_features,
    offer_common_features,
)
from ids_core.datasets.classes import (
    format_benign_question,
    infer_label_column,
    infer_row_classes,
    merge_benign_classes,
)
from ids_core.datasets.common_flows import convert_flows, find_conversion_obstacle, format_join_summary
from ids_core.datasets.common_schema import (
    COMMON_FEATURE_NAMES,
    KNOWN_EXPORTERS_TEXT,
    MIN_PACKET_BYTES,
    CommonFeature,
    assemble_flows,
    convert_to_common_schema,
    list_common_features,
    read_records,
)
from ids_core.datasets.dataset import (
    Dataset,
    build_class_table,
    build_dataset,
    build_row_notes,
    build_test_dataset,
    format_class_losses,
    rebuild_dataset,
    select_label_column,
    select_uniform_sample,
)
from ids_core.datasets.endpoints import Endpoints, find_endpoints
from ids_core.datasets.features import Feature
from ids_core.datasets.flow_join import NO_CONNECTION
from ids_core.datasets.meter_profile import FlowMeterProfile
from ids_core.datasets.name_rules import matches_name
from ids_core.datasets.ports import SCTP, TCP, UDP
from ids_core.datasets.synthetic import CICIDS2017_URL, SIMULATED_DETECTOR_NOTE, demo_flows, simulate_unlabeled_flows
from ids_core.datasets.timestamps import CLOCK_DESCRIPTIONS, parse_sortable_timestamps, unwrap_times

__all__ = [
    "CICIDS2017_URL", "CLOCK_DESCRIPTIONS", "COMMON_FEATURES_CAVEAT", "COMMON_FEATURE_NAMES", "KNOWN_EXPORTERS_TEXT",
    "MIN_PACKET_BYTES", "NO_CONNECTION", "SCTP", "SIMULATED_DETECTOR_NOTE", "TCP", "UDP", "Alignment",
    "CommonAlignment", "CommonFeature", "CommonFeatureOffer", "Dataset", "Endpoints", "Feature", "FlowMeterProfile",
    "align_columns", "assemble_flows", "build_class_table", "build_dataset", "build_row_notes", "build_test_dataset",
    "check_columns", "convert_flows", "convert_to_common_schema", "demo_flows", "find_conversion_obstacle",
    "find_endpoints", "find_missing_features", "format_benign_question", "format_class_losses", "format_join_summary",
    "infer_label_column", "infer_row_classes", "list_common_features", "matches_name", "merge_benign_classes",
    "offer_common_features", "parse_sortable_timestamps", "read_records", "rebuild_dataset", "select_label_column",
    "select_uniform_sample", "simulate_unlabeled_flows", "unwrap_times",
]  # fmt: skip
