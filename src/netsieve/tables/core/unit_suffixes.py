"""Reads a column whose numbers are followed by the same unit, as in "72 kg"."""

import re
from collections.abc import Iterable
from dataclasses import replace
from statistics import mode

import numpy as np
import pandas as pd

from .column_name_patterns import is_id_name
from .table import MIN_MEASURED_VALUES, Column, Table
from .type_inference import DecimalSeparatorHints, parse_columns

_MIN_UNIT_PROPORTION = 0.8  # of the distinct cells; the others are reported as text among numbers
_QUANTITY = re.compile(r"([<>≤≥]? ?[-+]?\d+(?:[.,]\d+)*) ?([°/]?[^\W\d_][\w/°.^]{0,11})")


def find_unit(column: Column) -> str | None:
    """Return the unit of the text `column`. Beside plain numbers, a suffix may change the scale, as in 1.2k."""
    if column.kind != "text" or column.declared_categorical or len(column.words) < MIN_MEASURED_VALUES:
        return None
    if is_id_name(column.name) or not any(map(_QUANTITY.fullmatch, column.words[:MIN_MEASURED_VALUES])):
        return None
    units = [match[2] for word in column.words if (match := _QUANTITY.fullmatch(word))]
    unit = mode(units)
    is_dominant = sum(other.casefold() == unit.casefold() for other in units) >= _MIN_UNIT_PROPORTION * len(
        column.words
    )
    return unit if is_dominant and np.isnan(column.numbers).all() else None


def strip_unit(column: Column, unit: str | None, decimal: str | None) -> Column:
    """Return `column` parsed again without `unit`. Cells with another unit remain text."""
    if unit is None or not column.words:
        return column
    codes, texts = pd.factorize(column.get_raw_text())
    matches = zip(map(_QUANTITY.fullmatch, texts), texts, strict=True)
    stripped = [match[1] if match and match[2].casefold() == unit.casefold() else text for match, text in matches]
    (parsed,) = parse_columns([column.name], [np.array(stripped, object)[codes]], DecimalSeparatorHints(decimal))
    return replace(parsed, lines=column.lines, declared_limits=column.declared_limits)


def strip_units(table: Table, columns: Iterable[Column]) -> tuple[Table, dict[str, str]]:
    """Return `table` with the unit removed from each of `columns` that has one, and those units by column name."""
    units = {column: unit for column in columns if column.text is not None and (unit := find_unit(column))}
    stripped = (strip_unit(column, unit, table.decimal) for column, unit in units.items())
    return table.replace_columns(stripped), {column.name: unit for column, unit in units.items()}
