"""The `TaskSpec` of a continuous outcome."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from sklearn.utils import check_array

from ..common.citations import FREEDMAN_1983, MethodDescription
from ..tables.core.cell_parsing import to_cell_text
from ..tables.core.factor_levels import FactorLevels
from ..tables.core.table import Column, Table
from ..tables.core.table_errors import TableError
from .base import Predictions, Target
from .continuous_target import ContinuousTarget
from .regression_metrics import RSquared
from .task_spec import CandidateColumns, CovariateStrata, IntervalFactors, ParsedTarget, TaskSpec, TaskWording
lazy from ..tables.heuristics.target_column import is_continuous_column, parse_continuous_target
lazy from ..tables.leakage.regression_leakage import find_regression_leaks
lazy from ..tables.leakage.target_leaks import TargetLeak


class RegressionSpec(TaskSpec):
    """Regression on a continuous outcome, scored by R2."""

    name = "continuous"
    is_numeric = True
    metric = RSquared()
    association_metric = "correlation"
    # Squared errors have long tails, which a small sample rarely shows, so even one model's interval is widened.
    interval_factors = IntervalFactors(cross_validated=1.7, paired_difference=1.7, external=1.3)
    # Residuals need strata only for their variance, which may change with the fit.
    covariate_strata = CovariateStrata(size=10, max_width=np.inf)
    baseline_names = ("mean", "ridge regression", "random forest")
    case_metric_names = ("errors",)
    figure_names = ("trends", "predicted")
    wording = TaskWording(
        outcome="a continuous outcome",
        effect_symbol="r",
        effect_name="correlations",
        effect_axis="rises with",
        increase="rises with {target}",
        decrease="falls as {target} rises",
        chance="the cohort's own mean",
        sorted_rows="Within {noun}s, {target} mostly follows row order, and only what goes beyond that drift counts.",
        interval_floor=MethodDescription("the normal-theory"),
        conditional_permutation=MethodDescription(
            "Strata came from a fit to all rows. Only its residuals were moved, and they were then residualised and"
            " rescaled again, in a variant of the procedure of Freedman and Lane (1983).",
            (FREEDMAN_1983,),
        ),
    )

    def is_default_for(self, column: Column) -> bool:
        return is_continuous_column(column)

    def parse_target(self, table: Table, columns: Sequence[Column], positive: str | None) -> ParsedTarget:
        (column,) = columns
        if positive is not None:
            raise TableError(f"--positive names a class, but {column.name!r} is continuous. Leave it out.")
        numbers, notes = parse_continuous_target(table, column)
        target = ContinuousTarget(numbers)
        if not np.ptp(target.values):
            value = to_cell_text(target.values[0])
            raise TableError(f"The target {column.name!r} is {value} in every row, so there is nothing to predict.")
        return ParsedTarget(target, FactorLevels(target.value_codes, [], notes))

    def parse_cohort_target(
        self, table: Table, columns: Sequence[Column], class_names: list[str], positive: int | None
    ) -> Target:
        return ContinuousTarget(parse_continuous_target(table, columns[0])[0])

    def convert_array(self, y: np.ndarray) -> Target:
        return ContinuousTarget(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"))

    def detect_leakage(self, candidates: CandidateColumns, target: Target, groups: np.ndarray) -> list[TargetLeak]:
        return find_regression_leaks(*candidates, target.values, groups)

    def summarize_target(self, target: Target, class_names: list[str]) -> dict[str, Any]:
        values = target.values
        return {"outcome": {"mean": values.mean(), "sd": values.std(ddof=1), "range": (values.min(), values.max())}}

    def compute_association(self, target: Target, predictions: Predictions) -> float:
        """Return Pearson's correlation, which counts as 0 for constant predictions."""
        by_repeat = [np.corrcoef(y, target.values)[0, 1] if np.ptp(y) else 0.0 for y in predictions.predicted_values]
        return float(np.mean(by_repeat))

    def fit_calibration_slope(self, target: Target, outputs: np.ndarray) -> float | None:
        centred = outputs[:, 0] - outputs.mean()
        return float(centred @ target.values / (centred @ centred)) if np.ptp(outputs) else None
