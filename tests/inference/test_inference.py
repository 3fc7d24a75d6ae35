from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.validity.intervals import check_coverage
from benchmarks.validity.simulation import DESIGNS, Scenario, simulate_dataset
from benchmarks.validity.verdicts import check_verdict
from netsieve.common.grouping_structure import GroupingStructure
from netsieve.experiment.planning.plan import Plan
from netsieve.inference.confidence_intervals import compute_paired_difference, compute_score_interval
from netsieve.inference.covariate_adjustment import condition_on_covariates
from netsieve.inference.feature_tests import run_association_tests
from netsieve.inference.permutation_schemes import choose_permuter, permute_target
from netsieve.inference.selection_stability import compute_stability
from netsieve.inference.sequential_test import SequentialTest
from netsieve.targets.base import Predictions
from netsieve.targets.continuous_target import ContinuousTarget
from netsieve.validation.dataset import Dataset
from tests.helpers import make_dataset


def count_labels_by_unit(units, labels):
    return [tuple(np.bincount(labels[units == unit], minlength=2)) for unit in np.unique(units)]


@pytest.mark.parametrize("design", ["rows", "groups", "within", "mixed", "runs", "stimuli"])
def test_choose_permuter_detects_design_and_permutation_preserves_it(design):
    rng = np.random.default_rng(0)
    data = simulate_dataset(Scenario(DESIGNS[design]), rng)
    permuter = choose_permuter(data)
    permuted, units = (
        data.target.take(permuter.draw_permutation(rng)).values,
        data.grouping.stimuli if design == "stimuli" else data.grouping.subjects,
    )
    assert permuter.kind == design
    assert (permuted != data.target.values).any()
    before, after = count_labels_by_unit(units, data.target.values), count_labels_by_unit(units, permuted)
    pure = [0 in counts for counts in before]
    assert [counts for counts, is_pure in zip(after, pure, strict=True) if not is_pure] == [
        counts for counts in before if 0 not in counts
    ]
    assert sorted(np.argmax(counts) for counts in after if 0 in counts) == sorted(
        np.argmax(counts) for counts in before if 0 in counts
    )
    if design == "runs":
        within = np.diff(data.grouping.subjects) == 0
        assert (np.diff(permuted)[within] != 0).sum() <= (np.diff(data.target.values)[within] != 0).sum()


def test_false_positive_rate_is_nominal_per_design_and_in_total():
    """One design has too few tables to show a rate of 20%, but the total fails at that rate 99% of the time."""
    table_counts = {name: 8 if design.has_stimuli else 16 for name, design in DESIGNS.items()}
    false_counts = {
        name: sum(check_verdict(name, "none", 0, replicate)[0] for replicate in range(table_count))
        for name, table_count in table_counts.items()
    }
    for name, false_count in false_counts.items():
        assert false_count <= stats.binom.isf(0.002, table_counts[name], 0.05), name
    assert sum(false_counts.values()) <= stats.binom.isf(0.005, sum(table_counts.values()), 0.05)


@pytest.mark.parametrize("design", DESIGNS)
def test_simulation_sample_has_power_and_interval_coverage(design):
    """The full simulation is `python -m benchmarks.validity`."""
    assert sum(check_verdict(design, "none", 3, replicate)[0] for replicate in range(4)) >= 3
    assert sum(check_coverage(design, "none", replicate)[0] for replicate in range(7)) >= 5


def test_studentising_controls_false_positives_under_random_slopes(monkeypatch):
    def measure_false_rate():
        return np.mean([check_verdict("own-people, 6 people", "none", 0, replicate) for replicate in range(50)])

    assert measure_false_rate() <= 0.1
    monkeypatch.setattr(Plan, "is_studentized", False)
    assert measure_false_rate() > 0.1


def test_classes_are_tested_at_both_levels_if_their_proportions_differ_between_subjects():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(30), 8)
    proportions = np.where(groups % 2, 7 / 8, 1 / 8)
    labels = np.concatenate([rng.permutation(8) < 8 * proportion for proportion in proportions[::8]]).astype(int)
    values = rng.normal(size=(240, 3)) + np.column_stack([3 * proportions, 6 * proportions - 3 * labels, 0 * labels])
    data = Dataset.from_values(values, make_dataset(labels).target, GroupingStructure(groups), np.zeros(3, bool))
    evidence = run_association_tests(data, choose_permuter(data), 0)
    assert sorted(evidence.discoveries) == [0, 1]
    assert evidence.is_between_groups[:2].tolist() == [True, False]
    assert np.sign(evidence.effects.size[0, :2]).tolist() == [1, -1] and evidence.is_reversed_between_groups[1]


@pytest.mark.parametrize(
    ("labels", "groups", "expected"),
    [
        ([0, 0, 0, 1, 1, 1], range(6), 2 / 20),  # swapping the two classes ties
        ([0, 0, 0, 0, 1, 1], range(6), 1 / 15),
        ([0, 1, 1, 0, 0, 1], [0, 0, 1, 1, 2, 2], 2 / 8),
    ],
)
def test_min_p_value_counts_distinct_labellings(labels, groups, expected):
    assert choose_permuter(make_dataset(labels, groups)).compute_min_p_value() == pytest.approx(expected)


def test_choose_permuter_detects_common_order_only_for_time_ordered_rows():
    data = make_dataset(np.tile([0, 0, 0, 0, 1, 1, 1, 1], 8), np.repeat(np.arange(8), 8))
    by_default, by_rows = choose_permuter(data), choose_permuter(data, rows_are_in_time_order=False)
    assert (by_default.kind, by_default.has_common_order, by_rows.kind, by_rows.has_common_order) == (
        "runs",
        True,
        "within",
        False,
    )


def test_min_p_value_is_one_when_stimuli_are_nested_in_classes():
    groups = np.repeat(np.arange(8), 4)
    data = make_dataset(groups % 2, groups, np.tile(np.arange(4), 8) + 4 * (groups % 2))
    assert choose_permuter(data).compute_min_p_value() == pytest.approx(1)


def test_sequential_test_counts_ties_and_uses_max_statistic():
    test = SequentialTest([0.7, 0.6], planned_count=99)
    for scores in [0.5, 0.7], [0.65, 0.1], [0.5, 0.5]:
        test.add_scores(scores)
    assert test.p_values.tolist() == [2 / 4, 3 / 4]


@pytest.mark.parametrize("planned", [19, 99, 999])
def test_sequential_test_early_stop_preserves_conclusion(planned):
    test = SequentialTest([0.5], planned)
    while not test.should_stop:
        test.add_scores([0.9])
    assert test.completed_count < planned
    assert (1 + test.exceedance_counts[0]) / (1 + planned) > 0.1


def test_paired_difference_uses_group_level_t_interval_regardless_of_repeats():
    rng = np.random.default_rng(0)
    groups, labels = np.repeat(np.arange(12), 10), np.tile([0, 1], 60)
    first, second = (np.where(rng.random(120) < accuracy, labels, 1 - labels) for accuracy in (0.8, 0.6))
    group_differences = ((first == labels) * 1.0 - (second == labels)).reshape(12, 10).mean(axis=1)
    low, high = stats.ttest_1samp(group_differences, 0).confidence_interval()
    for repeats in 1, 3:
        predictions = (Predictions(np.zeros(repeats), np.array([predicted] * repeats)) for predicted in (first, second))
        value, (lower, upper) = compute_paired_difference(make_dataset(labels, groups), *predictions)
        assert (value, upper - lower) == pytest.approx((group_differences.mean(), 1.5 * (high - low)))


def test_score_interval_has_positive_width_for_perfect_score():
    groups = np.repeat(np.arange(10), 20)
    low, high = compute_score_interval(make_dataset(groups % 2, groups), Predictions(None, groups[None] % 2))
    assert (low, high) == pytest.approx((10 / (10 + 1.96**2), 1))


def test_compute_stability_matches_nogueira_index():
    rng = np.random.default_rng(0)
    assert compute_stability([[0, 3]] * 4, 10) == pytest.approx(1)
    assert compute_stability([[0, 1], [2, 3]], 4) == pytest.approx(-1)
    assert compute_stability([rng.permutation(200)[:40] for _ in range(30)], 200) == pytest.approx(0, abs=0.02)
    assert compute_stability([[0, 1]] * 3, 2) is None


def test_draw_permutation_returns_row_indices_within_groups():
    data = make_dataset(np.arange(12) % 3, np.arange(12) // 6)
    rows = choose_permuter(data).draw_permutation(np.random.default_rng(0))
    assert (sorted(rows[:6]), sorted(rows[6:]), list(rows) == sorted(rows)) == ([*range(6)], [*range(6, 12)], False)


@pytest.mark.parametrize(("n_groups", "n_rows"), [(30, 3), (31, 3), (25, 7)])
def test_conditional_permutation_keeps_outcome_constant_within_groups(n_groups, n_rows):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups), n_rows)
    values = rng.normal(size=(n_groups, 3))
    outcomes = values[:, -1] + rng.normal(size=n_groups)
    data = Dataset.from_values(
        values[groups], ContinuousTarget(outcomes[groups]), GroupingStructure(groups), np.zeros(3, bool)
    )
    permuter = condition_on_covariates(choose_permuter(data), replace(data, n_covariates=2))
    assert all(permute_target(data.target, permuter, rng).is_constant_within(groups) for _ in range(50))
