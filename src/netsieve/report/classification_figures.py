"""Figures specific to classification."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..common.text_formatting import format_row_count
from ..results import StudyResults
from .canvas import FIGURE_WIDTH, Chart, label_columns, label_rows, make_chart, make_panels, set_percent_axis
from .captions import MAX_CLASSES_DRAWN, compute_panel_height, count_panels
from .feature_figures import format_effect_names, format_panel_title, plot_effect_intervals, select_feature_values
from .label_layout import compute_height
from .palette import BLUE, ORANGE

_MAX_CLASSES_WITH_ZEROS = 6
_CHARACTER_INCHES = 0.09
_MIN_COLOUR_LIMIT = 2.0  # in units of Cohen's d, so that noise stays pale


def plot_confusion(results: StudyResults) -> Chart:
    """Plot the confusion matrix. The figure grows with the number of classes, so that its text keeps its size."""
    classes = results.data.classes
    counts = np.array(results.headline.confusion) / results.design.repeats
    texts = [[format_row_count(count) for count in row] for row in counts.tolist()]
    name_inches = _CHARACTER_INCHES * min(18, max(map(len, classes)))
    cell_inches = _CHARACTER_INCHES * (1 + max(2, *(len(text) for row in texts for text in row)))
    width = max(FIGURE_WIDTH, 0.7 + name_inches + cell_inches * len(classes))
    height = max(compute_height(classes, 0), min(0.4 * len(classes), 2.4)) + 1.7 + name_inches
    chart, (axes,) = make_chart(height, width=width)
    proportions = counts / counts.sum(axis=1, keepdims=True)
    image = axes.imshow(proportions, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    title, shrink = "Proportion of the true class", min(1, FIGURE_WIDTH / width)
    colourbar = chart.colorbar(image, label=title, location="top", aspect=12, shrink=shrink, anchor=(0, 0))
    colourbar.set_ticks([0, 0.5, 1])
    set_percent_axis(colourbar.ax.xaxis)
    for (row, column), count in np.ndenumerate(counts):
        if count or len(classes) <= _MAX_CLASSES_WITH_ZEROS:
            colour = "white" if proportions[row, column] > 0.55 else "black"
            axes.text(column, row, texts[row][column], ha="center", va="center", color=colour, in_layout=False)
    label_columns(axes, classes)
    label_rows(axes, classes)
    axes.set(xlabel="Predicted class", ylabel="True class")
    return chart


def _plot_effects_by_class(results: StudyResults, feature_names: list[str]) -> Chart:
    contrasts, findings = results.features.contrasts, {finding.feature for finding in results.findings}
    pairs = zip(feature_names, format_effect_names(results, feature_names), strict=True)
    names = [f"{signed} *" if name in findings else signed for name, signed in pairs]
    effects = select_feature_values(results, results.features.effect_size, feature_names)
    chart, (axes,) = make_chart(compute_height(names, 1.6 + 0.08 * min(20, max(map(len, contrasts)))))
    limit = max(np.nanmax(np.abs(effects)), _MIN_COLOUR_LIMIT)
    image = axes.imshow(effects.T, cmap="PuOr_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
    chart.colorbar(image, label="Effect (d)", location="top", aspect=12, ticks=MaxNLocator(3))
    label_columns(axes, contrasts)
    note = "; * marks a finding" if findings else "; none is a finding"
    chart.supxlabel("Class, against the rest" + (note if results.feature_test else ""))
    label_rows(axes, names)
    return chart


def plot_effects(results: StudyResults) -> Chart | None:
    features = results.features
    feature_names = features.strongest or features.leading
    has_no_effects = np.isnan(select_feature_values(results, features.effect_size, feature_names)).all()
    if has_no_effects or len(features.contrasts) > MAX_CLASSES_DRAWN:
        return None
    if len(features.contrasts) == 1:
        return plot_effect_intervals(results, feature_names)
    return _plot_effects_by_class(results, feature_names)


def plot_values(results: StudyResults) -> Chart | None:
    quantiles, classes = results.features.quantiles, results.data.classes
    if not quantiles or len(classes) > MAX_CLASSES_DRAWN:
        return None
    spacing = {"gridspec_kw": {"hspace": 0.12}}  # otherwise a title looks like the axis label of the panel above
    chart, all_axes = make_panels(count_panels(results), 1, compute_panel_height(results), sharey=True, **spacing)
    for axes, (name, by_class) in zip(all_axes, quantiles.items(), strict=False):
        lowest, low, median, high, highest = np.array(by_class, float).T
        axes.hlines(range(len(classes)), lowest, highest, color=BLUE, linewidth=1)
        axes.hlines(range(len(classes)), low, high, color=BLUE, linewidth=7)
        axes.plot(median, range(len(classes)), "|", color=ORANGE, markersize=11, markeredgewidth=2)
        axes.set_title(format_panel_title(results, name), loc="right")
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.ticklabel_format(axis="x", scilimits=(-3, 4), useOffset=False)
        label_rows(axes, classes)
    return chart
