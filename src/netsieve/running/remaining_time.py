"""Estimation of a study's remaining runtime."""

from collections import Counter
from typing import NamedTuple

from .local_pool import estimate_gil_overhead
from .protocols import ResourceUsage, WorkItem

MAX_FULLY_TIMED_SECONDS = 2.0  # a shorter item is timed in full, so its estimate is as accurate as a result


class CostCategory(NamedTuple):
    """A class of work items with similar cost. Permuted items are cheaper: they keep no curves or alternatives."""

    arm: int
    is_permuted: bool


class RuntimeEstimator:
    """A running estimate of the remaining work, which assumes that the permutation test does not stop early.

    `permuted` holds the items of one permutation. `estimates` maps an arm to the cost of one item, and applies until an
    item of that arm has been timed.
    """

    def __init__(
        self,
        unpermuted: list[WorkItem],
        permuted: list[WorkItem],
        n_permutations: int,
        estimates: dict[int, ResourceUsage],
    ) -> None:
        self.initial_estimates = estimates
        self.remaining_counts = Counter(CostCategory(item.arm, False) for item in unpermuted)
        for item in permuted:
            self.remaining_counts[CostCategory(item.arm, True)] += n_permutations
        self.completed_counts: Counter[CostCategory] = Counter()
        self.total_usage = {category: ResourceUsage() for category in self.remaining_counts}

    def record_usage(self, item: WorkItem, usage: ResourceUsage) -> None:
        category = CostCategory(item.arm, item.is_permuted)
        self.remaining_counts[category] -= 1
        self.completed_counts[category] += 1
        self.total_usage[category].seconds += usage.seconds
        self.total_usage[category].kernel_seconds += usage.kernel_seconds

    def _get_cost_sample(self, category: CostCategory) -> tuple[ResourceUsage, int] | None:
        """Return the total usage and the count of the items that best predict the cost of `category`, if any."""
        unpermuted = CostCategory(category.arm, False)
        estimate = self.initial_estimates.get(category.arm)
        if self.completed_counts[category]:
            return self.total_usage[category], self.completed_counts[category]
        if self.completed_counts[unpermuted] and (estimate is None or estimate.seconds > MAX_FULLY_TIMED_SECONDS):
            return self.total_usage[unpermuted], self.completed_counts[unpermuted]
        return None if estimate is None else (estimate, 1)

    @property
    def has_all_estimates(self) -> bool:
        return all(map(self._get_cost_sample, self.remaining_counts))

    def _estimate_usage(self, permuted: bool | None = None, arm: int | None = None) -> ResourceUsage:
        total = ResourceUsage()
        for category, count in self.remaining_counts.items():
            is_selected = permuted in (None, category.is_permuted) and arm in (None, category.arm)
            if is_selected and (sample := self._get_cost_sample(category)):
                usage, n_items = sample
                total.seconds += usage.seconds * max(count, 0) / n_items
                total.kernel_seconds += usage.kernel_seconds * max(count, 0) / n_items
        return total

    def estimate_core_seconds(self, permuted: bool | None = None, arm: int | None = None) -> float:
        """Return the remaining single-core seconds. Arms whose cost is still unknown count as 0."""
        return self._estimate_usage(permuted, arm).seconds

    def sum_spent_seconds(self) -> float:
        return sum(usage.seconds for usage in self.total_usage.values())

    def estimate_wall_seconds(self, n_cores: int) -> float:
        """Return the remaining wall-clock seconds on `cores` cores."""
        remaining = self._estimate_usage()
        return remaining.seconds / n_cores + estimate_gil_overhead(remaining, n_cores)
