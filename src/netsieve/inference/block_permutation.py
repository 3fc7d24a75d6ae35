"""Restricted permutations that exchange outcomes among rows, groups, runs or stimuli."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..common.arrays import cross_codes, renumber_codes
from ..targets.base import count_strata_by_unit, find_varying_units
from ..validation.dataset import Dataset
from .cluster_variance import average_by_code
from .exchangeability_blocks import CovariateFit, permute_within_blocks, sum_log_factorials

_RUNS_Z = 2.33  # one-sided normal quantile at 1%
_MIN_COMMON_ORDER_PROPORTION = 0.9


def _encode_runs(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the outcome and the length of each run."""
    starts = np.flatnonzero(np.diff(outcomes, prepend=-1))
    return outcomes[starts], np.diff(starts, append=len(outcomes))


def _has_long_runs(counts: np.ndarray, n_runs: int) -> bool:
    """Apply the Wald-Wolfowitz runs test, summed over groups. `counts` is (n_groups, n_outcomes)."""
    n, squares, cubes = ((counts.astype(float) ** power).sum(axis=1) for power in (1, 2, 3))
    variance = (squares * (squares + n * (n + 1)) - 2 * n * cubes - n**3) / (n**2 * (n - 1))
    expected_runs = (n + 1 - squares / n).sum()
    return bool(expected_runs - n_runs > _RUNS_Z * math.sqrt(max(variance.sum(), 0)) + 1e-9)


def _has_common_order(sequences: list[np.ndarray]) -> bool:
    orders = [_encode_runs(outcomes)[0] for outcomes in sequences]
    if len(orders) < 3:
        return False
    modal = np.array(Counter(map(tuple, orders)).most_common(1)[0][0])
    matches = [np.array_equal(order[: len(modal)], modal[: len(order)]) for order in orders]
    return bool(np.mean(matches) >= _MIN_COMMON_ORDER_PROPORTION)


class _Segment(NamedTuple):
    """Rows that a permutation moves together: a unit or a run."""

    block: int
    outcome: int
    length: int


@dataclass(frozen=True)
class BlockPermuter:
    """Permutes outcomes among units of rows within exchangeability blocks, then the runs in `sequences`."""

    kind: str
    outcomes: np.ndarray  # the outcome code of each row
    row_units: np.ndarray  # the unit index of each row, from 0
    unit_blocks: np.ndarray  # the exchangeability block of each unit
    sequences: list[np.ndarray]
    has_common_order: bool = False  # all groups have one order of outcomes, so drift is confounded with the effect
    is_nominal: bool = True  # outcomes are unordered, so a labelling that only renames them has the same score
    drift: np.ndarray | None = None

    @cached_property
    def _unit_rows(self) -> np.ndarray:
        rows = np.empty(len(self.unit_blocks), int)
        rows[self.row_units] = np.arange(len(self.row_units))
        return rows

    @cached_property
    def _rows_and_runs(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of all sequences, and the run index of each."""
        rows = np.concatenate(self.sequences)
        sequence = np.repeat(np.arange(len(self.sequences)), [len(indices) for indices in self.sequences])
        is_run_start = (np.diff(self.outcomes[rows], prepend=-1) != 0) | (np.diff(sequence, prepend=-1) != 0)
        return rows, is_run_start.cumsum() - 1

    def draw_permutation(self, rng: np.random.Generator) -> np.ndarray:
        """Return each row's source row. Units differ in size, so one row represents each unit."""
        rows = self._unit_rows[permute_within_blocks(self.unit_blocks, rng)[self.row_units]]
        if self.sequences:
            run_rows, runs = self._rows_and_runs
            blocks = self.unit_blocks[self.row_units[run_rows]]
            reordered = np.lexsort((rng.random(runs[-1] + 1)[runs], blocks))
            rows[run_rows[np.argsort(blocks, kind="stable")]] = run_rows[reordered]
        return rows

    def average_within_units(self, values: np.ndarray) -> np.ndarray:
        return average_by_code(self.row_units, values)[self.row_units]

    def with_covariates(self, covariate_fit: CovariateFit) -> Self:
        segments = self.row_units.copy()
        if self.sequences:
            run_rows, runs = self._rows_and_runs
            segments[run_rows] = len(self.unit_blocks) + runs
        strata = covariate_fit.assign_strata(segments, self.unit_blocks[self.row_units])
        return replace(self, unit_blocks=strata[self._unit_rows], drift=covariate_fit.terms)

    def restrict_to_blocks(self, blocks: np.ndarray) -> Self:
        unit_sites = blocks[self._unit_rows]
        if (unit_sites[self.row_units] != blocks).any():  # stimuli that all sites share
            return self
        return replace(self, unit_blocks=cross_codes(self.unit_blocks, unit_sites))

    @property
    def is_sorted_by_outcome(self) -> bool:
        """Whether runs are permuted whole and no group has two runs of the same outcome."""
        orders = [_encode_runs(self.outcomes[sequence])[0] for sequence in self.sequences]
        return bool(orders) and all(len(set(order)) == len(order) for order in orders)

    def _count_segments(self) -> Counter[_Segment]:
        segments: Counter[_Segment] = Counter()
        is_outside_runs = np.ones(len(self.unit_blocks), bool)
        for sequence in self.sequences:
            is_outside_runs[self.row_units[sequence]] = False
            outcomes, lengths = _encode_runs(self.outcomes[sequence])
            blocks = self.unit_blocks[self.row_units[sequence[lengths.cumsum() - 1]]]
            segments.update(map(_Segment, blocks, outcomes, lengths, strict=True))
        outcomes = self.outcomes[self._unit_rows[is_outside_runs]]
        unit_counts = Counter(zip(self.unit_blocks[is_outside_runs].tolist(), outcomes.tolist(), strict=True))
        for (block, outcome), count in unit_counts.items():
            segments[_Segment(block, outcome, 1)] += count
        return segments

    def compute_min_p_value(self) -> float:
        """Return 1 / the number of labellings. Those that only rename interchangeable outcomes count once."""
        segments = self._count_segments()
        block_sizes: Counter[int] = Counter()
        outcome_patterns: dict[int, set[tuple[int, int, int]]] = {}
        for segment, count in segments.items():
            block_sizes[segment.block] += count
            outcome_patterns.setdefault(segment.outcome, set()).add((segment.block, segment.length, count))
        interchangeable = Counter(map(frozenset, outcome_patterns.values()))
        log_labellings = sum_log_factorials(block_sizes.values()) - sum_log_factorials(segments.values())
        if self.is_nominal:
            log_labellings -= sum_log_factorials(interchangeable.values())
        return min(1.0, math.exp(-log_labellings))


def _find_linked_units(groups: np.ndarray, stimuli: np.ndarray) -> np.ndarray:
    """Return each row's connected component in the bipartite graph of groups and stimuli."""
    group_count = groups.max() + 1
    size = group_count + stimuli.max() + 1
    edges = coo_array((np.ones(len(stimuli)), (groups, group_count + stimuli)), shape=(size, size))
    return connected_components(edges, directed=False)[1][groups]


def _split_rows_by_group(groups: np.ndarray, group_mask: np.ndarray) -> list[np.ndarray]:
    if not group_mask.any():
        return []
    rows = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])
    return [rows[group] for group in np.flatnonzero(group_mask).tolist()]


def is_fixed_by_stimuli(data: Dataset) -> bool:
    """Return whether `data` has stimuli, each with a single target value."""
    stimuli = data.grouping.stimuli
    return stimuli is not None and data.target.is_constant_within(stimuli)


def build_block_permuter(data: Dataset, rows_are_in_time_order: bool | None) -> BlockPermuter:
    """Build the permuter for the subjects and stimuli of `data`.

    If `rows_are_in_time_order` is None, runs are permuted whole if they are longer than expected by chance.
    """
    groups, stimuli = data.grouping.subjects, data.grouping.stimuli
    outcomes = data.target.value_codes
    varies = find_varying_units(data.target, groups)
    sequences = _split_rows_by_group(groups, varies)
    same_order = rows_are_in_time_order is not False and _has_common_order([outcomes[rows] for rows in sequences])
    is_nominal = data.target.spec.is_nominal
    permuter = partial(BlockPermuter, outcomes=outcomes, has_common_order=same_order, is_nominal=is_nominal)

    if stimuli is not None and is_fixed_by_stimuli(data):
        units = stimuli if varies.any() else _find_linked_units(groups, stimuli)
        return permuter("stimuli", row_units=units, unit_blocks=np.zeros(units.max() + 1, int), sequences=[])
    if not varies.any():
        kind = "groups" if data.grouping.has_subject_ids else "rows"
        return permuter(kind, row_units=groups, unit_blocks=np.zeros(len(varies), int), sequences=[])

    # Groups with one outcome are units of a common block. Any other group is a block, with a unit for each row.
    unit_keys = np.where(varies[groups], len(varies) + np.arange(len(groups)), groups)
    units = renumber_codes(unit_keys)
    blocks = np.zeros(units.max() + 1, int)
    blocks[units] = np.where(varies[groups], 1 + groups, 0)
    keeps_runs = rows_are_in_time_order
    if keeps_runs is None:
        n_runs = sum(len(_encode_runs(outcomes[rows])[0]) for rows in sequences)
        keeps_runs = _has_long_runs(count_strata_by_unit(outcomes, groups)[0][varies], n_runs)
    if keeps_runs:
        return permuter("runs", row_units=units, unit_blocks=blocks, sequences=sequences)
    return permuter("within" if varies.all() else "mixed", row_units=units, unit_blocks=blocks, sequences=[])
