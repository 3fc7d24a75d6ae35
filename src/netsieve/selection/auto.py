"""The default selector: rank the features, cross-validate a few subset sizes, and average their models."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from ..common.citations import MethodDescription
from ..common.run_context import resolve_thread_count
from ..common.seeds import RandomStateLike
from ..learners.base import Learner, PreparedFold, PreparedRows
from ..learners.default_networks import get_default_learner
from ..learners.learner_factory import LearnerLike
from ..targets.base import TaskName
from ..validation.dataset import Dataset
from ..validation.folds import InnerFolds, Split
from ..validation.subset_scoring import prepare_fold
from . import subset_size
from .inner_cross_validation import should_tune_ridges
from .procedure import EnsembleSpec, Selection
from .ranking import is_noise_like, load_ranking_kernels, rank_inputs
from .search import ColumnSpecifiers, SubsetSearch
from .search_space import SearchSpace

_MIN_RUNS = 2
_OVERHEAD_FACTOR = 2.5  # cost with ranking and refitting, relative to that of the inner folds' networks


def _rank_features(rows: PreparedRows, features: np.ndarray, groups: np.ndarray, space: SearchSpace) -> np.ndarray:
    """Return feature indices, best first, with duplicates. `features` maps each input to its feature."""
    return features[rank_inputs(*rows, groups, space.fixed_mask[features])]


@dataclass(repr=False, eq=False)  # scikit-learn supplies the repr, and compares by identity
class AutoSelector(SubsetSearch):
    """Feature selector that ranks features, chooses their number by inner cross-validation, and fits an ensemble.

    The ranking is recomputed in every inner fold. It discounts redundant features and detects pairwise interactions.
    About 16 features are kept, or 8 if those suffice, unless another size predicts clearly better. Use `predict` and
    `predict_proba` for the averaged, calibrated model, or `transform` to pass the selected features to another model.

    Parameters
    ----------
    estimator : classifier, regressor or None, default=None
        As in `GeneticSelector`.
    activation : {"relu", "sigmoid", "tanh"}, default="relu"
        Activation function of the default networks. Ignored if `estimator` is given.
    keep, together, max_features, cv, scaling, n_jobs, random_state
        As in `GeneticSelector`.

    Attributes
    ----------
    support_, search_score_
        As in `GeneticSelector`.
    ranking_ : ndarray of shape (n_features,)
        The rank of each feature; 1 is the best.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> selector = AutoSelector(max_features=4, random_state=0).fit(X[::2], y[::2])
    >>> selector.score(X[1::2], y[1::2]) > 0.85
    True
    """

    _default_task: ClassVar[TaskName] = "classes"

    estimator: LearnerLike = None
    _: KW_ONLY
    activation: str = "relu"
    keep: ColumnSpecifiers | None = None
    together: Iterable[ColumnSpecifiers] | None = None
    max_features: int | None = None
    cv: InnerFolds = None
    scaling: str = "clipped"
    n_jobs: int | None = None
    random_state: RandomStateLike = None

    def get_learner(self) -> Learner:
        if self.estimator is None:
            return get_default_learner(self.activation, self._default_task)
        return super().get_learner()

    def derive_final_seeds(self, seed: int, n_subsets: int) -> list[int]:
        return self._derive_run_seeds(seed, max(_MIN_RUNS, self.get_learner().n_averaged // n_subsets))

    def warm_up(self, on_compile: Callable[[bool], None]) -> bool:
        is_cached = super().warm_up(on_compile)
        load_ranking_kernels()
        return is_cached

    def describe_inputs(self, data: Dataset) -> MethodDescription:
        return MethodDescription(
            "features ranked by ridge forward selection, with a screen for interacting pairs. Their number, and the"
            " calibration of the predictions, were chosen by the squared error in inner folds. Predictions were"
            " averaged over that subset and up to two smaller ones from the same ranking"
        )

    def describe_caveat(self) -> str | None:
        if self.get_learner().uses_ridges and not should_tune_ridges(self.get_learner()):
            size = subset_size.SMALL_SUBSET_SIZE
            return f"The kernel was left out where the features after the first {size} looked like noise"
        return None

    def estimate_subsets(self, space: SearchSpace) -> tuple[float, int]:
        sizes = subset_size.list_candidate_sizes(space)
        mean_gene_count = np.mean(sizes) * space.n_genes / max(len(space.free_indices), 1)
        return _OVERHEAD_FACTOR * len(sizes), int(mean_gene_count)

    def _set_fitted_attributes(self, selection: Selection) -> None:
        self.ranking_ = selection.ranking

    def select_features(self, data: Dataset, seed: int) -> Selection:
        space = self.build_space(data)
        sizes = subset_size.list_candidate_sizes(space)
        units = data.grouping.compared_units

        def prepare_split(split: Split) -> tuple[PreparedFold, np.ndarray]:
            fold = prepare_fold(data, split, self.scaling)
            ranked = _rank_features(fold.training, fold.features, units[split.training], space)
            return fold, subset_size.build_nested_masks(ranked, space, sizes)

        inner_cv = self.run_inner_cv(data, seed, prepare_split, resolve_thread_count(self.n_jobs))
        held_out = inner_cv.held_out
        preprocessor = data.fit_preprocessor(self.scaling)
        rows = data.prepare_rows(preprocessor)
        ranked = _rank_features(rows, preprocessor.features, units, space)
        order = pd.unique(ranked)
        is_low_ranked = ~np.isin(preprocessor.features, order[: data.n_covariates + subset_size.SMALL_SUBSET_SIZE])
        is_sparse = is_noise_like(rows.inputs[is_low_ranked], data.target)

        candidates = [subset_size.get_averaged_indices(index, sizes) for index in range(len(sizes))]
        blends = [inner_cv.blend_subsets(subsets, with_kernel=False) for subsets in candidates]
        candidate_outputs = np.array([blend.outputs for blend in blends])
        held_out_units = held_out.grouping.compared_units
        chosen = subset_size.choose_size(candidate_outputs, sizes, held_out.target, held_out_units, is_sparse)
        # An untuned kernel weights all inputs equally, which reduces accuracy if most are noise.
        if should_tune_ridges(self.get_learner()) or not is_sparse:
            blends[chosen] = inner_cv.blend_subsets(candidates[chosen], with_kernel=True)

        specs = [EnsembleSpec(subsets, blend.plans) for subsets, blend in zip(candidates, blends, strict=True)]
        outputs = blends[chosen].outputs
        predictions = held_out.target.head.make_predictions(outputs)
        return Selection(
            subsets=subset_size.build_nested_masks(ranked, space, sizes),
            ensemble=specs[chosen],
            calibration=subset_size.fit_calibration(outputs, held_out.target),
            by_size=dict(zip(sizes, specs, strict=True)),
            search_score=float(held_out.target.metric.score(*held_out.add_offset(predictions))),
            ranking=np.argsort(order) + 1,
        )


class AutoRegressor(AutoSelector):
    """`AutoSelector` for a continuous outcome.

    Parameters
    ----------
    estimator : regressor or None, default=None
        Any scikit-learn regressor. None is the default model for a continuous outcome.
    activation, keep, together, max_features, cv, scaling, n_jobs, random_state
        As in `AutoSelector`.

    Attributes
    ----------
    support_, search_score_, ranking_
        As in `AutoSelector`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> AutoRegressor(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.4
    True
    """

    _default_task = "continuous"
