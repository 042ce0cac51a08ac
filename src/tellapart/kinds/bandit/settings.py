"""What a study says of its bandit task."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tellapart.core.design import Design
from tellapart.kinds.bandit.designs import rates_of
from tellapart.kinds.bandit.schedule import Schedule
from tellapart.tasks.variable import Variable


@dataclass(frozen=True, eq=False)
class BanditSettings:
    arm_options: tuple[int, ...]
    trials: int
    problems: int
    budget: int | None
    """Trials for the search to divide, in place of `trials` and `problems`."""
    vary: Literal["shared", "problem", "trial", "environment"]
    rates: Variable
    environment: tuple[Variable, Variable]

    @property
    def arms(self) -> int:
        return self.arm_options[0]

    def stated_arms(self, arms: int) -> int | None:
        """The `arms` column of an environment: there is none if the study settles it."""
        return arms if len(self.arm_options) > 1 else None

    def schedule(self, design: Design) -> Schedule:
        lengths = np.ascontiguousarray(design.lengths)
        if "alpha" not in design:
            return Schedule(rates_of(design), np.zeros(len(lengths)), lengths)
        arms = design["arms"][0] if "arms" in design else self.arms
        total = design["alpha"] + design["beta"]
        return Schedule((design["alpha"] / total)[:, None].repeat(arms, axis=1), 1 / total, lengths)
