"""The epoch loop that every network shares, generated for one kind of forward pass, gradient and update."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .activations import sum_loss, sum_score
from .compilation import compiled, inlined
from .memory_layout import BlockedSamples, BlockedSplit, NetworkBuffers, count_blocks, get_block
from .solvers import BETA_1, BETA_2
from .training_config import FIXED, TrainingConfig
from .vector import get, is_flag_set


class TrainingLoop(NamedTuple):
    """The compiled functions that `make_training_loop` builds."""

    evaluate_blocks: Callable
    record_curve_point: Callable
    train_until_stall: Callable


@inlined
def get_check_period(config: TrainingConfig, units: int) -> int:
    """Return the number of epochs between loss checks (Luo's equation 3)."""
    return int(config.period + config.period_per_unit * units)


@inlined
def _has_stalled(config: TrainingConfig, previous_loss: float, loss: float) -> bool:
    """Return whether `loss` fell by less than `config.tol`. In a cascade, a rise after a new unit is not a stall."""
    is_recovering = config.schedule != FIXED and loss > previous_loss
    return previous_loss - loss < config.tol * previous_loss and not is_recovering


def make_training_loop(forward: Callable, gradient: Callable, update: Callable) -> TrainingLoop:
    """Build the loop as closures over three kernels, which Numba then inlines."""

    def evaluate_blocks(
        network: NetworkBuffers, config: TrainingConfig, units: int, blocks: BlockedSamples, out: np.ndarray
    ) -> tuple[float, float]:
        """Return the loss and the secondary metric. `out` is (n_samples, outputs), or empty."""
        loss = score = 0.0
        for index in range(count_blocks(blocks)):
            block = get_block(blocks, index)
            forward(network, config, units, block, blocks.values)
            start = index * blocks.size
            for i in range(min(block.n_samples, len(out) - start)):
                for output in range(config.outputs):
                    out[start + i, output] = get(blocks.values, output, i)
            loss += sum_loss(blocks.values, block.targets, config.outputs, config.loss)
            score += sum_score(blocks.values, block.targets, config.outputs, config.loss)
        return loss, score / blocks.n_samples

    def record_curve_point(
        curve: np.ndarray, epoch: int, network: NetworkBuffers, config: TrainingConfig, units: int, rows: BlockedSplit
    ) -> None:
        """Write row `epoch` of `curve`, with the columns CURVE_FIELDS. It does not affect training."""
        if len(curve):
            point, no_outputs = curve[epoch], curve[:0]
            point[0], point[1] = evaluate_blocks(network, config, units, rows.training, no_outputs)
            point[2] = evaluate_blocks(network, config, units, rows.held_out, no_outputs)[0]
            point[3] = units
            point[4] = 1

    def train_until_stall(
        network: NetworkBuffers,
        config: TrainingConfig,
        units: int,
        decay: float,
        rows: BlockedSplit,
        curve: np.ndarray,
        cancel_flag: int,
    ) -> tuple[int, bool]:
        """Train with `units` hidden units. Return the epoch count, and whether more units could help."""
        period = get_check_period(config, units)
        previous_loss = np.inf
        next_check = next_record = 0
        beta_powers = 1.0, 1.0
        for epoch in range(config.max_epochs):
            loss = gradient(network, config, units, rows.training, epoch == next_check)
            if epoch == next_check:
                if not loss > config.loss_floor:  # a NaN ends training too
                    return epoch, False
                if _has_stalled(config, previous_loss, loss):
                    return epoch, True
                previous_loss = loss
                next_check += period
            if is_flag_set(cancel_flag):
                return epoch, False
            if epoch == next_record:
                record_curve_point(curve, epoch, network, config, units, rows)
                next_record += max(1, int(math.sqrt(epoch)))  # sparser over time: a point costs nearly an epoch
            beta_powers = beta_powers[0] * BETA_1, beta_powers[1] * BETA_2
            update(network, config, units, epoch, decay, beta_powers)
        return config.max_epochs, True

    loop = TrainingLoop(evaluate_blocks, record_curve_point, train_until_stall)
    for function in loop:
        function.__module__ = forward.__module__  # LLVM symbols of different loops must not collide
        compiled(function)
    return loop
