"""Every figure's function, title and caption. Matplotlib is imported only by a process that plots."""

from pkgutil import resolve_name
from typing import NamedTuple

from ..results import EvaluationResults, StudyResults
from ..targets.task_registry import TASK_SPECS
lazy from .canvas import Chart, use_style

FIGURE_FORMATS = ("svg", "pdf")


class FigureSpec(NamedTuple):
    """A figure's plot function, title and caption."""

    function: str  # module:name, relative to this package
    title: str  # `title` and `caption` may contain {noun}, the group noun
    caption: str
    needs_permutations: bool = False  # if so, it is rendered after the permutation test

    def plot_results(self, results: StudyResults | EvaluationResults) -> Chart | None:
        return resolve_name(f"{__package__}.{self.function}")(results)


_ASSESSMENT_FIGURES = {
    "roc": FigureSpec(
        "probability_figures:plot_roc",
        "ROC curve",
        "The true positive rate against the false positive rate at each threshold. The dashed line is chance.",
    ),
    "calibration": FigureSpec(
        "probability_figures:plot_calibration",
        "Calibration",
        "Cases in quantile bins of predicted probability, with 95% CIs. Perfect calibration is the dashed line.",
    ),
    "subgroups": FigureSpec(
        "assessment_figures:plot_subgroups",
        "Scores by subgroup",
        "The score in each subgroup, with its number of {noun}s. Lines are 95% CIs.",
    ),
}
# The keys are file names, which are public.
EVALUATION_FIGURES = {
    **_ASSESSMENT_FIGURES,
    "predicted": FigureSpec(
        "assessment_figures:plot_predictions", "Predicted against observed", "Perfect predictions lie on the line."
    ),
    "shifts": FigureSpec(
        "assessment_figures:plot_shifts",
        "Shifts from the study",
        "The shift of each column's centre, divided by its scale in the study (usually the interquartile range).",
    ),
}
FIGURES = {
    "scores": FigureSpec(
        "score_figures:plot_scores",
        "Scores of the arms and baselines",
        "Dots are scores on unseen data and lines are 95% CIs; the dashed line is chance.",
    ),
    "sites": FigureSpec(
        "assessment_figures:plot_sites",
        "Forest plot",
        "Scores from models that never saw those {noun}s, whose number is in brackets. Lines are 95% CIs, and the"
        " dashed line is chance.",
    ),
    "shuffles": FigureSpec(
        "score_figures:plot_null_distribution",
        "Permutation test",
        "The null distribution: the whole procedure, rerun on permuted labels. An effect lies right of the bars.",
        needs_permutations=True,
    ),
    "optimism": FigureSpec(
        "score_figures:plot_optimism",
        "The search's own score",
        "The distance from a dot (nested cross-validation) to its diamond is the optimism of the search's score.",
    ),
    "selection": FigureSpec(
        "feature_figures:plot_selection",
        "Features chosen in each fold",
        "A dark cell means that the feature was chosen in that fold. Noise can fill a row too.",
    ),
    "effects": FigureSpec(
        "classification_figures:plot_effects",
        "Effects of the features",
        "Each feature's association with the target. The largest of many effects are biased upwards.",
    ),
    "ablation": FigureSpec(
        "score_figures:plot_ablation", "Losses without each set", "What is lost without each set. Lines are 95% CIs."
    ),
    "importance": FigureSpec(
        "feature_figures:plot_importance",
        "The features that any fold read",
        "Each feature's association with the target (with several classes, a dot for each of up to 12), and its"
        " relative weight in the final model, by Gedeon's magnitude measure. One without a bar is not in that model.",
    ),
    "sizes": FigureSpec(
        "feature_figures:plot_score_by_size",
        "Score by number of features",
        "Descriptive: the outer folds' score at each size. Picking its peak would be optimistic.",
    ),
    "values": FigureSpec(
        "classification_figures:plot_values",
        "Feature values by class",
        "The tick is the median, the bar the interquartile range, and the line the middle 90% of rows.",
    ),
    "trends": FigureSpec(
        "regression_figures:plot_trends",
        "Feature values by outcome",
        "Each feature's median and interquartile range, in each quintile of the outcome.",
    ),
    "predicted": FigureSpec(
        "regression_figures:plot_predictions",
        "Predicted against observed",
        "Each row's out-of-fold prediction, in the first repeat. Perfect ones lie on the line.",
    ),
    "confusion": FigureSpec(
        "classification_figures:plot_confusion",
        "Confusion matrix",
        "Rows counted by true and predicted class, as a mean over any repeats. The diagonal is correct, and a"
        " blank cell is 0.",
    ),
    "people": FigureSpec(
        "score_figures:plot_group_scores",
        "Score of each {noun}",
        "How well each {noun}'s rows are predicted; the dashed line is for all rows.",
    ),
    **_ASSESSMENT_FIGURES,
    "comparison": FigureSpec(
        "score_figures:plot_comparison",
        "Secondary metric and loss by arm",
        "The secondary metric and mean loss on held-out rows. Loss weights the largest errors most.",
    ),
    "loss": FigureSpec(
        "training_figures:plot_loss",
        "Loss during training",
        "A line for each outer fold, the first in bold. A rising held-out loss is overfitting; it is"
        " only shown, and does not affect training.",
    ),
    "training_accuracy": FigureSpec(
        "training_figures:plot_training_score",
        "Training score",
        "How well each fold's network fits the rows that it is trained on.",
    ),
    "hidden_units": FigureSpec(
        "training_figures:plot_hidden_units",
        "Score and time by network size",
        "The nested cross-validation score and time by size. Picking the best would be optimistic.",
    ),
    "generations": FigureSpec(
        "training_figures:plot_generations",
        "Generations of the genetic search",
        "The genetic search on all rows: each generation's mean, and dashed, its best. These are inner"
        " scores, so they are optimistic.",
    ),
    "brute_force": FigureSpec(
        "training_figures:plot_brute_force",
        "Brute-force search",
        "Above, every subset's inner score. Below, how often each feature was behind the worst and the best of them.",
    ),
}


def get_figure_specs(results: StudyResults | EvaluationResults) -> dict[str, FigureSpec]:
    """Return the figures that apply to this kind of result and its task."""
    excluded = {name for spec in TASK_SPECS.values() for name in spec.figure_names} - {*results.spec.figure_names}
    figures = EVALUATION_FIGURES if isinstance(results, EvaluationResults) else FIGURES
    return {name: figure for name, figure in figures.items() if name not in excluded}


def _collect_label_text(results: StudyResults | EvaluationResults) -> str:
    """Return all user-supplied text that figures may show, so that fonts can be chosen to cover it."""
    texts = [*results.class_names, *(subgroup.name for subgroup in results.subgroups)]
    if isinstance(results, EvaluationResults):
        return "".join([*texts, results.target, *(shift.feature for shift in results.shifts)])
    features = results.features
    texts += [*features.leading, *features.strongest, *features.counted_categories.values()]
    texts += [results.data.target, results.group_noun, *results.headline.group_scores]
    texts += [site.value for site in results.site_validation.sites] if results.site_validation else []
    texts += [ablation.name for ablation in results.ablation]
    texts += [name for arm in results.arms for name in arm.selected]
    return "".join(texts)


def plot_figures(results: StudyResults | EvaluationResults) -> dict[str, Chart]:
    """Return every figure that `results` has data for, keyed by name."""
    with use_style(_collect_label_text(results)):
        figures = get_figure_specs(results)
        return {name: chart for name, figure in figures.items() if (chart := figure.plot_results(results))}


def render_figure(results: StudyResults | EvaluationResults, name: str) -> dict[str, bytes]:
    """Return the figure `name` in each of `FIGURE_FORMATS`, keyed by path, or {} if it does not apply to `results`."""
    with use_style(_collect_label_text(results)):
        figure = get_figure_specs(results).get(name)
        if not figure or not (chart := figure.plot_results(results)):
            return {}
        chart.freeze_layout()
        svg = chart.to_bytes("svg")
        chart.use_subset_font()
        return {get_figure_path(name, "svg"): svg, get_figure_path(name, "pdf"): chart.to_bytes("pdf")}


def get_figure_path(name: str, file_format: str) -> str:
    return f"figures/{name}.{file_format}"
