"""The base class of feature searches: subset constraints, and inner folds on which to score subsets."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from ..common.parameter_validation import reorder_columns
from ..common.seeds import derive_seed
from ..targets.sklearn_scorers import Scoring
from ..validation.dataset import Dataset
from ..validation.folds import InnerFolds
from ..validation.group_detection import warn_if_grouped
from ..validation.subset_scoring import SubsetScorer
from .procedure import WEIGHT_STREAM, Workload
from .procedure_estimator import ProcedureEstimator
from .search_space import SearchSpace, merge_singleton_sets, resolve_column_indices

type ColumnSpecifiers = str | int | Iterable[str | int]  # column names or indices


class SubsetSearch(SelectorMixin, ProcedureEstimator):
    """A procedure that selects features by scoring candidate subsets on inner folds."""

    is_search = True
    # With scikit-learn's metadata routing on, `fit` receives `groups` without a call to `set_fit_request`.
    __metadata_request__fit: ClassVar = {"groups": True}

    keep: ColumnSpecifiers | None
    together: Iterable[ColumnSpecifiers] | None
    max_features: int | None
    cv: InnerFolds
    n_jobs: int | None

    def _check_fit_data(self, data: Dataset) -> None:
        warn_if_grouped(data, self.cv, type(self).__name__)

    def build_space(self, data: Dataset) -> SearchSpace:
        names = list(getattr(self, "feature_names_in_", []))  # set by `fit` if X has column names
        keep = [] if self.keep is None else resolve_column_indices(self.keep, names, data.n_features)
        together = [self.together] if np.isscalar(self.together) else self.together
        column_sets = [] if together is None else together
        sets = [resolve_column_indices(columns, names, data.n_features) for columns in column_sets]
        return SearchSpace(data.n_features, keep, merge_singleton_sets(sets), self.max_features, data.n_covariates)

    def validate_dataset(self, data: Dataset) -> None:
        self.build_space(data)

    def describe_scorer(self) -> str | None:
        learner = self.get_learner()
        search_learner = learner.get_search_learner()
        return None if search_learner is learner else search_learner.describe_model().text

    def estimate_subsets(self, space: SearchSpace) -> tuple[float, int]:
        """Estimate the number of subsets scored on each inner fold, and their mean number of genes."""
        raise NotImplementedError

    def estimate_workload(self, data: Dataset) -> Workload:
        space = self.build_space(data)
        n_subsets, n_genes = self.estimate_subsets(space)
        sampled_genes = np.random.default_rng(0).permutation(space.n_genes)[: max(1, n_genes)]
        (typical_mask,) = space.to_masks(space.fill_greedily(sampled_genes)[None])
        return Workload(n_subsets, typical_mask, self.make_splits(data, 0))

    def make_scorer(self, data: Dataset, seed: int, scoring: Scoring) -> SubsetScorer:
        splits = self.make_splits(data, seed)
        learner = self.get_learner().get_search_learner()
        seed = derive_seed(seed, WEIGHT_STREAM)
        return SubsetScorer(learner, data, splits, seed=seed, scaling=self.scaling, scoring=scoring, n_jobs=self.n_jobs)

    def transform(self, X: ArrayLike) -> ArrayLike:
        """Return the selected columns of `X`, without scaling or imputation."""
        return super().transform(reorder_columns(self, X))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_
