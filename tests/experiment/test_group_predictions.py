"""Participant-level and subgroup metrics, and probability calibration."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from netsieve import Results, load_model, study
from netsieve.inference import diagnostic_metrics
from tests.helpers import FIXTURES, make_classification_table, make_patient_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")
BASE_OPTIONS = {"target": "label", "group": "person", "select": "none", "permutations": 0}
CLASSIFICATION_OPTIONS = BASE_OPTIONS | {"drop": "score"}


def test_participant_metrics_match_sklearn_on_people_csv(tmp_path):
    study(make_patient_table(50, rows=3), **CLASSIFICATION_OPTIONS, positive="ILL", out=tmp_path)
    assessment, predictions = Results.load(tmp_path).people, pd.read_csv(tmp_path / "people.csv")
    is_ill, is_predicted_ill = predictions["label"] == "ill", predictions["prediction"] == "ill"
    assert sorted(predictions["person"]) == sorted(set(make_patient_table(50)["person"]))
    assert (assessment.sensitivity.correct, assessment.sensitivity.total) == ((is_ill & is_predicted_ill).sum(), 20)
    assert assessment.sensitivity.value == pytest.approx(metrics.recall_score(is_ill, is_predicted_ill))
    assert assessment.specificity.value == pytest.approx(metrics.recall_score(~is_ill, ~is_predicted_ill))
    assert assessment.auc.value == pytest.approx(metrics.roc_auc_score(is_ill, predictions["balanced_ill"]))
    assert assessment.auc.value == pytest.approx(
        metrics.roc_auc_score(is_ill, predictions["probability_ill"]), abs=0.01
    )
    assert assessment.brier.value == pytest.approx(metrics.brier_score_loss(is_ill, predictions["probability_ill"]))
    assert metrics.auc(*np.transpose(assessment.curves[0].roc)) == pytest.approx(assessment.auc.value)
    assert sum(calibration_bin.observed.correct for calibration_bin in assessment.curves[0].calibration) == 20
    assert (is_predicted_ill == (predictions["balanced_ill"] > 0.5)).all()


def test_multiclass_participant_metrics_are_one_vs_rest():
    results = study(make_classification_table(30, 2, classes=3, one_label=True, effect=1), **BASE_OPTIONS, positive=0)
    assessment, table = results.people, results.people_table()
    recalls = metrics.recall_score(table["label"], table["prediction"], average=None)
    assert [recall.value for recall in assessment.recall.values()] == pytest.approx(recalls)
    assert assessment.specificity.value == pytest.approx((table["prediction"][table["label"] != "0"] != "0").mean())
    auc = metrics.roc_auc_score(table["label"], table.filter(like="balanced_"), multi_class="ovr")
    assert assessment.auc.value == pytest.approx(auc)
    errors = table.filter(like="probability_").to_numpy() - pd.get_dummies(table["label"]).to_numpy()
    assert assessment.brier.value == pytest.approx(np.square(errors).sum(axis=1).mean())
    assert {(finding.points_to, finding.effect < 0) for finding in results.findings} == {("0", True)}


def test_regression_reports_participant_metrics():
    results = study(make_patient_table(), **BASE_OPTIONS | {"target": "score", "drop": "label"})
    table = results.people_table()
    assert len(table) == 60
    assert results.people.score.value == pytest.approx(metrics.r2_score(table["label"], table["prediction"]))
    error = metrics.mean_absolute_error(table["label"], table["prediction"])
    assert results.people.mean_absolute_error.value == pytest.approx(error)


def test_participant_metrics_are_omitted_when_labels_vary_within_groups(tmp_path):
    study(make_patient_table(20), **CLASSIFICATION_OPTIONS, out=tmp_path)
    results = study(make_classification_table(), **BASE_OPTIONS, out=tmp_path, overwrite=True)
    assert results.people is None
    assert not (tmp_path / "people.csv").exists()


def test_positive_class_changes_effect_direction_but_not_predictions():
    frame = make_patient_table()
    default_results, positive_results = (
        study(frame, **CLASSIFICATION_OPTIONS, positive=positive) for positive in (None, "ill")
    )
    assert default_results.people.sensitivity is None
    assert positive_results.people.sensitivity == default_results.people.recall["ill"]
    assert [finding.effect for finding in positive_results.findings] == pytest.approx(
        [-finding.effect for finding in default_results.findings]
    )
    assert positive_results.findings[0].direction == "higher in ill"
    assert positive_results.predictions == default_results.predictions
    with pytest.raises(ValueError, match="--positive names 'sick', but the classes are ill, well"):
        study(frame, **CLASSIFICATION_OPTIONS, positive="sick")


def test_leave_one_out_auc_is_not_biased_by_fold_priors():
    frame = make_patient_table(24, rows=1).assign(x0=np.arange(24) % 2 * 1e-3)[["person", "label", "x0"]]
    frame = frame.sort_values("label").assign(x0=np.arange(24) % 2)
    results = study(frame, **BASE_OPTIONS | {"select": "auto"}, folds="loo", repeats=1)
    table = results.people_table()
    probability_auc = metrics.roc_auc_score(table["label"] == "ill", table["probability_ill"])
    assert results.people.auc.value >= probability_auc
    priors = np.array(results.predictions.fold_shares[0])[:, 0]
    assert sorted(priors) == pytest.approx([9 / 23] * 10 + [10 / 23] * 14)


@pytest.mark.parametrize("model", [None, "logistic", "svm", "forest"])
def test_mean_probability_matches_rare_class_prevalence(model):
    frame = make_patient_table(400, rows=1, share=0.04).drop(columns=["age", "x3"])
    results = study(frame, **CLASSIFICATION_OPTIONS, model=model)
    assert results.predictions_table()["probability_ill"].mean() == pytest.approx(0.04, abs=0.02)
    assert results.people.auc.value > 0.6
    assert (results.people_table()["prediction"] == "ill").mean() > 0.05  # the threshold is not 0.5
    threshold = float(re.search(r"predicts ill above a probability of (0\.\d+)", " ".join(results.remarks))[1])
    assert threshold == pytest.approx(0.04, abs=0.04 if model else 0)


def test_class_priors_count_participants_not_rows(tmp_path):
    frame = make_patient_table(40, rows=6, share=0.25)
    frame = frame[(frame["label"] == "ill") | (frame.index % 6 == 0)]
    assert study(frame, **CLASSIFICATION_OPTIONS, out=tmp_path).class_shares == pytest.approx([0.25, 0.75])
    table = load_model(tmp_path).predictions_table(make_patient_table(200, seed=1))
    assert ((table["prediction"] == "ill") == (table["probability_ill"] > 0.25)).all()


@pytest.mark.parametrize("select", ["auto", "none"])
def test_held_out_label_affects_neither_probability_nor_threshold(select):
    frame = make_patient_table(40).assign(fold=np.arange(80) // 2 % 4)
    changed = frame.copy()
    changed.loc[:1, "label"] = {"ill": "well", "well": "ill"}[frame["label"][0]]
    changed.loc[8:9, ["age", "sex"]] = 99, "x"  # another participant in the same fold
    options = CLASSIFICATION_OPTIONS | {
        "select": select,
        "fold_column": "fold",
        "covariates": "age,sex",
        "allow": "age",
    }
    before, after = (study(table, **options).people_table().drop(columns="label") for table in (frame, changed))
    pd.testing.assert_frame_equal(before[:1], after[:1])
    assert not before[1:2].equals(after[1:2])


class TestModelPrediction:
    @pytest.fixture
    def model(self, tmp_path):
        study(make_patient_table(), **CLASSIFICATION_OPTIONS, out=tmp_path / "study")
        make_patient_table(20, rows=3, seed=1).to_csv(tmp_path / "new.csv", index=False)
        return load_model(tmp_path / "study")

    @pytest.mark.parametrize("prevalence", [0.04, "4%", "ill=0.04", {"well": 0.96}, ["ill=0.04", "well=0.96"]])
    def test_prevalence_changes_odds_but_not_predicted_class(self, model, prevalence):
        new_rows = make_patient_table(20, seed=1)
        before, after = (model.predictions_table(new_rows, prevalence=value) for value in (None, prevalence))
        odds_before, odds_after = (table["probability_ill"] / table["probability_well"] for table in (before, after))
        np.testing.assert_allclose(odds_after / odds_before, (0.04 / 0.96) / (0.4 / 0.6))
        assert after["prediction"].equals(before["prediction"])

    @pytest.mark.parametrize(
        ("prevalence", "message"),
        [(4, "between 0 and 1"), ("flu=0.1", "the classes are"), ({"ill": 0.5, "well": 0.7}, "add up to 1.2")],
    )
    def test_predict_proba_raises_on_invalid_prevalence(self, model, prevalence, message):
        with pytest.raises(ValueError, match=message):
            model.predict_proba(make_patient_table(5), prevalence=prevalence)

    def test_predict_proba_raises_on_prevalence_with_ambiguous_class(self, model):
        with pytest.raises(ValueError, match="Say which of a, b is meant"):
            model.model_copy(update={"classes": ["a", "b"]}).predict_proba(make_patient_table(5), prevalence=0.1)

    def test_predict_command_averages_by_group_and_prints_priors(self, model, netsieve):
        result = netsieve("predict", "study", "new.csv", "--group", "PERSON", "--out", "out.csv")
        assert "40% for ill; 60% for well" in result.err
        by_row = model.predictions_table("new.csv").groupby("person")["probability_ill"].mean()
        by_participant = pd.read_csv("out.csv", index_col="person")
        pd.testing.assert_series_equal(by_participant["probability_ill"].sort_index(), by_row)
        assert ((by_participant["prediction"] == "ill") == (by_participant["probability_ill"] > 0.4)).all()

    def test_predict_command_overwrites_earlier_predictions_unless_edited(self, model, netsieve):
        for prevalence in "0.01", "0.5":
            assert netsieve("predict", "study", "new.csv", "--prevalence", prevalence, "--out", "out.csv").code == 0
        pd.read_csv("out.csv").assign(prediction="ill").to_csv("out.csv", index=False)
        assert "--overwrite" in netsieve("predict", "study", "new.csv", "--out", "out.csv").err

    def test_prevalence_raises_on_model_without_stored_priors(self):
        model = load_model(next(FIXTURES.rglob("model.json")))
        with pytest.raises(ValueError, match="does not record its class priors"):
            model.describe_assumptions(0.1)


def test_subgroup_scores_use_headline_predictions():
    frame = make_patient_table(70)
    frame.loc[:7, "site"] = "Hull"
    results = study(
        frame, **CLASSIFICATION_OPTIONS | {"drop": "score,site"}, repeats=1, by=["site", "age"], covariates="sex"
    )
    subgroups, predictions = {subgroup.name: subgroup for subgroup in results.subgroups}, results.predictions_table()
    assert [subgroup.column for subgroup in results.subgroups] == ["age"] * 3 + ["site"] * 3 + ["sex"] * 2
    york = predictions[frame["site"] == "York"]
    score = subgroups["site: York"].score
    assert score.value == pytest.approx(metrics.balanced_accuracy_score(york["label"], york["prediction"]))
    assert score.interval[0] < score.value < score.interval[1]
    assert subgroups["site: York"].people.recall["ill"].total == york["person"][york["label"] == "ill"].nunique()
    assert (subgroups["site: York"].caution, subgroups["site: Hull"].caution) == (None, "too few participants to tell")


def test_study_raises_on_missing_value_code_in_subgroup_column():
    frame = make_patient_table()
    frame.loc[:3, "age"] = 999
    with pytest.raises(ValueError, match="--missing 999"):
        study(frame, **BASE_OPTIONS, drop="score,age", by="age")


def test_subgroup_and_positive_options_reuse_completed_work(tmp_path, add_work_item_hook):
    study(make_patient_table(20), **CLASSIFICATION_OPTIONS, out=tmp_path)
    add_work_item_hook(lambda *_: pytest.fail("a completed work item was rerun"))
    assert study(make_patient_table(20), **CLASSIFICATION_OPTIONS, out=tmp_path, by="sex", positive="ill").subgroups


def test_patterns_extract_group_and_stimulus_from_one_id_column():
    frame = make_classification_table(6, 6).assign(video=np.tile(np.arange(6), 6))
    joined = frame.assign(person=frame["person"] + "_video" + frame["video"].astype(str)).drop(columns="video")
    results = study(joined, **BASE_OPTIONS, repeats=1, group_pattern="(.+)_", stimulus_pattern=r"video(\d+)")
    assert results.headline.score == study(frame, **BASE_OPTIONS, repeats=1, stimulus="video").headline.score
    assert "folds of stimuli" in results.design.outer_folds
    with pytest.raises(ValueError, match="give --group-pattern and --stimulus-pattern"):
        study(joined, **BASE_OPTIONS, stimulus_pattern="_(.+)")
    with pytest.raises(ValueError, match=r"--stimulus-pattern 'clip.*does not match"):
        study(joined, **BASE_OPTIONS, group_pattern="(.+)_", stimulus_pattern="clip(.+)")


@pytest.mark.parametrize("correct_count", [0, 3, 32, 40])
def test_proportion_interval_of_single_model_matches_clopper_pearson(correct_count):
    interval = diagnostic_metrics.compute_proportion_interval(np.arange(40) < correct_count, np.arange(40), 1)
    assert interval == pytest.approx(tuple(stats.binomtest(correct_count, 40).proportion_ci()))


def test_proportion_interval_is_unchanged_by_duplicate_rows():
    is_correct, group_codes = np.arange(40) < 32, np.arange(40)
    original, replicated = (
        diagnostic_metrics.compute_proportion_interval(is_correct.repeat(n), group_codes.repeat(n), 1) for n in (1, 3)
    )
    assert replicated == pytest.approx(original)


def test_estimate_auc_counts_ties_as_half_and_has_nonzero_interval_width():
    rng = np.random.default_rng(0)
    is_member, scores = rng.random((60, 1)) < 0.3, rng.integers(4, size=(60, 1)).astype(float)
    auc, _ = diagnostic_metrics.estimate_auc(is_member, scores, np.arange(60), 1)
    assert auc == pytest.approx(metrics.roc_auc_score(is_member, scores))
    auc, (low, high) = diagnostic_metrics.estimate_auc(is_member, is_member * 1.0, np.arange(60), 1)
    assert 0.8 < low < 0.97 < auc == high == 1
