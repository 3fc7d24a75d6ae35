"""The methods section of a manuscript, generated from the stored results."""

from collections.abc import Iterable, Iterator
from itertools import chain

from ..common import citations
from ..common.citations import MethodDescription
from ..common.text_formatting import format_conjunction, format_count, to_plural
from ..results import Assessment, DataSummary, EvaluationResults, StudyResults
from ..results.components import COVARIATES_ALONE
from ..results.metric_listing import format_averaged_sources
from .arm_selection import group_arms

type _Sentence = str | MethodDescription  # a str cites no references

_MAX_NAMES = 12
_READ_OPTIONS = {
    "sheet": "the sheet {}",
    "encoding": "the encoding {}",
    "separator": "the separator {!r}",
    "decimal": "the decimal mark {!r}",
    "pivot": "a pivot on the columns {}",
    "transpose": "samples in columns",
    "skip_unmatched": "only the rows that all files have",
    "missing": "{} as missing",
    "below_limit": "{} as below the measured range",
    "above_limit": "{} as above the measured range",
    "categorical": "{} as categories",
    "allow": (
        "{} exempt from the checks for target leakage, missing value codes and design effects, and"
        " so taken as no confounder"
    ),
}


def _format_setting(setting: object) -> str:
    return format_conjunction(setting, _MAX_NAMES) if isinstance(setting, list) else str(setting)


def _format_excluded_columns(data: DataSummary) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in data.left_out.items():
        by_reason.setdefault("by choice" if reason == "--drop" else reason, []).append(name)
    return "; ".join(f"{format_conjunction(names, _MAX_NAMES)} ({reason})" for reason, names in by_reason.items())


def _describe_data(results: StudyResults) -> Iterator[_Sentence]:
    data, settings = results.data, results.settings
    independence = "" if data.groups or data.nesting else ", taken to be independent,"
    size = f"{data.describe_size()}{independence} with {format_count(data.features, 'feature')}"
    target = f"{data.target} ({data.describe_target_kind()}; {data.describe_target()})"
    yield f"We analysed {size}, to predict {target}, using netsieve {results.versions['netsieve']}."
    given = {name: template for name, template in _READ_OPTIONS.items() if settings.get(name)}
    if options := [template.format(_format_setting(settings[name])) for name, template in given.items()]:
        yield f"The table was read with {format_conjunction(options, len(_READ_OPTIONS))}."
    for units, role in (f"The {data.group_noun}s", "group"), ("Stimuli", "stimulus"):
        if column := getattr(data, role):
            source = f"column {column}"
            if pattern := settings.get(f"{role}_pattern"):
                source = f"the part of {source} that the pattern {pattern} captures"
            yield f"{units} were identified by {source}, and were never in both training and test rows."
    if nesting := data.nesting:
        yield (
            f"The {nesting.plural} were identified by column {nesting.column}, and were never in both training and test"
            " rows."
        )
    if data.left_out:
        yield f"These columns were left out: {_format_excluded_columns(data)}."
    if data.row_notes:
        yield f"Notes on the data: {'; '.join(data.row_notes)}."
    if data.share_of_gaps is not None:
        percentage = f"{100 * data.share_of_gaps:.2g}%"
        amount = f"{percentage} of the feature values were" if data.share_of_gaps else "no feature value was"
        yield f"In the analysed rows, {amount} missing."
    if data.positive:
        yield f"The positive class was {data.positive}."


def _describe_constraints(results: StudyResults) -> Iterator[_Sentence]:
    settings, rules = results.settings, []
    if forced := results.features.forced or settings.get("keep"):
        rules.append(f"held {format_conjunction(forced, _MAX_NAMES)}")
    if sets := settings.get("together"):
        rules.append(f"took each of these sets whole or not at all: {'; '.join(', '.join(names) for names in sets)}")
    if max_features := settings.get("max_features"):
        rules.insert(0, f"had at most {format_count(max_features, 'feature')}")
    if rules:
        yield f"Every searched subset {', and '.join(rules)}."
    if preset := settings.get("preset"):
        yield f"Other settings were those of netsieve's preset {preset}."


def _describe_design(results: StudyResults) -> Iterator[_Sentence]:
    design = results.design
    if any(arm.is_search for arm in results.arms):
        yield (
            f"Performance was estimated by nested cross-validation with {design.outer_folds}; within each training set,"
            f" subsets were compared on {design.inner_folds}."
        )
    else:
        yield f"Performance was estimated by cross-validation with {design.outer_folds}."
    yield f"In each fold, preprocessing was fitted to the training rows alone ({design.preparation})."


def _describe_arms(results: StudyResults) -> Iterator[_Sentence]:
    for arms in group_arms(results).values():
        first = arms[0]
        if first is results.headline:
            text = f"The primary analysis, the first one specified, used {first.description}"
        else:
            text = f"A further arm used {first.short_description or first.description}"
        if len(arms) > 1:
            hidden = [arm.hidden for arm in arms]
            text += f". It was run at {len(hidden)} sizes, from {min(hidden)} to {max(hidden)} hidden units"
        yield MethodDescription(f"{text}.", tuple(first.references))
    if baselines := [model for model in results.baselines if model.description and model.name != COVARIATES_ALONE]:
        preprocessing = results.design.preparation_of_baselines
        yield MethodDescription(
            f"Baselines on the same folds were {'; '.join(baseline.description for baseline in baselines)}."
            + (f" Their data were preprocessed differently ({preprocessing})." if preprocessing else ""),
            tuple(reference for baseline in baselines for reference in baseline.references),
        )
    else:
        names = format_conjunction([baseline.name for baseline in results.baselines])
        yield f"Baselines on the same folds were {names}."


def _describe_score(results: StudyResults) -> Iterator[_Sentence]:
    design, opening = results.design, f"We report the {results.metric.label} of the pooled out-of-fold predictions"
    if (nesting := results.data.nesting) and nesting.role == "sites":
        opening = (
            f"We report the {results.metric.label} of the out-of-fold predictions as a weighted"
            f" mean over {nesting.plural}"
        )
    floor_name, floor_references = results.spec.wording.interval_floor
    floor = f"widened to {floor_name} interval where that was wider"
    averaged = ", averaged over repeats" if design.repeats > 1 else ""
    if design.errors_from == "folds":
        method = "the corrected resampled t statistic (Nadeau and Bengio, 2003)"
        text = f"{opening}, with a 95% confidence interval from {method}, {floor}."
        yield MethodDescription(text, (citations.NADEAU_2003, *floor_references))
        return
    yield MethodDescription(
        f"{opening}{averaged}, with a 95% confidence interval from its standard error between"
        f" {results.data.describe_units()}, enlarged for overlapping training sets by netsieve's factor from"
        f" simulation, and {floor}.",
        floor_references,
    )
    if design.tested_repeats < design.repeats:
        titles = [arm.title for arm in results.arms if len(results.predictions.predicted[arm.name]) == 1]
        names = format_conjunction(["the baselines", *titles], len(titles) + 1)
        pairing = ", and their paired differences are from that repeat" if results.headline.repeat_scores else ""
        yield f"Only the first repeat was run for {names}{pairing}."
    if results.ablation:
        yield (
            "The primary analysis was rerun on the same folds without each of these sets of features, and each loss"
            f" given a paired interval: {'; '.join(ablation.name for ablation in results.ablation)}."
        )


def _describe_sites(results: StudyResults) -> Iterator[_Sentence]:
    if not (nesting := results.data.nesting):
        return
    if results.design.removes_site_means:
        yield f"In training the primary model, differences in the outcome between {nesting.plural} were removed."
    if not (validation := results.site_validation):
        return
    if not all(site.score for site in validation.sites):
        yield f"The score leaves out the {nesting.plural} within which the outcome did not vary."
    yield f"Calibration was assessed within each {nesting.noun}, by the mean prediction and the calibration slope."
    if validation.new_site_interval:
        yield MethodDescription(
            f"The prediction interval for a new {nesting.noun} is from a Bayesian random-effects meta-analysis of the"
            f" {nesting.plural}' scores (Higgins et al., 2009), on a logit or logarithmic scale, with a half-normal"
            " prior of scale 0.7 on their standard deviation.",
            (citations.HIGGINS_2009,),
        )


def _describe_covariates(results: StudyResults) -> Iterator[_Sentence]:
    if not results.data.covariates:
        return
    terms = results.design.covariate_terms or "the linear, spline and product terms that the covariates allowed"
    yield (
        f"Every model also read the covariates {format_conjunction(results.data.covariates, 100)}. A regression on"
        " those alone was fitted on the same folds, as an average by Akaike's weights of nested models with an"
        f" intercept and {terms}."
    )
    if results.design.has_covariate_offset:
        yield "That regression, refitted to each training set, was an offset to which the primary model added."
    if results.conclusion.advantage.is_over_covariates:
        yield "The gain from the features was the difference from its score, with a paired interval."
    else:
        yield "It scored no better than chance, so the gain from the features was taken over chance."


def _describe_conditional_test(results: StudyResults) -> Iterator[_Sentence]:
    if not results.data.covariates:
        return
    yield results.spec.wording.conditional_permutation


def _describe_statistic(results: StudyResults) -> Iterator[_Sentence]:
    design, has_covariates = results.design, bool(results.data.covariates)
    studentised = f", studentised between {results.data.describe_units()}" if design.studentised else ""
    if design.statistic == "covariance":
        reference = "the prediction from the covariates alone" if has_covariates else "the training mean"
        yield (
            f"The statistic was the covariance of the outcome with the out-of-fold predictions, each less {reference}"
            f" and whatever the permutations preserved{studentised}."
        )
    elif has_covariates:
        weighting = studentised or ", in which their own error had a weight of one half"
        yield f"The test's statistic was the gain in squared error over the covariates alone{weighting}."
    elif studentised:
        yield f"The statistic was the score above chance{studentised}."
    if design.tested_repeats < design.observed_repeats:
        yield f"The observed statistic was averaged over the {design.repeats} repeats, and each permutation had one."
    elif design.tested_repeats < design.repeats:
        yield "The observed labels were tested in the first repeat, as each permutation had only one."


def _describe_case_intervals(cases: Assessment, units: str) -> Iterator[_Sentence]:
    if cases.recall:
        text = "Intervals for each class's recall are those of Clopper and Pearson (1934), at the effective sample size"
        text += f" of the {units} (Korn and Graubard, 1998)."
        yield MethodDescription(text, (citations.CLOPPER_1934, citations.KORN_1998))
    if cases.auc:
        text = "The AUC has the wider of the intervals of DeLong et al. (1988) and Newcombe (2006)."
        yield MethodDescription(text, (citations.DELONG_1988, citations.NEWCOMBE_2006))
    if len(cases.recall) > 2:
        yield "The AUC is the mean of each class against the rest, and the Brier score the sum over classes."
    if cases.mean_error:
        yield f"The mean error has a t interval between {units}, and the mean absolute error one on the log scale."


def _describe_case_predictions(results: StudyResults) -> Iterator[_Sentence]:
    data, design = results.data, results.design
    if results.class_shares:
        yield "Probabilities assumed the class proportions of each fold's training data."
    if design.calibrates_priors:
        yield (
            "Where a class's mean probability in inner folds missed its prevalence by more than a tenth, the intercepts"
            " were recalibrated on those folds; the predicted classes were left as they were."
        )
    if results.people:
        if sources := format_averaged_sources(data.has_repeated_rows, design.repeats):
            yield f"For secondary results, each {data.group_noun}'s predictions were averaged over {sources}."
        yield from _describe_case_intervals(results.people, data.describe_independent_units())
        yield "Those intervals were widened for overlapping training sets."
    if columns := list(dict.fromkeys(subgroup.column for subgroup in results.subgroups)):
        yield f"The same predictions were also scored within subgroups of {format_conjunction(columns, 100)}."


def _describe_findings(results: StudyResults) -> Iterator[_Sentence]:
    test, nesting, nouns = results.feature_test, results.data.nesting, to_plural(results.data.compared_noun)
    if not test or not test.shuffles:
        return
    yield (
        "Apart from any model, each feature's normal scores were tested against the label with netsieve's own"
        f" statistic, studentised between {results.data.describe_units()}."
    )
    if nesting and nesting.role != "units":
        yield f"The {results.group_noun}s were compared only within {nesting.plural}."
    if test.is_between_groups_only:
        yield f"The label varied in too few {nouns} to compare within them, so their means were compared."
    elif test.paired_share:
        yield (
            f"Within {nouns} whose label varied, the scores were centred; a feature whose recorded changes there had"
            " lighter tails than its scores kept those changes instead."
        )
    if results.data.covariates:
        yield "The covariates' terms, fitted to all rows, were first removed from the features and the label."
    if results.design.shuffle == "series":
        yield f"A quadratic drift over rows, shared by all {nouns}, was first removed from both sides."
    rate_for_pairs = test.false_discovery_rate * test.share_for_pairs
    yield MethodDescription(
        "The false discovery rate (Benjamini and Hochberg, 1995) was estimated"
        f" from {test.shuffles:,} permutations or as many random sign flips, whichever gave the higher estimate, pooled"
        f" over features (Tusher et al., 2001), and held at {test.false_discovery_rate - rate_for_pairs:.1%}.",
        (citations.BENJAMINI_1995, citations.TUSHER_2001),
    )
    if test.pairs_screened:
        yield (
            f"A further {rate_for_pairs:.1%} went to the interactions of {format_count(test.pairs_screened, 'pair')} of"
            f" features or categories, by parametric score tests, making {test.false_discovery_rate:.0%} in all."
        )
    if test.is_at_two_levels:
        yield f"The {nouns}' means were tested too, and each of the two levels had half of that rate."
    yield f"Effects are {results.spec.wording.effect_name} of the values that were tested."


def _describe_permutation_test(results: StudyResults) -> Iterator[_Sentence]:
    if scheme := results.settings.get("shuffle"):
        yield f"The permutation scheme ({scheme}) was specified, not inferred from the design."
    if test := results.test:
        text = (
            "Significance was assessed by a permutation test, rerunning the whole procedure on"
            f" {test.planned:,} planned permutations of the labels {results.design.shuffle_description}"
        )
        if test.done < test.planned:
            text += f", stopping early after {test.done:,} (Besag and Clifford, 1991)."
            yield MethodDescription(text, (citations.BESAG_1991,))
        else:
            yield f"{text}."
        yield from _describe_conditional_test(results)
        yield from _describe_statistic(results)
        if test.adjusted:
            yield "Each arm was compared with the best arm of every permutation, to adjust for multiplicity."


def _describe_inputs(results: StudyResults) -> Iterator[_Sentence]:
    if any(arm.stability is not None for arm in results.arms):
        text = "The stability of selection across folds was measured by Nogueira's index (Nogueira et al., 2018)"
        by_repeat = ", averaged over repeats" if len(results.headline.repeat_scores) > 1 else ""
        yield MethodDescription(f"{text}{by_repeat}.", (citations.NOGUEIRA_2018,))
    if results.headline.magnitude:
        text = "Input importance is the magnitude measure (Gedeon, 1997) of the model refitted on all rows."
        yield MethodDescription(text, (citations.GEDEON_1997,))
    yield f"The random seed was {results.settings['seed']}."


_PARAGRAPHS = (
    (_describe_data,),
    (_describe_design, _describe_arms, _describe_constraints),
    (_describe_score, _describe_sites, _describe_covariates, _describe_case_predictions),
    (_describe_permutation_test,),
    (_describe_findings, _describe_inputs),
)


def _join_paragraphs(paragraphs: Iterable[Iterable[_Sentence]]) -> tuple[str, list[str]]:
    """Return the text of the non-empty `paragraphs`, and the sorted references that it cites."""
    texts, cited = [], set[str]()
    for sentences in paragraphs:
        parts = [MethodDescription(sentence) if isinstance(sentence, str) else sentence for sentence in sentences]
        cited.update(*(part.references for part in parts))
        texts.append(" ".join(part.text for part in parts))
    return "\n\n".join(filter(None, texts)), sorted(cited)


def format_methods(results: StudyResults) -> tuple[str, list[str]]:
    """Return the methods text, with a blank line between paragraphs, and the sorted references that it cites."""
    return _join_paragraphs(chain(*(describe(results) for describe in describers)) for describers in _PARAGRAPHS)


def _describe_evaluation(evaluation: EvaluationResults) -> Iterator[_Sentence]:
    noun, nesting = evaluation.group_noun, evaluation.nesting
    units = nesting.plural if nesting and nesting.is_random else f"{noun}s"
    groups = f" from {format_count(evaluation.n_people, noun)}" if evaluation.group else ""
    groups += f" {nesting.describe_count()}" if nesting else "" if evaluation.group else ", taken to be independent"
    yield (
        f"The saved model was applied, without refitting, to {format_count(evaluation.rows.count, 'row')}{groups},"
        f" using netsieve {evaluation.versions['netsieve']}."
    )
    if evaluation.score is not None:
        yield f"The interval of the {evaluation.metric.label} is from its standard error between {units}."
    if evaluation.score is not None and nesting and nesting.role == "sites":
        yield f"That score is a weighted mean over {nesting.plural}."
    if evaluation.covariates:
        yield f"The model also read the covariates {format_conjunction(evaluation.covariates, 100)}."
    if evaluation.comparison and (advantage := evaluation.advantage):
        basis = "its score, with a paired interval" if advantage.is_over_covariates else "chance, which was no lower"
        yield f"The study's regression on those alone was applied likewise, and the gain is over {basis}."
    if evaluation.comparison and evaluation.comparison.p_value is not None:
        yield (
            "The features were tested by the covariance of the outcome with the model's outputs, after the terms of"
            f" that regression were removed from both, in a one-sided t test with a standard error between {units}."
        )
    yield from evaluation.assumptions
    yield from _describe_case_intervals(evaluation.assessment, units)


def format_evaluation_methods(evaluation: EvaluationResults) -> tuple[str, list[str]]:
    """Return the methods text of `evaluation`, and the sorted references that it cites."""
    return _join_paragraphs([_describe_evaluation(evaluation)])
