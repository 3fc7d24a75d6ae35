"""The covariate model of the outcome, which permutations preserve and feature tests adjust for.

It is fitted on all rows, and never affects a prediction.
"""

from itertools import combinations

import numpy as np
from scipy.stats import skew

from ..common.arrays import compute_normal_scores, renumber_codes
from ..common.errors import StudyError
from ..learners.additive_terms import MAX_VALUES_WITHOUT_SPLINE, build_spline_basis, compute_knots
from ..validation.dataset import Dataset
from .exchangeability_blocks import CovariateFit
from .permutation_schemes import Permuter

CONDITIONAL_DESCRIPTION = ", within strata of the covariates' fitted value"
_MAX_SKEW = 1.0
_CASES_PER_TERM, _CASES_PER_CURVE, _CASES_PER_INTERACTION = 2, 3, 5
_MAX_STRATA = 200


def _encode_indicators(values: np.ndarray) -> np.ndarray:
    """Return an indicator column for each distinct value except the first."""
    codes = renumber_codes(values)
    return (codes[:, None] == np.arange(1, codes.max() + 1)).astype(float)


def _build_spline_terms(values: np.ndarray, n_cases: int) -> np.ndarray:
    """Return a cubic spline basis. A skewed covariate uses normal scores, or its tail would dominate the curve."""
    if len(np.unique(values)) <= MAX_VALUES_WITHOUT_SPLINE:
        return _encode_indicators(values)[:, 1:]
    scores = compute_normal_scores(values)[:, 0] if abs(skew(values)) > _MAX_SKEW else values
    return build_spline_basis(scores, compute_knots(scores, n_cases))


def _build_interactions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)


def _count_cases(data: Dataset) -> int:
    """Return the number of independent outcomes."""
    units = data.find_outcome_units()
    return data.n_rows if units is None else units.max() + 1


def _extend_terms(terms: np.ndarray, candidates: list[list[np.ndarray]], max_terms: int) -> np.ndarray:
    """Append the first of `candidates` that keeps `terms` within `max_terms` columns, if any does."""
    for extra_terms in candidates:
        extended = np.hstack([terms, *extra_terms])
        if extended.shape[1] <= max_terms:
            return extended
    return terms


def _standardize_terms(terms: np.ndarray) -> np.ndarray:
    terms = terms[:, np.ptp(terms, axis=0) > 0]
    return (terms - terms.mean(axis=0)) / terms.std(axis=0)


def build_covariate_terms(data: Dataset) -> np.ndarray:
    """Return standardised (n_rows, n_terms): linear terms, then splines and interactions as sample size allows."""
    covariates = data.select_covariates()
    n_cases = _count_cases(data)
    columns = list(zip(covariates.values.T, covariates.categorical, strict=True))
    linear = [_encode_indicators(values) if is_category else values[:, None] for values, is_category in columns]
    terms = np.hstack(linear)
    if terms.shape[1] * _CASES_PER_TERM > n_cases:
        raise StudyError(
            f"The covariates have {terms.shape[1]:,} numbers and categories between them, which is too many for"
            f" {n_cases:,} independent outcomes. Name fewer, or merge small categories."
        )
    numeric_columns = [values for values, is_category in columns if not is_category]

    splines = [_build_spline_terms(values, n_cases) for values in numeric_columns]
    squares = [compute_normal_scores(values) ** 2 for values in numeric_columns]
    interactions = [_build_interactions(*pair) for pair in combinations(linear, 2)]
    terms = _extend_terms(terms, [splines, squares], max_terms=n_cases // _CASES_PER_CURVE)
    terms = _extend_terms(terms, [interactions], max_terms=n_cases // _CASES_PER_INTERACTION)
    return _standardize_terms(terms)


def _append_fitted_terms(data: Dataset, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `terms` with functions of the fitted values appended, and the fitted values.

    Effects that are additive on one scale are non-linear on another, which the appended terms capture.
    """
    if (sites := data.grouping.sites) is not None:  # or the covariates' slopes would take up the sites' differences
        terms = np.hstack([terms, _standardize_terms(_encode_indicators(sites))])
    units = data.find_outcome_units()
    sample_weights = np.ones(data.n_rows) if units is None else 1 / np.bincount(units)[units]
    fitted = data.target.fit_additive_model(terms, sample_weights)
    return np.hstack([terms, *data.target.expand_fit(fitted)]), fitted


def build_adjustment_terms(data: Dataset) -> np.ndarray | None:
    """Return the terms, (n_rows, n_terms), to regress out of features and outcome, or None without covariates."""
    return _append_fitted_terms(data, build_covariate_terms(data))[0] if data.n_covariates else None


def condition_on_covariates(permuter: Permuter, data: Dataset) -> Permuter:
    """Restrict `permuter` so that it preserves the association between the covariates and the outcome."""
    if not data.n_covariates:
        return permuter
    terms, fitted = _append_fitted_terms(data, permuter.average_within_units(build_covariate_terms(data)))
    size, width = data.target.spec.covariate_strata
    return permuter.with_covariates(CovariateFit(terms, fitted, max(size, _count_cases(data) // _MAX_STRATA), width))
