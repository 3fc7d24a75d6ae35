"""Estimates a study's run time before it starts, and suggests options that reduce it."""

import time

import numpy as np

from ...common.text_formatting import format_duration
from ...learners.base import FitJobs
from ...running.protocols import UNPERMUTED, ResourceUsage, WorkItem, run_serially
from ...running.remaining_time import MAX_FULLY_TIMED_SECONDS, RuntimeEstimator
from ...selection.procedure import Procedure
from ...validation.dataset import Dataset
from ...validation.folds import DEFAULT_FOLDS
from ...validation.subset_scoring import prepare_fold
from ..planning.plan import HEADLINE, Plan
from ..planning.selector_registry import SELECTORS
from ..planning.settings import Settings
from .work_item_runner import WorkItemRunner

_MIN_CELLS_FOR_SINGLE_TIMING = 10**5  # A smaller fold is timed over several fits.
_SHORT_ITEM_SECONDS = 0.5
_MAX_CELLS_FOR_PROCESSES = 10**6  # Above this, NumPy calls are long and release the GIL, and copies cost memory.


def _estimate_search_seconds(procedure: Procedure, data: Dataset) -> float | None:
    """Estimate a search's CPU seconds by timing one of its fits.

    Return None for a procedure without a search, whose first work item gives its cost.
    """
    workload = procedure.estimate_workload(data)
    if workload is None:
        return None
    fold = prepare_fold(data, workload.splits[0], procedure.scaling, workload.typical_mask)
    n_runs = 4 if fold.training.inputs.size < _MIN_CELLS_FOR_SINGLE_TIMING else 1
    jobs = FitJobs(np.tile(workload.typical_mask, (n_runs, 1)), np.arange(n_runs))
    start_time = time.thread_time()
    procedure.get_learner().get_search_learner().cross_predict([fold], jobs)
    return (time.thread_time() - start_time) / n_runs * workload.n_subsets * len(workload.splits)


def _time_permuted_item(plan: Plan) -> ResourceUsage:
    """Time one permuted item of the headline. If it is short, time a second, since cold caches distort the first."""
    runner = WorkItemRunner(plan)
    (usage,) = run_serially(runner, [WorkItem(HEADLINE, UNPERMUTED + 1, 0, 0)])
    if usage.seconds < _SHORT_ITEM_SECONDS:
        (usage,) = run_serially(runner, [WorkItem(HEADLINE, UNPERMUTED + 1, 0, 1)])
    return usage


def estimate_runtime(plan: Plan, n_permutations: int) -> RuntimeEstimator:
    """Return the initial run-time estimate of `plan` with `n_permutations` permutations."""
    training = plan.data.take(plan.get_outer_splits()[0].training)
    estimates = {}
    for arm, spec in enumerate(plan.specs):
        if (seconds := _estimate_search_seconds(spec.procedure, training)) is None:
            continue
        estimates[arm] = ResourceUsage(seconds=seconds, kernel_seconds=seconds)
        # Each permutation multiplies the error of the headline's estimate, so a whole item is timed if it is short.
        if n_permutations and arm == HEADLINE and seconds < MAX_FULLY_TIMED_SECONDS:
            estimates[arm] = _time_permuted_item(plan)
    permuted_items = plan.list_work_items(UNPERMUTED + 1) if n_permutations else []
    return RuntimeEstimator(plan.list_work_items(UNPERMUTED), permuted_items, n_permutations, estimates)


def count_process_items(plan: Plan, n_permutations: int) -> int:
    """Return the number of the headline's permuted work items that worker processes could run."""
    if plan.data.n_rows * plan.data.n_features > _MAX_CELLS_FOR_PROCESSES:
        return 0
    return n_permutations * plan.repeats.tested * len(plan.get_outer_splits())


def suggest_speedups(plan: Plan, settings: Settings, forecast: RuntimeEstimator, n_threads: int) -> list[str]:
    """Return the command-line options that would most reduce the remaining run time."""
    total_seconds = forecast.estimate_core_seconds()
    suggestions = []
    if (permutation_seconds := forecast.estimate_core_seconds(permuted=True)) > total_seconds / 3:
        counts = "19, or 0" if settings.permutations > 19 else "0"
        time_text = format_duration(permutation_seconds / n_threads)
        suggestions.append(f"--permutations {counts} (the permutations take {time_text}, less if they stop early)")
    if len(plan.get_outer_splits()) > DEFAULT_FOLDS and not settings.fold_column:
        suggestions.append(f"--folds {DEFAULT_FOLDS}")
    seconds_by_selector = {arm.selector: 0.0 for arm in plan.arms}
    for index, arm in enumerate(plan.arms):
        seconds_by_selector[arm.selector] += forecast.estimate_core_seconds(arm=index)
    costly = [selector for selector, seconds in seconds_by_selector.items() if seconds > total_seconds / 5]
    suggestions += [f"--select without {selector}" for selector in costly if selector != plan.specs[HEADLINE].selector]
    suggestions += filter(None, (SELECTORS[selector].speedup_hint for selector in costly))
    if plan.repeats.scored > plan.repeats.tested and permutation_seconds < total_seconds / 2:
        suggestions.append("--repeats 1")
    return [*suggestions, "--cluster ADDRESS"]
