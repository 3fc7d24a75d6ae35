"""Detects a table that needs --pivot or --transpose, which would otherwise be misread or fail with another error."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ...common.diagnostics import Diagnostic, Resolution
from ...common.text_formatting import format_list
from ..core.code_relations import is_nested_in
from ..core.column_lookup import find_matching_names, find_name_matches, normalize_name
from ..core.column_name_patterns import NameCategory, classify_name, is_id_name
from ..core.table import Column, Table
from ..core.table_errors import TableError
from ..heuristics.role_inference import is_label_name
from ..heuristics.software_metadata import find_software_columns
from .pivot import assign_records

_MEASURE_HEADER = re.compile(
    r"(?:var(?:iable)?|measure(?:ment)?|param(?:eter)?|feature|metric|analyte|(?:bio)?marker|gene|protein|item|question"
    r"|assay|metabolite|compound|key|name|attribute|test)s?(?:[ _.]?(?:name|id|cd|code))?|\w\wtest(?:cd)?",
    re.IGNORECASE,
)
_VALUE_HEADER = re.compile(r"a?val(?:ue)?s?|results?|wert|valeur|\w\w(?:stresn|orres)", re.IGNORECASE)
_MAX_LONG_COLUMNS = 30
_MIN_DENSITY = 0.5
_MIN_SCALE_SEPARATION = 2.0  # SD of the measures' means, in median within-measure SDs


def diagnose_transposition(table: Table, evidence: str) -> Diagnostic:
    message = f"{table.source} seems to have its samples in columns, since {evidence}."
    return Diagnostic("transposed_layout", message, [], [Resolution("Transpose it", {"transpose": True})])


def _diagnose_long_layout(table: Table, names: Column, values: Column) -> Diagnostic:
    measures = format_list(dict.fromkeys(names.get_raw_text()), 3)
    message = (
        f"{table.source} seems to be a long table: column {names.name!r} names the measures ({measures}), and"
        f" {values.name!r} holds all their values."
    )
    resolutions = [
        Resolution("Give each measure a column", {"pivot": f"{names.name},{values.name}"}),
        Resolution("Keep the rows, if each is a case of its own", {"allow": [names.name]}),
    ]
    return Diagnostic("long_layout", message, [names.name, values.name], resolutions)


def _get_row_names(table: Table) -> list[str]:
    """Return the cells that would be the header if `table` were transposed."""
    first = table.columns[0]
    if first.kind == "text" and first.n_distinct >= 0.9 * len(table.lines):
        return [*table.row_labels, *first.get_raw_text()]
    return list(table.row_labels) if len(table.row_labels) > 1 else []


def _find_required_in_rows(table: Table, required: Sequence[str], target: str) -> list[str]:
    absent = [name for name in required if not find_name_matches(name, table.names)]
    first = table.columns[0]
    # A first column whose cells all differ is not a target, but a row of labels may have become its header.
    is_first_target = find_name_matches(target, [first.name])
    if is_first_target and first.kind == "text" and first.n_distinct == len(table.lines) > 2:
        absent.append(first.name)
    if not absent:
        return []
    keys = set(map(normalize_name, _get_row_names(table)))
    return [name for name in absent if normalize_name(name) in keys]


def _find_labels_in_rows(table: Table) -> list[str]:
    if any(map(is_label_name, table.names[1:])):
        return []
    return list(filter(is_label_name, _get_row_names(table)))


def _has_different_scales(names: Column, values: Column) -> bool:
    by_measure = pd.Series(values.numbers).groupby(names.codes)
    return bool(by_measure.mean().std() > _MIN_SCALE_SEPARATION * by_measure.std().median())


def _is_long(table: Table, names: Column, values: Column, role_names: Collection[str]) -> bool:
    """Return whether the rows of `table` form records within which no other measurement varies."""
    has_long_header = bool(_MEASURE_HEADER.fullmatch(names.name) or _VALUE_HEADER.fullmatch(values.name))
    if not (has_long_header or (names.n_distinct > 2 and _has_different_scales(names, values))):
        return False
    others = [column for column in table.columns if column not in (names, values)]
    record_codes, kept = assign_records(names.codes, others)
    n_rows, n_records = len(record_codes), record_codes.max() + 1
    has_records = 2 < n_records <= n_rows / 1.5 and n_rows >= _MIN_DENSITY * n_records * names.n_distinct
    varying = [column for column in others if column not in kept and not is_nested_in(names.codes, column.codes)]
    has_other_measures = any(
        column.is_numeric and (not column.is_integer or classify_name(column.name) is NameCategory.MEASUREMENT)
        for column in varying
    )
    drops_role = any(column.name in role_names for column in others if column not in kept)
    return has_records and not has_other_measures and not drops_role


def _rank_value_column(column: Column) -> tuple[bool, bool, int]:
    return bool(_VALUE_HEADER.fullmatch(column.name)), not column.is_integer, column.n_distinct


def _check_long_layout(table: Table, required: Sequence[str], allowed: Collection[str]) -> list[Diagnostic]:
    role_names = find_matching_names(required, table.names)
    absent = {normalize_name(name) for name in required if not find_name_matches(name, table.names)}
    columns = table.get_columns_except({*role_names, *allowed, *find_software_columns(table.names)})
    dense = (column for column in columns if np.mean(~np.isnan(column.numbers)) >= _MIN_DENSITY)
    numeric = [column for column in dense if column.n_distinct > 1]
    if not numeric or sum(column.is_numeric and not column.is_integer for column in numeric) > 5:
        return []
    values = max(numeric, key=_rank_value_column)
    texts = [column for column in columns if column.kind == "text" and column is not values]
    texts = [column for column in texts if column.missing_mask.mean() < _MIN_DENSITY]
    for names in sorted(texts, key=lambda column: not _MEASURE_HEADER.fullmatch(column.name)):
        if not 2 <= names.n_distinct <= len(table.lines) / 3 or is_id_name(names.name):
            continue
        has_absent_name = bool(absent and absent & set(map(normalize_name, pd.unique(names.get_raw_text()))))
        if has_absent_name or (not absent and _is_long(table, names, values, role_names)):
            return [_diagnose_long_layout(table, names, values)]
    return []


def check_layout(table: Table, required: Sequence[str], target: str, allowed: Collection[str] = ()) -> list[Diagnostic]:
    """Return a diagnostic if `table` seems transposed or long.

    `required` names the columns that have roles, including the `target` unless it is "".
    `allowed` names those exempted by --allow.
    """
    if row_names := _find_required_in_rows(table, required, target) or ([] if target else _find_labels_in_rows(table)):
        return [diagnose_transposition(table, f"it has a row for {format_list(row_names, 3)}")]
    return _check_long_layout(table, required, allowed) if len(table.columns) <= _MAX_LONG_COLUMNS else []


def validate_layout(table: Table, required: Sequence[str]) -> None:
    """Raise TableError if the layout of `table` explains why it lacks the `required` columns."""
    if errors := check_layout(table, required, required[0]):
        raise TableError.from_diagnostics(*errors)
