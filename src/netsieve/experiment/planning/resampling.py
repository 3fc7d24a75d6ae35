"""Chooses the cross-validation folds, the repeat counts and the permutation scheme."""

from typing import NamedTuple

import numpy as np

from ...common.errors import StudyError
from ...common.text_formatting import format_list, to_plural
from ...inference.block_permutation import is_fixed_by_stimuli
from ...inference.permutation_schemes import Permuter, choose_permuter
from ...tables.core.factor_levels import FactorLevels
from ...tables.roles.schema import StudyTable
from ...targets.base import count_strata_by_unit
from ...validation.dataset import Dataset
from ...validation.folds import DEFAULT_FOLDS, Folds, Split, choose_default_folds
from .settings import Settings

_MAX_GROUPS_FOR_NESTED_LOO = 50  # The number of fits is quadratic in the number of groups.
_MIN_GROUPS_FOR_ONE_REPEAT = 300
_DEFAULT_REPEATS = 5


class RepeatCounts(NamedTuple):
    """The numbers of repeats of the outer cross-validation, each with new folds."""

    scored: int = 1  # Repeats of the headline, and of every other arm that is not slow.
    tested: int = 1  # The first of those, which every arm, baseline and permutation runs.


class FoldScheme(NamedTuple):
    """The outer and inner cross-validation folds."""

    outer: Folds
    inner: str | None  # None selects the searches' default.
    description: str  # Text that follows the number of outer folds, such as "stratified folds".

    @property
    def is_leave_one_out(self) -> bool:
        return isinstance(self.outer, str)


def _validate_fold_column(table: StudyTable, folds: FactorLevels, data: Dataset) -> np.ndarray:
    """Return the fold codes from --fold-column. Raise if they split a group or form fewer than two folds."""
    is_split = np.count_nonzero(count_strata_by_unit(folds.codes, data.grouping.held_out_units)[0], axis=1) > 1
    if is_split.any():
        if names := (table.clusters or table.groups).names:
            split_groups = format_list(np.array(names)[is_split])
        else:
            split_groups = f"duplicate rows {format_list(table.lines[is_split[data.grouping.subjects]])}"
        noun = table.held_out_noun if table.clusters else "group"
        raise StudyError(f"--fold-column splits a {noun}, which leaks training data into testing: {split_groups}.")
    if len(folds.names) < 2:
        raise StudyError(f"--fold-column needs at least two different values; got {len(folds.names)}.")
    return folds.codes


def choose_folds(table: StudyTable, data: Dataset, settings: Settings) -> FoldScheme:
    """Return the folds from --fold-column, --folds, the preset or the design, in that order of precedence."""
    if table.folds:
        codes = _validate_fold_column(table, table.folds, data)
        return FoldScheme(codes, None, f"folds from column {table.roles.fold_column}")
    n_groups = int(data.grouping.held_out_units.max()) + 1
    if isinstance(settings.folds, int) and settings.folds > n_groups:
        advice = f"Use 2 to {n_groups}, or loo."
        units = to_plural(table.held_out_noun) if table.clusters else "groups"
        raise StudyError(f"Too few {units} for --folds {settings.folds}: there are {n_groups}. {advice}")
    preset_folds = settings.defaults.folds
    nests_loo = preset_folds == "loo" and n_groups <= _MAX_GROUPS_FOR_NESTED_LOO
    outer: Folds
    if isinstance(settings.folds, int):
        outer = settings.folds
    elif settings.folds == "loo" or nests_loo:
        outer = "loo"
    elif preset_folds is None:
        outer = choose_default_folds(data)
    else:
        outer = min(preset_folds if isinstance(preset_folds, int) else DEFAULT_FOLDS, n_groups)
    if isinstance(outer, str):
        description = f"folds that each leave one {table.held_out_noun} out"
        return FoldScheme(outer, "loo" if nests_loo else None, description)
    return FoldScheme(outer, None, describe_stratified_folds(table.held_out_noun))


def choose_repeats(data: Dataset, settings: Settings) -> RepeatCounts:
    """Return the repeat counts: --repeats if given, and otherwise a default that depends on the number of groups.

    With few groups, the choice of split accounts for much of a score's variance. A preset keeps its paper's protocol.
    """
    if settings.repeats:
        return RepeatCounts(settings.repeats, settings.repeats)
    has_few_groups = data.grouping.subjects.max() + 1 < _MIN_GROUPS_FOR_ONE_REPEAT
    return RepeatCounts(_DEFAULT_REPEATS if has_few_groups and not settings.preset else 1)


def describe_stratified_folds(noun: str) -> str:
    return "stratified folds" if noun == "row" else f"stratified folds by {noun}"


def validate_training_folds(table: StudyTable, data: Dataset, splits: list[Split]) -> None:
    """Raise if any of `splits` trains on fewer than two groups, or on a constant target."""
    if any(len(np.unique(data.grouping.subjects[split.training])) < 2 for split in splits):
        raise StudyError("Too few groups: a fold leaves fewer than two to train on. Use more folds, or more groups.")
    for split in splits:
        labels = table.labels.codes[split.training]
        if np.ptp(labels) > 0:
            continue
        if table.clusters and not table.folds:
            raise StudyError(
                f"{table.roles.target} and {table.roles.nested_in} cannot be told apart: without the held-out"
                f" {table.held_out_noun}, every training row has the same {table.roles.target}. Any difference between"
                f" the {to_plural(table.held_out_noun)} would pass for an effect, so it takes more of them."
            )
        if not table.target.spec.is_nominal:
            raise StudyError(f"A fold would train on rows that all have the same {table.roles.target}. Too few differ.")
        absent = format_list(repr(name) for code, name in enumerate(table.labels.names) if code != labels[0])
        if table.folds:
            suggestion = f"Column {table.roles.fold_column!r} follows the label, so choose another --fold-column."
        else:
            units = "groups and stimuli" if table.stimuli else "groups" if table.roles.group else "rows"
            suggestion = f"It takes more {units} with {absent}."
        raise StudyError(
            f"A fold would train on the class {table.labels.names[labels[0]]!r} alone, and could never predict"
            f" {absent}. {suggestion}"
        )


def resolve_permuter(data: Dataset, request: str | None) -> Permuter:
    """Return the permuter for `request`, the value of --shuffle. Raise if it is invalid for the design."""
    varies_within_groups = not data.target.is_constant_within(data.grouping.subjects)
    if request == "groups" and (varies_within_groups or not data.grouping.has_subject_ids):
        raise StudyError("--shuffle groups needs groups that each have one label. Use rows or blocks, or leave it out.")
    if request == "blocks" and not varies_within_groups:
        raise StudyError("--shuffle blocks needs labels that vary within groups. Leave it out.")
    if request == "blocks" and is_fixed_by_stimuli(data):
        raise StudyError("Each stimulus has one label, so permute labels between stimuli: omit --shuffle blocks.")
    if request == "rows" and not varies_within_groups and data.grouping.has_repeated_rows:
        raise StudyError(
            "--shuffle rows would make chance look significant, because each group has one label. Use --shuffle"
            " groups, or leave it out."
        )
    return choose_permuter(data, rows_are_in_time_order=None if request is None else request == "blocks")
