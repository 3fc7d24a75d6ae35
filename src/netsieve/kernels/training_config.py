"""The trainer's arguments and results. They are named tuples, so that compiled code can read them."""

from typing import NamedTuple

import numpy as np

ACTIVATIONS = ("sigmoid", "tanh", "relu")
LOSSES = ("cross_entropy", "squared_error", "arctanh", "least_squares")  # the last has a linear output
SOLVERS = ("adam", "gd", "rprop")
SIGMOID, TANH, RELU = range(3)
CROSS_ENTROPY, SQUARED_ERROR, ARCTANH, LEAST_SQUARES = range(4)
ADAM, GRADIENT_DESCENT, RPROP = range(3)
FIXED, CASPER, CASCOR = range(3)  # schedules: all units from the start, or added one at a time

MAX_INPUT_MAGNITUDE = 1e15  # its square still fits a float32

# The columns of a learning curve. It has a row for each epoch; rows of unmeasured epochs are zero.
CURVE_FIELDS = ("training_loss", "training_score", "held_out_loss", "units", "is_measured")


class TrainingConfig(NamedTuple):
    """A network's architecture and training parameters."""

    hidden: int  # the maximum number of hidden units
    outputs: int  # the number of output units
    activation: int = SIGMOID
    loss: int = CROSS_ENTROPY
    direct: bool = False  # the outputs read the inputs too
    cascade: bool = False  # each unit reads the earlier ones
    schedule: int = FIXED
    solver: int = ADAM
    learning_rate: float = 0.01
    weight_decay: float = 0.0  # overridden by `TrainingBatch.weight_decays`
    max_epochs: int = 0  # per training phase
    tol: float = -np.inf  # the relative decrease in loss, per period, that counts as progress
    period: float = 50.0
    period_per_unit: float = 0.0
    loss_floor: float = -np.inf
    # The remaining fields are for the CASPER and CASCOR schedules.
    candidates: int = 0  # the pool size in Cascade-Correlation
    annealing: float = 0.0
    initial_range: float = 0.0
    new_unit_range: float = 0.0
    step_into_new: float = 0.0
    step_from_new: float = 0.0
    step_elsewhere: float = 0.0
    step_growth: float = 1.2
    step_shrinkage: float = 0.5
    min_step: float = 1e-6
    max_step: float = 50.0


class Samples(NamedTuple):
    """A table's rows, scaled for a network."""

    inputs: np.ndarray  # float32 (n_inputs, n_samples), or its transpose if `by_sample`
    targets: np.ndarray  # float32 (n_samples,) class codes, or scaled outcomes
    sample_weights: np.ndarray  # float32 (n_samples,) each row's weight in the loss
    by_sample: bool


class KernelJobs(NamedTuple):
    """One network for each mask and seed."""

    masks: np.ndarray  # bool (n_jobs, n_inputs)
    seeds: np.ndarray  # uint64 (n_jobs,)
    weight_decays: np.ndarray  # float64 (n_jobs,)
    shared_start: bool  # start from the weights that the network on all inputs would have
    warm_start: bool  # start from `TrainingResults.weights`, for comparisons with reference implementations


class TrainingResults(NamedTuple):
    """The trainer's results. `weights` and `curves` are written only if they are not empty.

    A weight matrix has a row for each output and then each hidden unit, and a column for each of the
    job's inputs, then the bias, then each hidden unit. Absent connections are zero.
    """

    outputs: np.ndarray  # float32 (n_jobs, n_held_out, outputs)
    held_out_loss: np.ndarray  # float64 (n_jobs,)
    epochs: np.ndarray  # int64 (n_jobs,)
    units: np.ndarray  # int64 (n_jobs,) hidden units in use
    weights: np.ndarray  # float32 (n_jobs, outputs + hidden, max inputs + 1 + hidden)
    curves: np.ndarray  # float32 (n_jobs, max epochs + 1, len(CURVE_FIELDS))


def count_max_epochs(config: TrainingConfig) -> int:
    """Return the maximum total epoch count.

    Cascade-Correlation has one phase for the outputs, and then a candidate and an output phase for each unit.
    """
    n_phases = {FIXED: 1, CASPER: config.hidden, CASCOR: 1 + 2 * config.hidden}
    return config.max_epochs * n_phases[config.schedule]
