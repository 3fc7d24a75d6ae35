"""The column roles that a user gives, and the table that a study derives from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...common.caveats import Caveat
from ...common.grouping_structure import GroupingStructure
from ...targets.base import Target, TaskName
from ...targets.task_registry import TASK_SPECS
from ..core.censored_values import Substitution
from ..core.code_relations import is_nested_in
from ..core.column_name_patterns import get_cluster_noun, get_subject_noun, is_site_name
from ..core.factor_levels import FactorLevels
from .confounder_candidates import ConfounderCandidate


@dataclass(frozen=True)
class Roles:
    """The options that name columns, as the user wrote them. The lists may hold globs and ranges."""

    target: str  # "" if it is undecided
    group: str | None  # "" if it is undecided; None if the rows are independent
    group_pattern: str | None = None
    stimulus: str | None = None
    fold_column: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    allow: Sequence[str] = ()
    missing: Sequence[str] = ()
    task: str | None = None
    stimulus_pattern: str | None = None
    covariates: Sequence[str] = ()
    by: Sequence[str] = ()
    positive: str | None = None
    where: Sequence[str] = ()
    nested_in: str | None = None

    @property
    def target_options(self) -> tuple[str, ...]:
        """The fields that name the target's columns."""
        if not self.target:
            return ()
        return TASK_SPECS[self.task].column_options if self.task else ("target",)


@dataclass(frozen=True)
class StudyTable:
    """A table with its roles assigned and its inputs encoded as numbers."""

    roles: Roles  # with the names as the table spells them
    columns: list[str]  # all column names, for expanding ranges
    sources: Mapping[str, str]  # as in `Table`
    features: list[str]
    covariates: list[str]
    values: np.ndarray  # float (n_rows, n_inputs); NaN if missing; categories are integer codes
    categories: dict[str, list[str]]
    target: Target
    labels: FactorLevels  # these three are as in `ParsedTarget`
    positive: int | None
    alternative_task: TaskName | None
    groups: FactorLevels  # without a group column, only duplicate rows share one
    stimuli: FactorLevels | None
    clusters: FactorLevels | None
    duplicate_codes: np.ndarray  # equal for rows that are copies
    folds: FactorLevels | None
    subgroups: dict[str, FactorLevels]  # by column
    lines: np.ndarray
    ids: dict[str, np.ndarray]  # raw text of the columns that identify a row
    excluded: dict[str, str]  # column -> reason
    filled_columns: list[str]  # columns whose missing values were filled within groups
    missing_codes: dict[str, list[str]]  # by column, whether declared or detected
    substitutions: dict[str, Substitution]  # by column, for those with censored values
    merges_spellings: bool  # whether variants of a group's ID are one group
    date_formats: dict[str, str]  # by column, for dates that are read as days
    units: dict[str, str]  # by column, the unit that followed each number
    identifying: set[str]  # features that may identify a participant
    read_notes: list[str]
    notes: list[str]  # changes made to rows and cells
    warnings: list[Caveat]
    confounder_candidates: list[ConfounderCandidate]  # empty if covariates were given

    @property
    def group_noun(self) -> str:
        return get_subject_noun(self.roles.group, self.roles.nested_in)

    @property
    def held_out_noun(self) -> str:
        """The noun for the units that no fold divides."""
        return get_cluster_noun(self.roles.nested_in) if self.roles.nested_in else self.group_noun

    @cached_property
    def grouping(self) -> GroupingStructure:
        stimuli = self.stimuli.codes if self.stimuli else None
        grouping = GroupingStructure(self.groups.codes, stimuli, has_subject_ids=self.roles.group is not None)
        if not self.clusters:
            return grouping
        clusters, is_site = self.clusters.codes, is_site_name(self.roles.nested_in or "")
        duplicates = None if is_nested_in(self.duplicate_codes, clusters) else self.duplicate_codes
        return replace(grouping, duplicates=duplicates).with_clusters(clusters, self.labels.codes, is_site)

    @property
    def subject_codes(self) -> np.ndarray:
        """Each row's subject: its group or, without a group column, the row itself, even if it has duplicates."""
        return self.groups.codes if self.roles.group else np.arange(len(self.lines))

    @property
    def inputs(self) -> list[str]:
        return [*self.features, *self.covariates]
