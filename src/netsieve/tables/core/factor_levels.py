"""Factorises a label, group or category column, merging spelling variants of one value."""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...common.text_formatting import format_count, format_list
from .cell_parsing import parse_number, to_cell_text
from .column_name_patterns import is_personal_data_name
from .id_privacy import are_shareable_ids
from .table import Column

_DIGITS = re.compile(r"(\d+)")
_MAX_TYPO_RATIO = 0.2  # relative to the count of the most frequent spelling


class FactorLevels(NamedTuple):
    """A factorised column: each row's level, the names of the levels, and notes on spelling variants."""

    codes: np.ndarray  # indices into `names`; -1 where missing
    names: list[str]
    notes: list[str]


def make_natural_sort_key(text: str) -> list[tuple[int, float | str]]:
    """Return a sort key that puts 2 before 10, and p2 before p10."""
    if not math.isnan(number := parse_number(text, ".")):
        return [(0, number), (1, text)]
    return [(0, float(part)) if i % 2 else (1, part) for i, part in enumerate(_DIGITS.split(text))]


def _is_typo(spellings: dict[str, int]) -> bool:
    """Return whether `spellings`, most frequent first, are variants of one value.

    "Control" and "control" are one value. "hid" and "hId" are two, if both are frequent.
    """
    modal, *others = spellings
    has_standard_case = all(text in (text.lower(), text.upper(), text.title(), text.capitalize()) for text in spellings)
    are_rare = all(spellings[text] <= _MAX_TYPO_RATIO * spellings[modal] for text in others)
    return (has_standard_case and len(modal) > 1) or are_rare


def _is_private(column_name: str, values: list[str], holds_ids: bool) -> bool:
    return not are_shareable_ids(column_name, values) if holds_ids else is_personal_data_name(column_name)


def factorize_column(column: Column, *, verbatim: bool = False) -> FactorLevels:
    """Return the levels of `column`. With `verbatim`, as for IDs, 1.1 and 1.10 stay distinct."""
    keeps_text = verbatim or bool(column.labels or column.ambiguity or column.mixed_notation)
    codes, distinct = pd.factorize(np.where(column.missing_mask, None, column.get_raw_text()))  # type: ignore[call-overload]
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    numbers = np.empty(len(distinct))
    numbers[codes[codes >= 0]] = column.numbers[codes >= 0]
    spellings_by_key: dict[str | float, dict[str, int]] = {}  # spelling -> count, most frequent first
    for code in np.argsort(-counts, kind="stable").tolist():
        text = distinct[code]
        number = float(numbers[code])
        folded = text.casefold() if keeps_text else text.casefold().removesuffix(".")
        key = folded if keeps_text or math.isnan(number) else number
        spellings_by_key.setdefault(key, {})[text] = int(counts[code])

    level_names: dict[str, str] = {}
    merged, unmerged = [], []
    for key, spellings in spellings_by_key.items():
        modal = next(iter(spellings))
        if isinstance(key, float):
            keep_spelling = modal.isdigit() or ":" in modal or "%" in modal
            level_names |= dict.fromkeys(spellings, modal if keep_spelling else to_cell_text(key))
        elif len(spellings) == 1:
            level_names[modal] = modal
        elif not column.declared_categorical and len(spellings_by_key) > 1 and _is_typo(spellings):
            level_names |= dict.fromkeys(spellings, modal)
            merged.append(" = ".join(spellings))
        else:
            level_names |= {text: text for text in spellings}
            unmerged.append(" / ".join(spellings))
    names = sorted(set(level_names.values()), key=make_natural_sort_key)
    level_codes = {name: i for i, name in enumerate(names)}
    notes = []
    if (merged or unmerged) and _is_private(column.name, names, holds_ids=verbatim):  # notes reach the report
        merged, unmerged = ([format_count(len(values), "value")] if values else [] for values in (merged, unmerged))
    prefix = f"{column.name}: values that differ only in letter case or a full stop"
    if merged:
        notes.append(f"{prefix} are taken as one ({format_list(merged)})")
    if unmerged:
        reason = "the file declares them" if column.declared_categorical else "it does not look like a typo"
        notes.append(f"{prefix} stay apart, as {reason} ({format_list(unmerged)})")
    return FactorLevels(np.array([*(level_codes[level_names[text]] for text in distinct), -1])[codes], names, notes)
