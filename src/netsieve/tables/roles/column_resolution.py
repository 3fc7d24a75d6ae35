"""Resolves the column names, globs and ranges in `Roles` against a table."""

from dataclasses import dataclass, replace
from itertools import combinations

from ..core.code_relations import is_discrete
from ..core.column_lookup import expand_to_names, find_name_index
from ..core.column_name_patterns import is_batch_name
from ..core.table import Table
from ..core.table_errors import TableError
from .schema import Roles

_GROUPING_ROLES = ("group", "stimulus", "nested_in", "fold_column")


@dataclass(frozen=True)
class ResolvedColumns:
    """Column names by role, spelled as in the table, with globs and ranges expanded."""

    targets: list[str]  # the target's columns
    grouping: set[str]  # the group, the stimulus, the cluster and the fold
    dropped: set[str]
    categorical: set[str]
    allowed: set[str]
    covariates: list[str]
    by: list[str]
    sites: set[str]  # site columns in `covariates` and `by`; their numbers are category codes
    held_out_covariates: set[str]  # the covariates that are also the fold or the cluster

    @property
    def non_inputs(self) -> set[str]:
        return self.reserved - self.held_out_covariates

    @property
    def reserved(self) -> set[str]:
        return {*self.targets, *self.grouping}


def resolve_role_names(table: Table, roles: Roles) -> Roles:
    """Return `roles` with its single-column names spelled as in `table`.

    The fold may share a column with the group or the cluster, and the group with the stimulus if both have a pattern.
    Any other shared column raises TableError.
    """
    names = table.names
    requested = {role: getattr(roles, role) for role in (*roles.target_options, *_GROUPING_ROLES)}
    resolved = {role: names[find_name_index(name, names)] for role, name in requested.items() if name}
    if roles.stimulus_pattern and roles.group:
        resolved.setdefault("stimulus", resolved["group"])
    for first, second in combinations(resolved, 2):
        if resolved[first] != resolved[second] or (first in ("group", "nested_in") and second == "fold_column"):
            continue
        if (first, second) == ("group", "nested_in"):
            raise TableError(
                f"{resolved[first]!r} is given for both --group and --nested-in. Give the participant as --group, or"
                " --no-groups if each has one row."
            )
        if (first, second) != ("group", "stimulus"):
            problem = f"{resolved[first]!r} is given for both {first} and {second}"
            raise TableError(f"The target, group, stimulus and fold must be different columns. {problem}.")
        if not (roles.group_pattern and roles.stimulus_pattern):
            raise TableError(
                f"To take both the group and the stimulus from {resolved[first]!r}, give --group-pattern and"
                " --stimulus-pattern, as in '(.+)_' and '_(.+)' for p01_video3."
            )
    return replace(roles, **resolved)


def resolve_columns(table: Table, roles: Roles) -> ResolvedColumns:
    """Expand the column lists in `roles`, which must come from `resolve_role_names`."""
    names = table.names
    patterns = roles.drop, roles.categorical, roles.allow, roles.covariates, roles.by
    dropped, categorical, allowed, covariates, by = (expand_to_names(option, names) for option in patterns)
    return ResolvedColumns(
        targets=[getattr(roles, option) for option in roles.target_options],
        grouping={name for role in _GROUPING_ROLES if (name := getattr(roles, role))},
        dropped=set(dropped),
        categorical=set(categorical),
        allowed=set(allowed),
        covariates=covariates,
        by=by,
        held_out_covariates={
            name for name in covariates if name in (roles.fold_column, roles.nested_in) and name != roles.group
        },
        sites={name for name in (*covariates, *by) if is_batch_name(name) and is_discrete(table.get_column(name))},
    )
