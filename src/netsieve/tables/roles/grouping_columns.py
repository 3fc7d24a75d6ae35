"""Parses the group, stimulus, cluster and fold columns."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...common.arrays import find_first_rows
from ...common.diagnostics import Diagnostic, Resolution
from ...common.shell_quoting import format_flags, format_options
from ...common.text_formatting import format_count, format_list
from ..core.factor_levels import FactorLevels, factorize_column
from ..core.id_privacy import are_shareable_ids
from ..core.table import Column, Table
from ..core.table_errors import TableError
from ..heuristics.id_patterns import MAX_MISSING_IDS, normalize_ids
from .schema import Roles


class GroupingColumns(NamedTuple):
    """The levels of the group, stimulus, cluster and fold columns. Each is None if its column was not given."""

    groups: FactorLevels | None = None
    stimuli: FactorLevels | None = None
    clusters: FactorLevels | None = None
    folds: FactorLevels | None = None


def _extract_capture_group(table: Table, column: Column, pattern: str, role: str) -> Column:
    """Return `column` with each value replaced by the first capture group of `pattern`."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise TableError(f"--{role}-pattern {pattern!r} is not a regular expression: {error}.") from None
    if not compiled.groups:
        raise TableError(f"--{role}-pattern needs brackets around the part that names the {role}, as in '(.+)_'.")
    matches = map(compiled.search, column.get_raw_text())
    parts = np.array([match[1] if match and match[1] else "" for match in matches], object)
    if (parts == "").any():
        raise TableError(f"--{role}-pattern {pattern!r} does not match {table.format_cells(column, parts == '')}.")
    return Column(column.name, np.full(len(parts), np.nan), parts)


def _merge_spellings(groups: FactorLevels, name: str, file_indices: np.ndarray | None) -> FactorLevels:
    """Merge the IDs that differ only in spelling, such as P01 and p-1. Within one file, 001 and 1 stay apart."""
    keys = normalize_ids(groups.names)
    if len(set(keys)) >= len(groups.names):
        return groups
    files = 0 if file_indices is None else file_indices[find_first_rows(groups.codes)]
    ids = pd.DataFrame({"name": groups.names, "key": keys, "file": files})
    is_mergeable = ids["key"].str.contains(r"[^\W\d_]") | (ids.groupby("key")["file"].transform("nunique") > 1)
    merged_names = ids["name"].mask(is_mergeable, ids.groupby("key")["name"].transform("first"))
    variants = ids["name"][merged_names != ids["name"]]
    if variants.empty:
        return groups
    pairs = (f"{merged_names[index]} = {variant}" for index, variant in variants.items())
    examples = format_list(pairs) if are_shareable_ids(name, groups.names) else format_count(len(variants), "ID")
    note = f"{name}: IDs that differ only in spelling are one participant ({examples}); --allow keeps them apart"
    codes, names = pd.factorize(merged_names)
    return FactorLevels(codes[groups.codes], names.tolist(), [*groups.notes, note])


def parse_ids(
    table: Table, column: Column, pattern: str | None, merges_spellings: bool, role: str = "group"
) -> FactorLevels:
    """Return the IDs in `column`, or the parts that `pattern` captures. Raise TableError if any is missing."""
    if column.missing_mask.any():
        rows = format_list(table.lines[column.missing_mask])
        message = f"Column {column.name!r} needs a value in every row, but has none in row {rows}."
        # More suggest that an ID stands only on a participant's first row.
        are_few = column.missing_mask.mean() <= MAX_MISSING_IDS
        resolutions = [Resolution("Leave those rows out", {"where": [f"{column.name}!=NA"]})] if are_few else []
        if role == "group":
            separate = Resolution("Take each such row as another participant", {"allow": [column.name]})
            if are_few:
                resolutions.append(separate)
            else:
                message += f" Fill them in. {separate.label} only if it is one: {format_options(separate.options)}"
        raise TableError.from_diagnostics(Diagnostic("missing_ids", message, [column.name], resolutions))
    if pattern is not None:
        column = _extract_capture_group(table, column, pattern, role)
    levels = factorize_column(column, verbatim=True)
    return _merge_spellings(levels, column.name, table.file_indices) if merges_spellings else levels


def parse_group_codes(table: Table, group: str, pattern: str | None, merges_spellings: bool) -> np.ndarray:
    """Return each row's group code, or -1 where the `group` column is missing."""
    column = table.find_column(group)
    rows = np.flatnonzero(~column.missing_mask)
    codes = np.full(len(table.lines), -1)
    with_ids = replace(table, columns=[column]).take(rows)
    codes[rows] = parse_ids(with_ids, with_ids.columns[0], pattern, merges_spellings).codes
    return codes


def _assign_placeholder_ids(table: Table, name: str) -> Table:
    """Return `table` with an ID of its own for each row that lacks one in column `name`."""
    column = table.get_column(name)
    text = column.get_raw_text().copy()
    text[column.missing_mask] = [f"unnamed {number}" for number in range(1, column.missing_mask.sum() + 1)]
    return table.replace_columns([Column(name, column.numbers, text, declared_categorical=True)])


def validate_nesting(groups: FactorLevels | None, clusters: FactorLevels, roles: Roles) -> None:
    """Raise TableError unless there are several `clusters`, and each of `groups` lies in one."""
    option = format_flags("--nested-in", [str(roles.nested_in)])
    if len(clusters.names) < 2:
        raise TableError(f"{option} needs at least two values, but every row has {clusters.names[0]!r}. Leave it out.")
    if groups is None:
        return
    cluster_counts = pd.Series(clusters.codes).groupby(groups.codes).nunique().to_numpy()
    if (is_split := cluster_counts > 1).any():
        first = is_split.argmax()
        cluster_list = format_list(np.array(clusters.names)[np.unique(clusters.codes[groups.codes == first])])
        raise TableError(
            f"{option} needs each participant in one cluster, but {is_split.sum():,} of the {len(is_split):,} in"
            f" {roles.group!r} {'is' if is_split.sum() == 1 else 'are'} in several: {groups.names[first]} is in"
            f" {cluster_list}. If the numbering restarts in each cluster, make the IDs unique. If participants really"
            f" change cluster, give {format_flags('--covariates', [str(roles.nested_in)])} instead."
        )


def parse_grouping_columns(table: Table, roles: Roles, is_group_allowed: bool) -> GroupingColumns:
    """Parse the grouping columns named in `roles`, which must come from `resolve_role_names`.

    With `is_group_allowed`, every spelling of an ID, and every row without one, is another group.
    """
    if is_group_allowed and roles.group and table.get_column(roles.group).missing_mask.any():
        table = _assign_placeholder_ids(table, roles.group)

    def parse_column(name: str | None, pattern: str | None, role: str) -> FactorLevels | None:
        return (
            parse_ids(table, table.get_column(name), pattern, role == "group" and not is_group_allowed, role)
            if name
            else None
        )

    groups = parse_column(roles.group, roles.group_pattern, "group")
    stimuli = parse_column(roles.stimulus, roles.stimulus_pattern, "stimulus")
    if clusters := parse_column(roles.nested_in, None, "cluster"):
        validate_nesting(groups, clusters, roles)
    return GroupingColumns(groups, stimuli, clusters, parse_column(roles.fold_column, None, "fold"))
