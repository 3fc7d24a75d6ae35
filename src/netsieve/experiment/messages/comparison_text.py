"""Formats the comparisons of the headline with the control arm and with the ablations."""

from ...results import Arm, DataSummary, Estimate
from ...targets.base import MetricInfo

_MAX_NEGLIGIBLE_LOSS = 0.05  # 5 points of balanced accuracy, or 0.05 of R2
_MAX_NEGLIGIBLE_FRACTION = 0.25  # Relative to the headline's advantage over chance.


def _compare_with_control(headline: Arm, difference: Estimate, n_features: int, metric: MetricInfo) -> str:
    control = "the same model" if headline.gain_from_selection else "the other model"
    question = f"Did {headline.title} beat {control} on all features?"
    low, high = difference.interval
    kept_all = headline.is_search and all(len(subset) == n_features for subset in headline.fold_subsets)
    if kept_all and difference.value == 0:
        return f"{question} No: it kept every feature, and they scored the same."
    answer = "Yes" if low > 0 else "It did worse" if high < 0 else "The data cannot tell"
    text = f"{question} {answer}: {difference.format_as_difference(metric)}."
    if kept_all:
        text += " It kept every feature in every fold, so none of that comes from dropping any."
    return text


def describe_loss(loss: Estimate, advantage: float, metric: MetricInfo) -> str:
    """Return the interpretation of an ablation's `loss`. `advantage` is the headline's score minus chance."""
    low, high = loss.interval
    if low > 0 or high < 0:
        return "it is needed" if low > 0 else "better without it"
    if high <= min(_MAX_NEGLIGIBLE_LOSS, _MAX_NEGLIGIBLE_FRACTION * advantage):
        return f"can be dropped, at a cost of at most {metric.format_difference(high)}"
    return f"cannot tell; it may cost up to {metric.format_difference(high)}"


def _describe_stability(observed: float, permuted: float | None) -> str:
    comparison = "" if permuted is None else f", against {permuted:z.2f} on permuted labels"
    return f"The stability of the chosen features is {observed:z.2f}{comparison} (1 is the same set in every fold)."


def describe_comparisons(headline: Arm, data: DataSummary, metric: MetricInfo) -> list[str]:
    """Return the remarks on between- and within-group scores, the control arm and selection stability."""
    levels = {
        f"Differences between {data.group_noun}s": headline.between_people,
        f"Changes within {data.group_noun}s": headline.within_people,
    }
    remarks = [
        f"{level} are predicted with an {metric.label} of {score.format_with_interval(metric)}."
        for level, score in levels.items()
        if score
    ]
    if headline.difference_from_none:
        remarks.append(_compare_with_control(headline, headline.difference_from_none, data.features, metric))
    if headline.stability is not None:
        remarks.append(_describe_stability(headline.stability, headline.stability_shuffled))
    return remarks
