"""Every feature beside its peers, on one core and five sizes of table. Both sides run the same number of epochs.

python -m benchmarks.survey [ROWSxFEATURES ...]
"""

import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from mlxtend.feature_selection import ExhaustiveFeatureSelector, utilities
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn_genetic import GAFeatureSelectionCV

from netsieve import (
    PCALDA,
    AutoSelector,
    BruteForceSelector,
    CasperClassifier,
    FeedForwardClassifier,
    GeneticSelector,
)
from netsieve.api.study_workflow import prepare_study
from netsieve.experiment.execution.work_item_runner import WorkItemRunner
from netsieve.learners.default_networks import SEARCH_BUDGET
from netsieve.running.protocols import run_serially
from netsieve.selection.search_space import SearchSpace
from netsieve.selection.subset_size import list_candidate_sizes

from . import peers, tables
from .peers import Shape
from .timing import (
    describe_host,
    estimate_roofline_seconds,
    measure_best_time,
    measure_peak_flops,
    time_once,
    use_one_core,
)

Comparison = tuple[str, float, float]  # "job | peer", the peer's seconds, and netsieve's seconds
_BLOCKS = 5
_POPULATION = 10


def measure_seconds(run: Callable[[], object]) -> float:
    """Return the time of one run if it exceeds 2 s, and otherwise the best of further runs."""
    first_seconds = time_once(run)
    return first_seconds if first_seconds > 2 else measure_best_time(run, 1 if first_seconds > 0.3 else 5)


class Survey:
    def __init__(self, rows: int, features: int) -> None:
        self.table = tables.simulate_table(rows, features)
        X, self.y, self.groups = tables.to_arrays(self.table)
        self.X, self.shape = X.astype(np.float32), Shape(rows, features, 5, 2)
        self.epochs = 1000 if rows * features < 10**5 else 200
        self.folds = list(GroupKFold(2).split(X, groups=self.groups))
        self.mlp = peers.build_mlp(5, self.epochs, rows)
        self.networks = {
            "ffnn": FeedForwardClassifier(max_epochs=self.epochs, tol=None),
            "Casper": CasperClassifier(max_epochs=self.epochs // 5, tol=None),
        }

    def time_jax(self, network: str, shape: Shape, count: int) -> float:
        """Return the training seconds per network in a batch of `count`. Casper grows from 1 unit to 5; JAX uses 3."""
        kind, shape = ("luo", shape) if network == "ffnn" else ("casper", shape._replace(hidden=3))
        if count == 1:
            return self.epochs * peers.time_jax_vmap(shape, self.epochs, 1, kind)
        epochs = min(self.epochs, int(np.clip(2e8 / shape.flops, 20, 1000)))
        return self.epochs * peers.time_jax_subsets(shape, self.shape.features, epochs, count, kind)

    def compare_single_networks(self) -> Iterator[Comparison]:
        fit_seconds = {
            name: measure_seconds(lambda estimator=estimator: estimator.fit(self.X, self.y))
            for name, estimator in self.networks.items()
        }
        yield "`fit`, ffnn | scikit-learn", measure_seconds(lambda: self.mlp.fit(self.X, self.y)), fit_seconds["ffnn"]
        for name, netsieve_seconds in fit_seconds.items():
            yield f"`fit`, {name} | JAX", self.time_jax(name, self.shape, 1), netsieve_seconds
        limit = estimate_roofline_seconds(self.shape.flops, self.X.size, measure_peak_flops())
        yield "`fit`, ffnn | the limit", self.epochs * limit, fit_seconds["ffnn"]
        peer_seconds, netsieve_seconds = (
            measure_seconds(lambda estimator=estimator: estimator.predict_proba(self.X))
            for estimator in (self.mlp, self.networks["ffnn"])
        )
        yield "`predict_proba` | scikit-learn", peer_seconds, netsieve_seconds

    def compare_lda_and_auto(self) -> Iterator[Comparison]:
        peer_model = make_pipeline(StandardScaler(), PCA(10), LinearDiscriminantAnalysis(), self.mlp)
        netsieve_model = PCALDA(self.networks["ffnn"])
        yield (
            "`lda` | scikit-learn",
            *(
                measure_seconds(lambda estimator=estimator: estimator.fit(self.X, self.y))
                for estimator in (peer_model, netsieve_model)
            ),
        )

        network = peers.build_mlp(SEARCH_BUDGET.hidden, SEARCH_BUDGET.epochs, self.shape.rows).set_params(
            activation="relu"
        )
        sizes = {"selectkbest__k": list_candidate_sizes(SearchSpace(self.shape.features))}
        peer_model = GridSearchCV(make_pipeline(SelectKBest(), StandardScaler(), network), sizes, cv=GroupKFold(5))
        times = (
            measure_seconds(lambda estimator=estimator: estimator.fit(self.X, self.y, groups=self.groups))
            for estimator in (peer_model, AutoSelector(random_state=0))
        )
        yield "`auto` | scikit-learn", *times

    def time_per_fit(self, make_search: Callable, classifier) -> float:
        """Return the seconds per scored classifier of the search `make_search(classifier, scorer)`."""
        scored_row_counts = []

        def score_and_record(estimator, X, y):
            scored_row_counts.append(len(y))
            return np.mean(estimator.predict(X) == y)

        def run():
            scored_row_counts.clear()
            make_search(classifier, score_and_record).fit(self.X, self.y)

        return measure_seconds(run) / (sum(scored_row_counts) / len(self.y) * len(self.folds))

    def compare_searches(self) -> Iterator[Comparison]:
        blocks, shared_options = (
            tables.split_feature_blocks(self.shape.features, _BLOCKS),
            {"cv": self.folds, "n_jobs": 1},
        )
        seeded_options = {**shared_options, "random_state": 0}

        def build_genetic(estimator, scoring):
            return GeneticSelector(estimator, generations=3, scoring=scoring, **seeded_options)

        def build_brute(estimator, scoring):
            return BruteForceSelector(estimator, together=blocks, repeats=1, scoring=scoring, **seeded_options)

        def build_peer_genetic(estimator, scoring):
            size = {"population_size": 3, "generations": 1}
            return GAFeatureSelectionCV(
                estimator, scoring=scoring, verbose=False, refit=False, **size, **shared_options
            )

        def build_peer_brute(estimator, scoring):
            size = {"min_features": _BLOCKS - 2, "max_features": _BLOCKS - 2, "feature_groups": blocks}
            return ExhaustiveFeatureSelector(estimator, scoring=scoring, print_progress=False, **size, **shared_options)

        for name, make_netsieve_search, make_peer_search, peer, feature_fraction in (
            ("ga", build_genetic, build_peer_genetic, "sklearn-genetic-opt", 1 / 2),
            ("brute", build_brute, build_peer_brute, "mlxtend", 1 - 2 / _BLOCKS),
        ):
            shape = self.shape._replace(
                rows=self.shape.rows // 2, features=round(feature_fraction * self.shape.features)
            )
            times = {
                network: self.time_per_fit(make_netsieve_search, estimator)
                for network, estimator in self.networks.items()
            }
            yield f"`{name}`, ffnn | {peer}", self.time_per_fit(make_peer_search, self.mlp), times["ffnn"]
            for network, netsieve_seconds in times.items():
                yield f"`{name}`, {network} | JAX", self.time_jax(network, shape, 2 * _POPULATION), netsieve_seconds
            yield (
                f"`{name}`, logistic | {peer}",
                *(
                    self.time_per_fit(make_search, LogisticRegression())
                    for make_search in (make_peer_search, make_netsieve_search)
                ),
            )

    def compare_permutation_test(self) -> Iterator[Comparison]:
        """Compare on Li's network, whose 200 epochs of gradient descent scikit-learn can reproduce."""
        permutation_count = 9 if self.epochs == 1000 else 2

        study = prepare_study(
            self.table, **tables.DESIGN, preset="li2020", select="none", folds=2, permutations=permutation_count
        )
        tasks = [
            task for permutation in range(permutation_count) for task in study.plan.list_work_items(1 + permutation)
        ]
        netsieve_seconds = measure_seconds(lambda: run_serially(WorkItemRunner(study.plan), tasks)) / permutation_count
        network = peers.build_mlp(20, 200, self.shape.rows).set_params(activation="tanh", solver="sgd", momentum=0)
        pipeline, design = make_pipeline(StandardScaler(), network), {"groups": self.groups, "cv": self.folds}
        peer_seconds = measure_seconds(
            lambda: permutation_test_score(pipeline, self.X, self.y, n_permutations=permutation_count, **design)
        )
        yield "a permutation | scikit-learn", peer_seconds / (1 + permutation_count), netsieve_seconds


def main() -> None:
    utilities.sklearn_version = "1.9"  # mlxtend 0.25 compares versions as text, and takes 1.10 for one before 1.4
    sizes = tables.make_size_parser(__doc__).parse_args().sizes
    use_one_core()
    warnings.simplefilter("ignore")
    print(describe_host())
    columns = {}
    for rows, features in sizes:
        survey, column = Survey(rows, features), columns.setdefault(f"{rows:,} x {features:,}", {})
        for compare in (
            survey.compare_single_networks,
            survey.compare_lda_and_auto,
            survey.compare_searches,
            survey.compare_permutation_test,
        ):
            for job, peer_seconds, netsieve_seconds in compare():
                ratio = peer_seconds / netsieve_seconds
                column[job] = f"{ratio:.0%}" if job.endswith("limit") else f"{ratio:.{ratio < 10:d}f}x"
                print(
                    f"{rows} x {features}: {job}: {peer_seconds:.3g} s, netsieve {netsieve_seconds:.3g} s",
                    file=sys.stderr,
                    flush=True,
                )
    tables.print_table("job | peer", columns)


if __name__ == "__main__":
    main()
