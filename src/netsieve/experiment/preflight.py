"""Reads a table and runs every check that precedes a study. `study` and `inspect` share this pipeline.

Each round applies the recommended resolutions and checks again, so that later problems show too. The last round
therefore runs on exactly the options that are suggested.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..common.diagnostics import DiagnosedError, Diagnostic, merge_options
from ..tables.core.column_lookup import to_string_tuple
from ..tables.core.read_options import ReadOptions
from ..tables.core.table import Table
from ..tables.readers.dispatch import TableSource, read_table, resolve_paths
from ..tables.roles.assignment import RoleAssignment, assign_roles
from ..tables.roles.role_diagnostics import is_recommended
from .planning.plan import make_plan
from .planning.settings import LIST_OPTIONS, Settings
from .study import Study

_MAX_ROUNDS = 25


@dataclass
class Preflight:
    """The outcome of the checks. All but `diagnostics` describe the table with the resolutions applied."""

    source: TableSource | Table
    options: dict[str, Any]
    settings: Settings
    files: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    assignment: RoleAssignment | None = None
    study: Study | None = None  # None if some error has no recommended resolution
    _cached_table: tuple[ReadOptions, Table] | None = None

    def _read_table(self) -> Table:
        if isinstance(self.source, Table):
            return self.source
        self.files = [f"./{path}" if str(path)[0] == "-" else str(path) for path in resolve_paths(self.source)]
        read_options = self.settings.to_read_options()
        if self._cached_table is None or self._cached_table[0] != read_options:
            self._cached_table = read_options, read_table(self.source, read_options)
        return self._cached_table[1]

    def run_checks(self) -> list[Diagnostic]:
        """Run one round with the current `options`, and return its diagnostics."""
        self.assignment, diagnostics = None, []
        try:
            self.settings = Settings.from_options(self.options)
            table = self._read_table()
            self.assignment = RoleAssignment([], table)
            self.assignment = assign_roles(table, self.settings.to_roles())
            diagnostics = self.assignment.diagnostics
            if (study_table := self.assignment.study_table) and not any(map(is_recommended, diagnostics)):
                plan = make_plan(study_table, self.settings)
                self.study = None if diagnostics else Study(study_table, self.settings, plan, self.files)
        except DiagnosedError as error:
            return diagnostics + error.diagnostics
        return diagnostics


def run_preflight(source: TableSource | Table, options: Mapping[str, Any]) -> Preflight:
    """Check `source` for a study with `options`. Raise only if the options are invalid whatever the table holds."""
    given = {name: value for name, value in options.items() if value is not None or name == "group"}
    for name in LIST_OPTIONS:
        if values := to_string_tuple(given.pop(name, None)):
            given[name] = list(values)
    preflight = Preflight(source, given, Settings.from_options(given))
    resolved: list[Diagnostic] = []
    for _ in range(_MAX_ROUNDS):
        diagnostics = preflight.run_checks()
        recommended = list(filter(is_recommended, diagnostics))
        previous_options = preflight.options
        for diagnostic in recommended:
            preflight.options = merge_options(preflight.options, diagnostic.resolutions[0])
        if preflight.options == previous_options:
            break
        resolved += [diagnostic for diagnostic in recommended if diagnostic not in resolved]
    # Evidence in the rows may have overruled the participant that a name suggested.
    group = {"group": preflight.settings.group}
    resolved = [item for item in resolved if item.code != "inferred_group" or item.resolutions[0].options == group]
    diagnostics = [diagnostic for diagnostic in diagnostics if diagnostic not in resolved]
    codes = [diagnostic.code for diagnostic in resolved + diagnostics]
    preflight.diagnostics = sorted(resolved + diagnostics, key=lambda diagnostic: codes.index(diagnostic.code))
    return preflight
