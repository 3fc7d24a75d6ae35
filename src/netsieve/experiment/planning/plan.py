"""The plan of a study: the data, folds, arms and permutation scheme, validated before any work item runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...common.errors import StudyError
from ...common.seeds import derive_seed
from ...common.text_formatting import format_list
from ...inference.covariance_statistic import needs_studentizing
from ...inference.covariate_adjustment import condition_on_covariates
from ...inference.permutation_schemes import Permuter, permute_target
from ...learners.sklearn_adapter import SklearnLearner
from ...running.protocols import UNPERMUTED, WorkItem
from ...tables.roles.schema import StudyTable
from ...targets.base import find_varying_units
from ...validation.dataset import Dataset
from ...validation.folds import Split, make_splits
from ...validation.preprocessing import scale_within_groups
from . import resampling
from .ablation_sets import resolve_ablation_sets
from .arms import ArmRole, ArmSpec, make_arms, make_baselines
from .covariate_baseline import make_covariate_baseline
from .resampling import FoldScheme, RepeatCounts
from .selector_registry import SELECTORS
from .settings import Settings

# Keys of independent random streams.
_PERMUTATION_KEY, _SPLIT_KEY, _FIT_KEY, _FEATURE_TEST_KEY = range(4)
_MIN_GROUPS = 3
_MIN_VARYING_PROPORTION = 0.2  # of the groups, for scaling within them to leave a signal
_MAX_CACHE_SIZE = 16
HEADLINE = 0  # Its index in `Plan.specs`.


@dataclass(frozen=True)
class Plan:
    """The inputs of every work item. It is sent to a cluster, so it holds no column names, class names or IDs."""

    data: Dataset
    folds: FoldScheme
    specs: list[ArmSpec]  # The arms, then the baselines, then the ablations.
    permuter: Permuter
    seed: int
    repeats: RepeatCounts = field(default_factory=RepeatCounts)
    n_tested_arms: int = 1  # The number of leading arms that every permutation reruns.
    _datasets: dict[int, Dataset] = field(default_factory=dict, init=False, repr=False)
    _splits: dict[tuple[int, int], list[Split]] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_datasets": {}, "_splits": {}}  # Other threads may be writing to the caches.

    def find_indices(self, *roles: ArmRole) -> list[int]:
        """Return the indices of the `specs` that have one of `roles`."""
        return [index for index, spec in enumerate(self.specs) if spec.role in roles]

    @property
    def arms(self) -> list[ArmSpec]:
        return [spec for spec in self.specs if spec.role is ArmRole.ARM]

    @property
    def reference_index(self) -> int | None:
        """The index in `specs` of the covariates-only baseline, if there is one."""
        return next(iter(self.find_indices(ArmRole.REFERENCE)), None)

    @property
    def is_studentized(self) -> bool:
        """Whether the test statistic is studentised. Arms can be compared with each other only if it is."""
        return self.n_tested_arms > 1 or needs_studentizing(self.data)

    @property
    def calibrates_priors(self) -> bool:
        """Whether the headline is a classifier whose effective class weights have to be measured."""
        headline = self.specs[HEADLINE]
        is_opaque = headline.is_custom_estimator or isinstance(headline.procedure.get_learner(), SklearnLearner)
        return is_opaque and self.data.target.spec.has_probabilities

    def _list_arm_indices(self, permutation: int) -> Sequence[int]:
        if permutation == UNPERMUTED:
            return range(len(self.specs))
        return [*range(self.n_tested_arms), *self.find_indices(ArmRole.REFERENCE)]

    def get_dataset(self, permutation: int) -> Dataset:
        """Return the dataset with the target of `permutation`."""
        if permutation == UNPERMUTED:
            return self.data
        if (cached := self._datasets.get(permutation)) is None:
            rng = np.random.default_rng(derive_seed(self.seed, _PERMUTATION_KEY, permutation))
            target = permute_target(self.data.target, self.permuter, rng)
            cached = _add_to_cache(self._datasets, permutation, replace(self.data, target=target))
        return cached

    def get_outer_splits(self, permutation: int = UNPERMUTED, repeat: int = 0) -> list[Split]:
        """Return the outer splits of `repeat`, stratified by the target of `permutation`."""
        if (cached := self._splits.get((permutation, repeat))) is None:
            seed = derive_seed(self.seed, _SPLIT_KEY, permutation, repeat)
            splits = make_splits(self.get_dataset(permutation), self.folds.outer, seed)
            cached = _add_to_cache(self._splits, (permutation, repeat), splits)
        return cached

    def get_splits_by_repeat(self, permutation: int) -> list[list[Split]]:
        n_repeats = self.repeats.scored if permutation == UNPERMUTED else self.repeats.tested
        return [self.get_outer_splits(permutation, repeat) for repeat in range(n_repeats)]

    def count_repeats(self, arm: int) -> int:
        """Return the number of repeats that `arm` runs on the unpermuted target."""
        spec = self.specs[arm]
        is_slow_secondary = spec.role is ArmRole.ARM and arm != HEADLINE and SELECTORS[spec.selector].is_slow
        return self.repeats.tested if is_slow_secondary or spec.role is ArmRole.BASELINE else self.repeats.scored

    def list_work_items(self, permutation: int) -> list[WorkItem]:
        """Return the work items of `permutation`, ordered by fold.

        One item of each arm without a search comes first, since running it is the only way to estimate its cost.
        """
        n_final_fits = len(self.arms) if permutation == UNPERMUTED else 0
        final_fits = [WorkItem(arm, UNPERMUTED, 0, None) for arm in range(n_final_fits)]
        fold_fits = [
            WorkItem(arm, permutation, repeat, fold)
            for repeat, splits in enumerate(self.get_splits_by_repeat(permutation))
            for fold in range(len(splits))
            for arm in self._list_arm_indices(permutation)
            if repeat < self.count_repeats(arm)
        ]

        def is_deferred(item: WorkItem) -> bool:
            return (item.repeat, item.fold) != (0, 0) or self.specs[item.arm].procedure.is_search

        return sorted(final_fits + fold_fits, key=is_deferred)

    @property
    def feature_test_seed(self) -> int:
        return derive_seed(self.seed, _FEATURE_TEST_KEY)

    def derive_item_seed(self, item: WorkItem) -> int:
        """Return the seed of `item`.

        Each fold has a different seed, since a shared seed inflates selection stability. All arms use the same seeds,
        so their order does not affect the results.
        """
        fold_key = 0 if item.fold is None else item.fold + 1
        return derive_seed(self.seed, _FIT_KEY, item.permutation, item.repeat, fold_key)


def _add_to_cache[Key, Value](cache: dict[Key, Value], key: Key, value: Value) -> Value:
    if len(cache) > _MAX_CACHE_SIZE:
        cache.clear()
    cache[key] = value
    return value


def _validate_group_counts(table: StudyTable) -> None:
    if table.groups.codes.max() + 1 < _MIN_GROUPS:
        column, names = table.roles.group, format_list(table.groups.names)
        cause = "Too few rows differ" if column is None else f"Column {column!r} has only {names}"
        raise StudyError(f"Too few groups. {cause}; nested cross-validation needs at least {_MIN_GROUPS}.")
    if table.stimuli and len(table.stimuli.names) < _MIN_GROUPS:
        raise StudyError(f"Too few stimuli: holding them out needs at least {_MIN_GROUPS}.")


def _build_dataset(table: StudyTable, settings: Settings) -> Dataset:
    target = table.target
    if settings.preset and not target.spec.is_nominal:
        raise StudyError(f"--preset {settings.preset} is for classes, as its paper is. Use --model and --select.")
    groups = table.grouping.subjects
    categorical = np.array([name in table.categories for name in table.inputs])
    values = table.values
    if settings.scale_within_group:
        is_varying = find_varying_units(target, groups)
        if is_varying.mean() < _MIN_VARYING_PROPORTION:
            counts = f"{np.count_nonzero(~is_varying):,} of the {len(is_varying):,} groups have"
            cause = counts if is_varying.any() else "each group has"
            raise StudyError(f"--scale-within-group would erase the signal, because {cause} one label.")
        values = scale_within_groups(values, groups, categorical | np.isin(table.inputs, table.covariates))
    data = Dataset.from_values(values, target, table.grouping, categorical)
    return replace(data, n_covariates=len(table.covariates))


def make_plan(table: StudyTable, settings: Settings) -> Plan:
    """Return the plan for `table` and `settings`. Raise StudyError if the design cannot be run."""
    _validate_group_counts(table)
    data = _build_dataset(table, settings)
    folds = resampling.choose_folds(table, data, settings)
    arms = make_arms(settings, table, data, folds.inner)
    excluded_sets = resolve_ablation_sets(settings, table).values()
    ablations = [make_arms(settings, table, data, folds.inner, excluded)[HEADLINE] for excluded in excluded_sets]
    for arm in *arms, *ablations:
        arm.procedure.validate_dataset(data.drop_features(arm.excluded_features))
    references = [make_covariate_baseline(data)] if data.n_covariates else []
    plan = Plan(
        data=data,
        folds=folds,
        specs=[*arms, *references, *make_baselines(data.target.spec, data.n_rows), *ablations],
        permuter=condition_on_covariates(resampling.resolve_permuter(data, settings.shuffle), data),
        seed=settings.seed,
        repeats=resampling.choose_repeats(data, settings),
        n_tested_arms=len(arms) if settings.test == "all" else 1,
    )
    for splits in plan.get_splits_by_repeat(UNPERMUTED):
        resampling.validate_training_folds(table, data, splits)
    return plan
