"""Regression metrics."""

import math

import numpy as np

from .base import NORMAL_QUANTILE_95, ClusterStructure, MetricInfo, Predictions, Target

_MAX_LOG_FACTOR = 50  # so that exp cannot overflow
_TINY = 1e-300


def _compute_variance(target: Target) -> float:
    return max(float(target.values.var()), _TINY)


class _MeanOverRows:
    def compute_row_values(self, target: Target, predictions: Predictions) -> np.ndarray:
        raise NotImplementedError

    def compute_row_weights(self, target: Target) -> np.ndarray:
        return target.compute_weights()

    def score(self, target: Target, predictions: Predictions) -> np.ndarray:
        return self.compute_row_values(target, predictions).mean(axis=-1)


class MeanAbsoluteError(_MeanOverRows):
    """The secondary metric of regression, in the outcome's units."""

    info = MetricInfo(
        name="mean_absolute_error",
        label="mean absolute error",
        explanation="in the outcome's units",
        scale=1,
        unit="",
        difference_unit="",
        bounds=(0, math.inf),
        is_error=True,
    )

    def compute_row_values(self, target: Target, predictions: Predictions) -> np.ndarray:
        return np.abs(predictions.predicted_values - target.values)


class RSquared(_MeanOverRows):
    """The coefficient of determination: the primary metric of regression."""

    info = MetricInfo(
        name="r2",
        label="R2",
        explanation="the proportion of the outcome's variance that predictions explain; below 0 is worse than its mean",
        scale=1,
        unit="",
        difference_unit="",
        bounds=(-math.inf, 1.0),
        extra_decimals=2,
        moderate_effect=0.1,
    )

    def compute_row_values(self, target: Target, predictions: Predictions) -> np.ndarray:
        return 1 - np.square(predictions.predicted_values - target.values) / _compute_variance(target)

    def compute_chance_score(self, target: Target) -> float:
        return 0.0

    def compute_influences(self, target: Target, predictions: Predictions) -> np.ndarray:
        """Return the influence function of a ratio: each row affects both the errors and the outcome's variance."""
        unexplained = 1 - self.compute_row_values(target, predictions).mean(axis=0)
        deviations = np.square(target.values - target.values.mean()) / _compute_variance(target)
        return (unexplained.mean() * deviations - unexplained) / len(target)

    def compute_site_weight(self, target: Target) -> float:
        """Return the sum of squares, so that a small site with little variance cannot dominate."""
        return len(target) * _compute_variance(target)

    def compute_interval(self, score: float, error: float, quantile: float) -> tuple[float, float]:
        """Return an interval that is symmetric in log(1 - `score`)."""
        unexplained = 1 - score
        log_factor = quantile * error / max(unexplained, _TINY)
        factor = math.exp(min(log_factor, _MAX_LOG_FACTOR))
        return 1 - unexplained * factor, 1 - unexplained / factor

    def compute_min_margin(self, target: Target, score: float) -> float:
        return 2 * (1 - score) / len(target)

    def count_effective_cases(self, target: Target, clusters: ClusterStructure) -> float:
        variance_of_mean = clusters.estimate_sum_variance((target.values - target.values.mean()) / len(target))
        case_count = target.values.var() / max(variance_of_mean, _TINY)
        return float(np.clip(case_count, clusters.estimate_df(target.compute_weights()) + 1, len(target)))

    def compute_narrowest_interval(self, score: float, n_cases: float) -> tuple[float, float]:
        """Return the normal-theory interval, allowing for the small loss that fitting costs an uninformative model."""
        relative_error = 2 * math.sqrt((max(score, 0) + 2 / n_cases) / n_cases)
        return self.compute_interval(score, (1 - score) * relative_error, NORMAL_QUANTILE_95)
