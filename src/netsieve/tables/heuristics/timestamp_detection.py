"""Detects numeric columns that hold dates or timestamps."""

import re
from collections.abc import Sequence

import numpy as np

from ..core.cell_parsing import to_cell_text
from ..core.column_matrix import SAMPLE_ROWS, ColumnMatrix
from ..core.column_name_patterns import NameCategory, is_birth_name, is_day_name
from ..core.table import Column
from . import sequence_detection

_MAX_LARGE_COLUMNS = 10  # among more, as in a peak table, some measurement will lie in a date range
_MIN_DATE = 1000
_MAX_PLACEHOLDER_PROPORTION = 0.1  # missing dates that were saved as 0 or as a code
_MIN_DISTINCT_DAYS = 4
_SPREADSHEET_DAYS = (36_526, 51_136)  # 2000 to 2039
_R_OR_STATA_DAYS = (10_957, 29_220)
_UNIX_SECONDS = (0.95e9, 2.2e9)
_UNIX_RANGES = [np.multiply(_UNIX_SECONDS, 1000**power) for power in range(4)]  # in s, ms, us and ns
_EPOCH_RANGES = [*_UNIX_RANGES, (1.31e10, 1.45e10), (730_000, 745_000)]  # then SPSS's seconds and MATLAB's days
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATE_FORMATS = [
    re.compile(rf"{_YEAR}{_MONTH}{_DAY}(?:[0-2]\d(?:[0-5]\d){{1,2}})?"),
    re.compile(rf"[12]\d{_MONTH}{_DAY}"),
    re.compile(rf"\d\d?{_MONTH}{_YEAR}"),
    re.compile(rf"\d\d?{_DAY}{_YEAR}"),
]
_CLOCK_ALPHA = 1e-3  # for a column that is named as a time


def _has_date_format(numbers: np.ndarray) -> bool:
    """Return whether all `numbers` match one compact date format, such as 20210317."""
    texts = [to_cell_text(number) for number in np.unique(numbers).tolist()]
    return len(texts) >= _MIN_DISTINCT_DAYS and any(all(map(pattern.fullmatch, texts)) for pattern in _DATE_FORMATS)


def _is_date(column: Column, category: NameCategory) -> bool:
    present = column.numbers[~np.isnan(column.numbers)][:SAMPLE_ROWS]
    numbers = present[present >= _MIN_DATE]
    if len(numbers) < (1 - _MAX_PLACEHOLDER_PROPORTION) * len(present):
        return False
    if category is NameCategory.DATE or _has_date_format(numbers):
        return True
    low, high = numbers.min(), numbers.max()

    def is_within(start: float, end: float) -> bool:
        return bool(start <= low and high <= end)

    is_narrow = high <= 1.15 * low
    is_epoch_time = any(is_within(*bounds) for bounds in _EPOCH_RANGES)
    if is_day_name(column.name) and (is_within(*_SPREADSHEET_DAYS) or (is_narrow and is_within(*_R_OR_STATA_DAYS))):
        return True
    if category is NameCategory.UNKNOWN:
        return bool(is_narrow) and (is_epoch_time or is_within(*_SPREADSHEET_DAYS))
    is_year = "year" in column.name.lower() and is_within(1950, 2100) and not is_birth_name(column.name)
    return is_epoch_time or is_year


def find_date_columns(
    columns: Sequence[Column], matrix: ColumnMatrix, categories: np.ndarray, mask: np.ndarray
) -> list[int]:
    """Return the indices of the date columns among those selected by `mask`."""
    may_be_dates = np.isin(categories, [NameCategory.TIME, NameCategory.COUNTER, NameCategory.DATE])
    is_large = (categories == NameCategory.UNKNOWN) & (matrix.high > _R_OR_STATA_DAYS[0])
    may_be_dates |= is_large & (is_large.sum() <= _MAX_LARGE_COLUMNS)
    indices = np.flatnonzero(mask & may_be_dates & (matrix.high >= _MIN_DATE)).tolist()
    return [index for index in indices if _is_date(columns[index], NameCategory(categories[index]))]


def is_running_clock(matrix: ColumnMatrix, groups: np.ndarray | None) -> np.ndarray:
    """Return whether each column increases through each group's rows, and so acts as a trial counter."""
    rows = np.arange(matrix.values.shape[1]) if groups is None else np.argsort(groups, kind="stable")
    rows = rows[:SAMPLE_ROWS]
    starts = np.empty(0, int) if groups is None else np.flatnonzero(np.diff(groups[rows])) + 1
    by_group = np.insert(matrix.values[:, rows], starts, np.nan, axis=1)
    return sequence_detection.compute_rising_p_value(by_group) < _CLOCK_ALPHA
