"""Schemas of results.json and evaluation.json, and their conversion to tables."""

from ..targets.base import MetricInfo
from .assessment import Assessment, Subgroup
from .components import (
    Ablation,
    Arm,
    BruteForceSummary,
    DataSummary,
    DesignSummary,
    Estimate,
    FeatureStatistics,
    Performance,
    PermutationTest,
    RowPredictions,
    TrainingCurve,
)
from .evaluation_results import EvaluationResults, FeatureShift
from .findings import FeatureTest, Finding, PairFinding
from .study_results import StudyResults

__all__ = [
    "Ablation",
    "Arm",
    "Assessment",
    "BruteForceSummary",
    "DataSummary",
    "DesignSummary",
    "Estimate",
    "EvaluationResults",
    "FeatureShift",
    "FeatureStatistics",
    "FeatureTest",
    "Finding",
    "MetricInfo",
    "PairFinding",
    "Performance",
    "PermutationTest",
    "RowPredictions",
    "StudyResults",
    "Subgroup",
    "TrainingCurve",
]
