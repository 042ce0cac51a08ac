"""The checks that a user's learner gets."""

import numpy as np

from tellapart.core.arrays import ROUNDING, SAME_RESULT, Array, Parameters, width
from tellapart.core.dataset import MOST_ARMS
from tellapart.core.errors import TellapartError
from tellapart.learning.histories import Histories
from tellapart.learning.lockstep import probabilities, select
from tellapart.models.learner import Learner

_TRIALS = 12
_MOST_PROBLEMS = 2 * MOST_ARMS + 1
"""Enough to open with every outcome of a bandit."""
_DRAWS, _LONGEST, _FEWEST_PROBLEMS = 64, 200, 17
"""Enough for a parameter that acts only late, or after a rare run, to show its effect."""


def check_learner(name: str, learner: Learner, theta: Parameters, arms: int, trials: int) -> None:
    """Raise an error if the learner misbehaves on these draws from its prior."""
    check_on(name, learner, theta, _probe(arms, trials))


def check_on(name: str, learner: Learner, theta: Parameters, histories: Histories) -> None:
    """The same, on the first trials of these histories."""
    history = histories.openings(_MOST_PROBLEMS, _TRIALS)
    draws = {key: values[None] for key, values in theta.items()}
    problem = min(1, len(history) - 1)
    value = width(theta) // 2
    rows = slice(*history.problem_starts[problem : problem + 2])
    together = probabilities(name, learner, history, draws)[rows, :, value]
    one = select(draws, 0, [value])
    alone = probabilities(name, learner, history[np.array([problem])], one)[..., 0]
    differs = ~np.isclose(together, alone, SAME_RESULT, ROUNDING).all(axis=1)
    if differs.any():
        settings = "".join(f", {key} = {values.item():.6g}" for key, values in one.items())
        raise TellapartError(
            f"model {name!r}, trial {differs.argmax() + 1}{settings}: its probabilities depend on "
            "what else is in the batch. Give axis=0 to every sum, max or mean over the arms, "
            "and draw no random numbers"
        )


def probabilities_in_play(
    name: str, learner: Learner, theta: Parameters, arms: int, trials: int
) -> Array:
    """Along random histories, for the first few of these draws."""
    draws = {key: values[None, :_DRAWS] for key, values in theta.items()}
    return probabilities(name, learner, _probe(arms, trials, _LONGEST), draws)


def _probe(arms: int, trials: int, longest: int = _TRIALS) -> Histories:
    """Random starts of problems of this many trials, which open with every possible outcome."""
    length, problems = min(trials, longest), max(2 * arms + 1, _FEWEST_PROBLEMS)
    outcomes = np.random.default_rng(0).integers(2 * arms, size=(length, problems))
    outcomes[0] = np.arange(problems) % (2 * arms)
    choices, rewards = np.divmod(outcomes.T.ravel(), 2)
    rows = np.arange(problems + 1)
    horizon = np.full(outcomes.size, trials)
    return Histories(arms, choices, rewards, rows * length, rows, {"horizon": horizon})
