"""The set of feature subsets that a search may evaluate."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..common.errors import StudyError
from ..common.parameter_validation import validate_range


class SearchSpace:
    """A partition of the features into genes, which are included or excluded as a unit.

    Features in `keep` belong to no gene. A search works on boolean arrays over the genes, which `to_masks` converts to
    feature masks. Covariates follow the features in every mask, and do not count towards `max_features`.
    """

    def __init__(
        self,
        n_features: int,
        keep: Sequence[int] = (),
        together: Iterable[Sequence[int]] = (),
        max_features: int | None = None,
        n_covariates: int = 0,
    ) -> None:
        components = _label_components(n_features, together)
        is_kept = np.zeros(n_features, bool)
        is_kept[components[list(keep)]] = True
        self.kept_mask = is_kept[components]
        self.n_kept = int(self.kept_mask.sum())
        self.fixed_mask = np.concatenate([self.kept_mask, np.ones(n_covariates, bool)])
        if max_features is not None:
            validate_range("max_features", max_features, 1, integer=True)
        self.capacity = min(max_features or n_features, n_features) - self.n_kept
        if self.capacity < 0:
            raise StudyError(f"{self.n_kept} features are to be kept, but at most {max_features} are allowed.")
        free = ~self.kept_mask & (np.bincount(components)[components] <= self.capacity)
        if not free.any() and not self.n_kept:
            raise StudyError(f"Every set that stays together exceeds the maximum of {max_features} features.")
        self.free_indices = np.flatnonzero(free)
        _, self.gene_of_free, self.sizes = np.unique(components[free], return_inverse=True, return_counts=True)
        self.gene_of_feature = np.full(len(self.fixed_mask), -1)
        self.gene_of_feature[self.free_indices] = self.gene_of_free

    @property
    def n_genes(self) -> int:
        return len(self.sizes)

    def to_masks(self, genes: np.ndarray) -> np.ndarray:
        """Convert `genes` (n_masks, n_genes) to column masks (n_masks, n_columns)."""
        masks = self.fixed_mask[None].repeat(len(genes), axis=0)
        masks[:, self.free_indices] = genes[:, self.gene_of_free]
        return masks

    def fill_greedily(self, order: np.ndarray) -> np.ndarray:
        """Add genes greedily in `order`, skipping those that exceed the remaining capacity. Return the gene mask."""
        genes = np.zeros(self.n_genes, bool)
        capacity = self.capacity
        if self.sizes[order].sum() <= capacity:
            genes[order] = True
            return genes
        while len(order := order[self.sizes[order] <= capacity]):
            taken, order = np.split(order, [np.searchsorted(self.sizes[order].cumsum(), capacity, side="right")])
            genes[taken] = True
            capacity -= int(self.sizes[taken].sum())
        return genes

    def repair_genes(self, genes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Drop random genes from a subset that exceeds `capacity`, or add a random gene to an empty subset."""
        if self.sizes[genes].sum() > self.capacity:
            return self.fill_greedily(rng.permutation(np.flatnonzero(genes)))
        if not genes.any() and not self.n_kept:
            return np.arange(self.n_genes) == rng.integers(self.n_genes)
        return genes


def merge_singleton_sets(sets: list[list[int]]) -> list[list[int]]:
    """Return `sets` plus the union of its singletons, so that `together=["a", "b"]` binds a to b."""
    return [*sets, [features[0] for features in sets if len(features) == 1]]


def _label_components(n_features: int, together: Iterable[Sequence[int]]) -> np.ndarray:
    """Return a component label for each feature, equal within each set in `together`. Overlapping sets merge."""
    edges = np.array([(features[0], other) for features in together for other in features], int).reshape(-1, 2)
    if not len(edges):
        return np.arange(n_features)
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(n_features, n_features))
    return connected_components(graph, directed=False)[1]


def resolve_column_indices(columns: Any, names: Sequence[str], n_features: int) -> list[int]:
    """Convert column names or indices to indices."""
    indices = []
    for column in [columns] if np.isscalar(columns) else columns:
        if isinstance(column, str) and column in names:
            indices.append(names.index(column))
        elif isinstance(column, int | np.integer) and not isinstance(column, bool) and 0 <= column < n_features:
            indices.append(int(column))
        else:
            raise StudyError(f"X has no column {column!r}.")
    return indices


def rank_by_fitness(fitness: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the indices in descending order of `fitness`, with NaN last and ties broken by smaller `sizes`."""
    return np.lexsort((sizes, -np.nan_to_num(fitness, nan=-np.inf)))
