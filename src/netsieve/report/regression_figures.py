"""Figures specific to regression."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..results import StudyResults
from .canvas import Chart, make_chart, make_panels
from .feature_figures import format_panel_title
from .label_layout import format_label
from .palette import BLUE, GREY

_MAX_VECTOR_POINTS = 1000


def plot_predictions(results: StudyResults) -> Chart:
    stored = results.predictions
    return plot_observed_vs_predicted(stored.labels, stored.predicted[results.headline.name][0], results.data.target)


def plot_observed_vs_predicted(observed: list[float], predicted: list[float], target: str) -> Chart:
    chart, (axes,) = make_chart(3.9)
    rasterize = len(observed) > _MAX_VECTOR_POINTS
    style = {"markersize": 2, "alpha": 0.25, "rasterized": True} if rasterize else {"markersize": 4, "alpha": 0.6}
    axes.plot(observed, predicted, "o", color=BLUE, markeredgewidth=0, **style)  # type: ignore[arg-type]
    limits = min(observed), max(observed)
    axes.plot(limits, limits, "--", color=GREY, linewidth=1)
    name = format_label(target, 30, 2)
    axes.set(xlabel=f"Observed {name}", ylabel="Predicted", aspect="equal")
    return chart


def plot_trends(results: StudyResults) -> Chart | None:
    features = results.features
    if not features.band_medians:
        return None
    chart, all_axes = make_panels(len(features.quantiles), 2, 1.9)
    for axes, (name, bin_quantiles) in zip(all_axes, features.quantiles.items(), strict=True):
        _, low, median, high, _ = np.array(bin_quantiles, float).T
        axes.fill_between(features.band_medians[name], low, high, color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(features.band_medians[name], median, "o-", color=BLUE, markersize=4)
        axes.set_title(format_panel_title(results, name, 18))
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(3))
    chart.supxlabel(format_label(results.data.target, 44, 2))
    return chart
