"""A formatted table, together with its unrounded values for download."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from ..results import Estimate, EvaluationResults, MetricInfo, StudyResults

_MAX_ROWS = 50


class DisplayTable(NamedTuple):
    """A table's formatted cells, and its unrounded values."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    frame: pd.DataFrame  # all rows, unrounded
    text_columns: Sequence[int] = ()  # indices of the left-aligned columns, other than the first
    note: str = ""


def build_table(
    title: str,
    headers: list[str],
    rows: list[list[str]],
    frame: pd.DataFrame,
    text_columns: Sequence[int] = (),
    max_rows: int = _MAX_ROWS,
    note: str = "",
) -> DisplayTable | None:
    """Return the first `max_rows` of `rows` without the empty columns, or None if there are no rows."""
    if not rows:
        return None
    indices = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    if rows[max_rows:]:
        note = f"{note} These are the first {max_rows:,} of {len(rows):,} rows. The download has them all.".lstrip()
    return DisplayTable(
        title=title,
        headers=[headers[index] for index in indices],
        rows=[[row[index] for index in indices] for row in rows[:max_rows]],
        frame=frame,
        text_columns=[indices.index(index) for index in text_columns if index in indices],
        note=note,
    )


def format_optional(value: float | None, format_spec: str) -> str:
    return "" if value is None else format(value, format_spec)


def format_noun_header(noun: str) -> str:
    """Return `noun` as a header. A column's name, as in "pH group", keeps its letter case."""
    return noun if noun.partition(" ")[2] and not noun.startswith("matched set") else noun.capitalize()


def format_group_header(results: StudyResults | EvaluationResults) -> str:
    return format_noun_header(results.group_noun)


def format_score_cells(score: Estimate, metric: MetricInfo) -> list[str]:
    return [metric.format_value(score.value), metric.format_interval(score.interval)]


def format_difference_cells(difference: Estimate, metric: MetricInfo) -> list[str]:
    return [metric.format_difference(difference.value, "+"), metric.format_difference_interval(difference.interval)]
