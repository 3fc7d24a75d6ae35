"""The interface between a procedure and the models that it fits. Inputs are preprocessed, and (n_inputs, n_rows)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from ..common.citations import MethodDescription
from ..targets.base import Predictions, Target, TaskName


class Estimator(Protocol):
    """Any estimator with scikit-learn's interface."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self: ...

    def get_params(self, deep: bool = True) -> dict[str, object]: ...


class PreparedRows(NamedTuple):
    """Preprocessed inputs, with the target of the same rows."""

    inputs: np.ndarray  # (n_inputs, n_rows)
    target: Target


class PreparedFold(NamedTuple):
    """The training and held-out rows of one split, preprocessed with statistics of the training rows."""

    features: np.ndarray  # each input's feature index
    training: PreparedRows
    held_out: PreparedRows


class FitJobs(NamedTuple):
    """One fit for each mask and seed."""

    masks: np.ndarray  # bool (n_jobs, n_features)
    seeds: np.ndarray  # uint64 (n_jobs,)
    shared_start: bool = False  # use the initial weights, if any, of the fit on all features


class CrossPredictions(NamedTuple):
    """Each job's predictions for the held-out rows, concatenated in fold order."""

    predictions: Predictions
    loss: np.ndarray  # (n_jobs,) the learner's loss function


class LearningCurve(NamedTuple):
    """Training and held-out losses by epoch. It is diagnostic only, and does not affect training."""

    epochs: np.ndarray  # the measured epochs, in the first job
    training_loss: np.ndarray
    training_score: np.ndarray  # the target's secondary metric
    held_out_loss: np.ndarray
    units: np.ndarray
    final_loss: float  # on the held-out rows, averaged over the jobs


class FittedModel(Protocol):
    """One trained model. Its methods take the inputs that its mask selected."""

    def predict_outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return probabilities or predicted values, (n_rows, n_columns)."""

    def predict_values(self, inputs: np.ndarray) -> np.ndarray | None:
        """Return the predicted values, or None if they follow from `predict_outputs`."""

    def compute_importance(self) -> np.ndarray | None:
        """Return each input's proportion of the total importance, or None if it is unavailable."""

    def to_dict(self) -> dict[str, object] | None:
        """Return the fields of an equivalent network for model.json, or None if there is none."""


class Learner(Protocol):
    """An untrained model, which can be fitted on many subsets of the features at once."""

    @property
    def task(self) -> TaskName: ...

    @property
    def n_averaged(self) -> int:
        """The number of fits, each with a different seed, that a final model averages."""

    @property
    def uses_ridges(self) -> bool:
        """Whether a final model also averages ridge regressions."""

    @property
    def needs_calibration(self) -> bool:
        """Whether its outputs only rank the rows until they are calibrated on inner folds."""

    @property
    def assumes_equal_priors(self) -> bool:
        """Whether its outputs assume equal class priors."""

    @property
    def is_thread_safe(self) -> bool:
        """Whether several fits may run concurrently on threads."""

    def get_search_learner(self) -> Learner:
        """Return the learner that scores a search's candidates: itself, or a cheaper variant."""

    def resolve_seed(self, fallback: int) -> int:
        """Return the seed that the user set, or else `fallback`."""

    def cross_predict(self, folds: Sequence[PreparedFold], jobs: FitJobs, n_jobs: int | None = 1) -> CrossPredictions:
        """Fit every job on every fold. A job's result depends on no other, and is NaN if it diverged."""

    def fit(self, fold: PreparedFold, jobs: FitJobs) -> tuple[list[FittedModel], LearningCurve | None]:
        """Fit one model per job, on its mask's inputs. Held-out rows only give the curve. Divergence raises."""

    def estimate_cost(self, n_rows: int, n_inputs: int) -> float:
        """Return an approximate upper bound on the multiply-adds of one fit."""

    def describe_model(self) -> MethodDescription:
        """Return a description for the methods paragraph."""

    def warm_up(self, on_compile: Callable[[bool], None]) -> bool:
        """Load any compiled code, so that timings exclude it. Return whether other processes can load it too.

        If the code must be compiled, `on_compile` is first called with the same value.
        """
