"""Distribution shift between a model's training data and a cohort."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..results import FeatureShift
from .input_validation import SavedFeature, compute_proportions
from .model import Model
from .predictor_schema import SavedInput

_MIN_SHIFT, _MIN_SPREAD_RATIO, _MIN_PROPORTION = 0.5, 2.0, 0.25
_NOISE_FACTOR = 3.0  # divided by sqrt(n_groups), it bounds the sampling error of a median, in units of spread
_MIN_COHENS_H = 0.5  # a medium effect, such as from 50% to 74% or from 5% to 21%


class _ProportionChange(NamedTuple):
    category: str
    in_study: float
    in_cohort: float

    @property
    def cohens_h(self) -> float:
        return 2 * abs(math.asin(math.sqrt(self.in_cohort)) - math.asin(math.sqrt(min(self.in_study, 1))))


class _ShiftStatistics(NamedTuple):
    missing_proportion: float
    unseen_proportion: float = 0.0
    shift: float | None = None
    spread_ratio: float | None = None
    is_binary: bool = False  # at most two discrete values, so the median moves in steps
    proportion_change: _ProportionChange | None = None


def _compute_centre_and_spread(values: np.ndarray, is_robust: bool) -> tuple[float, float]:
    """Return the statistics that the study scaled with: median and IQR if `is_robust`, otherwise mean and SD."""
    if not is_robust:
        return values.mean(), values.std()
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    return median, (high - low) or values.std()


def _measure_numeric_shift(
    feature: SavedFeature, values: np.ndarray, scaling: SavedInput, model: Model
) -> _ShiftStatistics:
    missing_mask = np.isnan(values)  # includes missing-value codes
    if missing_mask.all():
        return _ShiftStatistics(missing_proportion=1.0)
    observed, training_range = values[~missing_mask], feature.range
    centre, spread = _compute_centre_and_spread(observed, is_robust=model.clip is not None)
    unseen_proportion = 0.0
    if training_range and not (training_range.estimated or model.scale_within_group):
        unseen_proportion = training_range.compute_fraction_outside(observed)
    is_discrete = training_range is not None and (training_range.whole or bool(feature.proportions))
    return _ShiftStatistics(
        missing_proportion=missing_mask.mean(),
        unseen_proportion=unseen_proportion,
        shift=(centre - scaling.centre) * scaling.factor,
        spread_ratio=spread * scaling.factor,
        is_binary=is_discrete and len(np.unique(observed)) <= 2,
    )


def _find_largest_proportion_change(feature: SavedFeature, values: np.ndarray) -> _ProportionChange | None:
    proportions = compute_proportions(values, feature.categories) if feature.proportions else {}
    if not (feature.proportions and proportions.keys() & feature.proportions.keys()):
        return None
    changes = (_ProportionChange(name, value, proportions.get(name, 0)) for name, value in feature.proportions.items())
    # Two categories change equally, so report the one that grew.
    return max(changes, key=lambda change: (round(change.cohens_h, 2), change.in_cohort - change.in_study))


def _describe_numeric_changes(shift: float, ratio: float, n_groups: int) -> Iterator[str]:
    """Yield descriptions of the changes in centre and spread that exceed sampling noise."""
    noise = _NOISE_FACTOR / np.sqrt(n_groups)
    if abs(shift) > max(_MIN_SHIFT, noise):
        yield f"{'higher' if shift > 0 else 'lower'} by {abs(shift):.1f} times the study's spread"
    if abs(np.log(max(ratio, 1e-9))) > max(np.log(_MIN_SPREAD_RATIO), 2 * noise):
        yield f"{ratio:.2g} times as spread out"


def _describe_changes(
    feature: SavedFeature, statistics: _ShiftStatistics, n_groups: int, study_size: float
) -> Iterator[str]:
    noise = _NOISE_FACTOR * math.sqrt(1 / n_groups + 1 / study_size)  # Cohen's h has a variance of 1 / n in each sample
    if (change := statistics.proportion_change) and change.cohens_h > max(_MIN_COHENS_H, noise):
        yield f"{change.in_cohort:.0%} are '{change.category}', against {change.in_study:.0%} in the study"
    if statistics.shift is not None and statistics.spread_ratio is not None and not statistics.is_binary:
        yield from _describe_numeric_changes(statistics.shift, statistics.spread_ratio, n_groups)
    if statistics.unseen_proportion > _MIN_PROPORTION:
        description = "outside the range seen" if feature.categories is None else "in new categories"
        yield f"{statistics.unseen_proportion:.0%} {description}"
    if statistics.missing_proportion > _MIN_PROPORTION:
        yield f"{statistics.missing_proportion:.0%} missing values"


def _build_shift(feature: SavedFeature, statistics: _ShiftStatistics, n_groups: int, study_size: float) -> FeatureShift:
    changes = list(_describe_changes(feature, statistics, n_groups, study_size))
    change = statistics.proportion_change
    is_uncompared = (feature.categories is not None or statistics.is_binary) and not feature.proportions
    return FeatureShift(
        feature=feature.name,
        shift=statistics.shift,
        spread_ratio=statistics.spread_ratio,
        share_unseen=statistics.unseen_proportion,
        share_gaps=statistics.missing_proportion,
        proportion_change=change.in_cohort - change.in_study if change else None,
        has_shifted=bool(changes),
        description=", ".join(changes) or ("proportions not stored in the model" if is_uncompared else "much the same"),
    )


def compute_shifts(
    model: Model, values: np.ndarray, missing_masks: list[np.ndarray], n_groups: int
) -> list[FeatureShift]:
    """Return the shift of each feature that `model` uses, largest first.

    `values` is the model's (n_rows, n_features) input, and `missing_masks` marks the empty cells of each feature.
    """
    scalings = {scaling.feature: scaling for scaling in model.inputs}
    results = []
    for index, feature in enumerate(model.features):
        if index not in scalings:
            continue
        column, missing_mask = values[:, index], missing_masks[index]
        if feature.categories is None:
            statistics = _measure_numeric_shift(feature, column, scalings[index], model)
        else:
            statistics = _ShiftStatistics(missing_mask.mean(), np.mean(np.isnan(column) & ~missing_mask))
        if not (model.scale_within_group and feature.categories is None and feature.name not in model.covariates):
            statistics = statistics._replace(proportion_change=_find_largest_proportion_change(feature, column))
        results.append(_build_shift(feature, statistics, n_groups, model.study_size or math.inf))
    return sorted(results, key=lambda shift: (not shift.has_shifted, -abs(shift.shift or 0)))
