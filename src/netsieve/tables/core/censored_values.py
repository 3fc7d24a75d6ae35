"""Replaces censored values (<0.5, <LOD, 89+, 90-94) by numbers that keep their order."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...common.text_formatting import format_list
from .cell_codes import match_codes
from .cell_parsing import parse_limit, parse_number
from .table import Column

_MAX_LISTED_COLUMNS = 8


class Substitution(NamedTuple):
    """A column whose censored cells have numbers. `values` has those numbers, by cell and by direction."""

    column: Column
    values: dict[str, float]
    counts: dict[str, int]  # by cell


def _compute_bounded_value(direction: str, bound_text: str, nearest: float) -> float:
    """Return a band's midpoint, half of a lower limit, or else half a unit of the bound's last digit beyond it.

    If the bound is ambiguous, as 1.000 is, the reading that is closer to the column's `nearest` end wins.
    """
    if direction == "~":
        return float(bound_text)
    readings = [bound for mark in ".," if not math.isnan(bound := parse_number(bound_text, mark))]
    bound = min(readings, key=lambda reading: abs(math.asinh(reading) - math.asinh(nearest)))
    if direction == "<" and bound > 0:
        return bound / 2
    half_unit = 0.5 / 10 ** len(np.format_float_positional(bound).partition(".")[2])
    return bound - half_unit if direction == "<" else bound + half_unit


def _compute_unbounded_value(direction: str, low: float, high: float) -> float:
    """Return 0 below non-negative values, or else the next round number outside [`low`, `high`].

    Unlike half of the minimum, these hardly depend on any one row, which may be held out.
    """
    if direction == "<" and low >= 0:
        return 0.0
    step = 10.0 ** math.floor(math.log10((high - low) or abs(high) or 1))
    return step * (math.ceil(low / step) - 1 if direction == "<" else math.floor(high / step) + 1)


def declare_limits(column: Column, codes: Collection[str], direction: str) -> Column:
    """Return `column` with the cells that equal one of `codes` marked as censored in `direction`, "<" or ">"."""
    if column.declared_categorical or not (mask := match_codes(column, codes)).any():
        return column
    text = column.get_raw_text()
    declared = {**(column.declared_limits or {}), **dict.fromkeys(text[mask], direction)}
    return replace(column, numbers=np.where(mask, np.nan, column.numbers), text=text, declared_limits=declared)


def substitute_limits(
    column: Column, known: Mapping[str, float] | None = None, bounds: tuple[float, float] | None = None
) -> Substitution:
    """Give each censored cell of the numeric `column` a number.

    For new rows, `known` holds the study's `Substitution.values` and `bounds` its range, so that they are read alike.
    """
    declared = {word: (direction, None) for word, direction in (column.declared_limits or {}).items()}
    limits = {word: limit for word in column.words if (limit := declared.get(word) or parse_limit(word))}
    if not limits:
        return Substitution(column, {}, {})
    values = dict(known or {})
    measured = column.numbers[np.isfinite(column.numbers)]
    low, high = bounds or ((measured.min(), measured.max()) if len(measured) else (0.0, 0.0))
    for word, (direction, bound) in limits.items():
        if bound is not None:
            values.setdefault(word, _compute_bounded_value(direction, bound, low if direction == "<" else high))
    low, high = bounds or (min([low, *values.values()]), max([high, *values.values()]))
    for word, (direction, bound) in limits.items():
        if bound is None:
            values.setdefault(word, values.setdefault(direction, _compute_unbounded_value(direction, low, high)))
    numbers = column.numbers.copy()
    masks = {word: column.match_texts([word]) for word in limits}
    for word, mask in masks.items():
        numbers[mask] = values[word]
    counts = {word: int(mask.sum()) for word, mask in masks.items()}
    return Substitution(replace(column, numbers=numbers), values, counts)


def describe_substitutions(substitutions: Collection[Substitution]) -> list[str]:
    """Return a note on how the censored values were read, or no note if there were none."""
    items = [
        f"{word} as {values[word]:g} in {column.name} ({count:,})"
        for column, values, counts in substitutions
        for word, count in counts.items()
    ]
    listing = format_list(items, _MAX_LISTED_COLUMNS)
    return [f"censored values were read as numbers in their order: {listing}"] if items else []
