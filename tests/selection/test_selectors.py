from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np
import pytest
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from netsieve import (
    PCALDA,
    AutoSelector,
    BruteForceSelector,
    CasperClassifier,
    GeneticSelector,
    NetsieveWarning,
    score_subsets,
)
from netsieve.kernels.forward_selection import run_forward_selection
from netsieve.kernels.ranking_candidates import MAX_PAIRS, RankingCandidates, find_candidates
from netsieve.learners.cascor import CascadeCorrelationClassifier
from netsieve.learners.network_learner import NetworkLearner
from netsieve.selection.principal_components import compute_principal_components
from netsieve.targets.class_target import ClassTarget
from tests.helpers import make_arrays, make_small_network

SELECTORS = [GeneticSelector, BruteForceSelector, AutoSelector]


@pytest.mark.parametrize(
    "estimator",
    [make_small_network(), CasperClassifier(2), CascadeCorrelationClassifier(2), DecisionTreeClassifier(max_depth=3)],
)
@pytest.mark.parametrize("search", SELECTORS)
def test_selector_finds_planted_feature_with_any_classifier(search, estimator):
    X, y, groups = make_arrays(features=5, planted=1, effect=4)
    fitted = search(estimator, cv=3, max_features=2, random_state=0).fit(X, y, groups)
    assert "x0" in fitted.get_feature_names_out()
    assert fitted.search_score_ > 0.85


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("search", SELECTORS)
def test_selector_candidates_satisfy_constraints(search, seed, monkeypatch):
    X, y, groups = make_arrays(features=9, seed=seed)
    order, max_features, scored_masks = np.random.default_rng(seed).permutation(9), 2 + seed % 5, []

    def record_masks(self, folds, jobs, *rest, original=NetworkLearner.cross_predict):
        scored_masks.extend(jobs.masks)
        return original(self, folds, jobs, *rest)

    monkeypatch.setattr(NetworkLearner, "cross_predict", record_masks)
    together = [X.columns[order[1:3]], order[2:4], order[4:6]]  # the first two overlap
    selector = search(
        make_small_network(max_epochs=5), keep=[X.columns[order[0]]], together=together, max_features=max_features, cv=2
    )
    masks = np.array([selector.fit(X, y, groups).support_, *scored_masks])[:, order]
    assert len(scored_masks) > 0
    assert masks[:, 0].all()
    assert masks.sum(axis=1).max() <= max_features
    assert (masks[:, 1:4] == masks[:, [1]]).all()
    assert (masks[:, 4] == masks[:, 5]).all()


def test_brute_force_scores_171_pairs_of_19_features_and_drops_noise_pair():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 19))
    y = np.delete(X, [4, 11], axis=1).sum(axis=1) > 0
    fitted = BruteForceSelector(make_small_network(hidden=1, max_epochs=40), repeats=1, cv=2, random_state=0).fit(X, y)
    assert len(fitted.scores_) == len(set(fitted.subsets_)) == 171
    assert np.flatnonzero(~fitted.support_).tolist() == [4, 11]
    assert (np.diff(fitted.scores_) >= 0).all()
    assert set(np.argsort(fitted.high_tail_counts_)[-2:]) == {4, 11}
    assert (fitted.low_tail_counts_.sum(), fitted.low_tail_counts_[[4, 11]].sum()) == (2 * 18, 0)


def test_brute_force_raises_with_subset_count_when_too_large():
    X, y, _ = make_arrays(features=2000)
    with pytest.raises(ValueError, match="1,999,000 subsets"):
        BruteForceSelector().fit(X, y)
    with pytest.raises(ValueError, match=r"2\.0e\+600 subsets"):
        BruteForceSelector(size=1000).fit(X, y)


def test_pcalda_matches_sklearn_pipeline():
    X, y, _ = make_arrays(features=15, classes=4)
    expected = make_pipeline(RobustScaler(), PCA(10), LinearDiscriminantAnalysis()).fit_transform(X, y)
    np.testing.assert_allclose(np.abs(PCALDA(scaling="robust").fit_transform(X, y)), np.abs(expected), atol=1e-4)


def test_pcalda_handles_collinear_columns():
    X, y, _ = make_arrays(features=1, planted=1, effect=6, classes=3)
    assert PCALDA(random_state=0).fit(np.tile(X, 5), y).score(np.tile(X, 5), y) > 0.9


def test_forward_selection_matches_refitting_ridge_at_every_step():
    rng = np.random.default_rng(0)
    inputs, targets = (
        rng.normal(size=(12, 4)) @ rng.normal(size=(4, 30)) + rng.normal(size=(12, 30)),
        rng.normal(size=(30, 2)),
    )
    inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)

    def compute_explained_variance(chosen):
        covariances = inputs[chosen] @ targets
        return np.sum(
            covariances * np.linalg.solve(inputs[chosen] @ inputs[chosen].T + 0.5 * np.eye(len(chosen)), covariances)
        )

    expected = []
    for _ in range(8):
        expected.append(max(set(range(12)) - set(expected), key=lambda i: compute_explained_variance([*expected, i])))
    order = np.empty(8, int)
    run_forward_selection(
        inputs.astype(np.float32), targets.T.astype(np.float32, "C"), np.zeros(12), 0.5, order, np.empty(12)
    )
    assert order.tolist() == expected


def test_auto_finds_pure_interaction():
    X = np.random.default_rng(0).normal(size=(700, 80))
    y = X[:, 17] * X[:, 60] > 0
    fitted = AutoSelector(random_state=0).fit(X[:200], y[:200])
    assert set(fitted.ranking_[[17, 60]]) == {1, 2}
    assert fitted.score(X[200:], y[200:]) > 0.85


def test_auto_ranks_independent_feature_above_redundant_copies():
    X, y, _ = make_arrays(rows=30, planted=2, effect=1.5)
    X["x1"] -= 0.3 * y
    copies = X[["x0"] * 10].to_numpy() + 0.01 * np.random.default_rng(0).normal(size=(len(X), 10))
    assert AutoSelector(random_state=0).fit(np.hstack([X, copies]), y).ranking_[1] <= 3


def test_auto_ignores_unselected_features_and_predicts_near_chance_on_noise():
    X, y, groups = make_arrays(features=60, effect=0, rows=12)
    fitted, new_rows = (
        AutoSelector(max_features=10, random_state=0).fit(X, y, groups),
        make_arrays(features=60, seed=1)[0],
    )
    probabilities = fitted.predict_proba(new_rows)
    new_rows.loc[:, ~fitted.support_] = 1e6
    np.testing.assert_array_equal(fitted.predict_proba(new_rows), probabilities)
    assert np.abs(probabilities - 0.5).mean() < 0.15


def make_clustered_rows(shuffled=False):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    order = rng.permutation(120) if shuffled else np.arange(120)
    X = rng.normal(size=(30, 8))[groups] + 0.4 * rng.normal(size=(120, 8))
    return X[order], groups[order] % 2, groups[order]


@pytest.mark.parametrize("shuffled", [False, True])
def test_selector_warns_when_cross_validate_does_not_pass_groups(shuffled):
    X, y, groups = make_clustered_rows(shuffled)
    with pytest.warns(NetsieveWarning, match="AutoSelector.fit got no groups"):
        cross_validate(AutoSelector(), X, y, groups=groups, cv=GroupKFold(3))


@pytest.mark.filterwarnings("error")
def test_documented_group_routing_reaches_inner_folds():
    X, y, groups = make_clustered_rows()
    options = {"cv": GroupKFold(3), "params": {"groups": groups}, "error_score": "raise"}
    selector = AutoSelector(cv=GroupKFold(2), random_state=0)  # GroupKFold raises without groups
    unrouted = cross_validate(selector, X, y, groups=groups, **options)["test_score"]
    with config_context(enable_metadata_routing=True):
        np.testing.assert_array_equal(cross_validate(selector, X, y, **options)["test_score"], unrouted)
        cross_validate(make_pipeline(selector, LogisticRegression()), X, y, **options)


@pytest.mark.filterwarnings("error")
def test_selector_does_not_warn_on_independent_rows():
    rng = np.random.default_rng(0)
    for shape in (30, 2), (60, 300), (200, 5):
        for X in rng.normal(size=shape), rng.integers(3, size=shape):
            AutoSelector().fit(X, np.sort(np.arange(len(X)) % 2))
    AutoSelector().fit(*make_clustered_rows()[:2], groups=range(120))


@pytest.mark.parametrize("together", [["x0", "x5"], [["x0", "x5"]], [0, 5]])
def test_together_accepts_flat_list(together):
    chosen = AutoSelector(together=together, max_features=2, random_state=0).fit(*make_arrays(planted=1))
    assert list(chosen.get_feature_names_out()) == ["x0", "x5"]


@pytest.mark.parametrize("selector", [AutoSelector, GeneticSelector, BruteForceSelector, PCALDA])
def test_selector_raises_on_divergence(selector):
    with pytest.raises(ValueError, match="diverged"):
        selector(make_small_network(activation="relu", solver="gd", learning_rate=1e30), random_state=0).fit(
            *make_arrays()
        )


@pytest.mark.parametrize("search", SELECTORS)
def test_estimator_random_state_determines_weights(search):
    X, y, _ = make_arrays(features=3)
    halves = [(np.arange(32), np.arange(32, 64))]

    def fit_weights(network_seed, search_seed):
        fitted = search(
            make_small_network(random_state=network_seed), cv=halves, keep=["x0", "x1", "x2"], random_state=search_seed
        )
        return fitted.fit(X, y).predictor_.members[0].fitted.weights.tolist()

    assert fit_weights(1, 0) == fit_weights(1, 5) != fit_weights(2, 0)


def compute_reference_candidates(inputs, target, threshold):
    """Return the single-input and the product candidates, as maps from input index pair to standardised values."""
    weights = target.compute_weights()

    def standardise_row(row):
        row = (row - row @ weights) * np.sqrt(weights)
        return row / np.linalg.norm(row)

    rows, targets = (
        [standardise_row(row) for row in inputs],
        np.array([standardise_row(row) for row in target.build_contrasts()]),
    )
    products = {
        (i, j): standardise_row(rows[i] * rows[j] / weights) for i in range(len(rows)) for j in range(i, len(rows))
    }
    interactions = {pair: row for pair, row in products.items() if np.square(targets @ row).sum() > threshold}
    return {(i, i): row for i, row in enumerate(rows)}, interactions


@pytest.mark.parametrize(("n_inputs", "classes"), [(5, 2), (40, 3), (150, 2), (150, 4)])
def test_find_candidates_matches_exhaustive_pair_search(n_inputs, classes):
    rng = np.random.default_rng(n_inputs)
    inputs = rng.normal(size=(n_inputs, 300)).astype(np.float32)
    score = inputs[1] * inputs[-1] + inputs[-2] * inputs[-3] + 0.7 * inputs[0] ** 2
    target = ClassTarget.from_codes(
        np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score), classes
    )
    capacity = n_inputs + MAX_PAIRS
    candidates = RankingCandidates(
        np.empty((capacity, 300), np.float32), np.empty((capacity, 2), int), target.build_contrasts()
    )
    count = find_candidates(
        inputs, target.build_contrasts(), np.sqrt(target.compute_weights(), dtype=np.float32), 0.08, candidates
    )
    main_effects, interactions = compute_reference_candidates(inputs, target, 0.08)
    pairs = [tuple(pair) for pair in candidates.input_pairs[n_inputs:count].tolist()]
    assert set(pairs) == set(interactions) >= {(1, n_inputs - 1)}
    np.testing.assert_allclose(
        candidates.rows[:count], [*main_effects.values(), *map(interactions.get, pairs)], atol=1e-5
    )


def test_auto_finds_interaction_when_inputs_exceed_pairing_limit():
    X = np.random.default_rng(0).normal(size=(400, 1500))
    y = (X[:, 1400] + 0.3) * (X[:, 1200] + 0.3) > 0
    assert AutoSelector(max_features=2, random_state=0).fit(X, y).get_support(indices=True).tolist() == [1200, 1400]


@pytest.mark.parametrize("shape", [(40, 700), (700, 40), (600, 900), (30, 20)])
@pytest.mark.parametrize("rank", [4, 15])
def test_principal_components_match_singular_vectors(shape, rank):
    rng = np.random.default_rng(0)
    inputs = (rng.normal(size=(shape[0], rank)) * 0.7 ** np.arange(rank)) @ rng.normal(size=(rank, shape[1])) + 1
    directions, mean, projections = compute_principal_components(inputs.astype(np.float32), 10)
    centred = inputs - inputs.mean(axis=1, keepdims=True)
    exact = np.linalg.svd(centred, full_matrices=False)[0][:, : min(rank, 10)]
    np.testing.assert_allclose(np.abs(directions @ exact), np.eye(exact.shape[1]), atol=2e-3)
    np.testing.assert_allclose(projections.T, directions @ (inputs - mean[:, None]), atol=1e-2)


class ThreadCountRecorder(LogisticRegression):
    thread_counts: ClassVar = set()

    def decision_function(self, X):
        self.thread_counts.update(library["num_threads"] for library in threadpool_info())
        return super().decision_function(X)


@pytest.mark.parametrize("selector", [AutoSelector, GeneticSelector, BruteForceSelector])
def test_selector_with_one_job_limits_blas_to_one_thread_and_restores_it(selector):
    X, y, groups = make_arrays(features=3)
    ThreadCountRecorder.thread_counts.clear()
    with threadpool_limits(2):
        before = threadpool_info()
        selector(ThreadCountRecorder(), n_jobs=1, cv=2).fit(X, y, groups).predict(X)
        score_subsets(ThreadCountRecorder(), X, y, [[1, 1, 0]], n_jobs=1)
        assert (ThreadCountRecorder.thread_counts, threadpool_info()) == ({1}, before)


def test_concurrent_fits_restore_blas_thread_limits():
    with threadpool_limits(2):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: AutoSelector(n_jobs=1).fit(*make_arrays()), range(12)))
        assert threadpool_info() == before


def test_score_subsets_is_unaffected_by_scaler_without_copy():
    X, y, _ = make_arrays(effect=0.7)
    scores = [
        score_subsets(make_pipeline(MinMaxScaler(copy=copy), LogisticRegression()), X, y, np.eye(6, dtype=bool))
        for copy in (True, False)
    ]
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize("selector", [AutoSelector(), GeneticSelector(), BruteForceSelector(repeats=1), PCALDA()])
def test_selector_averages_six_networks_by_default(selector):
    members = selector.fit(*make_arrays()).predictor_.members
    assert [(member.fitted.hidden, member.fitted.activation) for member in members] == [(16, "relu")] * 6
    assert len({member.fitted.weights.tobytes() for member in members}) == 6


def test_li_search_finds_planted_feature_with_negative_scorer():
    X, y, groups = make_arrays(features=12, planted=1, effect=3)
    options = {"ga": "li", "scoring": "neg_log_loss", "max_features": 1, "generations": 2, "random_state": 0}
    fitted = GeneticSelector(LogisticRegression(), **options).fit(X, y, groups)
    assert list(fitted.get_feature_names_out()) == ["x0"]
