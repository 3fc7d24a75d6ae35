"""The tables on which `auto` is compared with its peers. Each is (X, y, groups)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

Problem = tuple[np.ndarray, np.ndarray, np.ndarray]


def _make_problem(X, y, groups=None) -> Problem:
    codes = np.arange(len(y)) if groups is None else pd.factorize(np.asarray(groups))[0]
    return np.asarray(X, float), np.unique(y, return_inverse=True)[1], codes


def load_first_suite(data_directory: Path) -> Iterator[tuple[str, Problem]]:
    """Yield the CSV files in clean/, which have the columns group, label and the features."""
    for path in sorted((data_directory / "clean").glob("*.csv")):
        table = pd.read_csv(path)
        yield path.stem, _make_problem(table.drop(columns=["group", "label"]), table["label"], table["group"])


def _simulate_problem(
    seed: int,
    participant_count: int,
    rows_per_participant: int,
    feature_count: int,
    add_effect,
    participant_sd: float,
    has_constant_label: bool,
) -> Problem:
    """Simulate correlated noise with participant intercepts, then apply `add_effect(X, y, groups, rng)` in place."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(participant_count), rows_per_participant)
    y = groups % 2 if has_constant_label else rng.permutation(len(groups)) % 2
    X = (
        rng.normal(size=(len(y), feature_count))
        + 0.5 * rng.normal(size=(len(y), 5)) @ rng.normal(size=(5, feature_count)) / 5**0.5
    )
    X += participant_sd * rng.normal(size=(participant_count, feature_count))[groups]
    add_effect(X, y - 0.5, groups, rng)
    return _make_problem(X[:, rng.permutation(feature_count)], y, groups)


def _add_sparse_effect(X, y, groups, rng):
    X[:, :5] += np.outer(y, [1.2, 1.0, 0.8, 0.8, 0.6])


def _add_diffuse_effect(X, y, groups, rng):
    X[:, :60] += np.outer(y, rng.normal(0, 0.4, 60))


def _add_redundant_effect(X, y, groups, rng):
    causes = X[:, :4] + np.outer(y, [1.4, 1.1, 1.0, 0.9])
    X[:, :48] = np.repeat(causes, [30, 10, 5, 3], axis=1) + 0.3 * rng.normal(size=(len(y), 48))


def _add_interaction_effect(X, y, groups, rng):
    X[:, 1] = np.abs(X[:, 1]) * np.sign(X[:, 0] * y) * rng.choice([1, -1], len(y), p=[0.92, 0.08])
    X[:, 2] += 0.7 * y


def _add_participant_specific_effect(X, y, groups, rng):
    X[:, :3] += 0.9 * y[:, None]
    X[:, 3:23] += y[:, None] * rng.normal(0, 2, (groups.max() + 1, 20))[groups]


def _add_skewed_effect(X, y, groups, rng):
    _add_sparse_effect(X, y, groups, rng)
    X[:] = np.exp(X)


def load_second_suite(data_directory: Path) -> Iterator[tuple[str, Problem]]:
    """Yield scikit-learn's datasets, the tables in raw/, and simulated tables."""
    rng = np.random.default_rng(0)

    def sample_rows(X, y, size):
        rows = rng.permutation(len(y))[:size]
        return _make_problem(np.asarray(X, float)[rows], np.asarray(y)[rows])

    yield "cancer-120", sample_rows(*datasets.load_breast_cancer(return_X_y=True), 120)
    yield "wine", _make_problem(*datasets.load_wine(return_X_y=True))
    yield "digits-250", sample_rows(*datasets.load_digits(return_X_y=True), 250)
    X, progression = datasets.load_diabetes(return_X_y=True)
    yield "diabetes-200", sample_rows(X, progression > np.median(progression), 200)
    if (raw_directory := data_directory / "raw").exists():
        ctg = pd.read_excel(raw_directory / "CTG.xls", "Raw Data", engine="calamine").dropna(subset=["NSP", "FileName"])
        ctg = ctg[ctg["FileName"].isin(rng.permutation(np.unique(ctg["FileName"]))[:70])]
        yield "ctg-70", _make_problem(ctg.loc[:, "LB":"Tendency"], ctg["NSP"], ctg["FileName"])
        nhefs = pd.read_stata(raw_directory / "nhefs.dta", convert_categoricals=False)
        features = nhefs.drop(columns=["seqn", "death", "yrdth", "modth", "dadth"]).select_dtypes("number")
        yield "nhefs-300", sample_rows(features, nhefs["death"], 300)
        anger = pd.read_excel(raw_directory / "Anger.xlsx", engine="calamine")
        yield "anger", _make_problem(anger.iloc[:, 2:8], anger["Label"], anger.iloc[:, 0])
    yield "sparse", _simulate_problem(1, 100, 1, 300, _add_sparse_effect, 0, False)
    yield "diffuse", _simulate_problem(2, 120, 1, 200, _add_diffuse_effect, 0, False)
    yield "redundant", _simulate_problem(3, 150, 1, 150, _add_redundant_effect, 0, False)
    yield "interacting", _simulate_problem(4, 250, 1, 60, _add_interaction_effect, 0, False)
    yield "personal", _simulate_problem(5, 16, 14, 80, _add_participant_specific_effect, 1.0, False)
    yield "skewed", _simulate_problem(6, 60, 4, 100, _add_skewed_effect, 0.7, True)
