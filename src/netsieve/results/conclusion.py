"""A study's answer and caveats, shared by the summary and the manuscript text."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..common.caveats import Caveat
from ..common.shell_quoting import format_flags
from ..common.text_formatting import format_conjunction, format_count
from ..targets.base import MetricInfo
from ..targets.task_spec import TaskSpec
from .answer import ALPHA, Answer, ScoreAdvantage, decide_answer
from .components import COVARIATES_ALONE, Arm, DataSummary, DesignSummary, Estimate, Performance, PermutationTest
from .findings import FeatureTest
from .site_validation import SiteValidation

_RECOMMENDED_PERMUTATIONS = 99
_MAX_NAMES = 4
_MIN_OFFSET_LOSS = 0.05
_ROW_ORDER_ADVICE = "If row order is not time order, --shuffle rows says so."


@dataclass(frozen=True)
class Conclusion:
    """Whether the headline beats chance or, if there are covariates, whether the features add to them."""

    arms: list[Arm]
    baselines: list[Performance]
    gain: Estimate | None  # None without covariates
    data: DataSummary
    design: DesignSummary
    test: PermutationTest | None
    feature_test: FeatureTest | None
    finding_count: int  # single features and pairs
    spec: TaskSpec
    site_validation: SiteValidation | None = None

    @property
    def headline(self) -> Arm:
        return self.arms[0]

    @property
    def metric(self) -> MetricInfo:
        return self.spec.metric.info

    @property
    def advantage(self) -> ScoreAdvantage:
        return ScoreAdvantage.from_scores(self.headline.estimate, self.gain, self.design.chance, self.metric)

    @property
    def significant_arms(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.p_value is not None and arm.p_value <= ALPHA]

    @property
    def is_headline_significant(self) -> bool:
        return self.headline in self.significant_arms

    @property
    def is_test_underpowered(self) -> bool:
        return self.design.has_too_few_clusters or (self.test is not None and self.design.smallest_p > ALPHA)

    @property
    def is_positive(self) -> bool:
        """Whether the permutation test shows an effect or, without a test, the confidence interval does."""
        if self.design.has_too_few_clusters:
            return False
        if self.test is None:
            return self.advantage.excludes_zero_effect
        return self.is_headline_significant and self.advantage.difference.value > 0

    @property
    def answer(self) -> Answer:
        may_be_negative = not (self.finding_count or self.significant_arms or self.is_test_underpowered)
        return decide_answer(self.advantage, self.is_positive, may_be_negative)

    @property
    def _claim(self) -> str:
        if self.gain:
            return f"the features add to {format_conjunction(self.data.covariates)}"
        return f"{self.data.target} can be predicted"

    @property
    def _interval_name(self) -> str:
        return "the gain's interval" if self.gain else "the interval"

    @property
    def _has_shared_drift(self) -> bool:
        return self.test is not None and self.design.shuffle == "series" and self.design.sorted_by_label

    def _describe_missing_test(self) -> Caveat:
        position = "lies" if self.is_positive else "does not lie"
        return Caveat(
            "No permutation test was run, so there is no p-value;"
            f" {self._interval_name} {position} above {'0' if self.gain else 'chance'}."
        )

    def _describe_failed_test(self, test: PermutationTest) -> Iterator[Caveat]:
        advice = f"--permutations {_RECOMMENDED_PERMUTATIONS} would refine it."
        if self.is_test_underpowered:
            has_too_few_permutations = test.planned < 1 / ALPHA - 1
            labels = "labels that the covariates leave open" if self.gain else "independent labels"
            yield Caveat(
                f"With so few {'permutations' if has_too_few_permutations else labels} the test could not have shown"
                f" an effect, so nothing follows from its p-value, which cannot go below {self.design.smallest_p:.2g}.",
                advice if has_too_few_permutations else "",
            )
        elif self.is_headline_significant:
            yield Caveat(
                f"The predictions follow {self.data.target} more than under permutation, but the score does not beat"
                f" {self.advantage.reference_name}, so it gives no evidence of useful predictions."
            )
        else:
            beyond = " beyond what follows from row order" if self._has_shared_drift else ""
            yield Caveat(f"This gives no evidence that {self._claim}{beyond}.")
            if test.planned < _RECOMMENDED_PERMUTATIONS and (self.headline.p_value or 1) <= 3 * ALPHA:
                yield Caveat("With so few permutations, p is rough.", advice)

    def _describe_upper_bound(self) -> Iterator[Caveat]:
        """Yield the caveats that explain an answer of No or Cannot tell."""
        advantage, metric = self.advantage, self.metric
        if self.gain:
            upper_bound = metric.format_difference(self.gain.interval[1], "+")
            moderate = metric.format_difference(advantage.moderate_difference, "+")
        else:
            upper_bound = metric.format_value(self.headline.interval[1])
            moderate = metric.format_value(advantage.reference_score + advantage.moderate_difference)
        interval_name = self._interval_name.capitalize()
        if self.answer == "No":
            yield Caveat(
                f"{interval_name} ends at {upper_bound}, below a moderate effect ({moderate}). That bounds this model"
                " at this sample size: a smaller effect may exist, and more data or another model may do better."
            )
        elif not (advantage.excludes_moderate_effect or advantage.excludes_zero_effect):
            yield Caveat(f"{interval_name} reaches {upper_bound}, so a moderate effect ({moderate}) is not ruled out.")
        if other_arms := [arm.title for arm in self.significant_arms if arm is not self.headline]:
            titles = format_conjunction(other_arms)
            yield Caveat(f"The test was passed by {titles}, which was not the primary analysis.")
        elif self.finding_count and not self.is_headline_significant:
            yield Caveat(
                f"The separate test of each feature gave {format_count(self.finding_count, 'finding')}, although"
                " the model could not be shown to predict the outcome."
            )

    def _describe_fixed_order(self) -> Caveat:
        return Caveat(
            f"Every {self.data.group_noun} has the labels in the same order, so label and order cannot be told apart:"
            " a drift over time would look the same.",
            _ROW_ORDER_ADVICE,
        )

    def _describe_sorted_rows(self) -> Caveat:
        cause = self.spec.wording.sorted_rows.format(noun=self.data.group_noun, target=self.data.target)
        return Caveat(cause, _ROW_ORDER_ADVICE)

    def _describe_confounders(self) -> Iterator[Caveat]:
        if not (names := self.design.likely_confounds):
            return
        verb, pronoun = ("predicts", "it") if len(names) == 1 else ("predict", "them")
        yield Caveat(
            f"These results are not adjusted for {format_conjunction(names)}, which also {verb} {self.data.target}.",
            f"Features can carry {pronoun}, even after --drop. To ask what the features add, give"
            f" {format_flags('--covariates', names)}.",
        )

    def _describe_better_baseline(self) -> Iterator[Caveat]:
        # Results of format 2 have no scores by repeat, and their differences are not paired by repeat.
        baselines = (model for model in self.baselines if model.name != COVARIATES_ALONE and model.repeat_scores)
        differences = {
            baseline.name: baseline.difference_from_headline
            for baseline in baselines
            if baseline.difference_from_headline and baseline.interval[0] > self.design.chance
        }
        if not differences:
            return
        name, difference = max(differences.items(), key=lambda item: item[1].value)
        if difference.value > 0 and self.metric.format_number(difference.value) != self.metric.format_number(0):
            title, margin = self.headline.title, difference.format_as_difference(self.metric, sign="")
            yield Caveat(f"A plain {name} did better than the model with {title} on the same folds, by {margin}.")

    def _describe_new_site(self) -> Iterator[Caveat]:
        if not ((validation := self.site_validation) and (nesting := self.data.nesting)):
            return
        metric, scores = self.metric, sorted(score.value for score in validation.scores)
        if len(scores) > 1:
            lowest, highest = (metric.format_value(score, 0) for score in (scores[0], scores[-1]))
            outlook = ", and are too few to say what a new one would score"
            if interval := validation.new_site_interval:
                new_site = f"{nesting.preposition} a new {nesting.noun}"
                outlook = f"; {new_site}, expect {metric.format_interval(interval, 0)} (95% prediction interval)"
            yield Caveat(f"The {nesting.plural} scored from {lowest} to {highest}{outlook}.")
        corrected = validation.score_without_offsets
        if corrected is not None and corrected > max(self.headline.score, 0) + _MIN_OFFSET_LOSS:
            yield Caveat(
                f"Predictions are too high or too low for whole {nesting.plural}: with each one's mean error removed,"
                f" which needs its outcomes, the {metric.label} would be {metric.format_value(corrected, 0)}."
            )

    def iter_verdict_caveats(self) -> Iterator[Caveat]:
        if self.design.has_too_few_clusters and (nesting := self.data.nesting):
            yield Caveat(
                f"Each {nesting.noun} has one {self.data.target}, and there are only {nesting.count}, so"
                f" {self.data.target} and {nesting.noun} cannot be told apart: any difference between the"
                f" {nesting.plural} would look the same."
            )
            return
        yield from self._describe_evidence()
        yield from self._describe_new_site()

    def _describe_evidence(self) -> Iterator[Caveat]:
        if self.test is None:
            yield self._describe_missing_test()
        if not self.is_positive:
            if self.test:
                yield from self._describe_failed_test(self.test)
            else:
                yield Caveat(f"This gives no evidence that {self._claim}.")
            yield from self._describe_upper_bound()
            if self.test and self.design.sorted_by_label:
                yield self._describe_sorted_rows()
            return
        if self.design.one_order:
            yield self._describe_fixed_order()
        if not self.advantage.excludes_zero_effect:
            size = "How much the features add" if self.gain else "How far the score lies above chance"
            yield Caveat(f"{size} is uncertain: {self._interval_name} reaches {'0' if self.gain else 'chance'}.")
        yield from self._describe_confounders()

    def _describe_untested(self, test: FeatureTest) -> Caveat:
        data, follows_order = self.data, self.design.shuffle == "series"
        is_blocked = data.nesting is not None and data.nesting.role != "units"
        causes = [f"the {data.compared_noun}"] if test.paired_share else []
        causes += [f"the {data.nesting.noun}"] if data.nesting and is_blocked else []
        causes += ["the covariates"] * bool(data.covariates) + ["row order"] * follows_order
        return Caveat(
            f"{format_conjunction(test.untested, _MAX_NAMES)} could hardly be tested, being almost fixed by"
            f" {' or '.join(causes) or 'the design'}.",
            _ROW_ORDER_ADVICE if follows_order else "",
        )

    def iter_finding_caveats(self) -> Iterator[Caveat]:
        if not (test := self.feature_test):
            return
        if not test.shuffles:
            yield Caveat("No feature could be tested.")
        elif not test.could_detect:
            yield Caveat(
                f"With so few {self.data.describe_units('or')}, no feature could have been a finding at a false"
                f" discovery rate of {test.false_discovery_rate:.0%}, so the design could not detect an association."
            )
        elif not self.finding_count:
            yield Caveat("That does not show that none matters.")
        if test.could_detect and test.untested:
            yield self._describe_untested(test)
        if self.design.one_order and self.finding_count:
            yield self._describe_fixed_order()
        elif self.design.sorted_by_label and self.spec.is_numeric:
            yield self._describe_sorted_rows()

    def iter_remark_caveats(self) -> Iterator[Caveat]:
        """Yield the caveats that the summary lists below the main numbers."""
        if not self.is_positive:
            yield from self._describe_confounders()
        yield from self._describe_better_baseline()
