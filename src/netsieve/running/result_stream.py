"""Dispatch of work items to workers, with results returned in submission order."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from queue import Empty, SimpleQueue

from .journal import Journal
from .protocols import ResourceUsage, WorkerPool, WorkItem

type ItemCallback = Callable[[WorkItem, ResourceUsage, bool], None]  # (item, usage, is_reused from an earlier run)
_MIN_ITEM_SECONDS = 0.002  # a coarse clock, as on Windows, measures a short item as 0


class ResultStream[Result: ResourceUsage]:
    """An iterable of `(item, result)` in the order of `items`, while the workers run ahead in any order.

    Each worker may finish `max_ahead` items while an earlier item is still running.
    """

    def __init__(
        self,
        items: Iterable[WorkItem],
        workers: WorkerPool[Result],
        journal: Journal[Result] | None,
        on_item: ItemCallback | None,
        max_ahead: int,
    ) -> None:
        self.unsubmitted = iter(items)
        self.workers = workers
        self.journal = journal
        self.on_item = on_item
        self.max_ahead = max_ahead
        self.queued: deque[WorkItem] = deque()
        self.finished: dict[WorkItem, Result] = {}
        self.running: dict[Future[list[Result]], list[WorkItem]] = {}
        self.completed_futures: SimpleQueue[Future[list[Result]]] = SimpleQueue()
        self.latest_seconds: dict[int, float] = {}  # by arm

    def _finish_item(self, item: WorkItem, result: Result, is_reused: bool) -> None:
        self.finished[item] = result
        self.latest_seconds[item.arm] = result.seconds
        if self.on_item:
            self.on_item(item, result, is_reused)

    def _submit_next_batch(self) -> bool:
        """Submit the next batch, or restore the next result from the journal. Return False if no item was left."""
        n_queued = len(self.queued)
        batch = []
        seconds = 0.0
        for item in self.unsubmitted:
            self.queued.append(item)
            if self.journal and (result := self.journal.load_result(item)):
                self._finish_item(item, result, is_reused=True)
                break
            batch.append(item)
            seconds += max(self.latest_seconds.get(item.arm, math.inf), _MIN_ITEM_SECONDS)
            if not item.is_permuted or seconds >= self.workers.get_batch_seconds():
                break
        if batch:
            future = self.workers.submit(batch)
            self.running[future] = batch
            future.add_done_callback(self.completed_futures.put)
        return len(self.queued) > n_queued

    def _collect_batch(self) -> None:
        try:
            future = self.completed_futures.get(timeout=1)  # wake periodically, to use workers that have joined
        except Empty:
            return
        completed = list(zip(self.running.pop(future), future.result(), strict=True))
        if self.journal:
            self.journal.record_results(completed)
        for item, result in completed:
            self._finish_item(item, result, is_reused=False)

    def cancel_all(self) -> None:
        for future in self.running:
            future.cancel()
        self.workers.cancel_running()

    def __iter__(self) -> Iterator[tuple[WorkItem, Result]]:
        while True:
            while self.queued and self.queued[0] in self.finished:
                item = self.queued.popleft()
                yield item, self.finished.pop(item)
            n_threads = self.workers.get_thread_count()
            has_capacity = len(self.running) < 2 * n_threads and len(self.finished) < self.max_ahead * n_threads
            if has_capacity and self._submit_next_batch():
                continue
            if not self.running:
                return
            self._collect_batch()
