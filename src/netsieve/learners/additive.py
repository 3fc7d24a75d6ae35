"""The covariate-only model: a regression with linear, spline and interaction terms.

Networks would identify participants by their exact ages, and a weak baseline would make any features look useful.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from .additive_terms import AdditiveFit, AdditiveTerms

_PENALTY = 0.5  # on standardised terms
_MAX_NEWTON_STEPS = 7
_STEP_TOLERANCE = 1e-3  # the next step would be about its square
_INTERCEPT_PENALTY = 1e-6
_MIN_STD = 1e-9
_TINY = 1e-300


class _RegressionFit(NamedTuple):
    coefficients: np.ndarray  # (n_terms, n_outputs)
    criterion: float  # AICc


def _build_penalties(n_terms: int) -> np.ndarray:
    """Return the diagonal penalty matrix. The intercept is first, and is almost unpenalised."""
    return np.diag([_INTERCEPT_PENALTY, *[_PENALTY] * (n_terms - 1)])


class _AdditiveModel(BaseEstimator):
    """Nested regressions, from the intercept-only model up, averaged with Akaike weights."""

    def __init__(self, row_weight: float = 1.0) -> None:
        self.row_weight = row_weight  # the number of independent cases per row

    def _fit_regression(self, terms: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray) -> _RegressionFit:
        raise NotImplementedError

    def _fit_model(self, X: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray) -> AdditiveFit:
        X = X.astype(np.float64)
        n_cases = self.row_weight * len(X)
        terms = AdditiveTerms.from_inputs(X, n_cases)
        term_sets = terms.build_term_sets(X)
        widths = np.unique(np.cumsum([1, *(term_set.shape[1] for term_set in term_sets)]))

        values = np.hstack(term_sets)
        means = values.mean(axis=0)
        stds = values.std(axis=0)
        stds[stds < _MIN_STD] = np.inf  # a constant term becomes 0
        standardised = np.column_stack([np.ones(len(X)), (values - means) / stds])
        sample_weights = sample_weights * n_cases / sample_weights.sum()

        fits = [self._fit_regression(standardised[:, :width], targets, sample_weights) for width in widths]
        coefficients = np.zeros((standardised.shape[1], targets.shape[1]))
        for fit, akaike_weight in zip(fits, softmax([-fit.criterion / 2 for fit in fits]), strict=True):
            coefficients[: len(fit.coefficients)] += akaike_weight * fit.coefficients

        slopes = coefficients[1:] / stds[:, None]
        return AdditiveFit(terms, slopes, coefficients[0] - means @ slopes)


def _compute_aicc(deviance: float, degrees_of_freedom: float, n_cases: float) -> float:
    """Return Akaike's information criterion with the small-sample correction."""
    return deviance + 2 * degrees_of_freedom * n_cases / max(n_cases - degrees_of_freedom - 1, 1)


class AdditiveRegressor(RegressorMixin, _AdditiveModel):
    """A least-squares additive model."""

    def _fit_regression(self, terms: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray) -> _RegressionFit:
        gram = terms.T * sample_weights @ terms
        inverse = np.linalg.inv(gram + _build_penalties(len(gram)))
        coefficients = inverse @ (terms.T * sample_weights @ targets)
        squared_error = sample_weights @ np.square(targets - terms @ coefficients)[:, 0]
        n_cases = sample_weights.sum()
        deviance = n_cases * np.log(squared_error + _TINY)
        degrees_of_freedom = np.sum(inverse * gram)  # the trace of the hat matrix
        return _RegressionFit(coefficients, _compute_aicc(deviance, degrees_of_freedom, n_cases))

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        centred_model = self._fit_model(X, (y - y.mean())[:, None], np.ones(len(y)))
        self.model_ = centred_model._replace(offsets=centred_model.offsets + y.mean())
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.compute_outputs(X)[:, 0]


class AdditiveClassifier(ClassifierMixin, _AdditiveModel):
    """A logistic additive model, with balanced class weights."""

    def _fit_regression(self, terms: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray) -> _RegressionFit:
        penalties = _build_penalties(terms.shape[1])
        coefficients = np.zeros((terms.shape[1], targets.shape[1]))
        weighted = terms.T * sample_weights
        for _ in range(_MAX_NEWTON_STEPS):
            proba = expit(terms @ coefficients)
            information = np.array([weighted * variances @ terms for variances in (proba * (1 - proba)).T])
            inverses = np.linalg.inv(information + penalties)
            gradients = weighted @ (targets - proba) - penalties @ coefficients
            step = np.einsum("kij,jk->ik", inverses, gradients)
            coefficients += step
            if np.abs(step).max() < _STEP_TOLERANCE:
                break
        logits = terms @ coefficients
        deviance = 2 * (sample_weights @ (np.logaddexp(0, logits) - targets * logits)).mean()
        degrees_of_freedom = np.sum(inverses * information) / len(inverses)  # the hat matrices' mean trace
        return _RegressionFit(coefficients, _compute_aicc(deviance, degrees_of_freedom, sample_weights.sum()))

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        modelled = np.array([1]) if len(counts) == 2 else np.arange(len(counts))
        is_member = codes[:, None] == modelled
        self.model_ = self._fit_model(X, is_member.astype(float), sample_weights=1 / counts[codes])
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
