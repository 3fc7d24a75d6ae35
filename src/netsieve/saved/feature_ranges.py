"""Training ranges of numeric features, and detection of new values in different units."""

import math
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat

from ..tables.heuristics.missing_value_codes import (
    CONVENTIONAL_CODES,
    RATING_CODES,
    MissingCodes,
    is_outlying,
    is_short_scale,
)
from .predictor_schema import StrictModel

_DIGITS = 3  # significant digits; bounds are rounded outwards, so a longer value is not stored exactly
_RANGE_HALF_WIDTH = 4  # of an estimated range, in units of spread
_MIN_MARGIN, _MAX_MARGIN = 3, 20  # factors by which a legitimate outlier may exceed the range
_MIN_MIXED_PROPORTION = 0.1
_MIN_TINY_COUNT = 4


def _round_outwards(value: float, direction: int) -> float:
    if value == 0:
        return 0.0
    step = 10.0 ** (math.floor(math.log10(abs(value))) - _DIGITS + 1)
    return float(f"{direction * math.ceil(direction * value / step - 1e-9) * step:.{_DIGITS + 1}g}")


def _compute_quantiles(values: np.ndarray, *levels: float) -> list[float]:
    """Return the same as `np.quantile`, whose overhead would take seconds over the columns of a wide model."""
    return np.interp(np.multiply(levels, len(values) - 1), np.arange(len(values)), np.sort(values)).tolist()


def _compute_iqr(values: np.ndarray) -> float:
    low, high = _compute_quantiles(values, 0.25, 0.75)
    return high - low


def _compute_magnitude(values: np.ndarray) -> float:
    return float(np.median(np.abs(values[values != 0])))


def _can_estimate_spread(values: np.ndarray) -> bool:
    n_distinct = len(np.unique(values))
    return n_distinct >= 8 or (n_distinct >= 2 and len(values) >= 20)


class FeatureRange(StrictModel):
    """The range and typical magnitude of a numeric feature in the training data."""

    low: float
    high: float
    size: NonNegativeFloat  # the median magnitude of the nonzero values
    small: NonNegativeFloat  # values whose magnitudes are all below this are atypical of the study
    spread: NonNegativeFloat  # the interquartile range
    whole: bool
    estimated: bool = False

    @classmethod
    def from_values(cls, values: np.ndarray) -> Self:
        values = values[~np.isnan(values)]
        small, size = _compute_quantiles(np.abs(values[values != 0]), 0.05, 0.5)
        return cls(
            low=_round_outwards(values.min(), -1),
            high=_round_outwards(values.max(), 1),
            size=_round_outwards(size, 1),
            small=_round_outwards(small, -1),
            spread=_round_outwards(_compute_iqr(values), 1),
            whole=not (values % 1).any(),
        )

    @classmethod
    def from_scaling(cls, centre: float, spread: float, is_robust: bool) -> Self:
        """Estimate a range from a median and IQR if `is_robust`, and otherwise from what may be a mean and SD."""
        low, high = centre - _RANGE_HALF_WIDTH * spread, centre + _RANGE_HALF_WIDTH * spread
        if centre > spread:
            low = max(low, centre / 10)
        size = max(abs(centre), spread / 2)  # the study had a value this large, whichever statistics these are
        small = size
        if spread > abs(centre):  # a long tail may have inflated `size`
            small = max(size / _MAX_MARGIN, abs(centre) if is_robust else 0)
        return cls(low=low, high=high, size=size, small=small, spread=spread, whole=False, estimated=True)

    def format_range(self) -> str:
        return f"values of about {self.size:.3g}" if self.estimated else f"{self.low:.4g} to {self.high:.4g}"

    def compute_fraction_outside(self, values: np.ndarray) -> float:
        return float(np.mean((values < self.low) | (values > self.high)))

    def find_outlying_codes(self, values: np.ndarray) -> MissingCodes | None:
        """Return the conventional missing-value codes among `values` that lie far outside this range."""
        is_scale = is_short_scale(self.low, self.high, self.whole)
        ambiguous = [-1] if self.low > 0 else []
        if is_scale and self.low == 1:
            ambiguous = RATING_CODES
        is_code = np.isin(values, [*CONVENTIONAL_CODES, *ambiguous])
        codes = np.unique(values[is_code])
        observed = np.concatenate([values[~is_code], [self.low, self.high]])  # new data may exceed the training range
        outlying = codes[is_outlying(codes, np.nanmin(observed), np.nanmax(observed), self.whole)]
        are_certain = is_scale and not np.isin(outlying, ambiguous).any()
        return MissingCodes(outlying.tolist(), are_certain) if len(outlying) else None

    def _find_outliers(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the `values` beyond any plausible outlier. 0 is the same in all units, so it is excluded."""
        magnitudes = np.abs(values)
        if self.low > 0:
            margin = _MAX_MARGIN if self.estimated else np.clip(self.high / self.low, _MIN_MARGIN, _MAX_MARGIN)
            smallest = self.low / margin
        else:
            margin = _MAX_MARGIN
            smallest = 1 / _MAX_MARGIN if self.whole else 0
        largest = margin * max(abs(self.low), abs(self.high))
        return (magnitudes > largest) | ((magnitudes > 0) & (magnitudes < smallest))

    def _has_other_units(self, values: np.ndarray, are_mostly_outliers: bool) -> bool:
        """Return whether `values` as a whole are in different units, from their IQR as well as their magnitude."""
        iqr_ratio = _compute_iqr(values) / self.spread if self.spread else np.nan
        if 1 / 2 <= iqr_ratio <= 2:  # same scale, so at most an offset
            return False
        is_rescaled = iqr_ratio > 4 or iqr_ratio < 1 / 4
        # A range around 0 still holds values that have shrunk.
        have_shrunk = np.abs(values).max() < self.small and _compute_magnitude(values) < self.size / 4
        return (is_rescaled and (have_shrunk or self.compute_fraction_outside(values) > 0.5)) or are_mostly_outliers

    def _find_suspects(self, values: np.ndarray) -> np.ndarray:
        """Return the `values` that may be in different units."""
        outlier_mask = self._find_outliers(values)
        are_mostly_outliers = outlier_mask.sum() > np.count_nonzero(values) / 2
        if not _can_estimate_spread(values):
            are_tiny = np.count_nonzero(values) >= _MIN_TINY_COUNT and np.abs(values).max() < self.small / _MAX_MARGIN
            return values if are_tiny else values[outlier_mask & are_mostly_outliers]
        if self._has_other_units(values, are_mostly_outliers):
            return values
        has_mixed_units = max(2, _MIN_MIXED_PROPORTION * len(values)) <= outlier_mask.sum() <= len(values) / 2
        return values[outlier_mask] if has_mixed_units and not self.estimated else values[:0]

    def _filter_comparable(self, values: np.ndarray) -> np.ndarray:
        """Drop NaN, and zeros unless the range is estimated: that may be too narrow for a sparse column's nonzeros."""
        values = values[~np.isnan(values)]
        return values if self.estimated else values[values != 0]

    def estimate_unit_exponent(self, values: np.ndarray) -> int:
        """Return k if `values`, or a substantial subset, are 10**k times too large for this range; otherwise 0."""
        values = self._filter_comparable(values)
        if not values.any() or not (suspects := self._find_suspects(values)).any():
            return 0
        return round(math.log10(_compute_magnitude(suspects) / self.size))

    def has_shifted(self, values: np.ndarray) -> bool:
        """Return whether `values` have a distant median, lie mostly outside this range, or include outliers."""
        values = self._filter_comparable(values)
        if not values.any():
            return False
        span = self.high - self.low
        is_median_shifted = np.abs(np.median(values) - (self.low + self.high) / 2) > 1.5 * span
        are_mostly_outside = _can_estimate_spread(values) and self.compute_fraction_outside(values) > 0.5
        has_outliers = not self.estimated and self._find_outliers(values).any()
        return bool(is_median_shifted or are_mostly_outside or has_outliers)
