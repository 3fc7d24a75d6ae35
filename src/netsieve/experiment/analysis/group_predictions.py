"""Converts the headline's out-of-fold predictions to prior-corrected probabilities, and averages them by subject."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from ...common.arrays import find_first_rows
from ...inference.cluster_variance import CohortSample, average_by_code
from ...inference.permutation_statistics import gather_by_row
from ...results import Assessment, Subgroup
from ...running.protocols import UNPERMUTED
from ...tables.roles.schema import StudyTable
from ...targets.base import Predictions
from ...targets.prevalence import Prevalence
from ..execution.prior_calibration import compute_prevalence
from ..metrics.case_predictions import CasePredictions
from ..metrics.prediction_metrics import build_assessment
from ..metrics.subgroup_metrics import score_subgroups
from ..planning.plan import HEADLINE, Plan


@dataclass(frozen=True)
class HeadlinePredictions:
    """The headline's out-of-fold predictions, by row and by subject."""

    plan: Plan
    table: StudyTable
    predictions: Predictions  # By repeat and row, before prior correction.
    prior_adjustments: list[list[float] | None]  # Ordered by repeat and then fold.

    @cached_property
    def _is_balanced(self) -> bool:
        return self.plan.specs[HEADLINE].procedure.get_learner().assumes_equal_priors

    @cached_property
    def fold_priors(self) -> list[list[np.ndarray]]:
        """The class priors of each fold's training groups, by repeat and fold. Empty unless priors are corrected."""
        data = self.plan.data
        is_adjusted = any(self.prior_adjustments)
        if not data.target.spec.has_probabilities or not (self._is_balanced or is_adjusted):
            return []
        return [
            [compute_prevalence(self.plan, data.take(split.training)).priors for split in splits]
            for splits in self.plan.get_splits_by_repeat(UNPERMUTED)
        ]

    def _expand_to_rows(self, values_by_fold: Iterable[np.ndarray]) -> np.ndarray:
        splits = self.plan.get_splits_by_repeat(UNPERMUTED)
        folds = zip(values_by_fold, chain(*splits), strict=True)
        return gather_by_row([np.tile(values, (len(split.held_out), 1)) for values, split in folds], splits)

    @cached_property
    def _prevalence(self) -> Prevalence | None:
        """The class priors of each repeat and row, or None if the probabilities need no correction."""
        if not self.fold_priors:
            return None
        unadjusted = [1.0] * self.plan.data.target.head.n_columns
        adjustments = (np.array(adjustment or unadjusted) for adjustment in self.prior_adjustments)
        priors = self._expand_to_rows(chain(*self.fold_priors))
        return Prevalence(priors, self._is_balanced, self._expand_to_rows(adjustments))

    @cached_property
    def corrected(self) -> Predictions:
        """The predictions, with probabilities corrected to the class priors of each fold."""
        if not self._prevalence:
            return self.predictions
        return self.predictions._replace(outputs=self._prevalence.to_probabilities(self.predictions.outputs))

    def _average_by_subject(self, values: np.ndarray) -> np.ndarray:
        """Average `values` from shape (n_repeats, n_rows, n_columns) to (n_subjects, n_columns)."""
        return average_by_code(self.table.subject_codes, values.mean(axis=0))

    @cached_property
    def has_custom_threshold(self) -> bool:
        """Whether any predicted class differs from the most probable class, as a custom estimator's may."""
        most_probable = self.plan.data.target.head.make_predictions(self.predictions.outputs).predicted_values
        return bool(self.table.labels.names) and not np.array_equal(most_probable, self.predictions.predicted_values)

    def _predict_subjects(self, outputs: np.ndarray) -> np.ndarray:
        """Return each subject's predicted value. With a custom threshold, the rows vote and `outputs` break ties."""
        head = self.plan.data.target.head
        if self.has_custom_threshold:
            votes = np.eye(head.n_columns)[self.predictions.predicted_values]
            outputs = self._average_by_subject(votes) + 1e-9 * outputs
        return head.make_predictions(outputs).predicted_values

    @cached_property
    def by_subject(self) -> CasePredictions | None:
        """One prediction for each subject, or None if the target varies within subjects."""
        data = self.plan.data
        if not data.target.is_constant_within(self.table.subject_codes):
            return None
        outputs = self._average_by_subject(self.corrected.outputs)
        balanced, uncorrected = None, outputs
        if self._prevalence:
            priors, is_balanced, adjustment = self._prevalence
            assert adjustment is not None
            prevalence = Prevalence(self._average_by_subject(priors), is_balanced, self._average_by_subject(adjustment))
            balanced, uncorrected = prevalence.convert_to_uniform_priors(outputs), prevalence.to_outputs(outputs)
        rows = find_first_rows(self.table.subject_codes)
        return CasePredictions(
            unit="people",
            sample=CohortSample(data.target.take(rows), data.grouping.take(rows)),
            head=data.target.head.with_class_names(self.table.labels.names),
            outputs=outputs,
            predicted_values=self._predict_subjects(uncorrected),
            cross_validated=True,
            balanced_outputs=balanced,
        )

    def assess_subjects(self) -> Assessment | None:
        if self.by_subject is None:
            return None
        if group := self.table.roles.group:
            return build_assessment(self.by_subject, {group: self.table.groups.names})
        return build_assessment(self.by_subject, {"row": self.table.lines, **self.table.ids})

    def assess_subgroups(self) -> list[Subgroup]:
        table, cohort, codes = self.table, self.plan.data, self.table.subject_codes
        return score_subgroups(
            table.subgroups, cohort, self.predictions, table.group_noun, self.by_subject, codes, cross_validated=True
        )
