"""Rendering of the HTML report. The templates escape everything except the generated SVG."""

import base64
import re
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..common.csv_export import format_csv
from ..common.text_formatting import escape_control_codes, format_conjunction, format_count
from ..presentation.table_registry import build_tables
from ..results import EvaluationResults, StudyResults
from . import figure_registry
from .arm_selection import select_search_arms
from .captions import explain_omission, format_caption_note
from .figure_registry import EVALUATION_FIGURES, FIGURE_FORMATS, FIGURES, get_figure_path, get_figure_specs
from .methods_text import format_evaluation_methods, format_methods
from .parallel_rendering import FigureRenderer
from .results_paragraph import format_evaluation_paragraph, format_results_paragraph


def _list_files(figure_names: Iterable[str]) -> tuple[str, ...]:
    return ("report.html", *(get_figure_path(name, kind) for name in figure_names for kind in FIGURE_FORMATS))


REPORT_FILES, EVALUATION_FILES = _list_files(FIGURES), _list_files(EVALUATION_FIGURES)
_MAX_FINDINGS_IN_SUMMARY = 4
_SVG_WIDTH = re.compile(rb'width="([\d.]+)pt"')
_MAX_SCALED_WIDTH_POINTS = 300  # a phone would shrink the text of a wider figure below 11 px
_MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "csv": "text/csv;charset=utf-8"}


class PageFigure(NamedTuple):
    """A rendered figure, as the templates use it."""

    svg: Markup
    title: str
    caption: str
    downloads: dict[str, str]  # data URIs by file format
    width_points: float | None  # set if the figure is too wide to scale down, and scrolls instead


def _escape_control_codes(value: Any) -> Any:
    return escape_control_codes(value) if type(value) is str else value


def _to_data_uri(file_format: str, content: bytes) -> str:
    """Return `content` as a data URI, so that downloads work when the page is shared without its directory."""
    return f"data:{_MEDIA_TYPES[file_format]};base64,{base64.b64encode(content).decode()}"


def render_template(template_name: str, results: StudyResults | EvaluationResults, **context: Any) -> str:
    """Render `template_name` with the fields and tables of `results`, and the variables in `context`."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_escape_control_codes,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = format
    environment.filters["format_conjunction"] = format_conjunction
    environment.filters["to_csv_uri"] = lambda frame: _to_data_uri("csv", format_csv(frame).encode())
    environment.filters["format_count"] = format_count
    environment.filters["to_frame"] = lambda rows, *columns: pd.DataFrame(rows, columns=list(columns))
    context |= {"noun": results.group_noun, "secondary_score_reason": results.secondary_score_reason}
    context |= {"metric": results.metric, "tables": build_tables(results)}
    context |= {"next_figure": count(1).__next__, "next_table": count(1).__next__}
    if isinstance(results, StudyResults):
        context |= {"headline": results.headline}
    return environment.get_template(template_name).render(dict(results), **context)


def _build_page_figures(results: StudyResults | EvaluationResults, files: dict[str, bytes]) -> dict[str, PageFigure]:
    figures = {}
    for name, figure in get_figure_specs(results).items():
        if svg := files.get(get_figure_path(name, "svg")):
            title, caption = (text.format(noun=results.group_noun) for text in (figure.title, figure.caption))
            opening_tag = Markup('<svg role="img" aria-label="{}"').format(title)
            width_points = float(_SVG_WIDTH.findall(svg, endpos=1000)[0])
            figures[name] = PageFigure(
                svg=opening_tag + Markup(svg.partition(b"<svg")[2].decode()),
                title=title,
                caption=f"{caption} {format_caption_note(name, results)}".strip(),
                downloads={kind: _to_data_uri(kind, files[get_figure_path(name, kind)]) for kind in FIGURE_FORMATS},
                width_points=width_points if width_points > _MAX_SCALED_WIDTH_POINTS else None,
            )
    return figures


def _list_omissions(results: StudyResults | EvaluationResults, files: dict[str, bytes]) -> dict[str, str]:
    """Return the reason why each applicable figure was omitted, keyed by figure name."""
    return {
        name: f"The figure \u201c{figure.title}\u201d is left out: {reason}."
        for name, figure in get_figure_specs(results).items()
        if get_figure_path(name, "svg") not in files and (reason := explain_omission(name, results))
    }


def build_evaluation_files(evaluation: EvaluationResults) -> dict[str, bytes]:
    """Return the contents of the `EVALUATION_FILES` that apply to `evaluation`, keyed by relative path."""
    rendered = (figure_registry.render_figure(evaluation, name) for name in EVALUATION_FIGURES)
    files = {path: content for figure_files in rendered for path, content in figure_files.items()}
    methods_text, references = format_evaluation_methods(evaluation)
    page = render_template(
        "evaluation.html",
        evaluation,
        figures=_build_page_figures(evaluation, files),
        omissions=_list_omissions(evaluation, files),
        results_paragraph=format_evaluation_paragraph(evaluation),
        methods=methods_text,
        references=references,
    )
    return {"report.html": page.encode(), **files}


def build_report_files(results: StudyResults, renderer: FigureRenderer | None = None) -> dict[str, bytes]:
    """Return the contents of the `REPORT_FILES` that apply to `results`, keyed by relative path.

    `renderer` may already have rendered some of the figures.
    """
    files = (renderer or FigureRenderer()).render_remaining(results)
    methods_text, references = format_methods(results)
    page = render_template(
        "report.html",
        results,
        figures=_build_page_figures(results, files),
        omissions=_list_omissions(results, files),
        leading_findings=results.distinct_findings[:_MAX_FINDINGS_IN_SUMMARY],
        searches=select_search_arms(results),
        results_paragraph=format_results_paragraph(results),
        methods=methods_text,
        references=references,
    )
    return {"report.html": page.encode(), **files}
