"""The forward and backward passes. A feed-forward network and a cascade differ only in their connections."""

from .activations import apply_activation, apply_output_activation, compute_deltas, multiply_by_derivative, sum_loss
from .compilation import inlined
from .matrix_products import multiply_ab, multiply_abt, multiply_abt_prefetching, multiply_atb
from .memory_layout import BlockedSamples, NetworkBuffers, SampleBlock, get_block, pad_count
from .training_config import TrainingConfig
from .vector import Matrix, get_submatrix

_FLOATS_IN_CACHE = 2**19


@inlined
def get_first_input_row(config: TrainingConfig) -> int:
    """Return the first weight row that reads the inputs: an output's if `config.direct`, otherwise a hidden unit's."""
    return 0 if config.direct else config.outputs


@inlined
def _count_output_sources(config: TrainingConfig, units: int) -> int:
    """Count the hidden units, plus the row of ones after them if the outputs have no bias among the input weights."""
    return units if config.direct else units + 1


@inlined
def compute_net_inputs(net_inputs: Matrix, weights: Matrix, n_units: int, block: SampleBlock, n_sources: int) -> None:
    """Write to `net_inputs` the weighted sums of the first `n_sources` sources of `block`, for `n_units` units."""
    if block.by_input.stride:
        multiply_ab(net_inputs, weights, block.by_input, n_units, n_sources, net_inputs.stride, False)
    else:
        multiply_abt(net_inputs, weights, block.by_sample, n_units, pad_count(n_sources), net_inputs.stride, False)


@inlined
def compute_input_gradient(
    gradient: Matrix, deltas: Matrix, n_units: int, block: SampleBlock, n_sources: int, n_samples: int, add: bool
) -> None:
    """Write the gradient of the weights in `compute_net_inputs`. `n_samples` is the total over all blocks."""
    if block.by_sample.stride:
        multiply_ab(gradient, deltas, block.by_sample, n_units, block.n_samples, pad_count(n_sources), add)
    elif n_samples * n_sources > _FLOATS_IN_CACHE:  # hardware prefetching misses the next forward pass's reads
        multiply_abt_prefetching(gradient, deltas, block.by_input, n_units, deltas.stride, n_sources, add)
    else:
        multiply_abt(gradient, deltas, block.by_input, n_units, deltas.stride, n_sources, add)


@inlined
def run_forward_pass(
    network: NetworkBuffers, config: TrainingConfig, units: int, block: SampleBlock, values: Matrix
) -> None:
    """Write to `values` the outputs, and then the activations of `units` hidden units, for the samples of `block`."""
    width = values.stride
    outputs = config.outputs
    first = get_first_input_row(config)
    hidden = get_submatrix(values, outputs, 0)
    weights = network.from_hidden.weights
    from_inputs = get_submatrix(network.from_inputs.weights, first, 0)
    n_connected = outputs + units - first
    compute_net_inputs(get_submatrix(values, first, 0), from_inputs, n_connected, block, network.n_inputs + 1)
    if config.cascade:
        for unit in range(units):
            unit_values = get_submatrix(hidden, unit, 0)
            if unit:
                multiply_ab(unit_values, get_submatrix(weights, outputs + unit, 0), hidden, 1, unit, width, True)
            apply_activation(unit_values, 1, config.activation)
    else:
        apply_activation(hidden, units, config.activation)
    multiply_ab(values, weights, hidden, outputs, _count_output_sources(config, units), width, config.direct)
    apply_output_activation(values, outputs, config.loss)


@inlined
def _run_backward_pass(
    network: NetworkBuffers, config: TrainingConfig, units: int, blocks: BlockedSamples, targets: Matrix
) -> None:
    deltas = blocks.deltas
    width = blocks.size
    outputs = config.outputs
    weights = network.from_hidden.weights
    compute_deltas(deltas, blocks.values, targets, outputs, config.loss)
    multiply_atb(get_submatrix(deltas, outputs, 0), weights, deltas, units, outputs, width, False)
    if config.cascade:
        for unit in range(units - 1, -1, -1):
            row = outputs + unit
            n_later = units - unit - 1
            delta = get_submatrix(deltas, row, 0)
            if n_later:
                later_deltas = get_submatrix(delta, 1, 0)
                multiply_atb(delta, get_submatrix(weights, row + 1, unit), later_deltas, 1, n_later, width, True)
            multiply_by_derivative(delta, get_submatrix(blocks.values, row, 0), 1, config.activation)
    else:
        hidden = get_submatrix(blocks.values, outputs, 0)
        multiply_by_derivative(get_submatrix(deltas, outputs, 0), hidden, units, config.activation)


@inlined
def _accumulate_gradient(
    network: NetworkBuffers, config: TrainingConfig, units: int, blocks: BlockedSamples, block: SampleBlock, add: bool
) -> None:
    deltas = blocks.deltas
    width = blocks.size
    outputs = config.outputs
    first = get_first_input_row(config)
    n_connected = outputs + units - first
    from_inputs = get_submatrix(network.from_inputs.gradient, first, 0)
    connected_deltas = get_submatrix(deltas, first, 0)
    compute_input_gradient(from_inputs, connected_deltas, n_connected, block, blocks.n_sources, blocks.n_samples, add)
    gradient = network.from_hidden.gradient
    hidden = get_submatrix(blocks.values, outputs, 0)
    multiply_abt(gradient, deltas, hidden, outputs, width, _count_output_sources(config, units), add)
    if config.cascade:
        for row in range(outputs + 1, outputs + units):
            delta = get_submatrix(deltas, row, 0)
            multiply_abt(get_submatrix(gradient, row, 0), delta, hidden, 1, width, row - outputs, add)


@inlined
def compute_gradient(
    network: NetworkBuffers, config: TrainingConfig, units: int, blocks: BlockedSamples, with_loss: bool
) -> float:
    """Compute the gradient over all samples. Return the loss if `with_loss`, else 0, since it costs a logarithm."""
    loss = 0.0
    index = start = 0
    while start < blocks.n_samples:
        block = get_block(blocks, index)
        run_forward_pass(network, config, units, block, blocks.values)
        if with_loss:
            loss += sum_loss(blocks.values, block.targets, config.outputs, config.loss)
        _run_backward_pass(network, config, units, blocks, block.targets)
        _accumulate_gradient(network, config, units, blocks, block, index > 0)
        index += 1
        start += blocks.size
    return loss
