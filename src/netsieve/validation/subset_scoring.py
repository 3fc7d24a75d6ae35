"""Pooled out-of-fold scores of feature subsets."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_X_y

from ..common.errors import StudyError
from ..common.run_context import get_current_context
from ..common.seeds import RandomStateLike, derive_seed, to_seed
from ..learners.base import Estimator, FitJobs, Learner, PreparedFold
from ..learners.learner_factory import to_learner
from ..targets.sklearn_scorers import Scoring, apply_scorer
from .dataset import Dataset
from .folds import InnerFolds, Split, make_inner_splits

_MAX_BATCH_CELLS = 2**21
_WORK_PER_CHECKPOINT = 5e10


class SubsetScores(NamedTuple):
    """Arrays with one value for each mask. All are NaN where training diverged."""

    objective: np.ndarray  # by the scorer's `scoring`
    score: np.ndarray  # by the target's primary metric
    secondary_score: np.ndarray
    loss: np.ndarray  # the learner's loss on the held-out rows


def prepare_fold(data: Dataset, split: Split, scaling: str, feature_mask: np.ndarray | None = None) -> PreparedFold:
    """Preprocess the features in `feature_mask`, with statistics from the training rows only."""
    training, held_out = data.take(split.training), data.take(split.held_out)
    preprocessor = training.fit_preprocessor(scaling, feature_mask)
    return PreparedFold(preprocessor.features, training.prepare_rows(preprocessor), held_out.prepare_rows(preprocessor))


class SubsetScorer:
    """A scorer of feature masks on fixed splits of `data`. A mask's score is independent of the rest of its batch.

    `seed` determines the initial weights, unless the learner has a seed. Only the features in `feature_mask` are
    preprocessed. `scaling`, `scoring` and `n_jobs` are as in `score_subsets`.
    """

    def __init__(
        self,
        learner: Learner,
        data: Dataset,
        splits: Sequence[Split],
        *,
        seed: int,
        scaling: str = "clipped",
        scoring: Scoring = None,
        n_jobs: int | None = 1,
        feature_mask: np.ndarray | None = None,
    ) -> None:
        self.learner = learner
        self.data = data
        self.n_jobs = n_jobs
        self.scoring = scoring or data.target.metric.info.name
        self.seed = learner.resolve_seed(seed)
        self.folds = [prepare_fold(data, split, scaling, feature_mask) for split in splits]
        self.rows = np.concatenate([split.held_out for split in splits])
        self.held_out = data.take(self.rows)

    def __call__(self, masks: np.ndarray, *, n_runs: int = 1, shared_start: bool = False) -> SubsetScores:
        """Score `masks` (n_masks, n_features), averaged over `n_runs` sets of initial weights."""
        context = get_current_context()
        seeds = [self.seed] + [derive_seed(self.seed, run) for run in range(1, n_runs)]
        cells_per_job = max(len(self.rows) * self.data.target.head.n_columns, masks.shape[1])
        batch_size = _MAX_BATCH_CELLS / (n_runs * cells_per_job)
        if context.checkpoints:  # limit the work that an interruption can lose
            n_training = sum(len(fold.training.target) for fold in self.folds)
            cost_per_mask = n_runs * self.learner.estimate_cost(n_training, masks[0].sum())
            batch_size = min(batch_size, _WORK_PER_CHECKPOINT / cost_per_mask)
        batch_size = max(1, int(batch_size))
        batch_scores = []
        for start in range(0, len(masks), batch_size):
            batch = masks[start : start + batch_size]
            jobs = FitJobs(batch.repeat(n_runs, axis=0), np.array(seeds * len(batch), np.uint64), shared_start)
            scores = context.run_checkpointed(partial(self._score_jobs, jobs), jobs.masks, jobs.seeds)
            batch_scores.append(scores.reshape(len(SubsetScores._fields), len(batch), n_runs).mean(axis=2))
        return SubsetScores(*np.concatenate(batch_scores, axis=1))

    @cached_property
    def held_out_values(self) -> np.ndarray:
        return self.held_out.values

    def _score_jobs(self, jobs: FitJobs) -> np.ndarray:
        predictions, loss = self.learner.cross_predict(self.folds, jobs, self.n_jobs)
        is_finite = np.isfinite(predictions.outputs).all(axis=(1, 2))
        target, predictions = self.held_out.add_offset(predictions)
        metrics = target.metric, target.secondary_metric
        by_name = {metric.info.name: metric.score(target, predictions) for metric in metrics}
        if any(self.scoring == metric.info.name and not metric.info.is_error for metric in metrics):
            objective = by_name[str(self.scoring)]
        else:
            objective = np.full(len(loss), np.nan)
            X = self.held_out_values
            for job in np.flatnonzero(is_finite).tolist():
                objective[job] = apply_scorer(self.scoring, X, target, predictions.select_leading(job))
        return np.where(is_finite, [objective, *by_name.values(), loss], np.nan)


def score_subsets(
    estimator: Estimator,
    X: ArrayLike,
    y: ArrayLike,
    masks: ArrayLike,
    *,
    cv: InnerFolds = None,
    groups: ArrayLike | None = None,
    scoring: Scoring = None,
    scaling: str = "clipped",
    n_jobs: int | None = None,
    random_state: RandomStateLike = 0,
) -> np.ndarray:
    """Return the pooled out-of-fold score of each feature subset. Imputation and scaling are fitted in each fold.

    Parameters
    ----------
    estimator : classifier or regressor
        Any scikit-learn estimator; its type determines the task. netsieve's networks are trained in fast batches.
    X : array or DataFrame of shape (n_samples, n_features)
        Numeric features, unscaled. NaN is a missing value.
    y : array of shape (n_samples,)
        Class labels or continuous targets.
    masks : boolean array of shape (n_masks, n_features), or a boolean DataFrame, or lists of column names
        The subsets to score.
    cv : None, int, "loo", splitter or list of (training, held-out) indices, default=None
        None is 5 stratified folds. "loo" is leave-one-group-out. A split that divides a group raises ValueError.
    groups : array of shape (n_samples,), default=None
        The group of each row, such as a participant ID.
    scoring : str, callable or None, default=None
        As in scikit-learn, applied once to the pooled predictions. None is balanced accuracy, or R2.
    scaling : {"clipped", "robust", "standard"}, default="clipped"
        Median and IQR with a soft clip at 3, the same without the clip, or mean and SD.
    n_jobs : int or None, default=None
        None is every core for netsieve's networks, and one for other estimators.
    random_state : int, RandomState or None, default=0
        Seeds the folds, and the estimator if it has no seed.

    Returns
    -------
    ndarray of shape (n_masks,)
        The best of many scores is optimistically biased; `study` gives the nested cross-validation score.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from netsieve import FeedForwardClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> sepal, petal = score_subsets(FeedForwardClassifier(), X, y, [[1, 1, 0, 0], [0, 0, 1, 1]])
    >>> bool(sepal < 0.9 < petal)
    True
    """
    names = list(getattr(X, "columns", []))
    values, targets = check_X_y(X, y, dtype=np.float64, ensure_all_finite="allow-nan")
    learner = to_learner(estimator)
    data = Dataset.from_arrays(values, targets, groups, learner.task)
    subsets = _validate_masks(masks, names, data.n_features)
    if not len(subsets):
        return np.empty(0)
    seed = to_seed(random_state)
    splits = make_inner_splits(data, cv, seed)
    feature_mask = np.logical_or.reduce(subsets)
    scorer = SubsetScorer(
        learner, data, splits, seed=seed, scaling=scaling, scoring=scoring, n_jobs=n_jobs, feature_mask=feature_mask
    )
    return scorer(subsets).objective


def _build_masks_from_names(subsets: Sequence[Iterable[Hashable]], names: list[Hashable]) -> np.ndarray:
    name_sets = [set(subset) for subset in subsets]
    if unknown := set().union(*name_sets) - set(names):
        raise StudyError(f"masks name columns that X lacks: {sorted(unknown, key=str)}.")
    return np.array([[name in subset for name in names] for subset in name_sets])


def _to_boolean_array(masks: Any) -> np.ndarray:
    try:
        array = np.atleast_2d(masks)
    except ValueError:
        raise StudyError("masks must all have the same length, unless they list column names of X.") from None
    if array.dtype != bool and not (is_valid := pd.Series(array.ravel()).isin([0, 1])).all():
        raise StudyError(f"masks must be True or False, or column names of X; got {array.flat[is_valid.argmin()]}.")
    return array.astype(bool, copy=False)


def _validate_masks(masks: Any, names: list[Hashable], n_features: int) -> np.ndarray:
    """Return boolean masks of shape (n_masks, n_features).

    A DataFrame, or Series with a labelled index, is matched by column name if `names` is not empty.
    """
    if not isinstance(masks, np.ndarray | pd.DataFrame):
        masks = list(masks)
        if masks and all(isinstance(mask, pd.Series) and mask.index.inferred_type == "string" for mask in masks):
            masks = pd.DataFrame(masks)
    if not len(masks):
        return np.empty((0, n_features), bool)
    if names and isinstance(masks, pd.DataFrame):
        masks = _build_masks_from_names([masks.columns[row] for row in _to_boolean_array(masks)], names)
    elif names and not np.isscalar(masks[0]) and any(isinstance(entry, str) for entry in masks[0]):
        masks = _build_masks_from_names(masks, names)
    masks = _to_boolean_array(masks)
    if masks.shape[1:] != (n_features,):
        raise StudyError(f"masks must be True or False, of shape (n_masks, {n_features}); got shape {masks.shape}.")
    if not masks.any(axis=1).all():
        raise StudyError(f"Mask {masks.any(axis=1).argmin()} selects no feature.")
    return masks
