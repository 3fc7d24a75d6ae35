"""Entry point for reading tables: selects a reader by file signature and combines the results."""

import difflib
import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..core.cell_codes import parse_declared_codes, select_known_arguments
from ..core.censored_values import declare_limits
from ..core.column_lookup import find_matching_names, find_name_index
from ..core.read_options import ReadOptions
from ..core.table import Table
from ..core.table_errors import TableError, validate_table_size
from ..heuristics.role_inference import is_label_name
from ..reshaping.merge import merge_tables
from ..reshaping.pivot import pivot_table
from ..reshaping.row_conditions import filter_rows, select_known_conditions
from . import dataframe
from .format_detection import SIGNATURE_BYTES, detect_format
from .spreadsheet import Workbook
from .text_file import read_text_file

type TableSource = pd.DataFrame | str | os.PathLike | Sequence[str | os.PathLike]


def _expand_glob(path: Path) -> list[Path]:
    """Expand a pattern such as *.csv, which Windows shells pass to the program unexpanded."""
    if os.path.exists(path):  # noqa: PTH110, since Path.exists can raise on Windows for such a name
        return [path]
    return sorted(map(Path, glob.glob(str(path)))) or [path]  # noqa: PTH207


def resolve_paths(source: TableSource) -> list[Path]:
    """Return the file paths in `source`, with ~ and globs expanded. A DataFrame has none."""
    if isinstance(source, pd.DataFrame):
        return []
    paths = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TableError("A table must be a DataFrame, a path or a list of paths, since its columns need names.")
    return [match for path in paths for match in _expand_glob(Path(path).expanduser())]


def _detect_file_format(path: Path) -> str:
    if path.is_dir():
        raise TableError(f"{path} is a directory. Name the files in it.")
    if not path.exists():
        close = difflib.get_close_matches(path.name, [entry.name for entry in path.parent.glob("*")], n=1)
        hint = "" if path.suffix else " An option takes one word: repeat it for more, and quote a name that has spaces."
        raise TableError(f"There is no file {path}." + (f" Did you mean {path.parent / close[0]}?" if close else hint))
    if not path.is_file():
        raise TableError(f"{path} is not a regular file. Save the table to one first.")
    validate_table_size(path.name, n_bytes=path.stat().st_size)
    with path.open("rb") as file:
        return detect_format(path, file.read(SIGNATURE_BYTES))


@contextmanager
def _wrap_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise TableError(f"{path} may not be read. If it is open in Excel or another program, close it.") from None
    except OSError as error:
        raise TableError(f"{path} cannot be read: {error.strerror or error}.") from None


def _is_sample_sheet(table: Table, role_names: Sequence[str]) -> bool:
    """Return whether `table` has a column of labels or groups. A matrix's first header may name a row of them."""
    first = table.columns[0]
    names = table.names[1:] if first.n_distinct == len(table.lines) else table.names
    return bool(find_matching_names(role_names, names)) or any(map(is_label_name, names))


def _declare_limits(table: Table, options: ReadOptions, is_final: bool) -> Table:
    for direction, arguments in ("<", options.below_limit), (">", options.above_limit):
        known = arguments if is_final else select_known_arguments(arguments, parse_declared_codes, table.names)
        codes = parse_declared_codes(known, table.names)
        columns = (column for column in table.columns if column.name in codes)
        table = table.replace_columns(declare_limits(column, codes[column.name], direction) for column in columns)
    return table


def _read_files(paths: list[Path], options: ReadOptions) -> Table:
    if not paths:
        raise TableError("No file was given.")
    formats, workbooks = {}, {}
    for path in paths:
        with _wrap_os_errors(path):
            formats[path] = _detect_file_format(path)
            if formats[path] == "workbook":
                workbooks[path] = Workbook(path)
    if options.sheets and not workbooks:
        raise TableError(f"--sheet is for workbooks, and none was given; got --sheet {options.sheets[0]!r}.")
    sheet_names = [sheet for workbook in workbooks.values() for sheet in workbook.book.sheet_names]
    for name in options.sheets:
        find_name_index(name, list(dict.fromkeys(sheet_names)), "sheet")

    def read_file(path: Path, options: ReadOptions) -> list[Table]:
        with _wrap_os_errors(path):
            if path in workbooks:
                return workbooks[path].read_sheets(options)
            if formats[path] == "text":
                return [read_text_file(path, options)]
            return [dataframe.read_binary_file(path, formats[path], options)]

    def read_part(path: Path, options: ReadOptions) -> list[Table]:
        """Read one of several parts. A sample sheet stays untransposed beside a matrix of samples in columns."""
        with suppress(TableError):
            sheets = read_file(path, replace(options, transpose=False))
            if any(_is_sample_sheet(table, options.verbatim_columns) for table in sheets):
                return sheets
        return read_file(path, options)

    parts = [(path, options) for path in paths]
    if options.transpose and len(paths) == 1 and options.sheets:
        parts = [(paths[0], replace(options, sheets=(name,))) for name in options.sheets]
    read = read_part if options.transpose and len(parts) > 1 else read_file
    tables = [table for part in parts for table in read(*part)]
    return merge_tables([replace(table, notes=[_describe_table(table)]) for table in tables], options.skip_unmatched)


def read_table(source: TableSource, options: ReadOptions) -> Table:
    """Read one Table from a DataFrame, a file or several files."""
    if isinstance(source, pd.DataFrame):
        table = dataframe.read_dataframe(source, options=options)
    else:
        table = _read_files(resolve_paths(source), options)
    table = replace(table, decimal=options.decimal)
    if options.pivot:  # a condition may name a column that the pivot removes, such as that of the measures' names
        table = _declare_limits(table, options, is_final=False)
        table, notes = filter_rows(table, select_known_conditions(table, options.row_filter))
        table = pivot_table(replace(table, notes=[*table.notes, *notes]), options.pivot, options)
    return _declare_limits(table, options, is_final=True)


def _describe_table(table: Table) -> str:
    return f"{table.source}: " + "; ".join([table.format_shape(), *table.notes])
