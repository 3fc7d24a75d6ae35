"""Kernel compilation on the first run."""

from contextlib import ExitStack

from ..common.processes import spawn_worker_process
from ..experiment.execution.work_item_runner import WorkItemRunner
from ..selection.ranking import load_ranking_kernels
from ..terminal.console_reporter import ConsoleReporter
from ..validation.dataset import load_preprocessing_kernels


def _compile_auxiliary_kernels() -> None:
    load_preprocessing_kernels()
    load_ranking_kernels()


def warm_up_kernels(experiment: WorkItemRunner, reporter: ConsoleReporter, core_count: int) -> bool:
    """Load or compile the kernels, and return whether other processes can load them from the disk cache.

    While this process compiles the trainer, a second process compiles the other kernels into the cache.
    """
    with ExitStack() as stack:

        def on_compile(is_cached: bool) -> None:
            reporter.report_compilation(is_cached)
            if is_cached and core_count > 1:
                stack.enter_context(spawn_worker_process()).submit(_compile_auxiliary_kernels)

        return experiment.warm_up(on_compile)
