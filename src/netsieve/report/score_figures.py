"""Figures of scores and errors. A plot function returns None if there is nothing to plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..results import StudyResults
from ..results.components import MEAN_BASELINE
from .arm_selection import select_main_arms, select_search_arms
from .canvas import Chart, add_legend, label_columns, label_rows, limit_score_axis, make_chart, set_metric_axis
from .label_layout import compute_height, format_label
from .palette import BLUE, GREY, ORANGE

_MAX_GROUPS_LABELLED = 18


def _add_chance_line(axes: Axes, results: StudyResults) -> None:
    axes.axvline(results.design.chance, color=GREY, linestyle="--", linewidth=1, label="chance")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    set_metric_axis(results.metric, axes.xaxis)


def plot_scores(results: StudyResults) -> Chart:
    arms = select_main_arms(results)
    baselines = [model for model in results.baselines if model.name not in ("chance", MEAN_BASELINE)]
    models = [*arms, *baselines]
    styles = [(ORANGE, "o", "headline")]
    styles += [(BLUE, "o", "other arms") for _ in arms[1:]]
    styles += [(GREY, "s", "baselines") for _ in baselines]
    chart, (axes,) = make_chart(compute_height([model.title for model in models], 1.4))
    min_left = min(-1, 1.5 * results.headline.score)
    for row, (model, (colour, marker, legend_label)) in enumerate(zip(models, styles, strict=True)):
        axes.plot(model.interval, [row, row], color=colour, linewidth=2)
        axes.plot(model.score, row, marker, color=colour, label=legend_label, clip_on=model.score < min_left)
        score_text = results.metric.format_value(model.score)
        axes.text(1.02, row, score_text, va="center", transform=axes.get_yaxis_transform())
    _add_chance_line(axes, results)
    limit_score_axis(axes, [model.score for model in models], min_left)
    label_rows(axes, [model.title for model in models])
    axes.grid(axis="x")
    add_legend(chart, [axes])
    return chart


def plot_null_distribution(results: StudyResults) -> Chart | None:
    arm = results.headline
    if not arm.null_scores:
        return None
    chart, (axes,) = make_chart(3.2)
    null_scores = np.array(arm.null_scores)
    bins = np.histogram_bin_edges(null_scores, min(20, 3 + len(null_scores) // 5)).tolist()
    axes.hist(null_scores, bins, color="#bcc7d1", label="permuted labels")
    if arm.null_as_good and any(arm.null_as_good):
        axes.hist(null_scores[arm.null_as_good], bins, color=GREY, label="at least as extreme")
    tested_score = arm.average_first_repeats(results.design.observed_repeats)
    axes.axvline(tested_score, color=ORANGE, linewidth=2.5, label="observed labels")
    if arm.search_score is not None:
        axes.axvline(arm.search_score, color=BLUE, linestyle=":", linewidth=2, label="search score")
    _add_chance_line(axes, results)
    axes.set_ylabel("Permutations")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    add_legend(chart, [axes])
    return chart


def plot_ablation(results: StudyResults) -> Chart | None:
    if not results.ablation:
        return None
    names = [ablation.name for ablation in results.ablation]
    chart, (axes,) = make_chart(compute_height(names))
    low, high = np.array([ablation.loss.interval for ablation in results.ablation]).T
    axes.hlines(range(len(names)), low, high, color=BLUE, linewidth=1.5)
    axes.plot([ablation.loss.value for ablation in results.ablation], range(len(names)), "o", color=BLUE)
    axes.axvline(0, color=GREY, linewidth=1)
    set_metric_axis(results.metric, axes.xaxis, "Loss without the set")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    label_rows(axes, names)
    return chart


def plot_optimism(results: StudyResults) -> Chart | None:
    if not (arms := select_search_arms(results)):
        return None
    chart, (axes,) = make_chart(compute_height([arm.title for arm in arms], 1.4))
    nested_scores, search_scores = np.array([[arm.score, arm.search_score] for arm in arms]).T
    axes.hlines(range(len(arms)), nested_scores, search_scores, color=GREY, linewidth=1)
    axes.plot(nested_scores, range(len(arms)), "o", color=ORANGE, label="nested score")
    axes.plot(search_scores, range(len(arms)), "D", color=BLUE, markerfacecolor="none", label="search score")
    _add_chance_line(axes, results)
    label_rows(axes, [arm.title for arm in arms])
    add_legend(chart, [axes])
    return chart


def plot_group_scores(results: StudyResults) -> Chart | None:
    if not (sorted_scores := sorted(results.headline.group_scores.items(), key=lambda item: item[1])):
        return None
    names, scores = zip(*sorted_scores, strict=True)
    has_labels = len(names) <= _MAX_GROUPS_LABELLED
    chart, (axes,) = make_chart(2.6 + (0.07 * min(20, max(map(len, names))) if has_labels else 0))
    if has_labels:
        axes.plot(scores, "o", color=BLUE, clip_on=False)
        label_columns(axes, names)
    else:
        axes.plot(range(1, len(scores) + 1), scores, color=BLUE, drawstyle="steps-mid", clip_on=False)
    axes.axhline(results.headline.secondary_metric_value or 0, color=GREY, linestyle="--", linewidth=1)
    lower, upper = results.secondary_metric.bounds
    x_label = format_label(f"The {results.group_noun}s, from lowest to highest", 40, 2)
    axes.set(ylim=(lower, upper if np.isfinite(upper) else None), xlabel=x_label)
    axes.grid(axis="y")
    set_metric_axis(results.secondary_metric, axes.yaxis)
    return chart


def plot_comparison(results: StudyResults) -> Chart | None:
    if len(arms := select_main_arms(results)) < 2:
        return None
    names = [arm.title for arm in arms]
    chart, (left, right) = make_chart(compute_height(names), 1, 2, sharey=True)
    left.barh(range(len(arms)), np.array([arm.secondary_metric_value for arm in arms], float), 0.6, color=BLUE)
    right.barh(range(len(arms)), np.array([arm.loss for arm in arms], float), 0.6, color=ORANGE)
    right.set_xlabel("Loss")
    right.tick_params(axis="y", length=0)
    for axes in left, right:
        axes.xaxis.set_major_locator(MaxNLocator(1, min_n_ticks=2))
    set_metric_axis(results.secondary_metric, left.xaxis, "Error" if results.secondary_metric.is_error else None)
    label_rows(left, names)
    return chart
