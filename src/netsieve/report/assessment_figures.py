"""Figures of subgroups, predictions and feature shifts, for a study or an external cohort."""

from matplotlib.ticker import MaxNLocator

from ..results import EvaluationResults, StudyResults
from .canvas import Chart, add_legend, label_rows, limit_score_axis, make_chart, set_metric_axis
from .captions import MAX_FEATURES_DRAWN
from .label_layout import compute_height
from .palette import BLUE, GREY, ORANGE
from .regression_figures import plot_observed_vs_predicted


def plot_subgroups(results: StudyResults | EvaluationResults) -> Chart | None:
    if not (scored := [(subgroup, subgroup.score) for subgroup in results.subgroups if subgroup.score]):
        return None
    names = [f"{subgroup.name} ({subgroup.n_people:,})" for subgroup, _ in scored]
    chart, (axes,) = make_chart(compute_height(names, 1.4))
    for row, (subgroup, score) in enumerate(scored):
        colour, legend_label = (GREY, "too small to tell") if subgroup.caution else (BLUE, "subgroup")
        axes.plot(score.interval, [row, row], color=colour, linewidth=1.5)
        face_colour = "white" if subgroup.caution else colour
        axes.plot(score.value, row, "o", color=colour, markerfacecolor=face_colour, label=legend_label)
    overall = results.score if isinstance(results, EvaluationResults) else results.headline.score
    if overall is not None:
        axes.axvline(overall, color=ORANGE, linewidth=1, label="all rows")
    limit_score_axis(axes, [score.value for _, score in scored], min(-1, 1.5 * (overall or 0)))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    set_metric_axis(results.metric, axes.xaxis)
    label_rows(axes, names)
    add_legend(chart, [axes])
    return chart


def plot_sites(results: StudyResults) -> Chart | None:
    if not ((validation := results.site_validation) and (nesting := results.data.nesting)):
        return None
    scored = [(site, site.score) for site in validation.sites if site.score]
    names = [*(f"{site.value} ({site.n_people:,})" for site, _ in scored), "Weighted mean"]
    names += [f"A new {nesting.noun}"] if validation.new_site_interval else []
    chart, (axes,) = make_chart(compute_height(names, 1.4))
    max_size = max(site.n_people for site, _ in scored)
    for row, (site, score) in enumerate(scored):
        axes.plot(score.interval, [row, row], color=BLUE, linewidth=1.5)
        axes.plot(score.value, row, "s", color=BLUE, markersize=3 + 5 * (site.n_people / max_size) ** 0.5)
    (low, high), mean, row = results.headline.interval, results.headline.score, len(scored)
    axes.fill([low, mean, high, mean], [row, row - 0.25, row, row + 0.25], color=ORANGE, label="mean, 95% CI")
    if interval := validation.new_site_interval:
        style = {"color": ORANGE, "linewidth": 5, "alpha": 0.45, "solid_capstyle": "butt"}
        axes.plot(interval, [row + 1] * 2, label="95% prediction interval", **style)  # type: ignore[arg-type]
    axes.axvline(results.design.chance, color=GREY, linestyle="--", linewidth=1)
    limit_score_axis(axes, [*(score.value for _, score in scored), mean], min(-1, 1.5 * mean))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.grid(axis="x")
    set_metric_axis(results.metric, axes.xaxis)
    label_rows(axes, names)
    add_legend(chart, [axes])
    return chart


def plot_predictions(evaluation: EvaluationResults) -> Chart:
    columns = evaluation.assessment.predictions
    return plot_observed_vs_predicted(columns["label"], columns["prediction"], evaluation.target)


def plot_shifts(evaluation: EvaluationResults) -> Chart | None:
    if not (shifts := [shift for shift in evaluation.shifts if shift.shift is not None][:MAX_FEATURES_DRAWN]):
        return None
    names = [shift.feature for shift in shifts]
    chart, (axes,) = make_chart(compute_height(names, 1.4))
    for row, shift in enumerate(shifts):
        colour, legend_label = (ORANGE, "has shifted") if shift.has_shifted else (GREY, "little change")
        axes.plot(shift.shift or 0, row, "D" if shift.has_shifted else "o", color=colour, label=legend_label)
    limit = 1.1 * max(1, *(abs(shift.shift or 0) for shift in shifts))
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set(xlim=(-limit, limit), xlabel="Standardised shift from the study")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.grid(axis="y")
    label_rows(axes, names)
    add_legend(chart, [axes])
    return chart
