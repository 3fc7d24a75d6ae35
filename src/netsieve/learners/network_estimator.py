"""Base classes of the network estimators."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from ..common.citations import MethodDescription
from ..common.errors import StudyError
from ..common.parameter_validation import reorder_columns, validate_choice, validate_range
from ..common.seeds import RandomStateLike, to_seed
from ..common.text_formatting import format_conjunction, format_count
from ..kernels.training_config import ACTIVATIONS, LOSSES, RPROP, TrainingConfig
from ..targets.base import Target, TaskName
from ..targets.task_registry import TASK_SPECS
from .batch_trainer import TrainingBatch, to_samples, train_batches
from .network import Network, OutputScale, count_outputs

MAX_HIDDEN_UNITS = 1000
type ClassWeight = str | dict[object, float] | None


def unpack_parameter(parameter: str, values: object, names: tuple[str, ...]) -> dict[str, float]:
    """Validate the sequence `values` of `parameter`, and return it as the `TrainingConfig` fields `names`."""
    if not isinstance(values, Sequence | np.ndarray) or len(values) != len(names):
        raise StudyError(f"{parameter} must hold {len(names)} numbers; got {values!r}.")
    for value in values:
        validate_range(f"each of {parameter}", value, 0)
    return dict(zip(names, values, strict=True))


def build_rprop_fields(step_factors: tuple[float, float], step_limits: tuple[float, float]) -> dict[str, float]:
    """Return the `TrainingConfig` fields that the cascade networks share."""
    factors = unpack_parameter("step_factors", step_factors, ("step_shrinkage", "step_growth"))
    limits = unpack_parameter("step_limits", step_limits, ("min_step", "max_step"))
    if not factors["step_shrinkage"] <= 1 <= factors["step_growth"]:
        raise StudyError(f"step_factors must be (shrink, grow) with shrink <= 1 <= grow; got {step_factors!r}.")
    if limits["min_step"] > limits["max_step"]:
        raise StudyError(f"step_limits must be the minimum and then the maximum step size; got {step_limits!r}.")
    return {**factors, **limits, "solver": RPROP, "direct": True, "cascade": True}


def _resolve_class_weights(class_weight: object, classes: list[object]) -> np.ndarray:
    """Return a weight per class, 1 by default. scikit-learn's version would look up the class "1" by the key 1."""
    if not isinstance(class_weight, dict):
        raise StudyError(f'class_weight must be None, "balanced" or a dict; got {class_weight!r}.')
    unknown = [key for key in class_weight if key not in classes]
    is_complete = all(label in class_weight for label in classes)
    if unknown and not is_complete:  # a fold may lack a class, but this looks like a misspelling
        raise StudyError(f"class_weight names {unknown}, but the classes are {classes}.")
    weights = np.array([class_weight.get(label, 1) for label in classes], float)
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise StudyError(f"class_weight must be finite, and not negative; got {class_weight!r}.")
    return weights


class NetworkEstimator(BaseEstimator):
    """An estimator that the batch trainer can train from the result of `build_config`."""

    task: ClassVar[TaskName]
    losses: ClassVar[dict[str, str]]  # maps each value of `loss` to its name in LOSSES

    hidden: int
    activation: str
    loss: str
    max_epochs: int
    tol: float | None
    weight_decay: float
    random_state: RandomStateLike

    def _build_config_fields(self) -> dict[str, float]:
        """Return the `TrainingConfig` fields that are specific to the subclass."""
        raise NotImplementedError

    def _describe_network(self, units: str) -> MethodDescription:
        raise NotImplementedError

    def describe_model(self) -> MethodDescription:
        """Return a description for the methods paragraph."""
        return self._describe_network(format_count(self.hidden, f"{self.activation.replace('relu', 'ReLU')} unit"))

    def compute_sample_weights(self, target: Target) -> np.ndarray | None:
        """Return row weights that sum to 1, or None for uniform weights."""
        return None

    def fit_output_scale(self, target: Target) -> OutputScale:
        """Return the scaling between the values of `target` and the network's outputs."""
        return OutputScale()

    def build_config(self, n_columns: int) -> TrainingConfig:
        """Validate the parameters, and return them as a `TrainingConfig`."""
        validate_range("hidden", self.hidden, 1, MAX_HIDDEN_UNITS, integer=True)
        validate_range("max_epochs", self.max_epochs, 1, integer=True)
        validate_range("weight_decay", self.weight_decay, 0)
        validate_choice("activation", self.activation, ACTIVATIONS)
        validate_choice("loss", self.loss, tuple(self.losses))
        settings: dict[str, float] = {
            "activation": ACTIVATIONS.index(self.activation),
            "loss": LOSSES.index(self.losses[self.loss]),
            "max_epochs": self.max_epochs,
            "weight_decay": self.weight_decay,
            **self._build_config_fields(),
        }
        if self.tol is not None:
            validate_range("tol", self.tol, 0, 1)
            settings["tol"] = self.tol
        # An int where a float belongs would be a new type to Numba, and cause a recompilation.
        fields = {name: TrainingConfig.__annotations__[name](value) for name, value in settings.items()}
        return TrainingConfig(int(self.hidden), count_outputs(n_columns, self.loss), **fields)

    def _train_network(self, values: np.ndarray, target: Target) -> None:
        config = self.build_config(target.head.n_columns)
        inputs = values.T
        scale = self.fit_output_scale(target)
        masks = np.ones((1, len(inputs)), bool)
        seeds = np.array([to_seed(self.random_state)], np.uint64)
        training = to_samples(inputs, scale.standardize_values(target.values), self.compute_sample_weights(target))
        batch = TrainingBatch(training, to_samples(inputs[:, :0]), masks, seeds)
        (trained,) = train_batches(config, [batch], keep_weights=True)
        self.network_ = Network.from_job(config, trained, 0, len(inputs), scale)
        self.n_iter_ = int(trained.epochs[0])

    def _predict_outputs(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "network_")
        dtypes = [np.float64, np.float32]
        values = validate_data(self, reorder_columns(self, X), dtype=dtypes, reset=False, ensure_all_finite=False)
        with np.errstate(all="ignore"):
            net_inputs = self.network_.compute_net_inputs(values.T)
        if not np.isfinite(net_inputs).all():  # checking X itself would take as long as predicting
            assert_all_finite(values, input_name="X", estimator_name=type(self).__name__)
            return self.network_.predict_outputs(values.T)
        return self.network_.predict_from_net_inputs(net_inputs)

    @property
    def n_hidden_(self) -> int:
        """The number of hidden units in use. A cascade network may have fewer than `hidden`."""
        check_is_fitted(self, "network_")
        return self.network_.hidden

    @property
    def feature_importances_(self) -> np.ndarray:
        """Gedeon's magnitude measure, which sums to 1."""
        check_is_fitted(self, "network_")
        return self.network_.compute_importance()


class NetworkClassifier(ClassifierMixin, NetworkEstimator):
    """The scikit-learn classifier interface of a `NetworkEstimator`."""

    task = "classes"
    losses: ClassVar = {name: name for name in ("cross_entropy", "squared_error", "arctanh")}

    class_weight: ClassWeight

    def describe_model(self) -> MethodDescription:
        text, references = super().describe_model()
        if self.class_weight == "balanced":
            text += ", with classes weighted equally"
        elif isinstance(self.class_weight, dict):
            class_weights = format_conjunction([f"{weight:g}" for weight in self.class_weight.values()])
            text += f", with the class weights {class_weights}"
        return MethodDescription(text, references)

    def compute_sample_weights(self, target: Target) -> np.ndarray | None:
        if self.class_weight is None:
            return None
        if self.class_weight == "balanced":
            return target.compute_weights()
        classes = target.head.decode_values(np.arange(target.head.n_columns))
        sample_weights = _resolve_class_weights(self.class_weight, classes.tolist())[target.values]
        if not sample_weights.any():
            raise StudyError(f"class_weight must not be 0 for every class; got {self.class_weight!r}.")
        return sample_weights / sample_weights.sum()

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on X of shape (n_samples, n_features), scaled and without missing values, and y (n_samples,)."""
        values, labels = validate_data(self, X, y, dtype=np.float32)
        target = TASK_SPECS[self.task].convert_array(labels)
        self.classes_ = target.head.decode_values(np.arange(target.head.n_columns))
        self._train_network(values, target)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return probabilities (n_samples, n_classes), in `classes_` order, for X (n_samples, n_features)."""
        return self._predict_outputs(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class for each row of X, with shape (n_samples,)."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


class NetworkRegressor(RegressorMixin, NetworkEstimator):
    """The scikit-learn regressor interface of a `NetworkEstimator`, which trains on standardised targets."""

    task = "continuous"
    losses: ClassVar = {"squared_error": "least_squares"}

    def fit_output_scale(self, target: Target) -> OutputScale:
        return OutputScale(float(target.values.mean()), float(target.values.std()) or 1.0)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on X of shape (n_samples, n_features), scaled and without missing values, and y (n_samples,).

        y need not be scaled.
        """
        values, targets = validate_data(self, X, y, dtype=np.float32, y_numeric=True)
        self._train_network(values, TASK_SPECS[self.task].convert_array(targets))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the prediction for each row of X, with shape (n_samples,), in the units of y."""
        return self._predict_outputs(X)[:, 0]
