"""Target leakage detection for regression: copies of the outcome, its bins, and items that sum to it."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...common.arrays import compute_correlations, compute_ranks, renumber_codes
from ..core.code_relations import is_nested_in
from ..core.column_matrix import ColumnMatrix
from ..core.table import Column
from .stimulus_leakage import is_stimulus
from .target_leaks import TargetLeak
from .threshold_leakage import is_threshold_leak

_TRIM_PROPORTION = 0.04  # proportion of rows that may be data-entry errors
_COPY_THRESHOLD = 0.995  # Pearson or Spearman
_SCREENING_CORRELATION = 0.5
_MIN_CASES = 10
_MAX_ROWS = 2000
_MAX_BINS = 10
_MAX_ITEMS = 120
_PURSUIT_ITERATIONS = 6
_MIN_CONTRIBUTION = 0.15  # relative to the largest item's contribution
_MIN_TERM_SD = 1e-3  # relative to the outcome's
_MAX_MISSING = 0.1  # proportion of an item's values
# The proportion of variance that rounding may leave unexplained, for an unweighted sum and for any other formula.
_SUM_TOLERANCE, _FORMULA_TOLERANCE = 1e-2, 1e-6


def _compute_correlations(columns: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Return the correlation of each row of `columns` with `outcome`, ignoring NaN; 0 below `_MIN_CASES` values."""
    (coefficients,) = np.nan_to_num(compute_correlations(outcome[None], columns.T), posinf=0, neginf=0)
    return coefficients * (np.count_nonzero(~np.isnan(columns), axis=1) >= _MIN_CASES)


def _find_inliers(residuals: np.ndarray) -> np.ndarray:
    """Return the row indices, except the `_TRIM_PROPORTION` with the largest absolute `residuals`."""
    return np.argsort(np.abs(residuals))[: len(residuals) - int(_TRIM_PROPORTION * len(residuals))]


def _measure_similarity(values: np.ndarray, outcome: np.ndarray) -> float:
    """Return the larger of the absolute Pearson and Spearman correlations, after trimming outliers."""
    present = ~np.isnan(values)
    ranks, outcome_ranks = compute_ranks(values[present]), compute_ranks(outcome[present])
    rows = _find_inliers(_fit_least_squares(ranks[None], outcome_ranks)[1])
    pearson = _compute_correlations(values[present][rows][None], outcome[present][rows])
    spearman = _compute_correlations(compute_ranks(ranks[rows])[None], compute_ranks(outcome_ranks[rows]))
    return max(abs(pearson.item()), abs(spearman.item()))


def _winsorize_rows(columns: np.ndarray) -> np.ndarray:
    """Clip `_TRIM_PROPORTION` of the values at each end of each row of `columns`."""
    ordered = np.sort(columns, axis=1)
    n_present = (~np.isnan(columns)).sum(axis=1, keepdims=True)
    n_clipped = (_TRIM_PROPORTION * n_present).astype(int)
    low = np.take_along_axis(ordered, n_clipped, 1)
    high = np.take_along_axis(ordered, n_present - 1 - n_clipped, 1)
    return np.clip(columns, low, high)


def _fit_least_squares(items: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and residuals of regressing `outcome` on `items`, (n_items, n_rows)."""
    centred = (items - items.mean(axis=1, keepdims=True)).T
    scales = centred.std(axis=0) + 1e-300
    coefficients = np.linalg.lstsq(centred / scales, outcome - outcome.mean(), 1e-9)[0] / scales
    return coefficients, outcome - outcome.mean() - centred @ coefficients


def _select_items(values: np.ndarray, outcome: np.ndarray, max_items: int) -> np.ndarray:
    """Return the indices in `values` that best predict `outcome`, by subspace pursuit over `max_items` at a time."""
    filled = np.where(np.isnan(values), np.nanmean(values, axis=1, keepdims=True), values)
    kept = np.empty(0, int)
    residuals = outcome
    for _ in range(_PURSUIT_ITERATIONS if len(values) > max_items else 1):
        order = np.argsort(-np.abs(_compute_correlations(filled, residuals)))
        active = pd.unique(np.concatenate([kept, order]))[:max_items]
        coefficients, residuals = _fit_least_squares(filled[active], outcome)
        contributions = np.abs(coefficients) * filled[active].std(axis=1)
        kept = active[np.argsort(-contributions)[: 2 * max_items // 3]]
    return active[contributions > _MIN_CONTRIBUTION * contributions.max()]


def _find_formula_terms(items: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Return the indices of the `items`, (n_items, n_rows), of which `outcome` is a linear function, up to rounding."""
    rows = np.flatnonzero(~np.isnan(items).any(axis=0))
    if len(items) < 2 or len(rows) < len(items) + _MIN_CASES or not np.ptp(outcome[rows]):
        return np.empty(0, int)
    if len(rows) > 2 * len(items):
        _, residuals = _fit_least_squares(items[:, rows], outcome[rows])
        rows = rows[_find_inliers(residuals)]
    coefficients, residuals = _fit_least_squares(items[:, rows], outcome[rows])
    residual_variance = residuals @ residuals / (len(rows) - len(items) - 1)
    unexplained = residual_variance / (outcome[rows].var() + 1e-300)
    # Mistyped rows can make other columns seem to contribute, until those rows are trimmed.
    terms = np.flatnonzero(np.abs(coefficients) * items[:, rows].std(axis=1) > _MIN_TERM_SD * outcome[rows].std())
    weights = np.abs(coefficients[terms])
    # Questionnaire items are integers with equal weights.
    is_item_sum = len(terms) and np.ptp(weights) < 0.1 * weights.max() and not (np.nan_to_num(items[terms]) % 1).any()
    return terms if unexplained < (_SUM_TOLERANCE if is_item_sum else _FORMULA_TOLERANCE) else terms[:0]


def _find_summed_items(
    matrix: ColumnMatrix, is_candidate: np.ndarray, outcome: np.ndarray, rows: np.ndarray
) -> list[int]:
    """Return the indices of the columns that add up to `outcome`, if any.

    Integer columns are searched on their own first, because a search over a wide table easily misses them.
    """
    is_candidate = is_candidate & (np.isnan(matrix.values[:, rows]).mean(axis=1) <= _MAX_MISSING)
    max_items = min(_MAX_ITEMS, len(rows) - _MIN_CASES, 2 * len(rows) // 3)
    for mask in is_candidate & matrix.is_integer, is_candidate:
        indices = np.flatnonzero(mask)
        if min(len(indices), max_items) < 2:
            continue
        values = matrix.values[indices][:, rows]
        items = _select_items(values, outcome[rows], max_items)
        if len(terms := _find_formula_terms(values[items], outcome[rows])):
            return sorted(indices[items[terms]].tolist())
    return []


def _find_discrete_leak(column: Column, outcome: np.ndarray, groups: np.ndarray, n_columns: int) -> TargetLeak | None:
    """Return a leak if the discrete `column` determines `outcome` or is a binned copy of it."""
    present, codes = ~column.missing_mask, renumber_codes(outcome)
    if column.n_distinct < 2:
        return None
    if is_stimulus(column, codes, 2, groups):
        return TargetLeak([column.name], "fixes", 1.0, is_stimulus=True)
    n_cases = len(pd.unique(groups * (codes.max() + 1) + codes))
    if 3 * column.n_distinct <= n_cases and is_nested_in(column.codes, codes):
        return TargetLeak([column.name], "fixes", 1.0)
    may_be_binned = column.n_distinct <= _MAX_BINS and present.mean() > 0.5
    if may_be_binned and is_threshold_leak(outcome[present], column.codes[present], groups[present], n_columns):
        return TargetLeak([column.name], "bands", 1.0)
    return None


def find_regression_leaks(
    columns: Sequence[Column], matrix: ColumnMatrix, is_category: np.ndarray, outcome: np.ndarray, groups: np.ndarray
) -> list[TargetLeak]:
    """Return the single columns, and any set of items, that reveal the continuous `outcome`."""
    # Rows with the same group and outcome count as one case.
    rows = np.flatnonzero(~pd.DataFrame({"group": groups, "outcome": outcome}).duplicated())
    rows = rows[:: math.ceil(len(rows) / _MAX_ROWS)]
    sample = matrix.values[:, rows]
    winsorized = _winsorize_rows(sample)
    references = outcome[rows], compute_ranks(outcome[rows])
    strengths = np.maximum(*(np.abs(_compute_correlations(winsorized, reference)) for reference in references))
    by_index = {}
    for index in np.flatnonzero(is_category | (strengths >= _SCREENING_CORRELATION)).tolist():
        column = columns[index]
        is_discrete = is_category[index] or matrix.is_integer[index]
        if is_discrete and (leak := _find_discrete_leak(column, outcome, groups, len(columns))):
            by_index[index] = leak
        elif not is_category[index] and (score := _measure_similarity(sample[index], outcome[rows])) >= _COPY_THRESHOLD:
            by_index[index] = TargetLeak([column.name], "copy", score)
    if any(columns[index].declared_categorical for index in np.flatnonzero(is_category).tolist()):
        # SPSS declares many rating items categorical, and their codes may still add up.
        matrix = ColumnMatrix.from_columns(columns, len(outcome))
    is_candidate = (~is_category | np.array([column.declared_categorical for column in columns], bool)) & (
        matrix.low < matrix.high
    )
    is_candidate[list(by_index)] = False
    leaks = list(by_index.values())
    if items := _find_summed_items(matrix, is_candidate, outcome, rows):
        kind = "sum" if len(items) > 2 else "change"
        leaks.append(TargetLeak([columns[index].name for index in items], kind, 1.0))
    return leaks
