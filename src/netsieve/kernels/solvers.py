"""Weight updates: Adam, gradient descent, and RPROP with Casper's annealed weight decay."""

import math

from .backpropagation import get_first_input_row
from .compilation import inlined
from .memory_layout import Layer, NetworkBuffers
from .training_config import ADAM, RPROP, TrainingConfig
from .vector import LANES, Lanes, absolute, get, if_less, load, maximum, minimum, put, sqrt, store

BETA_1, BETA_2 = 0.9, 0.999
_EPSILON = 1e-8

type BetaPowers = tuple[float, float]  # BETA_1 and BETA_2, raised to the number of updates so far


@inlined
def add_annealed_decay(gradient: Lanes, weight: Lanes, strength: float) -> Lanes:
    """Return `gradient` plus the decay term of Luo's equation 4, where `strength` is k * 2 ** (-0.01 t).

    The paper prints a minus sign, which would grow the weights.
    """
    return gradient + strength * weight * absolute(weight)


@inlined
def _apply_adam(layer: Layer, start: int, stop: int, rate: float, epsilon: float, decay: float) -> None:
    for i in range(start, stop, LANES):
        weight = load(layer.weights, 0, i)
        gradient = load(layer.gradient, 0, i) + decay * weight
        mean = BETA_1 * load(layer.momentum, 0, i) + (1 - BETA_1) * gradient
        square = BETA_2 * load(layer.scale, 0, i) + (1 - BETA_2) * gradient * gradient
        store(layer.momentum, 0, i, mean)
        store(layer.scale, 0, i, square)
        store(layer.weights, 0, i, weight - rate * mean / (sqrt(square) + epsilon))


@inlined
def _apply_gradient_descent(layer: Layer, start: int, stop: int, rate: float, decay: float) -> None:
    for i in range(start, stop, LANES):
        weight = load(layer.weights, 0, i)
        store(layer.weights, 0, i, weight - rate * (load(layer.gradient, 0, i) + decay * weight))


@inlined
def apply_rprop(layer: Layer, start: int, stop: int, config: TrainingConfig, decay: float) -> None:
    """Apply one iRprop- update. Only signs are stored, since the product of two small gradients underflows."""
    for i in range(start, stop, LANES):
        weight = load(layer.weights, 0, i)
        size = load(layer.scale, 0, i)
        gradient = add_annealed_decay(load(layer.gradient, 0, i), weight, decay)
        sign = if_less(gradient, 0.0, -1.0, if_less(0.0, gradient, 1.0, 0.0))
        agreement = sign * load(layer.momentum, 0, i)
        size = if_less(0.0, agreement, minimum(size * config.step_growth, config.max_step), size)
        size = if_less(agreement, 0.0, maximum(size * config.step_shrinkage, config.min_step), size)
        sign = if_less(agreement, 0.0, 0.0, sign)
        store(layer.momentum, 0, i, sign)
        store(layer.scale, 0, i, size)
        store(layer.weights, 0, i, weight - sign * size)


@inlined
def _cancel_bias_decay(layer: Layer, first: int, last: int, bias: int, decay: float) -> None:
    """Subtract from the bias gradients the decay that the update then adds to every gradient."""
    for row in range(first, last):
        put(layer.gradient, row, bias, get(layer.gradient, row, bias) - decay * get(layer.weights, row, bias))


@inlined
def update_weights(
    network: NetworkBuffers, config: TrainingConfig, units: int, epoch: int, decay: float, beta_powers: BetaPowers
) -> None:
    """Update every weight in use. `epoch` counts from the last unit's installation; `beta_powers` debias Adam."""
    last = config.outputs + units
    last_hidden_row = last if config.cascade else config.outputs
    for layer, first_row, last_row, bias in (
        (network.from_inputs, get_first_input_row(config), last, network.n_inputs),
        (network.from_hidden, 0, last_hidden_row, config.hidden),
    ):
        start = first_row * layer.weights.stride
        stop = last_row * layer.weights.stride
        if config.solver == RPROP:
            apply_rprop(layer, start, stop, config, decay * 2.0 ** (-config.annealing * epoch))
            continue
        if decay:
            _cancel_bias_decay(layer, first_row, last_row, bias, decay)
        if config.solver == ADAM:
            correction = math.sqrt(1 - beta_powers[1])
            rate = config.learning_rate * correction / (1 - beta_powers[0])
            _apply_adam(layer, start, stop, rate, _EPSILON * correction, decay)
        else:
            _apply_gradient_descent(layer, start, stop, config.learning_rate, decay)
