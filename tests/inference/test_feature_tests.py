import numpy as np
import pytest
from scipy import stats

from benchmarks.validity.findings import measure_findings
from benchmarks.validity.simulation import DESIGNS, Scenario, simulate_dataset
from netsieve.common.grouping_structure import GroupingStructure
from netsieve.inference.analysis_units import AnalysisUnits
from netsieve.inference.association import AssociationStatistic
from netsieve.inference.false_discovery_rate import compute_step_up_q_values
from netsieve.inference.feature_tests import run_association_tests
from netsieve.inference.permutation_schemes import choose_permuter
from netsieve.targets.class_target import ClassTarget
from netsieve.validation.dataset import Dataset


def compute_evidence(values, labels, groups=None, categorical=(), seed=0):
    labels = np.asarray(labels, int)
    groups = np.arange(len(labels)) if groups is None else groups
    mask = np.isin(np.arange(values.shape[1]), categorical)
    data = Dataset.from_values(
        values, ClassTarget.from_codes(labels, labels.max() + 1), GroupingStructure(groups), mask
    )
    return run_association_tests(data, choose_permuter(data), seed)


def make_within_group_design(n_groups, n_rows, rng, period=2):
    labels = rng.permuted(np.tile(np.arange(n_rows) % period == 0, (n_groups, 1)), axis=1).ravel()
    return labels.astype(int), np.repeat(np.arange(n_groups), n_rows)


@pytest.mark.parametrize("design", ["rows", "groups", "mixed", "own-people"])
def test_association_variance_matches_per_group_residual_sums(design):
    data = simulate_dataset(Scenario(DESIGNS[design], 1.0, missing_rate=0.1), np.random.default_rng(0))
    units = AnalysisUnits.from_dataset(data)
    scores = units.standardize_rows(units.compute_row_scores(data.values))
    association = AssociationStatistic.from_scores(units, scores)
    contrast = units.centre_values(units.target.build_reported_contrasts().T)[:, 0]
    sums, between, _ = association.compute_components(contrast[None])

    weighted, groups = contrast * units.weights, units.clusters.groups
    group_sums = np.array(
        [weighted[groups == group] @ association.scores[groups == group] for group in np.unique(groups)]
    )
    has_values = np.array([~np.isnan(scores[groups == group]).all(axis=0) for group in np.unique(groups)])
    proportions = np.bincount(groups, weighted * contrast)[:, None] * has_values
    proportions /= proportions.sum(axis=0)
    expected = np.square(group_sums - proportions * group_sums.sum(axis=0)).sum(axis=0) / (
        1 - np.square(proportions).sum(axis=0)
    )
    np.testing.assert_allclose(sums[0], group_sums.sum(axis=0), rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(between[0], expected, rtol=1e-3)


def test_step_up_q_values_match_benjamini_hochberg():
    p_values = np.sort(np.random.default_rng(0).random(30) ** 3)
    np.testing.assert_allclose(compute_step_up_q_values(30 * p_values), stats.false_discovery_control(p_values))


@pytest.mark.parametrize("name", [*DESIGNS, "own-people, 4 classes", "rows, rare class", "within, gaps and categories"])
def test_simulation_sample_controls_false_discoveries_and_has_power(name):
    """The full simulation is `python -m benchmarks.validity findings`."""
    _, any_finding, _ = np.sum(
        [measure_findings("netsieve", name, False, replicate) for replicate in range(12)], axis=0
    )
    n_true, false_discovery_proportion, _ = np.mean(
        [measure_findings("netsieve", name, True, replicate) for replicate in range(8)], axis=0
    )
    assert any_finding <= 3
    assert false_discovery_proportion < 0.2
    assert n_true > 1.5


def test_symmetric_random_slopes_give_no_discoveries():
    """The group sums take two values, so they agree by chance far more often than permutations suggest."""
    n_with_findings = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        labels, groups = make_within_group_design(10, 12, rng)
        values = rng.normal(size=(120, 100)) + 3 * rng.choice([-1, 1], (10, 100))[groups] * (labels[:, None] - 0.5)
        n_with_findings += bool(compute_evidence(values, labels, groups).discoveries)
    assert n_with_findings <= 2


def test_effect_sign_follows_within_group_direction():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(10), 20)
    labels = np.concatenate([rng.permutation(np.arange(20) < 18 - 1.7 * group) for group in range(10)])
    values = rng.normal(size=(200, 5))
    values[:, 0] += 1.5 * labels + 5 * groups
    assert values[labels, 0].mean() < values[~labels, 0].mean()
    evidence = compute_evidence(values, labels, groups)
    assert evidence.discoveries == [0]
    assert 0 < evidence.effects.low[0, 0] < 1.5 < evidence.effects.high[0, 0]


def test_association_tests_are_robust_to_outliers_and_monotone_transforms():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    values = rng.normal(size=(200, 5))
    values[:, 0] += labels
    original, transformed = compute_evidence(values, labels), compute_evidence(np.exp(4 * values), labels)
    np.testing.assert_array_equal(original.q_values, transformed.q_values)
    values[:6:2, 0] = 1e6
    contaminated = compute_evidence(values, labels)
    assert contaminated.discoveries == [0]
    assert contaminated.effects.size[0, 0] == pytest.approx(original.effects.size[0, 0], abs=0.25)


@pytest.mark.parametrize("paired", [False, True])
def test_effect_interval_covers_cohens_d(paired):
    rng = np.random.default_rng(0)
    labels, groups = make_within_group_design(15, 8, rng) if paired else (np.arange(60) % 3 == 0, None)
    values = rng.normal(size=(len(labels), 600)) + 0.8 * labels[:, None]
    values += rng.normal(size=(15, 600))[groups] if paired else 0
    values[rng.random(values.shape) < 0.1] = np.nan
    size, low, high = compute_evidence(values, labels, groups).effects
    assert size.mean() == pytest.approx(0.8, abs=0.06)
    assert 0.93 < np.mean((low < 0.8) & (high > 0.8)) < 0.995


def test_group_constant_feature_has_no_association_with_within_group_label():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 14)
    labels = np.concatenate([rng.permutation(np.arange(14) <= 5 + group // 4) for group in range(12)])
    evidence = compute_evidence(np.column_stack([groups * 0.1, rng.normal(size=168)]), labels, groups)
    assert (evidence.q_values[0], np.isnan(evidence.effects.size[0, 0])) == (1, True)


@pytest.mark.parametrize("cause", ["fewer rows", "higher variance"])
def test_unequal_class_variance_gives_no_discoveries(cause):
    labels = np.arange(120) % 4 == 0
    groups = np.repeat(np.arange(120), np.where(labels, 2, 12) if cause == "fewer rows" else 1)
    n_with_findings = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        if cause == "fewer rows":
            values = np.column_stack([rng.random((len(groups), 50)) < 0.1, rng.exponential(size=(len(groups), 50))])
        else:
            values = rng.normal(size=(120, 100)) * (1 + 2 * labels[:, None])
        n_with_findings += bool(compute_evidence(values, labels[groups], groups).discoveries)
    assert n_with_findings <= 4


def test_sparse_features_do_not_mask_true_feature():
    rng = np.random.default_rng(0)
    labels = np.arange(600) < 30
    values = np.column_stack([rng.normal(size=600) + labels, rng.random((600, 60)) < 0.03])
    assert compute_evidence(values, labels).discoveries == [0]


def test_categorical_feature_reports_informative_level_regardless_of_code():
    rng = np.random.default_rng(0)
    labels = np.arange(150) % 2
    informative = np.where(rng.random(150) < 0.6 * labels, 2, rng.choice([0, 1, 3, 4], 150))
    evidence = compute_evidence(
        np.column_stack([rng.integers(0, 9, 150), informative]).astype(float), labels, categorical=[0, 1]
    )
    assert (evidence.discoveries[0], evidence.categories[1], evidence.effects.size[0, 1] > 0) == (1, 2, True)


def test_near_duplicate_features_share_family():
    rng = np.random.default_rng(0)
    labels = np.arange(100) % 2
    first, second = rng.normal(size=(2, 100)) + [[2], [1.2]] * labels
    evidence = compute_evidence(np.column_stack([second, -first + 0.3 * rng.normal(size=100), first]), labels)
    families = dict(zip(evidence.discoveries, evidence.families, strict=True))
    assert families[1] == families[2] != families[0] == 0


def test_five_groups_cannot_reach_significance():
    rng = np.random.default_rng(0)
    labels, groups = make_within_group_design(5, 20, rng)
    evidence = compute_evidence(rng.normal(size=(100, 1)) + 5 * labels[:, None], labels, groups)
    assert (evidence.discoveries, evidence.min_q_value > 0.05) == ([], True)


@pytest.mark.parametrize("design", ["rows", "groups", "within", "binary"])
def test_pure_interaction_is_detected(design):
    rng = np.random.default_rng(0)
    labels, groups = make_within_group_design(20, 10, rng)
    if design != "within":
        groups = np.repeat(np.arange(50), 4) if design == "groups" else np.arange(200)
        labels = groups % 2
    values = rng.normal(size=(200, 60))
    values[:, 9] = np.abs(values[:, 9]) * np.sign(values[:, 4]) * (2 * labels - 1)
    evidence = compute_evidence((values > 0) * 1.0 if design == "binary" else values, labels, groups)
    assert [(pair.columns, pair.is_positive) for pair in evidence.pairs] == [((4, 9), True)]


@pytest.mark.parametrize("model", ["sum", "shifts", "curve", "shifts within"])
def test_main_effects_alone_give_no_pair_interaction(model):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        values, groups = rng.normal(size=(1500, 4)) + 0.7 * rng.normal(size=(1500, 1)), None
        if model == "sum":
            labels = values[:, 0] + values[:, 1] + 0.5 * rng.logistic(size=1500) > 2
        elif model == "curve":
            labels = values[:, 0] ** 2 + rng.logistic(size=1500) > 3
        else:
            labels, groups = make_within_group_design(100, 15, rng, 5)
            groups = groups if model == "shifts within" else None
            values[:, :3] += 2.5 * labels[:, None]
        assert compute_evidence(np.exp(values), labels, groups).pairs == []


def test_classes_in_disjoint_groups_are_compared():
    rng = np.random.default_rng(0)
    condition, groups = make_within_group_design(40, 10, rng)
    values = rng.normal(size=(400, 4)) + np.outer(groups % 2, [3, 0, 0, 0]) + np.outer(condition, [0, 1, 0, 0])
    evidence = compute_evidence(values, 2 * (groups % 2) + condition, groups)
    assert (sorted(evidence.discoveries), list(evidence.is_between_groups[:2])) == ([0, 1], [True, False])
    assert list(evidence.effects.low[:, 0] > 0) == [False, False, True, True]


@pytest.mark.parametrize("seed", range(8))
def test_single_group_class_and_oversized_group_do_not_mask_effect(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(16), [10] * 15 + [1000])
    labels = rng.integers(0, 2, len(groups))
    values = rng.normal(size=(len(groups), 4)) + np.outer(labels, [1.2, 0, 0, 0])
    assert 0 in compute_evidence(values, labels, groups).discoveries
    labels[:5], values[:5, 1] = 2, 9
    evidence = compute_evidence(values[:150], labels[:150], groups[:150])
    _, low, high = evidence.select_effects(evidence.find_strongest_contrasts())
    assert (0 in evidence.discoveries, low[0] * high[0] > 0) == (True, True)
