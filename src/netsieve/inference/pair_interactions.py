"""Tests for pairwise interactions between features, beyond their main effects."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from ..common.arrays import compute_residuals
from .analysis_units import AnalysisUnits
from .association import AssociationStatistic
from .cluster_variance import average_by_code
from .false_discovery_rate import compute_step_up_q_values

_MAX_COLUMNS = 1000
_SCREEN_PRODUCT_BUDGET = 2e10
_MAX_TESTED_PAIRS = 100
_MIN_SCALE = 1e-6  # below this, a column is constant in the stratum up to rounding error


class PairInteraction(NamedTuple):
    """A significant interaction between two columns, and the reported contrast for which it is strongest."""

    columns: tuple[int, int]
    q_value: float
    contrast: int
    is_positive: bool  # the features' correlation increases with the contrast


class InteractionResults(NamedTuple):
    """The significant interactions, and the number of pairs that were screened."""

    significant: list[PairInteraction]  # most significant first
    n_screened: int


def _test_contrasts(units: AnalysisUnits, products: np.ndarray, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return parametric p-values and signs, each (n_contrasts, n_products).

    Permutations cannot resolve tail probabilities as small as the multiplicity correction requires.
    """
    sums, robust, exchangeable = AssociationStatistic.from_scores(units, products).compute_components(contrasts.T)
    contrast_df = [[units.clusters.estimate_df(np.square(units.weights * column) + 1e-12)] for column in contrasts.T]
    squares = np.square(sums, dtype=float)
    robust_p_values = fdtrc(1, contrast_df, squares / np.maximum(robust, 1e-12))
    return np.maximum(robust_p_values, chdtrc(1, squares / (exchangeable + 1e-12))), np.sign(sums)


def _screen_pairs(scores: np.ndarray, contrasts: np.ndarray, pair_mask: np.ndarray) -> np.ndarray:
    """Return the strongest candidate pairs, (n_pairs, 2). `scores` and `contrasts` are indexed by row."""
    filled = np.nan_to_num(scores).astype(np.float32)
    filled /= np.sqrt(np.square(filled).mean(axis=0)) + 1e-12
    strength = np.zeros(pair_mask.shape, np.float32)
    for contrast in (contrasts / (np.linalg.norm(contrasts, axis=0) + 1e-12)).T.astype(np.float32):
        np.maximum(strength, np.abs((filled.T * contrast) @ filled), out=strength)
    indices = np.flatnonzero(pair_mask)
    if len(indices) > _MAX_TESTED_PAIRS:
        indices = indices[np.argpartition(-strength.ravel()[indices], _MAX_TESTED_PAIRS)[:_MAX_TESTED_PAIRS]]
    return np.column_stack(np.unravel_index(indices, pair_mask.shape))


def _scale_within_strata(residuals: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Give each column a mean square of 1 in each stratum, so that products measure correlation, not covariance."""
    scales = np.sqrt(average_by_code(strata, np.square(residuals)))[strata]
    return np.divide(residuals, scales, out=residuals * 0, where=scales > _MIN_SCALE)


def _test_product_term(units: AnalysisUnits, scores: np.ndarray, values: np.ndarray, contrast: int) -> float:
    """Return the p-value of a score test of the product, given linear and quadratic terms of both features."""
    rescaled = (values - np.nanmean(values, axis=0)) / np.ptp(np.nan_to_num(values), axis=0)
    terms = units.standardize_rows(np.column_stack([scores.prod(axis=1), scores, scores**2, rescaled]))
    product, main_effects = terms[:, :1], np.nan_to_num(terms[:, 1:])
    residuals = np.column_stack([matrix[:, contrast] for matrix in units.target.compute_residuals(main_effects)])
    p_values, _ = _test_contrasts(units, compute_residuals(product, main_effects), units.centre_values(residuals))
    return float(p_values.max())


def find_interactions(
    units: AnalysisUnits, scores: np.ndarray, values: np.ndarray, features: np.ndarray, ranking: np.ndarray, rate: float
) -> InteractionResults:
    """Return the interactions that are significant at false discovery `rate`, counting every screened pair.

    `scores` and `values` are (n_rows, n_columns), `features` holds each column's feature, and `ranking` lists
    columns by decreasing statistic. A pair must pass two tests. The first, whether the features' correlation changes
    with the target, is exact if each merely shifts with it. The second is exact if the target is additive in them.
    """
    contrasts = units.centre_values(units.target.build_reported_contrasts().T)
    row_contrasts = contrasts[units.row_units]
    column_limit = int(np.sqrt(_SCREEN_PRODUCT_BUDGET / row_contrasts.size))
    columns = ranking[: min(_MAX_COLUMNS, column_limit)]
    pair_mask = features[columns, None] < features[columns]
    n_screened = int(pair_mask.sum())
    if not n_screened:
        return InteractionResults([], 0)
    row_strata = units.target.assign_strata()[units.row_units]
    residuals = _scale_within_strata(compute_residuals(scores[:, columns], row_contrasts), row_strata)
    row_weights = (units.weights / np.bincount(units.row_units))[units.row_units]
    screened = _screen_pairs(residuals, row_contrasts * row_weights[:, None], pair_mask)

    products = units.standardize_rows(residuals[:, screened[:, 0]] * residuals[:, screened[:, 1]])
    contrast_p_values, signs = _test_contrasts(units, products, contrasts)
    best = np.argmin(contrast_p_values, axis=0)
    pairs = columns[screened]
    n_tests = n_screened * contrasts.shape[1]
    p_values = contrast_p_values.min(axis=0)

    def find_significant() -> list[tuple[int, float]]:
        order = np.argsort(p_values, kind="stable")
        q_values = compute_step_up_q_values(n_tests * p_values[order])
        return [(index, q) for index, q in zip(order, q_values, strict=True) if q <= rate]

    for index, _ in find_significant():
        product_p_value = _test_product_term(units, scores[:, pairs[index]], values[:, pairs[index]], best[index])
        p_values[index] = max(p_values[index], product_p_value)
    significant = [
        PairInteraction(tuple(pairs[index].tolist()), float(q_value), int(best[index]), signs[best[index], index] > 0)
        for index, q_value in find_significant()
    ]
    return InteractionResults(significant, n_screened)
