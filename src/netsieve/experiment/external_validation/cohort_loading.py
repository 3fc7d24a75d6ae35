"""Reads the labels, groups and subgroups of an external cohort."""

from dataclasses import dataclass, replace

import numpy as np

from ...common.grouping_structure import GroupingStructure
from ...common.shell_quoting import format_flags
from ...saved.input_validation import get_required_columns
from ...saved.model import Model
from ...saved.prevalence_option import PrevalenceOption
from ...saved.training_record import TrainingRecord
from ...tables.core.cell_codes import describe_masked_codes
from ...tables.core.column_lookup import expand_to_names, find_name_matches
from ...tables.core.column_name_patterns import is_site_name
from ...tables.core.factor_levels import FactorLevels
from ...tables.core.read_options import RowFilter
from ...tables.core.table import Table
from ...tables.core.table_errors import TableError
from ...tables.reshaping.layout_detection import validate_layout
from ...tables.roles.column_resolution import resolve_columns
from ...tables.roles.grouping_columns import parse_ids, validate_nesting
from ...tables.roles.role_diagnostics import diagnose_group, require_role
from ...tables.roles.row_selection import select_rows
from ...tables.roles.schema import Roles
from ...tables.roles.subgroup_columns import build_subgroups, select_subgroup_covariates
from ...targets.base import Target


@dataclass(frozen=True)
class EvaluationOptions:
    """The options of `netsieve evaluate`. Without a `training_record`, IDs are not checked for overlap."""

    group: str | None  # as in `Roles`
    target: str | None = None
    group_pattern: str | None = None
    nested_in: str | None = None  # None is the study's cluster column, if the cohort has it
    by: tuple[str, ...] = ()
    positive: str | None = None
    prevalence: PrevalenceOption = None
    allow: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    training_record: TrainingRecord | None = None


def select_labelled_rows(table: Table, model: Model, options: EvaluationOptions) -> tuple[Table, str, list[str]]:
    """Return the rows that have a label, the target's column name in `table`, and notes on the changes made."""
    requested = options.target or model.target
    if not find_name_matches(requested, table.names):
        validate_layout(table, [requested])
        if options.target is None:
            raise TableError(f"{table.source} has no column {requested!r}. Name the one with the labels: --target COL")
    name = table.find_column(requested).name
    if options.group == "":
        raise TableError.from_diagnostics(require_role(diagnose_group(table, {name})))
    group = table.find_column(options.group).name if options.group else None
    pattern = model.resolve_group_pattern(group, options.group_pattern) if group else None
    roles = Roles(
        name, group, pattern, allow=options.allow, missing=options.missing, where=options.where, task=model.spec.name
    )
    # The model reads its own columns, so they stay as they are written.
    named = replace(resolve_columns(table, roles), categorical=set(table.names) - {name})
    if group and not (model.group and model.group.merges_spellings):
        named = replace(named, allowed=named.allowed | {group})  # as `Model.find_groups` reads the IDs
    selected = select_rows(model.prepare_for_filter(table, RowFilter(options.where)), roles, named)
    if selected.errors:
        raise TableError.from_diagnostics(*selected.errors)
    return selected.table, name, describe_masked_codes(selected.code_notes) + selected.notes


def read_cohort_groups(table: Table, model: Model, options: EvaluationOptions) -> FactorLevels | None:
    """Return the cohort's groups, or None. Raise if --no-groups is given but the model's group column has repeats."""
    if options.group:
        return model.find_groups(table, options.group, options.group_pattern)
    if model.group and find_name_matches(model.group.column, table.names):
        column = table.find_column(model.group.column)
        if column.name in expand_to_names(options.allow, table.names) or column.missing_mask.any():
            return None
        if len(model.find_groups(table, column.name).names) < len(table.lines):
            raise TableError(
                f"Participants have several rows, as column {column.name!r} shows, so the confidence intervals would"
                f" be too narrow. In place of --no-groups, give: {format_flags('--group', [column.name])}"
            )
    return None


def build_cohort_grouping(
    table: Table, model: Model, options: EvaluationOptions, groups: FactorLevels | None, target: Target
) -> tuple[GroupingStructure, str | None]:
    """Return the cohort's subjects and clusters, and the name of any cluster column."""
    grouping = GroupingStructure(groups.codes if groups else np.arange(len(target)))
    name = options.nested_in or model.nested_in
    if not name or not (options.nested_in or find_name_matches(name, table.names)):
        return grouping, None
    column = table.find_column(name)
    is_group_column = options.group is not None and table.find_column(options.group) is column
    if not options.nested_in and (is_group_column or column.n_distinct < 2):  # one new site is the usual cohort
        return grouping, None
    clusters = parse_ids(table, column, None, merges_spellings=False, role="cluster")
    validate_nesting(groups, clusters, Roles("", options.group, nested_in=column.name))
    return grouping.with_clusters(clusters.codes, target.value_codes, is_site_name(column.name)), column.name


def read_cohort_subgroups(table: Table, model: Model, by: tuple[str, ...]) -> dict[str, FactorLevels]:
    """Return the levels of the `by` columns and of the categorical covariates, keyed by column name."""
    covariates = get_required_columns(table, model.covariates)
    categorical_features = {feature.name for feature in model.features if feature.categories is not None}
    pairs = zip(model.covariates, covariates, strict=True)
    categories = categorical_features | {column.name for name, column in pairs if name in categorical_features}
    requested = list(map(table.get_column, expand_to_names(by, table.names)))
    return {
        column.name: build_subgroups(table, column, column.name in categories or is_site_name(column.name))
        for column in [*requested, *select_subgroup_covariates(covariates, categories)]
    }
