"""Merges files or sheets into one table: stacks those with the same header, and joins the rest."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations, product

import numpy as np
import pandas as pd

from ...common.diagnostics import Diagnostic, Resolution
from ...common.text_formatting import format_count, format_list
from ..core.column_lookup import find_name_index, normalize_name
from ..core.column_name_patterns import SUBJECT_ID_CATEGORIES, NameCategory, classify_name, is_id_name
from ..core.table import Column, Table, make_unique_names
from ..core.table_errors import TableError, validate_table_size
from ..core.value_labels import attach_value_labels
from ..heuristics.id_patterns import MIN_GROUPS, MIN_NAMED_GROUPS, normalize_ids
from .layout_detection import diagnose_transposition

ColumnPair = tuple[Column, Column]
KeyMatch = tuple[np.ndarray, list[ColumnPair]]
_BY_POSITION = "row by row"
_LETTERS = re.compile(r"[^\W\d]")


def _find_shared_columns(left: Table, right: Table) -> list[ColumnPair]:
    folded = set(map(normalize_name, left.names))
    names, exact = left.names, {column.name: column for column in left.columns}
    return [
        (exact.get(column.name) or left.columns[find_name_index(column.name, names)], column)
        for column in right.columns
        if normalize_name(column.name) in folded and (column.name in exact or left.has_header)
    ]


def _find_differences(first: Column, second: Column) -> np.ndarray:
    """Return the mask of rows in which two columns differ, allowing for numbers rounded when saved as text."""
    tolerance = 0 if first.is_integer and second.is_integer else 1e-6
    largest = np.abs(first.numbers[np.isfinite(first.numbers)]).max(initial=0)
    differs = ~np.isclose(first.numbers, second.numbers, tolerance, tolerance * min(largest, 1), equal_nan=True)
    if len(text_rows := np.flatnonzero(first.non_numeric_mask | second.non_numeric_mask)):
        texts = zip(first.get_raw_text()[text_rows], second.get_raw_text()[text_rows], strict=True)
        differs[text_rows] = [normalize_name(a) != normalize_name(b) for a, b in texts]
    return differs


def _validate_stackable(upper: Table, lower: Table) -> None:
    if len(upper.lines) != len(lower.lines):
        return
    if not any(_find_differences(*pair).any() for pair in _find_shared_columns(upper, lower)):
        raise TableError(f"{upper.source} and {lower.source} hold the same rows. Give only one of them.")
    if not upper.has_header:
        raise TableError(
            f"{upper.source} and {lower.source} have no header and the same shape, so they could go one under"
            " the other or side by side. Give them headers."
        )


def _raise_on_recoded_labels(top: Column, bottom: Column) -> None:
    codes = {normalize_name(label): code for code, label in (top.labels or {}).items()}
    for code, label in (bottom.labels or {}).items():
        if (other := codes.get(normalize_name(label), code)) != code and (top.labels or {}).get(code) != label:
            raise TableError(
                f"Column {top.name!r} codes {label!r} as {other} in one file and {code} in another. Recode one."
            )


def _stack_columns(top: Column, bottom: Column) -> Column:
    numbers = np.concatenate([top.numbers, bottom.numbers])
    labels = {**(bottom.labels or {}), **(top.labels or {})}
    is_coded = all(np.array_equal(column.missing_mask, np.isnan(column.numbers)) for column in (top, bottom))
    are_both_labelled = all(column.labels and column.declared_categorical for column in (top, bottom))
    if labels and is_coded and not are_both_labelled:
        _raise_on_recoded_labels(top, bottom)
        return attach_value_labels(Column(top.name, numbers), labels)  # one file has labels, the other codes
    has_text = top.text is not None or bottom.text is not None
    text = np.concatenate([top.get_raw_text(), bottom.get_raw_text()]) if has_text else None
    return replace(top, numbers=numbers, text=text, ambiguity=top.ambiguity or bottom.ambiguity)


def _stack_tables(upper: Table, lower: Table) -> Table:
    lower_columns = dict(_find_shared_columns(upper, lower))
    lines = np.concatenate([upper.lines, lower.lines])
    validate_table_size("The stacked table", len(lines), len(upper.columns))
    file_indices = np.zeros(len(upper.lines), int) if upper.file_indices is None else upper.file_indices
    note = f"{lower.source} goes under {upper.source}, since they have the same header"
    return replace(
        upper,
        columns=[_stack_columns(column, lower_columns[column]) for column in upper.columns],
        lines=lines,
        notes=[*upper.notes, *lower.notes, note],
        file_indices=np.concatenate([file_indices, np.full(len(lower.lines), file_indices[-1] + 1)]),
        empty_lines=(),
        ignored_columns={*upper.ignored_columns, *lower.ignored_columns},
    )


def _build_keys(pairs: list[ColumnPair]) -> tuple[pd.Index, pd.Index]:
    """Return the left and right join keys. Numbers are compared if a spreadsheet has converted 001 to 1."""

    def get_key_values(column: Column, other: Column) -> np.ndarray:
        if column.text is not None and other.text is not None:
            return np.array([normalize_name(text) for text in column.text])
        return column.numbers if column.is_numeric and other.is_numeric else column.get_raw_text()

    left = pd.MultiIndex.from_arrays([get_key_values(first, second) for first, second in pairs])
    right = pd.MultiIndex.from_arrays([get_key_values(second, first) for first, second in pairs])
    return left, right


def _is_valid_key(column: Column) -> bool:
    return not column.missing_mask.any() and (column.is_integer or not column.is_numeric)


def _match_by_key(left: Table, right: Table, shared: list[ColumnPair]) -> KeyMatch | None:
    """Return the `right` row for each `left` row, or -1, and the key: one shared column, or all usable ones."""
    usable = [pair for pair in shared if all(map(_is_valid_key, pair))]
    # Two saved row numbers may be unique too.
    candidate_keys = [[pair] for pair in sorted(usable, key=lambda pair: not is_id_name(pair[0].name))]
    if len(usable) > 1:
        candidate_keys.append(usable)
    for pairs in candidate_keys:
        left_keys, right_keys = _build_keys(pairs)
        if right_keys.is_unique and (
            left_keys.is_unique or len(left_keys) > len(right_keys) or is_id_name(pairs[0][0].name)
        ):
            return right_keys.get_indexer(left_keys), pairs
    return None


def _find_unique_ids(table: Table) -> dict[Column, set[str]]:
    texts = (column for column in table.columns if column.text is not None and column.kind == "text")
    return {column: set(column.words) for column in texts if len(column.words) == len(table.lines) >= MIN_GROUPS}


def _find_renamed_id_pairs(left: Table, right: Table) -> list[ColumnPair]:
    """Return the columns that hold the same unique IDs under two names, as in a transposed matrix and its samples.

    Raise TableError if one table has the other's IDs in its header.
    """
    left_ids, right_ids = _find_unique_ids(left), _find_unique_ids(right)
    for (first, first_ids), (second, second_ids) in product(left_ids.items(), right_ids.items()):
        if 2 * len(first_ids & second_ids) > max(len(first_ids), len(second_ids)):
            return [(first, second)]
    for matrix, ids_by_column in (left, right_ids), (right, left_ids):
        if any(2 * len(ids.intersection(matrix.names)) > len(ids) for ids in ids_by_column.values()):
            raise TableError.from_diagnostics(diagnose_transposition(matrix, "its header has the other table's IDs"))
    return []


def _describe_unmatched(left: Table, right: Table, rows: np.ndarray, key: ColumnPair) -> list[str]:
    masks = rows < 0, ~np.isin(np.arange(len(right.lines)), rows)
    sides = zip((left, right), (right, left), key, masks, strict=True)
    return [
        f"{other.source} lacks these of {table.source}: {table.format_cells(column, mask)}"
        for table, other, column, mask in sides
        if mask.any()
    ]


def _iter_id_columns(table: Table, shared: set[Column]) -> Iterator[tuple[Column, bool]]:
    """Yield each column not in `shared` that may hold IDs, and whether its name or uniqueness confirms that."""
    for index, column in enumerate(table.columns):
        has_id_name = classify_name(column.name) in SUBJECT_ID_CATEGORIES
        if column in shared or not (has_id_name or column.text is not None or index == 0):
            continue
        may_be_ids = column.kind == "text" or (column.is_integer and (has_id_name or index == 0))
        min_ids = MIN_NAMED_GROUPS if has_id_name else max(MIN_GROUPS, len(table.lines) / 20)
        if may_be_ids and column.n_distinct >= min_ids:
            yield column, has_id_name or column.n_distinct == len(table.lines)


def _make_id_keys(column: Column, only_numbers: bool) -> list[str]:
    keys = normalize_ids(column.get_raw_text())
    return [_LETTERS.sub("", key) for key in keys] if only_numbers else keys


def _raise_on_misaligned_ids(left: Table, right: Table, shared: list[ColumnPair]) -> None:
    """Raise if rows paired by position have the same IDs, in differently named columns, in a different order."""
    shared_columns = {column for pair in shared for column in pair}
    pairs = product(_iter_id_columns(left, shared_columns), _iter_id_columns(right, shared_columns))
    for (first, is_id), (second, is_also_id) in pairs:
        if not (is_id or is_also_id):
            continue
        for only_numbers in (False, True) if is_id and is_also_id else (False,):
            left_ids, right_ids = _make_id_keys(first, only_numbers), _make_id_keys(second, only_numbers)
            overlap = len(set(left_ids) & set(right_ids)) / max(len(set(left_ids)), len(set(right_ids)), 2)
            are_subjects = {classify_name(first.name), classify_name(second.name)} == {NameCategory.SUBJECT}
            if overlap <= (0.1 if are_subjects else 0.5):
                continue
            if left_ids == right_ids:
                break
            row = next(row for row in range(len(left_ids)) if left_ids[row] != right_ids[row])
            raise TableError(
                f"Column {first.name!r} of {left.source} and column {second.name!r} of {right.source} seem to hold the"
                f" same IDs, but not in the same rows ({first.get_raw_text()[row]!r} and {second.get_raw_text()[row]!r}"
                f" in row {left.lines[row]}). Give the two columns one name and one spelling, so that rows are matched"
                " by it."
            )


def _raise_on_missing_ids(left: Table, right: Table, shared: list[ColumnPair]) -> None:
    for pair in shared:
        for table, column in zip((left, right), pair, strict=True):
            if is_id_name(column.name) and column.missing_mask.any():
                lines = format_list(table.lines[column.missing_mask])
                raise TableError(
                    f"The files would be matched by {column.name}, but {table.source} has none in row {lines}."
                )


def _match_rows(
    left: Table, right: Table, shared: list[ColumnPair], shared_match: KeyMatch | None, skips_unmatched: bool
) -> tuple[np.ndarray, str]:
    """Return the `right` row for each `left` row, or -1, and a description of how they were matched."""
    if match := shared_match or _match_by_key(left, right, _find_renamed_id_pairs(left, right)):
        rows, key = match
        method = f"by {format_list(dict.fromkeys(column.name for pair in key for column in pair))}"
        is_skippable = 2 * np.count_nonzero(rows >= 0) > len(right.lines)  # fewer suggest another spelling
        if (unmatched := _describe_unmatched(left, right, rows, key[0])) and not (skips_unmatched and is_skippable):
            message = f"The files are matched {method}, but {'; and '.join(unmatched)}."
            resolutions = [Resolution("Leave those rows out", {"skip_unmatched": True})] if is_skippable else []
            raise TableError.from_diagnostics(Diagnostic("unmatched_rows", message, [key[0][0].name], resolutions))
        # Both files may merely number their rows, as pandas and R do.
        if all(column.is_numeric and classify_name(column.name) not in SUBJECT_ID_CATEGORIES for column, _ in key):
            _raise_on_misaligned_ids(left, right.take(rows), shared)
        return rows, method
    if len(left.lines) != len(right.lines):
        _raise_on_missing_ids(left, right, shared)
        raise TableError(
            f"{left.source} has {len(left.lines):,} rows and {right.source} has {len(right.lines):,}. They share no"
            " ID column to match rows by, and their headers differ, so they cannot be stacked either."
        )
    _raise_on_misaligned_ids(left, right, shared)
    return np.arange(len(left.lines)), _BY_POSITION


def _is_row_number(column: Column) -> bool:
    """Return whether `column` is an index that pandas or R saved, which differs between files in other orders."""
    is_index_name = column.name == "column_1" or classify_name(column.name) is NameCategory.SERIAL
    return is_index_name and column.is_integer and column.n_distinct == len(column.numbers)


def _raise_on_conflict(left: Table, right: Table, shared: list[ColumnPair], rows: np.ndarray, method: str) -> None:
    for first, second in shared:
        if (differs := _find_differences(first, second.take(rows))).any():
            row = differs.argmax()
            raise TableError(
                f"The files disagree on column {first.name!r} when matched {method}: {left.source} has"
                f" {first.get_raw_text()[row]!r} in row {left.lines[row]}, and {right.source} has"
                f" {second.get_raw_text()[rows[row]]!r} in row {right.lines[rows[row]]}. Put the rows in one order, or"
                " rename the column if it means two things. To be stacked, files need the same header."
            )


def _join_tables(left: Table, right: Table, skips_unmatched: bool) -> Table:
    if len(right.lines) > len(left.lines):
        left, right = right, left
    shared = _find_shared_columns(left, right) if left.has_header and right.has_header else []
    swapped = [(second, first) for first, second in shared]
    match = _match_by_key(left, right, shared)
    if not match and (match := _match_by_key(right, left, swapped)):  # the shorter has the repeats
        left, right, shared = right, left, swapped
    rows, method = _match_rows(left, right, shared, match, skips_unmatched)
    unmatched_count = int((rows < 0).sum()) + len(np.setdiff1d(np.arange(len(right.lines)), rows))
    if unmatched_count:
        left, rows = left.take(np.flatnonzero(rows >= 0)), rows[rows >= 0]
        shared = [(left.get_column(first.name), second) for first, second in shared]
        method += f", without {format_count(unmatched_count, 'unmatched row')}"
    compared = shared if method == _BY_POSITION else [pair for pair in shared if not _is_row_number(pair[0])]
    _raise_on_conflict(left, right, compared, rows, method)

    added = [column.take(rows) for column in right.get_columns_except({column.name for _, column in shared})]
    validate_table_size("The joined table", len(rows), len(left.columns) + len(added))
    added_headers = [column.name if right.has_header else "" for column in added]
    names = make_unique_names(enumerate([*left.names, *added_headers]))
    columns = [replace(column, name=name) for column, name in zip(left.columns + added, names, strict=True)]

    origins = [left.sources.get(name, left.source) for name in left.names]
    origins += [right.sources.get(column.name, right.source) for column in added]
    sources = dict(zip(names, origins, strict=True)) | {column.name: "" for column, _ in shared}
    note = f"{right.source} joins {left.source} {method}"
    if compared:
        note += f"; they agree on {format_list(column.name for column, _ in compared)}"
    notes = [*left.notes, *right.notes, note]
    ignored = {*left.ignored_columns, *right.ignored_columns}
    return replace(left, columns=columns, notes=notes, empty_lines=(), sources=sources, ignored_columns=ignored)


def merge_tables(tables: list[Table], skips_unmatched: bool) -> Table:
    """Stack the `tables` that have the same column names, then join the results side by side."""
    by_header: dict[tuple[str, ...], list[Table]] = {}
    for table in tables:
        by_header.setdefault(tuple(sorted(map(normalize_name, table.names))), []).append(table)
    for same_header in by_header.values():
        for pair in combinations(same_header, 2):
            _validate_stackable(*pair)
    return reduce(
        partial(_join_tables, skips_unmatched=skips_unmatched),
        (reduce(_stack_tables, same_header) for same_header in by_header.values()),
    )
