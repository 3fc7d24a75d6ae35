"""A permutation in which each group receives another group's whole series of outcomes.

It breaks the association both between and within groups. It preserves each series' autocorrelation, and any drift
common to all groups.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..common.arrays import concatenate_columns, cross_codes
from .cluster_variance import average_by_code
from .exchangeability_blocks import CovariateFit, permute_within_blocks, sum_log_factorials

_MIN_BLOCK_SIZE = 5
_MIN_TREND_VARIANCE = 0.5  # proportion of the within-group variance


def _bin_by_size(sizes: np.ndarray) -> np.ndarray:
    """Return blocks of groups with similar `sizes`, since a series is resampled to fit the group that receives it."""
    _, size_indices, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    size_blocks = []
    block = block_size = 0
    for count, n_remaining in zip(counts, counts[::-1].cumsum()[::-1], strict=True):
        if min(block_size, n_remaining) >= _MIN_BLOCK_SIZE:
            block += 1
            block_size = 0
        size_blocks.append(block)
        block_size += count
    return np.array(size_blocks)[size_indices]


@dataclass(frozen=True)
class SeriesPermuter:
    """Exchanges whole series of outcomes among groups. Unless `keeps_order`, each series is also shuffled."""

    outcomes: np.ndarray
    groups: np.ndarray
    keeps_order: bool
    strata: np.ndarray | None = None  # the exchangeability block of each group
    covariates: np.ndarray | None = None  # (n_rows, n_terms)
    has_common_order = False  # permutations preserve a common drift

    @property
    def kind(self) -> str:
        return "series" if self.keeps_order else "sets"

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.bincount(self.groups)

    @cached_property
    def _starts(self) -> np.ndarray:
        return self._sizes.cumsum() - self._sizes

    @cached_property
    def _sorted_rows(self) -> np.ndarray:
        return np.argsort(self.groups, kind="stable")

    @cached_property
    def _visits(self) -> np.ndarray:
        """The index of each row within its group."""
        return np.argsort(self._sorted_rows) - self._starts[self.groups]

    @cached_property
    def _progress(self) -> np.ndarray:
        """The relative position of each row within its group, from 0 to 1."""
        return (self._visits + 0.5) / self._sizes[self.groups]

    @cached_property
    def _blocks(self) -> np.ndarray:
        """Each group's exchangeability block."""
        return _bin_by_size(self._sizes) if self.strata is None else self.strata

    def draw_permutation(self, rng: np.random.Generator) -> np.ndarray:
        sources = permute_within_blocks(self._blocks, rng)[self.groups]
        rows = self._sorted_rows if self.keeps_order else np.lexsort((rng.random(len(self.groups)), self.groups))
        return rows[self._starts[sources] + (self._progress * self._sizes[sources]).astype(int)]

    def average_within_units(self, values: np.ndarray) -> np.ndarray:
        return values

    def with_covariates(self, covariate_fit: CovariateFit) -> Self:
        strata = covariate_fit.assign_strata(self.groups, self._blocks[self.groups])
        return replace(self, strata=strata[self._sorted_rows[self._starts]], covariates=covariate_fit.terms)

    def restrict_to_blocks(self, blocks: np.ndarray) -> Self:
        sites, size_bins = blocks[self._sorted_rows[self._starts]], np.empty_like(self._sizes)
        for site in np.unique(sites):
            size_bins[sites == site] = _bin_by_size(self._sizes[sites == site])
        return replace(self, strata=cross_codes(sites, size_bins))

    def compute_min_p_value(self) -> float:
        """Return 1 / the number of distinct labellings."""
        series = np.split(self.outcomes[self._sorted_rows], self._starts[1:])
        if not self.keeps_order:
            series = [np.sort(values) for values in series]
        duplicates = Counter(zip(self._blocks.tolist(), (values.tobytes() for values in series), strict=True))
        log_count = sum_log_factorials(np.bincount(self._blocks)) - sum_log_factorials(duplicates.values())
        if not self.keeps_order:
            for values in series:
                log_count += math.lgamma(len(values) + 1) - sum_log_factorials(np.unique(values, return_counts=True)[1])
        return min(1.0, math.exp(-log_count))

    @cached_property
    def drift(self) -> np.ndarray | None:
        return concatenate_columns(self._trend_terms, self.covariates)

    @cached_property
    def _trend_terms(self) -> np.ndarray | None:
        """Polynomial time trends that all groups could share, (n_rows, n_terms)."""
        if not self.keeps_order:
            return None
        visits = self._visits / self._visits.max()
        return np.column_stack([visits, visits**2, self._progress, self._progress**2])

    @property
    def is_sorted_by_outcome(self) -> bool:
        """Whether row order explains most of the within-group variance of the outcome."""
        if self._trend_terms is None:
            return False
        columns = np.column_stack([self.outcomes.astype(float), self._trend_terms])
        columns -= average_by_code(self.groups, columns)[self.groups]
        changes, trends = columns[:, 0], columns[:, 1:]
        fitted = trends @ np.linalg.lstsq(trends, changes, 1e-8)[0]
        return bool(fitted @ fitted > _MIN_TREND_VARIANCE * changes @ changes)
