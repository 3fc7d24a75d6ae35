import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from netsieve import (
    PCALDA,
    AutoRegressor,
    AutoSelector,
    BruteForceSelector,
    CascadeCorrelationRegressor,
    CasperClassifier,
    CasperRegressor,
    FeedForwardClassifier,
    FeedForwardRegressor,
    GeneticSelector,
)
from netsieve.learners.cascor import CascadeCorrelationClassifier
from netsieve.learners.network import Network
from tests.helpers import make_arrays, make_small_network


@parametrize_with_checks(
    [
        FeedForwardClassifier(),
        CasperClassifier(),
        CascadeCorrelationClassifier(),
        GeneticSelector(make_small_network(), generations=2),
        GeneticSelector(LogisticRegression(), generations=2, cv=2),
        BruteForceSelector(make_small_network(), drop=1, repeats=1),
        AutoSelector(),
        PCALDA(),
        FeedForwardRegressor(),
        CasperRegressor(),
        CascadeCorrelationRegressor(),
        AutoRegressor(),
        GeneticSelector(FeedForwardRegressor(max_epochs=100, learning_rate=0.05), generations=2),
    ]
)
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


def make_two_spirals():
    i = np.arange(97)
    points = (6.5 * (104 - i) / 104 * np.array([np.sin(i * np.pi / 16), np.cos(i * np.pi / 16)])).T
    return np.vstack([points, -points]), np.repeat([0, 1], 97)


def test_casper_fits_two_spirals_with_few_units():
    options = {"loss": "arctanh", "period_per_unit": 5, "weight_decay": 1e-3 / 194}
    fitted = [CasperClassifier(25, **options, random_state=seed).fit(*make_two_spirals()) for seed in range(20)]
    assert np.mean([model.score(*make_two_spirals()) == 1 for model in fitted]) >= 0.8
    assert np.mean([model.n_hidden_ for model in fitted]) < 15.2  # Cascade-Correlation's mean (Fahlman and Lebiere)


def test_casper_fits_two_spirals_by_default():
    assert CasperClassifier(hidden=25, random_state=0).fit(*make_two_spirals()).score(*make_two_spirals()) > 0.95


def test_cascor_fits_two_spirals_with_about_published_unit_count():
    fitted = [CascadeCorrelationClassifier(25, random_state=seed).fit(*make_two_spirals()) for seed in range(10)]
    assert sum(model.score(*make_two_spirals()) == 1 for model in fitted) >= 9
    assert np.mean([model.n_hidden_ for model in fitted]) <= 17


def test_cascor_adds_no_unit_on_linearly_separable_data():
    X, y, _ = make_arrays(effect=20)
    fitted = CascadeCorrelationClassifier(random_state=0).fit(X / 10, y)
    assert (fitted.n_hidden_, fitted.score(X / 10, y), fitted.feature_importances_.sum()) == (0, 1, pytest.approx(1))


@pytest.mark.parametrize("seed", range(5))
def test_cascor_keeps_accuracy_with_relu_units(seed):
    X, y = load_iris(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    assert CascadeCorrelationClassifier(10, activation="relu", random_state=seed).fit(X, y).score(X, y) > 0.97


@pytest.mark.parametrize("network", [CasperClassifier, CascadeCorrelationClassifier])
@pytest.mark.parametrize(
    "invalid",
    [
        {"step_factors": (1.2, 0.5)},
        {"step_factors": 0.5},
        {"step_limits": (50, 1e-6)},
        {"step_limits": (1,)},
        {"class_weight": {0: -1}},
        {"class_weight": {0: 0, 1: 0}},
        {"class_weight": {0: np.inf}},
        {"class_weight": {"typo": 2}},
        {"class_weight": "equal"},
    ],
)
def test_cascade_fit_raises_on_invalid_parameter(network, invalid):
    with pytest.raises(ValueError, match=next(iter(invalid))):
        network(**invalid).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("invalid", [np.nan, np.inf])
def test_predict_raises_on_non_finite_input(invalid, dtype):
    fitted = FeedForwardClassifier().fit([[0, 0], [1, 0]], [0, 1])
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        fitted.predict(np.array([[0, 0], [1, invalid]], dtype))


def test_fit_runs_all_epochs_without_tol():
    X, y, _ = make_arrays(effect=0, features=1, planted=1)
    assert FeedForwardClassifier(max_epochs=777, tol=None).fit(X, y).n_iter_ == 777
    assert FeedForwardClassifier(max_epochs=777, random_state=0).fit(X, y).n_iter_ < 777


def test_balanced_class_weight_equalises_class_priors():
    X, y = np.zeros((100, 1)), np.arange(100) < 10
    for class_weight, expected in (None, 0.1), ("balanced", 0.5):
        fitted = FeedForwardClassifier(class_weight=class_weight, tol=None).fit(X, y)
        assert fitted.predict_proba(X)[0, 1] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("rare, common", [("1", "0"), ("ill", "well"), (2, 1), (1.0, 0.0), (True, False)])
def test_class_weight_applies_to_named_class(rare, common):
    X, y = np.zeros((100, 1)), np.where(np.arange(100) < 10, rare, common)
    fitted = FeedForwardClassifier(class_weight={rare: 3}, tol=None, random_state=0).fit(X, y)
    assert fitted.predict_proba(X)[0, fitted.classes_ == rare] == pytest.approx(30 / 120, abs=0.01)


def test_describe_model_reports_equal_weights_only_when_balanced():
    assert FeedForwardClassifier(class_weight="balanced").describe_model().text.endswith("classes weighted equally")
    assert FeedForwardClassifier(class_weight={0: 1, 1: 5}).describe_model().text.endswith("class weights 1 and 5")


def test_network_raises_not_fitted_after_failed_fit():
    network = FeedForwardClassifier(hidden=0)
    with pytest.raises(ValueError, match="hidden"):
        network.fit([[0], [1]], [0, 1])
    with pytest.raises(NotFittedError):
        network.predict([[0]])
    for name in "n_hidden_", "feature_importances_":
        with pytest.raises(NotFittedError):
            getattr(network, name)


def test_compute_importance_propagates_through_cascade():
    # Columns: two inputs, bias, two hidden units. The second unit takes half of its weight from the first.
    weights = np.array([[0, 0, 9, 1, -3], [3, -1, 9, 0, 0], [0, 2, 9, -2, 0]], float)
    first = np.array([0.75, 0.25])
    second = np.array([0, 0.5]) + 0.5 * first
    np.testing.assert_allclose(
        Network(weights, 2, "tanh", "arctanh", True, True).compute_importance(), 0.25 * first + 0.75 * second
    )


@pytest.mark.parametrize("selector", [GeneticSelector(make_small_network(), generations=2), PCALDA(), AutoSelector()])
def test_selectors_work_in_grid_search(selector):
    X, y, groups = make_arrays()
    pipeline = make_pipeline(selector, FeedForwardClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"feedforwardclassifier__hidden": [1, 3]}, cv=GroupKFold(2))
    search.fit(X, y, groups=groups, **{f"{pipeline.steps[0][0]}__groups": groups.to_numpy()})
    assert pickle.loads(pickle.dumps(search)).score(X, y) > 0.8


@pytest.mark.parametrize("estimator", [FeedForwardClassifier(), CasperClassifier(), AutoSelector(), PCALDA()])
def test_estimator_matches_columns_by_name(estimator):
    X, y, _ = make_arrays()
    fitted = estimator.fit(X, y)
    with pytest.raises(ValueError, match="x0"):
        fitted.predict(X.drop(columns="x0"))
    for method in filter(None, [fitted.predict_proba, getattr(fitted, "transform", None)]):
        np.testing.assert_array_equal(method(X.iloc[:, ::-1]), method(X))


@pytest.mark.parametrize(
    "invalid", [{"hidden": 0}, {"hidden": 2.5}, {"activation": "elu"}, {"tol": -1}, {"solver": "sgd"}]
)
def test_feedforward_fit_raises_on_invalid_parameter(invalid):
    with pytest.raises(ValueError, match=next(iter(invalid))):
        FeedForwardClassifier(**invalid).fit([[0], [1]], [0, 1])


def test_predict_proba_is_independent_of_row_count():
    X = np.random.default_rng(0).normal(size=(3000, 400))
    fitted = FeedForwardClassifier(max_epochs=5, random_state=0).fit(X[:50], np.arange(50) % 3)
    np.testing.assert_allclose(fitted.predict_proba(X)[::97], fitted.predict_proba(X[::97]), atol=1e-5)
