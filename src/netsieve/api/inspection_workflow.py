"""The `inspect` workflow: run a study's checks, and describe the table as that study would read it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.diagnostics import Diagnostic, Resolution
from ..common.text_formatting import format_list
from ..experiment.preflight import Preflight
from ..results.inspection import ColumnRole, ColumnSummary
from ..tables.core.column_lookup import compress_names, expand_to_names, find_matching_names
from ..tables.core.table import Column
from ..tables.readers.dispatch import TableSource
from ..tables.roles.assignment import RoleAssignment
from ..tables.roles.feature_columns import FINAL_REASONS
from .notebook_display import Inspection
from .table_checks import check_table, format_resolved_command, select_run_options

_EXAMPLE_COUNT = 3


def inspect(table: TableSource, **study_options: Any) -> Inspection:
    """Run the checks that precede a study, as `netsieve inspect` does. Nothing is fitted, printed or written.

    Parameters
    ----------
    table : DataFrame, path or list of paths
        The data.
    **study_options
        Any keywords of `study`. `target` and `group` are inferred if they are omitted and the table shows them.
        `group=None` declares that the rows are independent.

    Returns
    -------
    Inspection
        A problem with the table is among its `diagnostics`, and raises nothing.

    Examples
    --------
    >>> from netsieve.demo import simulate
    >>> inspect(simulate()).options
    {'target': 'condition', 'group': 'participant'}
    """
    options = {"group": ""} | {name: value for name, value in study_options.items() if name != "verbose"}
    preflight = check_table(table, options)
    assignment = preflight.assignment
    given = {name: value for name, value in preflight.options.items() if value is not None and value is not False}
    return Inspection(
        row_count=len(assignment.table.lines) if assignment else 0,
        columns=_summarize_columns(preflight, assignment) if assignment else [],
        diagnostics=[*preflight.diagnostics, *(_iter_notes(preflight, assignment) if assignment else ())],
        command=format_resolved_command(preflight, options),
        options={"target": None, "group": None} | given | select_run_options(options),
        is_ready=preflight.study is not None,
    )


def _iter_notes(preflight: Preflight, assignment: RoleAssignment) -> Iterator[Diagnostic]:
    """Yield what the study would report about the table without stopping."""
    warnings = preflight.study.design.warnings if preflight.study else []
    for code, messages in ("reading", assignment.table.notes), ("cleaning", assignment.notes), ("warning", warnings):
        yield from (Diagnostic(code, message, severity="note") for message in messages)
    by_reason: dict[str, list[str]] = {}
    for name, reason in assignment.inputs.excluded.items() if assignment.inputs else ():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        keep = Resolution("Keep them as features", {"allow": compress_names(names, assignment.table.names)})
        resolutions = [] if reason in FINAL_REASONS else [Resolution("Leave them out", {}), keep]
        yield Diagnostic(
            "excluded_columns", f"left out ({reason}): {format_list(names, 12)}", names, resolutions, "note"
        )


def _summarize_column(
    column: Column, role: ColumnRole | None, reason: str | None, is_categorical: bool
) -> ColumnSummary:
    is_numeric = column.is_numeric and not is_categorical
    finite = column.numbers[np.isfinite(column.numbers)] if is_numeric else np.empty(0)
    examples = [] if is_numeric else list(dict.fromkeys(column.get_raw_text()[~column.missing_mask]))
    return ColumnSummary(
        name=column.name,
        kind="categories" if is_categorical else column.kind,
        role=role,
        reason=reason,
        distinct_count=column.n_distinct,
        missing_count=int(column.missing_mask.sum()),
        minimum=float(finite.min()) if len(finite) else None,
        maximum=float(finite.max()) if len(finite) else None,
        examples=examples[:_EXAMPLE_COUNT],
    )


def _summarize_columns(preflight: Preflight, assignment: RoleAssignment) -> list[ColumnSummary]:
    settings, table, inputs = preflight.settings, assignment.table, assignment.inputs
    roles: dict[str, ColumnRole] = {}
    if inputs:
        table = table.replace_columns(inputs.columns)
        roles |= dict.fromkeys(inputs.names, "feature")
        roles |= dict.fromkeys(expand_to_names(settings.covariates, table.names), "covariate")
        roles |= dict.fromkeys(inputs.excluded, "excluded")
    requested: dict[ColumnRole, str | None] = {
        "fold": settings.fold_column,
        "cluster": settings.nested_in,
        "stimulus": settings.stimulus,
        "group": settings.group,
        "target": settings.target,
    }
    for role, name in requested.items():
        roles |= dict.fromkeys(find_matching_names([name] if name else [], table.names), role)
    reasons, categories = (inputs.excluded, inputs.categories) if inputs else ({}, {})
    return [
        _summarize_column(column, roles.get(column.name), reasons.get(column.name), column.name in categories)
        for column in table.columns
    ]
