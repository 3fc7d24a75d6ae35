"""Builds a Table from a sheet's cells, without the surrounding footers, empty rows and empty columns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile, zip_longest

import numpy as np
import pandas as pd

from ...common.text_formatting import format_count, format_list
from ..core import cell_parsing
from ..core.read_options import ReadOptions
from ..core.table import Table, make_unique_names
from ..core.table_errors import EmptyTableError, validate_table_size
from ..core.type_inference import DecimalSeparatorHints, parse_columns
from .footer_detection import find_footer_start, get_filled_mask
from .header_detection import HEAD_ROW_COUNT, HeaderInfo, find_header
from .summary_rows import count_summary_rows

_MAX_COMMENT_ROWS = 1000
TRANSPOSED_NOTE = "transposed, so its rows are numbered as the file's columns"


def _find_repeated_headers(arrays: Sequence[np.ndarray], header: list[str], used: list[int]) -> np.ndarray:
    """Return the indices of the rows that repeat `header`, as in concatenated files."""
    named = [index for index in used if header[index]]
    if len(named) < 2 or any(arrays[index].dtype != object for index in named):
        return np.empty(0, int)
    rows = np.arange(len(arrays[0]))
    for index in named:
        codes, distinct = pd.factorize(arrays[index][rows])
        # A cell that starts with a byte-order mark keeps its quotes.
        matches_name = [cell_parsing.to_cell_text(cell).strip('"') == header[index].strip('"') for cell in distinct]
        rows = rows[np.array([*matches_name, False])[codes]]
    return rows


def build_sheet_table(
    source: str, layout: HeaderInfo, arrays: Sequence[np.ndarray], hints: DecimalSeparatorHints
) -> Table:
    """Build a Table from `arrays`, which hold each column from the first data row down."""
    if not arrays:
        raise EmptyTableError(source)
    n_filled = np.zeros(len(arrays[0]), np.int32)  # non-empty cells per row
    used = []
    header = [*(layout.header or []), *[""] * len(arrays)]
    for index, raw in enumerate(arrays):
        has_value = get_filled_mask(raw)
        n_filled += has_value
        if header[index] or has_value.any():
            used.append(index)
    rows = np.flatnonzero(n_filled)
    first_line = layout.first_row + 1
    notes = list(layout.notes)
    if layout.header and len(repeats := _find_repeated_headers(arrays, header, used)):
        rows = np.setdiff1d(rows, repeats)
        notes.append(f"skipped {format_count(len(repeats), 'repeated header')} ({format_list(repeats + first_line)})")
    if not len(rows):
        raise EmptyTableError(source)
    rows, footer = np.split(rows, [find_footer_start(arrays, rows, n_filled)])
    if len(footer):
        notes.append(f"skipped {format_count(len(footer), 'footer row')} ({format_list(footer + first_line)})")
    validate_table_size(source, len(rows), len(used))
    kept = slice(None) if len(rows) == len(n_filled) else rows
    # Empty columns to the left of the table do not count towards column_N.
    names = make_unique_names((index - used[0], header[index]) for index in used)
    evidence = {i: hints.inferred[index] for i, index in enumerate(used) if index in hints.inferred}
    columns = parse_columns(names, [arrays[i][kept] for i in used], replace(hints, inferred=evidence))
    end = rows[-1] if len(footer) else len(n_filled)
    empty_lines = (np.flatnonzero(n_filled[:end] == 0) + first_line).tolist()
    ignored = layout.ignored_columns
    table = Table(source, columns, rows + first_line, layout.header is not None, notes)
    table = replace(table, empty_lines=empty_lines, row_labels=layout.leading_cells, ignored_columns=ignored)
    return _drop_summary_rows(table)


def _drop_summary_rows(table: Table) -> Table:
    leading, trailing = count_summary_rows(table.columns)
    if not leading + trailing:
        return table
    cases = np.arange(leading, len(table.lines) - trailing)
    note = f"skipped {format_count(leading + trailing, 'summary row')} ({format_list(np.delete(table.lines, cases))})"
    empty_lines = [line for line in table.empty_lines if table.lines[cases[0]] < line < table.lines[cases[-1]]]
    return replace(table.take(cases), notes=[*table.notes, note], empty_lines=empty_lines)


def transpose_rows(rows: Sequence[Sequence[object]]) -> list[tuple[object, ...]]:
    """Transpose `rows`, dropping the leading titles and trailing notes, which would otherwise become columns."""
    is_table_row = [any(cell != "" for cell in row[1:]) for row in rows]
    if not any(is_table_row):
        return []
    first, last = np.flatnonzero(is_table_row)[[0, -1]]
    return list(zip_longest(*rows[first : last + 1], fillvalue=""))


def parse_grid(source: str, rows: Sequence[Sequence[object]], options: ReadOptions) -> Table:
    """Build a Table from equally long `rows` with cells of any type."""
    rows = transpose_rows(rows) if options.transpose else rows
    comment_count = sum(1 for _ in takewhile(lambda row: str(row[0])[:1] == "#", filter(any, rows[:_MAX_COMMENT_ROWS])))
    layout = find_header(rows[: HEAD_ROW_COUNT + comment_count])
    arrays = [
        np.array(column, float if set(map(type, column)) <= {float, int} else object)
        for column in zip(*rows[layout.first_row :], strict=True)
    ]
    table = build_sheet_table(source, layout, arrays, DecimalSeparatorHints(options.decimal))
    return replace(table, notes=[TRANSPOSED_NOTE, *table.notes]) if options.transpose else table
