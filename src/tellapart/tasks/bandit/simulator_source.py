"""Write a traced learner's simulator as source for Numba. It follows `lockstep.simulate`."""

from collections.abc import Sequence
from functools import partial

from tellapart.tasks.bandit.lockstep import TOLERANCE
from tellapart.tasks.bandit.source import FORMS, by_outcome, indented, nodes_of
from tellapart.tasks.bandit.tracing import Node, Trace, ancestry

_TEMPLATE = """\
import numpy as np
from numba import float64
from numpy import inf, nan


def kernel(theta, rates, spreads, lengths, uniforms, played):
    states, chances = np.empty({states}), np.empty({arms})
    wins, losses = np.empty({arms}), np.empty({arms})
    for row in range(played.shape[1]):
        at = 0
        for problem, horizon in enumerate(lengths):
            wins[:], losses[:], spread = 0.0, 0.0, spreads[problem]
{start}
            for trial in range(1, horizon + 1):
{choose}
                total, valid = 0.0, True
                for arm in range({arms}):
                    total += chances[arm]
                    valid &= chances[arm] >= 0
                if not (valid and abs(total - 1) <= {tolerance}):
                    return False
                remaining, choice = uniforms[0, row, at] * total, 0
                for arm in range({arms} - 1):
                    remaining -= chances[arm]
                    choice += remaining >= 0
                paying = rates[problem, choice] + spread * wins[choice]
                paying /= 1 + spread * (wins[choice] + losses[choice])
                reward = int(uniforms[1, row, at] < paying)
                played[0, row, at], played[1, row, at] = choice, reward
                wins[choice] += reward
                losses[choice] += 1 - reward
                at, outcome = at + 1, 2 * choice + reward
{update}
    return True


SIGNATURE = "b1(f8[:, ::1], f8[:, ::1], f8[::1], i8[::1], f8[:, :, ::1], i1[:, :, ::1])"
OPTIONS = dict(nogil=True, error_model="numpy")
"""
_LEAVES = {"parameter": "theta[{}, row]", "state": "states[{}]"}


def simulator_source(trace: Trace) -> str:
    """A module like `likelihood_source`'s. Its kernel gives False at any invalid probability."""
    names = {node.key: f"x{at}" for at, node in enumerate(nodes_of(trace))}

    def expression(node: Node) -> str:
        if node.inputs:
            return FORMS[node.operation].format(*(names[each.key] for each in node.inputs))
        return _LEAVES.get(node.operation, "{}").format(node.label)

    def assignments(array: str, results: Sequence[Node]) -> list[str]:
        lines = [f"{names[node.key]} = float64({expression(node)})" for node in ancestry(results)]
        return lines + [f"{array}[{at}] = {names[node.key]}" for at, node in enumerate(results)]

    return _TEMPLATE.format(
        states=len(trace.start),
        arms=len(trace.probabilities),
        tolerance=TOLERANCE / 2,
        start=indented(assignments("states", trace.start), 3),
        choose=indented(assignments("chances", trace.probabilities), 4),
        update=indented(by_outcome(trace, partial(assignments, "states")), 4),
    )
