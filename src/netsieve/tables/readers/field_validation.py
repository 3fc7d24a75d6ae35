"""Validation of delimited text: no rows absorbed by a stray quote, and no values shifted between columns."""

import csv
from _csv import Reader
from collections.abc import Iterable
from dataclasses import replace
from typing import TextIO

import numpy as np

from ...common.text_formatting import format_count, format_list
from ..core.cell_parsing import infer_decimal_separators, is_non_numeric, is_number
from ..core.column_name_patterns import SUBJECT_ID_CATEGORIES, NameCategory, classify_name
from ..core.table import Table
from ..core.table_errors import TableError
from .header_detection import HeaderInfo

_MIN_DISTINCT_IDS = 6
# Short rows are accepted once they reach this proportion of the rows, clipped to these counts. Fewer suggest
# corruption, rather than an exporter that omits trailing empty cells.
_SHORT_ROW_PROPORTION, _SHORT_ROW_BOUNDS = 0.1, (3, 10)


def _create_reader(lines: Iterable[str], separator: str, quoting: int = csv.QUOTE_MINIMAL) -> Reader:
    stripped = (line.strip() + "\n" for line in lines) if separator == " " else lines
    return csv.reader(stripped, delimiter=separator, skipinitialspace=True, quoting=quoting)  # type: ignore[arg-type]


def split_lines(lines: Iterable[str], separator: str) -> list[list[str]]:
    """Return the cells of each row in `lines`. A quoted cell may span several lines."""
    return list(_create_reader(lines, separator))


def _can_be_row_names(cells: list[str]) -> bool:
    """Return whether `cells` could be R row names, which are unique and either text or integers."""
    return len(set(cells)) == len(cells) and all(text.isdigit() or is_non_numeric(text) for text in cells)


def _is_first_column_id(name: str, second_column: list[str]) -> bool:
    """Return whether `name`, the first header cell, denotes an ID and `second_column` cannot hold IDs."""
    has_fractions = any(infer_decimal_separators([text]) for text in second_column)
    is_id = classify_name(name) in (*SUBJECT_ID_CATEGORIES, NameCategory.SERIAL)
    return is_id and (has_fractions or len(set(second_column)) < min(_MIN_DISTINCT_IDS, len(second_column) / 10 + 1))


def align_header(source: str, layout: HeaderInfo, rows: list[list[str]]) -> HeaderInfo:
    """Align the header with data rows that have one extra cell, or raise TableError if that is ambiguous.

    R writes row names without a header cell, and some instruments end each row with a separator.
    """
    if layout.header is None:
        return layout
    width = len(layout.header)
    body = [(number, row) for number, row in enumerate(rows, 1) if number > layout.first_row and any(row)]
    long_rows = [number for number, row in body if any(row[width:]) and all(row[1:2])]
    has_extra = width > 1 and all(len(row) == width + 1 and row[0] for _, row in body)
    first, second = ([row[index] for _, row in body] if has_extra else [] for index in (0, 1))
    if long_rows and has_extra and len(set(first)) == len(first):
        return layout._replace(header=["", *layout.header])
    if long_rows:
        raise TableError(f"Row {long_rows[0]} of {source} has more cells than the header. Look for a stray separator.")
    if first and layout.header[0] and _can_be_row_names(first) and not _is_first_column_id(layout.header[0], second):
        raise TableError(
            f"Every row of {source} has one more cell than the header, so {layout.header[0]!r} could name the first"
            f" column ({format_list(first, 3)}) or the second ({format_list(second, 3)}). Add a separator to the end"
            " of the header if it names the first, and to its start if it names the second."
        )
    return layout


def validate_multiline_cells(source: str, lines: list[str], separator: str, header: list[str] | None) -> None:
    """Raise TableError if a quoted cell spans lines that look like data rows."""
    reader, start, width = _create_reader(lines, separator), 0, len(header or ())
    try:
        for record in reader:
            # A cell that swallowed a row would hold that row's separators, or leave the record with another width.
            is_intact = len(record) == width and all(cell.count(separator) < width - 1 for cell in record)
            if reader.line_num > start + 1 and not is_intact:
                span = lines[start : reader.line_num]
                _raise_on_data_rows(source, span, start, separator, header, width or len(record))
            start = reader.line_num
    except csv.Error:  # a cell of more than 128 kB
        _raise_on_data_rows(source, lines[start : reader.line_num], start, separator, header, width)
        raise


def _raise_on_data_rows(
    source: str, lines: list[str], start: int, separator: str, header: list[str] | None, width: int
) -> None:
    """Raise TableError if the `lines` of one record, from line index `start`, parse as several rows without quoting."""
    unquoted = _create_reader(lines, separator, csv.QUOTE_NONE)
    rows = [row for row in unquoted if len(row) >= max(width, 2) or 2 * sum(map(is_number, row)) > len(row) > 2]
    if len(rows) > 1 and any(is_number(cell.strip(' "')) for cell in rows[-1]):
        index = next(i for i, cell in enumerate(split_lines(lines[:2], separator)[0]) if "\n" in cell)
        name = header[index] if header and index < len(header) else f"column_{index + 1}"
        raise TableError(
            f"A quote opens in line {start + 1} of {source}, in column {name!r}, and swallows the rows after it. Remove"
            " the stray quote, or close it."
        )


def count_row_cells(file: TextIO, separator: str, is_multiline: bool) -> np.ndarray:
    """Return the number of cells in each row of `file`, including empty cells."""
    if is_multiline or separator == " ":
        return np.array([len(row) for row in _create_reader(file, separator)])

    def count_cells(line: str) -> int:
        if '"' in line:
            return len(split_lines([line], separator)[0])
        return line.count(separator) + (line != "\n")

    return np.array([count_cells(line) for line in file])


def validate_row_widths(table: Table, widths: np.ndarray, header_width: int, may_end_early: bool) -> Table:
    """Return `table` with its notes and empty lines updated. `widths` has the cell count of every row in the file.

    Raise TableError if a row's values may have shifted to a neighbouring column.
    """
    counts = widths[table.lines - 1]
    expected = max(header_width, np.bincount(counts).argmax())
    if header_width > len(table.columns) and (counts == counts[0]).all():  # only the header has trailing empty cells
        expected = counts[0]
    # A stray separator pushes nothing past the header if the row's last cell was empty.
    if (long := counts > expected).any() and table.columns[-1].missing_mask.any():
        raise TableError(
            f"Row {format_list(table.lines[long])} of {table.source} has more cells than the other rows, so values may"
            f" have moved into column {table.columns[-1].name!r}. Look for a stray separator."
        )
    # A row of less than half the width, such as a dropout's, is not explained by one lost separator.
    full_width = expected if (counts == expected).sum() * 2 > len(counts) else header_width
    short = (counts < full_width) & (2 * counts >= expected)
    min_short_rows = np.clip(_SHORT_ROW_PROPORTION * len(counts), *_SHORT_ROW_BOUNDS)
    if short.any() and not (may_end_early and short.sum() >= min_short_rows):
        raise TableError(
            f"Row {format_list(table.lines[short])} of {table.source} has fewer cells than the header, so values may"
            f" have moved to the left of column {table.columns[-1].name!r}. Write each missing value as NA, or keep its"
            " separator."
        )
    notes = table.notes
    if short.any():
        notes = [*notes, f"the last cells of {format_count(short.sum(), 'short row')} are taken as empty"]
    # In a single-column file, an empty line is a missing value.
    last_line = table.lines[-1] if header_width == 1 else 0
    empty_lines = [line for line in table.empty_lines if widths[line - 1] or line < last_line]
    return replace(table, notes=notes, empty_lines=empty_lines)
