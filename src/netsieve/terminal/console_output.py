"""Console output that never interprets the user's column names or values as markup."""

import io
from collections.abc import Callable, Collection, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..common.text_formatting import escape_control_codes

_MAX_WIDTH = 110


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _MAX_WIDTH) if console.is_terminal else _MAX_WIDTH
    return console


def print_text(console: Console, text: str = "", style: str = "", *, wrap: bool = True) -> None:
    """Print `text`. Piped output is never wrapped; pass `wrap=False` for text that the user may copy."""
    console.print(Text(escape_control_codes(text), style), soft_wrap=not (wrap and console.is_terminal))


def print_table(
    console: Console, headers: Sequence[str], rows: Iterable[Sequence[str]], text_columns: Collection[int]
) -> None:
    """Print a table without its empty columns. The columns in `text_columns` are left-aligned."""
    rows = list(rows)
    indices = [i for i in range(len(headers)) if any(row[i] for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for i in indices:
        header = Text(escape_control_codes(headers[i]))
        table.add_column(header, justify="left" if i in text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(escape_control_codes(row[i])) for i in indices))
    console.print(table)


def capture_output(print_content: Callable[[Console], None]) -> str:
    """Return what `print_content` prints, as plain text."""
    buffer = io.StringIO()
    print_content(Console(file=buffer, width=_MAX_WIDTH, force_terminal=False, force_jupyter=False))
    return buffer.getvalue().rstrip()
