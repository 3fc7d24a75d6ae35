"""Converts the results of the association tests into findings with feature names and effect directions."""

from dataclasses import dataclass

from ...common.text_formatting import format_conjunction, format_count, to_plural
from ...inference.feature_tests import FALSE_DISCOVERY_RATE, PAIR_FDR_PROPORTION, FeatureEvidence
from ...inference.pair_interactions import PairInteraction
from ...results import DataSummary, FeatureStatistics, FeatureTest, Finding, PairFinding
from ...targets.task_spec import TaskSpec


@dataclass(frozen=True)
class FindingsWriter:
    """Builder of the findings and pair findings in `evidence`."""

    evidence: FeatureEvidence
    features: FeatureStatistics
    data: DataSummary
    spec: TaskSpec

    def _describe_contrast(self, contrast: int, is_between_groups: bool = False) -> str:
        contrasts = self.features.contrasts
        return self.spec.describe_contrast(contrasts[contrast], self.data.target, len(contrasts) > 1, is_between_groups)

    def _describe_effect(self, index: int, contrast: int) -> str:
        evidence, features, wording = self.evidence, self.features, self.spec.wording
        is_increase = evidence.effects.size[contrast, index] > 0
        is_between_groups = bool(features.is_between_people and features.is_between_people[index])
        location = self._describe_contrast(contrast, is_between_groups)
        if (category := features.counted_categories.get(features.names[index])) is not None:
            text = f"{'more' if is_increase else 'less'} often '{category}' {location}"
        else:
            template = wording.increase if is_increase else wording.decrease
            text = template.format(contrast=location, target=self.data.target)
        nesting = self.data.nesting
        is_paired = evidence.paired_proportion >= 0.5
        if features.is_between_people or (is_paired and (nesting or not self.spec.is_nominal)):
            text += f", {'between' if is_between_groups else 'within'} {to_plural(self.data.compared_noun)}"
        elif nesting and nesting.role != "units":
            text += f", within {nesting.plural}"
        if evidence.is_reversed_between_groups[index]:
            text += ", but the reverse between them"
        return text

    def _describe_direction(self, index: int, strongest_contrast: int) -> str:
        """Return the direction of the effect of feature `index`.

        With several classes, --positive can name one in which the feature does not differ. The text then describes
        `strongest_contrast`.
        """
        features = self.features
        contrast = features.effect_contrasts[index]
        if contrast == strongest_contrast or not (features.lows[index] or 0) <= 0 <= (features.highs[index] or 0):
            return self._describe_effect(index, contrast)
        strongest = self._describe_effect(index, strongest_contrast)
        return f"{strongest}; no clear difference in {features.contrasts[contrast]}, which the effect is for"

    def build_findings(self) -> list[Finding]:
        features, strongest_contrasts = self.features, self.evidence.find_strongest_contrasts().tolist()
        return [
            Finding(
                feature=features.names[index],
                q_value=features.q_values[index],
                effect=features.effects[index] or 0.0,
                interval=(features.lows[index] or 0.0, features.highs[index] or 0.0),
                points_to=features.contrasts[features.effect_contrasts[index]],
                direction=self._describe_direction(index, strongest_contrasts[index]),
                family=features.names[family],
            )
            for index, family in zip(self.evidence.discoveries, self.evidence.families, strict=True)
        ]

    def _build_pair_finding(self, pair: PairInteraction) -> PairFinding:
        first, second = (self.features.names[index] for index in pair.columns)
        if self.evidence.is_between_groups is not None and self.spec.is_nominal:
            direction = f"their association changes with {self.data.target}"
        elif {first, second} & self.features.counted_categories.keys():
            direction = f"their association is different {self._describe_contrast(pair.contrast)}"
        else:
            change = "higher" if pair.is_positive else "lower"
            direction = f"their correlation is {change} {self._describe_contrast(pair.contrast)}"
        return PairFinding(features=(first, second), q_value=pair.q_value, direction=direction)

    def build_pair_findings(self) -> list[PairFinding]:
        return list(map(self._build_pair_finding, self.evidence.pairs))


def _summarize_findings(evidence: FeatureEvidence, data: DataSummary) -> str:
    """Return a sentence that counts the findings, or "" if no feature could reach significance (a caveat says so)."""
    if evidence.min_q_value > FALSE_DISCOVERY_RATE:
        return ""
    rate = f"at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}"
    beyond = f" beyond {format_conjunction(data.covariates)}" if data.covariates else ""
    n_findings, n_families, n_pairs = len(evidence.discoveries), len(set(evidence.families)), len(evidence.pairs)
    if not (n_findings or n_pairs):
        return f"No feature is a finding{beyond}{',' if beyond else ''} {rate}."
    verb = "varies" if n_findings == 1 else "vary"
    text = f"{n_findings:,} of {format_count(data.features, 'feature')} {verb} with {data.target}{beyond}"
    if n_families < n_findings:
        text += f" ({n_families:,} if near-copies count as one)"
    if n_pairs:
        text += f", and {format_count(n_pairs, 'pair')} {'acts' if n_pairs == 1 else 'act'} together"
    return f"Findings: {text}, {rate}."


def build_feature_test(evidence: FeatureEvidence, data: DataSummary, names: list[str]) -> FeatureTest:
    """Return the summary of the association tests. The caller appends the conclusion's caveats to `summary`."""
    return FeatureTest(
        summary=_summarize_findings(evidence, data),
        false_discovery_rate=FALSE_DISCOVERY_RATE,
        share_for_pairs=PAIR_FDR_PROPORTION,
        pairs_screened=evidence.n_pairs_screened,
        shuffles=evidence.n_labellings,
        could_detect=evidence.min_q_value <= FALSE_DISCOVERY_RATE,
        is_at_two_levels=evidence.tested_levels == [True, True],
        is_between_groups_only=evidence.tested_levels == [False, True],
        paired_share=evidence.paired_proportion,
        untested=[names[index] for index in evidence.untested if index not in evidence.discoveries],
    )
