"""The metrics of cases and subgroups, with their display names and number formats."""

import math
from typing import Any, NamedTuple

import pandas as pd

from ..common.text_formatting import format_conjunction
from ..targets.base import MetricInfo
from .assessment import CaseMetrics, Subgroup
from .components import Estimate
lazy from .evaluation_results import EvaluationResults
lazy from .study_results import StudyResults

type AssessedResults = StudyResults | EvaluationResults

_SUBGROUP_COLUMNS = ["column", "value", "people", "rows", "score", "low", "high", "caution"]


class MetricRow(NamedTuple):
    """One row in a table of metrics."""

    key: str  # the column name in CSV files
    name: str
    estimate: Estimate
    format_spec: str
    detail: str = ""

    @property
    def value(self) -> str:
        return format(self.estimate.value, self.format_spec)

    @property
    def interval(self) -> str:
        return " to ".join(format(bound, self.format_spec) for bound in self.estimate.interval)


def list_metric_rows(metrics: CaseMetrics, metric: MetricInfo, positive: str | None) -> list[MetricRow]:
    """Return the estimates that are defined in `metrics`, in conventional reporting order."""
    proportions = [
        ("sensitivity", f"Sensitivity ({positive})", metrics.sensitivity),
        ("specificity", "Specificity", metrics.specificity),
    ]
    is_multiclass = len(metrics.recall) > 2
    if not (metrics.sensitivity or metrics.specificity) or is_multiclass:
        recalls = (item for item in metrics.recall.items() if item[0] != positive)
        proportions += [(f"recall_{name}", f"Recall of {name}", proportion) for name, proportion in recalls]
    rows = [MetricRow(key, name, rate, ".0%", rate.count_text) for key, name, rate in proportions if rate]
    has_classes = len(metrics.recall) > 1
    brier_detail = f"predicting the prevalence gives {metrics.brier_of_guessing or 0:.3f}" if has_classes else ""
    error_size = metrics.mean_absolute_error.value if metrics.mean_absolute_error else 1
    error_format = f",.{max(0, 2 - math.floor(math.log10(error_size or 1)))}f"
    error_detail = ""
    if metrics.error_of_guessing is not None:
        error_detail = f"predicting their own mean gives {metrics.error_of_guessing:{error_format}}"
    others = [
        (metric.name, metric.title, metrics.score, ".0%" if metric.unit else "z,.2f", ""),
        ("auc", "Mean AUC", metrics.auc if is_multiclass else None, ".2f", "of each class against the rest"),
        ("auc", "AUC", None if is_multiclass else metrics.auc, ".2f", ""),
        ("brier", "Brier score", metrics.brier, ".3f", brier_detail),
        ("mean_absolute_error", "Mean absolute error", metrics.mean_absolute_error, error_format, error_detail),
        ("mean_error", "Mean error", metrics.mean_error, f"+z{error_format}", "predicted minus observed"),
    ]
    return rows + [MetricRow(key, name, estimate, *rest) for key, name, estimate, *rest in others if estimate]


def list_subgroup_metrics(subgroup: Subgroup, results: AssessedResults) -> list[MetricRow]:
    """Return the metrics of `subgroup.people`, without the score, which would be mistaken for `subgroup.score`."""
    rows = list_metric_rows(subgroup.people, results.metric, results.positive) if subgroup.people else []
    return [row for row in rows if row.key != results.metric.name]


def format_averaged_sources(has_repeated_rows: bool, repeat_count: int) -> str:
    """Return a phrase for what is averaged into a subject's prediction, or "" if nothing is averaged."""
    return format_conjunction(["rows"] * has_repeated_rows + [f"the {repeat_count} repeats"] * (repeat_count > 1))


def describe_averaging(group_noun: str, has_repeated_rows: bool, repeat_count: int) -> str:
    """Explain why the subject-level score differs from the primary score, or return "" if it does not."""
    if not (sources := format_averaged_sources(has_repeated_rows, repeat_count)):
        return ""
    weighting = f", and counts every {group_noun} equally" if has_repeated_rows else ""
    return (
        f"The secondary score averages each {group_noun}'s predictions over {sources} before scoring, which"
        f" removes noise{weighting}; the primary score is that of a single model on a single row."
    )


def list_case_metrics(results: AssessedResults) -> list[MetricRow]:
    """Return the metrics of `results.assessment`, with its score labelled as secondary if it is not the primary one."""
    if results.assessment is None:
        return []
    rows = list_metric_rows(results.assessment, results.metric, results.positive)
    if not results.secondary_score_reason:
        return rows
    return [row._replace(name=f"{row.name} (secondary)") if row.key == results.metric.name else row for row in rows]


def _list_subgroup_cells(subgroup: Subgroup, results: AssessedResults) -> dict[str, Any]:
    score, low, high = (subgroup.score.value, *subgroup.score.interval) if subgroup.score else (None, None, None)
    cells = {"column": subgroup.column, "value": subgroup.value, "people": subgroup.n_people, "rows": subgroup.n_rows}
    cells |= {"score": score, "low": low, "high": high, "caution": subgroup.caution}
    for key, _, estimate, *_ in list_subgroup_metrics(subgroup, results):
        cells |= {key: estimate.value, f"{key}_low": estimate.interval[0], f"{key}_high": estimate.interval[1]}
    return cells


def build_subgroups_frame(results: AssessedResults) -> pd.DataFrame:
    rows = [_list_subgroup_cells(subgroup, results) for subgroup in results.subgroups]
    return pd.DataFrame(rows, columns=None if rows else _SUBGROUP_COLUMNS)


def build_sites_frame(results: StudyResults) -> pd.DataFrame:
    suffixes = [f"_{name}" for name in results.class_names] or [""]
    rows = []
    for site in results.site_validation.sites if results.site_validation else ():
        cells = _list_subgroup_cells(site, results) | {"calibration_slope": site.calibration_slope}
        for suffix, observed, predicted in zip(suffixes, site.observed, site.predicted, strict=True):
            cells |= {f"observed{suffix}": observed, f"predicted{suffix}": predicted}
        rows.append(cells)
    return pd.DataFrame(rows, columns=None if rows else _SUBGROUP_COLUMNS)
