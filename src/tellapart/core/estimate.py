"""A number with its error and the method behind it."""

import math
from dataclasses import dataclass
from typing import Literal

Method = Literal["exact", "simulation"]


@dataclass(frozen=True)
class Estimate:
    value: float
    se: float
    """Every numerical error, inner integrals included. Infinite where none can be backed."""
    method: Method
    """`exact` when the outcomes were enumerated."""

    def __str__(self) -> str:
        if math.isinf(self.value):
            return "infinite"
        if not math.isfinite(self.se):
            return f"{self.value:.4g} (error unknown)"
        if self.se <= 1e-6 * abs(self.value) or self.se < 1e-12:
            return f"{self.value:.6g}"
        decimals = max(0, 1 - math.floor(math.log10(self.se)))
        return f"{self.value:.{decimals}f} ± {self.se:.{decimals}f}"
