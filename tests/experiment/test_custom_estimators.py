"""Built-in scikit-learn models and custom estimators as study arms."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC

from netsieve import CasperClassifier, load_model, study
from netsieve.api.study_workflow import prepare_study
from netsieve.experiment.planning.custom_estimators import CustomEstimator
from tests.helpers import dump_without_timings, make_classification_table, make_patient_table, make_regression_table

pytestmark = pytest.mark.usefixtures("skip_slow_steps")
BASE_OPTIONS = {"target": "label", "group": "person", "permutations": 0, "repeats": 1, "folds": 3}


def test_named_model_is_headline_without_selection_and_gets_p_value():
    results = study(make_classification_table(), **BASE_OPTIONS | {"permutations": 19}, model="logistic")
    assert [(arm.name, arm.model, arm.p_value) for arm in results.arms] == [("none", "logistic", 0.05)]
    assert results.baselines[1].difference_from_headline.value == 0  # the same model
    assert study(make_regression_table(), **BASE_OPTIONS, model="logistic").headline.model == "ridge"


@pytest.mark.parametrize("make_table", [make_classification_table, make_regression_table])
def test_arms_and_baselines_are_exported_and_compared_with_headline(make_table):
    results = study(make_table(), **BASE_OPTIONS, model="svm,default,ffnn,forest", hidden="2,3", select="none")
    names = ["none-svm", "none-default", "none-ffnn-2", "none-ffnn-3", "none-forest"]
    assert [arm.name for arm in results.arms] == names
    predictions = results.predictions_table()
    metric = metrics.balanced_accuracy_score if make_table is make_classification_table else metrics.r2_score
    for arm in *results.arms[1:], results.baselines[-1]:
        assert arm.score == pytest.approx(metric(predictions["label"], predictions[f"prediction_{arm.name}"]))
        low, high = arm.difference_from_headline.interval
        assert low < arm.difference_from_headline.value == pytest.approx(arm.score - results.headline.score)
        assert arm.difference_from_headline.value < high


@pytest.mark.parametrize(
    ("make_table", "model", "select"),
    [
        (make_classification_table, "logistic", "none"),
        (make_classification_table, "logistic", "auto"),
        (make_classification_table, LinearSVC(class_weight="balanced"), "lda"),
        (lambda: make_classification_table(classes=3, rows=9), LinearDiscriminantAnalysis(), "none"),
        (
            make_classification_table,
            make_pipeline(StandardScaler(), PCA(3), LogisticRegression(class_weight="balanced")),
            "none",
        ),
        (make_classification_table, CasperClassifier(hidden=2), "none"),
        (make_regression_table, "logistic", "none"),
        (make_regression_table, ElasticNet(0.1), "auto"),
    ],
)
def test_saved_linear_model_reproduces_fitted_outputs(make_table, model, select, tmp_path):
    frame, options = make_table(), BASE_OPTIONS | {"model": model, "select": select}
    assert study(frame, **options, out=tmp_path).has_model
    plan = prepare_study(frame, **options).plan
    final_fit_item = next(item for item in plan.list_work_items(0) if item.fold is None)
    fitted = plan.specs[0].procedure.fit_predictor(plan.data, plan.derive_item_seed(final_fit_item)).predictor
    saved = load_model(tmp_path)
    np.testing.assert_allclose(
        saved.to_predictor(saved.head).compute_outputs(frame[saved.feature_names_in_].to_numpy()),
        fitted.compute_outputs(plan.data.values),
        atol=1e-3,
    )


@pytest.mark.parametrize(
    "model",
    [
        "svm",
        RandomForestClassifier(5),
        KNeighborsClassifier(),
        make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
    ],
)
def test_unsupported_model_is_not_saved_and_stale_model_is_removed(model, tmp_path):
    study(make_classification_table(), **BASE_OPTIONS, model="logistic", out=tmp_path)
    results = study(make_classification_table(), **BASE_OPTIONS, model=model, out=tmp_path, overwrite=True)
    assert "There is no saved model" in " ".join(results.remarks)
    with pytest.raises(ValueError, match="has no saved model"):
        load_model(tmp_path / "model.json")


def test_custom_threshold_applies_to_participant_predictions():
    results = study(
        make_patient_table(rows=1),
        **BASE_OPTIONS,
        drop="score",
        model=FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
    )
    assert results.people.score.value == pytest.approx(results.headline.score)
    assert results.people.recall["ill"].value > 0.9 > results.people.recall["well"].value


def test_fitted_estimator_is_refitted_and_frozen_estimator_raises():
    frame = make_classification_table(effect=0)
    fitted = KNeighborsClassifier(1).fit(frame.iloc[:, 2:], frame["label"])
    assert study(frame, **BASE_OPTIONS, model=fitted).headline.score < 0.7
    with pytest.raises(ValueError, match="may have seen the held-out participants"):
        study(frame, **BASE_OPTIONS, model=FrozenEstimator(fitted))


def test_study_resumes_only_with_same_estimator_parameters_and_code(tmp_path, add_work_item_hook):
    def make_model(step, alpha=1):
        return make_pipeline(FunctionTransformer(step), LogisticRegression(alpha=alpha))

    first = study(make_classification_table(), **BASE_OPTIONS, model=make_model(lambda X: X * 2), out=tmp_path)
    assert "model=[Pipeline(" in first.command
    add_work_item_hook(lambda *_: pytest.fail("a completed work item was rerun"))
    resumed = study(make_classification_table(), **BASE_OPTIONS, model=make_model(lambda X: X * 2), out=tmp_path)
    assert dump_without_timings(resumed) == dump_without_timings(first)
    for other in make_model(lambda X: X * 3), make_model(lambda X: X * 2, alpha=2):
        with pytest.raises(ValueError, match="holds something other than this study"):
            study(make_classification_table(), **BASE_OPTIONS, model=other, out=tmp_path)


def test_custom_estimator_gives_same_results_in_worker_processes(force_processes, monkeypatch):
    options = BASE_OPTIONS | {"permutations": 5, "model": make_pipeline(FunctionTransformer(lambda X: -X), SVC())}
    results = study(make_classification_table(), **options, jobs=2)
    assert force_processes
    monkeypatch.undo()
    assert results.headline.null_scores == study(make_classification_table(), **options, jobs=1).headline.null_scores


def test_custom_estimator_equality_depends_on_closures_and_globals():
    def make_with_closure(step):
        return CustomEstimator.from_estimator(make_pipeline(FunctionTransformer(lambda X: step(X)), SVC()))

    def make_with_global(n_columns):
        return CustomEstimator.from_estimator(
            make_pipeline(FunctionTransformer(eval("lambda X: X[:, :K]", {"K": n_columns})), SVC())
        )

    def make_with_scorer(score):
        return CustomEstimator.from_estimator(
            GridSearchCV(SVC(), {"C": [1]}, scoring=metrics.make_scorer(lambda *_: score))
        )

    for make_estimator, first, second in (
        (make_with_closure, np.tanh, np.abs),
        (make_with_global, 2, 3),
        (make_with_scorer, 0, 1),
    ):
        assert make_estimator(first) == make_estimator(first) != make_estimator(second)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), GridSearchCV(LogisticRegression(class_weight="balanced"), {"alpha": [1]})),
        CalibratedClassifierCV(LogisticRegression(class_weight="balanced")),
        RandomForestClassifier(30, class_weight="balanced"),
    ],
)
def test_probabilities_are_prior_corrected_once(model):
    results = study(make_patient_table(300, rows=1, share=0.1, adds=1), **BASE_OPTIONS, drop="score", model=model)
    assert 0.07 < results.predictions_table()["probability_ill"].mean() < 0.19


def test_estimators_of_same_class_get_distinct_arm_names():
    results = study(make_classification_table(), **BASE_OPTIONS, model=[SVC(C=1e-3), SVC(), "logistic"])
    assert [arm.name for arm in results.arms] == ["none-SVC", "none-SVC2", "none-logistic"]
    assert "SVC(C=0.001)" in results.headline.description


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC, "scikit-learn estimators such as"),
        (ElasticNet(), "ElasticNet predicts a continuous outcome, but the target is classes"),
        (make_pipeline(make_column_transformer((StandardScaler(), ["x0"])), SVC()), "has no column names"),
    ],
)
def test_study_raises_on_incompatible_estimator(model, message):
    with pytest.raises(ValueError, match=message):
        study(make_classification_table(), **BASE_OPTIONS, model=model)


def make_biased_estimators(label):
    weights = {label: 1000}
    return [
        LogisticRegression(class_weight=weights),
        make_pipeline(StandardScaler(), LinearSVC(class_weight={label: 1e5}, C=1e-5)),
        GridSearchCV(LogisticRegression(), [{"class_weight": [weights]}], cv=2),
        FixedThresholdClassifier(LogisticRegression(), threshold=1e-9, pos_label=label),
        CasperClassifier(class_weight={label: 1e6}, max_epochs=5, random_state=0),
    ]


@pytest.mark.parametrize(("upweighted", "other"), [(1, 2), (1, 0), ("well", "ill"), (False, True)])
def test_estimator_parameters_use_original_class_labels(upweighted, other):
    table = make_classification_table()
    table["label"] = np.where(np.random.default_rng(0).random(len(table)) < 0.5, upweighted, other)
    results = study(table, **BASE_OPTIONS, model=make_biased_estimators(upweighted))
    class_index = results.data.classes.index(str(upweighted))
    assert [arm.recall[class_index] > 0.9 and arm.recall[1 - class_index] < 0.3 for arm in results.arms] == [True] * 5


def test_prepare_study_raises_on_class_weight_for_unknown_class():
    with pytest.raises(ValueError, match="class_weight names 'lost'"):
        prepare_study(make_classification_table(), **BASE_OPTIONS, model=LogisticRegression(class_weight={"lost": 2}))
