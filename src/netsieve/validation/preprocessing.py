"""Imputation, scaling and one-hot encoding, fitted on training rows only.

Preprocessed arrays have shape (n_inputs, n_samples), the layout that the trainer reads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..kernels.training_config import MAX_INPUT_MAGNITUDE

_ROBUST_DESCRIPTION = "values scaled by median and interquartile range"
SCALINGS = {
    "clipped": f"{_ROBUST_DESCRIPTION}, and softly clipped at 3",
    "robust": _ROBUST_DESCRIPTION,
    "standard": "values scaled by mean and standard deviation",
}
SOFT_CLIP = 3.0
_TINY = np.finfo(float).tiny


def describe_scaling(scaling: str, has_missing_values: bool) -> str:
    """Return the methods paragraph's text for `scaling`, a key of `SCALINGS`."""
    imputation = f"missing values filled with the {'mean' if scaling == 'standard' else 'median'}; "
    return imputation * has_missing_values + SCALINGS[scaling]


def compute_mean_and_std(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard deviation of each row of `columns`, ignoring missing values."""
    present = ~np.isnan(columns)
    count = np.maximum(present.sum(axis=1), 1)
    mean = columns.sum(axis=1, where=present) / count
    return mean, np.sqrt(np.square(columns - mean[:, None]).sum(axis=1, where=present) / count)


def compute_median_and_scale(
    quartiles: np.ndarray, get_columns: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median and scale: the IQR, or the standard deviation where the IQR is 0."""
    low, median, high = quartiles
    scale = high - low
    if (has_zero_iqr := ~(scale > 0)).any():
        median = np.nan_to_num(median)
        scale[has_zero_iqr] = compute_mean_and_std(get_columns(has_zero_iqr))[1]
    return median, scale


def _invert_scale(centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return `1 / scale`, or 0 for a column that is constant in training and so carries no information."""
    return 1 / np.where(scale > 1e-14 * np.abs(centre) + _TINY, scale, np.inf)


@dataclass(frozen=True)
class Preprocessor:
    """A mapping from features to model inputs: one for each numeric feature and each category seen in training."""

    features: np.ndarray  # (n_inputs,) the column that each input comes from
    categories: np.ndarray  # (n_inputs,) the category code that it indicates, or NaN for a numeric input
    centre: np.ndarray  # (n_inputs,) also the imputed value
    factor: np.ndarray  # (n_inputs,) 1 / scale
    clip: float | None

    @classmethod
    def from_statistics(cls, features: np.ndarray, centre: np.ndarray, scale: np.ndarray, scaling: str) -> Self:
        clip = SOFT_CLIP if scaling == "clipped" else None
        return cls(features, np.full(len(features), np.nan), centre, _invert_scale(centre, scale), clip)

    def with_categories(self, is_categorical: np.ndarray, columns: np.ndarray) -> Self:
        """One-hot encode the inputs in `is_categorical`, with the codes in `columns` (n_categorical, n_samples)."""
        seen = [np.unique(column[~np.isnan(column)]) for column in columns]
        codes = [levels if len(levels) else np.array([-1.0]) for levels in seen]
        widths = np.ones(len(self.features), int)
        widths[is_categorical] = [len(levels) for levels in codes]
        encoded = self.select_inputs(np.repeat(np.arange(len(widths)), widths))
        is_category = np.repeat(is_categorical, widths)
        encoded.categories[is_category] = np.concatenate(codes)
        encoded.centre[is_category] = 0
        encoded.factor[is_category] = 1
        return encoded

    def select_inputs(self, inputs: np.ndarray) -> Self:
        features, categories = self.features[inputs], self.categories[inputs]
        return type(self)(features, categories, self.centre[inputs], self.factor[inputs], self.clip)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Map (n_samples, n_features) to float32 (n_inputs, n_samples). An unseen category is encoded as zeros."""
        columns = values.T[self.features]
        is_category = ~np.isnan(self.categories)
        columns[is_category] = columns[is_category] == self.categories[is_category, None]
        columns -= self.centre[:, None]
        columns *= self.factor[:, None]
        inputs = np.clip(columns, -MAX_INPUT_MAGNITUDE, MAX_INPUT_MAGNITUDE, out=columns).astype(np.float32)
        inputs[np.isnan(inputs)] = 0
        if self.clip is not None:
            inputs /= np.sqrt(1 + np.square(inputs / self.clip))
        return inputs


def scale_within_groups(values: np.ndarray, groups: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Scale the numeric columns by each group's median and IQR. The target is not used."""
    scaled = values.copy()
    numbers = values[:, ~categorical]
    by_group = pd.DataFrame(numbers).groupby(groups)
    quartiles = np.stack([by_group.quantile(level) for level in (0.25, 0.5, 0.75)], axis=1)
    for group, group_quartiles in zip(np.unique(groups), quartiles, strict=True):
        rows = numbers[groups == group]
        centre, scale = compute_median_and_scale(group_quartiles, rows.T.__getitem__)
        scaled[np.ix_(groups == group, ~categorical)] = (rows - centre) * _invert_scale(centre, scale)
    return scaled
