"""Detects participants and rows of the training study in an external cohort."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import pdtrc

from ...common.caveats import Caveat
from ...common.shell_quoting import format_flags
from ...common.text_formatting import format_count, format_list
from ...saved.feature_ranges import FeatureRange
from ...saved.model import Model
from ...saved.training_record import TrainingRecord, hash_rows
from ...tables.core.column_lookup import expand_to_names, normalize_name
from ...tables.core.column_name_patterns import NameCategory, classify_name, get_group_noun
from ...tables.core.table import Column, Table
from ...tables.core.table_errors import TableError
from .cohort_loading import EvaluationOptions

_ID_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_NUMBER = re.compile(r"\d{1,18}")
_MAX_FIRST_ROW_NUMBER, _MAX_ROWS_PER_KEPT_ROW = 5, 4
_MAX_COLLISION_P_VALUE = 1e-4
_COMMON_SCALES = (0, 1), (-1, 1), (0, 100)
_MAX_TIES_AT_MAXIMUM = 2


class CohortOverlap(NamedTuple):
    """The caveats on overlap between a cohort and the study that trained the model."""

    training_rows: Caveat | None  # Set if some of the cohort's rows are training rows.
    ids: Caveat | None  # Set if shared IDs were allowed, or the IDs could not be compared.


def _normalize_id(text: str) -> tuple[str, ...]:
    """Return a key that is equal for "P07", "p7" and "P-7", and for "7" and "7.0"."""
    tokens = _ID_TOKEN.findall(normalize_name(text).removesuffix(".0"))
    return tuple(token.lstrip("0") for token in tokens) or (text,)


def _list_spellings(text: str, patterns: Sequence[str]) -> list[str]:
    """Return the part of the ID `text` that each of `patterns` captures, and then `text` itself."""
    return [*(match[1] for pattern in patterns if (match := re.search(pattern, text)) and match[1]), text]


def _is_row_numbering(ids: Sequence[str]) -> bool:
    """Return whether `ids` could number a file's rows from 0 or 1, even if many rows were filtered out."""
    if len(set(ids)) < len(ids) or not all(text.isdecimal() and len(text) < 10 for text in ids):
        return False
    numbers = list(map(int, ids))
    return min(numbers) <= _MAX_FIRST_ROW_NUMBER and max(numbers) <= _MAX_ROWS_PER_KEPT_ROW * len(numbers)


def _is_study_group(name: str, model: Model) -> bool:
    return model.group is not None and normalize_name(name) == normalize_name(model.group.column)


def _iter_id_column_pairs(
    model: Model, record: TrainingRecord, table: Table, group: str | None
) -> Iterator[tuple[str, Column]]:
    """Yield the study's ID columns, each with a column of the cohort that could hold the same IDs."""
    group_column = table.find_column(group) if group else None
    candidates = list(dict.fromkeys(filter(None, [group_column, *model.find_id_columns(table)])))
    # The study's other IDs name its rows, such as trials, and can recur in any cohort.
    study_groups = [name for name in record.ids if _is_study_group(name, model)]
    for name in study_groups or record.ids:
        same_name = [column for column in candidates if normalize_name(column.name) == normalize_name(name)]
        renamed = [] if same_name or group_column else [column for column in candidates if column.kind == "text"]
        for column in dict.fromkeys(filter(None, [group_column, *same_name, *renamed])):
            yield name, column


def _are_row_numbers(name: str, study_ids: list[str], column: Column, model: Model) -> bool:
    """Return whether the IDs are only row numbers, which any two files share.

    A --group column whose name denotes participants always counts as an ID.
    """
    if _is_study_group(name, model):
        if get_group_noun(name) == "participant":
            return False
    elif classify_name(name) not in (NameCategory.SUBJECT, NameCategory.ID) and all(map(str.isdecimal, study_ids)):
        return True
    return _is_row_numbering(study_ids) and _is_row_numbering(column.get_raw_text().tolist())


def _has_prefix_mismatch(study_ids: list[str], column: Column) -> bool:
    """Return whether one table has bare numbers, and the other some of the same numbers with letters."""
    tables = study_ids, column.get_raw_text().tolist()
    study_numbers, cohort_numbers = ({int(run) for text in ids for run in _NUMBER.findall(text)} for ids in tables)
    return any(all(map(str.isdecimal, ids)) for ids in tables) and not study_numbers.isdisjoint(cohort_numbers)


def _find_shared_ids(study_ids: Iterable[str], column: Column, patterns: Sequence[str]) -> list[str]:
    study_keys = {_normalize_id(part) for text in set(study_ids) if text for part in _list_spellings(text, patterns)}
    cohort_ids = dict.fromkeys(column.get_raw_text()[~column.missing_mask])
    cohort_spellings = (_list_spellings(text, patterns) for text in cohort_ids)
    shared_ids = (spellings[0] for spellings in cohort_spellings if study_keys & set(map(_normalize_id, spellings)))
    return list(dict.fromkeys(shared_ids))


def _validate_ids(model: Model, table: Table, options: EvaluationOptions) -> Caveat | None:
    """Raise if the cohort shares IDs with the study, unless --allow names the column. Return any caveat."""
    noun = get_group_noun(model.group.column) if model.group else "participant"
    if (record := options.training_record) is None:
        return Caveat(
            f"The study's {noun}s were not known, so it was not checked that the cohort's are others.",
            "To check that, name the model in its study's directory.",
        )
    pairs = [
        (name, column)
        for name, column in _iter_id_column_pairs(model, record, table, options.group)
        if not _are_row_numbers(name, record.ids[name], column, model)
    ]
    if not pairs:
        return Caveat(f"There were no IDs to compare with the study's, so a {noun} could be in both unnoticed.")
    patterns = list(filter(None, [options.group_pattern, model.group.pattern if model.group else None]))
    allowed_columns = expand_to_names(options.allow, table.names)
    caveat = None
    for name, column in pairs:
        if not (shared_ids := _find_shared_ids(record.ids[name], column, patterns)):
            if _has_prefix_mismatch(record.ids[name], column):
                caveat = Caveat(
                    f"The IDs are bare numbers in one table and have letters in the other, so a {noun} could be in both"
                    " unnoticed."
                )
            continue
        if column.name not in allowed_columns:
            raise TableError(
                f"Column {column.name!r} has {format_count(len(shared_ids), noun)} that the model was trained on"
                f" ({format_list(shared_ids, 3)}), so its score would be too high. Remove their rows.\n"
                f"Or, if equal IDs are different {noun}s: {format_flags('--allow', [column.name])}"
            )
        count_text = format_count(len(shared_ids), "ID")
        caveat = Caveat(f"The study and the cohort have {count_text} in common, which we took to be different {noun}s.")
    return caveat


def _has_same_range(training_range: FeatureRange, values: np.ndarray) -> bool:
    """Return whether `values` has the minimum and maximum of `training_range`.

    Bounds that are fixed by a rating scale or by rescaling would match in any cohort, so they do not count.
    """
    has_fixed_bounds = training_range.whole or (training_range.low, training_range.high) in _COMMON_SCALES
    if has_fixed_bounds or not np.nan_to_num(values).any():
        return False
    cohort_range = FeatureRange.from_values(values)
    has_ceiling = np.sum(values == np.nanmax(values)) > _MAX_TIES_AT_MAXIMUM
    return (training_range.low, training_range.high) == (cohort_range.low, cohort_range.high) and not has_ceiling


def _has_training_ranges(model: Model, values: np.ndarray) -> bool:
    """Return whether at least half of the non-integer features have exactly their training range.

    The model stores no rows, but an independent table would not reproduce so many minima and maxima.
    """
    columns = [(feature.range, values[:, index]) for index, feature in enumerate(model.features) if feature.range]
    match_count = sum(_has_same_range(*column) for column in columns)
    return match_count >= max(2, sum(not training_range.whole for training_range, _ in columns) / 2)


def _find_training_rows(model: Model, record: TrainingRecord, values: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that equal a training row, or all False if chance could explain the matches."""
    row_hashes = np.array(hash_rows(model, values))
    is_match = np.isin(row_hashes, record.row_hashes)
    match_count = len(np.unique(row_hashes[is_match]))
    expected_count = record.collision_rate * len(record.row_hashes) * len(np.unique(row_hashes))
    return is_match & (match_count > 0 and pdtrc(match_count - 1, expected_count) < _MAX_COLLISION_P_VALUE)


def _describe_training_rows(
    model: Model, table: Table, values: np.ndarray, record: TrainingRecord | None
) -> Caveat | None:
    if record and record.row_hashes and (is_match := _find_training_rows(model, record, values)).any():
        return Caveat(
            f"Of the {len(values):,} rows, {is_match.sum():,} equal rows that the model was trained on, so this is no"
            " independent cohort, and the scores are too high.",
            f"Remove these rows: {format_list(table.lines[is_match])}." if not is_match.all() else "",
        )
    if _has_training_ranges(model, values):
        return Caveat(
            "These seem to be the very rows that the model learned from, so this is no independent cohort, and the"
            " scores are too high."
        )
    return None


def check_overlap(model: Model, table: Table, values: np.ndarray, options: EvaluationOptions) -> CohortOverlap:
    """Return the caveats on overlap with the study, and raise if the cohort has any of its IDs.

    `values` holds the model's input columns, before within-group scaling.
    """
    id_caveat = _validate_ids(model, table, options)
    return CohortOverlap(_describe_training_rows(model, table, values, options.training_record), id_caveat)
