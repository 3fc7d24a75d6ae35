"""Splits a study's variation into that within subjects, between them, and between their clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...common.arrays import compute_normal_scores, compute_residuals, find_first_rows
from ...targets.base import find_varying_units
from ..leakage import design_effect
from ..leakage.design_effect import AnalysisLevel, DesignEffect
from .schema import StudyTable

_TOLERANCE = 1e-6
_MAX_CATEGORIES = 9  # a feature with more may itself name clusters
_MAX_VARYING_CLUSTERS = 0.8


def _average_by_code(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(codes).mean().to_numpy()


@dataclass(frozen=True, eq=False)
class DesignLevel:
    """The differences among `units` that share a parent. Both hold a code for each row."""

    design: StudyDesign
    units: np.ndarray
    parents: np.ndarray

    @cached_property
    def unit_rows(self) -> np.ndarray:
        return find_first_rows(self.units)

    def _centre_values(self, values: np.ndarray) -> np.ndarray:
        means, parents = _average_by_code(self.units, values), self.parents[self.unit_rows]
        centred = means - _average_by_code(parents, means)[parents]
        return centred * (np.abs(centred) > _TOLERANCE)

    def project_values(self, values: np.ndarray) -> np.ndarray:
        """Map (n_rows, n_columns) to (n_units, n_columns), without what the parents and the covariates explain."""
        return compute_residuals(self._centre_values(values), self._centre_values(self.design.covariate_terms))

    @cached_property
    def _projected_scores(self) -> tuple[np.ndarray, np.ndarray]:
        return self.project_values(self.design.outcome_scores), self.project_values(self.design.feature_scores)

    def build_analysis(self, column_name: str) -> AnalysisLevel | None:
        """Return the outcome and the features other than `column_name`, or None if either is constant at this level."""
        is_other = self.design.score_names != column_name
        if not is_other.any():
            return None
        outcome, features = self._projected_scores
        absorbed_count = self.parents.max() + self.design.covariate_terms.shape[1]
        return design_effect.build_level(outcome, features if is_other.all() else features * is_other, absorbed_count)


@dataclass(frozen=True, eq=False)
class StudyDesign:
    """The levels at which a study compares outcomes."""

    study: StudyTable

    def _compute_scores(self, names: list[str]) -> np.ndarray:
        """Return the normal scores of the inputs `names`, with 0 where they are missing."""
        indices = {name: index for index, name in enumerate(self.study.inputs)}
        return np.nan_to_num(compute_normal_scores(self.study.values[:, [indices[name] for name in names]]))

    @cached_property
    def covariate_terms(self) -> np.ndarray:
        """An intercept, each numeric covariate's normal scores, and each category's indicator."""
        study = self.study
        terms = [np.ones((len(study.lines), 1))]
        for name, scores in zip(study.covariates, self._compute_scores(study.covariates).T, strict=True):
            terms.append(pd.get_dummies(scores).to_numpy(float)[:, 1:] if name in study.categories else scores[:, None])
        return np.hstack(terms)

    @cached_property
    def _indicators(self) -> pd.DataFrame:
        """An indicator for each category but the first of the short categorical features, under the feature's name."""
        study, indicators = self.study, []
        for index, name in enumerate(study.features):
            if len(categories := study.categories.get(name, ())) <= _MAX_CATEGORIES:
                codes = study.values[:, index]
                indicators += [pd.Series(codes == code, name=name) for code in range(1, len(categories))]
        return pd.DataFrame(indicators, columns=range(len(study.lines)), dtype=float).T

    @cached_property
    def _numeric_names(self) -> list[str]:
        return [name for name in self.study.features if name not in self.study.categories]

    @cached_property
    def score_names(self) -> np.ndarray:
        """The feature of each column of `feature_scores`."""
        return np.array([*self._numeric_names, *self._indicators.columns], object)

    @cached_property
    def feature_scores(self) -> np.ndarray:
        return np.hstack([self._compute_scores(self._numeric_names), self._indicators.to_numpy()])

    @cached_property
    def outcome_scores(self) -> np.ndarray:
        codes = self.study.labels.codes
        return np.eye(codes.max() + 1)[codes] if self.study.target.spec.is_nominal else compute_normal_scores(codes)

    @cached_property
    def within_subjects(self) -> DesignLevel:
        return DesignLevel(self, np.arange(len(self.study.lines)), self.study.subject_codes)

    @cached_property
    def between_subjects(self) -> DesignLevel:
        subjects, clusters = self.study.subject_codes, self.study.grouping.clusters
        return DesignLevel(self, subjects, np.zeros_like(subjects) if clusters is None else clusters)

    @property
    def _compares_clusters(self) -> bool:
        """Whether the tests rest on differences between clusters, as they do not for matched sets."""
        target, grouping = self.study.target, self.study.grouping
        if grouping.cluster_role != "units":
            return False
        clusters = grouping.held_out_units
        are_many_constant = find_varying_units(target, clusters).mean() < _MAX_VARYING_CLUSTERS
        return are_many_constant or target.build_between_group_target(clusters) is not None

    @cached_property
    def levels(self) -> list[DesignLevel]:
        """The levels that have several units to a parent, from the largest units to the smallest."""
        grouping, levels = self.study.grouping, [self.between_subjects, self.within_subjects]
        if self._compares_clusters:
            levels.insert(0, DesignLevel(self, grouping.held_out_units, np.zeros_like(grouping.subjects)))
        return [level for level in levels if level.units.max() > level.parents.max()]

    def compute_exposure_effect(self, order: np.ndarray, column_name: str) -> DesignEffect:
        """Return the effect of a drift along `order`, (n_rows, 1), within subjects on the comparison between them."""
        within, between = self.within_subjects, self.between_subjects
        if within not in self.levels or not (analysis := between.build_analysis(column_name)):
            return design_effect.NO_EFFECT
        scores = self.feature_scores[:, analysis.feature_indices]
        changes = within.project_values(scores)
        norms = np.maximum(np.linalg.norm(changes, axis=0), _TOLERANCE)
        if norms.max() <= _TOLERANCE:
            return design_effect.NO_EFFECT
        drift = analysis._replace(
            features=changes / norms, absorbed_count=analysis.absorbed_count + len(analysis.outcome)
        )
        scales = norms / np.linalg.norm(between.project_values(scores), axis=0)
        mean_order, within_order = (level.project_values(order)[:, 0] for level in (between, within))
        return design_effect.compute_exposure_effect(analysis, mean_order, drift, within_order, scales)
