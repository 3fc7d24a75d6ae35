"""Calibration of predicted probabilities and coverage of prediction intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import RadiusNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from netsieve import FeedForwardClassifier, load_model, study
from netsieve.inference.diagnostic_metrics import _compute_auc_and_influences
from netsieve.inference.prediction_intervals import fit_interval_curves
from tests.helpers import make_classification_table, make_patient_table, make_regression_table

pytestmark = [
    pytest.mark.usefixtures("skip_slow_steps"),
    pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning"),
]
OPTIONS = {"target": "label", "group": "person", "permutations": 0, "repeats": 1, "folds": 3}
WEIGHTS = {"ill": 9, "well": 1}


def make_rare_class_table(row_count=300, seed=0):
    return make_patient_table(row_count, rows=1, share=0.1, seed=seed).drop(columns=["score", "age", "x2", "x3"])


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(class_weight=WEIGHTS),
        RandomForestClassifier(20, class_weight="balanced", max_depth=3),
        LinearDiscriminantAnalysis(priors=[0.5, 0.5]),
        BaggingClassifier(LogisticRegression(class_weight="balanced"), 3),
        FeedForwardClassifier(2, class_weight=WEIGHTS, max_epochs=30),
    ],
    ids=lambda model: type(model).__name__,
)
def test_mean_probability_matches_prevalence_for_any_class_weighting(model):
    results = study(make_rare_class_table(), **OPTIONS, model=model)
    rows = results.predictions_table()
    assert rows["probability_ill"].mean() == pytest.approx(0.1, abs=0.04)
    assert (rows["prediction"] == "ill").mean() > 0.15  # recalibration does not change the predicted classes
    assert results.people_table()["prediction"].tolist() == rows["prediction"].tolist()


def test_saved_model_keeps_recalibration(tmp_path):
    study(make_rare_class_table(), **OPTIONS, model=LogisticRegression(class_weight=WEIGHTS), out=tmp_path)
    model, new_table = load_model(tmp_path), make_rare_class_table(2000, seed=1)
    assert model.predict_proba(new_table)[:, 0].mean() == pytest.approx(0.1, abs=0.03)
    assert model.predict_proba(new_table, prevalence="ill=0.3")[:, 0].mean() == pytest.approx(0.3, abs=0.06)
    assert (
        model.predictions_table(new_table, group="person")["prediction"]
        .value_counts()
        .equals(model.predictions_table(new_table)["prediction"].value_counts())
    )


def test_unweighted_model_is_not_recalibrated(tmp_path):
    results = study(make_rare_class_table(), **OPTIONS, model=LogisticRegression(), out=tmp_path)
    assert (results.predictions.fold_shares, load_model(tmp_path).prevalence.adjustment) == ([], None)


def test_recalibration_does_not_use_held_out_labels():
    table = make_rare_class_table(120).assign(fold=np.arange(120) % 3)
    flipped = table.assign(label=table["label"].mask(table["fold"] == 0, table["label"][::-1].to_numpy()))
    options = OPTIONS | {"folds": None, "fold_column": "fold", "model": LogisticRegression(class_weight=WEIGHTS)}
    before, after = (study(variant, **options).predictions_table()["probability_ill"] for variant in (table, flipped))
    assert before[table["fold"] == 0].equals(after[table["fold"] == 0])
    assert not before[table["fold"] == 1].equals(after[table["fold"] == 1])


def test_study_succeeds_if_model_cannot_fit_inner_fold():
    model = make_pipeline(PCA(20), LogisticRegression())
    assert (
        study(make_classification_table(30, 1, features=25, one_label=True), **OPTIONS, model=model).headline.score
        > 0.5
    )


def test_estimator_cannot_modify_study_data():
    table = make_regression_table()
    mutating, copying = (study(table, **OPTIONS, model=PLSRegression(2, copy=copy)) for copy in (False, True))
    assert mutating.predictions_table()["label"].tolist() == table["label"].tolist()
    assert mutating.headline.score == pytest.approx(copying.headline.score)

    def mutate_input(X):
        X *= -1
        return X

    models = [make_pipeline(FunctionTransformer(mutate_input), LogisticRegression()), LogisticRegression()]
    first, second = study(make_classification_table(), **OPTIONS, model=models).arms
    assert first.score == second.score > 0.8


class NanClassifier(LogisticRegression):
    def predict_proba(self, X):
        return np.full((len(X), 2), np.nan)


@pytest.mark.parametrize(
    ("make_table", "model"),
    [(make_regression_table, RadiusNeighborsRegressor(0.1)), (make_classification_table, NanClassifier())],
)
@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors")
def test_study_raises_naming_estimator_that_predicts_nan(make_table, model):
    with pytest.raises(ValueError, match=f"{type(model).__name__} predicted NaN"):
        study(make_table(), **OPTIONS, model=model)


@pytest.mark.parametrize("transform", [np.exp, np.positive, lambda values: -np.exp(values)])
def test_prediction_interval_has_nominal_coverage_per_quintile(transform):
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, 20_000)) * [[0.6], [0.4]]
    predictions, outcomes = transform(signal), transform(signal + noise)
    curves = fit_interval_curves(predictions[None, :1000], outcomes[:1000], np.arange(1000))
    lows, highs = curves.compute_bounds(predictions).T
    is_covered = (lows <= outcomes) & (outcomes <= highs)
    np.testing.assert_allclose(is_covered[np.argsort(predictions)].reshape(5, -1).mean(axis=1), 0.9, atol=0.04)
    assert ((lows <= predictions) & (predictions <= highs)).all()
    assert (lows.min() >= 0) == (outcomes.min() >= 0)


@pytest.mark.parametrize("predictions", [np.zeros(12), np.arange(12.0)], ids=["constant", "perfect"])
def test_prediction_interval_is_finite_for_degenerate_predictions(predictions):
    curves = fit_interval_curves(predictions[None], np.arange(12.0), np.arange(12))
    assert np.isfinite(curves.compute_bounds(predictions)).all()


def test_saved_prediction_interval_widens_with_skewed_outcome(tmp_path):
    table = make_regression_table(150, 1, effect=2, one_score=True)
    study(table.assign(label=np.exp(table["label"] / 12)), **OPTIONS, select="none", out=tmp_path)
    rows = load_model(tmp_path).predictions_table(table).sort_values("prediction")
    widths = rows["prediction_high"] - rows["prediction_low"]
    assert widths[-30:].mean() > 2 * widths[:30].mean()
    assert (rows["prediction_low"] >= rows["prediction"].clip(upper=0)).all()


@pytest.mark.parametrize("case_count", [3, 10, 50])
def test_auc_variance_matches_delong_estimate(case_count):
    is_case = np.arange(100) < case_count
    values = np.random.default_rng(0).normal(size=100) + is_case
    wins = pd.DataFrame(rankdata(values)[is_case, None] > rankdata(values)[~is_case])
    expected = wins.mean(axis=1).var() / case_count + wins.mean(axis=0).var() / (100 - case_count)
    assert np.square(_compute_auc_and_influences(is_case, values)[1]).sum() == pytest.approx(expected)


def test_prediction_interval_covers_top_quintile_of_zero_heavy_counts():
    rng = np.random.default_rng(0)
    predictions = np.exp(1.5 + 0.5 * rng.normal(size=20_000))
    outcomes = rng.poisson(rng.exponential(np.minimum(predictions, 7)))  # predictions above 7 are overestimates
    lows, highs = (
        fit_interval_curves(predictions[None, :600], outcomes[:600], np.arange(600)).compute_bounds(predictions).T
    )
    is_top = predictions > np.quantile(predictions, 0.8)
    assert np.mean(((lows <= outcomes) & (outcomes <= highs))[is_top]) > 0.85
