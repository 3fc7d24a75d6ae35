"""Exchangeability blocks, within which a permutation exchanges the outcomes of groups, rows, runs or stimuli."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .cluster_variance import average_by_code


def permute_within_blocks(blocks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random permutation of indices in which each element's source is in its own block."""
    sources = np.empty(len(blocks), int)
    sort_keys = blocks + rng.random(len(blocks)) / 2  # one key sorts far faster than two
    sources[np.argsort(blocks, kind="stable")] = np.argsort(sort_keys)
    return sources


def sum_log_factorials(counts: Iterable[int]) -> float:
    """Return the sum of `log(count!)` over `counts`."""
    return sum(math.lgamma(count + 1) for count in counts)


class CovariateFit(NamedTuple):
    """The covariate model of the outcome, which a conditional permutation preserves. Arrays are indexed by row."""

    terms: np.ndarray
    fitted: np.ndarray
    stratum_size: int  # the typical size
    max_stratum_width: float  # the maximum range of fitted values

    def _split_recursively(self, members: np.ndarray, fitted: np.ndarray) -> Iterator[np.ndarray]:
        """Bisect `members` recursively along the widest column. Ties stay together, so a site is never divided."""
        values = fitted[members]
        widths = np.ptp(values, axis=0)
        if not widths.any() or (len(members) < 1.5 * self.stratum_size and widths.max() <= self.max_stratum_width):
            yield members
            return
        column = values[:, widths.argmax()]
        order = np.argsort(column, kind="stable")
        cuts = 1 + np.flatnonzero(np.diff(column[order]))
        middle = cuts[np.abs(cuts - len(members) / 2).argmin()]
        for half in np.split(members[order], [middle]):
            yield from self._split_recursively(half, fitted)

    def assign_strata(self, units: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """Return each row's stratum: a few units of one exchangeability block with similar fitted values.

        `units` and `blocks` hold a code for each row. The rows of a unit are permuted together.
        """
        _, first_rows, row_units = np.unique(units, return_index=True, return_inverse=True)
        fitted = average_by_code(row_units, self.fitted).round(9)
        blocks = blocks[first_rows]
        boundaries = np.unique(blocks, return_counts=True)[1].cumsum()[:-1]
        by_block = np.split(np.argsort(blocks, kind="stable"), boundaries)
        strata = np.empty(len(blocks), int)
        leaves = (leaf for block in by_block for leaf in self._split_recursively(block, fitted))
        for stratum, members in enumerate(leaves):
            strata[members] = stratum
        return strata[row_units]
