"""The results of a study."""

from typing import Any, Self

import pandas as pd
from pydantic import Field, model_validator

from ..common.csv_export import format_csv
from ..common.versioned_documents import VersionedDocument
from ..targets.base import MetricInfo, TaskName
from ..targets.task_registry import TASK_SPECS
from ..targets.task_spec import TaskSpec
from . import data_frames
from .answer import Answer
from .assessment import Assessment, Subgroup, build_subjects_frame
from .components import (
    COVARIATES_ALONE,
    Ablation,
    Arm,
    DataSummary,
    DesignSummary,
    Estimate,
    FeatureStatistics,
    Performance,
    PermutationTest,
    RowPredictions,
)
from .conclusion import Conclusion
from .consistency import iter_consistency_checks
from .findings import FeatureTest, Finding, PairFinding
from .metric_listing import build_sites_frame, build_subgroups_frame, describe_averaging
from .migrations import MIGRATIONS
from .redaction import redact_results
from .site_validation import SiteValidation


class StudyResults(VersionedDocument):
    """The contents of results.json. `arms[0]` is the headline."""

    file_name = "results.json"
    migrations = MIGRATIONS

    task: TaskName
    answer: Answer
    verdict: str
    remarks: list[str]
    findings: list[Finding]  # strongest first
    pair_findings: list[PairFinding]
    feature_test: FeatureTest | None  # None in results migrated from format 1
    features_are_findings: bool  # the headline beat chance, and there are findings
    ablation: list[Ablation]
    gain_over_covariates: Estimate | None = None  # the headline's score minus the covariate-only score
    people: Assessment | None = None  # subject-level; only if each subject has one outcome
    subgroups: list[Subgroup] = Field(default_factory=list)
    site_validation: SiteValidation | None = None  # with --nested-in, if the clusters are large
    class_shares: list[float] = Field(default_factory=list)  # the class priors of the saved model's probabilities
    has_model: bool = True  # whether the headline could be saved as model.json
    data: DataSummary
    design: DesignSummary
    test: PermutationTest | None
    arms: list[Arm]
    baselines: list[Performance]
    networks_trained: int
    epochs_trained: int
    settings: dict[str, Any]
    command: str
    versions: dict[str, str]
    features: FeatureStatistics
    predictions: RowPredictions

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if invalid_part := next((part for part, is_valid in iter_consistency_checks(self) if not is_valid), None):
            raise ValueError(f"{invalid_part} does not fit the rest; was the file edited?")
        return self

    @property
    def headline(self) -> Arm:
        return self.arms[0]

    @property
    def spec(self) -> TaskSpec:
        return TASK_SPECS[self.task]

    @property
    def metric(self) -> MetricInfo:
        """The primary metric, in which every score, interval and difference is expressed."""
        return self.spec.metric.info

    @property
    def secondary_metric(self) -> MetricInfo:
        return self.data.secondary_metric

    @property
    def conclusion(self) -> Conclusion:
        return Conclusion(
            arms=self.arms,
            baselines=self.baselines,
            gain=self.gain_over_covariates,
            data=self.data,
            design=self.design,
            test=self.test,
            feature_test=self.feature_test,
            finding_count=len(self.findings) + len(self.pair_findings),
            spec=self.spec,
            site_validation=self.site_validation,
        )

    @property
    def group_noun(self) -> str:
        return self.data.group_noun

    @property
    def secondary_score_reason(self) -> str:
        """The reason that the score in `people` differs from the headline's, or "" if they are the same."""
        if self.people is None:
            return ""
        return describe_averaging(self.group_noun, self.data.has_repeated_rows, self.design.repeats)

    @property
    def assessment(self) -> Assessment | None:
        return self.people

    @property
    def covariate_baseline(self) -> Performance | None:
        return next((baseline for baseline in self.baselines if baseline.name == COVARIATES_ALONE), None)

    @property
    def class_names(self) -> list[str]:
        return self.data.classes

    @property
    def positive(self) -> str | None:
        return self.data.positive

    @property
    def effect_symbol(self) -> str:
        return self.spec.wording.effect_symbol

    @property
    def distinct_findings(self) -> list[Finding]:
        """The findings that are not near-duplicates of a stronger finding."""
        return [finding for finding in self.findings if not finding.near_duplicate_of]

    def redact_identifiers(self) -> Self:
        """Return a copy without participant names or directory paths, for results.json and the report."""
        return redact_results(self)

    def scores_table(self) -> pd.DataFrame:
        """Return one row of scores per arm and baseline."""
        return data_frames.build_scores_frame(self)

    def findings_table(self) -> pd.DataFrame:
        """Return one row per finding, strongest first."""
        return data_frames.build_findings_frame(self)

    def features_table(self) -> pd.DataFrame:
        """Return one row per feature: its association test, and its selection by the headline and other searches."""
        return data_frames.build_features_frame(self)

    def predictions_table(self) -> pd.DataFrame:
        """Return one row per input row and requested repeat. The `prediction` column is the headline's."""
        return data_frames.build_predictions_frame(self)

    def people_table(self) -> pd.DataFrame:
        """Return one row per participant, with the headline's mean prediction over their rows and the repeats."""
        return build_subjects_frame(self.people)

    def subgroups_table(self) -> pd.DataFrame:
        """Return one row of metrics per subgroup."""
        return build_subgroups_frame(self)

    def sites_table(self) -> pd.DataFrame:
        """Return one row per held-out site, with its scores and calibration."""
        return build_sites_frame(self)

    def render_csv_files(self) -> dict[str, str]:
        files = {"predictions.csv": self.predictions_table(), "features.csv": self.features_table()}
        files |= {"people.csv": self.people_table()} if self.people else {}
        return {name: format_csv(table) for name, table in files.items()}
