"""A trained network's weights, and its forward pass in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from ..common.errors import StudyError
from ..kernels.training_config import ACTIVATIONS, LOSSES, TrainingConfig, TrainingResults

_ACTIVATIONS: dict[str, Callable] = {"sigmoid": expit, "tanh": np.tanh, "relu": partial(np.maximum, 0)}
_OUTPUT_FUNCTIONS: dict[str, Callable] = {
    "cross_entropy": partial(softmax, axis=0),
    "squared_error": np.tanh,
    "arctanh": expit,
    "least_squares": np.asarray,
}


def count_outputs(n_columns: int, loss: str) -> int:
    """Return the number of output units. Without a softmax, two classes need only one."""
    return 1 if n_columns == 2 and loss != "cross_entropy" else n_columns


def _to_probabilities(outputs: np.ndarray, loss: str) -> np.ndarray:
    """Convert a network's `outputs` to class probabilities, along the last axis."""
    scores = outputs.astype(np.float64)
    if loss != "cross_entropy":
        if scores.shape[-1] == 1:
            scores = np.concatenate([1 - scores, scores], axis=-1)
        # Tanh outputs go below zero. The small slope there keeps the classes in order.
        scores = np.maximum(scores, 0) + 1e-6 * (scores + 1) + 1e-12
    return scores / scores.sum(axis=-1, keepdims=True)


class OutputScale(NamedTuple):
    """The mean and standard deviation by which a continuous outcome is standardised for training."""

    mean: float = 0.0
    std: float = 1.0

    def standardize_values(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.std


def transform_outputs(outputs: np.ndarray, loss: str, scale: OutputScale) -> np.ndarray:
    """Convert a network's `outputs` to probabilities, along the last axis, or to outcomes in their original units."""
    if loss == "least_squares":
        return scale.mean + scale.std * outputs.astype(np.float64)
    return _to_probabilities(outputs, loss)


@dataclass(frozen=True)
class Network:
    """A trained network.

    `weights` has a row for each output, then each hidden unit; its columns are inputs, bias, hidden units. The field
    names are keys of model.json.
    """

    weights: np.ndarray
    hidden: int
    activation: str
    loss: str
    direct: bool
    cascade: bool
    scale: OutputScale = field(default_factory=OutputScale)

    @classmethod
    def from_job(
        cls, config: TrainingConfig, trained: TrainingResults, job: int, n_inputs: int, scale: OutputScale
    ) -> Self:
        units = int(trained.units[job])
        weights = trained.weights[job, : config.outputs + units, : n_inputs + 1 + units].copy()
        if not np.isfinite(weights).all():
            raise StudyError("Training diverged. Scale X, or lower the learning rate.")
        activation, loss = ACTIVATIONS[config.activation], LOSSES[config.loss]
        return cls(weights, units, activation, loss, config.direct, config.cascade, scale)

    @property
    def n_outputs(self) -> int:
        return len(self.weights) - self.hidden

    @property
    def n_inputs(self) -> int:
        return self.weights.shape[1] - 1 - self.hidden

    def compute_net_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return each unit's net input from `inputs` (n_inputs, n_samples) and its bias, in the dtype of `inputs`."""
        weights = self.weights.astype(inputs.dtype, copy=False)
        net_inputs = weights[:, self.n_inputs, None].repeat(inputs.shape[1], axis=1)
        connected = slice(0 if self.direct else self.n_outputs, None)
        # BLAS is twice as fast with the operands in this order.
        net_inputs[connected] += (inputs.T @ weights[connected, : self.n_inputs].T).T
        return net_inputs

    def predict_outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Map (n_inputs, n_samples) to (n_samples, n_columns), in float64 so that no row depends on the others."""
        return self.predict_from_net_inputs(self.compute_net_inputs(inputs.astype(np.float64, copy=False)))

    def predict_from_net_inputs(self, net_inputs: np.ndarray) -> np.ndarray:
        """Complete the forward pass from the result of `compute_net_inputs`."""
        n_outputs = self.n_outputs
        from_hidden = self.weights[:, self.n_inputs + 1 :]
        outputs, hidden = net_inputs[:n_outputs], net_inputs[n_outputs:]
        to_outputs, to_hidden = from_hidden[:n_outputs], from_hidden[n_outputs:]
        activate = _ACTIVATIONS[self.activation]
        if self.cascade:
            for unit in range(self.hidden):
                hidden[unit] = activate(hidden[unit] + to_hidden[unit, :unit] @ hidden[:unit])
        else:
            hidden = activate(hidden)
        outputs = _OUTPUT_FUNCTIONS[self.loss](outputs + to_outputs @ hidden)
        return transform_outputs(outputs.T, self.loss, self.scale)

    def predict_values(self, inputs: np.ndarray) -> None:
        return None

    def to_dict(self) -> dict[str, object]:
        return vars(self) | {"weights": self.weights.tolist()}

    def compute_importance(self) -> np.ndarray:
        """Return Gedeon's magnitude measure: each input's proportion of the weight that reaches the outputs.

        The proportions sum to 1.
        """
        magnitudes = np.abs(np.delete(self.weights, self.n_inputs, axis=1)).astype(np.float64)
        proportions = magnitudes / np.maximum(magnitudes.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        from_inputs, from_hidden = np.split(proportions, [self.n_inputs], axis=1)
        outputs, hidden = np.split(from_inputs, [self.n_outputs])
        for unit in range(self.hidden):
            hidden[unit] += from_hidden[self.n_outputs + unit] @ hidden  # in a cascade, through earlier units
        return (outputs + from_hidden[: self.n_outputs] @ hidden).mean(axis=0)
