"""Wrapping and abbreviation of names, so that they fit a figure and remain distinct."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate, groupby, takewhile
from operator import eq
from unicodedata import east_asian_width

from ..common.text_formatting import escape_control_codes

_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
_BREAK_PATTERN = rf"$|(?= )|(?<=[ _.:{_ELLIPSIS}-])"  # after underscores too, since many names have no spaces
_WORD = re.compile(r"[^ _.:-]+[ _.:-]*|[ _.:-]+")
_CHUNK_LENGTH = 4


def _count_common_prefix(first: str, second: str) -> int:
    return len(list(takewhile(bool, map(eq, first, second, strict=False))))


def _split_words(name: str, width: int) -> list[str]:
    """Split `name` into words with their trailing separators. A word longer than `width` is split into chunks."""
    words = []
    for word in _WORD.findall(name):
        words += [word] if len(word) <= width else re.findall(f".{{1,{_CHUNK_LENGTH}}}", word)
    return words


def _elide_words(words: list[str], kept_indices: Collection[int]) -> str:
    runs = groupby(range(len(words)), key=kept_indices.__contains__)
    return "".join("".join(words[index] for index in indices) if is_kept else _ELLIPSIS for is_kept, indices in runs)


def _rank_words(words: list[str], others: Sequence[str]) -> list[int]:
    """Return indices into `words` by priority: where the name diverges from `others`, its two ends, then the rest."""
    name = "".join(words)
    ends = list(accumulate(map(len, words)))
    last = len(words) - 1
    divergences = {min(bisect(ends, _count_common_prefix(name, other)), last) for other in others if other != name}
    return list(dict.fromkeys([*sorted(divergences, reverse=True), 0, last, *range(last)]))


def _wrap_lines(text: str, width: int) -> list[str]:
    """Wrap `text` at the last break within `width`, or at `width` if a line has no break."""
    line_pattern = rf"\S.{{0,{width - 1}}}"
    return [line.rstrip() for line in re.findall(f"{line_pattern}(?:{_BREAK_PATTERN})|{line_pattern}", text)]


def _fit_name(name: str, others: Sequence[str], width: int, max_lines: int) -> str:
    """Wrap `name`, eliding whole words until it fits in `max_lines` lines of `width` characters."""
    if any(east_asian_width(character) in "WF" for character in name):
        width = max(6, round(width * 0.6))
    if len(lines := _wrap_lines(name, width)) <= max_lines:
        return "\n".join(lines)
    words = _split_words(name, width - 2 * len(_ELLIPSIS))
    ranking = _rank_words(words, others)
    for count in range(min(len(ranking), width * max_lines), 1, -1):
        if len(lines := _wrap_lines(_elide_words(words, ranking[:count]), width)) <= max_lines:
            return "\n".join(lines)
    return _elide_words(words, ranking[:1])


def format_labels(names: Sequence[str], width: int = 18, max_lines: int = 3) -> list[str]:
    """Return a label of at most `max_lines` lines for each of `names`. Distinct names get distinct labels."""
    names = [escape_control_codes(name) for name in names]
    fitted = [_fit_name(name, names, width, max_lines) for name in names]
    counts = Counter(dict(zip(names, fitted, strict=True)).values())
    return [text if counts[text] == 1 else f"{number}: {text}" for number, text in enumerate(fitted, 1)]


def format_label(name: str, width: int = 18, max_lines: int = 3, others: Sequence[str] = ()) -> str:
    """Return a label for `name` that is distinct from the labels of `others`."""
    return format_labels([name, *others], width, max_lines)[0]


def compute_height(names: Sequence[str], padding: float = 0.9) -> float:
    """Return the height in inches of one row for each of `names`, plus `padding`."""
    n_lines = max((text.count("\n") + 1 for text in format_labels(names)), default=1)
    return padding + len(names) * (0.08 + 0.165 * n_lines)
