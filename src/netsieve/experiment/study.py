"""A validated study: its table, settings and plan, and the summaries that need no model fits."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..common.native_threads import limit_native_threads
from ..common.version import get_versions
from ..inference.feature_tests import FeatureEvidence, run_association_tests
from ..results import DataSummary, DesignSummary
from ..results.components import Nesting
from ..tables.roles.schema import StudyTable
from .analysis.confounder_tests import find_associated_confounders
from .analysis.design_summary import describe_design
from .planning.plan import Plan
from .planning.resampling import resolve_permuter
from .planning.settings import Settings

_UNHASHED_SETTINGS = ("permutations", "by", "positive")  # They affect no work item, so the journal stays valid.


@dataclass(frozen=True)
class Study:
    """A validated table with its settings and plan. `files` holds the paths that the table was read from."""

    table: StudyTable
    settings: Settings
    plan: Plan
    files: list[str]
    simulated: bool = False

    @cached_property
    def data_summary(self) -> DataSummary:
        table = self.table
        factors = list(filter(None, [table.labels, table.groups, table.stimuli, table.clusters, table.folds]))
        level_names = [factor.names for factor in factors]
        digest = hashlib.sha256(json.dumps([table.inputs, table.categories, level_names]).encode())
        for array in table.values.T, *(factor.codes.astype(np.int64) for factor in factors):
            digest.update(np.ascontiguousarray(array).data)
        if not table.target.spec.is_nominal:  # Label codes hold only the rank order of the values.
            digest.update(np.ascontiguousarray(table.target.values).data)
        return DataSummary(
            rows=len(table.lines),
            features=len(table.features),
            groups=len(table.groups.names) or None,
            **table.target.spec.summarize_target(table.target, table.labels.names),
            target=table.roles.target,
            group=table.roles.group,
            stimulus=table.roles.stimulus,
            nesting=Nesting.from_grouping(table.roles.nested_in, table.grouping),
            share_of_gaps=float(np.isnan(table.values[:, : len(table.features)]).mean()),
            covariates=table.covariates,
            positive=None if table.positive is None else table.labels.names[table.positive],
            files=self.files,
            simulated=self.simulated,
            sha256=digest.hexdigest(),
            notes=[*table.read_notes, *table.notes],
            row_notes=table.notes,
            left_out=table.excluded,
        )

    @cached_property
    def design(self) -> DesignSummary:
        with limit_native_threads():
            candidates = self.table.confounder_candidates
            confounders = find_associated_confounders(candidates, self.plan.data, self.plan.feature_test_seed)
        return describe_design(self.plan, self.table, self.settings, confounders)

    @cached_property
    def association_tests(self) -> FeatureEvidence:
        permuter = resolve_permuter(self.plan.data, self.settings.shuffle)
        with limit_native_threads():
            return run_association_tests(self.plan.data, permuter, self.plan.feature_test_seed)

    @cached_property
    def cache_key(self) -> str:
        """A hash of the data, settings and software versions. Runs with equal keys can share a journal."""
        stored = self.settings.to_json_dict()
        settings = {name: value for name, value in stored.items() if name not in _UNHASHED_SETTINGS}
        return hashlib.sha256(json.dumps([self.data_summary.sha256, settings, get_versions()]).encode()).hexdigest()

    @property
    def permutation_count(self) -> int:
        return self.settings.permutations
