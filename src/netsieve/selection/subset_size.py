"""Choice of the number of ranked features to keep."""

import numpy as np
import pandas as pd

from ..targets.base import Target
from .search_space import SearchSpace

CANDIDATE_SIZES = (2, 4, 8, 16, 32, 64, 256)
DEFAULT_SUBSET_SIZE = 16
_N_AVERAGED_SIZES = 3  # a candidate ensemble averages one size and the two below it
_MIN_AVERAGED_SIZE = 4
SMALL_SUBSET_SIZE = 8


def list_candidate_sizes(space: SearchSpace) -> list[int]:
    """Return the candidate subset sizes in ascending order, ending with the largest that `space` allows."""
    max_size = space.n_kept + min(space.capacity, int(space.sizes.sum()))
    return [size for size in CANDIDATE_SIZES if space.n_kept <= size < 0.8 * max_size] + [max_size]


def build_nested_masks(ranked: np.ndarray, space: SearchSpace, sizes: list[int]) -> np.ndarray:
    """Return a non-empty mask of the top features for each of `sizes`. `ranked` may contain duplicates."""
    ranked_genes = space.gene_of_feature[ranked]
    order = pd.unique(ranked_genes[ranked_genes >= 0])
    order = order[space.fill_greedily(order)[order]]
    min_sizes = np.full(space.n_genes, np.inf)
    min_sizes[order] = space.n_kept + space.sizes[order].cumsum()
    if not space.n_kept:
        min_sizes[order[0]] = 0
    return space.to_masks(min_sizes <= np.array(sizes)[:, None])


def get_averaged_indices(candidate: int, sizes: list[int]) -> range:
    """Return the indices into `sizes` that ensemble number `candidate` averages.

    Sizes below `_MIN_AVERAGED_SIZE` are not averaged with larger ones, whose predictions they would dilute.
    """
    first = max(int(np.searchsorted(sizes, _MIN_AVERAGED_SIZE)), candidate + 1 - _N_AVERAGED_SIZES)
    return range(min(first, candidate), candidate + 1)


def _find_min_error(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the index along axis 0 of the lowest weighted mean error. NaN (divergence) counts as infinite."""
    return np.nan_to_num(errors @ weights, nan=np.inf).argmin(axis=0)


def _compute_calibrated_errors(outputs: np.ndarray, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """Return each candidate's per-row squared errors at its best calibration strength, and that strength."""
    head, strengths = target.head, target.head.calibration_strengths
    outputs = np.moveaxis(np.ascontiguousarray(np.moveaxis(outputs, -1, 0)), 0, -1)  # speeds up sums over columns
    errors = np.array([target.compute_squared_errors(head.calibrate_outputs(outputs, value)) for value in strengths])
    best = _find_min_error(errors, target.compute_weights())
    return errors[best, np.arange(len(outputs))], strengths[best]


def fit_calibration(outputs: np.ndarray, target: Target) -> float:
    """Return the calibration strength that minimises the weighted squared error of `outputs`."""
    return float(_compute_calibrated_errors(outputs[None], target)[1][0])


def _compute_standard_error(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> float:
    """Return the cluster-robust standard error of the weighted mean of `values`, clustered by `groups`."""
    deviations = (values - values @ weights) * weights
    return float(np.linalg.norm(np.bincount(groups, deviations)))


def _is_within_one_standard_error(errors: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Apply the one-standard-error rule to paired differences. A diverged candidate never passes."""
    excess = errors - errors[_find_min_error(errors, weights)]
    return excess @ weights <= [_compute_standard_error(row, weights, groups) for row in excess]


def choose_size(outputs: np.ndarray, sizes: list[int], target: Target, groups: np.ndarray, is_sparse: bool) -> int:
    """Return the index of the size nearest the preferred size, among those within one standard error of the best.

    The preferred size is `SMALL_SUBSET_SIZE` if `is_sparse` or if the best size is no larger than that, and otherwise
    `DEFAULT_SUBSET_SIZE`. Candidates are calibrated first, or small subsets would win through less confident
    predictions rather than more accurate ones.
    """
    errors, _ = _compute_calibrated_errors(outputs, target)
    is_eligible = _is_within_one_standard_error(errors, target.compute_weights(), groups)
    best = _find_min_error(errors, target.compute_weights())
    preferred_size = SMALL_SUBSET_SIZE if is_sparse or sizes[best] <= SMALL_SUBSET_SIZE else DEFAULT_SUBSET_SIZE
    distance = np.abs(np.log2(np.array(sizes) / preferred_size) - 1e-6)  # ties go to the larger size
    return int(np.where(is_eligible, distance, np.inf).argmin())
