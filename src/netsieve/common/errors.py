"""The exception for user errors, and netsieve's warning category."""

import os
import warnings
from pathlib import Path

from .diagnostics import DiagnosedError


class StudyError(DiagnosedError):
    """The options, or the table's design, do not allow what was asked. The message says what to do."""

    code = "invalid_design"


class NetsieveWarning(UserWarning):
    """Something that may make a score or a prediction misleading."""


def emit_warning(message: str) -> None:
    """Emit a NetsieveWarning, attributed to the first caller outside netsieve."""
    warnings.warn(message, NetsieveWarning, skip_file_prefixes=(f"{Path(__file__).parents[1]}{os.sep}",))
