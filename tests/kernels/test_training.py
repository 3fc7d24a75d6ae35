"""The compiled trainer against reference implementations. test_vector_widths.py reruns this at the other widths."""

import numpy as np
import pytest

from netsieve import CasperClassifier, CasperRegressor
from netsieve.kernels.training_config import (
    ACTIVATIONS,
    ARCTANH,
    CROSS_ENTROPY,
    GRADIENT_DESCENT,
    LEAST_SQUARES,
    LOSSES,
    SQUARED_ERROR,
    TrainingConfig,
)
from netsieve.learners.batch_trainer import TrainingBatch, to_samples, train_batches
from netsieve.learners.cascor import CascadeCorrelationClassifier, CascadeCorrelationRegressor
from netsieve.learners.network import Network, OutputScale, transform_outputs

from . import reference
from .kernel_wrappers import evaluate_candidates

# rows, inputs, hidden, classes: not multiples of any vector width; one block and several; input-major,
# sample-major and both layouts
SHAPES = [
    (1, 1, 1, 2),
    (19, 3, 2, 2),
    (53, 17, 20, 2),
    (77, 47, 7, 3),
    (176, 43, 5, 4),
    (301, 5, 13, 7),
    (9, 300, 3, 2),
    (531, 530, 4, 10),
    (2700, 200, 3, 2),
]


def make_training_data(rows, inputs, classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, inputs))
    return X, rng.integers(classes, size=rows) if classes else rng.normal(size=rows), rng.dirichlet(np.full(rows, 5))


def train_network(config, X, labels, row_weights, start=None, seed=0, **options):
    samples = to_samples(X.T, labels, row_weights)
    batch = TrainingBatch(
        samples, samples, np.ones((1, X.shape[1]), bool), np.array([seed]), None if start is None else start[None]
    )
    return train_batches(config, [batch], keep_weights=True, **options)[0]


def get_initial_weights(config, *data):
    return train_network(config._replace(max_epochs=0), *data).weights[0].astype(float)


@pytest.mark.parametrize("seed", range(80))
def test_outputs_loss_and_gradient_match_reference(seed):
    rng = np.random.default_rng(seed)
    rows, inputs, hidden, classes = (
        SHAPES[seed] if seed < len(SHAPES) else map(int, rng.integers([1, 1, 1, 2], [600, 70, 15, 9]))
    )
    loss, shape = seed % 4, rng.choice(["plain", "direct", "cascade"])
    outputs = 1 if classes == 2 and loss != CROSS_ENTROPY else classes
    if loss == LEAST_SQUARES:
        outputs, classes = 1, None
    config = TrainingConfig(
        hidden, outputs, int(rng.integers(3)), loss, bool(shape != "plain"), bool(shape == "cascade")
    )
    X, *rest = make_training_data(rows, inputs, classes, seed)
    data = np.asarray(X, order="CF"[seed % 2]), *rest
    connection_mask = reference.build_connection_mask(config, inputs, hidden)
    start = (
        (rng.normal(size=connection_mask.shape) * connection_mask / np.sqrt(inputs + hidden))
        .astype(np.float32)
        .astype(float)
    )
    expected_loss, expected_gradient, expected_outputs = reference.compute_loss_and_gradient(
        config, start, *data, hidden
    )

    untrained = train_network(config, *data, start)
    np.testing.assert_allclose(untrained.outputs[0], expected_outputs, atol=1e-5)
    assert untrained.held_out_loss[0] == pytest.approx(expected_loss, rel=1e-4)
    network = Network.from_job(config, untrained, 0, inputs, OutputScale(5, 0.1))
    np.testing.assert_allclose(
        network.predict_outputs(X.T), transform_outputs(expected_outputs, network.loss, network.scale), atol=1e-6
    )
    stepped = train_network(config._replace(solver=GRADIENT_DESCENT, learning_rate=1.0, max_epochs=1), *data, start)
    np.testing.assert_allclose(start - stepped.weights[0], expected_gradient, atol=1e-5)


@pytest.mark.parametrize(("direct", "decay"), [(False, 0.0), (True, 0.03)])
@pytest.mark.parametrize("shape", SHAPES[1:-2])
def test_adam_matches_reference(shape, direct, decay):
    config = TrainingConfig(*shape[2:], direct=direct, weight_decay=decay, max_epochs=60)
    data = make_training_data(*shape[:2], shape[3])
    expected = reference.train_adam(config, get_initial_weights(config, *data), *data)
    np.testing.assert_allclose(train_network(config, *data).weights[0], expected, atol=2e-3)


@pytest.mark.parametrize("paper", ["luo", "li"])
@pytest.mark.parametrize("shape", SHAPES[1:-2])
def test_training_matches_pytorch(shape, paper):
    torch = pytest.importorskip("torch", reason="PyTorch is optional: pip install torch")
    rows, inputs, hidden, classes = shape
    X, labels, _ = make_training_data(rows, inputs, classes)
    config = TrainingConfig(hidden, classes, max_epochs=60)
    if paper == "li":
        config = config._replace(activation=1, loss=SQUARED_ERROR, solver=GRADIENT_DESCENT)
    start = torch.tensor(get_initial_weights(config, X, labels, None))
    inner, outer = torch.nn.Linear(inputs, hidden), torch.nn.Linear(hidden, classes)
    inner.weight.data, inner.bias.data = start[classes:, :inputs], start[classes:, inputs]
    outer.weight.data, outer.bias.data = start[:classes, inputs + 1 :], start[:classes, inputs]
    if paper == "luo":
        network, solver = torch.nn.Sequential(inner, torch.nn.Sigmoid(), outer), torch.optim.Adam
    else:
        network, solver = torch.nn.Sequential(inner, torch.nn.Tanh(), outer, torch.nn.Tanh()), torch.optim.SGD
    criterion = torch.nn.CrossEntropyLoss() if paper == "luo" else torch.nn.MSELoss()
    optimiser, losses = solver(network.parameters(), lr=0.01), []
    for _ in range(60):
        optimiser.zero_grad()
        (loss := criterion(network(torch.tensor(X)), torch.tensor(np.eye(classes)[labels]))).backward()
        optimiser.step()
        losses.append(loss.item())
    trained = train_network(config, X, labels, None, keep_curves=True)
    measured = np.flatnonzero(trained.curves[0, :60, 3])
    assert len(measured) > 10
    np.testing.assert_allclose(trained.curves[0, measured, 0], np.array(losses)[measured], rtol=1e-3)
    np.testing.assert_allclose(trained.weights[0], start, atol=2e-3)  # the layers are views of `start`


@pytest.mark.parametrize("loss", ["cross_entropy", "arctanh"])
@pytest.mark.parametrize("shape", [(41, 3, 4, 2), (300, 9, 3, 3)])
def test_casper_matches_reference_across_unit_installations(shape, loss):
    config = CasperClassifier(shape[2], loss=loss, max_epochs=6, tol=None, weight_decay=0.01).build_config(shape[3])
    assert (config.loss == ARCTANH) == (loss == "arctanh")
    data = make_training_data(*shape[:2], shape[3])
    initial_weights = get_initial_weights(config, *data)
    assert 0.5 < np.abs(initial_weights[: config.outputs + 1]).max() <= 0.7
    assert 0.05 < np.abs(initial_weights[config.outputs + 1 :]).max() <= 0.1
    trained = train_network(config, *data)
    assert (trained.units[0], trained.epochs[0]) == (shape[2], 6 * shape[2])
    np.testing.assert_allclose(trained.weights[0], reference.train_casper(config, initial_weights, *data), atol=1e-5)


def test_casper_regressor_matches_reference_and_records_absolute_error():
    config, data = (
        CasperRegressor(3, max_epochs=6, tol=None, weight_decay=0.01).build_config(1),
        make_training_data(70, 4, None),
    )
    trained = train_network(config, *data, keep_curves=True)
    expected = reference.train_casper(config, get_initial_weights(config, *data), *data)
    np.testing.assert_allclose(trained.weights[0], expected, atol=1e-5)
    assert trained.curves[0, 18, 1] == pytest.approx(np.abs(trained.outputs[0, :, 0] - data[1]).mean(), rel=1e-4)


def make_cascor_config(shape, **options):
    return CascadeCorrelationClassifier(shape[2], tol=None, weight_decay=0.0, weight_range=0.2, **options).build_config(
        shape[3]
    )


@pytest.mark.parametrize("seed", range(32))
def test_candidate_covariance_and_gradient_match_reference(seed):
    rows, inputs, _, classes = SHAPES[1 + seed % 8]
    options = {"activation": ACTIVATIONS[seed % 3], "loss": LOSSES[seed // 8]}
    if options["loss"] == "least_squares":
        config, classes = CascadeCorrelationRegressor(1, activation=options["activation"]).build_config(1), None
    else:
        config = make_cascor_config((rows, inputs, 1, classes), candidates=1 + seed % 9, **options)
    X, labels, row_weights = make_training_data(rows, inputs, classes, seed)
    rng = np.random.default_rng(seed)
    weights = (rng.normal(size=(config.outputs + 1 + config.candidates, inputs + 1)) / inputs**0.5).astype(np.float32)
    gradient = np.zeros_like(weights[config.outputs + 1 :])
    best, largest = evaluate_candidates(config, to_samples(X.T, labels, row_weights), weights, gradient)

    errors = reference.compute_output_errors(config, weights[: config.outputs], X, labels)
    expected = [
        reference.compute_covariance_and_gradient(config, candidate_weights, X, errors, row_weights)
        for candidate_weights in weights[config.outputs + 1 :]
    ]
    covariances, gradients = zip(*expected, strict=True)
    assert (best, largest) == (np.argmax(covariances), pytest.approx(max(covariances), rel=1e-3))
    np.testing.assert_allclose(-gradient, gradients, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES[1:-1])
def test_cascor_keeps_frozen_weights_and_matches_reference_outputs(shape):
    data = make_training_data(*shape[:2], shape[3])
    config = make_cascor_config(shape, max_epochs=8)._replace(hidden=4)
    trained, smaller = train_network(config, *data), train_network(config._replace(hidden=2), *data)
    outputs = config.outputs
    assert (trained.units[0], trained.epochs[0]) == (4, 8 * 9)
    np.testing.assert_allclose(trained.weights[0, outputs : outputs + 2, :-2], smaller.weights[0, outputs:], atol=1e-6)
    assert not np.allclose(trained.weights[0, :outputs, :-2], smaller.weights[0, :outputs])
    assert ((trained.weights[0] != 0) <= reference.build_connection_mask(config, shape[1], 4)).all()
    loss, _, expected = reference.compute_loss_and_gradient(config, trained.weights[0].astype(float), *data, 4)
    np.testing.assert_allclose(trained.outputs[0], expected, atol=1e-4)
    assert trained.held_out_loss[0] == pytest.approx(loss, rel=1e-3, abs=1e-5)


def test_training_stops_at_first_check_with_improvement_below_tol():
    data = make_training_data(150, 2, 2)
    trained = train_network(TrainingConfig(2, 2, max_epochs=3000, tol=0.01), *data)
    checks = range(0, trained.epochs[0] + 1, 50)
    losses = np.array(
        [train_network(TrainingConfig(2, 2, max_epochs=epochs), *data).held_out_loss[0] for epochs in checks]
    )
    improvements = 1 - losses[1:] / losses[:-1]
    assert trained.epochs[0] % 50 == 0
    assert (improvements[:-1] >= 0.01).all()
    assert improvements[-1] < 0.01


@pytest.mark.parametrize("estimator", [CasperClassifier(3), CascadeCorrelationClassifier(3)])
def test_keep_curves_does_not_change_weights(estimator):
    config, data = estimator.build_config(3), make_training_data(60, 4, 3)
    np.testing.assert_array_equal(
        train_network(config, *data).weights, train_network(config, *data, keep_curves=True).weights
    )


def test_shared_start_equals_full_network_without_dropped_inputs():
    samples, masks = to_samples(np.zeros((5, 3))), np.array([[1, 1, 1, 1, 1], [1, 0, 1, 0, 1]], bool)
    batch = TrainingBatch(samples, samples, masks, np.array([7, 7]))
    full, part = train_batches(TrainingConfig(4, 2), [batch], shared_start=True, keep_weights=True)[0].weights
    np.testing.assert_array_equal(part[:, :-2], np.delete(full, [1, 3], axis=1))
    assert 0.35 < np.abs(full[2:]).max() <= 5**-0.5


@pytest.mark.parametrize("shape", SHAPES)
def test_training_is_independent_of_input_memory_order(shape):
    X, *rest = make_training_data(*shape[:2], shape[3])
    by_sample, by_input = (
        train_network(TrainingConfig(*shape[2:], max_epochs=3), np.asarray(X, order=order), *rest) for order in "CF"
    )
    np.testing.assert_array_equal(by_sample.weights, by_input.weights)


def test_train_batches_applies_per_job_weight_decay():
    X, labels, row_weights = make_training_data(40, 3, 3)
    samples, decays, config = (
        to_samples(X.T, labels, row_weights),
        np.array([0.0, 0.3]),
        TrainingConfig(3, 3, max_epochs=20),
    )
    batch = TrainingBatch(samples, samples, np.ones((2, 3), bool), np.zeros(2), weight_decays=decays)
    single_job_weights = [
        train_network(config._replace(weight_decay=decay), X, labels, row_weights).weights[0]
        for decay in decays.tolist()
    ]
    np.testing.assert_array_equal(train_batches(config, [batch], keep_weights=True)[0].weights, single_job_weights)
    assert not np.array_equal(*single_job_weights)


def test_training_saturates_on_extreme_inputs_and_propagates_nan():
    X, labels, row_weights = make_training_data(40, 3, 3)
    assert np.isfinite(
        train_network(TrainingConfig(3, 3, direct=True, max_epochs=20), 1e12 * X, labels, row_weights).outputs
    ).all()
    X[3, 1] = np.nan
    assert np.isnan(train_network(TrainingConfig(3, 3, max_epochs=20), X, labels, row_weights).outputs[0, 3]).all()


def test_training_restores_floating_point_mode():
    train_network(TrainingConfig(2, 2, max_epochs=5), *make_training_data(10, 2, 2))
    assert np.float32(1e-38) * np.float32(0.01) > 0
