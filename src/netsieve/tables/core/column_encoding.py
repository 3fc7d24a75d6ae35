"""Converts a column to the numbers of its booleans, or to the indices of known categories."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .cell_parsing import parse_number, to_cell_text
from .column_lookup import normalize_name
from .table import Column
from .value_labels import to_categorical

_BOOLEAN_VALUES = {"true": 1.0, "false": 0.0}


def convert_booleans(column: Column) -> Column:
    """Return `column` with the texts "true" and "false", in any letter case, as the numbers 1 and 0."""
    if column.text is None or not column.non_numeric_mask.any():
        return column
    codes, distinct = pd.factorize(column.text)
    booleans = np.array([_BOOLEAN_VALUES.get(text.lower(), np.nan) for text in distinct])[codes]
    return replace(column, numbers=np.where(np.isnan(booleans), column.numbers, booleans))


def encode_categories(column: Column, categories: Sequence[str], by_value: bool = True) -> np.ndarray:
    """Return each cell's index in `categories`, or NaN for a missing value or an unknown category.

    Spellings may differ as in `factorize_column`. With `by_value`, "1,5" also matches the category "1.5".
    """

    def normalize_key(text: str) -> float | str:
        number = _BOOLEAN_VALUES.get(text.lower(), parse_number(text, "."))
        return normalize_name(text) if math.isnan(number) else number

    exact_codes = {name: float(i) for i, name in enumerate(categories)}
    normalized_codes = {normalize_key(name): code for name, code in exact_codes.items()}

    def find_category(spellings: list[str]) -> float:
        candidates = (exact_codes.get(text, normalized_codes.get(normalize_key(text))) for text in spellings)
        return next((index for index in candidates if index is not None), np.nan)

    # A labelled value is matched by its label first, then by its code.
    indices, distinct = pd.factorize(to_categorical(column).get_raw_text())
    spellings = [[text] for text in distinct]
    if column.labels or by_value:
        for index, row in zip(*np.unique(indices, return_index=True), strict=True):
            code = to_cell_text(float(column.numbers[row]))
            spellings[index] += [(column.labels or {}).get(code, code), code]
    return np.array([find_category(variants) for variants in spellings])[indices]
