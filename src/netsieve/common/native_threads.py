"""Limits BLAS and OpenMP to one thread each, since netsieve's threads use the cores and its matrices are small."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(1)
def _get_controller(n_modules: int) -> ThreadpoolController:
    """Return a controller, cached by `n_modules`: the scan takes 1 ms, and only an import can load a new library."""
    return ThreadpoolController()


class _BlasLimit:
    """A reference-counted limit of one BLAS thread, since that setting is global to the process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.n_holders = 0
        self.limit = ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_holders:
                self.limit.enter_context(_get_controller(len(sys.modules)).select(user_api="blas").limit(limits=1))
            self.n_holders += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_holders -= 1
            if not self.n_holders:
                self.limit.close()


_blas_limit = _BlasLimit()


@contextmanager
def limit_native_threads() -> Iterator[None]:
    """Limit BLAS to one thread for the process, and OpenMP to one thread for the calling thread."""
    with _blas_limit, _get_controller(len(sys.modules)).select(user_api="openmp").limit(limits=1):
        yield
