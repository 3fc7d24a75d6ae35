"""Conversion of class probabilities between priors: the class proportions that the probabilities assume."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.optimize import minimize

from .base import Target

MODEL_THRESHOLD_NOTE = "The model uses its own decision threshold, so it may not predict the most probable class."
_TINY = 1e-300
_CALIBRATION_TOLERANCE = 0.1  # relative to each class's proportion
_INTERCEPT_PENALTY = 0.1  # a model whose probabilities are all 0 or 1 has no finite unpenalised intercepts
_MAX_INTERCEPT = 20


def _compute_sample_weights(groups: np.ndarray, is_per_group: bool) -> np.ndarray:
    return 1 / np.bincount(groups)[groups] if is_per_group else np.ones(len(groups))


def _reweight_probabilities(probabilities: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Apply Bayes' rule for priors that are multiplied by `factors`."""
    weighted = (probabilities + _TINY) * factors
    return weighted / weighted.sum(axis=-1, keepdims=True)


def _invert_priors(priors: np.ndarray) -> np.ndarray:
    """Return 1 / `priors`, with 0 for a class that was absent from training, so that it stays impossible."""
    return 1 / np.where(priors > 0, priors, np.inf)


class Prevalence(NamedTuple):
    """The class proportions of a model's training set, used to convert its outputs to probabilities."""

    priors: np.ndarray  # (n_classes,), or with a leading axis where each case has its own model
    is_balanced: bool  # the model was trained with equal class weights, so its outputs assume uniform priors
    adjustment: np.ndarray | None = None  # factors on the class odds from `fit_adjustment`, shaped like `priors`

    @classmethod
    def from_target(cls, training: Target, groups: np.ndarray, is_balanced: bool) -> Self:
        """Use the class proportions of `training` as `priors`, counting each group once if `is_balanced`, else rows."""
        sample_weights = _compute_sample_weights(groups, is_balanced)
        return cls(sample_weights @ training.encode_target() / sample_weights.sum(), is_balanced)

    def fit_adjustment(self, outputs: np.ndarray, target: Target, groups: np.ndarray) -> np.ndarray | None:
        """Return the `adjustment` that makes the mean probabilities equal the class proportions of `target`.

        `outputs` are out-of-fold, (n_rows, n_classes). The result is None if the means are already within
        `_CALIBRATION_TOLERANCE`. Its logarithms are the intercepts of a multinomial logistic regression whose offset is
        the log probabilities.
        """
        sample_weights = _compute_sample_weights(groups, self.is_balanced)
        class_totals = sample_weights @ target.encode_target()
        probabilities = self.to_probabilities(outputs)
        if np.allclose(sample_weights @ probabilities, class_totals, rtol=_CALIBRATION_TOLERANCE):
            return None

        def compute_loss_and_gradient(intercepts: np.ndarray) -> tuple[float, np.ndarray]:
            odds = (probabilities + _TINY) * np.exp(intercepts)
            sums = odds.sum(axis=1)
            shrinkage = _INTERCEPT_PENALTY * intercepts
            loss = sample_weights @ np.log(sums) - (class_totals - shrinkage / 2) @ intercepts
            return loss, sample_weights / sums @ odds - class_totals + shrinkage

        start = np.zeros(len(class_totals))
        bounds = [(-_MAX_INTERCEPT, _MAX_INTERCEPT)] * len(start)
        return np.exp(minimize(compute_loss_and_gradient, start, jac=True, bounds=bounds).x)

    @property
    def _factors(self) -> np.ndarray | None:
        """The factor on each class's odds that converts outputs to probabilities, or None if they are the same."""
        if self.adjustment is None:
            return self.priors if self.is_balanced else None
        return self.adjustment * self.priors if self.is_balanced else self.adjustment

    def to_probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """Convert the model's `outputs` to probabilities under `priors`."""
        return outputs if self._factors is None else _reweight_probabilities(outputs, self._factors)

    def to_outputs(self, probabilities: np.ndarray) -> np.ndarray:
        """Invert `to_probabilities`. The predicted class has the largest output, not the largest probability."""
        factors = self._factors
        return probabilities if factors is None else _reweight_probabilities(probabilities, _invert_priors(factors))

    def convert_to_uniform_priors(self, probabilities: np.ndarray) -> np.ndarray:
        """Convert `probabilities` from `self.priors` to uniform priors, which makes different folds comparable."""
        return _reweight_probabilities(probabilities, _invert_priors(self.priors))

    def convert_to_priors(self, priors: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Convert `probabilities` from `self.priors` to `priors`."""
        return _reweight_probabilities(probabilities, priors * _invert_priors(self.priors))

    def describe_priors(self, classes: Sequence[object], group_noun: str, user_priors: np.ndarray | None = None) -> str:
        """Return a sentence that lists the prior of each of `classes`. `user_priors` overrides `self.priors`."""
        priors = self.priors if user_priors is None else user_priors
        assumed = "; ".join(f"{100 * prior:.3g}% for {name}" for name, prior in zip(classes, priors, strict=True))
        if user_priors is not None:
            return f"Probabilities assume these prevalences: {assumed}."
        noun = group_noun if self.is_balanced else "row"
        return f"Probabilities assume the prevalences among the study's {noun}s: {assumed}."

    def describe_threshold(
        self, classes: Sequence[object], positive: int | None, user_priors: np.ndarray | None = None
    ) -> str:
        """Return a sentence on the decision threshold of a model that predicts the class with the largest output.

        For two `classes`, it gives the threshold of the class with code `positive`, or of the rarer class if that is
        None. `user_priors` overrides `self.priors`.
        """
        if not self.is_balanced or (self.adjustment is not None and len(classes) > 2):
            return MODEL_THRESHOLD_NOTE
        if len(classes) > 2:
            return "Classes are weighted equally, so the one with the highest probability / prevalence is predicted."
        priors = self.priors if user_priors is None else user_priors
        reported = int(priors.argmin()) if positive is None else positive
        factors = priors if self.adjustment is None else priors * self.adjustment
        rule = f"predicts {classes[reported]} above a probability of {factors[reported] / factors.sum():.3g}"
        return f"Classes are weighted equally, so the final model {rule}."
