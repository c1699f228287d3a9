"""Reject text that is no table but would parse as one, with a message that names its format."""

import re

from ids_core.exceptions import EmptyTableError, NotATableError
from ids_core.io.sources import MAX_LINE_BYTES

_SAMPLE_LINE_COUNT = 30
_MAX_SAMPLE_LINE_LENGTH = 1000
_CONVERSION_ADVICE = "Convert it to CSV with a header, or to JSON lines."
_NFDUMP_CAUSE = "is nfdump's aligned text, which rounds counts and has no delimiter. Export it with nfdump -o csv."
_ARGUS_CAUSE = "is Argus's aligned text, which has no delimiter between its fields. Export it with ra -c , instead."
_CAUSES_BY_LINE_PATTERN = {
    r"\b(CEF|LEEF):[\d.]+\|": f"is a CEF or LEEF log of key=value pairs, not a table. {_CONVERSION_ADVICE}",
    r"(?:(?<![^\s,;|>])[A-Za-z_][\w.-]*+=(?>.*?[\s,;|](?=[A-Za-z_][\w.-]*+=))){2}": (
        f"is a log of key=value pairs, not a table. {_CONVERSION_ADVICE}"
    ),
    r'^[^{"\t,]+: ?\{ ?"[^"]+" ?:': "has a prefix, such as syslog's, before the JSON on each line. Remove it.",
    r"^(<\d+>|[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d \S+ \S+: )[^,\t]*(,[^,\t]*){0,4}$": (
        f"is a log of syslog messages, not a table. {_CONVERSION_ADVICE}"
    ),
    r"^\d{4}-[^,;|\t]+[:.][\d.]++ +<?-> +\S+[:.][\d.]+ [^,;|\t]+$": _NFDUMP_CAUSE,
    r"^ *[\d/.:-]++ [^,;|\t]+ (<?[-?]>|<[-?]|who) [^,;|\t]+$": _ARGUS_CAUSE,
}
"""A pattern applies if it matches most lines, and no header of a delimited table precedes them."""


def check_text_format(file_name: str, head: str) -> None:
    """Raise `NotATableError` if the text `head` is empty or binary, or starts a known format that is not a table."""
    if re.match(r"(.*\n)?No matching flows", head):  # nfdump writes this in place of the rows.
        raise EmptyTableError(f"{file_name} contains no flows: nfdump found none.")
    if cause := _find_cause(head):
        raise (NotATableError if head.strip() else EmptyTableError)(f"{file_name} {cause}")


def _find_cause(head: str) -> str | None:
    lines = [line[:_MAX_SAMPLE_LINE_LENGTH] for line in head.split("\n", _SAMPLE_LINE_COUNT)[:-1] if line.strip()]
    if not head.strip():
        return "is empty."
    if re.match(r"\W{0,4}(?:[\t\n -~]\x00{1,3}){16}", head):
        return "is text in UTF-32, or in UTF-16 without a byte-order mark. Save it as UTF-8."
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", head[:4096])) > len(head[:4096]) / 50:
        return "is not a table in a supported format: CSV, JSON lines, Parquet, ARFF or xlsx."
    if re.match(r'\s*(\[\s*)?\{\s*"', head):
        return "is a JSON document, not JSON lines. Write one object on each line, as jq -c '.[]' does for an array."
    if max(map(len, head.split("\n"))) >= MAX_LINE_BYTES:
        return f"has a line longer than the limit of {MAX_LINE_BYTES:,} bytes."
    if not lines:
        return None
    if re.match(r"Date (first seen|flow start)  +\w", lines[0]):
        return _NFDUMP_CAUSE
    if re.search(r"\bSrcAddr +Sport\b", lines[0]) and _has_unsplittable_rows(head):
        return _ARGUS_CAUSE
    has_header = re.search(r"[,;|\t]", lines[0]) and "=" not in lines[0] and not re.search(r"\d:\d", lines[0])
    for pattern, cause in {} if has_header else _CAUSES_BY_LINE_PATTERN.items():
        if sum(bool(re.search(pattern, line)) for line in lines) > len(lines) / 2:
            return cause
    return None


def _has_unsplittable_rows(head: str) -> bool:
    """Return whether Argus left fields blank or joined them, so that spaces do not separate the header's fields."""
    return " Flgs " in head or len({len(line.split()) for line in head.split("\n")} - {0}) > 1
