"""q-values for single features, from permutation and sign-flip null distributions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..targets.base import find_varying_units
from .analysis_units import AnalysisUnits
from .association import AssociationStatistic
from .cluster_variance import count_effective_clusters
from .permutation_schemes import Permuter

_MIN_LABELLINGS, _MAX_LABELLINGS = 199, 999
_CELL_BUDGET = 10**9
_CELLS_PER_BATCH = 2**20
_DF_FOR_FULL_WEIGHT = 3
_TIE_TOLERANCE = 1e-4  # relative; a renaming of the observed labels must tie with them despite rounding

type _Sampler = Callable[[int, np.random.Generator], np.ndarray]  # (count, rng) -> null labellings


def compute_step_up_q_values(expected_false: np.ndarray) -> np.ndarray:
    """Return Benjamini-Hochberg q-values from `expected_false`, the expected false positives at each test.

    Tests are in decreasing order of significance.
    """
    rates = expected_false / np.arange(1, len(expected_false) + 1)
    return np.minimum.accumulate(rates[::-1])[::-1]


def build_orthonormal_contrasts(units: AnalysisUnits, reported: np.ndarray) -> np.ndarray:
    """Return (n_rows, n_contrasts), orthonormal once centred. Contrasts that rest on few groups are shrunk."""
    weighted = units.centre_values(reported.T[units.rows]) * np.sqrt(units.weights)[:, None]
    left_vectors, singular_values, directions = np.linalg.svd(weighted, full_matrices=False)
    # Some classes may never occur in the same block.
    is_estimable = singular_values > 1e-6 * singular_values.max() + 1e-9
    # A contrast that rests on few groups has so uncertain a variance that it would dominate the others.
    groups = units.clusters.groups
    contrast_df = np.array([count_effective_clusters(groups, vector**2) - 1 for vector in left_vectors.T[is_estimable]])
    shrinkage = np.minimum(contrast_df / min(_DF_FOR_FULL_WEIGHT, contrast_df.max(initial=0) + 1e-9), 1)
    return reported.T @ (directions[is_estimable].T * shrinkage / singular_values[is_estimable])


@dataclass(frozen=True)
class Labellings:
    """The observed contrasts, and samplers of contrasts under each null hypothesis.

    Permutations represent no effect in any group. Where each group could have its own effect, flipping the signs of
    whole groups represents effects that are symmetric about 0. The same applies to stimuli.
    """

    units: AnalysisUnits
    contrasts: np.ndarray  # (n_rows, n_contrasts)
    permuter: Permuter

    def _centre_contrasts(self, rows: np.ndarray) -> np.ndarray:
        """Return centred contrasts, (n_labellings, n_contrasts, n_units), at `rows`, (n_labellings, n_units)."""
        values = self.contrasts[rows.T]
        return np.moveaxis(self.units.centre_values(values.reshape(len(values), -1)).reshape(values.shape), 0, -1)

    @cached_property
    def observed(self) -> np.ndarray:
        return self._centre_contrasts(self.units.rows[None])

    def _draw_permutations(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows = [self.permuter.draw_permutation(rng)[self.units.rows] for _ in range(count)]
        return self._centre_contrasts(np.array(rows))

    def _flip_signs(self, codes: np.ndarray, can_flip: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        flipped = self.observed * rng.choice([-1, 1], (count, 1, codes.max() + 1))[..., codes]
        return flipped if can_flip.all() else np.where(can_flip, flipped, self._draw_permutations(count, rng))

    @cached_property
    def _flip_schemes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each clustering dimension, the cluster codes and a mask of the units whose sign can be flipped."""
        groups, stimuli = self.units.clusters
        flips = [(groups, self.units.is_within_cluster)] if self.units.is_within_cluster.any() else []
        if stimuli is not None and find_varying_units(self.units.target, stimuli).any():
            flips.append((stimuli, np.ones(len(stimuli), bool)))
        return flips

    def build_null_samplers(self, association: AssociationStatistic) -> list[tuple[AssociationStatistic, _Sampler]]:
        """Return a statistic and a sampler for each null hypothesis.

        Classes of different groups may differ in variance alone. Permutations hide that heteroscedasticity, and
        sign-flipped residuals preserve it.
        """
        nulls: list[tuple[AssociationStatistic, _Sampler]] = [(association, self._draw_permutations)]
        nulls += [(association, partial(self._flip_signs, *flip)) for flip in self._flip_schemes]
        for codes in self.units.clusters.dimensions:
            if not find_varying_units(self.units.target, codes).all():
                residuals = association.remove_effects(self.observed[0])
                nulls.append((residuals, partial(self._flip_signs, codes, np.ones(len(codes), bool))))
        return nulls

    @cached_property
    def min_p_value(self) -> float:
        """The probability that a null labelling equals the observed one or its negation."""
        mirrored = [0.5 ** int(codes.max()) for codes, can_flip in self._flip_schemes if can_flip.all()]
        return max([self.permuter.compute_min_p_value(), *mirrored])


def choose_labelling_count(association: AssociationStatistic, labellings: Labellings) -> int:
    """Return the number of null labellings. A large table needs fewer, since its features pool their nulls."""
    cells = association.scores.size * labellings.observed.shape[1]
    permutation_cost = 200 * len(labellings.contrasts)
    return int(np.clip(_CELL_BUDGET // (cells + permutation_cost), _MIN_LABELLINGS, _MAX_LABELLINGS))


def reduce_to_features(column_statistics: np.ndarray, first_columns: np.ndarray) -> np.ndarray:
    """Return the maximum over each feature's columns: (..., n_columns) -> (..., n_features)."""
    if len(first_columns) == column_statistics.shape[-1]:
        return column_statistics
    return np.maximum.reduceat(column_statistics, first_columns, axis=-1)


def estimate_q_values(
    observed: np.ndarray,
    association: AssociationStatistic,
    labellings: Labellings,
    first_columns: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return each feature's q-value from its `observed` statistic. `first_columns` holds its first column index.

    The null statistics of all features are pooled, which estimates the expected number of false discoveries under any
    ties, missing values and correlations.
    """
    count = choose_labelling_count(association, labellings)
    order = np.argsort(-observed, kind="stable")
    thresholds = observed[order] * np.float32(1 - _TIE_TOLERANCE)

    def count_exceedances(statistics: np.ndarray) -> np.ndarray:
        """Count the `statistics` at or above each threshold."""
        return statistics.size - np.searchsorted(np.sort(statistics, axis=None), thresholds)

    batch_size = max(1, _CELLS_PER_BATCH // (labellings.observed.shape[1] * max(association.scores.shape)))
    null_counts = []
    for null, sampler in labellings.build_null_samplers(association):
        exceedances = np.zeros(len(observed), int)
        for start in range(0, count, batch_size):
            column_statistics = null.compute_statistics(sampler(min(batch_size, count - start), rng))
            exceedances += count_exceedances(reduce_to_features(column_statistics, first_columns))
        null_counts.append(exceedances)
    expected_false = (np.max(null_counts, axis=0) + count_exceedances(observed)) / (count + 1)
    q_values = np.empty(len(observed))
    q_values[order] = np.maximum(compute_step_up_q_values(expected_false), labellings.min_p_value)
    return q_values
