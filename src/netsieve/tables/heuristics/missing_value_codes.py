"""Detects missing-value codes by their shape: a few repeated whole values, far outside a column's other values.

A conventional spelling, such as 999, counts as evidence too, so that one such cell can suffice.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...common.diagnostics import Diagnostic, Resolution
from ...common.text_formatting import format_list
from ..core.cell_codes import format_code_arguments
from ..core.cell_parsing import to_cell_text
from ..core.column_lookup import compress_names
from ..core.column_matrix import SAMPLE_ROWS, ColumnMatrix
from ..core.table import Column, Table

_REPEATED_DIGITS: list[float] = [10**length - less for length in range(2, 10) for less in (1, 2, 3, 4)]
_REPEATED_DIGITS += [int(digit * length) for digit in "5678" for length in range(2, 6)] + [99.9, 99.99, 999.9, 9999.9]
CONVENTIONAL_CODES = np.array([*_REPEATED_DIGITS, *np.negative(_REPEATED_DIGITS), -9, -8, -7, -999.25])
RATING_CODES = [9, 8, -1]  # real values as often as not
_SPELLED_CODES = np.append(CONVENTIONAL_CODES, RATING_CODES)
_SHORT_SCALE = 10  # its ends lie within this of 0, and of each other
_MIN_CASES = 20  # to estimate a column's range
_MAX_CODES = 5  # at each end
_MAX_UNSPELLED_PROPORTION = 0.15  # a more frequent value is likelier to be a dose or another level of the design
_MAX_COLUMNS_WITH_ZEROS = 10  # in more, 0 is the table's notation for "not detected"
# A whole label, or its parts around slashes. "Never skips meals" and "Declined" are answers.
_MISSING_LABEL = re.compile(
    r"refus(?:ed|al)(?: to answer)?|(?:declined|prefer not) to (?:answer|say)|missing(?: value| data)?"
    r"|unknown|skipped|(?:don.?t|do not) know|dk|no (?:answer|response|data)|keine angabe|wei(?:ß|ss) nicht"
    r"|not (?:applicable|answered|asked|assessed|available|done|known|measured|recorded|stated)",
    re.IGNORECASE,
)


class MissingCodes(NamedTuple):
    """The missing-value codes detected in one column."""

    values: list[float]
    are_certain: bool  # if False, they may be valid values


def is_short_scale(low: float, high: float, is_integer: bool) -> bool:
    return is_integer and max(abs(low), abs(high), high - low) <= _SHORT_SCALE


def is_outlying(code: ArrayLike, low: float, high: float, step: float) -> np.ndarray:
    """Return whether `code` lies well outside [`low`, `high`], the range of values that are at least `step` apart."""
    distance = np.maximum(np.subtract(low, code), np.subtract(code, high))
    return (distance > step) & ((np.less_equal(code, 0) & (low >= 0)) | (distance > (high - low) / 2))


def _mark_outlying_values(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the mask of the sorted values `distinct` that could be codes and lie apart from all other values."""
    is_candidate = (counts > 1) & (distinct % 1 == 0)
    is_candidate[_MAX_CODES:-_MAX_CODES] = False
    is_spelled = np.isin(distinct, _SPELLED_CODES)
    is_candidate |= is_spelled
    valid = distinct[~is_candidate] if not is_candidate.all() else distinct[[np.argmax(counts * ~is_spelled)]]
    low, high = valid[0], valid[-1]
    step = not (distinct % 1).any()
    for value in sorted(distinct[is_candidate].tolist(), key=lambda value: max(low - value, value - high)):
        if not is_outlying(value, low, high, step):
            low, high = min(low, value), max(high, value)
    return (distinct < low) | (distinct > high)


def _is_likely_code(code: float, count: int, valid: np.ndarray, is_scale: bool) -> bool:
    """Return whether `count` cases of an outlying `code` are unlikely to be measurements like the `valid` cases."""
    low, lower_quartile, median, upper_quartile, high = np.quantile(valid, [0, 0.25, 0.5, 0.75, 1])
    distance = float(max(low - code, code - high)) / float(high - low)
    has_fractions = bool((valid % 1).any())
    if code == 0:
        return (
            count > 1 and len(np.unique(valid)) >= _MIN_CASES and low > max(upper_quartile - lower_quartile, high / 10)
        )
    if code > 0 and code not in _SPELLED_CODES:  # long tails have ties too, where answers are rounded
        is_rare = count <= _MAX_UNSPELLED_PROPORTION * len(valid)
        return code > 5 * _SHORT_SCALE and count > 2 and distance > (3 if is_rare else 100)
    if is_scale:  # a rating is frequent at its end, whereas a count tapers
        is_rating = low == 1 or high - low == 1 or code < 0
        end_count = int(np.count_nonzero(valid == (high if code > high else low)))
        return is_rating and end_count >= max(8, 0.1 * len(valid))
    if code < 0 <= low:
        is_unexpected = count > 1 or low - code > lower_quartile - low
        return code < -_SHORT_SCALE or (is_unexpected and (len(valid) >= _MIN_CASES or has_fractions))
    if code not in CONVENTIONAL_CODES:
        return False
    if has_fractions:  # a temperature may be 99.0
        return count > 1 or distance > 1.5
    is_beyond_tail = distance > 1 + 2 * _MIN_CASES / len(valid) and (low < 0 or code * max(median, high / 5) > high**2)
    return is_beyond_tail or (count > 1 and len(valid) >= _MIN_CASES)


def _find_column_codes(column: Column, groups: np.ndarray) -> MissingCodes | None:
    present = ~np.isnan(column.numbers)
    distinct, indices = np.unique(column.numbers[present], return_inverse=True)
    # Count a value once per group, so that a participant's age is not repeated for each row.
    counts = np.bincount(np.unique(groups[present] * len(distinct) + indices) % len(distinct))
    mask = _mark_outlying_values(distinct, counts)
    if not mask.any() or (~mask).sum() < 2:
        return None
    valid = np.repeat(distinct[~mask], counts[~mask])
    if np.count_nonzero(mask & (distinct > 0) & ~np.isin(distinct, _SPELLED_CODES)) > 2:  # another series of IDs
        mask &= distinct <= 0
    negatives = distinct[mask & (distinct < 0)]
    # Surveys count their codes down from -1. Other small negatives, close below the rest, are its tail.
    if -1 not in negatives and not np.isin(negatives, CONVENTIONAL_CODES).all():
        is_tail = valid[0] - negatives.max() <= 2 * np.diff(valid).max()
        mask &= ~(is_tail & (distinct < 0) & (distinct > -_SHORT_SCALE))
    is_scale = is_short_scale(valid[0], valid[-1], not (valid % 1).any())
    certain = []
    for code in np.intersect1d(distinct[mask], CONVENTIONAL_CODES).tolist() if is_scale else ():
        # -7 may also be a change score whose few other values happen to be positive.
        is_off_scale = valid[0] >= 0 or (code == -9 and valid[0] - code >= np.ptp(valid))
        if abs(code) > _SHORT_SCALE or (is_off_scale and len(valid) >= _MIN_CASES):
            certain.append(code)
    pairs = zip(distinct[mask].tolist(), counts[mask].tolist(), strict=True)
    likely = [code for code, count in pairs if code not in certain and _is_likely_code(code, count, valid, is_scale)]
    return MissingCodes(sorted(certain + likely), not likely) if certain or likely else None


def _is_missing_label(label: str) -> bool:
    label = re.sub(r"^-?\d+\W+|\(-?\d+\)$", "", label)  # a label may include its code
    return any(_MISSING_LABEL.fullmatch(part.strip(" .()[]")) for part in label.split("/"))


def add_labelled_codes(column: Column, detected: MissingCodes | None) -> MissingCodes | None:
    """Return `detected` updated from the value labels of `column`.

    Codes that all have labels become certain. A value at either end of the range whose label means "missing" is added,
    even if it is not a conventional code.
    """
    if not column.labels:
        return detected
    distinct = np.unique(column.numbers[~np.isnan(column.numbers)]).tolist()
    labelled = [code for code in distinct if _is_missing_label(column.labels.get(to_cell_text(code), ""))]
    valid = [code for code in distinct if code not in labelled]
    at_ends = [code for code in labelled if not valid or not valid[0] < code < valid[-1]]
    values, are_certain = detected or MissingCodes([], True)
    # A label on another number, such as 0 for "none", is more likely to describe a real value.
    values = [code for code in values if code in _SPELLED_CODES or code < 0 or to_cell_text(code) not in column.labels]
    are_labelled = all(to_cell_text(code) in column.labels for code in values)
    return MissingCodes(sorted({*values, *at_ends}), are_certain or are_labelled) if values or at_ends else None


def _may_be_chance(numbers: np.ndarray, codes: MissingCodes) -> bool:
    """Return whether outliers could equal `codes`: each does so with a probability of about 1 / code."""
    return codes.values[0] > 0 and bool(np.log10(numbers[np.isin(numbers, codes.values)]).sum() < 5)


def find_missing_codes(
    columns: Sequence[Column], matrix: ColumnMatrix, mask: np.ndarray, groups: np.ndarray
) -> dict[int, MissingCodes]:
    """Return the missing-value codes, by column index, in the `columns` selected by `mask`."""
    ends = np.stack([matrix.low, matrix.high], axis=1)
    is_spelled = np.isin(ends, _SPELLED_CODES)
    indices = np.flatnonzero(mask & np.isfinite(ends).all(axis=1) & (is_spelled | (ends == ends.round())).any(axis=1))

    # Screen on the first rows, for a large step between sorted values, or for any step at zero.
    ordered = np.sort(np.hstack([matrix.values[indices, :SAMPLE_ROWS], ends[indices]]), axis=1)
    steps = np.diff(ordered, axis=1)
    steps[steps <= matrix.is_integer[indices, None]] = 0
    has_large_step = (steps > np.ptp(ends[indices], axis=1, keepdims=True) / 4).any(axis=1)
    has_step_at_zero = ((steps > 0) & (ordered[:, :-1] <= 0) & (ordered[:, 1:] >= 0)).any(axis=1)
    has_zeros = matrix.low[indices] == 0
    are_zeros_notation = np.count_nonzero(has_zeros & has_step_at_zero) > _MAX_COLUMNS_WITH_ZEROS
    is_repeated = np.stack(
        [(matrix.values[indices] == end[:, None]).sum(axis=1) > 1 for end in ends[indices].T], axis=1
    )
    is_repeated[:, 0] &= ~(has_zeros & are_zeros_notation)
    candidates = indices[(is_spelled[indices] | is_repeated).any(axis=1) & (has_large_step | has_step_at_zero)].tolist()

    detected = {index: codes for index in candidates if (codes := _find_column_codes(columns[index], groups))}
    if are_zeros_notation:
        nonzero = {index: [code for code in codes.values if code] for index, codes in detected.items()}
        detected = {index: detected[index]._replace(values=values) for index, values in nonzero.items() if values}
    if has_large_step.sum() > max(50, 10 * len(detected)):  # among many long tails, some outlier equals 99 by chance
        detected = {
            index: codes for index, codes in detected.items() if not _may_be_chance(matrix.values[index], codes)
        }
    labelled = (index for index in np.flatnonzero(mask).tolist() if columns[index].labels)
    updated = detected | {index: add_labelled_codes(columns[index], detected.get(index)) for index in labelled}
    return {index: codes for index, codes in sorted(updated.items()) if codes}


def diagnose_uncertain_codes(table: Table, detected: Mapping[str, MissingCodes]) -> list[Diagnostic]:
    """Return one diagnostic for the `detected` codes, by column name, that may be real values; or none."""
    codes = {name: list(map(to_cell_text, values)) for name, (values, certain) in detected.items() if not certain}
    if not codes:
        return []
    cells = format_list((f"{' and '.join(texts)} in {name}" for name, texts in codes.items()), 20)
    resolutions = [
        Resolution("Read them as missing values", {"missing": format_code_arguments(table, codes)}),
        Resolution("Keep them, if they are real", {"allow": compress_names(codes, table.names)}),
    ]
    message = f"Some values lie far from the rest of their column, and may stand for a missing value: {cells}."
    return [Diagnostic("missing_value_codes", message, list(codes), resolutions)]
