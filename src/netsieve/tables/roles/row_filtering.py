"""Selects the rows that have the target and covariates, after filling them from other rows of the same group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...common.caveats import Caveat
from ...common.text_formatting import format_count, format_list
from ..core.table import Column, Table
from ..core.table_errors import TableError


def _find_source_rows(column: Column, groups: np.ndarray) -> np.ndarray | None:
    """Return the row index to take each value from, or None unless `column` is constant within `groups`.

    `groups` is -1 where the group is missing.
    """
    known = np.flatnonzero(~column.missing_mask & (groups >= 0))
    if pd.Series(column.codes[known]).groupby(groups[known]).nunique().max() != 1:
        return None
    row_by_group = np.full(groups.max() + 2, -1)
    row_by_group[groups[known]] = known
    sources = row_by_group[groups]
    return np.where(column.missing_mask & (sources >= 0), sources, np.arange(len(groups)))


def fill_missing_within_groups(table: Table, names: Sequence[str], groups: np.ndarray) -> tuple[Table, list[str]]:
    """Fill missing values in the columns `names` from the group's other rows. Also return the filled names."""
    requested, filled = set(names), {}
    for column in table.columns:
        sources = _find_source_rows(column, groups) if column.name in requested and column.missing_mask.any() else None
        if sources is not None and (sources != np.arange(len(sources))).any():
            filled[column.name] = column.take(sources)
    return table.replace_columns(filled.values()), list(filled)


def fill_from_baseline(
    table: Table, target: str, groups: np.ndarray, is_forward_only: bool = False
) -> tuple[Table, list[str]]:
    """If no group has `target` twice, copy it to the group's other rows. Also return the filled column names.

    The target then describes the subject, as does any other column that only the labelled row has. With
    `is_forward_only`, those others are copied only from a group's first row, since a later visit is not yet known.
    """
    is_labelled = ~table.get_column(target).missing_mask
    if is_labelled.all() or np.bincount(groups[is_labelled & (groups >= 0)]).max(initial=0) != 1:
        return table, []
    is_first = ~pd.Series(groups).duplicated().to_numpy()
    if is_forward_only and not is_first[is_labelled].all():
        return fill_missing_within_groups(table, [target], groups)
    baseline_names = [column.name for column in table.columns if column.missing_mask[~is_labelled].all()]
    return fill_missing_within_groups(table, baseline_names, groups)


def _raise_on_unlabelled_measures(table: Table, target: str) -> None:
    """Raise TableError if dropping the unlabelled rows would empty a third or more of the measurement columns."""
    is_labelled = ~table.get_column(target).missing_mask
    if is_labelled.all() or not is_labelled.any():
        return
    measures = [column for column in table.get_columns_except({target}) if column.is_numeric and column.n_distinct > 2]
    lost = [column.name for column in measures if column.missing_mask[is_labelled].all()]
    if 3 * len(lost) >= len(measures) > 0:
        raise TableError(
            f"Only rows without a label have values in {format_list(lost)}. A label goes to a participant's other rows"
            f" only if --group names the participant, and each has it once. Write {target!r} on every row that it"
            " applies to."
        )


def describe_filled_columns(names: Sequence[str]) -> list[str]:
    """Return a note that the columns `names` were filled within groups, or no note if there are none."""
    return [f"given to the same participant's other rows: {format_list(names, 12)}"] if names else []


def drop_missing_rows(table: Table, name: str, noun: str) -> tuple[Table, list[str]]:
    """Return `table` without the rows that lack column `name`, and a note that calls its value `noun`."""
    is_missing = table.get_column(name).missing_mask
    if is_missing.all():
        raise TableError(f"Column {name!r} is empty, so no row has a {noun}.")
    if not is_missing.any():
        return table, []
    note = f"{format_count(is_missing.sum(), 'row')} with no {noun} left out ({format_list(table.lines[is_missing])})"
    return table.take(np.flatnonzero(~is_missing)), [note]


def drop_incomplete_rows(
    table: Table, targets: Sequence[str], covariates: list[str]
) -> tuple[Table, list[str], list[Caveat]]:
    """Return the rows that have all `targets` and `covariates`, with notes and warnings.

    Where a covariate is missing, the features would act as its proxy and appear to add information.
    """
    notes = []
    for name in targets:
        _raise_on_unlabelled_measures(table, name)
        table, new_notes = drop_missing_rows(table, name, "label")
        notes += new_notes
    n_rows = len(table.lines)
    for name in covariates:
        table, new_notes = drop_missing_rows(table, name, f"value of {name}")
        notes += new_notes
    n_dropped = n_rows - len(table.lines)
    caveats = [Caveat(f"{n_dropped:,} of {n_rows:,} rows lack a covariate, and were left out.")] if n_dropped else []
    return table, notes, caveats
