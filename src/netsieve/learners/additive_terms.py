"""The terms and predictions of the covariate regression. This module does not import scikit-learn."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit
lazy from scipy.interpolate import BSpline  # slow to import, and only covariates need it

MAX_VALUES_WITHOUT_SPLINE = 5
_MIN_KNOTS, _MAX_KNOTS, _CASES_PER_KNOT = 3, 10, 100
_DEGREE = 3
_ABSENT_CLASS_LOGIT = -30.0
MAX_INPUTS_WITH_PRODUCTS = 16


def compute_knots(values: np.ndarray, n_cases: float) -> np.ndarray:
    """Return knots at evenly spaced quantiles of `values`, including both ends. Their count grows with `n_cases`."""
    count = min(_MIN_KNOTS + int(n_cases) // _CASES_PER_KNOT, _MAX_KNOTS)
    return np.unique(np.quantile(values, np.linspace(0, 1, count)))


def build_spline_basis(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return a cubic spline basis, (n_rows, n_terms), without the intercept. It is constant beyond the outer knots."""
    padded = np.concatenate([knots[:1].repeat(_DEGREE), knots, knots[-1:].repeat(_DEGREE)])
    n_splines = len(padded) - _DEGREE - 1
    coefficients = np.eye(n_splines, n_splines - 1, -1)
    basis = BSpline.construct_fast(padded, coefficients, _DEGREE)
    return basis(values.clip(knots[0], knots[-1]))


class AdditiveTerms(NamedTuple):
    """The fitted knots and means that expand inputs into linear, spline and interaction terms."""

    knots: dict[int, np.ndarray]  # by input index, for the inputs that have a spline
    means: np.ndarray  # (n_inputs,), subtracted before taking products

    @classmethod
    def from_inputs(cls, X: np.ndarray, n_cases: float) -> Self:
        indices = (index for index, column in enumerate(X.T) if len(np.unique(column)) > MAX_VALUES_WITHOUT_SPLINE)
        return cls({index: compute_knots(X[:, index], n_cases) for index in indices}, X.mean(axis=0))

    @property
    def n_terms(self) -> int:
        n_inputs = len(self.means)
        n_spline_terms = sum(len(knots) + _DEGREE - 2 for knots in self.knots.values())
        return n_inputs + n_spline_terms + (math.comb(n_inputs, 2) if n_inputs <= MAX_INPUTS_WITH_PRODUCTS else 0)

    def build_term_sets(self, X: np.ndarray) -> list[np.ndarray]:
        """Return the linear, spline and interaction terms, in that order. Each array is (n_rows, n_terms)."""
        splines = [build_spline_basis(X[:, index], knots) for index, knots in self.knots.items()]
        term_sets = [X, np.hstack([X[:, :0], *splines])]
        if X.shape[1] <= MAX_INPUTS_WITH_PRODUCTS:
            first, second = np.nonzero(~np.tri(X.shape[1], dtype=bool))
            centred = X - self.means
            term_sets.append(centred[:, first] * centred[:, second])
        return term_sets


class AdditiveFit(NamedTuple):
    """A fitted regression. Its methods take (n_rows, n_inputs)."""

    terms: AdditiveTerms
    weights: np.ndarray  # (n_terms, n_outputs)
    offsets: np.ndarray  # (n_outputs,)

    def compute_outputs(self, X: np.ndarray) -> np.ndarray:
        return np.hstack(self.terms.build_term_sets(X.astype(np.float64))) @ self.weights + self.offsets

    def expand_classes(self, codes: np.ndarray, n_classes: int) -> Self:
        """Return this fit to the classes `codes` as one to all `n_classes`. The others get almost no probability."""
        if len(codes) == n_classes:
            return self
        coefficients = np.vstack([self.weights, self.offsets])
        expanded = np.zeros((len(coefficients), n_classes))
        expanded[-1] = _ABSENT_CLASS_LOGIT
        expanded[:, codes] = np.hstack([-coefficients, coefficients]) if len(codes) == 2 else coefficients
        return self._replace(weights=expanded[:-1], offsets=expanded[-1])

    def predict_outputs(self, X: np.ndarray, n_columns: int) -> np.ndarray:
        """Return (n_rows, n_columns): the predicted values if `n_columns` is 1, and otherwise probabilities."""
        return self.compute_outputs(X) if n_columns == 1 else self.predict_proba(X)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return class probabilities. A single output represents class 1; several are one-vs-rest."""
        scores = expit(self.compute_outputs(X))
        if scores.shape[1] == 1:
            return np.hstack([1 - scores, scores])
        return scores / scores.sum(axis=1, keepdims=True)
