"""Detection of repeated measurements when `fit` receives no groups.

This mistake is common, because scikit-learn's `cross_validate(selector, groups=g)` passes `g` only to its splitter.
"""

import numpy as np

from ..common.errors import emit_warning
from ..tables.leakage import nearest_neighbor_test
from .dataset import Dataset
from .folds import InnerFolds

_MAX_ROW_OFFSET = 2
_MIN_EXCESS = 0.15
_MIN_CLUSTER_TEST_ROWS, _MIN_CLUSTER_TEST_FEATURES = 40, 4
_FAR_NEIGHBOUR_RANK = 20
_MAX_DISTANCE_RATIO = 0.65  # relative to Gaussian data; 0.70 to 1.02 in twelve real tables without groups
_MAX_DUPLICATE_FRACTION = 0.05  # above this, the features are so discrete that rows cluster by chance


def _compute_distance_ratio(distances: np.ndarray) -> float:
    """Return the median ratio of a row's nearest-neighbour distance to that of a more distant neighbour."""
    ordered = np.sort(distances, axis=1)
    far = ordered[:, min(len(ordered) // 4, _FAR_NEIGHBOUR_RANK)]
    return float(np.median(ordered[:, 0] / np.maximum(far, 1e-9)))


def _has_clusters(ranks: np.ndarray, distances: np.ndarray) -> bool:
    """Return whether the rows, in any order, are more clustered than Gaussian data with the same correlations."""
    if len(ranks) < _MIN_CLUSTER_TEST_ROWS or ranks.shape[1] < _MIN_CLUSTER_TEST_FEATURES:
        return False
    if np.mean(distances.min(axis=1) < 1e-6) > _MAX_DUPLICATE_FRACTION:
        return False
    singular_values = np.linalg.svd(ranks, compute_uv=False)
    directions, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(len(ranks), len(singular_values))))
    null_distances = nearest_neighbor_test.compute_squared_distances(directions * singular_values)
    return _compute_distance_ratio(distances) < _MAX_DISTANCE_RATIO * _compute_distance_ratio(null_distances)


def has_group_structure(values: np.ndarray, strata: np.ndarray) -> bool:
    """Return whether adjacent rows are unusually similar, or the rows form tight clusters."""
    rows = nearest_neighbor_test.sample_row_indices(len(strata))
    sample = values[np.ix_(rows, nearest_neighbor_test.sample_column_indices(values.shape[1]))]
    ranks = nearest_neighbor_test.compute_class_centered_ranks(sample, strata[rows])
    distances = nearest_neighbor_test.compute_squared_distances(ranks)
    is_adjacent = np.abs(rows[:, None] - rows) <= _MAX_ROW_OFFSET
    result = nearest_neighbor_test.run_neighbor_test(distances, is_adjacent, strata[rows])
    return (result.is_significant and result.excess >= _MIN_EXCESS) or _has_clusters(ranks, distances)


def warn_if_grouped(data: Dataset, cv: InnerFolds, estimator_name: str) -> None:
    """Warn if `data` has no groups but appears grouped, unless `cv` is an explicit list of splits."""
    if data.grouping.has_subject_ids or isinstance(cv, list | tuple):
        return
    if has_group_structure(data.values, data.target.assign_strata()):
        emit_warning(
            f"{estimator_name}.fit got no groups, but the rows form similar sets, as one participant's rows do. Its"
            " inner folds would then split participants, and favour features that only identify them. Pass groups to"
            ' fit. In cross_validate, add params={"groups": groups}. If every row is from a different participant,'
            " pass groups=range(len(y))."
        )
