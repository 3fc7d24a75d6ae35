"""What the checks on a table report, as data: each problem, with the options that resolve it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from .shell_quoting import format_options
from .text_formatting import to_mid_sentence_case

_MAX_FLAGS_LENGTH = 300


@dataclass(frozen=True)
class Resolution:
    """One answer to a diagnostic. `options` are keywords of `study`; a list adds to the option's other values."""

    label: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Diagnostic:
    """A problem that stops a study, or a note on how its table is read. `resolutions` has the best first."""

    code: str
    message: str
    columns: list[str] = field(default_factory=list)
    resolutions: list[Resolution] = field(default_factory=list)
    severity: Literal["error", "note"] = "error"

    def __str__(self) -> str:
        lines = [self.message]
        for index, resolution in enumerate(self.resolutions):
            label = f"Or {to_mid_sentence_case(resolution.label)}" if index else resolution.label
            flags = format_options(resolution.options)
            if len(flags) > _MAX_FLAGS_LENGTH:
                flags = f"{flags[:_MAX_FLAGS_LENGTH]}..."
            lines.append(f"  {label}: {flags}" if flags else f"  {label}.")
        return "\n".join(lines)


class DiagnosedError(ValueError):
    """A mistake in the input or the options. `diagnostics` holds each problem that the message describes."""

    code = "invalid_input"

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics) or [Diagnostic(self.code, message)]

    @classmethod
    def from_diagnostics(cls, *diagnostics: Diagnostic) -> Self:
        return cls(format_diagnostics(diagnostics), diagnostics)

    def __reduce__(self) -> tuple[Any, ...]:
        # A process pool pickles errors. Subclasses' constructors do not take `args`, so bypass them.
        return type(self).__new__, (type(self), *self.args), vars(self)


def format_diagnostics(diagnostics: Sequence[Diagnostic]) -> str:
    """Format one diagnostic as it is, and several as a numbered list."""
    if len(diagnostics) == 1:
        return str(diagnostics[0])
    items = (f"{number}. {diagnostic}".replace("\n", "\n   ") for number, diagnostic in enumerate(diagnostics, 1))
    return "\n\n".join([f"There are {len(diagnostics)} problems.", *items])


def select_errors(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]


def merge_options(options: Mapping[str, Any], resolution: Resolution) -> dict[str, Any]:
    """Return `options` with `resolution` applied. The options that it gives as lists must be lists in `options`."""
    merged = dict(options)
    for name, value in resolution.options.items():
        merged[name] = list(dict.fromkeys([*merged.get(name, ()), *value])) if isinstance(value, list) else value
    return merged
