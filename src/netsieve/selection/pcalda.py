"""Principal component analysis followed by linear discriminant analysis."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ..common.citations import LUO_2020, MethodDescription
from ..common.errors import StudyError
from ..common.parameter_validation import validate_range
from ..common.seeds import RandomStateLike
from ..learners.learner_factory import LearnerLike
from ..targets.base import Target
from ..validation.dataset import Dataset
from .predictor import Projection
from .principal_components import compute_principal_components
from .procedure_estimator import ProcedureEstimator


@dataclass(repr=False, eq=False)  # scikit-learn supplies the repr, and compares by identity
class PCALDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ProcedureEstimator):
    """Luo's dimensionality reduction: PCA to remove collinearity, then LDA to `n_classes - 1` dimensions.

    `transform` returns the discriminants, and `predict` applies `estimator` to them.

    Parameters
    ----------
    estimator : classifier or None, default=None
        As in `GeneticSelector`.
    n_components : int, default=10
        Number of principal components, capped at the rank of X.
    scaling : {"clipped", "robust", "standard"}, default="clipped"
        As in `score_subsets`.
    random_state : int, RandomState or None, default=None
        As in `GeneticSelector`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> PCALDA().fit_transform(*load_iris(return_X_y=True)).shape
    (150, 2)
    """

    estimator: LearnerLike = None
    _: KW_ONLY
    n_components: int = 10
    scaling: str = "clipped"
    random_state: RandomStateLike = None

    def validate_dataset(self, data: Dataset) -> None:
        if not data.target.spec.is_nominal:
            raise StudyError("lda separates classes, but the target is continuous. Leave it out of --select.")

    def _check_fit_data(self, data: Dataset) -> None:
        self.validate_dataset(data)

    def describe_inputs(self, data: Dataset) -> MethodDescription:
        text = (
            f"all features reduced to at most {self.n_components} principal components and then to linear"
            " discriminants, as in Luo (2020)"
        )
        return MethodDescription(text, (LUO_2020,))

    def fit_projection(self, inputs: np.ndarray, target: Target) -> Projection:
        validate_range("n_components", self.n_components, 1, integer=True)
        if not (inputs != inputs[:, :1]).any():
            return Projection(np.zeros((1, len(inputs))), np.zeros(1))
        matrix, mean, components = compute_principal_components(inputs, self.n_components)
        labels = target.assign_strata()
        classes = np.unique(labels)
        # LDA needs two classes and nonzero within-class variance. Otherwise, keep the principal components.
        if len(classes) > 1 and any(np.ptp(components[labels == label], axis=0).any() for label in classes):
            with np.errstate(invalid="ignore"):  # equal class means leave no variance to explain
                scalings = LinearDiscriminantAnalysis().fit(components, labels).scalings_
            if scalings.size:
                matrix = scalings[:, : len(classes) - 1].T @ matrix
        return Projection(matrix, -matrix @ mean)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Project `X` (n_samples, n_features) onto the discriminants: (n_samples, n_discriminants)."""
        values = self._validate_input(X)
        return self.predictor_.compute_inputs(values).T

    @property
    def _n_features_out(self) -> int:
        return len(self.predictor_.members[0].inputs)
