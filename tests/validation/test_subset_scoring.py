import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.svm import SVC

from netsieve import CasperClassifier, score_subsets
from netsieve.common.grouping_structure import GroupingStructure
from netsieve.targets.class_target import ClassTarget
from netsieve.validation.dataset import Dataset
from netsieve.validation.preprocessing import SCALINGS
from tests.helpers import make_arrays, make_small_network

MASKS = np.random.default_rng(0).random((12, 6)) < 0.7


@pytest.mark.parametrize("estimator", [make_small_network(random_state=3), LogisticRegression(), SVC()])
@pytest.mark.parametrize("scoring", ["balanced_accuracy", "accuracy", "f1_macro"])
def test_score_subsets_matches_sklearn_pipeline(estimator, scoring):
    X, y, groups = make_arrays(classes=3, effect=1)
    X.iloc[::7, 1] = np.nan
    y = y.map({0: "none", 1: "mild", 2: "severe"})
    pipeline = make_pipeline(RobustScaler(), SimpleImputer(strategy="constant"), estimator)
    metric = metrics.get_scorer(scoring)
    expected = [
        metric._score_func(
            y, cross_val_predict(pipeline, X.loc[:, mask], y, groups=groups, cv=GroupKFold(4)), **metric._kwargs
        )
        for mask in MASKS[:3]
    ]
    options = {"cv": GroupKFold(4), "groups": groups, "scoring": scoring, "scaling": "robust"}
    np.testing.assert_allclose(score_subsets(estimator, X, y, MASKS[:3], **options), expected)


@pytest.mark.parametrize("estimator", [make_small_network(), CasperClassifier(2)])
def test_score_subsets_is_independent_of_batch_order_and_n_jobs(estimator):
    X, y, groups = make_arrays()

    def score_masks(masks, n_jobs=1):
        return score_subsets(estimator, X, y, masks, groups=groups, scoring="neg_log_loss", n_jobs=n_jobs)

    batch_scores = score_masks(MASKS)
    assert len(set(batch_scores)) > 5
    np.testing.assert_array_equal(score_masks(MASKS[::-1], 2)[::-1], batch_scores)
    np.testing.assert_array_equal([score_masks([mask])[0] for mask in MASKS], batch_scores)


def test_score_subsets_accepts_column_names_as_masks():
    X, y, _ = make_arrays()
    by_name = score_subsets(make_small_network(), X, y, [["x3", "x0"], ["x5"]])
    np.testing.assert_array_equal(
        by_name, score_subsets(make_small_network(), X, y, [[1, 0, 0, 1, 0, 0], [0, 0, 0, 0, 0, 1]])
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": KFold(3, shuffle=True, random_state=0)}, "both sides"),
        ({"masks": np.zeros((1, 6), bool)}, "no feature"),
        ({"masks": [[0, 1, 1]]}, "shape"),
        ({"masks": [[0, 2, 3]]}, "must be True or False"),
        ({"masks": [["x9"]]}, "x9"),
        ({"groups": np.zeros(64)}, "Too few groups"),
    ],
)
def test_score_subsets_raises_on_invalid_argument(options, message):
    X, y, groups = make_arrays()
    with pytest.raises(ValueError, match=message):
        score_subsets(make_small_network(), X, y, **{"masks": MASKS, "groups": groups, **options})


def test_score_subsets_returns_nan_on_divergence():
    X, y, _ = make_arrays()
    diverging_network = make_small_network(activation="relu", solver="gd", learning_rate=1e30)
    assert np.isnan(score_subsets(diverging_network, X, y, MASKS[:2])).all()


def wrap_in_dataset(values, categorical=()):
    rows = np.arange(len(values))
    return Dataset.from_values(
        values,
        ClassTarget.from_codes(rows % 2, 2),
        GroupingStructure(rows),
        np.isin(range(values.shape[1]), categorical),
    )


def make_edge_case_values(rng):
    """Return a matrix with ties, missing values, extreme magnitudes and a categorical first column."""
    n_rows = rng.integers(1, 70)
    values = rng.normal(size=(n_rows, 6)) * [1, 1, 1, 1e-30, 1e40, 1]
    values[:, :2] = rng.integers(3, size=(n_rows, 2))
    values[rng.integers(n_rows), 5] = 1e200
    values[rng.random(values.shape) < rng.choice([0, 0.3, 0.95])] = np.nan
    return values


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("is_sorted", [False, True])
def test_robust_scaling_of_row_subset_matches_numpy_quartiles(is_sorted, seed):
    rng = np.random.default_rng(seed)
    values = make_edge_case_values(rng)[:, :5]
    rows = rng.choice(len(values), rng.integers(1, len(values) + 1), replace=seed % 2)
    data = wrap_in_dataset(values)
    if is_sorted:
        data.columns.cache_sort_orders()
    preprocessor = data.take(rows).fit_preprocessor("robust")
    for column, centre, factor in zip(values[rows].T, preprocessor.centre, preprocessor.factor, strict=True):
        present = column[~np.isnan(column)]
        low, median, high = np.quantile(present, [0.25, 0.5, 0.75]) if len(present) else (0, 0, 0)
        assert centre == pytest.approx(median, rel=1e-12, abs=0)
        scale = high - low or (np.std(present) if len(set(present)) > 1 else np.inf)
        assert factor == pytest.approx(1 / scale, rel=1e-9, abs=0)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("seed", range(10))
def test_prepare_rows_matches_preprocessor_transform(seed, scaling):
    values = make_edge_case_values(np.random.default_rng(seed))
    data = wrap_in_dataset(values, categorical=[0])
    preprocessor = data.take(np.arange(0, len(values), 2)).fit_preprocessor(scaling)
    np.testing.assert_allclose(data.prepare_rows(preprocessor).inputs, preprocessor.transform(values), rtol=1e-6)


@pytest.mark.parametrize(("scaling", "scaler"), [("robust", RobustScaler()), ("standard", StandardScaler())])
def test_scaling_matches_sklearn_at_any_magnitude(scaling, scaler):
    values = np.random.default_rng(0).lognormal(size=(37, 5))
    values[::5, 2] = np.nan
    rescaled = values * [1e-20, 1e-9, 1, 1e10, 1e60]
    prepared = wrap_in_dataset(rescaled).take(np.arange(30)).fit_preprocessor(scaling).transform(rescaled)
    np.testing.assert_allclose(prepared.T, np.nan_to_num(scaler.fit(values[:30]).transform(values)), atol=1e-5)


def test_preprocessor_maps_unseen_categories_and_constant_columns_to_zero():
    training = np.array([[0, 0.1, np.nan], [2, 0.1, np.nan], [2, 0.1, np.nan]])
    preprocessor = wrap_in_dataset(training, categorical=[0]).fit_preprocessor("robust")
    np.testing.assert_array_equal(
        preprocessor.transform(np.array([[2, 5, 5], [1, 5, 5.0]])).T, [[0, 1, 0, 0], [0, 0, 0, 0]]
    )


def test_clipped_scaling_soft_clips_outliers():
    preprocessor = wrap_in_dataset(np.arange(9.0)[:, None]).fit_preprocessor("clipped")
    np.testing.assert_allclose(
        preprocessor.transform(np.array([[4], [4.4], [4000], [-1e100]]))[0], [0, 0.1, 3, -3], atol=1e-3
    )


def test_score_subsets_raises_on_group_splitter_without_groups():
    X, y, _ = make_arrays()
    with pytest.raises(ValueError, match="groups"):
        score_subsets(make_small_network(), X, y, np.ones((1, 6)), cv=GroupKFold(4))


def test_score_subsets_accepts_mask_frame_with_integer_column_names():
    X, y, _ = make_arrays(features=2)
    X, masks = pd.DataFrame(X.to_numpy()), [[True, True]]
    assert score_subsets(make_small_network(), X, y, pd.DataFrame(masks)) == score_subsets(
        make_small_network(), X, y, masks
    )


@pytest.mark.parametrize("columns", [[0, 1], ["x0", "x1"]])
def test_score_subsets_reads_mask_frame_by_position_when_x_has_no_names(columns):
    X, y, _ = make_arrays(features=2, planted=1)
    masks = [[True, False], [True, True]]
    scores = score_subsets(LogisticRegression(), X.to_numpy(), y, pd.DataFrame(masks, columns=columns))
    np.testing.assert_array_equal(scores, score_subsets(LogisticRegression(), X, y, masks))
