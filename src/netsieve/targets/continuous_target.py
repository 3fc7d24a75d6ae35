"""A continuous target. The single output column holds the predicted values, in the outcome's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
lazy from sklearn.linear_model import Ridge

from ..common.arrays import assign_quantile_bins, compute_normal_scores, compute_residuals, find_first_rows
from .base import MIN_BETWEEN_VARIANCE, Predictions
from .regression_metrics import MeanAbsoluteError
from .single_column import SingleColumnTarget

_DEFAULT_BIN_COUNT = 5


@dataclass(frozen=True)
class ContinuousHead:
    """The `Head` of a continuous target, whose single output is the predicted value."""

    mean: float  # of the training rows
    n_columns = 1
    calibration_strengths = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 1, 1.1])  # shrinkage factors

    @property
    def column_names(self) -> list[str]:
        return []

    def calibrate_outputs(self, outputs: np.ndarray, strength: float) -> np.ndarray:
        """Shrink `outputs` towards the training mean if `strength` is below 1."""
        return self.mean + strength * (outputs - self.mean)

    def add_offset(self, outputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return offset + outputs - self.mean

    def make_predictions(self, outputs: np.ndarray) -> Predictions:
        return Predictions(outputs, outputs[..., 0])

    def with_class_names(self, names: list[str]) -> Self:
        return self

    def decode_values(self, predicted_values: np.ndarray) -> np.ndarray:
        return predicted_values


@dataclass(frozen=True, eq=False)
class ContinuousTarget(SingleColumnTarget):
    """A continuous target, whose `values` are in the outcome's units."""

    task = "continuous"
    secondary_metric = MeanAbsoluteError()

    @cached_property
    def head(self) -> ContinuousHead:
        return ContinuousHead(float(self.values.mean()) if len(self) else 0.0)

    def remove_offset(self, offset: np.ndarray) -> Self:
        """Return the residuals, shifted so that they have the same `head`."""
        residuals = self.values - offset[:, 0]
        return self.with_values(residuals - residuals.mean() + self.head.mean)

    def compute_weights(self) -> np.ndarray:
        return np.full(len(self), 1 / len(self))

    def assign_strata(self, bin_count: int = _DEFAULT_BIN_COUNT) -> np.ndarray:
        """Return `bin_count` quantile bins, or fewer if many values are tied."""
        return assign_quantile_bins(self.values, bin_count)

    def build_contrasts(self) -> np.ndarray:
        if not np.ptp(self.values):
            return np.empty((0, len(self)), np.float32)
        return ((self.values - self.head.mean) / self.values.std()).astype(np.float32)[None]

    def build_reported_contrasts(self) -> np.ndarray:
        return compute_normal_scores(self.values).T

    def compute_residuals(self, predictors: np.ndarray) -> list[np.ndarray]:
        """Return residuals of the normal scores and of the raw values, since additivity depends on the scale."""
        design = np.column_stack([np.ones(len(self)), predictors])
        scales = self.build_reported_contrasts().T, self.build_contrasts().T.astype(float)
        return [compute_residuals(values, design) for values in scales]

    def fit_additive_model(self, terms: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
        standard_scores = self.build_contrasts()[0].astype(float)
        return Ridge().fit(terms, standard_scores, sample_weight=sample_weights).predict(terms)[:, None]

    def expand_fit(self, fitted: np.ndarray) -> list[np.ndarray]:
        return [fitted**2, fitted**3]

    def build_between_group_target(self, groups: np.ndarray) -> tuple[Self, np.ndarray] | None:
        """Return the group means as a target, if they vary by more than within-group variance would explain."""
        means = (np.bincount(groups, self.values) / np.bincount(groups))[groups]
        n_groups = groups.max() + 1
        variance_within = np.square(self.values - means).sum() / (len(self) - n_groups)
        if variance_within > (1 - MIN_BETWEEN_VARIANCE) * self.values.var(ddof=1):
            return None
        group_target = type(self)(means[find_first_rows(groups)])
        return type(self)(means), group_target.build_reported_contrasts()[:, groups]

    def encode_target(self) -> np.ndarray:
        return self.values[:, None]

    def compute_squared_errors(self, outputs: np.ndarray) -> np.ndarray:
        return np.square(outputs[..., 0] - self.values)

    def compute_loss(self, outputs: np.ndarray) -> np.ndarray:
        return self.compute_squared_errors(outputs).mean(axis=-1)
