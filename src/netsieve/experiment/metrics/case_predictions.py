"""One prediction for each case, which is a subject or a row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from ...common.csv_export import insert_id_columns
from ...inference.cluster_variance import CohortSample
from ...targets.base import Head


class _IntervalMultipliers(NamedTuple):
    """Multipliers of a confidence interval's width, calibrated by simulation as in `inference.confidence_intervals`."""

    cross_validated: float
    fixed_model: float


CI_MULTIPLIERS = {
    "recall": _IntervalMultipliers(1.2, 1.0),
    "auc": _IntervalMultipliers(1.25, 1.0),
    "brier": _IntervalMultipliers(1.4, 1.1),
    "errors": _IntervalMultipliers(1.4, 1.1),
}


@dataclass(frozen=True)
class CasePredictions:
    """One prediction for each case. `outputs` and `balanced` have shape (n_cases, n_columns)."""

    unit: Literal["people", "rows"]
    sample: CohortSample
    head: Head  # Includes the class names.
    outputs: np.ndarray  # Class probabilities, or predicted values.
    predicted_values: np.ndarray
    cross_validated: bool
    balanced_outputs: np.ndarray | None = None  # Probabilities at equal class priors, if the folds' priors differ.

    def take(self, cases: np.ndarray) -> Self:
        return replace(
            self,
            sample=CohortSample.from_cohort(self.sample, cases),
            outputs=self.outputs[cases],
            predicted_values=self.predicted_values[cases],
            balanced_outputs=None if self.balanced_outputs is None else self.balanced_outputs[cases],
        )

    @property
    def targets(self) -> np.ndarray:
        return self.sample.target.values

    @property
    def ranking_scores(self) -> np.ndarray:
        """The scores for the AUC and the ROC curve.

        A fold that holds out more positive cases has a lower prior, so pooled probabilities would rank them too low.
        """
        return self.outputs if self.balanced_outputs is None else self.balanced_outputs

    def get_ci_multiplier(self, metric: str) -> float:
        multipliers = CI_MULTIPLIERS[metric]
        return multipliers.cross_validated if self.cross_validated else multipliers.fixed_model

    def to_frame(self, ids: Mapping[str, Any]) -> pd.DataFrame:
        """Return a table of the `ids` columns, the labels, the predictions and any probabilities."""
        decode = self.head.decode_values
        columns = {"label": decode(self.targets), "prediction": decode(self.predicted_values)}
        for prefix, outputs in ("probability", self.outputs), ("balanced", self.balanced_outputs):
            if outputs is not None:
                columns |= {f"{prefix}_{name}": outputs[:, code] for code, name in enumerate(self.head.column_names)}
        return insert_id_columns(dict(ids), pd.DataFrame(columns))
