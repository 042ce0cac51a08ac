"""Names for the arrays that pass between layers."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Parameters: TypeAlias = Mapping[str, Array]
"""Values of a model's parameters, by name. The arrays all have one shape."""
