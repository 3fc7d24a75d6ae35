"""Workers on local cores: threads, and processes if the GIL would be the bottleneck."""

import signal
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial

import loky
import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits

from ..common.errors import StudyError
from ..common.processes import IDLE_TIMEOUT_SECONDS
from ..common.run_context import RunContext
from .journal import Journal
from .protocols import ResourceUsage, WorkerPool, WorkItem, WorkRunner, run_serially, warm_up_quietly

_BATCH_SECONDS = 0.25
_PROCESS_STARTUP_SECONDS = 3.0
_TIMING_SAMPLE_COUNT = 8
_SHORT_ITEM_SECONDS = 0.03
_MIN_KERNEL_FRACTION = 1 / 3

_process_work: list[WorkRunner] = []


def _initialize_process(work: WorkRunner) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles Ctrl-C
    threadpool_limits(1)
    warm_up_quietly(work)
    _process_work.append(work)


def _run_in_process(items: list[WorkItem]) -> list[ResourceUsage]:
    return run_serially(_process_work[0], items)


def _estimate_gil_wait(usage: ResourceUsage, n_cores: int) -> float:
    return (usage.seconds - usage.kernel_seconds) * (1 - 1 / n_cores)


def should_use_processes(usage: ResourceUsage, n_items: int, n_cores: int) -> bool:
    """Return whether threads would wait for the GIL for longer than processes take to start."""
    return n_items * _estimate_gil_wait(usage, n_cores) > _PROCESS_STARTUP_SECONDS


def should_serialize_threads(usage: ResourceUsage) -> bool:
    """Return whether two items with this `usage` would run slower concurrently than in sequence.

    A short item that runs mostly in Python makes many tiny calls that each release the GIL.
    """
    return usage.seconds < _SHORT_ITEM_SECONDS and usage.kernel_seconds < _MIN_KERNEL_FRACTION * usage.seconds


def estimate_gil_overhead(usage: ResourceUsage, n_cores: int) -> float:
    """Return the expected GIL wait in seconds, capped at the startup time of the processes that would replace it."""
    return min(_estimate_gil_wait(usage, n_cores), _PROCESS_STARTUP_SECONDS)


class _LocalPool[Result: ResourceUsage]:
    """One thread per core. If permuted items spend long in Python, all threads but one delegate them to processes."""

    def __init__(
        self, work: WorkRunner[Result], n_cores: int, journal: Journal[Result] | None, n_permuted: int
    ) -> None:
        self.work = work
        self.n_cores = n_cores
        self.journal = journal
        self.n_permuted = n_permuted
        self.cancel_flag = np.zeros(1, np.uint8)
        limit_openmp = partial(ThreadpoolController().limit, limits=1, user_api="openmp")  # a per-thread limit
        self.threads = ThreadPoolExecutor(n_cores, initializer=limit_openmp)
        self.processes: loky.ProcessPoolExecutor | None = None
        self.startup_future: Future[list[ResourceUsage]] = Future()
        self.timing_samples: list[ResourceUsage] = []
        self.is_serialized = False
        self.local_lock = threading.Lock()
        self.pending_batches: list[list[WorkItem]] = []
        self.decision_lock = threading.Lock()  # acquired once and never released

    def _allocate_cores(self, items: list[WorkItem]) -> int:
        """Return the number of cores for the batch `items`. With fewer batches than cores, the cores are divided."""
        unfinished = self.pending_batches.copy()
        return max(1, (self.n_cores + unfinished.index(items)) // len(unfinished))

    def _run_locally(self, item: WorkItem, batch: list[WorkItem]) -> Result:
        checkpoints = self.journal.load_checkpoints(item) if self.journal else None
        result = self.work.run(item, RunContext(self.cancel_flag, partial(self._allocate_cores, batch), checkpoints))
        if self.n_cores > 1 and self.work.is_timing_sample(item):
            self._choose_backend(result)
        return result

    def _dispatch_items(self, items: list[WorkItem], batch: list[WorkItem]) -> list[Result]:
        """Run `items` in this process if no other thread is using it, and otherwise in a worker process."""
        assert self.processes is not None
        if not self.local_lock.acquire(blocking=False):
            return self.processes.submit(_run_in_process, items).result()
        try:
            return [self._run_locally(item, batch) for item in items]
        finally:
            self.local_lock.release()

    def _choose_backend(self, usage: ResourceUsage) -> None:
        """Choose between threads and processes, once, from the timings of the headline's permuted items.

        The fastest sample is used, because the first permuted items, like the unpermuted ones, spend far longer in
        Python.
        """
        if self.decision_lock.locked():
            return
        self.timing_samples.append(usage)
        fastest = min(self.timing_samples, key=lambda sample: sample.seconds)
        self.is_serialized = should_serialize_threads(fastest)
        if len(self.timing_samples) < _TIMING_SAMPLE_COUNT or not self.decision_lock.acquire(blocking=False):
            return
        if should_use_processes(fastest, self.n_permuted, self.n_cores):
            self.processes = loky.ProcessPoolExecutor(
                self.n_cores - 1, timeout=IDLE_TIMEOUT_SECONDS, initializer=_initialize_process, initargs=(self.work,)
            )
            self.startup_future = self.processes.submit(_run_in_process, [])

    def _has_processes(self) -> bool:
        """Return whether the worker processes have started. Until then, the threads run every item."""
        return self.startup_future.done()

    def _run_batch(self, batch: list[WorkItem]) -> list[Result]:
        results: list[Result] = []
        for index, item in enumerate(batch):
            if item.is_permuted and self._has_processes():
                return results + self._dispatch_items(batch[index:], batch)
            with self.local_lock if self.is_serialized and item.is_permuted else nullcontext():
                results.append(self._run_locally(item, batch))
        return results

    def submit(self, items: list[WorkItem]) -> Future[list[Result]]:
        self.pending_batches.append(items)
        future = self.threads.submit(self._run_batch, items)
        future.add_done_callback(lambda _: self.pending_batches.remove(items))
        return future

    def cancel(self) -> None:
        self.cancel_flag[0] = 1

    def close(self) -> None:
        self.cancel()
        self.threads.shutdown(wait=False, cancel_futures=True)
        if self.processes:
            self.processes.shutdown(kill_workers=True)


@contextmanager
def open_local_workers[Result: ResourceUsage](
    work: WorkRunner[Result], n_cores: int, journal: Journal[Result] | None, n_permuted: int
) -> Iterator[WorkerPool[Result]]:
    """Yield workers on `n_cores` local cores. `n_permuted` counts the permuted items that processes could run."""
    pool = _LocalPool(work, n_cores, journal, n_permuted)
    try:
        # Libraries swap the warning filters without a lock, so threads could leave the caller's filters modified.
        with threadpool_limits(1), warnings.catch_warnings():
            yield WorkerPool(pool.submit, lambda: n_cores, lambda: _BATCH_SECONDS, pool.threads.submit, pool.cancel)
    except BrokenExecutor:
        advice = "Run this again with fewer --jobs."
        raise StudyError(f"A worker process died, perhaps for lack of memory. {advice}") from None
    finally:
        pool.close()
