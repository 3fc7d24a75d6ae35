"""Sites, litters, stimuli, dates and counters on which both the target and the features depend."""

import numpy as np
import pandas as pd
import pytest

from netsieve import NetsieveWarning, inspect, load_model, study
from netsieve.api.study_workflow import prepare_study
from netsieve.tables.leakage.design_effect import build_level, compute_cluster_effect

ROW = np.arange(240)
OPTIONS = {"target": "y", "group": "person"}
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(3 * ROW, "D")


def simulate_design(name, values, effects, rows_per_person=1, target_weight=1.0, feature_weight=1.0, seed=0):
    """Return a table in which column `name` moves the target and the features by `effects`, and nothing else does."""
    rng = np.random.default_rng(seed)
    effects = (effects - effects.mean()) / effects.std()
    features = pd.DataFrame(rng.normal(size=(240, 8)) + feature_weight * effects[:, None]).add_prefix("x")
    target = target_weight * effects + rng.normal(size=240)
    return features.assign(person=[f"P{row // rows_per_person}" for row in ROW], y=target, **{name: values})


def draw_effects(codes):
    return np.random.default_rng(1).normal(size=codes.max() + 1)[codes]


DESIGNS = {
    "litter": ((ROW // 4, draw_effects(ROW // 4), 1), {"nested_in": "litter"}),
    "scanner": ((np.array(["A", "B"])[ROW % 2], ROW % 2, 1), {"covariates": ["scanner"]}),
    "seen": ((DATES.strftime("%d/%m/%Y"), ROW, 1), {"covariates": ["seen"]}),
    "trial": ((ROW % 12 + 1, ROW % 12, 12), {"covariates": ["trial"]}),
    "tune": ((np.array(list("abcdefghijkl"))[ROW % 12], draw_effects(ROW % 12), 12), {"stimulus": "tune"}),
}


def find_design_diagnostics(table, **options):
    return [item for item in inspect(table, **OPTIONS | options).diagnostics if item.code == "design_column"]


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("is_dropped", [False, True])
def test_design_column_stops_until_it_has_a_role(name, is_dropped):
    arguments, expected = DESIGNS[name]
    table = simulate_design(name, *arguments)
    (diagnostic,) = find_design_diagnostics(table, drop=[name] * is_dropped)
    assert (diagnostic.columns, diagnostic.resolutions[0].options) == ([name], expected)
    assert find_design_diagnostics(table, allow=name) == []


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("weights", [{"target_weight": 0}, {"feature_weight": 0}])
def test_column_on_which_only_one_side_depends_does_not_stop(name, weights):
    tables = (simulate_design(name, *DESIGNS[name][0], **weights, seed=seed) for seed in range(6))
    assert sum(bool(find_design_diagnostics(table)) for table in tables) <= 1


def test_ordinary_predictor_does_not_stop():
    assert find_design_diagnostics(simulate_design("smoker", *DESIGNS["scanner"][0])) == []


@pytest.mark.parametrize("is_dropped", [False, True])
def test_unnamed_integers_stop_as_cluster_codes_but_not_as_a_quantity(is_dropped):
    codes = np.random.default_rng(0).permutation(ROW) // 12
    options = {"drop": ["k"] * is_dropped}
    assert find_design_diagnostics(simulate_design("k", codes, draw_effects(codes)), **options)
    assert not find_design_diagnostics(simulate_design("k", codes, codes), **options)


def test_column_above_matched_sets_does_not_stop():
    sets = np.append(ROW[:-1] // 3, 78)
    table = simulate_design("pair", sets, draw_effects(sets // 2)).assign(y=ROW % 3 == 0, family=sets // 2)
    assert find_design_diagnostics(table, nested_in="pair") == []


def test_column_does_not_count_as_a_feature_that_depends_on_itself():
    weeks = np.array([0, 2, 4, 11])[ROW % 4]
    assert not find_design_diagnostics(simulate_design("week", weeks, weeks, 4, feature_weight=0).iloc[:, 6:])


def test_feature_that_is_derived_from_a_predictor_is_no_sign_of_clusters():
    codes = np.random.default_rng(0).permutation(ROW) % 12
    table = simulate_design("habit", np.array(list("abcdefghijkl"))[codes], draw_effects(codes), feature_weight=0)
    assert not find_design_diagnostics(table.iloc[:, 6:].assign(kind=codes % 3))


def test_weak_site_effect_stops_if_features_follow_the_case_mix():
    arguments = np.array(list("abcdefgh"))[ROW % 8], ROW % 8, 1, 0.45, 0.18
    stop_counts = [
        sum(bool(find_design_diagnostics(simulate_design(name, *arguments, seed=seed))) for seed in range(10))
        for name in ("site", "cage")
    ]
    assert stop_counts[0] >= 7 > stop_counts[1]


def test_categorical_features_count():
    table = simulate_design("litter", *DESIGNS["litter"][0])
    rng = np.random.default_rng(2)
    is_high = rng.normal(size=(60, 8))[ROW // 4] + rng.normal(size=(240, 8)) > 0
    table = table.assign(**{f"x{index}": np.where(is_high[:, index], "high", "low") for index in range(8)})
    assert find_design_diagnostics(table)


def test_ids_that_restart_at_each_site_are_named_as_the_cause():
    sites = ROW // 120
    table = simulate_design("centre", sites, sites).assign(
        person=ROW % 120 // 2, sex=np.where(ROW // 2 % 7 % 2, "F", "M")
    )
    assert "restart in each 'centre'" in find_design_diagnostics(table)[0].message


def test_matched_pairs_are_held_out_whole():
    table = simulate_design("pair", ROW // 2, draw_effects(ROW // 2), feature_weight=2).assign(y=ROW % 2)
    (diagnostic,) = find_design_diagnostics(table)
    assert "matched" in diagnostic.message and diagnostic.resolutions[0].options == {"nested_in": "pair"}


def test_drift_stops_where_one_class_has_more_visits():
    counts = np.tile([2, 10], 20)
    person, visit = np.repeat(np.arange(40), counts), np.concatenate([np.arange(count) for count in counts])
    table = simulate_design("visit", visit + 1, visit).assign(person=person, y=person % 2)
    assert find_design_diagnostics(table)[0].resolutions[0].options == {"covariates": ["visit"]}


def test_autocorrelated_series_stops_even_with_its_date_as_covariate():
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(240, 6))).ewm(alpha=0.1).mean()
    table = walks.set_axis(["y", *"abcde"], axis=1).assign(date=DATES)
    with pytest.raises(ValueError, match="autocorrelated"):
        prepare_study(table, target="y", group=None, covariates="date")


def test_cluster_effect_matches_simulated_variance_inflation():
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(400), 6)
    values = rng.normal(size=(400, 1001))[codes] + rng.normal(size=(2400, 1001))
    values -= values.mean(axis=0)
    inflation = len(codes) * np.mean(np.corrcoef(values.T)[0, 1:] ** 2)
    effect = compute_cluster_effect(build_level(values[:, :1], values[:, 1:], 1), codes)
    assert effect.is_significant and effect.factor == pytest.approx(inflation, rel=0.15)


@pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y"])
def test_date_covariate_is_days_in_study_and_predict(date_format, tmp_path, skip_slow_steps):
    table = simulate_design("seen", DATES.strftime(date_format), ROW)
    options = OPTIONS | {"covariates": "seen", "select": "none", "permutations": 0, "repeats": 1, "folds": 2}
    np.testing.assert_array_equal(prepare_study(table, **options).table.values[:, -1], 19_723 + 3 * ROW)
    assert study(table, **options, out=tmp_path).findings == []
    model = load_model(tmp_path)
    np.testing.assert_allclose(model.predict(table[1:2]), model.predict(table.assign(seen=DATES))[1:2])


def test_predict_names_dates_that_lie_outside_the_study(tmp_path, skip_slow_steps):
    table = simulate_design("seen", DATES, ROW)
    study(table, **OPTIONS, covariates="seen", select="none", permutations=0, repeats=1, folds=2, out=tmp_path)
    with pytest.warns(NetsieveWarning, match=r"seen \(2040-01-01 to 2040-01-01, against about 2023-"):
        load_model(tmp_path).predict(table.assign(seen="2040-01-01"))


def test_date_covariate_raises_if_day_and_month_could_swap():
    table = simulate_design("seen", [f"{1 + row % 12}/{1 + row % 7}/2024" for row in ROW], ROW)
    with pytest.raises(ValueError, match="the day or the month first"):
        prepare_study(table, **OPTIONS, covariates="seen")


def test_fold_column_may_be_a_covariate():
    prepared = prepare_study(
        simulate_design("site", ROW % 4, ROW % 4), **OPTIONS, fold_column="site", covariates="site"
    )
    assert prepared.table.categories == {"site": list("0123")} and len(prepared.plan.get_outer_splits()) == 4


def test_scale_within_group_raises_if_almost_no_label_varies():
    table = simulate_design("site", 0, ROW, 8, feature_weight=0).assign(y=np.append(1, ROW[1:] // 8 % 2))
    with pytest.raises(ValueError, match="29 of the 30 groups have one label"):
        prepare_study(table, **OPTIONS, scale_within_group=True)


@pytest.mark.parametrize(
    ("file_name", "options", "expected"),
    [
        ("multisite_heart.csv", {"target": "severity"}, "site"),
        ("family_mice.csv", {"target": "alp", "drop": "bmi,weight"}, "family"),
        ("matched_infert.csv", {"target": "case"}, "stratum"),
    ],
)
def test_real_designs_are_found(file_name, options, expected, shared):
    inspection = inspect(shared / "designs" / file_name, **options)
    assert (inspection.is_ready, inspection.options["group"], inspection.options["nested_in"]) == (True, None, expected)
