"""Permutations of the target that preserve a study's design and break only the association with the features."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..common.arrays import compute_residuals, find_first_rows
from ..common.grouping_structure import GroupingStructure
from ..targets.base import Target
from ..validation.dataset import Dataset
from .block_permutation import BlockPermuter, build_block_permuter, is_fixed_by_stimuli
from .exchangeability_blocks import CovariateFit
from .series_permutation import SeriesPermuter
from .subject_permutation import SubjectPermuter

SERIES_KINDS = ("series", "sets")
PERMUTATION_DESCRIPTIONS = {
    "rows": "among all rows",
    "groups": "among {nouns}, each keeping one label",
    "within": "within each {noun}",
    "mixed": "among the {nouns} that have one label, and within each of the others",
    "runs": "within each {noun}, by reordering whole runs of one label",
    "stimuli": "among stimuli, each keeping one label",
    "series": "among {nouns}, each taking another's whole series in its order",
    "sets": "among {nouns}, each taking another's whole set in a random order",
}


class Permuter(Protocol):
    """A restricted permutation scheme."""

    @property
    def kind(self) -> str: ...

    @property
    def has_common_order(self) -> bool:
        """Whether all groups have their outcomes in one order, so that drift is confounded with the effect."""

    @property
    def is_sorted_by_outcome(self) -> bool:
        """Whether treating row order as time order costs much of the test's power."""

    @property
    def drift(self) -> np.ndarray | None:
        """Nuisance terms, (n_rows, n_terms), which permutations preserve and feature tests adjust for."""

    def draw_permutation(self, rng: np.random.Generator) -> np.ndarray:
        """Return, for each row, the index of the row whose target it receives."""

    def compute_min_p_value(self) -> float: ...

    def average_within_units(self, values: np.ndarray) -> np.ndarray:
        """Average `values`, (n_rows, n_columns), over rows that must share one outcome."""

    def with_covariates(self, covariate_fit: CovariateFit) -> Permuter:
        """Return this scheme restricted to the strata of `covariate_fit`, with its terms added to `drift`."""


def permute_target(target: Target, permuter: Permuter, rng: np.random.Generator) -> Target:
    """Return a permuted `target`.

    For a numeric target with drift, each row keeps its fitted value and only residuals are permuted, in a variant of
    the Freedman-Lane procedure.
    """
    rows = permuter.draw_permutation(rng)
    if permuter.drift is None or not target.spec.is_numeric:
        return target.take(rows)
    terms = np.column_stack([np.ones(len(rows)), permuter.drift])
    residuals = compute_residuals(target.values, terms)
    # Unlike the observed residuals, permuted ones correlate with the terms by chance, which would inflate the fit.
    permuted = compute_residuals(residuals[rows], terms)
    permuted *= np.linalg.norm(residuals) / (np.linalg.norm(permuted) + 1e-300)
    values = target.values - residuals + permuted
    # Rounding error could separate rows that share one outcome, which would then count as independent cases.
    return target.with_values(permuter.average_within_units(values[:, None])[:, 0])


def _build_series_permuter(data: Dataset, rows_are_in_time_order: bool | None) -> SeriesPermuter:
    return SeriesPermuter(data.target.values, data.grouping.subjects, rows_are_in_time_order is not False)


def _choose_for_subjects(data: Dataset, rows_are_in_time_order: bool | None) -> BlockPermuter | SeriesPermuter:
    target, subjects = data.target, data.grouping.subjects
    varies_within_subjects = not (target.is_constant_within(subjects) or is_fixed_by_stimuli(data))
    # Within-subject permutations preserve between-subject differences, so they could never detect their prediction.
    if varies_within_subjects and (not target.spec.is_nominal or target.build_between_group_target(subjects)):
        return _build_series_permuter(data, rows_are_in_time_order)
    return build_block_permuter(data, rows_are_in_time_order)


def _apply_clusters(
    build: Callable[[Dataset, bool | None], BlockPermuter | SeriesPermuter],
    data: Dataset,
    rows_are_in_time_order: bool | None = None,
) -> Permuter:
    """Adapt the scheme from `build`, which knows only subjects and stimuli, to the clusters of `data`."""
    grouping = data.grouping
    if grouping.clusters is None:
        return build(data, rows_are_in_time_order)
    is_constant = data.target.is_constant_within
    if is_constant(grouping.clusters) or (grouping.blocks is None and not is_constant(grouping.subjects)):
        return build(replace(data, grouping=grouping.merge_clusters()), rows_are_in_time_order)
    if grouping.blocks is not None or is_fixed_by_stimuli(data):
        return build(data, rows_are_in_time_order).restrict_to_blocks(grouping.clusters)
    rows = find_first_rows(grouping.subjects)
    by_subject = replace(data.take(rows), grouping=GroupingStructure(grouping.clusters[rows]))
    return SubjectPermuter(build(by_subject, False), grouping.subjects)


def choose_permuter(data: Dataset, rows_are_in_time_order: bool | None = None) -> Permuter:
    """Return the permutation scheme that the design of `data` requires."""
    return _apply_clusters(_choose_for_subjects, data, rows_are_in_time_order)


def build_series_permuter(data: Dataset, rows_are_in_time_order: bool) -> Permuter:
    """Return the scheme that exchanges the whole series of outcomes of the compared units."""
    return _apply_clusters(_build_series_permuter, data, rows_are_in_time_order)
