"""Detects metadata columns, which are not measurements: IDs, row numbers, counters, dates and names.

Tables are usually sorted by class or collected one class after another, so a model can score well from these alone. The
weaker the evidence from a column's name, the stronger the evidence from its values must be.
"""

import re
from collections.abc import Sequence

import numpy as np

from ...common.arrays import find_first_rows
from ..core.cell_parsing import is_digit_code
from ..core.code_relations import count_distinct_pairs, is_discrete
from ..core.column_matrix import SAMPLE_ROWS, ColumnMatrix, select_rows
from ..core.column_name_patterns import (
    NameCategory,
    classify_name,
    is_id_name,
    is_location_name,
    is_stimulus_name,
    join_words,
)
from ..core.factor_levels import FactorLevels
from ..core.table import Column, Table
from . import sequence_detection
from .timestamp_detection import find_date_columns, is_running_clock

ROW_ID = "row ID"
OTHER_ID = "ID"
GROUP_ID = "names the group"
PERSONAL_NAME = "name"
COUNTER = "trial counter"
DATE = "date"
CLOCK = "clock"
FREE_TEXT = "free text"
IDENTIFYING_REASONS = (ROW_ID, GROUP_ID, PERSONAL_NAME, FREE_TEXT)  # their values may identify a participant

MAX_CATEGORIES = 200
_MIN_ID_COUNT = 5
_AGE_RANGE = (5, 100)
_FAMILYWISE_ALPHA = 1e-3  # per table, of mistaking a measurement for a numbering on its values alone
_HINTED_ALPHA = 0.01
_MIN_PURITY = 0.85  # proportion of rows; the rest may be typos, or participants who share a name
_ID_OR_COUNTER = [NameCategory.SUBJECT, NameCategory.ID, NameCategory.COUNTER]
_NUMBERS = re.compile(r"\d+")


def _classify_text_column(column: Column, category: NameCategory, groups: np.ndarray | None) -> str | None:
    n_distinct, n_rows = column.n_distinct, len(column.numbers)
    present = ~column.missing_mask
    if n_distinct == n_rows >= _MIN_ID_COUNT:
        return ROW_ID
    if n_distinct > min(MAX_CATEGORIES, max(2, n_rows / 2), present.sum() - 1):
        return FREE_TEXT
    if n_distinct <= 2:
        return None
    purity = n_distinct / n_rows if groups is None else _compute_purity(column.codes[present], groups[present])
    if purity >= _MIN_PURITY:
        return GROUP_ID
    # Unlike a drug's name, a child's is shared by few.
    are_rarely_shared = join_words(column.name).endswith("name") and n_distinct >= _MIN_ID_COUNT and purity >= 0.4
    has_person_header = category in (NameCategory.SUBJECT, NameCategory.PERSONAL_NAME)
    return PERSONAL_NAME if are_rarely_shared or has_person_header else None


def _compute_purity(codes: np.ndarray, groups: np.ndarray) -> float:
    """Return the proportion of rows whose group is the modal group for their code."""
    n_groups = groups.max() + 1
    pairs, counts = np.unique(codes * n_groups + groups, return_counts=True)
    modal_counts = np.zeros(codes.max() + 1, int)
    np.maximum.at(modal_counts, pairs // n_groups, counts)
    return modal_counts.sum() / len(codes)


def _is_numbering(values: np.ndarray, categories: np.ndarray, is_padded: np.ndarray, alpha: float) -> np.ndarray:
    """Return whether each column of `values` is a serial number of its units, which are rows or groups."""
    is_numbering = np.zeros(len(values), bool)
    if values.shape[1] < _MIN_ID_COUNT:
        return is_numbering
    is_serial = (categories == NameCategory.SERIAL) | is_padded
    is_hinted = is_serial | (categories == NameCategory.NUMBERED)
    head = np.sort(values[:, :SAMPLE_ROWS], axis=1)
    has_few_repeats = np.mean(head[:, 1:] == head[:, :-1], axis=1) <= 0.5
    indices = np.flatnonzero(has_few_repeats | is_hinted)
    values, is_serial, is_hinted = values[indices], is_serial[indices], is_hinted[indices]

    spacing = sequence_detection.compute_spacing(values)
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    may_be_ages = (low >= _AGE_RANGE[0]) & (high <= _AGE_RANGE[1])  # a study may have one participant of each age
    starts_low = low <= np.maximum(1, 0.1 * spacing.n_distinct)
    may_be_resorted = is_hinted | starts_low | ((spacing.density >= 0.9) & ~may_be_ages)
    is_mostly_distinct = spacing.distinct_proportion >= sequence_detection.MIN_DISTINCT_PROPORTION
    p_values = np.where(may_be_resorted, spacing.p_value, 1)
    p_values *= np.where(is_mostly_distinct, sequence_detection.compute_rising_p_value(values), 1)
    restarts_once = (spacing.distinct_proportion >= 0.45) & (low <= 1) & (high - low < 1.1 * spacing.n_distinct)
    has_many_values = ((spacing.distinct_proportion >= 0.9) | restarts_once) & (spacing.n_distinct >= _MIN_ID_COUNT)
    is_numbering[indices] = (p_values < np.where(is_hinted, _HINTED_ALPHA, alpha)) | (is_serial & has_many_values)
    return is_numbering


def _matches_group_ids(values: np.ndarray, ids: Sequence[str]) -> np.ndarray:
    """Return whether each column of `values`, (n_columns, n_groups), equals the number within each of `ids`."""
    ids = ids[:SAMPLE_ROWS]
    numbers = np.array([float(max(_NUMBERS.findall(text), key=len, default="nan")) for text in ids])
    # A number that many IDs share is a day or a dose. Each of two classes may be numbered from 1.
    if len(set(numbers[~np.isnan(numbers)].tolist())) < max(_MIN_ID_COUNT, len(ids) / 3):
        return np.zeros(len(values), bool)
    return np.mean(values[:, : len(ids)] == numbers, axis=1) >= _MIN_PURITY


def _is_group_counter(matrix: ColumnMatrix, groups: FactorLevels, rows: np.ndarray, alpha: float) -> np.ndarray:
    """Return whether each column has every number once per group, in any order. `rows` samples complete groups."""
    largest_group = np.bincount(groups.codes).max()
    is_candidate = np.isin(matrix.low, (0, 1)) & (matrix.high <= 1.5 * largest_group)
    values = select_rows(matrix.values[:, rows], is_candidate)
    is_counter = np.zeros(len(is_candidate), bool)
    is_counter[is_candidate] = sequence_detection.compute_uniqueness_p_value(values, groups.codes[rows]) < alpha
    return is_counter


def _find_group_level_columns(values: np.ndarray, groups: FactorLevels, rows: np.ndarray) -> np.ndarray:
    """Return the indices of the columns that keep the value of their group's first row in nearly all of `rows`."""
    reference_rows = find_first_rows(groups.codes)[groups.codes[rows]]
    is_later = reference_rows != rows
    changes = np.abs(values[:, rows[is_later]] - values[:, reference_rows[is_later]]) > 0
    return np.flatnonzero(changes.sum(axis=1) <= (1 - _MIN_PURITY) * is_later.sum())


def _classify_integers(
    matrix: ColumnMatrix, categories: np.ndarray, is_padded: np.ndarray, groups: FactorLevels | None
) -> np.ndarray:
    """Return the reason to exclude each integer column of `matrix`, or "" to keep it."""
    values = matrix.values
    reasons = np.full(len(values), "", object)
    alpha = _FAMILYWISE_ALPHA / max(len(values), 1)
    reasons[sequence_detection.compute_counter_p_value(values) < alpha] = COUNTER
    if groups is not None and len(groups.names) < len(groups.codes):
        # Sample complete groups, since a counter may be in any order.
        last_sampled = np.searchsorted(np.bincount(groups.codes).cumsum(), SAMPLE_ROWS)
        rows = np.flatnonzero(groups.codes <= last_sampled)
        reasons[_is_group_counter(matrix, groups, rows, alpha)] = COUNTER

        indices = _find_group_level_columns(values, groups, rows)
        first = find_first_rows(groups.codes)
        by_id = values[np.ix_(indices, first)]
        by_appearance = values[np.ix_(indices, np.sort(first))]
        is_copy = _is_numbering(by_appearance, categories[indices], is_padded[indices], alpha)
        is_copy |= _matches_group_ids(by_id, groups.names)
        for ordered in by_id, by_appearance:
            is_copy |= sequence_detection.compute_counter_p_value(ordered) < alpha
        reasons[indices[is_copy]] = GROUP_ID
    elif groups is not None:
        reasons[_matches_group_ids(values[:, find_first_rows(groups.codes)[:SAMPLE_ROWS]], groups.names)] = GROUP_ID
    reasons[_is_numbering(values, categories, is_padded, alpha)] = ROW_ID
    return reasons


def find_metadata_columns(
    table: Table, columns: Sequence[Column], matrix: ColumnMatrix, groups: FactorLevels | None
) -> dict[int, str]:
    """Return the reason to exclude each metadata column, by index into `columns`. `matrix` holds their numbers."""
    categories = np.array([classify_name(column.name) for column in columns], int)
    if table.has_header and columns and columns[0].name == "column_1":  # as pandas and R save their row numbers
        categories[0] = NameCategory.SERIAL
    group_codes = None if groups is None else groups.codes
    reasons = np.full(len(columns), "", object)
    is_padded = np.zeros(len(columns), bool)
    is_duration = np.zeros(len(columns), bool)
    is_number = matrix.low < matrix.high
    for index, column in enumerate(columns):
        if column.text is None:
            continue
        if column.kind == "date":
            reasons[index] = DATE
        elif column.kind == "text":
            reasons[index] = _classify_text_column(column, NameCategory(categories[index]), group_codes) or ""
        else:
            is_duration[index] = column.kind == "duration"
            is_padded[index] = any(map(is_digit_code, column.text[:SAMPLE_ROWS]))
        # IDs that the file declares categorical are still checked as numbers.
        may_be_declared_ids = column.declared_categorical and not column.labels and not reasons[index]
        is_number[index] &= column.is_numeric or may_be_declared_ids

    is_number &= ~np.isinf(matrix.low) & ~np.isinf(matrix.high)
    has_several_steps = matrix.is_integer & (matrix.high >= matrix.low + 2)
    is_exact_sequence = sequence_detection.is_exact_sequence(matrix)
    mask = is_number & has_several_steps & ~is_duration & (is_exact_sequence | (categories != NameCategory.MEASUREMENT))
    reasons[mask] = _classify_integers(matrix.take(mask), categories[mask], is_padded[mask], groups)
    for index in np.flatnonzero(is_number & np.isin(categories, _ID_OR_COUNTER)).tolist():
        category = NameCategory(categories[index])
        reasons[index] = reasons[index] or _classify_by_name(columns[index], category, group_codes)
    is_time = is_number & np.isin(categories, [NameCategory.TIME, NameCategory.DATE])
    reasons[np.flatnonzero(is_time)[is_running_clock(matrix.take(is_time), group_codes)]] = CLOCK
    reasons[find_date_columns(columns, matrix, categories, is_number)] = DATE
    return {index: reasons[index] for index in np.flatnonzero(reasons != "").tolist()}


def _is_plausible_counter(column: Column, groups: np.ndarray) -> bool:
    """Return whether `column` rarely decreases within a group, has no repeats there, or uses its values evenly.

    The test is lenient, since it applies only to a column that is named as a counter.
    """
    present = ~column.missing_mask
    numbers, groups = column.numbers[present], groups[present]
    n_cells = count_distinct_pairs(column.codes[present], groups)
    if n_cells == len(np.unique(groups)):
        return False
    order = np.argsort(groups, kind="stable")
    steps = np.diff(numbers[order])[np.diff(groups[order]) == 0]
    counts = np.bincount(column.codes[present])
    return bool(np.mean(steps >= 0) >= 0.9 or n_cells == len(numbers) or 2 * counts.min() >= counts.max())


def _classify_by_name(column: Column, category: NameCategory, groups: np.ndarray | None) -> str:
    """Return the exclusion reason for a numeric column named as an ID or counter, or "" if its values disagree."""
    is_integer = not (column.numbers % 1 > 0).any()
    if category is NameCategory.COUNTER:
        return COUNTER if is_integer and groups is not None and _is_plausible_counter(column, groups) else ""
    if column.n_distinct <= 2:  # patient may be yes or no
        return ""
    present = ~column.missing_mask
    n_cases = present.sum() if groups is None else count_distinct_pairs(column.codes[present], groups[present])
    # A test of odour identification is not an ID, since participants share its scores.
    is_shared = column.n_distinct < 0.9 * n_cases
    is_named_id = category is NameCategory.SUBJECT or is_location_name(column.name) or is_stimulus_name(column.name)
    if not (is_named_id or (is_integer and not is_shared)):
        return ""
    return ROW_ID if column.n_distinct == len(column.numbers) else OTHER_ID


def find_id_columns(table: Table, columns: Sequence[Column]) -> list[Column]:
    """Return the `columns` that identify a row or a subject."""
    reasons = find_metadata_columns(table, columns, ColumnMatrix.from_columns(columns, len(table.lines)), None)
    return [
        column
        for index, column in enumerate(columns)
        if reasons.get(index) == ROW_ID or (is_id_name(column.name) and is_discrete(column))
    ]
