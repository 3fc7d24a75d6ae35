"""A study of a continuous outcome, from the table to predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, r2_score

from benchmarks.validity.findings import measure_findings
from benchmarks.validity.verdicts import check_verdict
from netsieve import BruteForceSelector, FeedForwardRegressor, Results, demo, load_model, score_subsets, study
from netsieve.api.study_workflow import prepare_study
from netsieve.report.page import build_report_files
from tests.helpers import dump_without_timings, make_regression_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")
DESIGN = {"target": "label", "group": "person"}


def run_study(table, **options):
    return study(table, **{**DESIGN, "select": "auto", "permutations": 0, "repeats": 1, **options})


def test_regression_scores_match_sklearn_on_exported_predictions(tmp_path):
    results = run_study(make_regression_table(), select=None, generations=2, out=tmp_path)
    rows, headline = pd.read_csv(tmp_path / "predictions.csv"), results.headline
    assert [arm.name for arm in results.arms] == ["auto", "none", "ga"]
    assert headline.score == pytest.approx(r2_score(rows["label"], rows["prediction"]))
    assert headline.mean_absolute_error == pytest.approx(mean_absolute_error(rows["label"], rows["prediction"]))
    assert headline.correlation == pytest.approx(rows["label"].corr(rows["prediction"]))
    means = rows.groupby("person")[["label", "prediction"]].transform("mean")
    assert headline.between_people.value == pytest.approx(r2_score(*means.T.to_numpy()))
    assert headline.within_people.value == pytest.approx(r2_score(*(rows[means.columns] - means).T.to_numpy()))
    assert dump_without_timings(Results.load(tmp_path)) == dump_without_timings(results)
    assert {"figures/predicted.svg", "figures/trends.svg", "figures/people.svg"} <= build_report_files(results).keys()


@pytest.mark.parametrize("options", [{}, {"select": "brute", "model": "casper"}, {"select": "ga", "model": "cascor"}])
def test_study_is_invariant_to_target_units(options):
    table = make_regression_table(features=4)
    original, rescaled = (
        run_study(variant, **options) for variant in (table, table.assign(label=1e6 + table["label"] / 1024))
    )
    assert original.headline.score == pytest.approx(rescaled.headline.score, abs=0.1)
    assert original.findings == rescaled.findings
    assert original.baselines[0].score == pytest.approx(rescaled.baselines[0].score, abs=1e-3)


def test_saved_prediction_intervals_cover_new_participants(netsieve, tmp_path):
    run_study(make_regression_table(60, 3), out=tmp_path / "study")
    new_table = make_regression_table(500, 2, seed=5)
    new_table.to_csv(tmp_path / "new.csv", index=False)
    assert [netsieve("predict", "study", "new.csv", "--out", "out.csv").code for _ in range(2)] == [0, 0]
    predicted = pd.read_csv(tmp_path / "out.csv")
    assert 0.86 < new_table["label"].between(predicted["prediction_low"], predicted["prediction_high"]).mean() < 0.96
    np.testing.assert_allclose(load_model(tmp_path / "study").predict(new_table), predicted["prediction"])
    predicted.assign(prediction=50).to_csv(tmp_path / "out.csv", index=False)
    assert netsieve("predict", "study", "new.csv", "--out", "out.csv").code == 2
    with pytest.raises(ValueError, match="no probabilities"):
        load_model(tmp_path / "study").predict_proba(new_table)


def test_saved_model_size_is_independent_of_row_count(tmp_path):
    def get_weight_shapes(participant_count):
        run_study(make_regression_table(participant_count, features=2), out=tmp_path / str(participant_count))
        model = json.loads((tmp_path / str(participant_count) / "model.json").read_text())
        return [np.shape(part["weights"]) for part in model["networks"] + model["ridges"]]

    assert get_weight_shapes(10) == get_weight_shapes(40)


def test_study_detects_between_participant_effect_when_target_varies_within_participants():
    table, rng = make_regression_table(30, 4, effect=0), np.random.default_rng(0)
    table["age"] = np.repeat(rng.normal(size=30), 4)
    table["label"] = 3 * table["age"] + np.repeat(rng.normal(size=30), 4) + 0.5 * rng.normal(size=120)
    results = run_study(table, permutations=19)
    assert results.headline.p_value == 0.05
    assert [finding.direction for finding in results.findings if finding.feature == "age"] == [
        "rises with label, between participants"
    ]
    assert results.headline.within_people.value < 0.1 < 0.6 < results.headline.between_people.value


def test_shared_drift_is_not_reported_as_effect():
    table, rng = make_regression_table(16, 8, effect=0), np.random.default_rng(0)
    visit = np.tile(np.arange(8), 16)
    table = table.assign(label=visit + rng.normal(size=128), x0=visit + rng.normal(size=128))
    drifting, unordered = run_study(table, permutations=19), run_study(table, permutations=19, shuffle="rows")
    assert (drifting.findings, drifting.headline.p_value > 0.05, "--shuffle rows" in drifting.verdict) == (
        [],
        True,
        True,
    )
    assert ([finding.feature for finding in unordered.findings], unordered.headline.p_value) == (["x0"], 0.05)


def test_shared_drift_is_not_reported_as_effect_under_dropout():
    verdicts, finding_count = [], 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"person": np.repeat(np.arange(25), rng.integers(2, 12, 25))})
        visit = table.groupby("person").cumcount()
        table[["label", "x0", "x1"]] = np.outer(visit, [1, 1, 0]) + rng.normal(size=(len(table), 3))
        results = run_study(table, select="none", model="ffnn", hidden=1, folds=3, permutations=19)
        verdicts.append(results.headline.p_value <= 0.05)
        finding_count += len(results.findings)
    assert (sum(verdicts) <= 2, finding_count <= 2) == (True, True)


def test_within_participant_effect_ignores_single_row_participants_and_reports_reversal():
    rng = np.random.default_rng(0)
    group_codes = np.repeat(np.arange(50), [8] * 12 + [1] * 38)
    level, change = rng.normal(size=50)[group_codes], rng.normal(size=len(group_codes))
    table = pd.DataFrame({"person": group_codes, "x0": 3 * level + change, "x1": rng.normal(size=len(group_codes))})
    (finding,) = run_study(table.assign(label=5 * level - change + 0.3 * rng.normal(size=len(group_codes)))).findings
    assert finding.direction == "falls as label rises, within participants, but the reverse between them"
    assert finding.effect < -0.85


def test_prepare_study_warns_about_target_outlier():
    table = make_regression_table()
    assert prepare_study(table, **DESIGN).design.warnings == []
    table.loc[3, "label"] = 10_000
    assert "10000 in row 4" in prepare_study(table, **DESIGN).design.warnings[0]


def test_permutation_exchanges_whole_series_and_preserves_order():
    plan = prepare_study(make_regression_table(), **DESIGN).plan
    observed, permuted = (plan.get_dataset(number).target.values.round(6).reshape(10, 6).tolist() for number in (0, 1))
    assert (observed != permuted, sorted(observed)) == (True, sorted(permuted))
    group_level_plan = prepare_study(make_regression_table(4, one_score=True), **DESIGN, task="continuous").plan
    assert group_level_plan.permuter.compute_min_p_value() == pytest.approx(1 / 24)


def test_effect_and_interval_match_pearson_correlation():
    table = make_regression_table(200, 1, effect=0.4)
    (finding,) = (finding for finding in run_study(table).findings if finding.feature == "x1")
    expected = stats.pearsonr(table["x1"], table["label"])
    assert (finding.effect, *finding.interval) == pytest.approx(
        (expected.statistic, *expected.confidence_interval()), abs=0.03
    )
    assert finding.direction == "falls as label rises"


def test_pair_findings_include_product_but_not_sum_of_skewed_features():
    table = make_regression_table(400, 1, effect=0)
    product = table.assign(label=table["x2"] * table["x3"] + table["x5"]).drop(columns="x5")
    assert [pair.features for pair in run_study(product, select="none").pair_findings] == [("x2", "x3")]
    skewed = table.assign(x2=np.exp(table["x2"]), x3=np.exp(table["x3"]))
    summed = skewed.assign(label=skewed["x2"] + skewed["x3"] + 0.3 * table["x5"]).drop(columns="x5")
    assert run_study(summed, select="none").pair_findings == []


@pytest.mark.parametrize("design", ["groups", "within", "runs", "stimuli"])
def test_simulation_sample_has_low_false_positive_rate_and_high_power(design):
    name = f"{design}, continuous"
    assert sum(check_verdict(name, "none", 0, number)[0] for number in range(10)) <= 3
    assert sum(check_verdict(name, "none", 3, number)[0] for number in range(8)) >= 6
    assert sum(measure_findings("netsieve", name, False, number)[1] for number in range(10)) <= 3


def test_study_reports_planted_continuous_demo_features():
    results = run_study(
        demo.simulate(task="continuous"), target=demo.TARGET_COLUMNS["continuous"], group=demo.GROUP_COLUMN
    )
    assert {finding.feature: finding.effect > 0 for finding in results.findings} == {
        name: effect > 0 for name, effect in demo.PLANTED_EFFECTS.items()
    }


def test_permutations_run_in_worker_processes_and_resume(force_processes, tmp_path):
    run_study(make_regression_table(effect=0.3), permutations=3, jobs=2, out=tmp_path)
    resumed = run_study(make_regression_table(effect=0.3), permutations=6, jobs=2, out=tmp_path)
    assert force_processes
    assert (
        resumed.headline.null_scores
        == run_study(make_regression_table(effect=0.3), permutations=6, jobs=2).headline.null_scores
    )


@pytest.mark.parametrize("estimator", [Ridge(), FeedForwardRegressor(max_epochs=100, learning_rate=0.05)])
def test_subset_searches_infer_task_from_estimator(estimator):
    table = make_regression_table(20, effect=2)
    X, y, groups = table.loc[:, "x0":], table["label"], table["person"]
    selector = BruteForceSelector(estimator, size=2, random_state=0).fit(X, y, groups)
    assert (list(selector.get_feature_names_out()), hasattr(selector, "predict_proba")) == (["x0", "x1"], False)
    assert selector.score(X, y) == r2_score(y, selector.predict(X))
    subsets = [["x0", "x1"], ["x4"]]
    signal_score, noise_score = score_subsets(estimator, X, y, subsets, groups=groups)
    signal_error, noise_error = -score_subsets(
        estimator, X, y, subsets, groups=groups, scoring="neg_mean_absolute_error"
    )
    assert (noise_score < 0.1 < 0.7 < signal_score, signal_error < noise_error) == (True, True)
