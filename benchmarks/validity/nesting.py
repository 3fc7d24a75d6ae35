"""False verdicts, false findings and power with --nested-in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from netsieve.common.grouping_structure import GroupingStructure
from netsieve.inference.feature_tests import run_association_tests
from netsieve.inference.permutation_schemes import choose_permuter
from netsieve.targets.class_target import ClassTarget
from netsieve.targets.continuous_target import ContinuousTarget
from netsieve.validation.dataset import Dataset

from .running import is_verdict_yes
from .simulation import average_over_tables, make_rng

_FEATURE_COUNT, _FEATURE_COUNT_FOR_FINDINGS, _TRUE_COUNT = 8, 40, 3


class NestedScenario(NamedTuple):
    kind: str  # sites, whose case mix shifts the features; families; litters, with one outcome each; or matched sets
    cluster_count: int
    size_range: tuple[int, int]  # minimum and maximum participants per cluster
    effect: float
    is_continuous: bool = False
    max_rows: int = 1  # per participant
    varies_within_participants: bool = False
    has_covariate: bool = False


_SITES = NestedScenario("sites", 4, (12, 45), 0.6)
_FAMILIES = NestedScenario("families", 30, (1, 7), 0.65)
_LITTERS = NestedScenario("litters", 20, (2, 9), 1.2)
_MATCHED = NestedScenario("matched", 30, (2, 4), 0.8)
SCENARIOS = {
    "2 sites": _SITES._replace(cluster_count=2, size_range=(30, 80)),
    "4 sites": _SITES,
    "10 sites": _SITES._replace(cluster_count=10, size_range=(5, 25)),
    "20 sites": _SITES._replace(cluster_count=20, size_range=(3, 12)),
    "4 sites, several rows": _SITES._replace(max_rows=4),
    "4 sites, within participants": _SITES._replace(size_range=(6, 14), max_rows=6, varies_within_participants=True),
    "4 sites, covariate": _SITES._replace(has_covariate=True),
    "families": _FAMILIES,
    "families, several rows": _FAMILIES._replace(max_rows=4),
    "litters": _LITTERS,
    "10 litters": _LITTERS._replace(cluster_count=10, effect=2),
    "matched sets": _MATCHED,
    "12 matched sets": _MATCHED._replace(cluster_count=12, effect=1.5),
    "matched sets, covariate": _MATCHED._replace(has_covariate=True),
}
SCENARIOS |= {
    f"{name}, continuous": SCENARIOS[name]._replace(is_continuous=True, effect=0.8 * SCENARIOS[name].effect)
    for name in ("2 sites", "4 sites", "20 sites", "4 sites, covariate", "families", "litters")
}


def _simulate_outcomes(scenario, grouping, cluster_effects, covariate, rng):
    """Return each row's outcome, and the part of it with which true features shift."""
    subjects, clusters = grouping.subjects, grouping.clusters
    own = rng.normal(size=len(subjects))
    own = (own + own[subjects]) / np.sqrt(2) if scenario.varies_within_participants else own[subjects]
    latent = (scenario.kind != "litters") * own + scenario.has_covariate * covariate
    latent += cluster_effects[clusters] * {"matched": 0, "litters": 1}.get(scenario.kind, 0.7)
    if scenario.is_continuous:
        return latent, own if scenario.kind == "sites" else latent
    threshold = np.median(latent)
    if scenario.kind == "matched":
        threshold = np.array([latent[clusters == cluster].max() - 1e-9 for cluster in np.unique(clusters)])[clusters]
    elif scenario.kind == "litters":
        threshold = np.median(cluster_effects)
    return (latent > threshold).astype(int), (latent > threshold).astype(float)


def simulate_nested_dataset(scenario, feature_count, effect, rng):
    """Features have an intraclass correlation of 0.5. At sites, every second one also follows the case mix."""
    sizes = rng.integers(*scenario.size_range, scenario.cluster_count, endpoint=True)
    subjects = np.repeat(np.arange(sizes.sum()), rng.integers(1, scenario.max_rows, sizes.sum(), endpoint=True))
    clusters = np.repeat(np.arange(scenario.cluster_count), sizes)[subjects]
    grouping = GroupingStructure(subjects, clusters=clusters)
    cluster_effects = rng.normal(size=scenario.cluster_count).clip(-1.5, 1.5)
    covariate = rng.normal(size=sizes.sum())[subjects]
    outcomes, signal = _simulate_outcomes(scenario, grouping, cluster_effects, covariate, rng)
    values = sum(rng.normal(size=(codes.max() + 1, feature_count))[codes] for codes in (clusters, subjects))
    values += (scenario.max_rows > 1) * 0.7 * rng.normal(size=values.shape)
    values[:, 1::2] += ((scenario.kind == "sites") * cluster_effects[clusters] + scenario.has_covariate * covariate)[
        :, None
    ]
    values[:, :_TRUE_COUNT] += effect * signal[:, None]
    target = ContinuousTarget(outcomes) if scenario.is_continuous else ClassTarget.from_codes(outcomes, 2)
    grouping = grouping.with_clusters(clusters, target.value_codes)
    values = np.column_stack([values, *[covariate] * scenario.has_covariate])
    data = Dataset.from_values(values, target, grouping, np.zeros(values.shape[1], bool))
    return replace(data, n_covariates=int(scenario.has_covariate))


def check_claims(name, select, has_effect, table_index):
    """Return whether the verdict is Yes, and the true features found or, without an effect, whether any is."""
    scenario, rng = SCENARIOS[name], make_rng(name, "nesting", has_effect, table_index)
    data, wide = (
        simulate_nested_dataset(scenario, feature_count, has_effect * scenario.effect, rng)
        for feature_count in (_FEATURE_COUNT, _FEATURE_COUNT_FOR_FINDINGS)
    )
    evidence = run_association_tests(wide, choose_permuter(wide), 0)
    found = (
        np.sum(np.less(evidence.discoveries, _TRUE_COUNT))
        if has_effect
        else bool(evidence.discoveries or evidence.pairs)
    )
    return is_verdict_yes(data, select, table_index), found


def generate_report_rows(options):
    yield "design", "false Yes", "any false finding", "power", f"true features found, of {_TRUE_COUNT}"
    for name in options.designs or SCENARIOS:
        false_rates = average_over_tables(check_claims, options.tables, name, options.select, False)
        power, found = average_over_tables(check_claims, options.tables // 4, name, options.select, True)
        yield name, *(f"{rate:.1%}" for rate in false_rates), f"{power:.0%}", f"{found:.1f}"
