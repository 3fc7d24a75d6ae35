"""Parses and applies the conditions of --where, such as visit=1,2 or age>=65. They are never evaluated as code."""

import math
import operator
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...common.text_formatting import format_count, format_list
from ..core import cell_codes
from ..core.cell_diagnostics import get_validated_numbers
from ..core.cell_parsing import is_missing_token, parse_number
from ..core.censored_values import substitute_limits
from ..core.column_encoding import encode_categories
from ..core.column_lookup import expand_to_names, find_name_matches, normalize_name
from ..core.column_name_patterns import is_id_name
from ..core.factor_levels import factorize_column
from ..core.id_privacy import redact_condition
from ..core.read_options import RowFilter
from ..core.table import Column, Table
from ..core.table_errors import TableError
from ..core.unit_suffixes import find_unit, strip_unit
from ..core.value_labels import to_categorical
from ..heuristics.id_patterns import normalize_ids
from ..heuristics.target_column import find_required_column_codes

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_OPERATOR = re.compile(r"!=|<=|>=|==(?!$)|[=<>]")
_MAX_LISTED_VALUES = 20


class _Condition(NamedTuple):
    text: str
    name: str
    operator: str
    value: str


def _parse_condition(text: str, names: Sequence[str]) -> _Condition:
    """Split `text` at the last operator that follows one of `names`, which may hold an operator themselves."""
    splits = [
        _Condition(text, text[: match.start()].strip(), match[0], text[match.end() :].strip())
        for match in _OPERATOR.finditer(text)
    ]
    if not splits:
        raise TableError(f"--where takes COL=A,B, or one of != < <= > >= in place of =; got {text!r}.")
    return next((split for split in splits[::-1] if find_name_matches(split.name, names)), splits[0])


def _make_value_error(condition: _Condition, problem: str, column: Column) -> TableError:
    levels = factorize_column(to_categorical(column)).names
    if column.is_numeric and len(levels) > _MAX_LISTED_VALUES:
        values = f"{len(levels):,} values, from {np.nanmin(column.numbers):g} to {np.nanmax(column.numbers):g}"
    else:
        values = f"the values {format_list(levels, _MAX_LISTED_VALUES)}" if levels else "no values"
    return TableError(f"--where {condition.text!r} {problem}. Column {column.name!r} has {values}.")


def _match_value(column: Column, value: str) -> np.ndarray:
    """Return the mask of the cells that equal `value` as written, or else by number, label or spelling."""
    text, is_id = column.get_raw_text(), is_id_name(column.name)
    if is_missing_token(value) and not (value and (text == value).any()):
        return column.missing_mask
    if is_id and any(map(str.isalpha, value)):
        return np.array(normalize_ids(text), object) == normalize_ids([value])[0]
    if (is_equal := text == value).any() and (is_id or not column.is_numeric):
        levels = factorize_column(column, verbatim=is_id).codes
        return np.isin(levels, levels[is_equal])
    return encode_categories(column, [value]) == 0


def _split_values(column: Column, condition: _Condition) -> list[str]:
    """Return the values that `condition` lists. A comma may also belong to a value, or be its decimal mark."""
    parts = [part.strip() for part in condition.value.split(",")]
    if column.is_numeric:
        if (
            len(parts) != 2
            or not (column.numbers == (number := parse_number(condition.value, ","))).any()
            or number % 1 == 0
        ):
            return parts
        if all(_match_value(column, part).any() for part in parts):
            raise _make_value_error(condition, f"is ambiguous; write {number:g}, or a space after the comma", column)
        return [str(number)]
    values, parts, known = [], condition.value.split(","), set(map(normalize_name, column.words))
    while parts:
        count = max(
            n for n in range(1, min(len(parts), 5) + 1) if n == 1 or normalize_name(",".join(parts[:n])) in known
        )
        values.append(",".join(parts[:count]).strip())
        del parts[:count]
    return values


def _match_listed_values(column: Column, condition: _Condition, missing_codes: Collection[str]) -> np.ndarray:
    values = _split_values(column, condition)
    missing_keys = set(map(normalize_name, missing_codes))
    values = ["" if normalize_name(value) in missing_keys else value for value in values]
    masks = {value: _match_value(column, value) for value in values}
    if unknown := [value for value, mask in masks.items() if not mask.any() and not is_missing_token(value)]:
        raise _make_value_error(condition, f"names {format_list(map(repr, unknown))}, which no row has", column)
    is_listed = np.any(list(masks.values()), axis=0)
    return ~is_listed & ~column.missing_mask if condition.operator == "!=" else is_listed


def _compare_dates(column: Column, condition: _Condition) -> np.ndarray:
    dates = pd.to_datetime([*column.get_raw_text(), condition.value], format="ISO8601", errors="coerce", utc=True)
    if np.any(dates.isna() & np.append(~column.missing_mask, True)):
        raise _make_value_error(condition, "can compare only dates that are written as 2021-03-17", column)
    if ":" not in condition.value:  # a day includes all its times
        dates = dates.normalize()
    return _COMPARISONS[condition.operator](dates[:-1], dates[-1])


def _compare_numbers(table: Table, column: Column, condition: _Condition) -> np.ndarray:
    bound = parse_number(condition.value, ".")
    if math.isnan(bound) or np.isnan(column.numbers).all():
        raise _make_value_error(condition, "needs numbers on both sides; list other values after =", column)
    numbers = column.numbers if column.labels else get_validated_numbers(table, substitute_limits(column).column)
    return _COMPARISONS[condition.operator](numbers, bound)


def _match_condition(table: Table, condition: _Condition, row_filter: RowFilter) -> np.ndarray:
    column = table.find_column(condition.name)
    missing = cell_codes.select_known_arguments(row_filter.missing, cell_codes.parse_declared_codes, table.names)
    codes = cell_codes.parse_declared_codes(missing, table.names).get(column.name, [])
    if is_comparison := condition.operator in _COMPARISONS:
        column = strip_unit(column, find_unit(column), table.decimal)
    column = cell_codes.mask_column_codes(column, codes)
    allow = cell_codes.select_known_arguments(row_filter.allow, expand_to_names, table.names)
    is_allowed = column.name in expand_to_names(allow, table.names) or is_id_name(column.name)
    detected, errors = find_required_column_codes(table, [] if is_allowed else [column])
    if errors and is_comparison:
        raise TableError.from_diagnostics(*errors)
    if not errors and (certain_codes := detected.get(column.name)):
        column, codes = cell_codes.mask_column_codes(column, certain_codes), codes + certain_codes
    if not is_comparison:
        return _match_listed_values(column, condition, codes)
    return _compare_dates(column, condition) if column.kind == "date" else _compare_numbers(table, column, condition)


def select_known_conditions(table: Table, row_filter: RowFilter) -> RowFilter:
    """Return `row_filter` with only the conditions whose columns are in `table`."""
    known = (
        text for text in row_filter.where if find_name_matches(_parse_condition(text, table.names).name, table.names)
    )
    return row_filter._replace(where=tuple(known))


def _describe_condition(condition: _Condition) -> str:
    if is_missing_token(condition.value) and condition.operator not in _COMPARISONS:
        return f"{condition.name} has {'a' if condition.operator == '!=' else 'no'} value"
    return redact_condition(condition.text)


def filter_rows(table: Table, row_filter: RowFilter) -> tuple[Table, list[str]]:
    """Return the rows that meet all conditions, and a note with the counts for each.

    A missing value meets only a condition such as "age=NA".
    """
    is_kept, notes = np.ones(len(table.lines), bool), []
    for text in row_filter.where:
        if text in table.conditions:
            continue
        condition = _parse_condition(text, table.names)
        is_match = is_kept & _match_condition(table, condition, row_filter)
        if not is_match.any():
            problem = "keeps no rows" if is_kept.all() else "keeps none of the rows that the conditions before it keep"
            raise _make_value_error(condition, problem, table.find_column(condition.name).take(is_kept))
        counts = f"{is_match.sum():,} of {format_count(is_kept.sum(), 'row')}"
        notes.append(f"kept {counts}, where {_describe_condition(condition)}")
        is_kept = is_match
        column = table.find_column(condition.name)
        if condition.operator in ("=", "==") and "," not in condition.value and not column.is_numeric:
            # Give the matched cells one spelling, so that the column is constant.
            table = table.replace_columns([column.take(np.where(is_kept, is_kept.argmax(), np.arange(len(is_kept))))])
    if not notes:
        return table, []
    conditions = [*table.conditions, *row_filter.where]
    return replace(table.take(np.flatnonzero(is_kept)), conditions=conditions, empty_lines=()), notes
