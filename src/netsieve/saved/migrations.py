"""Migrations of model.json, each from one format to the next."""

from typing import Any

from pydantic import BaseModel

from .feature_ranges import FeatureRange
from .predictor_schema import SavedInput


class _Format1(BaseModel):
    """The keys of format 1 that the migration reads."""

    inputs: list[SavedInput]
    clip: float | None
    features: list[dict[str, Any]]


def _add_ranges(content: dict[str, Any]) -> dict[str, Any]:
    """Migrate format 1, which has no feature ranges, by estimating them from its scaling parameters."""
    old = _Format1.model_validate(content)
    is_robust = old.clip is not None
    numeric = (item for item in old.inputs if item.category is None and item.factor > 0)
    ranges = {item.feature: FeatureRange.from_scaling(item.centre, 1 / item.factor, is_robust) for item in numeric}
    defaults = {"missing": [], "reading": 1}
    features = [feature | defaults | {"range": ranges.get(index)} for index, feature in enumerate(old.features)]
    return content | {"features": features}


class _Outcome2(BaseModel):
    margin: float


class _Format2(BaseModel):
    """The keys of format 2 that the migration reads."""

    outcome: _Outcome2 | None = None


def _add_interval_curves(content: dict[str, Any]) -> dict[str, Any]:
    """Migrate format 2, whose prediction interval has a constant width, to a curve with one knot."""
    if (outcome := _Format2.model_validate(content).outcome) is None:
        return content
    curves = {"knots": [0.0], "low_offsets": [-outcome.margin], "high_offsets": [outcome.margin], "minimum": None}
    return content | {"outcome": content["outcome"] | curves}


MIGRATIONS = (_add_ranges, _add_interval_curves)
