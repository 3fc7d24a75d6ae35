"""Encodes class labels in a custom estimator's parameters, since a study encodes its classes as integers from 0."""

from typing import Any

from sklearn.base import clone

from ...tables.heuristics.target_column import find_class

_GRID_PARAMETERS = ("param_grid", "param_distributions")


def _encode_grid(grid: Any, classes: list[str]) -> Any:
    if isinstance(grid, list):
        return [_encode_grid(subgrid, classes) for subgrid in grid]
    return {
        name: [_encode_parameter(name, value, classes) for value in values]
        if isinstance(values, list | tuple)
        else values
        for name, values in grid.items()
    }


def _encode_parameter(name: str, value: Any, classes: list[str]) -> Any:
    """Return the `value` of parameter `name` with class labels encoded, or the same object if it holds none."""
    name = name.rpartition("__")[2]
    if name == "class_weight" and isinstance(value, dict):
        weights = {find_class(str(label), classes, name): weight for label, weight in value.items()}
        return {code: weights.get(code, 1) for code in range(len(classes))}
    if name == "pos_label" and value is not None:
        return find_class(str(value), classes, name)
    if name in _GRID_PARAMETERS:
        return _encode_grid(value, classes)
    return value


def encode_label_parameters(estimator: Any, classes: list[str]) -> Any:
    """Return an unfitted clone of `estimator` whose parameters refer to `classes` by index."""
    copy = clone(estimator)
    original = copy.get_params()
    encoded = {name: _encode_parameter(name, value, classes) for name, value in original.items()}
    return copy.set_params(**{name: value for name, value in encoded.items() if value is not original[name]})
