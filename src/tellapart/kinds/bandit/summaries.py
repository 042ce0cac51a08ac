"""The default summaries of bandit data: how often a participant's choices follow each cue."""

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.compiling import compiled
from tellapart.learning.histories import Histories

_LAGS = 3
# Scores by which an arm can lead. The hopeful mean counts an untried arm as a winner.
_LEADS = 7
_MEAN, _HOPEFUL, _WINS, _LOSSES, _PULLS, _RECENT, _FIRST_ARM = range(_LEADS)
# Where each family of cues starts.
_STAY = _LEADS
_RUN = _STAY + 2 * _LAGS
_CONFLICT = _RUN + 4
_EARLY = _CONFLICT + 4
_CUES = _EARLY + 2
_RECENCY = 0.3
"""The learning rate of the recent score, which so remembers about three rewards."""


def summaries(data: Histories) -> Array:
    """[participants, summaries]"""
    early = 2 * (data.column("trial") - 1) < data.column("horizon")
    starts = data.problem_starts, data.row_starts
    counts = _count(data.choices, data.rewards, early, *starts, data.arms)
    cued, hits, guessed, spread = counts
    sizes = data.sizes[:, None]
    problems = np.diff(data.row_starts)[:, None]
    # How many trials have the last cue says only which trials were missed.
    shares = np.hstack([cued[:, :-1], hits - guessed, spread[:, :_LEADS]]) / sizes
    log_odds = np.log((hits + 0.5) / (cued - hits + 0.5))
    layout = np.log(np.hstack([sizes, problems, np.full_like(sizes, data.arms)]))
    return np.hstack([shares, log_odds, layout])


@compiled(nogil=True)
def _count(
    choices: Array,
    rewards: Array,
    early: Array,
    problem_starts: Array,
    row_starts: Array,
    arms: int,
) -> Array:
    """[4, participants, cues]: the trials with a cue, and the choices that follow it.

    Then how many a guesser would follow, and the log number of arms on the side that was chosen.
    """
    counts = np.zeros((4, len(row_starts) - 1, _CUES))
    scores = np.empty((_LEADS, arms))
    logs = np.log(np.arange(arms + 1).clip(1, arms))

    def add(row: int, cue: int, hit: bool, favoured: int) -> None:
        counts[0, row, cue] += 1
        counts[1, row, cue] += hit
        counts[2, row, cue] += favoured / arms
        counts[3, row, cue] += logs[favoured if hit else arms - favoured]

    for row in range(len(row_starts) - 1):
        for problem in range(row_starts[row], row_starts[row + 1]):
            start = problem_starts[problem]
            end = problem_starts[problem + 1]
            scores[:] = 0
            scores[_MEAN] = scores[_RECENT] = scores[_FIRST_ARM, 0] = 0.5
            scores[_HOPEFUL], run = 1, -1
            for t in range(start, end):
                arm = choices[t]
                for cue in range(_LEADS):
                    top, leaders = -np.inf, 0
                    for other in range(arms):
                        leaders = 0 if scores[cue, other] > top else leaders
                        top = max(top, scores[cue, other])
                        leaders += scores[cue, other] == top
                    if leaders < arms:
                        add(row, cue, scores[cue, arm] == top, leaders)
                    if leaders < arms and cue == _MEAN and t > start:
                        # Staying, by whether the last arm paid and whether it leads.
                        case = 2 * rewards[t - 1] + (scores[cue, choices[t - 1]] == top)
                        add(row, _CONFLICT + case, arm == choices[t - 1], 1)
                        if early[t]:
                            add(row, _EARLY, scores[cue, arm] == top, leaders)
                for lag in range(1, min(_LAGS, t - start) + 1):
                    add(row, _STAY + 2 * (lag - 1) + rewards[t - lag], arm == choices[t - lag], 1)
                if t > start:
                    # Win-stay lose-shift, by whether the last choice obeyed it: a trace of states.
                    obeys = (arm == choices[t - 1]) == (rewards[t - 1] == 1)
                    favoured = 1 if rewards[t - 1] else arms - 1
                    if run >= 0:
                        add(row, _RUN + 2 * run + rewards[t - 1], obeys, favoured)
                    if early[t]:
                        add(row, _EARLY + 1, obeys, favoured)
                    run = int(obeys)
                scores[_WINS, arm] += rewards[t]
                scores[_LOSSES, arm] -= 1 - rewards[t]
                scores[_PULLS, arm] += 1
                scores[_MEAN, arm] = (scores[_WINS, arm] + 1) / (scores[_PULLS, arm] + 2)
                scores[_HOPEFUL, arm] = (scores[_WINS, arm] + 1) / (scores[_PULLS, arm] + 1)
                scores[_RECENT, arm] += _RECENCY * (rewards[t] - scores[_RECENT, arm])
    return counts
