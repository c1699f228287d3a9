"""Convert an allowlist to and from its CSV file, which people edit in a text editor or a spreadsheet."""

import codecs
import csv
import io
import ipaddress
import re
from contextlib import suppress
from datetime import date
from urllib.parse import quote, unquote

from ids_core.exceptions import InputError
from ids_core.monitoring.allowlist import Allowlist, AllowlistRule, HostPattern
from ids_core.monitoring.incident import IncidentKind
from ids_core.utils import format_list

ALLOWLIST_COLUMNS = ("source", "destination", "host", "port", "kind", "expires", "reason")
_NAME_PREFIX = "name:"
_FORMULA_PATTERN = r"'*[-=+@]"
"""A spreadsheet evaluates a value that starts with one of these signs, unless an apostrophe precedes it."""


def parse_allowlist(content: bytes | str, name: str = "The allowlist") -> Allowlist:
    """Return the allowlist in `content`, or raise an `InputError` that gives `name` and the line number."""
    text = _decode_text(content) if isinstance(content, bytes) else content.removeprefix("\ufeff")
    lines = ["\n" if re.match(r'\s*"?#|sep=.\s*$', line) else line for line in io.StringIO(text, newline=None)]
    delimiter = max(",;\t", key=next((line for line in lines if line.strip()), "").count)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    rules = []
    try:
        for row in reader:
            values = [value.strip() for value in row]
            if any(values) and header:
                rules.append(_parse_rule(header, values))
            elif any(values):
                header = _parse_header(values)
    except InputError as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}") from None
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: The text is not valid CSV ({error}).") from None
    return Allowlist(tuple(rules))


def serialize_allowlist(allowlist: Allowlist) -> bytes:
    """Return the content of the allowlist's file."""
    stream = io.StringIO()
    writer = csv.DictWriter(stream, ALLOWLIST_COLUMNS, lineterminator="\n")
    writer.writeheader()
    for values in map(format_rule_values, allowlist.rules):
        reason = values["reason"]
        writer.writerow(values | {"reason": f"'{reason}" if re.match(_FORMULA_PATTERN, reason) else reason})
    return stream.getvalue().encode()


def format_rule_values(rule: AllowlistRule) -> dict[str, str]:
    """Return the text of `rule` in each of `ALLOWLIST_COLUMNS`."""
    hosts = [" ".join(map(_format_host, patterns)) for patterns in (rule.source, rule.destination, rule.host)]
    others = ["" if value is None else str(value) for value in (rule.port, rule.kind, rule.expires)]
    return dict(zip(ALLOWLIST_COLUMNS, [*hosts, *others, " ".join(rule.reason.split())], strict=True))


def _decode_text(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


def _parse_header(values: list[str]) -> list[str]:
    header = [value.lower() for value in values]
    names = list(filter(None, header))
    if unknown_names := [repr(name[:40]) for name in names if name not in ALLOWLIST_COLUMNS]:
        raise InputError(
            f"The header has unknown columns: {format_list(unknown_names, 3)}. "
            f"An allowlist is a CSV file with some of the columns {', '.join(ALLOWLIST_COLUMNS)}."
        )
    if repeated_names := [name for name in ALLOWLIST_COLUMNS if names.count(name) > 1]:
        raise InputError(f"The header has the column '{repeated_names[0]}' more than once.")
    if "reason" not in names:
        raise InputError("The header lacks the column 'reason'.")
    return header


def _parse_rule(header: list[str], values: list[str]) -> AllowlistRule:
    fields = dict.fromkeys(ALLOWLIST_COLUMNS, "")
    for index, value in enumerate(values):
        if index < len(header) and header[index]:
            fields[header[index]] = value
        elif value:
            raise InputError(f"The value {value!r} is in no column. Put quotes around a value that has a comma.")
    if any("\n" in value for column, value in fields.items() if column != "reason"):
        raise InputError("Only a reason may have a line break. Check the quotes.")
    source, destination, host = (tuple(map(_parse_host, fields[column].split())) for column in ALLOWLIST_COLUMNS[:3])
    return AllowlistRule(
        reason=" ".join(re.sub(f"^'(?={_FORMULA_PATTERN})", "", fields["reason"]).split()),
        source=source,
        destination=destination,
        host=host,
        port=_parse_port(fields["port"]) if fields["port"] else None,
        kind=_parse_kind(fields["kind"]) if fields["kind"] else None,
        expires=_parse_date(fields["expires"]) if fields["expires"] else None,
    )


def _parse_host(text: str) -> HostPattern:
    if text.startswith(_NAME_PREFIX):
        return unquote(text.removeprefix(_NAME_PREFIX))
    try:
        interface = ipaddress.ip_interface(text)
    except ValueError:
        raise InputError(
            f"{text!r} is not an IP address or a network such as 10.0.0.0/24. Separate several with spaces, or leave "
            "the value empty to match any host."
        ) from None
    network = interface.network
    if int(interface.ip) != int(network.network_address):
        raise InputError(f"{text!r} is ambiguous. Write {interface.ip} for the host, or {network} for its network.")
    if mapped_address := getattr(network.network_address, "ipv4_mapped", None):
        return ipaddress.IPv4Network((mapped_address, network.prefixlen - 96))
    return network


def _format_host(pattern: HostPattern) -> str:
    if isinstance(pattern, str):
        return _NAME_PREFIX + quote(pattern, safe=":")
    return str(pattern.network_address if pattern.num_addresses == 1 else pattern)


def _parse_port(text: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,5})(\.0)?", text)) or int(match[1]) > 65_535:  # pandas writes 443.0.
        raise InputError(f"The port {text!r} is not one number from 0 to 65535.")
    return int(match[1])


def _parse_kind(text: str) -> IncidentKind:
    with suppress(ValueError):
        return IncidentKind(re.sub("[ -]", "_", text.lower()))
    raise InputError(f"The kind {text!r} is not one of {', '.join(IncidentKind)}.")


def _parse_date(text: str) -> date:
    """Return the date in `text`. A spreadsheet's local format is accepted only if day and month cannot be confused."""
    candidates = []
    if match := re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T]00:00(?::00)?)?", text):
        candidates = [match.group(1, 2, 3)]
    elif match := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})", text):
        candidates = [match.group(4, 3, 1)] if match[2] == "." else [match.group(4, 3, 1), match.group(4, 1, 3)]
    dates = set()
    for parts in candidates:
        with suppress(ValueError):
            dates.add(date(*map(int, parts)))
    if len(dates) != 1:
        raise InputError(f"The expiry {text!r} is {'ambiguous' if dates else 'not a date'}. Write it as YYYY-MM-DD.")
    return dates.pop()
