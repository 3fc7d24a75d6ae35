"""Luo's four equations, with values worked out from the paper, and the settings of both genetic algorithms."""

from dataclasses import replace

import numpy as np
import pytest

from netsieve import CasperClassifier, Evolution
from netsieve.kernels.training_loop import get_check_period
from netsieve.learners.batch_trainer import TrainingBatch, to_samples, train_batches
from netsieve.selection.evolution import VARIANTS, compute_mutation_rate, compute_rank_weights, evolve_population
from netsieve.selection.search_space import SearchSpace
from netsieve.validation.subset_scoring import SubsetScores


def test_equation_1_weights_ranks_linearly():
    np.testing.assert_allclose(compute_rank_weights(10, 1.5)[[0, 1, 9]], [0.5, 0.5 + 1 / 9, 1.5])
    np.testing.assert_allclose(compute_rank_weights(3, 2), [0, 1, 2])


def test_equation_2_halves_mutation_boost():
    luo = Evolution()
    rates = [compute_mutation_rate(t, luo.mutation_floor, luo.mutation_boost) for t in (1, 2, 10)]
    np.testing.assert_allclose(rates, [0.064018, 0.035580, 0.007254], atol=1e-6)


def test_equation_3_lengthens_check_period():
    assert [get_check_period(CasperClassifier().build_config(4), units) for units in (1, 2, 5, 19)] == [15, 16, 17, 24]


@pytest.mark.parametrize(
    ("t", "slope", "shrinks"), [(0, 3.9e-4, True), (0, 4.1e-4, False), (100, 1.9e-4, True), (100, 2.1e-4, False)]
)
def test_equation_4_decays_weight_by_k_times_its_square(t, slope, shrinks):
    """For w = 2, k w^2 2^(-0.01 t) is 4e-4 at t = 0 and 2e-4 at t = 100.

    RPROP uses only the gradient's sign, so the step's direction shows whether the decay exceeds the loss gradient.
    """
    config = CasperClassifier(1, tol=None, steps=(1e-5,) * 3, step_limits=(1e-5, 1e-5)).build_config(2)
    start = np.zeros((1, 3, 3))
    start[0, :2, 0] = 2  # both outputs, so each probability is a half and the first one's gradient is -x / 2
    samples = to_samples(np.array([[2 * slope]]), np.array([0]))
    batch = TrainingBatch(samples, samples, np.ones((1, 1), bool), np.zeros(1), start)
    before, after = (train_batches(config._replace(max_epochs=n), [batch])[0].weights[0, 0, 0] for n in (t, t + 1))
    assert (after < before) == shrinks


def run_search(score_mask, settings, space=None):
    scored_masks = []

    def score_masks(masks):
        scored_masks.extend(masks)
        values = np.array([score_mask(mask) for mask in masks], float)
        return SubsetScores(values, values, values, np.full(len(masks), 0.24))

    return *evolve_population(score_masks, space or SearchSpace(19), settings, np.random.default_rng(0)), np.array(
        scored_masks
    )


@pytest.mark.parametrize("name", VARIANTS)
def test_both_variants_improve_and_never_rescore_subset(name):
    best, history, scored_masks = run_search(lambda mask: np.mean(mask == (np.arange(19) < 5)), VARIANTS[name])
    assert best.scores.score >= 17 / 19
    assert len(np.unique(scored_masks, axis=0)) == len(scored_masks)
    assert history["mean_plain_score"][-1] > history["mean_plain_score"][0] + 0.2


def test_luo_search_stops_after_three_generations_without_improvement():
    assert len(run_search(lambda mask: 0.3, Evolution())[1]["hall_fitness"]) == 4


def test_li_fitness_is_percent_over_loss_and_stops_at_target_fitness():
    best, history, _ = run_search(lambda mask: 0.7, VARIANTS["li"])
    assert (int(best.fitness), len(history["mean_loss"])) == (291, 30)
    assert len(run_search(lambda mask: 0.7, replace(VARIANTS["li"], target_fitness=291))[1]["mean_loss"]) == 1


def test_search_never_selects_nan_and_breaks_ties_by_fewer_features():
    best, _, scored_masks = run_search(lambda mask: np.nan if mask[0] else 0.5, Evolution(generations=5))
    assert not best.genes[0]
    assert best.genes.sum() == scored_masks[~scored_masks[:, 0]].sum(axis=1).min()


@pytest.mark.parametrize("name", VARIANTS)
def test_search_candidates_respect_max_features(name):
    best, history, scored_masks = run_search(
        lambda mask: np.flatnonzero(mask).sum() / 1e4, VARIANTS[name], SearchSpace(2000, max_features=5)
    )
    assert set(scored_masks.sum(axis=1)) <= {1, 2, 3, 4, 5}
    assert best.fitness > history["best_fitness"][0]


@pytest.mark.parametrize(
    "invalid",
    [{"mutation_floor": 7}, {"mutation_boost": -1}, {"patience": -1}, {"tolerance": -1}, {"target_fitness": "high"}],
)
def test_evolution_raises_on_invalid_setting(invalid):
    with pytest.raises(ValueError, match=next(iter(invalid))):
        Evolution(**invalid)
