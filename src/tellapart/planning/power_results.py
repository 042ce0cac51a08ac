"""What a power analysis returns."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from tellapart.core.design import Design
from tellapart.core.estimate import Method
from tellapart.core.result import Result
from tellapart.planning.mixed import MixedPower
from tellapart.planning.replicates import Needed
from tellapart.planning.results import record
from tellapart.scoring.calibration import Calibration
from tellapart.study import Study

if TYPE_CHECKING:
    from tellapart.planning.priors import GroupPriors


@dataclass(frozen=True)
class PowerRow:
    """What to expect of a group in which everyone follows `model`."""

    participants: int
    """The size of the group."""
    model: str
    """The true model's name."""
    mean_log_bayes_factor: float
    """For the true model, against its rivals."""
    mean_log_bayes_factor_se: float
    """The standard error of `mean_log_bayes_factor`."""
    power: float
    """The chance that its Bayes factor reaches the threshold."""
    power_se: float
    """The standard error of `power`."""
    misleading: float
    """The chance that the evidence is as strong against it."""
    misleading_se: float
    """The standard error of `misleading`."""
    method: Method
    """`exact` or `simulation`."""


@dataclass(frozen=True)
class DesignPower:
    """One design's power."""

    design: Design
    """What each participant gets."""
    rows: list[PowerRow] = field(repr=False)
    """If everyone follows one model, with exactly the stated priors, and evidence is summed."""
    best_case: Needed
    """The participants that reach the target then, whichever model is true."""
    best_case_by_model: dict[str, Needed] = field(repr=False)
    """The same for each true model."""
    mixed: MixedPower = field(repr=False)
    """The chances of `compare`'s verdict, in the supposed populations."""
    calibrations: list[Calibration] = field(repr=False)
    """For each number of participants, if a classifier stood in for the likelihoods."""

    @property
    def needed(self) -> Needed:
        """The participants with whom `compare` reaches the target in the hardest case."""
        return self.mixed.needed

    @property
    def needed_by_model(self) -> dict[str, Needed]:
        """The same for each model that is supposed to be the commonest."""
        return self.mixed.needed_by_model

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        return {
            "design": self.design,
            "rows": [asdict(row) for row in self.rows],
            "needed": asdict(self.needed),
            "needed_by_model": {name: asdict(n) for name, n in self.needed_by_model.items()},
            "calibrations": [asdict(each) for each in self.calibrations],
            "best_case": asdict(self.best_case),
            "best_case_by_model": {k: asdict(n) for k, n in self.best_case_by_model.items()},
            "mixed": asdict(self.mixed),
        }


@dataclass(frozen=True)
class Power(DesignPower, Result):
    """A design's power, beside that of conventional designs and of itself at other sizes."""

    baselines: dict[str, DesignPower] = field(repr=False)
    """Conventional designs, and those of `against`, by name."""
    sizes: dict[int, DesignPower] = field(repr=False)
    """The same design made shorter or longer, by its size."""
    scale: str
    """What `sizes` count: `problems`, or the mean `trials` of a point or problem."""
    threshold: float
    """The odds, or the Bayes factor, that count as decisive."""
    target: float
    """The power that was aimed for."""
    pilot: "GroupPriors | None" = field(repr=False)
    """What was inferred from pilot data. `study` then has those priors."""
    notes: list[str]
    """What to know before relying on the result."""
    seed: int
    """Repeats this result."""
    study: Study = field(repr=False)
    """The task and models that it is about."""

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        names = "scale", "threshold", "target", "notes", "seed"
        baselines = [{"name": name} | each.to_dict() for name, each in self.baselines.items()]
        sizes = [{"size": size} | each.to_dict() for size, each in self.sizes.items()]
        own = record(self, *names, **super().to_dict(), baselines=baselines, sizes=sizes)
        return own | ({"pilot": self.pilot.to_dict()} if self.pilot else {})
