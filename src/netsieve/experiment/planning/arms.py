"""Builds the arms and baselines that a study compares."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from ...common.errors import StudyError
from ...learners.default_networks import FINAL_BUDGET, get_default_learner
from ...learners.learner_factory import LearnerLike
from ...learners.model_registry import DEFAULT_MODEL, NETWORKS, build_named_network
from ...learners.sklearn_models import build_baseline, build_standard_model, get_standard_model_name
from ...selection.procedure import Procedure
from ...selection.search_space import SearchSpace, merge_singleton_sets
from ...tables.core.column_lookup import expand_to_names
from ...tables.roles.schema import StudyTable
from ...targets.base import TaskName
from ...targets.task_spec import TaskSpec
from ...validation.dataset import Dataset
from .custom_estimators import CustomEstimator
from .selector_registry import SELECTORS, SearchOptions
from .settings import Settings


class ArmRole(Enum):
    """The purpose of an `ArmSpec` in a study."""

    ARM = auto()
    ABLATION = auto()  # The headline, without some features.
    REFERENCE = auto()  # The covariates-only baseline.
    BASELINE = auto()


@dataclass(frozen=True)
class ArmSpec:
    """An arm, ablation or baseline: a named procedure that is fitted on every outer fold."""

    name: str
    procedure: Procedure
    role: ArmRole = ArmRole.ARM
    selector: str = ""
    model: str = ""
    hidden: int = 0
    excluded_features: tuple[int, ...] = ()  # Indices of the features that an ablation excludes.
    is_custom_estimator: bool = False

    def select_columns(self, data: Dataset) -> Dataset:
        """Return `data` with only the columns that this arm reads."""
        is_reference = self.role is ArmRole.REFERENCE
        return data.select_covariates() if is_reference else data.drop_features(self.excluded_features)


def find_feature_indices(option: str, patterns: Iterable[str], table: StudyTable) -> list[int]:
    """Return the indices of the features that match `patterns`. `option` is the flag to name in errors."""
    index_by_name = {name: index for index, name in enumerate(table.features)}
    indices = []
    for pattern in patterns:
        names = expand_to_names([pattern], table.columns)
        if not index_by_name.keys() & names:
            reason = table.excluded.get(names[0], "it has another role")
            raise StudyError(f"{option} names {pattern!r}, which is not a feature ({reason}).")
        indices += [index_by_name[name] for name in names if name in index_by_name]
    return indices


def _resolve_together(settings: Settings, table: StudyTable) -> list[list[int]]:
    return merge_singleton_sets([find_feature_indices("--together", patterns, table) for patterns in settings.together])


def list_forced_features(settings: Settings, table: StudyTable) -> list[str]:
    """Return the names of the --keep features, and of those that --together links to them."""
    keep = find_feature_indices("--keep", settings.keep, table)
    space = SearchSpace(len(table.features), keep, _resolve_together(settings, table))
    return [table.features[index] for index in np.flatnonzero(space.kept_mask)]


class _Variant(NamedTuple):
    learner: LearnerLike
    name: str
    hidden: int = 0
    is_custom: bool = False


def _build_default_model(settings: Settings, task: TaskName) -> _Variant:
    return _Variant(get_default_learner(settings.activation or "relu", task), "ffnn", FINAL_BUDGET.hidden)


def _build_variants(
    model: str | CustomEstimator, settings: Settings, data: Dataset, classes: list[str]
) -> list[_Variant]:
    """Return one variant of `model` for each --hidden size if it is a network, and otherwise a single variant."""
    task = data.target.task
    if isinstance(model, CustomEstimator):
        return [_Variant(model.adapt_to_task(task, classes), model.name, is_custom=True)]
    if model == DEFAULT_MODEL:
        return [_build_default_model(settings, task)._replace(name=model)]
    if model not in NETWORKS:
        return [_Variant(build_standard_model(model, task, data.n_rows), get_standard_model_name(model, task))]
    parameters = dict(settings.defaults.parameters.get(model, {}))
    if settings.activation:
        parameters["activation"] = settings.activation
    build_network = partial(build_named_network, model, task, settings.defaults.class_weight, **parameters)
    return [_Variant(build_network(hidden=size), model, size) for size in settings.hidden or settings.defaults.hidden]


def _build_models_by_suffix(settings: Settings, data: Dataset, classes: list[str]) -> dict[str, _Variant]:
    """Return every model variant, keyed by the suffix that it adds to an arm's name."""
    families = [_build_variants(model, settings, data, classes) for model in settings.model or settings.defaults.model]
    by_suffix = {}
    name_counts = Counter[str]()
    for variants in families:
        name_counts[variants[0].name] += 1
        for model in variants:
            occurrence = name_counts[model.name]
            name = model.name if occurrence == 1 else f"{model.name}{occurrence}"
            family_suffix = f"-{name}" if len(families) > 1 else ""
            size_suffix = f"-{model.hidden}" if len(variants) > 1 else ""
            by_suffix[family_suffix + size_suffix] = model._replace(name=name)
    return by_suffix


def make_arms(
    settings: Settings, table: StudyTable, data: Dataset, inner_folds: str | None, excluded: tuple[int, ...] = ()
) -> list[ArmSpec]:
    """Return an arm for every selector, model and hidden size, in the requested order.

    `excluded` holds the indices of the features that an ablation removes.
    """
    remaining = np.delete(np.arange(len(table.features)), excluded)

    def remap_indices(indices: list[int]) -> list[int]:
        return np.flatnonzero(np.isin(remaining, indices)).tolist()

    together = [indices for indices in map(remap_indices, _resolve_together(settings, table)) if len(indices) > 1]
    keep = remap_indices(find_feature_indices("--keep", settings.keep, table))
    search = SearchOptions(together=together, keep=keep, max_features=settings.max_features, cv=inner_folds)
    named_models = _build_models_by_suffix(settings, data, table.labels.names)
    default_models = {"": _build_default_model(settings, data.target.task)}
    arms = []
    for selector in settings.list_selectors(data.target.spec):
        selector_spec = SELECTORS[selector]
        has_explicit_model = settings.model or settings.hidden or (settings.preset and selector_spec.uses_preset_model)
        for suffix, model in (named_models if has_explicit_model else default_models).items():
            arm = ArmSpec(
                name=selector + suffix,
                procedure=selector_spec.build(model.learner, settings, search),
                role=ArmRole.ABLATION if excluded else ArmRole.ARM,
                selector=selector,
                model=model.name,
                hidden=model.hidden,
                excluded_features=excluded,
                is_custom_estimator=model.is_custom,
            )
            arms.append(arm)
    return arms


def make_baselines(spec: TaskSpec, n_rows: int) -> list[ArmSpec]:
    learners = {name: build_baseline(name, spec.name, n_rows) for name in spec.baseline_names}
    return [ArmSpec(name, Procedure(learner), ArmRole.BASELINE) for name, learner in learners.items()]
