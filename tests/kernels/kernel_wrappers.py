"""Compiled wrappers that expose internal kernel functions, which are not entry points, to the tests."""

import numba
import numpy as np

from netsieve.kernels import cascor_training
from netsieve.kernels.memory_layout import allocate_buffers, gather_samples, keep_alive, round_up
from netsieve.kernels.vector import get, put


@numba.njit
def evaluate_candidates(config, samples, weights, gradient):
    """Return the best candidate and its S for the output and candidate `weights`; write d(-S)/dw to `gradient`."""
    n_sources, n_samples = weights.shape[1], len(samples.targets)
    memory = np.zeros(allocate_buffers(0, config, n_sources - 1, n_samples, 0)[3] // 4 + 16, np.float32)
    network, blocks, _, _ = allocate_buffers(
        round_up(np.int64(memory.ctypes.data), 64), config, n_sources - 1, n_samples, 0
    )
    gather_samples(blocks, config, samples, np.arange(n_sources - 1))
    for (row, column), weight in np.ndenumerate(weights):
        put(network.from_inputs.weights, row, column, weight)
    cascor_training._store_residuals(network, config, 0, blocks)
    cascor_training._compute_covariances(network, config, n_sources, blocks)
    best_candidate = cascor_training._find_best_candidate(network, config)
    cascor_training._compute_pool_gradient(network, config, n_sources, blocks)
    for row, column in np.ndindex(gradient.shape):
        gradient[row, column] = get(network.from_inputs.gradient, config.outputs + config.hidden + row, column)
    keep_alive(memory)
    return best_candidate
