"""Builds the subgroups for --by."""

from collections.abc import Collection, Iterable

import numpy as np

from ...common.arrays import assign_quantile_bins
from ..core.cell_diagnostics import get_validated_numbers
from ..core.censored_values import substitute_limits
from ..core.factor_levels import FactorLevels, factorize_column
from ..core.table import Column, Table
from ..core.table_errors import TableError
from ..core.value_labels import to_categorical

MAX_SUBGROUPS = 50
_MAX_UNBINNED_VALUES = 6
_BIN_COUNT = 3


def _bin_into_tertiles(table: Table, column: Column) -> FactorLevels:
    numbers = get_validated_numbers(table, substitute_limits(column).column)
    present = ~np.isnan(numbers)
    codes = np.full(len(numbers), -1)
    codes[present] = assign_quantile_bins(numbers[present], _BIN_COUNT)
    bins = (numbers[codes == code] for code in range(codes.max() + 1))
    return FactorLevels(codes, [f"{values.min():.6g} to {values.max():.6g}" for values in bins], [])


def select_subgroup_covariates(covariates: Iterable[Column], categorical_names: Collection[str]) -> list[Column]:
    """Return the covariates that get subgroup scores without --by: categories, and numbers with two values."""
    limits = dict.fromkeys(categorical_names, MAX_SUBGROUPS)
    return [column for column in covariates if 2 <= column.n_distinct <= limits.get(column.name, 2)]


def build_subgroups(table: Table, column: Column, is_category: bool) -> FactorLevels:
    """Return the levels of a categorical `column`, or the tertiles of a numeric one. Missing values get code -1."""
    if column.is_numeric and not is_category and column.n_distinct > _MAX_UNBINNED_VALUES:
        return _bin_into_tertiles(table, column)
    if not 0 < column.n_distinct <= MAX_SUBGROUPS:
        expected = f"from 1 to {MAX_SUBGROUPS}, or numbers"
        raise TableError(f"--by {column.name!r} has {column.n_distinct:,} values. It needs {expected}.")
    return factorize_column(to_categorical(column))
