"""Format numbers, names and lists as text."""

from collections.abc import Container, Iterable
from itertools import count


def format_count(value: float) -> str:
    """Format `value` as an integer if it is at least 10, and otherwise with two significant digits."""
    if 0 < value < 0.01:
        return "under 0.01"
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def format_approximate(value: float) -> str:
    """Format `value` as `format_count` does, prefixed with "about" unless the text is already an upper bound."""
    return format_count(value) if 0 < value < 0.01 else f"about {format_count(value)}"


def capitalize_first(text: str) -> str:
    """Return `text` with its first letter in upper case. Unlike `str.capitalize`, it keeps "macro F1"'s capital."""
    return text[:1].upper() + text[1:]


def format_signed(points: float) -> str:
    """Format a difference of `points` with a sign and one decimal place, or as "0" if it rounds to zero."""
    return f"{points:+.1f}" if round(points, 1) else "0"


def format_number(value: float, digits: int = 6) -> str:
    """Format `value` with `digits` significant digits, using an exponent only if it is very large or small."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.{max(digits, 12)}g}"


def choose_decimal_places(value: float, limit: float, min_places: int) -> int:
    """Return the fewest decimal places, from `min_places` up, that keep `value` strictly between 0 and `limit`."""
    if not 1e-9 * limit < value < (1 - 1e-9) * limit:
        return min_places
    return next(digits for digits in count(min_places) if 0 < round(value, digits) < limit - 1e-9)


def format_percent(
    fraction: float, target: float | None = None, decimal_places: int = 2, *, keep_zeros: bool = False
) -> str:
    """Format `fraction` as a percentage, adding decimal places only to avoid rounding to 0, 1 or up to `target`.

    `keep_zeros` keeps the trailing zeros, so that the values of a table column have equal precision.
    """
    limit = 100 * target if target and fraction < target - 1e-9 else 100
    text = f"{100 * fraction:.{choose_decimal_places(100 * fraction, limit, decimal_places)}f}"
    return (text.rstrip("0").rstrip(".") if "." in text and not keep_zeros else text) + "%"


def format_list(names: Iterable[str], max_count: int = 6) -> str:
    """Join the first `max_count` of `names` with commas, followed by the number of omitted names."""
    items = list(names)
    suffix = f" and {len(items) - max_count} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + suffix


def get_top_level_names(file_names: Iterable[str]) -> list[str]:
    """Return the unique first path components of `file_names`, so that an archive or a directory is listed once."""
    return list(dict.fromkeys(name.split("/")[0] for name in file_names))


def make_unique_name(name: str, existing_names: Container[str]) -> str:
    """Return `name` with asterisks appended until it is not in `existing_names`."""
    while name in existing_names:
        name += "*"
    return name


def pluralize(number: int, noun: str) -> str:
    """Return `number` followed by the singular or plural of `noun`, such as "1 row" or "1,200 rows"."""
    suffix = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{'' if number == 1 else suffix}"
