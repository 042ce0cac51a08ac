"""What a power analysis returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

from tellapart.core.design import Design
from tellapart.core.estimate import Method
from tellapart.planning.mixed import MixedPower
from tellapart.planning.replicates import Needed
from tellapart.planning.results import record
from tellapart.scoring.calibration import Calibration
from tellapart.study import Study


@dataclass(frozen=True)
class PowerRow:
    """What to expect of a group in which everyone follows `model`."""

    participants: int
    model: str
    mean_log_bayes_factor: float
    mean_log_bayes_factor_se: float
    power: float
    power_se: float
    misleading: float
    misleading_se: float
    method: Method


@dataclass(frozen=True)
class DesignPower:
    """One design's power."""

    design: Design
    rows: list[PowerRow] = field(repr=False)
    needed_by_model: dict[str, Needed] = field(repr=False)
    needed: Needed
    """The participants that reach the target whichever model is true."""
    mixed: MixedPower | None = field(repr=False)
    """The same in a population with the stated frequencies."""
    calibrations: list[Calibration] = field(repr=False)
    """For each number of participants, if a classifier stood in for the likelihoods."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "design": self.design,
            "rows": [asdict(row) for row in self.rows],
            "needed": asdict(self.needed),
            "needed_by_model": {name: asdict(n) for name, n in self.needed_by_model.items()},
            "calibrations": [asdict(each) for each in self.calibrations],
        } | ({"mixed": asdict(self.mixed)} if self.mixed else {})


@dataclass(frozen=True)
class Power(DesignPower):
    """A design's power, beside that of conventional designs and of itself at other sizes."""

    baselines: dict[str, DesignPower] = field(repr=False)
    sizes: dict[int, DesignPower] = field(repr=False)
    scale: str
    """What `sizes` count: `problems`, or the mean `trials` of a point or problem."""
    threshold: float
    target: float
    notes: list[str]
    seed: int
    study: Study = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        names = "scale", "threshold", "target", "notes", "seed"
        baselines = [{"name": name} | each.to_dict() for name, each in self.baselines.items()]
        sizes = [{"size": size} | each.to_dict() for size, each in self.sizes.items()]
        return record(self, *names, **super().to_dict(), baselines=baselines, sizes=sizes)
