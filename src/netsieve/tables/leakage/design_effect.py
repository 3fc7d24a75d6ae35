"""Moulton's (1986) factor: how much a column inflates the variance of a feature's association with the outcome.

It exceeds 1 if the outcome and the features both depend on the column, and is below 1 if matching hides an effect.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from ...common.arrays import compute_residuals

_FEATURE_COUNT = 10
_ALPHA = 0.01


class DesignEffect(NamedTuple):
    """A variance inflation factor, and whether both the outcome and the features depend on the column."""

    factor: float
    is_significant: bool


NO_EFFECT = DesignEffect(1.0, False)


class AnalysisLevel(NamedTuple):
    """The outcome and the features that follow it most, between participants or within them."""

    outcome: np.ndarray  # (n_units, n_outputs), centred
    features: np.ndarray  # (n_units, n_features), standardised residuals given the outcome
    feature_indices: np.ndarray  # of those features, among all
    absorbed_count: int  # degrees of freedom that the means and the covariates have taken

    def remove_terms(self, terms: np.ndarray) -> AnalysisLevel:
        """Return this level with `terms`, (n_units, n_terms), regressed out of the outcome and the features."""
        outcome, features = compute_residuals(self.outcome, terms), compute_residuals(self.features, terms)
        return AnalysisLevel(outcome, features, self.feature_indices, self.absorbed_count + terms.shape[1])

    @property
    def effective_feature_count(self) -> float:
        correlations = self.features.T @ self.features
        return float(np.trace(correlations) ** 2 / np.square(correlations).sum())


def build_level(outcome: np.ndarray, features: np.ndarray, absorbed_count: int) -> AnalysisLevel | None:
    """Return the level for centred `outcome` and `features` without NaN, or None if either is constant."""
    norms = np.linalg.norm(features, axis=0)
    if np.abs(outcome).max() < 1e-6 or not (is_varying := norms > 1e-6).any():
        return None
    strengths = np.where(is_varying, np.linalg.norm(outcome.T @ features, axis=0) / np.maximum(norms, 1e-6), -1)
    strongest = np.argsort(-strengths)[: min(_FEATURE_COUNT, is_varying.sum())]
    residuals = compute_residuals(features[:, strongest], outcome)
    norms = np.linalg.norm(residuals, axis=0)
    return (
        AnalysisLevel(outcome, residuals / np.maximum(norms, 1e-6), strongest, absorbed_count)
        if norms.max() > 1e-6
        else None
    )


def _test_proportion(explained: float, model_df: float, error_df: float, multiplier: float = 1) -> tuple[float, float]:
    """Return the F ratio and its upper tail, if a model explains the proportion `explained` of the variance."""
    ratio = (explained / model_df) / (max(1 - explained, 1e-9) / error_df)
    return ratio, float(fdtrc(multiplier * model_df, multiplier * error_df, ratio))


def compute_cluster_effect(level: AnalysisLevel, codes: np.ndarray) -> DesignEffect:
    """Return 1 + (m - 1) x ICC of the outcome x ICC of the features, for clusters `codes` of weighted mean size m."""
    sizes = np.bincount(codes)
    model_df = len(sizes) - 1
    error_df = len(codes) - model_df - level.absorbed_count
    if model_df < 1 or error_df < 2 or np.abs(level.outcome).max() < 1e-6:
        return NO_EFFECT
    weighted_size = sizes @ sizes / len(codes)
    anova_size = (len(codes) - weighted_size) / model_df

    def test_clustering(values: np.ndarray, multiplier: float) -> tuple[float, float]:
        between = sum(np.square(np.bincount(codes, column)) @ (1 / sizes) for column in values.T)
        ratio, p_value = _test_proportion(between / np.square(values).sum(), model_df, error_df, multiplier)
        return (ratio - 1) / (ratio + anova_size - 1), p_value

    outcome_icc, outcome_p = test_clustering(level.outcome, 1)
    feature_icc, feature_p = test_clustering(level.features, level.effective_feature_count)
    is_significant = min(outcome_p, 1 - outcome_p) < _ALPHA and feature_p < _ALPHA
    return DesignEffect(float(1 + (weighted_size - 1) * outcome_icc * feature_icc), is_significant)


def compute_trend_effect(level: AnalysisLevel, order: np.ndarray) -> DesignEffect:
    """Return 1 + n x r(outcome, order)^2 x mean partial r(feature, order)^2, for the centred scores `order`."""
    partial_order = compute_residuals(order, level.outcome)
    error_df = len(order) - level.absorbed_count - level.outcome.shape[1]
    if error_df < 2 or np.linalg.norm(partial_order) < 1e-6:
        return NO_EFFECT
    outcome_r2 = 1 - (partial_order @ partial_order) / (order @ order)
    feature_r2 = float(np.mean(np.square(partial_order @ level.features)) / (partial_order @ partial_order))
    _, outcome_p = _test_proportion(outcome_r2, np.linalg.matrix_rank(level.outcome), error_df)
    _, feature_p = _test_proportion(feature_r2, 1, error_df, level.effective_feature_count)
    return DesignEffect(float(1 + len(order) * outcome_r2 * feature_r2), max(outcome_p, feature_p) < _ALPHA)


def compute_case_mix_effect(level: AnalysisLevel, codes: np.ndarray) -> DesignEffect:
    """Return the factor of a trend along the mean outcomes of the clusters `codes`.

    Moulton's factor assumes that the clusters shift the outcome and the features independently. If the features follow
    the case mix, it is too low.
    """
    sizes = np.bincount(codes)
    model_df, error_df = len(sizes) - 1, len(codes) - len(sizes) + 1 - level.absorbed_count
    if model_df < 1 or error_df < 2:
        return NO_EFFECT
    means = np.column_stack([(np.bincount(codes, column) / sizes)[codes] for column in level.outcome.T])
    _, outcome_p = _test_proportion(np.square(means).sum() / np.square(level.outcome).sum(), model_df, error_df)
    factor, is_significant = compute_trend_effect(level, means[:, means.var(axis=0).argmax()])
    return DesignEffect(factor, is_significant and outcome_p < _ALPHA)


def compute_exposure_effect(
    between: AnalysisLevel, mean_order: np.ndarray, drift: AnalysisLevel, order: np.ndarray, scales: np.ndarray
) -> DesignEffect:
    """Return the factor for features that drift within subjects, if subjects differ in how far they get.

    The means alone cannot show the drift where the number of visits follows the outcome. `drift` has the features of
    `between` within subjects, and `scales` each one's norm within subjects over that of its means.
    """
    error_df = len(mean_order) - between.absorbed_count - between.outcome.shape[1]
    if error_df < 2 or min(np.linalg.norm(mean_order), np.linalg.norm(order)) < 1e-6:
        return NO_EFFECT
    outcome_r2 = 1 - np.square(compute_residuals(mean_order, between.outcome)).sum() / (mean_order @ mean_order)
    correlations = order @ drift.features / np.linalg.norm(order)
    _, outcome_p = _test_proportion(outcome_r2, np.linalg.matrix_rank(between.outcome), error_df)
    _, feature_p = _test_proportion(
        np.mean(correlations**2), 1, len(order) - drift.absorbed_count, drift.effective_feature_count
    )
    feature_r2 = np.mean(np.square(correlations * scales)) * (mean_order @ mean_order) / (order @ order)
    return DesignEffect(float(1 + len(mean_order) * outcome_r2 * feature_r2), max(outcome_p, feature_p) < _ALPHA)


def compute_serial_effect(level: AnalysisLevel, order: np.ndarray) -> DesignEffect:
    """Return Bartlett's factor (1 + ab) / (1 - ab), for the lag-1 autocorrelations a and b along `order`."""
    rows = np.argsort(order, kind="stable")
    lagged = [(values[rows[1:]] * values[rows[:-1]]).sum() / np.square(values).sum() for values in level[:2]]
    product = lagged[0] * lagged[1]
    return DesignEffect(float((1 + product) / (1 - product)), bool(min(lagged) * np.sqrt(len(rows)) > 3))
