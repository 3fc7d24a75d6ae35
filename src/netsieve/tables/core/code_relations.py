"""How two discrete columns relate: whether one is nested in the other, or they are crossed."""

import numpy as np
import pandas as pd

from .table import Column


def is_discrete(column: Column) -> bool:
    return column.kind == "text" or column.is_integer


def count_distinct_pairs(first: np.ndarray, second: np.ndarray) -> int:
    """Return the number of distinct pairs of codes in `first` and `second`."""
    return len(pd.unique((first + 1) * (second.max() + 2) + second + 1))


def is_crossed(column: Column, groups: np.ndarray) -> bool:
    """Return whether most `groups` have most values of `column`, each only a few times."""
    n_groups, n_cells = groups.max() + 1, count_distinct_pairs(column.codes, groups)
    n_values = column.n_distinct
    return bool(n_values >= 4 and n_groups > 1 and 2 * n_cells > n_values * n_groups and 4 * n_cells >= len(groups))


def is_nested_in(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether each of `codes` occurs with only one of `labels`."""
    return count_distinct_pairs(codes, labels) == len(np.unique(codes))
