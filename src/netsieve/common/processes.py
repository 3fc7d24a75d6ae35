"""Worker processes, for work that holds the GIL."""

import signal
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import loky

IDLE_TIMEOUT_SECONDS = 10  # so that a worker exits if its parent was killed


@contextmanager
def spawn_worker_process() -> Iterator[Executor]:
    """Yield an executor with one worker process, which ignores Ctrl-C and is killed when the context exits."""
    ignore_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    executor = loky.ProcessPoolExecutor(1, timeout=IDLE_TIMEOUT_SECONDS, **ignore_ctrl_c)
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)
