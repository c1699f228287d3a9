"""Turn unlabeled flow logs into a short list of incidents."""

from ids_core.monitoring.allowlist import Allowlist, AllowlistRule, rule_for_incident
from ids_core.monitoring.allowlist_file import format_rule_values, parse_allowlist, serialize_allowlist
from ids_core.monitoring.baseline import Baseline, check_baseline
from ids_core.monitoring.baseline_file import parse_baseline, serialize_baseline
from ids_core.monitoring.baseline_fit import fit_baseline
from ids_core.monitoring.count_rules import find_count_incidents
from ids_core.monitoring.file_checks import is_baseline_file, list_simulated_flags, validate_log_columns
from ids_core.monitoring.flow_log import FlowLog, FlowVerdicts
from ids_core.monitoring.incident import Evidence, Incident, IncidentKind, Measure, Severity, compute_score
from ids_core.monitoring.input_files import read_allowlist, read_baseline
from ids_core.monitoring.log_reader import read_flow_log
from ids_core.monitoring.merge import compute_incident_id
from ids_core.monitoring.messages import (
    KIND_TITLES,
    convert_to_datetime,
    format_evidence,
    format_hosts,
    format_incident,
    format_service,
)
from ids_core.monitoring.pipeline import Detection, apply_allowlist, detect_incidents, find_incidents, to_ecs_lines
from ids_core.monitoring.simulation import (
    SIMULATED_ATTACKERS,
    SIMULATED_BASELINE_LOG_NAME,
    SIMULATED_COLUMN,
    SIMULATED_LOG_NAME,
    simulate_conn_log,
)

__all__ = [
    "KIND_TITLES", "SIMULATED_ATTACKERS", "SIMULATED_BASELINE_LOG_NAME", "SIMULATED_COLUMN", "SIMULATED_LOG_NAME",
    "Allowlist", "AllowlistRule", "Baseline", "Detection", "Evidence", "FlowLog", "FlowVerdicts", "Incident",
    "IncidentKind", "Measure", "Severity", "apply_allowlist", "check_baseline", "compute_incident_id", "compute_score",
    "convert_to_datetime", "detect_incidents", "find_count_incidents", "find_incidents", "fit_baseline",
    "format_evidence", "format_hosts", "format_incident", "format_rule_values", "format_service", "is_baseline_file",
    "list_simulated_flags", "parse_allowlist", "parse_baseline", "read_allowlist", "read_baseline", "read_flow_log",
    "rule_for_incident", "serialize_allowlist", "serialize_baseline", "simulate_conn_log", "to_ecs_lines",
    "validate_log_columns",
]  # fmt: skip
