"""Results of the per-feature association tests, which use all rows and are independent of any model."""

from pydantic import Field

from ..common.versioned_documents import FrozenModel


class Finding(FrozenModel):
    """A feature that is associated with the target at the false discovery rate."""

    feature: str
    q_value: float
    effect: float  # Cohen's d or correlation of normal scores; positive means higher in `points_to`
    interval: tuple[float, float]  # the 95% CI of `effect`
    points_to: str  # a class (one-vs-rest), or the continuous target
    direction: str  # a textual description of the sign
    family: str  # the strongest feature among this one and its near-duplicates

    @property
    def near_duplicate_of(self) -> str:
        return "" if self.family == self.feature else self.family


class PairFinding(FrozenModel):
    """Two features whose interaction is associated with the target."""

    features: tuple[str, str]
    q_value: float
    direction: str

    @property
    def name(self) -> str:
        return " with ".join(self.features)


class FeatureTest(FrozenModel):
    """The design and summary of the association tests."""

    summary: str  # a description of the findings, with any caveat
    false_discovery_rate: float
    share_for_pairs: float  # the proportion of `false_discovery_rate` allocated to pairs
    pairs_screened: int
    shuffles: int
    could_detect: bool  # the design allows a q-value as small as `false_discovery_rate`
    is_at_two_levels: bool  # tested both between and within groups, each at half of `false_discovery_rate`
    is_between_groups_only: bool = False  # too few groups have varying labels for a within-group comparison
    paired_share: float  # the proportion of groups that have a within-group comparison
    untested: list[str] = Field(default_factory=list)  # features that the design explains almost entirely

    def is_within_group_comparison(self, is_between_groups: list[bool] | None, feature: int) -> bool:
        """Return whether the feature at index `feature` was compared within groups.

        `is_between_groups` is None unless the test ran at two levels.
        """
        return not is_between_groups[feature] if is_between_groups else self.paired_share >= 0.5
