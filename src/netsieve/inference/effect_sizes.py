"""Effect sizes with confidence intervals, computed on the scores that were tested."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from .analysis_units import AnalysisUnits
from .cluster_variance import sum_by_code

_MIN_UNEXPLAINED = 0.01  # proportion of variance, so that perfect separation has a finite effect
_MIN_RESIDUAL_DF = 2


class EffectSizes(NamedTuple):
    """Effect sizes and confidence bounds, each (n_columns,), with NaN where they cannot be estimated."""

    size: np.ndarray  # Cohen's d for a class, and a correlation for a continuous outcome
    low: np.ndarray  # bounds of the 95% confidence interval
    high: np.ndarray


def estimate_effects(units: AnalysisUnits, scores: np.ndarray, contrast: np.ndarray, is_nominal: bool) -> EffectSizes:
    """Estimate the effect of `contrast`, (n_units,), on centred `scores`, (n_units, n_columns), NaN if missing."""
    present = ~np.isnan(scores)
    weights = units.weights[:, None]
    scores = np.where(present, scores, 0)
    regressors = contrast[:, None] if present.all() else np.where(present, contrast[:, None], np.nan)
    centred = np.nan_to_num(units.centre_values(regressors))
    information = weights * np.square(centred)

    with np.errstate(divide="ignore", invalid="ignore"):
        total = information.sum(axis=0)
        slope = (weights * centred * scores).sum(axis=0) / total
        residuals = scores - slope * centred
        squares = (weights * np.square(scores)).sum(axis=0)
        r_squared = np.square(slope) * total / squares
        residual_df = np.maximum(units.compute_residual_df(present).sum(axis=0) - 1 - units.n_nuisance_terms, 1)
        mean_weight = (weights * present).sum(axis=0) / present.sum(axis=0)
        residual_sd = np.sqrt(squares * np.maximum(1 - r_squared, _MIN_UNEXPLAINED) / (residual_df * mean_weight))

        def compute_variance(codes: np.ndarray) -> np.ndarray:
            """Return the cluster-robust variance with Bell and McCaffrey's leverage correction."""
            leverage = sum_by_code(codes, information) / total
            return (np.square(sum_by_code(codes, weights * centred * residuals)) / (1 - leverage + 1e-9)).sum(axis=0)

        size = slope / residual_sd
        exchangeable = (weights * information).sum(axis=0)
        robust = units.clusters.combine_variances(compute_variance) / residual_sd**2
        variance = np.maximum(robust, exchangeable) / total**2
        variance += np.square(size) / (2 * residual_df)  # the standard deviation is estimated too
    quantile = stdtrit(units.clusters.estimate_df(information.mean(axis=1) + 1e-12), 0.975)
    margin = quantile * np.sqrt(variance)
    estimates = np.where(residual_df >= _MIN_RESIDUAL_DF, [size, size - margin, size + margin], np.nan)
    if not is_nominal:
        ratios = estimates * np.sqrt(total / (residual_df * mean_weight))  # each is r / sqrt(1 - r^2)
        estimates = ratios / np.hypot(1, ratios)
    return EffectSizes(*estimates)
