"""Feature selection by exhaustive search over the ways to drop, or to keep, k features (Gedeon, 1997)."""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn.utils import Tags

from ..common.citations import GEDEON_1997, MethodDescription
from ..common.errors import StudyError
from ..common.parameter_validation import validate_range
from ..common.seeds import RandomStateLike
from ..common.text_formatting import format_count
from ..learners.learner_factory import LearnerLike
from ..targets.sklearn_scorers import Scoring
from ..validation.dataset import Dataset
from ..validation.folds import InnerFolds
from ..validation.subset_scoring import SubsetScores
from .procedure import BruteForceDetails, Selection
from .search import ColumnSpecifiers, SubsetSearch
from .search_space import SearchSpace, rank_by_fitness

_MAX_BATCH_CELLS = 2**22


class GeneCombinations(NamedTuple):
    """All combinations of `k` genes, which are dropped if `dropping` and otherwise selected."""

    space: SearchSpace
    k: int
    dropping: bool

    @property
    def n_subsets(self) -> int:
        return math.comb(self.space.n_genes, self.k)

    def list_feasible(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the combinations within capacity, (n_subsets, k), and the number of free features in each subset."""
        gene_sets = np.array(list(combinations(range(self.space.n_genes), self.k)), int)
        sizes = self.space.sizes[gene_sets].sum(axis=1)
        if self.dropping:
            sizes = self.space.sizes.sum() - sizes
        is_feasible = sizes <= self.space.capacity
        return gene_sets[is_feasible], sizes[is_feasible]

    def to_masks(self, gene_sets: np.ndarray) -> np.ndarray:
        """Convert `gene_sets` (n_subsets, k) to column masks (n_subsets, n_columns)."""
        genes = np.full((len(gene_sets), self.space.n_genes), self.dropping)
        np.put_along_axis(genes, gene_sets, not self.dropping, axis=1)
        return self.space.to_masks(genes)

    def count_occurrences(self, gene_sets: np.ndarray) -> np.ndarray:
        """Return the number of `gene_sets` that contain each gene."""
        return np.bincount(gene_sets.ravel(), minlength=self.space.n_genes)

    def compute_mean_scores(self, gene_sets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return each gene's mean score over the `gene_sets` that contain it."""
        totals = np.bincount(gene_sets.ravel(), np.repeat(scores, self.k), self.space.n_genes)
        return totals / np.maximum(self.count_occurrences(gene_sets), 1)


def _summarize_search(
    combos: GeneCombinations, gene_sets: np.ndarray, scores: np.ndarray, gene_means: np.ndarray, tail: float
) -> BruteForceDetails:
    """Convert per-gene results to per-feature results. `gene_sets` and `scores` are sorted from worst to best."""
    space = combos.space

    def to_features(by_gene: np.ndarray, fill_value: float) -> np.ndarray:
        values = np.full(len(space.kept_mask), fill_value)
        values[space.free_indices] = by_gene[space.gene_of_free]
        return values

    free_by_gene = space.free_indices[np.argsort(space.gene_of_free, kind="stable")]
    members = np.split(free_by_gene, space.sizes.cumsum()[:-1])
    tail_size = math.ceil(tail * len(gene_sets))
    return BruteForceDetails(
        dropping=combos.dropping,
        scores=scores,
        subsets=[tuple(int(feature) for gene in genes for feature in members[gene]) for genes in gene_sets],
        low_tail_counts=to_features(combos.count_occurrences(gene_sets[:tail_size]), 0),
        high_tail_counts=to_features(combos.count_occurrences(gene_sets[::-1][:tail_size]), 0),
        mean_scores=to_features(gene_means, np.nan),
    )


@dataclass(repr=False, eq=False)  # scikit-learn supplies the repr, and compares by identity
class BruteForceSelector(SubsetSearch):
    """Feature selector that scores every subset that lacks `drop` features, or every subset of `size` features.

    When dropping, the features whose removal lowers the score least on average are removed. With `size`, the best
    subset is kept. Each set in `together` counts as one feature, and features in `keep` are not counted. netsieve's
    networks all start from the full network's initial weights, without those of the excluded inputs.

    Parameters
    ----------
    estimator : classifier, regressor or None, default=None
        As in `GeneticSelector`.
    drop : int, default=2
        Number of features to drop. If that cannot satisfy `max_features`, the largest allowed `size` is used instead.
    size : int or None, default=None
        Number of features to select. If given, `drop` is ignored.
    repeats : int, default=3
        Number of weight initialisations over which each score is averaged.
    tail : float, default=0.1
        Proportion of subsets in each tail of the sorted scores, from 0 to 0.5.
    max_subsets : int, default=100_000
        Maximum number of subsets. A larger search raises ValueError before any training.
    keep, together, max_features, cv, scoring, scaling, n_jobs, random_state
        As in `GeneticSelector`.

    Attributes
    ----------
    support_, search_score_
        As in `GeneticSelector`.
    scores_ : ndarray of shape (n_subsets,)
        The subsets' scores, sorted from worst to best.
    subsets_ : list of tuples
        The features dropped (or, with `size`, chosen) for each of those scores.
    dropping_ : bool
        Whether `subsets_` were dropped, rather than chosen.
    low_tail_counts_, high_tail_counts_, mean_scores_ : ndarray of shape (n_features,)
        How often each feature occurs in the worst and the best tail of `subsets_`, and the mean score of the entries
        that contain it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> len(BruteForceSelector(drop=2, repeats=1).fit(*load_iris(return_X_y=True)).scores_)
    6
    """

    estimator: LearnerLike = None
    _: KW_ONLY
    drop: int = 2
    size: int | None = None
    repeats: int = 3
    tail: float = 0.1
    max_subsets: int = 100_000
    keep: ColumnSpecifiers | None = None
    together: Iterable[ColumnSpecifiers] | None = None
    max_features: int | None = None
    cv: InnerFolds = None
    scoring: Scoring = None
    scaling: str = "clipped"
    n_jobs: int | None = None
    random_state: RandomStateLike = None

    def _choose_combinations(self, space: SearchSpace) -> GeneCombinations:
        max_genes = int((np.sort(space.sizes).cumsum() <= space.capacity).sum())
        if self.size is not None:
            validate_range("the subset size", self.size, 1, max_genes, integer=True)
            return GeneCombinations(space, self.size, dropping=False)
        max_dropped = space.n_genes if space.kept_mask.any() else space.n_genes - 1
        n_dropped = min(self.drop, max_dropped)
        if space.n_genes - n_dropped > max_genes:
            return GeneCombinations(space, max_genes, dropping=False)
        return GeneCombinations(space, n_dropped, dropping=True)

    def _resolve_combinations(self, space: SearchSpace) -> GeneCombinations:
        validate_range("repeats", self.repeats, 1, integer=True)
        validate_range("drop", self.drop, 1, integer=True)
        validate_range("tail", self.tail, 0, 0.5)
        combos = self._choose_combinations(space)
        if combos.n_subsets > self.max_subsets:
            verb = "drop" if combos.dropping else "choose"
            count = f"{combos.n_subsets:,}" if combos.n_subsets < 10**18 else f"{Decimal(combos.n_subsets):.1e}"
            raise StudyError(
                f"Brute force would try {count} subsets: every way to {verb} {combos.k} of {space.n_genes:,} features."
                f" The limit is {self.max_subsets:,}. Take fewer at a time, keep features together, or use the genetic"
                " search."
            )
        return combos

    def validate_dataset(self, data: Dataset) -> None:
        self._resolve_combinations(self.build_space(data))

    def describe_inputs(self, data: Dataset) -> MethodDescription:
        combos = self._resolve_combinations(self.build_space(data))
        verb = "drop" if combos.dropping else "keep"
        text = (
            f"features chosen by trying every way to {verb} {combos.k} (Gedeon, 1997), each averaged"
            f" over {format_count(self.repeats, 'run')}"
        )
        return MethodDescription(text, (GEDEON_1997,))

    def _set_fitted_attributes(self, selection: Selection) -> None:
        assert selection.brute_force is not None
        self.dropping_ = selection.brute_force.dropping
        self.scores_ = selection.brute_force.scores
        self.subsets_ = selection.brute_force.subsets
        self.low_tail_counts_ = selection.brute_force.low_tail_counts
        self.high_tail_counts_ = selection.brute_force.high_tail_counts
        self.mean_scores_ = selection.brute_force.mean_scores

    def estimate_subsets(self, space: SearchSpace) -> tuple[float, int]:
        combos = self._resolve_combinations(space)
        return combos.n_subsets * self.repeats, space.n_genes - combos.k if combos.dropping else combos.k

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        task_tags = tags.classifier_tags or tags.regressor_tags
        task_tags.poor_score = True  # it must drop a feature even where all are needed
        return tags

    def select_features(self, data: Dataset, seed: int) -> Selection:
        combos = self._resolve_combinations(self.build_space(data))
        gene_sets, sizes = combos.list_feasible()
        scorer = self.make_scorer(data, seed, self.scoring)
        batches = np.array_split(gene_sets, math.ceil(len(gene_sets) * data.n_features / _MAX_BATCH_CELLS))
        by_batch = [scorer(combos.to_masks(batch), n_runs=self.repeats, shared_start=True) for batch in batches]
        scores = SubsetScores(*np.hstack(by_batch))

        order = rank_by_fitness(scores.objective, sizes)
        gene_means = combos.compute_mean_scores(gene_sets, scores.objective)
        best = order[0]
        if combos.dropping:
            # Drop the combination whose genes have the highest total mean score when dropped.
            dispensability = gene_means[gene_sets[order]].sum(axis=1)
            best = order[rank_by_fitness(dispensability, sizes[order])[0]]

        ascending = order[::-1]
        details = _summarize_search(combos, gene_sets[ascending], scores.objective[ascending], gene_means, self.tail)
        best_masks = combos.to_masks(gene_sets[[best]])
        return Selection(best_masks, search_score=float(scores.score[best]), brute_force=details)
