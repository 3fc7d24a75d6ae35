"""The protocols that separate a study from its type of target: `Target`, `Head` and `Metric`."""

from typing import Literal, NamedTuple, Protocol, Self

import numpy as np

from ..common.arrays import compute_effective_count, find_nonconstant_units, renumber_codes
lazy from .task_spec import TaskSpec

type TaskName = Literal["classes", "continuous"]

NORMAL_QUANTILE_95 = 1.96  # for a two-sided interval
MIN_BETWEEN_VARIANCE = 0.15  # the proportion of a target's variance at which groups are compared with each other too


class Predictions(NamedTuple):
    """Model outputs and predicted values. Both may have leading axes, such as subsets or repeats."""

    outputs: np.ndarray  # (..., n_rows, n_columns), such as class probabilities
    predicted_values: np.ndarray  # (..., n_rows), encoded like `Target.values`

    def select_leading(self, index: int | slice) -> Predictions:
        return Predictions(self.outputs[index], self.predicted_values[index])

    def select_rows(self, rows: np.ndarray) -> Predictions:
        return Predictions(self.outputs[..., rows, :], self.predicted_values[..., rows])


class MetricInfo(NamedTuple):
    """The name, range and display format of a metric."""

    name: str  # as in scikit-learn's scorers and in stored files
    label: str
    explanation: str
    scale: float  # multiplies a value for display
    unit: str
    difference_unit: str
    bounds: tuple[float, float]
    extra_decimals: int = 0  # in addition to the decimals of a percentage
    is_error: bool = False  # lower is better
    moderate_effect: float = 0.0  # as a proportion of the distance from a reference score to a perfect score

    def format_value(self, value: float | None, decimals: int = 1) -> str:
        return "" if value is None else f"{self.format_number(value, decimals)}{self.unit}"

    def format_number(self, value: float, decimals: int = 1, sign: str = "") -> str:
        return f"{self.scale * value:{sign}z,.{decimals + self.extra_decimals}f}"

    def format_difference(self, value: float, sign: str = "") -> str:
        return f"{self.format_number(value, 1, sign)} {self.difference_unit}".strip()

    def format_interval(self, interval: tuple[float, float], decimals: int = 1) -> str:
        """Format `interval` as "LOW to HIGH", or return "" if its width is 0."""
        low, high = interval
        return f"{self.format_value(low, decimals)} to {self.format_value(high, decimals)}" if low < high else ""

    def format_difference_interval(self, interval: tuple[float, float]) -> str:
        return " to ".join(self.format_number(bound, sign="+") for bound in interval)

    @property
    def title(self) -> str:
        return self.label[0].upper() + self.label[1:]

    def clip_interval(self, low: float, high: float) -> tuple[float, float]:
        return max(self.bounds[0], low), min(self.bounds[1], high)


class ClusterStructure(Protocol):
    """The part of `inference.cluster_variance.VarianceClusters` that metrics use."""

    @property
    def groups(self) -> np.ndarray: ...

    def estimate_sum_variance(self, influences: np.ndarray) -> float: ...

    def estimate_df(self, weights: np.ndarray) -> float: ...


class SecondaryMetric(Protocol):
    """A metric without a test or confidence interval. It is always applied to pooled predictions."""

    @property
    def info(self) -> MetricInfo: ...

    def score(self, target: Target, predictions: Predictions) -> np.ndarray:
        """Return one score for each entry of the leading axes of `predictions`."""

    def compute_row_values(self, target: Target, predictions: Predictions) -> np.ndarray:
        """Return (..., n_rows), whose mean weighted by `compute_row_weights` is the score."""

    def compute_row_weights(self, target: Target) -> np.ndarray:
        """Return weights, (n_rows,), that sum to 1."""


class Metric(SecondaryMetric, Protocol):
    """A primary metric: higher is better, and it has a permutation test and a confidence interval."""

    def compute_chance_score(self, target: Target) -> float:
        """Return the score of the best prediction that uses no features."""

    def compute_influences(self, target: Target, predictions: Predictions) -> np.ndarray:
        """Return the score's influence function at each row, (n_rows,), averaged over the leading axis, with sum 0."""

    def compute_site_weight(self, target: Target) -> float:
        """Return the relative weight of a site with `target` in an average over sites."""

    def compute_interval(self, score: float, error: float, quantile: float) -> tuple[float, float]:
        """Return about `score` +/- `quantile` x `error`, on a scale that respects the metric's bounds."""

    def compute_min_margin(self, target: Target, score: float) -> float:
        """Return the minimum margin of error of a difference in scores: the change that two rows could cause.

        Two models may agree by chance on a small sample.
        """

    def count_effective_cases(self, target: Target, clusters: ClusterStructure) -> float:
        """Return `n_cases` for `compute_narrowest_interval`, between the numbers of groups and of rows."""

    def compute_narrowest_interval(self, score: float, n_cases: float) -> tuple[float, float]:
        """Return the range that a 95% confidence interval must cover, given `n_cases` independent cases."""


class Head(Protocol):
    """The mapping from model outputs to predictions. It holds no rows, so a saved model can store it."""

    @property
    def n_columns(self) -> int: ...

    @property
    def column_names(self) -> list[str]:
        """The class of each output column, or an empty list if the outputs are not probabilities."""

    @property
    def calibration_strengths(self) -> np.ndarray:
        """The candidate strengths for `calibrate_outputs`. A strength of 1 is the identity."""

    def calibrate_outputs(self, outputs: np.ndarray, strength: float) -> np.ndarray:
        """Return `outputs` made less confident by a `strength` below 1, or more confident by one above 1."""

    def add_offset(self, outputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Combine the `outputs` for a target from `Target.remove_offset` with the `offset` that was removed."""

    def make_predictions(self, outputs: np.ndarray) -> Predictions:
        """Return `outputs`, (..., n_rows, n_columns), with the predicted values that they imply."""

    def with_class_names(self, names: list[str]) -> Head:
        """Return a head that decodes to `names`, if it has classes."""

    def decode_values(self, predicted_values: np.ndarray) -> np.ndarray:
        """Convert `predicted_values` to the target's original labels or units."""


class Target(Protocol):
    """The outcome to be predicted, for a set of rows."""

    @property
    def task(self) -> TaskName: ...

    @property
    def spec(self) -> TaskSpec: ...

    @property
    def values(self) -> np.ndarray:
        """The numbers that a learner is trained on, (n_rows,), even if the target has several columns."""

    @property
    def value_codes(self) -> np.ndarray:
        """Integer codes from 0, (n_rows,), equal for rows with the same outcome."""

    @property
    def head(self) -> Head: ...

    @property
    def metric(self) -> Metric:
        """The primary metric."""

    @property
    def secondary_metric(self) -> SecondaryMetric:
        """A familiar metric that is reported beside the primary one."""

    def __len__(self) -> int: ...

    def take(self, rows: np.ndarray) -> Self:
        """Return the target at `rows`, such as a fold or a permutation."""

    def with_values(self, values: np.ndarray) -> Self:
        """Return a target of the same task with other `values`."""

    def remove_offset(self, offset: np.ndarray) -> Self:
        """Return the target that is left to learn, given another model's outputs, (n_rows, n_columns)."""

    def compute_weights(self) -> np.ndarray:
        """Return the row weights used to rank features and compare subset sizes. They sum to 1."""

    def assign_strata(self, bin_count: int = ...) -> np.ndarray:
        """Return codes from 0 by which folds are stratified: classes, or up to `bin_count` quantile bins."""

    def build_contrasts(self) -> np.ndarray:
        """Return (n_contrasts, n_rows), uncorrelated under `compute_weights`. A constant target has none."""

    def build_reported_contrasts(self) -> np.ndarray:
        """Return the contrasts for which effects are reported, (n_contrasts, n_rows). They may be correlated."""

    def compute_residuals(self, predictors: np.ndarray) -> list[np.ndarray]:
        """Return the reported contrasts' residuals, (n_rows, n_contrasts), for each additive model of `predictors`."""

    def fit_additive_model(self, terms: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
        """Return fitted values, (n_rows, n_columns), of an additive model of standardised `terms`.

        They are class probabilities, or standard scores of a continuous outcome.
        """

    def expand_fit(self, fitted: np.ndarray) -> list[np.ndarray]:
        """Return terms for the curvature that the link function gives to the output of `fit_additive_model`."""

    def is_constant_within(self, units: np.ndarray) -> bool:
        """Return whether the target is constant in every unit. `units` holds each row's cluster code, from 0."""

    def build_between_group_target(self, groups: np.ndarray) -> tuple[Target, np.ndarray] | None:
        """Return the between-group component of a target that varies within `groups`.

        The result is a target with one value per group, and the contrasts that correspond to the reported ones. It is
        None if within-group comparisons miss little.
        """

    def encode_target(self) -> np.ndarray:
        """Return the outputs of a perfect model, (n_rows, n_columns)."""

    def compute_squared_errors(self, outputs: np.ndarray) -> np.ndarray:
        """Return (..., n_rows). This proper scoring rule selects subset sizes and calibration strengths."""

    def compute_loss(self, outputs: np.ndarray) -> np.ndarray:
        """Return the mean loss over rows, for a learner that defines no loss itself."""


def count_strata_by_unit(strata: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the contingency table of `units` by `strata`, (n_units, n_strata), and each row's unit index."""
    unit_indices = renumber_codes(units)
    width = strata.max() + 1
    counts = np.bincount(unit_indices * width + strata, minlength=(unit_indices.max() + 1) * width)
    return counts.reshape(-1, width), unit_indices


def find_varying_units(target: Target, units: np.ndarray) -> np.ndarray:
    """Return a mask, (n_units,), of the `units` within which `target` has several values."""
    return find_nonconstant_units(target.values, units)


def count_independent_cases(target: Target, units: np.ndarray | None) -> float:
    """Return Kish's effective number of `units` if `target` is constant within them, otherwise of rows."""
    weights = target.compute_weights()
    if units is not None and target.is_constant_within(units):
        weights = np.bincount(units, weights)
    return compute_effective_count(weights)
