"""Validation of estimator parameters and inputs."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from .errors import StudyError


def validate_choice(name: str, value: object, options: Collection[object]) -> None:
    """Raise StudyError unless `value`, of the parameter `name`, is one of `options`."""
    if value not in tuple(options):
        raise StudyError(f"{name} must be one of {', '.join(map(str, options))}; got {value!r}.")


def validate_keywords(keywords: Iterable[str], known: Iterable[str]) -> None:
    """Raise TypeError, suggesting a close match, if any of `keywords` is not in `known`."""
    known = list(known)
    if unknown := sorted(set(keywords).difference(known)):
        similar = difflib.get_close_matches(unknown[0], known, n=1)
        raise TypeError(f"There is no option {unknown[0]!r}." + (f" Did you mean {similar[0]!r}?" if similar else ""))


def validate_range(name: str, value: object, low: float, high: float = np.inf, *, integer: bool = False) -> None:
    """Raise StudyError unless `low` <= `value` <= `high`. Integers are compared exactly, without a cast to float."""
    if isinstance(value, Integral) and low <= int(value) <= high:
        return
    if not integer and isinstance(value, Real) and not isinstance(value, Integral) and low <= float(value) <= high:
        return
    kind = "an integer" if integer else "a number"
    limits = f"at least {low:,}" if high == np.inf else f"from {low:,} to {high:,}"
    raise StudyError(f"{name} must be {kind}, {limits}; got {value!r}.")


def reorder_columns(estimator: Any, X: Any) -> Any:
    """Return DataFrame `X` in the order of `feature_names_in_`. If the names differ, scikit-learn reports it later."""
    names = list(getattr(estimator, "feature_names_in_", []))
    return X[names] if names and sorted(getattr(X, "columns", []), key=str) == sorted(names) else X
