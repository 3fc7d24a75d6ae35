"""Finds the sites, families, stimuli, dates and counters on which both the outcome and the features depend."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ...common.arrays import compute_normal_scores
from ...common.diagnostics import Diagnostic, Resolution
from ...common.shell_quoting import format_flags
from ..core.code_relations import count_distinct_pairs, is_discrete, is_nested_in
from ..core.column_name_patterns import (
    NameCategory,
    classify_name,
    is_batch_name,
    is_confounder_name,
    is_id_name,
    is_location_name,
    is_site_name,
    is_stimulus_name,
)
from ..core.date_parsing import find_date_formats, parse_dates
from ..core.table import Column, Table
from ..heuristics import metadata_columns
from ..heuristics.id_patterns import MAX_MISSING_IDS
from ..heuristics.role_inference import has_mixed_traits, may_be_outcome_name
from ..leakage import design_effect
from ..leakage.design_effect import DesignEffect
from .design_levels import StudyDesign
from .schema import StudyTable

_MAX_FACTOR, _MIN_FACTOR = 1.2, 0.67
_MAX_SERIAL_FACTOR = 1.5
_MATCHING_DISTORTION = 3.0  # the factor that matching counts as, since it costs power and not validity
_MIN_UNNAMED_LEVELS = 10  # only a name tells a scanner from an ordinary predictor with fewer
_MIN_MEAN_CLUSTER_SIZE = 1.5
_MIN_FILLED_CELLS = 0.8  # of subjects x values, for a column whose values each subject has once
_MIN_SITES_PER_ID = 1.5
_MIN_LOCATION_CODES = 25  # more than there are years of school
_MIN_DENSITY = 0.9  # of integer codes, within their range
_MIN_HELD_OUT_LEVELS = 4  # with fewer, a covariate makes better use of the rows
_EDGE_COLUMN_COUNT = 15  # numeric codes are among the first or last columns
_ORDER_REASONS = (metadata_columns.DATE, metadata_columns.CLOCK, metadata_columns.COUNTER)
_ID_REASONS = (metadata_columns.OTHER_ID, metadata_columns.GROUP_ID, metadata_columns.FREE_TEXT)

type _Kind = Literal["nested", "crossed", "order", "series"]
type _Effects = Iterator[tuple[_Kind, DesignEffect]]


class _Dependence(NamedTuple):
    column: Column
    kind: _Kind
    factor: float


def _compute_order_scores(column: Column) -> np.ndarray | None:
    """Return the normal scores, (n_rows, 1), of a date or a counter; or None if its dates are unclear."""
    if column.kind == "date" and len(formats := find_date_formats(column)) == 1:
        column = parse_dates(column, formats[0])
    return np.nan_to_num(compute_normal_scores(column.numbers)) if column.is_numeric else None


def _iter_order_effects(design: StudyDesign, column: Column) -> _Effects:
    if (order := _compute_order_scores(column)) is None:
        return
    study = design.study
    if column.name not in study.covariates:  # a covariate removes a trend, but no autocorrelation
        yield "order", design.compute_exposure_effect(order, column.name)
        for level in design.levels:
            if analysis := level.build_analysis(column.name):
                yield "order", design_effect.compute_trend_effect(analysis, level.project_values(order)[:, 0])
    is_series = not (study.roles.group or study.roles.nested_in) and 2 * column.n_distinct > len(order)
    if is_series and (analysis := design.between_subjects.build_analysis(column.name)):
        effect = design_effect.compute_serial_effect(analysis, order[:, 0])
        if effect.factor > _MAX_SERIAL_FACTOR:
            yield "series", effect


def _iter_cluster_effects(design: StudyDesign, column: Column, may_be_quantity: bool) -> _Effects:
    """Yield the effect of `column` at the largest units that each have one value of it."""
    grouping = design.study.grouping
    codes = np.where(column.missing_mask, column.n_distinct + design.study.subject_codes, column.codes)
    if grouping.clusters is not None:
        is_held_out = grouping.has_random_clusters and is_nested_in(codes, grouping.clusters)
        if is_held_out or (grouping.blocks is not None and is_nested_in(grouping.clusters, codes)):
            return
    level = next((level for level in design.levels if is_nested_in(level.units, codes)), None)
    if level is None or not (analysis := level.build_analysis(column.name)):
        return
    if column.name in design.study.features and not _has_cluster_name(column.name):
        # A predictor often comes with columns that are derived from it, which are no sign of clusters.
        scores = design.feature_scores[:, analysis.feature_indices]
        is_free = np.array([not is_nested_in(codes, pd.factorize(values)[0]) for values in scores.T])
        if not is_free.any():
            return
        analysis = analysis._replace(features=analysis.features[:, is_free])
    if may_be_quantity:  # its effect would be smooth, and that of a code is not
        scores = np.nan_to_num(compute_normal_scores(column.numbers))
        analysis = analysis.remove_terms(level.project_values(scores ** np.arange(1, 4)))
    kind: _Kind = "crossed" if level is design.within_subjects else "nested"
    unit_codes = pd.factorize(codes[level.unit_rows])[0]
    yield kind, design_effect.compute_cluster_effect(analysis, unit_codes)
    if is_site_name(column.name) and column.n_distinct > 2:
        yield kind, design_effect.compute_case_mix_effect(analysis, unit_codes)


def _has_cluster_name(name: str) -> bool:
    return is_batch_name(name) or is_stimulus_name(name) or is_id_name(name)


def _is_fully_crossed(column: Column, subjects: np.ndarray) -> bool:
    """Return whether the subjects have nearly all values of `column`, and none twice."""
    is_filled = len(subjects) >= _MIN_FILLED_CELLS * column.n_distinct * (subjects.max() + 1)
    return is_filled and count_distinct_pairs(column.codes, subjects) == len(subjects)


def _iter_effects(design: StudyDesign, column: Column, reason: str | None, is_dropped: bool) -> _Effects:
    """Yield the effects of `column` in each way that it may belong to the design. `reason` is its kind of metadata."""
    subjects = design.study.subject_codes
    is_cluster_sized = 1 < column.n_distinct <= len(subjects) / _MIN_MEAN_CLUSTER_SIZE
    may_be_cluster = is_discrete(column) and is_cluster_sized and column.name not in design.study.covariates
    has_many_levels = column.n_distinct >= _MIN_UNNAMED_LEVELS and not column.labels
    if reason in _ORDER_REASONS:
        yield from _iter_order_effects(design, column)
        if may_be_cluster and (
            has_many_levels or _has_cluster_name(column.name)
        ):  # numbered stimuli or litters look like a counter
            yield from _iter_cluster_effects(design, column, may_be_quantity=not _has_cluster_name(column.name))
    elif not may_be_cluster:
        return
    elif reason in _ID_REASONS or _has_cluster_name(column.name) or _is_fully_crossed(column, subjects):
        yield from _iter_cluster_effects(design, column, may_be_quantity=False)
    elif has_many_levels and not (is_confounder_name(column.name) or may_be_outcome_name(column.name)):
        if not column.is_numeric or column.name in design.study.categories:
            yield from _iter_cluster_effects(design, column, may_be_quantity=False)
        elif classify_name(column.name) is not NameCategory.MEASUREMENT:
            is_dense = column.n_distinct >= _MIN_DENSITY * (np.nanmax(column.numbers) - np.nanmin(column.numbers) + 1)
            if is_dense or is_dropped:
                is_location = is_location_name(column.name) and column.n_distinct >= _MIN_LOCATION_CODES
                yield from _iter_cluster_effects(design, column, may_be_quantity=not is_location)


def _list_resolutions(dependence: _Dependence, study: StudyTable) -> list[Resolution]:
    name, count, outer = dependence.column.name, dependence.column.n_distinct, study.roles.nested_in
    resolutions = [Resolution("Ask what the features add to it", {"covariates": [name]})]
    if dependence.kind == "nested" and not outer:
        hold_out = Resolution("Hold out each of its values whole, and test accordingly", {"nested_in": name})
        resolutions.insert(0 if count >= _MIN_HELD_OUT_LEVELS else 1, hold_out)
    elif dependence.kind == "nested" and outer and is_nested_in(dependence.column.codes, study.grouping.held_out_units):
        label = f"Hold out each of its values whole, and adjust for {outer}"
        resolutions.insert(0, Resolution(label, {"nested_in": name, "covariates": [outer]}))
    elif dependence.kind == "crossed" and count >= _MIN_HELD_OUT_LEVELS and study.stimuli is None:
        is_first = is_stimulus_name(name) or count >= _MIN_UNNAMED_LEVELS  # fewer are more often visits
        resolutions.insert(
            0 if is_first else 1, Resolution("Test on new values of it, as on new stimuli", {"stimulus": name})
        )
    return [*resolutions, Resolution("Take it as a real predictor", {"allow": [name]})]


def _diagnose_dependence(dependence: _Dependence, study: StudyTable) -> Diagnostic:
    name, factor = dependence.column.name, dependence.factor
    inflation = f"the variance of each association is about {factor:.1f} times what the tests assume"
    if dependence.kind == "series":
        message = (
            f"The rows are one autocorrelated series along {name!r}, so they are not independent: {inflation}. Add a"
            " column of long blocks of time, and give it as --group. Or, if the rows are independent:"
            f" {format_flags('--allow', [name])}"
        )
        return Diagnostic("design_column", message, [name])
    if factor < 1:
        message = (
            f"The rows are matched on {name!r}. Ignoring that hides real effects, since it inflates their noise about"
            f" {1 / max(factor, 0.1):.1f} times."
        )
    else:
        message = (
            f"Both the target and the features depend on {name!r}, so features can seem to predict the target through"
            f" it alone: {inflation}. Dropping the column does not help."
        )
    return Diagnostic("design_column", message, [name], _list_resolutions(dependence, study))


def _get_priority(dependence: _Dependence) -> tuple[bool, float, int]:
    """A series has no resolution, so it comes last. Of columns on which rows are matched, the finest comes first."""
    distortion = dependence.factor if dependence.factor > 1 else _MATCHING_DISTORTION
    return dependence.kind != "series", distortion, dependence.column.n_distinct


def _iter_candidates(table: Table, reasons: Collection[str], exempt: Collection[str]) -> Iterator[Column]:
    edge_columns = {*table.columns[:_EDGE_COLUMN_COUNT], *table.columns[-_EDGE_COLUMN_COUNT:]}
    for column in table.get_columns_except(exempt):
        is_candidate = column.name in reasons or column in edge_columns or not column.is_numeric
        if (is_candidate or _has_cluster_name(column.name)) and column.missing_mask.mean() <= MAX_MISSING_IDS:
            yield column


def _check_id_restarts(table: Table, study: StudyTable, exempt: Collection[str]) -> list[Diagnostic]:
    """Return a diagnostic if most subjects are at several sites, and have several sexes or birth years."""
    subjects = study.subject_codes
    if not study.grouping.has_repeated_rows:
        return []
    for column in table.get_columns_except(exempt):
        if not (is_site_name(column.name) and is_discrete(column)):
            continue
        is_shared = count_distinct_pairs(column.codes, subjects) > _MIN_SITES_PER_ID * (subjects.max() + 1)
        if is_shared and has_mixed_traits(table, subjects):
            message = (
                f"The IDs in {study.roles.group!r} seem to restart in each {column.name!r}, since one ID has several"
                " sexes or birth years. Make them unique. Or, if participants really move between its values:"
                f" {format_flags('--allow', [column.name])}"
            )
            return [Diagnostic("design_column", message, [column.name])]
    return []


def check_design_columns(
    table: Table, study: StudyTable, reasons: dict[str, str], exempt: set[str]
) -> list[Diagnostic]:
    """Return a diagnostic for the column that distorts the claims most, if any does.

    `reasons` marks the metadata columns, dropped or not. Those in `exempt` have a role already, or are allowed.
    """
    if restarts := _check_id_restarts(table, study, exempt):
        return restarts
    design = StudyDesign(study)
    dependences = [
        _Dependence(column, kind, effect.factor)
        for column in _iter_candidates(table, reasons, exempt)
        for kind, effect in _iter_effects(design, column, reasons.get(column.name), column.name in study.excluded)
        if effect.is_significant and not _MIN_FACTOR <= effect.factor <= _MAX_FACTOR
    ]
    if not dependences:
        return []
    # A role for one column often settles the others.
    worst = max(dependences, key=_get_priority)
    return [_diagnose_dependence(worst, study)]
