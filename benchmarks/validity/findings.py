"""False claims and true features found, by netsieve and by its peers on the same tables."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from netsieve.inference.feature_tests import FALSE_DISCOVERY_RATE, run_association_tests
from netsieve.inference.permutation_schemes import choose_permuter

from .simulation import (
    DESIGNS,
    FOUR_CLASSES,
    RARE_CLASS,
    VISITS,
    Scenario,
    average_over_tables,
    make_rng,
    simulate_dataset,
)

N_TRUE = 8
_WIDE_TABLE_OPTIONS = {"n_features": 100, "n_true": N_TRUE, "correlation": 0.5, "is_missingness_label_dependent": True}


def _make_scenario(design, effect, participant_count=None, **options):
    scenario = Scenario(DESIGNS[design], effect, **_WIDE_TABLE_OPTIONS, **options)
    return scenario.with_participant_count(participant_count) if participant_count else scenario


SCENARIOS = {
    **{name: _make_scenario(name, effect) for name, effect in [("rows", 0.7), ("groups", 1.6), ("within", 0.55)]},
    **{name: _make_scenario(name, effect) for name, effect in [("mixed", 1.3), ("runs", 0.7), ("stimuli", 1.5)]},
    **{
        name: _make_scenario(name, effect)
        for name, effect in [("own-people", 1), ("own-stimuli", 1), ("own-both", 1.9)]
    },
    "rows, 200 people": _make_scenario("rows", 0.45, 200),
    "rows, 12 people": _make_scenario("rows", 2.6, 12),
    "rows, 4 classes": _make_scenario("rows", 1.1, class_proportions=FOUR_CLASSES),
    "rows, rare class": _make_scenario("rows", 1.2, class_proportions=RARE_CLASS),
    "rows, gaps and categories": _make_scenario(
        "rows", 0.8, class_proportions=(0.75, 0.25), missing_rate=0.2, has_categories=True
    ),
    "rows, unequal spread": _make_scenario("rows", 1.8, class_proportions=(0.75, 0.25), last_class_scale=2),
    "groups, 200 people": _make_scenario("groups", 0.5, 200),
    "groups, rare class": _make_scenario("groups", 1.6, 50, class_proportions=RARE_CLASS),
    "within, 6 people": _make_scenario("within", 1.5, 6),
    "within, rare class": _make_scenario("within", 1, class_proportions=RARE_CLASS),
    "within, gaps and categories": _make_scenario(
        "within", 0.7, class_proportions=(0.75, 0.25), missing_rate=0.2, has_categories=True
    ),
    "mixed, 4 classes": _make_scenario("mixed", 1.3, 32, class_proportions=FOUR_CLASSES),
    "own-people, 6 people": _make_scenario("own-people", 2.5, 6),
    "own-people, 4 classes": _make_scenario("own-people", 1.1, class_proportions=FOUR_CLASSES),
    "own-people, rare class": _make_scenario("own-people", 1.2, class_proportions=RARE_CLASS),
    "stimuli, 4 classes": _make_scenario("stimuli", 2.2, class_proportions=FOUR_CLASSES),
    **{
        f"{name}, continuous": _make_scenario(name, effect, class_proportions=())
        for name, effect in [
            ("rows", 0.35),
            ("groups", 0.9),
            ("within", 0.4),
            ("runs", 1.5),
            ("stimuli", 0.8),
            ("own-people", 0.8),
        ]
    },
    "visits, continuous": Scenario(VISITS, 1.5, (), **_WIDE_TABLE_OPTIONS),
}


def _select_with_netsieve(data):
    evidence = run_association_tests(data, choose_permuter(data), 0)
    return evidence.discoveries, len(evidence.pairs)


def _select_with_t_test(data):
    """Run a t-test or ANOVA on participant means, paired if at least half of the participants have several labels."""
    means = pd.DataFrame(data.values).groupby([data.target.values, data.grouping.subjects]).mean()
    by_class = [means.loc[label] for label in np.unique(data.target.values)]
    participant_ids = means.index.get_level_values(1)
    if np.mean(np.bincount(participant_ids) > 1) >= 0.5:
        table = np.array([class_means.reindex(np.unique(participant_ids)) for class_means in by_class])
        table = np.where(np.isnan(table).any(axis=0), np.nan, table)  # only participants with every class
        table -= table.mean(axis=0)
        participant_counts, effects = (~np.isnan(table[0])).sum(axis=0), np.nanmean(table, axis=1, keepdims=True)
        f_statistics = participant_counts * (participant_counts - 1) * np.square(effects).sum(axis=(0, 1))
        f_statistics /= np.nansum(np.square(table - effects), axis=(0, 1))
        p_values = stats.f.sf(f_statistics, len(table) - 1, (len(table) - 1) * (participant_counts - 1))
    else:
        p_values = stats.f_oneway(*by_class, nan_policy="omit").pvalue
    return np.flatnonzero(stats.false_discovery_control(np.nan_to_num(p_values, nan=1)) <= FALSE_DISCOVERY_RATE), 0


def _impute_features(data):
    return np.where(np.isnan(data.values), np.nanmedian(data.values, axis=0), data.values)


def _select_with_boruta(data):
    from boruta import BorutaPy
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(max_depth=5, class_weight="balanced")
    boruta = BorutaPy(forest, n_estimators="auto", max_iter=50, random_state=0).fit(
        _impute_features(data), data.target.values
    )
    return np.flatnonzero(boruta.support_), 0


def _select_with_ipss(data):
    from ipss import ipss

    return ipss(_impute_features(data), data.target.values, target_fdr=FALSE_DISCOVERY_RATE)["selected_features"], 0


METHODS = {
    "netsieve": _select_with_netsieve,
    "t-test": _select_with_t_test,
    "Boruta": _select_with_boruta,
    "IPSS": _select_with_ipss,
}


def measure_findings(method, name, has_effect, table_index):
    """Return the number of true features found, the false discovery proportion, and whether any pair is reported.

    Tables with an odd `table_index` are skewed.
    """
    scenario = SCENARIOS[name]._replace(
        has_skewed_features=bool(table_index % 2), has_skewed_outcome=table_index % 3 == 0
    )
    data = simulate_dataset(
        scenario if has_effect else scenario._replace(effect=0), make_rng(name, has_effect, table_index)
    )
    with warnings.catch_warnings(action="ignore"):
        discoveries, n_pairs = METHODS[method](data)
    n_true = has_effect * sum(feature < N_TRUE for feature in discoveries)
    n_claims = len(discoveries) + n_pairs
    return n_true, (n_claims - n_true) / max(n_claims, 1), n_pairs > 0


def generate_report_rows(options):
    yield (
        "design",
        "method",
        "any finding, with no effect",
        "false claims",
        "any false pair",
        "true features found, of 8",
    )
    for name in options.designs or SCENARIOS:
        for method in options.methods if SCENARIOS[name].class_proportions else ["netsieve"]:
            _, any_finding, _ = average_over_tables(measure_findings, options.tables, method, name, False)
            n_true, false_discovery_rate, any_pair = average_over_tables(
                measure_findings, options.tables, method, name, True
            )
            yield name, method, f"{any_finding:.1%}", f"{false_discovery_rate:.1%}", f"{any_pair:.1%}", f"{n_true:.2f}"
