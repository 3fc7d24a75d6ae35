"""ROC and calibration curves of predicted class probabilities."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..results import EvaluationResults, StudyResults
from ..results.assessment import ClassCurves
from .canvas import Chart, add_legend, make_chart, make_panels, set_percent_axis
from .captions import MAX_CLASSES_DRAWN
from .label_layout import format_label
from .palette import BLUE, COLOURS, GREY, ORANGE

_LINE_STYLES = "-", "--", ":"
_CURVE_COLOURS = COLOURS[:4]  # the fifth is too similar to the first


def _get_curves(results: StudyResults | EvaluationResults) -> list[ClassCurves]:
    curves = results.assessment.curves if results.assessment else []
    return curves if len(curves) <= MAX_CLASSES_DRAWN else []


def _set_square_axes(axes: Axes, limit: float = 1.0, is_single_panel: bool = True) -> None:
    axes.plot([0, limit], [0, limit], "--", color=GREY, linewidth=1)
    axes.set(xlim=(0, limit), ylim=(0, limit), aspect="equal")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(4 if is_single_panel else 2))
        set_percent_axis(axis)


def plot_roc(results: StudyResults | EvaluationResults) -> Chart | None:
    if not (curves := _get_curves(results)) or not (assessment := results.assessment):
        return None
    chart, (axes,) = make_chart(4.1 + 0.15 * len(curves))
    _set_square_axes(axes)
    names = list(assessment.recall)
    for index, curve in enumerate(curves):
        style, colour = divmod(index, len(_CURVE_COLOURS))
        name = format_label(curve.name, 18 if len(curves) > 1 else 30, 2, names)
        if len(curves) == 1 and assessment.auc:
            name += f" (AUC {assessment.auc.value:.2f})"
        rates = np.transpose(curve.roc)
        axes.plot(*rates, _LINE_STYLES[style], color=_CURVE_COLOURS[colour], label=name, clip_on=False)
    if len(curves) == 1 and len(assessment.recall) == 2:
        sensitivity = assessment.recall[curves[0].name].value
        (specificity,) = (recall.value for name, recall in assessment.recall.items() if name != curves[0].name)
        axes.plot(1 - specificity, sensitivity, "o", color=ORANGE, label="the predicted classes", clip_on=False)
    axes.set_aspect("auto")  # a fixed one makes the layout cut off the labels
    if len(curves) == 1 and results.positive is None:
        others = " and ".join(format_label(name, 24, 1, names) for name in names if name != curves[0].name)
        axes.set(xlabel=f"1 - recall of {others}", ylabel=f"Recall of {format_label(curves[0].name, 24, 1, names)}")
    else:
        axes.set(xlabel="1 - specificity", ylabel="Sensitivity")
    add_legend(chart, [axes], 2 if len(curves) > 1 else 1)
    return chart


def plot_calibration(results: StudyResults | EvaluationResults) -> Chart | None:
    if not (curves := _get_curves(results)) or not (assessment := results.assessment):
        return None
    classes = list(assessment.recall)
    chart, all_axes = make_panels(len(curves), 2, 3.4 if len(curves) == 1 else 2.0)
    for axes, curve in zip(all_axes, curves, strict=True):
        points = [(point.predicted, point.observed.value, *point.observed.interval) for point in curve.calibration]
        predicted, observed, low, high = np.transpose(points)
        _set_square_axes(axes, min(1, 1.1 * max(high.max(), predicted.max())), len(curves) == 1)
        axes.vlines(predicted, low, high, color=BLUE, linewidth=1, clip_on=False)
        axes.plot(predicted, observed, "o-", color=BLUE, markersize=5, linewidth=1, clip_on=False)
        axes.set_title(format_label(curve.name, 18 if len(curves) > 1 else 36, 2, others=classes))
    chart.supxlabel("Predicted probability")
    chart.supylabel("Observed proportion")
    return chart
