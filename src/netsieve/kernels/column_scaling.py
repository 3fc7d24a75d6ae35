"""Quartiles and scaled inputs for a subset of a table's rows, without a copy. `columns` is (n_features, n_rows)."""

import math

import numpy as np

from .compilation import compiled, entry_point

_GOLDEN_RATIO = 40_503  # 0.618 of 2**16: scatters the pivot indices, so that no row order is slow


@compiled
def _partition_values(values: np.ndarray, start: int, stop: int, pivot: float, include_ties: bool) -> int:
    """Move the values below `pivot` to the front, and return their end index. The loop is branchless."""
    end = np.uint64(start)  # unsigned, which avoids Numba's check for a negative index
    for index in range(np.uint64(start), np.uint64(stop)):
        value = values[index]
        values[index] = values[end]
        values[end] = value
        end += np.uint64(value <= pivot if include_ties else value < pivot)
    return np.int64(end)  # type: ignore[return-value]


@compiled
def _select_rank(values: np.ndarray, start: int, stop: int, rank: int) -> None:
    """Move to index `rank` the value that sorting `values[start:stop]` would put there (quickselect)."""
    include_ties = False
    while start <= rank < stop and stop - start > 1:
        if not include_ties:
            fraction = (start + stop) * _GOLDEN_RATIO % 2**16  # of the range, in units of 2**-16
            pivot = values[start + (fraction * (stop - start) >> 16)]
        end = _partition_values(values, start, stop, pivot, include_ties)
        if include_ties and rank < end:
            return
        include_ties = end == start  # the pivot is the minimum, so its ties are split off next
        start, stop = (start, end) if rank < end else (end, stop)


@compiled
def _move_min_to_front(values: np.ndarray, start: int, stop: int) -> None:
    min_value = values[start]
    for index in range(np.uint64(start + 1), np.uint64(stop)):
        value = values[index]
        values[index] = max(value, min_value)
        min_value = min(value, min_value)
    values[start] = min_value


@compiled
def _select_quartiles(column: np.ndarray, rows: np.ndarray, values: np.ndarray) -> int:
    """Put the order statistics around each quartile at their ranks in `values`. Return the non-missing count."""
    n_values = np.uint64(0)
    for row in rows:
        value = values[n_values] = column[np.uint64(row)]
        n_values += np.uint64(value == value)  # a missing value is overwritten by the next value
    count = np.int64(n_values)
    if count:
        last = count - 1
        lower = last // 4
        middle = last // 2
        upper = 3 * last // 4
        for start, stop, rank in (0, count, middle), (0, middle, lower), (middle + 1, count, upper):
            _select_rank(values, start, stop, rank)
        for rank, stop in (lower, middle), (middle, upper), (upper, count):
            _move_min_to_front(values, rank + 1, stop)
    return count  # type: ignore[return-value]


@compiled
def _lookup_quartiles(
    column: np.ndarray, order: np.ndarray, counts: np.ndarray, sorted_rows: np.ndarray, values: np.ndarray
) -> int:
    """Do the same as `_select_quartiles`, given an `order` that sorts the whole column, missing values last.

    `counts` holds how many times each row is requested.
    """
    n_values = np.uint64(0)
    for row in order:
        n_copies = np.uint64(counts[np.uint32(row)])
        sorted_rows[n_values] = row  # a row with count 0 is overwritten, which is faster than a branch
        if n_copies > 1:
            for copy in range(n_copies):
                sorted_rows[n_values + copy] = row
        n_values += n_copies
    last = np.int64(n_values) - 1
    while last >= 0 and math.isnan(column[sorted_rows[last]]):
        last -= 1
    for quarters in range(1, 4 if last >= 0 else 0):
        for rank in quarters * last // 4, (quarters * last + 3) // 4:
            values[rank] = column[sorted_rows[rank]]
    return last + 1  # type: ignore[return-value]


@entry_point
def compute_quartiles(
    columns: np.ndarray, orders: np.ndarray, rows: np.ndarray, features: np.ndarray, out: np.ndarray
) -> None:
    """Write the quartiles to `out`, (3, len(features)), ignoring NaN. `orders` sorts each column, or is empty."""
    values = np.empty(len(rows) + 1)
    sorted_rows = np.empty(len(rows) + 1, np.int32)
    counts = np.empty(columns.shape[1], np.int32)
    for row in range(len(counts)):
        counts[row] = 0
    for row in rows:
        counts[row] += 1
    for i, feature in enumerate(features):
        if len(orders):
            count = _lookup_quartiles(columns[feature], orders[feature], counts, sorted_rows, values)
        else:
            count = _select_quartiles(columns[feature], rows, values)
        for quartile in range(3):
            rank, quarters = divmod((quartile + 1) * (count - 1), 4)
            out[quartile, i] = values[rank] if count else np.nan
            if count and quarters:
                out[quartile, i] += (values[rank + 1] - values[rank]) * (quarters / 4)


@entry_point
def prepare_rows(
    columns: np.ndarray,
    rows: np.ndarray,
    scaling: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    clip: float,
    max_magnitude: float,
    out: np.ndarray,
) -> None:
    """Write to `out`, (n_inputs, len(rows)), what the `Preprocessor` would return. `clip` = 0 disables clipping.

    `max_magnitude` is an argument because Numba's disk cache does not detect a change to an imported constant.
    """
    features, categories, centres, factors = scaling
    for i, feature in enumerate(features):
        column = columns[feature]
        inputs = out[i]
        category = categories[i]
        centre = centres[i]
        factor = factors[i]
        is_numeric = math.isnan(category)
        for index in range(len(rows)):
            value = column[np.uint64(rows[index])]
            if not is_numeric:
                value = 1.0 if value == category else 0.0
            inputs[index] = (value - centre) * factor
        for index in range(len(rows)):
            x = inputs[index] if inputs[index] == inputs[index] else np.float32(0)  # missing: impute the centre
            inputs[index] = min(max(x, np.float32(-max_magnitude)), np.float32(max_magnitude))
        if clip:
            for index in range(len(rows)):
                ratio = inputs[index] / np.float32(clip)
                inputs[index] /= math.sqrt(np.float32(1) + ratio * ratio)
