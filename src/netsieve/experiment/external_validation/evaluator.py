"""Scores a saved model on another labelled cohort. Nothing is fitted, so this needs neither Numba nor scikit-learn."""

import warnings

import numpy as np

from ...common.arrays import find_first_rows
from ...common.caveats import Caveat
from ...common.errors import NetsieveWarning
from ...common.version import get_versions
from ...inference.cluster_variance import CohortSample
from ...inference.conditional_association import compute_conditional_p_value
from ...results import EvaluationResults
from ...results.components import Nesting
from ...results.evaluation_results import CovariateComparison
from ...saved.distribution_shift import compute_shifts
from ...saved.input_validation import get_required_columns
from ...saved.model import Model
from ...saved.prevalence_option import PrevalenceOption
from ...tables.core.column_name_patterns import get_subject_noun
from ...tables.core.factor_levels import FactorLevels
from ...tables.core.table import Table
from ...targets.base import Predictions
from ..metrics.case_predictions import CasePredictions
from ..metrics.prediction_metrics import build_assessment, estimate_gain, try_estimate_score
from ..metrics.subgroup_metrics import score_subgroups
from . import cohort_loading
from .cohort_conclusion import CohortConclusion, iter_cohort_caveats, iter_remarks
from .cohort_loading import EvaluationOptions
from .cohort_overlap import check_overlap


def _get_id_columns(model: Model, table: Table, group: str | None, groups: FactorLevels | None) -> tuple[dict, dict]:
    """Return the ID columns of the rows, and those of the groups."""
    row_ids = {"row": table.lines, **{column.name: column.get_raw_text() for column in model.find_id_columns(table)}}
    if not (group and groups):
        return row_ids, row_ids
    column = table.find_column(group)
    return row_ids | {column.name: column.get_raw_text()}, {column.name: groups.names}


def _predict_cases(
    model: Model, values: np.ndarray, sample: CohortSample, prevalence: PrevalenceOption
) -> tuple[CasePredictions, CasePredictions | None]:
    """Return the predictions by row, and by subject if the target is constant within subjects."""
    predictions = model.predict_values(values, prevalence)
    by_row = CasePredictions("rows", sample, model.head, *predictions, cross_validated=False)
    if not sample.target.is_constant_within(sample.grouping.subjects):
        return by_row, None
    group_sample = CohortSample.from_cohort(sample, find_first_rows(sample.grouping.subjects))
    averaged = model.predict_values(values, prevalence, sample.grouping.subjects)
    return by_row, CasePredictions("people", group_sample, model.head, *averaged, cross_validated=False)


def _as_single_repeat(outputs: np.ndarray, predicted_values: np.ndarray) -> Predictions:
    return Predictions(outputs[None], predicted_values[None])


def _compare_with_covariates(
    model: Model, values: np.ndarray, sample: CohortSample, predictions: Predictions
) -> CovariateComparison | None:
    if not (by_covariates := model.predict_from_covariates(values)):
        return None
    baseline = _as_single_repeat(*by_covariates)
    if not (baseline_score := try_estimate_score(sample, baseline, cross_validated=False)):
        return None
    gain = estimate_gain(sample, predictions, baseline, cross_validated=False)
    outputs = model.to_predictor(model.head).compute_outputs(values)  # under the same priors as `by_covariates`
    p_value = compute_conditional_p_value(sample, outputs, by_covariates.outputs, model.build_covariate_terms(values))
    return CovariateComparison(covariates_alone=baseline_score, gain=gain, p_value=p_value)


def _compute_correlation(by_row: CasePredictions) -> float | None:
    if not by_row.sample.target.spec.is_numeric or not (np.ptp(by_row.targets) and np.ptp(by_row.predicted_values)):
        return None
    return float(np.corrcoef(by_row.targets, by_row.predicted_values)[0, 1])


def evaluate_cohort[Result: EvaluationResults](
    model: Model, table: Table, options: EvaluationOptions, files: list[str], result_type: type[Result]
) -> Result:
    """Score `model` on the labelled cohort `table`, and return the results as a `result_type`."""
    model = model if options.positive is None else model.with_positive_class(options.positive)
    table, target_name, notes = cohort_loading.select_labelled_rows(table, model, options)
    levels = cohort_loading.read_cohort_groups(table, model, options)
    target = model.spec.parse_cohort_target(table, [table.get_column(target_name)], model.class_names, model.positive)
    grouping, cluster_column = cohort_loading.build_cohort_grouping(table, model, options, levels, target)
    sample, group_codes = CohortSample(target, grouping), grouping.subjects
    nesting = Nesting.from_grouping(cluster_column, grouping)
    with warnings.catch_warnings(record=True, action="always", category=NetsieveWarning) as caught:
        raw_values = model.extract_raw_values(table, options.allow, options.missing, levels, allow_new_categories=True)
    values = model.apply_group_scaling(table, raw_values)
    overlap = check_overlap(model, table, raw_values, options)
    group_column = table.find_column(options.group).name if options.group else None
    noun = get_subject_noun(group_column, cluster_column)

    by_row, by_subject = _predict_cases(model, values, sample, options.prevalence)
    row_ids, group_ids = _get_id_columns(model, table, options.group, levels)
    rows = build_assessment(by_row, row_ids)
    subjects = build_assessment(by_subject, group_ids) if by_subject else None
    n_groups = int(group_codes.max()) + 1
    missing_masks = [column.missing_mask for column in get_required_columns(table, list(model.feature_names_in_))]
    feature_shifts = compute_shifts(model, values, missing_masks, n_groups)
    predictions = _as_single_repeat(by_row.outputs, by_row.predicted_values)
    comparison = _compare_with_covariates(model, values, sample, predictions)
    correlation = _compute_correlation(by_row)
    overlaps_study = overlap.training_rows is not None
    conclusion = CohortConclusion(model, rows, subjects, sample, comparison, correlation, overlaps_study, noun, nesting)
    warning_caveats = list(filter(None, [overlap.training_rows, *(Caveat(str(warning.message)) for warning in caught)]))
    remark_caveats = list(filter(None, [overlap.ids, *iter_cohort_caveats(model, rows, feature_shifts)]))
    columns = cohort_loading.read_cohort_subgroups(table, model, options.by)
    subgroups = score_subgroups(columns, sample, predictions, noun, by_subject, group_codes, cross_validated=False)
    return result_type(
        format=EvaluationResults.get_latest_format(),
        task=sample.target.task,
        target=target_name,
        positive=None if model.positive is None else model.class_names[model.positive],
        group=group_column,
        nesting=nesting,
        answer=conclusion.answer,
        verdict=conclusion.format_verdict(),
        remarks=[*map(str, remark_caveats), *iter_remarks(feature_shifts, subjects or rows, noun)],
        assumptions=model.describe_assumptions(options.prevalence),
        warnings=list(map(str, warning_caveats)),
        caveats=[*conclusion.iter_caveats(), *warning_caveats, *remark_caveats],
        overlaps_study=overlaps_study,
        chance=conclusion.chance,
        score=rows.score.value if rows.score else None,
        interval=rows.score.interval if rows.score else None,
        study_score=model.study_score,
        covariates=model.covariates,
        comparison=comparison,
        correlation=correlation,
        rows=rows,
        people=subjects,
        subgroups=subgroups,
        shifts=feature_shifts,
        n_people=n_groups,
        files=files,
        notes=[*table.notes, *notes],
        versions=get_versions(),
    )
