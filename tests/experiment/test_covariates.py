"""Tests of whether the features add predictive value to covariates such as age, sex and site."""

import numpy as np
import pandas as pd
import pytest

from netsieve import NetsieveWarning, load_model, study
from netsieve.api.study_workflow import prepare_study
from netsieve.inference.covariate_adjustment import build_covariate_terms
from tests.helpers import make_classification_table, make_patient_table, make_regression_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")
FAST_OPTIONS = {"group": "person", "select": "none", "repeats": 1, "permutations": 0}
TASKS = [{"target": "label", "drop": "score"}, {"target": "score", "drop": "label"}]
CLASSIFICATION_OPTIONS = FAST_OPTIONS | TASKS[0]


@pytest.mark.parametrize("task", TASKS)
def test_confounded_features_add_nothing_to_covariates(task):
    frame, options = make_patient_table().drop(columns="site"), FAST_OPTIONS | task | {"permutations": 19}
    dropped = study(frame, **options | {"drop": [task["drop"], "age"]})
    assert dropped.headline.p_value == 0.05
    assert {finding.feature for finding in dropped.findings} == {"x2", "x3"}
    assert dropped.design.likely_confounds == ["age"]
    assert "--covariates age" in dropped.verdict

    adjusted = study(frame, **options, covariates="age,sex")
    assert adjusted.headline.p_value > 0.05
    assert "no evidence that the features add to age and sex" in adjusted.verdict
    assert (adjusted.findings, adjusted.features_are_findings) == ([], False)
    assert adjusted.gain_over_covariates.interval[0] < 0


@pytest.mark.parametrize("task", TASKS)
def test_study_detects_features_that_add_to_covariates(task):
    results = study(make_patient_table(160, adds=3), **FAST_OPTIONS | task | {"permutations": 19}, covariates="age,sex")
    covariate_baseline = next(baseline for baseline in results.baselines if baseline.name == "covariates alone")
    assert results.gain_over_covariates.value == pytest.approx(results.headline.score - covariate_baseline.score)
    assert results.gain_over_covariates.interval[0] > 0
    assert "The features add to age and sex" in results.verdict
    assert "conditional on the covariates" in results.verdict
    assert {finding.feature for finding in results.findings} == {"x0", "x1"}


def test_nonlinear_covariate_effect_gives_no_findings_or_gain():
    rng = np.random.default_rng(0)
    age = rng.uniform(-2, 2, 200)
    frame = pd.DataFrame(age[:, None] ** 2 + 0.5 * rng.normal(size=(200, 6)), columns=[*"abcde", "score"])
    results = study(frame.assign(age=age), **FAST_OPTIONS | {"group": None}, target="score", covariates="age")
    assert results.findings == []
    assert results.gain_over_covariates.value < 0.03
    assert study(frame.assign(age=age), **FAST_OPTIONS | {"group": None}, target="score").design.likely_confounds == [
        "age"
    ]


def test_confounder_suggestion_depends_on_association_not_column_name():
    frame = make_patient_table().rename(columns={"age": "v1"}).drop(columns="site").assign(y0=np.arange(120) % 7 / 3)
    frame[["y1", "y2"]] = np.random.default_rng(1).normal(size=(120, 2))
    assert prepare_study(frame, **CLASSIFICATION_OPTIONS).design.likely_confounds == ["v1"]


@pytest.mark.parametrize("select", ["auto", "ga", "brute", "lda"])
def test_all_arms_use_covariates_without_counting_them_as_features(select, tmp_path):
    limit = {} if select == "lda" else {"max_features": 1}
    frame = make_patient_table(adds=2).drop(columns=["x2", "x3"])
    results = study(frame, **CLASSIFICATION_OPTIONS | {"select": select}, covariates="age,sex", out=tmp_path, **limit)
    assert results.data.features == len(results.features.names) == 5
    assert all(len(subset) == limit.get("max_features", 5) for subset in results.headline.fold_subsets)
    assert not {"age", "sex"} & {*results.headline.selected, *results.headline.magnitude}
    model = load_model(tmp_path)
    older = model.predict_proba(frame.assign(age=frame["age"] + 5))
    assert older[:, 0].mean() > model.predict_proba(frame)[:, 0].mean() + 0.02


def test_ablation_keeps_covariates():
    results = study(
        make_patient_table(80, adds=2),
        **CLASSIFICATION_OPTIONS | {"select": "auto"},
        covariates="age",
        ablate=["x0..x5"],
    )
    assert results.ablation[0].score > 0.7


@pytest.mark.parametrize("site", [{"ill": "York", "well": "Leeds"}, {"ill": 1, "well": 2}])
def test_study_raises_if_covariates_determine_label(site):
    frame = make_patient_table()
    with pytest.raises(ValueError, match="The covariates fix the label: site"):
        study(frame.assign(site=frame["label"].map(site)), **CLASSIFICATION_OPTIONS, covariates="age,site")
    with pytest.raises(ValueError, match="The covariates fix the label: thresholds on age"):
        study(
            frame.assign(age=frame["age"] + 100 * (frame["label"] == "ill")), **CLASSIFICATION_OPTIONS, covariates="age"
        )


@pytest.mark.parametrize(
    ("covariates", "message"),
    [("label", "is the target"), ("one", "which is constant"), ("town", "too many"), ("age..x5", "No feature is left")],
)
def test_study_raises_on_invalid_covariates(covariates, message):
    frame = make_patient_table(20)
    frame = frame.assign(one=1, town=frame["person"].str[::-1])[[*frame, "one", "town"]]
    options = CLASSIFICATION_OPTIONS | {"drop": "score" if covariates == "town" else "score,town"}
    with pytest.raises(ValueError, match=message):
        study(frame, **options, covariates=covariates)


def test_rows_with_missing_covariate_are_dropped_unless_filled_within_group():
    frame = make_patient_table()
    incomplete = frame.assign(age=frame["age"].mask((frame.index < 6) | (frame.index % 2 == 1)))
    incomplete.loc[0, "age"] = -999
    with pytest.warns(NetsieveWarning, match="6 of 120 rows lack a covariate"):
        results = study(incomplete, **CLASSIFICATION_OPTIONS, covariates="age", missing=-999)
    assert (
        results.predictions.predicted
        == study(frame[6:], **CLASSIFICATION_OPTIONS, covariates="age").predictions.predicted
    )


@pytest.mark.parametrize("seed", range(3))
def test_gain_is_measured_over_chance_for_matched_covariates(seed):
    frame = make_patient_table(30, seed=seed).assign(label=["ill", "well"] * 30).drop(columns=["person", "x2", "x3"])
    results = study(frame, **CLASSIFICATION_OPTIONS | {"group": None}, covariates="age,sex,site")
    assert results.baselines[1].score < 0.45
    assert results.gain_over_covariates.value == pytest.approx(results.headline.score - 0.5)
    assert "alone scored no better than guessing" in results.verdict


def test_numeric_site_covariate_is_not_treated_as_participant_id():
    frame = (
        make_patient_table(120, rows=1, sites=range(100, 130))
        .rename(columns={"site": "hospital_id"})
        .drop(columns="person")
    )
    assert prepare_study(
        frame, **CLASSIFICATION_OPTIONS | {"group": None}, covariates="hospital_id"
    ).table.covariates == ["hospital_id"]


def test_permutations_preserve_class_proportions_per_numeric_site():
    frame = make_patient_table(90, sites=range(1, 8))
    frame["label"] = np.where(frame["site"] + frame["age"] / 4 > 19, "ill", "well")
    prepared = prepare_study(frame, **CLASSIFICATION_OPTIONS, covariates="site")
    assert "site" in prepared.table.categories
    observed = prepared.plan.data.target.values
    permuted = np.array([prepared.plan.get_dataset(permutation).target.values for permutation in range(1, 30)])
    assert (permuted != observed).mean() > 0.1
    by_site = pd.DataFrame(permuted.T).groupby(frame["site"]).mean().mean(axis=1)
    np.testing.assert_allclose(by_site, pd.Series(observed).groupby(frame["site"]).mean(), atol=0.1)


@pytest.mark.parametrize("one_score", [True, False])
def test_permuted_scores_preserve_covariance_with_covariates(one_score):
    frame = make_regression_table(30, 3, one_score=one_score)
    plan = prepare_study(frame, **FAST_OPTIONS, target="label", covariates="x0").plan
    observed, permuted = (plan.get_dataset(permutation).target for permutation in (0, 1))
    terms = plan.permuter.average_within_units(build_covariate_terms(plan.data))
    np.testing.assert_allclose(permuted.values @ terms, observed.values @ terms, atol=1e-6)
    assert permuted.values.std() == pytest.approx(observed.values.std())
    assert permuted.is_constant_within(plan.data.grouping.subjects) == one_score
    assert np.abs(permuted.values - observed.values).mean() > 2


@pytest.mark.parametrize("shuffle", ["rows", "blocks"])
def test_within_group_permutations_preserve_label_counts_and_covariate_association(shuffle):
    frame = make_classification_table(12, 16, effect=3)
    plan = prepare_study(frame, **FAST_OPTIONS, target="label", covariates="x0", shuffle=shuffle).plan
    permuted = pd.Series(plan.get_dataset(1).target.values)
    assert (permuted.groupby(frame["person"]).sum() == 8).all()
    assert 0.85 * frame["x0"].corr(frame["label"]) < frame["x0"].corr(permuted)
    assert (permuted != frame["label"]).any()


def test_scale_within_group_does_not_scale_covariates(tmp_path):
    frame = make_classification_table(10, 6).assign(age=np.repeat(np.arange(10) * 3.0 + 30, 6))
    prepared = prepare_study(frame, **FAST_OPTIONS, target="label", covariates="age", scale_within_group=True)
    np.testing.assert_array_equal(prepared.plan.data.values[:, -1], frame["age"])
    study(frame, **FAST_OPTIONS, target="label", covariates="age", scale_within_group=True, out=tmp_path)
    model = load_model(tmp_path)
    np.testing.assert_allclose(model.extract_values(model._load_table(frame, {})), prepared.plan.data.values)


def test_voice_features_add_nothing_to_covariates_for_label_derived_from_sex(shared):
    frame = pd.read_csv(shared / "continuous" / "pd_telemonitoring.csv").groupby("group").head(8)
    flipped = np.random.default_rng(0).choice(frame["group"].unique(), 8, replace=False)
    frame["label"] = (frame["x1"] > frame["x1"].min()) ^ frame["group"].isin(flipped)
    options = FAST_OPTIONS | {"target": "label", "group": "group", "permutations": 39}
    assert study(frame, **options).headline.p_value <= 0.05
    adjusted = study(frame, **options, covariates="x0,x1")
    assert adjusted.headline.p_value > 0.05
    assert adjusted.findings == []
