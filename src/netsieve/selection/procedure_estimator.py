"""The scikit-learn interface of a procedure: a classifier or a regressor, depending on its learner."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from ..common.native_threads import limit_native_threads
from ..common.parameter_validation import reorder_columns
from ..common.seeds import to_seed
from ..validation.dataset import Dataset
from .procedure import Procedure, Selection

_INPUT_CHECKS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class ProcedureEstimator(Procedure):
    """A `Procedure` with scikit-learn's `fit`, `predict` and `score`."""

    def _is_classifier(self) -> bool:
        return self.get_learner().task == "classes"

    def _check_fit_data(self, data: Dataset) -> None:
        """Warn or raise if the data passed to `fit` is unsuitable for this procedure."""

    def _set_fitted_attributes(self, selection: Selection) -> None:
        """Set the fitted attributes that are specific to the subclass."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Select features and fit the model.

        `X` is (n_samples, n_features), unscaled, and may have missing values. Inner folds keep each of `groups` whole.
        """
        values, targets = validate_data(self, X, y, ensure_min_samples=2, **_INPUT_CHECKS)
        data = Dataset.from_arrays(values, targets, groups, self.get_learner().task)
        with limit_native_threads():
            self._check_fit_data(data)
            result = self.fit_predictor(data, to_seed(self.random_state))
        if self._is_classifier():
            self.classes_ = data.target.head.decode_values(np.arange(data.target.head.n_columns))
        self.predictor_ = result.predictor
        self.support_ = result.selection.mask
        self.search_score_ = result.selection.search_score
        self._set_fitted_attributes(result.selection)
        return self

    def _validate_input(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, reorder_columns(self, X), reset=False, **_INPUT_CHECKS)

    @available_if(_is_classifier)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return class probabilities of shape (n_samples, n_classes), in the order of `classes_`."""
        values = self._validate_input(X)
        with limit_native_threads():
            return self.predictor_.compute_outputs(values)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return predictions of shape (n_samples,), in the labels or units of `y`."""
        values = self._validate_input(X)
        with limit_native_threads():
            return self.predictor_.head.decode_values(self.predictor_.predict(values).predicted_values)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of a classifier, or the R2 of a regressor."""
        metric = accuracy_score if self._is_classifier() else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        if self._is_classifier():
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        else:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        return tags
