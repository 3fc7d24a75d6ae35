"""The candidates of a ranking: the standardised inputs, and the pairwise products that correlate with the target.

Rows are inputs or targets, and columns are samples. It is compiled because its many small steps would hold the GIL.
`sqrt_weights` holds the square roots of the sample weights.
"""

import math
from typing import NamedTuple

import numpy as np

from .compilation import VECTOR_SUM_FLAGS, entry_point, make_helper_decorator

MAX_PAIRS = 64
MAX_INPUTS_TO_PAIR = 1000
_MAX_PAIRS_TESTED = 4 * MAX_PAIRS
_BAND_HEIGHT = 128
_MIN_STD = 1e-6

_compiled = make_helper_decorator(fastmath=VECTOR_SUM_FLAGS)


class _TopItems(NamedTuple):
    """The items with the highest scores so far, in descending order. An empty slot holds -1."""

    items: np.ndarray
    scores: np.ndarray


@_compiled
def _create_top_items(count: int, threshold: float) -> _TopItems:
    top = _TopItems(np.empty(count, np.int64), np.empty(count, np.float32))
    for index in range(count):
        top.items[index] = -1
        top.scores[index] = threshold
    return top


@_compiled
def _insert_item(top: _TopItems, item: int, score: np.float32) -> None:
    index = len(top.items) - 1
    if not score > top.scores[index]:
        return
    while index and score > top.scores[index - 1]:
        top.items[index] = top.items[index - 1]
        top.scores[index] = top.scores[index - 1]
        index -= 1
    top.items[index] = item
    top.scores[index] = score


@_compiled
def _standardize_row(row: np.ndarray, sqrt_weights: np.ndarray, out: np.ndarray) -> None:
    """Centre, weight and normalise `row` into `out`, so that the dot product of two rows is their correlation."""
    mean = squares = np.float32(0)
    for sample in range(len(row)):
        mean += row[sample] * sqrt_weights[sample] * sqrt_weights[sample]
    for sample in range(len(row)):
        out[sample] = (row[sample] - mean) * sqrt_weights[sample]
        squares += out[sample] * out[sample]
    factor = np.float32(1 / math.sqrt(squares) if squares > _MIN_STD**2 else 0)
    for sample in range(len(row)):
        out[sample] *= factor


@_compiled
def _score_row(row: np.ndarray, targets: np.ndarray) -> np.float32:
    """Return the sum of the squared correlations of `row` with `targets`."""
    summed = np.float32(0)
    for target in range(len(targets)):
        correlation = np.float32(0)
        for sample in range(len(row)):
            correlation += row[sample] * targets[target, sample]
        summed += correlation * correlation
    return summed


@_compiled
def _multiply_pair(inputs: np.ndarray, pair: int, sqrt_weights: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    """Write to `out` the standardised product of two inputs. `pair` is first * len(inputs) + second."""
    first = inputs[pair // len(inputs)]
    second = inputs[pair % len(inputs)]
    for sample in range(len(out)):
        work[sample] = first[sample] * second[sample] / (sqrt_weights[sample] * sqrt_weights[sample])
    _standardize_row(work, sqrt_weights, out)


@_compiled
def _screen_pairs(inputs: np.ndarray, targets: np.ndarray, sqrt_weights: np.ndarray, threshold: float) -> _TopItems:
    """Return the pairs whose approximate score exceeds `threshold`.

    A product's standard deviation is about 1, so matrix products can screen all pairs. Bands cover the upper triangle.
    """
    n_inputs, n_samples = inputs.shape
    screened = _create_top_items(_MAX_PAIRS_TESTED, threshold)
    for start in range(0, n_inputs, _BAND_HEIGHT):
        remaining = inputs[start:]
        height = min(_BAND_HEIGHT, len(remaining))
        band = np.empty((height, n_samples), np.float32)
        dots = np.empty((height, len(remaining)), np.float32)
        scores = np.empty((height, len(remaining)), np.float32)
        for target in range(len(targets)):
            for row in range(height):
                for sample in range(n_samples):
                    band[row, sample] = remaining[row, sample] * targets[target, sample] / sqrt_weights[sample]
            np.dot(band, remaining.T, dots)
            for row in range(height):
                for other in range(len(remaining)):
                    scores[row, other] = dots[row, other] ** 2 + (scores[row, other] if target else np.float32(0))
        for row in range(height):
            for other in range(row, len(remaining)):
                if scores[row, other] > threshold:
                    _insert_item(screened, (start + row) * n_inputs + start + other, scores[row, other])
    return screened


@_compiled
def _select_pairable(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and the rows of the inputs that may be paired."""
    top = _create_top_items(min(len(inputs), MAX_INPUTS_TO_PAIR), -1.0)
    if len(inputs) <= MAX_INPUTS_TO_PAIR:
        for index in range(len(inputs)):
            top.items[index] = index
        return top.items, inputs
    for index in range(len(inputs)):
        _insert_item(top, index, _score_row(inputs[index], targets))
    rows = np.empty((MAX_INPUTS_TO_PAIR, inputs.shape[1]), np.float32)
    for row in range(len(rows)):
        for sample in range(rows.shape[1]):
            rows[row, sample] = inputs[top.items[row], sample]
    return top.items, rows


class RankingCandidates(NamedTuple):
    """Output buffers, with capacity for MAX_PAIRS products after the inputs."""

    rows: np.ndarray  # float32 (n_inputs + MAX_PAIRS, n_samples)
    input_pairs: np.ndarray  # int64 (n_inputs + MAX_PAIRS, 2) each row's input indices
    targets: np.ndarray  # float32 (n_targets, n_samples)


@entry_point
def find_candidates(
    inputs: np.ndarray, contrasts: np.ndarray, sqrt_weights: np.ndarray, threshold: float, out: RankingCandidates
) -> int:
    """Write the candidates to `out`, and return their count. A product must explain more than `threshold`.

    `inputs` is (n_inputs, n_samples), `contrasts` is (n_targets, n_samples), and `sqrt_weights` is (n_samples,).
    """
    count = len(inputs)
    for target in range(len(contrasts)):
        _standardize_row(contrasts[target], sqrt_weights, out.targets[target])
    for index in range(count):
        _standardize_row(inputs[index], sqrt_weights, out.rows[index])
        out.input_pairs[index, 0] = out.input_pairs[index, 1] = index
    if threshold > 0.5:  # too few cases for any pair to pass
        return count

    indices, pairable = _select_pairable(out.rows[:count], out.targets)
    work = np.empty(len(sqrt_weights), np.float32)
    top_pairs = _create_top_items(MAX_PAIRS, threshold)
    for pair in _screen_pairs(pairable, out.targets, sqrt_weights, threshold / 2).items:
        if pair >= 0:
            _multiply_pair(pairable, pair, sqrt_weights, work, out.rows[count])
            _insert_item(top_pairs, pair, _score_row(out.rows[count], out.targets))
    for pair in top_pairs.items:
        if pair >= 0:
            _multiply_pair(pairable, pair, sqrt_weights, work, out.rows[count])
            out.input_pairs[count, 0] = indices[pair // len(indices)]
            out.input_pairs[count, 1] = indices[pair % len(indices)]
            count += 1
    return count
