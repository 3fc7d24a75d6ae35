"""Diagnostics for a target or a participant column that the user has not named."""

from dataclasses import replace

from ...common.diagnostics import Diagnostic, Resolution
from ...common.text_formatting import format_list
from ..core.table import Table
from ..heuristics.role_inference import suggest_groups, suggest_targets

_INFERRED_CODES = ("inferred_target", "inferred_group")
_UNDECIDED_CODES = ("unknown_target", "unknown_group")  # their resolutions are candidates, and none is recommended
_MAX_CANDIDATES = 8
_NO_GROUPS = Resolution("Declare that no one has two rows", {"group": None})
_GROUP_REQUEST = (
    "Name the participant column with --group COL, or declare with --no-groups that no one has two rows."
    " Testing on a participant who is also in the training set inflates the score."
)


def diagnose_target(table: Table, excluded: set[str]) -> Diagnostic:
    """Return a note with the target if the table shows it, or else an error with the candidates."""
    names, is_certain = suggest_targets(table, excluded)
    resolutions = [Resolution(f"Predict {name}", {"target": name}) for name in names[:_MAX_CANDIDATES]]
    if is_certain:
        message = f"The target is {names[0]!r}, by its name."
        return Diagnostic("inferred_target", message, names[:1], resolutions[:1], "note")
    message = "The table does not show which is the target. Name it with --target COL."
    candidates = f" It may be {format_list(names, _MAX_CANDIDATES)}." if names else ""
    return Diagnostic("unknown_target", message + candidates, names, resolutions)


def diagnose_group(table: Table, excluded: set[str]) -> Diagnostic:
    """Return a note with the participant column if its name shows it, or else an error with the candidates."""
    names, is_certain = suggest_groups(table, excluded)
    if not (names and is_certain):
        return diagnose_group_candidates(names)
    message = f"The participant is {names[0]!r}, by its name."
    return Diagnostic("inferred_group", message, names[:1], diagnose_group_candidates(names).resolutions, "note")


def diagnose_group_candidates(names: list[str]) -> Diagnostic:
    """Return an error that lists the candidates `names` or, if there are none, a note that the rows are independent."""
    if not names:
        message = "No column repeats as participants' IDs do, so each row is taken as another participant."
        return Diagnostic("inferred_group", message, [], [_NO_GROUPS], "note")
    resolutions = [Resolution(f"Group the rows by {name}", {"group": name}) for name in names[:_MAX_CANDIDATES]]
    message = (
        f"No name shows which column is the participant. It may be {format_list(names, _MAX_CANDIDATES)}, or none."
    )
    return Diagnostic("unknown_group", f"{message} {_GROUP_REQUEST}", names, [*resolutions, _NO_GROUPS])


def require_role(diagnostic: Diagnostic) -> Diagnostic:
    """Return `diagnostic`, as an error if it infers a role. Only `inspect` may infer one."""
    if diagnostic.code not in _INFERRED_CODES:
        return diagnostic
    message = _GROUP_REQUEST if diagnostic.code == "inferred_group" else "Name the column to predict with --target COL."
    return replace(diagnostic, message=message, severity="error")


def is_recommended(diagnostic: Diagnostic) -> bool:
    """Return whether the first resolution of `diagnostic` is taken, rather than being one candidate of several."""
    return bool(diagnostic.resolutions) and diagnostic.code not in _UNDECIDED_CODES
