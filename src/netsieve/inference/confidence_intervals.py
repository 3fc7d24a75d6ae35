"""Confidence intervals for scores, from the cluster-robust variance of influence functions averaged over repeats."""

import numpy as np

from ..targets.base import Predictions, count_independent_cases
from .cluster_variance import Cohort, VarianceClusters, get_cohort_metric


def compute_fold_scores(values: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return the weighted mean of `values` in each fold that has any weight."""
    totals = np.bincount(folds, weights)
    return np.bincount(folds, weights * values)[totals > 0] / totals[totals > 0]


def compute_score_interval(data: Cohort, predictions: Predictions, cross_validated: bool = True) -> tuple[float, float]:
    """Return a 95% confidence interval for the primary metric.

    Groups can agree by chance, so the interval is extended to cover the metric's narrowest interval.
    """
    target, metric = data.target, get_cohort_metric(data)
    score = float(metric.score(target, predictions).mean())
    clusters, weights = VarianceClusters.from_cohort(data), metric.compute_row_weights(target)
    error, quantile = clusters.compute_error_and_quantile(metric.compute_influences(target, predictions), weights)
    factors = target.spec.interval_factors
    factor = factors.cross_validated if cross_validated else factors.external
    low, high = metric.compute_interval(score, factor * error, quantile)
    by_subject = clusters._replace(groups=data.grouping.subjects)
    case_count = min(metric.count_effective_cases(target, units) for units in (clusters, by_subject))
    floor_low, floor_high = metric.compute_narrowest_interval(score, case_count)
    # With few groups or stimuli, even a perfect score has a lower bound below the maximum.
    n_units = min(count_independent_cases(target, units) for units in (*clusters, data.grouping.subjects))
    perfect_low, _ = metric.compute_narrowest_interval(metric.info.bounds[1], n_units)
    return metric.info.clip_interval(min(low, floor_low, perfect_low), max(high, floor_high))


def compute_paired_difference(
    data: Cohort, first: Predictions, second: Predictions, cross_validated: bool = True
) -> tuple[float, tuple[float, float]]:
    """Return the score of `first` minus that of `second` on the same rows, and its 95% confidence interval.

    Only the repeats that both ran are compared, so that identical models have a difference of 0.
    """
    common_repeats = slice(min(len(first.predicted_values), len(second.predicted_values)))
    first, second = first.select_leading(common_repeats), second.select_leading(common_repeats)
    target, metric = data.target, get_cohort_metric(data)
    score = float(metric.score(target, first).mean())
    difference = score - float(metric.score(target, second).mean())
    influences = metric.compute_influences(target, first) - metric.compute_influences(target, second)
    weights = metric.compute_row_weights(target)
    error, quantile = VarianceClusters.from_cohort(data).compute_error_and_quantile(influences, weights)
    factors = target.spec.interval_factors
    factor = factors.paired_difference if cross_validated else factors.external
    margin = max(factor * error * quantile, metric.compute_min_margin(target, score))
    max_difference = metric.info.bounds[1] - metric.info.bounds[0]
    return difference, (max(-max_difference, difference - margin), min(max_difference, difference + margin))
