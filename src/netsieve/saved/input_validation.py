"""Extraction of a saved model's features from new rows, with checks that units and coding match the study's."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from ..common.errors import emit_warning
from ..common.shell_quoting import format_flags
from ..common.text_formatting import format_list
from ..tables.core import cell_codes
from ..tables.core.cell_diagnostics import check_numeric_cells
from ..tables.core.cell_parsing import is_number, to_cell_text
from ..tables.core.censored_values import declare_limits, substitute_limits
from ..tables.core.column_encoding import convert_booleans, encode_categories
from ..tables.core.column_lookup import expand_to_names, find_name_index, normalize_name
from ..tables.core.column_name_patterns import is_site_name
from ..tables.core.date_parsing import parse_dates
from ..tables.core.table import Column, Table
from ..tables.core.table_errors import TableError
from ..tables.core.unit_suffixes import strip_unit
from ..tables.heuristics import missing_value_codes
from ..tables.heuristics.missing_value_codes import MissingCodes
from ..tables.reshaping.layout_detection import validate_layout
from ..tables.roles.schema import StudyTable
from .feature_ranges import FeatureRange
from .predictor_schema import StrictModel


def compute_proportions(values: np.ndarray, categories: list[str] | None) -> dict[str, float]:
    """Return each value's proportion of those that are not NaN. With `categories`, the values are indices into it."""
    distinct_values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    names = (categories[int(value)] if categories else to_cell_text(value) for value in distinct_values.tolist())
    return dict(zip(names, (counts / counts.sum()).round(3).tolist(), strict=True))


class SavedFeature(StrictModel):
    """A column that the model reads, with what is needed to parse and check new values."""

    name: str
    categories: list[str] | None
    missing: list[str]  # missing-value codes
    range: FeatureRange | None  # None for a categorical feature
    proportions: dict[str, NonNegativeFloat] | None = None  # by category, or by value of a binary numeric feature
    limits: dict[str, float] = Field(default_factory=dict)  # the numbers for censored cells, as in `Substitution`
    limit_words: Mapping[str, str] = Field(default_factory=dict)  # as in `Column.declared_limits`
    date_format: str | None = None  # set if the cells are dates, which are read as days since 1970
    unit: str | None = None  # the unit that followed each number
    reading: Literal[1, 2, 3] = 2  # the format whose parsing rules the study used; new cells are parsed likewise

    @classmethod
    def from_table(cls, table: StudyTable, index: int) -> Self:
        name = table.inputs[index]
        categories = table.categories.get(name)
        values = table.values[:, index]
        is_identifying = bool(categories) and name in table.identifying
        is_binary = not categories and np.isin(values[~np.isnan(values)], [np.nanmin(values), np.nanmax(values)]).all()
        substitution = table.substitutions.get(name)
        has_proportions = (categories and not is_identifying) or is_binary
        return cls(
            name=name,
            # A new participant would match no identifying category, so omitting them loses nothing.
            categories=[] if is_identifying else categories,
            proportions=compute_proportions(values, categories) if has_proportions else None,
            missing=table.missing_codes.get(name, []),
            range=None if categories else FeatureRange.from_values(values),
            limits=substitution.values if substitution else {},
            limit_words=(substitution and substitution.column.declared_limits) or {},
            date_format=table.date_formats.get(name),
            unit=table.units.get(name),
            reading=3,
        )

    def apply_cell_rules(self, column: Column, decimal: str | None, missing: Sequence[str] = ()) -> Column:
        """Return `column` with the study's unit, limit words and missing-value codes applied, and `missing` too."""
        column = strip_unit(column, self.unit, decimal)
        for word, direction in self.limit_words.items():
            column = declare_limits(column, [word], direction)
        return cell_codes.mask_column_codes(column, [*self.missing, *missing])


class InputChecks(NamedTuple):
    """The options of `extract_feature_values`."""

    allow: Sequence[str]  # columns exempt from the checks
    missing: Sequence[str]  # missing-value codes
    check_units: bool
    require_known_category: bool  # a column of only unseen categories is more likely misspelt than new


def get_required_columns(table: Table, names: Sequence[str]) -> list[Column]:
    """Return the columns of `table` that match `names`, or raise `TableError` if any is absent."""
    by_name = {column.name: column for column in table.columns}
    by_key: dict[str, list[str]] = {}
    for name in by_name:
        by_key.setdefault(normalize_name(name), []).append(name)
    if absent := [name for name in names if normalize_name(name) not in by_key]:
        validate_layout(table, absent)
        raise TableError(f"{table.source} lacks columns that the model needs: {format_list(absent, 20)}.")
    spellings = ((name, by_key[normalize_name(name)]) for name in names)
    return [by_name[candidates[find_name_index(name, candidates)]] for name, candidates in spellings]


def _validate_reading(column: Column, feature: SavedFeature) -> None:
    if feature.reading < column.min_reading:
        raise TableError(
            f"Column {column.name!r} has values that the release that trained this model misread, such as durations"
            " of a day or more, or ratings in brackets. Run the study again."
        )


def _parse_categories(column: Column, feature: SavedFeature, is_allowed: bool, requires_known: bool) -> np.ndarray:
    known = feature.categories or []
    codes = encode_categories(column, known, feature.reading > 1)
    observed = list(dict.fromkeys(column.get_raw_text()[~column.missing_mask]))
    if known and observed and np.isnan(codes).all() and not is_allowed:
        is_type_mismatch = all(map(is_number, observed)) != all(map(is_number, known))
        if is_type_mismatch or (requires_known and len(observed) > 1):
            allow_flag = format_flags("--allow", [column.name])
            raise TableError(
                f"Column {column.name!r} holds {format_list(observed)}, but the model knows {format_list(known)}. Write"
                f" them as in the study. Or, if these really are new categories: {allow_flag}"
            )
    return codes


def _raise_on_labelled_values(column: Column) -> None:
    if labelled := [label for code, label in (column.labels or {}).items() if code in column.get_raw_text()]:
        raise TableError(
            f"Column {column.name!r} has labelled values ({format_list(labelled)}), which this model's study read"
            f" differently. Run the study again. Or, to use their codes: {format_flags('--allow', [column.name])}"
        )


def _find_new_codes(column: Column, feature: SavedFeature) -> MissingCodes | None:
    """Return the missing-value codes in `column` that the study's column did not have."""
    if feature.reading == 1 or feature.range is None:
        _raise_on_labelled_values(column)  # that study read codes as numbers and labels as text
        return None
    return missing_value_codes.add_labelled_codes(column, feature.range.find_outlying_codes(column.numbers))


def _read_numeric_columns(
    table: Table, pairs: list[tuple[Column, SavedFeature]], allowed: Collection[str]
) -> list[np.ndarray]:
    """Read each column as the study read its feature. Raise TableError once, with every unclear column."""
    columns, detected = [], {}
    for original, feature in pairs:
        column = convert_booleans(original)
        if column.name not in allowed and (codes := _find_new_codes(column, feature)):
            detected[column.name] = codes
            column = column.mask_values(np.isin(column.numbers, codes.values))
        bounds = (feature.range.low, feature.range.high) if feature.range else None
        columns.append(substitute_limits(column, known=feature.limits, bounds=bounds).column)
    errors = check_numeric_cells(table, columns, are_required=True)
    if errors := errors + missing_value_codes.diagnose_uncertain_codes(table, detected):
        raise TableError.from_diagnostics(*errors)
    return [column.numbers for column in columns]


def _check_units(
    columns: list[Column], features: list[SavedFeature], values: np.ndarray, allowed: Collection[str]
) -> None:
    rescaled, shifted = {}, []
    for column, feature, numbers in zip(columns, features, values.T, strict=True):
        if feature.range is None or np.isnan(numbers).all():
            continue
        name = column.name
        low, high = np.nanmin(numbers), np.nanmax(numbers)
        ranges = f"{low:.4g} to {high:.4g}, against {feature.range.format_range()} in the study"
        if feature.date_format:
            days = np.array([low, high, feature.range.low, feature.range.high], int).astype("datetime64[D]")
            ranges = "{} to {}, against about {} to {} in the study".format(*days)
        power = 0 if feature.date_format else feature.range.estimate_unit_exponent(numbers)
        if power and name not in allowed:
            rescaled[name] = f"{name} ({ranges}; about {to_cell_text(10.0**power)} times the size)"
        elif power or feature.range.has_shifted(numbers):
            shifted.append(f"{name} ({ranges})")
    if rescaled:
        raise TableError(
            f"Some columns seem to be in other units: {'; '.join(list(rescaled.values())[:5])}.\n"
            f"Convert them. Or, if the values really are so far out: {format_flags('--allow', rescaled)}"
        )
    if shifted:
        emit_warning(f"Values lie outside the range that the model learned from in {'; '.join(shifted[:5])}.")


def extract_feature_values(table: Table, features: list[SavedFeature], checks: InputChecks) -> np.ndarray:
    """Return the validated (n_rows, n_features) values, with NaN for missing values and new categories."""
    names = table.names
    allowed = set(expand_to_names(checks.allow, names))
    declared = cell_codes.parse_declared_codes(checks.missing, names)
    columns = get_required_columns(table, [feature.name for feature in features])
    values = np.empty((len(table.lines), len(features)))
    numeric: dict[int, Column] = {}
    for index, (feature, column) in enumerate(zip(features, columns, strict=True)):
        _validate_reading(column, feature)
        column = feature.apply_cell_rules(column, table.decimal, declared.get(column.name, []))
        if feature.categories is None:
            numeric[index] = parse_dates(column, feature.date_format) if feature.date_format else column
        else:
            requires_known = checks.require_known_category and not is_site_name(feature.name)
            values[:, index] = _parse_categories(column, feature, column.name in allowed, requires_known)
    pairs = [(column, features[index]) for index, column in numeric.items()]
    for index, numbers in zip(numeric, _read_numeric_columns(table, pairs, allowed), strict=True):
        values[:, index] = numbers
    if checks.check_units:
        _check_units(columns, features, values, allowed)
    missing_counts = zip(columns, np.isnan(values).sum(axis=0).tolist(), strict=True)
    if imputed := [f"{column.name} ({count:,})" for column, count in missing_counts if count]:
        emit_warning(f"Missing values or new categories were given neutral values in {format_list(imputed)}.")
    if len(empty_lines := table.lines[np.isnan(values).all(axis=1)]) and len(features) > 1:
        emit_warning(
            f"The model's columns are all missing in row {format_list(empty_lines)}, whose prediction is a default."
        )
    return values
