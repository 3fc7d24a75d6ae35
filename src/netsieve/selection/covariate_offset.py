"""Offsets: the model of the features learns only what the covariates' regression and the sites' means leave."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..learners.additive import AdditiveClassifier, AdditiveRegressor
from ..validation.dataset import Dataset, RowOffsets
from .predictor import CovariateOffset


def _count_cases(data: Dataset) -> int:
    """Return the number of cases. A subject is one case, unless both its target and its covariates vary."""
    subjects = data.grouping.subjects
    if data.target.is_constant_within(subjects):
        return len(np.unique(subjects))
    covariates = data.columns.get_values(data.rows, np.arange(data.n_features, data.n_columns))
    return len(pd.DataFrame(covariates.T).assign(subject=subjects).drop_duplicates())


def build_covariate_regression(data: Dataset) -> AdditiveClassifier | AdditiveRegressor:
    estimator_type = AdditiveClassifier if data.target.spec.has_probabilities else AdditiveRegressor
    return estimator_type(row_weight=_count_cases(data) / data.n_rows)


def _remove_outputs(data: Dataset, outputs: np.ndarray) -> Dataset:
    return replace(data, target=data.target.remove_offset(outputs), offset=RowOffsets(data.target, outputs))


def fit_covariate_offset(data: Dataset, scaling: str) -> tuple[CovariateOffset, Dataset]:
    """Return the regression on the covariates of `data`, and `data` with a target of what that leaves."""
    preprocessor = data.fit_preprocessor(scaling, np.arange(data.n_columns) >= data.n_features)
    inputs = data.prepare_rows(preprocessor).inputs.T
    regression = build_covariate_regression(data).fit(inputs, data.target.values).model_
    n_columns = data.target.head.n_columns
    if data.target.spec.has_probabilities:
        regression = regression.expand_classes(np.unique(data.target.values), n_columns)
    outputs = regression.predict_outputs(inputs, n_columns)
    return CovariateOffset(preprocessor, regression), _remove_outputs(data, outputs)


def remove_covariate_offset(data: Dataset, offset: CovariateOffset) -> Dataset:
    """Return `data` with a target of what `offset`, which was fitted to other rows, leaves."""
    return _remove_outputs(data, offset.compute_outputs(data.values, data.target.head))


def remove_site_means(data: Dataset) -> Dataset:
    """Return `data` with a target in which its sites do not differ, so that identifying them gains a model nothing."""
    sites, weights = data.grouping.held_out_units, data.target.compute_weights()
    totals = np.column_stack([np.bincount(sites, weights * column) for column in data.target.encode_target().T])
    return replace(data, target=data.target.remove_offset(totals[sites] / np.bincount(sites, weights)[sites, None]))
