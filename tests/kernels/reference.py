"""Unoptimised NumPy reference networks. Weights are laid out as in `TrainingResults.weights`."""

import numpy as np
from scipy.special import expit, softmax

from netsieve.kernels.training_config import ARCTANH, CROSS_ENTROPY, LEAST_SQUARES, SQUARED_ERROR

ACTIVATION_FUNCTIONS = [
    (expit, lambda h: h * (1 - h)),
    (np.tanh, lambda h: 1 - h**2),
    (lambda z: np.maximum(z, 0), lambda h: h > 0),
]


def build_connection_mask(config, n_inputs, units):
    outputs, bias = config.outputs, n_inputs
    mask = np.zeros((outputs + config.hidden, bias + 1 + config.hidden), bool)
    mask[:outputs, 0 if config.direct else bias : bias + 1 + units] = True
    for unit in range(units):
        mask[outputs + unit, : bias + 1 + unit * config.cascade] = True
    return mask


def compute_loss_and_gradient(config, weights, X, labels, row_weights, units):
    outputs, first_hidden = config.outputs, X.shape[1] + 1
    function, derivative = ACTIVATION_FUNCTIONS[config.activation]
    signals = np.column_stack([X, np.ones(len(X)), np.zeros((len(X), config.hidden))])
    for unit in range(units):
        signals[:, first_hidden + unit] = function(signals @ weights[outputs + unit])
    net = signals @ weights[:outputs].T
    targets = labels[:, None] == (np.arange(outputs) if outputs > 1 else 1)
    deltas = np.zeros((len(X), len(weights)))
    if config.loss == CROSS_ENTROPY:
        out = softmax(net, axis=1)
        losses, deltas[:, :outputs] = -np.log(out[targets]), out - targets
    elif config.loss == SQUARED_ERROR:
        out = np.tanh(net)
        losses, deltas[:, :outputs] = ((out - targets) ** 2).mean(axis=1), 2 * (out - targets) * (1 - out**2) / outputs
    elif config.loss == ARCTANH:
        out = expit(net)
        error = np.clip(np.log((1 + out - targets) / (1 - out + targets)), -17, 17)
        losses, deltas[:, :outputs] = (error**2).sum(axis=1) / 2, error * (out * (1 - out) + 0.1)
    elif config.loss == LEAST_SQUARES:
        out = net
        losses, deltas[:, 0] = (out[:, 0] - labels) ** 2, 2 * (out[:, 0] - labels)
    deltas *= row_weights[:, None]
    for unit in reversed(range(units)):
        deltas[:, outputs + unit] = (
            deltas @ weights[:, first_hidden + unit] * derivative(signals[:, first_hidden + unit])
        )
    return losses @ row_weights, deltas.T @ signals * build_connection_mask(config, X.shape[1], units), out


def train_adam(config, weights, X, labels, row_weights):
    mean = square = 0
    for t in range(1, config.max_epochs + 1):
        gradient = compute_loss_and_gradient(config, weights, X, labels, row_weights, config.hidden)[1]
        gradient += config.weight_decay * weights * (np.arange(weights.shape[1]) != X.shape[1])
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights = weights - config.learning_rate * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
    return weights


def train_casper(config, initial_weights, X, labels, row_weights):
    """Train for `max_epochs` at every size. `initial_weights` holds each weight's value when its unit is installed."""
    weights = np.zeros_like(initial_weights)
    for units in range(1, config.hidden + 1):
        new_connections = build_connection_mask(config, X.shape[1], units) & ~(
            build_connection_mask(config, X.shape[1], units - 1) & (units > 1)
        )
        weights[new_connections] = initial_weights[new_connections]
        steps, previous_gradient = np.full(weights.shape, 0.2 if units == 1 else 0.001), 0
        if units > 1:
            steps[config.outputs + units - 1] = 0.2
            steps[: config.outputs, X.shape[1] + units] = 0.005
        for t in range(config.max_epochs):
            gradient = compute_loss_and_gradient(config, weights, X, labels, row_weights, units)[1]
            gradient += config.weight_decay * weights * np.abs(weights) * 2 ** (-0.01 * t)
            agreement = gradient * previous_gradient
            steps = np.clip(steps * np.select([agreement > 0, agreement < 0], [1.2, 0.5], 1), 1e-6, 50)
            previous_gradient = np.where(agreement < 0, 0, gradient)
            weights = weights - np.sign(previous_gradient) * steps
    return weights


def compute_output_errors(config, weights, X, labels):
    """Return the output errors of a network with no hidden unit."""
    outputs = compute_loss_and_gradient(
        config._replace(hidden=0), weights.astype(float), X, labels, np.ones(len(X)), 0
    )[2]
    if config.loss == LEAST_SQUARES:
        return 2 * (outputs - labels[:, None])
    return outputs - (labels[:, None] == (np.arange(config.outputs) if config.outputs > 1 else 1))


def compute_covariance_and_gradient(config, weights, X, errors, row_weights):
    """Return Fahlman and Lebiere's S for one candidate, and dS/dw."""
    function, derivative = ACTIVATION_FUNCTIONS[config.activation]
    sources = np.column_stack([X, np.ones(len(X))])
    value = function(sources @ weights)
    centred = errors - row_weights @ errors
    covariances = (row_weights * (value - row_weights @ value)) @ centred
    return np.abs(covariances).sum(), (row_weights * (centred @ np.sign(covariances)) * derivative(value)) @ sources
