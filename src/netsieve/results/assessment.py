"""Subject-level and row-level performance metrics as clinical papers report them, for a study or an external cohort."""

from typing import Any, Literal, Self

import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ..common.errors import StudyError
from ..common.text_formatting import format_count
from ..common.versioned_documents import FrozenModel
from .components import Estimate


class ProportionEstimate(Estimate):
    """A proportion with its confidence interval and counts."""

    correct: NonNegativeInt
    total: PositiveInt

    @property
    def count_text(self) -> str:
        return f"{self.correct:,} of {self.total:,}"


class CaseMetrics(FrozenModel):
    """Performance metrics of a set of cases. A metric that is undefined for the task or the cases is null."""

    unit: Literal["people", "rows"]
    count: PositiveInt
    score: Estimate | None = None  # balanced accuracy, or R2
    recall: dict[str, ProportionEstimate] = Field(default_factory=dict)  # by class
    sensitivity: ProportionEstimate | None = None  # the recall of the positive class, if one was named
    specificity: ProportionEstimate | None = None  # the proportion of negative cases that are predicted negative
    auc: Estimate | None = None
    brier: Estimate | None = None
    brier_of_guessing: float | None = None  # of predicting these cases' class proportions for every case
    mean_absolute_error: Estimate | None = None
    error_of_guessing: float | None = None  # the mean absolute error of predicting these cases' mean
    mean_error: Estimate | None = None  # predicted minus observed


class CalibrationBin(FrozenModel):
    """One quantile bin of a calibration curve."""

    predicted: float  # the mean probability
    observed: ProportionEstimate


class ClassCurves(FrozenModel):
    """One-vs-rest ROC and calibration curves of a class."""

    name: str
    roc: list[tuple[float, float]]  # false and true positive rates
    calibration: list[CalibrationBin]


class Assessment(CaseMetrics):
    """Metrics, with the curves and the predictions from which they were computed."""

    curves: list[ClassCurves] = Field(default_factory=list)
    predictions: dict[str, list[Any]]  # the columns of the CSV file

    @model_validator(mode="after")
    def _validate_predictions(self) -> Self:
        for name in "label", "prediction":
            if name not in self.predictions:
                raise ValueError(f"predictions has no column {name!r}")
        for name, values in self.predictions.items():
            if len(values) != self.count:
                raise ValueError(f"predictions.{name} has {len(values)} entries; expected count = {self.count}")
        return self

    def describe_cases(self, group_noun: str) -> str:
        return format_count(self.count, group_noun if self.unit == "people" else "row")

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.predictions)


class Subgroup(FrozenModel):
    """The scores of the rows in which `column` equals `value`."""

    column: str
    value: str
    n_people: PositiveInt
    n_rows: PositiveInt
    score: Estimate | None  # row-level, like the study's score; null if the outcome is constant
    people: CaseMetrics | None  # subject-level; only if each subject has one outcome and is in one subgroup
    caution: str | None  # set if the subgroup is too small for a reliable estimate

    @property
    def name(self) -> str:
        return f"{self.column}: {self.value}"


def build_subjects_frame(assessment: Assessment | None) -> pd.DataFrame:
    """Return the predictions of the subject-level `assessment`. Raise StudyError if it is None."""
    if assessment is None:
        raise StudyError("There are no predictions by participant. Those need one outcome for each participant.")
    return assessment.to_frame()
