"""Elementary functions on vectors. They are polynomials, because a call to libm handles one lane at a time."""

import math

from .compilation import inlined
from .vector import Lanes, mask_exponent, maximum, minimum, set_exponent_23, shift_from_exponent, shift_to_exponent

_EXPONENT_BIAS = 127
# Adding this rounds to an integer and leaves it, biased, in the low bits.
_ROUNDING_OFFSET = 1.5 * 2**23 + _EXPONENT_BIAS
_MAX_EXP_ARGUMENT = 80.0  # exp of it still fits a float32
_LOG2_E = math.log2(math.e)
_LN_2 = math.log(2)
_SQRT_2 = math.sqrt(2)


@inlined
def _split_power(x: Lanes, scale: float) -> tuple[Lanes, Lanes]:
    """Return (power, f) such that 2 ** (scale * x) = power * 2 ** f, with f within +-0.5."""
    rounded = x * scale + _ROUNDING_OFFSET
    return shift_to_exponent(rounded), x * scale - (rounded - _ROUNDING_OFFSET)


@inlined
def exp_nonpositive(x: Lanes) -> Lanes:
    """Return exp(x) for x <= 0, with a relative error below 3e-6."""
    power, f = _split_power(maximum(x, -_MAX_EXP_ARGUMENT), _LOG2_E)
    return power * (1.0 + f * (0.69312419 + f * (0.24024099 + f * (0.05590643 + f * 0.00958285))))


@inlined
def _compute_logistic(x: Lanes, steepness: float, height: float) -> Lanes:
    """Return height / (1 + exp(-steepness * x)), within 1e-6.

    2 ** f is approximated by a rational function, which needs no additional division.
    """
    limit = _MAX_EXP_ARGUMENT / steepness
    power, f = _split_power(minimum(maximum(x, -limit), limit), -steepness * _LOG2_E)
    even = f * f + 25.039079
    numerator = even + 8.6778294 * f
    denominator = even - 8.6778294 * f
    return height * denominator / (denominator + power * numerator)


@inlined
def log(x: Lanes) -> Lanes:
    """Return the natural logarithm of positive `x`, by the series of artanh around the nearest power of two."""
    power = mask_exponent(x * _SQRT_2)
    exponent = set_exponent_23(shift_from_exponent(power)) - (2.0**23 + _EXPONENT_BIAS)
    s = (x - power) / (x + power)
    square = s * s
    return exponent * _LN_2 + s * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@inlined
def sigmoid(x: Lanes) -> Lanes:
    return _compute_logistic(x, 1.0, 1.0)


@inlined
def tanh(x: Lanes) -> Lanes:
    return _compute_logistic(x, 2.0, 2.0) - 1.0
