"""Reader for Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import python_calamine as calamine
from python_calamine import CalamineSheet, SheetTypeEnum, SheetVisibleEnum

from ...common.diagnostics import Diagnostic, Resolution
from ...common.text_formatting import format_conjunction, format_count, format_list
from ..core.column_lookup import find_matching_names, find_name_index, normalize_name
from ..core.read_options import ReadOptions
from ..core.table import Table
from ..core.table_errors import MAX_CELLS, EmptyTableError, TableError, validate_table_size, wrap_library_errors
from ..core.type_inference import DecimalSeparatorHints, parse_columns
from ..reshaping.merge import merge_tables
from .format_detection import make_password_error
from .header_detection import HEAD_ROW_COUNT
from .sheet_markup import UNCACHED_FORMULA, SheetMarkup, read_sheet_markup
from .table_builder import parse_grid

_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")  # the name of a stream in an OLE compound file
_ISO_DURATION = re.compile(r"(-?)PT(\d+)H(\d\d)M(\d\d(?:\.\d+)?)S")
_CellRange = tuple[tuple[int, int], tuple[int, int]]  # (row, column) of the first and last cells


def _check_unpacked_size(path: Path) -> None:
    """Check the uncompressed size, since a small archive can be huge. calamine limits the cells of a sheet itself."""
    with wrap_library_errors(path), zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    validate_table_size(path.name, n_bytes=size)


def _convert_long_durations(table: Table, options: ReadOptions) -> Table:
    """Parse the durations of a day or more, which calamine returns from an ods file as text such as PT26H30M00S."""
    converted = []
    for column in table.columns:
        if column.words and all(map(_ISO_DURATION.fullmatch, column.words)):
            cells = np.array([_ISO_DURATION.sub(r"\1\2:\3:\4", text) for text in column.get_raw_text()], object)
            converted += parse_columns([column.name], [cells], DecimalSeparatorHints(options.decimal))
    return table.replace_columns(replace(column, min_reading=3) for column in converted)


def _describe_hidden_cells(markup: SheetMarkup, row_count: int) -> list[str]:
    notes = []
    if rows := [index + 1 for index in markup.hidden_rows if index < row_count]:
        notes.append(f"includes {format_count(len(rows), 'hidden row')} ({format_list(rows)})")
    if markup.hidden_columns:
        notes.append(f"includes {format_count(len(markup.hidden_columns), 'hidden column')}")
    return notes


def _read_sheet(path: Path, source: str, sheet: CalamineSheet, merges: list[_CellRange], options: ReadOptions) -> Table:
    height, width = (sheet.width, sheet.height) if options.transpose else (sheet.height, sheet.width)
    validate_table_size(source, max(0, height - HEAD_ROW_COUNT), width)
    with wrap_library_errors(path):
        # The markup is read first, to free its XML before the rows load.
        markup = read_sheet_markup(path, sheet.name, sheet.total_width + 1)
        rows = sheet.to_python(skip_empty_area=False)
    for row_index, column in markup.uncached_cells:
        if row_index < len(rows) and column < len(rows[row_index]):
            rows[row_index][column] = UNCACHED_FORMULA
    for (first, column), (last, last_column) in merges:
        is_one_variable = first == last if options.transpose else column == last_column
        if is_one_variable and first < len(rows) and column < len(rows[0]):  # one ID or label merged across cases
            for row in rows[first : last + 1]:
                row[column : last_column + 1] = [rows[first][column]] * len(row[column : last_column + 1])
    table = _convert_long_durations(parse_grid(source, rows, options), options)
    return replace(table, notes=[*table.notes, *_describe_hidden_cells(markup, len(rows))])


class _SheetRank(NamedTuple):
    role_count: int  # of the target, group and other named columns that the sheet has
    numeric_count: int  # of cells


def _rank_sheet(table: Table, role_names: Sequence[str]) -> _SheetRank:
    numeric_count = sum(int((~np.isnan(column.numbers)).sum()) for column in table.columns)
    return _SheetRank(len(find_matching_names(role_names, table.names)), numeric_count)


def _diagnose_sheets(path: Path, choices: list[list[str]]) -> TableError:
    message = f"{path.name} has several sheets of data. Choose one, or name several to combine them."
    resolutions = [Resolution(f"Read {format_conjunction(names)}", {"sheet": names}) for names in choices]
    return TableError.from_diagnostics(Diagnostic("several_sheets", message, [], resolutions))


def _find_joinable_sheets(
    tables: dict[str, Table], main: str, headers: dict[str, set[str]], labelled: Collection[str]
) -> list[str]:
    """Return `main` and the sheets that add columns to it, by shared IDs or by IDs that its header holds."""
    joined = [main]
    for name in tables:
        shared = headers[name] & set().union(*(headers[other] for other in joined))
        if name == main or 2 * len(shared) > len(headers[name]):
            continue
        try:
            merge_tables([tables[other] for other in (*joined, name)], skips_unmatched=False)
        except TableError as error:
            # A codebook lists the header of `main` too, but has no labels.
            is_joinable = error.diagnostics[0].code == "transposed_layout" and name in labelled
        else:
            is_joinable = bool(shared)
        if is_joinable:
            joined.append(name)
    return joined


def _select_data_sheets(path: Path, tables: dict[str, Table], role_names: Sequence[str]) -> list[Table]:
    """Return the table with the most numeric cells, and those that clearly add columns to it."""
    ranks = {name: _rank_sheet(table, role_names) for name, table in tables.items()}
    main = max(tables, key=lambda name: ranks[name].numeric_count)
    headers = {name: set(map(normalize_name, table.names)) for name, table in tables.items()}
    candidates = [
        name
        for name, table in tables.items()
        if len(table.lines) == len(tables[main].lines) or 2 * len(headers[main] & headers[name]) > len(headers[main])
    ]
    column_names = [column_name for name in candidates for column_name in headers[name]]
    ranked = sorted(tables, key=ranks.__getitem__, reverse=True)
    if len(set(column_names)) < len(column_names) or (
        ranks[ranked[0]].role_count and not any(ranks[name].role_count for name in candidates)
    ):
        choices = [[name] for name in ranked if name in candidates or ranks[name].role_count]
        joined = _find_joinable_sheets(tables, main, headers, [name for name in tables if ranks[name].role_count])
        has_roles = sum(ranks[name].role_count for name in joined) >= ranks[ranked[0]].role_count
        raise _diagnose_sheets(path, [joined, *choices] if len(joined) > 1 and has_roles else choices)
    return [tables[name] for name in candidates]


class Workbook:
    """An open Excel or OpenDocument file, whose sheets are read on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if zipfile.is_zipfile(path):
            _check_unpacked_size(path)
        elif _ENCRYPTED_STREAM in path.read_bytes():  # calamine detects encryption only if it is given a path
            raise make_password_error(path)
        with path.open("rb") as file, wrap_library_errors(path):  # by content: the extension may be wrong
            try:
                self.book = calamine.CalamineWorkbook.from_filelike(file)
            except calamine.PasswordError:
                raise make_password_error(path) from None

    def _load_sheet(self, name: str, source: str) -> tuple[CalamineSheet, list[_CellRange]]:
        try:
            sheet = self.book.get_sheet_by_name(name, load_merged_cells=True)
            return sheet, sheet.merged_cell_ranges
        except calamine.MergedCellsNotSupported:
            return self.book.get_sheet_by_name(name, load_merged_cells=False), []
        except calamine.CalamineError as error:
            if "Cell limit" in str(error):
                validate_table_size(f"{source}, from A1 to its last value,", n_cells=MAX_CELLS + 1)
            raise

    def read_sheets(self, options: ReadOptions) -> list[Table]:
        """Return the sheets in `options.sheets` that this workbook has, or else its data sheets."""

        def read_sheet(name: str) -> Table:
            source = f"{self.path.name} (sheet {name})" if len(self.book.sheet_names) > 1 else self.path.name
            with wrap_library_errors(self.path):
                cells, merges = self._load_sheet(name, source)
            return _read_sheet(self.path, source, cells, merges, options)

        available = self.book.sheet_names
        if requested := [name for name in options.sheets if normalize_name(name) in map(normalize_name, available)]:
            return [read_sheet(available[find_name_index(name, available)]) for name in requested]
        tables, errors = {}, {}
        for metadata in self.book.sheets_metadata:
            if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible:
                try:
                    tables[metadata.name] = read_sheet(metadata.name)
                except EmptyTableError:
                    continue
                except TableError as error:
                    errors[metadata.name] = error
        names = options.verbatim_columns
        if not any(find_matching_names(names, table.names) or not names for table in tables.values()) and errors:
            raise next(iter(errors.values()))  # the data may be on that sheet
        if not tables:
            raise EmptyTableError(self.path.name)
        first, *others = selected = _select_data_sheets(self.path, tables, names)
        unused = [name for name, table in tables.items() if not any(table is other for other in selected)]
        unused += [f"{name}, which cannot be read" for name in errors]
        notes = [f"other sheets were not used ({format_list(unused)}); see --sheet"] if unused else []
        return [replace(first, notes=[*first.notes, *notes]), *others]
