"""The shared figure style, axis helpers and export. Matplotlib's global settings are left unchanged."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text

from ..results import MetricInfo
from .fonts import COMMON_CHARACTERS, find_font_families, get_subset_font_path
from .label_layout import format_labels
from .palette import GREY

FIGURE_WIDTH = 4.1  # inches: about a journal's column, and its text is 11 px on a phone
_STYLE = {
    "font.size": 10,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "netsieve",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "figure.constrained_layout.w_pad": 0.08,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "figure.labelsize": 10,
    "legend.frameon": False,
    "grid.color": "#e6e6e6",
}


@contextmanager
def use_style(text: str = "") -> Iterator[None]:
    """Apply the figure style, with fonts that cover the characters of `text`."""
    style = ["default", _STYLE | {"font.family": find_font_families(text)}]  # overrides the user's matplotlibrc
    with matplotlib.style.context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the glyph in HTML and SVG
        yield


class Chart(Figure):
    """A figure that displays itself in a notebook without pyplot."""

    def freeze_layout(self) -> None:
        """Compute the layout once, so that exports do not repeat it."""
        if engine := self.get_layout_engine():
            engine.execute(self)
        self.set_layout_engine(None)

    def use_subset_font(self) -> None:
        """Use the subset font for all text whose characters it covers."""
        path = get_subset_font_path()
        for text in self.findobj(Text):
            if COMMON_CHARACTERS.issuperset(text.get_text()):
                text.get_fontproperties().set_file(path)

    def to_bytes(self, file_format: str) -> bytes:
        metadata = {"svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]), "pdf": {"CreationDate": None}}
        self.savefig(buffer := io.BytesIO(), format=file_format, metadata=metadata[file_format])
        return buffer.getvalue()

    def _repr_svg_(self) -> str:
        with use_style():
            return self.to_bytes("svg").decode()


def make_chart(
    height: float, n_rows: int = 1, n_columns: int = 1, width: float = FIGURE_WIDTH, **options: Any
) -> tuple[Chart, list[Axes]]:
    """Return a chart of `width` by `height` inches, and its axes in row-major order."""
    chart = Chart(figsize=(width, height), layout="constrained")
    return chart, list(chart.subplots(n_rows, n_columns, squeeze=False, **options).flat)


def make_panels(n_panels: int, max_columns: int, height: float, **options: Any) -> tuple[Chart, list[Axes]]:
    """Return a chart with a grid of `n_panels` axes, each `height` inches tall."""
    n_columns = min(max_columns, n_panels)
    n_rows = -(-n_panels // n_columns)
    chart, axes = make_chart(0.5 + height * n_rows, n_rows, n_columns, **options)
    for unused in axes[n_panels:]:
        unused.remove()
    return chart, axes[:n_panels]


def label_rows(axes: Axes, names: Sequence[str]) -> None:
    """Label the y axis with `names`, from top to bottom."""
    axes.set_yticks(range(len(names)), format_labels(names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def label_columns(axes: Axes, names: Sequence[str]) -> None:
    is_crowded = len(names) * (max(map(len, names)) + 2) > 26
    max_lines = 3 if len(names) <= 4 else 2 if len(names) <= 6 else 1
    axes.set_xticks(range(len(names)), format_labels(names, max_lines=max_lines), rotation=90 * is_crowded)


def set_percent_axis(axis: Axis) -> None:
    """Format the ticks of `axis`, which are proportions, as percentages."""
    axis.set_major_formatter(lambda value, _: f"{round(100 * value, 2):g}%")


def set_metric_axis(metric: MetricInfo, axis: Axis, title: str | None = None) -> None:
    """Format the ticks of `axis` in the units of `metric`. `title` defaults to the metric's title."""
    n_decimals = 4 + metric.extra_decimals
    axis.set_major_formatter(lambda value, _: f"{round(metric.scale * value, n_decimals):zg}{metric.unit}")
    axis.set_label_text(metric.title if title is None else title)


def limit_score_axis(axes: Axes, scores: Sequence[float], min_left: float) -> None:
    """Clip the x axis at `min_left`, since R2 has no lower bound. An arrow marks each score below that limit."""
    left, right = axes.get_xlim()
    if left >= min_left:
        return
    highest = float(axes.dataLim.x1)
    axes.set_xlim(min_left, min(right, highest + 0.05 * (highest - min_left)))
    if rows := [row for row, score in enumerate(scores) if score < min_left]:
        axes.plot([min_left] * len(rows), rows, "<", color=GREY, clip_on=False, label="off the scale")


def add_legend(chart: Chart, all_axes: Sequence[Axes], n_columns: int = 2) -> None:
    """Add one legend above `chart`, with an entry for each distinct label in `all_axes`."""
    entries = {text: artist for ax in all_axes for artist, text in zip(*ax.get_legend_handles_labels(), strict=True)}
    chart.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=n_columns)
