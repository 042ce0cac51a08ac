"""A schedule's variables as a search sees them."""

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.kinds.sequence.settings import SequenceSettings
from tellapart.tasks.space import ScaledSpace

_EFFORT_A_VARIABLE = 0.2
"""A utility changes smoothly with a schedule's settings, so a few are quick to search."""


class SettingsSpace(ScaledSpace):
    """A coordinate for each variable."""

    reach = 0.15
    is_smooth = True

    def __init__(self, task: SequenceSettings) -> None:
        name = task.schedule.name
        if not task.ranges:
            raise TellapartError(
                f"schedule {name!r} has no variables in [design], so there is nothing to search. "
                f"To score it as it is, evaluate the design trials={task.trials}"
            )
        self.task = task
        self.labels, self.scales = [*task.ranges], [*task.ranges.values()]
        self.effort = min(1, _EFFORT_A_VARIABLE * self.size)
        self.units = np.arange(self.size)[None]
        self.unordered = np.empty(0, np.intp)

    def decode(self, x: Array) -> Design | None:
        return self.task.at(x)

    def natural_starts(self) -> list[Array]:
        """The middle, and as near to the schedule's usual settings as the study allows."""
        usual = self.task.schedule.usual
        near = [
            variable.position(np.array(usual[name])) if name in usual else 0.5
            for name, variable in self.task.ranges.items()
        ]
        return [np.full(self.size, 0.5), np.array(near, float)]
