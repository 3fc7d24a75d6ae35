"""Reader for delimited text, such as CSV and TSV."""

import csv
import io
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from statistics import median_high
from typing import Any, TextIO

import numpy as np
import pandas as pd

from ...common.text_formatting import format_list
from ..core import cell_parsing
from ..core.column_lookup import normalize_name
from ..core.read_options import ReadOptions
from ..core.table import Table, make_unique_names
from ..core.table_errors import MAX_COLUMNS, EmptyTableError, TableError, validate_table_size
from ..core.type_inference import DecimalSeparatorHints, extract_raw_columns, infer_column_separators
from .field_validation import align_header, count_row_cells, split_lines, validate_multiline_cells, validate_row_widths
from .footer_detection import get_filled_mask
from .header_detection import HEAD_ROW_COUNT, find_header
from .table_builder import TRANSPOSED_NOTE, build_sheet_table, transpose_rows

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_NO_DECIMAL = "\x01"  # as `decimal`, makes pandas leave every fraction as text
_NA_VALUES = sorted({*cell_parsing.MISSING_TOKENS, *map(str.upper, cell_parsing.MISSING_TOKENS), "NaN"})
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 20, 60
_WIDE_COLUMN_COUNT = 500
MAX_LINE_LENGTH = 100 * MAX_COLUMNS
_LONG_LINE_LENGTH = 10 * _WIDE_COLUMN_COUNT
_MAX_HEAD_LINES = 3000
_MIN_HEAD_ROWS = HEAD_ROW_COUNT // 4


def count_lines(path: Path, options: ReadOptions) -> int:
    """Return the number of lines in `path`, reading it in chunks.

    Raise TableError as soon as the file clearly exceeds the size limits.
    """
    with path.open(encoding="latin-1") as file:  # decodes any bytes; only separators are counted
        lines = [line.replace("\0", "") for line in _read_head_lines(file)]
        rows = split_lines(lines[:HEAD_ROW_COUNT], options.separator or _detect_separator(lines))
        width = max(map(len, rows), default=0)
    n_lines, is_unterminated = 0, False
    with path.open("rb") as raw:
        while chunk := raw.read(2**20):
            is_unterminated = chunk[-1] not in b"\r\n"
            n_lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n" if b"\n" in chunk else "\r")))
            n_rows = max(0, n_lines - HEAD_ROW_COUNT)
            validate_table_size(path.name, *((width, n_rows) if options.transpose else (n_rows, width)))
    return n_lines + is_unterminated


def _read_head_lines(file: TextIO) -> list[str]:
    """Return enough lines to detect the header, allowing for quoted multiline cells. Long lines stop it early."""
    lines: list[str] = []
    n_rows = n_quotes = 0
    while n_rows < HEAD_ROW_COUNT and len(lines) < _MAX_HEAD_LINES and (line := file.readline(MAX_LINE_LENGTH)):
        lines.append(line)
        n_quotes += line.count('"')
        n_rows += n_quotes % 2 == 0 and not (line.startswith("#") and not n_rows)  # leading comments do not count
        has_enough_rows = n_rows >= _MIN_HEAD_ROWS or len(lines) > HEAD_ROW_COUNT
        if len(line) > _LONG_LINE_LENGTH and has_enough_rows:
            break
    return lines


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that splits the most `lines` into equally many cells. A space has the lowest priority."""
    n_quotes = np.cumsum([line.count('"') for line in lines])
    n_rows = sum(bool(line.strip()) and count % 2 == 0 for line, count in zip(lines, n_quotes, strict=True))

    def score_separator(separator: str) -> float:
        try:
            rows = [row for row in split_lines(lines, separator) if len(row) > 1 or any(row)]
        except csv.Error:  # the wrong separator leaves a wide line as one oversized field
            return -1
        widths = Counter(len(row) for row in rows if len(row) > 1)
        proportion = max(widths.values(), default=0) / max(1, n_rows, len(rows))
        if separator != " ":
            return proportion
        return proportion / 4 if proportion > 0.6 else 0

    candidates = (char for char in _SEPARATORS if char == "\t" or any(char in line for line in lines))
    return max(candidates, key=score_separator)


def _parse_csv(source: str, file: Path | TextIO, width: int, text_indices: set[int], **kwargs: Any) -> list[np.ndarray]:
    """Return one raw array per column. The columns at `text_indices` stay text, and `kwargs` go to `pd.read_csv`."""
    # In a wide file, naming any dtype makes pandas build a Series for every column.
    is_wide = width > _WIDE_COLUMN_COUNT
    kwargs["converters" if is_wide else "dtype"] = dict.fromkeys(text_indices, str if is_wide else object)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # mixed types are parsed later
            frame = pd.read_csv(
                file,
                header=None,
                names=range(width),
                compression=None,
                na_values=_NA_VALUES,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=not is_wide,
                **kwargs,
            )
    except pd.errors.ParserError as error:
        reason = str(error).split("C error: ")[-1].strip()
        problem = f"{source} cannot be split into cells ({reason})"
        raise TableError(f"{problem}. Look for a stray separator or quote.") from None
    if not isinstance(frame.index, pd.RangeIndex):
        raise TableError(f"{source} has rows with more cells than it has columns ({width}).")
    return extract_raw_columns(frame)


def _detect_decimal_marks(body: list[list[str]]) -> dict[int, set[str]]:
    """Return the unambiguous decimal marks in `body`, by column index."""
    columns = islice(enumerate(zip_longest(*body, fillvalue="")), _SAMPLE_COLUMNS)
    by_column = {index: infer_column_separators(list(set(map(str.strip, column)))) for index, column in columns}
    return {index: marks for index, marks in by_column.items() if marks}


def _find_text_columns(header: list[str], body: list[list[str]], width: int, text_names: Sequence[str]) -> set[int]:
    """Return the indices of the columns in `text_names`, and of those with codes such as 007 in `body`."""
    keys = {normalize_name(name) for name in text_names}
    header = [*header, *[""] * width][:width]
    # Generated names (column_N) count from the first non-empty column, which the sampled rows may not reveal.
    columns = zip_longest(header, *body, fillvalue="")
    left_edge = next((index for index, column in enumerate(columns) if any(column)), 0)
    named = set()
    for start in {0, left_edge}:
        names = make_unique_names(enumerate(header[start:]))
        named |= {index for index, name in enumerate(names, start) if name.casefold() in keys}
    coded = {index for row in body for index, cell in enumerate(row) if cell_parsing.is_digit_code(cell)}
    return named | coded


def _read_rows(source: str, path: Path | None, file: TextIO, n_lines: int, options: ReadOptions) -> Table:
    lines = _read_head_lines(file)
    separator = options.separator or _detect_separator(lines)
    rows = split_lines(lines, separator)
    if len(rows) < len(lines):
        validate_multiline_cells(source, lines, separator, find_header(rows).header)
    width = max(map(len, rows), default=0)
    layout = align_header(source, find_header(rows), rows)
    first_row = layout.first_row
    if not (body := rows[first_row:]):
        raise EmptyTableError(source)
    evidence = _detect_decimal_marks(body[:_SAMPLE_ROWS])
    marks = set().union(*evidence.values())
    mark = options.decimal or (min(marks) if len(marks) == 1 else _NO_DECIMAL)
    text_indices = _find_text_columns(layout.header or [], body, width, options.verbatim_columns)
    kwargs = {"sep": r"\s+" if separator == " " else separator, "decimal": _NO_DECIMAL if mark == separator else mark}
    # Given a path, pandas can use several cores, but it miscounts skipped rows that end in a lone CR.
    origin = path.resolve() if path and file.newlines in ("\n", "\r\n") else file
    file.seek(0)
    arrays = _parse_csv(source, origin, width, text_indices, encoding=file.encoding, skiprows=first_row, **kwargs)
    file.seek(0)
    if is_multiline := first_row + len(arrays[0]) != n_lines:
        validate_multiline_cells(source, file.readlines(), separator, layout.header)
    hints = DecimalSeparatorHints(options.decimal, None if separator == ";" else ".", evidence)
    table = build_sheet_table(source, layout, arrays, hints)
    if not get_filled_mask(arrays[-1]).all():  # pandas pads a short row with NaN
        file.seek(0)
        widths = count_row_cells(file, separator, is_multiline)
        table = validate_row_widths(table, widths, len(layout.header or arrays), may_end_early=separator != " ")
    notes = [f"separated by {_SEPARATORS.get(separator, repr(separator))}"]
    if mark == ",":
        notes.append("decimal commas")
    return replace(table, notes=[*notes, *table.notes])


def _read_transposed(source: str, file: TextIO, options: ReadOptions) -> Table:
    """Transpose the file into a text buffer and read that, so that the same parsing and validation apply."""
    separator = options.separator or _detect_separator(_read_head_lines(file))
    file.seek(0)
    rows = split_lines(file, separator)
    widths = {number: len(row) for number, row in enumerate(rows, 1) if any(row[1:])}
    if not widths:
        raise EmptyTableError(source)
    median_width = median_high(widths.values())
    if widths[first := min(widths)] == median_width - 1:  # R omits the top-left header cell
        rows[first - 1].insert(0, "")
    if uneven := [number for number in widths if len(rows[number - 1]) != median_width]:
        raise TableError(f"Row {format_list(uneven)} of {source} has more or fewer cells than the others.")
    columns = transpose_rows(rows)
    delimiter = "\t" if separator == " " else separator
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator="\n").writerows(columns)
    buffer.seek(0)
    table = _read_rows(source, None, buffer, len(columns), replace(options, separator=delimiter))
    return replace(table, notes=[TRANSPOSED_NOTE, *table.notes])


def read_delimited(path: Path, file: TextIO, n_lines: int, options: ReadOptions) -> Table:
    """Read `file`, which is `path` opened as text. `n_lines` is from `count_lines`."""
    if options.transpose:
        return _read_transposed(path.name, file, options)
    return _read_rows(path.name, path, file, n_lines, options)
