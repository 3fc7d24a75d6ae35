"""The public result classes, with figures and notebook representations."""

lazy from matplotlib.figure import Figure

from .. import results
from ..common.text_formatting import escape_control_codes
from ..results.inspection import InspectionResults
lazy from ..report.figure_registry import plot_figures
lazy from ..report.page import render_template
lazy from ..terminal.console_output import capture_output
lazy from ..terminal.inspection_summary import show_inspection
lazy from ..terminal.summary import show_evaluation, show_results


def _append_notes(summary: str, warnings: list[str], notes: list[str]) -> str:
    """Append the `warnings` and `notes` that the CLI prints before `summary`."""
    lines = [f"Warning: {warning}" for warning in warnings] + notes
    return "\n".join([summary, *map(escape_control_codes, lines)])


class Results(results.StudyResults):
    """The results of a study, returned by `study` or loaded from results.json by `Results.load(path)`.

    Its attributes are those of results.json. `headline` is the primary arm; `scores_table`, `findings_table`,
    `features_table`, `predictions_table`, `people_table` and `subgroups_table` return DataFrames, and `figures`
    returns Matplotlib figures.
    """

    def figures(self) -> dict[str, Figure]:
        """Return the report's figures, by name."""
        return dict(plot_figures(self))

    def _repr_html_(self) -> str:
        return render_template("summary.html", self)

    def __repr__(self) -> str:
        summary = capture_output(lambda console: show_results(console, self))
        return _append_notes(summary, self.design.warnings, self.data.describe_changes())

    __str__ = __repr__


class Evaluation(results.EvaluationResults):
    """An external validation, returned by `evaluate` or loaded from evaluation.json by `Evaluation.load(path)`.

    `score` and `interval` are row-level, and `people` holds the participant-level metrics. `predictions_table`,
    `people_table`, `subgroups_table` and `shifts_table` return DataFrames, and `figures` returns Matplotlib figures.
    """

    def figures(self) -> dict[str, Figure]:
        """Return the report's figures, by name."""
        return dict(plot_figures(self))

    def __repr__(self) -> str:
        return _append_notes(capture_output(lambda console: show_evaluation(console, self)), self.warnings, [])

    __str__ = __repr__


class Inspection(InspectionResults):
    """A table as a study would read it, returned by `inspect`.

    `columns` describes each column, and `diagnostics` each problem and note. `options` are keywords for `study` with
    the recommended resolutions applied, and `command` is the same for a shell. They can run if `is_ready`.
    """

    def __repr__(self) -> str:
        return capture_output(lambda console: show_inspection(console, self))
