"""Describes a study's design, for the console before it runs and for the methods paragraph afterwards."""

import numpy as np

from ...common.caveats import Caveat
from ...common.shell_quoting import format_flags
from ...common.text_formatting import format_count, format_list, to_plural
from ...inference.cluster_variance import get_cohort_metric
from ...inference.covariate_adjustment import CONDITIONAL_DESCRIPTION
from ...inference.permutation_schemes import PERMUTATION_DESCRIPTIONS, choose_permuter
from ...results import DesignSummary
from ...results.answer import ALPHA
from ...tables.roles.schema import StudyTable
from ...targets.base import count_strata_by_unit
from ...validation.dataset import Dataset
from ...validation.folds import DEFAULT_FOLDS, get_inner_fold_count, holds_out_inner_clusters
from ...validation.preprocessing import describe_scaling
from ..planning.arms import ArmRole
from ..planning.covariate_baseline import describe_covariate_terms
from ..planning.plan import HEADLINE, Plan
from ..planning.resampling import describe_stratified_folds
from ..planning.settings import Settings

_MAX_OUTLIER_FRACTION = 0.05  # Relative to the number of rows.


def _check_target_outliers(targets: np.ndarray, table: StudyTable) -> list[Caveat]:
    """Return a caveat if one rare value of `targets` accounts for at least half of their variance."""
    squares = np.square(targets - targets.mean())
    rows = targets == targets[squares.argmax()]
    fraction = squares[rows].sum() / squares.sum()
    if fraction < 0.5 or rows.mean() > _MAX_OUTLIER_FRACTION:
        return []
    outlier = f"The {table.roles.target} of {targets[rows][0]:g} in row {format_list(table.lines[rows])}"
    text = f"{outlier} holds {fraction:.0%} of the variance, so R2 mostly tells how that is predicted."
    return [Caveat(text, "Correct it if it is a data-entry error, or predict a logarithm.")]


def _collect_warnings(plan: Plan, table: StudyTable, n_folds: int) -> list[Caveat]:
    data = plan.data
    warnings = list(table.warnings)
    if data.target.spec.is_numeric:
        warnings += _check_target_outliers(data.target.values, table)
    if not data.target.spec.has_probabilities:
        return warnings
    noun, units = table.held_out_noun, data.grouping.held_out_units
    if table.clusters and data.grouping.cluster_role != "units":
        noun, units = table.group_noun, data.grouping.subjects
    group_counts = np.count_nonzero(count_strata_by_unit(data.target.assign_strata(), units)[0], axis=0)
    min_count = min(n_folds, DEFAULT_FOLDS)
    class_counts = zip(table.labels.names, group_counts, strict=True)
    if rare := [f"{name} ({format_count(count, noun)})" for name, count in class_counts if count < min_count]:
        text = f"Some classes are in fewer {to_plural(noun)} than there are folds, so their scores are unreliable"
        common = [name for name, count in zip(table.labels.names, group_counts, strict=True) if count >= min_count]
        condition = format_flags("--where", [f"{table.roles.target}={','.join(common)}"])
        warnings.append(
            Caveat(f"{text}: {format_list(rare)}.", f"{condition} leaves them out." if len(common) > 1 else "")
        )
    is_unweighted = not plan.specs[HEADLINE].procedure.get_learner().assumes_equal_priors
    if plan.folds.is_leave_one_out and is_unweighted and data.target.is_constant_within(data.grouping.held_out_units):
        text = f"Leaving out one {noun} under-represents its class in training, which lowers scores."
        warnings.append(Caveat(text, "--folds 5 avoids that."))
    return warnings


def _count_inner_units(training: Dataset) -> int:
    grouping = training.grouping
    return grouping.cluster_count if holds_out_inner_clusters(training) else len(np.unique(grouping.subjects))


def _describe_inner_folds(plan: Plan, table: StudyTable) -> str:
    training = max((plan.data.take(split.training) for split in plan.get_outer_splits()), key=_count_inner_units)
    noun = table.held_out_noun if holds_out_inner_clusters(training) else table.group_noun
    if plan.folds.inner:
        return f"folds that each leave one {noun} out"
    return f"{min(get_inner_fold_count(plan.data), _count_inner_units(training))} {describe_stratified_folds(noun)}"


def _describe_permutations(plan: Plan, table: StudyTable) -> str:
    grouping, kind = plan.data.grouping, plan.permuter.kind
    noun = table.held_out_noun if grouping.cluster_role == "units" else table.group_noun
    text = PERMUTATION_DESCRIPTIONS[kind].format(noun=noun, nouns=to_plural(noun))
    if grouping.blocks is not None and kind not in ("within", "runs", "stimuli"):
        text = f"within each {table.held_out_noun}" + ("" if kind == "rows" else f", {text}")
    return text + (CONDITIONAL_DESCRIPTION if table.covariates else "")


def _has_too_few_clusters(plan: Plan) -> bool:
    """Return whether each cluster has one outcome, and too few clusters exist for any test to succeed."""
    data = plan.data
    if data.grouping.clusters is None or not data.target.is_constant_within(data.grouping.clusters):
        return False
    return choose_permuter(data).compute_min_p_value() > ALPHA


def _describe_preprocessing(table: StudyTable, settings: Settings, has_missing_values: bool) -> str:
    steps = [describe_scaling(settings.defaults.scaling, has_missing_values)]
    if settings.scale_within_group:
        steps.insert(0, f"each {table.group_noun}'s values first scaled by its own rows, without labels")
    if table.categories:
        steps.append("categories one-hot encoded")
    return "; ".join(steps)


def describe_design(plan: Plan, table: StudyTable, settings: Settings, confounders: list[str]) -> DesignSummary:
    cells = np.array([split.cell for split in plan.get_outer_splits()])
    n_folds, n_stimulus_folds = (len(np.unique(fold_indices)) for fold_indices in cells.T)
    outer = f"{n_folds} {plan.folds.description}"
    inner = _describe_inner_folds(plan, table)
    if table.stimuli:
        outer += f", crossed with {n_stimulus_folds} folds of stimuli"
        inner += ", crossed with folds of stimuli"
    if plan.repeats.scored > 1:
        outer += f", repeated {plan.repeats.scored} times"
    target = plan.data.target
    baselines = (plan.specs[index] for index in plan.find_indices(ArmRole.BASELINE))
    baseline_scaling = next((spec.procedure.scaling for spec in baselines), settings.defaults.scaling)
    has_missing_values = bool(np.isnan(table.values).any())
    baseline_preprocessing = describe_scaling(baseline_scaling, has_missing_values)
    caveats = _collect_warnings(plan, table, n_folds)
    return DesignSummary(
        outer_folds=outer,
        inner_folds=inner,
        preparation=_describe_preprocessing(table, settings, has_missing_values),
        preparation_of_baselines=None if settings.defaults.scaling == baseline_scaling else baseline_preprocessing,
        shuffle=plan.permuter.kind,
        shuffle_description=_describe_permutations(plan, table),
        smallest_p=max(plan.permuter.compute_min_p_value(), 1 / (1 + settings.permutations)),
        one_order=plan.permuter.has_common_order,
        sorted_by_label=plan.permuter.is_sorted_by_outcome and settings.shuffle is None,
        repeats=plan.repeats.scored,
        tested_repeats=plan.repeats.tested,
        errors_from="people",
        statistic="covariance",
        tests_all_repeats=True,
        has_too_few_clusters=_has_too_few_clusters(plan),
        has_covariate_offset=plan.specs[HEADLINE].procedure.uses_offset(plan.data),
        removes_site_means=plan.specs[HEADLINE].procedure.removes_site_means(plan.data),
        studentised=plan.is_studentized,
        chance=get_cohort_metric(plan.data).compute_chance_score(target),
        likely_confounds=confounders,
        covariate_terms=describe_covariate_terms(plan.data) if table.covariates else "",
        calibrates_priors=plan.calibrates_priors,
        warnings=list(map(str, caveats)),
        caveats=caveats,
    )
