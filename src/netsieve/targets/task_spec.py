"""`TaskSpec`: the interface through which other layers handle one type of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..common.citations import MethodDescription
from ..tables.core.column_matrix import ColumnMatrix
from ..tables.core.factor_levels import FactorLevels
from ..tables.core.table import Column, Table
from .base import Metric, Predictions, Target, TaskName
lazy from ..tables.leakage.target_leaks import TargetLeak


class ParsedTarget(NamedTuple):
    """A study's target, with the class names and options that were read with it."""

    target: Target  # holds no names, since it is sent to a cluster
    labels: FactorLevels  # a code for each distinct value; it has names only for classes
    positive: int | None = None  # the code of the class that --positive names
    alternative_task: TaskName | None = None  # another task that the values would allow


class CandidateColumns(NamedTuple):
    """The columns that are checked for target leakage."""

    columns: Sequence[Column]
    matrix: ColumnMatrix
    is_categorical: np.ndarray


class IntervalFactors(NamedTuple):
    """Multipliers of a standard error, set by simulation in `benchmarks.validity`.

    Cross-validated predictions come from models that were trained on each other's rows, so they are correlated.
    """

    cross_validated: float
    paired_difference: float
    external: float  # for one model on another cohort


class CovariateStrata(NamedTuple):
    """The strata within which a conditional permutation test exchanges outcomes."""

    size: int
    max_width: float  # in the covariates' fitted value


class TaskWording(NamedTuple):
    """Phrases for the report. Fields with braces are `str.format` templates."""

    outcome: str  # completes "predicts ..."
    effect_symbol: str
    effect_name: str
    effect_axis: str  # completes "above 0 ... CONTRAST"
    increase: str  # of a feature, with {contrast} and {target}
    decrease: str
    chance: str  # with {chance}
    sorted_rows: str  # with {noun} and {target}
    interval_floor: MethodDescription
    conditional_permutation: MethodDescription


class TaskSpec(ABC):
    """A kind of outcome. To add one, subclass this and list it in `task_registry.TASK_SPECS`.

    Attributes
    ----------
    column_options : tuple of str
        The options that name the target's columns, such as a time and an event.
    is_nominal : bool
        The values are unordered names, so relabelling them changes nothing.
    is_numeric : bool
        Means and differences of the values are meaningful.
    has_probabilities : bool
        A model outputs a probability for each class.
    baseline_names, case_metric_names, figure_names, table_names : tuple of str
        Keys of the registries in `learners`, `experiment`, `report` and `presentation`. The last two list only what
        other tasks lack.
    association_metric : str
        The field of `Performance` that ignores calibration.
    """

    name: TaskName
    column_options: tuple[str, ...] = ("target",)
    is_nominal = False
    is_numeric = False
    has_probabilities = False
    metric: Metric
    association_metric: str
    interval_factors: IntervalFactors
    covariate_strata: CovariateStrata
    baseline_names: tuple[str, ...]
    case_metric_names: tuple[str, ...]
    figure_names: tuple[str, ...]
    table_names: tuple[str, ...] = ()
    wording: TaskWording

    @abstractmethod
    def is_default_for(self, column: Column) -> bool:
        """Return whether a study without --task should read `column` as this task."""

    @abstractmethod
    def parse_target(self, table: Table, columns: Sequence[Column], positive: str | None) -> ParsedTarget:
        """Parse a study's target from one column for each of `column_options`."""

    @abstractmethod
    def parse_cohort_target(
        self, table: Table, columns: Sequence[Column], class_names: list[str], positive: int | None
    ) -> Target:
        """Parse another cohort's target, in the classes of a saved model."""

    @abstractmethod
    def convert_array(self, y: np.ndarray) -> Target:
        """Validate the `y` of a scikit-learn estimator's `fit`."""

    @abstractmethod
    def detect_leakage(self, candidates: CandidateColumns, target: Target, groups: np.ndarray) -> list[TargetLeak]:
        """Return the columns, or sets of columns, that reveal the target."""

    @abstractmethod
    def summarize_target(self, target: Target, class_names: list[str]) -> dict[str, Any]:
        """Return this task's fields of `DataSummary`."""

    @abstractmethod
    def compute_association(self, target: Target, predictions: Predictions) -> float:
        """Return `association_metric`, averaged over the leading axis of repeats."""

    @abstractmethod
    def fit_calibration_slope(self, target: Target, outputs: np.ndarray) -> float | None:
        """Return the slope of `target` on `outputs`, (n_rows, n_columns), on the link scale, or None if undefined."""

    def describe_association(self, contrast_count: int) -> tuple[str, str]:
        """Return the title of `association_metric`, and any note on it."""
        return self.association_metric.capitalize(), ""

    def summarize_errors(self, target: Target, predictions: Predictions) -> dict[str, Any]:
        """Return this task's fields of `Arm`, summed over repeats."""
        return {}

    def compute_chance_metrics(self, target: Target) -> dict[str, Any] | None:
        """Return the chance-level metrics, or None if a fitted baseline provides them."""
        return None

    def list_contrast_names(self, target: Target, class_names: list[str], target_name: str) -> list[str]:
        """Name each of `target.build_reported_contrasts()`."""
        return [target_name]

    def describe_contrast(self, name: str, target_name: str, is_one_of_several: bool, is_between_groups: bool) -> str:
        """Complete "it is higher ...". With `is_between_groups`, whole groups were compared with each other."""
        return f"with higher {name}"
