"""Status messages on stderr while a command runs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..common.errors import NetsieveWarning
from .console_output import make_console, print_text


class ConsoleReporter:
    """A printer of status lines on stderr. It prints nothing unless `verbose`."""

    def __init__(self, verbose: bool = True) -> None:
        self.console = make_console(stderr=True)
        self.console.quiet = not verbose

    def print_lines(self, heading: str, lines: list[str]) -> None:
        for line in filter(None, lines):
            print_text(self.console, f"{heading:<9}{line}", "yellow" if heading == "Warning" else "")

    @contextmanager
    def report_warnings(self) -> Iterator[None]:
        """Capture warnings and print them without Python's file name and line number."""
        with warnings.catch_warnings(record=True, action="always", category=NetsieveWarning) as caught:
            yield
        self.print_lines("Warning", [str(warning.message) for warning in caught])

    def report_compilation(self, is_cached: bool) -> None:
        cache_advice = "To cache the result, set NUMBA_CACHE_DIR to a writable directory."
        hint = "This happens once." if is_cached else cache_advice
        print_text(self.console, f"Compiling the engine for this processor, which takes 10 to 30 seconds. {hint}")
