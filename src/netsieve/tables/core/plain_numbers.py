"""The fast path for a column of plain numbers and a few words, such as <LOD, which makes pandas leave it as text.

A regular expression finds the words in the joined cells, so that no Python code runs for each number.
"""

import re
from typing import NamedTuple

import numpy as np

from .cell_parsing import is_missing_token, is_number, normalize_text, parse_anchored_rating

_MAX_WORDS = 8
_PRECHECK_CELLS = 20
_OTHER_LINES = {mark: re.compile(rf"\n(?!-?[0-9]{{1,15}}(?:\{mark}[0-9]+)?\n)(.*)") for mark in ".,"}
# Three digits may be thousands. After a comma, one or two may be a list of choices.
_CLEAR_MARKS = {
    ".": re.compile(r"\n-?(?:[0-9]+\.(?![0-9]{3}\n)|0\.|[0-9]{4,}\.)[0-9]+\n"),
    ",": re.compile(r"\n-?(?:[0-9]+,(?:[0-9]{4,}|[02-9][0-9])|0,[0-9]+)\n"),
}


class PlainNumbers(NamedTuple):
    """A parsed column, with the fields of `Column`."""

    numbers: np.ndarray
    text: np.ndarray
    decimals: set[str]  # the decimal mark that it shows, if any


def _is_plain_word(text: str) -> bool:
    """Return whether `text` needs no parsing, as another notation of a number or a rating with a label does."""
    return text == normalize_text(text) and not (is_number(text) or "(" in text or parse_anchored_rating(text))


def parse_plain_numbers(raw: np.ndarray) -> PlainNumbers | None:
    """Parse the object array `raw`, or return None unless it has only clear, plain numbers and a few words."""
    if not any(type(cell) is str and cell[-1:].isdigit() and is_number(cell) for cell in raw[:_PRECHECK_CELLS]):
        return None
    cells = [cell if cell == cell else "" for cell in raw.tolist()]
    if set(map(type, cells)) != {str}:
        return None
    joined = "\n" + "\n".join(cells) + "\n"
    mark = next((mark for mark, pattern in _CLEAR_MARKS.items() if pattern.search(joined)), None)
    words = set(_OTHER_LINES[mark or "."].findall(joined)[:-1])
    if len(words) > _MAX_WORDS or joined.count("\n") != len(cells) + 1:
        return None
    if mark is None and joined.count(".") != sum(word.count(".") * cells.count(word) for word in words):
        return None
    if not all(map(_is_plain_word, words)):
        return None
    text = np.array(cells, object)
    for word in filter(is_missing_token, words):
        text[text == word] = ""
    spellings = joined[1:-1].replace(",", ".").split("\n") if mark == "," else cells
    numbers = [np.nan if cell in words else float(spelling) for cell, spelling in zip(cells, spellings, strict=True)]
    return PlainNumbers(np.array(numbers), text, {mark} if mark else set())
