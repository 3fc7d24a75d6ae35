"""What `inspect` returns, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..common.diagnostics import Diagnostic

type ColumnRole = Literal["target", "group", "cluster", "stimulus", "fold", "covariate", "feature", "excluded"]


@dataclass(frozen=True)
class ColumnSummary:
    """One column, over the rows that the study would use."""

    name: str
    kind: str  # "number", "duration", "date", "text" or "categories"
    role: ColumnRole | None  # None if the checks ended before it was known
    reason: str | None  # why it is excluded
    distinct_count: int
    missing_count: int
    minimum: float | None
    maximum: float | None
    examples: list[str]  # its first distinct values, unless it is numeric


@dataclass(frozen=True, repr=False)
class InspectionResults:
    """A table as the suggested study would read it."""

    row_count: int
    columns: list[ColumnSummary]
    diagnostics: list[Diagnostic]
    command: str
    options: dict[str, Any]
    is_ready: bool  # whether `command` and `options` can run as they are

    def to_dict(self) -> dict[str, Any]:
        """Return what `netsieve inspect --json` prints."""
        return asdict(self)
