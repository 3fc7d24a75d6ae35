"""Target leakage detection for classification.

It finds copies of the label, columns that jointly encode it, the score that it was thresholded from, and missingness
that depends on the class.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from ..core.code_relations import count_distinct_pairs, is_nested_in
from ..core.column_matrix import SAMPLE_ROWS, ColumnMatrix, select_rows
from ..core.table import Column
from .stimulus_leakage import is_stimulus
from .target_leaks import TargetLeak
from .threshold_leakage import find_threshold_leaks

LEAK_THRESHOLD = 0.95
_SCREENING_SCORE = 0.85
_SAMPLE_SIZE, _MIN_CLASS_SAMPLE_SIZE = 64, 12  # in total, and per class
_MIN_ROWS_PER_VALUE = 5
_MAX_NUMERIC_LEVELS = 31
_MAX_COMBINED_COLUMNS = 20
_MAX_BINARY_COLUMNS = 500
_MIN_CORRECTED_COLUMNS, _CHANCE_ODDS = 100, 200


def compute_leave_one_out_score(codes: np.ndarray, labels: np.ndarray) -> float:
    """Return the balanced accuracy of predicting each row's label from the other rows with the same code."""
    totals = np.bincount(labels)
    shape = codes.max() + 1, len(totals)
    counts = np.bincount(codes * len(totals) + labels, minlength=math.prod(shape)).reshape(shape)
    votes = counts / totals
    ordered = np.sort(votes, axis=1)
    top, runner_up = ordered[:, -1:], ordered[:, -2:-1]
    best_other = np.where(votes == top, runner_up, top)
    held_out_votes = (counts - 1) / totals
    n_correct = np.where(held_out_votes > best_other, counts, 0).sum(axis=0)
    # A singleton class can never be predicted, and must not mask leakage of the other classes.
    return float(np.mean((n_correct / totals)[totals > 1])) if (totals > 1).sum() > 1 else 0.0


def _iter_one_hot_sets(columns: list[Column]) -> Iterator[list[Column]]:
    """Yield sets of mutually exclusive binary columns, grown greedily from each column, most frequent first."""
    if not columns:
        return
    columns = sorted(columns, key=lambda column: -np.nansum(column.numbers))[:_MAX_BINARY_COLUMNS]
    ones = np.array([column.numbers == 1 for column in columns], np.float32)
    overlap = ones @ ones.T > 0
    seen = set()
    for start in range(len(columns)):
        members = [start]
        blocked = overlap[start].copy()
        while not blocked.all() and len(members) < _MAX_NUMERIC_LEVELS:
            members.append(int(blocked.argmin()))
            blocked |= overlap[members[-1]]
        if len(members) > 1 and (key := frozenset(members)) not in seen:
            seen.add(key)
            yield [columns[i] for i in members]


def _sample_rows(labels: np.ndarray) -> np.ndarray:
    """Return evenly spaced row indices from each class."""
    n_per_class = max(_MIN_CLASS_SAMPLE_SIZE, _SAMPLE_SIZE // (labels.max() + 1))
    members = (np.flatnonzero(labels == label) for label in range(labels.max() + 1))
    return np.concatenate([rows[:: math.ceil(len(rows) / n_per_class)] for rows in members])


def _score_in_sample(values: np.ndarray, labels: np.ndarray, max_values: float) -> np.ndarray:
    """Return the in-sample balanced accuracy of predicting `labels` from each integer column.

    `values` is (n_columns, n_rows). A column with more than `max_values` distinct values scores 0.
    """
    totals = np.bincount(labels)
    cells = np.sort(values * len(totals) + labels, axis=1)
    values = np.floor(cells / len(totals))
    is_new = np.diff(values, axis=1, prepend=values[:, :1]) > 0
    is_discrete = np.count_nonzero(is_new, axis=1) < max_values
    ranks = select_rows(is_new, is_discrete).cumsum(axis=1)
    sorted_labels = select_rows(cells - values * len(totals), is_discrete).astype(int).clip(0, len(totals) - 1)
    shape = len(totals), ranks.max(initial=0) + 1, len(ranks)
    flat_indices = (sorted_labels * shape[1] + ranks) * shape[2] + np.arange(len(ranks))[:, None]
    counts = np.bincount(flat_indices.ravel(), minlength=math.prod(shape)).reshape(shape)
    scores = np.zeros(len(cells))
    scores[is_discrete] = (counts / totals[:, None, None]).max(axis=0).sum(axis=0) / len(totals)
    return scores


def _screen_columns(matrix: ColumnMatrix, labels: np.ndarray) -> np.ndarray:
    """Return a mask of the columns whose values or missingness closely predict `labels` in a sample of rows."""
    rows, max_values = _sample_rows(labels), min(_MAX_NUMERIC_LEVELS + 1, len(labels) / _MIN_ROWS_PER_VALUE)
    sample, labels = matrix.values[:, rows], labels[rows]
    is_missing = np.isnan(sample)
    passes = np.zeros(len(sample), bool)
    has_missing = is_missing.any(axis=1)
    missingness_scores = _score_in_sample(is_missing[has_missing].astype(float), labels, max_values)
    passes[has_missing] = missingness_scores >= _SCREENING_SCORE
    filled = np.where(is_missing, matrix.low[:, None] - 1, sample) if has_missing.any() else sample
    value_scores = _score_in_sample(select_rows(filled, matrix.is_integer), labels, max_values)
    passes[matrix.is_integer] |= value_scores >= _SCREENING_SCORE
    return passes


def _score_codes(codes: np.ndarray, labels: np.ndarray, groups: np.ndarray, max_values: float = np.inf) -> float:
    """Return the leave-one-out score of `codes`, or 0 if they have too many values or only identify the groups."""
    n_distinct = np.count_nonzero(np.bincount(codes))
    if n_distinct > min(max_values, len(labels) / _MIN_ROWS_PER_VALUE):
        return 0.0
    score = compute_leave_one_out_score(codes, labels)
    n_groups = groups.max() + 1
    if score >= LEAK_THRESHOLD and n_distinct > n_groups / 2 and is_nested_in(groups, codes):
        return 0.0  # a column such as age predicts the label only by identifying the group
    return score


def find_stimulus_leaks(
    columns: Iterable[Column], labels: np.ndarray, n_classes: int, groups: np.ndarray
) -> list[TargetLeak]:
    """Return a leak for each of the non-feature `columns` that identifies the stimulus.

    A model can recognise a stimulus, such as a video, from the response to it, even without the column.
    """
    stimuli = [column for column in columns if is_stimulus(column, labels, n_classes, groups)]
    return [TargetLeak([column.name], "values", 1.0, is_stimulus=True) for column in stimuli]


def _find_single_column_leaks(
    columns: Sequence[Column], matrix: ColumnMatrix, is_category: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> tuple[list[TargetLeak], list[Column]]:
    """Return the leaks by a single column's values or missingness, and the other categorical columns, best first."""
    leaks = []
    category_scores: dict[Column, float] = {}
    # Among thousands of incomplete columns and few cases, some column's missing values match the labels.
    incomplete_count = int(np.isnan(matrix.values[:, :SAMPLE_ROWS]).any(axis=1).sum())
    case_count = count_distinct_pairs(groups, labels)
    may_be_chance = incomplete_count > _MIN_CORRECTED_COLUMNS and case_count < math.log2(
        _CHANCE_ODDS * incomplete_count
    )
    for index in np.flatnonzero(is_category | _screen_columns(matrix, labels)).tolist():
        column = columns[index]
        missingness_score = _score_codes(column.missing_mask.astype(int), labels, groups)
        value_score = 0.0
        if is_category[index] or matrix.is_integer[index]:
            max_values = np.inf if is_category[index] else _MAX_NUMERIC_LEVELS + bool(column.missing_mask.any())
            value_score = _score_codes(column.codes + 1, labels, groups, max_values)
        if missingness_score >= LEAK_THRESHOLD and not may_be_chance:
            leaks.append(TargetLeak([column.name], "gaps", missingness_score))
        elif value_score >= LEAK_THRESHOLD:
            may_be_stimulus = is_stimulus(column, labels, labels.max() + 1, groups)
            leaks.append(TargetLeak([column.name], "values", value_score, may_be_stimulus))
        elif is_category[index]:
            category_scores[column] = value_score
    return leaks, sorted(category_scores, key=lambda column: -category_scores[column])


def _find_binary_columns(columns: Sequence[Column], matrix: ColumnMatrix, is_category: np.ndarray) -> list[Column]:
    """Return the numeric columns coded as 0/1 or -1/1."""
    is_binary = ~is_category & matrix.is_integer & (matrix.high == 1) & np.isin(matrix.low, (-1, 0))
    is_binary[is_binary] = (matrix.low[is_binary] == 0) | ~(matrix.values[is_binary] == 0).any(axis=1)
    return [columns[index] for index in np.flatnonzero(is_binary).tolist()]


def _iter_joint_codes(categories: list[Column], binaries: list[Column]) -> Iterator[tuple[set[str], np.ndarray]]:
    """Yield the names of each column combination to test, and a code for each row's joint value."""
    categories = categories[:_MAX_COMBINED_COLUMNS]
    for members in [*combinations(categories, 2), *combinations(categories, 3)]:
        shape = [column.n_distinct + 1 for column in members]
        yield {column.name for column in members}, np.ravel_multi_index([column.codes + 1 for column in members], shape)
    for one_hot in _iter_one_hot_sets(binaries):
        codes = np.add.reduce([number * (column.numbers == 1) for number, column in enumerate(one_hot, 1)])
        yield {column.name for column in one_hot}, codes


def find_classification_leaks(
    columns: Sequence[Column], matrix: ColumnMatrix, is_category: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> list[TargetLeak]:
    """Return the columns that predict `labels` from a few values at `LEAK_THRESHOLD`, or exactly by thresholds."""
    leaks, categories = _find_single_column_leaks(columns, matrix, is_category, labels, groups)
    leaking = {leak.names[0] for leak in leaks}
    for index in find_threshold_leaks(matrix.values, ~is_category, labels, groups, _sample_rows(labels)):
        if (column := columns[index]).name not in leaking:
            may_be_stimulus = is_stimulus(column, labels, labels.max() + 1, groups)
            leaks.append(TargetLeak([column.name], "thresholds", 1.0, may_be_stimulus))

    binaries = [column for column in _find_binary_columns(columns, matrix, is_category) if column.name not in leaking]
    for names, codes in _iter_joint_codes(categories, binaries):
        if any(names.intersection(leak.names) for leak in leaks):
            continue
        if (score := _score_codes(pd.factorize(codes)[0], labels, groups)) >= LEAK_THRESHOLD:
            leaks.append(TargetLeak([column.name for column in columns if column.name in names], "combination", score))
    return leaks
