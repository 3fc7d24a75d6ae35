"""A permutation of subjects' outcomes, applied to their rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..common.arrays import find_first_rows
from .cluster_variance import average_by_code
from .exchangeability_blocks import CovariateFit
lazy from .permutation_schemes import Permuter


@dataclass(frozen=True)
class SubjectPermuter:
    """Expands `permuter`, which has one row for each subject. `subjects` holds each row's subject code."""

    permuter: Permuter
    subjects: np.ndarray

    has_common_order = False  # the subjects of a cluster have no order in time
    is_sorted_by_outcome = False

    @cached_property
    def _first_rows(self) -> np.ndarray:
        return find_first_rows(self.subjects)

    @property
    def kind(self) -> str:
        return self.permuter.kind

    @property
    def drift(self) -> np.ndarray | None:
        return None if self.permuter.drift is None else self.permuter.drift[self.subjects]

    def draw_permutation(self, rng: np.random.Generator) -> np.ndarray:
        return self._first_rows[self.permuter.draw_permutation(rng)[self.subjects]]

    def compute_min_p_value(self) -> float:
        return self.permuter.compute_min_p_value()

    def average_within_units(self, values: np.ndarray) -> np.ndarray:
        return self.permuter.average_within_units(average_by_code(self.subjects, values))[self.subjects]

    def with_covariates(self, covariate_fit: CovariateFit) -> Self:
        rows = self._first_rows
        by_subject = covariate_fit._replace(terms=covariate_fit.terms[rows], fitted=covariate_fit.fitted[rows])
        return replace(self, permuter=self.permuter.with_covariates(by_subject))
