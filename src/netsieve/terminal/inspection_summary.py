"""Prints an inspection: the columns, the notes, the problems and the command."""

from collections import Counter

from rich.console import Console

from ..common.diagnostics import format_diagnostics, select_errors
from ..common.text_formatting import format_count
from ..results.inspection import ColumnSummary, InspectionResults
from .console_output import print_table, print_text

_MAX_COLUMNS_SHOWN = 30
_EDGE_COLUMN_COUNT = 4
_MAX_VALUE_LENGTH = 24


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 3]}..."


def _format_number(number: float) -> str:
    return f"{number:.12g}" if number.is_integer() else f"{number:.5g}"


def _format_row(column: ColumnSummary) -> list[str]:
    if column.minimum is None or column.maximum is None:
        has_more = column.distinct_count > len(column.examples)
        values = ", ".join([*map(_truncate_text, column.examples), *(["..."] if has_more else [])])
    else:
        values = f"{_format_number(column.minimum)} to {_format_number(column.maximum)}"
    role = f"left out: {column.reason}" if column.reason else column.role or ""
    return [column.name, column.kind, values, role, f"{column.distinct_count:,}", f"{column.missing_count:,}"]


def _show_columns(console: Console, columns: list[ColumnSummary]) -> None:
    """Show all columns of a narrow table; of a wide one, the first, the last, and those that are no plain feature."""
    shown = columns
    if len(columns) > _MAX_COLUMNS_SHOWN:
        notable = [column for column in columns if column.kind != "number" or column.role not in ("feature", None)]
        notable.sort(key=lambda column: column.role in ("feature", "excluded"))
        edges = [*columns[:_EDGE_COLUMN_COUNT], *columns[-_EDGE_COLUMN_COUNT:]]
        names = {column.name for column in notable[:_MAX_COLUMNS_SHOWN] + edges}
        shown = [column for column in columns if column.name in names]
    headers = ["Column", "Type", "Values", "Role", "Distinct", "Missing"]
    print_table(console, headers, map(_format_row, shown), text_columns=range(4))
    if hidden_count := len(columns) - len(shown):
        print_text(console, f"... and {format_count(hidden_count, 'more column')}, not shown.")


def show_inspection(console: Console, inspection: InspectionResults) -> None:
    """Print `inspection`. Its command is the last line."""
    columns, errors = inspection.columns, select_errors(inspection.diagnostics)
    notes = [diagnostic for diagnostic in inspection.diagnostics if diagnostic.severity == "note"]
    for note in notes:
        if note.code == "reading":
            print_text(console, note.message)
    if columns:
        shape = f"{format_count(inspection.row_count, 'row')} x {format_count(len(columns), 'column')}"
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(column.kind for column in columns).items())
        missing = format_count(sum(column.missing_count for column in columns), "missing value")
        state = ", with the first choice for each problem below" if any(error.resolutions for error in errors) else ""
        print_text(console, f"{shape} ({kinds}), {missing}{state}\n", "bold")
        _show_columns(console, columns)
        print_text(console)
    for note in notes:
        if note.code != "reading" and (note.code != "excluded_columns" or len(columns) > _MAX_COLUMNS_SHOWN):
            print_text(console, note.message)
    if errors:
        print_text(console, f"\n{format_diagnostics(errors)}", "yellow", wrap=False)
    if not inspection.is_ready:
        advice = "This cannot run yet. Settle the problems above, and inspect again. The command so far:"
    else:
        advice = "To run the study" + (", with the first choice for each problem:" if errors else ":")
    print_text(console, f"\n{advice}")
    print_text(console, inspection.command, "bold", wrap=False)
