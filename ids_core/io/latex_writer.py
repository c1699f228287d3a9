"""Write tables as LaTeX that needs only the booktabs package, and that fits the page of a standard class."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import pandas as pd

from ids_core.io.latex_text import escape_latex, transliterate_text

_MAX_COLUMN_WIDTH, _CAPTION_WIDTH = 20.0, 29.0  # All widths are in em.
_BOLD_WIDTH_FACTOR = 1.15
_PAGE_LINE_COUNT, _RULE_LINE_COUNT = 40, 3
_MAX_KEY_COLUMN_COUNT = 3
_MAX_CELL_LENGTH, _MAX_CAPTION_LENGTH = 150, 1000
_MAX_PENDING_FLOAT_COUNT = 10  # LaTeX stops with an error when its queue of floats is full.
_MISSING = "–"
_MINUS_SIGN = re.compile(r"(?<![^\s(\[])-(?=\.?\d|inf$)")
_NUMERIC_TEXT = re.compile(r"([-+−±<>≤≥%()\[\].,×–\d\s]|to|e|inf)*")


class _Layout(NamedTuple):
    """`page_width` is the least text width of the standard classes, in em of the font `font_size`."""

    font_size: str
    page_width: float
    max_key_width: float
    min_header_width: float
    column_gap: float


_LAYOUTS = (
    _Layout("small", 35.0, 20.0, 5.0, 1.0),
    _Layout("footnotesize", 38.8, 20.0, 0.0, 0.8),
    _Layout("footnotesize", 38.8, 11.0, 0.0, 0.8),
)
"""A table takes the first layout that needs the fewest panels."""


@dataclass(frozen=True)
class _Column:
    """A column holds the LaTeX and the line count of each cell. Index 0 is the header."""

    cells: list[str]
    line_counts: list[int]
    width: float
    alignment: str


def format_latex_table(
    frame: pd.DataFrame, *, caption: str = "", label: str = "", bold: pd.DataFrame | None = None
) -> str:
    """Return `frame`, without its index, as a booktabs table. `bold` is a mask with the shape of `frame`.

    Long text wraps. A wide table is condensed, or split into panels that repeat the columns which identify a row.
    A long table continues in further floats. Names that would look alike in print get a superscript number.
    """
    texts = [[str(name), *_format_values(values)] for name, values in frame.items()]
    is_bold = pd.DataFrame(False, frame.index, frame.columns) if bold is None else bold
    if is_bold.shape != frame.shape:
        raise ValueError(f"The shape of bold is {is_bold.shape}, but the shape of frame is {frame.shape}.")
    bold_masks = [[False, *mask.fillna(False)] for _, mask in is_bold.items()]
    suffixes = _number_lookalikes(text for column in texts for text in column)
    arrangements = ((layout, _build_panels(texts, bold_masks, suffixes, layout)) for layout in _LAYOUTS)
    layout, panels = min(arrangements, key=lambda arrangement: len(arrangement[1]))

    floats: list[list[str]] = [[]]
    caption = _shorten_text(caption, _MAX_CAPTION_LENGTH)
    # Every panel leaves room for the caption, so that all panels break after the same rows.
    max_line_count = _PAGE_LINE_COUNT - int(sum(map(_estimate_width, caption)) / _CAPTION_WIDTH)
    free_line_count = max_line_count
    for panel in panels:
        for tabular, line_count in _format_tabulars(panel, max_line_count):
            if floats[-1] and line_count > free_line_count:
                floats.append([])
                free_line_count = max_line_count
            floats[-1].append(tabular)
            free_line_count -= line_count
    return _format_floats(floats, caption, label, layout)


def _format_values(values: pd.Series) -> list[str]:
    """Return `values` as text. Floats share the fewest decimals, up to four, that show all of them exactly."""
    floats = [value for value in values if isinstance(value, float) and math.isfinite(value)]
    decimal_count = next((count for count in range(4) if all(round(value, count) == value for value in floats)), 4)

    def format_value(value: object) -> str:
        if pd.isna(value) is True:
            return _MISSING
        if isinstance(value, Real) and not isinstance(value, bool):
            is_tiny = 0 < abs(float(value)) < 10**-decimal_count
            value = (
                f"{value:,}" if isinstance(value, int) else format(value, ".1e" if is_tiny else f",.{decimal_count}f")
            )
        return _MINUS_SIGN.sub("−", str(value))

    return [format_value(value) for value in values]


def _shorten_text(text: str, max_length: int = _MAX_CELL_LENGTH) -> str:
    """Return `text` transliterated, with an ellipsis in place of its middle if it exceeds `max_length`."""
    text = transliterate_text(text)
    return text if len(text) <= max_length else f"{text[: max_length * 2 // 3]}…{text[-max_length // 3 :]}"


def _number_lookalikes(texts: Iterable[str]) -> dict[str, str]:
    """Return a superscript for each of the different `texts` that would be typeset alike."""
    groups = defaultdict(list)
    for text in sorted(set(texts)):
        groups[escape_latex(_shorten_text(text))].append(text)
    return {
        text: rf"\textsuperscript{{({number})}}"
        for group in groups.values()
        if len(group) > 1
        for number, text in enumerate(group, 1)
        if text
    }


def _count_key_columns(texts: Sequence[Sequence[str]]) -> int:
    """Return how many leading columns identify a row."""
    for count in range(1, _MAX_KEY_COLUMN_COUNT):
        rows = list(zip(*texts[:count], strict=True))[1:]
        if len(set(rows)) == len(rows):
            return count
    return _MAX_KEY_COLUMN_COUNT


def _compute_width_limit(widths: Sequence[float], max_total_width: float) -> float:
    """Return the largest limit on each of the key columns' `widths` that keeps their sum within `max_total_width`."""
    widths = sorted(widths)
    limits = [(max_total_width - sum(widths[:index])) / (len(widths) - index) for index in range(len(widths))]
    return max(limits, default=max_total_width)


def _estimate_width(text: str) -> float:
    """Return the approximate width of `text` in Computer Modern, in em."""
    return sum(
        0.3 if character in " .,:;'!()[]fijl" else 1.0 if character in "MW—…→←∞" else 0.5
        if character.isdigit() or (character.islower() and character not in "mw") else 0.8
        for character in _shorten_text(text)
    )  # fmt: skip


def _build_column(
    texts: list[str], bold_mask: list[bool], suffixes: dict[str, str], max_width: float, min_header_width: float
) -> _Column:
    """Return the column of `texts`, the first of which is the header. Cells wider than `max_width` wrap."""
    is_numeric = all(_NUMERIC_TEXT.fullmatch(text) for text in texts[1:])
    widths = [
        _estimate_width(text) * (_BOLD_WIDTH_FACTOR if is_bold else 1) + (text in suffixes)
        for text, is_bold in zip(texts, bold_mask, strict=True)
    ]
    header_width = max([min_header_width, widths[0] / 3, *map(_estimate_width, texts[0].split())])
    width = min(max([min(widths[0], header_width), *widths[1:]]), max_width)
    cells, line_counts = [], []
    for index, (text, is_bold, text_width) in enumerate(zip(texts, bold_mask, widths, strict=True)):
        is_wrapped = text_width > width
        is_breakable = is_wrapped and max(map(_estimate_width, text.split()), default=0) > width
        cell = escape_latex(_shorten_text(text), is_breakable=is_breakable) + suffixes.get(text, "")
        if is_bold:
            cell = rf"\textbf{{{cell}}}"
        if is_wrapped:
            ragged = r"\raggedleft" if is_numeric else r"\raggedright"
            cell = rf"\parbox[{'t' if index else 'b'}]{{{width + 0.1:.1f}em}}{{{ragged}\strut {cell}\strut}}"
        # At the start of a row, `[`, `*` and `(` would be read as arguments of the preceding command.
        cells.append(f"{{}}{cell}" if cell.startswith(("[", "*", "(")) else cell)
        line_counts.append(math.ceil(1.2 * text_width / width) if is_wrapped else 1)
    return _Column(cells, line_counts, width, "r" if is_numeric else "l")


def _build_panels(
    texts: list[list[str]], bold_masks: list[list[bool]], suffixes: dict[str, str], layout: _Layout
) -> list[list[_Column]]:
    """Distribute the columns over panels that fit the page width, each of which starts with the key columns."""
    key_count, gap = _count_key_columns(texts), layout.column_gap
    key_widths = [max(map(_estimate_width, column)) for column in texts[:key_count]]
    key_limit = _compute_width_limit(key_widths, layout.max_key_width)
    panels: list[list[_Column]] = [[]]
    for index, (column_texts, mask) in enumerate(zip(texts, bold_masks, strict=True)):
        keys = panels[0][:key_count]
        free_width = layout.page_width - sum(key.width + gap for key in keys) - gap
        max_width = key_limit if index < key_count else min(free_width, _MAX_COLUMN_WIDTH)
        column = _build_column(column_texts, mask, suffixes, max_width, layout.min_header_width)
        width = sum(member.width + gap for member in [*panels[-1], column])
        if width > layout.page_width and len(panels[-1]) > key_count:
            panels.append(keys)
        panels[-1].append(column)
    return panels if texts else []


def _format_tabulars(columns: list[_Column], max_line_count: int) -> Iterator[tuple[str, int]]:
    """Yield a tabular and its line count for each page of the rows of `columns`."""
    header, *rows = [" & ".join(cells) + r" \\" for cells in zip(*(column.cells for column in columns), strict=True)]
    line_counts = [max(counts) for counts in zip(*(column.line_counts for column in columns), strict=True)]
    pages: list[list[str]] = [[]]
    page_line_counts = [empty_line_count := line_counts[0] + _RULE_LINE_COUNT]
    for row, line_count in zip(rows, line_counts[1:], strict=True):
        if pages[-1] and page_line_counts[-1] + line_count > max_line_count:
            pages.append([])
            page_line_counts.append(empty_line_count)
        pages[-1].append(f"{row}[3pt]" if line_count > 1 else row)  # The space shows where a wrapped row ends.
        page_line_counts[-1] += line_count
    begin = rf"\begin{{tabular}}{{{''.join(column.alignment for column in columns)}}}"
    for page, line_count in zip(pages, page_line_counts, strict=True):
        lines = [begin, r"\toprule", header, r"\midrule", *page, r"\bottomrule", r"\end{tabular}"]
        yield "\n".join(lines), line_count


def _format_floats(floats: list[list[str]], caption: str, label: str, layout: _Layout) -> str:
    """Return a table environment for each list of tabulars in `floats`. Only the first has the caption and label."""
    lines = [r"% Requires \usepackage{booktabs}."]
    for index, tabulars in enumerate(floats):
        if index and index % _MAX_PENDING_FLOAT_COUNT == 0:
            lines.append(r"\clearpage")
        lines += [r"\begin{table}[!htbp]", r"\centering"]
        if caption and index:
            lines.append(r"\tablename~\thetable{} (continued)\par\medskip")
        elif caption:
            is_breakable = any(_estimate_width(word) > _MAX_COLUMN_WIDTH for word in caption.split())
            lines.append(rf"\caption{{{escape_latex(caption, is_breakable=is_breakable)}}}")
        if label and not index:
            lines.append(rf"\label{{{re.sub(r'[^A-Za-z0-9:._-]+', '-', label)}}}")
        lines += [
            rf"\smallskip\{layout.font_size}\setlength{{\tabcolsep}}{{{layout.column_gap / 2}em}}",
            "\n\\par\\bigskip\n".join(tabulars),
            r"\end{table}",
        ]
    return "\n".join(filter(None, lines)) + "\n"
