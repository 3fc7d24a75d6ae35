"""Evaluation of a saved model on an external cohort."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from netsieve import Evaluation, NetsieveWarning, evaluate, load_model, study
from netsieve.api import study_workflow
from tests.helpers import FIXTURES, make_classification_table, make_patient_table

FAST_OPTIONS = {"group": "person", "select": "none", "repeats": 1, "permutations": 0}


def train_model(frame, **options):
    prepared = study_workflow.prepare_study(frame, **FAST_OPTIONS | options)
    with study_workflow.open_local_workers(study_workflow.WorkItemRunner(prepared.plan), 1, None, 0) as workers:
        outcomes = study_workflow.StudyRun(prepared.plan, 0, workers).collect_observed_outcomes()
    return study_workflow.ResultsBuilder(prepared, outcomes).build_model()


@pytest.fixture(scope="module")
def model():
    return train_model(make_patient_table(80, adds=1), target="label", drop="score", positive="ill", covariates="site")


@pytest.fixture
def cohort():
    return make_patient_table(50, rows=3, adds=1, seed=1)


@pytest.fixture
def evaluate_arguments(model, cohort, tmp_path):
    (tmp_path / "model.json").write_text(model.model_dump_json())
    cohort.to_csv(tmp_path / "new.csv", index=False)
    return "evaluate", "model.json", "new.csv"


def test_evaluate_metrics_match_sklearn_on_exported_predictions(model, cohort, evaluate_arguments, netsieve, tmp_path):
    command_result = netsieve(*evaluate_arguments, "--group", "person", "--by", "sex", "--out", "out")
    evaluation, rows, group_rows = (
        Evaluation.load("out"),
        pd.read_csv("out/predictions.csv"),
        pd.read_csv("out/people.csv"),
    )
    assert evaluation.verdict in command_result.out
    assert "better than chance" in evaluation.verdict
    np.testing.assert_allclose(rows["probability_ill"], model.predict_proba(cohort)[:, 0])
    assert evaluation.score == pytest.approx(metrics.balanced_accuracy_score(cohort["label"], model.predict(cohort)))
    is_ill = group_rows["label"] == "ill"
    assert evaluation.people.sensitivity.value == pytest.approx((group_rows["prediction"][is_ill] == "ill").mean())
    assert evaluation.people.auc.value == pytest.approx(metrics.roc_auc_score(is_ill, group_rows["probability_ill"]))
    assert evaluation.people.brier.value == pytest.approx(
        metrics.brier_score_loss(is_ill, group_rows["probability_ill"])
    )
    assert [subgroup.name for subgroup in evaluation.subgroups] == ["sex: f", "sex: m", "site: Leeds", "site: York"]
    assert {path.stem for path in tmp_path.glob("out/figures/*.pdf")} == {"roc", "calibration", "subgroups", "shifts"}
    assert not any(shift.has_shifted for shift in evaluation.shifts)


def test_evaluate_reports_regression_errors_for_continuous_target(cohort):
    model = train_model(make_patient_table(80, adds=1), target="score", drop="label")
    evaluation = evaluate(model, cohort.assign(total=cohort["score"] + 3), group="person", target="total")
    assert evaluation.score == pytest.approx(metrics.r2_score(cohort["score"] + 3, model.predict(cohort)))
    assert evaluation.people.mean_error.interval[0] < -3 < evaluation.people.mean_error.interval[1] < 0
    assert set(evaluation.figures()) == {"predicted", "shifts"}


def test_evaluate_scores_by_row_if_labels_vary_within_participants():
    evaluation = evaluate(
        train_model(make_classification_table(), target="label"), make_classification_table(seed=1), group="person"
    )
    assert evaluation.people is None
    assert evaluation.rows.recall["1"].total == 32
    assert evaluation.interval[0] > 0.5


@pytest.mark.parametrize(("label", "defined_index", "undefined_index"), [("ill", 0, 1), ("well", 1, 0)])
def test_evaluate_reports_recall_but_no_score_for_single_class(
    model, cohort, label, defined_index, undefined_index, tmp_path
):
    evaluation = evaluate(model, cohort[cohort["label"] == label], group="person", out=tmp_path)
    recalls = evaluation.people.sensitivity, evaluation.people.specificity
    assert (evaluation.score, evaluation.interval, evaluation.people.auc, recalls[undefined_index]) == (None,) * 4
    assert recalls[defined_index].count_text in evaluation.verdict
    assert recalls[defined_index].count_text in (tmp_path / "report.html").read_text("utf-8")


def test_evaluate_reports_no_score_for_single_participant(model, cohort):
    assert evaluate(model, cohort[:3], group="person").score is None


def test_evaluate_reports_shifts_and_new_categories_but_raises_on_unit_mismatch(model, cohort):
    shifted_cohort = cohort.assign(x0=cohort["x0"] + 3, site=cohort["site"].map({"York": "Oslo", "Leeds": "Bergen"}))
    with pytest.warns(NetsieveWarning):
        shifted = {
            shift.feature: shift
            for shift in evaluate(model, shifted_cohort, group="person").shifts
            if shift.has_shifted
        }
    assert set(shifted) == {"x0", "site"}
    assert shifted["x0"].description.startswith("higher by")
    assert shifted["site"].description == "100% in new categories"
    with pytest.raises(ValueError, match="other units: x0"):
        evaluate(model, cohort.assign(x0=cohort["x0"] * 1000), group="person")


def test_evaluate_warns_on_training_rows(model):
    with pytest.warns(NetsieveWarning, match="the very rows that the model learned from"):
        evaluate(model, make_patient_table(80, adds=1)[:-2], group="person")


def test_evaluate_does_not_mistake_bounded_scales_for_training_rows():
    first, second = (make_classification_table(30, 2, seed=seed) for seed in (0, 1))
    for table in first, second:
        table.loc[:, "x0":] = table.loc[:, "x0":].clip(-0.5, 1.5)
    assert evaluate(train_model(first, target="label"), second, group="person").answer == "Yes"


def test_evaluate_detects_training_rows_scaled_within_group():
    with pytest.warns(NetsieveWarning, match="the very rows"):
        evaluation = evaluate(
            train_model(make_classification_table(), target="label", scale_within_group=True),
            make_classification_table(),
            group="person",
        )
    assert (evaluation.answer, "better than chance" in evaluation.verdict) == ("Cannot tell", False)


def test_evaluate_accepts_recased_or_missing_labels_but_raises_on_unknown_class(model, cohort):
    relabelled = cohort.assign(label=cohort["label"].str.upper().mask(cohort.index < 3))
    evaluation = evaluate(model, relabelled, group="person")
    assert evaluation.score == evaluate(model, cohort[3:], group="person").score
    assert "3 rows with no label left out" in " ".join(evaluation.notes)
    with pytest.raises(ValueError, match=r"'unsure' in row .*the model's classes are ill, well"):
        evaluate(model, cohort.assign(label=cohort["label"].mask(cohort.index < 3, "unsure")), group="person")
    with pytest.raises(ValueError, match="--target COL"):
        evaluate(model, cohort.drop(columns="label"), group="person")


def test_evaluate_command_requires_group_option_for_repeated_ids(evaluate_arguments, netsieve):
    assert "by person: --group person" in netsieve(*evaluate_arguments).err
    assert "give: --group person" in netsieve(*evaluate_arguments, "--no-groups").err


@pytest.mark.usefixtures("skip_slow_steps")
def test_evaluate_replaces_only_unedited_output_of_same_evaluation(model, cohort, tmp_path, monkeypatch):
    monkeypatch.setattr("netsieve.api.evaluation_workflow.build_evaluation_files", lambda _: {})
    study(make_classification_table(), **FAST_OPTIONS, target="label", out=tmp_path / "study")
    with pytest.raises(ValueError, match="holds a study"):
        evaluate(model, cohort, group="person", out=tmp_path / "study", overwrite=True)
    for by in None, "sex":
        evaluate(model, cohort, group="person", out=tmp_path / "out", by=by)
    with pytest.raises(ValueError, match="something other than"):
        evaluate(model, cohort[6:], group="person", out=tmp_path / "out")
    (tmp_path / "out" / "people.csv").write_text("notes")
    with pytest.raises(ValueError, match="has been edited"):
        evaluate(model, cohort, group="person", out=tmp_path / "out")


def test_evaluate_imports_neither_numba_nor_sklearn(evaluate_arguments, tmp_path):
    code = (
        "import sys, netsieve; netsieve.evaluate('model.json', 'new.csv', group='person');"
        "assert not {'numba', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("path", sorted(FIXTURES.parent.rglob("model.json")), ids=lambda path: path.parent.name)
def test_evaluate_accepts_every_stored_model_format(path):
    model, rng = load_model(path), np.random.default_rng(0)
    scalings = {saved_input.feature: saved_input for saved_input in model.inputs}
    columns = {
        feature.name: rng.choice(feature.categories, 40)
        if feature.categories
        else scalings[index].centre + rng.normal(size=40) / scalings[index].factor
        for index, feature in enumerate(model.features)
    }
    cohort = pd.DataFrame(columns).assign(**{name: np.arange(40) // 2 for name in model.id_columns})
    options = {"allow": list(columns)}
    with warnings.catch_warnings(action="ignore", category=NetsieveWarning):
        cohort[model.target] = model.predict(cohort, **options)
        assert evaluate(model, cohort, group=model.id_columns[0], **options).score == pytest.approx(1)


@pytest.mark.parametrize(("target", "other_target"), [("label", "score"), ("score", "label")])
@pytest.mark.parametrize("adds", [0, 2])
def test_evaluate_with_covariates_answers_whether_features_add(target, other_target, adds, tmp_path):
    model = train_model(make_patient_table(150, adds=adds), target=target, drop=other_target, covariates="age,sex")
    (tmp_path / "model.json").write_text(model.model_dump_json())
    evaluation = evaluate(tmp_path, make_patient_table(300, adds=adds, seed=1), group="person", out=tmp_path / "out")
    assert "That is better than" in evaluation.verdict  # age alone beats chance
    assert (evaluation.answer == "Yes") == bool(adds)
    assert evaluation.gain_over_covariates.value == pytest.approx(
        evaluation.score - evaluation.comparison.covariates_alone.value
    )
    assert "A regression on age and sex alone scored" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_saved_covariate_baseline_matches_linear_regression():
    training, new_table = make_patient_table(300, rows=1), make_patient_table(200, rows=1, seed=1)
    model = train_model(training, target="score", drop="label", covariates="age")
    coefficients = np.polyfit(training["age"], training["score"], 1)
    expected = metrics.r2_score(new_table["score"], np.polyval(coefficients, new_table["age"]))
    assert evaluate(model, new_table, group="person").comparison.covariates_alone.value == pytest.approx(
        expected, abs=0.02
    )


def test_evaluate_reports_limitation_without_saved_covariate_baseline(model, cohort):
    evaluation = evaluate(model.model_copy(update={"reference": None}), cohort, group="person")
    assert evaluation.comparison is None
    assert "does not show that the features add" in evaluation.verdict


def test_load_model_raises_on_inconsistent_covariate_baseline(model, tmp_path):
    edited = model.reference.model_copy(update={"weights": model.reference.weights[1:]})
    (tmp_path / "model.json").write_text(model.model_copy(update={"reference": edited}).model_dump_json())
    with pytest.raises(ValueError, match="reference does not fit"):
        load_model(tmp_path)


def test_evaluate_reports_constant_offset_in_target(cohort):
    model = train_model(make_patient_table(80, adds=1), target="score", drop="label")
    same, offset = (evaluate(model, cohort.assign(score=cohort["score"] + shift), group="person") for shift in (0, 15))
    assert offset.correlation == pytest.approx(same.correlation)
    assert ("too low by" in same.verdict, "too low by" in offset.verdict) == (False, True)
