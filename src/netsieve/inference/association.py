"""A score statistic for the association between features and the target, valid in every design."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ..common.arrays import compute_residuals
from .analysis_units import AnalysisUnits
from .cluster_variance import sum_by_code

_TINY = 1e-12
_MIN_INFORMATION = 1e-6


def _iter_multirow_clusters(codes: np.ndarray) -> Iterator[np.ndarray]:
    sizes = np.bincount(codes)
    ends = sizes.cumsum()
    order = np.argsort(codes, kind="stable")
    for code in np.flatnonzero(sizes > 1):
        yield order[ends[code] - sizes[code] : ends[code]]


@dataclass(frozen=True)
class AssociationStatistic:
    """The squared sum of score x contrast, divided by its variance.

    The variance is the larger of two estimates. The cluster-robust variance allows each group its own effect. The
    model-based variance assumes that units are exchangeable within blocks, and guards against a few groups that agree
    by chance.
    """

    units: AnalysisUnits
    scores: np.ndarray  # float32 (n_units, n_columns), centred, with 0 for missing values
    block_variances: np.ndarray  # same shape and dtype as `scores`
    missing_mask: np.ndarray | None

    @classmethod
    def from_scores(cls, units: AnalysisUnits, centred: np.ndarray, variance_ratios: np.ndarray | float = 1.0) -> Self:
        """Build the statistic from `centred` scores, NaN if missing. `variance_ratios` scales each unit's variance."""
        present = ~np.isnan(centred)
        scores = np.where(present, centred, 0).astype(np.float32)
        variances = sum_by_code(units.blocks, np.square(scores)) / np.maximum(units.compute_residual_df(present), 1)
        block_variances = (variances[units.blocks] * present * variance_ratios).astype(np.float32)
        return cls(units, scores, block_variances, None if present.all() else ~present)

    def remove_effects(self, contrasts: np.ndarray) -> Self:
        """Return a copy with `contrasts`, (n_contrasts, n_units), regressed out. Missing scores stay 0."""
        residuals = compute_residuals(self.scores, contrasts.T)
        return replace(self, scores=np.where(self.block_variances > 0, residuals, 0).astype(np.float32))

    def _sum_squared_totals(self, contrasts: np.ndarray, codes: np.ndarray) -> np.ndarray:
        is_singleton = np.bincount(codes)[codes] == 1
        total = np.square(contrasts[:, is_singleton]) @ np.square(self.scores[is_singleton])
        for rows in _iter_multirow_clusters(codes):
            total += np.square(contrasts[:, rows] @ self.scores[rows])
        return total

    def _mark_observed_clusters(self, codes: np.ndarray) -> np.ndarray:
        """Return float32 indicators, (n_clusters, n_columns), or one column if no value is missing."""
        present = np.ones((len(codes), 1), bool) if self.missing_mask is None else ~self.missing_mask
        return (sum_by_code(codes, present) > 0).astype(np.float32)

    def _compute_robust_variance(self, contrasts: np.ndarray, sums: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the sum over clusters of (cluster total - information proportion x overall total)^2.

        The square is expanded, so that no cluster's totals are stored.
        """
        information = sum_by_code(codes, (np.square(contrasts) / self.units.weights.astype(np.float32)).T).T
        information /= information.sum(axis=1, keepdims=True) + _TINY
        has_values = self._mark_observed_clusters(codes)  # a cluster with only missing values has no weight
        total = np.maximum(information @ has_values, _MIN_INFORMATION)
        concentration = np.square(information) @ has_values / np.square(total)
        weighted_sums = (contrasts * information[:, codes]) @ self.scores / total
        residual = self._sum_squared_totals(contrasts, codes) + sums * (concentration * sums - 2 * weighted_sums)
        return residual / np.maximum(1 - concentration, 0.01)

    def compute_components(self, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the sums, their cluster-robust variance and their variance under exchangeability.

        Each is (n_contrasts, n_columns). `contrasts` is centred, (n_contrasts, n_units).
        """
        weighted = (contrasts * self.units.weights).astype(np.float32)
        sums = weighted @ self.scores
        robust = self.units.clusters.combine_variances(partial(self._compute_robust_variance, weighted, sums))
        return sums, robust, np.square(weighted) @ self.block_variances

    def compute_statistics(self, labellings: np.ndarray) -> np.ndarray:
        """Return (n_labellings, n_columns) for orthonormal `labellings`, (n_labellings, n_contrasts, n_units)."""
        sums, robust, exchangeable = self.compute_components(labellings.reshape(-1, labellings.shape[-1]))

        def sum_contrasts(values: np.ndarray) -> np.ndarray:
            return values.reshape(*labellings.shape[:2], -1).sum(axis=1)

        variance = np.maximum(sum_contrasts(robust), sum_contrasts(exchangeable))
        return sum_contrasts(np.square(sums)) / (variance + _TINY)
