"""Statistics of each feature's association with the target, over all rows. They affect no prediction."""

from collections import Counter

import numpy as np
import pandas as pd

from ...common.arrays import compute_correlations
from ...inference.feature_tests import FeatureEvidence
from ...results import Arm, FeatureStatistics, FeatureTest
from ...tables.core.column_name_patterns import is_personal_data_name
from ...tables.roles.schema import StudyTable
from ...targets.base import find_varying_units
from ...validation.dataset import Dataset

_MAX_TOP_FEATURES = 20
_MIN_TOP_FEATURES = 8
_MAX_FEATURES_WITH_QUANTILES = 6
_WITHHELD = "(withheld)"  # Replaces a category that could be a name or an address.
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def _to_json_list(values: np.ndarray) -> list:
    """Return `values` as nested lists, with None in place of non-finite values."""
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]


def _rank_selected_features(headline: Arm, evidence: FeatureEvidence, names: list[str]) -> list[str]:
    """Return the features that `headline` selected most often, breaking ties by importance and then by evidence."""
    counts = headline.count_selections() + Counter(headline.selected)
    by_evidence = [names[index] for index in evidence.order.tolist() if names[index] in counts]
    return sorted(by_evidence, key=lambda name: (-counts[name], -headline.magnitude.get(name, 0)))[:_MAX_TOP_FEATURES]


def _find_strongest_features(evidence: FeatureEvidence) -> list[int]:
    """Return the index of the strongest finding in each family, padded with the next strongest features."""
    representatives = list(dict.fromkeys(evidence.families))[:_MAX_TOP_FEATURES]
    others = evidence.order[len(evidence.discoveries) :][: max(0, _MIN_TOP_FEATURES - len(representatives))]
    return [*representatives, *others.tolist()]


def _centre_within_groups(data: Dataset, values: np.ndarray, is_paired: bool) -> np.ndarray:
    """Return `values` minus their group's median if `is_paired`, or else any site's; NaN if its target is constant.

    Differences between groups could hide or reverse the differences within them.
    """
    groups = data.grouping.compared_units if is_paired else data.grouping.blocks
    if groups is None:
        return values
    group_medians = pd.Series(values).groupby(groups).transform("median").to_numpy()
    return np.where(find_varying_units(data.target, groups)[groups], values - group_medians, np.nan)


def _compute_quantiles(data: Dataset, feature: int, is_paired: bool) -> tuple[np.ndarray, list[float]]:
    """Return the quantiles of `feature` in each class or quantile bin of the target, and each one's median target."""
    column, target = _centre_within_groups(data, data.values[:, feature], is_paired), data.target
    if target.spec.is_numeric:
        targets = _centre_within_groups(data, target.values, is_paired)
        column, target = column[~np.isnan(targets)], target.with_values(targets[~np.isnan(targets)])
    strata = target.assign_strata()
    masks = [strata == stratum for stratum in range(strata.max() + 1)]
    parts = (column[rows & ~np.isnan(column)] for rows in masks)
    quantiles = np.array([np.quantile(part if len(part) else [np.nan], _QUANTILES) for part in parts])
    return quantiles, [float(np.median(target.values[rows])) for rows in masks]


def describe_features(
    data: Dataset, table: StudyTable, headline: Arm, evidence: FeatureEvidence, test: FeatureTest, forced: list[str]
) -> FeatureStatistics:
    """Return the statistics of the features in `data`. `forced` names the features that every subset includes."""
    names, data = table.features, data.drop_covariates()
    spec = data.target.spec
    target_contrasts = data.target.build_contrasts() if spec.is_numeric else data.target.build_reported_contrasts()
    pearson = compute_correlations(target_contrasts.astype(float), data.values)
    pearson[:, [len(table.categories.get(name, ())) > 2 for name in names]] = np.nan
    strongest = _find_strongest_features(evidence)
    numeric = [index for index in strongest if not data.categorical[index]]
    contrasts = evidence.find_strongest_contrasts()
    if table.positive is not None and len(target_contrasts) > 1:
        contrasts[:] = table.positive
    effects, lows, highs = (_to_json_list(array.round(6)) for array in evidence.select_effects(contrasts))
    is_between = None if evidence.is_between_groups is None else evidence.is_between_groups.tolist()
    by_stratum = {
        names[index]: _compute_quantiles(data, index, test.is_within_group_comparison(is_between, index))
        for index in numeric[:_MAX_FEATURES_WITH_QUANTILES]
    }
    withheld = {name for name in table.categories if name in table.identifying or is_personal_data_name(name)}
    return FeatureStatistics(
        names=names,
        contrasts=spec.list_contrast_names(data.target, table.labels.names, table.roles.target),
        pearson=_to_json_list(pearson.round(6)),
        effect_size=_to_json_list(evidence.effects.size.round(6)),
        counted_categories={
            name: _WITHHELD if name in withheld else table.categories[name][code]
            for name, code in zip(names, evidence.categories.tolist(), strict=True)
            if 0 <= code < len(table.categories.get(name, ()))
        },
        q_values=evidence.q_values.tolist(),
        effect_contrasts=contrasts.tolist(),
        effects=effects,
        lows=lows,
        highs=highs,
        is_between_people=is_between,
        strongest=[names[index] for index in strongest],
        forced=forced,
        leading=_rank_selected_features(headline, evidence, names),
        quantiles={name: _to_json_list(quantiles) for name, (quantiles, _) in by_stratum.items()},
        band_medians={name: medians for name, (_, medians) in by_stratum.items() if spec.is_numeric},
    )
