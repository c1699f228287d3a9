"""The `baseline` and `detect` commands. They run every hour, so they import the training code only for `--project`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from ids_core.exceptions import InputError, MissingFeaturesError, Note
from ids_core.io import open_atomic
from ids_core.monitoring import (
    KIND_TITLES,
    Detection,
    convert_to_datetime,
    detect_incidents,
    fit_baseline,
    format_hosts,
    format_service,
    read_allowlist,
    read_baseline,
    read_flow_log,
    serialize_baseline,
    to_ecs_lines,
)
from ids_core.utils import pluralize
from ids_ui.cli.output import ProgressPrinter, print_json, print_line, print_notes, validate_output_path

if TYPE_CHECKING:
    from ids_core.detection import Detector

_MAX_PRINTED_INCIDENTS = 15
_SIMULATED_LOG_NOTE = Note("simulated", "These flows are simulated.")


def run_baseline_command(options: Namespace) -> None:
    """Learn a baseline from the input files, and write it."""
    validate_output_path(options.out, options.files)
    log = read_flow_log(options.files, options.clock, ProgressPrinter())
    baseline = fit_baseline(log)
    with open_atomic(options.out) as stream:
        stream.write(serialize_baseline(baseline))
    start, end = convert_to_datetime(baseline.start), convert_to_datetime(baseline.end)
    notes = [*log.notes, *baseline.notes]
    if options.json:
        payload = {"out": options.out, "flows": baseline.flow_count, "start": start.isoformat(), "end": end.isoformat()}
        print_json(payload, notes, log.is_simulated, _SIMULATED_LOG_NOTE)
        return
    print_notes(notes, log.is_simulated, simulated_note=_SIMULATED_LOG_NOTE)
    flows, period = pluralize(baseline.flow_count, "flow"), f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"
    print_line(f"Wrote the baseline of {flows}, from {period}, to {options.out}.")


def run_detect_command(options: Namespace) -> None:
    """Find the incidents in the input files, and write them as alerts."""
    other_inputs = [path for path in (options.baseline, options.allowlist, options.project) if path is not None]
    validate_output_path(options.out, [*options.files, *other_inputs])
    baseline = None if options.baseline is None else read_baseline(options.baseline)
    allowlist = None if options.allowlist is None else read_allowlist(options.allowlist)
    detector, is_detector_simulated, project_notes = _load_project(options.project)
    try:
        log = read_flow_log(options.files, options.clock, ProgressPrinter(), detector)
    except MissingFeaturesError as error:
        cure = "Leave out --project, or save a project from an exporter's labelled flows with --set feature_set=common."
        raise InputError(f"{error} {cure}") from None
    detection = detect_incidents(log, baseline, allowlist)
    if is_detector_simulated:
        detection = detection.with_simulated_detector()
    with open_atomic(options.out) as stream:
        stream.write(to_ecs_lines(detection))
    notes = [*detection.notes, *project_notes]
    if options.json:
        payload = {
            "out": options.out,
            "flows": detection.flow_count,
            "incidents": detection.to_alerts(),
            "suppressed": detection.count_suppressed(),
            "unfamiliar": detection.unfamiliar_count,
            "unlisted_alerts": detection.unlisted_alert_count,
        }
        print_json(payload, notes, log.is_simulated, _SIMULATED_LOG_NOTE)
        return
    print_notes(notes, log.is_simulated, simulated_note=_SIMULATED_LOG_NOTE)
    _print_detection(detection, options.out)


def _load_project(path: str | None) -> tuple["Detector | None", bool, list[Note]]:
    """Return the detector of the project at `path`, whether it was trained on simulated flows, and its notes."""
    if path is None:
        return None, False, []
    from ids_ui.cli.commands import _load_detector

    return _load_detector(path)


def _print_detection(detection: Detection, output_path: str) -> None:
    incidents = detection.incidents
    rows = [
        [
            incident.severity.value,
            KIND_TITLES[incident.kind] + (f" ({incident.attack_name})" if incident.attack_name else ""),
            format_hosts(incident.sources, incident.source_count),
            format_hosts(incident.destinations, incident.destination_count),
            format_service(incident),
            f"{convert_to_datetime(incident.start):%Y-%m-%d %H:%M}",
            f"{incident.flow_count:,}",
        ]
        for incident in incidents[:_MAX_PRINTED_INCIDENTS]
    ]
    if rows:
        rows.insert(0, ["severity", "incident", "source", "destination", "service", "start (UTC)", "flows"])
        *widths, count_width = (max(map(len, column)) for column in zip(*rows, strict=True))
        for *texts, count in rows:
            print_line("  ".join([*map(str.ljust, texts, widths), count.rjust(count_width)]))
        omitted_count = len(incidents) - _MAX_PRINTED_INCIDENTS
        print_line(f"and {omitted_count:,} more\n" if omitted_count > 0 else "")
    for rule in detection.count_suppressed().itertuples():
        print_line(f'The allowlist rule "{rule.reason}" suppressed {pluralize(rule.incidents, "incident")}.')
    if detection.unfamiliar_count:
        print_line(
            f"The detector found {pluralize(detection.unfamiliar_count, 'flow')} unfamiliar. They are not listed."
        )
    flows = pluralize(detection.flow_count, "flow")
    if incidents:
        print_line(f"Wrote {pluralize(len(incidents), 'incident')} among {flows} to {output_path}.")
    else:
        print_line(f"There is no incident to report among {flows}, so {output_path} is empty.")
