"""What a search returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.search.local import polish, race, simplified
from tellapart.search.objective import Objective
from tellapart.tasks.space import Space


@dataclass(frozen=True)
class Found:
    space: Space
    x: Array
    samples: list[Design] = field(default_factory=list)
    """Good designs, from the searches that sample them."""
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    session: Design | None = None
    """One whose problems are drawn from the good designs, where the samples are fit for that."""


def best_of(objective: Objective, space: Space, points: Sequence[Array]) -> Array:
    """How a sampler names one design: the best of its points, moved to the top of its hill."""
    x = race(objective, space, points, 0.08)[0]
    x = race(objective, space, [x, polish(objective, space, x, 0.15)], 0.04)[0]
    return simplified(objective, space, x, 0.03)


def designs_at(space: Space, points: Sequence[Array] | Array) -> list[Design]:
    return [design for x in points if (design := space.decode(x)) is not None]
