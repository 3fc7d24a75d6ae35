"""Feature selection by genetic search."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from ..common.citations import LI_2020, LUO_2020, MethodDescription
from ..common.parameter_validation import validate_choice
from ..common.seeds import RandomStateLike, derive_seed
from ..common.text_formatting import format_count
from ..learners.learner_factory import LearnerLike
from ..targets.sklearn_scorers import Scoring
from ..validation.dataset import Dataset
from ..validation.folds import InnerFolds
from .evolution import VARIANTS, Evolution, evolve_population
from .procedure import SEARCH_STREAM, Selection
from .search import ColumnSpecifiers, SubsetSearch
from .search_space import SearchSpace

_TYPICAL_GENERATIONS = 24  # until Luo's stopping rule applies; most searches take half to twice as many
_UNSEEN_FRACTION = 0.9  # the fraction of a generation's subsets that have not been scored before


@dataclass(repr=False, eq=False)  # scikit-learn supplies the repr, and compares by identity
class GeneticSelector(SubsetSearch):
    """Feature selector that maximises a cross-validated score with a genetic algorithm.

    `estimator` is then fitted on the best subset.

    Parameters
    ----------
    estimator : classifier, regressor or None, default=None
        Any scikit-learn estimator. None is a classifier that averages briefly trained, regularised networks, with a
        smaller network to score the subsets.
    ga : {"luo", "li"} or Evolution, default="luo"
        The algorithm of Luo (2020) or Li (2020), or custom settings.
    population, generations : int or None, default=None
        Override the corresponding settings of `ga`.
    selection_pressure : float or None, default=None
        Overrides the corresponding setting of `ga`.
    keep : list of column names or indices, default=None
        Features to include in every subset.
    together : list of lists of column names or indices, default=None
        Sets of features that are included or excluded as a unit.
    max_features : int or None, default=None
        Maximum number of features in a subset. None is no limit.
    cv, scoring, scaling, n_jobs
        As in `score_subsets`.
    random_state : int, RandomState or None, default=None
        Seeds the inner folds, the search, and the estimator if it has no seed.

    Attributes
    ----------
    support_ : boolean ndarray of shape (n_features,)
        The mask of selected features.
    search_score_ : float
        The selected subset's inner balanced accuracy, or R2. It is optimistically biased; `study` gives the nested
        cross-validation score.
    history_ : dict of lists
        best_fitness, hall_fitness, mean_fitness, mean_accuracy and mean_loss, by generation.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> GeneticSelector(max_features=2, random_state=0).fit_transform(X, y).shape[1] <= 2
    True
    """

    estimator: LearnerLike = None
    _: KW_ONLY
    ga: str | Evolution = "luo"
    population: int | None = None
    generations: int | None = None
    selection_pressure: float | None = None
    keep: ColumnSpecifiers | None = None
    together: Iterable[ColumnSpecifiers] | None = None
    max_features: int | None = None
    cv: InnerFolds = None
    scoring: Scoring = None
    scaling: str = "clipped"
    n_jobs: int | None = None
    random_state: RandomStateLike = None

    def resolve_evolution(self) -> Evolution:
        """Return the settings of `ga`, with any overrides applied."""
        if not isinstance(self.ga, Evolution):
            validate_choice("ga", self.ga, VARIANTS)
        overrides = {name: getattr(self, name) for name in ("population", "generations", "selection_pressure")}
        base = self.ga if isinstance(self.ga, Evolution) else VARIANTS[self.ga]
        return replace(base, **{name: value for name, value in overrides.items() if value is not None})

    def validate_dataset(self, data: Dataset) -> None:
        super().validate_dataset(data)
        self.resolve_evolution()

    def describe_inputs(self, data: Dataset) -> MethodDescription:
        evolution = self.resolve_evolution()
        generations = format_count(evolution.generations, "generation")
        pressure = f" at a selection pressure of {self.selection_pressure:g}" if self.selection_pressure else ""
        text = (
            f"features chosen by the genetic algorithm of {str(self.ga).title()} (2020), with"
            f" {evolution.population} subsets for {'up to ' if evolution.patience else ''}{generations}{pressure}"
        )
        return MethodDescription(text, (LI_2020 if self.ga == "li" else LUO_2020,))

    def _set_fitted_attributes(self, selection: Selection) -> None:
        self.history_ = selection.history

    def estimate_subsets(self, space: SearchSpace) -> tuple[float, int]:
        evolution = self.resolve_evolution()
        n_generations = min(evolution.generations, _TYPICAL_GENERATIONS if evolution.patience else np.inf)
        n_possible = 2 ** min(space.n_genes, 30)
        return min(_UNSEEN_FRACTION * evolution.population * n_generations, n_possible), space.n_genes // 2

    def select_features(self, data: Dataset, seed: int) -> Selection:
        space = self.build_space(data)
        rng = np.random.default_rng(derive_seed(seed, SEARCH_STREAM))
        scorer = self.make_scorer(data, seed, self.scoring)
        best, history = evolve_population(scorer, space, self.resolve_evolution(), rng)
        history[f"mean_{data.target.secondary_metric.info.name}"] = history.pop("mean_plain_score")
        return Selection(space.to_masks(best.genes[None]), search_score=float(best.scores.score), history=history)
