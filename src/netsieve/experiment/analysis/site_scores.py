"""Scores the headline's predictions at each held-out site."""

from dataclasses import replace

import numpy as np

from ...inference.cluster_variance import average_by_code, get_cohort_metric
from ...inference.new_site_interval import compute_new_site_interval
from ...results.site_validation import MIN_SITE_SIZE, SiteResult, SiteValidation
from ..metrics.subgroup_metrics import score_subgroups
from .group_predictions import HeadlinePredictions


def _score_without_offsets(headline: HeadlinePredictions, sites: np.ndarray) -> float:
    data, outputs = headline.plan.data, headline.predictions.outputs
    offsets = np.array([average_by_code(sites, repeat - data.target.encode_target())[sites] for repeat in outputs])
    return float(
        get_cohort_metric(data).score(data.target, data.target.head.make_predictions(outputs - offsets)).mean()
    )


def validate_sites(headline: HeadlinePredictions) -> SiteValidation | None:
    """Return each site's results and the prediction interval for a new site, or None without large sites."""
    data, table = headline.plan.data, headline.table
    if (sites := data.grouping.sites) is None or not (table.clusters and table.roles.nested_in):
        return None
    if table.subject_codes.max() + 1 < MIN_SITE_SIZE * data.grouping.cluster_count:
        return None
    # No model that predicts a site was trained on any of its rows, so its intervals need no widening.
    by_subject = headline.by_subject and replace(headline.by_subject, cross_validated=False)
    column = {table.roles.nested_in: table.clusters}
    subgroups = score_subgroups(
        column, data, headline.predictions, table.group_noun, by_subject, table.subject_codes, cross_validated=False
    )
    outputs, results = headline.corrected.outputs.mean(axis=0), []
    for code, subgroup in enumerate(subgroups):
        rows = np.flatnonzero(sites == code)
        target = data.target.take(rows)
        has_slope = subgroup.score is not None and not subgroup.caution
        result = SiteResult(
            **dict(subgroup),
            observed=target.encode_target().mean(axis=0).tolist(),
            predicted=outputs[rows].mean(axis=0).tolist(),
            calibration_slope=target.spec.fit_calibration_slope(target, outputs[rows]) if has_slope else None,
        )
        results.append(result)
    corrected = _score_without_offsets(headline, sites) if data.target.spec.is_numeric else None
    validation = SiteValidation(sites=results, new_site_interval=None, score_without_offsets=corrected)
    estimates = np.array([(score.value, *score.interval) for score in validation.scores])
    interval = compute_new_site_interval(estimates, data.target.metric.info.bounds)
    return validation.model_copy(update={"new_site_interval": interval})
