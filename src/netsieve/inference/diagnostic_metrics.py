"""Recall, AUC and the Brier score with 95% confidence intervals, and ROC and calibration curves.

A case is a subject or a row with one prediction, and `groups` holds its group code. `se_factor` multiplies standard
errors, to allow for the correlation of cross-validated predictions.
"""

import numpy as np
from scipy.special import betaincinv, expit, logit

from ..common.arrays import assign_quantile_bins, compute_ranks
from .cluster_variance import VarianceClusters, count_effective_clusters

Interval = tuple[float, float]

_Z = 1.96
_GRID = np.linspace(0, 1, 2001)
_MAX_ROC_POINTS = 300
_CASES_PER_BIN, _MIN_BINS, _MAX_BINS = 12, 2, 10
_MAX_LOG_FACTOR = 10  # prevents overflow with as few as two groups
_UNOBSERVED_ERRORS = 2  # confident errors, which a sample can lack by chance


def _compute_error_and_quantile(influences: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    return VarianceClusters(groups).compute_error_and_quantile(influences, np.ones(len(groups)))


def compute_mean_interval(values: np.ndarray, groups: np.ndarray, se_factor: float) -> Interval:
    """Return the t interval for the mean of `values`, with a standard error clustered by `groups`."""
    error, quantile = _compute_error_and_quantile((values - values.mean()) / len(values), groups)
    return values.mean() - se_factor * quantile * error, values.mean() + se_factor * quantile * error


def compute_loss_interval(losses: np.ndarray, groups: np.ndarray, se_factor: float) -> Interval:
    """Return an interval for the mean of `losses`. It is symmetric on the log scale, since losses are skewed."""
    mean = losses.mean()
    if not mean:
        return mean, mean
    relative_margin = compute_mean_interval(losses, groups, se_factor)[1] / mean - 1
    factor = np.exp(min(relative_margin, _MAX_LOG_FACTOR))
    return mean / factor, mean * factor


def compute_proportion_interval(hits: np.ndarray, groups: np.ndarray, se_factor: float) -> Interval:
    """Return the Clopper-Pearson interval of the mean of `hits`, at Korn and Graubard's effective sample size."""
    proportion = hits.mean()
    n_groups = count_effective_clusters(groups, np.ones(len(hits)))
    error, quantile = _compute_error_and_quantile((hits - proportion) / len(hits), groups)
    effective_size = proportion * (1 - proportion) * (_Z / (quantile * error)) ** 2 if error > 1e-12 else 0
    n_cases = np.clip(effective_size, n_groups, len(hits)) / se_factor**2
    successes, failures = proportion * n_cases, (1 - proportion) * n_cases
    low = betaincinv(successes, failures + 1, 0.025) if successes else 0.0
    high = betaincinv(successes + 1, failures, 0.975) if failures else 1.0
    return low, high


def _compute_auc_and_influences(is_member: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the AUC and its influence function, from DeLong's placement values.

    A case's placement value is the proportion of the other class against which it is ranked correctly.
    """
    n_members, n_others = is_member.sum(), (~is_member).sum()
    placements = compute_ranks(scores).copy()
    placements[is_member] = (placements[is_member] - compute_ranks(scores[is_member])) / n_others
    placements[~is_member] = 1 - (placements[~is_member] - compute_ranks(scores[~is_member])) / n_members
    auc = placements[is_member].mean()
    class_sizes = np.where(is_member, n_members, n_others)
    # DeLong's variance divides each class's sum of squares by size x (size - 1).
    return auc, (placements - auc) / np.sqrt(class_sizes * np.maximum(class_sizes - 1, 1))


def _compute_newcombe_interval(auc: float, n_members: float, n_others: float, quantile: float) -> Interval:
    """Return Newcombe's score interval for `auc`, which has a positive width even under perfect separation."""
    shape = (1 - _GRID) / (2 - _GRID) + _GRID / (1 + _GRID)
    variances = _GRID * (1 - _GRID) * (1 + ((n_members + n_others) / 2 - 1) * shape) / (n_members * n_others)
    plausible = np.append(_GRID[np.square(_GRID - auc) <= quantile**2 * variances], auc)
    return plausible.min(), plausible.max()


def estimate_auc(
    is_member: np.ndarray, scores: np.ndarray, groups: np.ndarray, se_factor: float
) -> tuple[float, Interval]:
    """Return the mean one-vs-rest AUC and its interval. `is_member` and `scores` are (n_cases, n_classes)."""
    areas, influences = zip(*map(_compute_auc_and_influences, is_member.T, scores.T, strict=True), strict=True)
    area = float(np.mean(areas))
    error, quantile = _compute_error_and_quantile(np.mean(influences, axis=0), groups)
    sizes = np.mean([[len(np.unique(groups[rows])) for rows in (mask, ~mask)] for mask in is_member.T], axis=0)
    low, high = _compute_newcombe_interval(area, sizes[0], sizes[1], se_factor * _Z)
    if not 0 < area < 1:
        return area, (low, high)
    margin = se_factor * quantile * error / (area * (1 - area))
    return area, (min(low, expit(logit(area) - margin)), max(high, expit(logit(area) + margin)))


def estimate_brier_score(
    is_member: np.ndarray, probabilities: np.ndarray, groups: np.ndarray, se_factor: float
) -> tuple[float, Interval]:
    """Return the Brier score and its interval, summed over the columns given (one for a binary target)."""
    losses = np.square(probabilities - is_member).sum(axis=1)
    low, high = compute_loss_interval(losses, groups, se_factor)
    max_loss = min(2, is_member.shape[1])
    high = max(high, losses.mean() + _UNOBSERVED_ERRORS * max_loss / len(losses))
    return losses.mean(), (low, min(high, max_loss))


def compute_roc_curve(is_member: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the false and true positive rates, (n_points, 2), at decreasing thresholds."""
    order = np.argsort(-scores, kind="stable")
    is_last_tie = np.append(np.diff(scores[order]) != 0, True)
    counts = np.column_stack([~is_member[order], is_member[order]]).cumsum(axis=0)
    points = np.vstack([[0, 0], counts[is_last_tie] / counts[-1]])
    return points[np.unique(np.linspace(0, len(points) - 1, _MAX_ROC_POINTS).round().astype(int))]


def build_calibration_bins(probabilities: np.ndarray) -> list[np.ndarray]:
    """Return the case indices in each quantile bin of `probabilities`, in increasing order."""
    bins = assign_quantile_bins(probabilities, int(np.clip(len(probabilities) // _CASES_PER_BIN, _MIN_BINS, _MAX_BINS)))
    return [np.flatnonzero(bins == index) for index in range(bins.max() + 1)]
