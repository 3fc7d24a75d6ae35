"""The out-of-fold predictions under one labelling, observed or permuted, and their summaries."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..targets.base import Predictions
from ..validation.dataset import Dataset
from ..validation.folds import Split
from .cluster_variance import average_by_code, get_cohort_metric
from .selection_stability import compute_mean_stability


class OutOfFoldResult(NamedTuple):
    """One arm's out-of-fold predictions, in row order, and its selected subsets."""

    predictions: Predictions  # the leading axis is the repeat
    subsets: list[list[list[int]]]  # by repeat and fold; empty if the arm does not search


class PermutationResult(NamedTuple):
    """The out-of-fold results of every arm under one labelling, observed or permuted."""

    data: Dataset  # with this labelling's target
    arms: list[OutOfFoldResult]
    reference: np.ndarray  # (n_repeats, n_rows, n_columns): the outputs of the covariates alone, or the training mean


type Statistic = Callable[[PermutationResult], np.ndarray]  # one value for each arm


def gather_by_row(parts: Sequence[np.ndarray], splits: Sequence[Sequence[Split]]) -> np.ndarray:
    """Return (n_repeats, n_rows, ...) from `parts`, which has an array for each split, repeat by repeat."""
    n_rows = sum(len(split.held_out) for split in splits[0])
    gathered = np.empty((len(splits), n_rows, *parts[0].shape[1:]), parts[0].dtype)
    indices = ((repeat, split.held_out) for repeat, repeat_splits in enumerate(splits) for split in repeat_splits)
    for index, part in zip(indices, parts, strict=True):
        gathered[index] = part
    return gathered


def pool_predictions(parts: Sequence[Predictions], splits: Sequence[Sequence[Split]]) -> Predictions:
    """Combine `parts`, one for each of `splits`, into predictions of shape (n_repeats, n_rows, ...) in row order."""
    return Predictions(*(gather_by_row(arrays, splits) for arrays in zip(*parts, strict=True)))


def compute_scores(result: PermutationResult) -> np.ndarray:
    """Return each arm's primary metric, averaged over repeats."""
    target, metric = result.data.target, get_cohort_metric(result.data)
    return np.array([metric.score(target, arm.predictions).mean() for arm in result.arms])


def compute_stabilities(result: PermutationResult) -> np.ndarray:
    """Return each arm's selection stability, or NaN where it is undefined."""
    return np.array([compute_mean_stability(arm.subsets, result.data.n_features) for arm in result.arms], float)


def average_by_group(outputs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Average `outputs` within `groups`: (n_repeats, n_rows, n_columns) -> (n_repeats, n_groups, n_columns)."""
    return np.array([average_by_code(groups, repeat_outputs) for repeat_outputs in outputs])
