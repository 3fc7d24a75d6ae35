"""Pivots long tables, in which one column names the measure and another holds its value, to wide format."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from ...common.arrays import find_first_rows
from ...common.text_formatting import format_count, format_list
from ..core.code_relations import is_nested_in
from ..core.column_lookup import find_matching_names, find_name_matches, normalize_name
from ..core.column_name_patterns import SUBJECT_ID_CATEGORIES, NameCategory, classify_name
from ..core.factor_levels import factorize_column
from ..core.read_options import ReadOptions
from ..core.table import Column, Table, make_unique_names
from ..core.table_errors import TableError, validate_table_size
from ..core.type_inference import DecimalSeparatorHints, parse_columns
from ..core.value_labels import to_categorical

_MIN_VALUES_PER_RECORD = 1.5
_UNIT_HEADER = re.compile(r"units?(?:$|[ _.])|uom|einheit|resu$|avalu$", re.IGNORECASE)


def _is_record_id(column: Column, measure: np.ndarray) -> bool:
    """Return whether `column` identifies a participant or visit, so that rows that differ in it are never merged."""
    has_id_name = classify_name(column.name) in (NameCategory.SUBJECT, NameCategory.ID, NameCategory.COUNTER)
    return has_id_name and column.n_distinct < len(measure) and not is_nested_in(measure, column.codes)


def _factorize_key(column: Column) -> np.ndarray:
    """Return the codes of `column`, comparing IDs as text so that 1.1 and 1.10 stay distinct."""
    if column.is_numeric and not column.is_integer and classify_name(column.name) in SUBJECT_ID_CATEGORIES:
        return pd.factorize(column.get_raw_text())[0]
    return column.codes


def assign_records(
    measure: np.ndarray, others: list[Column], role_names: Collection[str] = ()
) -> tuple[np.ndarray, list[Column]]:
    """Return each row's record index, and the `others` that are constant within records, unlike a unit or timestamp.

    Records are identified by a minimal set of columns that leaves each with one value per `measure`. Columns in
    `role_names` always belong to that set. Keys are sums of random hashes, so a column can be removed in one step.
    """
    rng = np.random.default_rng(0)

    def hash_codes(codes: np.ndarray) -> np.ndarray:
        return rng.integers(2**64, size=codes.max() + 2, dtype=np.uint64)[codes]

    measure_hashes = hash_codes(measure)
    column_hashes = {column: hash_codes(_factorize_key(column)) for column in others}
    keys = sum(column_hashes.values(), np.zeros(len(measure), np.uint64))
    n_cells = len(pd.unique(keys + measure_hashes))
    for column in sorted(others, key=lambda column: -column.n_distinct):
        if column.name in role_names or _is_record_id(column, measure):
            continue
        if len(pd.unique(keys - column_hashes[column] + measure_hashes)) == n_cells:
            keys = keys - column_hashes[column]
    codes = pd.factorize(keys)[0]
    reference_rows = find_first_rows(codes)[codes]
    return codes, [column for column in others if np.array_equal(column.codes[reference_rows], column.codes)]


def _parse_pivot_columns(table: Table, spec: str) -> tuple[Column, Column]:
    splits = [(spec[:index], spec[index + 1 :]) for index, char in enumerate(spec) if char == ","]
    if not splits:
        raise TableError(f"--pivot takes two columns, as in --pivot measure,value; got {spec!r}.")
    pair = next((split for split in splits if all(find_name_matches(name, table.names) for name in split)), splits[0])
    names, values = (table.find_column(name) for name in pair)
    if names is values:
        raise TableError(f"--pivot needs two different columns: the measures' names, and their values; got {spec!r}.")
    if names.missing_mask.any():
        raise TableError(
            f"Column {names.name!r} names no measure in row {format_list(table.lines[names.missing_mask])}."
            " NA stands for a missing value, so give such a measure another name."
        )
    return names, values


def _validate_records(table: Table, names: Column, record: np.ndarray, measure: np.ndarray) -> None:
    cell = pd.Series(record * (measure.max() + 1) + measure)
    if (is_repeat := cell.duplicated()).any():
        rows = np.flatnonzero(cell == cell[is_repeat.idxmax()])
        raise TableError(
            f"Rows {format_list(table.lines[rows])} all hold {names.get_raw_text()[rows[0]]!r}, and no other column"
            " tells them apart. Add a column that numbers the visits or trials, or remove the repeats."
        )
    if len(record) < _MIN_VALUES_PER_RECORD * (record.max() + 1):
        raise TableError(
            f"--pivot finds few rows that belong together: most differ in another column than {names.name!r}."
            " One participant may have a measure twice, with no column that numbers their visits or trials."
        )


def _raise_on_mixed_units(names: Column, values: Column, others: list[Column]) -> None:
    for units in (column for column in others if _UNIT_HEADER.search(column.name)):
        rows = ~units.missing_mask & ~values.missing_mask
        pairs = pd.DataFrame({"measure": names.get_raw_text(), "unit": units.get_raw_text()})[rows].drop_duplicates()
        pairs = pairs[~pairs.map(normalize_name).duplicated()]
        if len(mixed := pairs[pairs["measure"].duplicated(keep=False)]):
            measure = mixed["measure"].iloc[0]
            raise TableError(
                f"{measure} is in several units ({format_list(mixed['unit'][mixed['measure'] == measure])}), as column"
                f" {units.name!r} shows. Convert them to one."
            )


def _unstack_values(
    values: Column, names: list[str], cells: tuple[np.ndarray, np.ndarray], decimal: str | None
) -> list[Column]:
    """Return one column of `values` for each of `names`. `cells` holds each row's measure index and record index."""
    shape = len(names), cells[1].max() + 1
    numbers = np.full(shape, np.nan)
    numbers[cells] = values.numbers
    if values.text is None:
        return list(map(Column, names, numbers, strict=True))
    texts = np.full(shape, "", object)
    texts[cells] = values.text
    lines = np.zeros(shape, int)
    lines[cells] = values.lines
    if values.ambiguity:  # measures may be written in different ways, each of which is clear
        columns = parse_columns(names, list(texts), DecimalSeparatorHints(decimal, None))
    else:
        columns = list(map(Column, names, numbers, texts, strict=True))
    return [replace(column, lines=cell_lines) for column, cell_lines in zip(columns, lines, strict=True)]


def pivot_table(table: Table, spec: str, options: ReadOptions) -> Table:
    """Return `table` in wide format. `spec` is "NAMES,VALUES", and new columns are in order of first appearance."""
    names, values = _parse_pivot_columns(table, spec)
    measures = factorize_column(to_categorical(names), verbatim=True)
    measure, order = pd.factorize(measures.codes)
    others = [column for column in table.columns if column not in (names, values)]
    role_names = find_matching_names(options.verbatim_columns, table.names)
    record, kept = assign_records(measure, others, role_names)
    varying = [column for column in others if column not in kept]
    _raise_on_mixed_units(names, values, varying)
    _validate_records(table, names, record, measure)
    rows = find_first_rows(record)
    validate_table_size("The pivoted table", len(rows), len(kept) + len(order))
    measure_names = [measures.names[code] for code in order]
    headers = make_unique_names(enumerate([column.name for column in kept] + measure_names))
    wide = _unstack_values(replace(values, lines=table.lines), headers[len(kept) :], (measure, record), options.decimal)
    shape = f"{format_count(len(rows), 'row')}, with a column for each of {format_count(len(wide), 'measure')}"
    notes = [*table.notes, *measures.notes, f"pivoted to {shape}"]
    if varying_names := [column.name for column in varying]:
        notes.append(f"left out, since they differ between one row's measures: {format_list(varying_names, 12)}")
    base = replace(table, columns=kept).take(rows)
    sources = {}
    if table.sources:
        sources = {column.name: table.sources.get(column.name, table.sources[values.name]) for column in kept + wide}
    return replace(base, columns=base.columns + wide, notes=notes, empty_lines=(), sources=sources)
