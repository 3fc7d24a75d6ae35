"""CSV output that is safe to open in a spreadsheet."""

import sys
from contextlib import suppress
from typing import Any

import pandas as pd

from .errors import StudyError
from .text_formatting import escape_control_codes

BYTE_ORDER_MARK = "\ufeff"  # without it, Excel garbles all but ASCII


def insert_id_columns(ids: dict[str, Any], frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with the `ids` columns first. A name that `frame` already has gets the suffix "_input"."""
    id_columns = {f"{name}_input" if name in frame else name: values for name, values in ids.items()}
    return pd.DataFrame({**id_columns, **frame}, frame.index)


def _escape_formula(cell: object) -> object:
    """Prefix `cell` with an apostrophe if a spreadsheet would interpret it as a formula."""
    if not isinstance(cell, str) or len(cell) < 2 or cell[0] not in "=+-@\t\r":
        return cell
    is_signed_number = cell[0] in "+-" and cell[1:].replace(".", "", 1).isdigit()
    return cell if is_signed_number else f"'{cell}"


def format_csv(frame: pd.DataFrame) -> str:
    """Return `frame` as CSV with formulas escaped, and with a byte order mark unless it is all ASCII."""
    escaped = frame.apply(lambda column: column if column.dtype.kind in "fiub" else column.map(_escape_formula))
    text = escaped.rename(columns=_escape_formula).to_csv(index=False, lineterminator="\n")
    return text if text.isascii() else BYTE_ORDER_MARK + text


def write_to_stdout(text: str) -> None:
    """Write `text` to stdout. A redirected stream on Windows gets UTF-8, since its code page lacks most letters."""
    try:
        if sys.platform == "win32" and not sys.stdout.isatty():
            sys.stdout.buffer.write(escape_control_codes(text).encode())
        else:
            sys.stdout.write(escape_control_codes(text.removeprefix(BYTE_ORDER_MARK)))
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # Typer ends quietly, as `| head` expects
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or the flush at exit would fail again
        raise StudyError(f"Cannot write to standard output: {error.strerror}.") from None
