"""Classifies the first rows of a sheet as titles, header rows or data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from ...common.text_formatting import format_count, format_list
from ..core.cell_parsing import (
    infer_decimal_separators,
    is_non_numeric,
    is_number,
    is_unmeasured,
    parse_anchored_rating,
    to_cell_text,
)
from ..core.column_name_patterns import is_id_name
from .footer_detection import get_text_pattern

HEAD_ROW_COUNT = 60  # enough to find the header
_MAX_HEADER_CANDIDATES = 6
_ORANGE_FLAGS = re.compile(r"([cmi]?)[CDST]?#.+")
_IGNORED_ROLES = ("meta", "ignore")
_EDGE_COLUMN_COUNT = 30  # from each end


class HeaderInfo(NamedTuple):
    """The layout of a sheet's first rows. `header` is None if the sheet has no column names."""

    header: list[str] | None
    first_row: int  # zero-based index of the first data row
    notes: list[str]
    leading_cells: Sequence[str] = ()  # the first cell of each row above the data
    ignored_columns: Collection[str] = ()  # the columns that a role row marks as "meta" or "ignore"


def _is_header_row(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Return whether `row` is a header despite having little text in the `numeric` columns.

    Wavelengths or years may be the column names.
    """
    starts_with_id = row[0] and is_id_name(row[0])
    if starts_with_id or any(is_non_numeric(row[i]) for i in numeric):
        return True
    if len(row) > 3 and [text for text in row if text][:4] in (["0", "1", "2", "3"], ["1", "2", "3", "4"]):
        return not below or not all(is_non_numeric(text) or text.isdigit() for text in below[0] if text)
    repeating = [i for i in range(len(row)) if i not in numeric and 2 * len({r[i] for r in below}) <= len(below)]
    if not any(repeating_cells := [row[i] for i in repeating]):
        return not numeric
    return all(text not in {r[i] for r in below} for i, text in zip(repeating, repeating_cells, strict=True) if text)


def _is_column_annotation(text: str) -> bool:
    """Return whether `text` is an Orange role, or an index name, which pandas writes on a separate row."""
    return text in ("class", "label", *_IGNORED_ROLES) or is_id_name(text)


def _find_flagged_columns(names: list[str]) -> set[str]:
    """Return the `names` that Orange's one-line header marks as meta or ignored, as in "mS#id" and "i#note"."""
    flags = [match for name in names if name[:1] != "#" and (match := _ORANGE_FLAGS.fullmatch(name))]
    return {match[0] for match in flags if match[1] in ("m", "i")}


def _matches_id_pattern(word: str, below: list[str]) -> bool:
    """Return whether `word` has the same pattern as most IDs `below` it, such as p1 above p2 and p10."""
    patterns = Counter(map(get_text_pattern, below))
    return any(map(str.isdigit, word)) and 2 * patterns[get_text_pattern(word)] > len(below)


class _HeadRows:
    """The leftmost and rightmost cells of a sheet's first non-empty rows, by row index."""

    def __init__(self, head: Sequence[Sequence[object]]) -> None:
        used = [i for i, column in enumerate(zip_longest(*head, fillvalue="")) if column.count("") < len(head)]
        edges = sorted({*used[:_EDGE_COLUMN_COUNT], *used[-_EDGE_COLUMN_COUNT:]})
        rows = ([to_cell_text(row[i]) if i < len(row) else "" for i in edges] for row in head)
        self.grid = {number: row for number, row in enumerate(rows) if any(row)}
        self.is_word = {n: np.array([is_non_numeric(text) for text in row]) for n, row in self.grid.items()}
        self.is_number = {n: np.array([is_number(text) for text in row]) for n, row in self.grid.items()}
        self.n_filled = {n: sum(map(bool, row)) for n, row in self.grid.items()}

    @cached_property
    def full_rows(self) -> list[int]:
        counts = [count for n, count in self.n_filled.items() if not self.grid[n][0].startswith("#")]
        upper_quartile = np.quantile(counts or list(self.n_filled.values()), 0.75)
        return [n for n in self.grid if self.n_filled[n] > upper_quartile / 2]

    @cached_property
    def numeric_columns(self) -> list[int]:
        rows = self.full_rows[1:] or self.full_rows
        is_numeric = np.sum([self.is_number[n].astype(int) - self.is_word[n] for n in rows], axis=0) > 0
        return np.flatnonzero(is_numeric).tolist()

    @cached_property
    def markup_row(self) -> int | None:
        """The index of Qualtrics' third (JSON) header row. It ends the header, however few rows follow."""
        candidates = self.full_rows[1:_MAX_HEADER_CANDIDATES]
        return next((n for n in candidates if all(text.startswith('{"') for text in self.grid[n] if text)), None)

    def get_numeric_column_words(self, n: int) -> list[str]:
        return [self.grid[n][i] for i in self.numeric_columns if self.is_word[n][i]]

    def count_numeric_names(self, n: int) -> int:
        return len(set(self.get_numeric_column_words(n)))

    def is_data(self, n: int) -> bool:
        """Return whether row `n` is data, rather than units, questions, types or roles.

        Such rows have text where the data have numbers or different text.
        """
        words = {index: self.grid[n][index] for index in np.flatnonzero(self.is_word[n]).tolist()}
        if self.is_number[n].any():
            return True
        numeric_rows = [row for number, row in self.grid.items() if number > n and self.is_number[number].any()]
        below = numeric_rows or [row for number, row in self.grid.items() if number > n]
        columns = {index: [row[index] for row in below if row[index]] for index in words}
        for index, word in words.items():
            if word in columns[index] or is_unmeasured(word) or _matches_id_pattern(word, columns[index]):
                return True
        n_over_numbers = len(words.keys() & self.numeric_columns)
        n_over_categories = sum(3 * len(set(cells)) <= len(cells) > 0 for cells in columns.values())
        n_over_names = len(words.keys() - self.numeric_columns) - n_over_categories  # such as a dropout's ID
        is_mismatched = n_over_numbers + n_over_categories > max(n_over_names, 0) and bool(numeric_rows)
        return n_over_numbers < 2 and not is_mismatched and not any(map(_is_column_annotation, words.values()))

    def find_header_row(self) -> int | None:
        if self.markup_row is not None:
            return self.full_rows[0]
        top, *later = self.full_rows[:_MAX_HEADER_CANDIDATES]
        # A later row whose text cells are all labelled ratings is data.
        later = [n for n in later if not all(map(parse_anchored_rating, self.get_numeric_column_words(n) or [""]))]
        best = max([top, *later], key=lambda n: (self.count_numeric_names(n), self.n_filled[n]))
        if 2 * self.count_numeric_names(best) > len(self.numeric_columns):
            return best
        first, *below = (self.grid[n] for n in self.full_rows)
        return top if _is_header_row(first, below, self.numeric_columns) else None


def _find_spans(upper: list[str]) -> list[range]:
    """Return the column range of each name in `upper`, whether it is merged across the columns or repeated."""
    starts = [index for index, name in enumerate(upper) if not index or (name and name != upper[index - 1])]
    return [range(*ends) for ends in pairwise([*starts, len(upper)])]


def _join_names(upper: list[str], lower: list[str], current: list[str]) -> list[str]:
    """Join `upper` and `lower`, as in 'Rest HR', where `current` (one of the two) has an empty or repeated name."""
    counts, names = Counter(current), list(current)
    spans = [[index for index in span if upper[index] or lower[index]] for span in _find_spans(upper)]
    has_blanks = any(upper[index] and not lower[index] for index in range(len(upper)))
    for span in filter(None, spans):
        is_ambiguous = has_blanks or any(counts[current[index]] > 1 for index in span)
        if (is_ambiguous and len(span) > 1) or not all(current[index] for index in span):
            for index in span:
                names[index] = " ".join(dict.fromkeys(filter(None, [upper[span[0]], lower[index]])))
    return names


def _is_title_row(row: list[str]) -> bool:
    """Return whether `row` holds only a first cell, or a key and its value."""
    first = next(index for index, text in enumerate(row) if text)
    return first == 0 and not any(row[2:])


def _build_column_names(head: Sequence[Sequence[object]], header: int, block: list[int]) -> tuple[list[str], list[int]]:
    """Return the names in row `header`, completed from adjacent rows in `block`, and the indices of the rows used."""
    width = max(len(head[n]) for n in block)

    def get_row(n: int) -> list[str]:
        return [*map(to_cell_text, head[n]), *[""] * (width - len(head[n]))]

    def count_distinct(names: list[str]) -> int:
        return len(set(names) - {""})

    names, used = get_row(header), [header]
    for step in -1, 1:
        n = header + step
        while n in block and count_distinct(names) < width and not (step < 0 and _is_title_row(get_row(n))):
            merged = _join_names(get_row(n), names, names) if step < 0 else _join_names(names, get_row(n), names)
            start = int(step > 0 and any(get_row(n)[1:]))  # a row of units may start with "Units"
            if count_distinct(merged[start:]) <= count_distinct(names[start:]):
                break
            names = merged
            used.append(n)
            n += step
    if len(used) == 1:
        names = names[: len(head[header])]
    return names, sorted(used)


def _find_subheader(rows: _HeadRows, header: int) -> int | None:
    """Return `header + 1` if that row numbers the columns under merged names and is empty under unmerged ones."""
    upper, lower = rows.grid[header], rows.grid.get(header + 1)
    if lower is None or header + 2 not in rows.grid:
        return None
    word_indices = np.flatnonzero(rows.is_word[header + 1])
    if infer_decimal_separators(lower) or any(lower[index] == rows.grid[header + 2][index] for index in word_indices):
        return None
    cells_by_column = list(zip(upper, lower, rows.grid[header + 2], strict=True))
    fills_span = any(second and not first for first, second, _ in cells_by_column[1:])
    first_name, lower_name, first_value = next(cells for cells in cells_by_column if cells[0])
    return header + 1 if fills_span and first_value and lower_name in ("", first_name) else None


def find_header(head: Sequence[Sequence[object]]) -> HeaderInfo:
    """Locate the header and the first data row in `head`, the first rows of a sheet."""
    rows = _HeadRows(head)
    if not rows.grid:
        return HeaderInfo(None, len(head), [])
    header = rows.find_header_row()
    if header is None:
        first_data = next(n for n in rows.grid if rows.n_filled[n] > 1 or n in rows.full_rows)
    else:
        last_header = rows.markup_row or _find_subheader(rows, header) or header
        first_data = next((n for n in rows.grid if n > last_header and rows.is_data(n)), len(head))
    above = [n for n in rows.grid if n < first_data]
    names, used = ([], []) if header is None else _build_column_names(head, header, above)
    skipped = [n for n in above if n not in used]
    skipped_lines = format_list(n + 1 for n in skipped)
    notes = [f"skipped {format_count(len(skipped), 'title row')} ({skipped_lines})"] if skipped else []
    if header is None:
        return HeaderInfo(None, first_data, [*notes, "no header, so the columns are column_1, column_2, ..."])
    if len(used) > 1:
        notes.append(f"the names are joined from rows {format_list(n + 1 for n in used)}")
    first_row = max(above) + 1  # an empty row after the header may be a data row
    roles = [zip(names, head[n], strict=False) for n in skipped if n > header]
    ignored = {name for row in roles for name, role in row if role in _IGNORED_ROLES} | _find_flagged_columns(names)
    return HeaderInfo(names, first_row, notes, [rows.grid[n][0] for n in above], ignored)
