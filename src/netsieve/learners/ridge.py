"""Closed-form ridge regressions, which are averaged with the default networks.

An exact kernel would have to store the training rows. Random Fourier features (Rahimi and Recht, 2007) approximate it,
so that a fitted model is only weights. Inputs are (n_inputs, n_rows).
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtri, softmax

from ..targets.base import Target

MAX_KERNEL_INPUTS = 128
_CHUNK_SIZE = 1024
_N_LAPLACE_FREQUENCIES = 1024
_LAPLACE_GAMMA = 1.5  # the kernel is exp(-gamma x distance / mean distance)
_N_GAUSSIAN_FREQUENCIES = 512
_GAUSSIAN_GAMMA = 0.15
_RELEVANCE_OFFSET = 0.02
_ABSENT_CLASS_LOGIT = -30.0  # the logit of a class that is absent from the training rows


def _compute_fourier_features(frequencies: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return Fourier features, (n_rows, 2 x n_frequencies), with unit row norms.

    They are float32, in which NumPy's sine is far faster.
    """
    phases = (inputs.T @ frequencies.T.astype(inputs.dtype, copy=False)).astype(np.float32, copy=False)
    features = np.empty((len(phases), 2, len(frequencies)), np.float32)
    np.cos(phases, out=features[:, 0])
    np.sin(phases, out=features[:, 1])
    features *= len(frequencies) ** -0.5
    return features.reshape(len(phases), 2 * len(frequencies))


@dataclass(frozen=True)
class Ridge:
    """A ridge regression fitted on some inputs or on their Fourier features. The field names are keys of model.json."""

    inputs: np.ndarray  # the indices of the inputs that it uses
    frequencies: np.ndarray | None  # (n_frequencies, n_inputs), or None for a linear model
    weights: np.ndarray  # (n_columns, n_terms)
    offsets: np.ndarray  # (n_columns,)
    share: float  # its weight in the ensemble's outputs

    def predict_outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_columns). Several columns are classes, and go through a softmax."""
        selected = inputs[self.inputs].astype(np.float64)
        outputs = np.empty((selected.shape[1], len(self.offsets)))
        for start in range(0, len(outputs), _CHUNK_SIZE):
            chunk = selected[:, start : start + _CHUNK_SIZE]
            terms = chunk.T if self.frequencies is None else _compute_fourier_features(self.frequencies, chunk)
            outputs[start : start + _CHUNK_SIZE] = terms @ self.weights.T + self.offsets
        return softmax(outputs, axis=1) if len(self.offsets) > 1 else outputs


@cache
def _draw_frequencies(n_frequencies: int, kernel: Literal["laplace", "gaussian"]) -> np.ndarray:
    """Return (n_frequencies, MAX_KERNEL_INPUTS) frequencies for `kernel`.

    They come from a Latin hypercube, which approximates the kernel better than independent draws.
    """
    midpoints = (np.arange(n_frequencies)[:, None] + 0.5) / n_frequencies
    quantiles = np.random.default_rng(0).permuted(np.tile(midpoints, MAX_KERNEL_INPUTS), axis=0)
    if kernel == "laplace":
        return np.tan(np.pi * (quantiles - 0.5))  # Cauchy's quantiles, since that is the kernel's Fourier transform
    return ndtri(quantiles)


def _compute_relevances(inputs: np.ndarray, target: Target) -> np.ndarray:
    """Return the magnitude of each input's correlation with `target`."""
    sample_weights = target.compute_weights()
    encoded = target.encode_target()
    centred = encoded - sample_weights @ encoded
    covariances = inputs @ (centred * sample_weights[:, None]).astype(inputs.dtype)
    variances = np.square(inputs) @ sample_weights - np.square(inputs @ sample_weights)
    max_variance = np.max(sample_weights @ np.square(centred))
    return np.sqrt(np.square(covariances).sum(axis=1) / (np.maximum(variances, 0) * max_variance + 1e-12))


def _select_relevant(relevances: np.ndarray) -> np.ndarray:
    return np.sort(np.argsort(-relevances, kind="stable")[:MAX_KERNEL_INPUTS])


def _compute_mean_distances(inputs: np.ndarray) -> np.ndarray:
    """Return each input's mean absolute difference between two rows."""
    n_rows = inputs.shape[1]
    coefficients = 2 * np.arange(n_rows) + 1 - n_rows  # times each sorted value is added, minus times subtracted
    return np.sort(inputs, axis=1) @ coefficients * 2 / n_rows**2


def _invert_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return the inverse of a positive definite float32 matrix."""
    cholesky, _ = lapack.spotrf(matrix, lower=True)
    inverse_factor, _ = lapack.strtri(cholesky, lower=True)
    return inverse_factor.T @ inverse_factor


def compute_logit_scale(logits: np.ndarray, sample_weights: np.ndarray) -> float:
    """Return the root of the weighted mean of each row's variance of `logits`: a measure of confidence."""
    return float(np.sqrt(sample_weights @ logits.var(axis=1)))


def _build_laplace_frequencies(inputs: np.ndarray, relevances: np.ndarray) -> np.ndarray:
    """Return (n_frequencies, n_inputs). An input's weight in the distance increases with its relevance."""
    input_weights = np.sqrt(relevances + _RELEVANCE_OFFSET)
    scales = _LAPLACE_GAMMA * input_weights / (input_weights @ _compute_mean_distances(inputs) + 1e-6)
    return (_draw_frequencies(_N_LAPLACE_FREQUENCIES, "laplace")[:, : len(inputs)] * scales).round(4)


def _build_gaussian_frequencies(inputs: np.ndarray) -> np.ndarray:
    """Return (n_frequencies, n_inputs)."""
    scale = np.sqrt(_GAUSSIAN_GAMMA / (inputs.var(axis=1).sum() + 1e-6))
    return (_draw_frequencies(_N_GAUSSIAN_FREQUENCIES, "gaussian")[:, : len(inputs)] * scale).round(4)


def fit_laplace_kernel(
    inputs: np.ndarray, indices: np.ndarray, target: Target, logit_scale: float, weight: float
) -> Ridge:
    """Fit a Laplace kernel classifier on `inputs[indices]`. Like a forest, it can fit step functions.

    Its logits are scaled to `logit_scale`. `weight` is its weight in the ensemble.
    """
    relevances = _compute_relevances(inputs[indices], target)
    kept = _select_relevant(relevances)
    selected = inputs[indices[kept]]
    frequencies = _build_laplace_frequencies(selected, relevances[kept])
    features = _compute_fourier_features(frequencies, selected)

    sample_weights = target.compute_weights()
    encoded = target.encode_target()
    centred = (encoded - sample_weights @ encoded).astype(np.float32)
    kernel = features @ features.T + 1  # the 1 is an intercept
    kernel[np.diag_indices(len(kernel))] += 1 / (len(kernel) * sample_weights)
    inverse = _invert_matrix(kernel)
    duals = inverse @ centred

    # Leave-one-out predictions are biased towards the larger classes, like those of new rows, so subtract their mean.
    loo_predictions = centred - duals / inverse.diagonal()[:, None]  # the leave-one-out predictions, in closed form
    bias = sample_weights @ loo_predictions
    is_seen = encoded.any(axis=0)
    scale = logit_scale / (compute_logit_scale((loo_predictions - bias)[:, is_seen], sample_weights) + 1e-6)
    offsets = np.where(is_seen, scale * (duals.sum(axis=0) - bias), _ABSENT_CLASS_LOGIT)
    weights = scale * (duals.T @ features).astype(np.float64)
    return Ridge(indices[kept], frequencies, weights, offsets, weight)


class RidgePath(NamedTuple):
    """Fits of a continuous outcome, at several penalties."""

    inputs: np.ndarray  # as in `Ridge`
    frequencies: np.ndarray | None
    weights: np.ndarray  # (n_penalties, n_terms)
    offsets: np.ndarray  # (n_penalties,)

    def predict_values(self, inputs: np.ndarray) -> np.ndarray:
        """Return the predicted values, (n_penalties, n_rows)."""
        selected = inputs[self.inputs]
        terms = selected if self.frequencies is None else _compute_fourier_features(self.frequencies, selected).T
        return self.weights @ terms + self.offsets[:, None]

    def to_ridge(self, weight: float) -> Ridge:
        """Convert a path with one penalty to a `Ridge`, with `weight` as its weight in the ensemble."""
        return Ridge(*self, weight)


def fit_linear_path(inputs: np.ndarray, indices: np.ndarray, target: Target, penalties: np.ndarray) -> RidgePath:
    """Fit linear ridge regressions on `inputs[indices]`. `penalties` are multiples of the inputs' total variance."""
    terms = inputs[indices].astype(np.float64)
    term_means = terms.mean(axis=1)
    terms -= term_means[:, None]
    intercept = target.values.mean()
    centred = target.values - intercept
    is_wide = len(terms) > len(target)
    gram = terms.T @ terms if is_wide else terms @ terms.T
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    total_variance = gram.trace() / len(target) + 1e-9
    regularised = eigenvalues.clip(0) + penalties[:, None] * total_variance
    if is_wide:
        duals = centred @ eigenvectors / regularised @ eigenvectors.T
        weights = duals @ terms.T
    else:
        weights = terms @ centred @ eigenvectors / regularised @ eigenvectors.T
    return RidgePath(indices, None, weights, intercept - weights @ term_means)


def fit_gaussian_path(inputs: np.ndarray, indices: np.ndarray, target: Target, penalties: np.ndarray) -> RidgePath:
    """Fit Gaussian kernel ridge regressions on `inputs[indices]`. The kernel is wide, so the fit is nearly linear."""
    if len(indices) > MAX_KERNEL_INPUTS:
        indices = indices[_select_relevant(_compute_relevances(inputs[indices], target))]
    selected = inputs[indices]
    frequencies = _build_gaussian_frequencies(selected)
    features = _compute_fourier_features(frequencies, selected)
    term_means = features.mean(axis=0)
    features -= term_means
    intercept = target.values.mean()
    centred = target.values - intercept
    kernel = (features @ features.T).astype(np.float64)
    identity = np.eye(len(features))
    duals = np.array([lapack.dposv(kernel + penalty * identity, centred)[1] for penalty in penalties])
    weights = duals @ features
    return RidgePath(indices, frequencies, weights, intercept - weights @ term_means)
