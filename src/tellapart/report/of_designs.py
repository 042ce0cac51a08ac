"""Summaries of a design's utility."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from tellapart.core.text import in_words, utility_label
from tellapart.presentation import presentation_of
from tellapart.report.of_data import pilot_sections
from tellapart.report.sections import (
    Section,
    Summary,
    describe,
    design_section,
    priors_section,
    uncertain,
)
from tellapart.scoring.utilities import UTILITIES

if TYPE_CHECKING:
    from tellapart.core.design import Design
    from tellapart.planning.design import Baseline, BestDesign
    from tellapart.planning.evaluate import Evaluation
    from tellapart.planning.sensitivity import Scenario, Sensitivity

_SAME_PEOPLE = 0.1
"""A ratio this near to 1 does not show in the people that whole studies need."""
_TIMES_FROM = 1.5
"""Smaller ratios read better as percentages."""
_TIMES_UP_TO = 100
"""Past this a design tells next to nothing, and its ratio turns on the priors' last digits."""


def evaluation(result: Evaluation) -> Summary:
    answer = (
        f"With {describe(result.study, result.design)}, {_score(result)}. That is "
        f"{UTILITIES[result.utility].meaning}{_ceiling(result)}."
    )
    sections = [design_section(result.study, result.design), *_what_to_expect(result)]
    sections.append(priors_section(result.study))
    method = (
        f"We scored {describe(result.study, result.design)} by "
        f"{UTILITIES[result.utility].meaning}. Found by {_how(result)}, that was {result}."
    )
    footer = [f"It was found by {_how(result)}.{_error(result)}"]
    return Summary("A design's utility", answer, result.notes, sections, footer, method)


def best_design(result: BestDesign) -> Summary:
    study, pilot = result.study, result.pilot
    answer = f"Run {describe(study, result.design)}: {_worth(result)}"
    sections = [
        design_section(study, result.design),
        *_baselines(result),
        *_what_to_expect(result),
        *_surface(result),
        *_sampling(result),
        priors_section(study, inferred=pilot.uncertainty if pilot else None),
    ]
    if pilot:
        sections += [replace(section, detail=True) for section in pilot_sections(pilot)]
    for baseline in result.baselines:
        sections += _rows_if_needed(result, baseline.design, f"Rows of: {baseline.name}")
    if any(each.people_ratio for each in result.baselines):
        answer += ". A verdict must also learn how people vary, so check with `tellapart power`"
    footer = [_meaning(result), *([pilot.summary] if pilot else [])]
    footer.append(
        f"Search {result.search}" + (f", hyperprior {pilot.hyperprior}." if pilot else ".")
    )
    method = (
        f"Priors were inferred from {pilot.participants} earlier participants. " if pilot else ""
    ) + (
        f"We searched for the design that maximised {UTILITIES[result.utility].meaning} (Myung & "
        f"Pitt, 2009), and chose {describe(study, result.design)}. Scored again, by "
        f"{_how(result)}, its utility was {result}."
    )
    return Summary("The best design", answer + ".", result.notes, sections, footer, method)


def _worth(result: BestDesign) -> str:
    """Beside the best of the user's own designs, and the best usual one that the study allows."""
    own = [each for each in result.baselines if each.is_own]
    usual = [each for each in result.baselines if each.allowed and not each.is_own]
    if not own + usual:
        return _score(result)
    is_in_people = result.utility != "parameter_information" and all(
        any(each.people_ratio for each in group) for group in (own, usual) if group
    )
    if not is_in_people:
        rivals = [max(group, key=lambda each: each.value) for group in (own, usual) if group]
        against = in_words(f"{each} for {_name(each)}" for each in rivals)
        return f"{_score(result)}, against {against}"
    rivals = [min(group, key=_people) for group in (own, usual) if group]
    needs = ", and ".join(f"{_name(each)} needs {_as_many(each)}" for each in rivals)
    # The ratio is no more than this. A verdict must also estimate how people's parameters vary.
    needs = f"with these priors taken as known, {needs} to measure how common each model is"
    if "fewer people" in needs and all(each.gain.value > 0 for each in rivals):
        return f"it is best for {result.utility}, but {needs}"
    return needs


def _name(baseline: Baseline) -> str:
    return baseline.name if baseline.is_own else f"the best usual design ({baseline.name})"


def _people(baseline: Baseline) -> float:
    return baseline.people_ratio or math.inf


def _as_many(baseline: Baseline) -> str:
    ratio = baseline.people_ratio or 1
    if abs(ratio - 1) < max(_SAME_PEOPLE, 2 * (baseline.people_ratio_se or 0)):
        return "about as many people"
    if ratio < _TIMES_FROM:
        return f"about {abs(ratio - 1):.0%} {'more' if ratio > 1 else 'fewer'} people"
    if ratio > _TIMES_UP_TO:
        return f"over {_TIMES_UP_TO} times as many people"
    return f"about {float(f'{ratio:.2g}'):,g} times as many people"


def sensitivity(result: Sensitivity) -> Summary:
    study = result.study
    worst = max(result.scenarios, key=_share_lost)
    answer = (
        f"If the priors are wrong, {describe(study, result.design)} may lose "
        f"{_share_lost(worst):.0%} of the {result.utility} that a design made for the right ones "
        f"would give. That is the worst case tried ({worst.name}). Under the study's own priors, "
        f"{_score(result)}."
    )
    header = ["priors", "this design", "their best", "loss", "analysed as planned"]
    rows = []
    for each in result.scenarios:
        found = each.value, each.best, each.loss, each.with_original_analysis
        rows.append([each.name, *(uncertain(e.value, e.se) if e else "" for e in found)])
    text = "The last column is the utility if the analysis keeps the study's own priors."
    designs = [[each.name, describe(study, each.best_design)] for each in result.scenarios]
    priors = [
        [each.name, model, name, prior]
        for each in result.scenarios
        for model, own in each.priors.items()
        for name, prior in own.items()
    ]
    sections = [
        Section("Under other priors", header, rows, text, plot="sensitivity"),
        Section("The best design for each", ["priors", "design"], designs),
        design_section(study, result.design, detail=True),
        priors_section(study),
        Section("The other priors", ["priors", "model", "parameter", "prior"], priors, detail=True),
    ]
    for each in result.scenarios:
        sections += _rows_if_needed(result, each.best_design, f"Rows of the best for: {each.name}")
    method = f"We scored the design under other priors, beside the best design for each. {answer}"
    footer = [_meaning(result)]
    return Summary("Sensitivity to the priors", answer, result.notes, sections, footer, method)


def _share_lost(scenario: Scenario) -> float:
    best = scenario.best.value
    return max(scenario.loss.value, 0) / best if 0 < best < math.inf else 0


def _score(result: Evaluation | Sensitivity) -> str:
    return f"{result.utility} is {'' if result.study.has_likelihoods else 'at least '}{result}"


def _meaning(result: Evaluation | Sensitivity) -> str:
    meaning = UTILITIES[result.utility].meaning
    return f"The utility is {meaning}{_ceiling(result)}, found by {_how(result)}.{_error(result)}"


def _error(result: Evaluation | Sensitivity) -> str:
    return " ± is a standard error." if "±" in str(result) else ""


def _ceiling(result: Evaluation | Sensitivity) -> str:
    utility = UTILITIES[result.utility]
    most = utility.ceiling(result.study.probabilities) if utility.ceiling else None
    ceiling = f" (at most {most:.3g})" if most else ""
    if threshold := getattr(result, "threshold", None):
        ceiling = f" ({threshold:g} or more){ceiling}"
    return ceiling


def _how(result: Evaluation | Sensitivity) -> str:
    return "enumerating the outcomes" if result.method == "exact" else result.method


def _baselines(result: BestDesign) -> list[Section]:
    study = result.study
    rows = [["this design", "1" * study.has_rivals, str(result), ""]]
    for each in result.baselines:
        name = each.name if each.allowed else f"{each.name} (outside your limits)"
        people = (
            uncertain(each.people_ratio, each.people_ratio_se or 0) if each.people_ratio else ""
        )
        rows.append([name, people, str(each), str(each.gain)])
    utility = utility_label(result.utility, study.has_likelihoods)
    header = ["design", "people", utility, "gain over it"]
    text = (
        "People is how many participants a design needs for each one of this design's, to measure "
        "the models' shares with the priors known. A verdict must estimate the priors too, so plan "
        "with power. A gain's error is that of the difference itself."
    )
    if not result.baselines:
        return []
    sections = [Section("Conventional designs", header, rows, text, "gains")]
    if described := [each for each in result.baselines if _is_described(result, each.design)]:
        rows = [[each.name, describe(study, each.design)] for each in described]
        sections.append(Section("What they are", ["design", "is"], rows))
    return sections


def _is_described(result: BestDesign | Sensitivity, other: Design) -> bool:
    """Whether words tell it from the result's own design."""
    return describe(result.study, other) != describe(result.study, result.design)


def _rows_if_needed(result: BestDesign | Sensitivity, other: Design, title: str) -> list[Section]:
    """Its rows, if words cannot tell it from the result's design. One by trial has too many."""
    if _is_described(result, other) or other.is_by_trial:
        return []
    return [design_section(result.study, other, title, detail=True)]


def _what_to_expect(result: Evaluation) -> list[Section]:
    study, sections = result.study, []
    if result.design.is_by_trial:
        caption = (
            "Each strip is darker where an arm pays more often. Beneath it is the chance of "
            "choosing arm 1: a line for each model's median person, in a band that holds 80% of "
            "its people."
        )
        if study.has_rivals and study.has_likelihoods:
            caption += (
                " Models can agree on that and still differ person by person. So next is someone "
                "whose model shows clearly, with the rivals fitted to them: where the lines part, "
                "no rival can follow. The information climbs fastest on the trials that tell most."
            )
        sections.append(Section("Schedule and choices", text=caption, plot="schedule"))
    if text := presentation_of(study).predictions_caption:
        sections.append(Section("Predictions", text=text, plot="predictions"))
    if study.has_rivals:
        text = "How often each model has the highest posterior probability for one participant."
        if not study.has_likelihoods:
            text += " A classifier judged, so the diagonal's weighted mean is a lower bound."
        sections.append(Section("Model recovery", text=text, plot="recovery"))
    return sections


def _surface(result: BestDesign) -> list[Section]:
    text = (
        "The utility as the design moves away from the chosen one, which is marked. "
        "It shows the shape only, and is rougher than the values above."
    )
    return [Section("Utility surface", text=text, plot="surface")] if result.shows_surface else []


def _sampling(result: BestDesign) -> list[Section]:
    if not result.samples:
        return []
    text = f"{len(result.samples):,} designs from {result.search}, and the chosen one."
    sections = [Section("Good designs", text=text, plot="samples")]
    known = dict(result.diagnostics)
    if stages := known.pop("stages", None):
        rows = [[*map(_figures, stage.values())] for stage in stages]
        sections.append(Section("Annealing", [*stages[0]], rows, detail=True))
    if known:
        sections.append(Section("Diagnostics", [*known], [[*map(_figures, known.values())]]))
    if result.session:
        text = "Its problems are drawn from the good designs."
        sections.append(design_section(result.study, result.session, "A session", text, True))
    return sections


def _figures(value: float | list[float]) -> str:
    if isinstance(value, list):
        return ", ".join(f"{item:.2f}" for item in value)
    return str(value) if isinstance(value, int) else f"{value:.4g}"
