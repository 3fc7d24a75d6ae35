"""A fitted procedure, which maps raw feature values to predictions."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..learners.additive_terms import AdditiveFit
from ..learners.base import FittedModel
from ..learners.ridge import Ridge
from ..targets.base import Head, Predictions
from ..validation.preprocessing import Preprocessor


class Projection(NamedTuple):
    """An affine map from preprocessed inputs to components."""

    matrix: np.ndarray  # (n_components, n_inputs)
    offset: np.ndarray  # (n_components,)

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        return self.matrix.astype(inputs.dtype) @ inputs + self.offset[:, None]

    def with_passthrough(self, n_inputs: int) -> Projection:
        """Return this projection extended by `n_inputs` trailing inputs that pass through unchanged."""
        if not n_inputs:
            return self
        matrix = np.pad(self.matrix, (0, n_inputs))
        matrix[-n_inputs:, -n_inputs:] = np.eye(n_inputs)
        return Projection(matrix, np.pad(self.offset, (0, n_inputs)))


class EnsembleMember(NamedTuple):
    """One fitted model of an ensemble, with the inputs that it reads."""

    inputs: np.ndarray  # indices of the preprocessed inputs that it uses
    fitted: FittedModel


class CovariateOffset(NamedTuple):
    """The covariates' regression, to which a model of the features adds."""

    preprocessor: Preprocessor
    regression: AdditiveFit

    def compute_outputs(self, values: np.ndarray, head: Head) -> np.ndarray:
        return self.regression.predict_outputs(self.preprocessor.transform(values).T, head.n_columns)


@dataclass(frozen=True)
class Predictor:
    """A pipeline of preprocessing, an optional projection, and the average of its members' outputs."""

    head: Head
    preprocessor: Preprocessor
    projection: Projection | None
    members: tuple[EnsembleMember, ...]
    calibration: float = 1.0
    ridges: tuple[Ridge, ...] = ()  # use only the members' inputs; the members get the remaining weight
    offset: CovariateOffset | None = None

    def drop_unused_inputs(self) -> Self:
        """Return a copy without the inputs that no member uses."""
        if self.projection is not None:
            return self
        used_inputs = np.unique(np.concatenate([member.inputs for member in self.members]))
        members = tuple(EnsembleMember(np.searchsorted(used_inputs, inputs), fitted) for inputs, fitted in self.members)
        ridges = tuple(replace(ridge, inputs=np.searchsorted(used_inputs, ridge.inputs)) for ridge in self.ridges)
        return replace(self, preprocessor=self.preprocessor.select_inputs(used_inputs), members=members, ridges=ridges)

    def compute_inputs(self, values: np.ndarray) -> np.ndarray:
        inputs = self.preprocessor.transform(values)
        return inputs if self.projection is None else self.projection.transform(inputs)

    def average_members(self, inputs: np.ndarray) -> np.ndarray:
        return np.mean([member.fitted.predict_outputs(inputs[member.inputs]) for member in self.members], axis=0)

    def _combine_outputs(self, values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        outputs = max(0, 1 - sum(ridge.share for ridge in self.ridges)) * self.average_members(inputs)
        for ridge in self.ridges:
            outputs += ridge.share * ridge.predict_outputs(inputs)
        outputs = self.head.calibrate_outputs(outputs, self.calibration)
        return self.head.add_offset(outputs, self.offset.compute_outputs(values, self.head)) if self.offset else outputs

    def compute_outputs(self, values: np.ndarray) -> np.ndarray:
        """Map `values` (n_rows, n_features) to calibrated outputs (n_rows, n_columns)."""
        return self._combine_outputs(values, self.compute_inputs(values))

    def predict(self, values: np.ndarray) -> Predictions:
        inputs = self.compute_inputs(values)
        predictions = self.head.make_predictions(self._combine_outputs(values, inputs))
        first, *others = self.members
        if not others and (predicted_values := first.fitted.predict_values(inputs[first.inputs])) is not None:
            return predictions._replace(predicted_values=predicted_values)
        return predictions

    def compute_importance(self, n_features: int) -> np.ndarray | None:
        """Return each feature's relative importance, or None if there is a projection or a member provides none."""
        importances = np.zeros(n_features)
        for inputs, fitted in self.members:
            if self.projection is not None or (input_importances := fitted.compute_importance()) is None:
                return None
            np.add.at(importances, self.preprocessor.features[inputs], input_importances / len(self.members))
        return importances
