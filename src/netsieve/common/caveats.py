"""A qualification of a result, shown in both the summary and the manuscript text."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Caveat:
    """A statement that qualifies a result, with optional advice on what to do about it."""

    statement: str  # suitable for a manuscript
    advice: str = ""  # for the user alone, so it may name options

    def __str__(self) -> str:
        return f"{self.statement} {self.advice}".rstrip()


def format_statements(caveats: Iterable[Caveat]) -> list[str]:
    return [caveat.statement for caveat in caveats]
