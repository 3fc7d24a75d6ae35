"""Workers on a Dask cluster."""

import logging
import pickle
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import Any

from threadpoolctl import threadpool_limits

from ..common.errors import StudyError
from ..common.version import get_versions
from .protocols import ResourceUsage, WorkerPool, WorkItem, WorkRunner, run_serially, warm_up_quietly

_CONNECT_SECONDS = 5
_MIN_BATCH_SECONDS = 0.5  # longer batches leave more workers idle at the end
_MAX_BATCH_RATE = 250  # batches per second that one scheduler and client dispatch comfortably


@cache
def _prepare_worker() -> dict[str, str]:
    threadpool_limits(1)
    return get_versions()


def _check_versions(worker_versions: dict[str, str], expected: dict[str, str]) -> None:
    mismatches = [name for name, version in expected.items() if worker_versions.get(name) != version]
    if details := ", ".join(f"{name} {worker_versions.get(name)} (here {expected[name]})" for name in mismatches):
        raise StudyError(f"A worker has another version: {details}. Use one environment everywhere.")


def _run_batch[Result: ResourceUsage](
    work: WorkRunner[Result], batch: list[WorkItem], client_versions: dict[str, str]
) -> list[Result]:
    _check_versions(_prepare_worker(), client_versions)  # this worker may have joined after startup
    warm_up_quietly(work)  # kept out of the item timings, which determine batch sizes and the runtime estimate
    return run_serially(work, batch)


@contextmanager
def _silence_dask_logger() -> Iterator[None]:
    """Suppress Dask's log output, because `open_cluster_workers` raises each failure as a `StudyError`."""
    logger = logging.getLogger("distributed")
    previous_level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(previous_level)


@contextmanager
def open_cluster_workers[Result: ResourceUsage](work: WorkRunner[Result], address: str) -> Iterator[WorkerPool[Result]]:
    """Connect to the Dask scheduler at `address`, check package versions, and yield workers that run `work`."""
    try:
        import distributed
    except ImportError:
        raise StudyError("--cluster needs one more package: pip install distributed") from None
    with _silence_dask_logger(), ExitStack() as stack:
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise StudyError(f"No Dask scheduler answers at {address} ({error}).") from None
        client_versions = get_versions()
        try:
            client.run_on_scheduler(get_versions)  # the scheduler unpickles every submitted call
        except Exception as error:  # Dask re-raises any remote exception
            raise StudyError(f"The scheduler lacks netsieve, or has another version ({error}).") from None
        try:
            responses = client.run(_prepare_worker, on_error="return")
        except OSError as error:
            raise StudyError(f"The cluster failed ({error}). Run this again.") from None
        for response in responses.values():
            if isinstance(response, OSError):  # a dead worker; its replacement is checked with its first batch
                continue
            if isinstance(response, Exception):
                raise StudyError(f"A worker lacks netsieve, or has another version ({response}).")
            _check_versions(response, client_versions)
        # Unlike scattered data, a future's result can be recomputed if the workers that hold it die.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            work_future = client.submit(pickle.loads, distributed.protocol.pickle.dumps(work), pure=False)

        @lru_cache(1)
        def count_threads_at(second: int) -> int:
            return max(1, sum(client.nthreads().values()))

        def count_threads() -> int:
            return count_threads_at(int(time.monotonic()))

        def submit(batch: list[WorkItem]) -> Any:  # a Dask future, used like a standard one
            priority = -batch[0].permutation
            return client.submit(_run_batch, work_future, batch, client_versions, pure=False, priority=priority)

        try:
            yield WorkerPool(submit, count_threads, lambda: max(_MIN_BATCH_SECONDS, count_threads() / _MAX_BATCH_RATE))
        except (CancelledError, OSError, distributed.KilledWorker, distributed.client.ClosedClientError) as error:
            raise StudyError(f"The cluster failed ({error}). Finished work is kept; run this again to go on.") from None
