"""A default study beside the same analysis with scikit-learn and sklearn-genetic-opt, on one core.

    python -m benchmarks.by_hand [ROWSxFEATURES ...]

The peers use netsieve's training budgets. They are timed on one outer fold, and the total is extrapolated.
"""

import warnings
from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn_genetic import GAFeatureSelectionCV

from netsieve import study
from netsieve.learners.default_networks import FINAL_BUDGET, SEARCH_BUDGET, DefaultNetworkLearner, TrainingBudget
from netsieve.selection.search_space import SearchSpace
from netsieve.selection.subset_size import list_candidate_sizes

from . import peers, tables
from .timing import describe_host, measure_best_time, time_once, use_one_core

FOLDS, PERMUTATIONS = 5, 99


def estimate_peer_seconds(X: np.ndarray, y: np.ndarray, groups: np.ndarray, generations: int) -> float:
    def build_network(budget: TrainingBudget):
        return peers.build_mlp(budget.hidden, budget.epochs, len(y)).set_params(activation="relu")

    def time_fit(estimator) -> float:
        return measure_best_time(partial(estimator.fit, X, y), 1)

    def time_final_fit(*steps) -> float:
        inputs = make_pipeline(RobustScaler(), *steps).fit_transform(X, y)
        return DefaultNetworkLearner.n_averaged * measure_best_time(
            partial(build_network(FINAL_BUDGET).fit, inputs, y), 1
        )

    inner_cv_options = {
        "cv": list(GroupKFold(FOLDS).split(X, groups=groups)),
        "scoring": "balanced_accuracy",
        "refit": False,
    }
    sizes = {"selectkbest__k": list_candidate_sizes(SearchSpace(X.shape[1]))}
    grid_search = GridSearchCV(
        make_pipeline(RobustScaler(), SelectKBest(), build_network(SEARCH_BUDGET)), sizes, **inner_cv_options
    )
    genetic_pipeline = make_pipeline(RobustScaler(), build_network(SEARCH_BUDGET))
    genetic_search = GAFeatureSelectionCV(
        genetic_pipeline, population_size=5, generations=generations, verbose=False, **inner_cv_options
    )
    auto_seconds = time_fit(grid_search) + time_final_fit(SelectKBest(k=min(16, X.shape[1])))
    other_arm_seconds = (
        time_once(partial(genetic_search.fit, X, y))
        + 2 * time_final_fit()
        + time_final_fit(PCA(10), LinearDiscriminantAnalysis())
    )
    return (
        (FOLDS + 1) * (auto_seconds + other_arm_seconds)
        + FOLDS * time_fit(RandomForestClassifier())
        + PERMUTATIONS * FOLDS * auto_seconds
    )


def main() -> None:
    sizes = tables.make_size_parser(__doc__, [(200, 100)]).parse_args().sizes
    use_one_core()
    warnings.simplefilter("ignore")
    print(describe_host())
    for rows, features in sizes:
        table = tables.simulate_table(rows, features, seed=1)
        run = partial(study, table, **tables.DESIGN, folds=FOLDS, jobs=1)
        generations = len(run(select="ga", permutations=0).headline.history["best_fitness"])
        netsieve_seconds = measure_best_time(run, 1)
        X, y, groups = (array[: rows - rows // FOLDS] for array in tables.to_arrays(table))
        # The peer evaluates twice its population size in each generation.
        peer_seconds = estimate_peer_seconds(X.astype(np.float32), y, groups, generations)
        speedup = peer_seconds / netsieve_seconds
        print(f"{rows} x {features}: peers {peer_seconds:.0f} s, netsieve {netsieve_seconds:.1f} s: {speedup:.0f}x")


if __name__ == "__main__":
    main()
