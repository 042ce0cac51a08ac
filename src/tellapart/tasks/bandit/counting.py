"""Compiled loops for the rule models: counting, simulating and enumerating.

A tally holds, for each situation, the trials on which the favoured move was and was not made.
After those come the numbers of trials on which a greedy choice was spread over 2, 3, ... arms.
Sets of arms are bit masks. The kernels share one file because Numba's cache ignores other files.
"""

import numpy as np
from numba import njit

from tellapart.core.arrays import Array

# As in models/rule.py.
_AFTER_WIN, _AFTER_LOSS, _UNEQUAL_ARMS = range(3)
SPREADS = 6
"""The tally's first entry that is not a situation's."""

# A state of the enumeration: the last trial, the arms' records in this problem and in all
# problems, then the tally.
_LAST, _WON, _RECORDS = range(3)


@njit(inline="always")
def _worse_arms(wins: Array, pulls: Array) -> int:
    """Those whose (wins + 1) / (pulls + 1) is not the greatest, compared exactly."""
    best, top = 1, 0
    for arm in range(1, len(wins)):
        lead = (wins[arm] + 1) * (pulls[top] + 1) - (wins[top] + 1) * (pulls[arm] + 1)
        best = (best if lead <= 0 else 0) | ((lead >= 0) << arm)
        top = arm if lead > 0 else top
    return ((1 << len(wins)) - 1) ^ best


@njit(inline="always")
def _win_stay_arms(last: int, won: int, arms: int) -> int:
    return (1 << last) ^ (0 if won else (1 << arms) - 1)


@njit(inline="always")
def _size(mask: int, arms: int) -> int:
    size = 0
    for arm in range(arms):
        size += mask >> arm & 1
    return size


@njit(inline="always")
def _win_stay_entry(last: int, won: int, choice: int, arms: int) -> int:
    missed = 1 - (_win_stay_arms(last, won, arms) >> choice & 1)
    return 2 * (_AFTER_WIN if won else _AFTER_LOSS) + missed


@njit(inline="always")
def _tally_greedy(tally: Array, worse: int, choice: int, arms: int) -> None:
    took_worse = worse >> choice & 1
    tally[2 * _UNEQUAL_ARMS + 1 - took_worse] += worse != 0
    among = _size(worse, arms) if took_worse else arms - _size(worse, arms)
    tally[SPREADS + max(among - 2, 0)] += among > 1


@njit(inline="always")
def _chance(rate: float, spread: float, wins: int, pulls: int) -> float:
    return (rate + spread * wins) / (1 + spread * pulls) if spread else rate


@njit(cache=True, nogil=True)
def count(
    choices: Array, rewards: Array, starts: Array, row_starts: Array, arms: int, greedy: bool
) -> Array:
    """Each participant's tally."""
    tallies = np.zeros((len(row_starts) - 1, SPREADS + arms - 1), np.int32)
    wins, pulls = np.zeros(arms, np.int64), np.zeros(arms, np.int64)
    for row in range(len(tallies)):
        tally = tallies[row]
        for problem in range(row_starts[row], row_starts[row + 1]):
            for t in range(starts[problem] + 1, starts[problem + 1]):
                tally[_win_stay_entry(choices[t - 1], rewards[t - 1], choices[t], arms)] += 1
            if greedy:
                wins[:], pulls[:] = 0, 0
                for t in range(starts[problem], starts[problem + 1]):
                    _tally_greedy(tally, _worse_arms(wins, pulls), choices[t], arms)
                    wins[choices[t]] += rewards[t]
                    pulls[choices[t]] += 1
    return tallies


@njit(inline="always")
def _pick(favoured: int, chance: float, uniform: float, arms: int) -> int:
    """A favoured arm with this chance, and otherwise one of the rest, evenly within each set."""
    hit = uniform < chance
    among = favoured if hit else ((1 << arms) - 1) ^ favoured
    size = _size(among, arms)
    skip = 0
    if size > 1:
        within = uniform / chance if hit else (uniform - chance) / (1 - chance)
        skip = min(int(within * size), size - 1)
    choice = seen = 0
    for arm in range(arms - 1):
        seen += among >> arm & 1
        choice += seen <= skip
    return choice


@njit(cache=True, nogil=True, error_model="numpy")
def simulate(
    chances: Array, greedy: bool, rates: Array, spreads: Array, lengths: Array, uniforms: Array
) -> tuple[Array, Array]:
    """Choices and rewards of people with these [people, situations] chances."""
    arms = rates.shape[1]
    choices, rewards = np.empty(uniforms.shape[1:], np.int8), np.empty(uniforms.shape[1:], np.int8)
    wins, pulls = np.zeros(arms, np.int64), np.zeros(arms, np.int64)
    for row in range(len(chances)):
        t = 0
        for problem in range(len(lengths)):
            wins[:], pulls[:] = 0, 0
            choice = won = 0
            for trial in range(lengths[problem]):
                if greedy:
                    favoured, situation = _worse_arms(wins, pulls), _UNEQUAL_ARMS
                else:
                    favoured = _win_stay_arms(choice, won, arms) if trial else 0
                    situation = _AFTER_WIN if won else _AFTER_LOSS
                chance = chances[row, situation] if favoured else 0.0
                choice = _pick(favoured, chance, uniforms[0, row, t], arms)
                pays = _chance(
                    rates[problem, choice], spreads[problem], wins[choice], pulls[choice]
                )
                won = int(uniforms[1, row, t] < pays)
                wins[choice] += won
                pulls[choice] += 1
                choices[row, t], rewards[row, t] = choice, won
                t += 1
    return choices, rewards


@njit(cache=True, nogil=True)
def enumerate_tallies(
    rates: Array, spreads: Array, lengths: Array, greedy: bool, open_rates: bool, most: int
) -> tuple[Array, Array, Array]:
    """Every tally, its arms' total wins and pulls, and the summed weight of its histories.

    A history weighs the chance of its rewards. With `open_rates` it weighs 1, and the totals,
    which are otherwise 0, leave that chance to be filled in. Nothing is returned if the dynamic
    program passes through more than `most` states.
    """
    arms = rates.shape[1]
    totals = _RECORDS + 2 * arms
    tally = totals + 2 * arms
    states, weights = np.zeros((1, tally + SPREADS + arms - 1), np.int8), np.ones(1)
    for problem in range(len(lengths)):
        for trial in range(lengths[problem]):
            most -= len(states)
            if most < 0:
                return states[:0], states[:0], weights[:0]
            first, last = trial == 0, trial == lengths[problem] - 1
            states, weights = _advance(
                states, weights, rates[problem], spreads[problem], greedy, open_rates, first, last
            )
    return states[:, tally:], states[:, totals:tally], weights


@njit(cache=True, nogil=True)
def _advance(
    states: Array,
    weights: Array,
    rates: Array,
    spread: float,
    greedy: bool,
    open_rates: bool,
    first: bool,
    last: bool,
) -> tuple[Array, Array]:
    """Play one more trial from every state, and merge the states that come out alike."""
    arms, width = len(rates), states.shape[1]
    totals = _RECORDS + 2 * arms
    words = (width + 7) // 8
    # States are padded to whole words, so that they hash and compare eight entries at a time.
    packed = np.empty((2 * arms * len(states) + 1, words), np.uint64)
    merged, merged_weights = packed.view(np.int8), np.empty(len(packed))
    bits = int(np.log2(len(packed))) + 1
    slots, size = np.full(1 << bits, -1, np.int32), 0
    for row in range(len(states)):
        old = states[row]
        wins, pulls = old[_RECORDS : _RECORDS + arms], old[_RECORDS + arms : totals]
        worse = _worse_arms(wins, pulls) if greedy else 0
        for choice in range(arms):
            pays = _chance(rates[choice], spread, wins[choice], pulls[choice])
            for won in range(2):
                weight = weights[row] * (1.0 if open_rates else pays if won else 1 - pays)
                if weight == 0:
                    continue
                packed[size, words - 1] = 0
                for entry in range(width):
                    merged[size, entry] = old[entry] if entry >= totals or not last else 0
                tally = totals + 2 * arms
                if not first:
                    merged[size, tally + _win_stay_entry(old[_LAST], old[_WON], choice, arms)] += 1
                if greedy:
                    _tally_greedy(merged[size, tally:], worse, choice, arms)
                if open_rates:
                    merged[size, totals + choice] += won
                    merged[size, totals + arms + choice] += 1
                if not last:
                    merged[size, _LAST], merged[size, _WON] = choice, won
                    if greedy or spread:
                        merged[size, _RECORDS + choice] += won
                        merged[size, _RECORDS + arms + choice] += 1
                twin = _find(packed, size, slots, bits)
                merged_weights[twin] = weight + (merged_weights[twin] if twin < size else 0.0)
                size += twin == size
    return merged[:size, :width].copy(), merged_weights[:size].copy()


@njit(inline="always")
def _find(packed: Array, row: int, slots: Array, bits: int) -> int:
    """The earlier row that equals this one. If there is none, this one joins the hash table."""
    code = np.uint64(0)
    for word in range(packed.shape[1]):
        code = (code ^ (code >> np.uint64(29)) ^ packed[row, word]) * np.uint64(0x9E3779B97F4A7C15)
    slot = np.int64(code >> np.uint64(64 - bits))
    while slots[slot] >= 0:
        differences = np.uint64(0)
        for word in range(packed.shape[1]):
            differences |= packed[slots[slot], word] ^ packed[row, word]
        if differences == 0:
            return slots[slot]
        slot = (slot + 1) & ((1 << bits) - 1)
    slots[slot] = row
    return row
