"""scikit-learn's scorers, as metrics of pooled predictions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from .base import Head, Predictions, Target

type Scoring = str | Callable[..., float] | None


class _PrecomputedEstimator(BaseEstimator):
    """An estimator stub that returns precomputed predictions to a scorer."""

    def __init__(self, head: Head, predictions: Predictions) -> None:
        self.head = head
        self.predictions = predictions

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.head.decode_values(self.predictions.predicted_values)


class _PrecomputedClassifier(ClassifierMixin, _PrecomputedEstimator):
    @property
    def classes_(self) -> np.ndarray:
        return self.head.decode_values(np.arange(self.head.n_columns))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return self.predictions.outputs


def apply_scorer(scoring: Scoring, X: np.ndarray, target: Target, predictions: Predictions) -> float:
    """Return the scikit-learn score of `predictions` against `target`. `X` is only passed on to the scorer."""
    estimator_class = _PrecomputedClassifier if target.spec.has_probabilities else _PrecomputedEstimator
    return get_scorer(scoring)(estimator_class(target.head, predictions), X, target.head.decode_values(target.values))
