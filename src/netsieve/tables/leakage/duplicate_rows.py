"""Detects duplicate rows, and distinguishes them from rows that are equal by chance."""

import numpy as np
import pandas as pd

from ...common.text_formatting import format_count, format_list

_MAX_CHANCE_MATCHES = 0.01  # expected matches per row, below which equal rows count as duplicates
_ROUNDING_TOLERANCE = 1e-4  # relative to a column's interquartile range


def _encode_values(column: np.ndarray) -> np.ndarray:
    """Return a code for each value. Missing values share one, as do values that differ only by rounding.

    Such rounding occurs when one copy of a row was saved as text.
    """
    distinct, inverse = np.unique(column, return_inverse=True)
    numbers = distinct[~np.isnan(distinct)]
    if len(numbers) < 2 or not (numbers % 1).any():
        return inverse
    iqr = numbers[3 * len(numbers) // 4] - numbers[len(numbers) // 4]
    is_new = ~(np.diff(distinct, prepend=-np.inf) <= min(_ROUNDING_TOLERANCE, 0.1 / len(numbers)) * iqr)
    return (is_new.cumsum() - 1)[inverse]


def _find_first_matches(values: np.ndarray) -> np.ndarray:
    """Return, for each row, the index of the first equal row. Most rows are eliminated within a few columns."""
    candidates, codes = np.arange(len(values)), np.zeros(len(values), int)
    for column in values.T:
        codes = pd.factorize(codes * (len(values) + 1) + _encode_values(column)[candidates])[0]
        has_match = np.bincount(codes)[codes] > 1
        candidates, codes = candidates[has_match], codes[has_match]
        if not len(candidates):
            break
    _, first_indices, inverse = np.unique(codes, return_index=True, return_inverse=True)
    first_matches = np.arange(len(values))
    first_matches[candidates] = candidates[first_indices[inverse]]
    return first_matches


def _estimate_chance_matches(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the expected number of other rows equal to each of `rows`, assuming independent columns."""
    expected = np.full(len(rows), float(len(values)))
    for column in values.T:
        if (expected < _MAX_CHANCE_MATCHES).all():
            break
        codes = _encode_values(column)
        n_others = np.bincount(codes)[codes[rows]] - 2  # excluding the row and its duplicate
        expected *= (n_others + 0.5) / len(values)  # the pseudocount keeps a unique value from ruling out chance
    return expected


def encode_duplicate_rows(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a code for each row, shared only by duplicates.

    Rows that may be equal by chance, such as identical questionnaire answers, get different codes. Holding them out
    together would leave only the rows with the same answers and another label for training.
    """
    first_matches, rows = _find_first_matches(values), np.arange(len(labels))
    repeated = np.setdiff1d(first_matches[first_matches != rows], first_matches[labels != labels[first_matches]])
    duplicated = repeated[_estimate_chance_matches(values, repeated) < _MAX_CHANCE_MATCHES]
    return pd.factorize(np.where(np.isin(first_matches, duplicated), first_matches, rows))[0]


def describe_duplicates(codes: np.ndarray, lines: np.ndarray, has_groups: bool) -> list[str]:
    """Return a note on duplicate rows, if any. `codes` is from `encode_duplicate_rows`; `lines` are row numbers."""
    repeated = lines[pd.Series(codes).duplicated().to_numpy()]
    if not len(repeated):
        return []
    note = f"{format_count(len(repeated), 'duplicate row')} ({format_list(repeated)})"
    return [f"{note}, which were kept" if has_groups else f"{note}; duplicates share a fold"]
