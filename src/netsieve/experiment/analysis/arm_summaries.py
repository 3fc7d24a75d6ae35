"""Summarises the unpermuted outcomes of each arm, baseline and ablation for the results."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ...common.arrays import find_first_rows
from ...inference.cluster_variance import CohortSample, get_cohort_metric
from ...inference.confidence_intervals import compute_fold_scores, compute_paired_difference
from ...inference.multilevel_metrics import split_between_within
from ...inference.permutation_statistics import average_by_group, gather_by_row, pool_predictions
from ...inference.selection_stability import compute_mean_stability
from ...results import Ablation, Arm, BruteForceSummary, Estimate, Performance, RowPredictions
from ...running.protocols import UNPERMUTED
from ...tables.roles.schema import StudyTable
from ...targets.base import Metric, Predictions, Target
from ...validation.folds import Split
from ..execution.study_runner import StudyOutcomes
from ..execution.work_item_runner import FoldDiagnostics, SubsetCurve
from ..messages.comparison_text import describe_loss
from ..metrics.prediction_metrics import compute_error_interval, estimate_gain, estimate_score
from ..planning.arms import ArmRole
from ..planning.plan import HEADLINE, Plan
from ..planning.selector_registry import SELECTORS
from .group_predictions import HeadlinePredictions


@dataclass(frozen=True)
class ArmSummarizer:
    """Builder of the stored summaries of `outcomes`. An `arm` parameter is an index in `plan.specs`."""

    plan: Plan
    table: StudyTable
    outcomes: StudyOutcomes

    @property
    def target(self) -> Target:
        return self.plan.data.target

    @cached_property
    def metric(self) -> Metric:
        return get_cohort_metric(self.plan.data)

    @cached_property
    def splits(self) -> list[list[Split]]:
        return self.plan.get_splits_by_repeat(UNPERMUTED)

    @property
    def tested_splits(self) -> list[list[Split]]:
        """The splits of the tested repeats, which are the only ones with diagnostics."""
        return self.splits[: self.plan.repeats.tested]

    @cached_property
    def folds(self) -> np.ndarray:
        """The outer fold of each row, with shape (n_repeats, n_rows)."""
        indices = [np.full(len(split.held_out), fold) for splits in self.splits for fold, split in enumerate(splits)]
        return gather_by_row(indices, self.splits)

    def get_predictions(self, arm: int) -> Predictions:
        return self.outcomes.observed.arms[arm].predictions

    @cached_property
    def headline(self) -> HeadlinePredictions:
        adjustments = [result.prior_adjustment for result in self.outcomes.by_fold[HEADLINE]]
        return HeadlinePredictions(self.plan, self.table, self.get_predictions(HEADLINE), adjustments)

    def _compute_score(self, predictions: Predictions) -> float:
        return float(self.metric.score(self.target, predictions).mean())

    def _list_diagnostics(self, arm: int) -> list[FoldDiagnostics]:
        return [result.diagnostics for result in self.outcomes.by_fold[arm] if result.diagnostics]

    @property
    def _baseline_indices(self) -> list[int]:
        return self.plan.find_indices(ArmRole.REFERENCE, ArmRole.BASELINE)

    def summarize_baselines(self) -> list[Performance]:
        fitted = [self.summarize_performance(index) for index in self._baseline_indices]
        if not (chance_metrics := self.target.spec.compute_chance_metrics(self.target)):
            return fitted
        chance = self.metric.compute_chance_score(self.target)
        chance_metrics[self.metric.info.name] = chance
        return [Performance(name="chance", score=chance, interval=(chance, chance), **chance_metrics), *fitted]

    def summarize_performance(self, arm: int) -> Performance:
        seconds = sum(result.seconds for result in self.outcomes.by_fold[arm]) / self.plan.count_repeats(arm)
        spec = self.plan.specs[arm]
        if spec.role is ArmRole.ARM:
            description = spec.procedure.describe_analysis(self.plan.data)
        else:
            description = spec.procedure.get_learner().describe_model()
        predictions = self.get_predictions(arm)
        estimate = estimate_score(self.plan.data, predictions)
        has_error_metric = self.target.secondary_metric.info.is_error
        return Performance(
            name=spec.name,
            description=description.text,
            references=list(description.references),
            score=estimate.value,
            interval=estimate.interval,
            error_interval=compute_error_interval(self.plan.data, predictions) if has_error_metric else None,
            repeat_scores=self.metric.score(self.target, predictions).tolist(),
            difference_from_headline=None if arm == HEADLINE else self._estimate_difference(arm, HEADLINE),
            seconds=round(seconds, 4),
            **self._compute_metrics(predictions),
        )

    def _compute_metrics(self, predictions: Predictions) -> dict[str, Any]:
        """Return the fields of `Performance` that are named after a metric, averaged over repeats."""
        target, spec = self.target, self.target.spec
        metrics = self.metric, target.secondary_metric
        scores = {metric.info.name: float(metric.score(target, predictions).mean()) for metric in metrics}
        return scores | {spec.association_metric: spec.compute_association(target, predictions)}

    def _estimate_difference(self, arm: int, other: int) -> Estimate:
        first, second = self.get_predictions(arm), self.get_predictions(other)
        value, interval = compute_paired_difference(self.plan.data, first, second)
        return Estimate(value=value, interval=interval)

    def estimate_gain_over_covariates(self) -> Estimate | None:
        if (reference := self.plan.reference_index) is None:
            return None
        return estimate_gain(self.plan.data, self.get_predictions(HEADLINE), self.get_predictions(reference))

    def _find_control(self, arm: int) -> int | None:
        """Return the index of the control arm with the same network as `arm`, or else of the first control.

        Return None if there is no control, or if `arm` is one.
        """
        arms = self.plan.arms
        controls = [index for index, spec in enumerate(arms) if SELECTORS[spec.selector].is_control]
        if not controls or arm in controls:
            return None
        network = arms[arm].model, arms[arm].hidden
        return next((index for index in controls if (arms[index].model, arms[index].hidden) == network), controls[0])

    def _has_same_model(self, arm: int, other: int | None) -> bool:
        """Return whether `arm` and `other` have the same learner and average the same number of models."""
        if other is None:
            return False
        first, second = (self.plan.specs[index].procedure for index in (arm, other))
        has_same_learner = first.get_learner().describe_model() == second.get_learner().describe_model()
        return has_same_learner and first.count_averaged_fits() == second.count_averaged_fits()

    def _score_by_size(self, arm: int) -> dict[int, float]:
        by_fold = [diagnostics.by_size for diagnostics in self._list_diagnostics(arm)]
        by_size = {size: [fold[size].predictions for fold in by_fold] for size in by_fold[0]}
        splits = self.tested_splits
        return {size: self._compute_score(pool_predictions(folds, splits)) for size, folds in by_size.items()}

    def _compute_mean_loss(self, arm: int) -> float | None:
        losses = [fold.loss for fold in self._list_diagnostics(arm) if fold.loss is not None]
        sizes = [len(split.held_out) for splits in self.tested_splits for split in splits]
        return float(np.average(losses, weights=sizes)) if losses else None

    def _compute_fold_scores(self, arm: int) -> list[float]:
        metric = self.metric
        by_repeat = zip(metric.compute_row_values(self.target, self.get_predictions(arm)), self.folds, strict=False)
        weights = metric.compute_row_weights(self.target)
        return [score for values, folds in by_repeat for score in compute_fold_scores(values, weights, folds)]

    def _compute_group_scores(self, arm: int) -> dict[str, float]:
        groups = self.plan.data.grouping.subjects
        by_row = self.target.secondary_metric.compute_row_values(self.target, self.get_predictions(arm)).mean(axis=0)
        means = np.bincount(groups, by_row) / np.bincount(groups)
        return (
            dict(zip(self.table.groups.names, means.tolist(), strict=True))
            if self.plan.data.grouping.has_subject_ids
            else {}
        )

    def _compute_group_level_score(self, arm: int) -> float | None:
        data = self.plan.data
        if not data.grouping.has_repeated_rows or not self.target.is_constant_within(data.grouping.subjects):
            return None
        subjects = data.grouping.subjects
        sample = CohortSample.from_cohort(data, find_first_rows(subjects))
        predictions = self.target.head.make_predictions(average_by_group(self.get_predictions(arm).outputs, subjects))
        return float(get_cohort_metric(sample).score(sample.target, predictions).mean())

    def _compute_multilevel_scores(self, arm: int) -> dict[str, Any]:
        data = self.plan.data
        if not self.target.spec.is_numeric or self.target.is_constant_within(data.grouping.subjects):
            return {}
        between, within = split_between_within(data, self.get_predictions(arm))
        levels = {"between_people": between, "within_people": within}
        return {name: estimate_score(*level) for name, level in levels.items() if level}

    def _summarize_brute_force(self, curve: SubsetCurve) -> BruteForceSummary:
        indices = np.flatnonzero(~np.isnan(curve.mean_scores))

        def index_by_name(values: np.ndarray) -> dict:
            return {self.table.features[index]: values[index].item() for index in indices.tolist()}

        return BruteForceSummary(
            dropping=curve.dropping,
            subsets=curve.n_subsets,
            scores=curve.scores.tolist(),
            low_tail_counts=index_by_name(curve.low_tail_counts),
            high_tail_counts=index_by_name(curve.high_tail_counts),
            mean_scores=index_by_name(curve.mean_scores),
        )

    def _describe_briefly(self, arm: int) -> str:
        if arm == HEADLINE:
            return ""
        specs = self.plan.specs
        return specs[arm].procedure.describe_analysis(self.plan.data, primary=specs[HEADLINE].procedure).text

    def _list_fold_subsets(self, arm: int) -> list[list[str]]:
        names = self.table.features
        if subsets := self.outcomes.observed.arms[arm].subsets:
            return [[names[index] for index in subset] for subset in chain(*subsets)]
        return [names] * sum(map(len, self.tested_splits))

    def summarize_arm(self, arm: int) -> Arm:
        spec, names, final = self.plan.specs[arm], self.table.features, self.outcomes.final_fits[arm]
        details = final.final_fit_details
        assert details is not None
        selected = final.subset or range(len(names))
        control = self._find_control(arm)
        difference = None if control is None else self._estimate_difference(arm, control)
        importance = {} if details.importance is None else {names[i]: details.importance[i] for i in selected}
        return Arm(
            **dict(self.summarize_performance(arm)),
            selector=spec.selector,
            model=spec.model,
            hidden=spec.hidden,
            short_description=self._describe_briefly(arm),
            search_score=final.search_score,
            p_value=None,
            null_scores=[],
            null_as_good=[],
            difference_from_none=difference,
            gain_from_selection=difference if self._has_same_model(arm, control) else None,
            selected=[names[i] for i in selected],
            fold_subsets=self._list_fold_subsets(arm),
            stability=compute_mean_stability(self.outcomes.observed.arms[arm].subsets, len(names)),
            stability_shuffled=None,
            magnitude=importance,
            loss=self._compute_mean_loss(arm),
            fold_scores=self._compute_fold_scores(arm),
            group_scores=self._compute_group_scores(arm),
            group_level_score=self._compute_group_level_score(arm),
            score_by_size=self._score_by_size(arm),
            curves=[fold.curve for fold in self._list_diagnostics(arm) if fold.curve],
            history=details.history or {},  # type: ignore[arg-type]
            brute_force=self._summarize_brute_force(details.subset_curve) if details.subset_curve else None,
            **self._compute_multilevel_scores(arm),
            **self.target.spec.summarize_errors(self.target, self.get_predictions(arm)),
        )

    def _summarize_ablation(self, name: str, arm: int) -> Ablation:
        loss = self._estimate_difference(HEADLINE, arm)
        chance = self.metric.compute_chance_score(self.target)
        advantage = self._compute_score(self.get_predictions(HEADLINE)) - chance
        return Ablation(
            name=name,
            features=[self.table.features[index] for index in self.plan.specs[arm].excluded_features],
            score=self._compute_score(self.get_predictions(arm)),
            loss=loss,
            meaning=describe_loss(loss, advantage, self.metric.info),
        )

    def summarize_ablations(self, names: Iterable[str]) -> list[Ablation]:
        return list(map(self._summarize_ablation, names, self.plan.find_indices(ArmRole.ABLATION), strict=True))

    def _collect_predicted_values(self, arms: Iterable[int]) -> dict[str, list]:
        return {self.plan.specs[arm].name: self.get_predictions(arm).predicted_values.tolist() for arm in arms}

    def build_row_predictions(self) -> RowPredictions:
        probabilities = self.headline.corrected.outputs
        return RowPredictions(
            rows=self.table.lines.tolist(),
            ids={name: values.tolist() for name, values in self.table.ids.items()},
            groups=self.plan.data.grouping.subjects.tolist() if self.plan.data.grouping.has_subject_ids else [],
            labels=self.target.values.tolist(),
            folds=(self.folds + 1).tolist(),
            predicted=self._collect_predicted_values(self.plan.find_indices(ArmRole.ARM)),
            by_baseline=self._collect_predicted_values(self._baseline_indices),
            fold_shares=[[priors.tolist() for priors in by_fold] for by_fold in self.headline.fold_priors],
            probabilities=probabilities.transpose(0, 2, 1).tolist() if self.target.spec.has_probabilities else [],
        )
