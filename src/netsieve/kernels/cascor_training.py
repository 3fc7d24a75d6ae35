"""Cascade-Correlation (Fahlman and Lebiere, 1990), with RPROP in place of Quickprop.

A frozen unit's values are computed once, and stored as one more input. So the outputs and the candidates are each a
single layer over the same sources: inputs, bias, frozen units. One matrix holds their weights, with rows for the
outputs, the frozen units and the candidates.

As in the paper, E is an output's error, and S is the sum over outputs of |covariance| between E and a candidate.
"""

import math

import numpy as np

from . import memory_layout
from .activations import apply_activation, apply_output_activation, compute_deltas, multiply_by_derivative, sum_loss
from .backpropagation import compute_input_gradient, compute_net_inputs
from .compilation import compiled, inlined
from .matrix_products import multiply_ab, multiply_abt
from .memory_layout import BlockedSamples, BlockedSplit, Layer, NetworkBuffers, SampleBlock, count_blocks, get_block
from .solvers import BetaPowers, apply_rprop
from .training_config import CROSS_ENTROPY, LEAST_SQUARES, RELU, KernelJobs, TrainingConfig, TrainingResults
from .training_loop import make_training_loop
from .vector import LANES, Matrix, get, get_submatrix, if_less, is_flag_set, load, put, store
from .weights import BIAS_SOURCE, hash_to_uniform


@inlined
def _count_sources(network: NetworkBuffers, units: int) -> int:
    """Count the inputs, the bias and the `units` frozen units."""
    return network.n_inputs + 1 + units


@inlined
def _get_residuals(block: SampleBlock) -> Matrix:
    """Return the residuals, (outputs, samples)."""
    return get_submatrix(block.targets, memory_layout.FIRST_RESIDUAL_ROW, 0)


@inlined
def _get_candidate_weights(network: NetworkBuffers, config: TrainingConfig) -> Matrix:
    return get_submatrix(network.from_inputs.weights, _get_pool_row(config), 0)


@inlined
def _get_pool_row(config: TrainingConfig) -> int:
    return config.outputs + config.hidden


@compiled
def _reset_steps(layer: Layer, first_row: int, n_rows: int, step_size: float) -> None:
    for row in range(first_row, first_row + n_rows):
        for column in range(layer.scale.stride):
            put(layer.scale, row, column, step_size)
            put(layer.momentum, row, column, 0.0)


@inlined
def _update_rows(layer: Layer, first_row: int, n_rows: int, config: TrainingConfig, decay: float) -> None:
    apply_rprop(layer, first_row * layer.weights.stride, (first_row + n_rows) * layer.weights.stride, config, decay)


@compiled
def _draw_weights(
    network: NetworkBuffers, row: int, key: int, sources: np.ndarray, units: int, seed: np.uint64, limit: float
) -> None:
    """Initialize the weights of `row` uniformly in +-`limit`. `key` identifies the unit in the hash."""
    for column in range(len(sources) + 1 + units):
        source = sources[column] if column < len(sources) else BIAS_SOURCE - (column - len(sources))
        put(network.from_inputs.weights, row, column, limit * hash_to_uniform(seed, key, source))


@inlined
def _run_forward_pass(
    network: NetworkBuffers, config: TrainingConfig, units: int, block: SampleBlock, values: Matrix
) -> None:
    compute_net_inputs(values, network.from_inputs.weights, config.outputs, block, _count_sources(network, units))
    apply_output_activation(values, config.outputs, config.loss)


@inlined
def _compute_gradient(
    network: NetworkBuffers, config: TrainingConfig, units: int, blocks: BlockedSamples, with_loss: bool
) -> float:
    n_sources = _count_sources(network, units)
    loss = 0.0
    for index in range(count_blocks(blocks)):
        block = get_block(blocks, index)
        _run_forward_pass(network, config, units, block, blocks.values)
        if with_loss:
            loss += sum_loss(blocks.values, block.targets, config.outputs, config.loss)
        compute_deltas(blocks.deltas, blocks.values, block.targets, config.outputs, config.loss)
        gradient = network.from_inputs.gradient
        compute_input_gradient(gradient, blocks.deltas, config.outputs, block, n_sources, blocks.n_samples, index > 0)
    return loss


@inlined
def _update_outputs(
    network: NetworkBuffers, config: TrainingConfig, units: int, epoch: int, decay: float, beta_powers: BetaPowers
) -> None:
    _update_rows(network.from_inputs, 0, config.outputs, config, decay)


_evaluate, _record_point, _train_outputs = make_training_loop(_run_forward_pass, _compute_gradient, _update_outputs)


@compiled
def _store_residuals(network: NetworkBuffers, config: TrainingConfig, units: int, blocks: BlockedSamples) -> None:
    """Store sample weight times (E - mean E). These sum to 0, so a candidate's mean drops out of S."""
    residual_loss = LEAST_SQUARES if config.loss == LEAST_SQUARES else CROSS_ENTROPY  # deltas equal to weighted E
    for index in range(count_blocks(blocks)):
        block = get_block(blocks, index)
        _run_forward_pass(network, config, units, block, blocks.values)
        compute_deltas(_get_residuals(block), blocks.values, block.targets, config.outputs, residual_loss)
    for row in range(memory_layout.FIRST_RESIDUAL_ROW, memory_layout.FIRST_RESIDUAL_ROW + config.outputs):
        mean = 0.0
        for i in range(blocks.n_samples):
            mean += get(blocks.targets, row, i)
        for i in range(blocks.n_samples):
            sample_weight = get(blocks.targets, memory_layout.WEIGHT_ROW, i)
            put(blocks.targets, row, i, get(blocks.targets, row, i) - mean * sample_weight)


@inlined
def _get_covariances(network: NetworkBuffers) -> Matrix:
    """Return the covariances, (candidates, outputs). They are stored in `from_hidden`, which is otherwise unused."""
    return network.from_hidden.gradient


@inlined
def _compute_covariances(
    network: NetworkBuffers, config: TrainingConfig, n_sources: int, blocks: BlockedSamples
) -> None:
    """Compute the candidates' values and covariances."""
    count = config.candidates
    covariances = _get_covariances(network)
    weights = _get_candidate_weights(network, config)
    for index in range(count_blocks(blocks)):
        block = get_block(blocks, index)
        values = get_submatrix(blocks.candidates, index * count, 0)
        compute_net_inputs(values, weights, count, block, n_sources)
        apply_activation(values, count, config.activation)
        multiply_abt(covariances, values, _get_residuals(block), count, blocks.size, config.outputs, index > 0)


@inlined
def _find_best_candidate(network: NetworkBuffers, config: TrainingConfig) -> tuple[int, float]:
    """Return the candidate with the largest S, and that S. Call `_compute_covariances` first."""
    covariances = _get_covariances(network)
    best, best_score = 0, -1.0
    for candidate in range(config.candidates):
        score = 0.0
        for output in range(config.outputs):
            score += abs(get(covariances, candidate, output))
        if score > best_score:
            best, best_score = candidate, score
    return best, best_score


@inlined
def _compute_pool_gradient(
    network: NetworkBuffers, config: TrainingConfig, n_sources: int, blocks: BlockedSamples
) -> None:
    """Compute the gradient of -S. Call `_compute_covariances` first."""
    count = config.candidates
    signs = _get_covariances(network)  # each covariance is overwritten by minus its sign
    for candidate in range(count):
        for output in range(0, config.outputs, LANES):
            store(signs, candidate, output, if_less(0.0, load(signs, candidate, output), -1.0, 1.0))
    gradient = get_submatrix(network.from_inputs.gradient, _get_pool_row(config), 0)
    for index in range(count_blocks(blocks)):
        block = get_block(blocks, index)
        multiply_ab(blocks.deltas, signs, _get_residuals(block), count, config.outputs, blocks.size, False)
        values = get_submatrix(blocks.candidates, index * count, 0)
        multiply_by_derivative(blocks.deltas, values, count, config.activation)
        compute_input_gradient(gradient, blocks.deltas, count, block, n_sources, blocks.n_samples, index > 0)


@compiled
def _clip_norms(weights: Matrix, n_rows: int, n_sources: int) -> None:
    """Clip each row's L2 norm to 1. A ReLU is unbounded, so larger weights alone would raise S without limit."""
    for row in range(n_rows):
        squared_norm = 0.0
        for column in range(n_sources):
            squared_norm += get(weights, row, column) ** 2
        if squared_norm > 1:
            shrinkage = 1 / math.sqrt(squared_norm)
            for column in range(n_sources):
                put(weights, row, column, shrinkage * get(weights, row, column))


@compiled
def _train_candidates(
    network: NetworkBuffers, config: TrainingConfig, units: int, decay: float, blocks: BlockedSamples, cancel_flag: int
) -> tuple[int, int]:
    """Train the candidates until the largest S stalls. Return the epoch count and the best candidate."""
    _reset_steps(network.from_inputs, _get_pool_row(config), config.candidates, config.step_into_new)
    _store_residuals(network, config, units, blocks)
    n_sources = _count_sources(network, units)
    previous_score = 0.0
    epoch = next_check = 0
    while True:
        _compute_covariances(network, config, n_sources, blocks)
        must_stop = epoch == config.max_epochs or is_flag_set(cancel_flag)
        if must_stop or epoch == next_check:
            best, best_score = _find_best_candidate(network, config)
            if must_stop or (epoch > 0 and best_score - previous_score < config.tol * previous_score):
                return epoch, best
            previous_score = best_score
            next_check += int(config.period)
        _compute_pool_gradient(network, config, n_sources, blocks)
        _update_rows(network.from_inputs, _get_pool_row(config), config.candidates, config, decay)
        if config.activation == RELU:
            _clip_norms(_get_candidate_weights(network, config), config.candidates, n_sources)
        epoch += 1


@compiled
def _add_as_source(weights: Matrix, config: TrainingConfig, n_sources: int, blocks: BlockedSamples) -> None:
    for index in range(count_blocks(blocks)):
        block = get_block(blocks, index)
        compute_net_inputs(blocks.values, weights, 1, block, n_sources)
        apply_activation(blocks.values, 1, config.activation)
        for i in range(block.n_samples):
            if block.by_input.stride:
                put(block.by_input, n_sources, i, get(blocks.values, 0, i))
            if block.by_sample.stride:
                put(block.by_sample, i, n_sources, get(blocks.values, 0, i))


@compiled
def _freeze_candidate(
    network: NetworkBuffers, config: TrainingConfig, units: int, candidate: int, rows: BlockedSplit
) -> None:
    """Install `candidate` as the next hidden unit."""
    weights = network.from_inputs.weights
    n_sources = _count_sources(network, units)
    frozen = get_submatrix(weights, config.outputs + units, 0)
    for column in range(n_sources):
        put(frozen, 0, column, get(weights, _get_pool_row(config) + candidate, column))
    for blocks in rows.training, rows.held_out:
        _add_as_source(frozen, config, n_sources, blocks)


@compiled
def run_job(
    network: NetworkBuffers,
    config: TrainingConfig,
    rows: BlockedSplit,
    sources: np.ndarray,
    jobs: KernelJobs,
    job: int,
    out: TrainingResults,
    cancel_flag: int,
) -> None:
    """Train one network, alternating between the outputs and a candidate pool. Arguments as in `training.run_job`."""
    seed = jobs.seeds[job]
    decay = jobs.weight_decays[job]
    units = epochs = 0
    for output in range(config.outputs):
        _draw_weights(network, output, output, sources, units, seed, config.initial_range)
    while True:
        _reset_steps(network.from_inputs, 0, config.outputs, config.step_elsewhere)
        n_iter, may_grow = _train_outputs(network, config, units, decay, rows, out.curves[job, epochs:], cancel_flag)
        epochs += n_iter
        if units == config.hidden or not may_grow:
            break
        for candidate in range(config.candidates):
            key = config.outputs + units * config.candidates + candidate
            _draw_weights(network, _get_pool_row(config) + candidate, key, sources, units, seed, config.new_unit_range)
        n_iter, best = _train_candidates(network, config, units, decay, rows.training, cancel_flag)
        epochs += n_iter
        _freeze_candidate(network, config, units, best, rows)
        units += 1

    _record_point(out.curves[job], epochs, network, config, units, rows)
    n_sources = _count_sources(network, units)
    out.held_out_loss[job] = _evaluate(network, config, units, rows.held_out, out.outputs[job])[0]
    out.epochs[job] = epochs
    out.units[job] = units
    if out.weights.size:
        for row in range(config.outputs + units):
            for column in range(n_sources):
                out.weights[job, row, column] = get(network.from_inputs.weights, row, column)
