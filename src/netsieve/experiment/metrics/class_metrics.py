"""Classification metrics and curves, from the class probabilities of each case."""

from typing import Any

import numpy as np

from ...inference import diagnostic_metrics as metrics
from ...results.assessment import CalibrationBin, ClassCurves, ProportionEstimate
from ...results.components import Estimate
from ...targets.class_target import ClassHead
from .case_predictions import CasePredictions


def _estimate_rate(
    cases: CasePredictions, is_correct: np.ndarray, mask: np.ndarray, multiplier: float
) -> ProportionEstimate:
    """Return the proportion of `is_correct` within `mask`, with its confidence interval."""
    is_correct = is_correct[mask]
    interval = metrics.compute_proportion_interval(
        is_correct, cases.sample.grouping.independent_units[mask], multiplier
    )
    n_correct = int(is_correct.sum())
    return ProportionEstimate(value=is_correct.mean(), interval=interval, correct=n_correct, total=len(is_correct))


def _get_class_head(cases: CasePredictions) -> ClassHead:
    assert isinstance(cases.head, ClassHead)
    return cases.head


def _list_comparable_classes(cases: CasePredictions) -> list[int]:
    """Return the reported classes that have both members and non-members."""
    labels = cases.targets
    return [code for code in _get_class_head(cases).reported_classes if 0 < np.sum(labels == code) < len(labels)]


def compute_recall_fields(cases: CasePredictions) -> dict[str, Any]:
    """Return the `recall`, `sensitivity` and `specificity` fields of `CaseMetrics` that are defined for `cases`."""
    head, labels, predicted = _get_class_head(cases), cases.targets, cases.predicted_values
    multiplier = cases.get_ci_multiplier("recall")
    recalls = {code: _estimate_rate(cases, predicted == code, labels == code, multiplier) for code in np.unique(labels)}
    fields: dict[str, Any] = {"recall": {str(head.column_names[code]): recall for code, recall in recalls.items()}}
    if head.positive is not None:
        fields["sensitivity"] = recalls.get(head.positive)
        if (is_negative := labels != head.positive).any():
            fields["specificity"] = _estimate_rate(cases, predicted != head.positive, is_negative, multiplier)
    return fields


def compute_auc_fields(cases: CasePredictions) -> dict[str, Any]:
    """Return the `auc` field of `CaseMetrics`, or {} if no reported class has both members and non-members."""
    if not (codes := _list_comparable_classes(cases)):
        return {}
    is_member, scores = cases.sample.target.encode_target()[:, codes], cases.ranking_scores[:, codes]
    auc, interval = metrics.estimate_auc(
        is_member, scores, cases.sample.grouping.independent_units, cases.get_ci_multiplier("auc")
    )
    return {"auc": Estimate(value=auc, interval=interval)}


def compute_brier_fields(cases: CasePredictions) -> dict[str, Any]:
    """Return the fields of `CaseMetrics` for the Brier score, and for that of predicting the class proportions."""
    codes, multiplier = _get_class_head(cases).reported_classes, cases.get_ci_multiplier("brier")
    is_member, probabilities = cases.sample.target.encode_target()[:, codes], cases.outputs[:, codes]
    loss, interval = metrics.estimate_brier_score(
        is_member, probabilities, cases.sample.grouping.independent_units, multiplier
    )
    return {"brier": Estimate(value=loss, interval=interval), "brier_of_guessing": is_member.var(axis=0).sum()}


def _build_class_curves(cases: CasePredictions, code: int) -> ClassCurves:
    is_member, probabilities = cases.targets == code, cases.outputs[:, code]
    bins = [
        CalibrationBin(predicted=probabilities[indices].mean(), observed=_estimate_rate(cases, is_member, indices, 1))
        for indices in metrics.build_calibration_bins(probabilities)
    ]
    roc = metrics.compute_roc_curve(is_member, cases.ranking_scores[:, code])
    return ClassCurves(name=str(cases.head.column_names[code]), roc=roc.tolist(), calibration=bins)


def compute_class_curves(cases: CasePredictions) -> list[ClassCurves]:
    return [_build_class_curves(cases, code) for code in _list_comparable_classes(cases)]
