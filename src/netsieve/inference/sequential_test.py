"""The sequential permutation test against chance."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .permutation_statistics import PermutationResult, Statistic

MIN_EXCEEDANCES_TO_STOP = 10
_ROUNDING = 1e-9


class SequentialTest:
    """Counts permutations that score at least the `observed` value, and stops early once there are too many.

    Each arm is compared with the maximum over arms in every permutation, which controls the family-wise error rate.
    """

    def __init__(self, observed: ArrayLike, planned_count: int) -> None:
        self.observed = np.nan_to_num(observed, nan=-np.inf)
        self.exceedance_counts = np.zeros(len(self.observed), int)
        self.planned_count = planned_count
        self.exceedances: list[np.ndarray] = []  # for each permutation, a mask of the arms whose score it reached
        # Besag and Clifford's stopping rule. Whenever it applies, the full test would have ended above p = 0.1.
        self.stopping_count = max(MIN_EXCEEDANCES_TO_STOP, math.ceil((planned_count + 1) / 10))

    def add_scores(self, scores: ArrayLike) -> None:
        exceeds = np.max(np.nan_to_num(scores, nan=np.inf)) >= self.observed - _ROUNDING
        self.exceedances.append(exceeds)
        self.exceedance_counts += exceeds

    @property
    def completed_count(self) -> int:
        return len(self.exceedances)

    @property
    def should_stop(self) -> bool:
        return bool(self.exceedance_counts.min() >= self.stopping_count)

    @property
    def p_values(self) -> np.ndarray:
        """The p-value of each arm. After an early stop it is Besag and Clifford's, which omits the observed labels."""
        if self.should_stop and self.completed_count < self.planned_count:
            return self.exceedance_counts / self.completed_count
        return (1 + self.exceedance_counts) / (1 + self.completed_count)


class NullDistribution(NamedTuple):
    """A finished permutation test, and the statistics of each permutation that it ran."""

    test: SequentialTest
    values: dict[Statistic, np.ndarray]  # each (n_permutations, n_arms)


def run_permutation_test(
    observed: PermutationResult,
    permuted: Iterable[PermutationResult],
    planned_count: int,
    tested: Statistic,
    recorded: Sequence[Statistic] = (),
) -> NullDistribution:
    """Consume `permuted` until the test of `tested` stops, and keep only the `tested` and `recorded` statistics."""
    test = SequentialTest(tested(observed), planned_count)
    values: dict[Statistic, list[np.ndarray]] = {statistic: [] for statistic in (tested, *recorded)}
    for result in permuted:
        for statistic, history in values.items():
            history.append(statistic(result))
        test.add_scores(values[tested][-1])
        if test.should_stop:
            break
    shape = test.completed_count, len(observed.arms)
    return NullDistribution(test, {statistic: np.reshape(rows, shape) for statistic, rows in values.items()})
