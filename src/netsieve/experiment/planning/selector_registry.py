"""The selectors that a study can name, and how each is built from its settings."""

from collections.abc import Callable
from typing import NamedTuple, TypedDict

from ...learners.learner_factory import LearnerLike
from ...selection.auto import AutoSelector
from ...selection.brute_force import BruteForceSelector
from ...selection.genetic import GeneticSelector
from ...selection.pcalda import PCALDA
from ...selection.procedure import Procedure
lazy from .settings import Settings

_CONSTRAINTS = ("keep", "together", "max_features")


class SearchOptions(TypedDict):
    """The keyword arguments that every feature search accepts."""

    keep: list[int]
    together: list[list[int]]
    max_features: int | None
    cv: str | None


class SelectorSpec(NamedTuple):
    """A selector's factory function, and the properties that planning depends on."""

    build: Callable[[LearnerLike, Settings, SearchOptions], Procedure]
    options: tuple[str, ...] = ()  # The settings that require a selector that lists them.
    uses_preset_model: bool = True  # If true, it uses the preset's network.
    is_control: bool = False  # If true, the other arms are compared with it.
    needs_nominal_target: bool = False
    speedup_hint: str | None = None  # The flags that reduce its run time.

    @property
    def is_slow(self) -> bool:
        return self.speedup_hint is not None


def _build_auto(model: LearnerLike, settings: Settings, search: SearchOptions) -> Procedure:
    return AutoSelector(model, scaling=settings.defaults.scaling, **search)


def _build_no_selection(model: LearnerLike, settings: Settings, search: SearchOptions) -> Procedure:
    return Procedure(model, scaling=settings.defaults.scaling)


def _build_pcalda(model: LearnerLike, settings: Settings, search: SearchOptions) -> Procedure:
    return PCALDA(model, scaling=settings.defaults.scaling)


def _build_genetic(model: LearnerLike, settings: Settings, search: SearchOptions) -> Procedure:
    return GeneticSelector(
        model,
        ga=settings.ga or settings.defaults.ga,
        population=settings.population,
        generations=settings.generations,
        selection_pressure=settings.selection_pressure,
        scaling=settings.defaults.scaling,
        scoring=settings.defaults.scoring,
        **search,
    )


def _build_brute_force(model: LearnerLike, settings: Settings, search: SearchOptions) -> Procedure:
    return BruteForceSelector(
        model,
        drop=settings.brute_drop or 2,
        size=settings.brute_size,
        repeats=settings.brute_runs or settings.defaults.brute_runs,
        scaling=settings.defaults.scaling,
        scoring=settings.defaults.scoring,
        **search,
    )


SELECTORS: dict[str, SelectorSpec] = {
    "auto": SelectorSpec(_build_auto, _CONSTRAINTS, uses_preset_model=False),
    "none": SelectorSpec(_build_no_selection, is_control=True),
    "lda": SelectorSpec(_build_pcalda, needs_nominal_target=True),
    "ga": SelectorSpec(
        _build_genetic,
        (*_CONSTRAINTS, "ga", "population", "generations", "selection_pressure"),
        speedup_hint="fewer --generations",
    ),
    "brute": SelectorSpec(
        _build_brute_force,
        (*_CONSTRAINTS, "brute_drop", "brute_size", "brute_runs"),
        speedup_hint="--brute-drop 1 or --brute-runs 1",
    ),
}
