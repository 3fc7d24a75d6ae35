"""The JSON schema of a fitted predictor."""

from typing import Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat

from ..common.versioned_documents import FrozenModel
from ..learners.additive_terms import AdditiveFit, AdditiveTerms
from ..learners.network import Network, OutputScale, count_outputs
from ..learners.ridge import Ridge
from ..selection.predictor import CovariateOffset, EnsembleMember, Predictor, Projection
from ..targets.base import Head
from ..validation.preprocessing import Preprocessor


class StrictModel(FrozenModel):
    """A schema that rejects unknown keys, since ignoring a part of the model would give wrong predictions."""

    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")


class SavedInput(StrictModel):
    """One input of the predictor: a feature, or the indicator of one of its categories, and its scaling."""

    feature: NonNegativeInt
    category: int | None
    centre: float
    factor: float


class SavedProjection(StrictModel):
    """The stored form of `Projection`."""

    matrix: list[list[float]]
    offset: list[float]


class SavedNetwork(StrictModel):
    """The stored form of `EnsembleMember`: a network and the indices of its inputs."""

    inputs: list[NonNegativeInt] = Field(min_length=1)
    hidden: NonNegativeInt
    activation: Literal["sigmoid", "tanh", "relu"]
    loss: Literal["cross_entropy", "squared_error", "arctanh", "least_squares"]
    direct: bool
    cascade: bool
    weights: list[list[float]]
    scale: tuple[float, float] = (0.0, 1.0)  # the centre and scale of a linear output

    def to_member(self) -> EnsembleMember:
        architecture = self.model_dump(exclude={"inputs", "weights", "scale"})
        network = Network(np.array(self.weights, np.float32), **architecture, scale=OutputScale(*self.scale))
        return EnsembleMember(np.array(self.inputs), network)

    def is_compatible(self, n_inputs: int, head: Head) -> bool:
        n_units = count_outputs(head.n_columns, self.loss) + self.hidden
        has_valid_shape = np.shape(self.weights) == (n_units, len(self.inputs) + 1 + self.hidden)
        matches_head = (self.loss == "least_squares") == (head.n_columns == 1)
        return has_valid_shape and matches_head and max(self.inputs) < n_inputs and (self.direct or not self.cascade)


class SavedRidge(StrictModel):
    """The stored form of `Ridge`."""

    inputs: list[NonNegativeInt] = Field(min_length=1)
    frequencies: list[list[float]] | None
    weights: list[list[float]]
    offsets: list[float]
    share: float = Field(ge=0, le=1)

    @classmethod
    def from_ridge(cls, ridge: Ridge) -> Self:
        return cls.model_validate({name: np.asarray(value).tolist() for name, value in vars(ridge).items()})

    def to_ridge(self) -> Ridge:
        frequencies = None if self.frequencies is None else np.array(self.frequencies)
        return Ridge(np.array(self.inputs), frequencies, np.array(self.weights), np.array(self.offsets), self.share)

    def is_compatible(self, n_inputs: int, head: Head) -> bool:
        n_terms = len(self.inputs) if self.frequencies is None else 2 * len(self.frequencies)
        has_valid_frequencies = self.frequencies is None or np.shape(self.frequencies)[1:] == (len(self.inputs),)
        has_valid_shape = np.shape(self.weights) == (head.n_columns, n_terms) and len(self.offsets) == head.n_columns
        return has_valid_frequencies and has_valid_shape and max(self.inputs) < n_inputs


class SavedReference(StrictModel):
    """The covariate-only regression: a model's offset, or the reference that `evaluate` compares it with."""

    inputs: list[NonNegativeInt] = Field(min_length=1)
    knots: list[list[float]]  # by input; empty for a linear term
    means: list[float]
    weights: list[list[float]]  # (n_terms, n_outputs)
    offsets: list[float]

    @classmethod
    def from_offset(cls, offset: CovariateOffset, preprocessor: Preprocessor) -> Self:
        """Store `offset` by its indices among the inputs of `preprocessor`, which was fitted to the same rows."""
        inputs, fitted = np.flatnonzero(np.isin(preprocessor.features, offset.preprocessor.features)), offset.regression
        return cls(
            inputs=inputs.tolist(),
            knots=[list(fitted.terms.knots.get(index, ())) for index in range(len(inputs))],
            means=fitted.terms.means.tolist(),
            weights=fitted.weights.tolist(),
            offsets=fitted.offsets.tolist(),
        )

    def to_regression(self) -> AdditiveFit:
        knots = {index: np.array(positions) for index, positions in enumerate(self.knots) if positions}
        return AdditiveFit(AdditiveTerms(knots, np.array(self.means)), np.array(self.weights), np.array(self.offsets))

    def to_offset(self, preprocessor: Preprocessor) -> CovariateOffset:
        return CovariateOffset(preprocessor.select_inputs(np.array(self.inputs)), self.to_regression())

    def is_compatible(self, n_inputs: int, head: Head) -> bool:
        has_valid_inputs = max(self.inputs) < n_inputs and len(self.knots) == len(self.means) == len(self.inputs)
        are_increasing = all(len(knots) != 1 and (np.diff(knots) > 0).all() for knots in self.knots)
        n_outputs = 1 if head.n_columns <= 2 else head.n_columns
        if not (has_valid_inputs and are_increasing and len(self.offsets) == n_outputs):
            return False
        return np.shape(self.weights) == (self.to_regression().terms.n_terms, n_outputs)


class SavedPredictor(StrictModel):
    """The stored form of `Predictor`."""

    inputs: list[SavedInput]
    clip: PositiveFloat | None
    projection: SavedProjection | None
    networks: list[SavedNetwork] = Field(min_length=1)
    ridges: list[SavedRidge] = Field(default_factory=list)
    sharpness: PositiveFloat
    offset: SavedReference | None = None

    @staticmethod
    def from_predictor(predictor: Predictor) -> SavedPredictor | None:
        """Return the serialisable form of `predictor`, or None if a member cannot be serialised."""
        networks = []
        for inputs, fitted in predictor.members:
            if (fields := fitted.to_dict()) is None:
                return None
            networks.append(SavedNetwork.model_validate({"inputs": inputs.tolist(), **fields}))
        preprocessor = predictor.preprocessor
        arrays = preprocessor.features, preprocessor.categories, preprocessor.centre, preprocessor.factor
        saved_inputs = [
            SavedInput(feature=feature, category=None if np.isnan(code) else int(code), centre=centre, factor=factor)
            for feature, code, centre, factor in zip(*(array.tolist() for array in arrays), strict=True)
        ]
        projection = None
        if source := predictor.projection:
            projection = SavedProjection(matrix=source.matrix.tolist(), offset=source.offset.tolist())
        return SavedPredictor(
            inputs=saved_inputs,
            clip=preprocessor.clip,
            projection=projection,
            networks=networks,
            ridges=[SavedRidge.from_ridge(ridge) for ridge in predictor.ridges],
            sharpness=predictor.calibration,
            offset=predictor.offset and SavedReference.from_offset(predictor.offset, preprocessor),
        )

    def to_preprocessor(self) -> Preprocessor:
        by_input = [[item.feature, item.category, item.centre, item.factor] for item in self.inputs]
        features, categories, centre, factor = np.array(by_input, float).T
        return Preprocessor(features.astype(int), categories, centre, factor, self.clip)

    def to_predictor(self, head: Head) -> Predictor:
        projection = None
        if self.projection:
            projection = Projection(np.array(self.projection.matrix), np.array(self.projection.offset))
        members = tuple(network.to_member() for network in self.networks)
        ridges = tuple(ridge.to_ridge() for ridge in self.ridges)
        preprocessor = self.to_preprocessor()
        offset = self.offset.to_offset(preprocessor) if self.offset else None
        return Predictor(head, preprocessor, projection, members, self.sharpness, ridges, offset)

    def _validate_shapes(self, n_features: int, head: Head) -> None:
        """Raise ValueError unless each stage fits the one before it, from `n_features` features to `head`."""
        if unknown := [item.feature for item in self.inputs if item.feature >= n_features]:
            raise ValueError(f"inputs do not fit the {n_features} features; got feature index {unknown[0]}")
        n_inputs = len(self.inputs)
        if self.offset and not self.offset.is_compatible(n_inputs, head):
            raise ValueError(f"offset does not fit the {n_inputs} inputs and the target")
        if self.projection:
            shape, expected = np.shape(self.projection.matrix), (len(self.projection.offset), n_inputs)
            if shape != expected:
                raise ValueError(f"projection.matrix has shape {shape}; expected {expected}")
            n_inputs = len(self.projection.offset)
        for field, parts in ("networks", self.networks), ("ridges", self.ridges):
            if not all(part.is_compatible(n_inputs, head) for part in parts):
                raise ValueError(f"{field} do not fit the {n_inputs} inputs and the target")
