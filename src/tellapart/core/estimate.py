"""A number with its error and the method behind it."""

import math
from dataclasses import dataclass
from typing import Literal

Method = Literal["exact", "simulation"]

_DIGITS = 3
"""No decision turns on more. An error too small to reach them is not shown."""
_MOST_DECIMALS = 9


@dataclass(frozen=True)
class Estimate:
    """A number with its error and its method. It prints to the digits that matter."""

    value: float
    """The number."""
    se: float
    """Every numerical error, inner integrals included. Infinite where none can be backed."""
    method: Method
    """`exact` when the outcomes were enumerated."""

    def __str__(self) -> str:
        if math.isinf(self.value):
            return "infinite"
        if not math.isfinite(self.se):
            return f"{self.value:.3g} (error unknown)"
        magnitude = math.floor(math.log10(abs(self.value) or 1))
        decimals = min(max(_DIGITS - 1 - magnitude, 1), _MOST_DECIMALS)
        if self.se < 0.5 * 10**-decimals:
            return f"{round(self.value, decimals) + 0.0:.{decimals}f}" if self.value else "0"
        decimals = min(decimals, max(0, 1 - math.floor(math.log10(self.se))))
        return f"{self.value:.{decimals}f} ± {self.se:.{decimals}f}"
