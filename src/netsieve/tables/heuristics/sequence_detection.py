"""P-values for the null hypothesis that a column is a measurement and not a serial number.

Each test takes integers, (n_columns, n_units) with NaN where missing, and returns one value per column.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, gammaln

from ..core.column_matrix import SAMPLE_ROWS, ColumnMatrix

MIN_DISTINCT_PROPORTION = 0.75  # of the units; the rest may be repeats
_MIN_SEQUENCE_LENGTH = 10  # for 1 to n to outrank a name such as "count"
_JUMP_RATIO = 10  # in median steps; a larger step, as from 120 to 201, starts a new run
_MIN_UNIT_STEP_PROPORTION = 0.6
_UNIT_STEP_PROBABILITY = 0.3  # the maximum for a measurement with three or more values
_MIN_RISING_PROPORTION = 0.9
_MAX_REPEAT_PROPORTION = 0.05


class SpacingStatistics(NamedTuple):
    """How densely each column's values fill their range, and how rarely they repeat."""

    n_distinct: np.ndarray
    distinct_proportion: np.ndarray
    density: np.ndarray  # the proportion of the integers within its runs that occur
    p_value: np.ndarray  # of so few repeats


def _compute_log_p_distinct(n_draws: np.ndarray, n_choices: np.ndarray) -> np.ndarray:
    """Return the log probability that `n_draws` from `n_choices` values all differ (the birthday problem)."""
    return gammaln(n_choices + 1) - gammaln(np.maximum(n_choices - n_draws, 0) + 1) - n_draws * np.log(n_choices)


def compute_spacing(values: np.ndarray) -> SpacingStatistics:
    """Test for too few repeats: measurements this dense would repeat, but serial numbers in any order do not."""
    steps = np.nan_to_num(np.diff(np.sort(values, axis=1), axis=1))
    count = np.maximum(np.count_nonzero(~np.isnan(values), axis=1), 1)
    n_distinct = 1 + np.count_nonzero(steps, axis=1)
    proportion = n_distinct / count
    density, p_values = np.zeros(len(values)), np.ones(len(values))
    if (mask := (proportion >= MIN_DISTINCT_PROPORTION) & (n_distinct > 1)).any():
        steps, count, distinct = steps[mask], count[mask], n_distinct[mask]
        steps /= np.where(steps > 0, steps, np.inf).min(axis=1, keepdims=True)
        # Missing values and repeats give steps of 0, which sort first.
        median_step = np.take_along_axis(np.sort(steps, axis=1), -(distinct[:, None] // 2), axis=1)
        n_choices = np.minimum(1 + np.where(steps > _JUMP_RATIO * median_step, median_step, steps).sum(axis=1), 1e9)
        n_repeats = count - distinct
        log_combinations = gammaln(count + 1) - gammaln(n_repeats + 1) - gammaln(distinct + 1)
        density[mask] = distinct / n_choices
        log_p = _compute_log_p_distinct(distinct, n_choices) + log_combinations + n_repeats * np.log(density[mask])
        # That is the probability of exactly `n_repeats`, which is also small in the upper tail, as with tied zeros.
        expected_distinct = -n_choices * np.expm1(count * np.log1p(-1 / np.maximum(n_choices, 2)))
        p_values[mask] = np.where(distinct > expected_distinct, np.exp(np.minimum(log_p, 0)), 1)
    return SpacingStatistics(n_distinct, proportion, density, p_values)


def _test_proportion(n_hits: np.ndarray, n_steps: np.ndarray, minimum: float, probability: float) -> np.ndarray:
    """Return the binomial upper tail of `n_hits` in `n_steps`, or 1 where their ratio is below `minimum`."""
    p_values = np.ones(len(n_hits))
    mask = n_hits >= minimum * np.maximum(n_steps, 1)
    p_values[mask] = bdtrc(n_hits[mask] - 1, n_steps[mask], probability)
    return p_values


def compute_counter_p_value(values: np.ndarray) -> np.ndarray:
    """Return the p-value for most steps being +1. The count may skip values and restart."""
    steps = np.diff(values[:, :SAMPLE_ROWS], axis=1)
    n_steps, n_unit_steps = np.count_nonzero(~np.isnan(steps), axis=1), np.count_nonzero(steps == 1, axis=1)
    return _test_proportion(n_unit_steps, n_steps, _MIN_UNIT_STEP_PROPORTION, _UNIT_STEP_PROBABILITY)


def compute_rising_p_value(values: np.ndarray) -> np.ndarray:
    """Return the p-value for nearly every value exceeding the previous one. `values` need not be integers."""
    steps = np.diff(values[:, :SAMPLE_ROWS], axis=1)
    n_steps, n_rises = np.count_nonzero(~np.isnan(steps), axis=1), np.count_nonzero(steps > 0, axis=1)
    p_values = _test_proportion(n_rises, n_steps, _MIN_RISING_PROPORTION, 0.5)
    is_monotonic = (n_steps > 0) & (n_rises == n_steps)
    # Missing values split a column into runs, and a run of k values rises with probability 1 / k!.
    is_rise, positions = steps[is_monotonic] > 0, np.arange(1, steps.shape[1] + 1)
    run_lengths = 1 + positions - np.maximum.accumulate(np.where(is_rise, 0, positions), axis=1)
    p_values[is_monotonic] = np.exp(-np.log(run_lengths).sum(axis=1))
    return p_values


def compute_uniqueness_p_value(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the p-value for so few repeats within `groups`, given barely more values than rows per group."""
    sizes = np.bincount(groups)
    low = np.fmin.reduce(values, axis=1, keepdims=True)
    n_choices = np.nan_to_num(np.fmax.reduce(values, axis=1, keepdims=True) - low) + 1
    cells = np.sort(values - low + groups * n_choices, axis=1)
    n_repeats = np.count_nonzero(cells[:, 1:] == cells[:, :-1], axis=1) + np.isnan(values).sum(axis=1)
    p_values = np.ones(len(values))
    mask = n_repeats <= _MAX_REPEAT_PROPORTION * len(groups)
    log_p = _compute_log_p_distinct(sizes, n_choices[mask]).sum(axis=1) + n_repeats[mask] * np.log(len(groups))
    p_values[mask] = np.exp(np.minimum(log_p, 0))
    return p_values


def is_exact_sequence(matrix: ColumnMatrix) -> np.ndarray:
    """Return whether each column counts its rows in order, from 0 or 1."""
    row_count = matrix.values.shape[1]
    mask = np.isin(matrix.high - row_count, (-1, 0)) & (row_count >= _MIN_SEQUENCE_LENGTH)
    mask[mask] = (np.diff(matrix.values[mask]) == 1).all(axis=1)
    return mask
