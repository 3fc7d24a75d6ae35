"""The covariates-only regression, against which the gain from the features is measured."""

import numpy as np

from ...common.citations import MethodDescription
from ...common.native_threads import limit_native_threads
from ...common.text_formatting import format_conjunction
from ...learners.additive_terms import MAX_INPUTS_WITH_PRODUCTS, MAX_VALUES_WITHOUT_SPLINE
from ...learners.sklearn_adapter import SklearnLearner
from ...results.components import COVARIATES_ALONE
from ...saved.predictor_schema import SavedPredictor, SavedReference
from ...selection.covariate_offset import build_covariate_regression, fit_covariate_offset
from ...selection.procedure import Procedure
from ...validation.dataset import Dataset
from .arms import ArmRole, ArmSpec


def describe_covariate_terms(data: Dataset) -> str:
    """Return the kinds of term in the regression on the covariates of `data`, as text."""
    covariates = data.select_covariates()
    value_counts = np.array([len(np.unique(column)) for column in covariates.values.T])
    has_splines = bool((value_counts[~covariates.categorical] > MAX_VALUES_WITHOUT_SPLINE).any())
    input_count = np.where(covariates.categorical, value_counts, 1).sum()
    has_products = covariates.n_features > 1 and bool(input_count <= MAX_INPUTS_WITH_PRODUCTS)
    return format_conjunction(["linear terms", *["cubic splines"] * has_splines, *["pairwise products"] * has_products])


def make_covariate_baseline(data: Dataset) -> ArmSpec:
    description = MethodDescription("a regression on the covariates alone")
    learner = SklearnLearner(build_covariate_regression(data), description, is_thread_safe=True)
    return ArmSpec(COVARIATES_ALONE, Procedure(learner), ArmRole.REFERENCE)


@limit_native_threads()
def fit_covariate_baseline(data: Dataset, headline: SavedPredictor, scaling: str) -> SavedReference:
    """Fit the covariates-only regression on all rows. `scaling` is that of the saved `headline`."""
    offset, _ = fit_covariate_offset(data, scaling)
    return SavedReference.from_offset(offset, headline.to_preprocessor())
