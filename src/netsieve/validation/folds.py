"""Cross-validation splits that never divide a subject, a cluster or a stimulus."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from ..common.errors import StudyError
from ..common.grouping_structure import MAX_FIXED_CLUSTERS
from ..targets.base import count_strata_by_unit
from .dataset import Dataset

DEFAULT_FOLDS = 5
_MAX_LOO_GROUPS = 20
_MAX_TOTAL_VARIATION = 0.15  # distance between a group's stratum proportions and the overall proportions
_MIN_INNER_CLUSTERS = 3
_INNER_GRID_SIZE = 3  # 3 x 3 cells cost as much as 5 ordinary folds

Folds = int | Literal["loo"] | np.ndarray  # a fold count, leave-one-group-out, or each row's fold index


class Splitter(Protocol):
    """Any cross-validation splitter with scikit-learn's interface."""

    def split(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


type InnerFolds = int | str | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None


class Split(NamedTuple):
    """The indices of one split's training and held-out rows."""

    training: np.ndarray
    held_out: np.ndarray
    cell: tuple[int, int] = (0, 0)  # the group fold and the stimulus fold


def choose_default_folds(data: Dataset) -> Folds:
    """Return "loo" (leave one group out), or a fold count where that is unsuitable.

    It is unsuitable with stimuli, with many groups, or if holding out one group would shift the training distribution
    of the target away from that group. A few clusters are always held out one at a time.
    """
    grouping = data.grouping
    if grouping.clusters is not None:
        return "loo" if grouping.cluster_count <= MAX_FIXED_CLUSTERS else DEFAULT_FOLDS
    counts, _ = count_strata_by_unit(data.target.assign_strata(), grouping.subjects)
    proportions = counts / counts.sum(axis=1, keepdims=True)
    overall_proportions = counts.sum(axis=0) / counts.sum()
    total_variation = np.abs(proportions - overall_proportions).sum(axis=1) / 2
    is_homogeneous = total_variation.max() <= _MAX_TOTAL_VARIATION
    if is_homogeneous and len(counts) <= _MAX_LOO_GROUPS and grouping.stimuli is None:
        return "loo"
    return min(DEFAULT_FOLDS, len(counts))


def assign_stratified_group_folds(
    strata: np.ndarray, groups: np.ndarray, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each row's fold index, assigning each group greedily to the fold with the least of its strata.

    scikit-learn's StratifiedGroupKFold shuffles only among groups of equal composition, so repeats would reuse folds;
    it also takes longer than training.
    """
    counts, group_indices = count_strata_by_unit(strata, groups)
    proportions = counts / np.maximum(counts.sum(axis=0), 1)
    # A small extra column for group size breaks ties towards the smaller fold.
    proportions = np.column_stack([proportions, 1e-3 * counts.sum(axis=1) / len(strata)])
    order = np.argsort(-proportions.max(axis=1) * rng.uniform(0.25, 1, len(counts)))
    fold_totals = np.zeros((n_folds, proportions.shape[1]))
    fold_of_group = np.empty(len(counts), int)
    for group in order:
        fold_of_group[group] = fold = (fold_totals @ proportions[group]).argmin()
        fold_totals[fold] += proportions[group]
    return fold_of_group[group_indices]


def _assign_group_folds(data: Dataset, folds: Folds, rng: np.random.Generator) -> np.ndarray:
    """Return each row's fold index."""
    if isinstance(folds, np.ndarray):
        return folds
    units = data.grouping.held_out_units
    if folds == "loo":
        return units
    return assign_stratified_group_folds(data.target.assign_strata(), units, int(folds), rng)


def make_splits(data: Dataset, folds: Folds, seed: int) -> list[Split]:
    """Return splits that hold out each row exactly once, and train on no copy of it.

    With stimuli, the splits form a grid: each cell is predicted from rows that share neither its groups nor its
    stimuli.
    """
    splits = _partition_rows(data, folds, seed)
    if (copies := data.grouping.duplicates) is None:
        return splits
    return [
        split._replace(training=split.training[~np.isin(copies[split.training], copies[split.held_out])])
        for split in splits
    ]


def _partition_rows(data: Dataset, folds: Folds, seed: int) -> list[Split]:
    rng = np.random.default_rng(seed)
    by_group = _assign_group_folds(data, folds, rng)
    if (stimuli := data.grouping.stimuli) is None:
        return [
            Split(np.flatnonzero(by_group != fold), np.flatnonzero(by_group == fold), (index, 0))
            for index, fold in enumerate(np.unique(by_group))
        ]
    n_stimulus_folds = folds if isinstance(folds, int) else DEFAULT_FOLDS
    by_stimulus = assign_stratified_group_folds(data.target.assign_strata(), stimuli, n_stimulus_folds, rng)
    splits = []
    for index, fold in enumerate(np.unique(by_group)):
        in_group_fold = by_group == fold
        for stimulus_fold in np.unique(by_stimulus[in_group_fold]):
            in_stimulus_fold = by_stimulus == stimulus_fold
            training = np.flatnonzero(~in_group_fold & ~in_stimulus_fold)
            held_out = np.flatnonzero(in_group_fold & in_stimulus_fold)
            splits.append(Split(training, held_out, (index, int(stimulus_fold))))
    return splits


def get_inner_fold_count(data: Dataset) -> int:
    """Return the default number of inner folds. With stimuli, it applies to each side of the grid."""
    return DEFAULT_FOLDS if data.grouping.stimuli is None else _INNER_GRID_SIZE


def holds_out_inner_clusters(training: Dataset) -> bool:
    """Return whether `training` has enough clusters for its inner folds to hold them out, and not just subjects."""
    return training.grouping.cluster_count >= _MIN_INNER_CLUSTERS


def make_inner_splits(data: Dataset, cv: InnerFolds, seed: int) -> list[Split]:
    """Return a search's splits. `cv` is None, a count, "loo", a scikit-learn splitter or a list of index pairs."""
    if data.grouping.clusters is not None and not holds_out_inner_clusters(data):
        data = replace(data, grouping=replace(data.grouping, clusters=None, cluster_role=None))
    if cv is None:
        cv = get_inner_fold_count(data)
    if isinstance(cv, int | np.integer | str):
        if cv != "loo" and (isinstance(cv, str) or cv < 2):
            raise StudyError(f'cv must be "loo", a splitter, or 2 or more folds; got {cv!r}.')
        splits = [split for split in make_splits(data, "loo" if cv == "loo" else int(cv), seed) if len(split.training)]
        if not splits:
            raise StudyError("Too few groups: scoring a subset needs one group to train on and another to test.")
        return splits
    rows, units = np.arange(data.n_rows), data.grouping.held_out_units
    groups = units if data.grouping.has_subject_ids and _accepts_groups(cv) else None  # a group splitter raises on None
    pairs = check_cv(cv).split(data.values, data.target.head.decode_values(data.target.values), groups)
    splits = [Split(rows[training], rows[held_out]) for training, held_out in pairs]
    if any(np.isin(units[split.held_out], units[split.training]).any() for split in splits):
        raise StudyError("cv puts one group on both sides of a split. Pass a number of folds, or a group splitter.")
    return splits


def _accepts_groups(cv: object) -> bool:
    """Return whether `cv.split` uses `groups`. scikit-learn's other splitters warn if they receive it."""
    return not hasattr(cv, "get_metadata_routing") or bool(cv.get_metadata_routing().consumes("split", ["groups"]))
