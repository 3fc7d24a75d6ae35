"""Conversion of an estimator, or None for the default model, to a `Learner`."""

from .base import Estimator, Learner
from .default_networks import DefaultNetworkLearner, get_default_learner
from .network_estimator import NetworkEstimator
from .network_learner import NetworkLearner
from .sklearn_adapter import SklearnLearner

type LearnerLike = Estimator | DefaultNetworkLearner | SklearnLearner | None  # None is the default


def to_learner(model: LearnerLike) -> Learner:
    """Return the `Learner` that fits `model`. None is the default classifier."""
    if model is None:
        return get_default_learner()
    if isinstance(model, DefaultNetworkLearner | SklearnLearner):
        return model
    if isinstance(model, NetworkEstimator):
        return NetworkLearner(model)
    return SklearnLearner(model)
