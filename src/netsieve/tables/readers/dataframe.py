"""Readers for DataFrames and for the formats that load as one: Stata, SPSS, SAS and Parquet."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

from ...common.text_formatting import format_list
from ..core import cell_parsing, table_errors
from ..core.read_options import ReadOptions
from ..core.table import Table, make_unique_names
from ..core.table_errors import EmptyTableError, TableError, validate_table_size, wrap_library_errors
from ..core.type_inference import DecimalSeparatorHints, declare_categorical, extract_raw_columns, parse_columns
from ..core.value_labels import attach_value_labels
from .table_builder import parse_grid
from .temporal_formats import SECONDS_PER_DAY, convert_temporal_values, find_temporal_format
from .text_file import get_codec_name

_DEFAULT_OPTIONS = ReadOptions()


def _format_column_name(column: object) -> str:
    """Return a column label as text, joining the levels of a MultiIndex like header rows."""
    parts = map(cell_parsing.to_cell_text, column if isinstance(column, tuple) else [column])
    return " ".join(part for part in parts if part and not (isinstance(column, tuple) and part.startswith("Unnamed: ")))


def _drop_list_columns(frame: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[str]]:
    """Return `frame` without the columns whose cells are containers, and a note that names them."""

    def has_lists(index: int) -> bool:
        return isinstance(next(iter(frame.iloc[:, index].dropna()), None), list | tuple | dict | set | np.ndarray)

    indices = [index for index, dtype in enumerate(frame.dtypes) if dtype.kind == "O" and has_lists(index)]
    if not indices:
        return frame, []
    note = f"left out, since their cells are lists; give each entry a column: {format_list(frame.columns[indices])}"
    if len(indices) == frame.shape[1]:
        raise TableError(f"Every column of {source} is {note}.")
    return frame.iloc[:, np.delete(np.arange(frame.shape[1]), indices)], [note]


def _build_transposed_table(frame: pd.DataFrame, source: str, options: ReadOptions) -> Table:
    if frame.index.inferred_type == "string":
        frame = frame.rename_axis(frame.index.name or "").reset_index()
    cells_by_row = frame.to_numpy(object, na_value="").tolist()
    return parse_grid(source, [list(map(_format_column_name, frame.columns)), *cells_by_row], options)


def read_dataframe(
    frame: pd.DataFrame, source: str = "the DataFrame", options: ReadOptions = _DEFAULT_OPTIONS
) -> Table:
    """Convert `frame` to a Table. `source` names it in messages."""
    validate_table_size(source, *(frame.shape[::-1] if options.transpose else frame.shape))
    if frame.empty:
        raise EmptyTableError(source)
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    frame, notes = _drop_list_columns(frame, source)
    if options.transpose:
        table = _build_transposed_table(frame, source, options)
        return replace(table, notes=[*notes, *table.notes])
    names = make_unique_names(enumerate(map(_format_column_name, frame.columns)))
    arrays = extract_raw_columns(frame)
    columns = parse_columns(names, arrays, DecimalSeparatorHints(options.decimal))
    for i, dtype in enumerate(frame.dtypes):
        # A partly labelled numeric column (such as 99 for "refused") is not categorical.
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.inferred_type not in ("mixed", "mixed-integer"):
            columns[i] = declare_categorical(columns[i], arrays[i])
    row_labels = tuple(frame.index) if frame.index.inferred_type == "string" else ()
    return Table(source, columns, np.arange(1, len(frame) + 1), notes=notes, row_labels=row_labels)


def _import_optional_module(module: str, path: Path) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise TableError(f"Reading {path.name} needs one more package: pip install {module.split('.')[0]}") from None


def _convert_temporal_columns(frame: pd.DataFrame, file_format: str, display_formats: dict[str, str]) -> set[str]:
    """Convert the dates and durations of `frame` in place, and return the durations that are no time of day."""
    long_durations = set()
    for name, display_format in display_formats.items():
        temporal_format = find_temporal_format(file_format, display_format)
        if temporal_format and name in frame and frame[name].dtype.kind in "fi":
            numbers = frame[name].to_numpy(float)
            frame[name] = pd.Series(convert_temporal_values(numbers, temporal_format), dtype=object)
            days = np.nan_to_num(numbers) * temporal_format.unit_seconds // SECONDS_PER_DAY
            if temporal_format.kind == "duration" and days.any():
                long_durations.add(name)
    return long_durations


def _read_labelled_file(path: Path, file_format: str, options: ReadOptions) -> Table:
    """Read a Stata, SPSS or SAS file with its value labels.

    This uses pyreadstat, because pandas returns either codes or labels and does not map label sets to columns.
    """
    reader = getattr(_import_optional_module("pyreadstat", path), f"read_{file_format}")
    # ReadStat takes iconv's names, which Python's canonical names match. Portable files declare their own characters.
    kwargs = {"encoding": get_codec_name(options.encoding)} if options.encoding and file_format != "por" else {}
    with wrap_library_errors(path):
        _, metadata = reader(str(path), metadataonly=True, **kwargs)
    validate_table_size(path.name, metadata.number_rows or 0, metadata.number_columns or 0)
    with wrap_library_errors(path):
        # The metadata of xport and por files have no row count, so stop reading just past the limits.
        row_limit = 1 + min(table_errors.MAX_ROWS, table_errors.MAX_CELLS // max(1, metadata.number_columns or 0))
        frame, metadata = reader(str(path), row_limit=row_limit, disable_datetime_conversion=True, **kwargs)
    long_durations = _convert_temporal_columns(frame, file_format, metadata.original_variable_types)
    table = read_dataframe(frame, path.name, options)
    if options.transpose:
        return table
    columns = [
        attach_value_labels(column, metadata.variable_value_labels.get(name, {}), metadata.variable_measure.get(name))
        for name, column in zip(frame.columns, table.columns, strict=True)
    ]
    columns = [replace(column, min_reading=3) if column.name in long_durations else column for column in columns]
    return replace(table, columns=columns)


def _read_parquet(path: Path, options: ReadOptions) -> Table:
    parquet = _import_optional_module("pyarrow.parquet", path)
    with wrap_library_errors(path):
        metadata = parquet.read_metadata(path)
    validate_table_size(path.name, metadata.num_rows, metadata.num_columns)
    with wrap_library_errors(path):
        frame = pd.read_parquet(path, use_threads=False)
    notes = []
    if None in frame.index.names and not isinstance(frame.index, pd.RangeIndex) and not options.transpose:
        if frame.index.inferred_type == "integer" and frame.index.is_unique:
            notes.append("its unnamed index of numbers is not used")
        else:
            n_columns, frame = frame.shape[1], frame.reset_index(allow_duplicates=True)
            notes.append(f"its unnamed index is the column {format_list(frame.columns[: frame.shape[1] - n_columns])}")
    table = read_dataframe(frame, path.name, options)
    return replace(table, notes=[*notes, *table.notes])


def read_binary_file(path: Path, file_format: str, options: ReadOptions) -> Table:
    """Read `path`, whose `file_format` is "parquet" or the suffix of a pyreadstat `read_*` function."""
    return _read_parquet(path, options) if file_format == "parquet" else _read_labelled_file(path, file_format, options)
