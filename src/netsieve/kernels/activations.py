"""Activation and loss functions, applied to a block of samples.

Branches on the activation are outside the loops. A block's rows are contiguous, so several units are processed as one
long row.
"""

import math
from collections.abc import Callable

from . import vector
from .compilation import compiled, inlined
from .elementary_functions import exp_nonpositive, log, sigmoid, tanh
from .memory_layout import LABEL_ROW, WEIGHT_ROW
from .training_config import ARCTANH, CROSS_ENTROPY, LEAST_SQUARES, SIGMOID, SQUARED_ERROR, TANH
from .vector import LANES, Lanes, Matrix, load, map_columns, store

_MIN_PROBABILITY = 1e-30
_FLAT_SPOT_OFFSET = 0.1  # Fahlman's offset, so that a saturated sigmoid with a wrong output still has a gradient
_MAX_ARCTANH = 17.0
_MIN_RATIO, _MAX_RATIO = math.exp(-_MAX_ARCTANH), math.exp(_MAX_ARCTANH)


def _make_in_place_kernel(function: Callable) -> Callable:
    return map_columns(lambda i, values: store(values, 0, i, function(load(values, 0, i))))


def _make_derivative_kernel(derivative: Callable) -> Callable:
    """Return a kernel that multiplies `deltas` by `derivative(y)`, where `y` holds the units' activations."""
    return map_columns(lambda i, deltas, y: store(deltas, 0, i, load(deltas, 0, i) * derivative(load(y, 0, i))))


_apply_sigmoid, _apply_tanh = _make_in_place_kernel(sigmoid), _make_in_place_kernel(tanh)
# LLVM would turn a maximum into a masked store, which on AMD costs as much as a sigmoid.
_apply_relu = _make_in_place_kernel(inlined(lambda x: 0.5 * (x + vector.absolute(x))))
_propagate_sigmoid = _make_derivative_kernel(inlined(lambda value: value - value * value))
_propagate_tanh = _make_derivative_kernel(inlined(lambda value: 1.0 - value * value))
_propagate_relu = _make_derivative_kernel(inlined(lambda value: vector.if_less(0.0, value, 1.0, 0.0)))


@compiled
def apply_activation(values: Matrix, n_rows: int, activation: int) -> None:
    """Apply `activation` in place to the first `n_rows` rows of `values`."""
    if activation == SIGMOID:
        _apply_sigmoid(n_rows * values.stride, values)
    elif activation == TANH:
        _apply_tanh(n_rows * values.stride, values)
    else:
        _apply_relu(n_rows * values.stride, values)


@compiled
def multiply_by_derivative(deltas: Matrix, values: Matrix, n_rows: int, activation: int) -> None:
    """Multiply `n_rows` rows of `deltas` in place by the derivative of `activation`, given its outputs `values`."""
    if activation == SIGMOID:
        _propagate_sigmoid(n_rows * values.stride, deltas, values)
    elif activation == TANH:
        _propagate_tanh(n_rows * values.stride, deltas, values)
    else:
        _propagate_relu(n_rows * values.stride, deltas, values)


@map_columns
def _apply_binary_softmax(i: int, values: Matrix) -> None:
    second = sigmoid(load(values, 1, i) - load(values, 0, i))
    store(values, 0, i, 1.0 - second)
    store(values, 1, i, second)


@map_columns
def _apply_softmax(i: int, values: Matrix, n_rows: int) -> None:
    max_logit = load(values, 0, i)
    for row in range(1, n_rows):
        max_logit = vector.maximum(max_logit, load(values, row, i))
    summed = vector.splat(0.0, i)
    for row in range(n_rows):
        power = exp_nonpositive(load(values, row, i) - max_logit)
        store(values, row, i, power)
        summed += power
    reciprocal = 1.0 / summed
    for row in range(n_rows):
        store(values, row, i, load(values, row, i) * reciprocal)


@compiled
def apply_output_activation(values: Matrix, n_outputs: int, loss: int) -> None:
    """Apply the output function of `loss` in place to the first `n_outputs` rows of `values`."""
    if loss == LEAST_SQUARES:
        return
    if loss != CROSS_ENTROPY:
        activation = TANH if loss == SQUARED_ERROR else SIGMOID
        apply_activation(values, n_outputs, activation)
    elif n_outputs == 2:
        _apply_binary_softmax(values.stride, values)
    else:
        _apply_softmax(values.stride, values, n_outputs)


@inlined
def _encode_target(labels: Lanes, n_outputs: int, row: int) -> Lanes:
    """Return 1 where the label is the class of output `row`, else 0. A single output represents class 1."""
    return vector.if_equal(labels, 1 if n_outputs == 1 else row, 1.0, 0.0)


def _make_delta_kernel(delta: Callable) -> Callable:
    """Return a kernel that writes `delta(error, value)` times the sample weight, for each output."""
    delta = inlined(delta)

    @map_columns
    def write_deltas(i: int, deltas: Matrix, values: Matrix, targets: Matrix, n_outputs: int, scale: float) -> None:
        labels = load(targets, LABEL_ROW, i)
        sample_weights = load(targets, WEIGHT_ROW, i) * scale
        for row in range(n_outputs):
            value = load(values, row, i)
            error = value - _encode_target(labels, n_outputs, row)
            store(deltas, row, i, sample_weights * delta(error, value))

    return write_deltas


@inlined
def _compute_arctanh(error: Lanes) -> Lanes:
    """Return ln((1 + error) / (1 - error)), clipped to +-17."""
    return log(vector.minimum(vector.maximum((1.0 + error) / (1.0 - error), _MIN_RATIO), _MAX_RATIO))


_cross_entropy_deltas = _make_delta_kernel(lambda error, y: error)
_squared_error_deltas = _make_delta_kernel(lambda error, y: error * (1.0 - y * y))
_arctanh_deltas = _make_delta_kernel(lambda error, y: _compute_arctanh(error) * (y - y * y + _FLAT_SPOT_OFFSET))


@map_columns
def _write_least_squares_deltas(i: int, deltas: Matrix, values: Matrix, targets: Matrix) -> None:
    error = load(values, 0, i) - load(targets, LABEL_ROW, i)
    store(deltas, 0, i, 2.0 * load(targets, WEIGHT_ROW, i) * error)


@compiled
def compute_deltas(deltas: Matrix, values: Matrix, targets: Matrix, n_outputs: int, loss: int) -> None:
    """Write to `deltas` the error at each output's net input. `targets` has a label row and a weight row."""
    if loss == CROSS_ENTROPY:
        _cross_entropy_deltas(values.stride, deltas, values, targets, n_outputs, 1.0)
    elif loss == SQUARED_ERROR:
        _squared_error_deltas(values.stride, deltas, values, targets, n_outputs, 2 / n_outputs)
    elif loss == LEAST_SQUARES:
        _write_least_squares_deltas(values.stride, deltas, values, targets)
    else:
        _arctanh_deltas(values.stride, deltas, values, targets, n_outputs, 1.0)


@compiled
def sum_loss(values: Matrix, targets: Matrix, n_outputs: int, loss: int) -> float:
    """Return the loss of one block's outputs `values`, summed with the sample weights in `targets`."""
    summed = vector.splat(0.0)
    for i in range(0, values.stride, LANES):
        sample_loss = vector.splat(0.0)
        for row in range(n_outputs):
            value = load(values, row, i)
            labels = load(targets, LABEL_ROW, i)
            target = _encode_target(labels, n_outputs, row)
            error = value - (labels if loss == LEAST_SQUARES else target)
            if loss == CROSS_ENTROPY:
                sample_loss += value * target
            elif loss == ARCTANH:
                arctanh_error = _compute_arctanh(error)
                sample_loss += 0.5 * arctanh_error * arctanh_error
            else:
                sample_loss += error * error * (1.0 / n_outputs)
        if loss == CROSS_ENTROPY:
            sample_loss = 0.0 - log(vector.maximum(sample_loss, _MIN_PROBABILITY))
        summed += sample_loss * load(targets, WEIGHT_ROW, i)
    return vector.sum_lanes(summed)


@inlined
def _sum_absolute_errors(values: Matrix, targets: Matrix) -> float:
    summed = vector.splat(0.0)
    for i in range(0, values.stride, LANES):
        error = vector.absolute(load(values, 0, i) - load(targets, LABEL_ROW, i))
        summed += vector.if_less(0.0, load(targets, WEIGHT_ROW, i), error, 0.0)
    return vector.sum_lanes(summed)


@inlined
def _count_correct(values: Matrix, targets: Matrix, n_outputs: int) -> float:
    correct = vector.splat(0.0)
    for i in range(0, values.stride, LANES):
        max_output = load(values, 0, i)
        predicted = vector.if_less(0.5, max_output, 1.0, 0.0) if n_outputs == 1 else vector.splat(0.0)
        for row in range(1, n_outputs):
            predicted = vector.if_less(max_output, load(values, row, i), row, predicted)
            max_output = vector.maximum(max_output, load(values, row, i))
        has_weight = vector.if_less(0.0, load(targets, WEIGHT_ROW, i), 1.0, 0.0)
        correct += vector.if_equal(predicted, load(targets, LABEL_ROW, i), has_weight, 0.0)
    return vector.sum_lanes(correct)


@compiled
def sum_score(values: Matrix, targets: Matrix, n_outputs: int, loss: int) -> float:
    """Return the sum behind a learning curve's secondary metric: correct predictions, or absolute errors."""
    if loss == LEAST_SQUARES:
        return _sum_absolute_errors(values, targets)
    return _count_correct(values, targets, n_outputs)
