"""The results of evaluating a saved model on an external cohort."""

from typing import Self

import pandas as pd
from pydantic import Field

from ..common.caveats import Caveat
from ..common.csv_export import format_csv
from ..common.versioned_documents import FrozenModel, VersionedDocument
from ..tables.core.column_name_patterns import get_subject_noun
from ..targets.base import MetricInfo, TaskName
from ..targets.task_registry import TASK_SPECS
from ..targets.task_spec import TaskSpec
from .answer import Answer, ScoreAdvantage
from .assessment import Assessment, Subgroup, build_subjects_frame
from .components import Estimate, Nesting
from .metric_listing import build_subgroups_frame, describe_averaging
from .redaction import redact_evaluation


class FeatureShift(FrozenModel):
    """The distribution shift of one model feature from the study to the cohort."""

    feature: str
    shift: float | None  # the change in a numeric feature's centre, in units of the study's scale
    spread_ratio: float | None
    share_unseen: float  # the proportion of values outside the training range, or in a new category
    share_gaps: float
    proportion_change: float | None = None  # cohort minus study, for the category that changed most
    has_shifted: bool
    description: str


class CovariateComparison(FrozenModel):
    """A comparison with the study's covariate-only regression, on the same rows."""

    covariates_alone: Estimate
    gain: Estimate  # over `covariates_alone`, or over chance if that is higher
    p_value: float | None = None  # of the model's outputs given the covariates, one-sided


class EvaluationResults(VersionedDocument):
    """The contents of evaluation.json. `score` and `interval` are row-level, as in a study."""

    file_name = "evaluation.json"

    task: TaskName
    target: str
    positive: str | None
    group: str | None = None  # the column that names the groups
    nesting: Nesting | None = None
    answer: Answer = "Cannot tell"  # whether the model generalises, beyond any covariates
    verdict: str
    remarks: list[str]
    assumptions: list[str]  # the class priors and decision threshold
    warnings: list[str]
    caveats: list[Caveat] = Field(default_factory=list)  # from `verdict`, `warnings` and `remarks`
    overlaps_study: bool = False  # whether the cohort contains training rows
    chance: float | None = None
    score: float | None  # null if the outcome is constant
    interval: tuple[float, float] | None
    study_score: Estimate | None
    covariates: list[str] = Field(default_factory=list)
    comparison: CovariateComparison | None = None
    correlation: float | None = None  # between row-level predictions and a continuous outcome
    rows: Assessment
    people: Assessment | None  # subject-level; only if each subject has one outcome
    subgroups: list[Subgroup]
    shifts: list[FeatureShift]  # largest first
    n_people: int
    files: list[str]
    notes: list[str]  # on how the table was read
    versions: dict[str, str]

    @property
    def spec(self) -> TaskSpec:
        return TASK_SPECS[self.task]

    @property
    def metric(self) -> MetricInfo:
        return self.spec.metric.info

    @property
    def gain_over_covariates(self) -> Estimate | None:
        return self.comparison.gain if self.comparison else None

    @property
    def class_names(self) -> list[str]:
        """The classes present in the cohort."""
        return list(self.rows.recall)

    @property
    def advantage(self) -> ScoreAdvantage | None:
        if self.rows.score is None or self.chance is None:
            return None
        return ScoreAdvantage.from_scores(self.rows.score, self.gain_over_covariates, self.chance, self.metric)

    @property
    def assessment(self) -> Assessment:
        return self.people or self.rows

    @property
    def group_noun(self) -> str:
        return get_subject_noun(self.group, self.nesting.column if self.nesting else None)

    @property
    def secondary_score_reason(self) -> str:
        """The reason that the score in `people` differs from `score`, or "" if they are the same."""
        is_averaged = self.people is not None and self.score is not None and self.rows.count > self.n_people
        return describe_averaging(self.group_noun, is_averaged, repeat_count=1)

    def redact_identifiers(self) -> Self:
        """Return a copy without participant names or directory paths, for evaluation.json and the report."""
        return redact_evaluation(self)

    def predictions_table(self) -> pd.DataFrame:
        """Return the prediction for each labelled row of the cohort."""
        return self.rows.to_frame()

    def people_table(self) -> pd.DataFrame:
        """Return one row per participant, with the mean prediction over their rows."""
        return build_subjects_frame(self.people)

    def subgroups_table(self) -> pd.DataFrame:
        """Return one row of metrics per subgroup."""
        return build_subgroups_frame(self)

    def shifts_table(self) -> pd.DataFrame:
        """Return one row per model feature, with its distribution shift."""
        return pd.DataFrame([dict(shift) for shift in self.shifts])

    def render_csv_files(self) -> dict[str, str]:
        files = {"predictions.csv": self.predictions_table(), "shifts.csv": self.shifts_table()}
        files |= {"people.csv": self.people_table()} if self.people else {}
        return {name: format_csv(table) for name, table in files.items()}
