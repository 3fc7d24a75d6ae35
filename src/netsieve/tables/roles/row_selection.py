"""Selects a study's rows: those that meet --where, and have the target and every covariate."""

from typing import NamedTuple

from ...common.caveats import Caveat
from ...common.diagnostics import Diagnostic
from ...targets.task_registry import TASK_SPECS
from ..core.cell_codes import mask_codes, parse_declared_codes
from ..core.read_options import RowFilter
from ..core.table import Table
from ..core.unit_suffixes import strip_units
from ..heuristics.target_column import find_required_column_codes
from ..reshaping.row_conditions import filter_rows
from .column_resolution import ResolvedColumns
from .grouping_columns import parse_group_codes
from .row_filtering import describe_filled_columns, drop_incomplete_rows, fill_from_baseline, fill_missing_within_groups
from .schema import Roles


class SelectedRows(NamedTuple):
    """The selected rows, and a record of the changes that produced them."""

    table: Table
    missing_codes: dict[str, list[str]]  # by column
    code_notes: list[str]  # descriptions of the codes that occur
    filled_columns: list[str]
    notes: list[str]
    warnings: list[Caveat]
    errors: list[Diagnostic]
    units: dict[str, str]  # by column, the unit that followed each number


def _fill_from_group_rows(table: Table, roles: Roles, named: ResolvedColumns) -> tuple[Table, list[str]]:
    """Return `table` with missing values filled within groups, and the names of the filled columns."""
    required = [*named.targets, *named.covariates, *filter(None, [roles.nested_in])]
    if not (roles.group and roles.target) or not any(table.get_column(name).missing_mask.any() for name in required):
        return table, []
    group_codes = parse_group_codes(table, roles.group, roles.group_pattern, roles.group not in named.allowed)
    table, baseline_names = fill_from_baseline(table, roles.target, group_codes, is_forward_only=bool(roles.where))
    table, other_names = fill_missing_within_groups(table, required[len(named.targets) :], group_codes)
    return table, baseline_names + other_names


def select_rows(table: Table, roles: Roles, named: ResolvedColumns) -> SelectedRows:
    """Remove units, apply the missing-value codes and --where, and drop the rows that lack a required value."""
    are_classes = roles.task is not None and TASK_SPECS[roles.task].is_nominal
    verbatim = named.grouping | named.categorical | set(named.targets if are_classes else ())
    table, units = strip_units(table, table.get_columns_except(verbatim))
    declared = parse_declared_codes(roles.missing, table.names)
    declared = {name: codes for name, codes in declared.items() if name not in named.grouping}
    table, code_notes = mask_codes(table, declared)

    # The label may stand only on a row that the filter removes.
    table, filled = _fill_from_group_rows(table, roles, named) if roles.where else (table, [])
    table, filter_notes = filter_rows(table, RowFilter.from_options(vars(roles)))

    required = dict.fromkeys([*named.targets, *named.covariates, *named.by])
    checked = [table.get_column(name) for name in required if name not in named.allowed | named.grouping]
    detected, errors = find_required_column_codes(table, checked)
    table, detected_notes = mask_codes(table, detected)
    codes = declared | {name: [*declared.get(name, []), *codes] for name, codes in detected.items()}

    table, newly_filled = _fill_from_group_rows(table, roles, named)
    filled = list(dict.fromkeys(filled + newly_filled))
    table, dropped_notes, warnings = drop_incomplete_rows(table, named.targets, named.covariates)
    notes = [*filter_notes, *dropped_notes, *describe_filled_columns(filled)]
    return SelectedRows(table, codes, code_notes + detected_notes, filled, notes, warnings, errors, units)
