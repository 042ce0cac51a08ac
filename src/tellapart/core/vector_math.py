"""Exponentials and logarithms that Numba can vectorise. Its own call scalar libm."""

import math

import numpy as np
from numba import float32, int32

from tellapart.core.compiling import compiled

# No reordering, which would undo the rounding below, and NaN and infinity must still surface.
SAFE_MATH = {"contract", "nsz"}

_MANTISSA_BITS = 23
_ROUNDER = 1.5 * 2**_MANTISSA_BITS + 127
"""Adding this rounds to a whole number, and leaves it in the low bits with an exponent's bias."""
_LOG_2 = float(np.log(2))
_LARGEST_POWER = 88
"""Of e, that a float32 holds."""
_POWER_OF_TWO = (0.693146978, 0.24022242, 0.0555073376, 0.00967151798, 0.00132647423)
"""The coefficients of r to r^5 in a minimax fit to 2^r - 1, for r within 1/2 of 0."""
_ROOT_OF_HALF = int(np.float32(0.5**0.5).view(np.int32))
_SMALLEST = float(np.finfo(np.float32).tiny)

_MANTISSA_BITS_64 = 52
_ROUNDER_64 = 1.5 * 2**_MANTISSA_BITS_64 + 1023
_LARGEST_POWER_64 = 709.0
_ROOT_OF_HALF_64 = int(np.float64(0.5**0.5).view(np.int64))
_SMALLEST_64 = float(np.finfo(np.float64).tiny)
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12))
_ARTANH_SERIES = tuple(2 / (2 * n + 1) for n in range(8))


@compiled(forceinline=True, fastmath=SAFE_MATH)
def unguarded_exp32(x: np.float32) -> np.float32:
    """e^x for x up to 88, within 3e-7 + 1e-7 |x| relative. Below -87.7 it is 0."""
    x = float32(-_LARGEST_POWER) if x < float32(-_LARGEST_POWER) else x
    shifted = np.float32(x * float32(1 / _LOG_2) + float32(_ROUNDER))
    power = np.int32(shifted.view(np.int32) << int32(_MANTISSA_BITS)).view(np.float32)
    r = x * float32(1 / _LOG_2) - (shifted - float32(_ROUNDER))
    # In pairs of terms, which the processor can work on side by side.
    a, b, c, d, e = _POWER_OF_TWO
    square = r * r
    higher = (float32(b) + r * float32(c)) + square * (float32(d) + r * float32(e))
    return power * ((float32(1) + r * float32(a)) + square * higher)


@compiled(forceinline=True, fastmath=SAFE_MATH)
def exp32(x: np.float32) -> np.float32:
    """The same for any x, with infinity above 88."""
    value = unguarded_exp32(x)
    return value if x <= float32(_LARGEST_POWER) else x * float32(np.inf)


@compiled(forceinline=True, error_model="numpy", fastmath=SAFE_MATH)
def log32(x: np.float32) -> np.float32:
    """log x within 4e-7 relative, and -inf at 0. NaN for any other x that is not a normal float."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(np.int32(bits - int32(_ROOT_OF_HALF)) >> int32(_MANTISSA_BITS))
    near_one = np.int32(bits - np.int32(twos << int32(_MANTISSA_BITS))).view(np.float32)
    # log m = 2 artanh((m - 1) / (m + 1)), whose series falls by a factor of 34 a term or more.
    s = (near_one - float32(1)) / (near_one + float32(1))
    square = s * s
    series = float32(2 / 3) + square * (float32(2 / 5) + square * float32(2 / 7))
    value = s * (float32(2) + square * series) + float32(twos) * float32(_LOG_2)
    value = value if (x >= float32(_SMALLEST)) & (x < float32(np.inf)) else float32(np.nan)
    return float32(-np.inf) if x == float32(0) else value


@compiled(forceinline=True, fastmath=SAFE_MATH)
def exp64(x: float) -> float:
    """e^x within 1e-13 relative. Below -709 it is 0, and above 709 infinite."""
    shifted = np.float64(x * (1 / _LOG_2) + _ROUNDER_64)
    power = np.int64(shifted.view(np.int64) << _MANTISSA_BITS_64).view(np.float64)
    r = x - (shifted - _ROUNDER_64) * _LOG_2
    square = r * r
    fourth = square * square
    series = _cubic(_EXP_SERIES, 4, r, square) + fourth * _cubic(_EXP_SERIES, 8, r, square)
    value = power * (_cubic(_EXP_SERIES, 0, r, square) + fourth * series)
    value = 0.0 if x < -_LARGEST_POWER_64 else value
    return np.inf if x > _LARGEST_POWER_64 else value


@compiled(forceinline=True, error_model="numpy", fastmath=SAFE_MATH)
def log64(x: float) -> float:
    """log x within 1e-13 relative, as `log32` finds it. A subnormal x counts as 0."""
    bits = np.float64(x).view(np.int64)
    twos = np.int64(bits - _ROOT_OF_HALF_64) >> _MANTISSA_BITS_64
    near_one = np.int64(bits - (twos << _MANTISSA_BITS_64)).view(np.float64)
    s = (near_one - 1) / (near_one + 1)
    square = s * s
    fourth = square * square
    higher = fourth * fourth * _cubic(_ARTANH_SERIES, 4, square, fourth)
    value = s * (_cubic(_ARTANH_SERIES, 0, square, fourth) + higher) + int32(twos) * _LOG_2
    value = value if x < np.inf else x
    value = -np.inf if x < _SMALLEST_64 else value
    return np.nan if x < 0 else value


@compiled(forceinline=True, fastmath=SAFE_MATH)
def _cubic(series: tuple[float, ...], first: int, x: float, square: float) -> float:
    """Four terms of a power series, in pairs that the processor can work on side by side."""
    lower = series[first] + x * series[first + 1]
    return lower + square * (series[first + 2] + x * series[first + 3])
