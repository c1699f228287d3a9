"""Convert a baseline to and from its JSON file, which docs/detection-method.md describes."""

import json
import re
from typing import Any

from ids_core.exceptions import InputError, Note
from ids_core.monitoring.baseline import Baseline, RulePeaks, Service
from ids_core.monitoring.beacons import KnownContacts, validate_contacts
from ids_core.monitoring.rule_table import RULES

FORMAT_NAME = "flowgain-baseline"
FORMAT_VERSION = 1
MAX_FILE_BYTES = 5_000_000
"""This is 25 times the largest baseline, so a larger file is something else and is not parsed."""
_MAX_NUMBER = 2**62
_MAX_UNIX_SECONDS = 253_402_300_799
"""This is the end of the year 9999, the last that `datetime` can format."""
_TYPE_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


class _FieldError(ValueError):
    """A field of the file is missing or invalid. The message is a clause that names it."""


def serialize_baseline(baseline: Baseline) -> bytes:
    """Return the content of the baseline's file, which is identical for equal baselines."""
    document = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "flow_count": baseline.flow_count,
        "start": baseline.start,
        "end": baseline.end,
        "observed_minutes": baseline.observed_minutes,
        "is_simulated": baseline.is_simulated,
        "exporters": baseline.exporters,
        "notes": [{"code": note.code, "text": note.text} for note in baseline.notes],
        "hosts": baseline.hosts,
        "peaks": {key: _serialize_peaks(peaks) for key, peaks in baseline.peaks.items()},
        "known_contacts": baseline.known_contacts,
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in document.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def _serialize_peaks(peaks: RulePeaks) -> dict[str, object]:
    hosts: dict[str, dict[str, int]] = {}
    for (address, (protocol, port)), peak in sorted(peaks.hosts.items()):
        hosts.setdefault(address, {})[f"{protocol}/{port}"] = peak
    services = {f"{protocol}/{port}": peak for (protocol, port), peak in sorted(peaks.services.items())}
    return {"default": peaks.default, "services": services, "hosts": hosts}


def parse_baseline(content: bytes | str, name: str = "The file") -> Baseline:
    """Return the baseline in `content`, or raise an `InputError` whose message starts with `name`."""
    try:
        document = json.loads(content) if len(content) <= MAX_FILE_BYTES else None
    except (ValueError, RecursionError) as error:
        if FORMAT_NAME in str(content[:100]):
            raise InputError(f"{name} is a damaged baseline: its JSON is incomplete or invalid.") from error
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise InputError(f"{name} is not a Flowgain baseline. Create one with 'flowgain baseline'.")
    try:
        if (version := _read_count(document, "version", minimum=1)) > FORMAT_VERSION:
            raise InputError(
                f"{name} is a baseline of format version {version}, and this Flowgain reads up to version "
                f"{FORMAT_VERSION}. Upgrade Flowgain, or learn the baseline again."
            )
        return _read_baseline(document)
    except _FieldError as error:
        raise InputError(f"{name} is a damaged baseline: {error}. Learn the baseline again.") from error


def _read_baseline(document: dict[str, Any]) -> Baseline:
    peaks = _read_field(document, "peaks", dict)
    return Baseline(
        flow_count=_read_count(document, "flow_count"),
        start=_read_time(document, "start"),
        end=_read_time(document, "end"),
        observed_minutes=_read_count(document, "observed_minutes", minimum=1),
        peaks={rule.key: _read_peaks(_read_field(peaks, rule.key, dict)) for rule in RULES},
        hosts=tuple(_read_list(document, "hosts", str)),
        is_simulated=_read_field(document, "is_simulated", bool),
        known_contacts=_read_contacts(document),
        exporters=tuple(_read_list(document, "exporters", str)),
        notes=tuple(
            Note(_read_field(note, "code", str), _read_field(note, "text", str))
            for note in _read_list(document, "notes", dict)
        ),
    )


def _read_contacts(document: dict[str, Any]) -> KnownContacts:
    try:
        return validate_contacts(document.get("known_contacts"))
    except ValueError as error:
        raise _FieldError(str(error)) from error


def _read_peaks(document: dict[str, Any]) -> RulePeaks:
    hosts = _read_field(document, "hosts", dict)
    return RulePeaks(
        services=_read_service_peaks(document, "services"),
        hosts={
            (_check_type(address, "hosts", str), service): peak
            for address in hosts
            for service, peak in _read_service_peaks(hosts, address).items()
        },
        default=_read_count(document, "default"),
    )


def _read_service_peaks(document: dict[str, Any], key: str) -> dict[Service, int]:
    entries, peaks = _read_field(document, key, dict), {}
    for text in entries:
        match = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,5})", text)
        if not match or int(match[1]) > 255 or int(match[2]) > 65535:
            raise _FieldError(f"{text[:40]!r} is not a protocol number and a port, such as '6/443'")
        peaks[int(match[1]), int(match[2])] = _read_count(entries, text)
    return peaks


def _check_type(value: object, key: str, expected_type: type) -> Any:
    # JSON can encode a lone surrogate, which is not valid Unicode.
    if not isinstance(value, expected_type) or (isinstance(value, str) and re.search("[\ud800-\udfff]", value)):
        raise _FieldError(f"{key[:40]!r} has a value that is not {_TYPE_NAMES[expected_type]}")
    return value


def _read_field(document: dict[str, Any], key: str, expected_type: type) -> Any:
    if key not in document:
        raise _FieldError(f"{key!r} is missing")
    return _check_type(document[key], key, expected_type)


def _read_list(document: dict[str, Any], key: str, item_type: type) -> list[Any]:
    return [_check_type(item, key, item_type) for item in _read_field(document, key, list)]


def _read_count(document: dict[str, Any], key: str, minimum: int = 0) -> int:
    value = document.get(key)
    if type(value) is not int or not minimum <= value <= _MAX_NUMBER:
        raise _FieldError(f"{key!r} must be a whole number of at least {minimum}")
    return value


def _read_time(document: dict[str, Any], key: str) -> float:
    value: Any = document.get(key)
    if type(value) not in (int, float) or not -_MAX_UNIX_SECONDS / 10 <= value <= _MAX_UNIX_SECONDS:
        raise _FieldError(f"{key!r} must be a time in Unix seconds")
    return float(value)
