"""Tables of the predictions by group, by row and by subgroup."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..common.arrays import find_first_rows
from ..common.text_formatting import format_list
from ..results import EvaluationResults, StudyResults
from ..results.assessment import ProportionEstimate
from ..results.metric_listing import list_case_metrics, list_subgroup_metrics
from .display_table import DisplayTable, build_table, format_group_header

_MAX_GROUP_ROWS = 300
_MAX_RECALL_COLUMNS = 4


def build_case_metric_table(results: StudyResults | EvaluationResults) -> DisplayTable | None:
    if not results.assessment:
        return None
    measures = list_case_metrics(results)
    rows = [[measure.name, measure.value, measure.interval, measure.detail] for measure in measures]
    records = [
        {
            "measure": measure.name if isinstance(measure.estimate, ProportionEstimate) else measure.key,
            "low": measure.estimate.interval[0],
            "high": measure.estimate.interval[1],
            **dict(measure.estimate),
        }
        for measure in measures
    ]
    frame = pd.DataFrame(records, columns=["measure", "value", "low", "high", "correct", "total"])
    frame = frame.astype({"correct": "Int64", "total": "Int64"})
    title = f"Results for {results.assessment.describe_cases(results.group_noun)}"
    return build_table(title, ["Measure", "Value", "95% CI", "Detail"], rows, frame, text_columns=(3,))


def build_subgroup_table(results: StudyResults | EvaluationResults) -> DisplayTable | None:
    metric = results.metric
    measures_by_subgroup = [list_subgroup_metrics(subgroup, results) for subgroup in results.subgroups]
    titles = {measure.key: measure.name for measures in measures_by_subgroup for measure in measures}
    note = "Each value has its 95% CI."
    if sum(key.startswith("recall_") for key in titles) > _MAX_RECALL_COLUMNS:
        titles = {key: title for key, title in titles.items() if not key.startswith("recall_")}
        note += " The download also has each class's recall."
    if titles and results.secondary_score_reason:
        note += f" The columns after the score come from one averaged prediction for each {results.group_noun}."
    rows = []
    for subgroup, measures in zip(results.subgroups, measures_by_subgroup, strict=True):
        cells = {measure.key: f"{measure.value}\n({measure.interval})" for measure in measures}
        score_cell = ""
        if score := subgroup.score:
            score_cell = f"{metric.format_value(score.value, 0)}\n({metric.format_interval(score.interval, 0)})"
        measure_cells = [cells.get(key, "") for key in titles]
        rows.append([subgroup.name, f"{subgroup.n_people:,}", score_cell, *measure_cells, subgroup.caution or ""])
    headers = ["Subgroup", f"{format_group_header(results)}s", metric.title, *titles.values(), "Caution"]
    frame = results.subgroups_table()
    return build_table("Subgroups", headers, rows, frame, text_columns=(len(headers) - 1,), note=note)


def _summarize_labels(labels: pd.Series) -> str:
    counts = labels.value_counts()
    if len(counts) == 1:
        return counts.index[0]
    return format_list((f"{label} {count / len(labels):.0%}" for label, count in counts.items()), 3)


def _summarize_groups(results: StudyResults) -> pd.DataFrame:
    """Return each group's row count, first row, label and prediction. Results of format 2 give no columns."""
    stored, decode = results.predictions, results.data.decode_labels
    if not stored.groups:
        return pd.DataFrame(index=range(len(results.headline.group_scores)))
    groups = np.array(stored.groups)
    predicted = stored.predicted[results.headline.name]
    summarise = "mean" if results.spec.is_numeric else _summarize_labels
    columns = {"rows": np.bincount(groups), "first_row": np.array(stored.rows)[find_first_rows(groups)]}
    if results.people:  # the same as in people.csv
        return pd.DataFrame(columns | {name: results.people.predictions[name] for name in ("label", "prediction")})
    columns["label"] = pd.Series(decode(stored.labels)).groupby(groups).agg(summarise)
    repeated_groups = np.tile(groups, len(predicted))
    columns["prediction"] = pd.Series(decode(np.ravel(predicted))).groupby(repeated_groups).agg(summarise)
    return pd.DataFrame(columns)


def build_group_table(results: StudyResults) -> DisplayTable | None:
    metric, scores, noun = results.secondary_metric, results.headline.group_scores, results.group_noun
    frame = _summarize_groups(results).assign(**{metric.name: list(scores.values())})
    frame.insert(0, "participant", list(scores))
    frame = frame.sort_values(metric.name, ascending=not metric.is_error, kind="stable")
    format_outcome = metric.format_value if results.spec.is_numeric else str
    styles: dict[str, tuple[str, Callable[[Any], str]]] = {
        "participant": (format_group_header(results), str),
        "label": ("Label", format_outcome),
        "prediction": ("Prediction", format_outcome),
        "rows": ("Rows", "{:,}".format),
        metric.name: (metric.title, metric.format_value),
        "first_row": ("First row in the file", str),
    }
    styles = {name: style for name, style in styles.items() if name in frame}
    records = frame.to_dict("records")
    rows = [[format_cell(record[name]) for name, (_, format_cell) in styles.items()] for record in records]
    summary = "means" if results.spec.is_numeric else "proportions"
    is_summarized = not results.people and "label" in frame
    note = f"Labels and predictions are {summary} over each {noun}'s rows." if is_summarized else ""
    text_columns = (1, 2) if not results.spec.is_numeric and "label" in frame else ()
    title, headers = f"Each {noun}, worst first", [header for header, _ in styles.values()]
    return build_table(title, headers, rows, frame[list(styles)], text_columns, _MAX_GROUP_ROWS, note)
