"""Figures of the top-ranked features. Figure size is independent of the number of columns in the table."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..results import StudyResults
from .arm_selection import select_search_arms
from .canvas import Chart, add_legend, label_rows, make_chart, set_metric_axis, set_percent_axis
from .captions import MAX_CLASSES_DRAWN, MAX_FEATURES_DRAWN
from .label_layout import compute_height, format_label, format_labels
from .palette import BLUE, COLOURS, GREY, ORANGE

_JOINED_NOTES_WIDTH = 30
_MARKERS = "os^Dv"


def select_feature_values(
    results: StudyResults, values: Sequence[Sequence[float | None]], names: list[str]
) -> np.ndarray:
    """Return the columns of `values` for the features `names`, with shape (len(values), len(names))."""
    indices = [results.features.names.index(name) for name in names]
    return np.array([[row[index] for index in indices] for row in values], float)


def format_effect_names(results: StudyResults, names: list[str]) -> list[str]:
    """Return `names`, each categorical feature followed by the category that a positive effect points to."""
    categories = results.features.counted_categories
    return [f"{name}: {categories[name]}" if name in categories else name for name in names]


def _iter_panel_notes(results: StudyResults, name: str) -> Iterator[str]:
    features = results.features
    if not (test := results.feature_test):
        return
    if test.is_within_group_comparison(features.is_between_people, features.names.index(name)):
        is_cluster = results.data.compared_noun != results.group_noun
        yield f"about {results.data.compared_noun}'s median" if is_cluster else "about own median"
    elif (nesting := results.data.nesting) and nesting.role != "units":
        yield f"about {nesting.noun}'s median"
    if name not in {finding.feature for finding in results.findings}:
        yield "no finding"


def format_panel_title(results: StudyResults, name: str, width: int = 40) -> str:
    """Return the title of the panel of feature `name`, with its notes, wrapped at `width` characters."""
    notes = list(_iter_panel_notes(results, name))
    if notes and width > _JOINED_NOTES_WIDTH:
        notes = ["; ".join(notes)]
    return "\n".join([format_label(name, width, 2, list(results.features.quantiles)), *(f"({note})" for note in notes)])


def plot_effect_intervals(results: StudyResults, feature_names: list[str]) -> Chart:
    features, names = results.features, format_effect_names(results, feature_names)
    (effects,) = select_feature_values(results, features.effect_size, feature_names)
    bounds = [features.lows, features.highs]
    lows, highs = select_feature_values(results, bounds, feature_names) if features.lows else (effects, effects)
    is_finding = np.isin(feature_names, [finding.feature for finding in results.findings])
    chart, (axes,) = make_chart(compute_height(names, 1.3))
    for mask, colour, legend_label in (is_finding, BLUE, "finding"), (~is_finding, GREY, "not a finding"):
        if len(rows := np.flatnonzero(mask)):
            axes.hlines(rows, lows[rows], highs[rows], color=colour, linewidth=1.5)
            face_colour = colour if colour == BLUE else "white"
            axes.plot(effects[rows], rows, "o", color=colour, markerfacecolor=face_colour, label=legend_label)
    axes.axvline(0, color=GREY, linewidth=1)
    direction = results.spec.wording.effect_axis
    contrast = format_label(features.contrasts[0], 44, 2, others=results.class_names)
    separator = " " if len(contrast) < 16 else "\n"
    chart.supxlabel(f"Effect ({results.effect_symbol}); above 0 {direction}{separator}{contrast}")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    label_rows(axes, names)
    if results.feature_test:
        add_legend(chart, [axes])
    return chart


def plot_selection(results: StudyResults) -> Chart | None:
    if not (arms := select_search_arms(results)):
        return None
    arm = arms[0]
    counts = arm.count_selections()
    top_features = [name for name, _ in counts.most_common(MAX_FEATURES_DRAWN)]
    names = results.features.leading if arm is results.headline else top_features
    selected = np.array([[name in subset for name in names] for subset in map(set, arm.fold_subsets)]).T
    chart, (axes,) = make_chart(compute_height(names))
    edges = np.arange(selected.shape[1] + 1) + 0.5, np.arange(len(names) + 1) - 0.5
    width = 0.8 if selected.shape[1] <= 25 else 0
    axes.pcolormesh(
        *edges, selected, cmap="Blues", vmin=-0.1, vmax=1.3, edgecolors="white", linewidth=width, rasterized=not width
    )
    for row, name in enumerate(names):
        axes.text(1.02, row, f"{counts[name]}/{selected.shape[1]}", va="center", transform=axes.get_yaxis_transform())
    axes.set_xlabel("Outer fold")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.spines[:].set_visible(False)
    label_rows(axes, [f"{name} (forced)" if name in results.features.forced else name for name in names])
    return chart


def plot_importance(results: StudyResults) -> Chart:
    features, magnitude = results.features, results.headline.magnitude
    names = format_effect_names(results, features.leading)
    use_pearson = results.settings.get("preset") or not results.feature_test
    statistics = features.pearson if use_pearson else features.effect_size
    associations = select_feature_values(results, statistics, features.leading)[:MAX_CLASSES_DRAWN]
    classes = format_labels(features.contrasts[:MAX_CLASSES_DRAWN], 18, 2)
    legend_height = 0.2 * len(classes) if len(associations) > 1 else 0
    chart, all_axes = make_chart(compute_height(names, 1 + legend_height), 1, 2 if magnitude else 1, sharey=True)
    for index, (row, name) in enumerate(zip(associations, classes, strict=True)):
        colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
        all_axes[0].plot(row, range(len(names)), marker, color=colour, markersize=5, label=name)
    if len(associations) > 1:
        chart.legend(all_axes[0].lines, classes, loc="outside upper center", ncols=2)
    all_axes[0].axvline(0, color=GREY, linewidth=1)
    all_axes[0].set_xlabel("Pearson r" if use_pearson else f"Effect ({results.effect_symbol})")
    all_axes[0].xaxis.set_major_locator(MaxNLocator(2))
    all_axes[0].grid(axis="y")
    for axes in all_axes[1:]:
        weights = [magnitude.get(name, 0) for name in results.features.leading]
        axes.barh(range(len(names)), weights, 0.65, color=ORANGE)
        axes.set_xlabel("Weight")
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(1, min_n_ticks=2))
        set_percent_axis(axes.xaxis)
    label_rows(all_axes[0], names)
    return chart


def plot_score_by_size(results: StudyResults) -> Chart | None:
    if not (curve := next((arm.score_by_size for arm in results.arms if len(arm.score_by_size) > 1), None)):
        return None
    chart, (axes,) = make_chart(2.6)
    axes.plot(list(curve.values()), "o-", color=BLUE)
    axes.set_xticks(range(len(curve)), [f"{size:,}" for size in curve])
    axes.axhline(results.design.chance, color=GREY, linestyle="--", linewidth=1)
    axes.set_xlabel("Number of features")
    set_metric_axis(results.metric, axes.yaxis)
    return chart
