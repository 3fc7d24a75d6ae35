"""Converts columns of raw cells to typed columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from . import cell_parsing
from .plain_numbers import parse_plain_numbers
from .table import MAX_EXACT_INTEGER, Ambiguity, Column

_BRACKETED_RATING = re.compile(r"\((\d{1,3})\)( ?[^\W\d].*)?")
_CHOICE_PAIR = re.compile(r"([1-9]|1\d),([1-9]|1\d)")


@dataclass(frozen=True)
class DecimalSeparatorHints:
    """The evidence about a file's decimal separator that is available before its columns are parsed."""

    explicit: str | None = None  # from --decimal
    default: str | None = "."  # "." if 1.234 may be read as a decimal without further evidence
    inferred: dict[int, set[str]] = field(default_factory=dict)  # by index, for columns already parsed as floats


def _is_multiple_choice(texts: Sequence[str]) -> bool:
    """Return whether `texts` may be a form's multiple-choice answers: 1,3 and 2,3, but never 2,2 or 0,5."""
    pairs = [_CHOICE_PAIR.fullmatch(text) for text in texts if "," in text]
    choices = [(pair[1], pair[2]) for pair in pairs if pair and pair[1] != pair[2]]
    if len(choices) < len(pairs) or all(second == "5" for _, second in choices):  # halves are likelier
        return False
    return all(int(first) < int(second) for first, second in choices) or set().union(*choices) <= set(texts)


def infer_column_separators(texts: Sequence[str]) -> set[str]:
    """Return the decimal separators that a column with the distinct cells `texts` implies for the whole file."""
    separators = cell_parsing.infer_decimal_separators(texts)
    if not separators or _is_multiple_choice(texts) or 2 * sum(map(cell_parsing.is_non_numeric, texts)) > len(texts):
        return set()
    return separators


class _SplitCells(NamedTuple):
    is_number: np.ndarray  # where a cell arrived as a plain number
    codes: np.ndarray  # index into `texts`, for each of the other cells
    texts: list[str]  # "" for a missing value


def _split_cells(raw: np.ndarray) -> _SplitCells:
    is_number = np.zeros(len(raw), bool)
    if pd.api.types.infer_dtype(raw) != "string":
        is_number[:] = [isinstance(cell, float) or type(cell) is int for cell in raw]
    codes, distinct = pd.factorize(raw[~is_number])  # an empty cell's code is -1
    texts = map(cell_parsing.to_cell_text, [*distinct, ""])
    return _SplitCells(is_number, codes, ["" if cell_parsing.is_missing_token(text) else text for text in texts])


def _are_likely_thousands(texts: list[str], mark: str) -> bool:
    """Return whether `mark` would be nearer to the plain integers in `texts` as a thousands separator: 883, 1.170."""
    plain = [int(text) for text in texts if text.isdecimal()]
    marked = [cell_parsing.parse_number(text, mark) for text in texts if mark in text]
    return bool(plain) and bool(np.median(plain) > np.sqrt(1000) * np.nanmedian(np.abs(marked)))


def _find_ambiguous_mark(texts: list[str], separators: set[str], default_separator: str | None) -> Ambiguity | None:
    """Return an ambiguity if `texts` can be parsed in two ways, given the implied decimal `separators`."""
    if len(separators) == 1:
        return None
    # The comparison is False if either value is NaN.
    ambiguous = (t for t in texts if abs(cell_parsing.parse_number(t, ".") - cell_parsing.parse_number(t, ",")) > 0)
    if not (examples := sorted(ambiguous, key=lambda text: "," not in text)):
        return None
    mark, other = (",", ".") if "," in examples[0] else (".", ",")
    are_thousands = _are_likely_thousands(texts, mark)
    if mark == default_separator and not separators and not are_thousands:
        return None
    decimals = (other, mark) if are_thousands or other == default_separator else (mark, other)
    return Ambiguity(f"the mark in {examples[0]!r} may be for decimals or for thousands", decimals)


def _describe_ambiguous_commas(texts: list[str]) -> Ambiguity:
    example = next(text for text in texts if cell_parsing.infer_decimal_separators([text]) == {","})
    description = f"{example!r} may be a list, since the other columns do not show decimal commas"
    return Ambiguity(description, (",",), _is_multiple_choice(texts))


def _parse_anchors(texts: list[str], has_numbers: bool) -> dict[str, str]:
    """Map cells such as '7 (Strongly agree)', in a column of plain integers, to their numbers."""
    if not has_numbers and not any(text.removeprefix("-").isdecimal() for text in texts):
        return {}
    candidates = [text for text in texts if not text[-1:].isdecimal() or not cell_parsing.is_number(text)]
    anchors = {text: number for text in candidates if (number := cell_parsing.parse_anchored_rating(text))}
    return anchors if len(set(anchors.values())) == len(anchors) else {}  # two labels for one number: categories


def _parse_bracketed_ratings(texts: list[str]) -> dict[str, str]:
    """Map '(1) not at all' and '(2)' to their numbers if a column has both forms, so that '(2)' is not negative."""
    matches = [match for text in texts if text.startswith("(") and (match := _BRACKETED_RATING.fullmatch(text))]
    has_both_forms = len({match[2] is None for match in matches}) == 2
    return {match[0]: str(int(match[1])) for match in matches} if has_both_forms else {}


def _find_ambiguous_spaces(texts: list[str]) -> Ambiguity | None:
    """Return an ambiguity if cells such as '1 101' are likelier lists of the column's other values than thousands."""
    spaced = [text for text in texts if " " in text and text[0].isdigit() and cell_parsing.is_number(text)]
    if not spaced:
        return None
    cells = set(texts)
    lists = [text for text in spaced if cells.issuperset(text.split())]
    if 2 * len(lists) <= len(spaced):
        return None
    return Ambiguity(f"{lists[0]!r} may be a list of choices or one number", may_be_list=True)


def _parse_numbers(texts: list[str], separators: set[str]) -> np.ndarray:
    """Parse each of `texts` with whichever of the decimal `separators` is valid for it. Non-numeric text gives NaN."""
    values = np.full(len(texts), np.nan)
    for char in sorted(separators or {"."}):
        values = np.where(np.isnan(values), [cell_parsing.parse_number(text, char) for text in texts], values)
    return values


def _parse_column(
    name: str, raw: np.ndarray, split: _SplitCells, hints: DecimalSeparatorHints, votes: Counter[str]
) -> Column:
    """Parse one column. `votes` counts the file's columns that imply each decimal separator."""
    is_number, codes, texts = split
    bracketed = _parse_bracketed_ratings(texts)
    if anchors := bracketed or _parse_anchors(texts, bool(is_number.any())):
        texts = [anchors.get(text, text) for text in texts]
    column_separators = cell_parsing.infer_decimal_separators(texts)
    # 2.5 is unambiguous, whichever separator the other columns use.
    separators = {hints.explicit} if hints.explicit and column_separators != {"."} else column_separators or set(votes)

    numbers = np.empty(len(raw))
    numbers[is_number] = raw[is_number]
    numbers[~is_number] = _parse_numbers(texts, separators)[codes]
    text = None
    if any(texts):
        text = np.empty(len(raw), object)
        text[is_number] = [*map(cell_parsing.to_cell_text, raw[is_number])]
        text[~is_number] = np.array(texts, object)[codes]

    ambiguity = _find_ambiguous_mark(texts, separators, hints.default) or _find_ambiguous_spaces(texts)
    if column_separators == {","} and not hints.explicit and votes[","] <= votes["."]:
        ambiguity = _describe_ambiguous_commas(texts)
    labels = {number: anchored for anchored, number in anchors.items()}
    return Column(name, numbers, text, ambiguity=ambiguity, labels=labels or None, min_reading=3 if bracketed else 1)


def parse_columns(names: Sequence[str], arrays: Sequence[np.ndarray], hints: DecimalSeparatorHints) -> list[Column]:
    """Return a typed column for each of `arrays`, which hold floats or cells of any type.

    The decimal separator is `hints.explicit`, or else the one implied by the column, or else by the rest of the file.
    """
    raw_by_index = {index: raw for index, raw in enumerate(arrays) if raw.dtype == object}
    plain = {index: parsed for index, raw in raw_by_index.items() if (parsed := parse_plain_numbers(raw))}
    splits = {index: _split_cells(raw) for index, raw in raw_by_index.items() if index not in plain}
    evidence = {index: infer_column_separators(split.texts) for index, split in splits.items()}
    evidence |= {index: parsed.decimals for index, parsed in plain.items()} | hints.inferred
    votes = Counter(separator for separators in evidence.values() for separator in separators)
    has_decimal_commas = hints.explicit == "," if hints.explicit else votes[","] > votes["."]

    def build_column(index: int, name: str, raw: np.ndarray) -> Column:
        if index not in raw_by_index:
            return Column(name, raw)
        if (parsed := plain.get(index)) and (has_decimal_commas or parsed.decimals != {","}):
            return Column(name, parsed.numbers, parsed.text)
        return _parse_column(name, raw, splits.get(index) or _split_cells(raw), hints, votes)

    return [build_column(index, *pair) for index, pair in enumerate(zip(names, arrays, strict=True))]


def declare_categorical(column: Column, raw: np.ndarray) -> Column:
    """Return `column` as a categorical declared by its file format, in which a category "NA" is not missing."""
    codes, distinct = pd.factorize(raw)
    text = np.array([*map(cell_parsing.to_cell_text, distinct), ""], object)[codes]
    return replace(column, text=text, declared_categorical=True, ambiguity=None)


def extract_raw_columns(frame: pd.DataFrame) -> list[np.ndarray]:
    """Return each column of `frame` as floats if that is lossless, and otherwise as objects."""
    dtypes = frame.dtypes.tolist()
    by_index = frame.set_axis(range(len(dtypes)), axis=1)
    object_indices = [i for i, dtype in enumerate(dtypes) if not (isinstance(dtype, np.dtype) and dtype.kind in "fiu")]
    arrays = {i: by_index[i].to_numpy(object) for i in object_indices}
    matrix = np.ascontiguousarray(by_index.drop(columns=object_indices).to_numpy(float).T)
    for i, values in zip([i for i in range(len(dtypes)) if i not in arrays], matrix, strict=True):
        is_too_long = dtypes[i].kind != "f" and np.abs(values).max(initial=0) >= MAX_EXACT_INTEGER
        arrays[i] = by_index[i].astype(str).to_numpy(object) if is_too_long else values
    return [arrays[i] for i in range(len(dtypes))]
