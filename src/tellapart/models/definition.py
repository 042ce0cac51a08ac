"""A model that a user makes of several functions."""

from abc import ABC, abstractmethod
from typing import Any


class Definition(ABC):
    @abstractmethod
    def stated(self) -> dict[str, Any]:
        """What the user gave, and nothing worked out from it. A store knows a model by these.

        Returns
        -------
        dict
            By name, which is empty or begins with a dot.
        """
