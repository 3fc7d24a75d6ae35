"""Finds potential confounders, whether or not they are features."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import find_first_rows
from ..core.column_name_patterns import is_confounder_name, is_site_name
from ..core.table import Column
from .feature_columns import FeatureColumns

_MAX_CATEGORIES = 30
_MAX_TRAITS, _MAX_TRAIT_PROPORTION = 8, 0.25


class ConfounderCandidate(NamedTuple):
    """A column that may be a confounder, with a value for each row."""

    name: str
    values: np.ndarray  # NaN if missing; categories are integer codes
    is_category: bool


def _find_traits(features: FeatureColumns, groups: np.ndarray) -> list[str]:
    """Return the names of the features that are constant within groups, provided that there are only a few."""
    group_first_rows = find_first_rows(groups)[groups]
    later_rows = np.flatnonzero(group_first_rows != np.arange(len(groups)))[:200]
    values = features.matrix.values[:, later_rows]
    first_values = features.matrix.values[:, group_first_rows[later_rows]]
    is_constant = ((values == first_values) | np.isnan(values)).all(axis=1)
    are_few = is_constant.sum() <= _MAX_TRAITS and is_constant.mean() <= _MAX_TRAIT_PROPORTION
    return [features.columns[index].name for index in np.flatnonzero(is_constant)] if are_few else []


def find_confounder_candidates(
    columns: Sequence[Column], features: FeatureColumns, groups: np.ndarray, categorical: Collection[str]
) -> list[ConfounderCandidate]:
    """Return the `columns` that have a typical confounder's name or are group-level traits."""
    traits = set(_find_traits(features, groups))
    cleaned = {column.name: column for column in features.columns}
    candidates = []
    for original in columns:
        if not (original.name in traits or is_confounder_name(original.name)):
            continue
        column = cleaned.get(original.name, original)
        is_site_code = is_site_name(column.name) and column.is_integer
        is_category = not column.is_numeric or column.name in categorical or is_site_code
        if column.n_distinct > 1 and not (is_category and column.n_distinct > _MAX_CATEGORIES):
            values = np.where(column.missing_mask, np.nan, column.codes) if is_category else column.numbers
            finite_values = np.where(np.isfinite(values), values, np.nan)
            candidates.append(ConfounderCandidate(column.name, finite_values, is_category))
    return candidates
