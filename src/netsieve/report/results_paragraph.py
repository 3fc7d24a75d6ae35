"""The results paragraph of a manuscript, including the statement of every caveat."""

from collections.abc import Iterator

from ..common.caveats import format_statements
from ..common.text_formatting import format_conjunction, format_count, to_mid_sentence_case
from ..results import Estimate, EvaluationResults, Finding, MetricInfo, StudyResults
from ..results.components import get_mean_baseline_error
from ..results.metric_listing import AssessedResults, MetricRow, list_metric_rows

_MAX_ITEMS_NAMED = 6


def _format_score(estimate: Estimate, metric: MetricInfo) -> str:
    return f"{metric.format_value(estimate.value)} (95% CI {metric.format_interval(estimate.interval)})"


def _describe_primary_score(results: StudyResults) -> Iterator[str]:
    headline, data, metric = results.headline, results.data, results.metric
    gain, covariates_only = results.gain_over_covariates, results.covariate_baseline
    test_name = "conditional permutation" if gain else "permutation"
    test = ""
    if results.test:
        test = f"; {test_name} p = {headline.p_value:.2g}, {format_count(results.test.done, 'permutation')}"
    score = (
        f"For unseen {data.describe_held_out_units()}, the {metric.label} for {data.target} was"
        f" {_format_score(headline.estimate, metric)}, against {metric.format_value(results.design.chance)} by chance"
    )
    if gain and covariates_only:
        reference = "that" if results.conclusion.advantage.is_over_covariates else "chance"
        yield f"{score}, from the features and the covariates."
        names, baseline = format_conjunction(data.covariates), _format_score(covariates_only.estimate, metric)
        gain_text = gain.format_as_difference(metric)
        yield f"From {names} alone it was {baseline}, and the gain over {reference} was {gain_text}{test}."
    else:
        yield f"{score}{test}."


def _describe_error(results: StudyResults) -> Iterator[str]:
    headline, metric = results.headline, results.secondary_metric
    if headline.mean_absolute_error is not None and headline.error_interval:
        error = Estimate(value=headline.mean_absolute_error, interval=headline.error_interval)
        baseline = metric.format_value(get_mean_baseline_error(results.baselines))
        yield f"The mean absolute error was {_format_score(error, metric)}, against {baseline} for predicting the mean."


def _format_metric_rows(rows: list[MetricRow]) -> str:
    return "; ".join(f"{to_mid_sentence_case(row.name)} was {row.value} (95% CI {row.interval})" for row in rows)


def _describe_cases(results: AssessedResults, reported_keys: set[str]) -> Iterator[str]:
    """Yield sentences on the case-level metrics. `reported_keys` are the metrics already reported by row."""
    if (cases := results.assessment) is None:
        return
    rows, size = list_metric_rows(cases, results.metric, results.positive), cases.describe_cases(results.group_noun)
    if reason := results.secondary_score_reason:
        yield f"As a secondary analysis, with one prediction for each of {size}, {_format_metric_rows(rows)}."
        yield reason
    elif others := [row for row in rows if row.key not in reported_keys]:
        yield f"Among the {size}, {_format_metric_rows(others)}."


def _format_finding(finding: Finding, effect_symbol: str) -> str:
    low, high = finding.interval
    near_copy = f"; correlated at 0.9 or more with {finding.family}" if finding.near_duplicate_of else ""
    return (
        f"{finding.feature} ({finding.direction}; {effect_symbol} = {finding.effect:.2f},"
        f" 95% CI {low:.2f} to {high:.2f}; q = {finding.q_value:.2g}{near_copy})"
    )


def _describe_findings(results: StudyResults) -> Iterator[str]:
    test, data, findings = results.feature_test, results.data, results.findings
    if not test or not test.could_detect:
        return
    rate = f"at a false discovery rate of {test.false_discovery_rate:.0%}"
    adjusted = f", adjusted for {format_conjunction(data.covariates)}" if data.covariates else ""
    opening = f"Of {format_count(data.features, 'feature')}"
    if findings:
        shown = findings if len(findings) <= _MAX_ITEMS_NAMED else results.distinct_findings[:_MAX_ITEMS_NAMED]
        yield (
            f"{opening}, {len(findings):,} {'was' if len(findings) == 1 else 'were'}"
            f" associated with {data.target} {rate}{adjusted}{', led by' if len(shown) < len(findings) else ':'}"
            f" {', '.join(_format_finding(finding, results.effect_symbol) for finding in shown)}."
        )
    else:
        yield f"{opening}, none was found to be associated with {data.target} on its own {rate}{adjusted}."
    if pairs := results.pair_findings:
        descriptions = (f"{pair.name} ({pair.direction}; q = {pair.q_value:.2g})" for pair in pairs[:_MAX_ITEMS_NAMED])
        lead_in = ", led by" if pairs[_MAX_ITEMS_NAMED:] else ":"
        yield f"{format_count(len(pairs), 'pair')} of features interacted{lead_in} {', '.join(descriptions)}."


def _describe_ablations(results: StudyResults) -> Iterator[str]:
    for ablation in results.ablation:
        loss = ablation.loss.format_as_difference(results.metric)
        yield f"Without {ablation.name}, the loss was {loss}: {ablation.meaning}."


def format_results_paragraph(results: StudyResults) -> str:
    conclusion = results.conclusion
    sentences = [
        *["These data are simulated."] * results.data.simulated,
        *_describe_primary_score(results),
        *format_statements(conclusion.iter_verdict_caveats()),
        *_describe_error(results),
        *_describe_cases(results, {results.metric.name, results.secondary_metric.name}),
        *_describe_findings(results),
        *format_statements(conclusion.iter_finding_caveats()),
        *_describe_ablations(results),
        *format_statements([*conclusion.iter_remark_caveats(), *results.design.caveats]),
    ]
    return " ".join(dict.fromkeys(sentences))  # a caveat can apply to both the verdict and the findings


def _describe_cohort_score(evaluation: EvaluationResults) -> str:
    metric, score = evaluation.metric, evaluation.rows.score
    size = format_count(evaluation.n_people, evaluation.group_noun)
    cohort = f"another cohort of {size}"
    if evaluation.overlaps_study:
        cohort = f"a table of {size} that overlaps the training data"
    if score is None:
        return f"In {cohort}, the {metric.label} for {evaluation.target} could not be estimated."
    return f"In {cohort}, the {metric.label} for {evaluation.target} was {_format_score(score, metric)}."


def format_evaluation_paragraph(evaluation: EvaluationResults) -> str:
    case_sentences = _describe_cases(evaluation, {evaluation.metric.name})
    return " ".join([_describe_cohort_score(evaluation), *format_statements(evaluation.caveats), *case_sentences])
