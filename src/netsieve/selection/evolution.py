"""The genetic algorithm. Luo's and Li's variants differ only in their settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..common.parameter_validation import validate_choice, validate_range
from ..validation.subset_scoring import SubsetScores
from .search_space import SearchSpace, rank_by_fitness

POPULATION_RANGE, GENERATIONS_RANGE, SELECTION_PRESSURE_RANGE = (2, 10_000), (1, 10_000), (1, 2)  # inclusive ranges


@dataclass(frozen=True)
class Evolution:
    """Settings of the genetic algorithm, for `GeneticSelector(ga=...)`. The defaults are those of Luo (2020).

    A gene is one feature, or one set of features in `together`.

    Parameters
    ----------
    population : int, default=10
        Number of subsets in each generation, from 2 to 10,000.
    generations : int, default=50
        Maximum number of generations, from 1 to 10,000.
    crossover : float, default=0.8
        Probability that a pair of parents undergoes uniform crossover.
    selection : {"rank", "tournament"}, default="rank"
        How parents are selected. "rank" draws one uniformly from the hall of fame, and the other from the population by
        linear ranking. "tournament" selects each by a tournament of size 2.
    selection_pressure : float, default=1.5
        Weight of the best subset relative to the mean in linear ranking, from 1 (uniform) to 2. Ignored if
        `selection="tournament"`.
    hall_size : int, default=10
        Size of the hall of fame, which holds the best distinct subsets admitted so far.
    hall_entrants : int, default=2
        Number of top subsets in each generation that compete for the hall of fame.
    elite : int, default=0
        Number of top subsets copied unchanged to the next generation. Must be less than `population`.
    mutation_floor : float or None, default=1/140
        Baseline probability that a gene mutates. None is `1 / n_genes`.
    mutation_boost : float, default=0.11375
        Additional mutation probability, halved in each generation: the offspring of generation `g`, counted from 1,
        mutate at a rate of `mutation_floor + mutation_boost / 2**g`.
    fitness : {"score", "score_over_loss"}, default="score"
        The quantity to maximise: the cross-validated score, or 100 times that score divided by the held-out loss, as in
        Li (2020).
    patience : int or None, default=3
        Stop once the hall of fame's mean fitness has changed by less than `tolerance` in this many consecutive
        generations. None disables this rule.
    tolerance : float, default=0.001
        Threshold on the absolute change in mean fitness, for `patience`.
    target_fitness : float or None, default=None
        Stop once the best fitness reaches this value. None disables this rule.
    """

    population: int = 10
    generations: int = 50
    crossover: float = 0.8
    selection: str = "rank"
    selection_pressure: float = 1.5
    hall_size: int = 10
    hall_entrants: int = 2
    elite: int = 0
    mutation_floor: float | None = 1 / 140
    mutation_boost: float = 0.11375
    fitness: str = "score"
    patience: int | None = 3
    tolerance: float = 0.001
    target_fitness: float | None = None

    def __post_init__(self) -> None:
        validate_range("population", self.population, *POPULATION_RANGE, integer=True)
        validate_range("generations", self.generations, *GENERATIONS_RANGE, integer=True)
        validate_range("selection_pressure", self.selection_pressure, *SELECTION_PRESSURE_RANGE)
        validate_range("crossover", self.crossover, 0, 1)
        validate_range("elite", self.elite, 0, self.population - 1, integer=True)
        validate_range("hall_size", self.hall_size, 1, integer=True)
        validate_range("hall_entrants", self.hall_entrants, 1, integer=True)
        validate_range("mutation_boost", self.mutation_boost, 0, 1)
        validate_range("tolerance", self.tolerance, 0)
        if self.mutation_floor is not None:
            validate_range("mutation_floor", self.mutation_floor, 0, 1)
        if self.patience is not None:
            validate_range("patience", self.patience, 1, integer=True)
        if self.target_fitness is not None:
            validate_range("target_fitness", self.target_fitness, -np.inf)
        validate_choice("selection", self.selection, ("rank", "tournament"))
        validate_choice("fitness", self.fitness, ("score", "score_over_loss"))


VARIANTS = {
    "luo": Evolution(),
    "li": Evolution(
        population=30,
        generations=30,
        selection="tournament",
        elite=1,
        mutation_floor=None,
        mutation_boost=0.0,
        fitness="score_over_loss",
        patience=None,
    ),
}


class Individual(NamedTuple):
    """A scored subset, as a boolean mask over the genes."""

    genes: np.ndarray
    fitness: float
    scores: SubsetScores


def compute_rank_weights(population: int, pressure: float) -> np.ndarray:
    """Return the selection weight of each rank, from worst to best (Luo's equation 1)."""
    return (2 - pressure) + 2 * (pressure - 1) * np.arange(population) / (population - 1)


def compute_mutation_rate(generation: int, floor: float, boost: float) -> float:
    """Return the per-gene mutation probability in `generation` (Luo's equation 2)."""
    return floor + boost * 2.0**-generation


def compute_score_over_loss(score: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """Return Li's fitness. A negative `score` is multiplied by `loss`, so that a higher loss never helps."""
    percent = 100 * score
    return np.where(score < 0, percent * loss, percent / (loss + 1e-12))


def _compute_density(space: SearchSpace) -> float:
    """Return the expected fraction of active genes: 0.5, or less if `space.capacity` requires it."""
    return min(0.5, space.capacity / max(int(space.sizes.sum()), 1))


def _mutate_genes(genes: np.ndarray, rate: float, space: SearchSpace, rng: np.random.Generator) -> np.ndarray:
    """Flip genes with probability `rate`.

    Under a tight `max_features`, genes are activated at a lower rate, or they would displace the inherited genes.
    """
    density = _compute_density(space)
    activation_rate = max(rate * density / (1 - density), 1 / max(space.n_genes, 1)) if density < 0.5 else rate
    return genes ^ (rng.random(len(genes)) < np.where(genes, rate, activation_rate))


def _select_parents(
    ranked: list[Individual], hall: list[Individual], settings: Evolution, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    if settings.selection == "tournament":
        father, mother = rng.integers(len(ranked), size=(2, 2)).min(axis=1)
        return ranked[father].genes, ranked[mother].genes
    weights = compute_rank_weights(len(ranked), settings.selection_pressure)[::-1]
    return hall[rng.integers(len(hall))].genes, ranked[rng.choice(len(ranked), p=weights / weights.sum())].genes


def _generate_offspring(
    ranked: list[Individual],
    hall: list[Individual],
    generation: int,
    space: SearchSpace,
    settings: Evolution,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    floor = 1 / max(space.n_genes, 1) if settings.mutation_floor is None else settings.mutation_floor
    rate = compute_mutation_rate(generation, floor, settings.mutation_boost)
    children = [individual.genes for individual in ranked[: settings.elite]]
    while len(children) < settings.population:
        father, mother = _select_parents(ranked, hall, settings, rng)
        swapped = (rng.random(space.n_genes) < 0.5) & (rng.random() < settings.crossover)
        for child in np.where(swapped, mother, father), np.where(swapped, father, mother):
            children.append(space.repair_genes(_mutate_genes(child, rate, space, rng), rng))
    return children[: settings.population]


def _has_converged(hall_means: list[float], best: Individual, settings: Evolution) -> bool:
    if settings.target_fitness is not None and best.fitness >= settings.target_fitness:
        return True
    if settings.patience is None or len(hall_means) <= settings.patience:
        return False
    return bool((np.abs(np.diff(hall_means[-settings.patience - 1 :])) < settings.tolerance).all())


def evolve_population(
    scorer: Callable[[np.ndarray], SubsetScores], space: SearchSpace, settings: Evolution, rng: np.random.Generator
) -> tuple[Individual, dict[str, list[float]]]:
    """Return the best individual and per-generation statistics. Each distinct subset is scored once."""
    cache: dict[bytes, Individual] = {}

    def evaluate_population(population: list[np.ndarray]) -> list[Individual]:
        if unseen := {genes.tobytes(): genes for genes in population if genes.tobytes() not in cache}:
            scores = scorer(space.to_masks(np.array(list(unseen.values()))))
            fitness = scores.objective
            if settings.fitness == "score_over_loss":
                fitness = compute_score_over_loss(scores.objective, scores.loss)
            for i, (key, genes) in enumerate(unseen.items()):
                cache[key] = Individual(genes, fitness[i], SubsetScores(*(values[i] for values in scores)))
        return [cache[genes.tobytes()] for genes in population]

    def rank_individuals(individuals: list[Individual]) -> list[Individual]:
        sizes = np.array([space.sizes[member.genes].sum() for member in individuals])
        return [individuals[i] for i in rank_by_fitness(np.array([member.fitness for member in individuals]), sizes)]

    density = _compute_density(space)
    population = [space.repair_genes(rng.random(space.n_genes) < density, rng) for _ in range(settings.population)]
    hall: list[Individual] = []
    history: dict[str, list[float]] = {}
    for generation in range(1, settings.generations + 1):
        ranked = rank_individuals(evaluate_population(population))
        distinct = {member.genes.tobytes(): member for member in hall + ranked[: settings.hall_entrants]}
        hall = rank_individuals(list(distinct.values()))[: settings.hall_size]
        statistics: dict[str, list] = {
            "best_fitness": [hall[0].fitness],
            "hall_fitness": [member.fitness for member in hall],
            "mean_fitness": [member.fitness for member in ranked],
            "mean_plain_score": [member.scores.secondary_score for member in ranked],
            "mean_loss": [member.scores.loss for member in ranked],
        }
        for name, values in statistics.items():
            history.setdefault(name, []).append(float(np.mean(values)))
        if generation == settings.generations or _has_converged(history["hall_fitness"], hall[0], settings):
            break
        population = _generate_offspring(ranked, hall, generation, space, settings, rng)
    return hall[0], history
