import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from netsieve import AutoRegressor, AutoSelector
from netsieve.learners.ridge import fit_gaussian_path, fit_laplace_kernel, fit_linear_path
from netsieve.targets.class_target import ClassTarget
from netsieve.targets.continuous_target import ContinuousTarget


def make_regression_data(n_rows, n_inputs):
    rng = np.random.default_rng(0)
    inputs, new_inputs = rng.normal(size=(2, n_inputs, n_rows)).astype(np.float32)
    return inputs, new_inputs, 7 + inputs[0] + inputs[1] ** 2 + 0.3 * rng.normal(size=n_rows)


@pytest.mark.parametrize("shape", [(60, 5), (20, 90)])
def test_linear_path_matches_sklearn_ridge(shape):
    inputs, new_inputs, outcome = make_regression_data(*shape)
    penalties = np.array([1e-4, 0.1, 10])
    path = fit_linear_path(inputs, np.arange(len(inputs)), ContinuousTarget(outcome), penalties)
    expected = [
        Ridge(penalty * inputs.var(axis=1).sum()).fit(inputs.T, outcome).predict(new_inputs.T) for penalty in penalties
    ]
    np.testing.assert_allclose(path.predict_values(new_inputs), expected, atol=1e-3)


def test_fourier_features_approximate_gaussian_kernel():
    inputs, new_inputs, outcome = make_regression_data(150, 3)
    ridge = fit_gaussian_path(inputs, np.arange(3), ContinuousTarget(outcome), np.array([0.01])).to_ridge(1)
    exact = KernelRidge(0.01, kernel="rbf", gamma=0.075 / inputs.var(axis=1).sum()).fit(inputs.T, outcome - 8)
    assert (
        np.abs(ridge.predict_outputs(new_inputs)[:, 0] - 8 - exact.predict(new_inputs.T)).mean() < 0.05 * outcome.std()
    )


def test_fourier_features_approximate_laplace_kernel():
    inputs, new_inputs, outcome = make_regression_data(150, 2)
    labels = (outcome > np.median(outcome)).astype(int)
    outputs = fit_laplace_kernel(inputs, np.arange(2), ClassTarget.from_codes(labels, 3), 1.0, 1.0).predict_outputs(
        new_inputs
    )
    distances = cdist(inputs.T, inputs.T, "cityblock")
    kernel, cross_kernel = (
        np.exp(-1.5 * matrix / distances.mean()) for matrix in (distances, cdist(new_inputs.T, inputs.T, "cityblock"))
    )
    exact = cross_kernel @ np.linalg.solve(kernel + np.eye(150), labels - 0.5)
    assert np.corrcoef(np.log(outputs[:, 1] / outputs[:, 0]), exact)[0, 1] > 0.9
    assert outputs[:, 2].max() < 1e-9  # a class absent from the training rows


@pytest.mark.parametrize("estimator_class", [AutoSelector, AutoRegressor])
def test_auto_selects_four_strong_features_and_few_others(estimator_class):
    sizes = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = (
            rng.normal(size=(160, 100)),
            np.arange(160) % 2 if estimator_class is AutoSelector else 0.5 * rng.normal(size=160),
        )
        X[:, :4] += 1.4 * y[:, None]
        support = estimator_class(random_state=0).fit(X, y).support_
        assert support[:4].all()
        sizes.append(support.sum())
    assert np.median(sizes) <= 8


def test_auto_regressor_fits_spectrum_that_needs_weak_penalty():
    """The target is a small peak under large ones, which only a combination of many channels can cancel."""
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.arange(80) - np.linspace(0, 80, 8)[:, None]) / 15) ** 2))
    amounts = rng.normal(size=(200, 8)) * [1, 1, 1, 0.05, 1, 1, 1, 1]
    X, y = amounts @ peaks + 1e-4 * rng.normal(size=(200, 80)), amounts[:, 3]
    assert AutoRegressor(scaling="robust", random_state=0).fit(X[:120], y[:120]).score(X[120:], y[120:]) > 0.9
