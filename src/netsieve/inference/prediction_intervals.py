"""Conformal prediction intervals whose width follows the prediction.

Out-of-fold residuals are divided by a scale that is log-quadratic in the prediction's normal score. A quantile
regression then adjusts each tail, and a conformal factor sets the overall coverage.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
lazy from scipy.optimize import minimize

from .cluster_variance import VarianceClusters

COVERAGE = 0.9
_KNOT_SCORES = np.linspace(-2, 2, 9)  # normal scores; the scale is constant beyond the outer ones
# Set in `benchmarks.validity`. With few groups, these keep the interval near a symmetric one of constant width.
_PRIOR_SDS = np.array([np.inf, 1.0, 0.1])  # of the log scale's constant, slope and curvature
_TAIL_PRIOR_SDS = np.array([0.15, 0.05])  # of each tail's further slope and curvature
_PINBALL_WEIGHT = 5  # weight of the pinball loss relative to that prior
_MIN_TAIL = 1e-9
_PRIOR_GROUPS_FOR_SYMMETRY = 10


class IntervalCurves(NamedTuple):
    """Offsets from the prediction to the interval's bounds, linearly interpolated between increasing `knots`."""

    knots: np.ndarray
    low_offsets: np.ndarray
    high_offsets: np.ndarray
    minimum: float | None  # floor of the lower bound

    def compute_bounds(self, predictions: np.ndarray) -> np.ndarray:
        """Return (n_rows, 2). The interval always contains its prediction."""
        low = predictions + np.interp(predictions, self.knots, self.low_offsets)
        high = predictions + np.interp(predictions, self.knots, self.high_offsets)
        if self.minimum is not None:
            low = np.minimum(np.maximum(low, self.minimum), predictions)
        return np.column_stack([low, high])


def _compute_quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray | float) -> np.ndarray:
    return np.quantile(values, levels, weights=np.broadcast_to(weights, values.shape), method="inverted_cdf")


def _fit_scale(residuals: np.ndarray, scores: np.ndarray, case_weights: np.ndarray) -> np.ndarray:
    """Return the coefficients of the log scale in `scores`, by a penalised Laplace likelihood."""
    terms = np.polynomial.polynomial.polyvander(scores, 2)
    magnitudes = np.abs(residuals) / (np.abs(residuals).mean() or 1)

    def compute_loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_scales = terms @ coefficients
        ratios = magnitudes * np.exp(-log_scales)
        shrinkage = coefficients / _PRIOR_SDS**2
        loss = (case_weights * (log_scales + ratios)).sum() + shrinkage @ coefficients / 2
        return loss, np.einsum("ri,rik->k", case_weights * (1 - ratios), terms) + shrinkage

    return minimize(compute_loss_and_gradient, np.zeros(3), jac=True, bounds=[(-3, 3)] * 3).x


def _compute_tail_factors(scores: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.exp(coefficients[0] * scores + coefficients[1] * (scores**2 - 1))


def _fit_tail(distances: np.ndarray, scores: np.ndarray, case_weights: np.ndarray, quantile: float) -> np.ndarray:
    """Return the coefficients by which the upper `quantile` of `distances` changes with `scores`.

    The tails can differ: residuals of an outcome that cannot be negative reach down only as far as the prediction.
    """
    level = (1 + COVERAGE) / 2

    def compute_loss(coefficients: np.ndarray) -> float:
        excess = distances - quantile * _compute_tail_factors(scores, coefficients)
        pinball_loss = (case_weights * np.maximum(level * excess, (level - 1) * excess)).sum()
        return _PINBALL_WEIGHT * pinball_loss + np.square(coefficients / _TAIL_PRIOR_SDS).sum() / 2

    options = {"initial_simplex": [[0, 0], [0.1, 0], [0, 0.05]], "xatol": 0.01, "fatol": 0.01}
    return minimize(compute_loss, np.zeros(2), method="Nelder-Mead", options=options).x


def _compute_conformal_margin(nonconformity: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> float:
    """Return the `COVERAGE` quantile of `nonconformity`, with the finite-sample correction for one new case."""
    covered = (nonconformity <= _compute_quantiles(nonconformity, weights, COVERAGE)).mean(axis=0)
    variance = VarianceClusters(groups).estimate_sum_variance(weights * (covered - weights @ covered))
    case_count = np.clip(COVERAGE * (1 - COVERAGE) / (variance + 1e-12), groups.max() + 1, len(groups))
    return float(_compute_quantiles(nonconformity, weights, min(1, COVERAGE * (1 + 1 / case_count))))


def fit_interval_curves(predictions: np.ndarray, outcomes: np.ndarray, groups: np.ndarray) -> IntervalCurves:
    """Fit to out-of-fold `predictions`, (n_repeats, n_rows), with each group counting once."""
    group_count = int(groups.max()) + 1
    weights = 1 / (np.bincount(groups)[groups] * group_count)
    knots, knot_indices = np.unique(_compute_quantiles(predictions, weights, ndtr(_KNOT_SCORES)), return_inverse=True)
    knot_scores = np.bincount(knot_indices, _KNOT_SCORES) / np.bincount(knot_indices)
    scores = np.interp(predictions, knots, knot_scores)

    residuals = outcomes - predictions
    case_weights = weights * group_count / len(predictions)
    log_scale = np.polynomial.Polynomial(_fit_scale(residuals, scores, case_weights))
    standardised = residuals / np.exp(log_scale(scores))
    low, high = _compute_quantiles(standardised, weights, np.array([1 - COVERAGE, 1 + COVERAGE]) / 2)
    half_width = (high - low) / 2 or 1.0
    standardised /= half_width
    skew = (low + high) / 2 / half_width * group_count / (group_count + _PRIOR_GROUPS_FOR_SYMMETRY)
    quantiles = {sign: max(1 + sign * skew, _MIN_TAIL) for sign in (-1, 1)}
    coefficients = {sign: _fit_tail(sign * standardised, scores, case_weights, quantiles[sign]) for sign in quantiles}

    def compute_centre_and_radius(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        below, above = (quantiles[sign] * _compute_tail_factors(points, coefficients[sign]) for sign in quantiles)
        return (above - below) / 2, (above + below) / 2

    centres, radii = compute_centre_and_radius(scores)
    margin = _compute_conformal_margin(np.abs(standardised - centres) / radii, weights, groups)
    centres, radii = compute_centre_and_radius(knot_scores)
    scales = half_width * np.exp(log_scale(knot_scores))
    low_offsets = np.minimum(centres - margin * radii, 0) * scales
    high_offsets = np.maximum(centres + margin * radii, 0) * scales
    return IntervalCurves(knots, low_offsets, high_offsets, minimum=0.0 if outcomes.min() >= 0 else None)
