"""The table as parsed from its file, before roles are assigned to columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ...common.text_formatting import format_count, format_list
from . import cell_parsing
from .column_lookup import find_name_index

WEIGHT_COLUMN = "instance weight"  # the name given to the row weights of an ARFF file
MIN_MEASURED_VALUES = 8  # distinct numbers; fewer may be category codes
_MAX_TOKENS = 2
_MAX_LISTED_TEXTS = 4
MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this


class Ambiguity(NamedTuple):
    """Why a column's `numbers` may be misparsed."""

    description: str
    decimals: tuple[str, ...] = ()  # the values of --decimal that would settle it, likeliest first
    may_be_list: bool = False  # the cells are likelier to be lists of choices than numbers


@dataclass(frozen=True, eq=False)
class Column:
    """A named column, as numbers and, unless the file held plain numbers, as text."""

    name: str
    numbers: np.ndarray  # float; NaN at missing and non-numeric cells
    text: np.ndarray | None = None  # object: raw text, "" where missing; None if the file held plain numbers
    declared_categorical: bool = False  # the file format declares the column categorical
    ambiguity: Ambiguity | None = None
    labels: Mapping[str, str] | None = None  # code -> label, from SPSS or Stata; `numbers` still holds the codes
    lines: np.ndarray | None = None  # each cell's line number, if it differs from `Table.lines`
    declared_limits: Mapping[str, str] | None = None  # cell -> "<" or ">", from --below-limit and --above-limit
    min_reading: int = 1  # the oldest `SavedFeature.reading` that parsed these cells to the same values

    def get_raw_text(self) -> np.ndarray:
        if self.text is not None:
            return self.text
        codes, distinct = pd.factorize(self.numbers, use_na_sentinel=False)
        return np.array([cell_parsing.to_cell_text(number) for number in distinct.tolist()], object)[codes]

    def take(self, rows: np.ndarray) -> Self:
        text, lines = (None if array is None else array[rows] for array in (self.text, self.lines))
        return replace(self, numbers=self.numbers[rows], text=text, lines=lines)

    def mask_values(self, mask: np.ndarray) -> Self:
        """Return a copy in which the cells selected by `mask` are missing."""
        text = None if self.text is None else np.where(mask, "", self.text)
        return replace(self, numbers=np.where(mask, np.nan, self.numbers), text=text)

    @cached_property
    def _distinct_texts(self) -> list[str]:
        return [] if self.text is None else list(dict.fromkeys(self.text[np.isnan(self.numbers)].tolist()))

    @cached_property
    def words(self) -> list[str]:
        """The distinct cells that are neither numbers nor missing."""
        tokens, declared = cell_parsing.NUMERIC_MISSING_TOKENS, self.declared_limits or ()
        return [text for text in self._distinct_texts if text in declared or (text and text.lower() not in tokens)]

    @cached_property
    def missing_tokens(self) -> list[str]:
        """The distinct cells, such as "-", that are missing if the column is numeric."""
        words = set(self.words)
        return [text for text in self._distinct_texts if text and text not in words]

    def match_texts(self, texts: Collection[str]) -> np.ndarray:
        """Return the mask of the cells that are not numbers and equal one of `texts`."""
        if self.text is None or not texts:
            return np.zeros(len(self.numbers), bool)
        mask = np.isnan(self.numbers)
        if not (requested := set(texts)).issuperset(self._distinct_texts):
            mask[mask] = list(map(requested.__contains__, self.text[mask].tolist()))
        return mask

    @cached_property
    def non_numeric_mask(self) -> np.ndarray:
        return self.match_texts(self.words)

    @property
    def unrecognized_words(self) -> list[str]:
        """The `words` that are not censored values, such as <0.5."""
        return [
            word for word in self.words if not (cell_parsing.parse_limit(word) or word in (self.declared_limits or ()))
        ]

    def _has_few_tokens_among_numbers(self) -> bool:
        """Return whether the numbers stand beside only censored values, or are too many to be category codes."""
        if not (n_numbers := len(np.unique(self.numbers[~np.isnan(self.numbers)]))):
            return False
        max_tokens = _MAX_TOKENS if n_numbers >= MIN_MEASURED_VALUES else 0
        return len(self.unrecognized_words) <= max_tokens or all(
            map(cell_parsing.is_unmeasured, self.unrecognized_words)
        )

    @cached_property
    def kind(self) -> str:
        """One of "number", "duration", "text" and "date". A column of mostly numbers counts as numeric."""
        if self.text is None:
            return "number"
        is_number = ~np.isnan(self.numbers)
        is_mostly_text = self.non_numeric_mask.sum() > is_number.sum() and not self._has_few_tokens_among_numbers()
        if self.declared_categorical or is_mostly_text:
            sample = self.text[self.non_numeric_mask][:50]
            return "date" if 2 * sum(map(cell_parsing.is_date, sample)) > len(sample) else "text"
        return "duration" if cell_parsing.has_durations(self.text[is_number][:50].tolist()) else "number"

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "duration")

    @cached_property
    def missing_mask(self) -> np.ndarray:
        if self.text is None:
            return np.isnan(self.numbers)
        if self.is_numeric:
            return np.isnan(self.numbers) & ~self.non_numeric_mask
        return self.match_texts([""]) if "" in self._distinct_texts else np.zeros(len(self.text), bool)

    @cached_property
    def is_integer(self) -> bool:
        """Whether all numbers are integers. Checking the first 8 first is a fast path for most columns."""
        if self.kind != "number" or any(number % 1 > 0 for number in self.numbers[:8].tolist()):
            return False
        return not (self.numbers > np.floor(self.numbers)).any()

    @cached_property
    def mixed_notation(self) -> str | None:
        """A description if the numbers use notations that may differ in scale. Zeros, the same in all, are ignored."""
        if self.text is None or self.declared_categorical:
            return None
        return cell_parsing.describe_mixed_notation(self.text[np.abs(self.numbers) > 0].tolist())

    @cached_property
    def codes(self) -> np.ndarray:
        """Integer codes from 0, equal for equal cells, and -1 where missing."""
        if self.text is None:
            return pd.factorize(self.numbers)[0]
        has_lost_digits = (np.abs(self.numbers) >= MAX_EXACT_INTEGER).any()  # as a long ID does
        if self.is_numeric and not self.non_numeric_mask.any() and not has_lost_digits:
            return pd.factorize(self.numbers)[0]
        text = np.where(self.missing_mask, None, self.text) if self.missing_mask.any() else self.text  # type: ignore[call-overload]
        return pd.factorize(text)[0]

    @property
    def n_distinct(self) -> int:
        return int(self.codes.max(initial=-1)) + 1


@dataclass(frozen=True)
class Table:
    """Columns of equal length, with their origin and notes on how they were parsed."""

    source: str  # for messages
    columns: list[Column]
    lines: np.ndarray  # each row's number in its file
    has_header: bool = True
    notes: list[str] = field(default_factory=list)  # parsing decisions to report
    file_indices: np.ndarray | None = None  # in a stacked table, each row's file index
    empty_lines: Sequence[int] = ()  # line numbers of rows in which every value is missing
    sources: Mapping[str, str] = field(default_factory=dict)  # if joined: each column's file, or "" if shared
    row_labels: Sequence[str] = ()  # the first cells of the rows above the data, or a DataFrame's index
    ignored_columns: Collection[str] = ()  # columns that the file itself marks as non-features
    decimal: str | None = None  # from --decimal
    conditions: Collection[str] = ()  # the arguments of --where that have been applied

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def format_shape(self) -> str:
        return f"{format_count(len(self.lines), 'row')} x {format_count(len(self.columns), 'column')}"

    def get_column(self, name: str) -> Column:
        """Return the column whose name is exactly `name`."""
        return next(column for column in self.columns if column.name == name)

    def find_column(self, name: str) -> Column:
        """Return the column that matches `name` but for case and spacing, or raise TableError."""
        return self.columns[find_name_index(name, self.names)]

    def get_columns_except(self, names: Collection[str]) -> list[Column]:
        return [column for column in self.columns if column.name not in names]

    def replace_columns(self, columns: Iterable[Column]) -> Self:
        """Return a copy in which each of `columns` replaces the column of the same name."""
        by_name = {column.name: column for column in columns}
        return replace(self, columns=[by_name.get(column.name, column) for column in self.columns]) if by_name else self

    def take(self, rows: np.ndarray) -> Self:
        columns = [column.take(rows) for column in self.columns]
        file_indices = None if self.file_indices is None else self.file_indices[rows]
        return replace(self, columns=columns, lines=self.lines[rows], file_indices=file_indices)

    def with_empty_rows(self) -> Self:
        lines = np.union1d(self.lines, self.empty_lines).astype(int)
        is_empty = np.isin(lines, self.empty_lines)
        table = self.take(np.searchsorted(self.lines, lines).clip(max=len(self.lines) - 1))
        columns = [column.mask_values(is_empty) for column in table.columns]
        return replace(table, columns=columns, lines=lines, empty_lines=())

    def format_cells(self, column: Column, mask: np.ndarray) -> str:
        """Format the cells of `column` selected by `mask`, as in: 'abc' in row 7; 'x' in rows 9, 12."""
        lines = self.lines if column.lines is None else column.lines
        lines_by_text: dict[str, list[int]] = {}
        for text, line in zip(column.get_raw_text()[mask], lines[mask], strict=True):
            lines_by_text.setdefault(text, []).append(line)
        cells = [
            f"{format_list([repr(text)])} in row{'s' * (len(rows) > 1)} {format_list(rows, 3)}"
            for text, rows in islice(lines_by_text.items(), _MAX_LISTED_TEXTS)
        ]
        rest = len(lines_by_text) - len(cells)
        return "; ".join([*cells, f"and {rest:,} more"] if rest else cells)


def make_unique_names(headers: Iterable[tuple[int, str]]) -> list[str]:
    """Return a unique name per (position, header): column_N if empty, and with its position appended if repeated."""
    names: dict[str, None] = {}
    for position, header in headers:
        name = header or f"column_{position + 1}"
        while name in names:
            name = f"{name}_{position + 1}"
        names[name] = None
    return list(names)
