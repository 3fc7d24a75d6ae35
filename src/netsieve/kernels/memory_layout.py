"""The memory layout of one network and its samples.

Samples lie along the vector lanes, in blocks small enough to stay in cache from the forward pass to the gradient.
Padding samples have weight zero. Units are numbered outputs first, so those in use are a prefix.

The inputs are stored by input, by sample, or both ways. With one copy, either the forward pass or the gradient must sum
across lanes, so the longer axis lies along them. Two copies avoid that, if they fit in the cache.
"""

from typing import NamedTuple

import numpy as np

from .compilation import compiled, inlined
from .training_config import CASCOR, Samples, TrainingConfig
from .vector import FLOAT_BYTES, LANES, Matrix, get_submatrix, put

CACHE_LINE_BYTES = 64
_LINE_FLOATS = CACHE_LINE_BYTES // FLOAT_BYTES
_BLOCK_FLOATS = 128 * 1024
_MIN_BLOCK_SIZE, _MAX_BLOCK_SIZE = 64, 256
_MAX_DUPLICATED_FLOATS = 32 * 1024
# The cost of summing a vector's lanes, in multiply-adds.
_REDUCTION_COST = 4
_SUMS_IN_FLIGHT = 4  # a multiply-add takes this many cycles

LABEL_ROW, WEIGHT_ROW, FIRST_RESIDUAL_ROW = range(3)  # of `BlockedSamples.targets`


class Layer(NamedTuple):
    """The weights from one kind of source into every unit, and their solver state. All have the same shape."""

    weights: Matrix
    gradient: Matrix
    momentum: Matrix  # Adam's mean gradient, or RPROP's previous gradient sign
    scale: Matrix  # Adam's mean square, or RPROP's step sizes


class NetworkBuffers(NamedTuple):
    """The weights and solver state of one network."""

    n_inputs: int
    from_inputs: Layer  # columns: inputs, bias
    from_hidden: Layer  # columns: hidden units, and the outputs' bias unless they read the inputs


class BlockedSamples(NamedTuple):
    """Samples split into blocks. The last input is always 1. A copy that is not stored has stride 0."""

    n_samples: int
    size: int
    n_sources: int  # the inputs, the constant 1, and any units that will be frozen
    by_input: Matrix  # for each block, a row for each input
    by_sample: Matrix
    targets: Matrix  # a row of labels, one of weights, and in Cascade-Correlation the residuals
    values: Matrix  # one block's outputs, hidden units and ones; contiguous, so they can be read as one long row
    deltas: Matrix
    candidates: Matrix  # for each block, a row of values for each candidate


class BlockedSplit(NamedTuple):
    """The training and held-out samples of one job."""

    training: BlockedSamples
    held_out: BlockedSamples


class SampleBlock(NamedTuple):
    """Views of one block of `BlockedSamples`."""

    by_input: Matrix
    by_sample: Matrix
    targets: Matrix
    n_samples: int  # without padding


@inlined
def round_up(count: int, power_of_two: int) -> int:
    """Round `count` up to a multiple of `power_of_two`."""
    return (count + power_of_two - 1) & -power_of_two


@inlined
def _ceil_divide(count: int, divisor: int) -> int:
    return -(-count // divisor)


@inlined
def pad_count(count: int) -> int:
    """Round `count` up to a multiple of LANES."""
    return round_up(count, LANES)


@inlined
def _count_frozen_units(config: TrainingConfig) -> int:
    """Count the units whose values never change, and that are therefore stored as additional inputs."""
    return config.hidden if config.schedule == CASCOR else 0


@inlined
def _count_residuals(config: TrainingConfig) -> int:
    """Count the residual rows: one per output if there are candidates."""
    return config.outputs if config.candidates else 0


@inlined
def _count_connected_units(config: TrainingConfig) -> int:
    return config.hidden + (config.outputs if config.direct else 0)


@inlined
def _round_to_odd_lines(count: int) -> int:
    """Round `count` up to an odd number of cache lines, so that a column does not map to a single cache set."""
    return ((round_up(count, _LINE_FLOATS) // _LINE_FLOATS) | 1) * _LINE_FLOATS


@compiled
def _allocate_matrix(address: int, rows: int, stride: int) -> tuple[Matrix, int]:
    """Return a matrix at `address`, and the next free address."""
    return Matrix(address, stride), address + round_up(rows * stride * FLOAT_BYTES, CACHE_LINE_BYTES)


@compiled
def _allocate_layer(address: int, units: int, sources: int) -> tuple[Layer, int]:
    weights, address = _allocate_matrix(address, units, pad_count(sources))
    gradient, address = _allocate_matrix(address, units, pad_count(sources))
    momentum, address = _allocate_matrix(address, units, pad_count(sources))
    scale, address = _allocate_matrix(address, units, pad_count(sources))
    return Layer(weights, gradient, momentum, scale), address


@compiled
def _allocate_blocks(address: int, config: TrainingConfig, n_inputs: int, n_samples: int) -> tuple[BlockedSamples, int]:
    units = config.outputs + max(config.hidden, config.candidates)
    sources = n_inputs + 1 + _count_frozen_units(config)
    max_size = min(max((_BLOCK_FLOATS // sources) & -LANES, _MIN_BLOCK_SIZE), _MAX_BLOCK_SIZE)
    n_blocks = max(1, _ceil_divide(n_samples, max_size))
    size = max(LANES, pad_count(_ceil_divide(n_samples, n_blocks)))

    two_copies_fit = n_blocks == 1 and size * sources <= _MAX_DUPLICATED_FLOATS
    # With few units and inputs, a gradient by sample has too few independent sums to fill the pipeline.
    lanes_by_sample = max(pad_count(sources), _SUMS_IN_FLIGHT * LANES // _count_connected_units(config))
    cost_by_sample = n_samples * lanes_by_sample
    cost_by_input = sources * (size + _REDUCTION_COST * LANES)
    stores_both = two_copies_fit and cost_by_sample < cost_by_input
    is_wide = sources > size
    input_stride = _round_to_odd_lines(size) if stores_both or not is_wide else 0
    sample_stride = _round_to_odd_lines(sources) if stores_both or is_wide else 0

    by_input, address = _allocate_matrix(address, n_blocks * sources, input_stride)
    by_sample, address = _allocate_matrix(address, n_blocks * size, sample_stride)
    targets, address = _allocate_matrix(address, FIRST_RESIDUAL_ROW + _count_residuals(config), n_blocks * size)
    values, address = _allocate_matrix(address, units + 1, size)
    deltas, address = _allocate_matrix(address, units, size)
    candidates, address = _allocate_matrix(address, n_blocks * config.candidates, size)
    return BlockedSamples(n_samples, size, sources, by_input, by_sample, targets, values, deltas, candidates), address


@compiled
def allocate_buffers(
    address: int, config: TrainingConfig, n_inputs: int, n_training: int, n_held_out: int
) -> tuple[NetworkBuffers, BlockedSamples, BlockedSamples, int]:
    """Lay out all buffers from `address`. Return the network, the training and held-out blocks, and the end address."""
    units = config.outputs + config.hidden + config.candidates
    training, address = _allocate_blocks(address, config, n_inputs, n_training)
    held_out, address = _allocate_blocks(address, config, n_inputs, n_held_out)
    from_inputs, address = _allocate_layer(address, units, training.n_sources)
    # Cascade-Correlation keeps its candidates' covariances with the residuals here.
    from_hidden, address = _allocate_layer(address, units, max(config.hidden + 1, _count_residuals(config)))
    return NetworkBuffers(n_inputs, from_inputs, from_hidden), training, held_out, address


@compiled
def keep_alive(memory: np.ndarray) -> None:
    """Keep `memory` allocated: Numba frees an array after its last use, and using a raw address does not count."""
    memory[0] = 0


@inlined
def count_blocks(blocks: BlockedSamples) -> int:
    return _ceil_divide(blocks.n_samples, blocks.size)


@inlined
def get_block(blocks: BlockedSamples, index: int) -> SampleBlock:
    start = index * blocks.size
    by_input = get_submatrix(blocks.by_input, index * blocks.n_sources, 0)
    by_sample = get_submatrix(blocks.by_sample, start, 0)
    targets = get_submatrix(blocks.targets, 0, start)
    return SampleBlock(by_input, by_sample, targets, min(blocks.size, blocks.n_samples - start))


@inlined
def _copy_inputs(
    out: Matrix, steps: tuple[int, int], samples: Samples, selected: np.ndarray, start: int, count: int
) -> None:
    """Copy the `selected` inputs to `out`, in the source's memory order. `steps` is (input stride, sample stride)."""
    input_step, sample_step = steps
    if samples.by_sample:
        for i in range(count):
            sample = samples.inputs[start + i]
            for row in range(len(selected)):
                put(out, 0, row * input_step + i * sample_step, sample[np.uint64(selected[row])])
    else:
        for row in range(len(selected)):
            source = samples.inputs[selected[row]]
            for i in range(count):
                put(out, 0, row * input_step + i * sample_step, source[np.uint64(start + i)])
    for i in range(count):
        put(out, 0, len(selected) * input_step + i * sample_step, 1.0)


@compiled
def gather_samples(blocks: BlockedSamples, config: TrainingConfig, samples: Samples, selected: np.ndarray) -> None:
    """Copy the `selected` inputs, with the labels and weights, into zeroed `blocks`."""
    for i in range(blocks.size):
        put(blocks.values, config.outputs + config.hidden, i, 1.0)
    for i in range(blocks.n_samples):
        put(blocks.targets, LABEL_ROW, i, samples.targets[i])
        put(blocks.targets, WEIGHT_ROW, i, samples.sample_weights[i])
    for index, start in enumerate(range(0, blocks.n_samples, blocks.size)):
        block = get_block(blocks, index)
        if block.by_input.stride:
            _copy_inputs(block.by_input, (block.by_input.stride, 1), samples, selected, start, block.n_samples)
        if block.by_sample.stride:
            _copy_inputs(block.by_sample, (1, block.by_sample.stride), samples, selected, start, block.n_samples)
