"""Read Zeek's ASCII logs, by converting blocks of them to tab-separated text with Zeek's default placeholders."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from ids_core.exceptions import EmptyTableError, InputError
from ids_core.io.column_types import TableReader
from ids_core.io.csv_layout import make_declared_layout
from ids_core.io.csv_reader import open_csv
from ids_core.io.errors import translate_io_errors
from ids_core.io.sources import FileSource
from ids_core.io.text_stream import Chunks, convert_source, decode_line, iter_line_blocks, read_head

MAX_FIELD_LIST_COUNT = 50
"""A concatenated log may have this many different `#fields` lines. The file is read once for each."""
_IDENTIFICATION_BYTES = 4096
_DEFAULT_PLACEHOLDERS = {b"unset_field": b"-", b"empty_field": b"(empty)"}
# A log that was cut short lacks its last line feed, so the next log's first line can start within a line.
_DIRECTIVE_PATTERN = re.compile(rb"#(?:(?<![^\n]#)|(?=separator ))([a-z_]*)([^\n#]*+(?:#(?!separator )[^\n#]*+)*+)\n?")
_ESCAPE_PATTERN = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|\\)")
_LEADING_QUOTE_PATTERN = re.compile(rb'"(?<![^\t\n]")[^\t\n]*')
_SPACE_RUN_PATTERN = re.compile(rb"  +")


@dataclass(frozen=True)
class _Header:
    """A header holds the directives that apply to the lines after it."""

    separator: bytes = b"\t"
    set_separator: bytes = b","
    placeholders: tuple[tuple[bytes, bytes], ...] = ()
    """Each pair is a placeholder that the log declares and Zeek's default for it."""
    path: bytes = b""
    fields: tuple[str, ...] = ()
    has_space_separators: bool = False
    """If true, runs of spaces separate fields too, as before the labels that IoT-23 appends."""


def is_zeek_log(head: str) -> bool:
    """Return whether the text `head` has Zeek's header, and has not been saved again with another delimiter."""
    separator = re.search(r"\n#separator (\S+)", "\n" + head)
    prefix = b"\n#fields" + (_unescape(separator[1].encode()) if separator else b"\t")
    return prefix in b"\n" + head.encode()


def identify_zeek_log(source: FileSource) -> Literal["conn", "other"] | None:
    """Return which log the text `source` would be in a directory of Zeek's logs, in TSV or JSON."""
    with translate_io_errors(source.name), source.open() as stream:
        head = stream.read(_IDENTIFICATION_BYTES)
    if path := re.search(rb'(?m)^#path\W(\w+)|"_path": ?"(\w+)"', head):
        return "conn" if b"conn" in path.groups() else "other"
    if b"id.orig_h" in head and re.search(rb"\b(conn_state|orig_pkts)\b", head):
        return "conn"
    # Some logs, such as conn-summary and stderr, can be recognized only by their names.
    return "other" if re.match(rb'#separator |\{ ?"ts"', head) or re.search(r"\.log(\.gz)?$", source.name) else None


def open_zeek_log(source: FileSource, skipped_inputs: list[str]) -> list[TableReader]:
    """Return a reader for each list of fields in `source`. If some are conn logs, the others are skipped."""
    paths_by_fields: dict[tuple[str, ...], bytes] = {}
    for header, _ in _iter_sections(source):
        paths_by_fields.setdefault(header.fields, header.path)
        if len(paths_by_fields) > MAX_FIELD_LIST_COUNT:
            raise InputError(f"{source.name} exceeds the limit of {MAX_FIELD_LIST_COUNT} different #fields lines.")
    if not paths_by_fields:
        raise EmptyTableError(f"{source.name} contains no flows: no line follows its header.")
    tables = []
    for fields, path in paths_by_fields.items():
        if not fields:
            skipped_inputs.append(f"{source.name} (the lines before its first header)")
        elif path not in (b"conn", b"") and b"conn" in paths_by_fields.values():
            skipped_inputs.append(f"{source.name} (its {decode_line(path)} log)")
        else:
            tsv_source = convert_source(source, partial(_iter_tsv_blocks, source, fields))
            layout = make_declared_layout(source.name, list(fields), read_head(tsv_source), "\t")
            tables.append(open_csv(tsv_source, layout))
    return [replace(table, size_bytes=source.size_bytes // len(tables)) for table in tables]


def _iter_sections(source: FileSource) -> Iterator[tuple[_Header, bytes]]:
    """Yield each run of data lines with the header that applies to it."""
    header = _Header()
    for block in iter_line_blocks(source):
        start = 0
        for match in _DIRECTIVE_PATTERN.finditer(block) if b"#" in block else ():
            if lines := block[start : match.start()].strip(b"\n"):
                yield header, lines + b"\n"
            header, start = _apply_directive(header, match[1], match[2]), match.end()
        if (lines := block[start:]) and not lines.isspace():
            yield header, lines


def _apply_directive(header: _Header, name: bytes, text: bytes) -> _Header:
    if name == b"separator":
        return _Header(separator=_unescape(text.strip()) or b"\t")
    value = text.removeprefix(header.separator)
    if name == b"fields":
        header = replace(header, has_space_separators=b"  " in value.strip())
        fields = _replace_separators(header, value).strip().split(b"\t")
        return replace(header, fields=tuple(map(decode_line, fields)))
    value = value.split(header.separator)[0]
    if name in _DEFAULT_PLACEHOLDERS and value not in (b"", _DEFAULT_PLACEHOLDERS[name]):
        return replace(header, placeholders=(*header.placeholders[-1:], (value, _DEFAULT_PLACEHOLDERS[name])))
    if name == b"set_separator" and value:
        return replace(header, set_separator=_unescape(value))
    return replace(header, path=value.strip()) if name == b"path" else header


def _iter_tsv_blocks(source: FileSource, fields: tuple[str, ...]) -> Chunks:
    return (_convert_lines(header, lines) for header, lines in _iter_sections(source) if header.fields == fields)


def _convert_lines(header: _Header, lines: bytes) -> bytes:
    lines = _replace_separators(header, lines)
    for placeholder, default in header.placeholders:
        lines = re.sub(rb"%b(?<![^\t\n]%b)(?![^\t\n])" % ((re.escape(placeholder),) * 2), default, lines)
    if header.set_separator not in (b",", b"\t"):
        lines = lines.replace(header.set_separator, b",")
    if b"\\" in lines:
        lines = _ESCAPE_PATTERN.sub(lambda match: re.sub(rb"[\t\r\n]", b" ", _unescape(match[0])), lines)
    if b'"' in lines:  # A quote has no meaning to Zeek, but at the start of a field it has to the CSV reader.
        lines = _LEADING_QUOTE_PATTERN.sub(lambda match: b'"%b"' % match[0].replace(b'"', b'""'), lines)
    return lines


def _replace_separators(header: _Header, lines: bytes) -> bytes:
    if header.separator != b"\t":
        lines = lines.replace(header.separator, b"\t")
    return _SPACE_RUN_PATTERN.sub(b"\t", lines) if header.has_space_separators else lines


def _unescape(text: bytes) -> bytes:
    return _ESCAPE_PATTERN.sub(lambda match: bytes.fromhex(match[1].decode()) if match[1] else b"\\", text)
