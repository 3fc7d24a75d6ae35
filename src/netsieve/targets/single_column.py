"""The base class of single-column targets."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

import numpy as np

from ..common.arrays import renumber_codes
from .base import Metric, Target, TaskName, find_varying_units
lazy from .task_registry import TASK_SPECS
lazy from .task_spec import TaskSpec


@dataclass(frozen=True, eq=False)
class SingleColumnTarget:
    """The members of `Target` that depend only on `task` and on one array of `values`, (n_rows,)."""

    task: ClassVar[TaskName]

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    @property
    def spec(self) -> TaskSpec:
        return TASK_SPECS[self.task]

    @property
    def value_codes(self) -> np.ndarray:
        return renumber_codes(self.values)

    @property
    def metric(self) -> Metric:
        return self.spec.metric

    def with_values(self, values: np.ndarray) -> Self:
        return replace(self, values=values)

    def take(self, rows: np.ndarray) -> Self:
        return self.with_values(self.values[rows])

    def is_constant_within(self, units: np.ndarray) -> bool:
        return not find_varying_units(cast(Target, self), units).any()
