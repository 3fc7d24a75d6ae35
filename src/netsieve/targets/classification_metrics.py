"""Classification metrics, vectorised over subsets because one scikit-learn call takes longer than a training run."""

import math

import numpy as np

from .base import NORMAL_QUANTILE_95, ClusterStructure, MetricInfo, Predictions, Target, count_independent_cases

_MIN_GROUPS_FOR_CORRELATION = 16  # fewer groups cannot estimate the intraclass correlation


def _build_percentage_info(name: str, explanation: str) -> MetricInfo:
    label = name.replace("_", " ")
    return MetricInfo(name, label, explanation, scale=100, unit="%", difference_unit="points", bounds=(0.0, 1.0))


def _compute_wilson_interval(proportion: float, z2_over_n: float) -> tuple[float, float]:
    """Return the Wilson score interval. `z2_over_n` is the squared quantile divided by the sample size."""
    centre = proportion + z2_over_n / 2
    margin = math.sqrt(max(z2_over_n * proportion * (1 - proportion), 0) + z2_over_n**2 / 4)
    return (centre - margin) / (1 + z2_over_n), (centre + margin) / (1 + z2_over_n)


class _ProportionCorrect:
    def compute_row_values(self, target: Target, predictions: Predictions) -> np.ndarray:
        return (predictions.predicted_values == target.values).astype(float)


class Accuracy(_ProportionCorrect):
    """The proportion of rows predicted correctly: the secondary metric of classification."""

    info = _build_percentage_info("accuracy", "the proportion of rows predicted correctly")

    def score(self, target: Target, predictions: Predictions) -> np.ndarray:
        return (predictions.predicted_values == target.values).mean(axis=-1)

    def compute_row_weights(self, target: Target) -> np.ndarray:
        return np.full(len(target), 1 / len(target))


class BalancedAccuracy(_ProportionCorrect):
    """The mean recall over classes: the primary metric of classification."""

    info = _build_percentage_info("balanced_accuracy", "the mean, over classes, of the proportion predicted correctly")
    info = info._replace(moderate_effect=0.25)

    def score(self, target: Target, predictions: Predictions) -> np.ndarray:
        """Return the mean recall. Hits are counted per class first, so that equal counts give identical scores."""
        codes = np.unique(target.values)
        recalls = [(predictions.predicted_values[..., target.values == code] == code).mean(axis=-1) for code in codes]
        return np.add.reduce(recalls) / len(codes)

    def compute_row_weights(self, target: Target) -> np.ndarray:
        return target.compute_weights()

    def compute_chance_score(self, target: Target) -> float:
        return 1 / target.head.n_columns

    def compute_influences(self, target: Target, predictions: Predictions) -> np.ndarray:
        """Return the influence function, centred on each class's recall since the design fixes the class sizes."""
        hits = self.compute_row_values(target, predictions).mean(axis=0)
        recalls = np.bincount(target.values, hits) / np.maximum(np.bincount(target.values), 1)
        return self.compute_row_weights(target) * (hits - recalls[target.values])

    def compute_site_weight(self, target: Target) -> float:
        """Return the effective row count, which for two classes is proportional to Mantel and Haenszel's weight."""
        return count_independent_cases(target, None)

    def compute_interval(self, score: float, error: float, quantile: float) -> tuple[float, float]:
        """Return the Wilson interval at the effective sample size that `error` implies."""
        case_variance = max(score * (1 - score), 1e-12)
        return _compute_wilson_interval(score, (quantile * error) ** 2 / case_variance)

    def compute_min_margin(self, target: Target, score: float) -> float:
        weights = self.compute_row_weights(target)
        return 2 * float(weights @ weights)

    def count_effective_cases(self, target: Target, clusters: ClusterStructure) -> float:
        group_count, row_count = count_independent_cases(target, clusters.groups), count_independent_cases(target, None)
        return group_count * min(math.sqrt(row_count / group_count), max(1, group_count / _MIN_GROUPS_FOR_CORRELATION))

    def compute_narrowest_interval(self, score: float, n_cases: float) -> tuple[float, float]:
        return _compute_wilson_interval(score, NORMAL_QUANTILE_95**2 / n_cases)
