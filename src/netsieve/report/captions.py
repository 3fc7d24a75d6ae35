"""Caption notes that depend on the results, such as which features a truncated figure shows."""

from ..results import EvaluationResults, StudyResults
from .arm_selection import select_main_arms, select_search_arms
from .label_layout import compute_height

MAX_FEATURES_DRAWN = 20
MAX_CLASSES_DRAWN = 12
_PAGE_HEIGHT_INCHES = 9
_EVIDENCE_RANKING = "those with the strongest evidence, without near-copies"
_OMISSION_REASONS = {
    **dict.fromkeys(["roc", "calibration"], "it needs at least two classes"),
    **dict.fromkeys(["values", "trends"], "none of the strongest features is numeric"),
    "effects": "no effect could be estimated",
    "subgroups": "no subgroup has a score",
    "shifts": "the model reads no numeric column",
}


def _describe_subset(n_shown: int, n_total: int, noun: str, rule: str) -> str:
    return f"It shows {n_shown:,} of the {n_total:,} {noun}: {rule}." if n_shown < n_total else ""


def count_panels(results: StudyResults) -> int:
    """Return the number of feature-value panels that fit on a page."""
    n_features = len(results.features.quantiles)
    if not results.spec.has_probabilities:
        return n_features
    return min(n_features, max(1, int(_PAGE_HEIGHT_INCHES // compute_panel_height(results))))


def compute_panel_height(results: StudyResults) -> float:
    """Return the height in inches of a feature-value panel, which has a row for each class."""
    return compute_height(results.class_names, 0.75)


def _describe_test_statistic(results: StudyResults) -> str:
    if results.design.statistic == "covariance":
        statistic = "the covariance of predictions and outcome"
    elif results.data.covariates:
        statistic = "the gain in squared error over the covariates"
    elif results.design.studentised:
        statistic = f"the score studentised by its variance between {results.group_noun}s"
    else:
        return ""
    return f"The test compares {statistic}, so a permutation's score need not show whether it was as extreme."


def _format_study_note(name: str, results: StudyResults) -> str:
    features, n_features = results.features, results.data.features
    ranking = _EVIDENCE_RANKING if features.strongest else "those most often chosen"
    if name == "shuffles":
        is_first_repeat = results.design.observed_repeats < len(results.headline.repeat_scores)
        repeat_note = "A permutation has one repeat, so the observed labels' line is their first repeat. "
        return (repeat_note * is_first_repeat + _describe_test_statistic(results)).strip()
    if name == "sites" and (validation := results.site_validation) and (nesting := results.data.nesting):
        scored_count = sum(site.score is not None for site in validation.sites)
        return _describe_subset(scored_count, len(validation.sites), nesting.plural, "those whose outcome varies")
    if name in ("scores", "comparison"):
        rule = "the headline, and one size of each kind"
        return _describe_subset(len(select_main_arms(results)), len(results.arms), "models", rule)
    if name == "effects":
        interval_note = "Lines are 95% CIs." if features.lows and len(features.contrasts) == 1 else ""
        note = _describe_subset(len(features.strongest or features.leading), n_features, "features", ranking)
        return f"{interval_note} {note}".strip()
    if name in ("values", "trends"):
        return _describe_subset(count_panels(results), n_features, "features", f"of the numeric ones, {ranking}")
    if name == "importance":
        n_selected = len({*results.headline.count_selections(), *results.headline.selected})
        rule = "those most often chosen, then those with most weight or the strongest evidence"
        return _describe_subset(len(features.leading), n_selected, "features that it ever read", rule)
    if name == "selection":
        arm = select_search_arms(results)[0]
        n_shown = len(features.leading) if arm is results.headline else MAX_FEATURES_DRAWN
        n_selected = len(arm.count_selections())
        note = _describe_subset(n_shown, n_selected, "that were ever chosen", "those chosen most often")
        return f"The arm is {arm.title}. {note}".strip()
    if name == "brute_force":
        n_searched = next(len(arm.brute_force.low_tail_counts) for arm in results.arms if arm.brute_force)
        return _describe_subset(MAX_FEATURES_DRAWN, n_searched, "features", "those most often in either tenth")
    return ""


def format_caption_note(name: str, results: StudyResults | EvaluationResults) -> str:
    """Return the note to append to the caption of the rendered figure `name`, or "" if it needs none."""
    if isinstance(results, StudyResults):
        return _format_study_note(name, results)
    if name != "shifts":
        return ""
    n_numeric = sum(shift.shift is not None for shift in results.shifts)
    return _describe_subset(MAX_FEATURES_DRAWN, n_numeric, "numeric columns", "those that moved most")


def explain_omission(name: str, results: StudyResults | EvaluationResults) -> str:
    """Return why the figure `name` was not plotted, or "" if its absence needs no explanation."""
    class_count = len(results.class_names)
    if name in ("roc", "calibration") and results.assessment is None:
        return f"it needs one outcome for each {results.group_noun}"
    if name in ("roc", "calibration", "effects", "values") and class_count > MAX_CLASSES_DRAWN:
        return f"there are {class_count} classes, and it can show at most {MAX_CLASSES_DRAWN}"
    return _OMISSION_REASONS.get(name, "")
