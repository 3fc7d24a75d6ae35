"""Nearest-neighbor test of whether rows belong to the same subject, whose rows tend to be similar."""

from typing import NamedTuple

import numpy as np
from scipy.special import pdtrc

MAX_SAMPLE_ROWS = 400
_MAX_SAMPLE_COLUMNS = 200
_ALPHA = 1e-3
_MIN_EXCESS = 0.1  # in 13 real tables, 17% to 100% of nearest neighbors were from the same subject


class NeighborTestResult(NamedTuple):
    """The observed and expected rates of matching nearest neighbors."""

    match_rate: float  # proportion of rows whose nearest neighbor has the same code
    chance_rate: float
    p_value: float

    @property
    def excess(self) -> float:
        return (self.match_rate - self.chance_rate) / max(1 - self.chance_rate, 1e-9)

    @property
    def is_significant(self) -> bool:
        return self.p_value < _ALPHA and self.excess >= _MIN_EXCESS


def sample_column_indices(n_columns: int) -> np.ndarray:
    """Return at most `_MAX_SAMPLE_COLUMNS` evenly spaced indices below `n_columns`."""
    return np.unique(np.linspace(0, n_columns - 1, min(n_columns, _MAX_SAMPLE_COLUMNS)).astype(int))


def sample_row_indices(n_rows: int) -> np.ndarray:
    """Return row indices: half from the start, where a subject's rows are often adjacent, and half at random."""
    if n_rows <= MAX_SAMPLE_ROWS:
        return np.arange(n_rows)
    n_half = MAX_SAMPLE_ROWS // 2
    return np.union1d(np.arange(n_half), np.random.default_rng(0).integers(n_rows, size=n_half))


def compute_class_centered_ranks(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the column ranks of `values`, (n_rows, n_columns), minus their class means.

    Centering removes the similarity that the class alone explains.
    """
    ranks = np.zeros(values.shape)
    for index, column in enumerate(values.T):
        present = ~np.isnan(column)
        ordered = np.sort(column[present])
        midranks = np.searchsorted(ordered, column, "left") + np.searchsorted(ordered, column, "right") - len(ordered)
        ranks[:, index] = np.where(present, midranks, 0)
    for label in np.unique(labels):
        ranks[labels == label] -= ranks[labels == label].mean(axis=0)
    return ranks


def compute_squared_distances(points: np.ndarray) -> np.ndarray:
    """Return the pairwise squared Euclidean distances between the rows of `points`, with an infinite diagonal."""
    products = points @ points.T
    squared_norms = products.diagonal()
    distances = squared_norms[:, None] + squared_norms - 2 * products
    np.fill_diagonal(distances, np.inf)
    return distances


def run_neighbor_test(distances: np.ndarray, is_match: np.ndarray, labels: np.ndarray) -> NeighborTestResult:
    """Test whether nearest neighbors satisfy the pairwise mask `is_match` more often than by chance.

    Pairs at an infinite distance are not compared.
    """
    is_comparable = np.isfinite(distances)
    rows = np.flatnonzero((is_match & is_comparable).any(axis=1))
    if not len(rows):
        return NeighborTestResult(0, 0, 1)
    distances, is_match, is_comparable = distances[rows], is_match[rows], is_comparable[rows]
    # Tied neighbors count fractionally, so that the result does not depend on row order.
    is_nearest = distances <= distances.min(axis=1, keepdims=True) + 1e-6
    observed = ((is_nearest & is_match).sum(axis=1) / is_nearest.sum(axis=1)).sum()
    eligible = is_comparable & (labels == labels[distances.argmin(axis=1), None])
    expected = ((eligible & is_match).sum(axis=1) / eligible.sum(axis=1)).sum()
    # Mutual nearest neighbors are common and are one observation, so halve both counts.
    p_value = pdtrc(np.ceil(observed / 2) - 1, expected / 2) if observed > 0 else 1.0
    return NeighborTestResult(float(observed / len(rows)), float(expected / len(rows)), float(p_value))
