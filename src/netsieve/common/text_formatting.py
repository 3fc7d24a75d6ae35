"""Formats lists, counts and durations in English, and escapes user text for display."""

import re
from collections.abc import Iterable, Sequence

_INVISIBLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def format_list(items: Iterable[object], limit: int = 5) -> str:
    """Format up to `limit` of `items`, as in 'a, b, c and 7 more'."""
    texts = [text if len(text) <= 80 else f"{text[:77]}..." for text in map(str, items)]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")


def format_conjunction(items: Sequence[object], limit: int = 6) -> str:
    """Format `items` as 'a, b and c', abbreviated if there are more than `limit`."""
    if len(items) > limit:
        return format_list(items, limit - 1)
    if len(items) <= 1:
        return format_list(items)
    return f"{format_list(items[:-1], limit)} and {format_list(items[-1:])}"


def to_mid_sentence_case(title: str) -> str:
    """Return `title` with a lower-case first letter, unless it starts with a proper name or an acronym."""
    return title if title.startswith(("AUC", "Brier", "R2")) else title[0].lower() + title[1:]


def to_plural(noun: str) -> str:
    if noun.endswith(("ly", "ry")):
        return f"{noun[:-1]}ies"
    return noun + ("es" if noun.endswith(("s", "ch")) and not noun.endswith("epoch") else "s")


def format_count(count: int, noun: str) -> str:
    """Format `count` with `noun` in the singular or plural, as in "1 row" or "3 classes"."""
    return f"{count:,} {noun if count == 1 else to_plural(noun)}"


def format_row_count(count: float) -> str:
    """Format a count that may be a mean over repeats."""
    return f"{count:,.1f}".removesuffix(".0")


def escape_control_codes(text: str) -> str:
    """Escape the control codes in `text`, so that a name cannot control a terminal or corrupt a figure."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def format_duration(seconds: float) -> str:
    """Format `seconds` as a whole number of the largest unit that it holds at least 3 times; at least "1 s"."""
    for unit, size in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 3 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
