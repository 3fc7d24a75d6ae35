"""Figures from the two papers: training curves, network size, genetic search and brute-force search."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator

from ..results import Arm, StudyResults, TrainingCurve
from .arm_selection import group_arms, select_main_arms
from .canvas import Chart, add_legend, label_rows, make_chart, make_panels, set_metric_axis
from .captions import MAX_FEATURES_DRAWN
from .label_layout import compute_height, format_label
from .palette import BLUE, COLOURS, GREY, ORANGE, RED

_MODEL_LINE_STYLES = ("o-", "s--", "^:")
_MAX_CURVES = 12


def _get_arms_with_curves(results: StudyResults) -> list[Arm]:
    return [arm for arm in select_main_arms(results) if arm.curves]


def _plot_by_epoch(
    results: StudyResults, plot_fold: Callable[[Axes, TrainingCurve, bool], None], y_label: str
) -> tuple[Chart, list[Axes]]:
    """Plot one panel for each arm, calling `plot_fold` for each fold's curve. The first fold is bold."""
    arms = _get_arms_with_curves(results)
    chart, all_axes = make_panels(len(arms), 2, 1.9)
    for axes, arm in zip(all_axes, arms, strict=True):
        for index, curve in enumerate(arm.curves[:_MAX_CURVES]):
            plot_fold(axes, curve, index == 0)
        axes.set_title(format_label(arm.title, 18, 2))
        axes.xaxis.set_major_locator(MaxNLocator(2, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    chart.supxlabel("Epoch")
    chart.supylabel(y_label)
    return chart, all_axes


def _plot_curve(axes: Axes, curve: TrainingCurve, values: list[float | None], is_bold: bool, **style: Any) -> None:
    style |= {"linewidth": 1.6 if is_bold else 0.6, "alpha": 1 if is_bold else 0.3}
    axes.plot(curve.epochs, np.array(values, float), **style)


def plot_loss(results: StudyResults) -> Chart | None:
    if not _get_arms_with_curves(results):
        return None

    def plot_fold(axes: Axes, curve: TrainingCurve, is_bold: bool) -> None:
        _plot_curve(axes, curve, curve.training_loss, is_bold, color=BLUE, label="training" if is_bold else None)
        _plot_curve(axes, curve, curve.held_out_loss, is_bold, color=ORANGE, label="held out" if is_bold else None)
        if is_bold and curve.installs:
            losses = np.array([curve.training_loss[curve.epochs.index(epoch)] for epoch in curve.installs], float)
            axes.plot(curve.installs, losses, "x", color=RED, label="a unit is added", zorder=3)

    chart, all_axes = _plot_by_epoch(results, plot_fold, "Loss")
    add_legend(chart, all_axes)
    return chart


def plot_training_score(results: StudyResults) -> Chart | None:
    if not _get_arms_with_curves(results):
        return None

    def plot_fold(axes: Axes, curve: TrainingCurve, is_bold: bool) -> None:
        _plot_curve(axes, curve, curve.training_score, is_bold, color=BLUE)
        set_metric_axis(results.secondary_metric, axes.yaxis, "")

    return _plot_by_epoch(results, plot_fold, f"Training {results.secondary_metric.label}")[0]


def plot_hidden_units(results: StudyResults) -> Chart | None:
    if not (sweeps := {key: arms for key, arms in group_arms(results).items() if len(arms) > 1}):
        return None
    chart, (upper, lower) = make_chart(4.9 + 0.2 * len(sweeps), 2, sharex=True)
    selectors = list(dict.fromkeys(selector for selector, _ in sweeps))
    models = list(dict.fromkeys(model for _, model in sweeps))
    for (selector, model), arms in sweeps.items():
        arms = sorted(arms, key=lambda arm: arm.hidden)
        line_style = _MODEL_LINE_STYLES[models.index(model) % len(_MODEL_LINE_STYLES)]
        colour = COLOURS[selectors.index(selector)]
        name = f"{arms[0].selector_title}, {arms[0].model_title}"
        for axes, measure in (upper, "secondary_metric_value"), (lower, "seconds"):
            points = [arm.hidden for arm in arms], [getattr(arm, measure) for arm in arms]
            axes.plot(*points, line_style, color=colour, markersize=4, linewidth=1.2, label=name)
    set_metric_axis(results.secondary_metric, upper.yaxis)
    x_label = "Hidden units" if models == ["ffnn"] else "Hidden units allowed"
    lower.set(xlabel=x_label, ylabel="Seconds on one core", yscale="log")
    lower.yaxis.set_major_formatter("{x:g}")
    lower.yaxis.set_minor_formatter(LogFormatter())
    lower.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(chart, [upper], n_columns=1)
    return chart


def plot_generations(results: StudyResults) -> Chart | None:
    if not (arms := [arm for arm in select_main_arms(results) if arm.history][: len(COLOURS)]):
        return None
    chart, all_axes = make_chart(5.4 + 0.3 * len(arms), 3, sharex=True)
    for arm, colour in zip(arms, COLOURS, strict=False):
        generations = range(1, len(arm.history["best_fitness"]) + 1)
        all_axes[0].plot(generations, np.array(arm.history["best_fitness"], float), "--", color=colour)
        for axes, measure in zip(all_axes, ("fitness", results.secondary_metric.name, "loss"), strict=True):
            means = np.array(arm.history[f"mean_{measure}"], float)
            axes.plot(generations, means, ".-", color=colour, label=format_label(arm.title, 40, 2))
            axes.set_ylabel(measure.capitalize())
    set_metric_axis(results.secondary_metric, all_axes[1].yaxis)
    all_axes[2].set_xlabel("Generation")
    all_axes[2].xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(chart, all_axes, n_columns=1)
    return chart


def plot_brute_force(results: StudyResults) -> Chart | None:
    if not (search := next((arm.brute_force for arm in results.arms if arm.brute_force), None)):
        return None
    low, high = search.low_tail_counts, search.high_tail_counts
    top_features = sorted(low, key=lambda name: -low[name] - high[name])[:MAX_FEATURES_DRAWN]
    names = sorted(top_features, key=lambda name: high[name] - low[name])
    height_ratios = [1.8, max(0.4, compute_height(names, 0))]
    chart, (upper, lower) = make_chart(2.4 + compute_height(names), 2, height_ratios=height_ratios)
    ranks = np.linspace(1, search.subsets, len(search.scores))
    upper.plot(ranks, np.array(search.scores, float), ".-", color=GREY, markersize=3)
    upper.set(xlabel="Subsets, worst first")
    set_metric_axis(results.metric, upper.yaxis, "Inner score")
    rows = np.arange(len(names))
    lower.barh(rows - 0.2, [low[name] for name in names], 0.4, color=BLUE, label="in the worst tenth")
    lower.barh(rows + 0.2, [high[name] for name in names], 0.4, color=ORANGE, label="in the best tenth")
    lower.set_xlabel(f"Times {'dropped' if search.dropping else 'chosen'}")
    for axes in upper, lower:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    label_rows(lower, names)
    add_legend(chart, [lower])
    return chart
