"""What a result says plainly about itself."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from tellapart.core.estimate import Estimate
from tellapart.scoring.estimates import Score
from tellapart.scoring.utilities import Utility
from tellapart.study import Study

_NEGLIGIBLE = 0.01
"""A share of the design's value."""
_NEAR_CEILING = 0.96


def notes_on_value(study: Study, utility: Utility, found: Estimate) -> list[str]:
    notes = []
    if math.isinf(found.value):
        notes.append(
            f"{utility.name} is infinite, because an outcome of this design can rule out every "
            "rival. Use information, which stays finite, or give the models a lapse rate. If a "
            "probability of yours only rounds to 0 or 1, give it with_log_odds."
        )
    elif math.isinf(found.se):
        notes.append(
            "This value has no standard error, and is probably far too low: data sets too rare to "
            "simulate dominate the expected Bayes factor. Use log_bayes_factor or information."
        )
    if utility.ceiling and found.value > _NEAR_CEILING * utility.ceiling(study.probabilities):
        notes.append(
            f"{utility.name} is at its ceiling of {utility.ceiling(study.probabilities):.3g}: one "
            "participant all but settles the question, so fewer trials would do, and designs this "
            "long can hardly be ranked."
        )
    if not study.has_likelihoods:
        notes.append(
            "This is a lower bound: a classifier stood in for the likelihood, and what it missed "
            "is not counted."
        )
    return notes


def notes_on_errors(scores: Mapping[str, Score]) -> list[str]:
    """For each named score that missed its standard error, the default one included."""
    return [
        f"The standard error of {name}, {each.estimate.se:.2g}, is above the {each.target:.2g} "
        "aimed for, because the integrals over the parameters could not be refined further."
        for name, each in scores.items()
        if each.estimate.se > each.target
    ]


def notes_on_gain(
    value: float, gains: Mapping[str, Estimate], spread: Callable[[], Estimate]
) -> list[str]:
    """`gains` are over the baselines, and `spread` is over the worst of some scattered designs."""

    def negligible(gain: Estimate) -> bool:
        return abs(gain.value) <= max(2 * gain.se, _NEGLIGIBLE * abs(value), 1e-12)

    notes = []
    if all(map(negligible, gains.values())) and negligible(spread()):
        notes.append("The utility is flat: every design that was tried does about equally well.")
    for name, gain in sorted(gains.items(), key=lambda item: item[1].value)[:1]:
        if negligible(gain):
            most = max(abs(gain.value) + 2 * gain.se, 1e-3 * value)
            near = f"within {most / (value or 1):.1%} of" if gain.value else "the same as"
            notes.append(
                f"The gain over a conventional design is negligible: {name} scores "
                f"{near} the best, and would serve as well."
            )
        elif gain.value < 0:
            notes.append(
                f"A conventional design does better: the gain over {name} is {gain}. "
                "Use it, or widen [design] so that the search can reach such designs."
            )
    return notes


def notes_on_search(bounds: list[str], diagnostics: Mapping[str, Any]) -> list[str]:
    notes = []
    if bounds:
        notes.append(
            f"The best design sits on a bound of the study's range ({', '.join(bounds)}), "
            "so a wider range might do better."
        )
    if (levels := diagnostics.get("levels", 9)) < 9:
        notes.append(
            f"The grid could afford only {levels} values of each number in the design, "
            "so the search auto will probably find a better one."
        )
    if diagnostics.get("r_hat", 1) > 1.05:
        notes.append(
            f"The chains have not converged (R-hat {diagnostics['r_hat']:.2f}), so the samples "
            "may not represent the good designs. Raise the effort."
        )
    return notes
