"""The statistic of the permutation test: the covariance of the outcome with the out-of-fold predictions.

A score discards how confident each prediction is, or penalises its scale, and so has less power. Both sides are taken
as deviations from a reference prediction that uses no features, as in Clark and West's (2007) test of nested models.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..common.arrays import compute_residuals
from ..targets.base import find_varying_units
from ..validation.dataset import Dataset
from .cluster_variance import VarianceClusters, sum_by_code
from .permutation_schemes import SERIES_KINDS, Permuter
from .permutation_statistics import PermutationResult

_MIN_VARIANCE_RATIO = 0.3  # relative to the variance for independent rows, since a few groups can agree by chance
# Responses that are specific to a stimulus also train the models, which gives t a heavier tail than under permutation.
_STIMULUS_EXPONENT = 1.3
_TOLERANCE = 1e-6  # in standard deviations of the outcome; permuted outputs are float32
_TINY = 1e-300


def needs_studentizing(data: Dataset) -> bool:
    """Return whether the target can vary within an independent unit.

    If each unit responds in its own direction, a new one cannot be predicted, yet the covariance varies far more than
    it does under permutation. Where whole units exchange labels, the plain covariance has more power.
    """
    return data.grouping.stimuli is not None or not data.target.is_constant_within(data.grouping.independent_units)


def _compute_means(values: np.ndarray, weights: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the weighted mean of `values`, (n_rows, n_columns), at each row's code."""
    return sum_by_code(codes, weights[:, None] * values)[codes] / np.bincount(codes, weights)[codes, None]


def _combine_levels(statistics: np.ndarray) -> float:
    """Return the norm of the positive `statistics`, so that either level suffices; or else the largest."""
    return float(np.linalg.norm(statistics.clip(0)) + min(statistics.max(), 0))


@dataclass(frozen=True, eq=False)
class CovarianceStatistic:
    """A `Statistic` that leaves out whatever `permuter` preserves: the means of blocks, drift and covariates."""

    permuter: Permuter
    is_studentized: bool
    has_between_level: bool  # from the observed labels, since resampled series could decide it otherwise

    @classmethod
    def from_design(cls, data: Dataset, permuter: Permuter, is_studentized: bool) -> Self:
        is_series = permuter.kind in SERIES_KINDS
        return cls(
            permuter,
            is_studentized,
            is_series and bool(data.target.build_between_group_target(data.grouping.compared_units)),
        )

    def _iter_levels(self, data: Dataset, values: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
        """Yield the centred `values` at each level, and whether it is that between groups, which only series have."""
        groups, blocks, weights = data.grouping.compared_units, data.grouping.blocks, data.target.compute_weights()
        sites = np.zeros_like(groups) if blocks is None else blocks
        if self.permuter.kind in SERIES_KINDS:
            means = _compute_means(values, weights, groups)
            yield values - means, False
            if self.has_between_level:
                yield means - _compute_means(values, weights, sites), True
        else:
            is_paired = find_varying_units(data.target, groups)[groups]
            yield values - _compute_means(values, weights, np.where(is_paired, sites.max() + 1 + groups, sites)), False

    def _compute_statistic(
        self, data: Dataset, outcomes: np.ndarray, predictions: np.ndarray, is_between: bool
    ) -> float:
        """Return the statistic of centred (n_rows, n_columns) arrays, whose rows carry the root of their weight."""
        products, information = (outcomes * predictions).sum(axis=1), np.square(outcomes).sum(axis=1)
        covariance = products.sum()
        if not self.is_studentized:
            return covariance / np.sqrt(information.sum() + _TINY)
        weights, groups = data.target.compute_weights(), data.grouping.compared_units
        prediction_variance = np.square(predictions).sum() / max(1, outcomes.shape[1] - 1)
        if is_between:  # whole groups exchange their means, so none has a response of its own
            variance = np.bincount(groups, weights)[groups] @ information * prediction_variance
        else:
            influences = products - covariance * information / (information.sum() + _TINY)
            variance = VarianceClusters.from_cohort(data).estimate_sum_variance(influences)
            independent_variance = weights @ information * prediction_variance + _TINY
            inflation = max(variance / independent_variance, _MIN_VARIANCE_RATIO)
            varies_within_stimuli = data.grouping.stimuli is not None and self.permuter.kind != "stimuli"
            variance = independent_variance * inflation ** (_STIMULUS_EXPONENT if varies_within_stimuli else 1)
        return covariance / np.sqrt(variance + _TINY)

    def _score_repeat(self, data: Dataset, reference: np.ndarray, outputs: np.ndarray) -> float:
        root_weights, encoded = np.sqrt(data.target.compute_weights())[:, None], data.target.encode_target()
        scale = np.sqrt(encoded.var(axis=0).sum()) + _TINY  # so that no tolerance depends on the outcome's units
        deviations = np.hstack([encoded - reference, outputs - reference]) / scale
        columns = deviations if self.permuter.drift is None else np.hstack([deviations, self.permuter.drift])
        by_level = []
        for level, is_between in self._iter_levels(data, columns):
            level[np.abs(level) < _TOLERANCE] = 0
            values, terms = np.hsplit(level * root_weights, [deviations.shape[1]])
            outcomes, predictions = np.hsplit(compute_residuals(values, terms) if terms.size else values, 2)
            by_level.append(self._compute_statistic(data, outcomes, predictions, is_between))
        return _combine_levels(np.array(by_level))

    def __call__(self, result: PermutationResult) -> np.ndarray:
        """Return each arm's statistic, averaged over the repeats that it ran."""
        by_arm = []
        for arm in result.arms:
            repeats = zip(result.reference, arm.predictions.outputs, strict=False)
            by_arm.append(np.mean([self._score_repeat(result.data, *pair) for pair in repeats]))
        return np.array(by_arm)
