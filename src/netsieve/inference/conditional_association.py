"""Tests whether a fixed model's outputs follow the outcome, given the covariates.

Comparing the model's score with that of the covariates alone has little power, since few predictions change class.
"""

import numpy as np
from scipy.special import stdtr

from ..common.arrays import compute_residuals
from .cluster_variance import Cohort, VarianceClusters

_CASES_PER_TERM = 3
_MIN_RESIDUAL = 1e-6  # relative to the norm before adjustment; less is rounding error


def compute_conditional_p_value(
    cohort: Cohort, outputs: np.ndarray, reference: np.ndarray, term_sets: list[np.ndarray]
) -> float | None:
    """Return the one-sided p-value of the partial covariance of the outcome and `outputs`, or None if it is undefined.

    `outputs` and the covariates' `reference` outputs are (n_rows, n_columns). Each of `term_sets`, (n_rows, n_terms),
    is regressed out too while the cohort is large enough for it, since the covariates may act differently here.
    """
    target, clusters = cohort.target, VarianceClusters.from_cohort(cohort)
    grouping = cohort.grouping
    outcome_units = next(
        filter(target.is_constant_within, (clusters.groups, grouping.subjects)), np.arange(len(target))
    )
    case_count = outcome_units.max() + 1
    sites = np.zeros(len(target), int) if grouping.sites is None else grouping.sites
    terms = np.column_stack([np.eye(sites.max() + 1)[sites], reference - reference.mean(axis=0), term_sets[0]])
    for term_set in term_sets[1:]:
        if (terms.shape[1] + term_set.shape[1]) * _CASES_PER_TERM <= case_count:
            terms = np.hstack([terms, term_set])
    terms = terms / (np.linalg.norm(terms, axis=0) + 1e-300)
    weights = target.compute_weights()
    root_weights = np.sqrt(weights)[:, None]
    both = [values * root_weights for values in (target.encode_target(), outputs)]
    outcomes, predictions = residuals = [compute_residuals(values, terms * root_weights) for values in both]
    residual_proportion = 1 - np.linalg.matrix_rank(terms) / case_count
    is_explained = [
        np.linalg.norm(after) <= _MIN_RESIDUAL * np.linalg.norm(before)
        for before, after in zip(both, residuals, strict=True)
    ]
    if residual_proportion <= 0 or any(is_explained):
        return None
    products, information = (outcomes * predictions).sum(axis=1), np.square(outcomes).sum(axis=1)
    variance = clusters.estimate_sum_variance(products - products.sum() * information / information.sum())
    statistic = products.sum() / np.sqrt(variance / residual_proportion + 1e-300)
    return float(stdtr(clusters.estimate_df(weights), -statistic))
