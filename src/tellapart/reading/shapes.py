"""Tables that lack a header, or a row for each trial, and are refused for that cause."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NoReturn

from tellapart.core.errors import TellapartError
from tellapart.core.text import listing
from tellapart.reading.cells import is_number, name_key
from tellapart.reading.formats import RECIPES
from tellapart.reading.roles import Role, describe_absent, lacking
from tellapart.reading.tables import Table

_NUMBERED = re.compile(r"\d+([.,]\d+)?")
_LEAST_WIDE = 3
"""Two numbered columns are more often two arms than two trials."""
_SEARCHED_ROWS = 1000
"""For a title that comes again. A value that is data recurs well within these."""


def check_shape(table: Table, roles: Mapping[str, Role]) -> None:
    """Refuse a table whose columns cannot be found because of how it is laid out."""
    _refuse_data_as_header(table, roles)
    absent = lacking(table, roles)
    if not absent:
        return
    if series := _numbered_columns(table, absent):
        shape = f"is in wide layout, as {listing(series, 4)} suggest"
    elif table.find("event", "event_type", "event_code", "onset"):
        shape = "has a row for each event"
    else:
        return
    raise TellapartError(
        f"{describe_absent(table, absent[0])}. Or, if the file {shape}, reshape it to a row for "
        f"each trial; {RECIPES}"
    )


def refuse_events(table: Table, sign: str) -> NoReturn:
    raise TellapartError(
        f"{table.name} seems to have a row for each event, since {sign}. "
        f"Reshape it to a row for each trial; {RECIPES}"
    )


def _refuse_data_as_header(table: Table, roles: Mapping[str, Role]) -> None:
    """A title is data if it is a number, or if it comes again in its own column."""
    titles = {index: title for index, title in enumerate(table.header) if title}
    below = table.cells[:_SEARCHED_ROWS]
    data = [title for i, title in titles.items() if is_number(title) or title in below[:, i]]
    known = table.find(*(name for role in roles.values() for name in role.names))
    if len(data) > len(titles) / 2 and set(known) <= set(data):
        raise TellapartError(
            f"{table.name} seems to have no header, since {listing(table.header)} is a row of "
            'data. Name all its columns in order: [data] columns = ["...", "..."]'
        )


def _numbered_columns(table: Table, absent: list[Role]) -> list[str]:
    """Titles such as lag_0, lag_3 and lag_8, if there may be one for each point or trial."""
    series = defaultdict(list)
    for title in filter(_NUMBERED.search, table.header):
        series[name_key(_NUMBERED.sub("", title))].append(title)
    sought = {name_key(name) for role in absent for name in role.names}
    for stem, titles in series.items():
        if len(titles) >= _LEAST_WIDE and (stem in sought or 3 * len(titles) >= len(table.header)):
            return titles
    return []
