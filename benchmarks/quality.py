"""`auto` compared with standard classifiers and selectors, fully nested and on the same folds.

    python -m benchmarks.quality DATA [--suite first|second] [--seeds N] [--cache DIR]

DATA holds the directories clean/ and raw/. Times are for one core.
"""

import argparse
import time
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import RFE, RFECV, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import netsieve

from .suites import load_first_suite, load_second_suite

SELECTOR_PEERS = ["SelectKBest", "RFECV", "logistic L1"]
PEERS = ["SVM", "random forest", "boosting", "logistic L2", *SELECTOR_PEERS]


def _build_logistic(**settings):
    return LogisticRegression(class_weight="balanced", max_iter=1000, **settings)


def _build_lasso(alpha=1.0):
    return OneVsRestClassifier(_build_logistic(l1_ratio=1, alpha=alpha, random_state=0))


def _count_lasso_features(model):
    return np.any([estimator.coef_[0] != 0 for estimator in model.estimators_], axis=0).sum()


def _fit_peer(name, X, y, groups):
    """Return the fitted model and the number of features that it uses."""
    inner_splits = list(StratifiedGroupKFold(5, shuffle=True, random_state=0).split(X, y, groups))

    def tune_model(model, grid):
        return GridSearchCV(model, grid, scoring="balanced_accuracy", cv=inner_splits).fit(X, y).best_estimator_

    if name == "SelectKBest":
        sizes = [k for k in 2 ** np.arange(1, 9) if k < X.shape[1]] + [X.shape[1]]
        model = tune_model(make_pipeline(SelectKBest(), _build_logistic()), {"selectkbest__k": sizes})
        return model, model[0].k
    if name == "RFECV":
        model = RFECV(_build_logistic(), step=0.05, cv=inner_splits, scoring="balanced_accuracy").fit(X, y)
        return model, model.n_features_
    if name == "logistic L1":
        model = tune_model(_build_lasso(), {"estimator__alpha": np.logspace(1.5, -1, 6)})
        return model, _count_lasso_features(model)
    return {
        "SVM": lambda: tune_model(SVC(class_weight="balanced"), {"C": [0.1, 1, 10, 100]}),
        "random forest": lambda: RandomForestClassifier(300, class_weight="balanced", random_state=0).fit(X, y),
        "boosting": lambda: HistGradientBoostingClassifier(class_weight="balanced", random_state=0).fit(X, y),
        "logistic L2": lambda: tune_model(_build_logistic(), {"alpha": np.logspace(3, -2, 6)}),
    }[name](), X.shape[1]


def _fit_at_size(name, X, y, size):
    """Fit the selector `name`, limited to `size` features."""
    if name == "SelectKBest":
        return make_pipeline(SelectKBest(k=size), _build_logistic()).fit(X, y)
    if name == "RFECV":
        return RFE(_build_logistic(), n_features_to_select=size, step=0.05).fit(X, y)
    low, high = -3.0, 2.0
    for _ in range(8):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if _count_lasso_features(_build_lasso(10**-middle).fit(X, y)) <= size else (low, middle)
        )
    return _build_lasso(10**-low).fit(X, y)


def evaluate_method(name, problem, seed, sizes=None):
    """Return the pooled scores of method `name` on `problem`. `sizes` limits a peer's feature count in each fold."""
    X, y, groups = problem
    predicted, probabilities = np.empty_like(y), np.full((len(y), y.max() + 1), np.nan)
    feature_counts, started = [], time.process_time()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for fold, (train, test) in enumerate(StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(*problem)):
            if name == "auto":
                model = netsieve.AutoSelector(n_jobs=1, random_state=5 * seed + fold)
                size, values = model.fit(X[train], y[train], groups[train]).support_.sum(), X
            else:
                values = make_pipeline(SimpleImputer(), StandardScaler()).fit(X[train]).transform(X)
                if sizes is None:
                    model, size = _fit_peer(name, values[train], y[train], groups[train])
                else:
                    model, size = _fit_at_size(name, values[train], y[train], sizes[fold]), sizes[fold]
            feature_counts.append(int(size))
            predicted[test] = model.predict(values[test])
            if hasattr(model, "predict_proba"):
                probabilities[test] = model.predict_proba(values[test])
    brier = np.square(probabilities - np.eye(y.max() + 1)[y]).sum(axis=1).mean()
    score = 100 * balanced_accuracy_score(y, predicted)
    return {"score": score, "brier": brier, "sizes": feature_counts, "seconds": time.process_time() - started}


def _compare_methods(table, problem, seed, evaluate_peer):
    netsieve.FeedForwardClassifier().fit([[0], [1]], [0, 1])  # load the kernels before timing
    rows = {"auto": evaluate_method("auto", problem, seed)} | {
        name: evaluate_peer(name, problem, seed) for name in PEERS
    }
    rows |= {
        f"{name} at auto's size": evaluate_peer(name, problem, seed, rows["auto"]["sizes"]) for name in SELECTOR_PEERS
    }
    return [{"table": table, "method": name, **row} for name, row in rows.items()]


def _format_markdown(frame):
    lines = [[frame.index.name or "", *frame.columns], ["---"] * (frame.shape[1] + 1)]
    lines += [[name, *(f"{value:g}" for value in row)] for name, row in frame.iterrows()]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--suite", choices=["first", "second"], default="first")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--cache", help="cache directory for the peers' results; their times are then from an earlier run"
    )
    options = parser.parse_args()
    suite = {"first": load_first_suite, "second": load_second_suite}[options.suite](options.data)
    evaluate_peer = joblib.Memory(options.cache, verbose=0).cache(evaluate_method)
    runs = joblib.Parallel(-1)(
        joblib.delayed(_compare_methods)(table, problem, seed, evaluate_peer)
        for table, problem in suite
        for seed in range(options.seeds)
    )
    rows = pd.DataFrame([row for run in runs for row in run])
    scores = rows.pivot_table("score", "table", "method", sort=False)[["auto", *PEERS]]
    sizes = rows[rows["method"] == "auto"].groupby("table")["sizes"].agg(lambda size_lists: np.median(size_lists.sum()))
    print(
        _format_markdown(
            scores.assign(**{"auto - best": scores["auto"] - scores[PEERS].max(axis=1), "size": sizes}).round(1)
        )
    )
    by_method = rows.groupby("method", sort=False)
    summary = {
        "balanced accuracy": by_method["score"].mean().round(1),
        "median features": by_method["sizes"].agg(lambda size_lists: np.median(size_lists.sum())),
        "Brier": by_method["brier"].mean().round(3),
        "seconds": (by_method["seconds"].sum() / options.seeds).round(1),
    }
    print(_format_markdown(pd.DataFrame(summary)))


if __name__ == "__main__":
    main()
