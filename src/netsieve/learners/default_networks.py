"""The networks that are used unless another model is named.

On a small table, long training only fits the noise. Short training with weight decay predicts better, and costs far
less.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..common.citations import MethodDescription
from ..targets.base import TaskName
from .base import Learner
from .model_registry import build_named_network
from .network_learner import NetworkLearner


class TrainingBudget(NamedTuple):
    """The size and training length of a default network."""

    hidden: int
    epochs: int
    learning_rate: float


FINAL_BUDGET = TrainingBudget(hidden=16, epochs=100, learning_rate=0.03)
SEARCH_BUDGET = TrainingBudget(hidden=6, epochs=40, learning_rate=0.05)  # enough to rank subsets
_DECAY_FACTOR = 0.75


class DefaultNetworkLearner(NetworkLearner):
    """The default `Learner`: briefly trained feed-forward networks, with a weight decay that depends on the data."""

    n_averaged = 6
    uses_ridges = True

    def __init__(
        self, activation: str = "relu", task: TaskName = "classes", budget: TrainingBudget = FINAL_BUDGET
    ) -> None:
        settings = {"hidden": budget.hidden, "learning_rate": budget.learning_rate, "max_epochs": budget.epochs}
        super().__init__(build_named_network("ffnn", task, "balanced", activation=activation, tol=None, **settings))

    def get_search_learner(self) -> Learner:
        return get_default_learner(self.estimator.activation, self.task, SEARCH_BUDGET)

    def _compute_weight_decays(self, masks: np.ndarray, n_rows: int) -> np.ndarray:
        """Return a weight decay per mask. More inputs need more regularisation, and more rows need less."""
        return _DECAY_FACTOR * np.sqrt(masks.sum(axis=1)) / n_rows

    def describe_model(self) -> MethodDescription:
        text, references = super().describe_model()
        return MethodDescription(f"{text}, using a weight decay of {_DECAY_FACTOR} x sqrt(inputs) / rows", references)


get_default_learner = cache(DefaultNetworkLearner)
