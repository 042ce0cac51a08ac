"""Each plot takes a result and returns a Matplotlib Figure. None of them touches pyplot."""

from tellapart.plots.designs import gains, recovery, samples, sensitivity, surface
from tellapart.plots.groups import calibration, dry_run, posteriors, power, power_by_size
from tellapart.plots.models import predictions, priors

__all__ = [
    "calibration",
    "dry_run",
    "gains",
    "posteriors",
    "power",
    "power_by_size",
    "predictions",
    "priors",
    "recovery",
    "samples",
    "sensitivity",
    "surface",
]
