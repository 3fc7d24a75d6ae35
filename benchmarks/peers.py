"""The same networks in JAX, PyTorch and scikit-learn. Each `time_*` function returns seconds per network and epoch."""

import warnings
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from .timing import measure_best_time

SHORT_RUN_WEIGHT_DECAY = 0.03


class Shape(NamedTuple):
    rows: int
    features: int
    hidden: int
    classes: int

    def __str__(self) -> str:
        return " x ".join(map(str, self))

    @property
    def flops(self) -> int:
        """The floating-point operations in the matrix products of one feed-forward epoch."""
        return self.rows * (4 * (self.features + 1) * self.hidden + 6 * (self.hidden + 1) * self.classes)


def _make_problem(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.normal(size=shape[:2]).astype(np.float32), np.arange(shape.rows) % shape.classes


def _draw_weights(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-0.2, 0.2, shape).astype(np.float32)


def _train_adam(loss, weights, data, epochs):
    def run_epoch(state, t):
        weights, mean, mean_square = state
        gradient = jax.grad(loss)(weights, *data)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        mean_square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, mean_square, gradient)
        rate = 0.01 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        return (
            jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), weights, mean, mean_square),
            mean,
            mean_square,
        ), None

    zeros = jax.tree.map(jnp.zeros_like, weights)
    return jax.lax.scan(run_epoch, (weights, zeros, zeros), jnp.arange(1.0, epochs + 1))[0][0]


def _train_gradient_descent(loss, weights, data, epochs):
    def run_epoch(weights, _):
        return jax.tree.map(lambda w, g: w - 0.01 * g, weights, jax.grad(loss)(weights, *data)), None

    return jax.lax.scan(run_epoch, weights, length=epochs)[0]


def _train_rprop(loss, weights, data, epochs):
    def run_epoch(state, t):
        weights, previous_signs, steps = state
        decay = 1e-4 * 2 ** (-0.01 * t)
        signs = jax.tree.map(lambda g, w: jnp.sign(g + decay * w * jnp.abs(w)), jax.grad(loss)(weights, *data), weights)
        steps = jax.tree.map(
            lambda step, s, previous: jnp.clip(
                step * jnp.where(s * previous > 0, 1.2, jnp.where(s * previous < 0, 0.5, 1)), 1e-6, 50
            ),
            *(steps, signs, previous_signs),
        )
        signs = jax.tree.map(lambda s, previous: jnp.where(s * previous < 0, 0, s), signs, previous_signs)
        return (jax.tree.map(lambda w, s, step: w - s * step, weights, signs, steps), signs, steps), None

    start = weights, jax.tree.map(jnp.zeros_like, weights), jax.tree.map(lambda w: jnp.full_like(w, 0.2), weights)
    return jax.lax.scan(run_epoch, start, jnp.arange(float(epochs)))[0][0]


def _compute_cross_entropy(logits, targets, axis):
    return -(targets * jax.nn.log_softmax(logits, axis=axis)).sum(axis).mean()


def _apply_dense(weights, bias, X, rows_last):
    return weights @ X + bias[:, None] if rows_last else X @ weights.T + bias


def _compute_luo_loss(rows_last, weights, X, targets, activation=jax.nn.sigmoid):
    hidden = activation(_apply_dense(*weights[:2], X, rows_last))
    output, axis = _apply_dense(*weights[2:], hidden, rows_last), 0 if rows_last else 1
    return (
        jnp.mean((output - targets) ** 2) if output.shape[axis] == 1 else _compute_cross_entropy(output, targets, axis)
    )


def _compute_short_run_loss(rows_last, weights, X, targets):
    penalty = SHORT_RUN_WEIGHT_DECAY / 2 * (jnp.sum(weights[0] ** 2) + jnp.sum(weights[2] ** 2))
    return _compute_luo_loss(rows_last, weights, X, targets, jax.nn.relu) + penalty


def _compute_li_loss(rows_last, weights, X, targets):
    output = jnp.tanh(_apply_dense(*weights[2:], jnp.tanh(_apply_dense(*weights[:2], X, rows_last)), rows_last))
    return jnp.mean((output - targets) ** 2)


def _compute_casper_loss(rows_last, weights, X, targets):
    input_weights, bias, cascade_weights, output_weights = weights
    axis = 0 if rows_last else 1
    net, units = _apply_dense(input_weights, bias, X, rows_last), []
    for unit in range(len(cascade_weights)):
        cascade_input = sum(cascade_weights[unit, other] * value for other, value in enumerate(units))
        units.append(jnp.tanh(jax.lax.index_in_dim(net, unit, axis, keepdims=False) + cascade_input))
    direct = jax.lax.slice_in_dim(net, len(units), None, axis=axis)
    return _compute_cross_entropy(
        direct + _apply_dense(output_weights, jnp.zeros(len(output_weights)), jnp.stack(units, axis), rows_last),
        targets,
        axis,
    )


def _compute_output_loss(rows_last, weights, X, targets):
    return _compute_cross_entropy(_apply_dense(*weights, X, rows_last), targets, 0 if rows_last else 1)


def _compute_candidate_loss(rows_last, weights, X, residuals):
    """Return minus the covariance score S, summed over the candidate pool. `residuals` are assumed to be centred."""
    values = jnp.tanh(_apply_dense(*weights, X, rows_last))
    return -jnp.abs(values @ residuals.T if rows_last else values.T @ residuals).sum()


def time_jax_vmap(
    shape: Shape, epochs: int, network_count: int, kind: str = "luo", has_separate_inputs: bool = False
) -> float:
    """Return the best time of two memory layouts and two batch sizes, excluding compilation.

    Unless `has_separate_inputs`, all networks read one X, which makes their first layers one large product.
    """
    X, labels = _make_problem(shape)
    _, f, h, k = shape
    targets = np.eye(k, dtype=np.float32)[labels]
    if kind == "li":
        k, targets = 1, targets[:, 1:]
    layers = [(h, f), (h,), (k, h), (k,)]
    loss, solve, sizes = {
        "luo": (_compute_luo_loss, _train_adam, layers),
        "short": (_compute_short_run_loss, _train_adam, layers),
        "li": (_compute_li_loss, _train_gradient_descent, layers),
        "casper": (_compute_casper_loss, _train_rprop, [(h + k, f), (h + k,), (h, h), (k, h)]),
        # Cascade-Correlation's two phases. Frozen units count among the features, and `hidden` is the pool.
        "outputs": (_compute_output_loss, _train_rprop, [(k, f), (k,)]),
        "candidates": (_compute_candidate_loss, _train_rprop, [(h, f), (h,)]),
    }[kind]

    def time_batch(rows_last: bool, batch_size: int) -> float:
        inputs, batch_targets = (jnp.asarray(array.T if rows_last else array) for array in (X, targets))
        axes = 0, (0 if has_separate_inputs else None, None)
        run = jax.jit(jax.vmap(partial(solve, partial(loss, rows_last), epochs=epochs), in_axes=axes))
        data = jnp.stack([inputs] * batch_size) if has_separate_inputs else inputs, batch_targets
        return (
            measure_best_time(
                partial(_run_blocking, run, [jnp.asarray(_draw_weights(batch_size, *s)) for s in sizes], data), 1
            )
            / batch_size
            / epochs
        )

    seconds, rows_last = min(
        (time_batch(rows_last, max(1, network_count // 4)), rows_last) for rows_last in (False, True)
    )
    return min(seconds, time_batch(rows_last, network_count))


def time_jax_subsets(
    shape: Shape, total_feature_count: int, epochs: int, network_count: int, kind: str = "luo"
) -> float:
    """Time networks on separate feature subsets, by the faster of gathering them and masking the full table."""
    masked = time_jax_vmap(shape._replace(features=total_feature_count), epochs, network_count, kind)
    return min(masked, time_jax_vmap(shape, epochs, network_count, kind, has_separate_inputs=True))


def _run_blocking(run, *args):
    jax.block_until_ready(run(*args))


def time_torch_feedforward(shape: Shape, epochs: int, network_count: int) -> float:
    """Time one network in a plain loop, or many through batched products. Both use fused Adam."""
    torch.set_num_threads(1)
    X, labels = map(torch.from_numpy, _make_problem(shape))
    _, f, h, k = shape

    def run():
        weights = [
            torch.tensor(_draw_weights(network_count, *size), requires_grad=True)
            for size in [(h, f), (h, 1), (k, h), (k, 1)]
        ]
        optimiser = torch.optim.Adam(weights, lr=0.01, fused=True)
        for _ in range(epochs):
            optimiser.zero_grad()
            logits = torch.baddbmm(weights[3], weights[2], torch.sigmoid(weights[0] @ X.T + weights[1]))
            (network_count * torch.nn.functional.cross_entropy(logits, labels.expand(network_count, -1))).backward()
            optimiser.step()

    return measure_best_time(run, 1) / network_count / epochs


def time_torch_casper(shape: Shape, epochs: int) -> float:
    torch.set_num_threads(1)
    X, labels = map(torch.from_numpy, _make_problem(shape))

    def run():
        layers = [torch.nn.Linear(shape.features + unit, 1) for unit in range(shape.hidden)]
        output = torch.nn.Linear(shape.features + shape.hidden, shape.classes)
        weights = [weight for layer in (*layers, output) for weight in layer.parameters()]
        optimiser = torch.optim.Rprop(weights, lr=0.2, foreach=True)
        for t in range(epochs):
            optimiser.zero_grad()
            signals = X
            for layer in layers:
                signals = torch.cat([signals, torch.tanh(layer(signals))], dim=1)
            torch.nn.functional.cross_entropy(output(signals), labels).backward()
            with torch.no_grad():
                for weight in weights:
                    weight.grad.addcmul_(weight, weight.abs(), value=1e-4 * 2 ** (-0.01 * t))
            optimiser.step()

    return measure_best_time(run, 1) / epochs


def build_mlp(hidden: int, epochs: int, rows: int) -> MLPClassifier:
    """Return an `MLPClassifier` that trains on full batches, without early stopping."""
    settings = {"batch_size": rows, "shuffle": False, "alpha": 0, "n_iter_no_change": epochs, "random_state": 0}
    return MLPClassifier([hidden], "logistic", learning_rate_init=0.01, max_iter=epochs, **settings)


def time_sklearn_mlp(shape: Shape, epochs: int) -> float:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return (
            measure_best_time(partial(build_mlp(shape.hidden, epochs, shape.rows).fit, *_make_problem(shape)), 1)
            / epochs
        )
