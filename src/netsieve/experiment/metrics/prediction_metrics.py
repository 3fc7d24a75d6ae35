"""Computes scores and case-level metrics, with their confidence intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...inference import diagnostic_metrics as metrics
from ...inference.cluster_variance import Cohort, CohortSample, get_cohort_metric
from ...inference.confidence_intervals import compute_paired_difference, compute_score_interval
from ...results.assessment import Assessment, CaseMetrics
from ...results.components import Estimate
from ...targets.base import Predictions
from .case_predictions import CI_MULTIPLIERS, CasePredictions
from .class_metrics import compute_auc_fields, compute_brier_fields, compute_class_curves, compute_recall_fields


def estimate_score(cohort: Cohort, predictions: Predictions, cross_validated: bool = True) -> Estimate:
    """Return the primary metric and its 95% CI. The first axis of `predictions` indexes the repeats."""
    value = get_cohort_metric(cohort).score(cohort.target, predictions).mean()
    return Estimate(value=value, interval=compute_score_interval(cohort, predictions, cross_validated))


def estimate_gain(
    cohort: Cohort, candidate: Predictions, reference: Predictions, cross_validated: bool = True
) -> Estimate:
    """Return the paired difference between the scores of `candidate` and `reference`, with its 95% CI.

    Covariates that were matched between classes score below chance. That is no gain for the features, so such a
    `reference` is replaced by the chance level.
    """
    target, metric = cohort.target, get_cohort_metric(cohort)
    chance = metric.compute_chance_score(target)
    if metric.score(target, reference).mean() < chance:
        return estimate_score(cohort, candidate, cross_validated).subtract_constant(chance)
    value, interval = compute_paired_difference(cohort, candidate, reference, cross_validated)
    return Estimate(value=value, interval=interval)


def compute_error_interval(cohort: Cohort, predictions: Predictions) -> tuple[float, float]:
    """Return the 95% CI of the cross-validated mean absolute error, averaged over repeats."""
    errors = cohort.target.secondary_metric.compute_row_values(cohort.target, predictions).mean(axis=0)
    return metrics.compute_loss_interval(
        errors, cohort.grouping.independent_units, CI_MULTIPLIERS["errors"].cross_validated
    )


def try_estimate_score(sample: CohortSample, predictions: Predictions, cross_validated: bool) -> Estimate | None:
    """Return `estimate_score`, or None if `sample` has a constant target or only one group."""
    if not np.ptp(sample.target.values) or not sample.grouping.independent_units.any():
        return None
    return estimate_score(sample, predictions, cross_validated)


def _compute_error_fields(cases: CasePredictions) -> dict[str, Any]:
    groups = cases.sample.grouping.independent_units
    if not groups.any():  # The variance cannot be estimated from one group.
        return {}
    multiplier = cases.get_ci_multiplier("errors")
    errors = cases.predicted_values - cases.targets
    absolute_interval = metrics.compute_loss_interval(np.abs(errors), groups, multiplier)
    return {
        "mean_absolute_error": Estimate(value=np.abs(errors).mean(), interval=absolute_interval),
        "error_of_guessing": np.abs(cases.targets - cases.targets.mean()).mean(),
        "mean_error": Estimate(value=errors.mean(), interval=metrics.compute_mean_interval(errors, groups, multiplier)),
    }


# Keyed by the entries of `TaskSpec.case_metric_names`. Each function returns fields of `CaseMetrics`.
_CASE_METRICS = {
    "recall": compute_recall_fields,
    "auc": compute_auc_fields,
    "brier": compute_brier_fields,
    "errors": _compute_error_fields,
}


def compute_case_metrics(cases: CasePredictions) -> CaseMetrics:
    fields: dict[str, Any] = {}
    for name in cases.sample.target.spec.case_metric_names:
        fields |= _CASE_METRICS[name](cases)
    single_repeat = Predictions(cases.outputs[None], cases.predicted_values[None])
    score = try_estimate_score(cases.sample, single_repeat, cases.cross_validated)
    return CaseMetrics(unit=cases.unit, count=len(cases.targets), score=score, **fields)


def build_assessment(cases: CasePredictions, ids: Mapping[str, Any]) -> Assessment:
    """Return the metrics, curves and prediction table of `cases`. `ids` holds the columns that identify them."""
    return Assessment(
        **dict(compute_case_metrics(cases)),
        curves=compute_class_curves(cases) if cases.sample.target.spec.has_probabilities else [],
        predictions={str(name): column.tolist() for name, column in cases.to_frame(ids).items()},
    )
