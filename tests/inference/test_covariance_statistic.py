"""The permutation test's statistic, the conditional test of `evaluate`, and the interval for a new site."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from netsieve.common.grouping_structure import GroupingStructure
from netsieve.inference.cluster_variance import CohortSample
from netsieve.inference.conditional_association import compute_conditional_p_value
from netsieve.inference.covariance_statistic import CovarianceStatistic
from netsieve.inference.new_site_interval import compute_new_site_interval
from netsieve.inference.permutation_schemes import choose_permuter
from netsieve.inference.permutation_statistics import OutOfFoldResult, PermutationResult
from netsieve.targets.continuous_target import ContinuousTarget
from tests.helpers import make_dataset


def compute_statistic(data, outputs, is_studentized):
    outputs = np.reshape(outputs, (1, data.n_rows, -1)).astype(float)
    result = PermutationResult(data, [OutOfFoldResult(data.target.head.make_predictions(outputs), [])], 0 * outputs)
    return CovarianceStatistic.from_design(data, choose_permuter(data, False), is_studentized)(result)[0]


def make_continuous_dataset(outcomes, **grouping):
    data = make_dataset(np.arange(len(outcomes)) % 2)
    return replace(data, target=ContinuousTarget(outcomes), grouping=replace(data.grouping, **grouping))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_statistic_is_the_covariance_in_standard_units(scale):
    outcomes, predictions = np.random.default_rng(0).normal(size=(2, 50))
    statistic = compute_statistic(make_continuous_dataset(scale * outcomes), scale * predictions, False)
    assert statistic == pytest.approx(np.cov(outcomes, predictions, ddof=0)[0, 1] / outcomes.var())


def test_statistic_ignores_differences_between_sites():
    outcomes, predictions = np.random.default_rng(0).normal(size=(2, 60))
    sites = np.arange(60) % 3
    data = make_continuous_dataset(outcomes + sites, clusters=sites, cluster_role="sites")
    assert compute_statistic(data, predictions + 9 * sites, False) == pytest.approx(
        compute_statistic(data, predictions, False)
    )


def test_studentised_statistic_is_the_t_statistic_of_the_subjects_covariances():
    groups, labels = np.repeat(np.arange(12), 8), np.tile([0, 1], 48)
    rng = np.random.default_rng(0)
    probabilities = expit(rng.normal(0.5, 1, 12)[groups] * (2 * labels - 1) + rng.normal(size=96))
    differences = np.bincount(groups, probabilities * (2 * labels - 1))
    statistic = compute_statistic(
        make_dataset(labels, groups), np.column_stack([1 - probabilities, probabilities]), True
    )
    assert statistic == pytest.approx(differences.mean() / differences.std() * np.sqrt(12))


def test_constant_predictions_have_a_statistic_of_zero():
    data = make_dataset(np.tile([0, 1], 16), np.repeat(np.arange(8), 4))
    assert compute_statistic(data, np.full((32, 2), 0.5), True) == 0


def compute_p_value(rng, effect):
    covariate, signal, noise = rng.normal(size=(3, 80, 1))
    cohort = CohortSample(
        ContinuousTarget((2 * covariate + effect * signal + noise)[:, 0]), GroupingStructure(np.arange(80))
    )
    return compute_conditional_p_value(cohort, 3 * covariate + signal, covariate, [covariate])


def test_conditional_p_value_is_uniform_if_outputs_follow_only_the_covariate():
    rng = np.random.default_rng(0)
    assert stats.kstest([compute_p_value(rng, 0) for _ in range(400)], "uniform").pvalue > 0.01
    assert compute_p_value(rng, 1) < 0.001 < 0.999 < compute_p_value(rng, -1)


def test_conditional_p_value_is_undefined_if_the_covariate_explains_the_outputs():
    covariate, outcomes = np.random.default_rng(0).normal(size=(2, 40, 1))
    cohort = CohortSample(ContinuousTarget(outcomes[:, 0]), GroupingStructure(np.arange(40)))
    assert compute_conditional_p_value(cohort, 2 * covariate, covariate, [covariate]) is None


def test_new_site_interval_covers_new_sites_and_needs_four():
    rng, coverages, widths = np.random.default_rng(0), [], []
    for _ in range(60):
        observed = rng.normal(1, np.hypot(0.4, 0.2), (10, 1))
        estimates = expit(observed + 1.96 * 0.2 * np.array([0, -1, 1]))
        interval = compute_new_site_interval(estimates, (0, 1))
        coverages.append(np.ptp(stats.norm.cdf(stats.logistic.ppf(interval), 1, 0.4)))
        widths.append(np.ptp(stats.logistic.ppf(interval)) / (2 * 1.96 * 0.4))
    assert np.mean(coverages) > 0.92 and np.mean(widths) < 1.4
    assert compute_new_site_interval(estimates[:3], (0, 1)) is None
