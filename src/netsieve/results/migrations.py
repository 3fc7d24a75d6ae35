"""Migrations of results.json, each from one format to the next."""

from typing import Any

from pydantic import BaseModel, Field

from ..common.citations import GEDEON_1997, LI_2020, LUO_2020, TREADGOLD_1997
from ..targets.base import TaskName
from ..targets.task_registry import TASK_SPECS
from .components import Arm, DataSummary, DesignSummary, Estimate, PermutationTest
from .conclusion import Conclusion

_CITATIONS = {"(Gedeon, 1997": GEDEON_1997, "Li (2020": LI_2020, "Luo (2020": LUO_2020, "Treadgold": TREADGOLD_1997}


class _Format1(BaseModel):
    """The keys of format 1 that the migration changes."""

    arms: list[dict[str, Any]]
    baselines: list[dict[str, Any]]
    design: dict[str, Any]
    settings: dict[str, Any]


def _with_score(performance: dict[str, Any]) -> dict[str, Any]:
    return performance | {"score": performance.get("balanced_accuracy")}


def _with_references(arm: dict[str, Any]) -> dict[str, Any]:
    cited = [work for citation, work in _CITATIONS.items() if citation in str(arm.get("description"))]
    return {"references": cited} | arm


def _add_findings(content: dict[str, Any]) -> dict[str, Any]:
    """Migrate format 1, which has no feature test, fold-based standard errors, and one repeat count for all runs."""
    old = _Format1.model_validate(content)
    repeats = old.settings.get("repeats", 1)
    return content | {
        "task": "classes",
        "arms": [_with_references(_with_score(arm)) for arm in old.arms],
        "baselines": [_with_score(baseline) for baseline in old.baselines],
        "design": old.design | {"errors_from": "folds", "repeats": repeats, "tested_repeats": repeats},
        "feature_test": None,
        "findings": [],
        "pair_findings": [],
        "ablation": [],
    }


class _Format2(BaseModel):
    """The keys of format 2 that determine the answer."""

    task: TaskName
    arms: list[Arm] = Field(min_length=1)
    gain_over_covariates: Estimate | None = None
    data: DataSummary
    design: dict[str, Any]
    test: PermutationTest | None
    feature_test: dict[str, Any] | None
    findings: list[Any]
    pair_findings: list[Any]


def _add_answer(content: dict[str, Any]) -> dict[str, Any]:
    """Migrate format 2, which has no answer and stores its caveats only as text."""
    old = _Format2.model_validate(content)
    design = old.design | {"caveats": [{"statement": warning} for warning in old.design.get("warnings") or []]}
    feature_test = old.feature_test
    if feature_test is not None:
        feature_test |= {"could_detect": "could have been a finding" not in str(feature_test.get("summary"))}
    conclusion = Conclusion(
        arms=old.arms,
        baselines=[],
        gain=old.gain_over_covariates,
        data=old.data,
        design=DesignSummary.model_validate(design),
        test=old.test,
        feature_test=None,
        finding_count=len(old.findings) + len(old.pair_findings),
        spec=TASK_SPECS[old.task],
    )
    # The derived answer must not contradict the stored verdict.
    is_undecided = conclusion.answer == "No" and "neither shown nor ruled out" in str(content.get("verdict"))
    answer = "Cannot tell" if is_undecided else conclusion.answer
    return content | {"answer": answer, "design": design, "feature_test": feature_test}


MIGRATIONS = (_add_findings, _add_answer)
