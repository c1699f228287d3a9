"""Convert any text to LaTeX that pdflatex typesets without packages, in the OT1 or the T1 font encoding."""

import re
import unicodedata

from anyascii import anyascii

_MATH_SYMBOLS = {
    "$": r"\$", "±": r"\pm", "−": "-", "×": r"\times", "·": r"\cdot", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq",
    "≈": r"\approx", "→": r"\rightarrow", "←": r"\leftarrow", "∞": r"\infty", "°": r"^\circ", "µ": r"\mu",
    "λ": r"\lambda", "Λ": r"\Lambda", "ς": r"\varsigma", "\N{GREEK SMALL LETTER OMICRON}": "o",
}  # fmt: skip
_TEXT_COMMANDS = {
    "\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless", ">": "textgreater",
    "|": "textbar", "`": "`", "–": "textendash", "—": "textemdash", "…": "dots", "ß": "ss", "æ": "ae", "Æ": "AE",
    "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "\N{LATIN SMALL LETTER DOTLESS I}": "i",
}  # fmt: skip
_REPLACEMENTS = {
    **{character: "\\" + character for character in "#%&_{}"},
    **{character: rf"\ensuremath{{{symbol}}}" for character, symbol in _MATH_SYMBOLS.items()},
    **{character: rf"\{command}{{}}" for character, command in _TEXT_COMMANDS.items()},
    '"': r"\texttt{\char34}",  # Of the OT1 fonts, only the typewriter font has a straight quotation mark.
    "\N{REPLACEMENT CHARACTER}": "?",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_GREEK_CAPITALS = "ΓΔΘΞΠΣΦΨΩ"  # TeX has no commands for the capitals that look like Latin letters.
_LIGATURE = re.compile(r"([-',])(?=\1)")
_BREAKPOINT = r"\penalty500\hskip0pt plus.1em{}"  # The penalty favors spaces, and the glue lets a line be justified.
_LONG_WORD = re.compile(r"(\S{13,})")


def escape_latex(text: str, *, is_breakable: bool = False) -> str:
    """Return `text` as one line of ASCII LaTeX. Scripts that the standard fonts lack are transliterated.

    Different texts can give the same result. With `is_breakable`, a line may break anywhere in a long word.
    """
    parts = _LONG_WORD.split(transliterate_text(text))
    escaped_parts = [
        (_BREAKPOINT if is_breakable and index % 2 else "").join(map(_get_latex, part))
        for index, part in enumerate(parts)
    ]
    return _LIGATURE.sub(r"\1\\/", "".join(escaped_parts))


def transliterate_text(text: str) -> str:
    """Return `text` with single spaces, and with ASCII in place of each character that has no LaTeX form."""
    characters = []
    for character in unicodedata.normalize("NFC", text):
        base = unicodedata.normalize("NFD", character)[0]
        if character.isspace() or unicodedata.category(character) == "Cc":
            characters.append(" ")
        elif _get_latex(character) or _get_latex(base):
            characters.append(character if _get_latex(character) else base)
        else:
            characters.append(anyascii(character) or ("" if unicodedata.category(character)[0] in "CM" else "?"))
    return " ".join("".join(characters).split())


def _get_latex(character: str) -> str:
    """Return the LaTeX that typesets `character`, or an empty string if the standard fonts lack it."""
    if character in _REPLACEMENTS or character.isascii():
        return _REPLACEMENTS.get(character, character)
    if "\N{GREEK SMALL LETTER ALPHA}" <= character <= "ω" or character in _GREEK_CAPITALS:
        name = unicodedata.name(character).split()[-1]
        return rf"\ensuremath{{\{name.lower() if character.islower() else name.capitalize()}}}"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        letter = rf"\{base}" if base in "ij" else base
        return rf"\{_ACCENTS[marks[0]]}{{{letter}}}"
    return ""
