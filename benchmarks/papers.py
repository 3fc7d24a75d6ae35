"""The papers' workloads beside their peers, on one core.

python -m benchmarks.papers
"""

import time
import warnings

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn_genetic import GAFeatureSelectionCV

from netsieve import (
    BruteForceSelector,
    CascadeCorrelationClassifier,
    CasperClassifier,
    FeedForwardClassifier,
    GeneticSelector,
)
from netsieve.common.run_context import RunContext, use_context
from netsieve.experiment.planning.presets import PRESETS

from . import peers
from .engine import time_score_subsets
from .peers import Shape
from .timing import describe_host, measure_best_time, use_one_core


def print_row(job: str, peer: str, peer_time: float, netsieve_time: float) -> None:
    print(f"| {job} | {peer} | {peer_time:.3g} | {netsieve_time:.3g} | {peer_time / netsieve_time:.1f}x |", flush=True)


def compare_casper(shape: Shape, epochs: int = 100) -> None:
    """Compare with each peer's mean time over all hidden sizes, since Casper grows from one unit."""
    estimator = CasperClassifier(shape.hidden, max_epochs=epochs, tol=None)
    netsieve_time = 1e6 * time_score_subsets(estimator, shape, 64) / epochs / shape.hidden
    sizes = [shape._replace(hidden=hidden) for hidden in range(1, shape.hidden + 1)]
    for peer, time_peer in {
        "JAX": lambda size: peers.time_jax_subsets(size, 2 * size.features, epochs, 64, "casper"),
        "JAX, one X": lambda size: peers.time_jax_vmap(size, epochs, 64, "casper"),
        "PyTorch loop": lambda size: peers.time_torch_casper(size, epochs),
    }.items():
        print_row(
            f"Casper, {shape}: microseconds per epoch",
            peer,
            1e6 * np.mean([time_peer(size) for size in sizes]),
            netsieve_time,
        )


def compare_cascade_correlation(shape: Shape, epochs: int = 100) -> None:
    """Compare with JAX phase by phase. JAX gets the frozen units' values, and does not install units."""
    estimator = CascadeCorrelationClassifier(shape.hidden, max_epochs=epochs, tol=None)
    phases = [("outputs", units) for units in range(shape.hidden + 1)]
    phases += [("candidates", units) for units in range(shape.hidden)]
    netsieve_time = 1e6 * time_score_subsets(estimator, shape, 64) / epochs / len(phases)
    for peer, time_peer in {
        "JAX": lambda size, kind: peers.time_jax_subsets(size, size.features + shape.features, epochs, 64, kind),
        "JAX, one X": lambda size, kind: peers.time_jax_vmap(size, epochs, 64, kind),
    }.items():
        phase_seconds = [
            time_peer(shape._replace(features=shape.features + units, hidden=estimator.candidates), kind)
            for kind, units in phases
        ]
        print_row(
            f"Cascade-Correlation, {shape}: microseconds per epoch", peer, 1e6 * np.mean(phase_seconds), netsieve_time
        )


def compare_brute_force() -> None:
    rng, network_count = np.random.default_rng(0), 171 * 20 * 5
    selector = BruteForceSelector(
        FeedForwardClassifier(20, **PRESETS["li2020"].parameters["ffnn"]), repeats=20, n_jobs=1
    )
    started = time.perf_counter()
    selector.fit(rng.normal(size=(66, 19)), np.arange(66) % 2)
    netsieve_time = time.perf_counter() - started
    peer_time = peers.time_jax_subsets(Shape(53, 17, 20, 2), 19, 200, 342, "li") * 200 * network_count
    print_row("Li's 171 pairs x 20 runs x 5 folds: seconds", "JAX, scaled from 342 networks", peer_time, netsieve_time)


def compare_genetic_search(epochs: int) -> None:
    rng, folds = np.random.default_rng(0), StratifiedKFold(5)
    X, y = rng.normal(size=(190, 85)), np.arange(190) % 4
    network = FeedForwardClassifier(max_epochs=epochs, tol=None)
    with use_context(RunContext()) as context:
        seconds = measure_best_time(
            lambda: GeneticSelector(network, generations=5, cv=folds, n_jobs=1, random_state=0).fit(X, y), 1
        )
    netsieve_time = seconds / (context.networks // 2 // 5)

    epoch_counts, peer = [], peers.build_mlp(5, epochs, 152)

    def score_and_record(estimator, X, y):
        epoch_counts.append(estimator.n_iter_)
        return estimator.score(X, y)

    search = GAFeatureSelectionCV(
        peer, cv=folds, scoring=score_and_record, population_size=3, generations=1, verbose=False, refit=False
    )
    with warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        search.fit(X, y)
    assert set(epoch_counts) == {epochs}
    peer_time = (time.perf_counter() - started) / (len(epoch_counts) / 5)
    print_row(
        f"Genetic search, 190 x 85, 5 folds, {epochs} epochs: ms per subset",
        "sklearn-genetic-opt",
        1e3 * peer_time,
        1e3 * netsieve_time,
    )


def main() -> None:
    use_one_core()
    print(f"{describe_host()}\n\n| job | peer | peer's time | netsieve's time | ratio |\n" + "|---" * 5 + "|")
    compare_casper(Shape(176, 43, 5, 4))
    for shape in Shape(176, 43, 5, 4), Shape(194, 2, 5, 2):
        compare_cascade_correlation(shape)
    compare_brute_force()
    compare_genetic_search(300)


if __name__ == "__main__":
    main()
