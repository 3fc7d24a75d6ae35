"""Figure rendering shared with a worker process, which can start while the permutation test runs."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from itertools import chain

from ..common.processes import spawn_worker_process
from ..results import StudyResults
from .figure_registry import FIGURES, render_figure

_IMPORT_COST_IN_FIGURES = 4  # with at most this many pending, waiting is faster than importing Matplotlib here


def _import_matplotlib() -> None:
    import_module(".canvas", __package__)


def _iter_until_empty(pop: Callable[[], str]) -> Iterator[str]:
    with suppress(IndexError):
        while True:
            yield pop()


class FigureRenderer:
    """A queue of figures. The worker process renders from the front, and the main process from the back."""

    def __init__(self, process: Executor | None = None) -> None:
        self.process = process
        self.import_future = process.submit(_import_matplotlib) if process else None
        self.pending = deque(name for name, figure in FIGURES.items() if not figure.needs_permutations)
        self.rendered: dict[str, dict[str, bytes]] = {}
        self.worker_lock = threading.Lock()

    def render_in_worker(self, results: StudyResults) -> None:
        """Render pending figures in the worker process. Call this from a background thread.

        `results` need not include the permutation test. `render_remaining` renders any figures that are left.
        """
        if self.process is None or self.import_future is None:
            return
        with suppress(RuntimeError, CancelledError):  # the worker crashed or was terminated
            self.import_future.result()
            with self.worker_lock:
                for name in _iter_until_empty(self.pending.popleft):
                    self.rendered[name] = self.process.submit(render_figure, results, name).result()

    def _render_locally(self, results: StudyResults, names: Iterable[str]) -> None:
        for name in names:
            self.rendered[name] = render_figure(results, name)

    def render_remaining(self, results: StudyResults) -> dict[str, bytes]:
        """Render the remaining figures, and return the contents of all figure files, keyed by path."""
        test_figures = [name for name, figure in FIGURES.items() if figure.needs_permutations]
        if self.rendered and len(self.pending) <= _IMPORT_COST_IN_FIGURES:
            with self.worker_lock:
                self.pending.extend(test_figures)
            self.render_in_worker(results)
        else:
            self._render_locally(results, chain(test_figures, _iter_until_empty(self.pending.pop)))
        with self.worker_lock:
            self._render_locally(results, FIGURES.keys() - self.rendered.keys())
        return {file: content for name in FIGURES for file, content in self.rendered[name].items()}


@contextmanager
def open_renderer(with_second_process: bool) -> Iterator[FigureRenderer]:
    """Yield a renderer, which has a worker process for the duration of the context if `with_second_process`."""
    with spawn_worker_process() if with_second_process else nullcontext() as process:
        yield FigureRenderer(process)
