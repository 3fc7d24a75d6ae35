"""Ranking of inputs by ridge forward selection, with a screen for pairwise interactions."""

import numpy as np
from scipy.special import chdtri

from ..common.run_context import get_current_context
from ..kernels.forward_selection import run_forward_selection
from ..kernels.ranking_candidates import MAX_INPUTS_TO_PAIR, MAX_PAIRS, RankingCandidates, find_candidates
from ..targets.base import Target, count_independent_cases

_RIDGE_PENALTY = 2.0  # 0 uses the sample correlations unregularised; infinity gives the F-test's order
_GREEDY_STEPS = 64
_EXPECTED_FALSE_PAIRS = 0.5  # number of pairs that pass the screen by chance
_MIN_NOISE_TEST_INPUTS = 10


def _compute_pair_threshold(n_inputs: int, n_contrasts: int, n_cases: float) -> float:
    """Return the explained variance above which a product of two inputs, or a square, passes the screen."""
    n_paired = min(n_inputs, MAX_INPUTS_TO_PAIR)
    n_pairs = n_paired * (n_paired + 1) / 2
    return chdtri(n_contrasts, _EXPECTED_FALSE_PAIRS / n_pairs) / n_cases


def _rank_by_contrasts(
    inputs: np.ndarray, contrasts: np.ndarray, weights: np.ndarray, threshold: float, forced: np.ndarray
) -> np.ndarray:
    n_inputs, n_samples = inputs.shape
    capacity = n_inputs + MAX_PAIRS
    rows, input_pairs = np.empty((capacity, n_samples), np.float32), np.empty((capacity, 2), np.int64)
    candidates = RankingCandidates(rows, input_pairs, np.empty_like(contrasts))
    run_kernel = get_current_context().run_kernel
    count = run_kernel(find_candidates, inputs, contrasts, np.sqrt(weights, dtype=np.float32), threshold, candidates)

    priority = np.zeros(count)
    priority[:n_inputs][forced] = len(contrasts)  # exceeds any possible gain
    order = np.empty(min(_GREEDY_STEPS, count), np.int64)
    gains = np.empty(count)
    run_kernel(run_forward_selection, rows[:count], candidates.targets, priority, _RIDGE_PENALTY, order, gains)
    return np.concatenate([input_pairs[order].ravel(), (-gains[:n_inputs]).argsort(kind="stable")])


def rank_inputs(inputs: np.ndarray, target: Target, groups: np.ndarray, forced: np.ndarray) -> np.ndarray:
    """Return the indices of `inputs` (n_inputs, n_samples), best first, with possible duplicates.

    The inputs in the mask `forced` are ranked first.
    """
    contrasts = target.build_contrasts()
    if not len(contrasts):
        return np.argsort(~forced, kind="stable")
    threshold = _compute_pair_threshold(len(inputs), len(contrasts), count_independent_cases(target, groups))
    return _rank_by_contrasts(inputs, contrasts, target.compute_weights(), threshold, forced)


def is_noise_like(inputs: np.ndarray, target: Target) -> bool:
    """Return whether `inputs` are jointly no more correlated with `target` than chance, for independent rows."""
    contrasts = target.build_contrasts()
    weights = target.compute_weights().astype(np.float32)
    if len(inputs) < _MIN_NOISE_TEST_INPUTS or not len(contrasts):
        return False
    weighted = contrasts * weights / np.sqrt(np.square(contrasts) @ weights)[:, None]
    variances = np.einsum("ij,ij,j->i", inputs, inputs, weights) - np.square(inputs @ weights)
    explained = np.square(inputs @ weighted.T) / np.maximum(variances, 1e-6)[:, None]
    # Under the null, each squared correlation times the number of cases is chi-squared, with mean 1 and variance 2.
    mean_chi_squared = explained.mean() * count_independent_cases(target, None)
    standard_error = np.sqrt(2 / explained.size)
    return bool(mean_chi_squared < 1 + 3 * standard_error)


def load_ranking_kernels() -> None:
    """Compile the ranking kernels, or load them from the disk cache, by ranking one dummy input."""
    row = np.ones((1, 1), np.float32)
    _rank_by_contrasts(row, row, np.ones(1), 1.0, np.zeros(1, bool))
