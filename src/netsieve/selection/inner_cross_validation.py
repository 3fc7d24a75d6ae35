"""Cross-validation of nested feature subsets on the inner folds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..common.run_context import map_on_threads
from ..learners.base import FitJobs, Learner, PreparedFold
from ..validation.dataset import Dataset
from ..validation.folds import Split
from .ridge_blending import RidgeBlend, RidgeTuner, plan_untuned_ridges

# Returns the preprocessed fold, and the subset masks chosen on its training rows.
type PrepareFold = Callable[[Split], tuple[PreparedFold, np.ndarray]]


def should_tune_ridges(learner: Learner) -> bool:
    """Return whether inner folds choose the ridge penalties and weights of `learner`, as they do for regression."""
    return learner.uses_ridges and learner.task == "continuous"


class _FoldResult(NamedTuple):
    outputs: np.ndarray  # (n_subsets, n_held_out, n_columns)
    masks: np.ndarray
    fold: PreparedFold | None  # as large as the table, so kept only if needed for ridge tuning


class InnerCrossValidation:
    """The out-of-fold outputs of each subset. `seeds` holds one seed for each of `splits`."""

    def __init__(
        self,
        learner: Learner,
        data: Dataset,
        splits: Sequence[Split],
        seeds: Sequence[int],
        prepare_split: PrepareFold,
        thread_count: int = 1,
    ) -> None:
        def evaluate_fold(index: int) -> _FoldResult:
            fold, masks = prepare_split(splits[index])
            jobs = FitJobs(masks, np.full(len(masks), seeds[index], np.uint64))
            outputs = learner.get_search_learner().cross_predict([fold], jobs).predictions.outputs
            return _FoldResult(outputs, masks, fold if should_tune_ridges(learner) else None)

        results = map_on_threads(evaluate_fold, range(len(splits)), thread_count)
        self.learner = learner
        self.n_rows = data.n_rows
        self.subset_outputs = np.concatenate([result.outputs for result in results], axis=1)
        self.held_out = data.take(np.concatenate([split.held_out for split in splits]))
        self._tuner: RidgeTuner | None = None
        if folds := [result.fold for result in results if result.fold is not None]:
            self._tuner = RidgeTuner(folds, [result.masks for result in results], self.held_out.target)

    def blend_subsets(self, subsets: range, with_kernel: bool) -> RidgeBlend:
        """Average the out-of-fold outputs of `subsets`, and plan the ridge regressions to blend with them."""
        outputs = self.subset_outputs[subsets].mean(axis=0)
        if self._tuner is not None:
            return self._tuner.blend_outputs(outputs, subsets, with_kernel)
        has_kernel = with_kernel and self.learner.uses_ridges
        return RidgeBlend(outputs, plan_untuned_ridges(subsets[-1], self.n_rows) if has_kernel else [])
