"""Selects the columns that can be features, and encodes them as numbers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from ...common.diagnostics import Diagnostic
from ...common.text_formatting import format_list
from ..core.cell_codes import describe_cells
from ..core.cell_diagnostics import MAX_MAGNITUDE, check_numeric_cells
from ..core.cell_parsing import to_cell_text
from ..core.censored_values import Substitution, describe_substitutions, substitute_limits
from ..core.column_matrix import ColumnMatrix
from ..core.date_parsing import find_date_formats, parse_dates
from ..core.factor_levels import FactorLevels, factorize_column
from ..core.table import Column, Table
from ..core.table_errors import TableError
from ..core.value_labels import to_categorical
from ..heuristics import missing_value_codes
from ..heuristics.metadata_columns import IDENTIFYING_REASONS, find_metadata_columns
from ..heuristics.software_metadata import find_software_columns

DROP_REASON = "--drop"
FINAL_REASONS = (DROP_REASON, "empty", "constant")  # --allow does not overrule them


@dataclass
class FeatureColumns:
    """The selected columns, their numeric matrix, and the reasons for excluding the others."""

    columns: list[Column]
    matrix: ColumnMatrix  # categories are integer codes
    excluded: dict[str, str]  # column -> reason
    metadata: dict[str, str]  # column -> the kind of metadata that it holds, even if it is dropped or kept
    identifying: set[str]  # potentially identifying columns that the user asked to keep
    categories: dict[str, list[str]] = field(default_factory=dict)
    missing_codes: dict[str, list[str]] = field(default_factory=dict)  # detected missing-value codes, by column
    code_notes: list[str] = field(default_factory=list)  # descriptions of those codes
    substitutions: dict[str, Substitution] = field(default_factory=dict)  # by column
    date_formats: dict[str, str] = field(default_factory=dict)  # by column, for dates that are read as days
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def set_column(self, index: int, column: Column) -> None:
        self.columns[index] = column
        self.matrix.set_column(index, column.numbers)

    def get_mask(self, names: Collection[str]) -> np.ndarray:
        """Return a mask of the columns whose name is in `names`."""
        return np.array([column.name in names for column in self.columns], bool)


def _is_checkbox(column: Column) -> bool:
    """Return whether `column` holds only 1 or nothing, with several of each, as a form exports a tick box."""
    ticked_count, missing_count = int((column.numbers == 1).sum()), int(column.missing_mask.sum())
    has_only_ticks = column.n_distinct == 1 and ticked_count + missing_count == len(column.numbers)
    return has_only_ticks and min(ticked_count, missing_count) > 1


def _get_drop_reason(column: Column) -> str | None:
    """Return "empty" or "constant" if `column` carries no information, or else None."""
    if column.n_distinct <= 1 and (column.is_numeric or not column.missing_mask.any()):
        return "empty" if column.missing_mask.all() else "constant"
    return None


def select_feature_columns(
    table: Table,
    columns: Sequence[Column],
    groups: FactorLevels | None,
    dropped: Collection[str] = (),
    required: Collection[str] = (),
) -> FeatureColumns:
    """Select the `columns` that are measurements. Those in `required` are kept even if they look like metadata."""
    matrix = ColumnMatrix.from_columns(columns, len(table.lines))
    reasons = find_metadata_columns(table, columns, matrix, groups)
    metadata = {columns[index].name: reason for index, reason in reasons.items()}
    identifying = {columns[index].name for index, reason in reasons.items() if reason in IDENTIFYING_REASONS}
    ignored = dict.fromkeys(table.ignored_columns, "marked so in the file")
    by_name = find_software_columns(table.names) | ignored
    reasons = {index: by_name[column.name] for index, column in enumerate(columns) if column.name in by_name} | reasons
    reasons = {index: reason for index, reason in reasons.items() if columns[index].name not in required}
    for index in np.flatnonzero(~(matrix.low < matrix.high)).tolist():
        if not _is_checkbox(columns[index]) and (reason := _get_drop_reason(columns[index])):
            reasons[index] = reason
    reasons |= {index: DROP_REASON for index, column in enumerate(columns) if column.name in dropped}
    is_kept = np.ones(len(columns), bool)
    is_kept[list(reasons)] = False
    excluded = {columns[index].name: reasons[index] for index in sorted(reasons)}
    kept = list(compress(columns, is_kept.tolist()))
    return FeatureColumns(kept, matrix.take(is_kept), excluded, metadata, identifying - excluded.keys())


def convert_dates(features: FeatureColumns, categorical: Collection[str]) -> None:
    """Read in place the dates among `features` as days, unless they are named in `categorical`."""
    for index, column in enumerate(features.columns):
        if column.text is None or column.kind != "date" or column.name in categorical:
            continue
        formats = find_date_formats(column)
        if len(formats) != 1:
            problem = "could have the day or the month first" if formats else "are not all valid and written alike"
            raise TableError(f"The dates in {column.name!r} {problem}. Write them as 2021-03-17.")
        features.date_formats[column.name] = formats[0]
        features.set_column(index, Column(column.name, parse_dates(column, formats[0]).numbers))
    if features.date_formats:
        features.notes.append(f"dates read as days since 1970: {format_list(features.date_formats)}")


def encode_categorical_features(features: FeatureColumns, categorical: Collection[str]) -> None:
    """Encode in place the `features` that hold text or tick boxes, or are named in `categorical`."""
    is_constant = (features.matrix.low == features.matrix.high).tolist()
    for index, column in enumerate(features.columns):
        is_checkbox = is_constant[index] and _is_checkbox(column)
        if column.name in categorical or is_checkbox or (column.text is not None and not column.is_numeric):
            codes, features.categories[column.name], notes = factorize_column(to_categorical(column))
            features.matrix.set_column(index, np.where(codes < 0, np.nan, codes))
            features.notes += notes


def mask_missing_codes(
    table: Table, features: FeatureColumns, allowed: Collection[str], groups: np.ndarray
) -> list[Diagnostic]:
    """Replace the detected missing-value codes with NaN in place. Return a diagnostic if some may be real values."""
    is_checked = ~features.get_mask({*allowed, *features.categories, *features.date_formats})
    detected = missing_value_codes.find_missing_codes(features.columns, features.matrix, is_checked, groups)
    by_name = {features.columns[index].name: codes for index, codes in detected.items()}
    for index, codes in detected.items():
        column = features.columns[index]
        mask = np.isin(column.numbers, codes.values)
        features.missing_codes[column.name] = list(map(to_cell_text, codes.values))
        features.code_notes.append(describe_cells(column, mask))
        features.set_column(index, column.mask_values(mask))
    _drop_constant_columns(features, list(detected))
    return missing_value_codes.diagnose_uncertain_codes(table, by_name)


def substitute_censored_values(features: FeatureColumns) -> None:
    """Give the censored cells of the numeric `features` numbers, in place."""
    for index, column in enumerate(features.columns):
        if column.words and column.name not in features.categories and (result := substitute_limits(column)).counts:
            features.substitutions[column.name] = result
            features.set_column(index, result.column)
    features.notes += describe_substitutions(features.substitutions.values())


def check_numeric_features(table: Table, features: FeatureColumns, covariates: Collection[str]) -> list[Diagnostic]:
    """Return the diagnostics of the numeric `features` that have unclear cells."""
    is_huge = (np.fmax(-features.matrix.low, features.matrix.high) > MAX_MAGNITUDE).tolist()
    columns = [
        column
        for index, column in enumerate(features.columns)
        if (column.text is not None or is_huge[index]) and column.name not in features.categories
    ]
    optional = check_numeric_cells(table, (column for column in columns if column.name not in covariates))
    return optional + check_numeric_cells(table, (column for column in columns if column.name in covariates), True)


def _drop_constant_columns(features: FeatureColumns, candidate_indices: list[int]) -> None:
    """Exclude the columns at `candidate_indices` that varied only in their missing-value codes."""
    reasons = {index: reason for index in candidate_indices if (reason := _get_drop_reason(features.columns[index]))}
    if not reasons:
        return
    is_kept = ~np.isin(np.arange(len(features.columns)), list(reasons))
    features.excluded |= {features.columns[index].name: reason for index, reason in reasons.items()}
    features.columns = list(compress(features.columns, is_kept))
    features.matrix = features.matrix.take(is_kept)
