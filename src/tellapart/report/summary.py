"""Any result in words and tables."""

from typing import Any

from tellapart.core.errors import TellapartError
from tellapart.core.version import __version__
from tellapart.report import of_data, of_designs, of_groups
from tellapart.report.sections import Summary, task_section

# By name, so that summarising one kind of result imports no other verb.
_BY_KIND: dict[str, Any] = {
    "BestDesign": of_designs.best_design,
    "Evaluation": of_designs.evaluation,
    "Sensitivity": of_designs.sensitivity,
    "Power": of_groups.power,
    "DryRun": of_groups.dry_run,
    "Comparison": of_data.comparison,
    "GroupPriors": of_data.group_priors,
    "Check": of_data.check,
}


def summarise(result: Any) -> Summary:
    if (kind := type(result).__name__) not in _BY_KIND:
        raise TellapartError(f"expected a result, such as design or compare returns, not a {kind}")
    summary: Summary = _BY_KIND[kind](result)
    summary.sections.append(task_section(result.study))
    summary.footer.append(f"Seed {result.seed}, tellapart {__version__}.")
    return summary
