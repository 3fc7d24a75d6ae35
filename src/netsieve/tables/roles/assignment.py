"""Assigns each column a role: target, group, stimulus, fold, covariate, feature or excluded."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...common.diagnostics import Diagnostic
from ...common.text_formatting import format_list
from ...targets.task_registry import TASK_SPECS, infer_task_spec
from ...targets.task_spec import ParsedTarget
from ..core.column_lookup import find_matching_names
from ..core.factor_levels import FactorLevels
from ..core.table import Table
from ..core.table_errors import TableError
from ..heuristics.target_column import validate_scale
from ..reshaping.layout_detection import check_layout
from . import feature_columns
from .cleaning_notes import describe_cleaning
from .column_resolution import ResolvedColumns, resolve_columns, resolve_role_names
from .feature_columns import FeatureColumns
from .grouping_columns import GroupingColumns, parse_grouping_columns
from .role_diagnostics import diagnose_group, diagnose_group_candidates, diagnose_target, is_recommended
from .row_selection import SelectedRows, select_rows
from .schema import Roles, StudyTable
from .study_table_builder import build_study_table


class RoleAssignment(NamedTuple):
    """What one pass of the checks found. A pass ends early at a problem that would distort the later checks."""

    diagnostics: list[Diagnostic]
    table: Table  # with the rows that were selected
    inputs: FeatureColumns | None = None
    study_table: StudyTable | None = None  # it is usable only if `diagnostics` has no error
    notes: tuple[str, ...] = ()  # the changes to rows and cells


def _check_layout(table: Table, roles: Roles) -> list[Diagnostic]:
    required = [
        name for name in (roles.target, roles.group, roles.stimulus, roles.nested_in, roles.fold_column) if name
    ]
    allowed = [*roles.allow, *roles.drop, *roles.categorical, *roles.covariates]
    return check_layout(table, required, roles.target, find_matching_names(allowed, table.names))


def _diagnose_undecided_roles(table: Table, roles: Roles, named: ResolvedColumns) -> list[Diagnostic]:
    groups = [diagnose_group(table, named.reserved)] if roles.group == "" else []
    identifiers = {name for diagnostic in groups for name in diagnostic.columns[:1]}
    return groups if roles.target else [diagnose_target(table, named.reserved | named.dropped | identifiers), *groups]


def _merge_group_diagnostics(question: Diagnostic, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Combine the `question` of who the participant is with the `diagnostics` of the table without groups."""
    codes = {diagnostic.code for diagnostic in diagnostics}
    if "group_leakage" in codes:  # the rows answer it
        return diagnostics
    if "clustered_rows" in codes:  # they may as well be a site's or a family's
        return [diagnose_group_candidates(list(dict.fromkeys([*diagnostics[0].columns, *question.columns])))]
    return diagnostics if any(map(is_recommended, diagnostics)) else [question, *diagnostics]


def _parse_target(table: Table, roles: Roles, named: ResolvedColumns) -> ParsedTarget:
    columns = [table.get_column(name) for name in named.targets]
    spec = TASK_SPECS[roles.task] if roles.task else infer_task_spec(columns[0], roles.target in named.categorical)
    parsed = spec.parse_target(table, columns, roles.positive)
    return parsed._replace(alternative_task=None) if roles.task or roles.target in named.categorical else parsed


def _check_inputs(inputs: FeatureColumns, named: ResolvedColumns) -> None:
    for name in named.covariates:
        if name in named.non_inputs:
            raise TableError(f"--covariates names {name!r}, which is the target, or names groups or stimuli.")
        if name in inputs.excluded:
            raise TableError(f"--covariates names {name!r}, which is {inputs.excluded[name]}. Leave it out.")
    if len(inputs.columns) == len(named.covariates):
        reasons = format_list(f"{name} ({reason})" for name, reason in inputs.excluded.items())
        raise TableError(f"No feature is left. Left out: {reasons or 'none'}.")
    for column in inputs.columns[len(inputs.columns) - len(named.covariates) :]:
        if column.name not in inputs.categories and not np.isnan(column.numbers).all():
            validate_scale(column)


def _build_inputs(
    table: Table, named: ResolvedColumns, groups: FactorLevels | None
) -> tuple[FeatureColumns, list[Diagnostic]]:
    """Return the features followed by the covariates, encoded as numbers, and the problems in their cells."""
    covariates = set(named.covariates)
    candidates = table.get_columns_except(named.non_inputs)
    candidates.sort(key=lambda column: column.name in covariates)
    required = named.categorical | named.allowed | covariates
    inputs = feature_columns.select_feature_columns(table, candidates, groups, named.dropped - covariates, required)
    feature_columns.convert_dates(inputs, named.categorical)
    feature_columns.encode_categorical_features(inputs, named.categorical | (named.sites & covariates))
    subjects = groups.codes if groups else np.arange(len(table.lines))
    code_errors = feature_columns.mask_missing_codes(table, inputs, named.allowed, subjects)
    feature_columns.substitute_censored_values(inputs)
    _check_inputs(inputs, named)
    return inputs, feature_columns.check_numeric_features(table, inputs, covariates) + code_errors


def _assign_selected_rows(selected: SelectedRows, roles: Roles, named: ResolvedColumns) -> RoleAssignment:
    table, errors, target = selected.table, [], None
    try:
        grouping = parse_grouping_columns(table, roles, roles.group in named.allowed)
    except TableError as error:
        if error.diagnostics[0].resolutions:  # it changes the rows
            return RoleAssignment(error.diagnostics, table)
        errors, grouping = error.diagnostics, GroupingColumns()
    try:
        target = _parse_target(table, roles, named) if roles.target else None
    except TableError as error:
        errors += error.diagnostics
    inputs, cell_errors = _build_inputs(table, named, grouping.groups)
    if errors or cell_errors or target is None:
        return RoleAssignment(errors + cell_errors, table, inputs, None, tuple(describe_cleaning(selected, inputs)))
    study_table, leak_errors = build_study_table(selected, roles, named, target, grouping, inputs)
    return RoleAssignment(leak_errors, table, inputs, study_table, tuple(study_table.notes))


def assign_roles(table: Table, roles: Roles) -> RoleAssignment:
    """Run the checks on `table` once. Raise TableError only if `roles` do not fit it, as with an unknown name."""
    if errors := _check_layout(table, roles):
        return RoleAssignment(errors, table)
    roles = resolve_role_names(table, roles)
    named = resolve_columns(table, roles)
    undecided = _diagnose_undecided_roles(table, roles, named)
    if inferred := [diagnostic for diagnostic in undecided if diagnostic.severity == "note" and diagnostic.columns]:
        return RoleAssignment(inferred, table)
    group_question = undecided.pop() if roles.group == "" else None
    roles = replace(roles, group=roles.group or None)
    selected = select_rows(table, roles, named)
    assignment = (
        RoleAssignment(selected.errors, selected.table)
        if selected.errors
        else _assign_selected_rows(selected, roles, named)
    )
    diagnostics = (
        _merge_group_diagnostics(group_question, assignment.diagnostics) if group_question else assignment.diagnostics
    )
    return assignment._replace(diagnostics=undecided + diagnostics)
