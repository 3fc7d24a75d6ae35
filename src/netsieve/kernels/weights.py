"""Weight initialization, Casper's unit installation, and conversion to and from `TrainingResults.weights`.

A weight is a hash of (seed, unit, source), not a draw from a stream, so it does not depend on the vector width. With
`shared_start`, a source is an input's index in the whole table, so it does not depend on the other inputs either.
"""

import math

import numpy as np

from .backpropagation import get_first_input_row
from .compilation import compiled, inlined
from .memory_layout import NetworkBuffers
from .training_config import CASPER, TrainingConfig
from .vector import Matrix, get, put

BIAS_SOURCE = -1  # inputs are sources 0, 1, ..., and hidden units -2, -3, ...


@compiled
def hash_to_uniform(seed: np.uint64, unit: int, source: int) -> float:
    """Return the SplitMix64 hash of (seed, unit, source), scaled to [-1, 1)."""
    z = seed + np.uint64((unit << 32) + source) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(40)) * 2.0**-23 - 1.0


@compiled
def _draw_from_inputs(network: NetworkBuffers, row: int, sources: np.ndarray, seed: np.uint64, limit: float) -> None:
    for column in range(network.n_inputs):
        put(network.from_inputs.weights, row, column, limit * hash_to_uniform(seed, row, sources[column]))
    put(network.from_inputs.weights, row, network.n_inputs, limit * hash_to_uniform(seed, row, BIAS_SOURCE))


@compiled
def _draw_from_hidden(network: NetworkBuffers, row: int, unit: int, seed: np.uint64, limit: float) -> None:
    put(network.from_hidden.weights, row, unit, limit * hash_to_uniform(seed, row, BIAS_SOURCE - 1 - unit))


@compiled
def initialize_weights(
    network: NetworkBuffers, config: TrainingConfig, sources: np.ndarray, fan_in: int, seed: np.uint64
) -> None:
    """Draw weights uniformly in +-1/sqrt(fan-in). Casper starts with one unit, and uses +-`config.initial_range`."""
    units = 1 if config.schedule == CASPER else config.hidden
    for row in range(config.outputs + units):
        is_output = row < config.outputs
        reads_inputs = row >= get_first_input_row(config)
        n_sources = units if is_output else 0
        if reads_inputs:
            n_sources += fan_in
        limit = config.initial_range if config.schedule == CASPER else 1 / math.sqrt(n_sources)
        if reads_inputs:
            _draw_from_inputs(network, row, sources, seed, limit)
        if is_output:
            for unit in range(units if config.direct else units + 1):
                _draw_from_hidden(network, row, unit, seed, limit)


@compiled
def reset_steps(network: NetworkBuffers, config: TrainingConfig, units: int) -> None:
    """Reset Casper's step sizes: L1 into the newest unit, L2 from it, L3 elsewhere. The first network is all L1."""
    newest = config.outputs + units - 1
    for row in range(newest + 1):
        step_size = config.step_into_new if row == newest or units == 1 else config.step_elsewhere
        for layer in network.from_inputs, network.from_hidden:
            for column in range(layer.scale.stride):
                put(layer.scale, row, column, step_size)
                put(layer.momentum, row, column, 0.0)
        if row < config.outputs and units > 1:
            put(network.from_hidden.scale, row, units - 1, config.step_from_new)


@compiled
def install_unit(
    network: NetworkBuffers, config: TrainingConfig, unit: int, sources: np.ndarray, seed: np.uint64
) -> None:
    """Draw the weights into and out of Casper's new unit."""
    row = config.outputs + unit
    _draw_from_inputs(network, row, sources, seed, config.new_unit_range)
    for earlier in range(unit):
        _draw_from_hidden(network, row, earlier, seed, config.new_unit_range)
    for output in range(config.outputs):
        _draw_from_hidden(network, output, unit, seed, config.new_unit_range)


@inlined
def _locate_weight(network: NetworkBuffers, config: TrainingConfig, row: int, column: int) -> tuple[Matrix, int]:
    """Return the matrix and the column that hold entry (row, column) of `TrainingResults.weights`."""
    bias = network.n_inputs
    if column > bias:
        return network.from_hidden.weights, column - bias - 1
    if column == bias and row < get_first_input_row(config):
        return network.from_hidden.weights, config.hidden
    return network.from_inputs.weights, column


@compiled
def load_weights(network: NetworkBuffers, config: TrainingConfig, weights: np.ndarray) -> None:
    """Copy `weights`, one job's entry of `TrainingResults.weights`, into `network`."""
    for row in range(config.outputs + config.hidden):
        for column in range(network.n_inputs + 1 + config.hidden):
            matrix, index = _locate_weight(network, config, row, column)
            put(matrix, row, index, weights[row, column])


@compiled
def store_weights(network: NetworkBuffers, config: TrainingConfig, weights: np.ndarray) -> None:
    """Copy the weights of `network` to `weights`, one job's entry of `TrainingResults.weights`."""
    for row in range(config.outputs + config.hidden):
        for column in range(network.n_inputs + 1 + config.hidden):
            matrix, index = _locate_weight(network, config, row, column)
            weights[row, column] = get(matrix, row, index)
