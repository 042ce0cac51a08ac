"""A learner who always takes the arm of highest value, but whose updates are noisy.

The noise stays in the values, which nobody can observe. A likelihood would have to integrate over
every path that they could have taken.
"""

import numpy as np
from numpy.typing import NDArray

from tellapart.models.simulator import Simulator

Floats = NDArray[np.float64]


def play(
    rates: Floats, trials: NDArray[np.int64], rng: np.random.Generator, alpha: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """Many participants at once: `rates` is [participants, problems, arms]."""
    people, _, arms = rates.shape
    each = np.arange(people)
    choices = []
    rewards = []
    for problem, length in enumerate(trials):
        values = rng.normal(0.5, 0.001, (people, arms))
        for _ in range(length):
            choice = values.argmax(axis=1)
            reward = rng.random(people) < rates[each, problem, choice]
            error = reward - values[each, choice]
            values[each, choice] += alpha * error + noise * np.abs(error) * rng.normal(size=people)
            choices.append(choice)
            rewards.append(reward)
    return np.column_stack(choices), np.column_stack(rewards)


noisy_learning = Simulator(play, vectorised=True)
