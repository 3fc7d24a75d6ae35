"""Standard scikit-learn models, untuned: a study's baselines, and the models that it can name."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from ..common.citations import MethodDescription
from ..targets.base import TaskName
from ..targets.prevalence import Prevalence
from .base import Estimator
from .sklearn_adapter import SklearnLearner

_MAX_ROWS_PER_TREE = 5000
_RIDGE_PENALTIES = np.logspace(-3, 5, 17)
_BREIMAN_2001 = "Breiman, L. (2001). Random forests. Machine Learning, 45, 5-32."
_PEDREGOSA_2011 = (
    "Pedregosa, F. et al. (2011). Scikit-learn: machine learning in Python. Journal of Machine Learning Research, 12,"
    " 2825-2830."
)


class _EqualPriorClassifier(ClassifierMixin, BaseEstimator):
    """An unweighted classifier whose probabilities are adjusted to equal class priors.

    Class weights barely change the probabilities of fully grown trees, so a weighted forest seldom predicts a rare
    class.
    """

    def __init__(self, estimator: Estimator, class_weight: str = "balanced") -> None:
        self.estimator = estimator
        self.class_weight = class_weight  # read by `SklearnLearner.assumes_equal_priors`

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.estimator_ = clone(self.estimator).fit(X, y)
        self.classes_, counts = np.unique(y, return_counts=True)
        self.prevalence_ = Prevalence(counts / counts.sum(), is_balanced=True)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return self.prevalence_.to_outputs(self.estimator_.predict_proba(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _standardize_target(regressor: Estimator) -> Estimator:
    return TransformedTargetRegressor(regressor, transformer=StandardScaler())


def _build_learner(estimator: Estimator, text: str, *references: str) -> SklearnLearner:
    text += " from scikit-learn (Pedregosa et al., 2011)"
    return SklearnLearner(estimator, MethodDescription(text, (*references, _PEDREGOSA_2011)), in_study=True)


def _build_linear_model(task: TaskName) -> SklearnLearner:
    if task == "classes":
        estimator = LogisticRegression(class_weight="balanced", max_iter=1000)
        return _build_learner(estimator, f"L2 logistic regression (alpha = {estimator.alpha:g}) with balanced classes")
    return _build_learner(RidgeCV(_RIDGE_PENALTIES), "ridge regression with its penalty by leave-one-out error")


def _build_svm(task: TaskName) -> SklearnLearner:
    if task == "classes":
        estimator = SVC(class_weight="balanced")
        return _build_learner(estimator, "an RBF support vector machine (C = 1) with balanced classes")
    return _build_learner(_standardize_target(SVR()), "RBF support vector regression (C = 1) of standard scores")


def _build_forest(task: TaskName, n_rows: int, adjust_priors: bool) -> SklearnLearner:
    text = "a random forest (Breiman, 2001) of 100 trees"
    max_samples = None if n_rows <= _MAX_ROWS_PER_TREE else _MAX_ROWS_PER_TREE / n_rows
    if max_samples:
        text += f" on up to {_MAX_ROWS_PER_TREE:,} rows each"
    if task == "continuous":
        forest = _standardize_target(RandomForestRegressor(max_features="sqrt", max_samples=max_samples))
    elif adjust_priors:
        forest = _EqualPriorClassifier(RandomForestClassifier(max_samples=max_samples))
        text += ", with its thresholds at the class proportions"
    else:
        forest = RandomForestClassifier(class_weight="balanced", max_samples=max_samples)
        text += " with balanced classes"
    return _build_learner(forest, text, _BREIMAN_2001)


def build_baseline(name: str, task: TaskName, n_rows: int) -> SklearnLearner:
    """Build the baseline `name`, which is one of `TaskSpec.baseline_names`."""
    match name:
        case "mean":
            return SklearnLearner(DummyRegressor(), MethodDescription("the training mean"))
        case "logistic regression" | "ridge regression":
            return _build_linear_model(task)
        case "random forest":
            return _build_forest(task, n_rows, adjust_priors=False)
    raise KeyError(name)


def get_standard_model_name(name: str, task: TaskName) -> str:
    """Return the name under which model `name` is reported: "logistic" becomes "ridge" for a continuous outcome."""
    return "ridge" if (name, task) == ("logistic", "continuous") else name


def build_standard_model(name: str, task: TaskName, n_rows: int) -> SklearnLearner:
    """Build the model `name`, which is one of `STANDARD_MODELS`."""
    if name == "forest":
        return _build_forest(task, n_rows, adjust_priors=True)
    return _build_linear_model(task) if name == "logistic" else _build_svm(task)
