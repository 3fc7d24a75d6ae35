"""Errors and size limits for input tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...common.diagnostics import DiagnosedError

MAX_ROWS = 1_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 100_000_000
MAX_CLASSES = 100
MAX_BYTES = 4 * 10**9  # of a file, or of a decompressed workbook


class TableError(DiagnosedError):
    """The table cannot be used as it is. The message says what to do."""


class EmptyTableError(TableError):
    """A file, sheet or DataFrame has no data rows."""

    def __init__(self, source: str) -> None:
        super().__init__(f"{source} has no rows of data.")


def validate_table_size(
    source: str, n_rows: int = 0, n_columns: int = 0, *, n_cells: int = 0, n_bytes: int = 0
) -> None:
    """Raise TableError if a count exceeds its limit. `n_cells` defaults to `n_rows * n_columns`."""
    for count, limit, unit in (
        (n_rows, MAX_ROWS, "rows"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_cells or n_rows * n_columns, MAX_CELLS, "cells"),
        (n_bytes, MAX_BYTES, "bytes"),
    ):
        if count > limit:
            raise TableError(f"{source} is too large: the limit is {limit:,} {unit}.")


@contextmanager
def wrap_library_errors(path: Path) -> Iterator[None]:
    """Report a failure of a third-party parser as damage to `path`.

    Those parsers raise many types of error. Keep netsieve's own code outside this block, so that its bugs show.
    """
    try:
        yield
    except TableError, MemoryError, PermissionError:
        raise
    except Exception as error:
        raise TableError(f"{path.name} cannot be read; it may be damaged ({error}).") from error
