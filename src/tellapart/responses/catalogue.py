"""The families, by the name that a study gives as `response`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from tellapart.core.errors import TellapartError, unknown
from tellapart.responses.binomial import Binomial
from tellapart.responses.categorical import Categorical
from tellapart.responses.measured import Measured
from tellapart.responses.normal import Normal
from tellapart.responses.poisson import Poisson
from tellapart.responses.response import Response

RESPONSES: dict[str, type[Response]] = {
    each.name: each for each in (Binomial, Poisson, Normal, Categorical, Measured)
}


def owners_of_keys() -> dict[str, list[str]]:
    """The keys of `[task]` that are some families' fields, with those families' names."""
    owners: dict[str, list[str]] = {}
    for name, family in RESPONSES.items():
        for key in fields(family):
            owners.setdefault(key.name, []).append(name)
    return owners


def make_response(name: str, table: Mapping[str, Any]) -> Response:
    if name not in RESPONSES:
        raise TellapartError(unknown("response", name, RESPONSES))
    stated = {key: each for key, each in owners_of_keys().items() if table[key] is not None}
    for key, owners in stated.items():
        if name not in owners:
            raise TellapartError(f"{key} is for {owners[0]} responses, not {name} ones")
    return RESPONSES[name].from_keys({key: table[key] for key in stated})
