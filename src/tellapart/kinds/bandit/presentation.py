"""Bandit problems in words, in data files and in lists of conditions."""

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.counterbalancing import latin_rows, latin_square
from tellapart.core.design import NUMBERING, Design, numbered
from tellapart.core.randomness import generator
from tellapart.core.text import counted, in_words, number
from tellapart.kinds.bandit.designs import rate_names
from tellapart.kinds.bandit.task import Bandit
from tellapart.kinds.choices.task import written_choices
from tellapart.models.model import Model
from tellapart.presentation import Lists, Presentation
from tellapart.tasks.task import order_matters

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class BanditPresentation(Presentation):
    task: Bandit
    row_noun = "problem"
    scales = ("problems", "trials")

    def describe(self, design: Design) -> str:
        trials = design.lengths
        problems = counted(len(trials), "problem")
        size = f"{problems} of {counted(trials[0], 'trial')}"
        if np.ptp(trials):
            size = f"{design.total_trials:,} trials in {problems}"
        columns = [v for k, v in design.items() if k not in ("trials", *NUMBERING)]
        settings = set(zip(*columns, strict=True))
        if design.is_by_trial and len(settings) > 1:
            return f"{size} with reward rates set trial by trial"
        if len(settings) > 1:
            return f"{size} with {len(settings)} different sets of reward rates"
        values = [*map(number, settings.pop())]
        if "alpha" in design:
            arms = f"{values[2]} " if "arms" in design else ""
            return f"{size} with {arms}reward rates drawn from Beta({values[0]}, {values[1]})"
        return f"{size} with reward rates {in_words(values)}"

    def simulated_columns(
        self, model: Model, design: Design, theta: Parameters, people: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        data = self.task.simulate(model, design, theta, people, rng)
        return {
            "participant": np.repeat(np.arange(people), design.total_trials) + 1,
            "problem": np.tile(numbered(design.lengths)["problem"], people),
            "trial": data.column("trial"),
            "choice": written_choices(data, self.study.data),
            "reward": data.rewards.astype(np.int64),
        }

    def lists(self, design: Design, seed: int) -> Lists:
        in_order = order_matters(self.study.models)
        rotate = not self.task.has_side(self.study.models, [design])
        orders = 1 if in_order else latin_rows(len(design.lengths))
        rotations = self.task.schedule(design).arms if rotate else 1
        columns = partial(_conditions, self.task, design, seed, rotate, in_order)
        return Lists(design.size, math.lcm(orders, rotations), columns)

    def is_probability(self, column: str) -> bool:
        return column.startswith("rate_")

    def plot_schedules(self, designs: Mapping[str, Design]) -> "Figure":
        from tellapart.kinds.bandit.plots import schedules

        return schedules(self.study, self.task, designs)


def _conditions(
    task: Bandit, design: Design, seed: int, rotate: bool, in_order: bool, number: int
) -> dict[str, Array]:
    """One list, with a row for each of the design's. Only whole problems move or rotate."""
    rates, _, lengths = task.schedule(design)
    rng = generator((seed,))
    size, arms = len(lengths), rates.shape[1]
    problems = np.arange(size)
    problem_of_row = design["problem"] - 1 if design.is_by_trial else problems
    if "alpha" in design:
        shapes = design["alpha"][:, None], design["beta"][:, None]
        rates = generator((seed, number)).beta(*shapes, size=(size, arms))
    elif rotate:
        # Like problems take the rotations in turn, so that no side is the better one in a list.
        totals = [np.bincount(problem_of_row, of_arm) for of_arm in rates.T]
        turns = np.lexsort([rng.random(size), *totals]).argsort()
        turns += number + number // math.lcm(latin_rows(size), arms)
        rates = np.take_along_axis(rates, (np.arange(arms) + turns[problem_of_row, None]) % arms, 1)
    # Shuffled once for all lists, so that the square's pattern gives a participant no clue.
    order = problems if in_order else rng.permutation(size)[latin_square(size, number, problems)]
    rows = order.argsort()[problem_of_row].argsort(kind="stable")
    settings = {"design_row": rows + 1, **dict(zip(rate_names(arms), rates[rows].T, strict=True))}
    # PsychoPy's Builder calls its routine `trial`, and its loop `trials`.
    if design.is_by_trial:
        numbers = numbered(lengths[order])
        return {"problem": numbers["problem"], "trial_number": numbers["trial"], **settings}
    return {"problem": problems + 1, **settings, "n_trials": lengths[order]}
