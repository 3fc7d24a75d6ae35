"""The `Learner` for any scikit-learn estimator."""

import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import joblib
import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyClassifier

from ..common.citations import MethodDescription
from ..common.errors import StudyError
from ..common.native_threads import limit_native_threads
from ..common.seeds import resolve_seed
from ..targets.base import Predictions, TaskName
from .base import CrossPredictions, Estimator, FitJobs, FittedModel, Learner, PreparedFold, PreparedRows
from .linear_export import to_linear_network

_MAX_CHECK_ROWS = 500


def _to_row_matrix(inputs: np.ndarray) -> np.ndarray:
    """Return `inputs` as (n_rows, n_inputs). It is a copy, since a pipeline may scale it in place."""
    return inputs.copy().T


def _clone_with_seed(estimator: Estimator, seed: int) -> Estimator:
    """Return an unfitted clone, with `seed` for every unset `random_state`, and with one margin per class."""
    unfitted = clone(estimator)
    changes: dict[str, object] = {}
    for name, value in unfitted.get_params().items():
        if name.endswith("random_state") and value is None:
            changes[name] = seed % 2**32
        elif name.endswith("decision_function_shape") and value == "ovo":
            changes[name] = "ovr"  # an SVM predicts the same, but would give a margin for each pair of classes
    return unfitted.set_params(**changes)


def _unwrap_estimator(estimator: Any) -> Any:
    """Return the estimator inside any pipeline, parameter search or threshold tuner."""
    if hasattr(estimator, "named_steps"):
        return _unwrap_estimator(estimator[-1])
    is_wrapper = any(hasattr(estimator, name) for name in ("param_grid", "param_distributions", "response_method"))
    return _unwrap_estimator(estimator.estimator) if is_wrapper else estimator


def _validate_predictions(estimator: Any, is_valid: np.ndarray, problem: str) -> None:
    if not is_valid.all():
        raise StudyError(
            f"{type(_unwrap_estimator(estimator)).__name__} predicted {problem} for {(~is_valid).sum():,} of"
            f" {len(is_valid):,} rows. Change its parameters so that it predicts every row."
        )


class _SklearnModel:
    """A `FittedModel` that is accessed only through its predictions."""

    predict_outputs: Callable[[np.ndarray], np.ndarray]
    predict_values: Callable[[np.ndarray], np.ndarray]
    inputs_to_check: np.ndarray | None = None  # training inputs, stored only if the model may be saved

    def compute_importance(self) -> None:
        return None

    def to_dict(self) -> dict[str, object] | None:
        if self.inputs_to_check is None:
            return None
        inputs = self.inputs_to_check.astype(np.float64)
        try:
            with warnings.catch_warnings(action="ignore"):
                network = to_linear_network(self.predict_outputs, self.predict_values, inputs)
        except ValueError:  # it rejects synthetic inputs, so it is not a linear model
            return None
        return network.to_dict() if network else None


class SklearnRegressor(_SklearnModel):
    """A copy of the unfitted `estimator`, fitted on `rows`.

    It receives float64 copies, which it may modify. Given float32 inputs, it might round the outcome to float32 too.
    """

    def __init__(self, estimator: Estimator, rows: PreparedRows) -> None:
        self.estimator: Any = deepcopy(estimator).fit(rows.inputs.T.astype(np.float64), rows.target.values.copy())

    def predict_values(self, inputs: np.ndarray) -> np.ndarray:
        predicted_values = np.ravel(self.estimator.predict(inputs.T.astype(np.float64))).astype(np.float64)
        _validate_predictions(self.estimator, np.isfinite(predicted_values), "NaN or an infinite value")
        return predicted_values

    def predict_outputs(self, inputs: np.ndarray) -> np.ndarray:
        return self.predict_values(inputs)[:, None]


class SklearnClassifier(_SklearnModel):
    """A copy of the unfitted `estimator`, fitted on `rows`."""

    def __init__(self, estimator: Estimator, rows: PreparedRows) -> None:
        head = rows.target.head
        self.classes = head.decode_values(np.arange(head.n_columns))
        self.seen_classes = np.flatnonzero(np.bincount(rows.target.values))
        self.estimator: Any = deepcopy(estimator) if len(self.seen_classes) > 1 else DummyClassifier()
        self.estimator.fit(_to_row_matrix(rows.inputs), head.decode_values(rows.target.values))

    def predict_values(self, inputs: np.ndarray) -> np.ndarray:
        """Return class codes from the estimator's `predict`, since it may have a custom decision threshold."""
        predicted = self.estimator.predict(_to_row_matrix(inputs))
        is_predicted = np.ravel(predicted)[:, None] == self.classes
        _validate_predictions(self.estimator, is_predicted.any(axis=1), "NaN or an unknown class")
        return is_predicted.argmax(axis=1)

    def predict_outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return class probabilities. Without `predict_proba`, the softmax of the margins preserves their ranking."""
        X = _to_row_matrix(inputs)
        probabilities = np.zeros((len(X), len(self.classes)))
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, self.seen_classes] = self.estimator.predict_proba(X)
        elif hasattr(self.estimator, "decision_function"):
            margins = self.estimator.decision_function(X)
            if margins.ndim == 1:
                margins = np.column_stack([np.zeros(len(X)), margins])
            probabilities[:, self.seen_classes] = softmax(margins, axis=1)
        else:
            probabilities[np.arange(len(X)), self.predict_values(inputs)] = 1
        _validate_predictions(self.estimator, np.isfinite(probabilities).all(axis=1), "NaN probabilities")
        return probabilities


def _fit_job(estimator: Estimator, fold: PreparedFold, mask: np.ndarray) -> SklearnClassifier | SklearnRegressor:
    model_type = SklearnClassifier if fold.training.target.task == "classes" else SklearnRegressor
    return model_type(estimator, fold.training._replace(inputs=fold.training.inputs[mask[fold.features]]))


@limit_native_threads()
def _cross_predict_job(
    estimator: Estimator, folds: Sequence[PreparedFold], mask: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return one job's outputs, predicted values and mean loss, over the held-out rows of every fold."""
    outputs, predicted_values = [], []
    total_loss = 0.0
    unfitted = _clone_with_seed(estimator, seed)
    for fold in folds:
        fitted = _fit_job(unfitted, fold, mask)
        inputs = fold.held_out.inputs[mask[fold.features]]
        outputs.append(fitted.predict_outputs(inputs))
        predicted_values.append(fitted.predict_values(inputs))
        total_loss += float(fold.held_out.target.compute_loss(outputs[-1])) * len(fold.held_out.target)
    return np.concatenate(outputs), np.concatenate(predicted_values), total_loss / sum(map(len, predicted_values))


class SklearnLearner:
    """The `Learner` for an estimator that the compiled trainer cannot train. Each job is a separate `fit` call."""

    n_averaged = 1
    uses_ridges = False

    def __init__(
        self,
        estimator: Estimator,
        description: MethodDescription | None = None,
        in_study: bool = False,
        is_thread_safe: bool = False,
    ) -> None:
        """Set `in_study` if probabilities are reported and the model is saved, which the selector classes skip."""
        self.estimator = estimator
        self.description = description or MethodDescription(f"scikit-learn's {type(estimator).__name__}")
        self.in_study = in_study
        # Forests on two threads corrupt each other's warning filters, and then warn about it for every tree.
        self.is_thread_safe = is_thread_safe

    @property
    def task(self) -> TaskName:
        has_tags = hasattr(self.estimator, "__sklearn_tags__")
        return "continuous" if has_tags and is_regressor(self.estimator) else "classes"

    @property
    def assumes_equal_priors(self) -> bool:
        """Whether its probabilities assume equal priors. Fully grown trees and calibration undo class weights.

        A study estimates any remaining bias; see `experiment.execution.prior_calibration`.
        """
        model = _unwrap_estimator(self.estimator)
        is_balanced = str(getattr(model, "class_weight", None)).startswith("balanced")
        grows_trees = hasattr(model, "ccp_alpha")
        is_calibrated = getattr(model, "probability", False) is True
        return is_balanced and not grows_trees and not is_calibrated

    @property
    def needs_calibration(self) -> bool:
        return self.in_study and self.task == "classes" and not hasattr(self.estimator, "predict_proba")

    def get_search_learner(self) -> Learner:
        return self

    def resolve_seed(self, fallback: int) -> int:
        return resolve_seed(getattr(self.estimator, "random_state", None), fallback)

    def cross_predict(self, folds: Sequence[PreparedFold], jobs: FitJobs, n_jobs: int | None = 1) -> CrossPredictions:
        by_job = joblib.Parallel(n_jobs)(
            joblib.delayed(_cross_predict_job)(self.estimator, folds, mask, seed)
            for mask, seed in zip(jobs.masks, jobs.seeds.tolist(), strict=True)
        )
        outputs, predicted_values, loss = map(np.array, zip(*by_job, strict=True))
        return CrossPredictions(Predictions(outputs, predicted_values), loss)

    def fit(self, fold: PreparedFold, jobs: FitJobs) -> tuple[list[FittedModel], None]:
        pairs = zip(jobs.masks, jobs.seeds.tolist(), strict=True)
        fitted = [_fit_job(_clone_with_seed(self.estimator, seed), fold, mask) for mask, seed in pairs]
        if self.in_study:
            for model, mask in zip(fitted, jobs.masks, strict=True):
                model.inputs_to_check = fold.training.inputs[mask[fold.features], :_MAX_CHECK_ROWS]
        return [*fitted], None

    def estimate_cost(self, n_rows: int, n_inputs: int) -> float:
        """Return the cost of reading the inputs, since the cost of a fit is unknown."""
        return float(n_rows * n_inputs)

    def describe_model(self) -> MethodDescription:
        return self.description

    def warm_up(self, on_compile: Callable[[bool], None]) -> bool:
        return True
