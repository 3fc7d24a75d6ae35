"""Terminal progress reporting for a running study."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..common.text_formatting import format_count, format_duration
from ..experiment.execution.runtime_estimation import estimate_runtime, suggest_speedups
from ..experiment.study import Study
from ..running.protocols import UNPERMUTED, ResourceUsage, WorkItem
from ..running.result_stream import ItemCallback
from ..terminal.console_output import print_text
from ..terminal.console_reporter import ConsoleReporter
from ..terminal.progress import ProgressDisplay, StudyOverview

_LONG_STUDY_SECONDS = 180
_FINALIZATION_SECONDS = 0.5  # to aggregate the results and write the files
_UPDATE_INTERVAL_SECONDS = 0.2


def build_overview(study: Study) -> StudyOverview:
    arms = study.plan.arms
    return StudyOverview(
        data=study.data_summary,
        design=study.design,
        alternative_task=study.table.alternative_task,
        categorical_features=list(study.table.categories),
        arms=[arm.name for arm in arms],
        has_searches=any(arm.procedure.is_search for arm in arms),
        n_permutations=study.permutation_count,
    )


class _ProgressTracker:
    def __init__(self, display: ProgressDisplay, study: Study, count_threads: Callable[[], int]) -> None:
        self.display = display
        self.study = study
        self.count_threads = count_threads
        self.runtime_estimate = estimate_runtime(study.plan, study.permutation_count)
        self.updated_at = -math.inf
        self.permutation = UNPERMUTED
        self.has_advised = False
        self.has_resumed = False

    def on_item(self, item: WorkItem, usage: ResourceUsage, is_reused: bool) -> None:
        self.runtime_estimate.record_usage(item, usage)
        self.permutation = max(self.permutation, item.permutation)
        if is_reused and not self.has_resumed:
            self.has_resumed = True
            print_text(self.display.console, "Resuming from the work saved in the output directory.")
        if not is_reused and time.monotonic() - self.updated_at > _UPDATE_INTERVAL_SECONDS:
            self.update_display()

    def update_display(self) -> None:
        thread_count = self.count_threads()
        seconds_spent = self.runtime_estimate.sum_spent_seconds()
        work_left = self.runtime_estimate.estimate_core_seconds()
        seconds_left = self.runtime_estimate.estimate_wall_seconds(thread_count) + _FINALIZATION_SECONDS
        if not self.runtime_estimate.has_all_estimates and seconds_left < _LONG_STUDY_SECONDS:
            return
        self.updated_at = time.monotonic()
        if seconds_left > _LONG_STUDY_SECONDS and not self.has_advised:
            self.has_advised = True
            suggestions = suggest_speedups(self.study.plan, self.study.settings, self.runtime_estimate, thread_count)
            estimate = f"This will take about {format_duration(seconds_left)} on {format_count(thread_count, 'core')}."
            print_text(self.display.console, f"{estimate} To shorten it: {'; '.join(suggestions)}.", "yellow")
        stage = "Nested cross-validation"
        if self.permutation != UNPERMUTED:
            stage = f"Permutation {self.permutation} of {self.study.permutation_count}"
        self.display.update_progress(stage, seconds_spent / max(seconds_spent + work_left, 1e-9), seconds_left)


@contextmanager
def track_progress(
    reporter: ConsoleReporter, study: Study, count_threads: Callable[[], int]
) -> Iterator[ItemCallback | None]:
    """Show a progress bar and yield the callback that updates it, or yield None if `reporter` is quiet."""
    if reporter.console.quiet:
        yield None
        return
    display = ProgressDisplay(reporter.console, may_stop_early=study.permutation_count > 0)
    tracker = _ProgressTracker(display, study, count_threads)
    with display.bar:
        tracker.update_display()
        yield tracker.on_item
