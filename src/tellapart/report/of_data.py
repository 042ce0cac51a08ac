"""Summaries of what data, real or simulated, say about the models."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tellapart.core.text import counted
from tellapart.report.sections import (
    Section,
    Summary,
    calibration_sections,
    priors_section,
    uncertain,
)

if TYPE_CHECKING:
    from tellapart.planning.check import Check
    from tellapart.planning.compare import Comparison
    from tellapart.planning.priors import GroupPriors


def comparison(result: Comparison) -> Summary:
    study, people = result.study, result.participants
    wins = Counter(row["best"] for row in people)
    header = ["model", "log evidence", "log Bayes factor", "posterior", "best for", "method"]
    rows = [
        [
            name,
            uncertain(result.log_evidence[name], result.log_evidence_se[name]),
            f"{result.log_bayes_factor[name]:.2f}" if name in result.log_bayes_factor else "",
            f"{result.posterior[name]:.3f}",
            f"{wins[name]} of {len(people)}",
            result.method[name],
        ]
        for name in study.names
    ]
    each = [
        [
            row["participant"],
            row["best"] or "none",
            *(f"{p:.3f}" for p in row["posterior"].values()),
        ]
        for row in people
    ]
    sections = [
        Section("If everyone follows one model", header, rows, plot="posteriors"),
        *([_frequencies(result.frequencies)] if result.frequencies else []),
        *calibration_sections(result.calibrations),
        priors_section(study),
        Section(
            "Each participant's posterior", ["participant", "best", *study.names], each, detail=True
        ),
    ]
    return Summary("Model comparison", _verdict(result), result.notes, sections, [result.summary])


def _verdict(result: Comparison) -> str:
    if (best := result.best) is None:
        return "The data rule out every model."
    if best not in result.log_bayes_factor:
        return f"{best} has no rival here. Its log evidence is {result.log_evidence[best]:.2f}."
    answer = (
        f"The data of {counted(len(result.participants), 'participant')} favour {best}, with a "
        f"posterior probability of {result.posterior[best]:.3f} and a log Bayes factor of "
        f"{result.log_bayes_factor[best]:.2f}"
    )
    return answer + (", but no model fits them." if result.no_model_fits else ".")


def _frequencies(found: dict[str, Any]) -> Section:
    keys = "mean", "sd", "exceedance", "protected_exceedance"
    rows = [[name, *(f"{found[key][name]:.3f}" for key in keys)] for name in found["mean"]]
    header = ["model", "frequency", "sd", "exceedance", "protected exceedance"]
    text = f"The chance that all models are equally frequent is {found['omnibus_risk']:.3g}."
    return Section("If people differ in model", header, rows, text)


def group_priors(result: GroupPriors) -> Summary:
    answer = (
        f"These priors describe {counted(result.participants, 'participant')}, supposing for each "
        "model that all of them follow it."
    )
    rows = [
        [model, name, *(uncertain(fit[k], fit[f"{k}_se"]) for k in ("mean", "sd")), fit["method"]]
        for model, own in result.uncertainty.items()
        for name, fit in own.items()
    ]
    spread = Section("The group", ["model", "parameter", "mean", "sd", "method"], rows)
    footer = [result.summary, f"Hyperprior {result.hyperprior}."]
    sections = [priors_section(result.study), spread]
    return Summary("Group priors", answer, result.notes, sections, footer)


def check(result: Check) -> Summary:
    failed = sum(not finding.passed for finding in result.findings)
    checks = counted(len(result.findings), "check")
    answer = f"{failed} of {checks} failed." if failed else f"The models passed {checks}."
    rows = [
        [f.model, f.test, "passed" if f.passed else "FAILED", f.detail] for f in result.findings
    ]
    findings = Section("Checks", ["model", "check", "result", "detail"], rows)
    priors = replace(priors_section(result.study), detail=True)
    return Summary("Checks of the models", answer, [], [findings, priors])
