"""Distinguishes footer notes and totals from the last data rows, which may be nearly empty (a dropout's)."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.cell_parsing import is_non_numeric, is_number, normalize_text, to_cell_text

_MAX_FOOTER_ROWS = 30
_MAX_REFERENCE_ROWS = 200
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|mean|average|avg|median|stdev|summe|gesamt|mittelwert|moyenne):?")
_SUMMARY_OR_NAME = re.compile(r"(?i)(sd|std|sem|min|max|count):?")
_LETTERS, _DIGITS = re.compile(r"[^\W\d_]+"), re.compile(r"\d+")


def get_filled_mask(raw: np.ndarray) -> np.ndarray:
    """Return a mask of the cells in `raw` that are neither missing nor blank."""
    if raw.dtype != object:
        return ~np.isnan(raw)
    codes, distinct = pd.factorize(raw)
    is_filled = [type(cell) is not str or cell[-1:].isalnum() or normalize_text(cell) != "" for cell in distinct]
    return np.array([*is_filled, False])[codes]


def get_text_pattern(text: str) -> str:
    """Return `text` with each run of letters as 'a' and of digits as '9', so 'Person 07b' matches 'Person 12a'."""
    return _DIGITS.sub("9", _LETTERS.sub("a", text))


class _FooterCandidate:
    """A trailing row, with the indices of reference rows that are known to be data."""

    def __init__(self, arrays: Sequence[np.ndarray], row: int, body_rows: np.ndarray) -> None:
        self.arrays, self.row, self.body_rows = arrays, row, body_rows
        self.first_index = next(index for index in range(len(arrays)) if self.get_cell(index))
        self.first_cell = self.get_cell(self.first_index)

    def get_cell(self, index: int) -> str:
        return to_cell_text(self.arrays[index][self.row])

    def get_body_cells(self, index: int) -> list[str]:
        return [to_cell_text(cell) for cell in self.arrays[index][self.body_rows]]

    def has_known_category(self) -> bool:
        """Return whether a later cell repeats a category of the body rows, such as a label or a site."""
        indices = [index for index in range(self.first_index + 1, len(self.arrays)) if self.get_cell(index)]
        for index in indices[:_MAX_FOOTER_ROWS]:
            cell, cells = self.get_cell(index), self.get_body_cells(index)
            if cell in cells and (is_non_numeric(cell) or 2 * len(set(cells)) <= len(cells)):
                return True
        return False

    def is_summary(self, is_full: bool) -> bool:
        if _SUMMARY_OR_NAME.fullmatch(self.first_cell):  # "Max" may be a participant's name
            has_summary_name = not (is_full or self.is_participant_row())
        else:
            has_summary_name = bool(_SUMMARY.fullmatch(self.first_cell))
        return has_summary_name and self.first_cell not in self.get_body_cells(self.first_index)

    def is_participant_row(self) -> bool:
        patterns = set(map(get_text_pattern, self.get_body_cells(self.first_index)))
        return get_text_pattern(self.first_cell) in patterns and self.has_known_category()

    def matches_body(self) -> bool:
        cells = self.get_body_cells(self.first_index)
        patterns = list(map(get_text_pattern, cells))
        is_typical = self.first_cell in cells or 2 * patterns.count(get_text_pattern(self.first_cell)) > len(patterns)
        return is_typical or (":" not in self.first_cell and self.has_known_category())

    def is_note(self) -> bool:
        is_below_number = is_number(self.get_body_cells(self.first_index)[0])
        return is_non_numeric(self.first_cell) and (" " in self.first_cell or ":" in self.first_cell or is_below_number)


def find_footer_start(arrays: Sequence[np.ndarray], rows: np.ndarray, n_filled: np.ndarray) -> int:
    """Return the index in `rows` of the first footer row, or `len(rows)` if there is none.

    `n_filled` is the number of non-empty cells in each row.
    """
    median_filled, start = np.median(n_filled[rows]), len(rows)
    body = rows[: min(_MAX_REFERENCE_ROWS, max(len(rows) // 2, len(rows) - _MAX_FOOTER_ROWS))]
    for index in range(len(rows) - 1, max(len(rows) - _MAX_FOOTER_ROWS, 1), -1):
        row = _FooterCandidate(arrays, rows[index], body[:index])
        is_summary = row.is_summary(n_filled[row.row] >= median_filled)
        if not is_summary and (n_filled[row.row] > median_filled / 2 or row.matches_body()):
            break
        follows_empty_row = rows[index - 1] < row.row - 1
        if follows_empty_row or (start == index + 1 and (is_summary or row.is_note())):
            start = index
    return start
