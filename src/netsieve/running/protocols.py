"""The interface between a study and its workers: work items, their resource usage, and worker pools."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from ..common.run_context import RunContext

UNPERMUTED = 0  # the permutation number of the observed labels


class WorkItem(NamedTuple):
    """A unit of work: fitting an arm or a baseline on one outer fold's training rows, or on all rows."""

    arm: int
    permutation: int
    repeat: int
    fold: int | None  # None means all rows

    @property
    def is_permuted(self) -> bool:
        return self.permutation != UNPERMUTED


class ResourceUsage(BaseModel):
    """The resource usage of a work item. Results subclass it, and are plain data so that they can be stored or sent."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    networks: int = 0
    epochs: int = 0
    seconds: float = 0.0  # single-core time
    kernel_seconds: float = 0.0  # the part of `seconds` spent without the GIL


class WorkRunner[Result: ResourceUsage](Protocol):
    """The computation behind work items. It must be picklable, for other processes."""

    def warm_up(self, on_compile: Callable[[bool], None]) -> bool:
        """Load any compiled code, and return whether other processes can load it without compiling."""

    def is_timing_sample(self, item: WorkItem) -> bool:
        """Return whether `item` is typical of the bulk of the work, so that its timing can guide scheduling."""

    def run(self, item: WorkItem, context: RunContext) -> Result: ...


@dataclass(frozen=True)
class WorkerPool[Result: ResourceUsage]:
    """The operations that a study needs from its workers, whether local or on a cluster."""

    submit: Callable[[list[WorkItem]], Future[list[Result]]]
    get_thread_count: Callable[[], int]  # a callable, because a cluster may grow
    get_batch_seconds: Callable[[], float]  # target batch duration; batching amortises dispatch overhead
    run_in_background: Callable[[Callable], object] = lambda job: job()  # runs another job, occupying one worker
    cancel_running: Callable[[], None] = lambda: None  # cancels running items, where possible


def run_serially[Result: ResourceUsage](work: WorkRunner[Result], items: list[WorkItem]) -> list[Result]:
    """Run `items` in sequence on one core, as a worker process does."""
    return [work.run(item, RunContext(get_core_count=lambda: 1)) for item in items]


def warm_up_quietly(work: WorkRunner) -> None:
    """Load the compiled code of `work`, without reporting any compilation."""
    work.warm_up(lambda is_cached: None)
