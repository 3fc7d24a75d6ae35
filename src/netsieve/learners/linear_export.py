"""Export of any fitted estimator as a network without hidden units, if the two are equivalent.

That holds for linear models, and for pipelines that scale, project or select columns before one.
"""

from collections.abc import Callable

import numpy as np

from .network import Network, OutputScale

_CELLS_PER_CHUNK = 2**22
_STEP = 2.0**-2  # exact in float32, and too small to saturate a probability
_N_PROBES = 200
_PROBE_SCALES = np.array([0.3, 1, 3, 10])
_TOLERANCE = 1e-4
_TINY = 1e-300
_N_CURVATURE_ROWS = 8
_MAX_CURVATURE = 0.01
_MIN_PRECISE_PROBABILITY = 1e-3

type _PredictFunction = Callable[[np.ndarray], np.ndarray]  # takes (n_inputs, n_rows)


def _estimate_weights(predict_outputs: _PredictFunction, n_inputs: int) -> np.ndarray:
    """Return (n_outputs, n_inputs + 1): the slopes, by a finite difference along each input, and then the bias."""
    at_zero = predict_outputs(np.zeros((n_inputs, 1)))
    chunk_size = max(1, _CELLS_PER_CHUNK // n_inputs)
    starts = range(0, n_inputs, chunk_size)
    steps = (_STEP * np.eye(n_inputs, min(chunk_size, n_inputs - start), -start) for start in starts)
    slopes = (np.vstack([predict_outputs(chunk) for chunk in steps]) - at_zero) / _STEP
    return np.vstack([slopes, at_zero]).T.astype(np.float32)


def _build_tangent_network(predict_outputs: _PredictFunction, inputs: np.ndarray) -> Network:
    """Return the linear network that matches `predict_outputs` at the origin and one step along each input."""
    n_inputs = len(inputs)
    (at_zero,) = predict_outputs(np.zeros((n_inputs, 1)))
    if len(at_zero) == 1:
        loss = "least_squares"
        scale = OutputScale(float(at_zero[0]), float(predict_outputs(inputs).std()) or 1.0)
        weights = _estimate_weights(lambda steps: scale.standardize_values(predict_outputs(steps)), n_inputs)
    else:
        loss = "cross_entropy"
        scale = OutputScale()
        weights = _estimate_weights(lambda steps: np.log(predict_outputs(steps).clip(_TINY)), n_inputs)
    return Network(weights, hidden=0, activation="relu", loss=loss, direct=True, cascade=False, scale=scale)


def _is_clearly_nonlinear(predict_outputs: _PredictFunction, inputs: np.ndarray) -> bool:
    """Return whether the outputs are clearly nonlinear between the origin and the first rows of `inputs`.

    This rejects most nonlinear models without a finite difference along every input.
    """
    rows = inputs[:, :_N_CURVATURE_ROWS]
    path_outputs = np.array([predict_outputs(fraction * rows) for fraction in (0, 0.5, 1)])  # (3, n_rows, n_outputs)
    if path_outputs.shape[2] == 1:
        link_values = path_outputs / (predict_outputs(inputs).std() or 1.0)
    else:
        is_precise = path_outputs.min(axis=(0, 2)) > _MIN_PRECISE_PROBABILITY
        link_values = np.diff(np.log(path_outputs[:, is_precise]), axis=2)  # log odds
    return bool(np.any(np.abs(np.diff(link_values, n=2, axis=0)) > _MAX_CURVATURE))


def to_linear_network(
    predict_outputs: _PredictFunction, predict_values: _PredictFunction, inputs: np.ndarray
) -> Network | None:
    """Return the equivalent linear network, or None if there is none.

    It must agree on the training `inputs`, (n_inputs, n_rows), and on random inputs both near to and far from them.
    """
    if _is_clearly_nonlinear(predict_outputs, inputs):
        return None
    network = _build_tangent_network(predict_outputs, inputs)
    probes = np.random.default_rng(0).normal(size=(len(inputs), _N_PROBES)) * np.resize(_PROBE_SCALES, _N_PROBES)
    test_inputs = np.hstack([inputs, probes])
    outputs = network.predict_outputs(test_inputs)
    if network.n_outputs > 1 and not np.array_equal(outputs.argmax(axis=1), predict_values(test_inputs)):
        return None  # the estimator has a custom decision threshold
    max_difference = np.abs(outputs - predict_outputs(test_inputs)).max()
    return network if max_difference < _TOLERANCE * network.scale.std else None
