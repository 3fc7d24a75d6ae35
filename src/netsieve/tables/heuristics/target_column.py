"""Parses the target column as classes or as a continuous outcome."""

from collections.abc import Sequence

import numpy as np

from ...common.diagnostics import Diagnostic, Resolution
from ...common.text_formatting import format_list
from ..core.cell_diagnostics import get_validated_numbers
from ..core.cell_parsing import parse_number, to_cell_text
from ..core.censored_values import describe_substitutions, substitute_limits
from ..core.column_encoding import encode_categories
from ..core.column_matrix import ColumnMatrix
from ..core.factor_levels import FactorLevels, factorize_column
from ..core.table import Column, Table
from ..core.table_errors import MAX_CLASSES, TableError
from ..core.value_labels import to_categorical
from . import missing_value_codes

_MAX_UNAMBIGUOUS_CLASSES = 6
_MAX_NUMBERED_CLASSES = 10  # beyond which they must have many rows each
_MIN_RANGE = 1e-50  # variances of squared errors need its fourth power to stay far above the smallest float


def is_continuous_column(column: Column) -> bool:
    """Return whether `column` holds a score rather than classes. Raise TableError if it could be either."""
    count, n_rows = column.n_distinct, len(column.numbers)
    if not column.is_numeric or count <= _MAX_UNAMBIGUOUS_CLASSES:
        return False
    is_sparse = count > n_rows / 5 or (count > 20 and np.bincount(column.codes).min() < 3)
    is_score = count > _MAX_NUMBERED_CLASSES and (is_sparse or count > MAX_CLASSES or not column.is_integer)
    if is_score or count > n_rows / 2:
        return True
    message = f"The target {column.name!r} has {count} different numbers, which could be classes or a score."
    resolutions = [
        Resolution("Read them as a score, if they are in order as a rating is", {"task": "continuous"}),
        Resolution("Read them as unordered classes", {"task": "classes"}),
    ]
    raise TableError.from_diagnostics(Diagnostic("ambiguous_task", message, [column.name], resolutions))


def parse_class_labels(column: Column) -> FactorLevels:
    """Return the classes of `column`. Raise TableError if there are fewer than two, or too many for its rows."""
    count, n_rows = column.n_distinct, len(column.numbers)
    if count > MAX_CLASSES or count > max(2, n_rows / 2):
        hint = " For a score, give --task continuous." if column.is_numeric else ""
        raise TableError(
            f"The target {column.name!r} has {count:,} different values in {n_rows:,} rows. It needs a few classes (at"
            f" most {MAX_CLASSES}) with several rows each.{hint}"
        )
    labels = factorize_column(to_categorical(column) if count <= _MAX_NUMBERED_CLASSES else column)
    if len(labels.names) < 2:
        raise TableError(f"The target {column.name!r} has only one class, {labels.names[0]!r}. It needs two or more.")
    return labels


def validate_scale(column: Column) -> None:
    """Raise if a numeric target or covariate varies, but too little for its variance to be computed."""
    value_range = np.nanmax(column.numbers) - np.nanmin(column.numbers)
    if 0 < value_range < _MIN_RANGE:
        raise TableError(
            f"The values of {column.name!r} span only {value_range:.2g}; the minimum is {_MIN_RANGE:g}. Rescale them."
        )


def parse_continuous_target(table: Table, column: Column) -> tuple[np.ndarray, list[str]]:
    """Return the numbers in `column`, and notes on censored values. Raise TableError unless all are clear."""
    if np.isnan(column.numbers).all():
        cells = table.format_cells(column, ~column.missing_mask)
        raise TableError(f"A continuous target needs numbers, but {column.name!r} has {cells}.")
    substitution = substitute_limits(column)
    numbers = get_validated_numbers(table, substitution.column)
    if (is_missing := np.isnan(numbers)).any():
        cells = table.format_cells(column, is_missing)
        raise TableError(f"A continuous target needs numbers, but {column.name!r} has {cells}. Declare --missing.")
    validate_scale(substitution.column)
    return numbers, describe_substitutions([substitution])


def find_class(name: str, classes: list[str], option: str) -> int:
    """Return the index in `classes` of the class that `option` gives as `name`, in any of its spellings."""
    column = Column(option, np.array([parse_number(name, ".")]), np.array([name], object), declared_categorical=True)
    (index,) = encode_categories(column, classes)
    if np.isnan(index):
        raise TableError(f"{option} names {name!r}, but the classes are {format_list(classes, 12)}.")
    return int(index)


def find_required_column_codes(
    table: Table, columns: Sequence[Column]
) -> tuple[dict[str, list[str]], list[Diagnostic]]:
    """Return the missing-value codes, by name, of the `columns` that decide which rows are used, such as the target.

    Also return a diagnostic if some may be real values.
    """
    rows = np.arange(len(table.lines))
    is_numeric = np.array([column.is_numeric for column in columns], bool)
    by_index = missing_value_codes.find_missing_codes(
        columns, ColumnMatrix.from_columns(columns, len(rows)), is_numeric, rows
    )
    detected = {columns[index].name: codes for index, codes in by_index.items()}
    texts = {name: list(map(to_cell_text, codes.values)) for name, codes in detected.items()}
    return texts, missing_value_codes.diagnose_uncertain_codes(table, detected)
