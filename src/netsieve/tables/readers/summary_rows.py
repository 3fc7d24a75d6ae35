"""Finds the rows of means, totals or counts that a spreadsheet has directly above or below its cases."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from ..core.table import Column

_MAX_SUMMARY_ROWS = 8  # at each end
_MIN_CASES = 10
_MAX_COLUMNS = 40
_MAX_ROWS = 20_000  # a longer table was not summarised by hand
_MIN_MATCHES = 3
_TOLERANCE = 0.01  # in SDs of the column, for a summary that was rounded
_SUMMARY_NAME = re.compile(r"(?:.* )?(?:averages?|means?|totals?|medians?):?", re.IGNORECASE)
# These also name participants and states, so they count only beside a summary.
_STATISTIC_NAME = re.compile(
    r"(?:s[de]m?|std?\.? ?(?:dev|err)?|cv|n|count|sum|avg|m(?:in|ax)(?:imum)?|range)\W*", re.IGNORECASE
)


def _is_aggregate(values: np.ndarray, body: np.ndarray) -> bool:
    """Return whether `values` are one statistic of most columns of `body`, (n_columns, n_rows), and are not data."""
    is_new = ~np.isnan(values) & ~(body == values[:, None]).any(axis=1)
    if is_new.sum() < _MIN_MATCHES or not values[is_new].any():
        return False
    values, body = values[is_new], body[is_new]
    missing_counts = np.isnan(body).sum(axis=1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty or infinite columns
        sd = np.nanstd(body, axis=1, ddof=1)
        rounded = np.abs([np.nanmean(body, axis=1), np.nansum(body, axis=1), sd] - values) <= _TOLERANCE * sd
    counts = np.isclose([missing_counts, body.shape[1] - missing_counts, missing_counts / body.shape[1]], values)
    return bool(np.vstack([rounded, counts]).sum(axis=1).max() >= max(_MIN_MATCHES, 0.8 * len(values)))


def _has_known_text(row: int, body: np.ndarray, texts: Sequence[Column]) -> bool:
    """Return whether `row` has a label, a site or an ID that the cases in `body` have."""
    return any(column.non_numeric_mask[row] and column.codes[row] in column.codes[body] for column in texts)


def _is_summary(row: int, body: np.ndarray, texts: Sequence[Column], numbers: np.ndarray) -> bool:
    if _has_known_text(row, body, texts):
        return False
    filled = [column for column in texts if not column.missing_mask[row]]
    if filled and _SUMMARY_NAME.fullmatch(filled[0].get_raw_text()[row]):
        return True
    misplaced = [not np.isnan(column.numbers[row]) and np.isnan(column.numbers[body]).all() for column in filled]
    return (len(misplaced) > 1 and all(misplaced)) or _is_aggregate(numbers[:, row], numbers[:, body])


def _has_only_statistic_names(row: int, texts: Sequence[Column]) -> bool:
    cells = [column.get_raw_text()[row] for column in texts if column.non_numeric_mask[row]]
    return all(_STATISTIC_NAME.fullmatch(cell) or _SUMMARY_NAME.fullmatch(cell) for cell in cells)


def _count_last_summaries(rows: np.ndarray, texts: Sequence[Column], numbers: np.ndarray) -> int:
    """Return how many of the last `rows` are summaries. Only the innermost is computed from the cases alone."""
    for count in range(min(_MAX_SUMMARY_ROWS, len(rows) - _MIN_CASES), 0, -1):
        innermost, *others = rows[-count:]
        is_at_end = all(_has_only_statistic_names(row, texts) for row in others)
        if is_at_end and _is_summary(innermost, rows[:-count], texts, numbers):
            return count
    return 0


def count_summary_rows(columns: Sequence[Column]) -> tuple[int, int]:
    """Return the numbers of leading and of trailing rows of `columns` that summarise the others."""
    row_count = len(columns[0].numbers)
    if not _MIN_CASES < row_count <= _MAX_ROWS:
        return 0, 0
    sample = [*columns[: _MAX_COLUMNS // 2], *columns[_MAX_COLUMNS // 2 :][-_MAX_COLUMNS // 2 :]]
    texts = [column for column in sample if column.words]
    numbers = np.array([column.numbers for column in sample])
    trailing = _count_last_summaries(np.arange(row_count), texts, numbers)
    return _count_last_summaries(np.arange(row_count - trailing)[::-1], texts, numbers), trailing
