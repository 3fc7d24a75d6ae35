"""Stacks columns into one array, so that a check can be vectorised over thousands of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .table import Column

SAMPLE_ROWS = 400  # enough for a screening test
_PRECHECK_ROWS = 8
_CHUNK_CELLS = 2**16


@dataclass(frozen=True)
class ColumnMatrix:
    """The numbers of several columns, with each column's minimum, maximum and whether it holds only integers."""

    values: np.ndarray  # (n_columns, n_rows); NaN at missing and non-numeric cells
    low: np.ndarray
    high: np.ndarray
    is_integer: np.ndarray

    @classmethod
    def from_columns(cls, columns: Sequence[Column], n_rows: int) -> Self:
        values = np.array([column.numbers for column in columns]).reshape(len(columns), n_rows)
        low = np.fmin.reduce(values, axis=1)
        high = np.fmax.reduce(values, axis=1)
        is_integer = np.isfinite(low) & np.isfinite(high) & ~_has_fractions(values[:, :_PRECHECK_ROWS])
        is_integer[is_integer] = ~_has_fractions(select_rows(values, is_integer))
        return cls(values, low, high, is_integer)

    def take(self, mask: np.ndarray) -> Self:
        return type(self)(select_rows(self.values, mask), self.low[mask], self.high[mask], self.is_integer[mask])

    def set_column(self, index: int, numbers: np.ndarray) -> None:
        self.values[index] = numbers
        self.low[index] = np.fmin.reduce(numbers)
        self.high[index] = np.fmax.reduce(numbers)
        self.is_integer[index] = not _has_fractions(numbers[None])[0]


def select_rows(array: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return `array[mask]`, without a copy if `mask` selects every row."""
    return array if mask.all() else array[mask]


def _has_fractions(values: np.ndarray) -> np.ndarray:
    """Return whether each row of `values` has a non-integer. Chunking keeps the rounded copy in cache."""
    chunks = np.array_split(values, 1 + values.size // _CHUNK_CELLS)
    return np.concatenate([(chunk > np.floor(chunk)).any(axis=1) for chunk in chunks])
