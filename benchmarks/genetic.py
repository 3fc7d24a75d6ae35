"""The genetic search's nested score and time, with the default networks and with Luo's.

    python -m benchmarks.genetic DATA [--seed N]

DATA is as in `quality`. Times are for one core.
"""

import argparse
import time
import warnings
from pathlib import Path

import joblib
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold

from netsieve import FeedForwardClassifier, GeneticSelector

from .suites import load_first_suite

NETWORKS = {"default": None, "Luo's": FeedForwardClassifier(class_weight="balanced")}


def evaluate_network(table, problem, network, seed):
    X, y, groups = problem
    warnings.simplefilter("ignore")
    GeneticSelector(generations=1).fit(X[:, :2], y, groups)  # load the kernels before timing
    predicted, started = y.copy(), time.process_time()
    for fold, (train, test) in enumerate(StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(*problem)):
        search = GeneticSelector(NETWORKS[network], n_jobs=1, random_state=5 * seed + fold)
        predicted[test] = search.fit(X[train], y[train], groups[train]).predict(X[test])
    score = 100 * balanced_accuracy_score(y, predicted)
    return {"table": table, "network": network, "score": score, "seconds": time.process_time() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    largest_first = sorted(load_first_suite(options.data), key=lambda named_problem: -named_problem[1][0].size)
    runs = joblib.Parallel(-1)(
        joblib.delayed(evaluate_network)(table, problem, network, options.seed)
        for table, problem in largest_first
        for network in NETWORKS
    )
    by_table = pd.DataFrame(runs).pivot(index="table", columns="network")
    by_table.loc["mean"] = by_table.mean()
    print(by_table.round(2).to_string())


if __name__ == "__main__":
    main()
