"""Builds the `StudyTable` from parsed columns, and checks it for leakage."""

from collections.abc import Collection

import numpy as np

from ...common.arrays import cross_codes
from ...common.caveats import Caveat
from ...common.diagnostics import Diagnostic
from ...common.grouping_structure import MAX_FIXED_CLUSTERS
from ...targets.base import Target
from ...targets.task_spec import CandidateColumns, ParsedTarget
from ..core.factor_levels import FactorLevels
from ..core.table import Table
from ..heuristics import metadata_columns
from ..leakage.classification_leakage import find_stimulus_leaks
from ..leakage.duplicate_rows import describe_duplicates, encode_duplicate_rows
from ..leakage.follow_up_time import describe_ignored_follow_up, find_follow_up_times
from ..leakage.group_leakage import GroupedRows, check_groups
from ..leakage.stimulus_leakage import build_stimulus_warnings, find_excluded_id_columns
from ..leakage.target_leaks import TargetLeak, diagnose_target_leaks
from .cleaning_notes import describe_cleaning
from .column_resolution import ResolvedColumns
from .confounder_candidates import find_confounder_candidates
from .design_columns import check_design_columns
from .feature_columns import FeatureColumns
from .grouping_columns import GroupingColumns
from .row_selection import SelectedRows
from .schema import Roles, StudyTable
from .subgroup_columns import build_subgroups, select_subgroup_covariates

_LEAKAGE_BIN_COUNT = 3  # bins of a continuous outcome, for checks that need classes


def _find_leaks(
    inputs: FeatureColumns, allowed: Collection[str], target: Target, groups: np.ndarray
) -> list[TargetLeak]:
    is_checked = ~inputs.get_mask(allowed)
    columns = [column for column in inputs.columns if column.name not in allowed]
    is_category = inputs.get_mask(inputs.categories)[is_checked]
    candidates = CandidateColumns(columns, inputs.matrix.take(is_checked), is_category)
    return target.spec.detect_leakage(candidates, target, groups)


def _detect_undeclared_stimuli(
    table: Table, inputs: FeatureColumns, target: ParsedTarget, grouping: GroupingColumns
) -> tuple[list[TargetLeak], list[Caveat]]:
    """Return the leaks from excluded stimulus IDs, and warnings about columns with stimulus-like names."""
    if grouping.stimuli or not grouping.groups:
        return [], []
    groups = grouping.groups.codes
    id_columns = find_excluded_id_columns(table, inputs.excluded)
    n_classes = target.target.assign_strata(_LEAKAGE_BIN_COUNT).max() + 1
    leaks = find_stimulus_leaks(id_columns, target.labels.codes, n_classes, groups)
    return leaks, build_stimulus_warnings([*inputs.columns, *id_columns], groups)


def _build_subgroups(table: Table, inputs: FeatureColumns, named: ResolvedColumns) -> dict[str, FactorLevels]:
    """Return the subgroup levels of the --by columns and the categorical covariates, by column name."""
    cleaned = {column.name: column for column in inputs.columns}
    columns = [cleaned.get(name) or table.get_column(name) for name in named.by]
    columns += select_subgroup_covariates((cleaned[name] for name in named.covariates), inputs.categories)
    categories = named.categorical | named.sites
    return {column.name: build_subgroups(table, column, column.name in categories) for column in columns}


def _collect_row_ids(table: Table, roles: Roles, inputs: FeatureColumns) -> dict[str, np.ndarray]:
    names = {name for name, reason in inputs.excluded.items() if reason == metadata_columns.ROW_ID}
    identifying = {roles.group, roles.stimulus, roles.nested_in, *names}
    return {column.name: column.get_raw_text() for column in table.columns if column.name in identifying}


def _group_duplicates(duplicate_codes: np.ndarray, clusters: FactorLevels | None) -> np.ndarray:
    """Return the group codes of a table without a group column. No group spans two `clusters`."""
    if clusters is None:
        return duplicate_codes
    if len(clusters.names) > MAX_FIXED_CLUSTERS:  # matched rows are often equal, and the clusters carry the inference
        return np.arange(len(duplicate_codes))
    return cross_codes(duplicate_codes, clusters.codes)


def _merge_missing_codes(early: dict[str, list[str]], detected: dict[str, list[str]]) -> dict[str, list[str]]:
    return early | {name: [*early.get(name, []), *codes] for name, codes in detected.items()}


def build_study_table(
    selected: SelectedRows,
    roles: Roles,
    named: ResolvedColumns,
    target: ParsedTarget,
    grouping: GroupingColumns,
    inputs: FeatureColumns,
) -> tuple[StudyTable, list[Diagnostic]]:
    """Return the study's table, and the diagnostics of its leakage or, if it has none, of its design."""
    table, values = selected.table, inputs.matrix.values.T
    duplicate_codes = encode_duplicate_rows(values, target.labels.codes)
    subjects = grouping.groups.codes if grouping.groups else np.arange(len(values))
    groups = grouping.groups or FactorLevels(_group_duplicates(duplicate_codes, grouping.clusters), [], [])
    exempt = named.reserved | named.allowed

    group_column = table.get_column(roles.group) if roles.group else None
    strata = target.target.assign_strata(_LEAKAGE_BIN_COUNT)
    rows = GroupedRows(table, group_column, groups, strata, inputs.names, values)
    errors = [] if roles.group in named.allowed else check_groups(rows, exempt | named.sites)

    follow_up_times = find_follow_up_times(table.get_columns_except(exempt), roles.target, target.labels, subjects)
    used_times = [name for name in follow_up_times if name not in inputs.excluded]
    ignored_times = [name for name in follow_up_times if name in inputs.excluded]
    stimulus_leaks, stimulus_caveats = _detect_undeclared_stimuli(table, inputs, target, grouping)
    if not any(error.resolutions for error in errors):  # other groups would change what counts as a leak
        leaks = [TargetLeak([name], "follow_up", 1.0) for name in used_times]
        leaks += _find_leaks(inputs, {*named.allowed, *used_times}, target.target, groups.codes) + stimulus_leaks
        errors += diagnose_target_leaks(leaks, table.names, named.covariates, grouping.stimuli is not None)

    confounders = []
    if not named.covariates:
        unreserved = table.get_columns_except(named.reserved)
        confounders = find_confounder_candidates(unreserved, inputs, groups.codes, named.categorical)
    notes = describe_cleaning(selected, inputs)
    notes += describe_duplicates(duplicate_codes, table.lines, bool(grouping.groups or grouping.clusters))
    for factor in filter(None, (target.labels, grouping.groups, grouping.stimuli, grouping.clusters)):
        notes += factor.notes
    study_table = StudyTable(
        roles=roles,
        columns=table.names,
        sources=table.sources,
        features=[name for name in inputs.names if name not in named.covariates],
        covariates=named.covariates,
        values=values,
        categories=inputs.categories,
        target=target.target,
        labels=target.labels,
        positive=target.positive,
        alternative_task=target.alternative_task,
        groups=groups,
        stimuli=grouping.stimuli,
        clusters=grouping.clusters,
        duplicate_codes=duplicate_codes,
        folds=grouping.folds,
        subgroups=_build_subgroups(table, inputs, named),
        lines=table.lines,
        ids=_collect_row_ids(table, roles, inputs),
        excluded=inputs.excluded,
        filled_columns=selected.filled_columns,
        missing_codes=_merge_missing_codes(selected.missing_codes, inputs.missing_codes),
        substitutions=inputs.substitutions,
        merges_spellings=roles.group not in named.allowed,
        units=selected.units,
        date_formats=inputs.date_formats,
        identifying=inputs.identifying,
        read_notes=table.notes,
        notes=notes,
        warnings=[*selected.warnings, *stimulus_caveats, *describe_ignored_follow_up(ignored_times, roles.target)],
        confounder_candidates=[candidate for candidate in confounders if candidate.name not in follow_up_times],
    )
    return study_table, errors or check_design_columns(table, study_table, inputs.metadata, exempt)
