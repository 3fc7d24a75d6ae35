"""`AutoRegressor` compared with standard regressors: pooled R2 on the same folds, with all tuning inside them.

    python -m benchmarks.continuous DATA [--seeds N]

DATA holds the directory continuous/, of CSV files with the columns group, label and the features.
Times are for one core.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNetCV, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from netsieve import AutoRegressor

from .timing import describe_host, use_one_core

PEERS = {
    "ridge": lambda inner_splits: RidgeCV(np.logspace(-4, 5, 19), cv=inner_splits, scoring="neg_mean_squared_error"),
    "elastic net": lambda inner_splits: ElasticNetCV(cv=inner_splits),
    "SVR": lambda inner_splits: GridSearchCV(
        TransformedTargetRegressor(SVR(), transformer=StandardScaler()),
        {"regressor__C": [0.1, 1, 10, 100]},
        cv=inner_splits,
    ),
    "forest": lambda inner_splits: RandomForestRegressor(300, max_features=1 / 3, random_state=0),
}


def _fit_model(name, X, y, groups, seed):
    if name == "auto":
        return AutoRegressor(n_jobs=1, random_state=seed).fit(X, y, groups)
    inner_splits = list(GroupKFold(5).split(X, y, groups))
    return make_pipeline(SimpleImputer(), StandardScaler(), PEERS[name](inner_splits)).fit(X, y)


def evaluate_method(name, X, y, groups, seed):
    """Return the pooled R2 and the mean seconds per fold."""
    predicted, started = np.empty(len(y)), time.process_time()
    for fold, (train, test) in enumerate(GroupKFold(5, shuffle=True, random_state=seed).split(X, y, groups)):
        with warnings.catch_warnings(action="ignore"):
            predicted[test] = _fit_model(name, X[train], y[train], groups[train], 5 * seed + fold).predict(X[test])
    return r2_score(y, predicted), (time.process_time() - started) / 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    use_one_core()
    AutoRegressor().fit(np.eye(10), np.arange(10.0))  # load the kernels before timing
    names, all_scores = ["auto", *PEERS], []
    print(f"{describe_host()}\n\n| table | {' | '.join(names)} | auto, ms | elastic net and SVR take |")
    print("|---" * (len(names) + 3) + "|")
    for path in sorted((options.data / "continuous").glob("*.csv")):
        table = pd.read_csv(path)
        problem = (
            table.drop(columns=["group", "label"]).to_numpy(float),
            table["label"].to_numpy(),
            table["group"].to_numpy(),
        )
        runs = [[evaluate_method(name, *problem, seed) for name in names] for seed in range(options.seeds)]
        scores, times = np.mean(runs, axis=0).T
        seconds = dict(zip(names, times, strict=True))
        all_scores.append(scores)
        ratio = (seconds["elastic net"] + seconds["SVR"]) / seconds["auto"]
        cells = [*(f"{score:.3f}" for score in scores), f"{1000 * seconds['auto']:.0f}", f"{ratio:.1f}x"]
        print(f"| {path.stem} | {' | '.join(cells)} |", flush=True)
    print(f"| mean | {' | '.join(f'{score:.3f}' for score in np.mean(all_scores, axis=0))} | | |")


if __name__ == "__main__":
    main()
