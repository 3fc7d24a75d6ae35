"""The score within each subgroup, such as a sex or a site. No model is refitted for it."""

from collections.abc import Mapping

import numpy as np

from ...inference.cluster_variance import Cohort, CohortSample
from ...results.assessment import Subgroup
from ...tables.core.factor_levels import FactorLevels
from ...targets.base import Predictions, count_strata_by_unit
from .case_predictions import CasePredictions
from .prediction_metrics import compute_case_metrics, try_estimate_score

_MIN_GROUPS, _MIN_GROUPS_PER_CLASS = 10, 5


def _describe_caution(sample: CohortSample, group_noun: str) -> str | None:
    """Return the reason why the score of `sample` is unreliable or undefined, or None."""
    target = sample.target
    if sample.grouping.subjects.max() + 1 < _MIN_GROUPS:
        return f"too few {group_noun}s to tell"
    if not np.ptp(target.values):
        return "all have one outcome, so there is no score"
    if not target.spec.has_probabilities:
        return None
    group_counts = np.count_nonzero(count_strata_by_unit(target.values, sample.grouping.subjects)[0], axis=0)
    has_enough = len(group_counts) == target.head.n_columns and group_counts.min() >= _MIN_GROUPS_PER_CLASS
    return None if has_enough else f"too few {group_noun}s in a class to tell"


def score_subgroups(
    columns: Mapping[str, FactorLevels],
    cohort: Cohort,
    predictions: Predictions,
    group_noun: str,
    by_subject: CasePredictions | None,
    subject_codes: np.ndarray,
    cross_validated: bool,
) -> list[Subgroup]:
    """Return the score of each level of each of `columns`.

    `predictions` are indexed by repeat and row. `by_subject` holds one prediction for each subject, or is None if the
    target varies within subjects. `subject_codes` maps rows to subjects.
    """
    subgroups = []
    for column, levels in columns.items():
        for code in np.unique(levels.codes[levels.codes >= 0]):
            rows = np.flatnonzero(levels.codes == code)
            sample = CohortSample.from_cohort(cohort, rows)
            subjects = np.unique(subject_codes[rows])
            has_complete_subjects = np.isin(subject_codes, subjects).sum() == len(rows)
            subgroup_predictions = predictions.select_rows(rows)
            cases = by_subject.take(subjects) if by_subject and has_complete_subjects else None
            subgroup = Subgroup(
                column=column,
                value=levels.names[code],
                n_people=len(subjects),
                n_rows=len(rows),
                score=try_estimate_score(sample, subgroup_predictions, cross_validated),
                people=compute_case_metrics(cases) if cases else None,
                caution=_describe_caution(sample, group_noun),
            )
            subgroups.append(subgroup)
    return subgroups
