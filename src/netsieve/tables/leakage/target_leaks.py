"""The record of a target leak, and the diagnostics that report such leaks."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...common.diagnostics import Diagnostic, Resolution
from ...common.shell_quoting import format_flags
from ...common.text_formatting import format_list
from ..core.column_lookup import compress_names
from ..core.column_name_patterns import is_confounder_name

_MAX_DESCRIBED_LEAKS = 12
_DESCRIPTIONS = {
    "values": "{names} predicts the label at {score:.0%}",
    "thresholds": "thresholds on {names} predict the label at {score:.0%}",
    "gaps": "the missing values in {names} predict the label at {score:.0%}",
    "combination": "{names} together predict the label at {score:.0%}",
    "copy": "{names} is the outcome on another scale (r = {score:.3f})",
    "bands": "{names} is the outcome cut into bins",
    "fixes": "each value of {names} goes with one outcome",
    "sum": "{names} add up to the outcome",
    "follow_up": "{names} looks like the event's follow-up time, which ends at the event and is not known before it",
    "change": "the outcome follows from {names}",
}


class TargetLeak(NamedTuple):
    """One or more columns that reveal the target."""

    names: list[str]
    kind: str  # a key of _DESCRIPTIONS
    score: float
    is_stimulus: bool = False


def _describe_leaks(leaks: Sequence[TargetLeak]) -> str:
    clauses = [_DESCRIPTIONS[leak.kind].format(names=format_list(leak.names, 12), score=leak.score) for leak in leaks]
    rest = f"; and {len(leaks) - _MAX_DESCRIBED_LEAKS:,} more" if len(leaks) > _MAX_DESCRIBED_LEAKS else ""
    return "; ".join(clauses[:_MAX_DESCRIBED_LEAKS]) + rest


def _diagnose_leaks(
    kind: str, leaks: Sequence[TargetLeak], all_names: Sequence[str], covariates: Collection[str]
) -> Diagnostic:
    names = list(dict.fromkeys(name for leak in leaks for name in leak.names))
    droppable = [name for name in names if name not in covariates]
    drop = Resolution("Leave them out", {"drop": compress_names(droppable, all_names)})
    allow = {"allow": compress_names(names, all_names)}
    if kind == "follow_up_time":
        message = (
            f"A follow-up time cannot predict its own event: {_describe_leaks(leaks)}."
            " netsieve has no time-to-event analysis, so it would treat the event as a class."
        )
        if len(droppable) < len(names):
            advice = f"Remove it from --covariates, and add {format_flags('--drop', names)}."
            alternative = f"Or, if it is measured before the outcome: {format_flags('--allow', names)}"
            return Diagnostic(kind, f"{message} {advice} {alternative}", names)
        return Diagnostic(kind, message, names, [drop, Resolution("Keep them, if they precede the outcome", allow)])
    if kind == "confounded_target":
        message = (
            f"The covariates fix the label: {_describe_leaks(leaks)}."
            " No analysis can tell the features' part from theirs. That takes participants who are alike in the"
            " covariates and differ in the label. Leaving the covariates out would only hide the confounding."
        )
        return Diagnostic(kind, message, names)
    confounder = next(filter(is_confounder_name, names), None)
    caution = f" Dropping {confounder} leaves the target confounded with it." if confounder else ""
    message = f"Some columns reveal the label (target leakage): {_describe_leaks(leaks)}.{caution}"
    first = Resolution("Test on new stimuli", {"stimulus": names[0]}) if kind == "stimulus_leakage" else drop
    resolutions = [first, Resolution("Keep them, if they will be known for new cases", allow)]
    if [leak.kind for leak in leaks] == ["change"]:
        resolutions[1:1] = [
            Resolution(f"Leave out only {name}, if it is the later one", {"drop": [name]}) for name in droppable[::-1]
        ]
    return Diagnostic(kind, message, names, resolutions)


def diagnose_target_leaks(
    leaks: Sequence[TargetLeak], all_names: Sequence[str], covariates: Collection[str], has_stimulus: bool
) -> list[Diagnostic]:
    """Return a diagnostic for each kind among `leaks`. `all_names` has the table's columns."""
    by_kind: dict[str, list[TargetLeak]] = {}
    for leak in leaks:
        if leak.kind == "follow_up":
            kind = "follow_up_time"
        elif all(name in covariates for name in leak.names):
            kind = "confounded_target"
        elif leak.is_stimulus and not has_stimulus and "stimulus_leakage" not in by_kind:  # a study has one stimulus
            kind = "stimulus_leakage"
        else:
            kind = "target_leakage"
        by_kind.setdefault(kind, []).append(leak)
    return [_diagnose_leaks(kind, members, all_names, covariates) for kind, members in by_kind.items()]
