"""A study's verdict: its score, its permutation test, and the caveats of its conclusion."""

from collections.abc import Iterator

from ...common.text_formatting import format_conjunction
from ...results import PermutationTest
from ...results.answer import ScoreAdvantage
from ...results.components import get_mean_baseline_error
from ...results.conclusion import Conclusion


def describe_gain(covariates: list[str], advantage: ScoreAdvantage) -> str:
    """Return a sentence with the score of a regression on `covariates` alone, and the model's gain over it."""
    score = advantage.metric.format_value(advantage.reference_score, 0)
    baseline = score if advantage.is_over_covariates else "no better than guessing"
    return (
        f"A regression on {format_conjunction(covariates)} alone scored {baseline}, so the gain over"
        f" {advantage.reference_name} is {advantage.difference.format_as_difference(advantage.metric)}."
    )


def _describe_score(conclusion: Conclusion) -> Iterator[str]:
    headline, data, metric = conclusion.headline, conclusion.data, conclusion.metric
    score, low, high = (metric.format_value(value, 0) for value in (headline.score, *headline.interval))
    inputs = f"{headline.title} and the covariates" if conclusion.gain else headline.title
    opening = f"On {data.describe_held_out_units()} that it had not seen, the model with {inputs} scored"
    if is_averaged := (nesting := data.nesting) is not None and nesting.role == "sites":
        opening += ", on average,"
    if not headline.error_interval:
        chance = f"{metric.scale * conclusion.design.chance:.3g}{metric.unit}"
        yield f"{opening} {score} {metric.label} (95% CI {low} to {high}), where chance is {chance}."
        return
    error_metric, mean = (
        data.secondary_metric,
        f"each {nesting.noun}'s own mean" if nesting and is_averaged else "the mean",
    )
    yield f"{opening} an {metric.label} of {score} (95% CI {low} to {high}), where predicting {mean} scores 0."
    yield (
        f"Its mean absolute error was {error_metric.format_value(headline.mean_absolute_error)} (95% CI"
        f" {error_metric.format_interval(headline.error_interval)}), against"
        f" {error_metric.format_value(get_mean_baseline_error(conclusion.baselines))} for predicting the mean, and its"
        f" correlation with {data.target} was {headline.correlation:z.2f}."
    )


def _describe_test(conclusion: Conclusion, test: PermutationTest) -> str:
    qualifiers = ", conditional on the covariates" if conclusion.gain else ""
    qualifiers += ", adjusted for the number of arms" if test.adjusted else ""
    statistics = (
        f"{test.as_good} of {test.done} label permutations did as well (p = {conclusion.headline.p_value:.2g}"
        f"{qualifiers}; the smallest possible is {conclusion.design.smallest_p:.2g})."
    )
    if not conclusion.is_positive:
        return f"In the permutation test, {statistics}"
    if conclusion.gain:
        return f"The features add to {format_conjunction(conclusion.data.covariates)}: {statistics}"
    return f"That is better than chance: {statistics}"


def format_verdict(conclusion: Conclusion) -> str:
    sentences = list(_describe_score(conclusion))
    if conclusion.gain:
        sentences.append(describe_gain(conclusion.data.covariates, conclusion.advantage))
    if conclusion.test:
        sentences.append(_describe_test(conclusion, conclusion.test))
    return " ".join([*sentences, *map(str, conclusion.iter_verdict_caveats())])
