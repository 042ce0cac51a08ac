"""Which column of a data file plays which role."""

import json
from collections.abc import Iterable, Mapping

from tellapart.core.errors import TellapartError, unknown
from tellapart.core.text import listing
from tellapart.reading.cells import name_key
from tellapart.reading.tables import Table

Roles = Mapping[str, tuple[str, ...]]

ROLES: dict[str, tuple[str, ...]] = {
    "bandit": ("participant", "problem", "trial", "choice", "reward"),
    "trials": ("participant", "response", "correct", "trials", "n"),
}
"""The keys of `[data]` that name columns, by task kind, besides the design variables."""

SYNONYMS = {"correct": "response", "n": "trials"}
_USUAL = {
    "participant": ("participant", "subject", "subjID"),
    "problem": ("problem", "block", "game"),
    "reward": ("reward", "outcome"),
    "response": ("response", "correct"),
    "trials": ("trials", "n"),
}
# Tried when no usual name is there, since overlooking one would pool everybody's trials.
_RARER = {"participant": ("participant_id", "subject_id", "subj", "sub")}


def name_roles(kind: str, variables: tuple[str, ...], columns: Roles) -> Roles:
    """Every role, with the columns that the user named for it, or none."""
    named: dict[str, tuple[str, ...]] = {role: () for role in ROLES[kind] if role not in SYNONYMS}
    named |= dict.fromkeys(variables, ())
    for key, names in columns.items():
        if key not in (*ROLES[kind], *variables):
            raise TellapartError(f"[data]: {unknown('key', key, (*ROLES[kind], *variables))}")
        role = key if key in named else SYNONYMS[key]
        named[role] += names
        if len(named[role]) > 1 and role not in ("participant", "problem"):
            raise TellapartError(f"[data] {role} takes one column, not {listing(named[role])}")
    return named


def expected_names(named: Roles) -> list[str]:
    return [name for role, names in named.items() for name in names or _USUAL.get(role, (role,))]


def find_roles(table: Table, named: Roles) -> Roles:
    """The columns of each role that the table has."""
    roles = {
        role: tuple(table.header[table.index(name)] for name in names)
        for role, names in named.items()
        if names
    }
    optional = (
        ("participant", "trials") if "response" in named else ("participant", "problem", "trial")
    )
    taken = {column for columns in roles.values() for column in columns}
    for role in [role for role in named if role not in roles]:
        # A design variable called n or reward keeps its column.
        usual = [name for name in _USUAL.get(role, (role,)) if name == role or name not in named]
        found = table.find(*usual) or table.find(*_RARER.get(role, ()))
        found = [column for column in found if column not in taken]
        if len(found) > 1:
            raise TellapartError(_describe_rivals(table, role, found))
        if found:
            roles[role] = (found[0],)
        elif role not in optional:
            raise TellapartError(
                f"{table.name} has no column {' or '.join(map(repr, usual))}; "
                f'{table.describe_columns()}. Name the right one with [data] {role} = "..."'
            )
    return roles


def same_roles(first: Roles, second: Roles) -> bool:
    keys = [{role: [*map(name_key, roles[role])] for role in roles} for roles in (first, second)]
    return keys[0] == keys[1]


def setting(key: str, values: Iterable[object]) -> str:
    """A line for the user to copy into the study file."""
    return f"[data] {key} = {json.dumps(list(values), ensure_ascii=False)}"


def _describe_rivals(table: Table, role: str, found: list[str]) -> str:
    if len(set(found)) == 1:
        return f"{table.name} has {len(found)} columns {found[0]!r}; rename one"
    both = f", or use them together with {setting(role, found)}" if role == "problem" else ""
    return (
        f"{table.name}: {' or '.join(map(repr, found))} could be the {role} column. "
        f'Choose one, as in [data] {role} = "{found[0]}"{both}'
    )
