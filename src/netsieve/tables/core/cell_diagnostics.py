"""Diagnoses numeric columns with cells that are not clear, finite numbers. Each kind of problem is reported once."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from ...common.diagnostics import Diagnostic, Resolution
from ...common.text_formatting import format_list
from .cell_codes import format_code_arguments, summarize_words
from .cell_parsing import to_cell_text
from .column_lookup import compress_names
from .table import Column, Table
from .table_errors import TableError

MAX_MAGNITUDE = 1e150  # its square is still finite
_MAX_DETAILED_COLUMNS, _MAX_NAMED_COLUMNS = 5, 40
_MAX_CATEGORIES = 20
_MAX_CODE_LENGTH = 5
_UNDETECTED = re.compile(r"(?:not |non-?|un)detect\w+|neg(?:ative)?", re.IGNORECASE)
_MAYBE_BELOW = re.compile(r"n[./]?d\.?|trace|low", re.IGNORECASE)
_MAYBE_ABOVE = re.compile(r"undetermined|no ?c[qt]|high|over(?:flow)?|sat(?:urated)?", re.IGNORECASE)


def describe_columns(columns: Sequence[Column], describe_column: Callable[[Column], str]) -> str:
    """Return an indented line for each of the first `columns`, and a line that names the others."""
    lines = [f"{column.name!r}: {describe_column(column)}" for column in columns[:_MAX_DETAILED_COLUMNS]]
    if others := columns[_MAX_DETAILED_COLUMNS:]:
        lines.append(f"and {format_list((column.name for column in others), _MAX_NAMED_COLUMNS)}")
    return "".join(f"\n    {line}" for line in lines)


def _resolve_with_codes(table: Table, label: str, option: str, codes: Mapping[str, list[str]]) -> Resolution:
    return Resolution(label, {option: format_code_arguments(table, codes)})


def _resolve_words(table: Table, columns: Sequence[Column], kind: str) -> list[Resolution]:
    words = summarize_words({column.name: column.words for column in columns})
    as_missing = _resolve_with_codes(table, "Read the text as missing values", "missing", words)
    if kind not in ("undetected", "maybe_below", "maybe_above"):
        return [as_missing]
    side = "above" if kind == "maybe_above" else "below"
    as_limit = _resolve_with_codes(table, f"Read it as {side} the measured range", f"{side}_limit", words)
    return [as_limit, as_missing] if kind == "undetected" else [as_missing, as_limit]


def _may_be_categories(column: Column) -> bool:
    return column.n_distinct <= _MAX_CATEGORIES


def _classify_words(column: Column) -> str:
    for kind, pattern in ("undetected", _UNDETECTED), ("maybe_below", _MAYBE_BELOW), ("maybe_above", _MAYBE_ABOVE):
        if all(map(pattern.fullmatch, column.words)):
            return kind
    # Stages such as 1, 2, 3a and 3b.
    are_codes = all(
        word[0].isdigit() and len(word) <= _MAX_CODE_LENGTH for word in column.words
    ) and 3 * column.n_distinct <= len(column.numbers)
    return "categories" if are_codes and _may_be_categories(column) else "text"


def _classify_problem(column: Column) -> tuple[str, ...] | None:
    """Return the diagnostic's code for `column`, followed by whatever else decides its resolutions."""
    if column.words:
        return "text_among_numbers", _classify_words(column)
    if column.mixed_notation:
        return "mixed_notation", "categories" if _may_be_categories(column) else "text"
    if ambiguity := column.ambiguity:
        return "ambiguous_notation", "categories" if ambiguity.may_be_list else "text", *ambiguity.decimals
    return ("infinite_values", "text") if _find_huge_values(column).any() else None


def _find_huge_values(column: Column) -> np.ndarray:
    return np.abs(column.numbers) > MAX_MAGNITUDE


def _diagnose_columns(table: Table, columns: Sequence[Column], problem: tuple[str, ...], required: bool) -> Diagnostic:
    code, kind, *decimals = problem
    resolutions = [Resolution(f"Take {mark!r} as the decimal mark", {"decimal": mark}) for mark in decimals]
    if code == "text_among_numbers":
        details = describe_columns(columns, lambda column: table.format_cells(column, column.non_numeric_mask))
        message = f"There is text among numbers. If it is a typo, correct it in the file.{details}"
        resolutions = _resolve_words(table, columns, kind)
    elif code == "infinite_values":
        details = describe_columns(columns, lambda column: table.format_cells(column, _find_huge_values(column)))
        message = f"There are infinite or impossibly large values.{details}"
        values = {column.name: np.unique(column.numbers[_find_huge_values(column)]).tolist() for column in columns}
        codes = {name: list(map(to_cell_text, numbers)) for name, numbers in values.items()}
        resolutions = [_resolve_with_codes(table, "Read them as missing values", "missing", codes)]
    elif code == "mixed_notation":
        details = describe_columns(columns, lambda column: str(column.mixed_notation))
        message = f"Some numbers are ambiguous, since their column mixes notations. Write them one way.{details}"
    else:
        details = describe_columns(columns, lambda column: column.ambiguity.description if column.ambiguity else "")
        message = f"Some numbers are ambiguous.{details}"
    names = [column.name for column in columns]
    if not required:
        patterns = compress_names(names, table.names)
        if kind == "categories" or (code != "infinite_values" and all(map(_may_be_categories, columns))):
            as_categories = Resolution("Read the cells as categories", {"categorical": patterns})
            resolutions.insert(0 if kind == "categories" else len(resolutions), as_categories)
        resolutions.append(Resolution("Leave them out" if len(names) > 1 else "Leave it out", {"drop": patterns}))
    return Diagnostic(code, message, names, resolutions)


def check_numeric_cells(table: Table, columns: Iterable[Column], are_required: bool = False) -> list[Diagnostic]:
    """Return a diagnostic for each kind of problem in `columns`, whose censored values have been substituted.

    With `are_required`, no resolution drops a column or makes it categorical.
    """
    by_problem = defaultdict(list)
    for column in columns:
        if problem := _classify_problem(column):
            by_problem[problem].append(column)
    return [_diagnose_columns(table, affected, problem, are_required) for problem, affected in by_problem.items()]


def get_validated_numbers(table: Table, column: Column) -> np.ndarray:
    """Return the numbers of a `column` that cannot be left out, or raise TableError if any cell is unclear."""
    if errors := check_numeric_cells(table, [column], are_required=True):
        raise TableError.from_diagnostics(*errors)
    return column.numbers
