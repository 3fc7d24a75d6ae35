"""Runs a study's work items in one stream: the unpermuted target first, then permutations until the test stops."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ...inference import permutation_statistics
from ...inference.covariance_statistic import CovarianceStatistic
from ...inference.permutation_statistics import OutOfFoldResult, PermutationResult, gather_by_row, pool_predictions
from ...inference.sequential_test import NullDistribution, run_permutation_test
from ...running.journal import Journal
from ...running.protocols import UNPERMUTED, WorkerPool, WorkItem
from ...running.result_stream import ItemCallback, ResultStream
from ...targets.base import Target
from ...validation.folds import Split
from ..planning.plan import Plan
from .work_item_runner import WorkItemResult

_MAX_PENDING_ITEMS = 2000
_MAX_PENDING_CELLS = 2**20  # Pending output values, so that memory does not grow with the permutation count.


@dataclass
class TrainingTotals:
    """The numbers of networks and epochs trained so far."""

    network_count: int = 0
    epoch_count: int = 0


class StudyOutcomes(NamedTuple):
    """The results of the work items on the unpermuted target."""

    observed: PermutationResult  # Out-of-fold predictions of every entry of `Plan.specs`.
    by_fold: dict[int, list[WorkItemResult]]  # By index in `Plan.specs`, ordered by repeat and then fold.
    final_fits: list[WorkItemResult]  # The final fit of each arm.


def _group_by_arm(results: Iterable[tuple[WorkItem, WorkItemResult]]) -> dict[int, list[WorkItemResult]]:
    by_arm: dict[int, list[WorkItemResult]] = {}
    for item, result in results:
        by_arm.setdefault(item.arm, []).append(result)
    return dict(sorted(by_arm.items()))


def _group_subsets_by_repeat(results: list[WorkItemResult], splits: list[list[Split]]) -> list[list[list[int]]]:
    subsets = (result.subset for result in results if result.subset)
    by_repeat = (list(islice(subsets, len(repeat_splits))) for repeat_splits in splits)
    return list(filter(None, by_repeat))


def _predict_means(target: Target, splits: list[list[Split]]) -> np.ndarray:
    """Return the outputs, (n_repeats, n_rows, n_columns), of a model that knows only each fold's training outcomes."""
    parts = []
    for split in chain(*splits):
        training = target.take(split.training)
        parts.append(np.tile(training.compute_weights() @ training.encode_target(), (len(split.held_out), 1)))
    return gather_by_row(parts, splits)


def _pool_folds(plan: Plan, permutation: int, by_fold: dict[int, list[WorkItemResult]]) -> PermutationResult:
    splits = plan.get_splits_by_repeat(permutation)
    arms = {}
    for arm, results in by_fold.items():
        folds = [result.held_out.predictions for result in results if result.held_out]
        predictions = pool_predictions(folds, splits[: plan.count_repeats(arm)])
        arms[arm] = OutOfFoldResult(predictions, _group_subsets_by_repeat(results, splits))
    data = plan.get_dataset(permutation)
    index = plan.reference_index
    reference = _predict_means(data.target, splits) if index is None else arms[index].predictions.outputs
    n_arms = len(arms) if permutation == UNPERMUTED else plan.n_tested_arms
    return PermutationResult(data, [arms[arm] for arm in range(n_arms)], reference)


def _compute_max_pending(plan: Plan) -> int:
    n_cells = len(plan.get_outer_splits()[0].held_out) * plan.data.target.head.n_columns
    return max(1, min(_MAX_PENDING_ITEMS, _MAX_PENDING_CELLS // n_cells))


class StudyRun:
    """A running study.

    Call `collect_observed_outcomes` and then `run_permutation_test`. Workers start on permutations in between.
    """

    def __init__(
        self,
        plan: Plan,
        permutation_count: int,
        workers: WorkerPool[WorkItemResult],
        journal: Journal[WorkItemResult] | None = None,
        on_item: ItemCallback | None = None,
    ) -> None:
        self.plan = plan
        self.permutations = range(UNPERMUTED + 1, permutation_count + 1)
        self.totals = TrainingTotals()
        items = chain.from_iterable(map(plan.list_work_items, [UNPERMUTED, *self.permutations]))
        self._stream = ResultStream(items, workers, journal, on_item, _compute_max_pending(plan))
        self._results = iter(self._stream)

    def _collect_results(self, permutation: int) -> list[tuple[WorkItem, WorkItemResult]]:
        results = list(islice(self._results, len(self.plan.list_work_items(permutation))))
        self.totals.network_count += sum(result.networks for _, result in results)
        self.totals.epoch_count += sum(result.epochs for _, result in results)
        return results

    def collect_observed_outcomes(self) -> StudyOutcomes:
        results = self._collect_results(UNPERMUTED)
        final_fits = [result for item, result in results if item.fold is None]
        by_fold = _group_by_arm((item, result) for item, result in results if item.fold is not None)
        return StudyOutcomes(_pool_folds(self.plan, UNPERMUTED, by_fold), by_fold, final_fits)

    def run_permutation_test(self, outcomes: StudyOutcomes) -> NullDistribution:
        plan = self.plan
        # A mean over more repeats than a permutation has varies less, so the test is slightly conservative, and
        # depends far less on the seed.
        observed = outcomes.observed._replace(arms=outcomes.observed.arms[: plan.n_tested_arms])
        permuted = (_pool_folds(plan, i, _group_by_arm(self._collect_results(i))) for i in self.permutations)
        recorded = [permutation_statistics.compute_scores, permutation_statistics.compute_stabilities]
        statistic = CovarianceStatistic.from_design(plan.data, plan.permuter, plan.is_studentized)
        null = run_permutation_test(observed, permuted, len(self.permutations), statistic, recorded)
        if null.test.completed_count < len(self.permutations):
            self._stream.cancel_all()
        return null
