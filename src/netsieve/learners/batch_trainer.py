"""Multithreaded training of lists of (rows, input mask, seed) jobs."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba.core import event

from ..common.run_context import RunCancelledError, RunContext, get_current_context, map_on_threads, use_context
from ..kernels import training_config
from ..kernels.entry_points import ENTRY_POINTS
from ..kernels.training_config import KernelJobs, Samples, TrainingConfig, TrainingResults

# Calls are limited to about this many multiply-adds, so that Ctrl-C is handled between them.
_WORK_PER_CALL = 5e9
_CALLS_PER_THREAD = 8


class TrainingBatch(NamedTuple):
    """Networks that share their rows: one for each mask and seed."""

    training: Samples
    held_out: Samples
    masks: np.ndarray  # bool (n_jobs, n_inputs)
    seeds: np.ndarray  # (n_jobs,)
    initial_weights: np.ndarray | None = None  # the networks' weights, in the layout of `TrainingResults.weights`
    weight_decays: np.ndarray | None = None  # one for each network, overriding `config.weight_decay`


def _to_kernel_array(array: np.ndarray, dtype: type) -> np.ndarray:
    """Return `array` as contiguous and writable `dtype`. Any other array type would make Numba recompile."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def to_samples(
    inputs: np.ndarray, targets: np.ndarray | None = None, sample_weights: np.ndarray | None = None
) -> Samples:
    """Convert `inputs`, (n_inputs, n_samples), to the trainer's format.

    `targets` holds class codes or standardised outcomes, and defaults to zeros. `sample_weights` defaults to uniform.
    """
    n_samples = inputs.shape[1]
    targets = np.zeros(n_samples) if targets is None else targets
    sample_weights = np.full(n_samples, 1 / max(n_samples, 1)) if sample_weights is None else sample_weights
    by_sample = inputs.flags.f_contiguous  # transposing would cost more than a prediction does
    arrays = inputs.T if by_sample else inputs, targets, sample_weights
    stored, targets, sample_weights = (_to_kernel_array(array, np.float32) for array in arrays)
    return Samples(stored, targets, sample_weights, by_sample)


def _allocate_results(
    config: TrainingConfig, batch: TrainingBatch, keep_weights: bool, keep_curves: bool
) -> TrainingResults:
    n_jobs, n_outputs = len(batch.masks), config.outputs
    if batch.initial_weights is not None:
        weights = batch.initial_weights.astype(np.float32, "C")
    elif keep_weights:
        max_inputs = batch.masks.sum(axis=1).max()
        weights = np.zeros((n_jobs, n_outputs + config.hidden, max_inputs + 1 + config.hidden), np.float32)
    else:
        weights = np.zeros((n_jobs, 0, 0), np.float32)
    n_points = training_config.count_max_epochs(config) + 1 if keep_curves else 0
    return TrainingResults(
        outputs=np.empty((n_jobs, len(batch.held_out.targets), n_outputs), np.float32),
        held_out_loss=np.empty(n_jobs),
        epochs=np.empty(n_jobs, np.int64),
        units=np.empty(n_jobs, np.int64),
        weights=weights,
        curves=np.zeros((n_jobs, n_points, len(training_config.CURVE_FIELDS)), np.float32),
    )


class _KernelCall(NamedTuple):
    """A slice of a batch's jobs, as the arguments of a compiled entry point."""

    training: Samples
    held_out: Samples
    jobs: KernelJobs
    out: TrainingResults  # views into the batch's results


def _iter_calls(
    config: TrainingConfig, batch: TrainingBatch, out: TrainingResults, max_jobs: float, shared_start: bool
) -> Iterator[_KernelCall]:
    """Split `batch` into calls of at most `max_jobs` jobs and about `_WORK_PER_CALL`, which write to `out`."""
    work_per_job = batch.training.inputs.size * config.hidden * config.max_epochs
    jobs_per_call = max(1, int(min(_WORK_PER_CALL / max(work_per_job, 1), max_jobs)))
    masks = _to_kernel_array(batch.masks, bool)
    seeds = _to_kernel_array(batch.seeds, np.uint64)
    decays = np.full(len(masks), config.weight_decay if batch.weight_decays is None else batch.weight_decays)
    warm_start = batch.initial_weights is not None
    for start in range(0, len(masks), jobs_per_call):
        chunk = slice(start, start + jobs_per_call)
        jobs = KernelJobs(masks[chunk], seeds[chunk], decays[chunk], shared_start, warm_start)
        yield _KernelCall(batch.training, batch.held_out, jobs, TrainingResults(*(array[chunk] for array in out)))


def train_batches(
    config: TrainingConfig,
    batches: Sequence[TrainingBatch],
    *,
    thread_count: int = 1,
    shared_start: bool = False,
    keep_weights: bool = False,
    keep_curves: bool = False,
) -> list[TrainingResults]:
    """Train every network of every batch. A network's result depends only on its job.

    With `shared_start`, each starts from the initial weights of the network on all inputs. `TrainingResults.weights`
    and `TrainingResults.curves` are empty unless `keep_weights` and `keep_curves` are set.
    """
    context = get_current_context()
    results = [_allocate_results(config, batch, keep_weights, keep_curves) for batch in batches]
    job_count = sum(len(batch.masks) for batch in batches)
    max_jobs = job_count / (_CALLS_PER_THREAD * thread_count) if thread_count > 1 else np.inf
    calls: list[_KernelCall] = []
    for batch, result in zip(batches, results, strict=True):
        calls += _iter_calls(config, batch, result, max_jobs, shared_start)

    def run_call(call: _KernelCall) -> None:
        context.run_kernel(ENTRY_POINTS[config.schedule], config, *call, context.cancel_flag.ctypes.data)
        if context.cancel_flag[0]:
            raise RunCancelledError

    map_on_threads(run_call, calls, thread_count)
    epochs = np.concatenate([result.epochs for result in results])
    context.add_counts(networks=len(epochs), epochs=int(epochs.sum()))
    return results


def load_trainer(schedule: int, on_compile: Callable[[bool], None]) -> bool:
    """Load the trainer for `schedule`, and return whether it is cached on disk.

    If it must be compiled, `on_compile` is first called with the same value.
    """
    entry_point = ENTRY_POINTS[schedule]
    is_cached = entry_point.stats.cache_path is not None

    class Listener(event.Listener):
        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"] is entry_point:
                on_compile(is_cached)

        def on_end(self, ended: event.Event) -> None:
            pass

    samples = to_samples(np.zeros((1, 1)))
    batch = TrainingBatch(samples, samples, np.ones((1, 1), bool), np.zeros(1))
    with event.install_listener("numba:compile", Listener()), use_context(RunContext()):
        train_batches(TrainingConfig(hidden=1, outputs=1, schedule=schedule, candidates=1), [batch])
    return is_cached
