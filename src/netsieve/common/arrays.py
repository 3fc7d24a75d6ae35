"""Small operations on arrays that several layers need."""

import numpy as np
import pandas as pd
lazy from scipy.special import ndtri

_RANK_TOLERANCE = 1e-8  # of the largest singular value, since terms are often collinear


def concatenate_columns(*arrays: np.ndarray | None) -> np.ndarray | None:
    """Stack the `arrays` that are not None horizontally. Return None if all are None."""
    present = [array for array in arrays if array is not None]
    return np.hstack(present) if present else None


def assign_quantile_bins(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Return each value's quantile bin, from 0. Ties can make the number of bins smaller than `n_bins`."""
    bins = np.searchsorted(np.sort(values), values) * n_bins // len(values)
    return renumber_codes(bins)


def compute_correlations(outcomes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the Pearson correlation of each outcome with each column of `values`, ignoring NaN in `values`.

    Shapes: (n_outcomes, n_rows) and (n_rows, n_columns) -> (n_outcomes, n_columns).
    """
    present = ~np.isnan(values)
    n_rows = present.sum(axis=0)
    outcomes = outcomes - outcomes.mean(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        centred = np.where(present, values - values.sum(axis=0, where=present) / n_rows, 0)
        outcome_squares = np.square(outcomes) @ present - np.square(outcomes @ present) / n_rows
        return outcomes @ centred / np.sqrt(outcome_squares * np.einsum("ij,ij->j", centred, centred))


def find_first_rows(codes: np.ndarray) -> np.ndarray:
    """Return the index of the first occurrence of each code, in the order of the codes."""
    return np.unique(codes, return_index=True)[1]


def compute_effective_count(weights: np.ndarray) -> float:
    """Return Kish's effective sample size: the number of equally weighted units with the same variance."""
    return float(weights.sum() ** 2 / (weights @ weights))


def compute_ranks(values: np.ndarray) -> np.ndarray:
    """Return ranks from 1, averaged over ties. Importing `scipy.stats` would slow every command."""
    return pd.Series(values).rank().to_numpy()


def compute_residuals(values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return the least-squares residuals of `values`, (n_rows,) or (n_rows, n_columns), on `terms`.

    `terms` is (n_rows, n_terms). NaN in `values` counts as 0 in the fit, and stays NaN in the result.
    """
    coefficients = np.linalg.pinv(terms, _RANK_TOLERANCE) @ np.nan_to_num(values)
    return values - terms @ coefficients


def compute_normal_scores(values: np.ndarray) -> np.ndarray:
    """Return van der Waerden normal scores of each column. Ties get equal scores, and missing values stay NaN."""
    ranks = pd.DataFrame(values).rank().to_numpy()
    return ndtri(ranks / (np.count_nonzero(~np.isnan(ranks), axis=0) + 1))


def renumber_codes(codes: np.ndarray) -> np.ndarray:
    """Return `codes` in the same order, from 0 and without gaps."""
    return np.unique(codes, return_inverse=True)[1]


def find_nonconstant_units(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return a mask, (n_units,), of the `units` that have several `values`."""
    unit_values = np.empty(units.max() + 1, values.dtype)
    unit_values[units] = values
    return np.bincount(units, unit_values[units] != values) > 0


def cross_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a code from 0 for each distinct pair of non-negative codes."""
    return renumber_codes(first * (second.max() + 1) + second)
