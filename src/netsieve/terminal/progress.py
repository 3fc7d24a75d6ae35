"""The overview printed before a study runs, and its progress display."""

import math
import time
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from ..common.shell_quoting import format_flags
from ..common.text_formatting import format_count, format_duration, format_list
from ..results import DataSummary, DesignSummary
from .console_output import print_text
from .console_reporter import ConsoleReporter

_LOG_INTERVAL_SECONDS = 15


class StudyOverview(NamedTuple):
    """The facts that `print_overview` prints."""

    data: DataSummary
    design: DesignSummary
    alternative_task: str | None
    categorical_features: list[str]
    arms: list[str]
    has_searches: bool
    n_permutations: int


def print_overview(reporter: ConsoleReporter, overview: StudyOverview) -> None:
    """Print how the table was read and split, and which arms and test will run."""
    data, design = overview.data, overview.design
    groups = f"{format_count(data.groups, 'group')} in {data.group}" if data.groups else "no groups"
    size = [data.describe_size()] if data.nesting else [format_count(data.rows, "row"), groups]
    inner_folds = f"; inside each, {design.inner_folds}" if overview.has_searches else ""
    permutations = f"up to {overview.n_permutations:,} permutations of the labels {design.shuffle_description}"
    hint = f"; if the numbers are a score, add --task {overview.alternative_task}" if overview.alternative_task else ""
    reporter.print_lines("Read", data.notes)
    for heading, line in {
        "Table": ", ".join([size[0], format_count(data.features, "feature"), *size[1:]]),
        "Task": f"to predict {data.describe_target_kind()}{hint}",
        "Label": f"{data.target}: {data.describe_target()}",
        "Given": f"the covariates {format_list(data.covariates, 12)}" if data.covariates else "",
        "Encoded": format_list(overview.categorical_features, 12),
        "Left out": format_list((f"{name} ({reason})" for name, reason in data.left_out.items()), 12),
        "Folds": design.outer_folds + inner_folds,
        "Arms": format_list([f"{overview.arms[0]} (the headline)", *overview.arms[1:]], 8),
        "Test": permutations if overview.n_permutations else "no permutation test",
    }.items():
        reporter.print_lines(heading, [line])
    reporter.print_lines("Warning", design.warnings)
    if confounders := design.likely_confounds:
        names, flags = format_list(confounders), format_flags("--covariates", confounders)
        reporter.print_lines("Note", [f"{data.target} is associated with {names}; consider {flags}"])


class _TimeRemainingColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        end = task.fields.get("end")
        return Text("" if end is None else f"{task.fields['qualifier']} {format_duration(end - time.monotonic())} left")


class ProgressDisplay:
    """A progress bar on a terminal, or periodic log lines when the output is redirected."""

    def __init__(self, console: Console, may_stop_early: bool) -> None:
        self.console = console
        self.qualifier = "at most about" if may_stop_early else "about"
        status_columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
        columns = *status_columns, TimeElapsedColumn(), _TimeRemainingColumn()
        is_disabled = not console.is_terminal
        self.bar = Progress(*columns, console=console, transient=True, disable=is_disabled, refresh_per_second=4)
        self.task = self.bar.add_task("Nested cross-validation", total=1)
        self.logged_at = -math.inf

    def update_progress(self, stage: str, fraction_done: float, seconds_left: float) -> None:
        now = time.monotonic()
        end = now + seconds_left
        self.bar.update(self.task, description=stage, completed=fraction_done, end=end, qualifier=self.qualifier)
        if not self.console.is_terminal and now - self.logged_at > _LOG_INTERVAL_SECONDS:
            self.logged_at = now
            time_left = format_duration(seconds_left)
            print_text(self.console, f"{stage}: {fraction_done:.0%} done, {self.qualifier} {time_left} left")
