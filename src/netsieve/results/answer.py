"""The decision rule that maps evidence to Yes, No or Cannot tell, for studies and evaluations."""

from typing import Literal, NamedTuple, Self

from ..targets.base import MetricInfo
from .components import Estimate

type Answer = Literal["Yes", "No", "Cannot tell"]

ALPHA = 0.05
_SCORE_TOLERANCE = 1e-9


class ScoreAdvantage(NamedTuple):
    """A score minus its reference: chance, or the covariate-only score if that is higher."""

    difference: Estimate
    reference_score: float
    is_over_covariates: bool
    metric: MetricInfo

    @classmethod
    def from_scores(cls, score: Estimate, gain: Estimate | None, chance: float, metric: MetricInfo) -> Self:
        """Use `gain` as the difference, or `score` minus `chance` if there are no covariates (`gain` is None)."""
        difference = gain or score.subtract_constant(chance)
        reference_score = score.value - difference.value
        return cls(difference, reference_score, reference_score > chance + _SCORE_TOLERANCE, metric)

    @property
    def reference_name(self) -> str:
        return "the covariates" if self.is_over_covariates else "chance"

    @property
    def moderate_difference(self) -> float:
        return self.metric.moderate_effect * (self.metric.bounds[1] - self.reference_score)

    @property
    def excludes_moderate_effect(self) -> bool:
        return self.difference.interval[1] < self.moderate_difference

    @property
    def excludes_zero_effect(self) -> bool:
        return self.difference.interval[0] > 0


def decide_answer(advantage: ScoreAdvantage, is_positive: bool, may_be_negative: bool) -> Answer:
    """Return Yes if `is_positive`, No if a moderate effect is excluded, and Cannot tell otherwise.

    `may_be_negative` is false if other evidence points to an effect, or if the test could not have detected one.
    """
    if is_positive:
        return "Yes"
    return "No" if may_be_negative and advantage.excludes_moderate_effect else "Cannot tell"
