"""An evaluation's answer, verdict and caveats."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ...common.caveats import Caveat
from ...common.text_formatting import format_conjunction, format_count, format_list
from ...inference.cluster_variance import CohortSample, get_cohort_metric
from ...results import Assessment, Estimate, FeatureShift
from ...results.answer import ALPHA, Answer, ScoreAdvantage, decide_answer
from ...results.components import Nesting
from ...results.evaluation_results import CovariateComparison
from ...saved.model import Model
from ...targets.base import MetricInfo
from ..messages.verdict_text import describe_gain

_MAX_CLASSES_NAMED = 12
_MAX_SHIFTS_NAMED = 5
_MIN_P_SHOWN = 0.001
_MIN_OFFSET_FRACTION = 0.5  # Relative to the mean absolute error.


@dataclass(frozen=True)
class CohortConclusion:
    """Whether the model generalises: it beats chance or its covariates, and scores about as well as in its study."""

    model: Model
    rows: Assessment
    subjects: Assessment | None
    sample: CohortSample
    comparison: CovariateComparison | None
    correlation: float | None
    overlaps_study: bool
    group_noun: str
    nesting: Nesting | None = None

    @property
    def _metric(self) -> MetricInfo:
        return self.sample.target.metric.info

    @property
    def chance(self) -> float:
        return get_cohort_metric(self.sample).compute_chance_score(self.sample.target)

    @property
    def _cases(self) -> Assessment:
        return self.subjects or self.rows

    def _compute_advantage(self, score: Estimate) -> ScoreAdvantage:
        gain = self.comparison.gain if self.comparison else None
        return ScoreAdvantage.from_scores(score, gain, self.chance, self._metric)

    def _is_below_study_score(self, score: Estimate) -> bool:
        """Return whether the 95% CI of the difference, by Newcombe's square-and-add rule, excludes 0."""
        study_score = self.model.study_score
        if study_score is None or len(self.rows.recall) < len(self.model.classes):
            return False
        margin = math.hypot(study_score.value - study_score.interval[0], score.interval[1] - score.value)
        return study_score.value - score.value > margin

    @property
    def _has_poor_probabilities(self) -> bool:
        brier, null_brier = self._cases.brier, self._cases.brier_of_guessing
        return brier is not None and null_brier is not None and brier.value > null_brier

    def _shows_effect(self, advantage: ScoreAdvantage) -> bool:
        """Return whether the model beats chance or, if it has covariates, whether its features add to them."""
        if not self.comparison or self.comparison.p_value is None:
            return advantage.excludes_zero_effect
        return self.comparison.p_value <= ALPHA and advantage.difference.value > 0

    @property
    def answer(self) -> Answer:
        if (score := self.rows.score) is None or self.overlaps_study:
            return "Cannot tell"
        advantage = self._compute_advantage(score)
        has_degraded = self._is_below_study_score(score) or self._has_poor_probabilities
        return decide_answer(advantage, self._shows_effect(advantage) and not has_degraded, may_be_negative=True)

    def _describe_size(self) -> str:
        group_count = int(self.sample.grouping.subjects.max()) + 1
        rows_text = f" ({format_count(self.rows.count, 'row')})" if self.rows.count > group_count else ""
        return (
            format_count(group_count, self.group_noun)
            + rows_text
            + (f" {self.nesting.describe_count()}" if self.nesting else "")
        )

    def _compare_with_chance(self, score: Estimate) -> Caveat:
        reference = self.model.spec.wording.chance.format(chance=self._metric.format_value(self.chance, 0))
        low, high = score.interval
        if low > self.chance:
            return Caveat(f"That is better than {reference}.")
        if high < self.chance:
            return Caveat(f"That is worse than {reference}.")
        return Caveat(f"That gives no evidence that it does better than {reference}.")

    def _compare_with_study(self, score: Estimate) -> Iterator[Caveat]:
        if not self.model.study_score:
            return
        study_score = self.model.study_score.format_with_interval(self._metric)
        if self._is_below_study_score(score):
            yield Caveat(f"It is clearly lower than the {study_score} of the model's own study.")
        else:
            yield Caveat(f"In its own study it scored {study_score}.")

    def _describe_probabilities(self) -> Iterator[Caveat]:
        brier, null_brier = self._cases.brier, self._cases.brier_of_guessing
        if brier and self._has_poor_probabilities:
            yield Caveat(
                f"Its probabilities were worse than guessing from the cohort's class proportions (Brier score"
                f" {brier.value:.3f} against {null_brier:.3f}).",
                "If the classes are more or less common here than the probabilities assume, give --prevalence.",
            )

    def _describe_offset(self) -> Iterator[Caveat]:
        """Yield the correlation and any systematic bias. R2 penalises a bias that may be due to a rater or device."""
        bias, absolute_error = self.rows.mean_error, self.rows.mean_absolute_error
        if self.correlation is None or bias is None or absolute_error is None:
            return
        text = f"Its correlation with {self.model.target} was {self.correlation:z.2f}"
        is_significant = bias.interval[0] > 0 or bias.interval[1] < 0
        if is_significant and (offset := abs(bias.value)) > _MIN_OFFSET_FRACTION * absolute_error.value:
            direction = "high" if bias.value > 0 else "low"
            text += f", and much of its error is an offset: predictions are too {direction} by {offset:.3g} on average"
        yield Caveat(f"{text}.")

    def _compare_with_covariates(self, advantage: ScoreAdvantage) -> Iterator[Caveat]:
        if not self.model.covariates:
            return
        names = format_conjunction(self.model.covariates)
        if not self.comparison:
            yield Caveat(f"It also reads {names}, so this does not show that the features add anything.")
            return
        yield Caveat(describe_gain(self.model.covariates, advantage))
        if (p_value := self.comparison.p_value) is not None:
            verb = "follow" if p_value <= ALPHA else "were not shown to follow"
            p_text = f"p = {p_value:.2g}" if p_value >= _MIN_P_SHOWN else f"p < {_MIN_P_SHOWN}"
            yield Caveat(f"Given the covariates, its predictions {verb} {self.model.target} ({p_text}).")
        if self._shows_effect(advantage):
            yield Caveat(f"So the features add to {names} here.")
        elif p_value is not None and p_value <= ALPHA:
            yield Caveat("But that did not raise the score.")
        else:
            yield Caveat(f"That gives no evidence that the features add to {names} here.")

    def _explain_answer(self, advantage: ScoreAdvantage) -> Iterator[Caveat]:
        if self.answer == "Yes":
            return
        metric = self._metric
        if self.comparison:
            opening, moderate = "The gain's interval", metric.format_difference(advantage.moderate_difference, "+")
        else:
            opening, moderate = "The interval", metric.format_value(self.chance + advantage.moderate_difference)
        if self.answer == "No":
            yield Caveat(f"{opening} ends below a moderate effect ({moderate}) for this model in this cohort.")
        elif self._shows_effect(advantage):
            yield Caveat("So the model carries information here, but it cannot be said to hold as it is.")
        else:
            yield Caveat(f"{opening} does not rule out a moderate effect ({moderate}).")

    def iter_caveats(self) -> Iterator[Caveat]:
        """Yield the sentences that follow the score, in the verdict and in the manuscript text."""
        if (score := self.rows.score) is None or self.overlaps_study:
            return
        advantage = self._compute_advantage(score)
        yield self._compare_with_chance(score)
        yield from self._compare_with_study(score)
        yield from self._describe_probabilities()
        yield from self._describe_offset()
        yield from self._compare_with_covariates(advantage)
        yield from self._explain_answer(advantage)

    def _describe_score(self) -> Iterator[str]:
        metric, size = self._metric, self._describe_size()
        if (score := self.rows.score) is None:
            reason = (
                "all with one outcome" if self.sample.grouping.subjects.any() else "which is too few for an interval"
            )
            yield f"The cohort has {size}, {reason}, so there is no {metric.label}."
            for name, recall in self._cases.recall.items():
                yield f"It found {recall.count_text} with {name}: {recall.format_with_interval(metric)}."
            return
        statement = f"model's {metric.label} was {score.format_with_interval(metric)}"
        if self.overlaps_study:
            yield f"The {statement}, but it was trained on rows of this table."
        else:
            yield f"On another cohort of {size}, the {statement}."

    def format_verdict(self) -> str:
        return " ".join([*self._describe_score(), *map(str, self.iter_caveats())])


def iter_cohort_caveats(model: Model, rows: Assessment, shifts: list[FeatureShift]) -> Iterator[Caveat]:
    """Yield the ways in which the cohort differs from the study."""
    if shifted := [f"{shift.feature} ({shift.description})" for shift in shifts if shift.has_shifted]:
        shift_list = "; ".join(shifted[:_MAX_SHIFTS_NAMED]) + ("; and more" if shifted[_MAX_SHIFTS_NAMED:] else "")
        yield Caveat(
            f"Of the model's {format_count(len(shifts), 'column')}, {len(shifted):,}"
            f" {'has' if len(shifted) == 1 else 'have'} shifted: {shift_list}.",
            "Other devices can do that, and so can another population.",
        )
    if 1 < len(rows.recall) < len(model.classes):
        classes = format_list(rows.recall, _MAX_CLASSES_NAMED)
        yield Caveat(f"The score is over the classes that the cohort has: {classes}.")


def iter_remarks(shifts: list[FeatureShift], cases: Assessment, group_noun: str) -> Iterator[str]:
    """Yield a remark if no column has shifted, and one for each class with its expected and observed case counts."""
    if not any(shift.has_shifted for shift in shifts):
        yield f"None of the model's {format_count(len(shifts), 'column')} was found to have shifted."
    unit = f"{group_noun}s" if cases.unit == "people" else "rows"
    for curve in cases.curves[:_MAX_CLASSES_NAMED]:
        expected = sum(bin_.predicted * bin_.observed.total for bin_ in curve.calibration)
        observed = cases.recall[curve.name].total
        yield (
            f"For the class {curve.name}, the probabilities predict {expected:,.1f} {unit}, and"
            f" {observed:,} were observed."
        )
