"""The resources and usage counters of a work item: cores, a cancel flag, checkpoints and timings.

They are passed in a context variable, since scikit-learn's signatures have no parameter for them.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial

import joblib
import numpy as np

from .checkpoints import CheckpointEntry, Checkpoints, hash_arrays


class RunCancelledError(Exception):
    """The context's `cancel_flag` was set, so the results are incomplete."""


@dataclass
class RunContext:
    """Counters of the work done under `use_context`. Setting `cancel_flag[0]` in any thread stops it in one epoch."""

    cancel_flag: np.ndarray = field(default_factory=lambda: np.zeros(1, np.uint8))
    # Called before each batch, since other work may have finished.
    get_core_count: Callable[[], int] = field(default_factory=lambda: partial(joblib.effective_n_jobs, -1))
    checkpoints: Checkpoints | None = None
    networks: int = 0
    epochs: int = 0
    kernel_seconds: float = 0.0
    helper_seconds: float = 0.0  # on threads other than the caller's

    def add_counts(self, **amounts: float) -> None:
        with _counter_lock:
            for name, amount in amounts.items():
                setattr(self, name, getattr(self, name) + amount)

    def run_kernel[Result](self, kernel: Callable[..., Result], *arguments: object) -> Result:
        started = time.thread_time()
        result = kernel(*arguments)
        self.add_counts(kernel_seconds=time.thread_time() - started)
        return result

    def run_checkpointed(self, compute: Callable[[], np.ndarray], *inputs: np.ndarray) -> np.ndarray:
        """Return the result that an earlier run stored for `inputs`, or else call `compute` and store its result."""
        if self.checkpoints is None:
            return compute()
        key = hash_arrays(*inputs)
        if entry := self.checkpoints.stored.pop(key, None):
            self.add_counts(networks=entry.network_count, epochs=entry.epoch_count)
            return np.array(entry.values)
        networks_before, epochs_before = self.networks, self.epochs
        values = compute()
        entry = CheckpointEntry(key, self.networks - networks_before, self.epochs - epochs_before, values.tolist())
        self.checkpoints.add_entry(entry)
        return values


_current_context: ContextVar[RunContext] = ContextVar("context")
_counter_lock = threading.Lock()


@contextmanager
def use_context(context: RunContext) -> Iterator[RunContext]:
    """Make `context` the one that `get_current_context` returns, until the block exits."""
    with _current_context.set(context):
        yield context


def get_current_context() -> RunContext:
    """Return the context set by `use_context`, or else a new default one."""
    return _current_context.get(None) or RunContext()


def resolve_thread_count(n_jobs: int | None) -> int:
    """Return the thread count for `n_jobs`. None means all cores that the context allows, since threads are cheap."""
    if n_jobs is None:
        return get_current_context().get_core_count()
    return 1 if n_jobs == 1 else joblib.effective_n_jobs(n_jobs)


def map_on_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """Map `function` over `items` in the caller's context. joblib's 10 ms of polling would dominate most batches."""
    if min(n_threads, len(items)) <= 1:
        return list(map(function, items))
    variables = copy_context()
    context = get_current_context()

    def run_item(item: Item) -> Result:
        started = time.thread_time()
        result = variables.copy().run(function, item)
        context.add_counts(helper_seconds=time.thread_time() - started)
        return result

    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(run_item, items))
