"""Association tests of every feature on all rows, independent of any model. They never affect a prediction."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..common.arrays import concatenate_columns
from ..targets.base import find_varying_units
from ..validation.dataset import Dataset
from . import false_discovery_rate as fdr
from .analysis_units import AnalysisUnits
from .association import AssociationStatistic
from .covariate_adjustment import build_adjustment_terms
from .effect_sizes import EffectSizes, estimate_effects
from .pair_interactions import PairInteraction, find_interactions
from .permutation_schemes import SERIES_KINDS, Permuter, build_series_permuter, choose_permuter

FALSE_DISCOVERY_RATE = 0.05
# Pairs are corrected separately, at this proportion of the rate, so that many single discoveries admit no false pair.
PAIR_FDR_PROPORTION = 0.1
NEAR_DUPLICATE_CORRELATION = 0.9  # the minimum absolute correlation within a family of discoveries
_MIN_PAIRED_GROUPS = 7  # at half the false discovery rate, fewer groups cannot reach significance


class _Comparison(NamedTuple):
    data: Dataset
    permuter: Permuter
    reported: np.ndarray  # (n_contrasts, n_rows)
    nuisance: np.ndarray | None  # as in `AnalysisUnits`


class _LevelResult(NamedTuple):
    """Test results at one level, within or between groups. Arrays have an entry for each feature."""

    statistics: np.ndarray
    q_values: np.ndarray
    effects: np.ndarray  # the fields of `EffectSizes`, each (n_contrasts, n_features)
    categories: np.ndarray
    scores: np.ndarray  # (n_units, n_features)
    is_testable: np.ndarray
    pairs: list[PairInteraction]
    n_pairs_screened: int
    n_labellings: int
    min_q_value: float


class FeatureEvidence(NamedTuple):
    """The results of the association tests. Arrays have an entry for each feature."""

    q_values: np.ndarray
    order: np.ndarray  # feature indices, most significant first
    discoveries: list[int]  # the prefix of `order` that is significant
    families: list[int]  # for each discovery, its most significant near-duplicate
    effects: EffectSizes  # each (n_contrasts, n_features), by the target's reported contrasts
    categories: np.ndarray  # the category code that an effect refers to, or -1 for a numeric feature
    is_between_groups: np.ndarray | None  # None unless both within-group and between-group tests ran
    is_reversed_between_groups: np.ndarray  # significant at both levels, with opposite signs
    untested: list[int]  # the features that the blocks, drift and covariates explain almost entirely
    pairs: list[PairInteraction]  # their `columns` are feature indices
    n_pairs_screened: int
    n_labellings: int
    tested_levels: list[bool]  # whether each level was testable: the design's own, then any between-group level
    min_q_value: float  # the smallest that the design allows
    paired_proportion: float  # the proportion of groups whose target varies

    def find_strongest_contrasts(self) -> np.ndarray:
        """Return, for each feature, the contrast whose effect is largest relative to its confidence interval."""
        size, low, high = self.effects
        return np.argmax(np.nan_to_num(np.abs(size) / (high - low)), axis=0)

    def select_effects(self, contrasts: np.ndarray) -> EffectSizes:
        """Return the effect of each feature for its entry of `contrasts`."""
        indices = contrasts, np.arange(len(self.q_values))
        return EffectSizes(*(values[indices] for values in self.effects))


def _encode_columns(data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return one-hot encoded values, (n_rows, n_columns), each column's feature, and its category code or -1."""
    values = data.values
    widths = np.ones(data.n_features, int)
    n_codes = np.nan_to_num(values[:, data.categorical]).max(axis=0).astype(int) + 1
    widths[data.categorical] = np.where(n_codes > 2, n_codes, 1)
    features = np.repeat(np.arange(data.n_features), widths)
    offsets = np.arange(len(features)) - np.searchsorted(features, features)
    codes = np.where(data.categorical[features], offsets, -1)
    is_binary = data.categorical & (widths == 1)
    codes[is_binary[features]] = 1
    columns = values[:, features]
    coded = columns[:, codes >= 0]
    columns[:, codes >= 0] = np.where(np.isnan(coded), np.nan, coded == codes[codes >= 0])
    return columns, features, codes


def _find_families(scores: np.ndarray) -> np.ndarray:
    """Return, for each column of `scores`, the first column of which it is a near-duplicate."""
    directions = (scores / np.linalg.norm(scores, axis=0)).T
    families = np.full(len(directions), -1)
    for column in range(len(directions)):
        if families[column] < 0:
            is_near = np.abs(directions[column:] @ directions[column]) >= NEAR_DUPLICATE_CORRELATION
            families[column:][is_near & (families[column:] < 0)] = column
    return families


def _deduplicate_pairs(pairs: Iterable[PairInteraction]) -> list[PairInteraction]:
    """Keep the entry with the smallest q-value for each pair of features."""
    strongest: dict[tuple[int, int], PairInteraction] = {}
    for pair in sorted(pairs, key=lambda pair: pair.q_value):
        strongest.setdefault(pair.columns, pair)
    return list(strongest.values())


def _test_level(comparison: _Comparison, fdr_proportion: float, is_nominal: bool, seed: int) -> _LevelResult | None:
    """Test at `fdr_proportion` of the false discovery rate. Return None if no contrast is estimable."""
    data, permuter, reported, nuisance = comparison
    units = AnalysisUnits.from_dataset(data, nuisance)
    contrasts = fdr.build_orthonormal_contrasts(units, reported)
    if not contrasts.size:
        return None
    columns, features, codes = _encode_columns(data)
    first_columns = np.searchsorted(features, np.arange(data.n_features))
    row_scores = units.compute_row_scores(columns)
    scores = units.standardize_rows(row_scores)
    association = AssociationStatistic.from_scores(units, scores, units.compute_variance_ratios(row_scores))
    labellings = fdr.Labellings(units, contrasts, permuter)
    (column_statistics,) = association.compute_statistics(labellings.observed)
    statistics = fdr.reduce_to_features(column_statistics, first_columns)
    rates = fdr.estimate_q_values(statistics, association, labellings, first_columns, np.random.default_rng(seed))

    single_weight = fdr_proportion * (1 - PAIR_FDR_PROPORTION)
    pair_weight = fdr_proportion * PAIR_FDR_PROPORTION
    min_q_value = labellings.min_p_value / single_weight
    best_columns = np.lexsort((-column_statistics, features))[first_columns]  # one for each feature
    ranking = np.argsort(-column_statistics, kind="stable")
    can_pair = association.scores[:, ranking].any(axis=0) & (min_q_value <= FALSE_DISCOVERY_RATE)
    pair_rate = FALSE_DISCOVERY_RATE * pair_weight
    pairs = find_interactions(units, row_scores, columns, features, ranking[can_pair], pair_rate)
    contrast_effects = [
        estimate_effects(units, scores[:, best_columns], contrast[units.rows], is_nominal) for contrast in reported
    ]
    return _LevelResult(
        statistics=statistics,
        q_values=np.minimum(rates / single_weight, 1),
        effects=np.swapaxes(contrast_effects, 0, 1),
        categories=codes[best_columns],
        scores=association.scores[:, best_columns],
        is_testable=np.logical_or.reduceat(units.find_testable_columns(row_scores), first_columns),
        pairs=[
            pair._replace(columns=tuple(features[list(pair.columns)].tolist()), q_value=pair.q_value / pair_weight)
            for pair in pairs.significant
        ],
        n_pairs_screened=pairs.n_screened,
        n_labellings=fdr.choose_labelling_count(association, labellings),
        min_q_value=min_q_value,
    )


def _build_empty_result(data: Dataset) -> _LevelResult:
    n_contrasts = len(data.target.build_reported_contrasts())
    return _LevelResult(
        statistics=np.zeros(data.n_features),
        q_values=np.ones(data.n_features),
        effects=np.full((len(EffectSizes._fields), n_contrasts, data.n_features), np.nan),
        categories=np.full(data.n_features, -1),
        scores=np.empty((0, data.n_features)),
        is_testable=np.zeros(data.n_features, bool),
        pairs=[],
        n_pairs_screened=0,
        n_labellings=0,
        min_q_value=1.0,
    )


def _build_comparisons(data: Dataset, permuter: Permuter, covariates: np.ndarray | None) -> list[_Comparison | None]:
    """Return the design's comparison, or a within-group and a between-group one if group differences matter."""
    reported = data.target.build_reported_contrasts()
    nuisance = concatenate_columns(permuter.drift, covariates)
    groups = data.grouping.compared_units
    if permuter.kind not in SERIES_KINDS or not (between := data.target.build_between_group_target(groups)):
        return [_Comparison(data, permuter, reported, nuisance)]
    group_target, group_contrasts = between
    group_data = replace(data, target=group_target, grouping=replace(data.grouping, stimuli=None))
    between_groups = _Comparison(group_data, choose_permuter(group_data), group_contrasts, nuisance)
    varies = find_varying_units(data.target, groups)
    if varies.sum() < _MIN_PAIRED_GROUPS:
        return [None, between_groups]
    rows = np.flatnonzero(varies[groups])
    paired = replace(data.take(rows), grouping=data.grouping.take(rows).renumber())
    series = build_series_permuter(paired, rows_are_in_time_order=permuter.kind == "series")
    nuisance = concatenate_columns(series.drift, None if covariates is None else covariates[rows])
    return [_Comparison(paired, series, reported[:, rows], nuisance), between_groups]


def run_association_tests(data: Dataset, permuter: Permuter, seed: int) -> FeatureEvidence:
    """Test each feature, and pairs of features, for association with the target given the covariates.

    Covariates are regressed out of features and target, so `permuter` is the design's unconditional one.
    """
    comparisons = _build_comparisons(data.drop_covariates(), permuter, build_adjustment_terms(data))
    fdr_proportion = 1 / sum(comparison is not None for comparison in comparisons)
    is_nominal = data.target.spec.is_nominal
    results = (comparison and _test_level(comparison, fdr_proportion, is_nominal, seed) for comparison in comparisons)
    levels = [result or _build_empty_result(data) for result in results]
    first, last = levels[0], levels[-1]
    # Within-group evidence is preferred, since no group-level variable can confound it.
    prefers_between = (last.q_values < first.q_values) | ~first.scores.any(axis=0)
    is_between = (first.q_values > FALSE_DISCOVERY_RATE) & prefers_between & (len(levels) > 1)
    q_values = np.where(is_between, last.q_values, first.q_values)
    order = np.lexsort((-np.where(is_between, last.statistics, first.statistics), q_values))
    discoveries = order[q_values[order] <= FALSE_DISCOVERY_RATE].tolist()
    is_significant_twice = np.maximum(first.q_values, last.q_values) <= FALSE_DISCOVERY_RATE
    discovery_scores = np.concatenate([level.scores[:, discoveries] for level in levels])
    return FeatureEvidence(
        q_values=q_values,
        order=order,
        discoveries=discoveries,
        families=[discoveries[column] for column in _find_families(discovery_scores)],
        effects=EffectSizes(*np.where(is_between, last.effects, first.effects)),
        categories=np.where(is_between, last.categories, first.categories),
        is_between_groups=is_between if len(levels) > 1 else None,
        is_reversed_between_groups=is_significant_twice & (first.effects[0] * last.effects[0] < 0).all(axis=0),
        untested=np.flatnonzero(~first.is_testable & ~last.is_testable).tolist(),
        pairs=_deduplicate_pairs(pair for level in levels for pair in level.pairs),
        n_pairs_screened=max(level.n_pairs_screened for level in levels),
        n_labellings=max(level.n_labellings for level in levels),
        tested_levels=[level.n_labellings > 0 for level in levels],
        min_q_value=min(level.min_q_value for level in levels),
        paired_proportion=float(find_varying_units(data.target, data.grouping.compared_units).mean()),
    )
