"""The prediction interval for the score at a new site, from a Bayesian random-effects meta-analysis.

The usual interval plugs in an estimate of the variance between sites. That is often 0 with few sites, and the interval
is then far too narrow, so this one integrates over it.
"""

import math

import numpy as np
from scipy.special import expit, logit, ndtr, softmax

from ..targets.base import NORMAL_QUANTILE_95

MIN_SITES = 4
_TAIL = 0.025
_PRIOR_SD = 0.7  # of the half-normal prior on the SD between sites, on the unbounded scale
_HETEROGENEITIES = (np.arange(400) + 0.5) / 100
_GRID = np.linspace(-1, 1, 4001) ** 3  # dense near the mean
_GRID_RADIUS = 15.0
_MARGIN = 1e-3  # from a bound, so that a perfect score is finite


def _to_unbounded(scores: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    """Return the logit of a proportion, or -log(1 - score) for a score that has only an upper bound."""
    low, high = bounds
    if math.isinf(low):
        return -np.log(np.maximum(high - scores, _MARGIN))
    return logit(np.clip((scores - low) / (high - low), _MARGIN, 1 - _MARGIN))


def _to_scores(values: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    low, high = bounds
    return high - np.exp(-values) if math.isinf(low) else low + (high - low) * expit(values)


def compute_new_site_interval(estimates: np.ndarray, bounds: tuple[float, float]) -> tuple[float, float] | None:
    """Return the 95% prediction interval of a new site's true score, or None with fewer than `MIN_SITES` sites.

    `estimates`, (n_sites, 3), holds each site's score and the ends of its 95% confidence interval.
    """
    if len(estimates) < MIN_SITES:
        return None
    values, lows, highs = _to_unbounded(estimates, bounds).T
    errors = np.maximum(highs - lows, _MARGIN) / (2 * NORMAL_QUANTILE_95)
    precisions = 1 / (errors**2 + _HETEROGENEITIES[:, None] ** 2)  # (n_heterogeneities, n_sites)
    totals = precisions.sum(axis=1)
    means = precisions @ values / totals
    squares = (precisions * np.square(values - means[:, None])).sum(axis=1)
    deviances = squares - np.log(precisions).sum(axis=1) + np.log(totals) + (_HETEROGENEITIES / _PRIOR_SD) ** 2
    posterior = softmax(-deviances / 2)
    grid = posterior @ means + _GRID_RADIUS * _GRID
    cumulative = ndtr((grid[:, None] - means) / np.sqrt(_HETEROGENEITIES**2 + 1 / totals)) @ posterior
    low, high = _to_scores(np.interp([_TAIL, 1 - _TAIL], cumulative, grid), bounds)
    return float(low), float(high)
