"""Bandit designs as a search sees them."""

from dataclasses import dataclass, replace

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.kinds.bandit.designs import rate_names, rates_of, with_environment, with_rates
from tellapart.kinds.bandit.settings import BanditSettings
from tellapart.tasks.space import ScaledSpace, Space
from tellapart.tasks.task import apportion
from tellapart.tasks.variable import Variable

MOST_KINDS = 8
"""A long session repeats this many kinds of problem."""
SHORTEST = 2
_LONGEST_RATIO = 30
"""Between the lengths of two kinds of problem."""
_STARTS = 0.5, 0.25, 0.75, 0.0, 1.0
"""Places of the first and the last arm's rate, with the plainest first."""


@dataclass(eq=False)
class BanditSpace(ScaledSpace):
    """Sessions made of a few kinds of problem, each repeated about equally often.

    The coordinates are the rates (for each kind, if they vary by problem) or the environment.
    Under a budget the number of problems follows, and then each kind's relative length.
    """

    reach = 0.09
    is_smooth = True

    task: BanditSettings
    arms: int
    has_side: bool
    """Whether it matters which arm has which rate."""
    order_matters: bool
    """Whether it matters which problem comes first."""
    kinds: int = 1

    def __post_init__(self) -> None:
        task, arms, kinds = self.task, self.arms, self.kinds
        if task.vary == "environment":
            names = ["alpha", "beta"]
            scales = [v.on_log_scale() for v in task.environment]
        else:
            names = rate_names(arms)
            scales = [task.rates] * arms
        sets = kinds if task.vary == "problem" else 1
        self.labels, self.scales = names * sets, scales * sets
        self.units = np.arange(self.size).reshape(sets, -1)
        self.unordered = self.units[0]
        if self.has_side or task.vary == "environment":
            self.unordered = self.units[0, :0]
        if task.budget:
            problems = Variable(1, task.budget // SHORTEST, step=1).on_log_scale()
            lengths = [Variable(1, _LONGEST_RATIO).on_log_scale()] * (kinds if kinds > 1 else 0)
            self.labels += ["problems"] + ["relative length"] * len(lengths)
            self.scales += [problems, *lengths]

    def decode(self, x: Array) -> Design:
        values = self.values(x)
        task = self.task
        problems = int(values[self.units.size]) if task.budget else task.problems
        kind = np.arange(problems) * self.kinds // problems
        lengths = np.full(problems, task.trials)
        if task.budget:
            weights = values[-self.kinds :][kind] if self.kinds > 1 else np.ones(problems)
            lengths = SHORTEST + apportion(task.budget - SHORTEST * problems, weights)
        if task.vary == "environment":
            return with_environment(values[0], values[1], lengths, task.stated_arms(self.arms))
        return with_rates(values[self.units[kind if len(self.units) > 1 else 0]], lengths)

    def natural_starts(self) -> list[Array]:
        width = self.units.shape[1]
        starts = []
        for low in _STARTS:
            for high in _STARTS:
                if low <= high or not len(self.unordered):
                    starts.append(self.with_units(np.linspace(low, high, width)))
        return starts

    def richer(self, x: Array) -> tuple[Space, Array] | None:
        task = self.task
        most = min(MOST_KINDS if task.vary == "problem" else 2, task.budget or task.problems)
        if self.kinds >= most or not (task.budget or task.vary == "problem"):
            return None
        space = replace(self, kinds=2 if self.kinds == 1 else most)
        parent = np.arange(space.kinds) * self.kinds // space.kinds
        lifted = [x[self.units[parent if len(space.units) > 1 else 0]].ravel()]
        if task.budget:
            lifted.append(x[[self.units.size]])
            lifted.append(x[-self.kinds :][parent] if self.kinds > 1 else np.full(2, 0.5))
        return space, np.concatenate(lifted)

    def tidy(self, design: Design) -> Design:
        if len(self.unordered):
            design = with_rates(np.sort(rates_of(design)), design["trials"])
        if self.order_matters:
            return design
        return design.take(np.lexsort(list(design.values())[::-1]))

    def drawn_from(self, designs: list[Design], rng: np.random.Generator) -> Design | None:
        if self.task.budget or self.task.vary == "environment":
            return None
        problems = self.task.problems
        rates = [rng.choice(rates_of(designs[i])) for i in rng.choice(len(designs), problems)]
        return with_rates(np.array(rates), np.full(problems, self.task.trials))
