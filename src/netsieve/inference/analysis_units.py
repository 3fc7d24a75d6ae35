"""The units of analysis in a test of association between a feature and the target."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..common.arrays import compute_normal_scores
from ..targets.base import Target, find_varying_units
from ..validation.dataset import Dataset
from .cluster_variance import VarianceClusters, average_by_code, sum_by_code

_MAX_GROUP_WEIGHT = 1.5  # cap on a group's total weight, relative to the median group size
_MIN_PAIRED_PROPORTION = 0.1  # of the groups
_TOLERANCE = 1e-9
_MIN_RETAINED_VARIANCE = 0.1  # a variance inflation factor of 10
_PASSES_WITH_MISSING = 4  # each pass shrinks the remaining nuisance to about the proportion missing


def _clear_rounding_error(centred: np.ndarray) -> np.ndarray:
    centred[np.abs(centred) < _TOLERANCE] = 0
    return centred


def _compute_norm_and_kurtosis(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's Euclidean norm, and its kurtosis divided by its number of observed values."""
    squares = np.square(np.nan_to_num(centred))
    total = squares.sum(axis=0)
    return np.sqrt(total), np.einsum("ij,ij->j", squares, squares) / total**2


@dataclass(frozen=True)
class AnalysisUnits:
    """Units of analysis: a row, or the mean of a group with a constant target.

    Units are compared within exchangeability blocks. A group whose target varies is a block by itself, which removes
    its mean. All other groups form one block, or one for each site.
    """

    row_units: np.ndarray  # (n_rows,) the unit index of each row
    rows: np.ndarray  # (n_units,) a representative row of each unit
    blocks: np.ndarray
    is_paired: np.ndarray  # whether a unit is compared within its group
    is_within_cluster: np.ndarray  # whether its block lies within one of `clusters.groups`
    weights: np.ndarray
    clusters: VarianceClusters
    target: Target
    nuisance: np.ndarray | None = None  # (n_units, n_terms): drift and covariates, regressed out by `centre_values`

    @classmethod
    def from_dataset(cls, data: Dataset, nuisance: np.ndarray | None = None) -> Self:
        grouping, groups = data.grouping, data.grouping.compared_units
        varies = find_varying_units(data.target, groups)
        is_own_unit = varies[groups] | (grouping.stimuli is not None)  # a mean over rows would have no stimulus code
        keys = np.where(is_own_unit, len(varies) + np.arange(data.n_rows), groups)
        _, rows, row_units = np.unique(keys, return_index=True, return_inverse=True)
        unit_groups = groups[rows]
        sizes = np.bincount(unit_groups)
        median_size = np.median(sizes[varies]) if varies.any() else 1
        # The cap keeps a group with far more rows than the others from dominating the statistic.
        weights = np.where(varies, np.minimum(1, _MAX_GROUP_WEIGHT * median_size / sizes), 1 / sizes)
        if varies.mean() < _MIN_PAIRED_PROPORTION:
            weights = 1 / sizes  # a few changes of label may be typing errors, and must not outweigh the other groups
        is_paired = varies[unit_groups]
        sites = np.zeros(len(rows), int) if grouping.blocks is None else grouping.blocks[rows]
        return cls(
            row_units=row_units,
            rows=rows,
            blocks=np.where(is_paired, sites.max() + 1 + unit_groups, sites),
            is_paired=is_paired,
            is_within_cluster=is_paired | (grouping.blocks is not None and grouping.has_random_clusters),
            weights=weights[unit_groups],
            clusters=VarianceClusters(
                grouping.independent_units[rows], None if grouping.stimuli is None else grouping.stimuli[rows]
            ),
            target=data.target.take(rows),
            nuisance=None if nuisance is None else average_by_code(row_units, nuisance),
        )

    def average_rows(self, values: np.ndarray) -> np.ndarray:
        """Average `values` within units: (n_rows, n_columns) -> (n_units, n_columns)."""
        return values[self.rows] if len(self.rows) == len(self.row_units) else average_by_code(self.row_units, values)

    def _compute_block_means(self, values: np.ndarray) -> np.ndarray:
        present = ~np.isnan(values)
        weights = self.weights[:, None] * present
        with np.errstate(invalid="ignore"):
            return sum_by_code(self.blocks, weights * np.where(present, values, 0)) / sum_by_code(self.blocks, weights)

    @cached_property
    def _nuisance_fit(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The centred nuisance terms, and the matrix that gives their weighted least-squares coefficients."""
        if self.nuisance is None:
            return None
        terms = _clear_rounding_error(self.nuisance - self._compute_block_means(self.nuisance)[self.blocks])
        sqrt_weights = np.sqrt(self.weights)
        return terms, np.linalg.pinv(terms * sqrt_weights[:, None], 1e-6) * sqrt_weights

    @property
    def n_nuisance_terms(self) -> int:
        return round(np.einsum("ij,ji->", *self._nuisance_fit)) if self._nuisance_fit else 0

    def centre_values(self, values: np.ndarray) -> np.ndarray:
        """Remove block means and nuisance terms from `values`, (n_units, n_columns).

        A value that they explain entirely becomes exactly 0.
        """
        centred = values - self._compute_block_means(values)[self.blocks]
        if self._nuisance_fit:
            terms, solver = self._nuisance_fit
            for _ in range(_PASSES_WITH_MISSING if np.isnan(centred).any() else 1):
                centred -= terms @ (solver @ np.nan_to_num(centred))
                centred -= self._compute_block_means(centred)[self.blocks]
        return _clear_rounding_error(centred)

    def _centre_rows(self, row_values: np.ndarray) -> np.ndarray:
        block_means = self._compute_block_means(self.average_rows(row_values))
        return _clear_rounding_error(row_values - block_means[self.blocks[self.row_units]])

    def compute_row_scores(self, values: np.ndarray) -> np.ndarray:
        """Return block-centred normal scores, (n_rows, n_columns), which are robust to skew and outliers.

        Where group means lie far apart, ranks distort within-group changes. A column therefore keeps its raw changes if
        their kurtosis is lower. That choice does not depend on the labels.
        """
        scores = self._centre_rows(compute_normal_scores(values))
        paired = self.is_paired[self.row_units]
        if not paired.any():
            return scores
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            minima, maxima = np.fmin.reduce(values), np.fmax.reduce(values)
            changes = self._centre_rows((values - minima) / (maxima - minima))[paired]
            norm, kurtosis = _compute_norm_and_kurtosis(scores[paired])
            raw_norm, raw_kurtosis = _compute_norm_and_kurtosis(changes)
            scores[paired] = np.where(raw_kurtosis < kurtosis, changes * (norm / raw_norm), scores[paired])
        return scores

    def find_testable_columns(self, row_scores: np.ndarray) -> np.ndarray:
        """Return a mask of the columns of `row_scores` that vary within blocks, beyond the nuisance terms."""
        means = self.average_rows(row_scores)
        before, after = (np.nansum(np.square(values), axis=0) for values in (means, self.centre_values(means)))
        return after > _MIN_RETAINED_VARIANCE * before

    def standardize_rows(self, row_values: np.ndarray) -> np.ndarray:
        """Return centred unit means, (n_units, n_columns), with paired and unpaired units each at mean square 1."""
        values = self.centre_values(self.average_rows(row_values))
        levels = self.is_paired.astype(int)
        scales = np.sqrt(average_by_code(levels, np.square(values)))[levels]
        return np.divide(values, scales, out=values, where=scales > 0)

    def compute_variance_ratios(self, row_values: np.ndarray) -> np.ndarray | float:
        """Return the relative variance of each unit mean, (n_units, n_columns), which is about 1.

        A mean of fewer rows has a larger variance, and group size may differ between classes.
        """
        if len(self.rows) == len(self.row_units):
            return 1.0
        is_mean = ~self.is_paired
        means = self.average_rows(row_values)
        counts = sum_by_code(self.row_units, ~np.isnan(row_values))[is_mean]
        n_present = np.count_nonzero(counts, axis=0).clip(1)
        squares_within = np.nansum(np.square(row_values - means[self.row_units]), axis=0)
        within_variance = squares_within / (counts.sum(axis=0) - n_present).clip(1)
        sampling_variance = within_variance * (counts > 0) / counts.clip(1)
        total_variance = np.nansum(np.square(self.centre_values(means)[is_mean]), axis=0) / n_present
        between_variance = np.maximum(total_variance - sampling_variance.sum(axis=0) / n_present, 0)
        ratios = np.ones(means.shape)
        ratios[is_mean] = (between_variance + sampling_variance) / (total_variance + _TOLERANCE**2)
        return ratios

    def compute_residual_df(self, present: np.ndarray) -> np.ndarray:
        """Return the residual degrees of freedom, (n_blocks, n_columns): the observed units minus 1 for the mean."""
        return np.maximum(sum_by_code(self.blocks, present) - 1, 0)
