"""The training loop of the networks that update all weights together: the feed-forward network and Casper."""

import numpy as np

from .backpropagation import compute_gradient, run_forward_pass
from .compilation import compiled
from .memory_layout import BlockedSplit, NetworkBuffers
from .solvers import update_weights
from .training_config import CASPER, KernelJobs, TrainingConfig, TrainingResults
from .training_loop import make_training_loop
from .weights import initialize_weights, install_unit, load_weights, reset_steps, store_weights

_evaluate, _record_point, _train_phase = make_training_loop(run_forward_pass, compute_gradient, update_weights)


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
    """Train one network, and write its results at index `job` of `out`.

    `sources` holds the index that is hashed for each input's initial weights. `cancel_flag` is the address of a byte
    that another thread sets to cancel training.
    """
    seed = jobs.seeds[job]
    if jobs.warm_start:
        load_weights(network, config, out.weights[job])
    else:
        fan_in = jobs.masks.shape[1] if jobs.shared_start else len(sources)
        initialize_weights(network, config, sources, fan_in, seed)

    units = 1 if config.schedule == CASPER and not jobs.warm_start else config.hidden
    epochs = 0
    while True:
        if config.schedule == CASPER:
            reset_steps(network, config, units)
        curve = out.curves[job, epochs:]
        n_iter, may_grow = _train_phase(network, config, units, jobs.weight_decays[job], rows, curve, cancel_flag)
        epochs += n_iter
        if units == config.hidden or not may_grow:
            break
        install_unit(network, config, units, sources, seed)
        units += 1

    _record_point(out.curves[job], epochs, network, config, units, rows)
    out.held_out_loss[job] = _evaluate(network, config, units, rows.held_out, out.outputs[job])[0]
    out.epochs[job] = epochs
    out.units[job] = units
    if out.weights.size:
        store_weights(network, config, out.weights[job])
