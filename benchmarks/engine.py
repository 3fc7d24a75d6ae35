"""Microseconds per network and epoch on one core: netsieve, its peers and the host's limit, in long runs and short.

python -m benchmarks.engine [--usual N] [--large N] [--seed N] [--jax-only] [--regression]
"""

import argparse
from collections.abc import Callable

import numpy as np
from scipy.stats import gmean

from netsieve import FeedForwardClassifier, FeedForwardRegressor, score_subsets
from netsieve.learners.default_networks import SEARCH_BUDGET

from . import peers
from .peers import Shape
from .timing import describe_host, estimate_roofline_seconds, measure_best_time, measure_peak_flops, use_one_core

FIXED_SHAPES = [(176, 43, 5, 4), (176, 85, 5, 4), (53, 17, 20, 2), (176, 3, 5, 4), (1000, 200, 20, 2)]
MAX_TYPICAL_SHAPE, MAX_LARGE_SHAPE = Shape(300, 100, 8, 10), Shape(2000, 500, 32, 10)


def sample_shapes(count: int, max_shape: Shape, rng: np.random.Generator) -> list[Shape]:
    """Sample half of the shapes uniformly and half log-uniformly, to cover both ends of each range."""
    low, high = np.array([20, 1, 1, 2]), np.array(max_shape) + 1
    draws = [rng.uniform(low, high) if i % 2 else np.exp(rng.uniform(np.log(low), np.log(high))) for i in range(count)]
    return [Shape(*map(int, draw)) for draw in draws]


def time_score_subsets(estimator, shape: Shape, network_count: int, n_jobs: int = 1) -> float:
    """Return the seconds per network, including validation, preprocessing, gathering, prediction and scoring."""
    rng = np.random.default_rng(0)
    n_samples, n_features = shape.rows + max(shape.rows // 10, shape.classes), 2 * shape.features
    X, y = rng.normal(size=(n_samples, n_features)), np.arange(n_samples) % shape.classes
    if shape.classes == 1:
        y = rng.normal(size=n_samples)
    masks = rng.permuted(np.tile(np.arange(n_features) < shape.features, (network_count, 1)), axis=1)
    cv = [(np.arange(shape.rows), np.arange(shape.rows, n_samples))]
    return measure_best_time(lambda: score_subsets(estimator, X, y, masks, cv=cv, n_jobs=n_jobs)) / network_count


def _get_network_class(shape: Shape) -> type:
    return FeedForwardRegressor if shape.classes == 1 else FeedForwardClassifier


def configure_long_run(shape: Shape) -> tuple[object, str]:
    """Return the netsieve estimator and the matching `kind` in `peers`."""
    epochs = 200 if shape.flops < 1e7 else 100
    return _get_network_class(shape)(shape.hidden, activation="sigmoid", max_epochs=epochs, tol=None), "luo"


def configure_short_run(shape: Shape) -> tuple[object, str]:
    settings = {"activation": "relu", "max_epochs": SEARCH_BUDGET.epochs, "weight_decay": peers.SHORT_RUN_WEIGHT_DECAY}
    return _get_network_class(shape)(shape.hidden, tol=None, **settings), "short"


def compare_with_peers(shapes: list[Shape], configure_run: Callable, peak_flops: float, with_slow_peers: bool) -> None:
    slow_peers = ["PyTorch loop", "sklearn MLP", "PyTorch batched"] if with_slow_peers else []
    time_headings = [*slow_peers, "JAX", "JAX, one X", "netsieve", "limit"]
    columns = [
        "rows x features x hidden x classes",
        *time_headings,
        "against JAX",
        "against JAX, one X",
        "fraction of limit",
    ]
    print(f"\n| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    typical_speedups = []
    for shape in shapes:
        estimator, kind = configure_run(shape)
        network_count, epochs = int(np.clip(5e7 / shape.flops, 2, 256)), estimator.max_epochs
        netsieve_seconds = time_score_subsets(estimator, shape, network_count) / epochs
        jax_seconds = peers.time_jax_subsets(shape, 2 * shape.features, epochs, network_count, kind)
        shared_input_seconds = peers.time_jax_vmap(shape, epochs, network_count, kind)
        limit_seconds = estimate_roofline_seconds(shape.flops, shape.rows * shape.features, peak_flops)
        seconds = [jax_seconds, shared_input_seconds, netsieve_seconds, limit_seconds]
        if with_slow_peers:
            loop, batched = (
                peers.time_torch_feedforward(shape, epochs, count) for count in (1, min(network_count, 64))
            )
            seconds = [loop, peers.time_sklearn_mlp(shape, epochs), batched, *seconds]
        cells = [f"{1e6 * duration:.{0 if duration > 1e-4 else 1 if duration > 1e-5 else 2}f}" for duration in seconds]
        cells += [
            f"{jax_seconds / netsieve_seconds:.1f}x",
            f"{shared_input_seconds / netsieve_seconds:.1f}x",
            f"{limit_seconds / netsieve_seconds:.0%}",
        ]
        print(f"| {shape} | {' | '.join(cells)} |", flush=True)
        if all(size <= max_size for size, max_size in zip(shape, MAX_TYPICAL_SHAPE, strict=True)):
            typical_speedups.append([jax_seconds / netsieve_seconds, shared_input_seconds / netsieve_seconds])
    print(
        "\nGeometric means on the {} shapes up to {}: {:.1f}x and {:.1f}x".format(
            len(typical_speedups), MAX_TYPICAL_SHAPE, *gmean(typical_speedups)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--usual", type=int, default=10, help=f"random shapes up to {MAX_TYPICAL_SHAPE}")
    parser.add_argument("--large", type=int, default=6, help=f"random shapes up to {MAX_LARGE_SHAPE}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jax-only", action="store_true")
    parser.add_argument("--regression", action="store_true", help="time the regressor instead")
    options = parser.parse_args()
    use_one_core()
    rng = np.random.default_rng(options.seed)
    shapes = [Shape(*shape) for shape in FIXED_SHAPES]
    shapes += sample_shapes(options.usual, MAX_TYPICAL_SHAPE, rng) + sample_shapes(options.large, MAX_LARGE_SHAPE, rng)
    peak_flops = measure_peak_flops()
    print(f"{describe_host()}; FMA peak {peak_flops / 1e9:.0f} GFLOP/s")
    if options.regression:
        shapes = [shape._replace(classes=1) for shape in shapes]
    compare_with_peers(
        shapes, configure_long_run, peak_flops, with_slow_peers=not (options.jax_only or options.regression)
    )
    compare_with_peers(shapes, configure_short_run, peak_flops, with_slow_peers=False)


if __name__ == "__main__":
    main()
