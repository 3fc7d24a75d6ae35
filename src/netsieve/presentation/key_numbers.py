"""The table of a study's main numbers."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ..results import Estimate, MetricInfo, StudyResults
from ..results.components import get_mean_baseline_error
from .display_table import (
    DisplayTable,
    build_table,
    format_difference_cells,
    format_group_header,
    format_noun_header,
    format_score_cells,
)


class _KeyNumber(NamedTuple):
    measure: str
    cells: list[str]  # the formatted value and confidence interval
    value: float | None
    interval: tuple[float, float] | tuple[None, None] = (None, None)


def _iter_key_estimates(results: StudyResults) -> Iterator[_KeyNumber]:
    headline, metric = results.headline, results.metric

    def format_score(name: str, estimate: Estimate, metric: MetricInfo = metric) -> _KeyNumber:
        return _KeyNumber(name, format_score_cells(estimate, metric), estimate.value, estimate.interval)

    def format_difference(name: str, estimate: Estimate) -> _KeyNumber:
        return _KeyNumber(name, format_difference_cells(estimate, metric), estimate.value, estimate.interval)

    yield format_score(metric.title, headline.estimate)
    if (
        (sites := results.site_validation)
        and (interval := sites.new_site_interval)
        and (nesting := results.data.nesting)
    ):
        name = f"A new {nesting.noun} (prediction interval)"
        yield _KeyNumber(name, ["", metric.format_interval(interval)], None, interval)
    yield _KeyNumber("Chance", [metric.format_value(results.design.chance), ""], results.design.chance)
    if (covariates_only := results.covariate_baseline) and (gain := results.gain_over_covariates):
        yield format_score("The covariates alone", covariates_only.estimate)
        yield format_difference(f"Gain over {results.conclusion.advantage.reference_name}", gain)
    if headline.difference_from_none:
        yield format_difference("Against using all features", headline.difference_from_none)
    for name, level in ("between", headline.between_people), ("within", headline.within_people):
        if level:
            yield format_score(f"{metric.title}, {name} {results.group_noun}s", level)
    baseline_error, error_metric = get_mean_baseline_error(results.baselines), results.secondary_metric
    if headline.mean_absolute_error is not None and headline.error_interval and baseline_error is not None:
        error = Estimate(value=headline.mean_absolute_error, interval=headline.error_interval)
        yield format_score(error_metric.title, error, error_metric)
        cells = [error_metric.format_value(baseline_error), ""]
        yield _KeyNumber("Error of predicting the mean", cells, baseline_error)


def _iter_key_counts(results: StudyResults) -> Iterator[_KeyNumber]:
    headline, data, test = results.headline, results.data, results.test
    nesting = data.nesting
    numbers: list[tuple[str, float | None, str]] = []
    if test:
        stopped = " (stopped early)" if test.done < test.planned else ""
        numbers += [
            ("p", headline.p_value, ".2g"),
            ("Smallest possible p", results.design.smallest_p, ".2g"),
            (f"Permutations{stopped}", test.done, ","),
            ("Permutations at least as extreme", test.as_good, ","),
        ]
    numbers += [
        ("Findings", len(results.findings) if results.feature_test else None, ","),
        ("Pairwise interactions", len(results.pair_findings) or None, ","),
    ]
    if headline.stability is not None:
        numbers += [
            ("Stability of selection", headline.stability, "z.2f"),
            ("Stability on permuted labels", headline.stability_shuffled, "z.2f"),
        ]
    numbers += [
        ("Features", data.features, ","),
        *([(format_noun_header(nesting.plural), nesting.count, ",")] if nesting else []),
        (format_group_header(results) + "s", data.groups or (data.rows if nesting else None), ","),
        ("Rows", data.rows, ","),
    ]
    for name, value, format_spec in numbers:
        if value is not None:
            yield _KeyNumber(name, [format(value, format_spec), ""], value)


def build_key_number_table(results: StudyResults) -> DisplayTable | None:
    numbers = [*_iter_key_estimates(results), *_iter_key_counts(results)]
    rows = [[number.measure, *number.cells] for number in numbers]
    records = [(number.measure, number.value, *number.interval) for number in numbers]
    frame = pd.DataFrame(records, columns=["measure", "value", "low", "high"], dtype=object)
    return build_table("The main numbers", ["Measure", "Value", "95% CI"], rows, frame)
