"""An exponential that Numba can vectorise. Its own calls scalar libm, several times slower."""

import numpy as np
from numba import float32, int32, njit

# Everything but the assumption of finite values, so that NaN and infinity still surface.
SAFE_MATH = {"contract", "nsz"}


@njit(float32(float32), inline="always", fastmath=SAFE_MATH, cache=True)
def exp32(x: np.float32) -> np.float32:
    """e^x within 3e-7 relative. Gives 0 below -87, so no subnormals, and infinity above 88."""
    clipped = min(max(x, float32(-87.0)), float32(88.0))
    twos = np.floor(clipped * float32(1.44269504) + float32(0.5))
    r = clipped - twos * float32(0.693359375) + twos * float32(2.12194440e-4)
    series = float32(1 / 120) + r * float32(1 / 720)
    series = float32(1 / 6) + r * (float32(1 / 24) + r * series)
    series = float32(1.0) + r * (float32(1.0) + r * (float32(0.5) + r * series))
    value = series * np.int32((int32(twos) + int32(127)) << int32(23)).view(np.float32)
    value = float32(0.0) if x < float32(-87.0) else value
    return value if x <= float32(88.0) else x * float32(np.inf)
