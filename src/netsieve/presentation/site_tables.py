"""The table of held-out sites."""

from ..results import StudyResults
from ..results.metric_listing import list_subgroup_metrics
from ..results.site_validation import SiteResult
from .display_table import DisplayTable, build_table, format_optional, format_score_cells

_MAX_CLASSES_SHOWN = 3
_CASE_METRIC_KEYS = ("auc", "mean_absolute_error")


def _format_calibration(site: SiteResult, results: StudyResults) -> dict[str, str]:
    """Return the cells that compare the observed and the predicted mean, by header."""
    names = results.class_names
    if not names:
        format_value = results.secondary_metric.format_value
        return {"Observed mean": format_value(site.observed[0]), "Predicted mean": format_value(site.predicted[0])}
    shown = [results.positive] if results.positive else results.features.contrasts[:_MAX_CLASSES_SHOWN]
    cells: dict[str, str] = {}
    for name in shown:
        code = names.index(name)
        cells |= {f"Observed {name}": f"{site.observed[code]:.0%}", f"Predicted {name}": f"{site.predicted[code]:.0%}"}
    return cells


def build_site_table(results: StudyResults) -> DisplayTable | None:
    if not ((validation := results.site_validation) and (nesting := results.data.nesting)):
        return None
    metric, records = results.metric, []
    for site in validation.sites:
        score, interval = format_score_cells(site.score, metric) if site.score else ("", "")
        measures = list_subgroup_metrics(site, results) if site.score else []
        records.append(
            {"n": f"{site.n_people:,}", metric.title: score, "95% CI": interval}
            | {measure.name: measure.value for measure in measures if measure.key in _CASE_METRIC_KEYS}
            | _format_calibration(site, results)
            | {"Calibration slope": format_optional(site.calibration_slope, "z.2f"), "Caution": site.caution or ""}
        )
    headers = [*max(records, key=len)]
    rows = [
        [site.value, *(record.get(header, "") for header in headers)]
        for site, record in zip(validation.sites, records, strict=True)
    ]
    note = f"n counts {results.group_noun}s. A calibration slope of 1 is ideal; below it, predictions are too extreme."
    title = f"Each {nesting.noun}, predicted by models that never saw it"
    return build_table(title, [nesting.column, *headers], rows, results.sites_table(), (len(headers),), note=note)
