"""Cluster-robust variance, with one-way clustering by group or two-way clustering by group and stimulus."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from ..common.arrays import compute_effective_count, cross_codes
from ..common.grouping_structure import GroupingStructure
from ..targets.base import Metric, Target
from ..targets.site_average import SiteAverage


class Cohort(Protocol):
    """The target and grouping of a set of rows, which are all that scoring needs."""

    @property
    def target(self) -> Target: ...

    @property
    def grouping(self) -> GroupingStructure: ...


class CohortSample(NamedTuple):
    """A cohort without features."""

    target: Target
    grouping: GroupingStructure

    @classmethod
    def from_cohort(cls, cohort: Cohort, rows: np.ndarray) -> Self:
        """Select `rows` of `cohort`, and renumber its codes from 0."""
        return cls(cohort.target.take(rows), cohort.grouping.take(rows).renumber())


def get_cohort_metric(cohort: Cohort) -> Metric:
    """Return the primary metric of `cohort`, which is averaged over its sites if the outcome varies within any."""
    sites, target = cohort.grouping.sites, cohort.target
    return target.metric if sites is None or target.is_constant_within(sites) else SiteAverage(target.metric, sites)


def sum_by_code(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sum the rows of `values` by `codes`: (n_rows, n_columns) -> (n_codes, n_columns)."""
    ones = np.ones(len(codes), np.result_type(values, np.float32))
    return csr_array((ones, (codes, np.arange(len(codes))))) @ values


def average_by_code(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Average the rows of `values` by `codes`, ignoring NaN. A code with no observed value gives NaN."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return sum_by_code(codes, np.where(present, values, 0)) / sum_by_code(codes, present)


def count_effective_clusters(codes: np.ndarray, weights: np.ndarray) -> float:
    """Return Kish's effective number of clusters, given each row's cluster code and weight."""
    return compute_effective_count(np.bincount(codes, weights))


class VarianceClusters(NamedTuple):
    """The independent unit of each row, and its stimulus code if clustering is two-way."""

    groups: np.ndarray
    stimuli: np.ndarray | None = None

    @classmethod
    def from_cohort(cls, data: Cohort) -> Self:
        return cls(data.grouping.independent_units, data.grouping.stimuli)

    @property
    def dimensions(self) -> list[np.ndarray]:
        return [codes for codes in self if codes is not None]

    def combine_variances(self, one_way_variance: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Combine one-way variances by Cameron, Gelbach and Miller's rule for two-way clustering.

        `one_way_variance` maps cluster codes to the cluster-robust variance.
        """
        by_group = one_way_variance(self.groups)
        if self.stimuli is None:
            return by_group
        by_stimulus = one_way_variance(self.stimuli)
        cells = cross_codes(self.groups, self.stimuli)
        two_way = by_group + by_stimulus - one_way_variance(cells)  # both terms include the cells' variance
        return np.maximum(two_way, np.maximum(by_group, by_stimulus))

    def estimate_sum_variance(self, influences: np.ndarray) -> float:
        """Return the cluster-robust variance from `influences`, the influence function at each row, with sum 0."""
        return float(self.combine_variances(lambda codes: np.square(np.bincount(codes, influences)).sum()))

    def estimate_df(self, weights: np.ndarray) -> float:
        """Return the degrees of freedom of the cluster-robust variance, given each row's weight in the estimate."""
        return max(1.0, min(count_effective_clusters(codes, weights) for codes in self.dimensions) - 1)

    def compute_error_and_quantile(self, influences: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        """Return the cluster-robust standard error of a sum, and the t quantile for its 95% confidence interval."""
        degrees_of_freedom = self.estimate_df(weights)
        variance = self.estimate_sum_variance(influences) * (degrees_of_freedom + 1) / degrees_of_freedom
        return float(np.sqrt(variance)), float(stdtrit(degrees_of_freedom, 0.975))
