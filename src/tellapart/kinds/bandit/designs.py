"""The forms of a bandit design: rates for each problem or each trial, or a Beta environment."""

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design, numbered


def rate_names(arms: int) -> list[str]:
    return [f"rate_{arm + 1}" for arm in range(arms)]


def with_rates(rates: Array, lengths: Array) -> Design:
    """From [arms] rates for every problem, or [problems, arms]."""
    table = np.broadcast_to(rates, (len(lengths), rates.shape[-1]))
    return Design(dict(zip(rate_names(table.shape[1]), table.T, strict=True)) | {"trials": lengths})


def with_trial_rates(rates: Array, lengths: Array) -> Design:
    """From [trials, arms] rates, with the problems end to end."""
    return Design(numbered(lengths) | dict(zip(rate_names(rates.shape[1]), rates.T, strict=True)))


def with_reversals(good: float, poor: float, every: int, arms: int, lengths: Array) -> Design:
    """One arm is good, and the next takes its place after `every` trials of a problem."""
    good_arm = (numbered(lengths)["trial"] - 1) // every % arms
    return with_trial_rates(np.where(good_arm[:, None] == np.arange(arms), good, poor), lengths)


def with_environment(alpha: float, beta: float, lengths: Array, arms: int | None) -> Design:
    """The number of arms has a column only where the study leaves it open."""
    columns = {"alpha": alpha, "beta": beta} | ({"arms": arms} if arms else {})
    return Design({k: np.full(len(lengths), v) for k, v in columns.items()} | {"trials": lengths})


def rates_of(design: Design) -> Array:
    """[rows, arms]"""
    return np.column_stack([design[name] for name in design if name.startswith("rate_")])
