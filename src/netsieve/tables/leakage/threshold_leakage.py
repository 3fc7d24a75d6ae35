"""Detects the score that a label was derived from: thresholds on it reproduce every label, beyond chance."""

import numpy as np
from scipy.special import gammaln

_FAMILYWISE_ALPHA = 1e-4  # far below 5%, since a real effect often separates a small sample perfectly
_MAX_TIED = 0.15  # proportion of a class; a median split may assign equal values to two classes
_MIN_PRESENT = 0.5  # proportion of each class


def _screen_columns(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the indices of the columns in which at most one class has a range that other classes overlap."""
    indices, n_mixed = np.arange(len(values)), np.zeros(len(values), int)
    for label in range(labels.max() + 1):
        inside, outside = values[:, labels == label], values[:, labels != label]
        low = np.fmin.reduce(inside, axis=1, keepdims=True)
        high = np.fmax.reduce(inside, axis=1, keepdims=True)
        overlaps = ((outside > low) & (outside < high)).any(axis=1)
        has_many_ties = ((outside == low) | (outside == high)).mean(axis=1) > 2 * _MAX_TIED
        n_mixed += overlaps | has_many_ties
        if not (keep := n_mixed <= 1).all():
            values, indices, n_mixed = values[keep], indices[keep], n_mixed[keep]
    return indices


def _compute_log_p_value(values: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> float:
    """Return the log probability that an unrelated column separates the classes as well; 0 if `values` does not."""
    totals, present = np.bincount(labels), ~np.isnan(values)
    distinct, inverse = np.unique(values[present], return_inverse=True)
    counts = np.zeros((len(distinct), len(totals)), int)
    np.add.at(counts, (inverse, labels[present]), 1)
    is_tied = np.count_nonzero(counts, axis=1) > 1
    if (counts.sum(axis=0) < _MIN_PRESENT * totals).any() or is_tied.sum() >= len(totals):
        return 0.0
    if (counts[is_tied].sum(axis=0) > _MAX_TIED * totals).any():
        return 0.0
    n_runs = 1 + np.count_nonzero(np.diff(counts[~is_tied].argmax(axis=1)))
    if n_runs > len(totals) + 1:  # one class, such as "abnormal", may lie on both sides of another
        return 0.0

    # A group with one label counts as one case, however many rows it has.
    untied = ~is_tied[inverse]
    labels, groups, inverse = labels[present][untied], groups[present][untied], inverse[untied]
    pairs = np.unique(groups * len(totals) + labels)
    has_several_labels = np.bincount(pairs // len(totals)) > 1
    cases = np.unique([groups, labels, np.where(has_several_labels[groups], inverse, 0)], axis=1)
    sizes = np.bincount(cases[1])
    log_n_orderings = gammaln(len(totals) + 1) + (n_runs - len(totals)) * np.log(sizes.sum())
    return float(log_n_orderings + gammaln(sizes + 1).sum() - gammaln(sizes.sum() + 1))


def is_threshold_leak(values: np.ndarray, labels: np.ndarray, groups: np.ndarray, n_tests: int) -> bool:
    """Return whether thresholds on `values` reproduce `labels`, after Bonferroni correction for `n_tests` columns."""
    return _compute_log_p_value(values, labels, groups) < np.log(_FAMILYWISE_ALPHA / max(n_tests, 1))


def find_threshold_leaks(
    values: np.ndarray, is_tested: np.ndarray, labels: np.ndarray, groups: np.ndarray, sample: np.ndarray
) -> list[int]:
    """Return the indices of the columns in `values`, (n_columns, n_rows), whose thresholds reproduce `labels`.

    Only columns in the mask `is_tested` are considered. They are first screened on the row indices `sample`.
    """
    log_alpha = np.log(_FAMILYWISE_ALPHA / max(is_tested.sum(), 1))
    sizes = np.bincount(labels)
    if gammaln(sizes + 1).sum() - gammaln(len(labels) + 1) > log_alpha:  # too few rows for any column to pass
        return []
    candidates = [index for index in _screen_columns(values[:, sample], labels[sample]).tolist() if is_tested[index]]
    return [index for index in candidates if is_threshold_leak(values[index], labels, groups, is_tested.sum())]
